"""The motion that is retraced, cut at its rests. All times here are its own."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.events import EventTable
from motiond.models.trajectory import INSTANT, Trajectory
from motiond.planners.sequence.legs import MoveTimes

_AT_REST_WITHIN = 2e-4  # rad or m; what is left of a leg is not timed by itself if it is shorter


class Span(NamedTuple):
    """From `first` to `last`, which is the earlier on the way back. No rest lies between them."""

    first: float
    last: float
    stands: bool

    @property
    def bounds(self) -> tuple[float, float]:
        return min(self.first, self.last), max(self.first, self.last)


class Source:
    """Attributes:
    times: one for each move.
    """

    def __init__(self, motion: Trajectory, times: Sequence[MoveTimes]) -> None:
        self.motion, self.times = motion, times
        knots, events = motion.knot_times, EventTable.of(motion.events)
        stands = np.abs(motion.coefficients[:, :, 1:]).sum(axis=(1, 2)) == 0
        is_edge = np.diff(np.concatenate([[-1], stands, [-1]])) != 0
        is_edge[self._knots_at(events.only("stop").times)] = True
        waits = self._knots_at(events.only("wait").times)
        is_edge[waits[np.append(stands, False)[waits]]] = True  # the pause after a wait is no part of a dwell before
        edges = np.flatnonzero(is_edge).tolist()
        self._spans = [
            Span(float(knots[one]), float(knots[other]), bool(stands[one])) for one, other in pairwise(edges)
        ]

    def span_at(self, time: float) -> Span | None:
        """At a rest, the one that begins there; None at the end."""
        return next((span for span in self._spans if time < span.last - INSTANT), None)

    def is_edge(self, time: float) -> bool:
        return any(abs(edge - time) < 1e-9 for span in self._spans for edge in span.bounds)

    def snapped(self, time: float) -> float:
        """The rest that the robot has as good as reached, or not yet left, at that time; or else the time itself."""
        if (span := self.span_at(time)) is None:
            return self.motion.duration
        for rest in sorted((span.first, span.last), key=lambda rest: abs(rest - time)):
            if np.ptp(self.motion.sample(np.linspace(time, rest, 17))[0], axis=0).max() < _AT_REST_WITHIN:
                return rest
        return time

    def between(self, begin: float, end: float) -> Iterator[Span]:
        """In the order in which they are run. On the way back, the robot does not dwell."""
        low, high = sorted((begin, end))
        for span in self._spans if begin <= end else reversed(self._spans):
            first, last = max(span.first, low), min(span.last, high)
            if last - first < INSTANT:
                continue
            if begin <= end:
                yield Span(first, last, span.stands)
            elif not span.stands:
                yield Span(last, first, stands=False)

    def stands_between(self, time: float, other: float) -> bool:
        return all(span.stands for span in self.between(min(time, other), max(time, other)))

    def _knots_at(self, times: Floats) -> NDArray[np.intp]:
        knots = self.motion.knot_times
        return np.asarray(knots.searchsorted(times - 1e-9).clip(0, len(knots) - 1))
