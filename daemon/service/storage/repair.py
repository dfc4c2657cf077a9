"""Puts back the files that are deleted from the state directory while the daemon runs."""

import asyncio
from collections.abc import Awaitable, Sequence
from concurrent.futures import ThreadPoolExecutor

import structlog

from motiond.daemon.service.storage.job_store import JobStore
from motiond.daemon.system.self_healing_file import SelfHealingFile
from motiond.models.errors import MotionError

PERIOD = 0.2  # s

log = structlog.get_logger()


async def repair_files(store: JobStore, files: Sequence[SelfHealingFile]) -> None:
    """Run until cancelled, and finish a write that has begun. A failure is reported once, for as long as it lasts."""
    reported: set[str] = set()
    with ThreadPoolExecutor(1, "repair") as disk:  # the loop's own pool would gain a thread now and then
        while True:
            await asyncio.sleep(PERIOD)
            failures = await _failure(store.repair())
            for file in files:
                failures |= await _failure(asyncio.wrap_future(disk.submit(_repair, file)))
            for cause in failures - reported:
                log.error("the state directory cannot be kept", cause=cause)
            reported = failures


def _repair(file: SelfHealingFile) -> None:
    if file.repair():
        log.warning("a file was deleted or changed, and is written again", path=str(file.path))


async def _failure(work: Awaitable[None]) -> set[str]:
    try:
        await work
    except (MotionError, OSError) as error:
        return {str(error)}
    return set()
