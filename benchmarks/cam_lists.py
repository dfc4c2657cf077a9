"""Process paths from CAM lists: `python -m benchmarks.cam_lists [sizes | leads]`.

`sizes` times one spiral of 10 to 10,000 rows from its CSV to a verified plan, by each way in. `leads` runs a stroke on
each driver, and compares a led output and the speed register with the emulator's true joints.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.results import print_table
from motiond.daemon.jobs.job import read_job
from motiond.daemon.jobs.planning import JobPlanner
from motiond.daemon.modbus.registers import JobKind, Register
from motiond.drivers.registry import emulated_controller
from motiond.models import load_robot
from motiond.models.trajectory import JointState
from motiond.models.units import joints_from_user, pose_to_user
from tests.conformance.scripts import WORKPLACES
from tests.daemon.dispensing import TrueMotion, poll
from tests.daemon.harness import Daemon
from tests.daemon.point_lists import write_poses
from tests.drivers.yaskawa.bench import punctual

SIZES = 10, 100, 1000, 10_000
REPEATS = 5
START = [0, 10, -20, 0, 30, 0]
LEAD = 0.15  # s
PATIENT = {"streamer": {"late_tick_limit": 5}, "modbus": {"heartbeat_timeout": 30}}
DRIVERS = {
    "sim": ("sim", "hp20d", {}),
    "motoros": ("motoros", "hp20d", {}),
    "nx100, job": ("nx100", "hp20d", {}),
    "nx100, ring": ("nx100", "hp20d", {"route": "ring"}),
    "tracked": ("tracked", "tracked10", {}),
}


def spiral(count):
    """With a row about every 2 mm, so the path grows with the file."""
    angles = np.sqrt(400 + np.arange(count) * 1.6)
    return np.column_stack([1000 + 2.5 * angles * np.cos(angles), 2.5 * angles * np.sin(angles), np.full(count, 600)])


def median_ms(call, clock=time.perf_counter):
    def once():
        began = clock()
        call()
        return 1000 * (clock() - began)

    once()
    return f"{statistics.median(once() for _ in range(REPEATS)):.0f}"


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def size_row(daemon, plc, folder, number, numbers):
    path, planner = folder / f"{number}.json", JobPlanner(daemon.cell)
    start, outputs = JointState.at_rest(joints_from_user(daemon.robot, START)), daemon.cell.file.outputs.keys
    body = msgspec.json.encode(msgspec.structs.replace(read_job(path, outputs), dry_run=True))

    def command(*words):
        words = sys.executable, "-m", "motiond.daemon", *words, "--config", daemon.config
        return median_ms(lambda: subprocess.run(words, check=True, capture_output=True), children_cpu)

    def program():
        plc.start_job(sequence := next(numbers), JobKind.PROGRAM, program=number, dry_run=True)
        while plc.read(Register.ENDED, 1) != [sequence]:
            time.sleep(0.001)
        assert plc.read(Register.ERROR, 1) == [0]

    return [
        median_ms(lambda: read_job(path, outputs), time.process_time),
        median_ms(lambda: planner.plan(read_job(path, outputs), start), time.process_time),
        command("plan", path, "--start", *map(str, START)),
        command("send", path, "--dry-run"),
        median_ms(lambda: daemon.post("/jobs", body)),
        median_ms(program),
    ]


def sizes(folder):
    for number, count in enumerate(SIZES, 1):
        write_poses(folder / f"{number}.csv", spiral(count), {"speed": [100] * count, "gun": [1] * count})
        move = {"through": f"{number}.csv", "lead_in": 30, "lead_out": 30}
        (folder / f"{number}.json").write_text(json.dumps({"moves": [move]}))
    programs = {str(number): f"{number}.json" for number in range(1, len(SIZES) + 1)}
    driver, outputs = {"kind": "sim", "start": START}, {"gun": {"bit": 0}}
    daemon = Daemon(folder, driver=driver, outputs=outputs, programs=programs, **PATIENT)
    try:
        plc, numbers = daemon.plc(), iter(range(1, 1000))
        header = ["Rows", "Path, m", "Reading", "Python", "`plan`", "`send`, its own", "HTTP", "Modbus program"]
        rows = (
            [count, f"{count / 500:g}", *size_row(daemon, plc, folder, number, numbers)]
            for number, count in enumerate(SIZES, 1)
        )
        print_table("In ms", header, rows)
    finally:
        daemon.stop()


def stroke(daemon, emulator, plc, center, override, holds):
    """How late [s] the gun acts at its two places, and the speed register's errors [mm/s] between them."""
    tip, length = daemon.robot, 60 if daemon.robot.tracks else 200
    first = pose_to_user(tip.fk(joints_from_user(tip, center)))
    poses = first - np.outer([0.25, 1.0], [length, 0, 0, 0, 0, 0])
    move = {"through": poses.tolist(), "pose": poses[1].tolist(), "path": "line"}
    move |= {
        "rows": {"outputs": {"gun": [True, False]}},
        "speed": length / 2,
        "lead_in": length / 4,
        "lead_out": length / 4,
    }
    plc.write(Register.OVERRIDE, [100])
    assert daemon.run(center)["outcome"] == "done"
    plc.write(Register.OVERRIDE, [override])
    emulator.take_motion()
    job_id, waiting = daemon.submit(move), [True] * holds

    def hold_midway():
        if waiting and plc.read(Register.PROGRESS, 1)[0] > 40 and plc.read(Register.OUTPUTS, 1)[0]:
            daemon.post("/hold")
            daemon.wait_for_state("held")
            daemon.post("/resume")
            waiting.clear()

    polls = poll(plc, lambda: plc.read(Register.STATE, 1) == [1], hold_midway)
    assert (job := daemon.wait(job_id))["outcome"] == "done", job
    motion, acts = TrueMotion.of(emulator, tip), polls.switch_times[[0, -1]] + LEAD
    late = [instant - motion.passing(pose[:3], instant) for instant, pose in zip(acts, poses, strict=True)]
    on = (polls.times > acts[0]) & (polls.times < acts[1])
    return late, np.abs(polls.speeds[on] - motion.speeds(polls.times[on])) / move["speed"]


def lead_row(folder, name):
    kind, model, options = DRIVERS[name]
    robot, driver = load_robot(model), {"kind": kind}
    limits = {"acceleration": 300, "jerk": 3000}
    with ExitStack() as stack:
        if kind != "sim":
            with punctual():
                emulator = stack.enter_context(emulated_controller(kind, robot, folder, 0, options))
            driver = emulator.driver_table
        outputs = {"gun": {"bit": 0, "on_stop": "off", "lead": LEAD}}
        daemon = Daemon(folder, robot={"model": model}, driver=driver, outputs=outputs, limits=limits, **PATIENT)
        stack.callback(daemon.stop)
        run = daemon, daemon.plant if kind == "sim" else emulator, daemon.plc(), WORKPLACES[model].center
        results = [stroke(*run, override, holds) for override, holds in ((100, False), (40, False), (100, True))]
    errors = np.concatenate([each for _, each in results[:2]])
    lateness = (", ".join(f"{1000 * each:+.0f}" for each in late) for late, _ in results)
    return [name, *lateness, f"{100 * np.median(errors):.1f}, {100 * errors.max():.1f}"]


def leads(folder, names):
    header = ["Driver", "Late on, off at 100 %, ms", "At 40 %", "With a hold", "Speed error, median, most, %"]
    for name in names:
        (folder / name).mkdir()
    print_table("", header, (lead_row(folder / name, name) for name in names))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("sizes", "leads"))
    parser.add_argument("--drivers", nargs="+", choices=DRIVERS, default=list(DRIVERS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sizes(Path(folder)) if arguments.part == "sizes" else leads(Path(folder), arguments.drivers)


if __name__ == "__main__":
    main()
