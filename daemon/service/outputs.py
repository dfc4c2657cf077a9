"""The output bits: they switch as the robot passes a job's events, and a stop or a restart never switches one on."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec
import structlog

from motiond.daemon.config.cell import Cell
from motiond.daemon.kept_file import KeptFile
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.events import NO_EVENTS, EventTable
from motiond.models.trajectory import Event

log = structlog.get_logger()


class Outputs:
    """Those that are kept over a stop are kept on the disk too, so that a gripper holds its part over a restart."""

    def __init__(self, cell: Cell, directory: Path) -> None:
        self._table, self.file = cell.file.outputs, KeptFile(directory / "outputs.json")
        self._kept = sum(1 << output.bit for output in self._table.values() if output.on_stop == "keep")
        self.missing = False  # at start-up, there was no file to say how the kept outputs stood
        stored = self._stored()
        self._word = self._kept & sum(1 << self._table[name].bit for name in stored if name in self._table)
        self._ahead = NO_EVENTS  # of the robot
        self._disk = ThreadPoolExecutor(1, "outputs")
        # What is off now must not come back with a later change of the cell file.
        if self.missing or stored != set(self._kept_on()):
            self._store(self._kept_on())

    def word(self, held: bool) -> int:
        return self._word & self._kept if held else self._word

    def begin(self, events: Sequence[Event]) -> None:
        self._ahead = EventTable.of(events).only("on", "off")

    def tick(self, reached: float) -> None:
        if self._ahead and self._ahead.times[0] <= reached:
            due, self._ahead = self._ahead.split(reached)
            self._switch(due)

    def finish(self) -> None:
        """The job is done."""
        self.tick(math.inf)

    def cut_off(self) -> None:
        """Switch off those with on_stop = "off", and forget the job's other switches."""
        self._word &= self._kept
        self._ahead = NO_EVENTS

    def close(self) -> None:
        self._disk.shutdown()
        with suppress(OSError):
            self.file.keep()

    def _switch(self, events: EventTable) -> None:
        before = self._word
        for _, kind, bit in events.last_of_each_value():
            self._word = self._word | 1 << bit if kind == "on" else self._word & ~(1 << bit)
        if (before ^ self._word) & self._kept:
            self._disk.submit(self._store, self._kept_on())

    def _kept_on(self) -> list[str]:
        return [name for name, output in self._table.items() if (self._word & self._kept) >> output.bit & 1]

    def _store(self, names: list[str]) -> None:
        content = msgspec.json.encode(names)
        try:
            self.file.write(content)
        except OSError as error:
            log.error("the outputs cannot be stored safely, and may be wrong after a restart", cause=str(error))
            # The old file would switch an output back on, and writing over it needs no room on a full disk.
            with suppress(OSError), self.file.path.open("r+b", buffering=0) as file:
                file.write(content.ljust(self.file.path.stat().st_size))

    def _stored(self) -> set[str]:
        try:
            return msgspec.json.decode(self.file.read(), type=set[str])
        except FileNotFoundError:
            self.missing = bool(self._kept)
            return set()
        except msgspec.DecodeError as error:
            raise MotionError(
                ErrorCode.STORAGE_FAILED,
                f"{self.file.path} is damaged ({error}); delete it to start with all outputs off",
            ) from None
