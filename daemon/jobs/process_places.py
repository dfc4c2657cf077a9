"""Where on a process path a refusal or a note is: the tool's place, the row, and what would work there."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motiond.daemon.jobs.job import Move
from motiond.daemon.jobs.process_paths import row_name
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.geometry.segment import project_onto_segments
from motiond.models.units import MM_PER_M, joints_from_user
from motiond.planners.cartesian.curve import position_text
from motiond.planners.cartesian.strokes import Stroke
from motiond.planners.sequence.moves import AnyMove, CartesianMove, Process

_MOVE = re.compile(r"move (\d+)\b")
_PLACE = re.compile(r"\[(-?[\d.]+), (-?[\d.]+), (-?[\d.]+)(?:\] mm|(?:, [-\d.e]+){3}\](?= is ))")
_JOINTS = re.compile(r"at joints \[([-\d.e+, ]+)\]")
_SPACING = 0.005  # m between the samples of a stroke
_ON_PATH = 0.005  # m; the joints in a refusal are rounded
_AT_ROW = 0.001  # m
_COLLISIONS = (ErrorCode.COLLISION, ErrorCode.SELF_COLLISION)
_OF_PLACE = (*_COLLISIONS, ErrorCode.UNREACHABLE, ErrorCode.JOINT_LIMIT, ErrorCode.OTHER_CONFIGURATION)


class _Place(NamedTuple):
    name: str
    remedy: str  # if the robot cannot get past it


def with_row(note: str, moves: Sequence[Move], lowered: Sequence[AnyMove]) -> str:
    """With the row added to its first place, if it is about a process path."""
    return _with_row(note, *named)[0] if (named := _process_path_in(note, moves, lowered)) else note


def placed(error: MotionError, moves: Sequence[Move], lowered: Sequence[AnyMove]) -> MotionError:
    """The refusal, with place, row and remedy if it is about a process path. A collision names only joints itself."""
    if not (named := _process_path_in(text := error.message, moves, lowered)):
        return error
    if not _PLACE.search(text) and (found := _JOINTS.search(text)):
        tip = named[1].tool.tip
        pose = tip.fk(joints_from_user(tip, np.array(found[1].split(","), float)))
        text = f"{text[: found.end()]}, with the tool near {position_text(pose)}{text[found.end() :]}"
    text, remedy = _with_row(text, *named)
    if remedy and error.code in _OF_PLACE:
        text = f"{text}; {'or ' * ('; ' in text)}{remedy}"
    return error.reworded(text)


def _process_path_in(text: str, moves: Sequence[Move], lowered: Sequence[AnyMove]) -> tuple[Move, CartesianMove] | None:
    if not (named := _MOVE.match(text)):
        return None
    planned = lowered[index := int(named[1]) - 1]
    return (moves[index], planned) if isinstance(planned, CartesianMove) and planned.process else None


def _with_row(text: str, move: Move, planned: CartesianMove) -> tuple[str, str]:
    """Also the remedy."""
    if not (found := _PLACE.search(text)):
        return text, ""
    assert planned.process
    place = _place_of(np.array(found.groups(), float) / MM_PER_M, move, planned.process)
    return f"{text[: found.end()]} ({place.name}){text[found.end() :]}", place.remedy


def _place_of(position: Floats, move: Move, process: Process) -> _Place:
    """Where the path passes a position twice, it is taken for the first pass."""
    passes = [_nearest(stroke, position) for stroke in process.strokes]
    least = min(distance for distance, _ in passes)
    if least > _ON_PATH:
        start = position_text(process.strokes[0].curve.poses(np.zeros(1))[0])
        return _Place(f"on the way to {row_name(move, 0)}", f"put a move before it that takes the tool to {start}")
    index = next(index for index, (distance, _) in enumerate(passes) if distance <= least + _AT_ROW / 5)
    stroke, station = process.strokes[index], passes[index][1]
    before = next((int(each.rows[-1]) for each in reversed(process.strokes[:index]) if len(each.rows)), 0)
    if stroke.is_moved or not len(stroke.rows):
        return _Place(f"between the leads after {row_name(move, before)}", "give a shorter lead_in and lead_out")
    first, last = stroke.span
    if station < first - _AT_ROW / 5:
        room = f"a lead_in under {_rounded(first - station)} mm" if station > _AT_ROW else "a shorter lead_in"
        return _Place(f"in the lead-in to {row_name(move, before)}", f"give {room}")
    if station > last + _AT_ROW / 5:
        return _Place(
            f"in the lead-out after {row_name(move, int(stroke.rows[-1]))}",
            f"give a lead_out under {_rounded(station - last)} mm",
        )
    rows, stations = np.append(before, stroke.rows), np.append(first, stroke.stations)
    nearest = int(np.abs(stations - station).argmin())
    is_at_row = bool(abs(station - stations[nearest]) < _AT_ROW)
    passed = nearest if is_at_row else int(stations.searchsorted(station)) - 1
    name, last_good = row_name(move, int(rows[passed])), int(rows[passed]) - is_at_row
    split = f", or split the path after {row_name(move, last_good)}" if last_good > 0 else ""
    return _Place(name if is_at_row else f"after {name}", f"move the work{split}")


def _nearest(stroke: Stroke, position: Floats) -> tuple[float, float]:
    """The distance [m] from the stroke, and the station there."""
    stations = stroke.curve.stations(_SPACING)
    shares, distances = project_onto_segments(np.ascontiguousarray(stroke.curve.poses(stations)[:, :, 3]), position)
    step = int(distances.argmin())
    return float(distances[step]), float(stations[step] + shares[step] * (stations[step + 1] - stations[step]))


def _rounded(length: float) -> int:
    return math.floor(length * MM_PER_M)
