"""The latest events, of which a bounded number is kept however many come."""

from collections import deque
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from motiond.daemon.status.events import Event


class Numbered(NamedTuple):
    number: int  # from 1
    event: Event


class LatestEvents:
    """Routine events are kept apart, so that a gripper's thousands of switches never crowd out a fault.

    Attributes:
        count: of all that have come.
    """

    def __init__(self, kept: int, events: Iterable[Event] = ()) -> None:
        self.count = 0
        self._routine: deque[Numbered] = deque(maxlen=kept)
        self._others: deque[Numbered] = deque(maxlen=kept)
        self._dropped = {True: 0, False: 0}  # the number of the last, by whether it was routine
        for event in events:
            self.add(event)

    def add(self, event: Event) -> None:
        self.count += 1
        is_routine = event.severity == "routine"
        kept = self._routine if is_routine else self._others
        if len(kept) == kept.maxlen:
            self._dropped[is_routine] = kept[0].number
        kept.append(Numbered(self.count, event))

    def after(self, number: int = 0, routine: bool = True) -> list[Event]:
        """Those that are kept of the later ones, oldest first."""
        kinds = (self._routine, self._others) if routine else (self._others,)
        later = [each for kept in kinds for each in takewhile(lambda each: each.number > number, reversed(kept))]
        return [each.event for each in sorted(later)]

    def is_whole_after(self, number: int, routine: bool = True) -> bool:
        return number >= max(self._dropped[False], self._dropped[True] * routine)
