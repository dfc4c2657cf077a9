"""How far along its trajectory the robot has really come, judged by its measured joints."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from motiond.daemon.streamer.feedback import FeedbackWatch
from motiond.daemon.streamer.switches import Switches
from motiond.drivers.interface import Capabilities
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.events import EventTable
from motiond.models.trajectory import TICK, Trajectory

_INSTANT = 1e-6  # s; events this close are at the same place
_WELL_WITHIN = 0.25  # of `settle_tolerance`; further off, a robot that is still closing in has not arrived
_CLOSING_IN = 0.9  # of the distance at the sample before
_TRUST_IN_LAG = 0.1  # weighs the declared lag against distance, where recent setpoints pass a place twice


@dataclass(slots=True)
class _Stop:
    time: float
    joints: Floats
    dwell: float
    waits: bool  # else the robot need only be seen there as it passes
    due: float = math.inf  # when the setpoints got there
    miss: float = math.inf  # of the latest sample, as a share of `settle_tolerance`
    arrived: float = math.inf  # when the robot was known to be there, with its outputs switched


class Arrivals:
    """For a driver that streams. The setpoints wait at each stop until the robot has been measured there,
    and the service has switched the stop's outputs.

    Attributes:
        reached: the trajectory time that the robot has passed. It is kept up only as far as stops and outputs need.
    """

    def __init__(
        self,
        trajectory: Trajectory,
        switches: Switches,
        capabilities: Capabilities,
        watch: FeedbackWatch,
        timeout: float,
    ) -> None:
        """`timeout` [s] is for the robot to follow setpoints that have stopped, its lag included."""
        self._trajectory, self._capabilities, self._watch, self._timeout = trajectory, capabilities, watch, timeout
        stops = np.unique(EventTable.of(trajectory.events).only("stop").times)
        self._later = deque(stops[(stops > _INSTANT) & (stops < trajectory.duration - _INSTANT)].tolist())
        self._later.append(trajectory.duration)
        self._open: deque[_Stop] = deque()  # those that the setpoints are near or past, and the robot is not
        self._last: _Stop | None = None  # that the robot arrived at
        self._switches = switches
        self._recent: deque[tuple[float, float, Floats]] = deque(maxlen=int(capabilities.max_lag / TICK) + 2)
        self._moved_at, self._sampled_at = math.inf, -math.inf
        self.reached = _INSTANT if len(stops) and stops[0] <= _INSTANT else -math.inf
        if switches.next_time <= self.reached:
            self._last = _Stop(0.0, trajectory.start, self._rest_after(0.0), waits=True)
        self._look_ahead(0.0)

    @property
    def finished(self) -> bool:
        return not (self._open or self._later)

    def wait_at(self, rate: float) -> float:
        """The trajectory time that the setpoints must not pass yet.

        They run into a dwell by the driver's lead, which the robot will stand for anyway once they go on.
        """
        credit = self._capabilities.lead * rate
        stop = self._switching or next((stop for stop in self._open if stop.waits), None)
        return stop.time + min(stop.dwell, credit) if stop else math.inf

    def rests(self, now: float) -> bool:
        """Whether the robot has caught up with setpoints that have stopped, or has run out of time to."""
        waited = now - self._moved_at
        due = waited >= self._capabilities.lag - TICK
        return due and (waited > self._timeout or self._watch.miss(self._recent[-1][2]) <= 1)

    def note(self, now: float, time: float, setpoint: Floats) -> MotionError | None:
        """Take this tick's setpoint and the latest feedback. A stop that is overdue is an error."""
        if not self._recent or time != self._recent[-1][1]:
            self._moved_at = now
        self._recent.append((now, time, setpoint))
        self._look_ahead(time)
        for stop in self._open:
            if time >= stop.time:
                stop.due = min(stop.due, now)
        if switching := self._switching:
            switching.arrived = now
        while self._open and self._open[0].time <= self._dwelt(now) and self._has_arrived(self._open[0]):
            self._last = self._open.popleft()
            self._last.arrived, self.reached = now, self._last.time + _INSTANT
        bound = min(self._open[0].time - _INSTANT if self._open else math.inf, self._dwelt(now))
        if self._switches.any_between(self.reached, min(time, bound)):
            self.reached = max(self.reached, min(self._locate(now), bound))
        self._sampled_at = self._watch.latest.time if self._watch.latest else -math.inf
        if self._open and self._open[0].time < self._trajectory.duration and now > self._open[0].due + self._timeout:
            distance = self._watch.distance_from(self._open[0].joints) or "the robot did not come to rest"
            message = f"{distance} from a target, {self._timeout:g} s after the setpoints got there"
            return MotionError(ErrorCode.NOT_SETTLED, message)
        return None

    @property
    def _switching(self) -> _Stop | None:
        """The stop at which the robot stands, while an output that is due there has not been switched."""
        last = self._last
        return last if last and last.waits and self._switches.next_time <= last.time + _INSTANT else None

    def _look_ahead(self, time: float) -> None:
        """Open the stops that the next setpoint could pass."""
        while self._later and self._later[0] <= time + 2 * TICK:
            stop = self._later.popleft()
            joints = self._trajectory.state_at(stop)[0]
            waits = bool(self._later) and not self._seen_in_passing(stop, joints)
            self._open.append(_Stop(stop, joints, self._rest_after(stop), waits))

    def _seen_in_passing(self, stop: float, joints: Floats) -> bool:
        """A robot that follows exactly comes to the stop unaided. An output must still switch while it is there."""
        if not self._capabilities.follows_exactly or self._switches.any_between(stop - _INSTANT, stop + _INSTANT):
            return False
        nearby = self._trajectory.sample([stop - TICK, stop + TICK])[0]
        return bool((np.abs(nearby - joints) <= _WELL_WITHIN * np.array(self._watch.settle_tolerance)).all())

    def _dwelt(self, now: float) -> float:
        """The trajectory time that a dwell has run to, counted from the arrival; infinite once it is over."""
        last = self._last
        if last is None or (stood := now - last.arrived + _INSTANT) >= last.dwell:
            return math.inf
        return last.time + stood

    def _has_arrived(self, stop: _Stop) -> bool:
        latest = self._watch.latest
        if stop.due == math.inf or latest is None or latest.time == self._sampled_at:
            return False
        before, stop.miss = stop.miss, self._watch.miss(stop.joints)
        if self._last and stop.time <= self._last.time + self._last.dwell + _INSTANT:
            return stop.miss <= 1  # it has stood there since
        # Before the lag has passed, a robot that is at the target may be yet to leave on a stroke that returns to it.
        in_time = latest.time >= stop.due + self._capabilities.lag - 1.5 * TICK
        return in_time and (stop.miss <= _WELL_WITHIN or _CLOSING_IN * before <= stop.miss <= 1)

    def _rest_after(self, time: float) -> float:
        knots, coefficients = self._trajectory.knot_times, self._trajectory.coefficients
        segment = int(np.searchsorted(knots, time + _INSTANT)) - 1
        while segment < len(coefficients) and not coefficients[segment, :, 1:].any():
            segment += 1
        return max(float(knots[segment]) - time, 0.0)

    def _locate(self, now: float) -> float:
        """Find the measured joints among the recent setpoints, and carry that on for the age of the measurement."""
        latest = self._watch.latest
        if latest is None or len(self._recent) < 2:
            return -math.inf
        sent, times, setpoints = map(np.array, zip(*self._recent, strict=True))
        steps, offsets = np.diff(setpoints, axis=0), latest.joints - setpoints[:-1]
        lengths = np.linalg.norm(steps, axis=1)
        shares = ((offsets * steps).sum(axis=1) / np.maximum(lengths**2, 1e-30)).clip(0, 1)
        distances = np.linalg.norm(offsets - shares[:, None] * steps, axis=1)
        lags = latest.time - (sent[:-1] + shares * np.diff(sent))
        speed = lengths.mean() / TICK + 1e-9
        best = int((distances + _TRUST_IN_LAG * speed * np.abs(lags - self._capabilities.lag)).argmin())
        if best == 0 and shares[0] == 0 and self._watch.miss(setpoints[0]) > 1:
            return -math.inf  # it has fallen behind them all
        return float(np.interp(now - max(lags[best], self._capabilities.lead), sent, times, left=-math.inf))
