"""The places where parts change hands. A recovery may lead a part through one again, but pulls none out of one."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from motiond.daemon.jobs.carrying import described
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.shapes import NOTHING, Carried, Held, in_order
from motiond.models.trajectory import INSTANT
from motiond.planners.sequence.legs import MoveTimes
from motiond.planners.sequence.moves import AnyMove, Arc, Dwell, Line
from motiond.planners.sequence.retracing.course import Course
from motiond.planners.sequence.retracing.source import Source
from motiond.planners.verifier.collision.holds import Hold


class Revisit(NamedTuple):
    """The line or arc `number` brings a part to its place. It sets off and arrives at these times of the job's plan."""

    held: Held
    number: int
    sets_off: float
    arrives: float


def handovers_at(source: Source, original: Sequence[MoveTimes], time: float) -> list[AnyMove]:
    """The moves that take or let go of a part where the robot stands at that time, before it or after."""
    changes = (each for each in original if each.move.changes_load and each.corner is None)
    return [each.move for each in changes if source.stands_between(each.end, time)]


def require_free(handovers: Iterable[AnyMove], carried: Carried) -> None:
    """Until the job has left the place of a handover, a chuck or a fixture may hold the part as well."""
    for move in handovers:
        if held := (move.carried ^ move.carried_after) & carried:
            action = "lets go of" if held <= move.carried else "takes"
            raise MotionError(
                ErrorCode.IN_HANDOVER,
                f"it stands where it {action} {described(held)}, and backing out would pull at a part that a fixture "
                "may hold too; resume, or else open the gripper and say so, with `motiond carry --nothing` or with a "
                'job whose move has "carry": false and no target',
            )


def revisits(original: Sequence[MoveTimes], to_come: Collection[int], *, backwards: bool) -> list[Revisit]:
    """None of a part that was taken before another was let go, as that one may now lie in its place.

    Args:
        to_come: the numbers of the moves whose `carry` has yet to take effect.
    """
    moving, found = [each for each in original if not isinstance(each.move, Dwell)], list[Revisit]()
    for move in (each.move for each in original if each.move.changes_load):
        if move.carried - move.carried_after and move.number not in to_come:
            found.clear()
        before = sum(each.move.number <= move.number for each in moving)
        for way in moving[before : before + 1] if backwards else moving[:before][-1:]:
            ends = (way.end, way.begin) if backwards else (way.begin, way.end)
            if isinstance(way.move, Line | Arc):
                found += [Revisit(held, way.move.number, *ends) for held in in_order(move.carried_after - move.carried)]
    return found


def putting_down(times: Sequence[MoveTimes], visits: Iterable[Revisit]) -> list[MoveTimes]:
    """With moves that count as putting their parts down, where they revisit."""
    marked = list(times)
    for held, number, *_ in visits:
        each = marked[number - 1]
        move = replace(each.move, puts_down=each.move.puts_down | (each.move.carried & {held}))
        marked[number - 1] = each._replace(move=move)
    return marked


def held_at(original: Sequence[MoveTimes], time: float) -> Carried:
    """The parts that the job's own plan has there, and so was verified with."""
    there = [each for each in original if each.begin - INSTANT <= time <= each.end + INSTANT]
    taken = (each.move.carried_after for each in there if time >= each.end - INSTANT)
    return NOTHING.union(*(each.move.carried for each in there), *taken)


def seating(holds: Iterable[Hold], parts: Carried, arrives: float) -> Iterator[Hold]:
    """The way on to the path, which `arrives` then, counts as putting these parts down."""
    for hold in holds:
        if hold.held in parts and hold.begin < arrives:
            yield hold._replace(end=min(hold.end, arrives), placing=hold.begin)
            hold = hold._replace(begin=arrives)
        if hold.end > hold.begin:
            yield hold


def parted(holds: Iterable[Hold], visits: Sequence[Revisit], way: Course) -> Iterator[Hold]:
    """Each hold ends at a revisit on the way, and a new one begins there."""
    first, last = sorted(way.sources[[0, -1]])
    passed = [each for each in visits if first <= each.arrives <= last]
    for hold in holds:
        own = (way.own_times([each.arrives, each.sets_off]).tolist() for each in passed if each.held == hold.held)
        for arrives, sets_off in sorted(own):
            if hold.begin < arrives <= hold.end:
                yield hold._replace(end=arrives, placing=sets_off)
                hold = hold._replace(begin=arrives)
        if hold.end > hold.begin:
            yield hold
