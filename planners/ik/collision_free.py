"""Inverse kinematics that prefers solutions at which nothing collides."""

import math

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arguments import check_type
from motiond.models.arrays import Floats, as_floats
from motiond.models.robot.model import Robot
from motiond.planners.ik.configuration import configuration_masks
from motiond.planners.ik.result import IkResult, rejected
from motiond.planners.ik.solver import IkSolver
from motiond.planners.verifier.collision import CollisionChecker

# The search starts again around the first solution, ever farther off: rad, or shares of a slide's range in 2 pi.
RESTART_RADII = (0.4, 0.8, 1.6, math.pi, math.pi, math.pi)
STARTS_PER_RADIUS = 10


def solve_clear(solver: IkSolver, pose: ArrayLike, q_now: ArrayLike | None, checker: CollisionChecker) -> IkResult:
    """Solve as `solver.solve` does, and if that solution collides, look for one that does not.

    Of the clear solutions, it takes the nearest to `q_now` that a straight joint move reaches, or else the nearest.
    If none is clear, `success` is false. `q` is then the first solution, and `checker.contact(q)` says what it hits.
    """
    check_type("solver", solver, IkSolver, "an IkSolver")
    check_type("checker", checker, CollisionChecker, "a CollisionChecker")
    found = solve_preferring_clear(solver, pose, q_now, checker)
    return rejected(found) if found.success and not checker.on(solver.robot).is_clear(found.q) else found


def solve_preferring_clear(
    solver: IkSolver, pose: ArrayLike, q_now: ArrayLike | None, checker: CollisionChecker
) -> IkResult:
    """If no solution is clear, the first counts as a success, for a caller that goes on to verify the motion."""
    first, robot = solver.solve(pose, q_now), solver.robot
    checker = checker.on(robot)
    if not first.success or checker.is_clear(first.q):
        return first
    q_start = robot.home if q_now is None else as_floats(q_now, "q_now")
    free = ~np.isin(robot.joint_names, solver.locked)
    scale = np.where(robot.prismatic, (robot.upper - robot.lower) / math.tau, 1.0)
    rng, nearest = np.random.default_rng(0), list[IkResult]()

    def travel(found: IkResult) -> float:
        return float(np.linalg.norm((found.q - q_start) / scale))

    for radius in RESTART_RADII:
        low, high = np.maximum(first.q - radius * scale, robot.lower), np.minimum(first.q + radius * scale, robot.upper)
        starts = np.where(free, rng.uniform(low, np.maximum(low, high), (STARTS_PER_RADIUS, robot.dof)), q_start)
        solutions = (solver.solve(pose, start) for start in starts)
        clear = [found for found in solutions if found.success and checker.is_clear(found.q)]
        if solver.configuration == "keep":
            clear = _in_configuration_of(robot, q_start, clear)
        for found in clear:
            unwind(robot, found.q, q_start)
        clear.sort(key=travel)
        for found in clear:
            if checker.is_clear_between(q_start, found.q):
                return found
        nearest += clear[:1]
    return min(nearest, key=travel, default=first)


def _in_configuration_of(robot: Robot, q_now: Floats, solutions: list[IkResult]) -> list[IkResult]:
    """A solver keeps the configuration of where it starts, which here is not where the robot stands."""
    start_mask, *masks = configuration_masks(robot, np.array([q_now, *(found.q for found in solutions)]))
    return [found for found, mask in zip(solutions, masks, strict=True) if mask & start_mask]


def unwind(robot: Robot, q: Floats, q_now: Floats) -> None:
    """Take whole turns off (..., n) `q`, in place, wherever that brings it nearer and keeps it within the limits."""
    fewest, most = np.ceil((robot.lower - q) / math.tau), np.floor((robot.upper - q) / math.tau)
    turns = np.rint((q_now - q) / math.tau).clip(np.minimum(fewest, 0), np.maximum(most, 0))
    q += np.where(robot.periodic, turns * math.tau, 0.0)
