"""The events of each job, and the few that led up to it and followed it."""

from collections import deque
from dataclasses import dataclass, field

from motiond.daemon.history.latest import LatestEvents
from motiond.daemon.status.events import Event, Kind
from motiond.daemon.status.outcomes import Outcome

OWN_EVENTS = 60  # routine ones, and as many others
NEIGHBOURS = 5
MARKED_KINDS = (Kind.HOLD, Kind.RESUME, Kind.WAITING)
MAX_MARKS = 2000
ENDED_JOBS = 100  # a job's last event comes before its replay ends, but not long before


@dataclass
class Story:
    before: list[Event] = field(default_factory=list)
    own: LatestEvents = field(default_factory=lambda: LatestEvents(OWN_EVENTS))
    after: list[Event] = field(default_factory=list)  # until the next job starts
    marks: list[Event] = field(default_factory=list)  # the first of its holds and waits, which its charts show

    def add(self, event: Event) -> None:
        self.own.add(event)
        if event.kind in MARKED_KINDS and len(self.marks) < MAX_MARKS:
            self.marks.append(event)


class Stories:
    def __init__(self) -> None:
        self._open: dict[str | None, Story] = {}
        self._ended: dict[str | None, Story] = {}
        self._recent: deque[Event] = deque(maxlen=NEIGHBOURS)
        self._latest: Story | None = None  # of the last job that started or ended

    def hear(self, event: Event) -> None:
        if event.job is None:
            if self._latest and len(self._latest.after) < NEIGHBOURS:
                self._latest.after.append(event)
        elif event.outcome is Outcome.UNKNOWN:  # it is told at the next start, after much else
            self._ended[event.job] = self._open.pop(event.job, Story(list(self._recent)))
            self._ended[event.job].after.append(event)
        else:
            if event.job not in self._open:
                self._open[event.job] = Story(list(self._recent))
            (story := self._open[event.job]).add(event)
            if event.kind in (Kind.JOB_START, Kind.JOB_END):
                self._latest = story
            if event.kind == Kind.JOB_END:
                self._ended[event.job] = self._open.pop(event.job)
        if len(self._ended) > ENDED_JOBS:
            del self._ended[next(iter(self._ended))]
        self._recent.append(event)

    def of(self, job: str) -> Story:
        """It may still grow."""
        return self._ended.pop(job, None) or self._open.setdefault(job, Story(list(self._recent)))
