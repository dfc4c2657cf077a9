"""Repeats of one job: the mean and spread of its tracking figures, and how they move from day to day."""

import math
from collections import OrderedDict
from datetime import date

from msgspec import Struct, field

from motiond.daemon.replay.analysis.summary import JobSummary
from motiond.daemon.status.outcomes import Outcome

MAX_GROUPS = 1000  # where targets come from a camera, no job repeats; the least recent groups are then dropped


class Spread(Struct, gc=False):
    """A running mean and sample standard deviation."""

    count: int = 0
    mean: float = 0.0
    deviation: float = 0.0

    def add(self, value: float | None) -> None:
        if value is not None:
            squares, step = self.deviation**2 * (self.count - 1), value - self.mean
            self.count += 1
            self.mean += step / self.count
            self.deviation = math.sqrt((squares + step * (value - self.mean)) / max(self.count - 1, 1))


class Figures(Struct):
    """In s and mm; the errors are the tool's peaks."""

    lag: Spread = field(default_factory=Spread)
    duration_error: Spread = field(default_factory=Spread)
    total_error: Spread = field(default_factory=Spread)
    path_error: Spread = field(default_factory=Spread)
    error_without_lag: Spread = field(default_factory=Spread)


class Repeat(Struct):
    group: str
    example: str  # the id of its first job
    overall: Figures = field(default_factory=Figures)
    days: dict[date, Figures] = field(default_factory=dict)  # in UTC

    @property
    def count(self) -> int:
        return self.overall.total_error.count


class Repeats:
    """Only jobs that were done count: one that was stopped is not the same motion."""

    def __init__(self) -> None:
        self._groups: OrderedDict[str, Repeat] = OrderedDict()

    def add(self, job: JobSummary) -> None:
        tracking = job.tracking
        if not (job.group and tracking and job.outcome is Outcome.DONE):
            return
        repeat = self._groups.pop(job.group, None) or Repeat(job.group, job.id)
        if len(self._groups) >= MAX_GROUPS:
            oldest = next(iter(self._groups))
            del self._groups[next((key for key, group in self._groups.items() if group.count == 1), oldest)]
        self._groups[job.group] = repeat
        for figures in (repeat.overall, repeat.days.setdefault(job.received.date(), Figures())):
            figures.lag.add(tracking.lag)
            figures.duration_error.add(tracking.duration_error)
            figures.total_error.add(tracking.total.tool_peak)
            figures.error_without_lag.add(tracking.without_lag.tool_peak)
            figures.path_error.add(tracking.path.tool_peak)

    def result(self) -> list[Repeat]:
        """The jobs that ran more than once, the most frequent first."""
        return sorted((group for group in self._groups.values() if group.count > 1), key=lambda group: -group.count)
