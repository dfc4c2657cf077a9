"""Jobs that have no record of their own, since they were still waiting when the daemon died or the logs end."""

from motiond.daemon.cell.loading import Cell
from motiond.daemon.replay.reading.jobs import LoggedJob
from motiond.daemon.runlog.reader import LogReader
from motiond.daemon.runlog.records import Entry, EventRecord, JobRecord, OutcomeRecord
from motiond.daemon.status.events import Kind


class UnstartedJobs:
    def __init__(self) -> None:
        self._waiting: dict[str, LoggedJob] = {}
        self._told: set[str] = set()  # the jobs with no outcome that need no stand-in

    def take(self, record: Entry, log: LogReader, cell: Cell) -> list[LoggedJob]:
        """Return the job that the record shows to have been cut off, unless it is known already."""
        match record:
            case JobRecord():
                self._waiting.pop(record.id, None)
                self._told.add(record.id)
            case OutcomeRecord():
                self._told.discard(record.id)
            case EventRecord(kind=Kind.JOB_QUEUED | Kind.INTERRUPTED, job=str(name)) if name not in self._told:
                stand_in = JobRecord(name, record.source or "", record.received or record.time)
                is_earlier = record.kind == Kind.INTERRUPTED and name not in self._waiting
                self._waiting[name] = LoggedJob(log.path, log.header, cell, stand_in, began_earlier=is_earlier)
                if record.kind == Kind.INTERRUPTED:
                    return [self._waiting.pop(name)]
        return []

    def rest(self) -> list[LoggedJob]:
        """Those that still wait."""
        waiting, self._waiting = self._waiting, {}
        self._told.update(waiting)
        return list(waiting.values())
