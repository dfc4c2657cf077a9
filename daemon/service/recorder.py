"""Records what the state machine does: in the job store, the run log, the journal and the metrics."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, cast

import msgspec
import structlog

from motiond.daemon.cell.loading import Cell
from motiond.daemon.history.wording import output_event
from motiond.daemon.jobs.job import Job
from motiond.daemon.jobs.joining import own_numbers
from motiond.daemon.jobs.planning import Plan
from motiond.daemon.runlog.header import cell_record
from motiond.daemon.runlog.plans import plan_record
from motiond.daemon.runlog.records import (
    Entry,
    EventRecord,
    JobRecord,
    OutcomeRecord,
    PlanRecord,
    SpliceRecord,
    TickRecord,
    Tracking,
)
from motiond.daemon.runlog.writer import RunLog
from motiond.daemon.service.control_events import control_changes
from motiond.daemon.service.controls import Controls
from motiond.daemon.service.event_log import EventLog
from motiond.daemon.service.job_handle import JobHandle, replaced_by
from motiond.daemon.service.metrics import Metrics
from motiond.daemon.service.storage.job_store import JobStore
from motiond.daemon.status.demand import demand_view
from motiond.daemon.status.events import Kind
from motiond.daemon.status.outcomes import Outcome, Problem
from motiond.daemon.status.views import DryRunView, JobView
from motiond.daemon.streamer.messages import Spliced
from motiond.daemon.workers.tasks import NO_JOB
from motiond.models.errors import MotionError
from motiond.models.events import NO_EVENTS, EventTable
from motiond.models.units import MM_PER_M, joint_scale, joints_to_user
from motiond.planners.sequence.stops import LAST_MOVE

RECENT_JOBS = 256  # ended jobs kept in memory, so that their outcome can be read even if the disk is full

log = structlog.get_logger()


class Recorder:
    """Attributes:
    stored_fault, stored_plc_jobs: the latched fault and a PLC's last jobs, as they stood at start-up.
    history: the latest events.
    """

    def __init__(self, cell: Cell, store: JobStore, run_log: RunLog, metrics: Metrics) -> None:
        robot, self._torque_limits = cell.robot, cell.loads.torque_limits
        self._robot, self._store, self._run_log = robot, store, run_log
        self.metrics, self.history = metrics, EventLog(run_log)
        self._output_bits = {name: 1 << output.bit for name, output in cell.file.outputs.items()}
        self._output_word = 0
        self._told_fault = store.fault.code if store.fault else None  # its event is written, and no reset since
        self._place: Callable[[], tuple[str | None, int | None]] = lambda: (None, None)
        self._scales = dict(zip(robot.joint_names, joint_scale(robot).tolist(), strict=True))
        self.stored_fault = store.fault.error(self._scales) if store.fault else None
        self.stored_plc_jobs = store.last_plc_jobs
        self._handles: dict[str, JobHandle] = {}  # open and recent jobs, by id
        self._ended: deque[str] = deque()
        self._running: JobHandle | None = None
        self._handed_over: dict[JobHandle, tuple[Tracking, SpliceRecord]] = {}  # open jobs that have no more ticks
        self._events = NO_EVENTS  # of the running job, still ahead of its setpoints
        self._tick: int | None = None

    def describe(self, error: MotionError) -> Problem:
        return Problem.of(error, self._scales)

    @property
    def lost_log_records(self) -> int:
        return self._run_log.lost

    @property
    def last_ended(self) -> str | None:
        return self._ended[-1] if self._ended else None

    async def find(self, job_id: str) -> JobHandle | None:
        """The job that was taken under an id, in this run of the daemon or an earlier one."""
        stored = None if job_id in self._handles else await self._store.find(job_id)
        if job_id in self._handles or stored is None:  # it may have come while the store was asked
            return self._handles.get(job_id)
        digest, view = stored
        handle = JobHandle(NO_JOB, view, digest)
        handle.ended.set()
        return handle

    async def recent(self, count: int) -> list[JobView]:
        """The latest jobs, newest first, those of earlier runs of the daemon included."""
        stored = [view for view in await self._store.recent(count) if view.id not in self._handles]
        return [*(handle.view for handle in reversed(self._handles.values())), *stored][:count]

    def daemon_started(self, controls: Controls, outputs: int) -> None:
        """With all that it has taken over from the daemon before."""
        header = self._run_log.header
        text = f"The daemon started: motiond {header.version}, {header.robot.name} on {header.cell.driver['kind']}"
        self.event(Kind.DAEMON_START, text)
        for view in self._store.interrupted:
            received = datetime.fromisoformat(view.received).timestamp() - self._run_log.header.clock_offset
            self.event(Kind.INTERRUPTED, "", job=view.id, source=view.source, error=view.error, received=received)
        now = time.monotonic()
        if fault := self._store.fault:
            is_new = any(view.error == fault for view in self._store.interrupted)
            text = f"Fault{'' if is_new else ', still latched'}: {fault.message}"
            self._change("fault", EventRecord(now, Kind.FAULT, text, error=fault, standing=not is_new), True)
        for subject, record, stands in control_changes(Controls(), controls, None, now):
            record.message, record.standing = f"Still held: the {subject} has outlasted the restart", True
            self._change(subject, record, stands)
        self.outputs_changed(outputs, ", as it was before the start")

    def daemon_stopped(self, error: BaseException | None) -> None:
        self.event(Kind.DAEMON_STOP, "The daemon stopped" + (f": {error}" if error else ", as it was told to"))

    def locate_events(self, place: Callable[[], tuple[str | None, int | None]]) -> None:
        """`place` gives the running job's id and the number of its move."""
        self._place = place

    def job_received(self, handle: JobHandle, fault: MotionError | None) -> None:
        view = handle.view
        self._handles[view.id] = handle
        view.log = str(self.history.current_file())  # so that it has a report even if the daemon dies
        handle.stored = self._save(handle, fault)

    def job_queued(self, handle: JobHandle, ahead: int) -> None:
        view, text = handle.view, f"Job {handle.view.id} was queued, with {ahead} ahead of it"
        self.history.write(EventRecord(handle.received, Kind.JOB_QUEUED, text, job=view.id, source=view.source))

    def job_started(self, handle: JobHandle, plan: Plan, measured: list[float]) -> None:
        """The job has gone to the streamer."""
        assert handle.start is not None
        self._log_start(handle, plan, *plan_record(plan, handle.start, measured, handle.received))

    def job_spliced(
        self,
        handle: JobHandle,
        plan: Plan,
        measured: list[float],
        at: float,
        spliced: Spliced,
        fault: MotionError | None,
    ) -> None:
        """The job has taken over from the running one, at that one's trajectory time `at`.

        A job that it replaces ends now. One that it blends on from stays open.
        """
        replaced, events_ahead = self._running, self._events
        assert replaced is not None and handle.start is not None
        blends = bool(plan.lead_ends)
        self._handed_over[replaced] = spliced.tracking, SpliceRecord(handle.view.id, at, blends)
        self._running, self._tick = None, None
        if blends:
            self.last_move_stops(replaced, None)
        else:
            self.job_ended(replaced, Outcome.ABORTED, replaced_by(handle.view.id), fault)
        took_over = SpliceRecord(replaced.view.id, at, blends)
        record, parts = plan_record(plan, handle.start, measured, handle.received, took_over, spliced.approach)
        self._log_start(handle, plan, record, parts)
        self._events = events_ahead.spliced(at, self._events)

    def last_move_stops(self, handle: JobHandle, reason: str | None) -> None:
        """Correct the note that it is the last move, now that a job follows. With no reason, it blends after all."""
        notes = handle.view.notes
        stopping = [note.removesuffix(LAST_MOVE) + reason for note in notes if note.endswith(LAST_MOVE) and reason]
        handle.view.notes = [note for note in notes if not note.endswith(LAST_MOVE)] + stopping

    def tick(self, record: TickRecord) -> None:
        if self._running is None:
            return
        self._tick = record.tick
        self._run_log.write(record)
        self.metrics.lateness.observe(record.late)
        if self._events and record.s is not None and self._events.times[0] <= record.s:
            passed, self._events = self._events.split(record.s)
            self._run_log.write(EventRecord(record.time, event.kind, str(event.value), record.tick) for event in passed)

    def job_ended(
        self,
        handle: JobHandle,
        outcome: Outcome,
        error: MotionError | None,
        fault: MotionError | None,
        tracking: Tracking | None = None,
    ) -> None:
        """`fault` is the one that is latched now, which is stored together with the outcome."""
        view, handed_over = handle.view, None
        if handle in self._handed_over:
            tracking, handed_over = self._handed_over.pop(handle)
        elif handle is self._running:
            self._running, self._tick, self._events = None, None, NO_EVENTS
        else:
            self._log_job(handle, None)
        view.outcome, view.error = outcome, self.describe(error) if error else None
        if tracking and tracking.first_setpoint:
            self._describe_motion(view, tracking, tracking.first_setpoint - handle.received)
        end = OutcomeRecord(view.id, time.monotonic(), outcome, view.error, view.planning_time, tracking, handed_over)
        end.notes = list(view.notes) or None
        self.history.write(end)
        self._run_log.flush()
        self.rotate_if_idle()
        self._save(handle, fault)
        self.metrics.count_job(view)
        log.info("job ended", job=view.id, source=view.source, outcome=outcome.value, **_cause(error))
        handle.ended.set()
        if handle.on_end:
            handle.on_end(view)
        handle.cancel_planning()
        handle.job = NO_JOB  # what stays in memory stays small
        self._ended.append(view.id)
        if len(self._ended) > RECENT_JOBS:
            del self._handles[self._ended.popleft()]

    def dry_run_received(self, handle: JobHandle) -> None:
        """A PLC's dry run is stored for its number's sake. The run log tells only of its refusal."""
        self._store.save_dry_run(handle.view).add_done_callback(_report_failure)

    def dry_run_ended(self, handle: JobHandle, result: DryRunView | MotionError) -> None:
        """One that has passed is aborted with no error, since `done` would say that the robot has arrived."""
        view = handle.view
        if isinstance(result, MotionError):
            view.outcome, view.error = Outcome.REFUSED, self.describe(result)
            log.info("dry run refused", job=view.id, source=view.source, **_cause(result))
            text = f"Dry run {view.sequence} of the PLC was refused: {view.error.message}"
            self.event("dry_run", text, source=view.source, error=view.error)
        else:
            view.outcome, view.duration = Outcome.ABORTED, result.duration
            view.turn_number, view.turn = result.turn_number, result.turn
        self._store.save_dry_run(view).add_done_callback(_report_failure)
        if handle.on_end:
            handle.on_end(view)

    def event(self, kind: str, message: str, **fields: Any) -> None:
        """`message` is a sentence, or else a detail that reads well after the kind. `fields` are an `EventRecord`'s."""
        self.history.write(self._placed(EventRecord(time.monotonic(), kind, message, **fields)))

    def controls_changed(self, before: Controls, controls: Controls, source: str, rate: float | None) -> None:
        """Call it before the streamer is told, since replay checks the rate of each tick against it."""
        for subject, record, stands in control_changes(before, controls, source, time.monotonic()):
            record.rate, rate = rate, None
            self._change(subject, record, stands)

    def outputs_changed(self, word: int, why: str = "") -> None:
        """Tell of each that differs from the last call's."""
        if changed := word ^ self._output_word:
            self._output_word, now = word, time.monotonic()
            for name, bit in self._output_bits.items():
                if changed & bit:
                    self._change(f"output {name}", output_event(now, name, bool(word & bit), why), bool(word & bit))

    def fault_found(self, fault: MotionError, at: float | None = None) -> None:
        """The streamer brakes for a fault of its own finding before that is latched."""
        if fault.code != self._told_fault:
            self._told_fault, problem = fault.code, self.describe(fault)
            record = EventRecord(at or time.monotonic(), Kind.FAULT, f"Fault: {problem.message}", error=problem)
            self._change("fault", record, True)

    def fault_changed(self, fault: MotionError | None, source: str | None = None) -> None:
        """A fault was latched, or with None, reset by `source`."""
        self._store.save_fault(self.describe(fault) if fault else None).add_done_callback(_report_failure)
        if fault:
            self.fault_found(fault)
            self.metrics.faults.labels(fault.code.name).inc()
            log.error("fault", **_cause(fault), remedy=fault.code.remedy)
        else:
            self._told_fault, text = None, "The fault was reset" + (f" by {source}" if source else "")
            self._change("fault", EventRecord(time.monotonic(), Kind.RESET, text, source=source), False)
            log.info("fault reset")

    def cell_changed(self, cell: Cell) -> None:
        """Between jobs. A run log describes one cell, so a new file begins."""
        self._run_log.describe(cell_record(cell))

    def rotate_if_idle(self) -> None:
        if self._running is None:
            self._run_log.rotate_if_due()

    def _change(self, subject: str, record: EventRecord, stands: bool) -> None:
        self.history.write_change(subject, self._placed(record), stands)

    def _placed(self, record: EventRecord) -> EventRecord:
        record.tick = self._tick
        if record.job is None:
            record.job, record.move = self._place()
        return record

    def _log_start(self, handle: JobHandle, plan: Plan, record: PlanRecord, parts: Iterator[Entry]) -> None:
        self.rotate_if_idle()  # a file that has just failed must not take this job with it
        view, trajectory = handle.view, plan.prepared.trajectory
        self._running, self._events = handle, EventTable.of(trajectory.events).without("stop")
        if plan.handover and plan.handover.lead:
            self._events = self._events.renumbered(own_numbers(plan.handover.lead), "move", "wait", "carry")
        view.duration, view.notes = trajectory.duration - plan.begins, handle.notes + plan.notes
        view.path_tolerance = plan.path_tolerance * MM_PER_M
        view.turn_number, view.turn = plan.turn or (None, None)
        view.demand = demand_view(plan.demand, self._robot.dynamics, self._torque_limits)
        view.policy_calls = sum(effort.policy_calls for effort in plan.ik)
        record.stopped = handle.job.stopped
        self._log_job(handle, record)
        self._run_log.write(parts)

    def _log_job(self, handle: JobHandle, plan: PlanRecord | None) -> None:
        view, encoded = handle.view, handle.job
        texts = encoded.text, encoded.as_received
        job, as_received = (cast(Job, msgspec.Raw(text)) if text else None for text in texts)
        record = JobRecord(view.id, view.source, handle.received, job, handle.registers, plan, as_received)
        record.started, record.program = time.monotonic() if plan else None, encoded.program
        view.log = str(self.history.write(record, encoded.size))

    def _describe_motion(self, view: JobView, tracking: Tracking, latency: float) -> None:
        view.latency = latency
        view.peak_tracking_error = joints_to_user(self._robot, tracking.peak_error).tolist()
        view.peak_following_error = joints_to_user(self._robot, tracking.peak_following_error).tolist()
        view.rms_tracking_error = joints_to_user(self._robot, tracking.rms_error).tolist()
        view.setpoint_rate = tracking.sent / tracking.sending_seconds
        view.feedback_rate = tracking.samples / tracking.seconds
        view.filter_time = tracking.filter_time

    def _save(self, handle: JobHandle, fault: MotionError | None) -> asyncio.Future[None]:
        saved = self._store.save(handle.view, handle.digest, self.describe(fault) if fault else None)
        saved.add_done_callback(_report_failure)
        return saved


def _cause(error: MotionError | None) -> dict[str, object]:
    return {"code": error.code.value, "error": error.code.name, "cause": error.message} if error else {}


def _report_failure(saved: asyncio.Future[None]) -> None:
    if not saved.cancelled() and saved.exception():
        log.error("the job store cannot be written", cause=str(saved.exception()))
