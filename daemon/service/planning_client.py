"""Reading, planning and checking as the service asks for them. Workers do it all, so the event loop stays free."""

import asyncio
import itertools
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path

import structlog
from msgspec.structs import replace

from motiond.daemon.cell.calibration import Calibrate, Calibration
from motiond.daemon.cell.teaching import Position, Teach
from motiond.daemon.history.earlier import earlier_events
from motiond.daemon.jobs.catalog import EXPLAINED, Catalog
from motiond.daemon.jobs.joining import Handover
from motiond.daemon.jobs.library import Library
from motiond.daemon.service.checked_library import CheckedLibrary
from motiond.daemon.status.events import Event
from motiond.daemon.status.outcomes import Problem
from motiond.daemon.status.views import DryRunView
from motiond.daemon.workers.pool import Background, Workers
from motiond.daemon.workers.tasks import Edit, EncodedJob, PickledLibrary, PlanningResult, Reloaded, Tasks
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.shapes import Carried
from motiond.models.trajectory import JointState

SMALL_BODY = 8192  # bytes; a small job never waits for a large one to be read
PROGRAM_BATCH = 100  # so many are checked before a cell is in force, and then so many at a time beside the jobs

log = structlog.get_logger()


class PlanningClient:
    """Holds the library, and with it the cell file, that the workers are to use."""

    def __init__(self, library: Library, workers: Workers) -> None:
        self._workers = workers
        self.library = CheckedLibrary(PickledLibrary(), catalog := Catalog.of(library), set(catalog.programs))
        self._checking: asyncio.Task[None] | None = None
        self._versions = itertools.count(1)
        self._run_id = secrets.token_hex(4)
        self._shown: dict[str, tuple[str, bytes]] = {}  # the scene and the listing, each after its revision
        # One call of each kind at a time, which bounds the number of workers.
        self._small_read, self._large_read, self._dry_run, self._fit, self._draw = (asyncio.Lock() for _ in range(5))

    @property
    def revision(self) -> str:
        """It changes with each reload, each restart, and each program that is found wanting after them."""
        return f"{self._run_id}-{self.library.pickled.version}-{len(self.library.refused)}"

    async def check_programs(self, on_progress: Callable[[int], object] = lambda number: None) -> None:
        """At start-up, a bad program stops nothing but itself, since it may take a jog and a teach to mend it."""
        await self._check_first(self.library, set(), on_progress)
        self.adopt(self.library)

    async def reloaded(self, text: str | None = None) -> tuple[CheckedLibrary, Reloaded]:
        """The library on the disk, or with that text for a cell file, unless a program newly fails in it.

        A program gives way to the cell as it really is: if a zone, a tool or a measured point is why it no longer
        passes, it alone is refused.
        """
        present = self.library
        new = await self._workers.call(Tasks.reload, next(self._versions), present.pickled, text)
        programs, readable = set(new.catalog.programs), new.catalog.readable
        unchanged = present.passed_as_in(new.catalog) if new.plans_alike else set()
        giving_way = readable if text or not new.plans_alike else readable & present.unchecked
        library = CheckedLibrary(new.pickled, new.catalog, programs - unchanged)
        await self._check_first(library, must_pass=programs - present.refused.keys() - giving_way)
        return library, new

    async def taught(self, order: Teach, position: Position) -> Edit:
        return await self._workers.call(Tasks.teach, order, position)

    async def calibrated(self, order: Calibrate) -> tuple[Edit, Calibration]:
        async with self._fit:
            return await self._workers.call(Tasks.calibrate, order)

    def adopt(self, library: CheckedLibrary) -> None:
        self.library = library
        for name, reason in library.catalog.refused_frames.items():
            log.warning("a frame is refused", frame=name, cause=reason)
        _warn_of_programs(library)
        if self._checking:
            self._checking.cancel()
        self._checking = asyncio.create_task(self._check_rest(library))

    async def read(self, body: bytes) -> EncodedJob:
        """Raise if it is no job. If its names cannot be resolved, its `refusal` says so."""
        async with self._small_read if len(body) <= SMALL_BODY else self._large_read:
            return await self._workers.call_for_job(Tasks.read, body, self.library.pickled)

    def refusal_of(self, job: EncodedJob) -> MotionError | None:
        """Why its program is refused, or its names cannot be resolved."""
        return self.library.refused.get(job.program or 0) or job.refusal

    def plan(
        self, job: EncodedJob, start: JointState, carried: Carried, handover: Handover | None = None
    ) -> asyncio.Future[PlanningResult]:
        """A refusal is a result. The future has an exception only if the worker was ended."""
        return self._workers.call_for_job(Tasks.plan, self._marked(job), start, carried, self.library.pickled, handover)

    async def dry_run(self, job: EncodedJob, start: JointState, carried: Carried) -> DryRunView:
        async with self._dry_run:
            return await self._workers.call(Tasks.dry_run, self._marked(job), start, carried, self.library.pickled)

    async def preview(self, job: EncodedJob, start: JointState, carried: Carried, refusal: MotionError | None) -> bytes:
        job = job if refusal else self._marked(job)  # a refused program is planned, to show where it fails
        async with self._dry_run:
            return await self._workers.call(Tasks.preview, job, start, carried, self.library.pickled, refusal)

    async def scene(self) -> bytes:
        return await self._once("scene", lambda library: self._workers.call(Tasks.scene, library.pickled))

    async def listing(self, describe: Callable[[MotionError], Problem]) -> bytes:
        def make(library: CheckedLibrary) -> Awaitable[bytes]:
            refused = {number: describe(error) for number, error in library.refused.items()}
            return self._workers.call(Tasks.listing, library.pickled, self.revision, refused)

        return await self._once("listing", make)

    async def _once(self, what: str, make: Callable[[CheckedLibrary], Awaitable[bytes]]) -> bytes:
        """For each revision."""
        async with self._draw:
            revision = self.revision
            if what not in self._shown or self._shown[what][0] != revision:
                self._shown[what] = revision, await make(self.library)
            return self._shown[what][1]

    def earlier_events(self, first_log: Path, kept: int) -> asyncio.Future[list[Event]]:
        work = Background("reading the earlier logs", "run `motiond events` instead")
        return self._workers.call_in_background(work, earlier_events, first_log, kept)

    def _marked(self, job: EncodedJob) -> EncodedJob:
        """A program that has not passed yet is checked first, so whether it runs does not depend on the moment."""
        in_doubt = job.program in self.library.unchecked or job.program in self.library.refused
        return replace(job, unchecked=True) if in_doubt else job

    async def _check_first(
        self, library: CheckedLibrary, must_pass: set[int], on_progress: Callable[[int], object] = lambda number: None
    ) -> None:
        """Those that must pass or cannot be read, and a batch of the others."""
        others = sorted(library.unchecked & library.catalog.readable - must_pass)
        for number in sorted(library.unchecked.difference(others[PROGRAM_BATCH:])):
            on_progress(number)
            try:
                error = (await self._workers.call(Tasks.check, [number], library.pickled)).get(number)
            except MotionError as failure:
                error = failure
            library.note(number, error)
            if error and (number in must_pass or error.code is ErrorCode.SHUT_DOWN):
                raise library.refused[number]

    async def _check_rest(self, library: CheckedLibrary) -> None:
        numbers, work = sorted(library.unchecked), Background("checking the programs", "split the largest")
        for first in range(0, len(numbers), PROGRAM_BATCH):
            batch, known = numbers[first : first + PROGRAM_BATCH], len(library.refused)
            try:
                errors = await self._workers.call_in_background(work, Tasks.check, batch, library.pickled)
            except MotionError as error:
                if error.code is ErrorCode.SHUT_DOWN:
                    return
                log.warning("programs stay unchecked until they are started", first=batch[0], cause=error.message)
                continue
            for number in batch:
                library.note(number, errors.get(number))
            _warn_of_programs(library, known)


def _warn_of_programs(library: CheckedLibrary, known: int = 0) -> None:
    for number in itertools.islice(library.refused, known, max(known, EXPLAINED)):
        log.warning("a program is refused", program=number, cause=library.reasons[number])
