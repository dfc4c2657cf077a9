"""The one state machine that runs every job, whichever interface it came from.

Its state changes only in `_fire`, by the table in `transitions.py`. Whatever ends motion early goes through `stop`;
a fault that the streamer finds itself gets there when its ramp is over.
"""

import asyncio
import math
import time
from dataclasses import replace
from enum import Enum, auto

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.carrying import described
from motiond.daemon.jobs.planning import Plan
from motiond.daemon.service.blending import Blending, passing_after
from motiond.daemon.service.controls import Controls
from motiond.daemon.service.from_rest import FromRest
from motiond.daemon.service.heartbeat import Heartbeat
from motiond.daemon.service.job_handle import JobHandle, after_refusal, replaced_by
from motiond.daemon.service.job_queue import Gap, JobQueue
from motiond.daemon.service.outputs import Outputs
from motiond.daemon.service.planning_client import PlanningClient
from motiond.daemon.service.recorder import Recorder
from motiond.daemon.service.recovery import Recovery
from motiond.daemon.service.replacement import Replacement, replace_blocker
from motiond.daemon.service.robot_monitor import RobotMonitor
from motiond.daemon.service.running_job import RunningJob
from motiond.daemon.service.signals import CellSignals
from motiond.daemon.service.splicing import AbandonedError, Pace, SpliceAnswer, Surroundings
from motiond.daemon.service.transitions import Event, MachineState, next_state
from motiond.daemon.status.events import Kind
from motiond.daemon.status.outcomes import Outcome
from motiond.daemon.streamer import messages
from motiond.daemon.streamer.link import StreamerLink
from motiond.daemon.workers.tasks import EncodedJob
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import Trajectory

RESET_WAIT = 0.25  # s for a driver to report that the cause has gone
RESPAWN_WAIT = 5.0  # s that a reset waits for a new streamer
RESPAWN_TIMEOUT = 60.0  # s after which a reset replaces a new streamer that has never answered
_RESET_POLL = 0.02  # s


class StopKind(Enum):
    ABORT = auto()  # by the PLC: its abort bit is set, or its enable has dropped
    CLIENT_ABORT = auto()  # if it ends a job, it releases the clients' hold too
    REFUSAL = auto()  # of the job that was to start
    GAP = auto()  # the queue has run up to the place of a job that never got into it
    FAULT = auto()  # latches; a lost streamer is one
    SHUTDOWN = auto()  # no job starts afterwards


class Machine:
    """Lives on the event loop. Only `run` waits for planning, so every command takes effect at once.

    Attributes:
        cell: the one in force.
        fault: the latched one.
        fault_count: of those latched since the start.
        progress: 0 to 1, of the running job or the last that ran.
    """

    def __init__(
        self,
        cell: Cell,
        link: StreamerLink,
        planner: PlanningClient,
        recorder: Recorder,
        outputs: Outputs,
        controls: Controls,
        recovery: Recovery,
    ) -> None:
        self._link, self._planner, self._recorder, self._outputs = link, planner, recorder, outputs
        self.cell, self._capabilities = cell, cell.driver.capabilities()
        self.state = MachineState.LOADING
        self.controls, self.recovery = controls, recovery
        self.queue = JobQueue(cell.file.http.queue)
        self.robot = RobotMonitor(cell, link)
        self.parts = outputs.parts
        self.parts.on_change = lambda carried: recorder.event(Kind.CARRIED, described(carried))
        recorder.locate_events(self._place)
        self.signals = CellSignals(cell, link, recorder, self.parts)
        self.fault, self.fault_count = recorder.stored_fault, 0
        self.progress = 0.0
        self._heartbeat = Heartbeat(cell.file.modbus.heartbeat_timeout)
        self._from_rest = FromRest(planner, self.robot, self.parts)
        self._run: RunningJob | None = None
        self._run_count = 0
        self._last_stop: tuple[float, MotionError] | None = None  # when, and why
        self._streamer_lost_at = math.inf
        self._shutting_down = False
        self._job_is_due = asyncio.Event()
        self._surroundings = Surroundings(
            cell, link, planner, Pace(), self._run_message, self.parts.expected, self.signals.states
        )

    @property
    def loaded(self) -> bool:
        return self.state is not MachineState.LOADING

    @property
    def manual_job(self) -> JobHandle | None:
        """The hold-to-run job, which is alone in the queue."""
        return self.queue[0] if self.queue and self.queue[0].lease else None

    @property
    def output_word(self) -> int:
        """A robot in a fault may be moved by other means, and faster than its feedback tells."""
        position_is_known = self.loaded and self.fault is None and self._link.responsive
        return self._job_outputs & ~self.signals.watch_outputs | self.signals.watch_word(position_is_known)

    @property
    def move_number(self) -> int:
        """Of the move that runs, or that the robot waits to begin; 0 without a job."""
        run, sample = self._run, self.robot.sample
        if run is None or sample is None:
            return 0
        return sample.waiting_move or run.move_number

    @property
    def tool_speed(self) -> float:
        """[m/s] of the centre point of the running move's tool."""
        run, sample = self._run, self.robot.sample
        if run is None or sample is None or not (sample.velocity and sample.joints) or not self._link.responsive:
            return 0.0
        if self.state is MachineState.HELD:  # the lagging setpoints may have a last tick of their ramp left
            return 0.0
        return run.tool_speed(self.cell, sample.joints, sample.velocity, self._capabilities.lag * self.controls.rate)

    @property
    def running_motion(self) -> tuple[int, Trajectory] | None:
        return (self._run.number, self._run.plan.prepared.trajectory) if self._run else None

    @property
    def _job_outputs(self) -> int:
        # A hold counts between jobs too, or a job that ends under it would switch the outputs back on.
        at_rest = self.state not in (MachineState.MOVING, MachineState.STOPPING)
        return self._outputs.word(held=self.controls.rate == 0 and at_rest)

    def _place(self) -> tuple[str | None, int | None]:
        """The job that the robot is at, and the number of its move."""
        if (run := self._run) is None:
            return None, None
        return run.handles[0].view.id, self.move_number or None

    def _note_outputs(self, why: str = "") -> None:
        self._recorder.outputs_changed(self.output_word, why)

    def start_blocker(self, for_plc: bool = False) -> MotionError | None:
        """Why no job can start now."""
        if self._shutting_down:
            return MotionError(ErrorCode.SHUT_DOWN, "the daemon is shutting down")
        if not self.loaded:
            return still_starting()
        if self.fault:
            return self.fault.reworded(f"a fault is latched: {self.fault}")
        blocker = (None if self._run else self.robot.problem()) or self.controls.interlock(for_plc)
        if not (blocker or for_plc) and self._heartbeat.is_lost(time.monotonic()):
            heartbeat = self.controls.signal_names.heartbeat
            message = f"the PLC's {heartbeat} has stopped, so its enable is stale; to run without it, reset"
            return MotionError(ErrorCode.HEARTBEAT_LOST, message)
        return blocker

    def _fire(self, event: Event) -> None:
        self.state = next_state(self.state, event)
        if event is Event.CONNECTED:
            self._recorder.event(Kind.READY, "The controller has answered, and the daemon takes jobs")
        if self.state is MachineState.PLANNING:
            self._job_is_due.set()

    # Stopping

    def stop(self, kind: StopKind, cause: MotionError, source: str = "") -> None:
        """The one way to stop: brake on the path, latch a fault, switch outputs off and empty the queue.

        The running job and a latched fault each keep their first cause. The job ends when the streamer reports the
        robot at rest. No stop switches an output on, and only a client's abort releases a hold.

        Args:
            source: who ordered it, for the run log.
        """
        is_fault, had_jobs = kind is StopKind.FAULT, bool(self.queue)
        self._fire(Event.FAULT if is_fault else Event.STOP)
        if is_fault and self.fault:
            return
        if run := self._run:
            run.stop_cause = run.stop_cause or cause
            if run.splicing:
                run.splicing.abandon()
            self._link.send(messages.Stop(Outcome.FAULTED if is_fault else Outcome.ABORTED, cause))
        self._outputs.cut_off()

        if is_fault:
            self.fault, self.fault_count = cause, self.fault_count + 1
            self._recorder.fault_changed(cause)
            cause = cause.reworded(f"dropped by a fault: {cause}")
        elif had_jobs and kind is not StopKind.REFUSAL:
            self._recorder.event(Kind.ABORT, cause.message, source=source or None)
        self._note_outputs(", by the stop")
        self._shutting_down |= kind is StopKind.SHUTDOWN

        self._abort_waiting(cause)
        if not self.queue:
            self.queue.gap = None
        if kind is not StopKind.GAP:  # a job that is still being read may have been sent before the missing one
            self._last_stop = time.monotonic(), cause

        if kind is StopKind.CLIENT_ABORT and had_jobs:
            self.set_controls(replace(self.controls, client_hold=False), source)

    async def shut_down(self) -> None:
        """Return once the robot is at rest."""
        self.stop(StopKind.SHUTDOWN, MotionError(ErrorCode.SHUT_DOWN, "the daemon was told to stop"))
        while self.queue:
            await self.queue[0].ended.wait()

    def try_reset(self, source: str | None = None) -> bool:
        """Clear the fault unless its cause stands, and say whether none is left."""
        if self.fault and self.robot.problem() is None:
            self.fault = None
            self._fire(Event.RESET)
            self._recorder.fault_changed(None, source)
        return self.fault is None

    async def reset(self, source: str | None = None) -> MotionError | None:
        """Reset the driver too, and return the cause if it still stands."""
        link = self._link
        if self.fault is None or self.fault.code is ErrorCode.HEARTBEAT_LOST:  # another fault would have hidden it
            self._heartbeat.reset(time.monotonic())
        if link.hung or (not link.responsive and time.monotonic() > self._streamer_lost_at + RESPAWN_TIMEOUT):
            link.kill()
        deadline = time.monotonic() + RESPAWN_WAIT
        while not link.responsive and time.monotonic() < deadline:
            await asyncio.sleep(_RESET_POLL)
        link.send(messages.Reset())
        deadline = time.monotonic() + RESET_WAIT
        while not self.try_reset(source) and time.monotonic() < deadline:
            await asyncio.sleep(_RESET_POLL)
        return self.robot.problem() if self.fault else None

    # Controls

    def set_controls(self, controls: Controls, source: str) -> None:
        if controls == self.controls:
            return
        before, self.controls = self.controls, controls
        self._recorder.controls_changed(before, controls, source, self._controls_in_force.rate)
        self._link.send(messages.SetOverride(self._controls_in_force.rate))
        self._follow_hold()
        self._note_outputs()
        if interlock := controls.interlock():
            self.stop(StopKind.ABORT, interlock)

    @property
    def _controls_in_force(self) -> Controls:
        """Of a hold-to-run job's override and the PLC's, the lower counts."""
        lease, controls = self.manual_job and self.manual_job.lease, self.controls
        return replace(controls, override=min(controls.override, lease.override)) if lease else controls

    def tell_lease(self) -> None:
        """It has been renewed."""
        if self._run and (lease := self._run.handle.lease):
            self._link.send(messages.Renewal(self._run.number, lease.ends))

    def on_plc_heartbeat(self, master: str) -> None:
        if not self.controls.plc_governs:
            return
        now = time.monotonic()
        if any(handle.is_from_plc for handle in self.queue):
            self._heartbeat.note_own_job(now)
        guards_all_jobs = self._heartbeat.note_beat(master, now)
        for handle in self.queue:
            if guards_all_jobs or handle.master:
                handle.note_beat(master, now)
        if self._run and self._run.handle.master == master:
            self._link.send(messages.PlcAlive())

    def _follow_hold(self) -> None:
        held = self.controls.rate == 0 and self.robot.standing
        if self.state is MachineState.MOVING and held:
            self._fire(Event.HELD_AT_REST)
        elif self.state is MachineState.HELD and not held:
            self._fire(Event.RESUMED)

    # The cell

    def take_cell(self, cell: Cell) -> None:
        """Only with no job open, so that no plan outlives the cell that it was verified in."""
        assert not self.queue
        self.cell, self._surroundings = cell, self._surroundings._replace(cell=cell)
        self._recorder.cell_changed(cell)
        self.signals.take_cell(cell)

    # Taking jobs

    def submit(self, handle: JobHandle) -> None:
        """Record the job, and either queue it or end it at once."""
        if handle.is_from_plc:
            self._heartbeat.note_own_job(handle.received)
        if not handle.dropped_by:
            self.queue.close_gap_with(handle)
        if handle.job.recovers:
            handle.job = self.recovery.bound(handle.job, is_busy=bool(self.queue))
        refusal, gap = self._refusal_of(handle), self.queue.gap
        overtaken_by = handle.dropped_by or self._stop_since(min(handle.received, handle.heard))
        if not (refusal or overtaken_by or gap):
            self._enqueue(handle)  # before the record, since planning takes longer than storing
        self._recorder.job_received(handle, self.fault)
        if refusal:
            self.note_gap(self._refuse(handle, refusal))
        elif overtaken_by:
            self._end(handle, Outcome.ABORTED, overtaken_by)
        elif gap:
            self._end(handle, Outcome.ABORTED, gap.reason)
            self.note_gap(Gap(gap.reason))

    def note_gap(self, gap: Gap) -> None:
        """A job did not get into the queue. Those ahead of it run on, and the queue ends where it would have run."""
        self.queue.open_gap(gap)
        self._stop_at_gap()

    def flaw_of(self, job: EncodedJob) -> MotionError | None:
        """Why a job cannot run in this cell, as far as that is known without planning it."""
        return self._planner.refusal_of(job)

    def _refusal_of(self, handle: JobHandle) -> MotionError | None:
        """A latched fault is named before a flaw of the job, and that before any other blocker."""
        blocker = self.start_blocker(handle.is_from_plc)
        if self.fault:
            return blocker
        if manual := self.manual_job:  # whoever holds its button expects the robot to stand when it is over
            blocker = blocker or MotionError(ErrorCode.BUSY, f"the robot is being moved by hand ({manual.view.source})")
        refusal = self.flaw_of(handle.job) or blocker
        return refusal or (replace_blocker(self.queue, handle) if handle.job.replaces else None)

    def _stop_since(self, instant: float) -> MotionError | None:
        """The cause of a stop that came while a job was read or looked up, and so was meant for that job too."""
        return self._last_stop[1] if self._last_stop and instant < self._last_stop[0] else None

    def _enqueue(self, handle: JobHandle) -> None:
        if self._heartbeat.last and self._heartbeat.is_alive(handle.received):
            handle.note_beat(*self._heartbeat.last)
        if handle.job.replaces and len(self.queue) > 2:  # the last is a replacement too, and not yet being planned
            self._end(self.queue[-1], Outcome.ABORTED, replaced_by(handle.view.id))
        if self.queue:
            self._recorder.job_queued(handle, len(self.queue))
        self.queue.append(handle)
        self._fire(Event.JOB_QUEUED)
        self._prepare_next()

    def _refuse(self, handle: JobHandle, refusal: MotionError) -> Gap:
        """End the job, and return the gap that it leaves."""
        gap = Gap(after_refusal(handle.view.id, str(refusal)), handle.retry_if_refused)
        self._end(handle, Outcome.REFUSED, refusal)
        return gap

    def _abort_waiting(self, cause: MotionError) -> None:
        run = self._run
        with_streamer = (*run.handles, run.offered) if run else ()
        for handle in [handle for handle in self.queue if handle not in with_streamer]:
            self._end(handle, Outcome.ABORTED, cause)

    def _stop_at_gap(self) -> None:
        if self.queue.gap and not self.queue:
            self.stop(StopKind.GAP, self.queue.gap.reason)

    def _end(self, handle: JobHandle, outcome: Outcome, error: MotionError) -> None:
        """End a job that has not started, unless it has ended already."""
        self.queue.discard(handle)
        if not handle.ended.is_set():
            self._recorder.job_ended(handle, outcome, error, self.fault)

    # Running jobs

    async def run(self) -> None:
        """Start jobs, one at a time, until cancelled. Call it once all is loaded."""
        self._fire(Event.LOADED)
        if self.fault:
            self._fire(Event.FAULT)
        elif self.robot.has_answered:
            self._fire(Event.CONNECTED)
        while await self._job_is_due.wait():
            self._job_is_due.clear()
            if self.state is MachineState.PLANNING:
                await self._start_or_refuse(self.queue[0])
            elif self._run and (following := self._next_job) and self._splice_is_due():
                await self._splice(self._run, following)

    async def _start_or_refuse(self, handle: JobHandle) -> None:
        try:
            plan = await self._from_rest.plan(handle)
            assert handle.stored is not None
            await handle.stored  # a job moves only once a restart would know of it
            if not handle.ended.is_set():
                self._start(handle, plan)
        except MotionError as refusal:
            refusal.__traceback__ = None  # its frames hold the plan
            if not handle.ended.is_set():  # or else the jobs in the queue came after its abort
                self.stop(StopKind.REFUSAL, self._refuse(handle, refusal).reason)

    def _start(self, handle: JobHandle, plan: Plan) -> None:
        assert self.robot.joints is not None
        self._link.send(message := self._run_message(handle, plan))
        self._run, self.progress = RunningJob(message.number, handle, plan), 0.0
        self._fire(Event.JOB_STARTED)
        self._follow_hold()
        self._outputs.begin(plan.prepared.trajectory.events, plan.load_changes)
        self.recovery.begin(handle, plan, self._outputs.word_by_place)
        self._recorder.job_started(handle, plan, self.robot.joints)
        self._prepare_next()

    def _run_message(self, handle: JobHandle, plan: Plan) -> messages.Run:
        """The last check before a plan goes to the streamer, since much may have changed while it was made."""
        if blocker := self.start_blocker(handle.is_from_plc):
            raise blocker
        self._run_count += 1
        self.parts.offer(plan.load_changes)
        self.signals.note_outputs(self._job_outputs)
        self.signals.publish()  # the streamer may be a new one
        rate, lease_ends = self._controls_in_force.rate, handle.lease.ends if handle.lease else math.inf
        number, last_beat = self._run_count, handle.last_beat
        return messages.Run(number, plan.prepared, plan.ramp_limits, rate, last_beat, plan.gates, lease_ends)

    def _prepare_next(self) -> None:
        """Set about the next job: plan it from where the robot will stand, or have it take over."""
        run, queue = self._run, self.queue
        if run is None:
            if len(queue) == 1:  # at once, and not when `run` has its turn on the event loop
                self._from_rest.begin_here(queue[0])
        elif self._splice_is_due():
            self._job_is_due.set()
        elif (following := self._next_job) and not (following.job.replaces or following.planning or run.splicing):
            self._from_rest.begin_after(following, run.plan)

    # Passing from job to job in motion

    @property
    def _next_job(self) -> JobHandle | None:
        """After those that the streamer has."""
        place = len(self._run.passing) + 1 if self._run else 0
        return self.queue[place] if place < len(self.queue) else None

    def _splice_is_due(self) -> bool:
        run, following = self._run, self._next_job
        if run is None or following is None or run.splicing or self.state is MachineState.STOPPING:
            return False
        return following.job.replaces or (run.plan.ending is not None and not run.stops_at_end)

    async def _splice(self, run: RunningJob, handle: JobHandle) -> None:
        """If the running job ends first, the other stays in the queue and starts from rest."""
        kind = Replacement if handle.job.replaces else Blending
        run.splicing = kind(handle, run.number, run.plan, self._surroundings)
        run.splicing.note_time(run.time)
        try:
            reason_to_stop = await run.splicing.carry_out()
        except AbandonedError:
            return
        except MotionError as refusal:
            refusal.__traceback__ = None  # its frames hold the plan
            if self._run is run and not handle.ended.is_set():
                self._refuse_replacement(run, handle, refusal)
            return
        if reason_to_stop is None or self._run is not run:
            return
        run.splicing = None
        if handle.job.replaces:
            self._brake_for(run, handle, reason_to_stop)
        else:
            run.stops_at_end = True
            self._recorder.last_move_stops(run.handle, reason_to_stop)
            self._prepare_next()

    def _brake_for(self, run: RunningJob, replacement: JobHandle, reason: str) -> None:
        """As an abort does, but the queue stays."""
        replacement.notes = [f"the robot brakes before this job takes over: {reason}"]
        if self.state is not MachineState.STOPPING:
            run.stop_cause = replaced_by(replacement.view.id)
            self._fire(Event.STOP)
            self._link.send(messages.Stop(Outcome.ABORTED, run.stop_cause))
            self._outputs.cut_off()

    def _refuse_replacement(self, run: RunningJob, handle: JobHandle, refusal: MotionError) -> None:
        run.splicing = None
        gap, following = self._refuse(handle, refusal), self._next_job
        if not (following and following.job.replaces):  # which would take its place
            if following:  # those behind it go missing too, and no replacement stands in for them
                gap = Gap(gap.reason)
            self._abort_waiting(gap.reason)
            self.note_gap(gap)
        self._prepare_next()

    def _on_splice_answer(self, run: RunningJob, answer: SpliceAnswer) -> None:
        splicing = run.splicing
        if splicing is None or not splicing.expects(answer):
            return
        handle, offer = splicing.handle, splicing.offer
        splicing.hear(answer)
        if isinstance(answer, messages.SpliceRefused) and run.stop_cause:
            self._end(handle, Outcome.ABORTED, run.stop_cause)
        elif isinstance(answer, messages.Spliced):
            assert offer is not None and self.robot.joints is not None
            self._run = RunningJob(offer.number, handle, offer.plan, run.stop_cause, time=run.time - offer.at)
            if splicing.blends:
                self._run.passing = passing_after(run.passing, run.handle, run.plan, offer)
            else:
                self.queue.discard(run.handle)
                self.progress = 0.0
            self._fire(Event.JOB_REPLACED)
            self.parts.splice(offer.at, offer.plan.load_changes)
            if self.state is not MachineState.STOPPING:  # or the outputs are cut off, and stay so
                self._outputs.splice(offer.at, offer.plan.prepared.trajectory.events, replaces=not splicing.blends)
                if not len(answer.approach.coefficients):  # the old job had not begun, so this is the splice point
                    self._outputs.pass_splice_point()
            self.recovery.splice(handle, offer.plan, offer.at, self._run.passing)
            self._recorder.job_spliced(handle, offer.plan, self.robot.joints, offer.at, answer, self.fault)
            self._prepare_next()

    def _end_passing(self, run: RunningJob, reached: float, outcome: Outcome, error: MotionError | None) -> None:
        while run.passing and run.passing[0].done_at <= reached:
            handle = run.passing.pop(0).handle
            self.queue.discard(handle)
            self._recorder.job_ended(handle, outcome, error, self.fault)

    # Hearing the streamer

    def on_message(self, message: object) -> None:
        match message:
            case messages.Sample():
                self._on_sample(message)
            case messages.Ended() if self._run and message.number == self._run.number:
                self._on_ended(self._run, message)
            case messages.SplicePoint() | messages.Spliced() | messages.SpliceRefused() if self._run:
                self._on_splice_answer(self._run, message)
            case messages.Failed(error):
                raise error

    def on_streamer_lost(self, error: MotionError) -> None:
        self.robot.commanded, self._streamer_lost_at = None, time.monotonic()
        self.stop(StopKind.FAULT, error)
        if run := self._run:
            if self._capabilities.owns_clock:
                self._link.kill()  # the controller goes on by itself, and takes a stop only once this link is free
            if run.offered:  # nobody can say which of the two was moving the robot
                self._end(run.offered, Outcome.FAULTED, error)
            self._on_ended(run, messages.Ended(run.number, Outcome.FAULTED, error, None, None))

    def _on_sample(self, sample: messages.Sample) -> None:
        self.robot.update(sample)
        if sample.tick:
            self._recorder.tick(sample.tick)
        if self._run:  # the streamer judges the controller's problems, and names the cause when the job has ended
            if sample.fault:
                self._recorder.fault_found(sample.fault, sample.tick.time if sample.tick else None)
            if sample.stopping and self.state is not MachineState.STOPPING:
                self._fire(Event.FAULT)
                self._outputs.cut_off()  # at once: the ramp is long, and may brake past a switch
                self._note_outputs(", by the stop")
            if sample.tick:
                self.parts.note_setpoint(sample.time)
            if sample.standing:
                self._outputs.stand_short(held=self.controls.rate == 0)
            switched = sample.tick and self._outputs.switch_until(sample.reached, sample.expected)
            self.recovery.note(sample, None if self.state is MachineState.STOPPING else self._outputs.word_by_place)
            self.signals.note_outputs(self._job_outputs)
            if switched:
                self._note_outputs()  # while the move that they belong to is still the running one
                self._link.send(messages.Switched(self._run.number, sample.reached))
            if sample.tick:
                self._follow_progress(self._run, sample)
            self._follow_hold()
        elif self.robot.has_answered:
            self.signals.note_outputs(self._job_outputs)
            if sample.problem:
                self.stop(StopKind.FAULT, sample.problem)
            elif self.state is MachineState.CONNECTING:
                self._fire(Event.CONNECTED)
        if self.loaded and (error := self.signals.take(sample)) and self.state is not MachineState.STOPPING:
            self.stop(StopKind.FAULT, error)
        self._note_outputs()

    def _follow_progress(self, run: RunningJob, sample: messages.Sample) -> None:
        run.time = sample.time
        if self.state is not MachineState.STOPPING:  # a job whose outputs are cut off cannot get done
            self._end_passing(run, sample.reached, Outcome.DONE, None)
        self.progress = run.progress
        if run.splicing:
            run.splicing.note_time(sample.time)

    def _on_ended(self, run: RunningJob, ended: messages.Ended) -> None:
        outcome, error = ended.outcome, ended.error
        if outcome is Outcome.DONE and run.stop_cause:  # the abort crossed the end, and has cut off the outputs
            outcome, error = Outcome.ABORTED, run.stop_cause
        if outcome is Outcome.FAULTED and self._capabilities.follows_exactly:
            self.robot.commanded = None  # it never got there, and the little that it lacks can exceed a path tolerance
        elif ended.commanded is not None:
            self.robot.commanded = ended.commanded
        if outcome is Outcome.DONE:
            self.progress = 1.0
            self._outputs.finish()
            self._note_outputs()
        elif error and outcome is Outcome.FAULTED:
            self._recorder.fault_found(error)
        self.parts.end(ended)
        self.recovery.end(outcome, run.passing)

        if run.splicing:
            run.splicing.abandon()
        if run.offered and run.stop_cause:
            self._end(run.offered, Outcome.ABORTED, run.stop_cause)
        self._run = None
        for handle in run.handles:
            self.queue.discard(handle)
        self._fire(Event.JOB_ENDED)
        if error and outcome is Outcome.FAULTED:  # first, so that the outcome and the fault are stored together
            self.stop(StopKind.FAULT, error)
        self._end_passing(run, math.inf, outcome, error)
        self._recorder.job_ended(run.handle, outcome, error, self.fault, ended.tracking)
        if error and outcome is Outcome.REFUSED:
            self.stop(StopKind.REFUSAL, after_refusal(run.handle.view.id, str(error)))
        self._stop_at_gap()
        if self.fault:
            self._fire(Event.FAULT)
        elif self.queue:
            self._fire(Event.JOB_QUEUED)


def still_starting() -> MotionError:
    return MotionError(ErrorCode.NOT_READY, "the daemon is still starting")
