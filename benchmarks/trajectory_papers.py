"""The experiments of the IMGJO paper and of the genetic spline paper, published figure beside ours.

docs/methods/performance.md lists the inputs that the papers omit and that we chose.
"""

import argparse
import types

import numba
import numpy as np
import pygmo
from tqdm import tqdm

from benchmarks.parts import run_parts
from benchmarks.results import print_table
from benchmarks.trajectory_baselines import INFEASIBLE, mpsod, nmopso, standard_ga
from benchmarks.trajectory_tasks import PAPER_LIMITS, ROBOT, bent_path
from motiond.models import Limits, load_robot
from motiond.planners import plan_front
from motiond.planners.joint.front import ideal_distances
from motiond.planners.joint.ga_cubic.genetic import evolve
from motiond.planners.joint.ga_cubic.spline import lay_spline, shape_spline
from motiond.planners.joint.imgjo import optimiser as imgjo
from motiond.planners.joint.imgjo.objectives import Objective
from motiond.planners.joint.imgjo.optimiser import Settings
from motiond.planners.joint.imgjo.polynomial_353 import Polynomial353, measure_353
from motiond.planners.joint.request import Request

SHORTEST, LONGEST = 0.1, 10.0
SPLINE_POINTS = [
    [0, 30, 0, -60, 0, 30, 0],
    [30, 45, -20, -30, 25, 60, 40],
    [70, 20, 10, -75, 60, 20, 70],
    [40, -20, 50, -90, 20, -25, 20],
    [-10, 10, 30, -50, -30, 10, -30],
    [-45, 40, 0, -20, -60, 45, -60],
]


@numba.njit
def _by_times(kind, data, genes, shortest, longest):
    """The paper's coding: the genes are the three times, and breaking a limit is a violation."""
    if genes[1] < SHORTEST:  # motiond's first guess, the origin, has no meaning here
        return (1.0, 1.0, 1.0), 1e3
    time = genes[0] + genes[1] + genes[2]
    fastest, jerk, energy, excess = measure_353(data, np.log(np.array([genes[0], genes[2]]) / genes[1]), np.inf)
    return (time, jerk / time**3, energy / time**2), excess + max(fastest / time - 1.0, 0.0)


@numba.njit
def _evaluate(data, genes):
    scores = np.empty((len(genes), 3))
    for row in range(len(genes)):
        scores[row], violation = _by_times(0, data, genes[row], 0.0, 0.0)
        if violation > 0:
            scores[row] = INFEASIBLE * (1 + violation)
    return scores


def _rebound(function, **names):
    return types.FunctionType(function.__code__, function.__globals__ | names)


# motiond's own search, compiled around the paper's coding.
_scoring = {
    name: numba.njit(_rebound(getattr(imgjo, name), evaluate=_by_times), error_model="numpy")
    for name in ("_score", "_report")
}
_search = _rebound(imgjo.search, _imgjo=numba.njit(_rebound(imgjo._imgjo.py_func, **_scoring), error_model="numpy"))


def jackal_paper(runs):
    request = Request(ROBOT, bent_path(4, 0.0), PAPER_LIMITS, bounded=False)
    family = Polynomial353(request, request.corridor())
    family.genes = np.outer([SHORTEST, 0.0, LONGEST], np.ones(3))
    problem = (lambda genes: _evaluate(family.data, np.array(genes))), family.genes[0], family.genes[2]

    def jackals(seed, **settings):
        return _search(family, Objective.ALL, np.inf, np.inf, Settings(100, 300, **settings), seed).objectives

    optimisers = {
        "IMGJO": jackals,
        "MGJO": lambda seed: jackals(seed, improvements=0),
        "NMOPSO": lambda seed: nmopso(problem, 100, 300, seed),
        "MPSOD": lambda seed: mpsod(problem, 100, 300, seed),
    }
    fronts = {name: [run(seed) for seed in tqdm(range(runs), name, leave=False)] for name, run in optimisers.items()}
    union = np.vstack([front for found in fronts.values() for front in found])
    ideal, spread = union.min(axis=0), np.ptp(union, axis=0)

    def index(front):
        return np.linalg.norm((front - ideal) / spread, axis=1).min()

    published = {"IMGJO": ["0.0233", "3.6"], "MGJO": ["0.0335", "5"]}
    rows = []
    for name, found in fronts.items():
        indices, (best, fastest) = [index(front) for front in found], published.get(name, ["", ""])
        volume = np.mean([pygmo.hypervolume((front - ideal) / spread).compute([1.1] * 3) for front in found])
        row = [name, best, f"{min(indices):.4f}", f"{np.mean(indices):.4f} ± {np.std(indices):.4f}", fastest]
        rows.append([*row, f"{np.mean([front[:, 0].min() for front in found]):.2f}", f"{volume:.4f}"])
    header = ["Optimiser", "Best index, published", "Ours", "Mean index", "Fastest s, published", "Ours", "Hypervolume"]
    print_table(f"IMGJO paper: {runs} runs of 100 x 300 in its own coding, on one common scale", header, rows)

    growths, rows = (0.001, 0.0015, 0.002), []
    for exponent in tqdm((1.2, 1.5, 1.8), "sensitivity", leave=False):
        means = [
            np.mean([index(jackals(seed, exponent=exponent, growth=growth)) for seed in range(20)])
            for growth in growths
        ]
        rows.append([exponent, *(f"{mean:.4f}" for mean in means)])
    title = "Mean index of 20 runs for the exponent a + b t (published best: a = 1.5, b = 0.0015)"
    print_table(title, ["a", *(f"b = {growth}" for growth in growths)], rows)

    def change(new, old):
        return ", ".join(f"{100 * ratio - 100:+.1f} %" for ratio in new / old)

    by_hand = _evaluate(family.data, np.array([[3, 1, 3]]) * 3.706 / 7)[0]
    rows = [["published", "3.400", "3.616", "+6.3 %, -73.8 %, -24.1 %", "-2.4 %, about -75 %, about -27 %"]]
    own, ours = fronts["IMGJO"][0], plan_front(ROBOT, request.points, PAPER_LIMITS)
    for name, front, member in (
        ("the paper's coding", own, ideal_distances(own).argmin()),
        ("`plan_front`, `compromise`", ours.objectives, ours.compromise),
        ("`plan_front`, `balanced`", ours.objectives, ours.choose()),
    ):
        fastest, chosen = front[front[:, 0].argmin()], front[member]
        rows.append([name, f"{fastest[0]:.3f}", f"{chosen[0]:.3f}", change(chosen, fastest), change(chosen, by_hand)])
    header = ["", "Fastest s", "Compromise s", "Time, jerk, energy against the fastest", "Against hand-set times"]
    print_table("The compromise", header, rows)


def genetic_paper(runs):
    limits = Limits(np.radians(30), np.radians(20), np.inf)
    request = Request(load_robot("iiwa"), np.radians(SPLINE_POINTS), limits, bounded=False)
    spline, (lower, guess, upper) = lay_spline(request, request.corridor()), np.outer([0.5, 4.0, 6.0], np.ones(5))

    def stretch_of(times):
        return shape_spline(spline, np.append(times, 0.0))

    def summary(histories):
        settled = [(history > 1.01 * history[-1]).sum() for history in histories]
        return f"{np.median([history[-1] for history in histories]):.2f}", f"{np.median(settled):.0f}"

    improved = summary([evolve(spline, lower, guess, upper, 100, seed).history for seed in range(runs)])
    standard = summary([standard_ga(stretch_of, lower, upper, 50, 100, seed) for seed in range(runs)])
    rows = [
        ["Before, s", "20", f"{guess.sum():.0f}"],
        ["Improved GA, s", "13.2", improved[0]],
        ["Standard GA, s", "about 14.4", standard[0]],
        ["Generations to converge, improved", "about 30", improved[1]],
        ["Generations to converge, standard", "about 45", standard[1]],
    ]
    print_table(f"Genetic spline paper: medians of {runs} runs", ["Quantity", "Published", "Ours"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    run_parts({"imgjo": jackal_paper, "genetic": genetic_paper}, parser)
