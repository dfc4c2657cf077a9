"""Runs one batch: loads it, starts it, releases its moves as the arm advances, and sees it end or stops it."""

import math
import time

import numpy as np

from motiond.drivers.yaskawa.nx100.batch import Batch
from motiond.drivers.yaskawa.nx100.job_state import JobState
from motiond.drivers.yaskawa.nx100.poller import Poller
from motiond.drivers.yaskawa.nx100.readiness import make_ready
from motiond.drivers.yaskawa.nx100.routes.base import POLL_PERIOD, Route
from motiond.drivers.yaskawa.nx100.settings import AXES, Settings
from motiond.drivers.yaskawa.nx100.status import Refusal, State
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import TICK

_START_DELAY = 1.5  # s that a started job may take to show as running
_SERVO_LAG = 0.05  # s by which the arm may trail the line number, besides `corner_time`
_NEAR_REST = 0.1  # s before a rest, from which the controller is asked whether it is there
_STALL_TIME = 1.0  # s without progress, besides `settle_timeout`
_TICK_TIMEOUT = 0.4  # s without a tick, after which nothing more is released


class _SupersededError(Exception):
    """Unwinds to `run`, which stops the arm."""


class BatchRunner:
    def __init__(self, job: JobState, settings: Settings, poller: Poller, route: Route) -> None:
        self._job, self._path_clock, self._rate = job, job.path_clock, job.rate
        self._settings, self._poller, self._host, self._route = settings, poller, poller.host, route
        self._tolerance = np.broadcast_to(settings.settle_tolerance, len(AXES))[poller.axes.order]
        self._moves_done = 0  # by the controller's line number
        self._seen_running = self._resting = False
        self._started_at = math.inf

    def run(self) -> None:
        """Return when the batch is over, or the arm stands because the job wants another speed."""
        job, path_clock = self._job, self._path_clock
        if not self._rate:
            return
        job.powers_servos |= self._settings.power_servos and State.SERVO_ON not in self._poller.state
        powers = job.powers_servos and not job.started
        self._batch = Batch(job.path, path_clock.path_time, self._rate, self._route.max_lines, return_first=powers)
        try:
            if self._batch.moves:
                self._start(powers)
            path_clock.run(time.monotonic(), self._rate)
            self._follow()
        except _SupersededError:
            self._stop()
            return
        if path_clock.path_time >= path_clock.duration:
            path_clock.finish()
            job.finished = True

    def _raise_if_superseded(self) -> None:
        if self._job.supersedes(self._rate):
            raise _SupersededError

    def _keep_polling(self) -> None:
        self._raise_if_superseded()
        if time.monotonic() > self._poller.position_time + 2 * POLL_PERIOD:
            self._poller.read_position()

    @property
    def _deadline(self) -> float:
        """The job faults once the position is stale, and nothing that moves the arm may arrive after that."""
        return self._poller.position_time + self._settings.feedback_timeout - 5 * TICK

    def _start(self, powers: bool) -> None:
        job, poller, route = self._job, self._poller, self._route
        self._keep_polling()
        # A job begins at its first point, a later batch wherever the last one left the arm.
        origin = poller.pulses if job.started else job.path.pulses[0].astype(int).tolist()
        first = min(self._batch.releasable(self._path_clock.path_time), len(self._batch.moves))  # but not the job's end
        route.load(self._batch, first, self._keep_polling)
        route.has_leftovers = True
        make_ready(job, self._settings, poller, origin, powers, self._raise_if_superseded)
        route.arm(self._deadline)
        self._allow_released()
        self._raise_if_superseded()
        poller.may_move = True
        try:
            self._host.do("START", route.job, deadline=self._deadline)
        except Refusal:
            poller.may_move = False  # whatever runs is not ours to stop
            raise
        job.started, self._started_at = True, time.monotonic()

    def _follow(self) -> None:
        """Poll and feed until the arm has rested at the batch's end."""
        batch, path_clock, poller = self._batch, self._path_clock, self._poller
        last_seen, stalls_at = None, math.inf
        while batch.rests:
            if last_seen != (last_seen := (path_clock.path_time, path_clock.time)) or self._resting:
                stalls_at = time.monotonic() + self._settings.settle_timeout + _STALL_TIME
            elif time.monotonic() > stalls_at:  # too near its setpoint for a following error
                raise self._not_arrived("still runs, but the arm stays" if poller.may_move else "has ended")
            rest = batch.rests[0]
            awaited = not self._resting and path_clock.time > rest.arrival - _NEAR_REST * self._rate
            self._ask_controller(awaited)
            self._raise_if_superseded()
            poller.read_position(path_clock.locate)
            if not self._resting and self._has_arrived():
                path_clock.arrive(rest)
                self._resting, rest_ends = True, time.monotonic() + rest.seconds
            if self._resting:
                ends_soon = time.monotonic() + self._host.usual_round_trip > rest_ends
                if path_clock.rested.wait(self._host.usual_round_trip + 4 * TICK if ends_soon else 0):
                    batch.rests.popleft()
                    self._resting = False
            self._feed(briefly=awaited)

    def _ask_controller(self, awaited: bool) -> None:
        """Read the status and the line number, where a position alone does not tell enough."""
        batch, poller = self._batch, self._poller
        ending = poller.may_move and awaited and len(batch.rests) == 1
        uncertain = (self._path_clock.ambiguous or self._path_clock.stalled) and not self._resting
        period = POLL_PERIOD * (1 if uncertain or self._route.released > len(batch.moves) else 2.5)
        self._raise_if_superseded()
        starting = poller.may_move and not self._seen_running
        if starting or ending or time.monotonic() > poller.state_time + period:
            poller.require_movable(self._job.started)
            if State.RUNNING in poller.state:
                self._seen_running = True
            elif poller.may_move and (self._seen_running or time.monotonic() > self._started_at + _START_DELAY):
                self._read_line(standing=True)
                if not self._seen_running or self._moves_done < len(batch.moves):  # a hold came and went, or the like
                    raise self._not_arrived("has ended")
                poller.may_move = False
                self._route.has_leftovers &= self._route.released <= len(batch.moves)
        # A line number from before the status showed the job running would be that of another job.
        wanted = uncertain or (awaited and not ending)
        if wanted and poller.may_move and self._seen_running and self._moves_done < batch.rests[0].after:
            self._raise_if_superseded()
            self._read_line()

    def _read_line(self, standing: bool = False) -> None:
        route, moves = self._route, len(self._batch.moves)
        name, line = self._host.selected_line()
        if name != route.job:
            self._poller.may_move = False
            raise MotionError(ErrorCode.CONTROLLER_BUSY, f"job {name[:32]!r} was selected in place of {route.job}")
        over = route.moves_before(line)
        if over is None:
            over = moves if route.released > moves else 0
        self._moves_done = max(self._moves_done, min(over, route.released, moves))
        lag = 0.0 if standing else self._settings.corner_time + _SERVO_LAG
        self._path_clock.confirm_passed(self._batch.time_after(self._moves_done), time.monotonic() + lag)

    def _has_arrived(self) -> bool:
        """The controller has run the moves before the next rest, and after that the arm was measured there."""
        batch = self._batch
        after = batch.rests[0].after
        if self._moves_done < after or (len(batch.rests) == 1 and self._poller.may_move):
            return False
        if not after:
            return True
        pulse = 1 / np.abs(np.radians(self._poller.axes.scale))  # the target was rounded by up to half of one
        off = self._poller.degrees_from(batch.moves[after - 1].pulses or [])
        return bool((off <= np.maximum(self._tolerance - pulse / 2, 0)).all())

    def _releasable(self) -> int:
        """No more until the job is seen to run, since an old status could pass for its end."""
        return self._batch.releasable(self._path_clock.path_time) if self._seen_running else self._route.released

    def _allow_released(self) -> None:
        self._path_clock.allow(self._batch.time_after(self._route.released))

    def _feed(self, briefly: bool) -> None:
        """Until the next position is due."""
        path_clock, poller = self._path_clock, self._poller
        while poller.may_move and not path_clock.lost and time.monotonic() < self._job.ticked_at + _TICK_TIMEOUT:
            self._raise_if_superseded()
            if not self._route.feed(self._releasable(), path_clock.path_time, self._deadline):
                return
            self._allow_released()
            if briefly or time.monotonic() > poller.position_time + POLL_PERIOD - self._host.usual_round_trip:
                return

    def _stop(self) -> None:
        """Brake, and learn from the controller on which move the arm stands."""
        path_clock, poller = self._path_clock, self._poller

        def watch() -> list[int]:
            if path_clock.ambiguous and self._seen_running:  # outputs on the way still switch
                self._read_line()
            return poller.read_position(path_clock.locate)

        path_clock.brake()
        if poller.may_move:
            self._host.stop(watch)
            poller.may_move = False
            self._read_line(standing=True)
            poller.read_position(path_clock.locate)

    def _not_arrived(self, state: str) -> MotionError:
        path_clock, batch = self._path_clock, self._batch
        off = self._poller.degrees_from(batch.moves[max(batch.rests[0].after, 1) - 1].pulses or [])
        return MotionError(
            ErrorCode.NOT_SETTLED,
            f"the controller's job {state} at {path_clock.path_time:.2f} of {path_clock.duration:.2f} s, "
            f"with axis {AXES[off.argmax()]} {off.max():.3f} deg from its next stop",
        )
