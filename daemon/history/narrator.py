"""Turns the records of run logs into events: the daemon's as it writes them, and a reader's as it reads them."""

from collections.abc import Callable
from datetime import UTC, datetime

from motiond.daemon.history.old_formats import OldFormat
from motiond.daemon.runlog.records import FIRST_WITH_HISTORY, CellRecord, Entry, EventRecord, JobRecord, OutcomeRecord
from motiond.daemon.status.events import Event, Kind, Severity
from motiond.daemon.status.outcomes import Outcome

_OF_THE_PLAN = {"move", "on", "off", "wait", "gate", "carry"}  # where the setpoints are, and not what the cell did
_ROUTINE = {Kind.JOB_QUEUED, Kind.JOB_START, Kind.INPUT, Kind.OUTPUT, Kind.WAITING, Kind.CARRIED}
_TROUBLE = {Kind.FAULT, Kind.TURNED_AWAY, Kind.MISSING}
_ENDINGS: dict[Outcome, tuple[str, Severity]] = {
    Outcome.DONE: ("is done", "routine"),
    Outcome.REFUSED: ("was refused", "trouble"),
    Outcome.ABORTED: ("was aborted", "notice"),
    Outcome.FAULTED: ("faulted", "trouble"),
    Outcome.UNKNOWN: ("was cut off", "trouble"),
}
_LATEST = 2.0**36  # s; a damaged log may hold any time


def wall_time(unix: float) -> datetime:
    return datetime.fromtimestamp(round(min(max(unix, 0.0), _LATEST), 3), UTC)


class Narrator:
    def __init__(self, tell: Callable[[Event], object]) -> None:
        self._tell = tell
        self._offset, self._follows_on = 0.0, False
        self._old: OldFormat | None = None

    def begin(self, header: CellRecord, follows_on: bool) -> None:
        """A new file begins. If it `follows_on` from the last, what it repeats of that one is not told again."""
        self._offset, self._follows_on = header.clock_offset, follows_on
        earlier = self._old if follows_on else None
        self._old = OldFormat(header, earlier) if header.format < FIRST_WITH_HISTORY else None

    def take(self, record: Entry) -> None:
        for each in self._old.translate(record) if self._old else [record]:
            match each:
                case EventRecord() if each.kind not in _OF_THE_PLAN and not (each.repeated and self._follows_on):
                    self._tell(self._event(each))
                case JobRecord() if each.started is not None:
                    self._tell(self._job_start(each, each.started))
                case OutcomeRecord():
                    self._tell(self._job_end(each))

    def _event(self, record: EventRecord) -> Event:
        kind, text = record.kind, record.message
        if kind == Kind.INTERRUPTED:
            return self._job_end(OutcomeRecord(record.job or "", record.time, Outcome.UNKNOWN, record.error))
        if not text[:1].isupper():  # no sentence, but the detail of its kind
            text = f"{kind.replace('_', ' ').capitalize()}: {text}"
        severity: Severity = "routine" if kind in _ROUTINE else "trouble" if kind in _TROUBLE else "notice"
        event = Event(self._at(record.time), kind, severity, text, record.job, record.move, record.source)
        event.error, event.name, event.on, event.percent = record.error, record.name, record.on, record.percent
        event.standing = record.standing
        return event

    def _job_start(self, record: JobRecord, time: float) -> Event:
        text = f"Job {record.id} started"
        if record.program is not None:
            text += f", with program {record.program}"
        if record.plan and (splice := record.plan.took_over):
            text += f", {'blending on' if splice.blends else 'taking over'} from job {splice.job}"
        return Event(self._at(time), Kind.JOB_START, "routine", text, record.id, source=record.source)

    def _job_end(self, record: OutcomeRecord) -> Event:
        ending, severity = _ENDINGS[record.outcome]
        text = f"Job {record.id} {ending}" + (f": {record.error.message}" if record.error else "")
        event = Event(self._at(record.time), Kind.JOB_END, severity, text, record.id)
        event.outcome, event.error = record.outcome, record.error
        if record.outcome is Outcome.ABORTED and record.handed_over:  # as its client meant it to be
            event.severity = "routine"
        return event

    def _at(self, monotonic: float) -> datetime:
        return wall_time(monotonic + self._offset)
