"""The 100 Hz loop: take orders, send a setpoint, read the robot, supervise, report."""

import time

from motiond.daemon.cell.loading import Cell
from motiond.daemon.status.outcomes import Outcome
from motiond.daemon.streamer.channel import Channel
from motiond.daemon.streamer.execution import Execution
from motiond.daemon.streamer.feedback_monitor import FeedbackMonitor
from motiond.daemon.streamer.messages import (
    Ended,
    FindSplicePoint,
    InputLevels,
    PlcAlive,
    PoseFix,
    Renewal,
    Reset,
    Run,
    Sample,
    SetOverride,
    Splice,
    SplicePoint,
    SpliceRefused,
    Stop,
    Switched,
)
from motiond.drivers.interface import Driver
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import TICK

SERVICE_TIMEOUT = 2.0  # s without a word from a service that is still connected


class Streamer:
    def __init__(self, cell: Cell, driver: Driver, channel: Channel) -> None:
        self._cell, self._driver, self._channel = cell, driver, channel
        self._capabilities = cell.driver.capabilities()
        self._feedback = FeedbackMonitor(cell)
        self._job: Execution | None = None
        self._inputs = InputLevels()
        self._unheard: Ended | None = None
        self._unanswered: FindSplicePoint | None = None
        self._heard_at = time.monotonic()

    def run(self) -> Ended | None:
        """Tick until the service is gone and the robot is at rest. Return a job's end that the service did not hear."""
        due = time.monotonic()
        while self._job or not self._channel.closed:
            due = self._wait(due)
            now = time.monotonic()
            late = max(now - due, 0.0)
            self._tick(now, late)
            # Lost time is made up only in a controller's queue, where the robot does not feel it.
            due = (due if late < max(TICK / 2, self._capabilities.lead) else now) + TICK
        return self._unheard

    def _wait(self, due: float) -> float:
        """Take orders until the tick is due and return that time; a new job's first tick is due at once."""
        idle = self._job is None
        while not self._channel.closed:
            self._obey(self._channel.receive(max(due - time.monotonic(), 0.0)))
            now = time.monotonic()
            if now >= due or (idle and self._job):
                return now if idle and self._job else due
        time.sleep(max(due - time.monotonic(), 0.0))
        return due

    def _obey(self, messages: list[object]) -> None:
        for message in messages:
            self._heard_at = time.monotonic()
            match message:
                case PlcAlive() if self._job:
                    self._job.last_beat = self._heard_at
                case Renewal(number, ends) if self._job and self._job.number == number:
                    self._job.lease_ends = ends
                case InputLevels():
                    self._inputs = message
                    if self._job:
                        self._job.inputs = message
                case Run() if self._job is None:
                    self._job = Execution(message, self._cell, self._driver, self._feedback)
                    self._job.inputs = self._inputs
                case Run():  # the service gave up on the last job while this process hung
                    busy = MotionError(ErrorCode.BUSY, "the robot is still stopping from the last job")
                    self._channel.send(Ended(message.number, Outcome.REFUSED, busy, None, None))
                case FindSplicePoint():
                    self._find_splice_point(message, self._heard_at)
                case Splice(run, replaces):
                    job = self._job_numbered(replaces)
                    over = MotionError(ErrorCode.BUSY, "the job that it was to take over from has ended")
                    self._channel.send(job.splice(message, self._heard_at) if job else SpliceRefused(run.number, over))
                case SetOverride(rate) if self._job:
                    self._job.rate = rate
                case Switched() if self._job:
                    self._job.confirm_outputs(message)
                case Stop(outcome, error) if self._job:
                    self._job.stop(outcome, error)
                case Reset() if self._job is None:
                    self._driver.reset()
                case PoseFix(measured_at, pose):
                    self._driver.fix_pose(measured_at, *pose)

    def _find_splice_point(self, question: FindSplicePoint, now: float) -> None:
        job = self._job_numbered(question.number)
        point = job.splice_point(question, now) if job else SplicePoint(question.number, None, None)
        self._unanswered = None if point else question
        if point:
            self._channel.send(point)

    def _job_numbered(self, number: int) -> Execution | None:
        return self._job if self._job and self._job.number == number else None

    def _tick(self, now: float, late: float) -> None:
        job = self._job
        command = None
        if job:
            self._check_watchdogs(job, now, late)
            command = job.command(now)
        result = self._driver.tick(now, command)
        implausible = self._feedback.take(result.feedback) if result.feedback else None
        problem = result.problem or implausible or self._feedback.check_age(now)
        latest = self._feedback.latest
        sample = Sample(self._feedback.joints, latest.time, problem) if latest else Sample(None, 0.0, problem)
        if job:
            if result.problem:
                job.halt(result.problem)
            elif problem:
                job.stop(Outcome.FAULTED, problem)
            sample.tick = job.supervise(now, late, command, result)
            sample.reached, sample.time, gates = job.reached, job.time, job.gates
            sample.waiting_move, sample.awaited, sample.announced = gates.waiting_move, gates.awaited, gates.announced
            sample.awaited_levels = gates.awaited_levels
            sample.standing, sample.stopping, sample.fault = job.at_rest(now), job.stopping, job.fault
            sample.velocity, sample.expected = job.velocity(now), job.expected(now)
        self._channel.send(sample, droppable=True)
        if self._unanswered:
            self._find_splice_point(self._unanswered, now)
        if job and (ended := job.ending(now)):
            self._job = None
            self._channel.send(ended)
            if self._channel.closed:
                self._unheard = ended

    def _check_watchdogs(self, job: Execution, now: float, late: float) -> None:
        """Stop the job if this process, the service, the PLC or the holder of a lease has not kept time."""
        heartbeat_timeout = self._cell.file.modbus.heartbeat_timeout
        late_limit = self._cell.file.streamer.late_tick_limit
        if job.streaming and late > late_limit:
            message = f"a tick came {late:.3f} s late; the limit is {late_limit:g} s"
            error = MotionError(ErrorCode.LATE_TICK, message, value=late, bound=late_limit)
            if self._capabilities.owns_clock or late < self._capabilities.lead:
                job.stop(Outcome.FAULTED, error)
            else:  # the robot has run out of setpoints and stands; a ramp from full speed would jerk it on
                job.halt(error)
        if self._channel.closed or now - self._heard_at > SERVICE_TIMEOUT:
            job.stop(Outcome.FAULTED, MotionError(ErrorCode.SERVICE_LOST, "the service process died or hung"))
        if job.last_beat and now - job.last_beat > heartbeat_timeout:
            message = f"the PLC's heartbeat in register 0 has not changed for {heartbeat_timeout:g} s"
            job.stop(Outcome.FAULTED, MotionError(ErrorCode.HEARTBEAT_LOST, message))
        if now > job.lease_ends:
            job.stop(Outcome.ABORTED, lease_ended())


def lease_ended() -> MotionError:
    return MotionError(ErrorCode.LET_GO, "the lease ended: the page stopped saying that its button is down")
