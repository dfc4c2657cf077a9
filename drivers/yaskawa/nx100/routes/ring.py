"""Route "ring": the job MDRING runs moves from a ring of variables, which the host keeps filled."""

import math
import time
from collections.abc import Callable

from motiond.drivers.yaskawa.nx100.batch import Batch
from motiond.drivers.yaskawa.nx100.host import RING_JOB, Host
from motiond.drivers.yaskawa.nx100.routes.base import BYTE, INTEGER, POLL_PERIOD, POSITION, Route
from motiond.drivers.yaskawa.nx100.settings import Settings
from motiond.drivers.yaskawa.nx100.status import Refusal
from motiond.drivers.yaskawa.threads import Mailbox
from motiond.models.errors import ErrorCode, MotionError

# The variables and the lines of MDRING.JBI. Each slot has lines of its own, so the line number tells which one runs.
_FIRST_SLOT, _SLOTS, _WRITE_INDEX = 64, 32, 97
_FIRST_LINE, _LINES_PER_SLOT = 3, 9
_DONE_LINE = _FIRST_LINE + _SLOTS * _LINES_PER_SLOT + 1
_END_LINE = _DONE_LINE + 2  # after the job has emptied the ring, so that a stray START runs no old move
_SPARE_SLOTS = 4  # kept between the one that is written and the one that runs
_MOVES_PER_RELEASE = 3  # moves that share one write of the counter
_LOW_LEAD = 0.8  # s of released motion, below which the counter is written sooner


class RingRoute(Route):
    """A move is its position, then its speed; the counter that releases it is written last."""

    max_lines = 30_000  # the ring has no limit, but a batch is worked out beforehand

    def __init__(self, settings: Settings, host: Host, mailbox: Mailbox) -> None:
        super().__init__(settings, host, mailbox)
        self.job, self._version_seen = RING_JOB, False

    def load(self, batch: Batch, count: int, keep_polling: Callable[[], None]) -> None:
        self._select(keep_polling)  # first, so that no variable of a controller without the job is touched
        self._batch, self._has_position = batch, False
        self._written = self.released = 0
        ahead = self._moves_to_preload()
        while self._written < ahead:
            keep_polling()
            self._write()
        self._release(count)

    @property
    def _closing_line(self) -> int:
        return _DONE_LINE

    def feed(self, count: int, path_time: float, deadline: float) -> bool:
        batch = self._batch
        waiting = min(count, self._written) - self.released
        writable = self._written <= len(batch.moves) and self._written - batch.passed(path_time) < _SLOTS - _SPARE_SLOTS
        low = batch.lead(path_time, self.released) < _LOW_LEAD
        enough = 1 if not writable or (low and self._written >= count) else _MOVES_PER_RELEASE - low
        if waiting >= enough:
            self._release(count, deadline)
        elif writable:
            self._write()
        return waiting >= enough or writable

    def moves_before(self, line: int) -> int | None:
        if not _FIRST_LINE <= line < _DONE_LINE:
            return None
        slot = (line - _FIRST_LINE) // _LINES_PER_SLOT
        return max(self.released - (self.released - slot) % _SLOTS, 0)

    def _release(self, count: int, deadline: float = math.inf) -> None:
        before, self.released = self.released, min(count, self._written)
        self._host.do("LOADV", BYTE, _WRITE_INDEX, _FIRST_SLOT + self.released % _SLOTS, deadline=deadline)
        self._mailbox.add(sent=len(self._batch.moves[before : self.released]))

    def _select(self, keep_polling: Callable[[], None]) -> None:
        """Select the job's last line, which only this version of it has."""
        advice = f"load {RING_JOB}.JBI into the controller, in place of any older one"
        try:
            self._host.do("JSEQ", RING_JOB, _END_LINE)
        except Refusal as error:
            if error.code != ErrorCode.CONTROLLER_REFUSED:
                raise
            raise Refusal(error.code, f"{error}; {advice}", error.controller_code) from None
        deadline = time.monotonic() + self._settings.reply_timeout
        while not (self._version_seen or self._host.selected_line() == (RING_JOB, _END_LINE)):
            if time.monotonic() > deadline:
                raise MotionError(ErrorCode.CONTROLLER_REFUSED, f"the job {RING_JOB} is another version; {advice}")
            keep_polling()
        self._version_seen = True

    def _moves_to_preload(self) -> int:
        """How many moves to write before starting, so that the rest arrive in time at the measured command rate."""
        command = self._host.usual_round_trip
        polling = min(1.4 * command / POLL_PERIOD, 0.8)
        cost = (2 + 1 / 2) * command / (1 - polling)
        schedule = self._batch.schedule
        # The controller wants a move two moves early, if it is not to slow down.
        spare = min(schedule[max(index - 2, 0)] / cost - index for index in range(len(schedule)))
        return min(round(_MOVES_PER_RELEASE - spare), _SLOTS - _SPARE_SLOTS, len(schedule))

    def _write(self) -> None:
        moves, slot = self._batch.moves, _FIRST_SLOT + self._written % _SLOTS
        operand = 0  # which ends the job
        if self._written < len(moves):
            move = moves[self._written]
            operand = -move.operand if move.exact else move.operand
            if not self._has_position:
                self._host.do("LOADV", POSITION, slot, 0, *move.pulses or (), self._settings.tool)
                self._has_position = True
                return
        self._host.do("LOADV", INTEGER, slot, operand)
        self._written, self._has_position = self._written + 1, False
