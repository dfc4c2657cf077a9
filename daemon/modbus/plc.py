"""The PLC's side of the handshake, over real Modbus TCP, for the demo, the tests and the benchmarks."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

from motiond.daemon.modbus.registers import (
    FIRST_STATUS,
    REGISTER_COUNT,
    STATES,
    TEST_PATTERN,
    BufferMode,
    Control,
    HistoryRow,
    JobKind,
    Register,
    history_rows,
    to_floats,
    to_words,
)
from motiond.daemon.status.outcomes import State
from motiond.models.errors import ErrorCode, MotionError

BEAT_PERIOD = 0.05  # s


class Plc:
    """Plays a PLC over Modbus TCP, in mm and degrees. It reads the cell's word order from TEST_PATTERN.

    Args:
        address: the daemon's host and Modbus port.
        source: the local address to connect from, which the daemon takes as the master's name.
    """

    def __init__(self, address: tuple[str, int], source: str | None = None) -> None:
        self._client = ModbusTcpClient(
            address[0], port=address[1], retries=0, timeout=10, source_address=(source, 0) if source else None
        )
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self.beating = True

    def wait_until_started(self, timeout: float = 300.0) -> None:
        """Wait until the daemon has left the state `starting`, in which it refuses jobs."""
        deadline = time.monotonic() + timeout
        while STATES[self.status()[Register.STATE]] is State.STARTING:
            if time.monotonic() > deadline:
                raise MotionError(ErrorCode.NOT_READY, f"the daemon is still starting after {timeout:g} s")
            time.sleep(0.1)

    def take_command(self) -> None:
        """Set the enable bit and an override of 100 %, arm the daemon, and start the heartbeat in a thread."""
        self.write(Register.CONTROL, [Control.ENABLE, 100])
        self.write(Register.SEQUENCE, [0])
        self._heart.start()

    def start_job(
        self,
        number: int,
        kind: JobKind,
        target: Sequence[float] = (),
        prefer: int = 0,
        *,
        program: int = 0,
        tool: int = 0,
        frame: int = 0,
        speed: float = 0.0,
        slot: int = 0,
        dry_run: bool = False,
        buffer_mode: BufferMode = BufferMode.TURN_AWAY,
        follows: int = 0,
    ) -> None:
        """Write a job and its sequence number in one request, and return at once.

        Each argument goes to the register of its name. `number` goes to SEQUENCE, and `speed` to LINE_SPEED.
        """
        image = [0] * (Register.SEQUENCE + 1)
        image[Register.JOB_KIND], image[Register.PREFER], image[Register.SEQUENCE] = kind, prefer, number
        image[Register.PROGRAM], image[Register.TOOL], image[Register.FRAME] = program, tool, frame
        image[Register.SLOT], image[Register.DRY_RUN] = slot, int(dry_run)
        image[Register.BUFFER_MODE], image[Register.FOLLOWS] = buffer_mode, follows
        image[Register.LINE_SPEED.span] = to_words("f", [speed], self._low_first)
        image[Register.TARGET : Register.TARGET + 2 * len(target)] = to_words("f", target, self._low_first)
        self.write(Register.FOLLOWS, image[Register.FOLLOWS :])

    def wait_for_end(self, number: int, timeout: float = 120.0) -> dict[Register, int]:
        """Wait until that job has ended, and return the `status` with the job's own ENDED, OUTCOME and ERROR.

        Raises:
            MotionError: with BUSY if the number was turned away, or with NO_DAEMON after `timeout` seconds.
        """
        deadline = time.monotonic() + timeout
        while True:
            words = self.read(FIRST_STATUS, REGISTER_COUNT - FIRST_STATUS)
            status, row = (
                _status(words),
                _history(words[Register.HISTORY - FIRST_STATUS :][: Register.HISTORY.words]).get(number),
            )
            if status[Register.TURNED_AWAY] == number:
                raise MotionError(ErrorCode.BUSY, f"sequence number {number} was turned away; take a new one")
            if row and row.outcome:
                if status[Register.ENDED] != number:
                    status |= {Register.ENDED: number, Register.OUTCOME: row.outcome, Register.ERROR: row.error}
                return status
            if time.monotonic() > deadline:
                raise MotionError(ErrorCode.NO_DAEMON, f"job {number} did not end within {timeout:g} s: {status}")
            time.sleep(0.01)

    def status(self) -> dict[Register, int]:
        """Return registers 100 to 109 from one read, as in `plc.status()[Register.STATE]`."""
        return _status(self.read(FIRST_STATUS, Register.JOINTS - FIRST_STATUS))

    def history(self) -> dict[int, HistoryRow]:
        """Return the last jobs by their sequence numbers, each with its `outcome`, `error` and `turn_number`."""
        return _history(self.read(Register.HISTORY, Register.HISTORY.words))

    def tool_speed(self) -> float:
        """Return the tool's speed [mm/s]."""
        return to_floats(self.read(Register.TOOL_SPEED, Register.TOOL_SPEED.words), self._low_first)[0]

    def active(self) -> int:
        """Return the sequence number of the job that the robot is running, or 0."""
        return self.read(Register.ACTIVE, 1)[0]

    def dry_run_duration(self) -> float:
        """Return the planned duration [s] of the last dry run, or 0 unless that has passed."""
        return to_floats(self.read(Register.DURATION, Register.DURATION.words), self._low_first)[0]

    def read(self, address: int, count: int) -> list[int]:
        """Return `count` registers from `address` on."""
        with self._lock:
            return list(self._client.read_holding_registers(address, count=count).registers)

    def write(self, address: int, values: Sequence[int]) -> int:
        """Write registers from `address` on. Return the Modbus exception code, or 0."""
        with self._lock:
            return self._client.write_registers(address, list(values)).exception_code

    def close(self) -> None:
        """Stop the heartbeat and disconnect."""
        self._closed.set()
        if self._heart.is_alive():
            self._heart.join()  # a last beat after the close would connect again, for good
        with self._lock:
            self._client.close()

    @cached_property
    def _low_first(self) -> bool:
        """A float whose words are swapped is often near 0, and so would be a valid target."""
        return self.read(Register.TEST_PATTERN, 2) == to_words("I", [TEST_PATTERN], low_first=True)

    def _beat(self) -> None:
        count = 0
        with suppress(ModbusException, OSError):
            while not self._closed.wait(BEAT_PERIOD):
                count += self.beating
                self.write(Register.PLC_HEARTBEAT, [count % 65536])


def _status(words: Sequence[int]) -> dict[Register, int]:
    return {Register(address): words[address - FIRST_STATUS] for address in range(FIRST_STATUS, Register.JOINTS)}


def _history(words: Sequence[int]) -> dict[int, HistoryRow]:
    return {row.number: row for row in reversed(history_rows(words))}  # of two with one number, the newer counts
