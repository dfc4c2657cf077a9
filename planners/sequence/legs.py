"""A leg: a job's motion from one stop to the next, and when each of its moves is under way."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import JointState, Trajectory
from motiond.planners.polynomials.piecewise import stretched
from motiond.planners.sequence.moves import AnyMove, Tool
from motiond.planners.sequence.notes import Note
from motiond.planners.timing.path_timing import MAX_JOB_DURATION

MIN_DWELL = 1e-6  # s; a shorter one would be lost in rounding


class Entry(NamedTuple):
    """Of a move that the robot takes up in motion.

    Attributes:
        anchor: (n,) the corner or the stop that its path runs from.
        radius: [m] of the blend at that corner.
        skipped: [m] of the tool's way, which the robot has behind it.
    """

    anchor: Floats
    radius: float
    skipped: float


class MoveTimes(NamedTuple):
    """When [s] a move takes over, joins its own path, leaves that for a blend, and hands over; and where it is then.

    Attributes:
        via: when an arc passes its middle pose; NaN if there is none, or a blend cuts it off.
        poses: (2, 4, 4) of a line or (3, 4, 4) of an arc.
        corner: (4, 4) its target, if it blends into the next move.
        corner_joints: (n,) the same in joints, unless one curve runs on through the corner.
    """

    move: AnyMove
    begin: float
    joins: float
    leaves: float
    end: float
    via: float = math.nan
    poses: Floats | None = None
    corner: Floats | None = None
    corner_joints: Floats | None = None
    entry: Entry | None = None

    @property
    def instants(self) -> tuple[float, float, float, float, float]:
        return self.begin, self.joins, self.leaves, self.end, self.via

    def corner_of(self, tool: Tool) -> Floats | None:
        """(4, 4) where that tool is when the move's own is at its `corner`."""
        if self.corner is None or tool is self.move.tool:
            return self.corner
        return self.corner @ np.linalg.inv(self.move.tool.pose) @ tool.pose

    def at(self, instants: Sequence[float]) -> "MoveTimes":
        """The same move at other `instants`."""
        begin, joins, leaves, end, via = instants
        return MoveTimes(
            self.move, begin, joins, leaves, end, via, self.poses, self.corner, self.corner_joints, self.entry
        )


class Waypoints(NamedTuple):
    """All that it takes to plan a joint move again, for another duration."""

    start: JointState
    joints: list[Floats]  # (n,) each: the start's position, any via points, the goal


class Marks(NamedTuple):
    """When [s] a leg of a process path passes each of `rows`, and then when it makes each of `changes`."""

    times: Floats
    rows: NDArray[np.intp]
    changes: Sequence[tuple[int, bool]]  # an output's bit, and whether it goes on


class Leg(NamedTuple):
    """A move that stops on its way has several legs; moves that blend share one.

    Attributes:
        move: the last of its moves.
        times: of each of its moves; none for a dwell, or for the way to a spline's first pose.
        notes: where it differs from what was asked for.
        waypoints: of a joint move that is alone in it, and has not been slowed.
    """

    move: AnyMove
    motion: Trajectory
    times: Sequence[MoveTimes] = ()
    notes: Sequence[Note] = ()
    waypoints: Waypoints | None = None
    is_dwell: bool = False
    marks: Marks | None = None

    @classmethod
    def of_one(
        cls, move: AnyMove, motion: Trajectory, notes: Sequence[Note] = (), waypoints: Waypoints | None = None
    ) -> "Leg":
        duration = motion.duration
        return cls(move, motion, [MoveTimes(move, 0.0, 0.0, duration, duration)], notes, waypoints)

    @classmethod
    def standing(cls, move: AnyMove, joints: Floats) -> "Leg":
        """It takes no time, and only marks that the move has arrived."""
        return cls.of_one(move, Trajectory.still(joints))

    @classmethod
    def dwelling(cls, move: AnyMove, joints: Floats, duration: float) -> "Leg":
        return cls(move, Trajectory.still(joints, duration), is_dwell=True)

    @property
    def moves_robot(self) -> bool:
        return bool(self.motion.duration) and not self.is_dwell

    def stretched(self, duration: float) -> "Leg":
        """The same path, evenly slower."""
        factor = duration / self.motion.duration
        times = [each.at([factor * instant for instant in each.instants]) for each in self.times]
        marks = self.marks and self.marks._replace(times=factor * self.marks.times)
        return Leg(self.move, stretched(self.motion, duration), times, self.notes, marks=marks)


def require_not_too_long(legs: Sequence[Leg]) -> None:
    if (duration := sum(leg.motion.duration for leg in legs)) > MAX_JOB_DURATION:
        problem = f"the job takes {duration:.0f} s; split it at {MAX_JOB_DURATION:.0f} s"
        raise MotionError(ErrorCode.TOO_LARGE, problem, value=duration, bound=MAX_JOB_DURATION)
