"""What every joint planner starts from: checked waypoints, limits, and the corridor that the joints must stay in."""

import copy
import math

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arguments import checked_flag
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.kernels.jit import kernel
from motiond.models.limits import Limits, limit_table
from motiond.models.robot.model import Robot, check_robot
from motiond.planners.timing.constraints import Constraint, JointLimit, inverse_limits_of
from motiond.planners.verifier.joint_ranges import allowed_range, first_outside, joint_limit_error, joint_rows

MAX_WAYPOINTS = 20_000
MAX_DURATION = 3600.0  # s
MIN_DURATION = 1e-3  # s; a move that could be quicker takes this long
SAME_POINT = 1e-6  # rad or m within which a via point repeats the one before
SWING_SHARE = 0.02  # of a joint's whole travel: how far it may pass the two waypoints that it is between...
SWING_TURN, SWING_SLIDE = math.radians(0.5), 0.001  # ...but never more than this

_MAX_POSITION = 1e6  # rad or m; beyond it a float cannot hold a position to the verifier's precision


class Request:
    """The checked arguments of `plan_move` or `plan_front`.

    Attributes:
        points: (m, n) waypoints without repeats; m is 1 if nothing moves.
        limits: (3, n) velocity, acceleration and jerk.
        inverse_limits: (3, n) `inverse_limits_of` them.
    """

    def __init__(self, robot: Robot, waypoints: ArrayLike, limits: Limits | None, bounded: bool) -> None:
        check_robot(robot)
        self.robot, self.bounded = robot, checked_flag("bounded", bounded)
        self.limits = limit_table(limits, robot.limits)
        self.inverse_limits = inverse_limits_of(self.limits)
        self.points = _without_repeats(_checked(robot, waypoints)).copy()  # a front builds its members later

    def with_limits(self, limits: Floats) -> "Request":
        other = copy.copy(self)
        other.limits, other.inverse_limits = limits, inverse_limits_of(limits)
        return other

    @property
    def constraints(self) -> list[Constraint]:
        """The limits, for the timing solver."""
        return [JointLimit(order, self.inverse_limits[order - 1]) for order in (1, 2, 3)]

    def corridor(self) -> Floats:
        """(2, m - 1, n) the least and greatest position allowed between each two waypoints."""
        robot, points = self.robot, self.points
        corridor = np.empty((2, len(points) - 1, robot.dof))
        inside = ((robot.lower <= points[0]) & (points[0] <= robot.upper)).all()
        corridor[0], corridor[1] = (robot.lower, robot.upper) if inside else allowed_range(robot, points[:-1])
        _narrow(corridor, points, np.where(robot.prismatic, SWING_SLIDE, SWING_TURN), self.bounded)
        return corridor


@kernel
def _narrow(corridor: Floats, points: Floats, widest_swing: Floats, bounded: bool) -> None:
    """Cut the joint ranges in `corridor` down to the swing that is allowed around the waypoints."""
    for joint in range(points.shape[1]):
        least = greatest = points[0, joint]
        for row in range(len(points)):
            least, greatest = min(least, points[row, joint]), max(greatest, points[row, joint])
        swing = min(SWING_SHARE * (greatest - least), widest_swing[joint]) if bounded else math.inf
        for row in range(len(points) - 1):
            here, there = points[row, joint], points[row + 1, joint]
            lowest, highest = min(here, there), max(here, there)  # a waypoint may be past a limit by rounding
            corridor[0, row, joint] = min(max(corridor[0, row, joint], lowest - swing), lowest)
            corridor[1, row, joint] = max(min(corridor[1, row, joint], highest + swing), highest)


def _checked(robot: Robot, waypoints: ArrayLike) -> Floats:
    points = joint_rows(robot, waypoints, "waypoints")
    if len(points) < 2:
        raise MotionError(ErrorCode.INVALID_REQUEST, "got 1 waypoint; pass at least the start and the goal")
    if len(points) > MAX_WAYPOINTS:
        raise MotionError(ErrorCode.TOO_LARGE, f"got {len(points)} waypoints; one move takes at most {MAX_WAYPOINTS}")
    if fault := first_outside(robot, points, points, points):
        row, joint, value = fault
        where = {0: "the start", len(points) - 1: "the goal"}.get(row, f"waypoint {row + 1} of {len(points)}")
        error = joint_limit_error(robot, joint, value, f"at {where}")
        if np.abs(points - points.clip(robot.lower, robot.upper)).max() > math.tau:
            raise error.reworded(f"{error}; give rad and m, since these look like degrees or mm")
        raise error
    if np.abs(points).max() > _MAX_POSITION:
        raise MotionError(ErrorCode.TOO_LARGE, f"a waypoint is more than {_MAX_POSITION:g} rad or m from zero")
    return points


def _without_repeats(points: Floats) -> Floats:
    """Drop each via point that repeats a neighbour, and a start that is all there is besides an equal goal."""
    if len(points) > 2:
        steps = np.abs(points[1:] - points[:-1]).max(axis=1)
        same = min(SAME_POINT, max(1e-3 * steps.max(), 1e-12))
        if steps.min() > same:
            return points
        kept = [0]
        for row in range(1, len(points) - 1):
            if steps[row - 1] > 2 * same or np.abs(points[row] - points[kept[-1]]).max() > same:
                kept.append(row)
        while len(kept) > 1 and np.abs(points[-1] - points[kept[-1]]).max() <= same:
            kept.pop()
        points = points[[*kept, -1]]
    return points[1:] if len(points) == 2 and (points[0] == points[1]).all() else points


def check_fits(fastest: float, duration: float | None = None, shortest: str = "possible") -> None:
    """Refuse a move whose shortest time is more than any move may take, or more than was asked for."""
    if not fastest <= MAX_DURATION:
        raise MotionError(
            ErrorCode.TOO_LARGE,
            f"the move would take {fastest:.6g} s, and one may take at most {MAX_DURATION:g} s; "
            "raise the limits or split the move",
            value=float(fastest),
            bound=MAX_DURATION,
        )
    if duration is not None and duration < fastest:
        raise MotionError(
            ErrorCode.DURATION_TOO_SHORT,
            f"the move cannot be made in {duration:g} s; "
            f"the shortest {shortest} is {math.ceil(fastest * 1e4) / 1e4:.4f} s",
            value=duration,
            bound=float(fastest),
        )
