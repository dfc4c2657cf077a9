"""The NX100 driver on paths that come by the same place again, and on awkward controllers."""

import time

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from motiond.drivers.yaskawa.nx100.emulator import Options
from motiond.drivers.yaskawa.nx100.jbi import job_text
from motiond.drivers.yaskawa.nx100.pulse_path import Step
from motiond.drivers.yaskawa.nx100.routes.job import JobRoute
from motiond.models.errors import ErrorCode
from motiond.models.trajectory import Trajectory
from motiond.planners import plan_move
from tests.drivers.yaskawa.bench import ROBOT, move, rig, together

AWKWARD = {"status_delay": 0.15, "read_ahead": 10, "encoder_offset": 21, "settling_time": 0.3, "ramp_time": 0.5}


def nx100(directory, route, options=None, **changes):
    quick = {"command_time": 0.02, "servo_time": 0.05}
    return rig(directory, Options(route, **quick | (options or {})), **{"settle_tolerance": 0.07} | changes)


def laps(count, radius, seconds):
    """Circles of the first two joints [degrees], from rest to rest with no stop between."""
    times = np.linspace(0, count * seconds, 40 * count)
    share = times / times[-1]
    angles = 2 * np.pi * count * share**2 * (3 - 2 * share)
    joints = np.zeros((len(times), 6))
    joints[:, :2] = np.radians(radius) * np.column_stack([np.sin(angles), 1 - np.cos(angles)])
    return Trajectory(times, CubicSpline(times, joints, bc_type="clamped").c[::-1].transpose(1, 2, 0), joints[-1])


def shuttle(count, degrees, seconds):
    """Strokes of the first joint that turn back with no target at which the driver would wait."""
    out = move([degrees], duration=seconds)
    coefficients = -out.coefficients
    coefficients[:, :, 0] += out.end
    return Trajectory.join([out, Trajectory(out.knot_times, coefficients, ROBOT.home)] * count)


def travel(joints):
    return np.append(0.0, np.degrees(np.linalg.norm(np.diff(joints, axis=0), axis=1)).cumsum())


def test_no_pass_is_skipped_or_repeated_and_none_is_reported_early(tmp_path):
    def scenario(route, plan, options, holds_at):
        with nx100(tmp_path, route, options) as cell:
            cell.start(plan)
            reports, holds = [], list(holds_at)

            def watch(report):
                reports.append((time.monotonic(), cell.driver.reached))
                if holds and cell.driver.clock > holds[0]:
                    cell.rate, holds[:] = 0.0, holds[1:]
                elif not report.busy and cell.rate == 0:
                    cell.rate = 1.0
                    return False
                return report.problem or (not report.busy and cell.driver.reached >= cell.prepared.trajectory.duration)

            assert cell.until(watch).problem is None
            times, joints = cell.emulator.take_motion()
            true, whole = travel(np.vstack([ROBOT.home, joints]))[1:], travel(cell.prepared.polyline)[-1]
            assert len(cell.emulator.runs) == 1 + len(holds_at)
            assert true[-1] == pytest.approx(whole, rel=0.06)
            ticks = cell.prepared.trajectory.tick_times()
            planned = travel(cell.prepared.trajectory.sample(ticks)[0])
            instants, reached = np.transpose(reports)
            ahead = np.interp(reached, ticks, planned / planned[-1]) - np.interp(instants, times, true / true[-1])
            assert ahead.max() < 0.01

    plans = [(shuttle(2, 1.5, 0.45), (0.5, 1.3)), (laps(3, 0.5, 1.0), (0.9, 1.8))]
    cases = [(r, plan, o, at) for r in ("job", "ring") for plan, at in plans for o in ({}, AWKWARD)]
    together(scenario, cases)


def test_a_course_with_more_lines_than_a_job_may_have_runs_as_several(tmp_path, monkeypatch):
    monkeypatch.setattr(JobRoute, "max_lines", 8)
    with nx100(tmp_path, "job") as cell:
        cell.run(plan := move([10, 3], duration=1.2))
        joints = cell.emulator.take_motion()[1]
        assert len(cell.emulator.runs) > 1
        assert (np.diff(joints[:, 0]) >= 0).all()
        assert joints[-1] == pytest.approx(plan.end, abs=1e-5)


def test_an_arm_that_sagged_is_powered_and_runs_from_where_it_was_planned(tmp_path):
    def scenario(route, recovers):
        options = {"sag": [0, 200, 0, 0, 124, 0], "sag_recovers": recovers, "status_delay": 0.1}
        with nx100(tmp_path, route, options, power_servos=True, settle_tolerance=0.03) as cell:
            cell.emulator.set(servo=False)
            cell.wait(0.6)
            start = cell.emulator.joints
            goal = start + np.radians([2, 0, 0, 0, 0, 0])
            cell.emulator.take_motion()
            cell.run(plan_move(ROBOT, [start, goal], prefer="time"))
            joints = cell.emulator.take_motion()[1]
            assert np.degrees(np.abs(joints[joints[:, 0] > 0, 1:] - start[1:]).max()) < 0.03
            assert joints[-1] == pytest.approx(goal, abs=1e-5)

    together(scenario, [(route, recovers) for route in ("job", "ring") for recovers in (False, True)])


def test_a_job_that_an_old_status_hides_is_not_stopped(tmp_path):
    def scenario(route):
        with nx100(tmp_path, route, {"foreign_job": "selected", "status_delay": 1.0}) as cell:
            cell.emulator.execute("START", "WELD1")
            cell.start(move([1]))
            assert cell.finish().code == ErrorCode.CONTROLLER_BUSY
            cell.wait(0.3)
            assert cell.emulator.active and not cell.emulator.requests["HOLD"]

    together(scenario, [("job",), ("ring",)])


def test_a_start_at_the_pendant_does_not_replay_a_finished_ring(tmp_path):
    with nx100(tmp_path, "ring") as cell:
        cell.run(move([1], duration=0.6))
        cell.emulator.take_motion()
        cell.emulator.execute("START", "")
        cell.until(lambda _: not cell.emulator.active)
        assert len(cell.emulator.runs) == 2
        assert not len(cell.emulator.take_motion()[0])


def test_another_version_of_the_ring_job_is_refused(tmp_path):
    with nx100(tmp_path, "ring") as cell:
        cell.emulator.delete("MDRING")
        cell.emulator.store("MDRING.JBI", job_text("MDRING", [Step(1.0, [500] * 6, 100, True)], 0, "version 1"))
        cell.start(move([1]))
        assert "load MDRING.JBI into the controller, in place of any older one" in cell.finish().message
        assert not cell.emulator.runs and not cell.emulator.variables


def test_the_arm_stands_within_2_s_of_the_last_tick_however_slow_or_fast_it_moves(tmp_path):
    def scenario(route, plan, rate):
        with nx100(tmp_path, route, {"read_ahead": 10}) as cell:
            cell.start(plan, rate)
            cell.until_moved(0.001)
            time.sleep(2.2)
            times, joints = cell.emulator.take_motion()
            assert times[-1] < times[0] + 2
            assert cell.emulator.active and joints[-1, 0] < np.radians(170)

    plans = [(move([179], duration=4), 1.0), (move([90], duration=4), 0.05), (shuttle(8, 0.5, 0.31), 1.0)]
    together(scenario, [(route, *plan) for route in ("job", "ring") for plan in plans])


def test_a_sagged_arm_is_not_moved_where_the_start_has_no_room(tmp_path):
    options = {"sag": [0, 400, 0, 0, 0, 0], "sag_recovers": True}
    with nx100(tmp_path, "job", options, power_servos=True, settle_tolerance=0.03) as cell:
        cell.emulator.set(servo=False)
        cell.wait(0.6)
        start = cell.emulator.joints
        cell.start(plan_move(ROBOT, [start, start + np.radians([2, 0, 0, 0, 0, 0])]), start_tolerance=None)
        assert cell.finish().code == ErrorCode.START_MOVED and not cell.emulator.runs


def test_start_at_the_pendant_moves_nothing_after_a_job_that_is_done_or_stopped(tmp_path):
    def scenario(route, degrees):
        with nx100(tmp_path, route) as cell:
            start = cell.emulator.joints
            cell.start(plan_move(ROBOT, [start, start + np.radians([degrees, 0, 0, 0, 0, 0])], prefer="time"))
            if degrees > 1:
                cell.until_moved(0.1)
                cell.rate = 0.0
                cell.until(lambda report: not report.busy)
                cell.wait(0.8)
            else:
                assert cell.finish() is None
            cell.driver.close()
            cell.emulator.jog(stood := cell.emulator.joints + np.radians([0, 2, 0, 0, 0, 0]))
            for _ in range(2):  # from its cursor, and then from the top
                cell.emulator.start()
                time.sleep(0.3)
            assert cell.emulator.joints == pytest.approx(stood, abs=1e-4)

    together(scenario, [(route, degrees) for route in ("job", "ring") for degrees in (1, 30)])
