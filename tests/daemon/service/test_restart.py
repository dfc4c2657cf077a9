"""The service dies or is stopped, and starts again."""

import os
import signal
import socket
import time
from contextlib import suppress

import numpy as np
import pytest

from motiond.daemon.modbus.registers import JobKind, Register
from motiond.daemon.replay.replayer import replay
from motiond.models import ErrorCode
from tests.daemon.harness import BRISK, alive, until

NEAR = [2, 1, -1, 0, 3, 0]
FAR = [170, 30, -20, 60, 40, -100]


PORTS = iter(range(23_000, 24_000))


def free_port():
    """Below the range that the kernel hands out, or another test could be given it while the daemon is down."""
    for port in PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def test_a_kill_and_a_sigterm_both_stop_on_the_path_and_no_restart_runs_a_job_again(start):
    daemon = start(limits=BRISK, modbus={"port": free_port()}, http={"port": free_port()})
    streamer = daemon.streamer_pid
    job = {"id": "once", "moves": [{"joints": FAR}], "duration": 4}
    daemon.post("/jobs", job)
    daemon.wait_for_progress(40)
    daemon.process.kill()
    until(lambda: not alive(streamer))
    daemon.assert_ramped(0, FAR)
    result = replay(daemon.logs()[0])
    assert (result.identical, result.complete, result.closed) == (True, False, False)
    assert result.sound, result.first_flaw

    daemon.plant.position[:] = daemon.robot.home
    daemon.start()
    assert daemon.status()["error"]["name"] == "INTERRUPTED"
    daemon.post("/reset")
    assert daemon.post("/jobs", job)["outcome"] == "unknown"
    daemon.assert_still()

    plc, streamer, since = daemon.plc(), daemon.streamer_pid, daemon.plant.received
    plc.start_job(7, JobKind.JOINTS, FAR)
    daemon.wait_for_progress(10)
    os.kill(streamer, signal.SIGTERM)  # as a signal to the whole group would
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0
    assert not alive(streamer)
    daemon.assert_ramped(since, FAR)
    result = replay(daemon.logs()[-1])
    assert (result.identical, result.complete, result.closed) == (True, True, True), result.notes
    assert result.sound, result.first_flaw

    # It comes back on the same ports, before the controller does.
    daemon.plant.silent[0], since = 1, daemon.plant.received
    daemon.start(until_started=False)
    until(lambda: daemon.status()["error"]["name"] == "LINK_DOWN")
    plc = daemon.plc(command=False)
    assert plc.status()[Register.STATE] == 0
    assert daemon.run(NEAR)["error"]["name"] == "LINK_DOWN"
    daemon.plant.silent[0] = 0
    daemon.wait_for_state("idle")
    plc.write(0, [1, 1, 100, *[0] * 7, 1, *[0] * 38, 9])  # set while the daemon was down
    daemon.assert_still()
    plc.write(0, [2, 1, 100, *[0] * 7, 1, *[0] * 38, 7])
    daemon.assert_still()
    assert (plc.read(Register.STATE, 4), daemon.plant.received) == ([1, 7, 7, 3], since)
    plc.take_command()
    plc.start_job(8, JobKind.JOINTS, NEAR)
    assert plc.wait_for_end(8)[Register.OUTCOME] == 1


def test_killing_both_at_any_step_repeats_no_job_and_keeps_a_fault(start):
    daemon = start(limits=BRISK)

    def crash():
        os.kill(daemon.streamer_pid, signal.SIGKILL)
        daemon.process.kill()
        daemon.process.wait()
        daemon.start()

    for number, delay in enumerate((0.002, 0.15), 1):
        plc, target = daemon.plc(), [5 * number, 0, 0, 0, 0, 0]
        since = daemon.plant.received
        plc.start_job(number, JobKind.JOINTS, target)
        time.sleep(delay)
        crash()
        plc = daemon.plc(command=False)
        plc.write(Register.CONTROL, [1])
        plc.write(Register.CONTROL, [5])
        plc.start_job(number, JobKind.JOINTS, target)
        daemon.assert_still(0.15)
        status = plc.status()
        if daemon.plant.received > since:
            assert status[Register.TAKEN] == status[Register.ENDED] == number
            arrived = np.degrees(daemon.plant.position[0]) == pytest.approx(target[0], abs=0.01)
            assert status[Register.OUTCOME] in ((1, 4, 5) if arrived else (4, 5))

    plc.take_command()
    plc.write(Register.CONTROL, [5])
    plc.start_job(3, JobKind.JOINTS, NEAR)
    assert plc.wait_for_end(3)[Register.OUTCOME] == 1
    assert (done := daemon.run([3] * 6, id="pick-17"))["outcome"] == "done"
    daemon.plant.problem[0] = ErrorCode.EMERGENCY_STOP
    daemon.wait_for_state("fault")
    daemon.plant.problem[0] = 0
    daemon.run(NEAR)  # answered once all before it is on the disk
    crash()
    assert daemon.http("POST", "/jobs", {"id": "pick-17", "moves": [{"joints": [3] * 6}]}) == (200, done)
    assert daemon.http("POST", "/jobs", {"id": "pick-17", "moves": [{"joints": NEAR}]})[0] == 409
    assert (daemon.status()["state"], daemon.status()["error"]["name"]) == ("fault", "EMERGENCY_STOP")
    assert daemon.plc(command=False).read(Register.TAKEN, 3) == [3, 3, 1]
