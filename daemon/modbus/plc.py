"""The PLC's side of the handshake, over real Modbus TCP, for the demo, the tests and the benchmarks."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

from motiond.daemon.modbus.registers import (
    FIRST_STATUS,
    REGISTER_COUNT,
    STATES,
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
    def __init__(self, address: tuple[str, int], source: str | None = None) -> None:
        """Connect from the address `source`, and write nothing yet."""
        self._client = ModbusTcpClient(
            address[0], port=address[1], retries=0, timeout=10, source_address=(source, 0) if source else None
        )
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self.beating = True

    def wait_until_started(self, timeout: float = 300.0) -> None:
        """A daemon that is starting refuses jobs, and its first start compiles for a minute."""
        deadline = time.monotonic() + timeout
        while STATES[self.status()[Register.STATE]] is State.STARTING:
            if time.monotonic() > deadline:
                raise MotionError(ErrorCode.NOT_READY, f"the daemon is still starting after {timeout:g} s")
            time.sleep(0.1)

    def take_command(self) -> None:
        """Enable at full speed, arm the sequence register, and start the heartbeat."""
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
        """Write the job and its sequence number in one request."""
        image = [0] * (Register.SEQUENCE + 1)
        image[Register.JOB_KIND], image[Register.PREFER], image[Register.SEQUENCE] = kind, prefer, number
        image[Register.PROGRAM], image[Register.TOOL], image[Register.FRAME] = program, tool, frame
        image[Register.SLOT], image[Register.DRY_RUN] = slot, int(dry_run)
        image[Register.BUFFER_MODE], image[Register.FOLLOWS] = buffer_mode, follows
        image[Register.LINE_SPEED.span] = to_words("f", [speed], low_first=False)
        image[Register.TARGET : Register.TARGET + 2 * len(target)] = to_words("f", target, low_first=False)
        self.write(Register.FOLLOWS, image[Register.FOLLOWS :])

    def wait_for_end(self, number: int, timeout: float = 120.0) -> dict[Register, int]:
        """The status once that job has ended, with its own outcome in 103 to 105 even if others have ended since.

        Raises:
            MotionError: BUSY if the number was turned away, and NO_DAEMON after `timeout` seconds.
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
        """The one-word status registers, from one read."""
        return _status(self.read(FIRST_STATUS, Register.JOINTS - FIRST_STATUS))

    def history(self) -> dict[int, HistoryRow]:
        """The last jobs by their numbers."""
        return _history(self.read(Register.HISTORY, Register.HISTORY.words))

    def tool_speed(self) -> float:
        """[mm/s]"""
        return to_floats(self.read(Register.TOOL_SPEED, Register.TOOL_SPEED.words), low_first=False)[0]

    def active(self) -> int:
        """The number of the job that has the robot, or 0."""
        return self.read(Register.ACTIVE, 1)[0]

    def dry_run_duration(self) -> float:
        """In seconds, of the last dry run; 0 unless that has passed."""
        return to_floats(self.read(Register.DURATION, Register.DURATION.words), low_first=False)[0]

    def read(self, address: int, count: int) -> list[int]:
        with self._lock:
            return list(self._client.read_holding_registers(address, count=count).registers)

    def write(self, address: int, values: Sequence[int]) -> int:
        """Return the Modbus exception code, or 0."""
        with self._lock:
            return self._client.write_registers(address, list(values)).exception_code

    def close(self) -> None:
        self._closed.set()
        if self._heart.is_alive():
            self._heart.join()  # a last beat after the close would connect again, for good
        with self._lock:
            self._client.close()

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
