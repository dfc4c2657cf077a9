"""Which job a recovery refers to, and how far that job has come.

It is the last job with a target that ran, unless that one is done. Jogs, jobs without a target and refusals leave it
as it is, and a recovery carries it on.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from motiond.daemon.cell.loading import Cell
from motiond.daemon.cell.signal_tables import names_of
from motiond.daemon.jobs.planning import Plan
from motiond.daemon.jobs.recovery.stopped import Origin, Stopped, nothing_to_recover
from motiond.daemon.service.blending import Passing
from motiond.daemon.service.job_handle import JobHandle
from motiond.daemon.service.storage.stopped_file import StoppedFile
from motiond.daemon.status.outcomes import Outcome
from motiond.daemon.status.views import RecoveryView
from motiond.daemon.streamer.messages import Sample
from motiond.daemon.workers.tasks import EncodedJob
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.events import NO_EVENTS, SWITCHES, EventTable
from motiond.models.trajectory import INSTANT, JointState
from motiond.planners.sequence.retracing.locating import Window

COAST = 1.0  # s of its plan that a robot may run on past its last setpoint, besides the driver's lag


@dataclass(eq=False)
class _Open:
    """A job that the streamer has. There are several while one blends into the next."""

    id: str
    job: EncodedJob
    start: JointState
    plan: Plan
    left_at: float = math.inf  # the time of its plan at which the next job's took over
    later_switches: int = 0  # how many those jobs have added
    later_waits: int = 0

    @classmethod
    def of(cls, handle: JobHandle, plan: Plan) -> "_Open":
        assert handle.start is not None
        return cls(handle.view.id, handle.job, handle.start, plan)


class Recovery:
    def __init__(self, cell: Cell, file: StoppedFile) -> None:
        self._cell, self._file = cell, file
        self._stopped, self._reason = file.stopped, file.reason
        self._open: list[_Open] = []
        # Of the motion under way, in the time of its newest plan. The last two stay as they are once it is stopping.
        self._waits: list[float] = []
        self._switches = NO_EVENTS
        self._setpoint = self._reached = self._switched = 0.0
        self._outputs, self._unseen = 0, 0.0

    def view(self) -> RecoveryView | None:
        if self._open or (stopped := self._stopped) is None:
            return None
        return RecoveryView(stopped.origin.id, stopped.move, stopped.safe_move)

    def bound(self, job: EncodedJob, is_busy: bool) -> EncodedJob:
        """A recovery with what it is to recover, or with its refusal. Any other job stays as it is."""
        if not job.recovers or job.refusal:
            return job
        if is_busy:
            problem = "a job is open; order a recovery once it has ended"
            return replace(job, refusal=MotionError(ErrorCode.BUSY, problem))
        if self._stopped is None:
            return replace(job, refusal=nothing_to_recover(self._reason))
        return replace(job, stopped=self._stopped)

    def begin(self, handle: JobHandle, plan: Plan, outputs: int) -> None:
        """The streamer has the job. From here until its end, a restart knows of nothing to recover."""
        self._setpoint, self._reached, self._switched, self._outputs = 0.0, -math.inf, -math.inf, outputs
        self._switches, self._waits, self._unseen = _switches_of(plan), _waits_of(plan), 0.0
        if plan.is_recoverable:
            self._open = [_Open.of(handle, plan)]
            self._file.clear()

    def splice(self, handle: JobHandle, plan: Plan, at: float, passing: Sequence[Passing]) -> None:
        """The job takes over at that time of the last one's plan, and those that are `passing` stay open."""
        ahead, waits = self._switches.split(self._switched)[1], self._waits_ahead()
        self._waits = [time - at for time in waits if time < at] + _waits_of(plan)
        self._switches = ahead.spliced(at, _switches_of(plan))
        self._setpoint, self._reached, self._switched = self._setpoint - at, self._reached - at, self._switched - at
        if self._open:
            self._open[-1].left_at = at
        if self._open or plan.is_recoverable:
            self._forget(f"job {handle.view.id} took over from the last job, with a jog or with no target")
            self._file.clear()
        self._open = [each for each in self._open if any(each.id == other.handle.view.id for other in passing)]
        for each in self._open:
            each.later_switches += len(self._switches) - len(ahead)
            each.later_waits += len(self._waits) - len(waits)
        self._open += [_Open.of(handle, plan)] * plan.is_recoverable

    def note(self, sample: Sample, outputs: int | None) -> None:
        """With the outputs as this sample has switched them; None once the job is stopping."""
        if sample.tick:
            self._setpoint, self._reached = sample.time, sample.reached
            age = sample.tick.time - sample.measured_at
            self._unseen = max(age, self._unseen if outputs is None else 0.0)
            if outputs is not None:
                self._switched, self._outputs = sample.reached, outputs

    def end(self, outcome: Outcome, passing: Sequence[Passing] = ()) -> None:
        """Of jobs that blend, the one that the robot has come to is kept."""
        jobs, self._open = self._open, []
        if not jobs:
            return
        job, origin = jobs[-1], 0.0
        if unfinished := next((each for each in passing if each.done_at > self._reached), None):
            job, origin = next((each for each in jobs if each.id == unfinished.handle.view.id), job), unfinished.origin
        left = max(len(self._switches.split(self._switched)[1]) - job.later_switches, 0)
        retracing = job.plan.retracing
        if outcome is Outcome.DONE and not (retracing and retracing.is_back):
            self._forget(f"the last job, {jobs[-1].id}, is done")
        elif self._setpoint < origin or left > len(_switches_of(job.plan)):
            self._forget(f"job {job.id} stopped while it was taking over from the job before")
        elif outcome is not Outcome.REFUSED:  # or it has not moved
            if outcome is Outcome.DONE:
                self._setpoint = self._reached = job.plan.prepared.trajectory.duration
            self._stopped = self._after(job, self._window(job, origin), left)
        if self._stopped:
            self._file.save(self._stopped)

    def _forget(self, reason: str) -> None:
        self._stopped, self._reason = None, reason

    def _waits_ahead(self) -> list[float]:
        return [time for time in self._waits if time >= self._setpoint - INSTANT]

    def _window(self, job: _Open, origin: float) -> Window:
        """The robot is past the last stop that it was seen at. It is not past the next one, nor past a closed gate."""
        trajectory, setpoint = job.plan.prepared.trajectory, min(self._setpoint - origin, job.left_at)
        passed, ahead = EventTable.of(trajectory.events).only("stop").split(min(self._reached - origin, job.left_at))
        earliest = float(passed.times[-1]) if passed else 0.0
        # The next job's plan runs the last moves of this one at times of its own, so their waits are counted.
        waits_left = len(self._waits_ahead()) - job.later_waits
        waits = _waits_of(job.plan)[-waits_left:] if waits_left > 0 else []
        coast = COAST + self._cell.driver.capabilities().max_lag if setpoint < job.left_at else math.inf
        latest = min(setpoint + coast, trajectory.duration, *waits[:1], *ahead.times[:1].tolist())
        latest = float(max(earliest, latest))
        return Window(earliest, float(min(max(setpoint, earliest), latest)), latest)

    def _after(self, job: _Open, window: Window, left: int) -> Stopped:
        plan, before, outputs = job.plan, job.job.stopped, self._cell.file.outputs
        cut = [name for name in names_of(self._outputs, outputs) if outputs[name].on_stop == "off"]
        if before is None or (retracing := plan.retracing) is None:
            return Stopped(Origin.of(job.id, job.job.text, job.start, plan), *window, left, cut, unseen=self._unseen)

        course = retracing.course
        earliest, setpoint, latest = sorted(map(course.source_time, window))
        # The target beside the path is where a back-out ends, and where the next recovery may begin.
        target = before.safe_target if setpoint == course.sources[0] else None
        if retracing.safe_target is not None and setpoint == course.sources[-1]:
            target = retracing.safe_target.tolist()
        farthest = max(before.farthest, float(course.sources[0]))
        if retracing.is_back or left > before.switches_left:  # it has not switched on again what was cut
            left, cut = before.switches_left, before.cut
        return Stopped(before.origin, earliest, setpoint, latest, left, cut, farthest, target, self._unseen)


def _switches_of(plan: Plan) -> EventTable:
    return EventTable.of(plan.prepared.trajectory.events).only(*SWITCHES)


def _waits_of(plan: Plan) -> list[float]:
    return [gate.time for gate in plan.gates if gate.kind == "wait"]
