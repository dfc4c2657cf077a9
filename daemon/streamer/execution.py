"""One motion in the streamer, from rest to rest. It is one job's, or passes from job to job by splices."""

import math
from collections import deque
from enum import Enum, auto

from motiond.daemon.cell.loading import Cell
from motiond.daemon.cell.work_tables import MAX_OUTPUT_LEAD
from motiond.daemon.runlog.records import TickRecord
from motiond.daemon.status.outcomes import Outcome
from motiond.daemon.streamer.clocks import Clock, ControllerClock, StreamerClock
from motiond.daemon.streamer.continuity import check_ends
from motiond.daemon.streamer.feedback_monitor import FeedbackMonitor
from motiond.daemon.streamer.gatekeeper import Gatekeeper
from motiond.daemon.streamer.in_position import InPositionCheck
from motiond.daemon.streamer.input_shaper import InputShaper
from motiond.daemon.streamer.messages import (
    Ended,
    FindSplicePoint,
    InputLevels,
    Run,
    Splice,
    Spliced,
    SplicePoint,
    SpliceRefused,
    Stop,
    Switched,
)
from motiond.daemon.streamer.path_monitor import PathMonitor
from motiond.daemon.streamer.pending_outputs import PendingOutputs
from motiond.daemon.streamer.tick_recorder import TickRecorder
from motiond.drivers.interface import Command, Driver, Feedback, TickResult
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.splice import SplicedTrajectory
from motiond.models.trajectory import TICK, JointState

START_TIMEOUT = 120.0  # s; uploading a long job takes a while


class _Phase(Enum):
    WAITING = auto()  # held before it began; the driver knows nothing of it yet
    STARTING = auto()
    STREAMING = auto()
    SETTLING = auto()


class Execution:
    """On each tick, call `command`, tick the driver, and then call `supervise` and `ending`.

    Attributes:
        rate: the share of planned speed that is ordered; 0 is a hold.
        last_beat: when the PLC was last known to be alive; None if the job needs no heartbeat.
        lease_ends: when a hold-to-run job is to stop.
        inputs: as the service last reported them.
        gates: says what the robot waits for, and which watch zones it is about to enter.
    """

    def __init__(self, run: Run, cell: Cell, driver: Driver, feedback: FeedbackMonitor) -> None:
        self._cell, self._driver, self._feedback = cell, driver, feedback
        self._capabilities = capabilities = cell.driver.capabilities()
        # A streamed setpoint cannot be reached before the lag has passed, however short the timeout.
        self._settle_timeout = cell.driver.settle_timeout + (0.0 if capabilities.owns_clock else capabilities.lag)
        self._phase, self._deadline = _Phase.WAITING, 0.0
        self._stop: Stop | None = None
        self._halted = False  # it ends on this tick, with no ramp
        self._driver_busy = self._waits_at_rest = False
        self._time = 0.0  # of the last setpoint, along the trajectory
        self._commanded: Floats | None = None  # the last setpoint, before any shaping
        self._commanded_at = 0.0
        self._replaced_number, self._spliced_at = -1, 0.0  # the job before the latest splice, and its time there
        self._clock: Clock | None = None  # these three from the first setpoint on
        self._shaper: InputShaper | None = None
        self._path_monitor: PathMonitor | None = None
        self._outputs = PendingOutputs(run.prepared.trajectory)
        self.inputs, self.gates = InputLevels(), Gatekeeper(run.gates, cell.file, self._outputs)
        self._leads = sorted({each.lead_of(on) for each in cell.file.outputs.values() for on in (True, False)} - {0})
        self._velocities: deque[Floats | None] = deque(maxlen=round(capabilities.lag / TICK) + 1)  # of recent ticks
        self._take_job(run, SplicedTrajectory(run.prepared.trajectory))

    @property
    def number(self) -> int:
        return self._run.number

    @property
    def time(self) -> float:
        """Of the last setpoint, along the trajectory."""
        return self._time

    @property
    def reached(self) -> float:
        """The trajectory time that the robot is known to have passed."""
        return self._clock.reached if self._clock else -math.inf

    @property
    def streaming(self) -> bool:
        return self._phase is _Phase.STREAMING

    @property
    def stopping(self) -> bool:
        return self._stop is not None

    @property
    def fault(self) -> MotionError | None:
        return self._stop.error if self._stop and self._stop.outcome is Outcome.FAULTED else None

    def at_rest(self, now: float) -> bool:
        """The setpoints stand, and so does the robot."""
        return self._setpoints_stand and self._has_caught_up(now)

    def velocity(self, now: float) -> list[float] | None:
        """That of the robot's joints, going by the setpoints that it has come to; None if it stands."""
        if self._capabilities.owns_clock:
            time, rate = self._driver.expected(now)
            return list((self._motion.state_at(time).velocity * rate).tolist()) if rate else None
        lagging = self._velocities[0] if len(self._velocities) == self._velocities.maxlen else None
        return None if lagging is None else lagging.tolist()

    def expected(self, now: float) -> dict[float, float] | None:
        """For each lead [s] that an output has, the trajectory time that the robot will have come to by then."""
        if not (self._leads and self._clock and self._outputs.next_time < self._time + 2 * MAX_OUTPUT_LEAD):
            return None
        # The next chance to switch is a tick away, so this one is the nearer for half of that.
        times = self._clock.expected(now, [lead + TICK / 2 for lead in self._leads], self._wanted_rate)
        gate = min(self.gates.closed_at, self.gates.limit)
        return {lead: min(time, gate) for lead, time in zip(self._leads, times, strict=True)}

    def confirm_outputs(self, switched: Switched) -> None:
        if switched.number == self.number:
            self._outputs.confirmed_until = switched.time
        elif switched.number == self._replaced_number:  # it crossed the splice's answer
            self._outputs.confirmed_until = switched.time - self._spliced_at

    def stop(self, outcome: Outcome, error: MotionError) -> None:
        """Ramp to rest on the path. The first cause is kept, except that a fault outranks an abort."""
        if self._stop is None or (outcome is Outcome.FAULTED and self._stop.outcome is not Outcome.FAULTED):
            self._stop = Stop(outcome, error)
        if self._phase in (_Phase.WAITING, _Phase.STARTING):
            self._halted = True

    def halt(self, error: MotionError) -> None:
        """Fault with no ramp, because the robot has already stopped following."""
        self.stop(Outcome.FAULTED, error)
        self._halted = True

    def splice_point(self, question: FindSplicePoint, now: float) -> SplicePoint | None:
        """Where a tail that arrives within the question's lead can take over, if anywhere.

        None means ask again: the driver has yet to start, or a closed gate is so near that a tail could not turn away.
        A replacement then takes over once the robot stands.
        """
        clock, nowhere = self._clock, SplicePoint(self.number, None, None)
        if self._splice_blocker():
            return nowhere
        if not isinstance(clock, StreamerClock):
            is_held = self._phase is _Phase.WAITING and not question.blends
            return SplicePoint(self.number, 0.0, self._state_at(0.0)) if is_held else None
        if self._stands_at_gate and not question.blends:
            return SplicePoint(self.number, self._time, self._state_at(self._time))
        if question.early:
            ticks = int((question.lead + min(max(now - self._commanded_at, 0.0), TICK)) / TICK)
            at = clock.early_splice_point(ticks, self.rate)
        else:
            at = clock.splice_point(question.lead, self.rate)
        if self._shaper:  # the service knows the shaping only from this job's own start on
            at = max(at, 0.0)
        if self.rate and not question.blends and self.gates.closed_at < at + (at - self._time):
            return None
        return SplicePoint(self.number, at, self._state_at(at)) if at < self._motion.duration else nowhere

    def splice(self, splice: Splice, now: float) -> Spliced | SpliceRefused:
        """Hand the motion over to another job, or else change nothing."""
        run, at, tail = splice.run, splice.at, splice.run.prepared.trajectory
        anew = self._stands_at_gate and at == self._time and not splice.blends
        if error := (
            self._splice_blocker()
            or (None if anew else self._check_splice_point(splice, now))
            or check_ends(self._cell.robot, tail, self._state_at(at))
        ):
            return SpliceRefused(run.number, error)
        if anew:
            return self._begin_anew(run)
        motion, tracking = self._motion.spliced(tail, at, since=self._time - TICK), self._recorder.summary(None)
        self._outputs.splice(tail, at)
        self.gates.splice(run.gates, at)
        if isinstance(self._clock, StreamerClock):
            self._clock.splice(motion, run.ramp_limits, at, splice.lead_ends)
        if self._shaper:
            self._shaper.splice(run.prepared, at, since=self._time - TICK)
        if self._path_monitor:
            self._path_monitor.splice(run.prepared, at)
        self._time -= at
        self._replaced_number, self._spliced_at = self.number, at
        self._take_job(run, motion)
        return Spliced(run.number, motion.approach, tracking)

    def command(self, now: float) -> Command | None:
        """This tick's setpoint, if there is one."""
        if self._phase is _Phase.WAITING and not self._halted:
            self._start_driver(now)
        if self._phase is _Phase.STARTING and self._wanted_rate > 0 and self._driver.accepting:
            self._start_streaming()
        if self._halted or self._clock is None:
            return None
        if error := self.gates.update(now, self._time, self._ordered_rate, self._clock, self.inputs):
            self.stop(Outcome.FAULTED, error)
        if not self.streaming:
            return None
        wanted_rate, duration = self._wanted_rate, self._motion.duration
        time, rate = self._clock.advance(wanted_rate, self.gates.limit)
        self._time, self._commanded_at = min(time, duration), now
        last = (self._time == duration and not self._clock.waiting) or (self.stopping and self._setpoints_stand)
        if last and not (self._capabilities.owns_clock and self._driver_busy):
            self._phase, self._deadline = _Phase.SETTLING, now + self._settle_timeout
        position, velocity, _ = self._motion.state_at(self._time)
        self._commanded, velocity = position, velocity * rate
        if self._shaper:
            position, velocity = self._shaper.shape(self._time, rate, position, velocity)
        return Command(position, velocity, wanted_rate, last, self._outputs.next_time, self.gates.limit)

    def supervise(self, now: float, late: float, command: Command | None, result: TickResult) -> TickRecord | None:
        """Fault if the robot does not follow, and return what is to be logged of the tick."""
        self._driver_busy = result.busy
        self._velocities.append(command.velocity if command else None)
        feedback = result.feedback if result.feedback is self._feedback.latest else None  # or it was not plausible
        tick = TickRecord(0, now, late, self._wanted_rate, sent=result.sent, detail=result.detail)
        if self._clock and self._commanded is not None:
            if command:
                tick.rate, tick.s, tick.cmd = command.rate, self._time, self._commanded.tolist()
                tick.waiting, tick.gated = self._clock.waiting, command.rate < self._ordered_rate
                if self._shaper and (offset := command.position - self._commanded).any():
                    tick.shaping = offset.tolist()
            overdue = self._clock.check_arrival(now, self._commanded)
            mismatch = self._shaper.check_filter(now - late, feedback) if self._shaper else None
            self._feedback.note_setpoint(self._commanded)
            not_following = self._check_following(feedback) if feedback else None
            if error := overdue or mismatch or not_following:
                self.stop(Outcome.FAULTED, error)
        self._waits_at_rest = self.gates.awaited > 0 and self.gates.waiting_move > 0 and self._has_caught_up(now)
        held = (self.gates.waiting_move > 0 or (self.rate == 0 and self._setpoints_stand)) and not self.stopping
        return self._recorder.record(tick, self._commanded, feedback, held)

    def ending(self, now: float) -> Ended | None:
        """How the job ended, once it has."""
        if self._phase is _Phase.STARTING and now > self._deadline and not self._driver.accepting:
            self.halt(MotionError(ErrorCode.NOT_READY, f"the controller did not start within {START_TIMEOUT:g} s"))
        if not (self._halted or (self._phase is _Phase.SETTLING and self._has_settled(now))):
            return None
        if self._phase is not _Phase.WAITING:
            self._driver.halt()
        outcome, error = (self._stop.outcome, self._stop.error) if self._stop else (Outcome.DONE, None)
        if self._shaper and error and error.code == ErrorCode.MODEL_MISMATCH:
            error = self._shaper.mismatch()  # the ramp has shown more of the filter
        tracking = self._recorder.summary(self._shaper.filter_time if self._shaper else None)
        return Ended(self.number, outcome, error, self._commanded, tracking)

    @property
    def _wanted_rate(self) -> float:
        return min(self._ordered_rate, self.gates.ceiling)

    @property
    def _ordered_rate(self) -> float:
        paused = self._stop or (self.streaming and not self._driver.accepting)  # a driver may ask for a rest
        return 0.0 if paused else self.rate

    @property
    def _setpoints_stand(self) -> bool:
        return not self._driver_busy and (self._clock is None or self._clock.stands(self._wanted_rate))

    @property
    def _stands_at_gate(self) -> bool:
        """The robot waits there, and every output on its way has switched."""
        return self._waits_at_rest and self._outputs.next_time > self._time

    def _begin_anew(self, run: Run) -> Spliced:
        """A job takes over from one that stands at a gate, and has nothing of that one left to run."""
        tail, tracking = run.prepared.trajectory, self._recorder.summary(None)
        self._outputs = PendingOutputs(tail)
        self.gates = Gatekeeper(run.gates, self._cell.file, self._outputs)
        self._time, self._waits_at_rest, self._replaced_number = 0.0, False, -1
        self._take_job(run, SplicedTrajectory(tail))
        self._start_streaming()
        return Spliced(run.number, self._motion.approach, tracking)

    def _take_job(self, run: Run, motion: SplicedTrajectory) -> None:
        self._run, self._motion, self._recorder = run, motion, TickRecorder(self._cell.robot.dof)
        self.rate, self.last_beat, self.lease_ends = run.rate, run.last_beat, run.lease_ends

    def _has_caught_up(self, now: float) -> bool:
        return self._clock is None or self._clock.has_caught_up(now)

    def _state_at(self, time: float) -> JointState:
        if self._clock is None:
            return JointState.at_rest(self._motion.trajectory.start)
        state = self._motion.state_at(time)
        return JointState.at_rest(state.position) if self._stands_at_gate and time == self._time else state

    def _start_driver(self, now: float) -> None:
        trajectory = self._motion.trajectory
        if excess := self._feedback.out_of_position(trajectory.start):
            self.stop(Outcome.REFUSED, excess.error(ErrorCode.START_MOVED, "where the plan starts"))
        elif self.rate == 0:
            return  # even a job with no motion waits out a hold, since it may switch outputs
        elif trajectory.duration == 0:
            self._halted = True
        elif error := check_ends(self._cell.robot, trajectory, self._state_at(0.0)) or self.gates.refusal(
            now, self.inputs
        ):
            self.stop(Outcome.REFUSED, error)
        else:
            self._feedback.expect_rest(trajectory.start)
            self._phase, self._deadline = _Phase.STARTING, now + START_TIMEOUT
            self._driver.start(self._run.prepared, self.rate)

    def _start_streaming(self) -> None:
        robot, capabilities, prepared = self._cell.robot, self._capabilities, self._run.prepared
        trajectory, latest = prepared.trajectory, self._feedback.latest
        self._phase = _Phase.STREAMING
        if capabilities.owns_clock:
            self._clock = ControllerClock(self._driver)
        else:
            in_position = InPositionCheck(trajectory, self._outputs, capabilities, self._feedback, self._settle_timeout)
            self._clock = StreamerClock(self._run.ramp_limits, trajectory.duration, self.rate, in_position)
        if (smoothing := self._cell.driver.smoothing()) and latest:
            self._shaper = InputShaper(robot, smoothing, capabilities, prepared, latest.joints)
        self._path_monitor = PathMonitor(robot, prepared, capabilities.max_lag)

    def _check_following(self, feedback: Feedback) -> MotionError | None:
        """Each joint's following error, and the tool's contour error."""
        self._feedback.note_following_error(self._recorder.peak_following_error)
        error = self._feedback.check_following_error()
        if error or self._path_monitor is None:
            return error
        return self._path_monitor.check(self._time, feedback.joints)

    def _has_settled(self, now: float) -> bool:
        assert self._clock and self._commanded is not None
        # After a fault the robot may never get to the setpoint, and a clock's owner stops where it can.
        anywhere = self._stop is not None and (self._capabilities.owns_clock or self._stop.outcome is Outcome.FAULTED)
        excess = None if anywhere else self._feedback.out_of_position(self._commanded)
        if excess is None and (self.stopping or self._clock.finished) and not self._driver_busy:
            return True
        if now > self._deadline:
            waited = f"after {self._settle_timeout:g} s"
            moving = MotionError(ErrorCode.NOT_SETTLED, f"the controller is still moving {waited}")
            self.halt(excess.error(ErrorCode.NOT_SETTLED, f"the last setpoint {waited}") if excess else moving)
        return self._halted

    def _splice_blocker(self) -> MotionError | None:
        """Why no job can take over, wherever it would."""
        if not self._capabilities.splices:
            return MotionError(ErrorCode.UNSUPPORTED, "this driver cannot pass from job to job in motion")
        if self.stopping or self._halted or self._phase is _Phase.SETTLING:
            return MotionError(ErrorCode.BUSY, "the running job is coming to its end, and cannot be taken over")
        return None

    def _check_splice_point(self, splice: Splice, now: float) -> MotionError | None:
        run, at, clock = splice.run, splice.at, self._clock
        if not isinstance(clock, StreamerClock):
            if at == 0 and self._phase is _Phase.WAITING:
                return None
            return MotionError(ErrorCode.BUSY, "the running job has not begun; splice at 0 s, while it is held")
        earliest, end = clock.earliest_splice(), self._motion.duration
        if not earliest < at < end:
            message = (
                f"the splice point at {at:.3f} s must lie between what the running job is committed to, now "
                f"{min(earliest, end):.3f} s, and its end at {end:.3f} s"
            )
            return MotionError(ErrorCode.BUSY, message, value=at, bound=end if at >= end else earliest)
        gate = self.gates.first_to_brake_for(run.gates, now, self.inputs)
        if gate is not None and not clock.could_brake_by(gate, run.ramp_limits, at):
            return MotionError(ErrorCode.BUSY, "the robot could not stop for the first gate after the splice point")
        if self._shaper and not self._shaper.continues(run.prepared, at):
            return MotionError(ErrorCode.VERIFICATION_FAILED, "the input shaping would step at the splice point")
        return None
