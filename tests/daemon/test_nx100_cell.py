"""Both NX100 routes through a real daemon, judged by the emulated arm's true joints."""

import os
import signal
import time

import numpy as np

from motiond.models.errors import ErrorCode
from motiond.models.units import pose_from_user, pose_to_user
from tests.daemon.harness import alive, until
from tests.drivers.yaskawa import emulated, together

TABLES = {
    "limits": {"acceleration": 600, "jerk": 5000},
    "streamer": {"late_tick_limit": 1},
    "outputs": {name: {"bit": bit} for bit, name in enumerate("abc")},
    "tools": {"lance": {"pose": [0, 0, 600, 0, 0, 0]}},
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


def long_tool_keeps_what_it_is_told(daemon, emulator):
    tip = daemon.cell.tip("lance")
    start = tip.fk(emulator.joints)
    goal = pose_to_user(start @ pose_from_user([0, 0, 0, 30, 0, 0]))
    emulator.take_motion()
    job = daemon.run({"pose": goal.tolist(), "path": "line"}, tool="lance")
    assert job["outcome"] == "done", job["error"]
    strayed = 1000 * np.linalg.norm(tip.fk(emulator.take_motion()[1])[:, :3, 3] - start[:3, 3], axis=1).max()
    assert strayed < job["path_tolerance"] < 8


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
    for part in (strokes_with_a_hold, stops_at_top_speed, long_tool_keeps_what_it_is_told):
        part(daemon, emulator)
    host_falls_silent(daemon, emulator, freeze)


def test_done_is_true_and_a_silent_host_stops_the_arm(start):
    with emulated("nx100", **AWKWARD) as job, emulated("nx100", route="ring", **AWKWARD) as ring:
        daemons = [start(until_started=False, driver=emulator.driver_table, **TABLES) for emulator in (job, ring)]
        together(scenario, list(zip(daemons, (job, ring), (False, True), strict=True)))
