"""Takes the jobs of run logs through the checks and the tracking analysis, and adds up the answers."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import asdict

from motiond.daemon.cell.loading import Cell
from motiond.daemon.history.latest import LatestEvents
from motiond.daemon.history.shift import ShiftCounter
from motiond.daemon.jobs.planning import JobPlanner, Plan
from motiond.daemon.replay.analysis.demand import DemandAnalysis
from motiond.daemon.replay.analysis.summary import summarize
from motiond.daemon.replay.analysis.tracking import Samples, TrackingAnalysis
from motiond.daemon.replay.checks.environment import platform_changes, tolerance
from motiond.daemon.replay.checks.job_check import JobCheck
from motiond.daemon.replay.reading.jobs import LoggedJob
from motiond.daemon.replay.reading.logs import Logs
from motiond.daemon.replay.reading.ticks import Ticks
from motiond.daemon.replay.result import JobReplay, Replay
from motiond.daemon.status.demand import added
from motiond.daemon.status.events import Event
from motiond.models.errors import ErrorCode, MotionError

MAX_NOTES = 20
KEPT_EVENTS = 500


class Observer:
    """Is shown each job as it is replayed."""

    def hear(self, event: Event) -> None:
        """One event of the history, whichever jobs are replayed."""

    def take(self, job: LoggedJob, ticks: Ticks) -> None:
        """One batch of the job's ticks."""

    def take_samples(self, job: LoggedJob, samples: Samples) -> None:
        """The measurements of that batch, with their errors."""

    def end(self, job: LoggedJob, result: JobReplay, plan: Plan | None) -> None:
        """`plan` is today's, if it is the same as the logged one."""


def replay(source: Path | Sequence[Path] | Logs, observers: Sequence[Observer] | None = None) -> Replay:
    """With observers, the jobs go to them and not into the result, so that memory does not grow with the logs."""
    logs, result = source if isinstance(source, Logs) else Logs(source), Replay()
    shift, notable = ShiftCounter(*logs.period), LatestEvents(KEPT_EVENTS)

    def note(event: Event) -> None:
        if event.severity != "routine" and event.is_within(*logs.period):
            notable.add(event)

    logs.listeners += [shift.take, note, *(observer.hear for observer in observers or ())]
    cell: Cell | None = None
    cells: dict[tuple[str, str], None] = {}  # the robot and the driver of the jobs
    begun: dict[LoggedJob, tuple[JobCheck, TrackingAnalysis, DemandAnalysis]] = {}
    for job, ticks in logs:
        if job.cell is not cell:
            cell, planner, allowed = job.cell, JobPlanner(job.cell), tolerance(job.header)
            result.tolerance = max(result.tolerance, allowed)
            result.platform_changes = list(dict.fromkeys(result.platform_changes + platform_changes(job.header)))
        if job not in begun:
            check = JobCheck(job, planner, allowed)
            begun[job] = check, TrackingAnalysis(job), DemandAnalysis(job, check.todays_plan)
        check, analysis, demand = begun[job]
        if ticks:
            check.take(ticks)
            samples = analysis.take(ticks)
            demand.take(ticks)
            for observer in observers or ():
                observer.take(job, ticks)
                if samples:
                    observer.take_samples(job, samples)
            continue
        del begun[job]
        answers = check.finish()
        figures = asdict(summarize(job, analysis)) | asdict(answers)
        one = JobReplay(**figures, sound=answers.flaw is None, demand=demand.result())
        _add(result, one, logs.in_use)
        result.complete &= one.outcome is not None or job.began_earlier
        cells[one.robot, one.driver] = None
        for observer in observers or ():
            observer.end(job, one, check.reproduced_plan)
        if observers is None:
            result.jobs.append(one)
    if not logs.ids:
        result.shift = shift.result(datetime.now(UTC) if logs.in_use else None)
        result.events, result.event_count = notable.after(), notable.count
        if any(logs.period) and not (result.shift or result.job_count):
            advice = "times are UTC unless they state a zone, and `motiond events` shows what the logs cover"
            raise MotionError(ErrorCode.INVALID_REQUEST, f"the logs hold nothing of that time; {advice}")
    _name_cells(result, cells if logs.ids else logs.cells)
    return _conclude(result, logs)


def _name_cells(result: Replay, cells: Collection[tuple[str, str]]) -> None:
    result.robot, result.driver = (", ".join(dict.fromkeys(cell[part] for cell in cells)) for part in (0, 1))
    result.cells = [f"{robot} on {driver}" for robot, driver in cells]


def _add(result: Replay, job: JobReplay, in_use: bool) -> None:
    def named(finding: str | None) -> str | None:
        return finding and f"job {job.id}: {finding}"

    result.job_count += 1
    result.setpoints += job.setpoints
    result.demand = added(result.demand, job.demand)
    result.demand_count += job.demand is not None
    result.plan_count += job.same_plan is not None
    result.changed_plan_count += job.same_plan is False
    result.first_difference = result.first_difference or named(job.difference)
    result.first_flaw = result.first_flaw or named(job.flaw)
    result.first_plan_change = result.first_plan_change or named(job.plan_change)
    result.not_judged = list(dict.fromkeys(result.not_judged + job.not_judged))[:MAX_NOTES]
    if job.filter_time is not None:
        times = [*result.filter_times, job.filter_time]
        result.filter_times = [min(times), max(times)]
    if job.outcome is None:
        place = "before its first tick" if job.last_tick is None else f"after tick {job.last_tick}"
        note = f"Job {job.id} is still running." if in_use else f"The log ends in the middle of job {job.id}, {place}."
        if len(result.notes) < MAX_NOTES and job.duration is not None:
            result.notes.append(note)


def _conclude(result: Replay, logs: Logs) -> Replay:
    # The first flaw needs no note if it is about to be told as the first difference.
    result.notes += (logs.flaws if result.first_difference else logs.flaws[1:])[:MAX_NOTES]
    unreadable = next(iter(logs.flaws), None)
    result.first_difference, result.first_flaw = result.first_difference or unreadable, result.first_flaw or unreadable
    result.identical, result.sound = result.first_difference is None, result.first_flaw is None
    result.same_plan, result.closed = not result.changed_plan_count, logs.closed
    result.complete &= not logs.flaws and not logs.skips_files
    if result.filter_times:
        result.notes.append(_filter_advice(*result.filter_times))
    result.notes += [f"{gap[0].upper()}{gap[1:]}." for gap in logs.gaps[:MAX_NOTES]]
    if result.tolerance:
        result.notes.append(
            f"Logged on another kind of processor or with other libraries ({'; '.join(result.platform_changes)}), "
            f"so setpoints were compared to within {result.tolerance:g} rad or m."
        )
    return result


def _filter_advice(shortest: float, longest: float) -> str:
    """One number in a cell file stands for 2 % to either side."""
    seen = f"{shortest:.3f} s" if shortest == longest else f"{shortest:.3f} to {longest:.3f} s"
    value = f"{(shortest + longest) / 2:.3f}"
    if longest > 1.03 * shortest:
        value = f"[{0.99 * shortest:.3f}, {1.01 * longest:.3f}]"
    return f"The controller's filter time measured {seen}; put filter_time = {value} in [driver]."
