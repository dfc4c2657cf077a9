"""The stations at which a whole path is searched and smoothed: closer where the tool bends its way or turns."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.planners.cartesian.curve import ToolCurve, homogeneous

STRIDE = 3  # stations in one step of the search

_SPACING = 0.035  # m between stations on a straight
_BEND, _TURN = 0.3, 0.1  # rad by which the tool's way may bend, and the tool may turn, between two
_SAMPLE_STEP = 0.015  # m; a finer wiggle is left to the tracer
_MIN_TRAVEL_SHARE = 0.3  # of the station; with less the tool mostly turns, and the direction of its way says nothing


class Stations(NamedTuple):
    """m stations along all the curves. Two curves share the station at the stop between them.

    Attributes:
        distances: (m,) [m] from the first curve's start.
        poses: (m, 3, 4) of the tool.
        ends: the index of each curve's first station, and last that of the last station. All are multiples of STRIDE.
    """

    distances: Floats
    poses: Floats
    ends: NDArray[np.intp]

    @classmethod
    def along(cls, curves: Sequence[ToolCurve], density: float = 1.0) -> "Stations":
        distances, poses, offset = [np.zeros(1)], [curves[0].poses(np.zeros(1))], 0.0
        for curve in curves:
            stations = _stations(curve, density)[1:]
            distances.append(offset + stations)
            poses.append(curve.poses(stations))
            offset += curve.length
        return cls(np.concatenate(distances), np.concatenate(poses), np.cumsum([len(each) for each in distances]) - 1)

    def backwards(self) -> "Stations":
        return Stations(
            self.distances[-1] - self.distances[::-1], self.poses[::-1].copy(), self.ends[-1] - self.ends[::-1]
        )

    def pose(self, index: int) -> Floats:
        """(4, 4)"""
        return homogeneous(self.poses[index])


def _stations(curve: ToolCurve, density: float) -> Floats:
    samples, step = np.linspace(0.0, curve.length, math.ceil(curve.length / _SAMPLE_STEP) + 2, retstep=True)
    chords = np.diff(curve.spline.sample(samples)[0], axis=0)
    travel, turns = np.linalg.norm(chords[:, :3], axis=1), 2 * np.linalg.norm(chords[:, 3:], axis=1)
    directions = chords[:, :3] / np.maximum(travel, _MIN_TRAVEL_SHARE * step)[:, None]
    bends = np.pad(np.linalg.norm(np.diff(directions, axis=0), axis=1), 1, "edge")
    needs = np.maximum(np.maximum(step / _SPACING, turns / _TURN), (bends[:-1] + bends[1:]) / (2 * _BEND))
    counts = np.append(0.0, density * needs.cumsum())
    return np.interp(np.linspace(0.0, counts[-1], STRIDE * math.ceil(counts[-1] / STRIDE) + 1), counts, samples)
