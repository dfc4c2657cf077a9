"""What the daemon knows of any controller: its settings, and the driver that the streamer ticks.

The planner's worker calls `Backend.prepare` (in `backend.py`) and has the result verified. The streamer then calls
`Driver.start`, and `Driver.tick` every 10 ms. Joints are in rad or m, in the robot's order; times are
`time.monotonic()`.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import msgspec

from motiond.models.errors import ErrorCode, MotionError
from motiond.models.schema import PerJoint, Positive, Record

if TYPE_CHECKING:  # reading a cell file must not load NumPy or Numba
    from collections.abc import Sequence

    from motiond.models.arrays import Floats
    from motiond.models.controller.accuracy import Accuracy, ToolDeviationLimit
    from motiond.models.controller.smoothing import Smoothing
    from motiond.models.robot.model import Robot
    from motiond.models.trajectory import Trajectory


class Capabilities(Record, frozen=True):
    """What a controller can really do; shown in the status and kept in the run log."""

    setpoint_rate: float  # points a second that it takes while moving; 0 if it is given the whole path beforehand
    feedback_rate: float  # positions a second
    lag: float  # s by which feedback typically trails the setpoint, the driver's own lead included
    max_lag: float  # s by which it may trail without that counting as following error
    owns_clock: bool  # the controller times the motion, and the streamer follows `Driver.clock`
    stops: str  # one sentence on how hold, abort and override act, and how soon
    lead: float = 0.0  # s of time-stamped setpoints kept queued, which bridge a late tick
    takes_pose_fix: bool = False
    follows_exactly: bool = False  # the robot is where the setpoints were `lag` ago, so a stop needs no settling
    splices: bool = False  # jobs blend and take over in motion, unless a base drives; or else the robot stops between
    stops_at_gates: bool = False  # it stops before each wait and lifted zone, even if the input is there in time


@dataclass(frozen=True, slots=True)
class PreparedMotion:
    """A trajectory as one controller will run it."""

    trajectory: Trajectory  # what the streamer samples, and tracking is measured against
    polyline: Floats | None = None  # (m, n): the points that the controller joins instead, if it is sent fewer
    polyline_deviation: Floats | None = None  # (m, n): how far each joint may stray from the polyline at each point
    driver_data: Any = None  # the driver's own, picklable; comes back in `Driver.start`
    path_tolerance: float | None = None  # m that the real tool keeps to its path, if not the plan's own tolerance
    tool_deviation: ToolDeviationLimit | None = (
        None  # the job faults if its measured tools are farther from the trajectory
    )
    correction: Trajectory | None = None  # for a controller's filter: added to setpoints, times the rate squared
    start_tolerance: Floats | None = None  # (n,): a robot that has sagged by no more may be taken to the start
    polyline_times: Floats | None = None  # (m,) on the trajectory


class Command(msgspec.Struct, frozen=True):
    """One tick of a running job."""

    position: Floats
    velocity: Floats
    rate: float  # the wanted share of planned speed, 0 for hold or stop; only a clock's owner has to act on it
    last: bool  # the trajectory, or the ramp of a stop, ends here
    next_output_time: float = math.inf  # on the trajectory; the arm leaves no later stop until that output is switched
    limit: float = math.inf  # likewise; a clock's owner does not leave its stop at this time, as a gate is closed


class Feedback(msgspec.Struct, frozen=True):
    time: float  # when the sample arrived
    joints: Floats


class TickResult(msgspec.Struct, frozen=True):
    """What one tick found."""

    feedback: Feedback | None = None  # only a new sample, never the last one again
    problem: MotionError | None = None  # why the controller cannot move; repeated for as long as it stands
    busy: bool = False  # motion that was handed over is still queued or running
    sent: int = 0  # points put on the wire since the last tick
    detail: dict[str, Any] | None = None  # raw values for the run log, as JSON types


class Driver(ABC):
    """A link to one controller. No method blocks; it connects, and reconnects, by itself and moves nothing then.

    A problem reported during a job faults it at once: the streamer calls `halt`, with no ramp.
    """

    @abstractmethod
    def start(self, prepared: PreparedMotion, rate: float) -> None:
        """Begin a job whose trajectory starts where the robot stands, at `rate` times its planned speed."""

    @property
    def accepting(self) -> bool:
        """Whether motion is welcome. Ticks carry no command until it first is; later, False holds the job."""
        return True

    @property
    def clock(self) -> float:
        """For a clock's owner: the trajectory time [s] that the controller has reached.

        It is the trajectory's duration once the controller has finished. Such a driver gets a command on every tick
        of the job; a stop is `rate` 0 until a tick's result is no longer busy, and then `halt`.
        """
        return 0.0

    @property
    def reached(self) -> float:
        """For a clock's owner: the trajectory time [s] that the arm is known to have passed. Outputs switch by it."""
        return self.clock

    def expected(self, instant: float) -> tuple[float, float]:
        """For a clock's owner: the trajectory time [s] that the arm is likely to be at then, and its rate."""
        return self.reached, 0.0

    def can_wait_at(self, stop: float) -> bool:
        """For a clock's owner: whether a `Command.limit` at that trajectory time would still hold the arm.

        Its `prepare` must make a stop of each "wait" and "gate" event.
        """
        return False

    @abstractmethod
    def tick(self, now: float, command: Command | None) -> TickResult:
        """Send the command, if any, and read what has come in. After the last command, ticks carry None."""

    @abstractmethod
    def halt(self) -> None:
        """End the job, however it went: stop whatever still moves, and forget all that is not yet run."""

    def reset(self) -> None:  # noqa: B027
        """An operator reset a fault: forget problems that the driver latched. It must not cause motion."""

    def fix_pose(self, now: float, x: float, y: float, yaw: float) -> None:
        """Take an outside measurement of a mobile base's pose [m, m, rad]."""
        raise MotionError(ErrorCode.UNSUPPORTED, "this driver has no mobile base")

    @abstractmethod
    def close(self) -> None:
        """Leave the controller stopped and drop the link. This alone may block, for a bounded time."""


class DriverSettings(Record, frozen=True, kw_only=True):
    """The `[driver]` table, and what follows from it alone. Each driver's package exports a subclass as `Settings`.

    Reading a cell file loads neither NumPy nor Numba, so a subclass imports them only inside its methods.
    """

    kind: str
    settle_tolerance: PerJoint = 0.01  # degrees or mm: the robot is at a position when it is this close
    following_error: PerJoint = 2.0  # degrees or mm outside the setpoints of the last `max_lag` seconds
    feedback_timeout: Positive = 0.2  # s
    settle_timeout: Positive = 2.0  # s from the last setpoint, besides the `lag` of a driver that streams

    @abstractmethod
    def capabilities(self) -> Capabilities: ...

    def smoothing(self) -> Smoothing | None:
        """The filter of a controller that averages its setpoints. Jobs are then shaped and verified for it."""
        return None

    def accuracy(self, robot: Robot) -> Accuracy | None:
        """How far the joints stray from their setpoints, if they do. Jobs are then slowed and verified for it."""
        return None

    def thinning_error(self) -> float:
        """How far [m] the tool may stray on a controller that is sent only some points. Routes leave room for it."""
        return 0.0

    def with_thinning_error(self, share: float) -> Self:
        """The settings that prepare a job with this share of that error, for a route through a narrow place."""
        return self

    def defaults_for(self, robot: Robot) -> dict[str, PerJoint]:
        """By key, the defaults that depend on the robot's joints."""
        return {}

    def validate(self, robot: Robot) -> None:
        """Refuse, before anything is opened, settings that cannot work with this robot."""

    def for_tools(self, points: Sequence[tuple[float, float, float]]) -> Self:
        """The settings that prepare a job whose tools have these centre points [mm from the tip]."""
        return self
