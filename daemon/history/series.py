"""Run logs as one history, with an event wherever part of it is missing."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TypeVar

from motiond.daemon.history.narrator import Narrator, wall_time
from motiond.daemon.history.shift import CUT_SHORT
from motiond.daemon.runlog.reader import LogReader, log_files
from motiond.daemon.runlog.records import CellRecord
from motiond.daemon.runlog.writer import began_at, number_of
from motiond.daemon.status.events import Event, Kind
from motiond.models.errors import MotionError

_NEVER = wall_time(0.0)  # stands in for a time that is not known yet
_NAME_STEP = timedelta(seconds=1)
_ROUNDING = 0.001  # s by which an event's time may be later than its record's
_Item = TypeVar("_Item")


class LogSeries:
    """One bad file among several does not hide the others.

    Attributes:
        listeners: are told each event, in the order of the logs.
        followed_by: a log that comes after `files`, and is not to be read.
        period: the first and the last time of interest, either of which may be None.
        header: that of the latest file.
        cells: the robot and the driver of each file so far, each pair once.
        skips_files: a log is missing between two that were named.
        flaws: what could not be read, or is missing from a folder.
        gaps: what else the history lacks: the end of a file, or a file that was not named.
        closed: every file had its proper end.
        in_use: a daemon is still writing the latest file.
    """

    def __init__(self, paths: Sequence[Path], since: datetime | None = None) -> None:
        """What is older than `since` may be skipped."""
        self.files = log_files(paths)
        self.since = since
        self.period: tuple[datetime | None, datetime | None] = (None, None)
        self.followed_by: Path | None = None
        self.listeners: list[Callable[[Event], object]] = []
        self.on_bytes: Callable[[int], object] | None = None
        self.narrator = Narrator(self._tell)
        self.header: CellRecord | None = None
        self.cells: dict[tuple[str, str], None] = {}
        self.skips_files = False
        self.flaws: list[str] = []
        self.gaps: list[str] = []
        self.closed, self.in_use = True, False
        self._named = {path for path in paths if not path.is_dir()}
        self._previous: Path | None = None
        self._follows_on = self._starts_late = False
        self._time: datetime | None = None  # of the last thing that is known
        self._missing: list[Event] = []  # since then

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files)

    def keep_to(self, since: datetime | None, until: datetime | None) -> None:
        """Set the period, and leave out the files whose names put them outside it.

        The first one after it stays, since it tells what became of a job or a log that was cut off.
        """
        self.period, files = (since, until), self.files
        while since and files[1:] and (next_began := began_at(files[1])) and next_began + _NAME_STEP <= since:
            del files[0]
            self._starts_late = True
        while until and files[1:] and (began := began_at(files[-2])) and began >= until:
            files.pop()

    def read_events(self) -> None:
        """Tell the listeners everything, sparing the work of reading ticks."""
        for record in self.walk(iter, ticks=False):
            self.narrator.take(record)

    def walk(self, read: Callable[[LogReader], Iterator[_Item]], ticks: bool = True) -> Iterator[_Item]:
        """What `read` makes of each file. It is for `read` to give the records to the `narrator`."""
        skip_until = self.since.timestamp() - _ROUNDING if self.since else 0.0
        for path in self.files:
            self._expect(path)
            try:
                log = LogReader(path, self.on_bytes, ticks, skip_until)
                self.header, self.in_use = log.header, log.in_use
                self.cells[log.header.robot.name, log.header.cell.driver["kind"]] = None
                self.narrator.begin(log.header, self._follows_on)
                self._follows_on = True
                if self._time and self._missing and self.since:  # the next event may be one that is skipped
                    self._tell_missing(wall_time(log.last_time))
                yield from read(log)
                self._end_file(log)
            except MotionError as error:
                if self.header is None and path == self.files[-1]:
                    raise
                self.miss(str(error))
            except FileNotFoundError:
                self.miss(f"{path} was deleted while the logs were being read")
        if self.followed_by:
            self._expect(self.followed_by)
        self._tell_missing(None)

    def _expect(self, path: Path) -> None:
        """This file comes next, so those with the numbers in between are missing."""
        previous, self._previous, number = self._previous, path, number_of(path)
        before = number_of(previous) if previous and previous.parent == path.parent else None
        if number is None or before is None:
            self._follows_on = False
            if number and number > 1 and path not in self._named and not self._starts_late:
                text = f"The logs before {path.name} are gone; the oldest are deleted to keep storage.log_budget"
                self._missing.append(Event(_NEVER, Kind.MISSING, "notice", text))
        elif number > before + 1:
            which = f"log {before + 1} is" if number == before + 2 else f"logs {before + 1} to {number - 1} are"
            if path in self._named and self.followed_by is None:
                self.skips_files = True
                self.miss(f"{which} not among those given, before {path.name}", is_flaw=False)
            else:
                self.miss(f"{which} missing from {path.parent}, before {path.name}")

    def miss(self, problem: str, is_flaw: bool = True, name: str | None = None) -> None:
        """Tell that part of the history is missing here."""
        _, until = self.period
        if not (until and self._time and self._time >= until):
            (self.flaws if is_flaw else self.gaps).append(problem)
        self._follows_on = False
        self._missing.append(
            Event(self._time or _NEVER, Kind.MISSING, "trouble", f"Missing from the history: {problem}")
        )
        self._missing[-1].name = name

    def _tell_missing(self, ends: datetime | None) -> None:
        """What is missing is told once the history goes on, or the logs end."""
        missing, self._missing = self._missing, []
        for event in missing:
            event.ends = ends
            if event.time is _NEVER:
                event.time = ends or wall_time(time.time())
            for listener in self.listeners:
                listener(event)

    def _end_file(self, log: LogReader) -> None:
        self._time = wall_time(log.last_time)
        self.closed &= log.closed
        if not (log.closed or log.in_use):
            place = f"{log.path.name} is cut short after {self._time:%Y-%m-%d %H:%M:%S} UTC"
            self.miss(f"{place}: the daemon died, or the file was copied while in use", False, CUT_SHORT)

    def _tell(self, event: Event) -> None:
        self._tell_missing(event.time)
        self._time = event.time
        for listener in self.listeners:
            listener(event)
