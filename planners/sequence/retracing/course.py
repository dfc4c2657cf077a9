"""Which time of the source a retracing has come to at each time of its own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arrays import Floats, arc_lengths
from motiond.models.trajectory import INSTANT, TICK, Trajectory
from motiond.planners.sequence.retracing.source import Span

_MAX_SAMPLES = 200_000  # of one leg
_REFINEMENTS = 3


class Course(NamedTuple):
    """(m,) `times` of the retracing, which never fall, and the source's at each."""

    times: Floats
    sources: Floats

    @classmethod
    def of(cls, source: Trajectory, begin: float, legs: Sequence[tuple[Trajectory, Span]]) -> "Course":
        """However a leg was slowed, it is as far along its span as it has travelled."""
        times, sources, delay = [np.zeros(1)], [np.array([begin])], 0.0
        for motion, span in legs:
            own, theirs = np.array([0.0, motion.duration]), np.array([span.first, span.last])
            if not span.stands and span.first != span.last:
                own, theirs = _matched(source, motion, span)
            times.append(delay + own)
            sources.append(theirs)
            delay += motion.duration
        return cls(np.concatenate(times), np.concatenate(sources))

    def ending_at(self, source_time: float) -> "Course":
        """At an earlier time of the same place. The dwells and waits there then lie ahead of the robot again."""
        return Course(np.append(self.times, self.times[-1]), np.append(self.sources, source_time))

    def source_time(self, time: float) -> float:
        return float(
            self.sources[-1] if time >= self.times[-1] - INSTANT else np.interp(time, self.times, self.sources)
        )

    def own_times(self, source_times: ArrayLike) -> Floats:
        """When it passes these. The course must have been cut to the legs that run along the source."""
        way = 1.0 if self.sources[0] <= self.sources[-1] else -1.0
        return np.asarray(np.interp(way * np.asarray(source_times, float), way * self.sources, self.times))

    def cut(self, begin: float, end: float) -> "Course":
        """Between two times at which legs meet."""
        rows = slice(self.times.searchsorted(begin), self.times.searchsorted(end, "right"))
        return Course(self.times[rows], self.sources[rows])


class Retracing(NamedTuple):
    """How a recovery's plan lies on that of the stopped job.

    Attributes:
        move_numbers: that job's moves, in the order in which it passes through them.
        safe_target: (n,) the joints beside the path at which a back-out ends, if its safe move blends.
    """

    course: Course
    move_numbers: list[int]
    is_back: bool
    safe_target: Floats | None


def _matched(source: Trajectory, motion: Trajectory, span: Span) -> tuple[Floats, Floats]:
    count = min(int(motion.duration / TICK) + 16, _MAX_SAMPLES)
    own, even = np.linspace(0.0, motion.duration, count), np.linspace(span.first, span.last, count)
    joints = motion.sample(own)[0]
    theirs = np.interp(_travel(joints), _travel(source.sample(even)[0]), even)
    low, high = span.bounds
    step = (high - low) / count
    for _ in range(_REFINEMENTS):  # chords are shorter than the curve
        there, speeds = source.sample(theirs)[:2]
        shifts = ((joints - there) * speeds).sum(axis=1) / ((speeds**2).sum(axis=1) + 1e-12)
        theirs = (theirs + shifts.clip(-step, step)).clip(low, high)
    theirs[[0, -1]] = span.first, span.last
    return own, (np.maximum if span.first < span.last else np.minimum).accumulate(theirs)


def _travel(joints: Floats) -> Floats:
    """From 0 to 1."""
    travel = arc_lengths(joints)
    return np.asarray(travel / max(travel[-1], 1e-300))
