"""Recovery in a real daemon: from each interface, over a restart, between jobs that blend, and in the run log."""

import numpy as np
import pytest

from motiond.daemon.modbus.registers import JobKind, Register
from motiond.daemon.replay.replayer import replay
from motiond.models import ErrorCode
from tests.daemon.harness import BRISK, Daemon, motiond, until
from tests.daemon.streamer.test_gates import to

WAITS = [to(3, safe=True), to(3, 3, outputs={"grip": True}), to(6, 3, wait={"ready": True})]


@pytest.fixture(scope="module")
def _module_daemon(tmp_path_factory, compiled):
    timing = {"modbus": {"heartbeat_timeout": 60}, "http": {"input_timeout": 60}, "streamer": {"late_tick_limit": 5}}
    signals = {"inputs": {"ready": {"bit": 0, "source": "http"}}, "outputs": {"grip": {"bit": 0}, "mark": {"bit": 1}}}
    yield (daemon := Daemon(tmp_path_factory.mktemp("cell"), limits=BRISK, **signals, **timing))
    daemon.stop()
    assert "Traceback" not in daemon.child.output.read_text()


def recover(daemon, way):
    return daemon.wait(daemon.post("/jobs", {"recover": way})["id"])


def is_at(daemon, s, arm):
    return np.allclose(np.degrees(daemon.plant.position), [s, arm, 0, 0, 0, 0], atol=0.01)


def test_a_robot_that_stops_while_jobs_blend_recovers_the_job_that_it_is_in(daemon):
    daemon.post("/inputs", {"ready": False})
    daemon.post("/hold")
    first = daemon.submit(to(2, safe=True), to(10, blend=50, outputs={"mark": True}))
    second = daemon.submit(to(10, 5, safe=True), to(10, 8), to(0, 8, wait={"ready": True}), start_at=to(10))
    until(lambda: daemon.status()["state"] == "held")
    daemon.post("/resume")
    until(lambda: daemon.status()["waiting_for"])
    daemon.post("/abort")
    assert [daemon.wait(job)["outcome"] for job in (first, second)] == ["done", "aborted"]
    assert daemon.status()["recovery"] == {"job": second, "move": 3, "back_to": 1}
    assert recover(daemon, "back")["outcome"] == "done" and is_at(daemon, 10, 5)
    daemon.post("/inputs", {"ready": True})
    assert recover(daemon, "resume")["outcome"] == "done" and is_at(daemon, 0, 8)


def test_a_fault_is_recovered_from_only_after_a_reset_and_over_a_restart_but_not_after_a_crash(daemon):
    daemon.post("/inputs", {"ready": False})
    job = daemon.run(*WAITS[:2], WAITS[2] | {"timeout": 0.05})
    assert job["error"]["code"] == ErrorCode.WAIT_TIMEOUT
    assert recover(daemon, "back")["outcome"] == "refused"
    assert daemon.post("/jobs", {"recover": "back", "dry_run": True})["joints"] == pytest.approx(to(3)["joints"])
    daemon.stop()
    daemon.start()
    assert f"{job['id']} in move 3; it can be resumed, or backed out to move 1" in (
        motiond("status", "--config", str(daemon.config)).stdout
    )
    daemon.post("/reset")
    daemon.run({"outputs": {"grip": False}})
    assert motiond("recover", "back", "--config", str(daemon.config)).returncode == 0 and is_at(daemon, 3, 0)
    error = recover(daemon, "resume")["error"]  # nothing would close the gripper again
    assert error["code"] == ErrorCode.WAIT_NOT_MET and "input 'ready' is" in error["message"] and is_at(daemon, 3, 0)

    daemon.post("/inputs", {"ready": True})
    plc = daemon.plc()
    assert plc.read(Register.RECOVERY_MOVE, 2) == [2, 1]
    plc.start_job(1, JobKind.RESUME)
    assert plc.wait_for_end(1)[Register.OUTCOME] == 1 and is_at(daemon, 6, 3)
    assert not daemon.status()["outputs"]["grip"] and plc.read(Register.RECOVERY_MOVE, 2) == [0, 0]
    plc.start_job(2, JobKind.BACK_OUT)
    assert plc.wait_for_end(2)[Register.ERROR] == ErrorCode.NOTHING_TO_RECOVER
    result = until(lambda: (found := replay(daemon.logs())).jobs[-1].outcome == "refused" and found)
    assert result.sound and result.identical, result.first_flaw
    assert daemon.metric("motiond_late_compilations_total") == 0

    daemon.post("/inputs", {"ready": False})
    daemon.submit(*WAITS)
    until(lambda: daemon.status()["waiting_for"])
    assert recover(daemon, "resume")["error"]["code"] == ErrorCode.BUSY
    daemon.process.kill()
    daemon.stop()
    daemon.start()
    until(lambda: daemon.http("POST", "/reset")[0] == 200)
    assert "the daemon died while a job ran" in recover(daemon, "resume")["error"]["message"]
