"""Several log files as one stream of jobs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from motiond.daemon.history.series import LogSeries
from motiond.daemon.replay.reading.jobs import JobReader, LoggedJob, Predecessor
from motiond.daemon.replay.reading.ticks import Ticks
from motiond.daemon.replay.reading.unstarted import UnstartedJobs
from motiond.daemon.runlog.reader import LogReader
from motiond.daemon.runlog.records import Entry
from motiond.models.errors import ErrorCode, MotionError


class Logs(LogSeries):
    """Several files as one stream of (job, ticks), with (job, None) at each job's end.

    Attributes:
        ids: of the only jobs that are asked for, or empty.
    """

    def __init__(
        self,
        paths: Path | Sequence[Path],
        wanted: Callable[[LoggedJob], bool] = lambda _: True,
        ids: Sequence[str] | None = None,
        since: datetime | None = None,
    ) -> None:
        """Only the jobs that are `wanted` are given and, with `ids`, only those, all of which must be found.

        With both `ids` and `since`, nothing is read beyond the next job that starts after those.
        """
        super().__init__([paths] if isinstance(paths, Path) else paths, since)
        self.ids = set(ids or ())
        self._last_ran: Predecessor | None = None
        self._passing: list[LoggedJob] = []
        self._unstarted = UnstartedJobs()
        self._wanted, self._unended = wanted, set(self.ids)

    def __iter__(self) -> Iterator[tuple[LoggedJob, Ticks | None]]:
        for job, ticks in self.walk(self._read):
            if self.since and self.ids and not self._unended and job.record.plan:
                return
            yield from self._selected([(job, ticks)])
        yield from self._selected((job, None) for job in [*self._passing, *self._unstarted.rest()])
        if self._unended:
            message = f"the logs hold no job {min(self._unended)!r}; `motiond runs` lists their jobs"
            raise MotionError(ErrorCode.UNKNOWN_NAME, "; ".join([message, *self.flaws[:1]]))

    def _read(self, log: LogReader) -> Iterator[tuple[LoggedJob, Ticks | None]]:
        def on_record(record: Entry) -> list[LoggedJob]:
            self.narrator.take(record)
            return self._unstarted.take(record, log, reader.cell)

        reader, self._passing = JobReader(log, self._last_ran, self._passing, on_record), []
        yield from reader
        self._last_ran, self._passing = reader.last_ran, reader.passing
        if not (log.closed or log.in_use):
            yield from ((job, None) for job in self._unstarted.rest())
        if reader.orphans and not self.since:
            self.miss(f"{log.path} has lost the record of a job, and holds {reader.orphans} records without one")

    def _selected(self, found: Iterable[tuple[LoggedJob, Ticks | None]]) -> Iterator[tuple[LoggedJob, Ticks | None]]:
        for job, ticks in found:
            since, until = self.period
            in_period = (since is None or job.received >= since) and (until is None or job.received < until)
            if in_period and (not self.ids or job.record.id in self.ids) and self._wanted(job):
                if ticks is None:
                    self._unended.discard(job.record.id)
                yield job, ticks
