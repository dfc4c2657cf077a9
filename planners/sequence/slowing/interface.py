"""What the sequencer knows of any way to slow a job for its controller."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from motiond.models.controller.accuracy import ToolDeviationLimit
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import Trajectory
from motiond.planners.sequence.legs import Leg
from motiond.planners.sequence.notes import Note
from motiond.planners.verifier.collision import CollisionChecker
from motiond.planners.verifier.collision.holds import Hold, verify_holds

PLAN_SHARE = 0.1  # of a path tolerance, for the plan's own error; the rest is for the controller

ShareDuration = Callable[[Sequence[Leg]], list[Leg]]


class Tolerance(NamedTuple):
    """How far [m] the tool may be off its lines, arcs and splines."""

    stated: float | None  # by the job
    default: float  # of the cell

    @property
    def distance(self) -> float:
        return self.stated or self.default


class Room(NamedTuple):
    """How far [m] a route stays from everything, since the robot strays from it."""

    needed: float = 0.0  # at any speed
    extra: float = 0.0  # besides, where there is that much, so that it seldom has to slow down

    def with_thinning(self, error: float) -> "Room":
        """For a controller that joins only some points, `error` [m] off the path at the tool."""
        return Room(self.needed + _THINNING_ROOM.needed * error, self.extra + _THINNING_ROOM.extra * error)


# The verifier adds up what each joint may stray, which comes to more than the tool really does.
_THINNING_ROOM = Room(0.25, 6.0)  # in multiples of the error


class ZoneMargin(NamedTuple):
    """The distance [m] that a plan must keep from the zones, since the robot strays from it.

    Attributes:
        checker: with the zones widened by that distance.
        cause, remedy: for a refusal.
        contact: that of a leg which is not clear at any speed.
    """

    distance: float
    checker: CollisionChecker
    cause: str
    remedy: str
    contact: MotionError | None = None

    def verify(self, trajectory: Trajectory, holds: Sequence[Hold] = ()) -> None:
        """Refuse a plan, itself clear, that does not keep the margin."""
        try:
            if self.distance and self.checker.scene.zones:  # first, as it names the move, and the time in the whole job
                self.checker.verify(trajectory)
                verify_holds(self.checker, holds, trajectory)
            if self.contact:
                raise self.contact
        except MotionError as error:
            if error.code is not ErrorCode.COLLISION:
                raise
            problem = f"the plan is clear, but {self.cause} added to the zones, {error.message}; {self.remedy}"
            raise error.reworded(problem) from None


class PredictedTracking(NamedTuple):
    """How closely the real robot will follow a plan, and what that takes besides the plan."""

    tolerance: float  # m that the real tool keeps to its path
    zone_margin: ZoneMargin | None = None
    correction: Trajectory | None = None  # to add to the setpoints, so that a filter does not cut curves
    tool_deviation: ToolDeviationLimit | None = None  # that the streamer is to hold the measured tools to


class Slowed(NamedTuple):
    legs: list[Leg]
    notes: list[Note]  # what was slowed, and why
    tracking: PredictedTracking


class Slowing(Protocol):
    """For one job.

    Attributes:
        plan_tolerance: [m] the part of the job's path tolerance that the plan itself may use.
        blend_share: the share of each blend's radius that the plan may use.
    """

    plan_tolerance: float
    blend_share: float

    @property
    def room(self) -> Room:
        """What routes must leave for the robot's error."""

    def slow(self, legs: list[Leg], share_duration: ShareDuration | None) -> Slowed:
        """The legs to run. For a job that states a duration, `share_duration` makes any legs fill it."""


class NoSlowing:
    """For a robot that is where its setpoints are."""

    blend_share = 1.0
    room = Room()

    def __init__(self, tolerance: float) -> None:
        self.plan_tolerance = tolerance

    def slow(self, legs: list[Leg], share_duration: ShareDuration | None) -> Slowed:
        return Slowed(share_duration(legs) if share_duration else legs, [], PredictedTracking(self.plan_tolerance))
