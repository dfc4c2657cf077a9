"""An SQLite file that is never taken for new when it is damaged, and is written again if it is deleted while open."""

import os
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NoReturn

import structlog

from motiond.models.errors import ErrorCode, MotionError
from motiond.models.files import replace_file

_SMALLEST_PAGE = 512  # bytes

log = structlog.get_logger()


def damaged(path: Path, flaw: object) -> MotionError:
    return MotionError(
        ErrorCode.STORAGE_FAILED,
        f"{path} cannot be used: {flaw}; restore it from a backup and delete any {path.name}-wal, or check where the "
        "robot stands and delete it, which forgets a latched fault and lets every job id run again",
    )


class Database:
    """For one thread at a time. Call `repair` before each use of `connection`, which it may replace.

    Args:
        schema: the script that makes a new file.
        file_format: its number.
        migrations: for each earlier format that is still read, the script that takes a file to the next one.
    """

    def __init__(self, path: Path, schema: str, file_format: int, migrations: Mapping[int, str]) -> None:
        self.path = path
        self._wal, self._index = Path(f"{path}-wal"), Path(f"{path}-shm")
        self._rescued: bytes | None = None  # the content, while it is not back on the disk
        self._loss: MotionError | None = None
        if not path.exists():
            with closing(sqlite3.connect(":memory:")) as new:
                new.executescript(f"{schema} PRAGMA user_version = {file_format};")
                self._write(new.serialize())
        elif (size := path.stat().st_size) < _SMALLEST_PAGE:  # SQLite would take it for a new file
            raise damaged(path, "it is cut short" if size else "it is empty")
        self._connect()
        found = _format(self.connection)
        if found > file_format:
            message = f"{path} has format {found}, this motiond {file_format}; upgrade it"
            raise MotionError(ErrorCode.STORAGE_FAILED, message)
        if flaw := _flaw(self.connection) or self._cut_page():
            raise damaged(self.path, flaw)
        if found < min(migrations):
            raise damaged(path, f"it has format {found}, and this motiond reads {min(migrations)} to {file_format}")
        for old in range(found, file_format):
            self.connection.executescript(f"BEGIN; {migrations[old]} PRAGMA user_version = {old + 1}; COMMIT;")
            log.info("the job store was migrated", path=str(path), format=old + 1)
        self._known_stamps = self._stamps()

    def repair(self) -> None:
        """Write the file again if somebody has deleted or replaced it. If its content is gone too, raise."""
        if self._loss:
            raise self._loss.with_traceback(None)
        if self._rescued is None and self._stamps() != self._known_stamps:
            self._rescued = self._rescue()
        if self._rescued is not None:
            self._write(self._rescued)
            self._connect()
            self._rescued, self._known_stamps = None, self._stamps()
            log.warning("the job store was deleted or replaced, and is written again", path=str(self.path))

    def checkpoint(self) -> None:
        """Move all into the file itself, where it is safe from a write-ahead log that is deleted after a crash."""
        self.connection.execute("PRAGMA busy_timeout = 0")  # somebody's backup must not hold up the next job
        try:
            self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self._known_stamps = self._stamps()
            self.connection.execute("PRAGMA busy_timeout = 5000")

    def close(self) -> None:
        if not self._loss:  # closing would write into the damaged file
            self.connection.close()

    def _connect(self) -> None:
        self.connection = sqlite3.connect(self.path, check_same_thread=False)
        self.connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 0;"
        )
        _format(self.connection)  # the first read makes the two files beside it

    def _write(self, content: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for leftover in (self._wal, self._index):  # of another file, which SQLite would apply to this one
            leftover.unlink(missing_ok=True)
        replace_file(self.path, content)

    def _rescue(self) -> bytes:
        """A file that has lost its name can still be read through the connection."""
        before, _, (index_inode, index_size) = self._known_stamps
        now, _, index_now = self._stamps()
        if index_now and index_now[0] == index_inode and index_now[1] < index_size:
            os.truncate(self._index, index_size)  # it is mapped into memory, where a missing end is a bus error
        replaced = now and now[0] != before[0]
        if now and not replaced and now != before:
            with suppress(OSError):
                os.truncate(self._wal, 0)  # it belongs to the content that is gone
            self._give_up("another program has written to it")
        try:
            with closing(sqlite3.connect(":memory:")) as copy:
                self.connection.backup(copy)
                content, flaw = copy.serialize(), _flaw(copy)
        except sqlite3.DatabaseError as error:
            self._give_up(error)
        if flaw:
            self._give_up(flaw)
        if replaced:
            self.path.replace(f"{self.path}.replaced")  # not ours to destroy
        self.connection.close()
        return content

    def _give_up(self, flaw: object) -> NoReturn:
        message = f"{self.path} was overwritten while the daemon ran ({flaw}); restart the daemon to have it checked"
        self._loss = MotionError(ErrorCode.STORAGE_FAILED, message)
        raise self._loss

    def _stamps(self) -> tuple[tuple[int, ...], ...]:
        """What only a checkpoint changes of the three files, unless somebody else does."""
        return _stamp(self.path), _stamp(self._wal)[:1], _stamp(self._index)[:2]

    def _cut_page(self) -> str | None:
        """SQLite reads zeros for the missing end of the last page."""
        (page,) = self.connection.execute("PRAGMA page_size").fetchone()
        return "it is cut short" if self.path.stat().st_size % page else None


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _format(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _flaw(connection: sqlite3.Connection) -> str | None:
    if _format(connection) <= 0:
        return "it holds no job store"
    (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    return None if verdict == "ok" else f"it is damaged ({verdict.splitlines()[-1]})"
