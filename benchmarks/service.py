"""The daemon's start-up, memory, latency and punctuality. Run as root, for the streamer's real-time priority."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
import psutil

from benchmarks.load import polling
from benchmarks.responsiveness import memory_of
from benchmarks.results import Results
from motiond.daemon.modbus.registers import Control, JobKind, Register
from motiond.daemon.runlog.records import TickRecord
from motiond.models.units import pose_to_user
from tests.daemon.harness import BRISK, Daemon, until

MOTIOND = Path(sys.executable).with_name("motiond")
PALLETISING = Path(__file__).parents[1] / "deploy/palletising"


def seconds_for(*arguments, repeats=5, **options):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        subprocess.run([MOTIOND, *map(str, arguments)], check=True, capture_output=True, **options)
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def warm_start(daemon):
    daemon.stop()
    began = time.perf_counter()
    daemon.start()
    return time.perf_counter() - began


def start_with_most_programs(folder):
    """Each is the palletising example's program of seven moves, in a TOML file of its own."""
    folder.mkdir()
    program, programs = (PALLETISING / "stack_box.toml").read_text(), {str(n): f"{n}.toml" for n in range(1, 10_000)}
    for name in programs.values():
        (folder / name).write_text(program)
    tables = tomllib.loads((PALLETISING / "cell.toml").read_text())
    daemon = Daemon(folder, **{key: tables[key] for key in tables.keys() - {"http", "modbus"}} | {"programs": programs})
    try:
        return np.median([warm_start(daemon) for _ in range(3)])
    finally:
        daemon.stop()


def latencies(daemon, plc, rng, count, over_http=False):
    """From just before the request is sent to the simulator's receipt of the first setpoint, on one clock."""
    plant, found = daemon.plant, []
    for _ in range(count):
        joints = np.radians([0, 10, -20, 0, 20, 0]) + rng.uniform(-0.08, 0.08, 6)
        pose, number, since = pose_to_user(daemon.robot.fk(joints)), plc.status()[Register.TAKEN] + 1, plant.received
        began = time.monotonic()
        if over_http:
            assert daemon.run({"pose": pose.tolist()})["outcome"] == "done"
        else:
            plc.start_job(number, JobKind.POSE, pose)
            assert plc.wait_for_end(number)[Register.OUTCOME] == 1
        found.append(plant.setpoints(since)[0][0] - began)
    return np.array(found) * 1e3


def hold_once(daemon, plc, rng):
    """Hold a move at a random point, and return when the hold was written."""
    goal, number = -np.sign(daemon.status()["joints"][0] or 1) * 40, plc.status()[Register.TAKEN] + 1
    plc.start_job(number, JobKind.JOINTS, [goal, 10, -20, 0, 20, 0])
    daemon.wait_for_progress(rng.integers(5, 60))
    written = time.monotonic()
    plc.write(Register.CONTROL, [Control.ENABLE | Control.HOLD])
    daemon.wait_for_state("held")
    plc.write(Register.CONTROL, [Control.ENABLE])
    plc.wait_for_end(number)
    return written


def ticks_to_ramp(ticks, written):
    after = [tick for tick in ticks if tick.time > written and tick.s is not None]
    return next(count for count, tick in enumerate(after, 1) if tick.rate == 0 and tick.s < tick.tick * 0.01 - 1e-9)


def move_and_plan(daemon, rng, seconds):
    """Keep the robot moving and the planner busy. Return when that began and ended."""
    began = time.monotonic()
    while time.monotonic() < began + seconds:
        job = daemon.submit(rng.uniform(-40, 40, 6).tolist())
        while not daemon.child.client.job(job)["outcome"]:
            moves = [{"joints": joints} for joints in rng.uniform(-30, 30, (20, 6)).tolist()]
            daemon.http("POST", "/jobs", {"moves": moves, "dry_run": True})
    return began, time.monotonic()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="under load")
    seconds, rng, results = parser.parse_args().seconds, np.random.default_rng(0), Results()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cold = seconds_for("compile", "--robot", "hp20d", repeats=1, env={**os.environ, "MOTIOND_CACHE_DIR": name})
        results.at_most("First compilation, of all that an arm's daemon needs", cold, 60, "s")
        results.at_most("Start with 9,999 programs, median of 3", start_with_most_programs(folder / "most"), 5, "s")
        daemon = Daemon(folder / "cell", limits=BRISK)
        try:
            results.at_most(
                "Warm start to idle, median of 5", np.median([warm_start(daemon) for _ in range(5)]), 2, "s"
            )
            (job := folder / "job.json").write_text(json.dumps({"moves": [{"pose": [1100, 200, 600, 180, 0, 0]}]}))
            results.at_most("`motiond --help`", seconds_for("--help"), 0.3, "s")
            results.at_most("`motiond status`", seconds_for("status", "--config", daemon.config), 0.3, "s")
            results.add(
                "`motiond send --dry-run`", f"{seconds_for('send', job, '--dry-run', cwd=daemon.config.parent):.3g} s"
            )
            results.at_most("`motiond plan`, a pose job", seconds_for("plan", job, "--robot", "hp20d"), 1.5, "s")

            plc = daemon.plc()
            quiet = latencies(daemon, plc, rng, 60)
            results.at_most("Modbus pose job, sequence number to first setpoint, median", np.median(quiet), 20, "ms")
            results.add("The same over HTTP", f"{np.median(latencies(daemon, plc, rng, 30, over_http=True)):.3g} ms")
            with polling(daemon, 20) as answers:
                until(lambda: answers.value)
                busy = latencies(daemon, plc, rng, 60)
                holds = [hold_once(daemon, plc, rng) for _ in range(20)]
                polled = answers.value
                began, ended = move_and_plan(daemon, rng, seconds)
                rate = (answers.value - polled) / (ended - began)
            resident = memory_of(daemon.process.pid) / 1e6
            service = psutil.Process(daemon.process.pid)
            summed = sum(process.memory_info().rss for process in (service, *service.children(recursive=True))) / 1e6
            compiled = daemon.metric("motiond_late_compilations_total")
        finally:
            daemon.stop()
        ticks = daemon.records(TickRecord)
    late = np.array([tick.late for tick in ticks if began < tick.time < ended]) * 1e3
    results.at_most("Modbus pose job while 20 clients poll flat out, median", np.median(busy), 10, "ms")
    results.add("The same, worst of 60", f"{busy.max():.3g} ms")
    delays = [ticks_to_ramp(ticks, written) for written in holds]
    results.at_most("Hold written to first slowed setpoint, under that load, worst of 20", max(delays), 2, "ticks")
    load = f"of {len(late)}, with {rate:.0f} polls a second and jobs being planned"
    results.at_most(f"Tick lateness, 99.9th percentile {load}", np.percentile(late, 99.9), 1, "ms")
    results.add("The same, median and worst", f"{np.median(late):.2g} and {late.max():.2g} ms")
    results.at_most("Memory of all processes, shared pages counted once, after all that", resident, 500, "MB")
    results.add("The same as a sum of resident sets, which counts them in each process", f"{summed:.0f} MB")
    results.at_most("Compilations after ready", compiled, 0)


if __name__ == "__main__":
    main()
