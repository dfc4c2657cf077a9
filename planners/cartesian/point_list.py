"""The shape that a CAM program's list of points stands for: where its corners are, and which steps are straight.

Such a list gives a line by its ends or by many points, and a curve by chords. It repeats points, and rounds them.
Points are (m, 7), as in a `ToolCurve`, and lengths are in m of station.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.trajectory import Trajectory
from motiond.planners.cartesian.curve import SAME_POSE, STATION_WEIGHTS
from motiond.planners.polynomials.piecewise import spline

_Flags = NDArray[np.bool_]
_Indices = NDArray[np.intp]

_CORNER = 2 * math.sin(math.radians(40) / 2)  # the distance between two unit directions, at any corner
_KINK = 2 * math.sin(math.radians(15) / 2)  # likewise, of a bend that the curves beside it do not account for
_LONG, _VERY_LONG = 3.0, 8.0  # times the step beside it
_SAME_BEND = 0.25  # the share by which two curvatures of one curve may differ
_LEAST_CHORDS = 4  # fewer show no curve, and are taken for one only if that changes little:
_SLIGHT_SAG = 1e-3  # m
_SAMPLES = np.array([0.25, 0.5, 0.75])  # of the way between two knots


class Outline(NamedTuple):
    """Points from one corner to the next, and the way between them.

    Attributes:
        stations: (m,) rising.
        curvatures: (m - 1, 7) the second derivative along each step; zeros for a straight one.
        is_line: all of it is one straight line.
    """

    stations: Floats
    points: Floats
    curvatures: Floats
    is_line: bool = False

    @classmethod
    def line(cls, first: Floats, last: Floats) -> "Outline":
        return cls(np.array([0.0, _norm(last - first)]), np.array([first, last]), np.zeros((1, 7)), is_line=True)

    @property
    def sags(self) -> Floats:
        """(m - 1,) how far each step leaves its chord."""
        return _norm(self.curvatures) * np.diff(self.stations) ** 2 / 8

    def at(self, stations: Floats) -> tuple[Floats, _Indices]:
        """The points there, and the step that each lies on."""
        steps = self.stations[1:-1].searchsorted(stations)
        after, before = (stations - self.stations[steps])[:, None], (self.stations[steps + 1] - stations)[:, None]
        chords = (self.points[steps] * before + self.points[steps + 1] * after) / (before + after)
        return chords - self.curvatures[steps] * before * after / 2, steps

    def fitted(self, tolerance: float) -> Trajectory:
        """A cubic spline within `tolerance` of the points and of the straight steps, by station from the first point.

        It has few knots, since one at every point would turn the rounding of their numbers into jerk.
        """
        first, slack, knots = self.stations[0], self.sags / 2, self.stations[[0, -1]]
        while True:
            curve = spline(knots - first, self.at(knots)[0])
            between = (knots[:-1, None] + np.diff(knots)[:, None] * _SAMPLES).ravel()
            wanted, steps = self.at(between)
            stations = np.append(self.stations, between)
            errors = _norm(curve.sample(stations - first)[0] - np.vstack([self.points, wanted]))
            errors[len(self.stations) :] -= slack[steps]
            intervals = knots[1:-1].searchsorted(stations)
            errors[np.minimum(stations - knots[intervals], knots[intervals + 1] - stations) < tolerance / 2] = 0.0
            if not len(worst := _worst_of_each(errors, intervals, tolerance)):
                return curve
            knots = np.union1d(knots, stations[worst])


def outlines_of(points: Floats, tolerance: float, straight: bool = False) -> tuple[list[Outline], Floats]:
    """One from each corner to the next, and the (m,) station of each point. With `straight`, no step is curved."""
    is_new = np.append(True, _norm(np.diff(points, axis=0)) > SAME_POSE)
    distinct = points[is_new]
    if len(distinct) < 2 or _norm(distinct - distinct[0]).max() <= tolerance:
        return [], np.zeros(len(points))
    vertices, stations = _simplified(distinct, tolerance)
    curvatures, corners = _shape(distinct[vertices], stations[vertices], stations, tolerance, straight)
    outlines = []
    for first, last in pairwise([0, *corners.tolist(), len(vertices) - 1]):
        own = np.arange(vertices[first], vertices[last] + 1)
        inner = (np.diff(stations[own[:-1]]) > SAME_POSE) & (stations[own[1:-1]] < stations[own[-1]] - SAME_POSE)
        own = own[np.concatenate([[True], inner, [True]])]
        steps = stations[vertices[1:-1]].searchsorted((stations[own[:-1]] + stations[own[1:]]) / 2)
        outlines.append(Outline(stations[own], distinct[own], curvatures[steps], is_line=last == first + 1))
    return outlines, stations[is_new.cumsum() - 1]


def _simplified(points: Floats, tolerance: float) -> tuple[_Indices, Floats]:
    """The vertices of a polyline within `tolerance` of the points (Douglas-Peucker), and each point's station on it."""
    weighted, indices = points * STATION_WEIGHTS, np.arange(len(points))
    standing_out = _projected(weighted[1:-1], weighted[:-2], weighted[2:])[1] > 4 * tolerance
    vertices = np.flatnonzero(np.concatenate([[True], standing_out, [True]]))  # a head start, for a long raster
    while True:
        steps = vertices[1:-1].searchsorted(indices, "right")
        shares, distances = _projected(weighted, weighted[vertices[steps]], weighted[vertices[steps + 1]])
        lengths = np.linalg.norm(np.diff(weighted[vertices], axis=0), axis=1)
        along = (lengths.cumsum() - lengths)[steps] + shares * lengths[steps]
        stations = np.maximum.accumulate(along)
        errors = np.hypot(distances, stations - along)  # a point that lies behind an earlier one is off the way too
        errors[vertices] = 0.0
        if not len(worst := _worst_of_each(errors, steps, tolerance)):
            return vertices[np.append(True, lengths > SAME_POSE)], stations
        vertices = np.union1d(vertices, worst)


def _shape(
    vertices: Floats, places: Floats, stations: Floats, tolerance: float, straight: bool
) -> tuple[Floats, _Indices]:
    """The (k, 7) curvature of each step between (k + 1, 7) vertices at `places`, and which vertices are corners."""
    lengths = np.diff(places)
    turns = np.diff(np.diff(vertices, axis=0) / lengths[:, None], axis=0)
    is_sharp = _norm(turns) > _CORNER
    bends = np.pad(2 * turns * ~is_sharp[:, None] / (lengths[:-1] + lengths[1:])[:, None], ((1, 1), (0, 0)))
    is_line = _shown_straight(places, stations, bends, tolerance) | _too_long_for_a_chord(lengths, bends, is_sharp)
    is_line |= straight

    on_curve = np.pad(~(is_sharp | is_line[:-1] | is_line[1:]), 1)
    own = bends * on_curve[:, None]
    curvatures = (own[:-1] + own[1:]) / np.maximum(on_curve[:-1].astype(int) + on_curve[1:], 1)[:, None]
    curves = (~on_curve[:-1]).cumsum()
    is_doubtful = (np.bincount(curves)[curves] < _LEAST_CHORDS) & (_norm(curvatures) * lengths**2 / 8 > _SLIGHT_SAG)
    curvatures[np.isin(curves, curves[is_doubtful])] = 0.0

    halves = curvatures * lengths[:, None] / 2
    kinks = _norm(turns - halves[:-1] - halves[1:])
    # The chords that stand for a tight curve of many points bend as much, but are too short to show a corner.
    is_kink = (kinks > _KINK) & (kinks * np.minimum(lengths[:-1], lengths[1:]) / 8 > 2 * tolerance)
    return curvatures, np.flatnonzero(is_sharp | is_kink) + 1


def _shown_straight(places: Floats, stations: Floats, bends: Floats, tolerance: float) -> _Flags:
    """The steps with points along them that a curve would miss. One between opposite bends is only an inflection."""
    lengths, sizes = np.diff(places), _norm(bends)
    inside = stations.searchsorted(places[1:] - lengths / 10) - stations.searchsorted(places[:-1] + lengths / 10)
    would_sag = np.maximum(sizes[:-1], sizes[1:]) * lengths**2 / 8 > 3 * tolerance
    return np.asarray(would_sag & (inside > ((bends[:-1] * bends[1:]) @ STATION_WEIGHTS**2 < 0)))


def _too_long_for_a_chord(lengths: Floats, bends: Floats, is_sharp: _Flags) -> _Flags:
    """A line between two fillets is a long step, beside short ones that bend far more.

    A very long one is a chord only if the curve before it and after it bends just as it would.
    """
    sizes, ratios = _norm(bends), lengths[:-1] / lengths[1:]
    is_line, is_very_long = np.zeros((2, len(lengths)), bool)
    agreeing_ends = np.zeros(len(lengths), int)
    for steps, ratio, beyond in ((np.s_[:-1], ratios, sizes[2:]), (np.s_[1:], 1 / ratios, sizes[:-2])):
        is_line[steps] |= ~is_sharp & (ratio > _LONG) & (beyond > _LONG * sizes[1:-1])
        is_very_long[steps] |= ~is_sharp & (ratio > _VERY_LONG)
        agreeing_ends[steps] += np.abs(beyond - sizes[1:-1]) < _SAME_BEND * sizes[1:-1]
    return np.asarray(is_line | (is_very_long & (agreeing_ends < 2)))


def _projected(points: Floats, begins: Floats, ends: Floats) -> tuple[Floats, Floats]:
    """For each point, how far along its own segment it lies, and its distance from that."""
    offsets, steps = points - begins, ends - begins
    shares = (np.einsum("ij,ij->i", offsets, steps) / (np.einsum("ij,ij->i", steps, steps) + 1e-300)).clip(0, 1)
    offsets -= shares[:, None] * steps
    return shares, np.sqrt(np.einsum("ij,ij->i", offsets, offsets))


def _worst_of_each(errors: Floats, groups: _Indices, tolerance: float) -> _Indices:
    """The index of the largest error in each group that has one over `tolerance`."""
    failing = np.flatnonzero(errors > tolerance)
    failing = failing[np.argsort(-errors[failing], kind="stable")]
    return failing[np.unique(groups[failing], return_index=True)[1]]


def _norm(steps: Floats) -> Floats:
    return np.asarray(np.sqrt(steps**2 @ STATION_WEIGHTS**2))
