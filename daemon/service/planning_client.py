"""Reading, planning and checking as the service asks for them. Workers do it all, so the event loop stays free."""

import asyncio
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import structlog

from motiond.daemon.history.earlier import earlier_events
from motiond.daemon.jobs.catalog import EXPLAINED, Catalog
from motiond.daemon.jobs.joining import Handover
from motiond.daemon.jobs.library import Library
from motiond.daemon.status.events import Event
from motiond.daemon.status.views import DryRunView
from motiond.daemon.workers.pool import Background, Workers
from motiond.daemon.workers.tasks import EncodedJob, PickledLibrary, PlanningResult, Tasks
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.shapes import Carried
from motiond.models.trajectory import JointState

SMALL_BODY = 8192  # bytes; a small job never waits for a large one to be read

log = structlog.get_logger()


@dataclass(frozen=True)
class CheckedLibrary:
    """A library whose programs have been checked."""

    pickled: PickledLibrary
    catalog: Catalog
    refused: dict[int, MotionError]
    reasons: dict[int, str]  # of `refused`, for the status


class PlanningClient:
    """Holds the library of frames, points and programs that the workers are to use."""

    def __init__(self, library: Library, workers: Workers) -> None:
        self._workers = workers
        self.library = CheckedLibrary(PickledLibrary(), Catalog.of(library), {}, {})
        self._versions = itertools.count(1)
        self._scene = b""
        # One call of each kind at a time, which bounds the number of workers.
        self._small_read, self._large_read, self._dry_run, self._reload, self._draw = (asyncio.Lock() for _ in range(5))

    async def check_programs(self, on_progress: Callable[[int], object] = lambda number: None) -> None:
        """At start-up, a bad program stops nothing but itself, since it may take a jog and a teach to mend it."""
        self.adopt(
            await self._checked(self.library.pickled, self.library.catalog, on_progress, may_fail=lambda _: True)
        )

    async def reloaded(self) -> CheckedLibrary:
        """The library on the disk, unless a program fails in it that is not refused already."""
        async with self._reload:
            pickled, catalog = await self._workers.call(Tasks.reload, next(self._versions))
            return await self._checked(pickled, catalog, lambda _: None, may_fail=self.library.refused.__contains__)

    def adopt(self, library: CheckedLibrary) -> None:
        self.library = library
        for name, reason in library.catalog.refused_frames.items():
            log.warning("a frame is refused", frame=name, cause=reason)
        for number in itertools.islice(library.refused, EXPLAINED):
            log.warning("a program is refused", program=number, cause=library.reasons[number])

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
        return self._workers.call_for_job(Tasks.plan, job, start, carried, self.library.pickled, handover)

    async def dry_run(self, job: EncodedJob, start: JointState, carried: Carried) -> DryRunView:
        async with self._dry_run:
            return await self._workers.call(Tasks.dry_run, job, start, carried, self.library.pickled)

    async def scene(self) -> bytes:
        async with self._draw:
            self._scene = self._scene or await self._workers.call(Tasks.scene)
        return self._scene

    def earlier_events(self, first_log: Path, kept: int) -> asyncio.Future[list[Event]]:
        work = Background("reading the earlier logs", "run `motiond events` instead")
        return self._workers.call_in_background(work, earlier_events, first_log, kept)

    async def _checked(
        self,
        pickled: PickledLibrary,
        catalog: Catalog,
        on_progress: Callable[[int], object],
        may_fail: Callable[[int], bool],
    ) -> CheckedLibrary:
        refused, reasons = {}, dict[int, str]()
        for number in catalog.programs:
            on_progress(number)
            try:
                await self._workers.call(Tasks.check, number, pickled)
            except MotionError as error:
                refusal = error.reworded(f"program {number}: {error}")
                if error.code is ErrorCode.SHUT_DOWN or not may_fail(number):
                    raise refusal from None
                refused[number] = refusal
                reasons[number] = error.message if len(reasons) < EXPLAINED else error.code.name
        return CheckedLibrary(pickled, catalog, refused, reasons)
