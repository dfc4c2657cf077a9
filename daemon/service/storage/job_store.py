"""What must survive a crash: which jobs were taken, how they ended, and the latched fault."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from motiond.daemon.service.storage.database import Database, damaged
from motiond.daemon.status.outcomes import Outcome, Problem
from motiond.daemon.status.views import PLC_HISTORY, JobView
from motiond.models.errors import ErrorCode, MotionError

STORE_FORMAT = 3
# By the format that each starts from. Every row of format 2 keeps its meaning. Format 3 also has rows for dry runs and
# further error codes, which a reader of format 2 would take for jobs or fail on.
_MIGRATIONS = {2: ""}
KEPT_RECORDS = 10_000  # of older jobs, only the ids that clients chose are kept, with their outcomes

_Result = TypeVar("_Result")
_SCHEMA = """
CREATE TABLE jobs (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, digest TEXT NOT NULL, sequence INTEGER, outcome TEXT,
    view BLOB NOT NULL
);
CREATE INDEX open_jobs ON jobs (number) WHERE outcome IS NULL;
CREATE INDEX plc_jobs ON jobs (number) WHERE sequence IS NOT NULL;
CREATE TABLE spent (id TEXT PRIMARY KEY, digest TEXT NOT NULL, received TEXT, outcome TEXT, code INTEGER) WITHOUT ROWID;
CREATE TABLE fault (problem BLOB);
INSERT INTO fault VALUES (NULL);
"""
_LAST_PLC_JOBS = f"FROM jobs WHERE sequence IS NOT NULL ORDER BY number DESC LIMIT {PLC_HISTORY}"
# The last PLC jobs stay, since their numbers must not start them again after a restart.
# A backlog goes a few at a time, since the next job waits for the store.
_OLD_JOBS = f"""
SELECT number, digest, view FROM jobs WHERE number <= (SELECT max(number) FROM jobs) - ? AND outcome IS NOT NULL
AND number NOT IN (SELECT number {_LAST_PLC_JOBS}) LIMIT 16
"""
_FORGOTTEN = "of a job this old, only the outcome and the error code are kept"
_INTERRUPTED = Problem.of(MotionError(ErrorCode.INTERRUPTED, "the daemon died while a job was open"))


class JobStore:
    """SQLite, used from one thread: requests are carried out in order, and each is on the disk when it is done.

    Attributes:
        fault, last_plc_jobs: as they stood at start-up; the newest job is the first.
        interrupted: the jobs that were open when the daemon last ended.
        missing: there was no store at start-up.
    """

    def __init__(self, directory: Path) -> None:
        self._path = directory / "jobs.sqlite"
        self._thread = ThreadPoolExecutor(1, "job store")
        self.missing = not self._path.exists()
        self._guarded(self._open)

    def find(self, job_id: str) -> asyncio.Future[tuple[str, JobView] | None]:
        """The digest of the job that was stored under an id, and its record."""

        def find() -> tuple[str, JobView] | None:
            if row := self._db.execute("SELECT digest, view FROM jobs WHERE id = ?", (job_id,)).fetchone():
                return row[0], _view(row[1])
            if row := self._db.execute("SELECT * FROM spent WHERE id = ?", (job_id,)).fetchone():
                _, digest, received, outcome, code = row
                error = Problem.of(MotionError(ErrorCode(code), _FORGOTTEN)) if code else None
                return digest, JobView(job_id, "http", received, None, Outcome(outcome), error, notes=[_FORGOTTEN])
            return None

        return self._later(find)

    def recent(self, count: int) -> asyncio.Future[list[JobView]]:
        """The latest jobs, newest first."""

        def recent() -> list[JobView]:
            rows = self._db.execute("SELECT view FROM jobs ORDER BY number DESC LIMIT ?", (count,))
            return [view for view in (_view(stored) for (stored,) in rows) if not view.dry_run]

        return self._later(recent)

    def save(self, view: JobView, digest: str, fault: Problem | None) -> asyncio.Future[None]:
        """Store a job and, in the same transaction, the fault as it now stands."""
        row, ended = _row(view, digest), view.outcome is not None

        def save() -> None:
            with self._db:
                self._upsert(row)
                self._write_fault(fault)
                if ended:  # a new job waits for its save
                    self._prune()

        saved = self._later(save)
        if not ended:  # were the outcome lost with the write-ahead log, the job would read as interrupted
            self._checkpoint()
        return saved

    def save_dry_run(self, view: JobView) -> asyncio.Future[None]:
        """One that is open is stored as it will read after a crash, which for a dry run latches no fault."""
        interrupted = msgspec.structs.replace(view, outcome=Outcome.UNKNOWN, error=_INTERRUPTED)
        row = _row(view if view.outcome else interrupted, "")

        def save() -> None:
            with self._db:
                self._upsert(row)
                self._prune()

        saved = self._later(save)
        self._checkpoint()
        return saved

    def save_fault(self, fault: Problem | None) -> asyncio.Future[None]:
        def save() -> None:
            with self._db:
                self._write_fault(fault)

        saved = self._later(save)
        self._checkpoint()
        return saved

    def repair(self) -> asyncio.Future[None]:
        """Write the store again if it has been deleted, as every other request also does first."""
        return self._later(lambda: None)

    def close(self) -> None:
        self._thread.shutdown()
        with suppress(MotionError):
            self._guarded(self._database.repair)
        self._database.close()

    @property
    def _db(self) -> sqlite3.Connection:
        return self._database.connection

    def _checkpoint(self) -> None:
        """Nobody waits for it. If it fails, all is still in the write-ahead log."""
        self._thread.submit(self._request, self._database.checkpoint)

    def _open(self) -> None:
        self._database = Database(self._path, _SCHEMA, STORE_FORMAT, _MIGRATIONS)
        db = self._db
        if not (row := db.execute("SELECT problem FROM fault").fetchone()):
            raise damaged(self._path, "it has lost its record of the fault")
        (stored,) = row
        self.fault = msgspec.json.decode(stored, type=Problem) if stored else None
        self.interrupted: list[JobView] = []
        with db:
            for digest, stored in db.execute("SELECT digest, view FROM jobs WHERE outcome IS NULL").fetchall():
                view = _view(stored)
                view.outcome, view.error = Outcome.UNKNOWN, _INTERRUPTED
                self.interrupted.append(view)
                self._upsert(_row(view, digest))
                self.fault = self.fault or _INTERRUPTED
                self._write_fault(self.fault)
        self.last_plc_jobs = [_view(view) for (view,) in db.execute(f"SELECT view {_LAST_PLC_JOBS}")]
        self._database.checkpoint()

    def _upsert(self, row: tuple[object, ...]) -> None:
        self._db.execute(
            "INSERT INTO jobs (id, digest, sequence, outcome, view) VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (id) DO UPDATE SET outcome = excluded.outcome, view = excluded.view",
            row,
        )

    def _prune(self) -> None:
        for number, digest, stored in self._db.execute(_OLD_JOBS, (KEPT_RECORDS,)).fetchall():
            if digest:
                view = _view(stored)
                row = view.id, digest, view.received, view.outcome, view.error.code if view.error else None
                self._db.execute("INSERT OR IGNORE INTO spent VALUES (?, ?, ?, ?, ?)", row)
            self._db.execute("DELETE FROM jobs WHERE number = ?", (number,))

    def _write_fault(self, fault: Problem | None) -> None:
        stored = msgspec.json.encode(fault) if fault else None
        self._db.execute("UPDATE fault SET problem = :new WHERE problem IS NOT :new", {"new": stored})

    def _later(self, work: Callable[[], _Result]) -> asyncio.Future[_Result]:
        return asyncio.get_running_loop().run_in_executor(self._thread, self._request, work)

    def _request(self, work: Callable[[], _Result]) -> _Result:
        self._guarded(self._database.repair)
        return self._guarded(work)

    def _guarded(self, work: Callable[[], _Result]) -> _Result:
        try:
            return work()
        except (sqlite3.OperationalError, OSError) as error:  # such as a full disk, which is no cause to delete it
            raise MotionError(ErrorCode.STORAGE_FAILED, f"{self._path} cannot be used: {error}") from None
        except (sqlite3.Error, msgspec.DecodeError) as error:
            raise damaged(self._path, error) from None


def _view(stored: bytes) -> JobView:
    return msgspec.json.decode(stored, type=JobView)


def _row(view: JobView, digest: str) -> tuple[object, ...]:
    return view.id, digest, view.sequence, view.outcome, msgspec.json.encode(view)
