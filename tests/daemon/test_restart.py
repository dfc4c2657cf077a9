"""Processes that die, hang or restart, and disks that fill."""

import os
import resource
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from motiond.daemon.modbus.registers import JobKind, Register
from motiond.daemon.runlog.records import OutcomeRecord, TickRecord
from motiond.daemon.runlog.replay import replay
from motiond.models import ErrorCode
from tests.daemon.harness import BRISK, MEDDLING, alive, until

NEAR = [2, 1, -1, 0, 3, 0]
FAR = [170, 30, -20, 60, 40, -100]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_when_the_service_is_killed_the_streamer_stops_on_the_path_and_the_job_never_runs_again(start):
    daemon = start(limits=BRISK)
    streamer = daemon.streamer_pid
    job = {"id": "once", "moves": [{"joints": FAR}], "duration": 4}
    daemon.post("/jobs", job)
    daemon.wait_for_progress(40)
    daemon.process.kill()
    until(lambda: not alive(streamer))
    daemon.assert_ramped(0, FAR)
    result = replay(daemon.logs()[0])
    assert (result.identical, result.complete, result.closed) == (True, False, False)

    daemon.start()
    assert daemon.status()["error"]["name"] == "INTERRUPTED"
    daemon.post("/reset")
    assert daemon.post("/jobs", job)["outcome"] == "unknown"
    daemon.assert_still()


def test_a_hung_service_gets_the_same_stop(start):
    daemon = start(limits=BRISK)
    job = daemon.submit(FAR, duration=8)
    daemon.wait_for_progress(1)
    daemon.process.send_signal(signal.SIGSTOP)
    until(lambda: len({daemon.plant.received, time.sleep(0.2) or daemon.plant.received}) == 1)
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.wait(job)["error"]["name"] == "SERVICE_LOST"
    daemon.assert_ramped(0, FAR)


def test_a_killed_streamer_faults_the_job_and_its_successor_holds_no_trajectory(daemon):
    job = daemon.submit(FAR)
    daemon.wait_for_progress(10)
    os.kill(daemon.streamer_pid, signal.SIGKILL)
    result = daemon.wait(job)
    assert (result["outcome"], result["error"]["name"]) == ("faulted", "STREAMER_LOST")
    received = daemon.plant.received
    until(lambda: daemon.http("POST", "/reset")[0] == 200)
    daemon.assert_still()
    assert daemon.plant.received == received
    assert daemon.run(NEAR)["outcome"] == "done"


@pytest.mark.parametrize(("seconds", "cause"), [(0.3, "LATE_TICK"), (1.5, "STREAMER_LOST")])
def test_a_frozen_streamer_faults_and_sends_no_late_setpoints(daemon, seconds, cause):
    job, streamer = daemon.submit(FAR), daemon.streamer_pid
    daemon.wait_for_progress(10)
    os.kill(streamer, signal.SIGSTOP)
    time.sleep(seconds)
    received = daemon.plant.received
    if cause == "STREAMER_LOST":
        daemon.wait_for_state("fault")
    os.kill(streamer, signal.SIGCONT)
    assert daemon.wait(job)["error"]["name"] == cause
    time.sleep(0.1)
    daemon.assert_still()
    assert daemon.plant.received <= received + 1  # it may have frozen in the middle of a tick
    if cause == "LATE_TICK":
        until(lambda: max(tick.late for tick in daemon.records(TickRecord)) > 0.25)


def test_sigterm_ramps_down_closes_the_log_and_frees_the_ports(start):
    daemon = start(limits=BRISK, modbus={"port": free_port()}, http={"port": free_port()})
    plc, streamer = daemon.plc(), daemon.streamer_pid
    plc.start_job(7, JobKind.JOINTS, FAR)
    daemon.wait_for_progress(10)
    os.kill(streamer, signal.SIGTERM)  # as a signal to the whole group would
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0
    assert not alive(streamer)
    daemon.assert_ramped(0, FAR)
    result = replay(daemon.logs()[0])
    assert (result.identical, result.complete, result.closed) == (True, True, True)

    daemon.start()
    plc = daemon.plc(command=False)
    plc.write(0, [1, 1, 100, *[0] * 7, 1, *[0] * 38, 9])  # set while the daemon was down
    daemon.assert_still()
    plc.write(0, [2, 1, 100, *[0] * 7, 1, *[0] * 38, 7])
    daemon.assert_still()
    assert plc.read(Register.STATE, 4) == [1, 7, 7, 3]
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

    for number, delay in enumerate((0, 0.003, 0.15, 1.5), 1):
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

    daemon.plant.problem[0] = ErrorCode.EMERGENCY_STOP
    daemon.wait_for_state("fault")
    daemon.plant.problem[0] = 0
    daemon.run(NEAR)  # answered once all before it is on the disk
    crash()
    assert (daemon.status()["state"], daemon.status()["error"]["name"]) == ("fault", "EMERGENCY_STOP")


def test_a_full_disk_leaves_the_move_alone_and_refuses_the_next_job(start):
    daemon = start(limits=BRISK)
    job = daemon.submit(FAR)
    daemon.wait_for_progress(5)
    _, most = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, most))
    assert daemon.wait(job)["outcome"] == "done"
    until(lambda: daemon.status()["lost_log_records"])
    assert daemon.run(NEAR)["error"]["name"] == "STORAGE_FAILED"
    daemon.assert_still()

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (most, most))
    result = daemon.run([168, *FAR[1:]])
    daemon.stop()
    assert result["outcome"] == "done"
    assert result["id"] in [record.id for record in daemon.records(OutcomeRecord)]


def test_a_stepped_clock_and_a_stalled_disk_change_no_setpoint_and_lose_no_record(start):
    daemon = start(limits=BRISK, environment=MEDDLING)
    plc, before = daemon.plc(), daemon.run([0] * 6)
    plc.start_job(1, JobKind.JOINTS, FAR)
    daemon.wait_for_progress(10)
    for pid in (daemon.process.pid, daemon.streamer_pid):
        os.kill(pid, signal.SIGUSR1)
    daemon.process.send_signal(signal.SIGUSR2)
    assert plc.wait_for_end(1)[Register.OUTCOME] == 1
    assert daemon.run(FAR)["received"] < before["received"]
    assert np.diff(daemon.plant.setpoints()[0]).max() < 0.11
    daemon.stop()
    result = replay(daemon.logs()[0])
    assert (result.identical, result.complete, result.setpoints) == (True, True, daemon.plant.received)


def test_a_missing_controller_leaves_modbus_answering_and_is_found_later(start):
    daemon = start()
    daemon.stop()
    daemon.plant.silent[0] = 1
    daemon.start(until_started=False)
    until(lambda: daemon.status()["error"]["name"] == "LINK_DOWN")
    assert daemon.plc().status()[Register.STATE] == 0
    assert daemon.run(NEAR)["error"]["name"] == "LINK_DOWN"
    daemon.plant.silent[0] = 0
    daemon.wait_for_state("idle")
    assert daemon.plant.received == 0


def test_a_second_daemon_on_the_same_state_or_port_says_so_and_disturbs_nothing(daemon, tmp_path):
    job = daemon.submit(FAR)
    other = tmp_path / "cell.toml"
    other.write_text(f'robot.model = "hp20d"\ndriver.kind = "sim"\nmodbus.port = {daemon.modbus_address[1]}')
    for config, complaint in ((daemon.config, "another motiond is using"), (other, "cannot listen on port")):
        command = [sys.executable, "-P", "-m", "motiond.daemon", "serve", "--config", config]
        second = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert second.returncode == 1 and complaint in second.stderr and "Traceback" not in second.stderr
    assert daemon.wait(job)["outcome"] == "done"
