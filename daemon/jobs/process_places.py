"""Adds the row to a refusal or a note that comes from code which knows only the tool's place, or the joints."""

import re
from collections.abc import Sequence

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.geometry.segment import project_onto_segments
from motiond.models.units import MM_PER_M, joints_from_user
from motiond.planners.cartesian.curve import position_text
from motiond.planners.cartesian.strokes import Stroke
from motiond.planners.sequence.moves import AnyMove, CartesianMove, Process
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.process_places import Place, place_on, with_remedy

_PLACE = re.compile(r"\[(-?[\d.]+), (-?[\d.]+), (-?[\d.]+)(?:\] mm|(?:, [-\d.e]+){3}\](?= is ))")
_JOINTS = re.compile(r"at joints \[([-\d.e+, ]+)\]")
_SPACING = 0.005  # m between the samples of a stroke
_ON_PATH = 0.005  # m; the joints in a refusal are rounded
_AS_NEAR = 2e-4  # m
_COLLISIONS = (ErrorCode.COLLISION, ErrorCode.SELF_COLLISION)
_OF_PLACE = (*_COLLISIONS, ErrorCode.UNREACHABLE, ErrorCode.JOINT_LIMIT, ErrorCode.OTHER_CONFIGURATION)


def with_row(note: Note, lowered: Sequence[AnyMove]) -> Note:
    """With the row added to its first place, if it is about a process path."""
    if not (named := _process_path(note.move, lowered)):
        return note
    return Note(*(_with_row(part, named)[0] if isinstance(part, str) else part for part in note.parts))


def placed(error: MotionError, lowered: Sequence[AnyMove]) -> MotionError:
    """The refusal, with place, row and remedy if it is about a process path. A collision names only joints itself."""
    if not (named := _process_path(error.move, lowered)):
        return error
    text = error.message
    if not _PLACE.search(text) and (found := _JOINTS.search(text)):
        tip = named.tool.tip
        pose = tip.fk(joints_from_user(tip, np.array(found[1].split(","), float)))
        text = f"{text[: found.end()]}, with the tool near {position_text(pose)}{text[found.end() :]}"
    text, remedy = _with_row(text, named)
    if remedy and error.code in _OF_PLACE:
        text = with_remedy(text, remedy)
    return error.reworded(text, move=error.move)


def _process_path(number: int | None, lowered: Sequence[AnyMove]) -> CartesianMove | None:
    planned = lowered[number - 1] if number else None
    return planned if isinstance(planned, CartesianMove) and planned.process else None


def _with_row(text: str, planned: CartesianMove) -> tuple[str, str]:
    """Also the remedy. A planner that knows the station has named both itself."""
    if not (found := _PLACE.search(text)) or text.startswith(" (", found.end()):
        return text, ""
    assert planned.process
    place = _place_of(np.array(found.groups(), float) / MM_PER_M, planned.process)
    return f"{text[: found.end()]} ({place.name}){text[found.end() :]}", place.remedy


def _place_of(position: Floats, process: Process) -> Place:
    """Where the path passes a position twice, it is taken for the first pass."""
    passes = [_nearest(stroke, position) for stroke in process.strokes]
    least = min(distance for distance, _ in passes)
    if least > _ON_PATH:
        start = position_text(process.strokes[0].curve.poses(np.zeros(1))[0])
        remedy = f'put a move before it, such as one with path = "free", that takes the tool to {start}'
        return Place(f"on the way to {process.row_name(0)}", remedy)
    index = next(index for index, (distance, _) in enumerate(passes) if distance <= least + _AS_NEAR)
    return place_on(process.strokes, index, passes[index][1], process.row_name)


def _nearest(stroke: Stroke, position: Floats) -> tuple[float, float]:
    """The distance [m] from the stroke, and the station there."""
    stations = stroke.curve.stations(_SPACING)
    shares, distances = project_onto_segments(np.ascontiguousarray(stroke.curve.poses(stations)[:, :, 3]), position)
    step = int((distances <= distances.min() + _AS_NEAR).argmax())
    return float(distances[step]), float(stations[step] + shares[step] * (stations[step + 1] - stations[step]))
