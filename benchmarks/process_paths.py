"""Whole-path planning on the tracked manipulator: `python -m benchmarks.process_paths [PART ...]`.

Parts: solved, speed, coat. All use the cell of deploy/wall_spraying, and times are the CPU time of a whole job's
planning and verification. The last runs a real daemon on the emulator's ptys, in real time.
"""

import argparse
import itertools
import shutil
import tempfile
import time
import tomllib
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import exhaustive_paths
from benchmarks.cam_lists import PATIENT
from benchmarks.parts import run_parts
from benchmarks.results import Results
from motiond.daemon.cell.loading import load_cell
from motiond.daemon.jobs.job import parse_job
from motiond.daemon.jobs.planning import JobPlanner
from motiond.daemon.modbus.registers import JobKind, Register
from motiond.drivers.registry import emulated_controller
from motiond.models import MotionError
from motiond.models.trajectory import TICK, JointState
from motiond.models.units import pose_from_user
from motiond.planners.cartesian.curve import curves_through
from tests.daemon.cell_work import speeds
from tests.daemon.dispensing import TrueMotion, poll
from tests.daemon.harness import Daemon
from tests.random_paths import EXAMPLE, cell_with, gun_poses, random_case, raster

ROOM = 0.01  # m around the zones, which is the driver's path tolerance
FIRST_SEED = 20_000  # the planner was tuned on lower seeds


def planned(planner, moves):
    """The plan or the refusal, and the seconds that it took."""
    job, began = parse_job({"moves": moves, "tool": "gun"}), time.process_time()
    try:
        outcome = planner.plan(job, JointState.at_rest(planner.cell.robot.home))
    except MotionError as refusal:
        outcome = refusal
    return outcome, time.process_time() - began


def is_possible(case, cell):
    curves = curves_through(pose_from_user(case.poses), case.straight)
    stations = [np.linspace(0, curve.length, int(curve.length / exhaustive_paths.STEP) + 2) for curve in curves]
    poses = [curve.poses(each[bool(index) :]) for index, (curve, each) in enumerate(zip(curves, stations, strict=True))]
    return exhaustive_paths.has_a_way(cell, "gun", np.concatenate(poses), ROOM)


def wall_raster(length, rows, height=500):
    along, up = raster(length, rows, 100)
    first, *between, last = gun_poses(along, 1500.0, height + up, 90.0).tolist()
    return {"through": [first, *between], "pose": last, "speed": 100}


def solved(results, cases, first_seed):
    planned(JobPlanner(cell_with()), [wall_raster(2000, 2)])  # loads the kernels
    possible, others, refusal_times, slowed = [], [], [], 0
    for seed in itertools.count(first_seed):
        case = random_case(seed)
        cell = cell_with(case.zones)
        outcome, seconds = planned(JobPlanner(cell), case.moves)
        if refused := isinstance(outcome, MotionError):
            refusal_times.append(seconds)
        if not is_possible(case, cell):
            others.append(not refused)
            continue
        possible.append((seed, refused, seconds))
        slowed += not refused and any("slows down" in note for note in outcome.notes)
        if len(possible) == cases:
            break
    missed, times = [seed for seed, refused, _ in possible if refused], [seconds for *_, seconds in possible]
    figure = f"{cases - len(missed)}" + f"; not seeds {missed}" * bool(missed)
    results.add(f"Planned, of {cases} shown to be possible", figure, "≥ 99 %", len(missed) <= cases / 100)
    results.add("Their time: median, worst", f"{np.median(times):.2f} s, {max(times):.2f} s")
    results.add("Those of them that slow down somewhere", slowed)
    results.add(f"Planned, of the {len(others)} for which the exhaustive search found no way", sum(others))
    results.at_most(f"The slowest of {len(refusal_times)} refusals", max(refusal_times, default=0.0), 2, "s", 2)


def speed(results, **_):
    planner, long = JobPlanner(cell_with()), wall_raster(4000, 3)
    lines = [{"pose": pose, "path": "line", "speed": 100} for pose in (*long["through"][1:], long["pose"])]
    for name, moves in (("one spline", [long]), ("a move for each line", [{"pose": long["through"][0]}, *lines])):
        outcomes, times = zip(*(planned(planner, moves) for _ in range(4)), strict=True)
        assert not isinstance(outcomes[0], MotionError), outcomes[0]
        results.at_most(f"Three 4 m rows past the pillar, as {name}", np.median(times[1:]), 1, "s", 2)
    outcome, seconds = planned(planner, [wall_raster(4000, 3, height=850)])
    assert isinstance(outcome, MotionError)
    results.at_most("The refusal of the same, with a last row that is too high", seconds, 2, "s", 2)
    planner, began = JobPlanner(load_cell(EXAMPLE / "cell.toml")), time.process_time()
    notes = planner.plan(parse_job({"program": 2}), JointState.at_rest(planner.cell.robot.home)).notes
    results.add(f"Twice round the pillar, with {len(notes)} lifts, once", f"{time.process_time() - began:.2g} s")


def coat(results, **_):
    """The example's first program from a PLC. The gun's place and state are the emulator's and the PLC's."""
    cell, tables = load_cell(EXAMPLE / "cell.toml"), tomllib.loads((EXAMPLE / "cell.toml").read_text())
    tip, rows = cell.tip("gun"), np.loadtxt(EXAMPLE / "wall.csv", delimiter=",", skiprows=1)
    corners, wanted = np.column_stack([rows[:, 0], np.full(len(rows), 1500), rows[:, 1]]), rows[0, 6]

    motion = JobPlanner(cell).plan(parse_job({"program": 1}), JointState.at_rest(cell.robot.home)).trajectory
    spans = np.reshape([event.time for event in motion.events if event.kind in ("on", "off")], (-1, 2))
    strokes = [1000 * tip.fk(motion.sample(np.arange(*span, TICK))[0])[:, :3, 3] for span in spans]
    error = max(np.abs(speeds(places) / wanted - 1).max() for places in strokes)
    results.at_most("The planned speed's largest error, with the gun on", 100 * error, 2, "%", 2)

    with tempfile.TemporaryDirectory() as temporary:
        folder = shutil.copytree(EXAMPLE, Path(temporary, "cell"))
        with emulated_controller("tracked", cell.robot, folder, 0, {}) as emulator:
            own = {key: table for key, table in tables.items() if key not in ("modbus", "http", "storage")}
            daemon = Daemon(folder, **own | PATIENT | {"driver": emulator.driver_table})
            try:
                daemon.wait_for_state("idle")
                (plc := daemon.plc()).start_job(1, JobKind.PROGRAM, program=1)
                polls = poll(plc, lambda: plc.read(Register.ENDED, 1) == [1], period=0.02)
                assert plc.wait_for_end(1)[Register.ERROR] == 0, daemon.status()
            finally:
                daemon.stop()
            true = TrueMotion.of(emulator, tip)
    switches = polls.switch_times
    assert len(switches) == len(corners)
    instants = np.concatenate([np.arange(*span, TICK) for span in switches.reshape(-1, 2)])
    off = np.linalg.norm(true.at(instants)[:, None, 1:] - corners[:, 1:], axis=2).min(axis=1)
    results.at_most("The true tool's largest distance from its row, with the gun on", off.max(), 1, "mm", 2)
    errors = 100 * np.abs(true.speeds(instants) / wanted - 1)
    results.add("The true speed's error: median, largest", f"{np.median(errors):.1f} %, {errors.max():.1f} %")
    missed = np.linalg.norm(true.at(switches) - corners, axis=1)
    results.add(
        "From a row's end to where the PLC saw the gun switch: median, largest",
        f"{np.median(missed):.1f} mm, {missed.max():.1f} mm",
    )
    results.add(
        "The whole job", f"{motion.duration:.0f} s, {np.ptp(spans, axis=1).sum():.0f} s of them with the gun on"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    results = Results()
    run_parts({part.__name__: partial(part, results) for part in (solved, speed, coat)}, parser)
