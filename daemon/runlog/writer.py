"""Writes the run log from a thread of its own, so that a slow or full disk holds up nothing else."""

import fcntl
import os
import queue
import re
import shutil
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import structlog
from mcap.writer import Writer
from msgspec.structs import replace

from motiond.daemon.runlog.records import TOPICS, CellRecord, Entry, TickRecord
from motiond.daemon.runlog.schemas import encode, schema_of
from motiond.models.files import replacing, sync_folder

MAX_WAITING = 30_000  # records: five minutes of ticks
MAX_WAITING_BYTES = 100_000_000  # of jobs, whose records may be megabytes each
# Records, and s. A thread that never pauses makes the event loop queue for the interpreter after each system call.
BURST, BURST_PAUSE = 25, 0.001
FLUSH_PERIOD = 0.5  # s
MAX_FILE_BYTES = 64_000_000
MAX_FILE_AGE = 3600.0  # s

_NAME_TIME = "%Y%m%dT%H%M%SZ"

log = structlog.get_logger()


def number_of(path: Path) -> int | None:
    """Of a log that still has the name that the daemon gave it."""
    found = re.fullmatch(r"([0-9]{8})-.*\.mcap", path.name)
    return int(found[1]) if found else None


def began_at(path: Path) -> datetime | None:
    """Likewise. It is rounded down to the second."""
    with suppress(ValueError):
        return datetime.strptime(path.name[9:], f"{_NAME_TIME}.mcap").replace(tzinfo=UTC)
    return None


class _Order(NamedTuple):
    path: Path
    header: CellRecord
    record: Entry | Iterator[Entry]
    size: int


class _File:
    def __init__(self, path: Path, header: CellRecord) -> None:
        self.path = path
        self._offset = header.clock_offset
        self._stream = path.open("x+b")
        self._mark_in_use()
        self._writer = Writer(self._stream)
        self._writer.start(library=f"motiond {header.version}")
        self._channels = {
            kind: self._writer.register_channel(
                topic, "json", self._writer.register_schema(kind.__name__, "jsonschema", schema_of(kind))
            )
            for kind, topic in TOPICS.items()
        }
        self._header: CellRecord | None = header
        self._size = self._records = 0  # as they were last put on the disk
        self.unflushed = 0

    def write(self, record: Entry) -> None:
        stamp = int((getattr(record, "time", 0.0) + self._offset) * 1e9)
        self.unflushed += 1
        if not isinstance(record, TickRecord):  # a large record is written at once, which would hide a cut
            self.require_whole()
        for entry in filter(None, (self._header, record)):
            self._writer.add_message(self._channels[type(entry)], stamp, encode(entry), stamp)
        self._header = None

    def flush(self) -> int:
        """Put everything on the disk, and return the file's size."""
        self.require_whole()
        self._writer.flush()
        if self.unflushed and self.deleted:
            try:
                self._restore()
            except FileNotFoundError:  # whatever deleted the file went on to delete its folder
                self._restore()
        os.fsync(self._stream.fileno())
        self._size, self._records, self.unflushed = self._stream.tell(), self._records + self.unflushed, 0
        return self._size

    @property
    def deleted(self) -> bool:
        """Its name is gone, or leads to another file."""
        try:
            return not os.path.samestat(self.path.stat(), os.fstat(self._stream.fileno()))
        except FileNotFoundError:
            return True

    def require_whole(self) -> None:
        if os.fstat(self._stream.fileno()).st_size < self._size:
            self.unflushed += self._records
            raise OSError("another program has cut the file short")

    def finish(self) -> None:
        self.require_whole()
        self._writer.finish()
        self.flush()
        self._stream.close()

    def abandon(self) -> None:
        with suppress(OSError):
            self._stream.close()

    def _mark_in_use(self) -> None:
        """The lock ends with the process, so by it a reader tells a file that is being written from one that is cut."""
        with suppress(OSError):  # a file system may have no locks
            fcntl.flock(self._stream, fcntl.LOCK_EX)

    def _restore(self) -> None:
        """Records have gone to a deleted file. They need its header and their job's record, so all of it comes back."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._stream.seek(0)
        with replacing(self.path, "wb") as copy:
            shutil.copyfileobj(self._stream, copy)
        with self.path.open("r+b") as copy:
            copy.seek(0, os.SEEK_END)
            os.dup2(copy.fileno(), self._stream.fileno(), inheritable=False)  # the MCAP writer keeps its stream
        self._mark_in_use()
        log.warning("the run log was deleted while in use, and is written again", path=str(self.path))


class RunLog:
    """A series of files in one folder. A file changes only between jobs, and the oldest go to keep the budget.

    Attributes:
        path, header: of the file that records go to. Between two files, `path` is None.
    """

    def __init__(self, folder: Path, header: CellRecord, budget: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.header, self._budget = folder, header, budget
        self._file_limit = min(MAX_FILE_BYTES, budget // 8)
        # Files are numbered, since a clock that is set back must neither overwrite one nor make it look old.
        self._number = max((number_of(path) or 0 for path in self._files()), default=0)
        self.path: Path | None = None
        self._opened_at = 0.0
        self._queue: queue.SimpleQueue[_Order | Future[None] | str] = queue.SimpleQueue()
        self._file: _File | None = None
        self._full: Path | None = None  # set by the thread: this file should end with its job
        self._broken: Path | None = None
        self._queued_bytes = self._taken_bytes = 0  # a counter for each thread
        self._dropped = self._unwritten = 0
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="run log", daemon=True)
        self._thread.start()

    @property
    def lost(self) -> int:
        """How many records have not reached the disk and never will."""
        return self._dropped + self._unwritten

    def write(self, record: Entry | Iterator[Entry], size: int = 0) -> Path:
        """Queue a record, or many that the log's thread is to make, and return the file that it goes to.

        Args:
            size: its bytes, if they may be many.
        """
        path = self.path or self.begin_file()
        if self._queue.qsize() < MAX_WAITING and not (
            size and self._queued_bytes - self._taken_bytes > MAX_WAITING_BYTES
        ):
            self._queued_bytes += size
            self._queue.put(_Order(path, self.header, record, size))
        else:
            self._dropped += 1
            self._full = path  # the next file says what was lost
        return path

    def begin_file(self) -> Path:
        """Name the next file. It is made with its first record."""
        self._number += 1
        self.path = self.folder / f"{self._number:08d}-{datetime.now(UTC):{_NAME_TIME}}.mcap"
        self._opened_at = time.monotonic()
        self.header = replace(self.header, clock_offset=time.time() - self._opened_at)
        return self.path

    def flush(self) -> None:
        self._queue.put("flush")

    def flushed(self) -> Future[None]:
        """Done once a reader finds all that was written before, or that is lost."""
        done: Future[None] = Future()
        done.set_running_or_notify_cancel()  # so that nobody can cancel it
        self.flush()
        self._queue.put(done)
        return done

    def rotate_if_due(self) -> None:
        """Call between jobs."""
        if self.path and (self.path in (self._full, self._broken) or _since(self._opened_at) > MAX_FILE_AGE):
            self.path = None
            self._queue.put("finish")

    def describe(self, header: CellRecord) -> None:
        """Call between jobs. What is written from now on goes to files with this header."""
        self.path, self.header = None, header
        self._queue.put("finish")

    def close(self) -> None:
        self._closing = True
        self._queue.put("exit")
        self._thread.join(timeout=10)

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]" * 8 + "-*.mcap"))

    def _work(self) -> None:
        flushed_at, order = time.monotonic(), None
        while order != "exit":
            try:
                order = self._queue.get(timeout=FLUSH_PERIOD)
            except queue.Empty:
                order = "flush"
            try:
                if isinstance(order, Future):
                    order.set_result(None)
                elif isinstance(order, _Order):
                    self._taken_bytes += order.size
                    records = order.record if isinstance(order.record, Iterator) else [order.record]
                    for count, record in enumerate(records, 1):
                        self._append(order.path, order.header, record)
                        if count % BURST == 0 and not self._closing:
                            time.sleep(BURST_PAUSE)
                if self._file and order in ("finish", "exit"):
                    self._file.finish()
                    self._file = None
                elif self._file and self._file.unflushed and (order == "flush" or _since(flushed_at) > FLUSH_PERIOD):
                    if self._file.flush() > self._file_limit:
                        self._full = self._file.path
                    flushed_at = time.monotonic()
                elif self._file and order == "flush":
                    self._file.require_whole()
                    if self._file.deleted:
                        self._full = self._file.path
            except Exception as error:  # whatever it is, the thread must live to empty the queue
                self._give_up(order.path if isinstance(order, _Order) else None, error)

    def _append(self, path: Path, header: CellRecord, record: Entry) -> None:
        if path == self._broken:
            self._unwritten += 1
            return
        if self._file is None:
            self.folder.mkdir(parents=True, exist_ok=True)  # someone may have cleared the logs out
            self._prune()
            self._file = _File(path, header)
            sync_folder(self.folder)
        self._file.write(record)

    def _give_up(self, path: Path | None, error: Exception) -> None:
        """The file keeps what it has, and the next job tries a new one."""
        if self._file:
            path = self._file.path
            self._file.abandon()
        self._unwritten += self._file.unflushed if self._file else 1
        self._file, self._broken = None, path
        log.error("the run log cannot be written", path=str(path), cause=str(error))
        with suppress(OSError):
            if path and path.stat().st_size == 0:
                path.unlink()

    def _prune(self) -> None:
        """Delete the oldest until one more file fits the budget, but keep at least the last."""
        spare = self._budget - self._file_limit
        for age, path in enumerate(reversed(self._files())):
            with suppress(FileNotFoundError):
                spare -= path.stat().st_size
                if spare < 0 and age > 0:
                    path.unlink()


def _since(instant: float) -> float:
    return time.monotonic() - instant
