"""What the logs say of each job, as `replay`, `runs` and the report show it: in mm, degrees and seconds."""

import hashlib
from collections.abc import Iterator
from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from motiond.daemon.replay.analysis.tracking import TrackingAnalysis, TrackingError
from motiond.daemon.replay.reading.jobs import LoggedJob
from motiond.daemon.replay.reading.logs import Logs
from motiond.daemon.runlog.records import SpliceRecord
from motiond.daemon.status.outcomes import Outcome, Problem


class JobSummary(Struct):
    id: str
    received: datetime
    source: str
    log: str
    group: str | None  # shared by repeats: the same moves from the same place, on the same robot and driver
    outcome: Outcome | None  # None if the log ends first
    error: Problem | None
    duration: float | None  # as planned
    planning_time: float | None
    policy_calls: int
    tracking: TrackingError | None
    filter_time: float | None  # s over which the controller smoothed, if the job's motion showed it
    took_over: SpliceRecord | None
    handed_over: SpliceRecord | None
    turn: float | None  # the one of its `turns` that it took
    robot: str
    driver: str
    program: int | None
    offset: list[float] | None  # as it was ordered
    slot: int | None
    notes: list[str]  # the planner's, as logged


def summarize(job: LoggedJob, analysis: TrackingAnalysis) -> JobSummary:
    record, end = job.record, job.outcome
    ordered = record.as_received or record.job
    return JobSummary(
        id=record.id,
        received=job.received,
        source=record.source,
        log=str(job.path),
        group=group_of(job),
        outcome=end.outcome if end else None,
        error=end.error if end else None,
        duration=job.duration,
        planning_time=end.planning_time if end else None,
        policy_calls=sum(effort.policy_calls for effort in record.plan.ik) if record.plan else 0,
        tracking=analysis.result(),
        filter_time=end.tracking.filter_time if end and end.tracking else None,
        took_over=job.took_over,
        handed_over=job.handed_over,
        turn=record.plan.turn if record.plan else None,
        robot=job.header.robot.name,
        driver=job.header.cell.driver["kind"],
        program=ordered.program if ordered else None,
        offset=ordered.offset if ordered else None,
        slot=ordered.slot if ordered else None,
        notes=(end.notes if end else None) or [],
    )


def group_of(job: LoggedJob) -> str | None:
    record = job.record
    if not (record.job and record.plan) or job.took_over or record.job.recover:  # no two of these are the same motion
        return None
    # Starts repeat only to within the settle tolerance. The offset keeps round angles off the edges of the bins.
    start = [round(value / 0.01 + 0.137) for value in record.plan.start]
    content = msgspec.json.encode([job.cell.robot.name, job.cell.driver.kind, replace(record.job, id=None), start])
    return "g" + hashlib.sha256(content).hexdigest()[:7]  # the letter keeps a spreadsheet from reading a number


def summaries(logs: Logs) -> Iterator[JobSummary]:
    analyses: dict[LoggedJob, TrackingAnalysis] = {}
    for job, ticks in logs:
        if job not in analyses:
            analyses[job] = TrackingAnalysis(job)
        if ticks:
            analyses[job].take(ticks)
        else:
            yield summarize(job, analyses.pop(job))
