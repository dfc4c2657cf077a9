"""Torques against Pinocchio, timing by torque against TOPP-RA, and what moves save in joules."""

import argparse
import logging
import sysconfig
import tempfile
import time
from collections import Counter
from functools import cache, partial
from itertools import count, islice, pairwise
from pathlib import Path

import numpy as np
import pinocchio as pin
import pygmo
import toppra
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from scipy.optimize import differential_evolution
from toppra.constraint import JointTorqueConstraint, JointVelocityConstraint
from tqdm import tqdm

from benchmarks.parts import run_parts
from benchmarks.results import Results, print_table, verdict
from motiond.models import Limits, MotionError, Payload, load_robot
from motiond.models.robot.loading import model_path
from motiond.planners import CollisionChecker, plan_move, plan_route, verify
from motiond.planners.joint.imgjo.any_problem import hunt
from motiond.planners.joint.imgjo.optimiser import INFEASIBLE, LOWER, UPPER, Settings
from motiond.planners.routes.front import shapes_and_costs
from motiond.planners.routes.planner import RouteRequest, fastest_draft
from motiond.planners.routes.via_points.shapes import via_points
from tests.chains import load_text
from tests.coupled import random_coupled
from tests.dynamics import TorqueJudge, with_random_inertials
from tests.planners.random_loads import planned, random_case, share_of_plan, share_of_stop
from tests.shared import SHARED_ROBOTS

EXAMPLES = Path(sysconfig.get_path("purelib"), "cmeel.prefix/share/example-robot-data/robots")
FILES = {
    "ur5e": (SHARED_ROBOTS / "ur5e.urdf", None),
    "ur3": (EXAMPLES / "ur_description/urdf/ur3_robot.urdf", "tool0"),
    "ur10": (EXAMPLES / "ur_description/urdf/ur10_robot.urdf", "tool0"),
    "xarm7": (EXAMPLES / "xarm_description/urdf/xarm7.urdf", "link7"),
    "panda": (EXAMPLES / "panda_description/urdf/panda.urdf", "panda_hand"),
    "z1": (EXAMPLES / "z1_description/urdf/z1.urdf", "link06"),
    **{name: (model_path(name), None) for name in ("hp20d", "iiwa", "tracked10")},
}
LOAD = Payload(5.0, (0, 0, 0.05))
BRISK = Limits(None, 10, 100)


@cache
def robot_of(name):
    path, tip = FILES[name]
    return load_robot(path if tip or name == "ur5e" else name, tip=tip)


def judge_of(name, payload=None):
    return TorqueJudge(Path(FILES[name][0]).read_text(), robot_of(name), payload)


def timed(call):
    """Its result, and the least CPU time [ms] of three calls."""
    times = []
    for _ in range(3):
        began = time.thread_time()
        result = call()
        times.append(1000 * (time.thread_time() - began))
    return result, min(times)


def random_joints(robot, rng, rows):
    return rng.uniform(robot.lower.clip(-np.pi), robot.upper.clip(max=np.pi), (rows, robot.dof))


def torques():
    rng, rows, judges = np.random.default_rng(0), [], {name: judge_of(name) for name in FILES}
    with tempfile.TemporaryDirectory() as folder:
        tip = random_coupled(Path(folder), seed=1, free=5)[0].description.tip
        text = with_random_inertials(Path(folder, "robot.urdf").read_text(), rng)
        judges["a chain with mimic joints"] = TorqueJudge(text, load_text(Path(folder), text, tip=tip))
    for name, judge in judges.items():
        robot = judge.robot
        states = random_joints(robot, rng, 10_000), *rng.uniform(-3, 3, (2, 10_000, robot.dof))
        ours, our_time = timed(partial(robot.torques, *states))
        pool, columns = pin.ModelPool(judge.model, 1), [np.asfortranarray(each.T) for each in judge.states(*states)]
        theirs, their_time = timed(partial(pin.rneaInParallel, 1, pool, *columns))
        error, ratio = np.abs(ours - theirs.T @ judge.ratios.T).max(), our_time / their_time
        figures = f"{error:.1e} {verdict(error <= 1e-9)}", f"{our_time / 10:.2f}", f"{their_time / 10:.2f}"
        rows.append([name, *figures, f"{ratio:.2f} {verdict(ratio <= 0.5)}"])
    print_table("", ["Robot", "Largest difference (≤ 1e-9)", "µs a state", "Pinocchio", "Ratio (≤ 0.5)"], rows)


def holdable_waypoints(robot, rng, rows, step):
    """Endless. Holding the load on the straight way takes at most 80 % of any joint's torque."""
    while True:
        points = random_joints(robot, rng, 1) + rng.uniform(-step, step, (rows, robot.dof)).cumsum(axis=0)
        way = np.concatenate(np.linspace(points[:-1], points[1:], 30))
        inside = ((robot.lower + 0.1 < way) & (way < robot.upper - 0.1)).all()
        if inside and (np.abs(robot.torques(way, 0, 0, LOAD)) < 0.8 * robot.dynamics.top_torques).all():
            yield points


def by_torque(robot, points):
    limits = Limits(None, np.inf, np.inf, robot.dynamics.top_torques)
    return plan_move(robot, points, limits, prefer="time", bounded=False, payload=LOAD)


def run_toppra(robot, judge, path):
    def inverse_dynamics(q, qd, qdd):
        return pin.rnea(judge.model, judge.data, q, qd, qdd)

    top, none = robot.dynamics.top_torques, np.zeros(robot.dof)
    limits = [JointVelocityConstraint(robot.limits[0]), JointTorqueConstraint(inverse_dynamics, np.c_[-top, top], none)]
    grid = np.linspace(*path.path_interval, 201)
    return toppra.algorithm.TOPPRA(limits, path, grid, parametrizer="ParametrizeConstAccel").compute_trajectory()


def best_constant_accelerations(robot, moves):
    """The moves' durations under that one acceleration for each joint which is safe for all and quickest in all."""
    steps, top = np.array([goal - start for start, goal in moves]), robot.dynamics.top_torques
    speeds = (robot.limits[0] / np.abs(steps)).min(axis=1)

    def durations(gains):
        return np.where(speeds**2 < gains, 1 / speeds + speeds / gains, 2 / np.sqrt(gains))

    def is_safe(start, step, speed, gain):
        ramp = np.linspace(0, min(speed**2 / (2 * gain), 0.5), 40)
        s = np.concatenate([ramp, np.linspace(ramp[-1], 1 - ramp[-1], 40), 1 - ramp])[:, None]
        rates, gains = np.sqrt(2 * gain * np.minimum(np.minimum(s, 1 - s), ramp[-1])), np.repeat([gain, 0, -gain], 40)
        return (np.abs(robot.torques(start + s * step, rates * step, gains[:, None] * step, LOAD)) <= top).all()

    trials = np.geomspace(0.1, 1e4, 1500)
    safe = [
        next(gain for gain, more in pairwise(trials) if not is_safe(start, step, speed, more))
        for (start, _), step, speed in zip(moves, steps, speeds, strict=True)
    ]

    def scaled_to_safety(logarithms):
        gains = (np.exp(logarithms) / np.abs(steps)).min(axis=1)
        return durations(gains * (safe / gains).min())

    found = differential_evolution(lambda x: scaled_to_safety(x).sum(), [(0, 6)] * robot.dof, seed=0, tol=1e-4)
    return scaled_to_safety(found.x)


def timing():
    logging.getLogger("toppra").setLevel(logging.ERROR)
    rows = []
    for name in ("ur5e", "ur10"):
        robot, judge = robot_of(name), judge_of(name, LOAD)
        for task, shape in {"within 0.5 rad": (2, 0.5), "within 2.5 rad": (2, 2.5), "5 waypoints": (5, 0.8)}.items():
            figures = []
            for points in islice(holdable_waypoints(robot, np.random.default_rng(1), *shape), 30):
                move, our_time = timed(partial(by_torque, robot, points))
                way = move.sample(move.knot_times)[0]
                stations = np.append(0.0, np.linalg.norm(np.diff(way, axis=0), axis=1).cumsum())
                theirs, their_time = timed(partial(run_toppra, robot, judge, toppra.SplineInterpolator(stations, way)))
                figures.append([our_time, their_time, move.duration / theirs.duration])
            (our_time, their_time, _), lengths = np.median(figures, axis=0), np.array(figures)[:, 2]
            speed = f"{our_time / their_time:.2f} {verdict(our_time <= their_time / 4)}"
            length = f"{lengths.mean():.3f}; {lengths.max():.3f} {verdict(lengths.max() <= 1.03)}"
            rows.append([name, task, f"{our_time:.2f}", f"{their_time:.2f}", speed, length])
    header = ["Robot", "30 moves", "Planning, ms", "TOPP-RA", "Ratio (≤ 0.25)", "Duration: mean; worst (≤ 1.03)"]
    print_table("", header, rows)

    results, robot = Results(), robot_of("ur5e")
    for step, target in ((0.5, 25), (2.5, 10)):
        moves = list(islice(holdable_waypoints(robot, np.random.default_rng(1), 2, step), 30))
        ours, constant = (
            sum(by_torque(robot, each).duration for each in moves),
            best_constant_accelerations(robot, moves),
        )
        what = f"ur5e, within {step} rad: time saved over the best constant accelerations"
        results.at_least(what, 100 * (1 - ours / constant.sum()), target, "%")


def limits(plans=10_000):
    robots, refusals, shares = [robot_of(name) for name in ("ur5e", "hp20d", "iiwa")], Counter(), []
    with tqdm(total=plans, leave=False) as bar:
        for seed in count():
            case = random_case(robots[seed % 2 + 1] if seed % 3 else robots[0], seed)
            if case.kind == "route" and case.robot.name not in ("hp20d", "iiwa"):  # its file has no shapes
                continue
            try:
                move = planned(case, seed)
            except MotionError as error:
                refusals[f"{error.code.name} ({case.kind})"] += 1
                continue
            stop = 0.0
            if case.kind != "moving":
                verify(case.robot, move, case.limits, payload=case.payload)
                stop = share_of_stop(case, move, seed)
            shares.append((share_of_plan(case, move), stop, case.kind != "moving"))
            bar.update(case.kind != "moving")
            if bar.n == plans:
                break
    of_plans, of_stops, stopped = np.transpose(shares)
    results = Results()
    results.add("Plans; of those, with a torque above 95 % of its limit", f"{len(shares)}; {(of_plans > 0.95).sum()}")
    results.at_most("Highest share of a torque limit in a plan", of_plans.max(), 1, digits=5)
    results.add("Runs with overrides, holds and a stop", f"{stopped.sum():.0f}")
    results.at_most("Highest share in their setpoints", of_stops.max(), 1, digits=5)
    results.add("Refused besides", ", ".join(f"{number} {name}" for name, number in refusals.most_common()))


def clear_pairs(robot, checker, rng):
    while True:
        if checker.is_clear_between(*(ends := random_joints(robot, rng, 2))):
            yield ends


def joules():
    rows = []
    for name in ("ur3", "ur10", "xarm7", "panda", "z1"):
        robot, figures, dearer = robot_of(name), [], 0
        checker = CollisionChecker(robot)
        for ends in islice(clear_pairs(robot, checker, np.random.default_rng(2)), 50):
            move, route = partial(plan_move, robot, ends, BRISK), partial(plan_route, robot, *ends, checker, BRISK)
            fastest, thrifty, free = move(prefer="time"), move(prefer="energy"), route("energy")
            duration = 1.25 * fastest.duration
            bent, spent = timed(partial(route, "energy", duration))
            straight, timed_straight = move(duration=duration), move(prefer="energy", duration=duration)
            pairs = (bent, straight), (bent, timed_straight), (thrifty, fastest), (free, fastest)
            ratios = [robot.energy(one) / robot.energy(other) for one, other in pairs]
            dearer += (ratios[2] > 1) + (robot.energy(free) > robot.energy(route("time")))
            figures.append([*ratios, thrifty.duration / fastest.duration, free.duration / fastest.duration, spent])
        mean = np.mean(figures, axis=0)
        saved = [f"{100 * (1 - ratio):.0f} % {verdict(ratio <= 0.8)}" for ratio in mean[:2]]
        own = [f"{mean[2 + each]:.2f} in {mean[4 + each]:.2f}" for each in range(2)]
        rows.append([name, *saved, f"{mean[6]:.1f}", *own, f"{dearer} {verdict(not dearer)}"])
    header = ["Robot", "Free move saves (≥ 20 %)", "Over a straight one that prefers energy", "Planning, ms"]
    print_table("", [*header, "Ordinary move: joules in time", "Free move", "Dearer than `time` (0)"], rows)


class _Scored(Problem):
    def __init__(self, vias):
        super().__init__(n_var=vias.bounds.shape[1], n_obj=3, xl=vias.bounds[LOWER], xu=vias.bounds[UPPER])
        self._vias = vias

    def _evaluate(self, genes, out, *args, **kwargs):
        out["F"] = self._vias.score(genes, np.empty((0, 3)))


def _by_both(vias, settings, seed):
    """The objectives that IMGJO ends with, and those of NSGA-II after as many evaluations from the same shapes."""
    evaluations = []

    def score(genes, archive):
        evaluations.append(len(genes))
        return vias.score(genes, archive)

    ours = hunt(score, vias.bounds, vias.known, settings, seed)[0]
    first = np.random.default_rng(seed).uniform(*vias.bounds[[LOWER, UPPER]], (settings.population, len(vias.known[0])))
    first[: len(vias.known)] = vias.known
    theirs = minimize(_Scored(vias), NSGA2(settings.population, first), ("n_eval", sum(evaluations)), seed=seed).F
    return [np.log(each[each[:, 0] < INFEASIBLE]) for each in (ours, theirs)], sum(evaluations)


def _smooth_drafts(robot):
    """Of random moves. One that starts within the searcher's margin has no single spline for either to move."""
    checker = CollisionChecker(robot)
    for ends in clear_pairs(robot, checker, np.random.default_rng(3)):
        request = RouteRequest(checker, ends[0], ends[1:], BRISK.table(robot.limits), "time")
        if (draft := fastest_draft(request, always_smooth=True)).spline:
            yield request, draft


def fronts():
    rows, settings = [], Settings(40, 20)
    for name in ("ur10", "xarm7"):
        robot = robot_of(name)
        volumes = []
        for seed, (request, draft) in enumerate(tqdm(islice(_smooth_drafts(robot), 30), total=30, leave=False)):
            shapes, costs = shapes_and_costs(draft, draft.spline, robot.loaded(None), draft.fastest)
            vias = via_points(request, draft, shapes, costs)
            found, evaluations = _by_both(vias, settings, seed)
            first = np.log(vias.score(vias.known, np.empty((0, 3))))
            found.append(first[first[:, 0] < np.log(INFEASIBLE)])
            least, spread = np.vstack(found).min(axis=0), np.ptp(found[2], axis=0)
            scaled = [(each - least) / spread for each in (*found, np.vstack(found))]
            corner = (found[2].max(axis=0) - least) / spread + 0.1
            *each, union = (pygmo.hypervolume(s[(s < corner).all(axis=1)]).compute(corner) for s in scaled)
            volumes.append(np.array(each) / union)
        ours, theirs, first = np.transpose(volumes)
        rows.append(
            [name, evaluations, *(f"{each.mean():.3f}" for each in (first, ours, theirs)), (ours > theirs).sum()]
        )
    header = ["Robot", "Evaluations", "The first shapes", "IMGJO", "NSGA-II", "Seeds of 30 that IMGJO wins"]
    print_table("Hypervolume, as a share of that of all together", header, rows)


if __name__ == "__main__":
    parts = {"torques": torques, "timing": timing, "limits": limits, "joules": joules, "fronts": fronts}
    run_parts(parts, argparse.ArgumentParser(description=__doc__))
