"""What the registers mean: one commanding master, sequence numbers, control bits and status."""

import asyncio
import time

import structlog

from motiond.daemon.jobs.job import Job
from motiond.daemon.modbus import registers
from motiond.daemon.modbus.history import History, outcome_number
from motiond.daemon.modbus.job_block import job_from_registers
from motiond.daemon.modbus.registers import BufferMode, Control, Flag, Register, to_words
from motiond.daemon.service.commands import Commands
from motiond.daemon.service.controls import PlcSignalNames
from motiond.daemon.service.plc_order import PlcOrder
from motiond.daemon.status.outcomes import Outcome, Problem
from motiond.daemon.status.views import JobView
from motiond.models.errors import ErrorCode, MotionError

SIGNAL_NAMES = PlcSignalNames(
    enable="enable bit (register 1, bit 0)", abort="abort bit (register 1, bit 3)", heartbeat="heartbeat in register 0"
)
_HISTORY_FULL = "the oldest job of the history (registers 160 to 199) is open, or its outcome has not been read"
_JOB_BLOCK = slice(Register.JOB_KIND, Register.TARGET.span.stop)

log = structlog.get_logger()


class Handshake:
    """Shared by TCP and RTU. Each call handles one whole request, with no await inside, and so atomically."""

    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self.yield_to_job_start = commands.yield_to_job_start
        self._timeout = commands.cell.file.modbus.heartbeat_timeout
        self._low_first = commands.cell.file.modbus.word_order == "low-first"
        self._image = [0] * registers.REGISTER_COUNT
        self._joints_shown: list[float] | None = None
        self._image[Register.OVERRIDE] = 100
        self._image[Register.TEST_PATTERN.span] = to_words("I", [registers.TEST_PATTERN], self._low_first)
        self.master: str | None = None
        self._master_alive_at = 0.0
        self._history = History(commands.stored_plc_jobs)
        self._ended: list[JobView] = []  # in that order, until their outcomes are in the registers
        self._taken_block: list[int] | None = None  # unknown after a restart
        self._armed = False
        self._has_control_word = False  # until then the override governs nothing
        signals = commands.signals()
        self._faults_seen, self._was_faulted = signals.fault_count, signals.fault is not None
        self._last_numbers: dict[str, int] = {}  # by master; a PLC rewrites its block, so only a change is an order
        self._turned_away: set[int] = set()
        self._reset_was_set = True  # a bit that is already set at start-up is no edge
        self._reset: asyncio.Task[MotionError | None] | None = None
        self._error: Problem | None = None
        if last := self._history.latest:
            self._image[Register.TAKEN] = last.sequence or 0
            self._show_end(last)

    def read(self, address: int, count: int, master: str = "") -> list[int]:
        if master == self.master and address <= Register.OUTPUTS < address + count:
            self._commands.plc_read_outputs()
        if address + count > registers.FIRST_STATUS:
            self._catch_up()
            self._refresh_status()
            self._refresh_history()
            self._history.note_read(master, range(address, address + count))
        return self._image[address : address + count]

    def write(self, master: str, address: int, values: list[int]) -> bool:
        """Apply a write to registers below 100, unless another master is in command."""
        self._catch_up()
        written = range(address, address + len(values))
        previous_number = self._last_numbers.get(master)
        if Register.SEQUENCE in written:
            self._last_numbers[master] = values[Register.SEQUENCE - address]
        if not self._claim(master):
            return False
        heartbeat = self._image[Register.PLC_HEARTBEAT]
        self._image[address : address + len(values)] = values
        self._has_control_word |= Register.CONTROL in written
        if self._has_control_word and (Register.CONTROL in written or Register.OVERRIDE in written):
            self._apply_controls(master)
        beat = self._image[Register.PLC_HEARTBEAT] != heartbeat
        self._commands.plc_report(master, self._image[Register.INPUTS] if Register.INPUTS in written else None, beat)
        if beat:
            self._master_alive_at = time.monotonic()
            self._commands.plc_heartbeat(master)
        if Register.SEQUENCE in written:
            self._apply_number(master, self._image[Register.SEQUENCE], previous_number)
        return True

    def _claim(self, master: str) -> bool:
        now = time.monotonic()
        if master != self.master:
            if self.master is not None and now - self._master_alive_at <= self._timeout:
                return False
            self.master, self._master_alive_at = master, now
            log.info("a Modbus master took command", master=master)
        return True

    def _apply_controls(self, master: str) -> None:
        word, override = self._image[Register.CONTROL], self._image[Register.OVERRIDE]
        reset = bool(word & Control.RESET)
        if reset and not self._reset_was_set:
            self._error = None
            self._commands.reset_at_once(master)  # the same write may carry a job
            if self._reset is None or self._reset.done():
                self._reset = asyncio.create_task(self._commands.reset(master))
        self._reset_was_set = reset
        if override > 100:
            self._error = Problem.of(MotionError(ErrorCode.BAD_OVERRIDE, f"the override is {override} %"))
        elif self._error and self._error.code == ErrorCode.BAD_OVERRIDE:
            self._error = None
        self._commands.set_plc_controls(
            master,
            enable=bool(word & Control.ENABLE),
            abort=bool(word & Control.ABORT),
            hold=bool(word & Control.HOLD),
            override=override if override <= 100 else 0,
        )

    def _apply_number(self, master: str, number: int, previous: int | None) -> None:
        if number in (0, self._image[Register.TAKEN]):
            if number and self._armed and self._would_mislead(previous):
                message = f"sequence number {number} belongs to the last job; take the one after register 102's"
                if self._lacks_room(master):
                    self._turn_away(master, number, _HISTORY_FULL)
                else:
                    self._take(self._order(master, number, MotionError(ErrorCode.ID_CONFLICT, message)))
            self._armed = True
        elif not self._armed:
            if number != previous:
                log.warning("sequence number ignored; write 0 to register 49 first", number=number, master=master)
                cause = "after a start or a fault, register 49 must be written with 0 first"
                self._commands.number_turned_away(master, number, cause)
        elif obstacle := self._obstacle_to(number, previous):
            self._turn_away(master, number, obstacle)
        else:
            self._take_if_room(self._order(master, number, self._written_job()))

    def _obstacle_to(self, number: int, previous: int | None) -> str | None:
        if number in self._turned_away:
            return "it was turned away before; send the job under a new number"
        if self._must_wait:
            return "a job was still open; wait for its end, or queue the next by register 15"
        if number == previous:
            return "it was written before it could be taken; send the job under a new number"
        return "a job of the history has that number" if self._is_spent(number) else None

    @property
    def _sends_ahead(self) -> bool:
        return self._image[Register.BUFFER_MODE] in (BufferMode.QUEUE, BufferMode.REPLACE)

    @property
    def _must_wait(self) -> bool:
        return not self._sends_ahead and (self._commands.has_open_job or self._history.has_open_job)

    @property
    def _guards_history(self) -> bool:
        """A PLC that sends one job at a time needs no history, and may use two numbers in turn."""
        return self._sends_ahead or self._history.has_job_sent_ahead

    def _is_spent(self, number: int) -> bool:
        return self._guards_history and self._history.find(number) is not None

    def _lacks_room(self, master: str) -> bool:
        return self._history.would_lose_outcome(master) if self._guards_history else not self._history.room

    def _take_if_room(self, order: PlcOrder) -> None:
        if self._lacks_room(order.master):
            cause = _HISTORY_FULL
        elif not order.dry_run and (overflow := self._commands.queue_overflow):
            cause = overflow.message
        else:
            self._turned_away.clear()
            self._take(order)
            return
        log.warning("sequence number turned away", number=order.sequence, master=order.master, cause=cause)
        self._turn_away(order.master, order.sequence, cause)
        if order.sent_ahead and not order.dry_run:  # the next number may count on this one
            self._commands.end_sequence(order.master, cause, order.encoded().retry_key)

    def _turn_away(self, master: str, number: int, cause: str) -> None:
        if number not in self._turned_away:  # a PLC writes its number again on every scan
            self._commands.number_turned_away(master, number, cause)
        self._turned_away.add(number)
        self._image[Register.TURNED_AWAY] = number
        if self._image[Register.ENDED] == number:  # an earlier job's outcome would read as this one's
            self._image[Register.ENDED] = self._image[Register.OUTCOME] = 0

    def _would_mislead(self, previous: int | None) -> bool:
        """Whether the last job's number was written as a new order, which that job's outcome would seem to answer.

        A PLC that has restarted and counts from 1 again does so. One that keeps rewriting its block, or takes
        back a number that was turned away, does not.
        """
        if (
            previous == self._image[Register.TAKEN]
            or previous in self._turned_away
            or not self._image[Register.JOB_KIND]
        ):
            return False
        another_job = self._taken_block not in (None, self._image[_JOB_BLOCK])
        shows_done = self._history.latest is not None and self._history.latest.outcome is Outcome.DONE
        return another_job or (shows_done and previous is not None)

    def _written_job(self) -> Job | MotionError:
        catalog, names = self._commands.catalog, self._commands.cell.robot.joint_names
        try:
            return job_from_registers(self._image, catalog, names, self._low_first)
        except MotionError as error:
            return error

    def _order(self, master: str, number: int, job: Job | MotionError) -> PlcOrder:
        image, mode = self._image, self._image[Register.BUFFER_MODE]
        broken = self._history.broken_sequence(master, image[Register.FOLLOWS]) if mode == BufferMode.QUEUE else None
        return PlcOrder(
            job,
            master,
            number,
            image[: Register.SEQUENCE + 1],
            sent_ahead=self._sends_ahead,
            replaces=mode == BufferMode.REPLACE,
            dry_run=image[Register.DRY_RUN] == 1,
            dropped_by=broken,
            on_end=self._ended.append,
        )

    def _take(self, order: PlcOrder) -> None:
        self._catch_up()  # the same write may have aborted the job before
        if self._image[Register.TURNED_AWAY] == order.sequence:
            self._image[Register.TURNED_AWAY] = 0
        self._taken_block = self._image[_JOB_BLOCK]
        self._image[Register.TAKEN] = order.sequence
        self._master_alive_at = time.monotonic()
        self._history.add(self._commands.submit_from_plc(order))

    def _catch_up(self) -> None:
        """Take in what the state machine has done since the last request."""
        signals = self._commands.signals()
        for job in self._ended:
            if self._history.find(job.sequence or 0) is job:  # or its number has since been refused as used
                self._show_end(job)
        self._ended.clear()
        if signals.fault_count != self._faults_seen:
            self._faults_seen, self._was_faulted, self._armed = signals.fault_count, True, False
        if self._was_faulted and signals.fault is None:
            self._was_faulted, self._error = False, None

    def _show_end(self, job: JobView) -> None:
        self._image[Register.ENDED] = job.sequence or 0
        self._image[Register.OUTCOME] = outcome_number(job)
        self._error = job.error

    def _refresh_history(self) -> None:
        image, history = self._image, self._history
        if latest := history.latest:
            image[Register.TURN_NUMBER] = latest.turn_number or 0
            image[Register.TURN.span] = to_words("f", [latest.turn or 0.0], self._low_first)
        image[Register.DURATION.span] = to_words("f", [history.dry_run_duration], self._low_first)
        image[Register.ROOM] = history.room
        image[Register.HISTORY.span] = history.words()

    def _refresh_status(self) -> None:
        image, status, signals = self._image, self._commands.status(), self._commands.signals()
        error = signals.fault or self._error
        image[Register.HEARTBEAT] = signals.ticks % 32767 + 1
        image[Register.STATE] = registers.STATES.index(status.state)
        image[Register.ERROR] = error.code if error else 0
        image[Register.CONTROLLER_ERROR] = error.controller_code & 0xFFFF if error else 0
        image[Register.PROGRESS] = status.progress
        image[Register.ACTIVE] = self._history.number_of(status.job)
        image[Register.OUTPUTS] = signals.outputs
        image[Register.TOOL_SPEED.span] = to_words("f", [status.tool_speed], self._low_first)
        image[Register.MOVE], image[Register.AWAITED] = status.move or 0, signals.awaited
        stopped = status.recovery
        image[Register.RECOVERY_MOVE] = stopped.move if stopped else 0
        image[Register.SAFE_MOVE] = (stopped.back_to or 0) if stopped else 0
        image[Register.FLAGS] = (
            Flag.ARMED * self._armed
            + Flag.JOINTS_STALE * status.stale
            + Flag.PLC_HOLD * signals.controls.plc_hold
            + Flag.HTTP_HOLD * signals.controls.client_hold
            + Flag.OVERRIDE_ZERO * (status.override == 0)
            + Flag.CARRYING * bool(status.carried)
        )
        if status.joints != self._joints_shown:  # polls may come far more often than measurements
            self._joints_shown = status.joints
            for register, values in ((Register.JOINTS, status.joints), (Register.POSE, status.pose)):
                words = to_words("f", (values or [])[: register.words // 2], self._low_first)
                image[register : register + len(words)] = words
