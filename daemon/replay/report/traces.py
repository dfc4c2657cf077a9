"""What is drawn of a job's ticks. It is thinned as it comes, so a job of any length takes bounded memory."""

from collections import deque
from collections.abc import Callable

import numpy as np

from motiond.daemon.replay.analysis.tracking import THINNED_STEP, Samples
from motiond.daemon.replay.reading.ticks import Ticks
from motiond.models.arrays import Floats

DRAWN_ROWS = 4000


def keeping_peaks(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Half as many rows: of every four, each column keeps its lowest and its highest."""
    times, values = (np.pad(each, ((0, -len(each) % 4), (0, 0)), "edge") for each in (times, values))
    groups = values.reshape(-1, 4, values.shape[1])
    chosen = np.sort(np.stack([groups.argmin(axis=1), groups.argmax(axis=1)], axis=1), axis=1)
    rows = (chosen + 4 * np.arange(len(groups))[:, None, None]).reshape(-1, values.shape[1])
    return np.take_along_axis(times, rows, axis=0), np.take_along_axis(values, rows, axis=0)


def keeping_rows(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Every other row, and the last, for columns that mean something only together."""
    rows = np.unique([*range(0, len(times), 2), len(times) - 1])
    return times[rows], values[rows]


class Curves:
    """Columns of values over time.

    Attributes:
        times, values: (m, k) each. Thinning may give each column its own times.
        halvings: how often they were thinned.
    """

    def __init__(self, halve: Callable[[Floats, Floats], tuple[Floats, Floats]] = keeping_peaks) -> None:
        self.times = self.values = np.zeros((0, 0))
        self.halvings, self._halve = 0, halve

    def __bool__(self) -> bool:
        return bool(len(self.times))

    def add(self, times: Floats, values: Floats) -> None:
        if not len(times):
            return
        times = np.broadcast_to(times[:, None], values.shape)
        for _ in range(self.halvings):
            times, values = self._halve(times, values)
        if self:
            times, values = np.concatenate([self.times, times]), np.concatenate([self.values, values])
        while len(times) > DRAWN_ROWS:
            (times, values), self.halvings = self._halve(times, values), self.halvings + 1
        self.times, self.values = times, values


class Trace:
    """Joints are in rad and m.

    Attributes:
        errors: the columns of `Samples.errors`, one kind after the other.
        timing: the lateness and the rate of each tick.
        gaps: the times of the samples that came after a silence, as many as can be drawn.
        rests: likewise, of the ticks that end a stretch of a hold which the log left out.
    """

    def __init__(self) -> None:
        self.commanded, self.measured, self.errors, self.timing = Curves(), Curves(), Curves(), Curves()
        self.commanded_path, self.measured_path = Curves(keeping_rows), Curves(keeping_rows)
        self.gaps: deque[float] = deque(maxlen=DRAWN_ROWS)
        self.rests: deque[float] = deque(maxlen=DRAWN_ROWS)
        self.began = self.ended = self.last_s = 0.0
        self.count = 0

    def take(self, ticks: Ticks) -> None:
        steps = np.diff(ticks.time, prepend=self.ended if self.count else ticks.time[0])
        self.rests += ticks.time[(steps > THINNED_STEP) & (ticks.late < THINNED_STEP / 2)].tolist()
        self.began, self.ended = self.began if self.count else float(ticks.time[0]), float(ticks.time[-1])
        self.count += len(ticks.time)
        self.timing.add(ticks.time, np.column_stack([ticks.late, ticks.rate]))
        if len((setpoints := ticks.commanded).time):
            self.last_s = float(setpoints.s[-1])
            self.commanded.add(setpoints.time, setpoints.cmd)
            self.commanded_path.add(setpoints.time, setpoints.cmd)

    def take_samples(self, samples: Samples) -> None:
        self.measured.add(samples.times, samples.joints)
        self.measured_path.add(samples.times, samples.joints)
        self.errors.add(samples.times, samples.errors.reshape(-1, len(samples.times)).T)
        self.gaps += samples.after_gaps.tolist()
