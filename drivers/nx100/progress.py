"""How far the controller has come along a course, from polled positions, and the clock that the streamer follows.

The clock runs at the planned pace, so that an arm which is late shows as tracking error. It slows to half pace only
once the arm is well behind, and hurries only a little. An arm that stalls or races thus leaves the setpoints behind
and trips the following error, while the few percent by which any controller misses its speeds do not add up to one.

Outputs switch by that clock, so it is not shown past an output at a stop until the arm has been seen to get there.
"""

import math
import threading
from collections import deque
from collections.abc import Iterable

import numpy as np

from motiond.drivers.nx100.course import Course
from motiond.models.arrays import Floats
from motiond.models.trajectory import Event

_PATIENCE = 0.25  # s that the arm may be late before the clock yields
_HURRY = 1.3  # times the planned pace
_HEAD_START = 0.5  # s by which the arm may be early besides
_AT_STOP = 0.005  # degrees by which a standing arm may read short of its point
_SAME_TIME = 1e-6  # s


class Progress:
    """
    Attributes:
        reached: the trajectory time of the last position; it never skips a part of the path.
        off_path: degrees between the last position and the path there.
        shown: the clock for the streamer.
    """

    def __init__(self, course: Course, pulses_per_degree: Floats, allowance: float, events: Iterable[Event]) -> None:
        self._times, self._scale = course.times, pulses_per_degree
        self._points = course.pulses / pulses_per_degree
        self.allowance = allowance  # degrees
        self.duration = float(course.times[-1])
        self.reached = self.clock = self.shown = self.off_path = 0.0
        self._stops, stop_times = course.stops, course.times[course.stops]
        switches = (event.time for event in events if event.kind in ("on", "off"))
        self._gates = deque(sorted(at - _SAME_TIME for at in switches if (abs(stop_times - at) < _SAME_TIME).any()))
        self._lock = threading.Lock()
        self._rate = self._pace = self._ceiling = self._fastest = self._then = 0.0

    def run(self, now: float, rate: float) -> None:
        with self._lock:
            self._rate = self._pace = rate
            self._then, self._fastest = now, self.reached + _HEAD_START * rate

    def allow(self, time: float) -> None:
        """The controller has the path up to this time."""
        self._ceiling = min(time, math.nextafter(self.duration, 0))

    def wait(self) -> None:
        """The controller brakes or stands, so from now on only positions move the clock."""
        with self._lock:
            self._rate = self._pace = 0.0

    def rest(self, finished: bool = False) -> None:
        with self._lock:
            self._rate = self._pace = 0.0
            self.reached = self.duration if finished else self.reached
            self.clock = self.duration if finished else min(self.reached, self._ceiling)
            self.shown = min(self.shown, self.clock)

    def advance(self, now: float) -> bool:
        """Move the clock on, and say whether the shown one has just been let past an output."""
        with self._lock:
            passed, self._then = max(now - self._then, 0.0), max(now, self._then)
            self._fastest += passed * self._rate * _HURRY
            wanted = max(self.clock + passed * self._pace, min(self.reached, self._fastest if self._rate else math.inf))
            self.clock = max(self.clock, min(wanted, self._ceiling))
            gates = len(self._gates)
            while self._gates and self._gates[0] < self.reached:
                self._gates.popleft()
            self.shown = min(self.clock, self._gates[0]) if self._gates else self.clock
            return len(self._gates) < gates

    def locate(self, pulses: list[int]) -> None:
        times, here = self._times, pulses / self._scale
        if len(times) == 1:
            self.off_path = math.dist(here, self._points[0])
            return
        first = min(int(np.searchsorted(times, self.reached, "right")), len(times) - 1) - 1
        last = min(int(np.searchsorted(times, max(self.reached, self.clock) + 1.0)), len(times) - 1)
        begins, spans = times[first:last], np.diff(times[first : last + 1])
        starts, chords = self._points[first:last], np.diff(self._points[first : last + 1], axis=0)
        lengths = (chords * chords).sum(axis=1)
        along = ((here - starts) * chords).sum(axis=1) / np.maximum(lengths, 1e-30)
        along = np.where(lengths > 0, along, (self.clock - begins) / spans)  # only time tells how far a pause is
        along = np.clip(along, np.maximum((self.reached - begins) / spans, 0), 1)
        distance = np.linalg.norm(starts + along[:, None] * chords - here, axis=1)
        # Where a path comes by twice, take the earlier pass.
        nearest = np.append(distance[:-1] <= distance[1:], True) & (distance <= distance.min() + self.allowance)
        index = int(nearest.argmax())
        end = first + index + 1
        # A few pulses short of a stop, the arm would otherwise seem not to have begun its dwell.
        arrived = self._stops[end] and self.clock >= times[end] and math.dist(here, self._points[end]) < _AT_STOP
        with self._lock:
            self.reached = float(times[end] if arrived else begins[index] + along[index] * spans[index])
            self.off_path = float(distance[index])
            self._pace = self._rate / 2 if self.clock - self.reached > _PATIENCE * self._rate else self._rate
