"""What jobs of 10,000 points add to the run log: `python -m benchmarks.log_size [--against CHECKOUT]`.

Each is aborted after a second of motion. `--against` has the daemon of another checkout's `.venv` log the same jobs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.results import print_table, verdict
from motiond.daemon.client.process import DaemonProcess, write_cell
from motiond.daemon.replay.replayer import replay
from motiond.daemon.runlog.reader import LogReader, log_files
from motiond.daemon.runlog.records import OutcomeRecord
from motiond.models import MotionError, load_robot
from motiond.models.units import joints_to_user, pose_to_user
from tests.daemon.harness import until

POINTS = 9998  # with a move to the start, nearly the most that a job may have
POSTURE = [0, 10, -20, 0, 40, 0]
TARGET = 14.4  # MB
PATIENCE = 600  # s


def moves():
    robot, middle = load_robot("hp20d"), np.radians(POSTURE)
    curve = middle + 0.05 * np.sin(np.linspace(0, 60, POINTS)[:, None] * np.arange(1, 7) / 3)
    *vias, target = joints_to_user(robot, curve).round(6).tolist()
    yield "via points on a curve", {"joints": target, "via": vias}
    scattered = middle + np.random.default_rng(0).uniform(-0.05, 0.05, (POINTS, 6))
    for name, joints in (("poses on a curve", curve), ("random poses", scattered)):
        *through, target = pose_to_user(robot.fk(joints)).round(4).tolist()
        yield name, {"pose": target, "through": through}


class OtherDaemon(DaemonProcess):
    def __init__(self, config, python):
        self._python = python
        super().__init__(config)

    def _launch(self, arguments, environment):
        with self.output.open("ab") as output:
            return subprocess.Popen(
                [self._python, "-P", "-m", "motiond.daemon", *arguments], stdout=output, stderr=output
            )


def is_moving(client):
    time.sleep(0.1)
    with suppress(MotionError):  # release 0.1.0 does not answer while it logs a large plan
        return client.status()["state"] == "moving"


def log_of(move, folder, python):
    """Have the daemon of that interpreter log the move, and return the log."""
    folder.mkdir()
    write_cell(folder / "cell.toml", {"streamer": {"late_tick_limit": 30}})
    daemon = OtherDaemon(folder / "cell.toml", python)
    try:
        daemon.connect()
        client, job = daemon.client, {"id": "large", "moves": [{"joints": POSTURE}, move]}
        client.request("POST", "/jobs", json.dumps(job).encode())
        until(lambda: is_moving(client), PATIENCE)
        time.sleep(1)
        client.request("POST", "/abort", b"")
        assert client.job("large", wait=20)["outcome"] == "aborted"
        until(lambda: time.sleep(0.5) or has_outcome(daemon.state), PATIENCE)
    finally:
        daemon.stop()
    (log,) = daemon.state.glob("runs/*.mcap")
    return log


def has_outcome(state):
    with suppress(MotionError):  # nothing is on the disk yet
        return any(isinstance(record, OutcomeRecord) for record in LogReader(log_files([state])[0], ticks=False))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    against, rows = parser.parse_args().against, []
    with tempfile.TemporaryDirectory() as name:
        for number, (what, move) in enumerate(moves()):
            log = log_of(move, Path(name, f"here-{number}"), sys.executable)
            size, result = log.stat().st_size / 1e6, replay(log)
            answers = [
                "yes" if answer else "NO" for answer in (result.identical, result.sound and not result.not_judged)
            ]
            row = [what, f"{result.jobs[0].duration:.0f}", f"{size:.2f}"]
            if against:
                other = log_of(move, Path(name, f"there-{number}"), against.absolute() / ".venv/bin/python")
                assert replay(other).sound
                row.append(f"{other.stat().st_size / 1e6:.2f}")
            rows.append([*row, *answers, verdict(size <= TARGET and "NO" not in answers)])
    header = ["10,000 points", "Planned, s", f"Log, MB (≤ {TARGET})", *["The same before"] * bool(against)]
    print_table("", [*header, "Identical", "Sound", ""], rows)


if __name__ == "__main__":
    main()
