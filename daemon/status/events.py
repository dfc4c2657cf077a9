"""The cell's history as clients are told it: one event for each thing that happened."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from motiond.daemon.status.outcomes import Outcome, Problem

Severity = Literal["routine", "notice", "trouble"]


class Kind(StrEnum):
    """Those that motiond's own readers go by. An event may have another kind, such as `reload`."""

    DAEMON_START = "daemon_start"
    READY = "ready"
    DAEMON_STOP = "daemon_stop"
    JOB_QUEUED = "job_queued"
    JOB_START = "job_start"
    JOB_END = "job_end"
    INTERRUPTED = "interrupted"  # only in the log; it is told as the end of a job
    TURNED_AWAY = "turned_away"
    FAULT = "fault"
    RESET = "reset"
    HOLD = "hold"
    RESUME = "resume"
    OVERRIDE = "override"
    ENABLE = "enable"
    ABORT_BIT = "abort_bit"
    ABORT = "abort"
    INPUT = "input"
    OUTPUT = "output"
    WAITING = "waiting"
    CARRIED = "carried"
    MISSING = "missing"
    OLD_LOG = "old_log"


class Event(Struct, omit_defaults=True):
    """A field that does not apply is left out."""

    time: datetime  # when it happened
    kind: str
    severity: Severity
    text: str  # a sentence that stands alone
    job: str | None = None  # the one that it is about, or that was running
    move: int | None = None  # the number of the one that was running, from 1
    source: str | None = None  # who ordered or reported it
    outcome: Outcome | None = None
    error: Problem | None = None
    name: str | None = None  # of the input, the output or the hold
    on: bool | None = None
    percent: int | None = None  # of an override
    ends: datetime | None = None  # where the history goes on, after something that is missing
    standing: bool = False  # it began earlier, and still held when the daemon or the log began

    def is_within(self, since: datetime | None, until: datetime | None) -> bool:
        """What is missing counts up to `ends`."""
        return (since is None or (self.ends or self.time) >= since) and (until is None or self.time < until)


class EventsView(Struct):
    events: list[Event]  # oldest first
    cursor: str  # for the next request's `after`
    continues: bool  # these follow on from `after`; or else they are the latest, and replace what the client has


def place_of(event: Event) -> str:
    """The job and move in which it happened, unless its text names them."""
    if event.job is None or event.kind in (Kind.JOB_QUEUED, Kind.JOB_START, Kind.JOB_END):
        return ""
    return f"job {event.job}" + (f", move {event.move}" if event.move else "")


def event_text(event: Event) -> str:
    """With its error's code and its place."""
    code = f" [{event.error.code} {event.error.name}]" if event.error else ""
    return event.text + code + (f" ({place})" if (place := place_of(event)) else "")
