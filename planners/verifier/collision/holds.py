"""The check of carried parts, each for as long as it is held.

A part is taken from where it lies, so it may start in contact, and then leave as any shape may. It is put down in the
same way, in reverse.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.shapes import Held
from motiond.models.trajectory import Trajectory
from motiond.planners.verifier.collision.checker import CollisionChecker
from motiond.planners.verifier.collision.passes import Corridor

SEATING = 1e-3  # m by which the axis of a part that is put down may be in a zone
NEAR_REST = 3e-3  # m from where it rests, within which a part is not checked for the controller's error


class Hold(NamedTuple):
    """The times [s] between which a part is carried.

    Attributes:
        placing: when the line or arc begins that puts it down; infinite if none does.
    """

    held: Held
    begin: float
    end: float
    placing: float = math.inf

    def scaled(self, factor: float) -> "Hold":
        return Hold(self.held, factor * self.begin, factor * self.end, factor * self.placing)


def verify_holds(checker: CollisionChecker, holds: Iterable[Hold], trajectory: Trajectory) -> None:
    """Raise `MotionError` if a part touches anything, except where it is taken or put down."""
    for hold in holds:
        verify_hold(checker.part_alone(hold.held), hold, trajectory)


def verify_hold(part: CollisionChecker, hold: Hold, trajectory: Trajectory) -> None:
    """With the checker for that part alone."""
    touches = part.touches_at(trajectory.between(hold.begin, hold.end))
    if touches is None:
        return
    advice = ""
    if hold.begin + touches >= hold.placing:
        backwards = trajectory.between(hold.begin + touches, hold.end).reversed()
        if not part.part_cores(SEATING).is_clear(backwards.start):
            advice = "; a part is put down no deeper than its radius, unless the zone names it under ignore"
        elif part.against_robot().is_clear(backwards.start) and part.touches_at(backwards) is None:
            return
    try:
        part.verify_between(trajectory, hold.begin, hold.end)
    except MotionError as error:
        raise error.reworded(error.message + advice, move=error.move) from None


def verify_holds_along(checker: CollisionChecker, holds: Iterable[Hold], corridor: Corridor) -> None:
    """As `verify_holds`, for the points that a controller joins instead of the plan."""
    for hold in holds:
        part, whole = checker.part_alone(hold.held), corridor.between(hold.begin, hold.end)
        leaves, arrives = (not part.widened(NEAR_REST).is_clear(joints) for joints in whole.points[[0, -1]])
        for times, points, deviations in whole.by_tick():
            rows = away_from_rest(part, points, leaves, arrives & (times >= hold.placing), deviations)
            leaves = leaves and rows.start == rows.stop
            if rows.stop - rows.start > 1 and (lines := part.clear_lines(points[rows], deviations[rows])) is not None:
                raise MotionError(
                    ErrorCode.COLLISION,
                    f"part {hold.held.part!r} comes too close to a zone or the robot at {times[rows][lines]:.3f} s; "
                    "the plan itself is clear, but the controller joins fewer points and cuts their corners",
                )


def away_from_rest(
    part: CollisionChecker, points: Floats, leaves: bool, placing: NDArray[np.bool_], deviations: Floats | None = None
) -> slice:
    """The rows of (m, n) joints, without those at either end in which the part is still, or already, about at rest.

    Args:
        leaves: whether it may rest at the first.
        placing: (m,) whether it is being put down.
        deviations: (m, n) an error of the joints that no slowing lessens, and that the part must have room for too.
    """
    widened, first, end = part.widened(NEAR_REST), 0, len(points)

    def is_away(row: int) -> bool:
        if not widened.is_clear(points[row]):
            return False
        return deviations is None or widened.is_clear_along(points[[row, row]], deviations[[row, row]])

    while leaves and first < end and not is_away(first):
        first += 1
    while end > first and placing[end - 1] and not is_away(end - 1):
        end -= 1
    return slice(first, end)
