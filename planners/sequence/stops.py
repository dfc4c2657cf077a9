"""The second step: where the robot stops. The parts between two stops make a group, which is blended."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from motiond.models.units import MM_PER_M
from motiond.planners.sequence.moves import MIN_BLEND_RADIUS
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.parts import CartesianPart, Part, UnblendablePart

LAST_MOVE = "it is the last move"


class Group(NamedTuple):
    parts: list[Part]  # an unblendable one is always alone
    notes: list[Note]
    reason_to_stop: str = ""  # if its last move asked to blend

    @classmethod
    def of(cls, parts: list[Part], reason_to_stop: str) -> "Group":
        last = parts[-1].moves[-1]
        if not last.blend_radius:
            return cls(parts, [])
        return cls(parts, [Note(last.number, f" stops instead of blending: {reason_to_stop}")], reason_to_stop)


def group_between_stops(parts: Iterable[Part]) -> Iterator[Group]:
    group: list[Part] = []
    for part in parts:
        if group and (reason := _reason_to_stop_between(group[-1], part)):
            yield Group.of(group, reason)
            group = []
        group.append(part)
        if reason := _reason_to_stop_after(part):
            yield Group.of(group, reason)
            group = []
    if group:
        yield Group.of(group, LAST_MOVE)


def _reason_to_stop_after(part: Part) -> str | None:
    """Whatever comes next."""
    if isinstance(part, UnblendablePart):
        return f"it {part.reason}"
    if not part.moves[-1].blends:
        return f"its radius is under {MIN_BLEND_RADIUS * MM_PER_M:g} mm"
    if isinstance(part, CartesianPart) and part.at_max_length:
        length = sum(section.length for section in part.path.sections)
        return f"the path has run {length:.0f} m without a stop, about as far as it can"
    return None


def _reason_to_stop_between(before: Part, after: Part) -> str | None:
    if isinstance(after, UnblendablePart):
        return f"the next move {after.reason}"
    if before.moves[-1].locked != after.moves[0].locked:
        return "the next move has other locked joints"
    if _drives_base(before) or _drives_base(after):
        return "while the base drives, only lines and arcs blend with each other"
    return None


def _drives_base(part: Part) -> bool:
    """Its path then has columns for the belts."""
    return isinstance(part, CartesianPart) and len(part.path.path.end) > len(part.end)
