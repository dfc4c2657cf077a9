"""All the checks of one job, and their answers."""

from msgspec import Struct

from motiond.daemon.jobs.planning import JobPlanner, Plan
from motiond.daemon.replay.checks.completeness import Completeness
from motiond.daemon.replay.checks.environment import changes_since
from motiond.daemon.replay.checks.replanning import replan
from motiond.daemon.replay.checks.setpoints import SetpointComparison
from motiond.daemon.replay.checks.soundness import Soundness
from motiond.daemon.replay.reading.jobs import LoggedJob
from motiond.daemon.replay.reading.ticks import Ticks
from motiond.daemon.runlog.records import LOG_FORMAT


class Answers(Struct):
    setpoints: int
    last_tick: int | None
    flaw: str | None  # why the log is not sound
    not_judged: list[str]
    same_plan: bool | None  # None if the log has no plan to compare with
    plan_change: str | None
    difference: str | None  # why the setpoints are not identical


class JobCheck:
    """Takes a job's ticks batch by batch."""

    def __init__(self, job: LoggedJob, planner: JobPlanner, tolerance: float) -> None:
        self._job, self._tolerance, self._setpoints = job, tolerance, 0
        self._replanned = replan(job, planner)  # first, since it fills in an outline
        self._completeness = Completeness(job)
        self._soundness = None if job.duration is None else Soundness(job, job.duration, tolerance)
        plan = self.todays_plan
        self._comparison = SetpointComparison(job, plan, tolerance) if plan else None

    @property
    def todays_plan(self) -> Plan | None:
        return self._replanned.plan if self._replanned else None

    @property
    def reproduced_plan(self) -> Plan | None:
        """Today's plan, if it is the logged one."""
        return self._replanned.plan if self._replanned and not self._replanned.change else None

    def take(self, ticks: Ticks) -> None:
        setpoints = ticks.commanded
        self._setpoints += len(setpoints.s)
        if not (whole := self._completeness.take(ticks)):
            return
        if whole is not ticks:
            setpoints = whole.commanded
        if self._soundness:
            self._soundness.take(whole, setpoints)
        if self._comparison:
            self._comparison.take(setpoints)

    def finish(self) -> Answers:
        completeness, soundness, replanned = self._completeness, self._soundness, self._replanned
        completeness.finish()
        if soundness and not completeness.missing:
            soundness.finish(completeness.last_tick)
        if self._comparison and not completeness.missing:
            self._comparison.finish(completeness.last_tick)
        flaw = (soundness.flaw if soundness else None) or completeness.missing
        # A spliced job's setpoints were compared at the log's own times, and only soundness has judged those.
        difference = self._difference() or (flaw if self._job.took_over else completeness.missing)
        return Answers(
            setpoints=self._setpoints,
            last_tick=completeness.last_tick,
            flaw=flaw,
            not_judged=soundness.not_judged if soundness else [],
            same_plan=replanned.change is None if replanned else None,
            plan_change=replanned.change if replanned else None,
            difference=difference,
        )

    def _difference(self) -> str | None:
        """With its likely cause."""
        comparison, replanned, header = self._comparison, self._replanned, self._job.header
        if not (replanned and (difference := comparison.difference if comparison else replanned.change)):
            return None
        changes = "; ".join(changes_since(header))
        if replanned.change or not (replanned.same_bits or self._tolerance):
            unchanged = (
                "version, policy, processor and libraries are the log's, so the log or the code was edited"
                if header.format == LOG_FORMAT
                else "the log is from an earlier motiond"
            )
            how = "differently" if replanned.change else "differently in its last digits"
            return f"{difference}, because this motiond plans the job {how} ({changes or unchanged})"
        if comparison and comparison.ramped and changes:
            return f"{difference} (the plan is the same, but holds may be paced differently: {changes})"
        return difference
