"""Planning times of lines and programs, the accuracy of tool paths by Pinocchio, and what blends save.

Times are CPU times of `JobPlanner.plan`: names, IK, timing, and every check that a job passes, collisions included.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pinocchio as pin
from msgspec.structs import replace

from benchmarks.results import Results
from motiond.daemon.cell.loading import Cell, load_cell, simulated_cell
from motiond.daemon.jobs.job import Job, parse_job
from motiond.daemon.jobs.library import load_library
from motiond.daemon.jobs.planning import JobPlanner
from motiond.daemon.workers.warm_up import compile_ahead
from motiond.models.arrays import Floats
from motiond.models.trajectory import JointState

ROOT = Path(__file__).parents[1]
HOME = np.zeros(6)
SLOTS = [[200.0 * x, 250.0 * y, 150.0 * z, 0.0, 0.0, 0.0] for z in range(2) for y in range(2) for x in range(3)]


def job(*moves: dict[str, Any]) -> Job:
    return parse_job({"moves": moves})


def down(x: float, y: float, z: float) -> list[float]:
    return [float(x), float(y), float(z), 180.0, 0.0, 0.0]


def cpu_time(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.thread_time()
        work()
        times.append(time.thread_time() - began)
    return statistics.median(times)


def line_time(planner: JobPlanner) -> float:
    """The median over 1 m lines at random places and speeds."""
    random, times = np.random.default_rng(0), []
    for _ in range(20):
        x, z, speed = random.uniform([800, 400, 50], [1300, 1000, 1000]).tolist()
        start = planner.plan(job({"pose": down(x, -500, z)}), JointState.at_rest(HOME)).trajectory.end
        line = job({"pose": down(x, 500, z), "path": "line", "speed": speed})
        times.append(cpu_time(partial(planner.plan, line, JointState.at_rest(start)), 5))
    return statistics.median(times)


def random_lines(count: int, seed: int = 1) -> list[dict[str, Any]]:
    places = np.random.default_rng(seed).uniform([800, -300, 700], [1200, 300, 1000], (count, 3))
    return [{"pose": down(*place), "path": "line", "speed": 250} for place in places]


def growth(planner: JobPlanner) -> float:
    """The time for 1,000 blended lines over that for 200, each summed over five random jobs."""
    times = {200: 0.0, 1000: 0.0}
    for seed, count in product(range(5), times):
        lines = job(*(line | {"blend": 30} for line in random_lines(count, seed)))
        times[count] += cpu_time(partial(planner.plan, lines, JointState.at_rest(HOME)), 3)
    return times[1000] / times[200]


def long_programs(pallet: Cell) -> dict[str, Job]:
    library = load_library(pallet)
    cycles = [move for slot in SLOTS * 3 for move in library.resolve(Job(program=1, offset=slot)).moves]
    lines = random_lines(200)
    return {
        "palletising cycles": Job(cycles[:200], prefer="time"),
        "random lines, blended": job(*(line | {"blend": 30} for line in lines)),
        "random lines, each to a stop": job(*lines),
        "random joint moves": job(*({"pose": line["pose"]} for line in lines)),
    }


def pallet_time(pallet: Cell, largest_blend: float) -> float:
    planner, start, total = JobPlanner(pallet), None, 0.0
    for slot in SLOTS:
        cycle = planner.library.resolve(Job(program=1, offset=slot))
        cycle = replace(cycle, moves=[replace(move, blend=min(move.blend, largest_blend)) for move in cycle.moves])
        start = planner.plan(cycle, JointState.at_rest(HOME)).trajectory.end if start is None else start
        motion = planner.plan(cycle, JointState.at_rest(start)).trajectory
        start, total = motion.end, total + motion.duration
    return total


def accuracy(planner: JobPlanner) -> tuple[float, float]:
    """Over random lines and arcs at 1 kHz: the worst distance [mm], and the worst speed error in the middle third."""
    model = pin.buildModelFromUrdf(str(ROOT / "models/robot/builtin/hp20d.urdf"))
    data, tip, random = model.createData(), model.getFrameId("tool0"), np.random.default_rng(2)

    def place(q: Floats) -> Floats:
        pin.framesForwardKinematics(model, data, q)
        return np.array(data.oMf[tip].translation) * 1000

    distance = speed_error = 0.0
    for index in range(20):
        centre = random.uniform([900, -200, 600], [1100, 200, 800])
        radius, speed = random.uniform([150, 50], [250, 250]).tolist()
        first, second, normal = np.linalg.qr(random.normal(size=(3, 3)))[0]
        a, b, c = centre + radius * np.array([first, second, -first])
        start = planner.plan(job({"pose": down(*a)}), JointState.at_rest(HOME)).trajectory.end
        shape = {"path": "arc", "through": [down(*b)]} if index % 2 else {"path": "line"}
        motion = planner.plan(job({"pose": down(*c), "speed": speed, **shape}), JointState.at_rest(start)).trajectory
        offsets = np.array([place(q) for q in motion.sample(np.arange(0, motion.duration, 1e-3))[0]]) - centre
        across = np.hypot(offsets @ first, offsets @ second) - radius if index % 2 else offsets @ second
        distance = max(distance, np.hypot(across, offsets @ normal).max())
        speeds = np.array_split(np.linalg.norm(np.diff(offsets, axis=0), axis=1) * 1000, 3)[1]
        speed_error = max(speed_error, np.abs(speeds / speed - 1).max())
    return distance, speed_error


def main() -> None:
    arm, pallet = simulated_cell("hp20d"), load_cell(ROOT / "deploy/palletising/cell.toml")
    compile_ahead(arm)
    planner, pallet_planner, results = JobPlanner(arm), JobPlanner(pallet), Results()
    results.at_most("Plan and verify a 1 m line", 1000 * line_time(planner), 5, "ms")
    for name, program in long_programs(pallet).items():
        results.at_most(
            f"200 moves: {name}", cpu_time(partial(pallet_planner.plan, program, JointState.at_rest(HOME)), 3), 0.5, "s"
        )
    results.at_most("1,000 blended lines, in times of 200", growth(pallet_planner), 6)
    stopping, tight, blended = (pallet_time(pallet, radius) for radius in (0.0, 100.0, np.inf))
    saved = 100 * (1 - blended / stopping)
    results.at_least(f"Blends of 120 and 170 mm cut 12 boxes from {stopping:.1f} s to {blended:.1f} s", saved, 15, "%")
    results.add("The same with blends of 100 mm", f"{100 * (1 - tight / stopping):.3g} %")
    distance, speed_error = accuracy(planner)
    results.at_most("Distance from lines and arcs", distance, 0.1, "mm")
    results.at_most("Error of the tool's speed over the cruise", 100 * speed_error, 2, "%")


if __name__ == "__main__":
    main()
