"""Has reports built for the page in a worker, so that neither the service nor the streamer feels it."""

import asyncio
from datetime import datetime
from pathlib import Path

from motiond.daemon.replay.report.of_job import job_report
from motiond.daemon.runlog.writer import RunLog
from motiond.daemon.status.views import JobView
from motiond.daemon.workers.pool import Background, Workers
from motiond.models.errors import ErrorCode, MotionError

MAX_WAITING = 4
TIMEOUT = 180.0  # s, with room for a first compilation


class ReportBuilder:
    """One at a time, at a lower priority."""

    def __init__(self, workers: Workers, run_log: RunLog) -> None:
        self._workers, self._run_log = workers, run_log
        self._turn = asyncio.Lock()
        self._waiting = 0

    def log_of(self, job: JobView) -> Path | None:
        """It is found by its name, since the state directory may have been moved. None if it is gone."""
        path = self._run_log.folder / Path(job.log).name if job.log else None
        return path if path and path.exists() else None

    async def build(self, job: JobView, log: Path) -> bytes:
        if self._waiting >= MAX_WAITING:
            raise MotionError(ErrorCode.BUSY, f"{MAX_WAITING} reports are being built already; try again shortly")
        work = Background("the report", f"run `motiond replay --report` on {log} elsewhere")
        self._waiting += 1
        try:
            async with self._turn, asyncio.timeout(TIMEOUT):
                await asyncio.wrap_future(self._run_log.flushed())  # the job may have ended just now
                received = datetime.fromisoformat(job.received)
                return await self._workers.call_in_background(work, job_report, log, job.id, received)
        except TimeoutError:
            raise MotionError(ErrorCode.BUSY, f"the report took over {TIMEOUT:g} s; {work.advice}") from None
        finally:
            self._waiting -= 1
