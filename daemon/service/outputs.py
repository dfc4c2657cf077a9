"""The output bits: they switch as the robot passes a job's events, and a stop or a restart never switches one on."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.carrying import LoadChange
from motiond.daemon.service.carried_parts import CarriedParts
from motiond.daemon.service.storage.kept_set import KeptSet
from motiond.models.events import NO_EVENTS, EventTable
from motiond.models.trajectory import Event

_JUST_BEFORE_ZERO = -1e-300  # s


class Outputs:
    """Those that are kept over a stop are kept on the disk too, so that a gripper holds its part over a restart.

    An output with a lead shows its next state early. What is kept for a recovery goes by the places alone.

    Attributes:
        parts: they change hands in step with the outputs.
    """

    def __init__(self, cell: Cell, directory: Path) -> None:
        self._table = cell.file.outputs
        self._kept = sum(1 << output.bit for output in self._table.values() if output.on_stop == "keep")
        self.parts = CarriedParts(cell, directory)
        self.kept = KeptSet(directory / "outputs.json", str, self._names(self._kept), "with all outputs off")
        self._word = self._kept & sum(1 << self._table[name].bit for name in self.kept.stored if name in self._table)
        self._ahead = NO_EVENTS  # of the robot
        self._early: dict[int, Event] = {}  # by bit, the last of those that has been switched for its lead
        self._by_bit = {output.bit: output for output in self._table.values()}
        self._stored = self._word
        if self._kept or self.kept.stored:  # what is off now must not come back with a later change of the cell file
            self.kept.store(self._names(self._word), at_length=True)

    @property
    def word_by_place(self) -> int:
        """As if no output had a lead."""
        return self._word

    def word(self, held: bool) -> int:
        word = _switched(self._word, self._early.values()) if self._early else self._word
        return word & self._kept if held else word

    def begin(self, events: Sequence[Event], load_changes: Sequence[LoadChange] = ()) -> None:
        self._ahead = EventTable.of(events).only("on", "off")
        self.parts.begin(load_changes)

    def splice(self, at: float, events: Sequence[Event], replaces: bool = True) -> None:
        """Another job takes over at this trajectory time, and later times are its own.

        If it `replaces` this one, those with on_stop = "off" go off there, since their switch will never come.
        """
        off = [
            Event(_JUST_BEFORE_ZERO, "off", output.bit) for output in self._table.values() if output.on_stop == "off"
        ]
        tail = EventTable.of(off * replaces).spliced(0.0, EventTable.of(events).only("on", "off"))
        self._ahead = self._ahead.spliced(at, tail)
        # One that lay past the splice point stays until the next sample, which looks ahead in the new job.
        for bit, event in self._early.items():
            self._early[bit] = event._replace(time=event.time - at if event.time < at else -math.inf)

    def pass_splice_point(self) -> None:
        """Switch what is due before the new job's own events."""
        self.switch_until(_JUST_BEFORE_ZERO)

    def switch_until(self, reached: float, expected: Mapping[float, float] | None = None) -> bool:
        """Switch those that are due by this trajectory time, and say whether any was.

        Args:
            expected: for each lead [s], the trajectory time that the robot will have come to by then.
        """
        self.parts.take_until(reached)
        if any_due := bool(self._ahead and self._ahead.times[0] <= reached):
            due, self._ahead = self._ahead.split(reached)
            self._word = _switched(self._word, due.last_of_each_value())
        if self._early:
            self._early = {bit: event for bit, event in self._early.items() if event.time > reached}
        if expected:
            self._switch_early(expected)
        self._store()
        return self.parts.release_until(reached) or any_due

    def stand_short(self, held: bool) -> None:
        """The robot has come to rest before the places that outputs were led for, and will lead them again.

        Only what a hold keeps off anyway may go back to on.
        """
        for bit, event in list(self._early.items()):
            if event.kind == "on" or (held and not self._kept >> bit & 1):
                del self._early[bit]
        self._store()

    def finish(self) -> None:
        """The job is done."""
        self.switch_until(math.inf)

    def cut_off(self) -> None:
        """Switch off those with on_stop = "off", and forget the job's other switches."""
        self._word &= self.word(held=True)
        self._ahead, self._early = NO_EVENTS, {}
        self._store()
        self.parts.cut_off()

    def close(self) -> None:
        self.kept.close()
        self.parts.kept.close()

    def _switch_early(self, expected: Mapping[float, float]) -> None:
        blocked = set()  # by an earlier switch that is not due yet
        for event in self._ahead.split(max(expected.values()))[0]:
            bit = event.value
            if event.time < self._early.get(bit, event).time or bit in blocked:
                continue
            if event.time <= expected.get(self._by_bit[bit].lead_of(event.kind == "on"), -math.inf):
                self._early[bit] = event
            else:
                blocked.add(bit)

    def _store(self) -> None:
        """Nobody sees a switch before it is in the file, or a kill and a restart would take it back."""
        if (word := self.word(held=True)) != self._stored:
            self._stored = word
            self.kept.store(self._names(word))

    def _names(self, word: int) -> list[str]:
        return [name for name, output in self._table.items() if word >> output.bit & 1]


def _switched(word: int, events: Iterable[Event]) -> int:
    for _, kind, bit in events:
        word = word | 1 << bit if kind == "on" else word & ~(1 << bit)
    return word
