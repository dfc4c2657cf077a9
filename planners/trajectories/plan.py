"""`plan_move` and `plan_front`: which form a motion takes, and what IMGJO looks for in it."""

from numpy.typing import ArrayLike

from motiond.models.arrays import Floats
from motiond.models.limits import Limits
from motiond.models.robot import Robot
from motiond.models.trajectory import Trajectory
from motiond.planners.trajectories.form import Form
from motiond.planners.trajectories.front import BALANCED_SPAN, PREFERENCES, Front, ideal_distances
from motiond.planners.trajectories.imgjo import Aim, Settings, search
from motiond.planners.trajectories.line import Line
from motiond.planners.trajectories.request import (
    MAX_DURATION,
    Request,
    check_choice,
    check_fits,
    checked_count,
    checked_number,
    slowness_of,
)

__all__ = ["METHODS", "PREFERENCES", "Front", "plan_front", "plan_line", "plan_move"]

METHODS = ("imgjo", "ga-cubic")
SPAN = 2.0
TIME_SPAN = 1.005
_LIVE = Settings(population=16, generations=16)
_AIMS = {"time": Aim.JERK, "smooth": Aim.JERK, "energy": Aim.ENERGY, "balanced": Aim.FRONT}
_SPANS = {"time": TIME_SPAN, "smooth": SPAN, "energy": SPAN, "balanced": BALANCED_SPAN}


def plan_move(
    robot: Robot,
    waypoints: ArrayLike,
    limits: Limits | None = None,
    method: str = "imgjo",
    prefer: str = "balanced",
    seed: int = 0,
    *,
    duration: float | None = None,
    bounded: bool = True,
) -> Trajectory:
    """Plan a motion from rest to rest through (m, n) `waypoints` [rad or m]."""
    check_choice("method", method, METHODS)
    check_choice("preference", prefer, PREFERENCES)
    seed = checked_count("seed", seed, 0, 2**64 - 1) % 2**63
    if duration is not None:
        duration = checked_number("duration", duration, 0, MAX_DURATION)
    request = Request(robot, waypoints, limits, bounded)
    points = request.points
    if len(points) == 1:
        return Trajectory.still(points[0].copy())
    return Trajectory.join(
        [plan_line(a, b, request.limits, prefer, seed, duration) for a, b in zip(points, points[1:])]
    )


def plan_line(
    start: Floats, goal: Floats, limits: Floats, prefer: str = "balanced", seed: int = 0, duration: float | None = None
) -> Trajectory:
    form = Line(start, goal, slowness_of(limits))
    check_fits(form.fastest, duration)
    longest = duration or min(_SPANS[prefer] * form.fastest, MAX_DURATION)
    shortest = 0.0 if prefer == "balanced" and duration is None else longest
    if longest >= 1.25 * form.fastest:
        form.keep_to_353(cruise=longest < 1.9 * form.fastest)
    return _best(form, _AIMS[prefer], shortest, longest, seed)


def _best(form: Form, aim: Aim, shortest: float, longest: float, seed: int) -> Trajectory:
    objectives, genes = search(form, aim, shortest, longest, _LIVE, seed)
    member = ideal_distances(objectives).argmin() if len(genes) > 1 else 0
    return form.trajectory(genes[member], objectives[member, 0])


def plan_front() -> None: ...
