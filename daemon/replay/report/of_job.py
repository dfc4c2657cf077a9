"""The report of one job, as the daemon builds it in a worker: quickly, however long the log is."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from motiond.daemon.replay.reading.logs import Logs
from motiond.daemon.replay.replayer import replay
from motiond.daemon.replay.report.collector import Collector
from motiond.daemon.replay.report.document import render
from motiond.models.errors import ErrorCode, MotionError

LEAD_UP = timedelta(seconds=60)  # before the job, for the events that led to it and a job that it took over from


def job_report(_: object, log: Path, job_id: str, received: datetime) -> bytes:
    """The next log is read too, since a job may wait into it, and since it says what became of one that was cut off."""
    files = [log, *sorted(path for path in log.parent.glob("*.mcap") if path > log and path.stat().st_size)[:1]]
    try:
        return _report(Logs(files, ids=[job_id], since=received - LEAD_UP))
    except MotionError as error:
        if error.code is not ErrorCode.UNKNOWN_NAME:
            raise
    return _report(Logs(files, ids=[job_id], since=datetime.fromtimestamp(0, UTC)))  # the clock was set meanwhile


def _report(logs: Logs) -> bytes:
    collector = Collector(every_job=True)
    return "".join(render(replay(logs, [collector]), collector, logs)).encode()
