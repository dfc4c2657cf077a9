"""Replay of one hour and of ten hours of logged motion: `python -m benchmarks.replay [--directory DIR]`.

The hour is short jobs that never repeat, every other one to a pose, so that each is solved and planned anew.
The daemon starts a new file each hour, so the ten hours are ten copies of that file; replay caches nothing.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tqdm import tqdm

from motiond.models.units import joints_to_user, pose_to_user
from tests.daemon.logs import Recorder

HOUR = 3600.0


def record_hour(path):
    random = np.random.default_rng(0)
    with Recorder(path) as recorder, tqdm(total=int(HOUR), desc="recording", unit="s", mininterval=5) as bar:
        robot, began = recorder.cell.robot, recorder.now
        while recorder.now - began < HOUR:
            one, other = random.uniform(-0.6, 0.6, (2, robot.dof)) + np.array([0, 0, 0, 0, -0.8, 0])
            recorder.run(joints_to_user(robot, one).tolist(), rates={40: 0.5, 80: 1.0})
            recorder.run({"pose": pose_to_user(robot.fk(other)).tolist()})
            bar.update(min(int(recorder.now - began), bar.total) - bar.n)


def measure(*arguments):
    """Wall seconds, CPU seconds and peak MB of the whole command."""
    began = time.perf_counter()
    command = [sys.executable, "-P", "-m", "motiond.daemon", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command} failed"
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--directory", type=Path, help="keep the logs here, and use them again")
    parser.add_argument("--record", action="store_true", help="only record them")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.directory or Path(scratch)
        hour = folder / "0.mcap"
        if args.record:
            folder.mkdir(parents=True, exist_ok=True)
            record_hour(hour)
            for copy in range(1, 10):
                shutil.copy(hour, folder / f"{copy}.mcap")
            return
        if not hour.exists():  # in a child, since a process starts with its parent's peak memory on its account
            subprocess.run([sys.executable, "-m", "benchmarks.replay", "--record", "--directory", folder], check=True)
        one, ten = measure("replay", hour, "--json"), measure("replay", folder, "--json")
        same = ten[0] <= 11 * one[0] and ten[2] <= 1.05 * one[2]
        rows = [
            (f"replay, 1 h ({hour.stat().st_size / 1e6:.0f} MB)", one, "10 s, 500 MB", one[0] <= 10 and one[2] <= 500),
            (f"replay, 10 h ({ten[0] / one[0]:.1f}x)", ten, "11x, memory within 5 %", same),
            ("replay --csv, 1 h", measure("replay", hour, "--csv", Path(scratch, "a.csv")), "", None),
            ("replay --report, 1 h", measure("replay", hour, "--report", Path(scratch, "a.html")), "", None),
            ("runs, 1 h", measure("runs", hour), "", None),
        ]
    print("| Command | Wall s | CPU s | Peak MB | Target | |\n|---|---|---|---|---|---|")
    for name, (wall, cpu, memory), target, met in rows:
        verdict = {True: "met", False: "MISSED", None: ""}[met]
        print(f"| {name} | {wall:.1f} | {cpu:.1f} | {memory:.0f} | {target} | {verdict} |")


if __name__ == "__main__":
    main()
