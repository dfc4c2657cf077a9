"""Who times a job's motion: the streamer, or a controller that owns the clock. Times are the trajectory's."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy

from motiond.daemon.streamer.in_position import LOOK_AHEAD, InPositionCheck
from motiond.drivers.interface import Driver
from motiond.models.arrays import Floats
from motiond.models.errors import MotionError
from motiond.models.splice import SplicedTrajectory
from motiond.models.trajectory import TICK
from motiond.planners.timing.speed_override import RampLimits, TimeScaler

_JUST_AFTER = 1e-6  # s


class Clock(ABC):
    """The defaults are those of a clock that leaves stops and ramps to the controller."""

    @abstractmethod
    def advance(self, rate: float, limit: float = math.inf) -> tuple[float, float]:
        """Head for `rate`, but wait at the stop at `limit`. Return this tick's time, and the rate over the tick."""

    @abstractmethod
    def can_wait_at(self, stop: float) -> bool:
        """Whether a `limit` at that stop would still hold the robot."""

    @abstractmethod
    def expected(self, now: float, delays: Sequence[float], rate: float) -> list[float]:
        """The times that the robot will have come to after `delays` [s], with `rate` wanted; at most the next stop."""

    def can_brake_by(self, time: float, after: float | None = None, limit: float = math.inf) -> bool:
        """Whether a ramp to rest is certain to end by `time`, if it begins now or `after` a tick at that rate."""
        return False

    def has_passed(self, now: float, time: float) -> bool:
        """Whether the robot itself is known to be past that time."""
        return self.reached >= time

    @property
    @abstractmethod
    def reached(self) -> float:
        """The time that the robot is known to have passed."""

    @property
    def waiting(self) -> bool:
        """The last setpoint stayed at a stop, for the robot or its outputs."""
        return False

    @property
    def finished(self) -> bool:
        """The robot has been at every stop."""
        return True

    def stands(self, rate: float) -> bool:
        """Whether the setpoints stand, and will go on standing while `rate` is wanted."""
        return True

    def has_caught_up(self, now: float) -> bool:
        """Whether the robot has caught up with setpoints that stand."""
        return True

    def check_arrival(self, now: float, setpoint: Floats) -> MotionError | None:
        """Call it on every tick from the first setpoint on, after the feedback has come."""
        return None


class ControllerClock(Clock):
    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    def advance(self, rate: float, limit: float = math.inf) -> tuple[float, float]:
        return self._driver.clock, rate

    def can_wait_at(self, stop: float) -> bool:
        return self._driver.can_wait_at(stop)

    def expected(self, now: float, delays: Sequence[float], rate: float) -> list[float]:
        return [self._driver.expected(now + delay * bool(rate))[0] for delay in delays]

    @property
    def reached(self) -> float:
        return self._driver.reached


class StreamerClock(Clock):
    """Scales time within the limits, and waits at each stop until the robot is in position."""

    def __init__(self, limits: RampLimits, duration: float, rate: float, in_position: InPositionCheck) -> None:
        self._scaler, self._in_position = TimeScaler(limits, rate), in_position
        self._time, self._duration, self._has_begun = 0.0, duration, False

    def advance(self, rate: float, limit: float = math.inf) -> tuple[float, float]:
        scaler = self._scaler
        if not self._has_begun:  # a gate may have lowered the first rate
            scaler.set_off(rate)
            self._has_begun = True
        # A robot that waits stands already, so a hold or a stop needs no ramp.
        wait_at = self._time if scaler.waiting and rate == 0 else self._wait_at(rate, limit)
        self._time = min(scaler.advance(rate, wait_at), self._duration)
        return self._time, scaler.rate

    def can_wait_at(self, stop: float) -> bool:
        return self._time <= stop

    def expected(self, now: float, delays: Sequence[float], rate: float) -> list[float]:
        return self._in_position.expected(now, delays, rate)

    def can_brake_by(self, time: float, after: float | None = None, limit: float = math.inf) -> bool:
        if after is None:
            return self._scaler.can_stop_by(time) if self._has_begun else time >= 0
        return self._scaler.can_stop_by(time, after, self._wait_at(after, limit))

    def has_passed(self, now: float, time: float) -> bool:
        return self._in_position.has_passed(now, time)

    def _wait_at(self, rate: float, limit: float) -> float:
        return max(min(self._in_position.wait_at(rate), limit), self._time)

    @property
    def reached(self) -> float:
        return self._in_position.reached

    @property
    def waiting(self) -> bool:
        return self._scaler.waiting

    @property
    def finished(self) -> bool:
        return self._in_position.finished

    def stands(self, rate: float) -> bool:
        return self._scaler.standing or (self._scaler.waiting and rate == 0)

    def has_caught_up(self, now: float) -> bool:
        return self._in_position.has_caught_up(now)

    def check_arrival(self, now: float, setpoint: Floats) -> MotionError | None:
        return self._in_position.update(now, self._time, setpoint)

    def earliest_splice(self) -> float:
        """A splice point must lie past this time, so that nothing already committed to is changed."""
        return self._scaler.committed_until

    def early_splice_point(self, ticks: int, rate: float) -> float:
        """The first time at which a splice should still be accepted after that many ticks at the wanted `rate`."""
        scaler = self._scaler
        return max(scaler.committed_until, self._time + ticks * TICK * max(rate, scaler.rate)) + _JUST_AFTER

    def splice_point(self, lead: float, rate: float) -> float:
        """A time before which the robot could still stop, after `lead` [s] more at the wanted `rate`."""
        return self._scaler.braking_point_after(lead, rate) + LOOK_AHEAD + TICK

    def could_brake_by(self, time: float, tail: RampLimits, at: float) -> bool:
        """As `can_brake_by`, for that time of a tail that took over at `at`."""
        trial = copy(self._scaler)
        trial.splice(tail, at)
        return trial.can_stop_by(time)

    def splice(self, motion: SplicedTrajectory, limits: RampLimits, at: float, followed_until: float) -> None:
        self._scaler.splice(limits, at)
        self._in_position.splice(motion, at, followed_until)
        self._time, self._duration = self._time - at, motion.duration
