"""Writes all but ticks to the run log, and keeps the latest events of the history that they tell."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from motiond.daemon.history.latest import LatestEvents
from motiond.daemon.history.narrator import Narrator, wall_time
from motiond.daemon.runlog.records import Entry, EventRecord
from motiond.daemon.runlog.writer import RunLog
from motiond.daemon.status.events import Event, EventsView, Kind
from motiond.models.errors import MotionError

KEPT_EVENTS = 500  # routine ones, and as many others
EARLIER_WAIT = 1.0  # s for which a request waits while the earlier logs are read

ReadEarlier = Callable[[Path, int], Awaitable[list[Event]]]


class EventLog:
    """Each file begins with what still stands from the file before, so that it tells its own time by itself."""

    def __init__(self, run_log: RunLog) -> None:
        self._run_log = run_log
        self._latest = LatestEvents(KEPT_EVENTS)
        self._narrator = Narrator(self._keep)
        self._edition = secrets.token_hex(4)  # of the events' numbers, so that no other daemon's cursor fits
        self._standing: dict[str, EventRecord] = {}
        self._lost = 0
        self._first_file: Path | None = None
        self._began = wall_time(time.time())  # as the first event has it
        self._earlier: asyncio.Task[None] | None = None

    def write(self, record: Entry, size: int = 0) -> Path:
        """As `RunLog.write`."""
        self.current_file()
        self._narrator.take(record)
        return self._run_log.write(record, size)

    def write_change(self, subject: str, record: EventRecord, stands: bool) -> None:
        """If it `stands`, later files repeat it until the next change of its subject."""
        self.write(record)
        self._standing.pop(subject, None)
        if stands:
            self._standing[subject] = record

    def current_file(self) -> Path:
        """The one that the next record goes to."""
        log = self._run_log
        if log.path:
            return log.path
        path, now = log.begin_file(), time.monotonic()
        self._first_file = self._first_file or path
        self._narrator.begin(log.header, follows_on=True)
        if self._lost != log.lost:
            self._lost = log.lost
            text = f"Missing from the history: {log.lost} records have not reached the disk since the daemon started"
            self.write(EventRecord(now, Kind.MISSING, text))
        for record in self._standing.values():
            then = replace(record, tick=None, rate=None, job=None, move=None)
            log.write(replace(then, time=now, standing=True, repeated=True))
        return path

    async def latest(self, after: str, limit: int, routine: bool, read_earlier: ReadEarlier | None) -> EventsView:
        """The first request that can `read_earlier` has the logs from before the start read."""
        if self._earlier is None and read_earlier and self._first_file:
            self._earlier = asyncio.create_task(self._add_earlier(read_earlier, self._first_file))
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(self._earlier), EARLIER_WAIT)
        latest, (edition, _, digits) = self._latest, after.partition("-")
        known = edition == self._edition and digits.isascii() and digits.isdigit() and len(digits) < 19
        continues = known and int(digits) <= latest.count and latest.is_whole_after(int(digits), routine)
        events = latest.after(int(digits) if continues else 0, routine)
        return EventsView(events[-limit:], f"{self._edition}-{latest.count}", continues and len(events) <= limit)

    def _keep(self, event: Event) -> None:
        self._began = self._began if self._latest.count else event.time
        self._latest.add(event)

    async def _add_earlier(self, read_earlier: ReadEarlier, first_file: Path) -> None:
        try:
            earlier = await read_earlier(first_file, KEPT_EVENTS)
        except MotionError as error:
            earlier = [Event(self._began, Kind.MISSING, "trouble", f"Missing from the history: {error}")]
        for event in earlier:
            if event.kind == Kind.MISSING:
                event.ends = event.ends or self._began
        if earlier:
            self._latest = LatestEvents(KEPT_EVENTS, [*earlier, *self._latest.after()])
            self._edition = secrets.token_hex(4)
