"""Planning away from the event loop, so that an abort is heard while a plan is made."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import structlog

from motiond.daemon.config.cell import Cell
from motiond.daemon.jobs.job import Job
from motiond.daemon.jobs.library import Library
from motiond.daemon.jobs.planning import JobPlanner, Plan
from motiond.daemon.jobs.programs import check_programs, reloaded_library
from motiond.daemon.warm_up import warm_up
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError

log = structlog.get_logger()


class Attempt(NamedTuple):
    result: Plan | MotionError
    seconds: float


class PlannerThread:
    def __init__(self, cell: Cell) -> None:
        self._planner = JobPlanner(cell)
        self._cell = cell
        self._thread = ThreadPoolExecutor(1, "planner")

    async def warm_up(self) -> None:
        await asyncio.wrap_future(self._thread.submit(warm_up, self._cell, self._planner))
        await asyncio.wrap_future(self._thread.submit(check_programs, self._cell, self._planner, self._cell.library))

    def reload(self) -> asyncio.Future[Library]:
        return asyncio.wrap_future(self._thread.submit(reloaded_library, self._cell, self._planner))

    def plan(self, job: Job, start: Floats) -> asyncio.Future[Attempt]:
        return asyncio.wrap_future(self._thread.submit(self._attempt, job, start))

    def _attempt(self, job: Job, start: Floats) -> Attempt:
        began = time.perf_counter()
        result: Plan | MotionError
        try:
            result = self._planner.plan(job, start)
        except MotionError as error:
            result = error.with_traceback(None)
        except Exception as error:  # a defect in a planner refuses one job; it must not stop the one that is moving
            log.exception("planning failed")
            result = MotionError(ErrorCode.INTERNAL, f"planning failed: {error!r}")
        return Attempt(result, time.perf_counter() - began)
