"""What a job's `carry` keys make of the parts that the robot holds at its start."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motiond.daemon.jobs.job import Move
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.events import SWITCHES, EventTable
from motiond.models.shapes import NOTHING, Carried, Held, in_order
from motiond.models.trajectory import INSTANT, Trajectory
from motiond.planners.sequence.moves import AnyMove
from motiond.planners.sequence.notes import Note


class Load(NamedTuple):
    """The parts of one move: those on its way, those from its target on, and those that it puts down by a tool path."""

    carried: Carried
    carried_after: Carried
    puts_down: Carried = NOTHING


class LoadChange(NamedTuple):
    """Parts change hands at `time` of a prepared trajectory.

    Attributes:
        unguarded: from this time on, the robot could take them without the service switching anything first.
    """

    time: float
    taken: Carried
    released: Carried
    unguarded: float = 0.0

    def spliced(self, at: float) -> "LoadChange":
        """In the time of a job that takes over at `at`."""
        return self._replace(time=self.time - at, unguarded=self.unguarded - at)

    def applied(self, carried: Carried) -> Carried:
        return carried - self.released | self.taken


def with_carry(carried: Carried, tool: str | None, part: str | bool) -> Carried:
    """After that tool has taken a part, in place of any other; or with False, has let go."""
    if part is False and tool is None and not any(held.tool is None for held in carried):
        if len({held.tool for held in carried}) > 1:
            problem = f"the robot carries {described(carried)}; name the tool that lets go"
            raise MotionError(ErrorCode.INVALID_REQUEST, problem)
        return NOTHING
    others = frozenset(held for held in carried if held.tool != tool)
    return others | {Held(part, tool)} if isinstance(part, str) else others


def described(carried: Carried) -> str:
    return " and ".join(map(str, in_order(carried))) or "nothing"


def loads_of(moves: Sequence[Move], carried: Carried) -> list[Load]:
    """For resolved moves. A move without a target lets go where the last one with a target has put the part."""
    loads, last_moving = list[Load](), None
    for index, move in enumerate(moves):
        try:
            after = carried if move.carry is None else with_carry(carried, move.tool, move.carry)
        except MotionError as error:
            raise error.in_move(index + 1) from None
        loads.append(Load(carried, after))
        if move.has_target:
            last_moving = index if move.path in ("line", "arc") else None
        if last_moving is not None and (released := carried - after):
            load = loads[last_moving]
            loads[last_moving] = load._replace(puts_down=load.puts_down | released & load.carried)
        carried = after
    return loads


def load_notes(moves: Sequence[Move], lowered: Sequence[AnyMove]) -> list[Note]:
    """A `carry` that finds the robot otherwise than it expects is often a slip in the tool's name."""
    notes = []
    for move, each in zip(moves, lowered, strict=True):
        if move.carry is False and each.carried and not each.changes_load:
            notes.append(
                Note(each.number, f" lets go of nothing, and the robot still carries {described(each.carried)}")
            )
    return notes


def load_changes(moves: Sequence[AnyMove], prepared: Trajectory) -> tuple[LoadChange, ...]:
    events = EventTable.of(prepared.events)
    if not (carries := events.only("carry")):
        return ()
    stops = events.only("stop").times

    def at_stops(*kinds: str) -> Floats:
        times = events.only(*kinds).times
        return times[stops.searchsorted(times - INSTANT) < stops.searchsorted(times + INSTANT)]

    # The robot leaves a stop only once the service has switched all that is due there.
    barriers, gripping = at_stops(*SWITCHES), at_stops("on", "off")
    changes = []
    for time, _, number in carries:
        before, after = moves[number - 1].carried, moves[number - 1].carried_after
        barrier = barriers[barriers < time - INSTANT].max(initial=-math.inf)
        unguarded = time if (np.abs(gripping - time) < INSTANT).any() else float(barrier)
        changes.append(LoadChange(time, after - before, before - after, unguarded))
    return tuple(changes)
