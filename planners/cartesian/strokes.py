"""A process path as strokes: curves from rest to rest, with their speeds, switches, lead-ins and lead-outs.

The process is on wherever an output is on that the path itself has switched.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats, arc_lengths
from motiond.models.trajectory import Trajectory
from motiond.planners.cartesian.curve import SAME_POSE, STATION_WEIGHTS, TURN_LENGTH, ToolCurve, points_of
from motiond.planners.cartesian.point_list import Outline, outlines_of

_LEAST_STROKE = 1e-3  # m of the tool's travel; less has no direction to lead in along
_MAX_LEAD_TURN = math.radians(15)  # by which a tool that is turning goes on in a lead


class Change(NamedTuple):
    """An output switches."""

    at: float  # a row, a station or a time
    bit: int
    on: bool


class ProcessPath(NamedTuple):
    """As a job states it.

    Attributes:
        poses: (m, 4, 4) its rows.
        speeds: (m,) [m/s] on the way to each.
        changes: in order, each at the index of a row, or between two.
        lead_in, lead_out: [m] that the tool has to gain speed before the process is on, and to lose it afterwards.
        tolerance: [m] by which a curve may miss the rows.
        straight: the rows are joined by lines, whatever they look like.
    """

    poses: Floats
    speeds: Floats
    changes: Sequence[Change]
    lead_in: float
    lead_out: float
    tolerance: float
    straight: bool = False


@dataclass
class Stroke:
    """Attributes:
    rows: the indices of those on it; none on a way from a lead-out to a lead-in.
    stations, speeds: for each row, and [m/s] on the way to it. The first and last speeds hold in the leads too.
    changes: in order, by station.
    span: the stations between which it is on the path; its leads lie outside them.
    process: the stations between which the tool should be at speed, if there are any.
    is_moved: it is a line with the process off, which has left its rows to meet a lead.
    sag: [m] the most by which it leaves the straight line between two rows.
    """

    curve: ToolCurve
    rows: NDArray[np.intp]
    stations: Floats
    speeds: Floats
    changes: list[Change] = field(default_factory=list)
    span: tuple[float, float] = (0.0, 0.0)
    process: tuple[float, float] | None = None
    is_moved: bool = False
    sag: float = 0.0

    @classmethod
    def between(cls, first: Floats, last: Floats, speed: float) -> "Stroke | None":
        """A line between two (7,) points, unless they are the same."""
        if math.dist(first * STATION_WEIGHTS, last * STATION_WEIGHTS) <= SAME_POSE:
            return None
        curve = ToolCurve.through(np.array([first, last]))
        return cls(curve, np.empty(0, np.intp), np.array([curve.length]), np.array([speed]))


class _Piece(NamedTuple):
    """An outline, with what the process needs of it. Its stations count along all the outlines."""

    outline: Outline
    process: tuple[float, float] | None
    lead_in: float  # m to add
    lead_out: float

    @property
    def is_idle_line(self) -> bool:
        return self.outline.is_line and self.process is None


def apply_changes(on: dict[int, None], changes: Sequence[Change]) -> None:
    """Bring the bits that are `on` up to date. They are kept in the order in which they came on."""
    for change in changes:
        if change.on:
            on[change.bit] = None
        else:
            on.pop(change.bit, None)


def strokes_of(path: ProcessPath) -> list[Stroke]:
    """In order, each from where the one before ends. There is none if all the rows are one pose."""
    outlines, stations = outlines_of(points_of(path.poses), path.tolerance, path.straight)
    if not outlines:
        return []
    places = np.interp([change.at for change in path.changes], np.arange(len(stations)), stations)
    changes = _at_corners(path.changes, places, outlines, path.tolerance)
    pieces = list(_pieces(outlines, changes, path))
    fits = [_with_leads(piece, path.tolerance) for piece in pieces]

    strokes: list[Stroke] = []
    owners = np.searchsorted([outline.stations[-1] for outline in outlines[:-1]], stations)
    firsts = owners.searchsorted(np.arange(len(pieces) + 1))
    switcher = _Switcher(changes)
    for index, (piece, (spline, origin)) in enumerate(zip(pieces, fits, strict=True)):
        before, after = pieces[index - 1] if index else None, pieces[index + 1] if index + 1 < len(pieces) else None
        start = strokes[-1].curve.spline.end if strokes else spline.start
        rows, scale = np.arange(firsts[index], firsts[index + 1]), 1.0
        is_moved = piece.is_idle_line and bool((before and before.lead_out) or (after and after.lead_in))
        if is_moved and (line := Stroke.between(start, fits[index + 1][0].start if after else spline.end, 0.0)):
            spline, scale = line.curve.spline, line.curve.length / spline.duration
        is_ahead = stations[rows] > piece.outline.stations[0]
        speeds = np.where(is_ahead, path.speeds[rows], path.speeds[rows][is_ahead][0])
        if way := Stroke.between(start, spline.start, speeds[0]):
            strokes.append(way)
        stroke = Stroke(ToolCurve(spline), rows, scale * (stations[rows] - origin), speeds, is_moved=is_moved)
        stroke.span = piece.outline.stations[0] - origin, piece.outline.stations[-1] - origin
        stroke.sag = float(piece.outline.sags.max())
        stroke.process = piece.process and (piece.process[0] - origin, piece.process[1] - origin)
        stroke.changes = [each._replace(at=scale * (each.at - origin)) for each in switcher.along(piece, after)]
        strokes.append(stroke)
    return strokes


def _at_corners(changes: Sequence[Change], places: Floats, outlines: list[Outline], tolerance: float) -> list[Change]:
    """By station. One that is as good as at a corner is exactly there."""
    corners = np.array([0.0, *(outline.stations[-1] for outline in outlines)])
    nearest = corners[((corners[:-1] + corners[1:]) / 2).searchsorted(places)]
    places = np.where(np.abs(places - nearest) <= 2 * tolerance, nearest, places)
    return [change._replace(at=place) for change, place in zip(changes, places.tolist(), strict=True)]


def _process_spans(changes: Sequence[Change], end: float) -> Floats:
    """(k, 2) the stations between which any output is on."""
    edges, on = list[float](), set[int]()
    for change in changes:
        (on.add if change.on else on.discard)(change.bit)
        if bool(on) != len(edges) % 2:
            edges.append(change.at)
    spans = np.reshape(edges + [end] * (len(edges) % 2), (-1, 2))
    return np.asarray(spans[spans[:, 1] > spans[:, 0]])


def _pieces(outlines: list[Outline], changes: Sequence[Change], path: ProcessPath) -> Iterator[_Piece]:
    """A path that switches nothing on has its leads at its two ends."""
    spans = _process_spans(changes, outlines[-1].stations[-1])
    for outline in outlines:
        first, last = outline.stations[[0, -1]].tolist()
        travel = arc_lengths(outline.points[:, :3])
        own = spans[spans[:, 1].searchsorted(first, "right") : spans[:, 0].searchsorted(last)].clip(first, last)
        if (path.lead_in or path.lead_out) and travel[-1] < _LEAST_STROKE and len(outlines) > 1:
            yield _Piece(outline, None, 0.0, 0.0)
        elif len(own):
            process = float(own[0, 0]), float(own[-1, 1])
            begin, end = np.interp(process, outline.stations, travel)
            yield _Piece(outline, process, _lacking(path.lead_in, begin), _lacking(path.lead_out, travel[-1] - end))
        elif len(spans):
            yield _Piece(outline, None, 0.0, 0.0)
        else:
            lead_in, lead_out = path.lead_in * (outline is outlines[0]), path.lead_out * (outline is outlines[-1])
            yield _Piece(outline, (first, last), lead_in, lead_out)


def _lacking(lead: float, room: float) -> float:
    return float(lead - room) if lead - room > _LEAST_STROKE / 10 else 0.0


def _with_leads(piece: _Piece, tolerance: float) -> tuple[Trajectory, float]:
    """Its curve, which runs on straight in its leads, and the piece's station at that curve's start."""
    stations, points, curvatures, _ = piece.outline
    spline = piece.outline.fitted(tolerance)
    if not (piece.lead_in or piece.lead_out):
        return spline, float(stations[0])
    arriving, leaving = spline.sample([0.0, spline.duration * (1 - 1e-12)])[1]
    head, tail = _lead(points[0], -arriving, piece.lead_in), _lead(points[-1], leaving, piece.lead_out)
    whole = Outline(
        np.concatenate([stations[0] - head.stations[::-1], stations, stations[-1] + tail.stations]),
        np.vstack([head.points[::-1], points, tail.points]),
        np.vstack([head.curvatures[::-1], curvatures, tail.curvatures]),
    )
    return whole.fitted(tolerance), float(whole.stations[0])


def _lead(point: Floats, tangent: Floats, length: float) -> Outline:
    """The steps that go on from a point for `length` [m] of the tool's travel, while any quick turning fades."""
    rate = float(np.linalg.norm(tangent[:3]))
    if not length or rate < 0.01:  # where the tool only turns, it has no speed to gain
        return Outline(np.empty(0), np.empty((0, 7)), np.empty((0, 7)))
    turning = np.append(np.zeros(3), tangent[3:])
    span = length / rate
    allowed = _MAX_LEAD_TURN * TURN_LENGTH / (math.hypot(*turning * STATION_WEIGHTS) + 1e-12)  # m at that rate
    if span <= allowed:
        return Outline(np.array([span]), (point + span * tangent)[None], np.zeros((1, 7)))
    fading = min(0.9 * span, 2 * allowed)
    stations = np.array([fading, span])
    points = point + stations[:, None] * (tangent - turning) + turning * fading / 2
    return Outline(stations, points, np.array([-turning / fading, np.zeros(7)]))


class _Switcher:
    """Deals out a path's changes, piece by piece. The process is off from each lead-out to the next lead-in."""

    def __init__(self, changes: Sequence[Change]) -> None:
        self._changes, self._places = changes, [change.at for change in changes]
        self._dealt = 0
        self._on: dict[int, None] = {}  # the bits that the path has ordered on so far
        self._is_interrupted = True

    def along(self, piece: _Piece, after: _Piece | None) -> list[Change]:
        first, last = piece.outline.stations[[0, -1]].tolist()
        found = self._take(bisect_right(self._places, first))
        if self._is_interrupted and piece.process:
            found = [each for each in found if not each.on] + [Change(first, bit, True) for bit in self._on]
            self._is_interrupted = False
        found += self._take(bisect_left(self._places, last))
        if self._is_interrupted:
            found = [each for each in found if not each.on]
        if after is None:
            found += self._take(len(self._places))
        elif not self._is_interrupted and (piece.lead_out or after.lead_in or not after.process):
            was_on, at_corner = list(self._on), self._take(bisect_right(self._places, last))
            bits = dict.fromkeys([*was_on, *(each.bit for each in at_corner if not each.on)])
            found += [Change(last, bit, False) for bit in bits]
            self._is_interrupted = True
        return found

    def _take(self, stop: int) -> list[Change]:
        taken = list(self._changes[self._dealt : stop])
        self._dealt += len(taken)
        apply_changes(self._on, taken)
        return taken
