"""When each part is carried, and what the robot then weighs. A part changes hands where its move's outputs switch."""

import math
from collections.abc import Iterable, Iterator, Sequence

from motiond.models.robot.dynamics.loaded import LoadedRobot, Loads
from motiond.models.shapes import Held, in_order
from motiond.planners.sequence.legs import Leg, MoveTimes
from motiond.planners.verifier.collision.holds import Hold


def holds_of(times: Sequence[MoveTimes]) -> list[Hold]:
    """Over consecutive moves, the first of which begins at time 0."""
    ended, holds, begin = list[Hold](), dict[Held, Hold](), 0.0
    for each in times:
        for held in in_order(each.move.carried):
            hold = holds.get(held) or Hold(held, begin, begin)
            placing = each.begin if held in each.move.puts_down else math.inf
            holds[held] = hold._replace(end=each.end, placing=min(hold.placing, placing))
        ended += [holds.pop(held) for held in in_order(each.move.carried - each.move.carried_after)]
        begin = each.end
    return sorted((hold for hold in (*ended, *holds.values()) if hold.end > hold.begin), key=lambda hold: hold.begin)


def holds_in(leg: Leg) -> list[Hold]:
    return holds_of(leg.times or Leg.of_one(leg.move, leg.motion).times)


def loads_of(legs: Iterable[Leg]) -> Loads | None:
    """By the time of the legs end to end. None if the dynamics are unknown."""
    return Loads.ending_at(_load_ends(legs))


def limited_loads(leg: Leg) -> Loads | None:
    """By the leg's time. None without torque limits."""
    loaded = leg.move.loaded
    return loads_of([leg]) if loaded and loaded.torque_limits is not None else None


def _load_ends(legs: Iterable[Leg]) -> Iterator[tuple[float, LoadedRobot | None]]:
    """A dwell comes after its move's outputs."""
    delay = 0.0
    for leg in legs:
        yield from ((delay + each.end, each.move.loaded) for each in leg.times)
        delay += leg.motion.duration
        if not leg.times:
            yield delay, leg.move.loaded_after if leg.is_dwell else leg.move.loaded
