"""Where a robot on tracks can stand among obstacles to reach a pose."""

import math

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.robot.model import Robot
from motiond.models.robot.tracks import ARM, BASE, BASE_JOINTS, YAW
from motiond.models.units import MM_PER_M
from motiond.planners.ik.many_solutions import solutions_from
from motiond.planners.mobile.belts import is_extended, require_tracks
from motiond.planners.mobile.floor import Floor
from motiond.planners.routes.clearance.queries import clearances
from motiond.planners.routes.request import RouteRequest
from motiond.planners.routes.search.paths import MARGIN
from motiond.planners.routes.search.spaces import space_of

_PARKED_STARTS = 32
_STARTS = (128, 512, 4096, 16384)  # of IK, round by round until there are enough solutions
_ENOUGH, _MOST = 24, 256
_STANDOFF = 0.03  # m; a goal that is nearer to something than this counts as slower, up to `_CRAMPED` s
_CRAMPED = 2.0


def placements(request: RouteRequest, tip: Robot, pose: Floats, kind: str) -> Floats:
    """(k, n) the request's goals, and more at which `tip` is at the (4, 4) `pose`; the clear and quickly reached first.

    Args:
        kind: how much of the pose counts, as the `target` of `IkSolver`.
    """
    robot, start, locked = request.checker.robot, request.start, tuple(request.locked)
    rng, space = np.random.default_rng(request.seed), space_of(request.checker, request.room + MARGIN)
    lower, upper = np.maximum(robot.lower, start - math.pi), np.minimum(robot.upper, start + math.pi)

    def clear_solutions(starts: Floats, held: tuple[str, ...]) -> Floats:
        found = solutions_from(tip, pose, start, starts, kind, held)
        found = found[(Floor(robot).beyond(found).max(axis=1) <= 0) | (found[:, BASE] == start[BASE]).all(axis=1)]
        return np.asarray(found[clearances(space, found, 0.0) + space.margin > 0])

    parked = tuple(dict.fromkeys((*locked, *BASE_JOINTS)))
    goals = np.vstack([request.goals, clear_solutions(rng.uniform(lower, upper, (_PARKED_STARTS, robot.dof)), parked)])
    for count in () if len(parked) == len(locked) else _STARTS:
        starts = rng.uniform(lower, upper, (count, robot.dof))
        starts[:, YAW] = rng.uniform(*_headings(robot), count)
        starts[::2, ARM] = start[ARM]
        starts[:, :2] += pose[:2, 3] - tip.fk(starts)[:, :2, 3]
        goals = np.vstack([goals, clear_solutions(starts, locked)])
        if len(goals) > _ENOUGH:
            break
    gaps = clearances(space, goals, _STANDOFF)
    costs = _rough_times(request, goals) + _CRAMPED * (1 - gaps / _STANDOFF) + 1e3 * (gaps < 0)
    return np.asarray(goals[costs.argsort(kind="stable")[:_MOST]])


def _headings(robot: Robot) -> tuple[float, float]:
    """The whole turn [rad] within the range of yaw that is nearest to 0, or all of a shorter range."""
    lower, upper = robot.lower[YAW], robot.upper[YAW]
    return max(lower, min(-math.pi, upper - math.tau)), min(upper, max(math.pi, lower + math.tau))


def _rough_times(request: RouteRequest, goals: Floats) -> Floats:
    """[s] to each of (k, n) goals with nothing in the way. An arm that moves less is worth a little."""
    robot, start, speeds = request.checker.robot, request.start, request.limits[0]
    step, tracks = goals - start, require_tracks(robot)
    distances, bearings = np.hypot(*step[:, :2].T), np.arctan2(step[:, 1], step[:, 0])
    middles = start[YAW] + step[:, YAW] / 2
    headings = np.where(distances > 0, bearings + math.pi * np.rint((middles - bearings) / math.pi), middles)
    turns = np.abs(headings - start[YAW]) + np.abs(goals[:, YAW] - headings)
    base = distances / min(*speeds[:2], tracks.track_speed / MM_PER_M) + turns / speeds[YAW]
    arm = np.abs(step[:, ARM]) / speeds[ARM]
    slowest = arm.max(axis=1, initial=0.0)
    times: Floats = np.maximum(base + is_extended(robot, goals) * (distances > 0), slowest) + 0.2 * arm.sum(axis=1)
    return times
