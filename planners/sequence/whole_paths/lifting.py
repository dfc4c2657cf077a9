"""A process path in several passes: its strokes cut at each lift, and the free moves between them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.trajectory import JointState
from motiond.planners.cartesian.strokes import Change, Stroke, apply_changes
from motiond.planners.sequence.context import Context
from motiond.planners.sequence.free.routing import plan_free_move
from motiond.planners.sequence.legs import Leg
from motiond.planners.sequence.moves import CartesianMove, FreeMove, Polyline, PoseTarget, Spline
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.parts import JointPart, UnblendablePart
from motiond.planners.sequence.process_paths import process_part
from motiond.planners.sequence.process_places import place_text
from motiond.planners.whole_path.passes import Break, Pass, Piece

_RAMP_TIME = 0.6  # s at its speed, by which two passes overlap unless the leads are longer
_LEAST_OVERLAP = 0.01  # m


def overlaps_of(move: CartesianMove, speeds: Sequence[float]) -> list[float]:
    """[m] for strokes of these speeds."""
    assert move.process
    least = max(move.process.path.lead_in, move.process.path.lead_out, _LEAST_OVERLAP)
    return [max(least, _RAMP_TIME * speed if speed < math.inf else 0.0) for speed in speeds]


def lifted_part(
    move: Spline | Polyline, strokes: Sequence[Stroke], passes: list[Pass], context: Context
) -> UnblendablePart:
    cut, ways, on, dof = list[Stroke](), dict[int, Leg](), dict[int, None](), context.robot.dof
    for before, each in zip([None, *passes], passes, strict=False):
        if before and each.takes_up:
            way = free_way(move, before.paths[-1].end[:dof], each.paths[0].start[:dof], context)
            ways[len(cut)] = way._replace(notes=[_note(move, strokes, each.takes_up), *way.notes])
        for piece in each.pieces:
            if piece.source is None:
                cut.append(Stroke(piece.curve, np.empty(0, np.intp), piece.curve.knots[-1:], np.array([move.speed])))
            else:
                cut.append(_share_of(strokes[piece.source], piece, each, on))
    return process_part(move, cut, [path for each in passes for path in each.paths], ways, context)


def _note(move: CartesianMove, strokes: Sequence[Stroke], lift: Break) -> Note:
    assert move.process
    place = place_text(strokes, lift.curve, lift.station, move.process.row_name)
    return Note(move.number, f" lifts off at {place}, as one pass cannot go on at its speed")


def free_way(move: Spline | Polyline, start: Floats, goal: Floats, context: Context) -> Leg:
    """A route between two (n,) joints, as a leg of `move` that is not on its path."""
    target = PoseTarget(move.tool.tip.fk(goal), configuration="any", chosen=goal)
    shared = {key: getattr(move, key) for key in ("number", "tool", "parked", "locked", "carried", "loaded")}
    part = plan_free_move(FreeMove(target, **shared), JointState.at_rest(start), context)
    leg = part.leg if isinstance(part, JointPart) else part.legs[0]
    return Leg(move, leg.motion, notes=leg.notes)


def _share_of(stroke: Stroke, piece: Piece, whole: Pass, on: dict[int, None]) -> Stroke:
    """What one pass does of a stroke. It keeps `on` up to date: the bits that the path has ordered on so far."""
    takes_up, leaves_off = whole.takes_up, whole.leaves_off
    is_first, is_last = bool(takes_up and piece is whole.pieces[1]), bool(leaves_off and piece is whole.pieces[-2])
    first = takes_up.station if takes_up and takes_up.curve == piece.source and takes_up.station else -math.inf
    last = leaves_off.station if leaves_off and leaves_off.curve == piece.source else math.inf
    begin, end = max(first, 0.0), min(last, stroke.curve.length)

    def taken(changes: list[Change]) -> list[Change]:
        apply_changes(on, changes)
        return changes

    own, changes = [change for change in stroke.changes if first < change.at <= last], list[Change]()
    if is_first:
        changes = [change for change in taken([each for each in own if each.at <= begin]) if not change.on]
        changes += [Change(begin, bit, True) for bit in on]
        own = [change for change in own if change.at > begin]
    changes += taken([change for change in own if not is_last or change.at < end])
    if is_last:
        at_end = [change for change in own if change.at >= end]
        changes += [Change(end, bit, False) for bit in [*on, *(each.bit for each in at_end if not each.on)]]
        apply_changes(on, at_end)

    low, high = stroke.stations.searchsorted([first, last], "right")
    steps = slice(min(low, len(stroke.stations) - 1), high + 1)  # with the row after it, for the speed on the way there
    process = stroke.process and (
        max(stroke.process[0], begin) - piece.begin,
        min(stroke.process[1], end) - piece.begin,
    )
    return replace(
        stroke,
        curve=piece.curve,
        rows=stroke.rows[low:high],
        stations=(stroke.stations[steps] - piece.begin).clip(0.0, piece.curve.length),
        speeds=stroke.speeds[steps],
        span=(stroke.span[0] - piece.begin, stroke.span[1] - piece.begin),
        changes=[change._replace(at=change.at - piece.begin) for change in changes],
        process=process if process and process[0] < process[1] else None,
    )
