"""A draft: the curves of one or more moves, before any joints are known, and how their paths become parts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import in_move
from motiond.models.trajectory import Trajectory
from motiond.planners.cartesian.curve import ToolCurve, curves_through, homogeneous, last_pose_passed
from motiond.planners.cartesian.sections import BlendedPath
from motiond.planners.cartesian.spin import untwisted
from motiond.planners.cartesian.strokes import Stroke, strokes_of
from motiond.planners.sequence.cartesian_moves import (
    curve_through,
    join_curves,
    spline_part,
    spline_poses,
    target_pose,
)
from motiond.planners.sequence.context import Context
from motiond.planners.sequence.legs import Leg
from motiond.planners.sequence.moves import AnyMove, Dwell, Polyline, Spline
from motiond.planners.sequence.parts import Part, UnblendablePart
from motiond.planners.sequence.process_paths import process_part, strokes_from
from motiond.planners.sequence.process_places import Place, place_on, through_name
from motiond.planners.sequence.timed_paths import time_leg


class Draft(NamedTuple):
    """Attributes:
    speeds: [m/s] the highest that the tool should keep on each curve.
    end: (4, 4) where it leaves the tool.
    parts: from the (n,) joints at its start, and a path for each curve.
    place: from a curve's index and a station on it: the move that runs there, and what the job calls that place.
    strokes: of a process path, one for each curve.
    """

    moves: Sequence[AnyMove]
    curves: list[ToolCurve]
    speeds: list[float]
    end: Floats
    parts: Callable[[Floats, list[Trajectory]], list[Part]]
    place: Callable[[int, float], tuple[AnyMove, Place]]
    strokes: Sequence[Stroke] = ()


def drafts_of(moves: Sequence[AnyMove], here: Floats, start: Floats, context: Context) -> list[Draft]:
    """For tool paths and dwells that begin with the tool at the (4, 4) pose `here`. Only the first may be a spline."""
    drafts = []
    while moves:
        match move := moves[0]:
            case Dwell():
                draft = _of_dwell(move, here)
            case Polyline() | Spline() if move.process:
                draft = _of_process_path(move, here, start, context)
            case Polyline():
                draft = _of_polyline(move, here, start, context)
            case Spline():
                draft = _of_spline(move, start, context)
            case _:
                draft = _of_lines_and_arcs(moves, here, start, context)
        drafts.append(draft)
        moves, here = moves[len(draft.moves) :], draft.end
    return drafts


def _of_dwell(move: Dwell, here: Floats) -> Draft:
    return Draft(
        [move], [], [], here, lambda start, _: [UnblendablePart.of_dwell(move, start)], lambda *_: (move, Place(""))
    )


def _of_lines_and_arcs(moves: Sequence[AnyMove], here: Floats, start: Floats, context: Context) -> Draft:
    joined = join_curves(moves, here, start, context)
    curve, count = joined.curve, len(joined.moves) + bool(joined.standing)

    def parts(start: Floats, paths: list[Trajectory]) -> list[Part]:
        return joined.parts(start, curve and curve._replace(path=paths[0]))

    def place(_: int, station: float) -> tuple[AnyMove, Place]:
        assert curve
        return moves[curve.section_at(station).number - moves[0].number], Place("")

    if not curve:
        return Draft(moves[:count], [], [], here, parts, place)
    return Draft(
        moves[:count], [ToolCurve(curve.path)], [_highest([m.speed for m in joined.moves])], joined.end, parts, place
    )


def _of_polyline(move: Polyline, here: Floats, start: Floats, context: Context) -> Draft:
    lines: dict[int, BlendedPath] = {}  # by the index of the pose that each leads to
    with in_move(move.number):
        for index, pose in enumerate([*move.corners, target_pose(move, here, start, context.robot)]):
            ends = np.array([here, pose])
            if line := curve_through(move, ends := untwisted(ends) if move.spins else ends, None, context):
                lines[index], here = line, ends[1]

    def parts(start: Floats, paths: list[Trajectory]) -> list[Part]:
        traced = (line._replace(path=path) for line, path in zip(lines.values(), paths, strict=True))
        legs = [time_leg([move], path, context) for path in traced]
        return [
            UnblendablePart.of(
                move, [*legs, Leg.standing(move, legs[-1].motion.end if legs else start)], "is several lines"
            )
        ]

    def place(index: int, _: float) -> tuple[AnyMove, Place]:
        passed = list(lines)[index] - 1
        return move, Place(f"after {through_name(passed)}" if passed >= 0 else f"before {through_name(0)}")

    return Draft(
        [move], [ToolCurve(line.path) for line in lines.values()], [move.speed] * len(lines), here, parts, place
    )


def _of_spline(move: Spline, start: Floats, context: Context) -> Draft:
    with in_move(move.number):
        poses = spline_poses(move, start, context.robot)
    curves = curves_through(poses := untwisted(poses) if move.spins else poses)

    def parts(start: Floats, paths: list[Trajectory]) -> list[Part]:
        return [spline_part(move, start, curves, paths, context)]

    def place(index: int, station: float) -> tuple[AnyMove, Place]:
        passed = last_pose_passed(poses, curves, index, station)
        name = "the target" if passed == len(move.through) else "after " * bool(station) + through_name(passed)
        return move, Place(name)

    return Draft([move], curves, [move.speed] * len(curves), poses[-1], parts, place)


def _of_process_path(move: Spline | Polyline, here: Floats, start: Floats, context: Context) -> Draft:
    assert move.process
    path, strokes, row_name = move.process.path, list(move.process.strokes), move.process.row_name
    if move.spins and isinstance(move, Polyline):  # its spin goes on from that of the tool
        strokes = strokes_of(path._replace(poses=untwisted(np.array([here, *path.poses]))[1:]))
    with in_move(move.number):
        strokes = strokes_from(move, move.process, strokes, here, start, context)

    def parts(_: Floats, paths: list[Trajectory]) -> list[Part]:
        return [process_part(move, strokes, paths, {}, context)]

    def place(index: int, station: float) -> tuple[AnyMove, Place]:
        return move, place_on(strokes, index, station, row_name)

    curves = [stroke.curve for stroke in strokes]
    speeds = [_highest(stroke.speeds.tolist()) if stroke.process else np.inf for stroke in strokes]
    end = homogeneous(curves[-1].poses(curves[-1].knots[-1:])[0])
    return Draft([move], curves, speeds, end, parts, place, strokes)


def _highest(speeds: list[float]) -> float:
    return max((speed for speed in speeds if speed < np.inf), default=np.inf)
