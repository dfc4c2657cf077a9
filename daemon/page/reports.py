"""Builds reports for the page in a process of their own, so that neither the service nor the streamer feels it."""

import asyncio
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from motiond.daemon.views import JobView
from motiond.models.errors import ErrorCode, MotionError

MAX_WAITING = 4
NICENESS = 4  # much more, and a busy computer would never finish a report
TIMEOUT = 180.0  # s, with room for a first compilation


class ReportBuilder:
    """One at a time, at a lower priority."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._waiting = 0

    async def build(self, job: JobView) -> bytes:
        if self._waiting >= MAX_WAITING:
            raise MotionError(ErrorCode.BUSY, f"{MAX_WAITING} reports are being built already; try again shortly")
        self._waiting += 1
        try:
            async with self._turn, asyncio.timeout(TIMEOUT):
                return await _run_replay(job)
        except TimeoutError:
            message = f"the report took over {TIMEOUT:g} s; run `motiond replay --report` on {job.log} elsewhere"
            raise MotionError(ErrorCode.BUSY, message) from None
        except OSError as error:
            raise MotionError(ErrorCode.STORAGE_FAILED, f"the report cannot be built: {error}") from None
        finally:
            self._waiting -= 1


async def _run_replay(job: JobView) -> bytes:
    with tempfile.TemporaryDirectory(prefix="motiond-report-") as folder:
        report = Path(folder, "report.html")
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "motiond.daemon", "replay", str(job.log)),
            *(f"--job={job.id}", f"--report={report}"),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
            env={**os.environ, "OMP_NUM_THREADS": "1"},
        )
        try:
            with suppress(ProcessLookupError):
                os.setpriority(os.PRIO_PROCESS, process.pid, NICENESS)
            _, complaint = await process.communicate()
        finally:
            if process.returncode is None:
                process.kill()
        if not report.exists():
            reason = complaint.decode(errors="replace").strip().rpartition("\n")[2]
            raise MotionError(ErrorCode.INVALID_FILE, f"the report cannot be built: {reason}")
        return await asyncio.to_thread(report.read_bytes)
