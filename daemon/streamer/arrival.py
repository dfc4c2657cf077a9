"""How far along its trajectory the robot has really come, judged by its measured joints."""

import math
from collections import deque

import numpy as np

from motiond.daemon.streamer.feedback import FeedbackWatch
from motiond.drivers.interface import Capabilities
from motiond.models.arrays import Floats
from motiond.models.events import EventTable
from motiond.models.trajectory import TICK, Trajectory

_INSTANT = 1e-6  # s; events this close are at the same place
_TRUST_IN_LAG = 0.1  # weighs the declared lag against distance, where recent setpoints pass a place twice


class Arrivals:
    """For a driver that streams. The setpoints wait at each stop until the robot has been measured there.

    Attributes:
        reached: the trajectory time that the robot has passed. It is kept up only as far as stops and outputs need.
    """

    def __init__(self, trajectory: Trajectory, capabilities: Capabilities, watch: FeedbackWatch) -> None:
        self._trajectory, self._watch = trajectory, watch
        self._lag, self._lead = capabilities.lag, capabilities.lead
        events = EventTable.of(trajectory.events)
        stops = np.unique(events.only("stop").times)
        self._stops = deque(stops[(stops > _INSTANT) & (stops < trajectory.duration - _INSTANT)].tolist())
        self._stops.append(trajectory.duration)
        self._switches = events.only("on", "off")
        self._recent: deque[tuple[float, float, Floats]] = deque(maxlen=int(capabilities.max_lag / TICK) + 2)
        self.reached = _INSTANT if len(stops) and stops[0] <= _INSTANT else -math.inf
        self._head_for_next_stop()

    def wait_at(self, rate: float) -> float:
        """The trajectory time that the setpoints must not pass yet.

        They run into a dwell by the driver's lead, which the robot will stand for anyway once they go on.
        """
        return self._stop + min(self._dwell, self._lead * rate) if self._stops else math.inf

    @property
    def finished(self) -> bool:
        return self._stop == math.inf

    def note(self, now: float, time: float, setpoint: Floats) -> None:
        """Take this tick's setpoint, and look at the latest feedback."""
        self._recent.append((now, time, setpoint))
        if self._switches and self._switches.times[0] <= self.reached:
            self._switches = self._switches.split(self.reached)[1]
        if self._switches and self._switches.times[0] <= min(time, self._stop - _INSTANT):
            self.reached = max(self.reached, min(self._locate(now), self._stop - _INSTANT))
        if time >= self._stop:
            self.due_since = min(self.due_since, now)
            if self._has_arrived():
                self.reached = self._stop + _INSTANT
                self._head_for_next_stop()

    def _head_for_next_stop(self) -> None:
        self.due_since = math.inf  # when the setpoints got there
        self._stop = self._stops.popleft() if self._stops else math.inf
        if not self.finished:
            self.target = self._trajectory.state_at(self._stop)[0]
            self._dwell = self._rest_after(self._stop)

    def _has_arrived(self) -> bool:
        # Before the lag has passed, a robot that is at the target may be yet to leave on a stroke that returns to it.
        latest = self._watch.latest
        recent = latest is not None and latest.time >= self.due_since + self._lag - TICK / 2
        return recent and self._watch.distance_from(self.target) is None

    def _rest_after(self, time: float) -> float:
        knots, coefficients = self._trajectory.knot_times, self._trajectory.coefficients
        segment = int(np.searchsorted(knots, time + _INSTANT)) - 1
        while 0 <= segment < len(coefficients) and not coefficients[segment, :, 1:].any():
            segment += 1
        return max(float(knots[max(segment, 0)]) - time, 0.0)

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
        best = int((distances + _TRUST_IN_LAG * speed * np.abs(lags - self._lag)).argmin())
        if best == 0 and shares[0] == 0 and self._watch.distance_from(setpoints[0]):
            return -math.inf  # it has fallen behind them all
        return float(np.interp(now - max(lags[best], self._lead), sent, times, left=-math.inf))
