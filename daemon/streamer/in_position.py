"""How far along its trajectory the robot has really come, judged by its measured joints."""

import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from motiond.daemon.streamer.feedback_monitor import FeedbackMonitor
from motiond.daemon.streamer.pending_outputs import PendingOutputs
from motiond.drivers.interface import Capabilities
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.events import EventTable
from motiond.models.geometry.segment import project_onto_segments
from motiond.models.splice import SplicedTrajectory
from motiond.models.trajectory import ALLOWED_STEPS, INSTANT, TICK, Trajectory

LOOK_AHEAD = 2 * TICK  # s of the trajectory: a stop is opened before the next setpoint could pass it

_WELL_WITHIN = 0.25  # of `settle_tolerance`; further off, a robot that is still closing in has not arrived
_CLOSING_IN = 0.9  # of the distance at the sample before
_MAX_SAMPLE_AGE = 0.08  # s for which a measured place is carried on; every driver samples sooner
_TRUST_IN_LAG = 0.1  # weighs the declared lag against distance, where recent setpoints pass a place twice


class _Setpoint(NamedTuple):
    sent_at: float
    time: float  # the trajectory's
    joints: Floats


@dataclass(slots=True)
class _Stop:
    time: float  # the trajectory's
    joints: Floats
    dwell: float
    waits: bool  # else the robot need only be seen there as it passes
    commanded_at: float = math.inf  # when the setpoints got there
    arrived_at: float = math.inf  # when the robot was known to be there, with its outputs switched
    error: float = math.inf  # of the latest sample, as a share of `settle_tolerance`


class InPositionCheck:
    """The setpoints wait at each stop until the robot is measured there and the service has switched its outputs.

    Attributes:
        reached: the trajectory time that the robot has passed. It is kept up only as far as stops and outputs need,
            up to a splice point, where the service switches off what a replaced job would have, and up to the end of
            each job that blends into this one.
    """

    def __init__(
        self,
        trajectory: Trajectory,
        outputs: PendingOutputs,
        capabilities: Capabilities,
        feedback: FeedbackMonitor,
        timeout: float,
    ) -> None:
        """`timeout` [s] is for the robot to follow setpoints that have stopped, its lag included."""
        self._motion, self._outputs, self._capabilities = SplicedTrajectory(trajectory), outputs, capabilities
        self._feedback, self._timeout = feedback, timeout
        stops_at_start, self._unopened = _stop_times(trajectory)
        self._open: deque[_Stop] = deque()  # those that the setpoints are near or past, and the robot is not
        self._last: _Stop | None = None  # that the robot arrived at
        self._recent: deque[_Setpoint] = deque(maxlen=int(capabilities.max_lag / TICK) + 2)
        self._moved_at, self._sampled_at = math.inf, -math.inf
        self._followed_until = -math.inf
        self.reached = INSTANT if stops_at_start else -math.inf
        if outputs.next_time <= self.reached:
            self._last = _Stop(0.0, trajectory.start, self._dwell_at(0.0), waits=True)
        self._open_stops(0.0)

    @property
    def finished(self) -> bool:
        """The robot has arrived at every stop, the trajectory's end included."""
        return not (self._open or len(self._unopened))

    def wait_at(self, rate: float) -> float:
        """The trajectory time that the setpoints must not pass yet.

        They run into a dwell by the driver's lead, which the robot will stand for anyway once they go on.
        """
        stop = self._awaiting_outputs or next((stop for stop in self._open if stop.waits), None)
        return stop.time + min(stop.dwell, self._capabilities.lead * rate) if stop else math.inf

    def has_caught_up(self, now: float) -> bool:
        """Whether the robot has caught up with setpoints that have stopped, or has run out of time to."""
        waited = now - self._moved_at
        due = waited >= self._capabilities.lag - TICK
        return due and (waited > self._timeout or self._feedback.relative_error(self._recent[-1].joints) <= 1)

    def has_passed(self, now: float, time: float) -> bool:
        return self.reached >= time or self._locate(now) >= time

    def expected(self, now: float, delays: Sequence[float], rate: float) -> list[float]:
        """The trajectory times that the robot will have come to after `delays` [s], with that `rate` wanted.

        None lies past the next stop, where it may stand for any time.
        """
        if (sent := self._sent_at_place(now)) is None:
            return [self.reached] * len(delays)
        sent_at, times, _ = zip(*self._recent, strict=True)
        rate = min(rate, (times[-1] - times[-2]) / TICK)
        stop = self._open[0].time if self._open else self._unopened[0] if len(self._unopened) else math.inf
        instants = sent + np.array(delays)
        found = np.interp(instants, sent_at, times, left=-math.inf) + rate * (instants - sent_at[-1]).clip(0)
        return list(found.clip(self.reached, max(min(stop + INSTANT, self._dwelt_until(now)), self.reached)).tolist())

    def update(self, now: float, time: float, setpoint: Floats) -> MotionError | None:
        """Take this tick's setpoint, at trajectory `time`, and the latest feedback. An overdue stop is an error."""
        if not self._recent or time != self._recent[-1].time:
            self._moved_at = now
        self._recent.append(_Setpoint(now, time, setpoint))
        self._open_stops(time)
        for stop in self._open:
            if time >= stop.time:
                stop.commanded_at = min(stop.commanded_at, now)
        if awaiting := self._awaiting_outputs:
            awaiting.arrived_at = now
        while self._open and self._open[0].time <= self._dwelt_until(now) and self._has_arrived(self._open[0]):
            self._last = self._open.popleft()
            self._last.arrived_at, self.reached = now, self._last.time + INSTANT
        bound = min(self._open[0].time - INSTANT if self._open else math.inf, self._dwelt_until(now))
        if self.reached < self._followed_until or self._outputs.any_between(self.reached, min(time, bound)):
            self.reached = max(self.reached, min(self._locate(now), bound))
        self._sampled_at = self._feedback.latest.time if self._feedback.latest else -math.inf
        return self._overdue(now)

    def splice(self, motion: SplicedTrajectory, at: float, followed_until: float) -> None:
        """Keep the stops before `at`, which lies past the last setpoint, and go on with those of the new trajectory."""
        while self._open and self._open[-1].time >= at:
            self._open.pop()
        stops_at_start, later = _stop_times(motion.trajectory)
        at_rest = (np.abs(motion.state_at(0.0).velocity) <= ALLOWED_STEPS[1]).all()  # or waiting there would be a jolt
        first = [0.0] if stops_at_start and at_rest and motion.duration > 0 else []
        self._unopened = np.concatenate([self._unopened[self._unopened < at] - at, first, later])
        for stop in (*self._open, *([self._last] if self._last else [])):
            stop.time -= at
            stop.dwell = min(stop.dwell, -stop.time)
        shifted = (_Setpoint(sent_at, time - at, joints) for sent_at, time, joints in self._recent)
        self._recent = deque(shifted, self._recent.maxlen)
        self._motion, self._followed_until = motion, followed_until
        self.reached -= at
        self._open_stops(self._recent[-1].time if self._recent else -at)

    @property
    def _awaiting_outputs(self) -> _Stop | None:
        """The stop at which the robot stands, while an output that is due there has not been switched."""
        last = self._last
        return last if last and last.waits and self._outputs.next_time <= last.time + INSTANT else None

    def _open_stops(self, time: float) -> None:
        while len(self._unopened) and (stop := float(self._unopened[0])) <= time + LOOK_AHEAD:
            self._unopened = self._unopened[1:]
            joints = self._motion.state_at(stop).position
            waits = len(self._unopened) > 0 and not self._seen_in_passing(stop, joints)
            self._open.append(_Stop(stop, joints, self._dwell_at(stop), waits))

    def _dwell_at(self, stop: float) -> float:
        dwell = self._motion.dwell_at(stop + INSTANT)
        return dwell + INSTANT if dwell else 0.0

    def _seen_in_passing(self, stop: float, joints: Floats) -> bool:
        """A robot that follows exactly comes to the stop unaided. An output must still switch while it is there."""
        if not self._capabilities.follows_exactly or self._outputs.any_between(stop - INSTANT, stop + INSTANT):
            return False
        nearby = self._motion.sample([stop - TICK, stop + TICK])[0]
        return bool((np.abs(nearby - joints) <= _WELL_WITHIN * np.array(self._feedback.settle_tolerance)).all())

    def _dwelt_until(self, now: float) -> float:
        """The trajectory time that a dwell has run to, counted from the arrival; infinite once it is over."""
        last = self._last
        if last is None or (stood := now - last.arrived_at + INSTANT) >= last.dwell:
            return math.inf
        return last.time + stood

    def _has_arrived(self, stop: _Stop) -> bool:
        latest = self._feedback.latest
        if stop.commanded_at == math.inf or latest is None or latest.time == self._sampled_at:
            return False
        before, stop.error = stop.error, self._feedback.relative_error(stop.joints)
        if self._last and stop.time <= self._last.time + self._last.dwell + INSTANT:
            return stop.error <= 1  # it has stood there since
        # Before the lag has passed, a robot that is at the target may be yet to leave on a stroke that returns to it.
        in_time = latest.time >= stop.commanded_at + self._capabilities.lag - 1.5 * TICK
        return in_time and (stop.error <= _WELL_WITHIN or _CLOSING_IN * before <= stop.error <= 1)

    def _overdue(self, now: float) -> MotionError | None:
        """The trajectory's end is left to the execution, which also waits for the controller there."""
        stop = self._open[0] if self._open else None
        if stop is None or stop.time >= self._motion.duration or now <= stop.commanded_at + self._timeout:
            return None
        reference = f"a target, {self._timeout:g} s after the setpoints got there"
        if excess := self._feedback.out_of_position(stop.joints):
            return excess.error(ErrorCode.NOT_SETTLED, reference)
        return MotionError(ErrorCode.NOT_SETTLED, f"the robot did not come to rest at {reference}")

    def _locate(self, now: float) -> float:
        """The robot's trajectory time. Without fresh samples, it is not taken to have gone on."""
        latest = self._feedback.latest
        if latest is None or (sent := self._sent_at_place(min(now, latest.time + _MAX_SAMPLE_AGE))) is None:
            return -math.inf
        sent_at, times, _ = zip(*self._recent, strict=True)
        return float(np.interp(sent, sent_at, times, left=-math.inf))

    def _sent_at_place(self, now: float) -> float | None:
        """When the setpoints were where the robot is: its measured joints among them, carried on for their age."""
        latest = self._feedback.latest
        if latest is None or len(self._recent) < 2:
            return None
        sent_at, _, setpoints = map(np.array, zip(*self._recent, strict=True))
        shares, distances = project_onto_segments(setpoints, latest.joints)
        lags = latest.time - (sent_at[:-1] + shares * np.diff(sent_at))
        speed = np.linalg.norm(np.diff(setpoints, axis=0), axis=1).mean() / TICK + 1e-9
        best = int((distances + _TRUST_IN_LAG * speed * np.abs(lags - self._capabilities.lag)).argmin())
        if best == 0 and shares[0] == 0 and self._feedback.relative_error(setpoints[0]) > 1:
            return None  # it has fallen behind them all
        return float(now - max(lags[best], self._capabilities.lead))


def _stop_times(trajectory: Trajectory) -> tuple[bool, Floats]:
    """Whether it has a stop at its start, and the distinct times of the others. Its end counts as one."""
    times = EventTable.of(trajectory.events).only("stop").times
    at_start = bisect_right(times, INSTANT)
    inner = times[at_start : bisect_left(times, trajectory.duration - INSTANT)]
    end = np.array([trajectory.duration])
    return at_start > 0, np.concatenate([inner[np.diff(inner, prepend=0.0) > 0], end]) if len(inner) else end
