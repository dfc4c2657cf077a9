"""Run logs as one history, with an event wherever part of it is missing."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from motiond.daemon.history.narrator import Narrator, wall_time
from motiond.daemon.runlog.reader import LogReader, log_files
from motiond.daemon.runlog.records import CellRecord
from motiond.daemon.runlog.writer import number_of
from motiond.daemon.status.events import Event, Kind, Severity
from motiond.models.errors import MotionError

_Item = TypeVar("_Item")


class LogSeries:
    """One bad file among several does not hide the others.

    Attributes:
        listeners: are told each event, in the order of the logs.
        header: that of the latest file.
        flaws: what could not be read, or is missing from a folder.
        gaps: what else the history lacks: the end of a file, or a file that was not named.
        closed: every file had its proper end.
        in_use: a daemon is still writing the latest file.
    """

    def __init__(self, paths: Sequence[Path], since: datetime | None = None) -> None:
        """What is older than `since` may be skipped."""
        self.files = log_files(paths)
        self.size = sum(file.stat().st_size for file in self.files)
        self.since = since
        self.listeners: list[Callable[[Event], object]] = []
        self.on_bytes: Callable[[int], object] | None = None
        self.narrator = Narrator(self._tell)
        self.header: CellRecord | None = None
        self.flaws: list[str] = []
        self.gaps: list[str] = []
        self.closed, self.in_use = True, False
        self._named = {path for path in paths if not path.is_dir()}
        self._previous: Path | None = None
        self._follows_on = False
        self._time: datetime | None = None  # of the last thing that is known
        self._untimed: list[tuple[str, Severity]] = []  # what is missing before that

    def read_events(self) -> None:
        """Tell the listeners everything, sparing the work of reading ticks."""
        for record in self.walk(iter, ticks=False):
            self.narrator.take(record)

    def walk(self, read: Callable[[LogReader], Iterator[_Item]], ticks: bool = True) -> Iterator[_Item]:
        """What `read` makes of each file. It is for `read` to give the records to the `narrator`."""
        for path in self.files:
            self.expect(path)
            try:
                log = LogReader(path, self.on_bytes, ticks, self.since.timestamp() if self.since else 0.0)
                self.header, self.in_use = log.header, log.in_use
                self.narrator.begin(log.header, self._follows_on)
                yield from read(log)
                self._end_file(log)
            except MotionError as error:
                if self.header is None and path == self.files[-1]:
                    raise
                self._miss(str(error), self.flaws)
            except FileNotFoundError:
                self._miss(f"{path} was deleted while the logs were being read", self.flaws)

    def expect(self, path: Path) -> None:
        """This file comes next, so those with the numbers in between are missing."""
        previous, self._previous, number = self._previous, path, number_of(path)
        before = number_of(previous) if previous and previous.parent == path.parent else None
        if number is None or before is None:
            self._follows_on = False
            if number and number > 1 and path not in self._named:
                text = f"The logs before {path.name} are gone; the oldest are deleted to keep storage.log_budget"
                self._untimed.append((text, "notice"))
        elif number > before + 1:
            which = f"log {before + 1} is" if number == before + 2 else f"logs {before + 1} to {number - 1} are"
            if path in self._named:
                self._miss(f"{which} not among those given, before {path.name}", self.gaps)
            else:
                self._miss(f"{which} missing from {path.parent}, before {path.name}", self.flaws)

    def _end_file(self, log: LogReader) -> None:
        self._follows_on = True
        self._time = wall_time(log.last_time)
        self.closed &= log.closed
        if not (log.closed or log.in_use):
            causes = "the daemon died, or the file was copied while in use"
            self._miss(f"{log.path.name} is cut short after {self._time:%Y-%m-%d %H:%M:%S} UTC: {causes}", self.gaps)

    def _miss(self, problem: str, kept_in: list[str]) -> None:
        kept_in.append(problem)
        self._follows_on, text = False, f"Missing from the history: {problem}"
        if self._time:
            self._tell(Event(self._time, Kind.MISSING, "trouble", text))
        else:
            self._untimed.append((text, "trouble"))

    def _tell(self, event: Event) -> None:
        untimed, self._untimed, self._time = self._untimed, [], event.time
        for each in (*(Event(event.time, Kind.MISSING, severity, text) for text, severity in untimed), event):
            for listener in self.listeners:
                listener(each)
