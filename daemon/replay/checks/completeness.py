"""Whether a log has all of a job: the job itself, its plan and every tick."""

import numpy as np

from motiond.daemon.replay.reading.jobs import LoggedJob
from motiond.daemon.replay.reading.ticks import Ticks


class Completeness:
    """Attributes:
    missing: the first thing that the log has lost.
    """

    def __init__(self, job: LoggedJob) -> None:
        self._job = job
        self.last_tick: int | None = None
        self.missing: str | None = None
        if job.record.plan and not job.record.job:
            self.missing = "the log has its plan, but not the job itself"
        elif job.record.plan and job.duration is None:
            self.missing = "part of its plan is missing from the log, or damaged"

    def take(self, ticks: Ticks) -> Ticks | None:
        """Return the ticks before the first loss, which alone can be judged."""
        expected = self._next_tick + np.arange(len(ticks.number))
        self.last_tick = int(ticks.number[-1])
        if self.missing:
            return None
        jumps = np.flatnonzero(ticks.number != expected)
        if not len(jumps):
            return ticks
        row = int(jumps[0])
        self._miss(int(expected[row]), int(ticks.number[row]))
        return ticks.rows(slice(row)) if row else None

    def finish(self) -> None:
        end = self._job.outcome
        if end and end.tracking and end.tracking.ticks != self._next_tick and not self.missing:
            self._miss(self._next_tick, end.tracking.ticks)

    @property
    def _next_tick(self) -> int:
        return 0 if self.last_tick is None else self.last_tick + 1

    def _miss(self, expected: int, found: int) -> None:
        lost = f"ticks {expected} to {found - 1} are missing from the log"
        self.missing = lost if found > expected else f"tick {found} is out of order"
