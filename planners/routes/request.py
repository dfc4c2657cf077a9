"""What a free move is planned from."""

from collections.abc import Collection
from typing import NamedTuple

from motiond.models.arrays import Floats
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.robot.model import Robot
from motiond.planners.joint.front import SPANS
from motiond.planners.joint.request import MAX_DURATION, check_fits
from motiond.planners.verifier.collision import CollisionChecker


class Effort(NamedTuple):
    searches: int  # at most; each path is smoothed, and the fastest taken
    spans: int  # of a spline, besides its graded ends
    rounds: int  # of the optimiser
    evolves: bool  # whether RL-DE looks for a quicker goal, where the target leaves joints to spare


EFFORTS = {"quick": Effort(1, 10, 1, False), "thorough": Effort(4, 18, 6, False), "best": Effort(4, 18, 6, True)}


class RouteRequest(NamedTuple):
    """Nothing checks these.

    Attributes:
        start, goals: (n,) and (k, n) joints of the checker's robot; any goal will do.
        limits: (3, n) velocity, acceleration and jerk.
        locked: names of joints that stay as they are at the start, as they must be in the goals.
        room: [m] to keep from everything, where the ends and the way leave that much.
        keep: a tip of the robot, whose configuration at the start the whole route keeps.
        loaded: for torque limits and joules, which only `route_motion` heeds.

    The rest are the arguments of `plan_route`.
    """

    checker: CollisionChecker
    start: Floats
    goals: Floats
    limits: Floats
    prefer: str = "balanced"
    duration: float | None = None
    seed: int = 0
    effort: str = "thorough"
    locked: Collection[str] = ()
    room: float = 0.0
    keep: Robot | None = None
    loaded: LoadedRobot | None = None


def route_duration(request: RouteRequest, fastest: float) -> float:
    """The time [s] that a route is to take, given the least that it can. Too short a `duration` is refused."""
    check_fits(fastest, request.duration, "route that was found")
    return request.duration or min(SPANS[request.prefer] * fastest, MAX_DURATION)
