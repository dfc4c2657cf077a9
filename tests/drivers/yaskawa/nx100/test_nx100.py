import math
import socket
import threading
import time

import numpy as np
import pytest

from motiond.drivers.registry import backend, driver_settings
from motiond.drivers.yaskawa.nx100.emulator import Options
from motiond.drivers.yaskawa.nx100.host import Host
from motiond.drivers.yaskawa.nx100.jbi import RELEASED, job_text
from motiond.drivers.yaskawa.nx100.pulse_path import Step
from motiond.drivers.yaskawa.nx100.routes.job import ftp_session
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import Event, Trajectory
from tests.drivers.yaskawa.bench import ROBOT, loop, move, path_error, rig, together

ROUTES = [("job",), ("ring",)]
SHORT, LONG = move([2, -1, 1, 3, -2, 4], prefer="time"), move([30, 10], duration=2.0)


def nx100(directory, route="job", options=None, **changes):
    quick = {"command_time": 0.004, "servo_time": 0.05, "idle_timeout": 2.0}
    return rig(directory, Options(route, **quick | (options or {})), **changes)


def points(cell):
    return cell.prepared.driver_data.pulses[1:].astype(int).tolist()


def test_each_point_is_run_once_however_replies_are_cut(tmp_path):
    def scenario(route, split, merge):
        with nx100(tmp_path, route) as cell:
            cell.emulator.network.split, cell.emulator.merge = split, merge
            cell.start(curve := loop(3, 1.2))
            wanted = points(cell)
            assert cell.finish() is None
            assert list(cell.emulator.executed) == wanted
            assert cell.sent == len(wanted)
            assert path_error(curve, cell.emulator.take_motion()[1]) < cell.settings.tolerance
            assert len(cell.emulator.runs) == 1
            assert cell.emulator.requests["HOLD"] == 0
            assert (np.diff(cell.clocks) >= 0).all()

    together(scenario, [(route, *cut) for route in ("job", "ring") for cut in ((0, False), (1, False), (0, True))])


def test_the_ring_wraps_and_runs_stops_and_pauses(tmp_path):
    out = move([10], duration=1.6)
    pause = Trajectory([0, 0.3], out.end[None, :, None], out.end)
    coefficients = -out.coefficients
    coefficients[:, :, 0] += out.end
    plan = Trajectory.join([out, pause, Trajectory(out.knot_times, coefficients, ROBOT.home)])

    def scenario(route):
        with nx100(tmp_path, route, segment_time=0.06, path_tolerance=0.2) as cell:
            cell.start(plan)
            wanted = [step.pulses for step in cell.prepared.driver_data.steps_from(0.0, 1.0) if step.pulses]
            assert cell.finish() is None
            assert len(wanted) > 32
            assert list(cell.emulator.executed) == wanted
            times, joints = cell.emulator.take_motion()
            there = times[np.abs(joints[:, 0] - out.end[0]) < 1e-5]
            assert there[-1] - there[0] > 0.25

    together(scenario, ROUTES)


def test_hold_and_override_stay_on_the_path_and_never_run_faster_than_asked(tmp_path):
    def scenario(route):
        with nx100(tmp_path, route) as cell:
            plan = move([12, 4], duration=1.5)
            cell.start(plan)
            cell.until_moved(2)
            cell.rate = 0.0
            cell.until(lambda report: not report.busy)
            held = cell.emulator.joints
            assert np.abs(plan.sample([cell.driver.clock])[0][0] - held).max() < math.radians(0.3)
            cell.wait(0.2)
            assert (cell.emulator.joints == held).all()
            first = cell.emulator.take_motion()[1]
            cell.rate = 0.5
            assert cell.finish() is None
            second = cell.emulator.take_motion()[1]
            assert path_error(plan, np.vstack([first, second])) < 0.2
            assert (np.diff(second[:, 0]) >= 0).all()
            fastest = np.abs(plan.sample(plan.tick_times())[1][:, 0]).max()
            assert np.diff(second[::10, 0]).max() / 0.04 < 0.5 * fastest * 1.05
            assert not cell.emulator.command_hold

    together(scenario, ROUTES)


def test_a_hold_during_loading_starts_nothing(tmp_path):
    def scenario(route):
        with nx100(tmp_path, route, {"command_time": 0.05}) as cell:
            cell.start(LONG)
            cell.tick()
            cell.rate = 0.0
            cell.wait(0.5)
            assert not cell.report.busy
            assert not cell.emulator.runs

    together(scenario, ROUTES)


def test_a_lost_or_late_reply_stops_the_arm_and_nothing_is_sent_twice(tmp_path):
    def scenario(route, command, delay, code):
        with nx100(tmp_path, route, reply_timeout=0.5) as cell:
            cell.start(move([30, 10], duration=6.0))
            wanted = points(cell)
            if command != "START":
                cell.until(lambda _: cell.emulator.runs)
            if delay is None:
                cell.emulator.hang_up_after.add(command)
            else:
                cell.emulator.reply_delays[command] = delay
            assert cell.finish().code == code
            cell.ready()
            executed = list(cell.emulator.executed)
            assert cell.emulator.requests["START"] == 1
            assert executed == wanted[: len(executed)] != wanted
            assert not cell.emulator.active
            assert (cell.feedback[-1].joints == cell.emulator.joints).all()

    unknown, down = ErrorCode.OUTCOME_UNKNOWN, ErrorCode.LINK_DOWN
    together(
        scenario,
        [
            ("job", "START", math.inf, unknown),
            ("job", "START", 2.6, unknown),
            ("job", "START", None, unknown),
            ("ring", "START", None, unknown),
            ("job", "RPOSJ", 0.6, down),
            ("ring", "LOADV", math.inf, down),
            ("ring", "LOADV", None, down),
        ],
    )


def test_when_a_pulled_cable_comes_back_the_job_is_stopped(tmp_path):
    def scenario(route):
        with nx100(tmp_path, route, {"idle_timeout": 1.2}, reply_timeout=0.5) as cell:
            cell.start(move([30, 10], duration=8.0))
            cell.until(lambda _: cell.driver.clock)  # START has been answered
            cell.emulator.network.plugged = False
            assert cell.finish().code == ErrorCode.LINK_DOWN
            loaded = cell.emulator.requests["LOADV"]
            assert cell.tick().busy  # the job outlives the link
            cell.emulator.network.plugged = True
            cell.ready()
            assert not cell.emulator.active
            assert np.degrees(cell.emulator.joints[0]) < 29
            cell.until(lambda _: not cell.emulator.variables.get(("I", RELEASED)))  # the one write that may follow
            writes = loaded + (route == "job")
            assert (cell.emulator.requests["START"], cell.emulator.requests["LOADV"]) == (1, writes)

    together(scenario, ROUTES)


def test_after_a_restart_in_mid_move_the_servos_stay_off(tmp_path):
    with nx100(tmp_path, power_servos=True) as cell:
        cell.start(LONG)
        cell.until_moved(0.1)
        cell.emulator.restart()
        assert cell.finish().code in (ErrorCode.LINK_DOWN, ErrorCode.SERVO_OFF)
        cell.ready()
        assert (cell.emulator.servo, cell.emulator.active, len(cell.emulator.runs)) == (False, False, 1)


def test_servos_that_drop_during_a_hold_are_not_powered_by_the_resume(tmp_path):
    def scenario(polled):
        with nx100(tmp_path, power_servos=True) as cell:
            cell.start(LONG)
            cell.until_moved(0.1)
            cell.rate = 0.0
            cell.until(lambda report: not report.busy)
            cell.emulator.set(servo=False)
            cell.rate = 0.0 if polled else 1.0
            assert cell.problem().code == ErrorCode.SERVO_OFF
            assert (cell.emulator.servo_requests, len(cell.emulator.runs)) == (0, 1)

    together(scenario, [(True,), (False,)])


def with_dwell(plan, seconds):
    """An output is set at the target, and the arm then waits."""
    dwell = Trajectory([0, seconds], plan.end[None, :, None], plan.end, [Event(0.0, "on", 0)])
    return Trajectory.join([plan, dwell])


def test_the_clock_passes_an_output_only_once_a_late_arm_has_arrived(tmp_path):
    def scenario(route):
        with nx100(tmp_path, route) as cell:
            cell.emulator.set(speed_limit=0.5)
            cell.start(plan := with_dwell(move([4], duration=0.8), 0.5))
            assert cell.until(lambda report: report.problem or cell.driver.clock >= 0.8 - 1e-9).problem is None
            assert np.degrees(cell.emulator.joints) == pytest.approx(np.degrees(plan.end), abs=0.006)
            assert cell.finish() is None

    together(scenario, ROUTES)


def test_a_dwell_takes_its_time_though_the_arm_reads_short(tmp_path):
    with nx100(tmp_path, options={"encoder_offset": -3}) as cell:
        cell.start(with_dwell(move([1], duration=0.4), 0.6))
        cell.until(lambda _: cell.driver.reached >= 0.4)
        arrived = time.monotonic()
        assert cell.finish() is None
        assert 0.6 <= time.monotonic() - arrived < 1.5


def test_a_job_that_hangs_near_its_target_is_faulted_and_stopped(tmp_path):
    def scenario(route):
        with nx100(tmp_path, route, settle_timeout=0.1) as cell:
            cell.emulator.set(speed_limit=1e-9)
            cell.start(move([1], duration=0.4))
            assert cell.finish().code == ErrorCode.NOT_SETTLED
            cell.until(lambda _: not cell.emulator.active)

    together(scenario, ROUTES)


OBSTACLES = [
    ({"emergency_stop": True}, ErrorCode.EMERGENCY_STOP, 2070),
    ({"alarm": 4107}, ErrorCode.CONTROLLER_ALARM, 4107),
    ({"error": 30}, ErrorCode.CONTROLLER_ALARM, 30),
    ({"play": False}, ErrorCode.WRONG_MODE, 2080),
    ({"play": False, "remote": False}, ErrorCode.WRONG_MODE, 2080),  # the key turned from remote to teach
    ({"remote": False}, ErrorCode.WRONG_MODE, 2100),
    ({"servo": False}, ErrorCode.SERVO_OFF, 2070),
    ({"pendant_hold": True}, ErrorCode.CONTROLLER_HOLD, 2020),
    ({"external_hold": True}, ErrorCode.CONTROLLER_HOLD, 2040),
]


@pytest.mark.parametrize("moving", [False, True])
def test_an_obstacle_is_named_with_the_controllers_code_and_never_cleared(tmp_path, moving):
    def scenario(switches, code, controller_code):
        with nx100(tmp_path) as cell:
            cell.emulator.set(**{} if moving else switches)
            cell.start(LONG)
            if moving:
                cell.until_moved(0.1)
                cell.emulator.set(**switches)
            problem = cell.finish()
            assert (problem.code, problem.controller_code) == (code, controller_code)
            cell.until(lambda _: not cell.emulator.active)
            cell.emulator.set(emergency_stop=False, alarm=0, play=True, remote=True)
            cell.emulator.set(pendant_hold=False, external_hold=False)
            cell.wait(0.3)
            assert not cell.emulator.active
            assert len(cell.emulator.runs) == moving
            assert (cell.emulator.servo_requests, cell.emulator.alarm_resets) == (0, 0)

    together(scenario, OBSTACLES)


def test_an_emergency_stop_is_told_from_servos_that_are_merely_off(tmp_path):
    def scenario(answer, changes, code, words, most_reads):
        with nx100(tmp_path, **changes) as cell:
            cell.emulator.answers["IOREAD"] = answer
            cell.emulator.set(servo=False)
            cell.problem()
            problem = cell.wait(0.5).problem
            assert problem.code == code
            assert words in problem.message
            assert cell.emulator.requests["IOREAD"] <= most_reads

    stop, off = ErrorCode.EMERGENCY_STOP, ErrorCode.SERVO_OFF
    together(
        scenario,
        [
            ("200\r", {}, stop, "(external)", math.inf),
            ("32\r", {"power_servos": True}, stop, "(pendant, cabinet door)", math.inf),
            ("224\r", {}, off, "servos off", math.inf),
            ("ERROR:IOREAD is not successful (2110).\r\n", {}, off, "servos off", 1),
            ("32\r", {"read_emergency_stop": False}, off, "servos off", 0),
        ],
    )


def test_a_controller_without_the_emergency_stop_signals_still_powers_its_servos_for_a_job(tmp_path):
    def scenario(answer):
        with nx100(tmp_path, power_servos=True, reply_timeout=0.5) as cell:
            cell.emulator.answers["IOREAD"] = answer
            cell.emulator.set(servo=False)
            cell.until(lambda _: cell.emulator.requests["IOREAD"])
            cell.run(SHORT)
            assert cell.emulator.servo_requests == 1

    together(scenario, [("0\r",), ("what?\r",), ("no end of line",)])


def test_another_hosts_hold_is_named_though_no_job_is_selected(tmp_path):
    with nx100(tmp_path) as cell:
        cell.emulator.set(command_hold=True)
        assert cell.problem().controller_code == 2050


def test_a_job_that_the_pendant_stopped_unseen_is_not_done(tmp_path):
    with nx100(tmp_path, settle_timeout=0.3) as cell:
        cell.start(LONG)
        cell.until_moved(0.1)
        with cell.emulator.present():
            cell.emulator.pendant_hold = True
            cell.emulator.run_until(cell.emulator.time + 0.01)
            cell.emulator.pendant_hold = False
        assert cell.finish().code == ErrorCode.NOT_SETTLED
        assert max(cell.clocks) < LONG.duration


def test_the_clock_does_not_wait_for_an_arm_that_the_controller_slows(tmp_path):
    with nx100(tmp_path) as cell:
        cell.emulator.set(speed_limit=0.25)
        cell.start(plan := move([8], duration=1.0))
        cell.until(lambda _: cell.driver.clock > 0.95)
        assert cell.emulator.joints[0] < plan.sample([0.6])[0][0, 0]
        assert cell.report.busy


def test_a_slow_controller_builds_no_backlog_and_its_true_rate_shows(tmp_path):
    def scenario(route):
        with nx100(tmp_path, route, {"command_time": 0.1}) as cell:
            cell.run(move([5], duration=1.2))
            assert np.diff([sample.time for sample in cell.feedback]).min() > 0.08
            assert (cell.feedback[-1].joints == cell.emulator.joints).all()
            assert time.monotonic() - cell.feedback[-1].time < 1

    together(scenario, ROUTES)


def test_a_job_sets_one_cycle_and_powers_the_servos_if_the_cell_asks(tmp_path):
    with nx100(tmp_path, power_servos=True) as cell:
        cell.emulator.set(servo=False, cycle=3)
        cell.run(SHORT)
        assert (cell.emulator.servo_requests, cell.emulator.cycle) == (1, 2)


def test_only_our_own_old_jobs_are_deleted(tmp_path):
    with nx100(tmp_path) as cell:
        steps = [Step(1.0, [0] * 6, 100, True)]
        for name, comment in [
            ("WELD1", "motiond scratch WELD1"),
            ("MD000001", "theirs"),
            ("MD000002", "motiond scratch MD000007"),  # a copy of one of ours
            ("MD000003", "motiond scratch MD000003"),
        ]:
            cell.emulator.store(f"{name}.JBI", job_text(name, steps, 0, comment))
        cell.run(SHORT)
        assert sorted(cell.emulator.jobs) == ["MD000001", "MD000002", "MD000004", "WELD1"]
        assert cell.emulator.requests["DELETE"] == 0


def test_nothing_starts_from_a_wrong_place_or_a_wrong_job(tmp_path):
    def scenario(route, fault, changes, code, words):
        with nx100(tmp_path, route, **changes) as cell:
            fault(cell.emulator)
            cell.start(SHORT)
            problem = cell.finish()
            assert problem.code == code
            assert words in problem.message
            assert not cell.emulator.runs
            assert "MDRING" in cell.emulator.jobs or not cell.emulator.variables

    def jog(emulator):
        emulator.jog(np.radians([0, 5, 0, 0, 0, 0]))

    together(
        scenario,
        [
            ("job", jog, {}, ErrorCode.START_MOVED, "axis L has moved 5.000"),
            ("ring", jog, {}, ErrorCode.START_MOVED, "axis L has moved 5.000"),
            ("job", lambda emulator: emulator.set(corrupt_uploads=True), {}, ErrorCode.PROTOCOL_ERROR, "reads back"),
            ("job", id, {"ftp_folder": "JOBS"}, ErrorCode.CONTROLLER_REFUSED, "550"),
            ("ring", lambda emulator: emulator.jobs.clear(), {}, ErrorCode.CONTROLLER_REFUSED, "load MDRING.JBI"),
        ],
    )


def test_an_ftp_server_that_hangs_up_is_said_to_have_closed():
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=lambda: server.accept()[0].close(), daemon=True).start()
        settings = driver_settings({"kind": "nx100", "host": "127.0.0.1", "ftp_port": server.getsockname()[1]}, "cell")
        with pytest.raises(MotionError, match=r"failed \(closed\)"), ftp_session(settings):
            pass


def test_an_arm_moved_while_held_is_not_pulled_back(tmp_path):
    with nx100(tmp_path) as cell:
        cell.start(LONG)
        cell.until_moved(0.1)
        cell.rate = 0.0
        cell.until(lambda report: not report.busy)
        cell.emulator.jog(cell.emulator.joints + np.radians([0, 0, 5, 0, 0, 0]))
        cell.wait(0.3)
        cell.rate = 1.0
        assert cell.finish().code == ErrorCode.START_MOVED
        assert len(cell.emulator.runs) == 1


def test_an_unusable_position_is_a_problem_and_never_feedback(tmp_path):
    def scenario(answer):
        with nx100(tmp_path) as cell:
            cell.emulator.answers["RPOSJ"] = answer
            assert cell.problem().code == ErrorCode.BAD_FEEDBACK
            assert not np.any([sample.joints for sample in cell.feedback])

    together(scenario, [("nan,1,1,1,1,1,0,0,0,0,0,0\r",), ("1,1,1,1,1,1\r",), (f"{10**30},1,1,1,1,1,0\r",)])


def test_our_orphan_is_stopped_and_another_job_is_left_alone(tmp_path):
    def scenario(name, ours, by_service):
        with nx100(tmp_path) as cell:
            if by_service:
                cell.driver.close()
            cell.emulator.store(f"{name}.JBI", job_text(name, [Step(1.0, [100_000, *[0] * 5], 100, True)], 0, ""))
            cell.emulator.execute("START", name)
            if by_service:
                backend(cell.settings, ROBOT).stop_controller()
            else:
                assert cell.problem().code == ErrorCode.CONTROLLER_BUSY
                cell.ready() if ours else cell.wait(0.5)
            assert cell.emulator.active != ours
            assert not cell.emulator.command_hold

    together(scenario, [(name, name != "WELD1", by) for name in ("MD000009", "WELD1") for by in (False, True)])


def test_a_late_reply_is_never_taken_for_the_next(tmp_path):
    with nx100(tmp_path, reply_timeout=0.3) as cell:
        cell.driver.close()
        host = Host(cell.settings)
        cell.emulator.reply_delays["RSTATS"] = 0.35
        with pytest.raises(MotionError, match="does not answer"):
            host.state()
        assert host.pulses() == [0] * 6
        host.close()
