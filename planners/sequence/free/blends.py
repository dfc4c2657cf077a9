"""The blends beside free moves. A route passes close to obstacles, so a corner that is cut from it may touch one."""

from collections.abc import Iterable, Iterator

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.trajectory import Trajectory
from motiond.models.units import MM_PER_M
from motiond.planners.cartesian.blending import blend_paths
from motiond.planners.cartesian.sections import BlendedPath
from motiond.planners.ik.configuration import first_change
from motiond.planners.polynomials.piecewise import between_knots, knot_values
from motiond.planners.sequence.context import Context
from motiond.planners.sequence.moves import AnyMove, FreeMove
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.part_paths import path_of, paths_of
from motiond.planners.sequence.parts import Part
from motiond.planners.sequence.stops import Group
from motiond.planners.verifier.collision import CollisionChecker

_SHARES = 0.6 ** np.arange(7)  # of its radius, with which a blend is tried
_ROOM_SHARES = (0.4, 0.2, 0.1, 0.05)  # of a route's extra room, that a blend keeps if its corner has twice as much


def with_clear_blends(groups: Iterable[Group], context: Context) -> Iterator[Group]:
    """Each blend beside a free move is shrunk until it is clear. If it never is, the group is split there."""
    for group in groups:
        if len(group.parts) > 1 and any(map(_is_free, group.parts)):
            yield from _split(group, context)
        else:
            yield group


def _split(group: Group, context: Context) -> Iterator[Group]:
    with_paths = zip(group.parts, paths_of(group.parts, context), strict=True)
    first, *others = (part._replace(path=path) for part, path in with_paths)  # type: ignore[call-arg]
    parts, notes = [first], list[Note]()
    for after in others:
        before, move = parts[-1], parts[-1].moves[-1]
        if _is_free(before) or _is_free(after):
            if shrunk := context.caution.blends and _clear_blend(before, after, context):
                path, cut = shrunk
                parts[-1] = before._replace(path=path)  # type: ignore[call-arg]
                notes += _shrinking_notes(move, cut)
            else:
                stopping = Group.of(parts, "no blend there keeps clear, and in its configuration")
                yield stopping._replace(notes=notes + stopping.notes)
                parts, notes = [], []
        parts.append(after)
    yield group._replace(parts=parts, notes=notes + group.notes)


def _is_free(part: Part) -> bool:
    return isinstance(part.moves[0], FreeMove)


def _clear_blend(before: Part, after: Part, context: Context) -> tuple[BlendedPath, float | None] | None:
    """The path of `before` with the largest blend that will do, and its radius [m] if that had to shrink."""
    move, path, following = before.moves[-1], path_of(before, context), path_of(after, context)
    checker = _checker_at(before.end, move, context)
    *earlier, last = path.sections
    largest = min(move.blend_radius, last.max_blend[1], last.length / 2, following.sections[0].length / 2)
    for index, radius in enumerate((largest * _SHARES).tolist()):
        shrunk = BlendedPath(path.path, [*earlier, last._replace(max_blend=(last.max_blend[0], radius))])
        blend = _blend_of(shrunk if index else path, following)
        if checker.is_clear_throughout(blend) and _keeps_configuration(move, blend):
            return (shrunk, radius) if index else (path, None)
    return None


def _checker_at(corner: Floats, move: AnyMove, context: Context) -> CollisionChecker:
    """With the room that the controller needs, and some of the extra if the (n,) joints of the corner have it."""
    widened, (needed, extra) = context.checker.carrying(move.carried | move.carried_after).widened, context.room
    share = next((share for share in _ROOM_SHARES if widened(needed + 2 * share * extra).is_clear(corner)), 0.0)
    return widened(needed + share * extra)


def _blend_of(before: BlendedPath, after: BlendedPath) -> Trajectory:
    path, sections = blend_paths([before, after])
    corner = len(before.sections)
    return between_knots(path, sections[corner - 1].end, sections[corner].begin)


def _keeps_configuration(move: AnyMove, blend: Trajectory) -> bool:
    """Unless the moves themselves change it there."""
    tip, joints = move.tool.tip, knot_values(blend)
    return first_change(tip, joints) is None or first_change(tip, joints[[0, -1]]) is not None


def _shrinking_notes(move: AnyMove, radius: float | None) -> list[Note]:
    return [Note(move.number, f" blends within {radius * MM_PER_M:.3g} mm, to keep clear")] if radius else []
