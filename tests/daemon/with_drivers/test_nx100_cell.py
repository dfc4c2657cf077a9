"""Both NX100 routes through a real daemon, judged by the emulated arm's true joints."""

import os
import signal
import time

import numpy as np
import pytest

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.process import write_cell
from motiond.daemon.jobs.job import parse_job
from motiond.daemon.jobs.planning import JobPlanner
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import JointState
from tests.daemon.cell_work import Bench
from tests.daemon.harness import alive, until
from tests.drivers.yaskawa.bench import ROBOT, emulated, path_error, play, together

TABLES = {
    "limits": {"acceleration": 600, "jerk": 5000},
    "streamer": {"late_tick_limit": 1},
    "outputs": {name: {"bit": bit} for bit, name in enumerate("abc")},
}
AWKWARD = {"command_time": 0.02, "idle_timeout": 1, "status_delay": 0.1, "read_ahead": 8, "foreign_job": "selected"}


def s_axis(emulator):
    return np.degrees(emulator.joints[0])


def to_s(degrees, **keys):
    return {"joints": [degrees, 0, 0, 0, 0, 0], **keys}


def hold_and_resume(daemon):
    daemon.post("/hold")
    daemon.wait_for_state("held")
    daemon.post("/resume")


def strokes_with_a_hold(daemon, emulator):
    job_id = daemon.submit(*(move for name in "abc" for move in (to_s(1.5, outputs={name: True}), to_s(0))))
    for stroke, name in enumerate("abc"):
        until(lambda name=name: (status := daemon.status())["outputs"][name] or status["state"] == "fault")
        motion = np.degrees(emulator.take_motion()[1][:, 0])
        assert motion.max() > 1.47, f"output {name} switched before the far end of its stroke"
        assert not stroke or motion[motion.argmin() :].max() > 1.47 > 0.03 > motion.min()
        until(lambda: s_axis(emulator) < 1.2)
        if name == "a":
            hold_and_resume(daemon)
    assert (job := daemon.wait(job_id))["outcome"] == "done", job
    assert abs(s_axis(emulator)) < 0.01


def service_stalls_before_a_stop(daemon, emulator):
    job_id = daemon.submit(to_s(1.5, outputs={"a": False}), to_s(0))
    until(lambda: s_axis(emulator) > 0.05)
    daemon.process.send_signal(signal.SIGSTOP)
    time.sleep(1.2)
    stands_at = s_axis(emulator)
    daemon.process.send_signal(signal.SIGCONT)
    assert stands_at == pytest.approx(1.5, abs=0.01)
    assert (job := daemon.wait(job_id))["outcome"] == "done", job


def stops_at_top_speed(daemon, emulator):
    emulator.take_motion()
    job_id = daemon.submit(to_s(170), prefer="time")
    until(lambda: s_axis(emulator) > 35)
    hold_and_resume(daemon)
    assert (job := daemon.wait(job_id))["outcome"] == "done", job
    speeds = np.diff(np.degrees(emulator.take_motion()[1][:, 0])) / 0.004
    assert speeds.min() >= 0 and speeds.max() > 180

    job_id = daemon.submit(to_s(-170), prefer="time")
    until(lambda: s_axis(emulator) < 130)
    daemon.post("/abort")
    assert (job := daemon.wait(job_id))["outcome"] == "aborted", job
    assert s_axis(emulator) > -150


def jam_or_runaway(daemon, emulator, switch, fault, normal):
    emulator.set(**{switch: fault})
    job = daemon.run(to_s(s_axis(emulator) - 60), duration=4)
    assert job["outcome"] == "faulted" and job["error"]["code"] == ErrorCode.FOLLOWING_ERROR, job
    until(lambda: emulator.at_rest() and not emulator.command_hold)
    emulator.set(**{switch: normal})
    emulator.jog(emulator.joints)
    until(lambda: abs(daemon.status()["joints"][0] - s_axis(emulator)) < 0.005)
    until(lambda: daemon.http("POST", "/reset") and daemon.status()["state"] == "idle")


def host_falls_silent(daemon, emulator, freeze):
    """For longer than the 2 s in which the arm must stand."""
    start = s_axis(emulator)
    job_id = daemon.submit([start - 40, *np.degrees(emulator.joints[1:])], duration=8)
    until(lambda: s_axis(emulator) < start - 0.3)
    streamer = daemon.streamer_pid
    if freeze:
        os.kill(streamer, signal.SIGSTOP)
    else:
        emulator.network.plugged = False
    silent_at = time.monotonic()
    time.sleep(2.3)
    times, joints = emulator.take_motion()
    emulator.network.plugged = True
    if freeze and alive(streamer):
        os.kill(streamer, signal.SIGCONT)
    assert times[-1] < silent_at + 2
    assert np.ptp(joints[times > silent_at, 1:], axis=0).max() == 0 < start - s_axis(emulator) < 30
    job = daemon.wait(job_id)
    assert job["outcome"] == "faulted"
    assert freeze or job["error"]["code"] in (ErrorCode.LINK_DOWN, ErrorCode.STALE_FEEDBACK)
    until(emulator.at_rest)
    assert not len(emulator.take_motion()[0])


def scenario(daemon, emulator, freeze):
    daemon.wait_for_state("idle")
    strokes_with_a_hold(daemon, emulator)
    service_stalls_before_a_stop(daemon, emulator)
    stops_at_top_speed(daemon, emulator)
    jam_or_runaway(daemon, emulator, *(("jammed", 0, None) if freeze else ("speed_limit", 3.0, 1.0)))
    host_falls_silent(daemon, emulator, freeze)


def test_done_is_true_and_a_silent_host_stops_the_arm(start):
    with emulated("nx100", **AWKWARD) as job, emulated("nx100", route="ring", **AWKWARD) as ring:
        daemons = [start(until_started=False, driver=emulator.driver_table, **TABLES) for emulator in (job, ring)]
        together(scenario, list(zip(daemons, (job, ring), (False, True), strict=True)))


def planner(folder, emulator, **tables):
    write_cell(path := folder / "cell.toml", {"driver": emulator.driver_table, "limits": TABLES["limits"], **tables})
    return (cell := load_cell(path)), JobPlanner(cell)


def test_a_long_tool_keeps_the_tolerance_that_the_job_is_told(tmp_path):
    with emulated("nx100", route="ring") as emulator:
        cell, jobs = planner(tmp_path, emulator, tools={"lance": {"pose": [0, 0, 1200, 0, 0, 0]}})
        move = {"joints": [0, 0, 0, 0, 30, 0], "via": [[0, 0, 0, 12, 15, 0]]}
        plan = jobs.plan(parse_job({"tool": "lance", "moves": [move]}), JointState.at_rest(ROBOT.home))
        _, joints = play(emulator, [step for step in plan.prepared.driver_data.steps_from(0.0, 1.0) if step.operand])
    assert path_error(plan.trajectory, joints, cell.tip("lance")) < 1000 * plan.path_tolerance < 8


@pytest.mark.parametrize("gap", [0.2, -1.0])
def test_an_arm_at_a_zone_may_leave_it_but_not_come_back_so_near(tmp_path, gap):
    ball = {"start": [0, 0, 300], "end": [0, 0, 300], "radius": 10}
    tools = {"probe": {"pose": [0, 0, 300, 0, 0, 0], "capsules": [ball]}}
    links = [joint.link for joint in ROBOT.description.moving_joints]
    zones = {"wall": {"shape": "plane", "point": [0, -10 - gap, 0], "normal": [0, 1, 0], "ignore": links}}
    with emulated("nx100", route="ring") as emulator:
        _, jobs = planner(tmp_path, emulator, tools=tools, zones=zones)
    for degrees in (0.02, 10):
        away = jobs.plan(parse_job({"moves": [to_s(degrees)]}), JointState.at_rest(ROBOT.home)).trajectory.end
    with pytest.raises(MotionError, match="wall"):
        jobs.plan(parse_job({"moves": [to_s(0)]}), JointState.at_rest(away))


@pytest.mark.parametrize(("gap", "may_return"), [(3, False), (100, True)])
def test_a_sagged_arm_is_taken_to_the_start_only_where_every_way_there_is_clear(tmp_path, compiled, gap, may_return):
    driver = {"kind": "nx100", "host": "192.0.2.1", "power_servos": True}
    driver |= {"pulses_per_degree": [1000] * 6, "top_speeds": [600] * 6}
    tools = {"pin": {"pose": [0, 0, 300, 0, 0, 0]}}  # it ends at 945, 0, 1000, where 0.5° are 8 mm
    table = {"shape": "box", "center": [945, 0, 950 - gap], "size": [100, 100, 100]}
    bench = Bench(tmp_path, [0] * 6, driver=driver, tools=tools, zones={"table": table}, **TABLES)
    plan = bench.planner.plan(parse_job({"moves": [{"joints": [0, 0, 5, 0, 0, 0]}]}), JointState.at_rest(bench.joints))
    assert (plan.prepared.start_tolerance is not None) == may_return
