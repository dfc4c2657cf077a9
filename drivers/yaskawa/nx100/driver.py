"""The NX100 driver. One thread owns the one connection that the controller allows; ticks only hand over.

A job runs as one or more batches. A hold or a change of override ends a batch with HOLD, and the next one is loaded
afresh from where the arm stands. So nothing is ever resumed or sent twice.
"""

import contextlib
import math
import threading
import time

from msgspec.structs import replace

from motiond.drivers.interface import Command, Driver, PreparedMotion, TickResult
from motiond.drivers.yaskawa.nx100.batch_runner import BatchRunner
from motiond.drivers.yaskawa.nx100.host import Host
from motiond.drivers.yaskawa.nx100.job_state import JobState
from motiond.drivers.yaskawa.nx100.path_clock import PathClock
from motiond.drivers.yaskawa.nx100.poller import Poller
from motiond.drivers.yaskawa.nx100.projection import PathProjector
from motiond.drivers.yaskawa.nx100.routes.job import JobRoute
from motiond.drivers.yaskawa.nx100.routes.ring import RingRoute
from motiond.drivers.yaskawa.nx100.settings import Settings
from motiond.drivers.yaskawa.nx100.status import Refusal, State
from motiond.drivers.yaskawa.threads import RECONNECT_PAUSE, Mailbox, as_problem
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot

_BUSY = State.RUNNING | State.ALARM | State.ERROR  # the controller may then refuse to select a line
_IDLE_PERIOD = 0.2  # s between polls
_OVERRIDE_DEBOUNCE = 0.3  # s for which an override must stand before a new batch is loaded for it


class Nx100Driver(Driver):
    def __init__(self, settings: Settings, robot: Robot) -> None:
        self._settings, self._axes = settings, settings.axis_map(robot)
        self._mailbox, self._host = Mailbox(), Host(settings)
        self._poller = Poller(settings, self._axes, self._host, self._mailbox)
        self._route = {"job": JobRoute, "ring": RingRoute}[settings.route](settings, self._host, self._mailbox)
        self._job: JobState | None = None
        self._problem: MotionError | None = MotionError(
            ErrorCode.LINK_DOWN, f"still connecting to the controller at {settings.host}"
        )
        self._latest = TickResult()
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._controller_loop, name="nx100", daemon=True)
        self._thread.start()

    def start(self, prepared: PreparedMotion, rate: float) -> None:
        path_clock = PathClock(prepared.driver_data, PathProjector(prepared, self._axes))
        tolerance = 0.0 if prepared.start_tolerance is None else math.degrees(prepared.start_tolerance.min())
        self._job = JobState(prepared.driver_data, path_clock, rate, time.monotonic(), tolerance)
        self._wake.set()

    @property
    def clock(self) -> float:
        return self._job.path_clock.time if self._job else 0.0

    @property
    def reached(self) -> float:
        return self._job.path_clock.reached if self._job else -math.inf

    def expected(self, instant: float) -> tuple[float, float]:
        return self._job.path_clock.expected(instant) if self._job and self._job.in_batch else (self.reached, 0.0)

    def can_wait_at(self, stop: float) -> bool:
        return self._job is not None and self._job.path_clock.can_wait_at(stop)

    def tick(self, now: float, command: Command | None) -> TickResult:
        job = self._job
        if job and command and command.rate != job.rate:
            job.steady_at = time.monotonic() + _OVERRIDE_DEBOUNCE * bool(job.rate)
            job.rate = command.rate
            self._wake.set()
        busy = bool(job and (job.wants_motion or job.in_batch)) or self._poller.may_move
        # A position waits a tick, so that it is judged against a setpoint from a clock that has seen it.
        earlier, self._latest = self._latest, self._mailbox.take((job and job.failure) or self._problem, busy)
        if job:
            job.ticked_at = now
            job.path_clock.advance(now, *((command.next_output_time, command.limit) if command else (math.inf,)))
        unlinked = self._latest.problem is not None and self._latest.problem.code == ErrorCode.LINK_DOWN
        return replace(self._latest, feedback=None if unlinked else earlier.feedback, detail=earlier.detail)

    def halt(self) -> None:
        if self._job:
            self._job.halted, self._job = True, None

    def close(self) -> None:
        self.halt()
        self._closing.set()
        self._wake.set()
        self._thread.join(3 * self._settings.reply_timeout + 2)
        self._route.close()

    def _controller_loop(self) -> None:
        with contextlib.closing(self._host):
            while not self._closing.is_set():
                try:
                    self._run_or_poll()
                except Exception as error:
                    self._problem = as_problem(error)
                    if job := self._job:
                        job.failure = job.failure or self._problem
                    self._closing.wait(RECONNECT_PAUSE * (4 if isinstance(error, Refusal) else 1))
            with contextlib.suppress(MotionError):
                self._stop()
                if self._route.has_leftovers:
                    self._route.discard_leftovers()

    def _run_or_poll(self) -> None:
        self._stop()
        job, poller = self._job, self._poller
        if job and job.wants_motion and time.monotonic() >= job.steady_at and job.path_clock.set_off():
            self._run_batch(job)
            return
        began = time.monotonic()
        problem = poller.read_state(job is not None and job.started)
        if State.REMOTE in poller.state:
            poller.read_position()
            if poller.state & (State.RUNNING | State.COMMAND_HOLD) and self._host.has_our_job():
                poller.may_move = True  # left behind by a process that died
            elif self._route.has_leftovers and State.PLAY in poller.state and not poller.state & _BUSY:
                self._route.discard_leftovers()
        if State.RUNNING in poller.state:
            problem = problem or MotionError(ErrorCode.CONTROLLER_BUSY, "the controller is running a job", 2010)
        self._problem = problem
        self._wake.wait(began + _IDLE_PERIOD - time.monotonic())
        self._wake.clear()

    def _run_batch(self, job: JobState) -> None:
        job.in_batch = True  # before the batch looks at the rate, so that a tick never sees it idle and then moving
        try:
            BatchRunner(job, self._settings, self._poller, self._route).run()
        except MotionError as error:
            job.failure = self._problem = self._root_cause(error, job)  # it stands until a poll finds otherwise
        finally:
            job.in_batch = False

    def _root_cause(self, error: MotionError, job: JobState) -> MotionError:
        """A refusal names only an effect, such as servos off in an emergency stop; the status has the cause."""
        if isinstance(error, Refusal):
            with contextlib.suppress(MotionError):
                return self._poller.read_state(job.started) or error
        return error

    def _stop(self) -> None:
        if self._poller.may_move:
            self._host.stop(self._poller.read_position)
            self._poller.may_move = False
