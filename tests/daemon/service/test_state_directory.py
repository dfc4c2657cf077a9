"""Somebody tidies the state directory, under a running daemon or between two runs."""

import asyncio
import shutil
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

from motiond.daemon.runlog.records import OutcomeRecord
from motiond.daemon.service.storage.job_store import JobStore
from motiond.daemon.service.storage.repair import repair_files
from motiond.daemon.system.self_healing_file import SelfHealingFile
from motiond.models import MotionError
from tests.daemon.harness import BRISK, until


def command(daemon, name):
    arguments = [sys.executable, "-P", "-m", "motiond.daemon", name, "--config", daemon.config]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=60)


def test_nothing_is_lost_in_silence(start):
    daemon = start(limits=BRISK, outputs={"grip": {"bit": 0}})
    state, grip = daemon.state_directory, {"id": "once", "moves": [{"outputs": {"grip": True}}]}
    done = daemon.wait(daemon.post("/jobs", grip)["id"])

    def is_logged(job):
        with suppress(MotionError):  # a file that is only just begun
            return job["id"] in [record.id for record in daemon.records(OutcomeRecord)]

    until(lambda: is_logged(done))
    daemon.logs()[0].unlink()
    job = daemon.run({"dwell": 0.02})
    until(lambda: is_logged(job))

    shutil.rmtree(state.rename(state.with_name("gone")))
    second = command(daemon, "serve")
    assert second.returncode == 1 and "another motiond is using" in second.stderr
    job = daemon.run({"dwell": 0.02})
    daemon.post("/hold")
    (state / "hold").unlink()
    until(
        lambda: is_logged(job) and all((state / name).exists() for name in ("outputs.json", "addresses.json", "hold"))
    )
    assert daemon.status()["lost_log_records"] == 0
    daemon.process.kill()
    daemon.process.wait()

    daemon.start()
    assert (daemon.status()["outputs"], daemon.status()["held_by"]) == ({"grip": True}, ["HTTP hold"])
    assert daemon.http("POST", "/jobs", grip) == (200, done)
    daemon.stop()

    (state / "addresses.json").touch()
    assert "no motiond answers" in command(daemon, "status").stderr
    (state / "jobs.sqlite").write_bytes(b"")
    refused = command(daemon, "serve")
    assert refused.returncode == 1 and "jobs.sqlite cannot be used: it is empty" in refused.stderr
    assert "Traceback" not in refused.stderr

    (state / "jobs.sqlite").unlink()
    (state / "outputs.json").unlink()
    daemon.start(until_started=False)
    said = daemon.child.output.read_text()
    assert said.count("there was no job store") == said.count("there was no record of the outputs") == 1


def test_the_end_waits_for_a_repair_that_has_begun(tmp_path):
    begun = threading.Event()

    class OnSlowDisk(SelfHealingFile):
        def repair(self):
            begun.set()
            time.sleep(0.3)
            return super().repair()

    async def end_during_repair(store):
        task = asyncio.create_task(repair_files(store, [hold]))
        await asyncio.to_thread(begun.wait, 30)
        task.cancel()

    hold = OnSlowDisk(tmp_path / "hold")
    hold.write(b"")
    hold.path.unlink()
    with closing(JobStore(tmp_path)) as store:
        asyncio.run(end_during_repair(store))
    assert hold.path.exists()
