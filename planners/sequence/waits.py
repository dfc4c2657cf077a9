"""Where a move that waits begins. The plan itself never waits: the streamer holds it there."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from motiond.models.trajectory import TICK, Event
from motiond.planners.sequence.legs import Leg
from motiond.planners.sequence.moves import AnyMove


def with_pauses(legs: Iterable[Leg], starts_moving: bool) -> Iterator[Leg]:
    """A tick of standing parts the outputs before a wait from those after it, where no motion does."""
    for leg, move in _with_move_that_waits(legs):
        if (
            move
            and (not leg.motion.duration or move.switches or leg.marks)
            and not (starts_moving and move.number == 1)
        ):
            yield Leg.dwelling(move, leg.motion.start, TICK)
        yield leg


def wait_events(legs: Iterable[Leg]) -> Iterator[Event]:
    """A "wait" for each move that waits: where it sets off, or where the blend into it begins."""
    delay = 0.0
    for leg, move in _with_move_that_waits(legs):
        if move:
            yield Event(delay, "wait", move.number)
        for before, after in pairwise(leg.times):
            if after.move.waits:
                yield Event(delay + before.leaves, "wait", after.move.number)
        delay += leg.motion.duration


def _with_move_that_waits(legs: Iterable[Leg]) -> Iterator[tuple[Leg, AnyMove | None]]:
    """Each leg, and the move that begins with it if that one waits."""
    begun = 0  # the number of the last move
    for leg in legs:
        move = leg.times[0].move if leg.times else leg.move
        yield leg, move if move.waits and move.number > begun else None
        begun = leg.move.number
