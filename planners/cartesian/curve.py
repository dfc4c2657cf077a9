"""A tool curve: the tool's pose in the robot's base frame, as a smooth function of the station."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from motiond.models.arrays import Floats, arc_lengths, subdivided
from motiond.models.trajectory import Trajectory
from motiond.models.units import MM_PER_M
from motiond.planners.cartesian import quaternions
from motiond.planners.polynomials.piecewise import hermite, spline

TURN_LENGTH = 0.1  # m of station that one rad of tool rotation counts for
STATION_WEIGHTS = np.repeat([1.0, 2 * TURN_LENGTH], [3, 4])  # of the columns; a quaternion has half the angle
SAME_POSE = 2e-6  # m of station within which a pose repeats the one before

_SLIVER = 2e-4  # m
_CORNER_ANGLE = math.radians(45)  # a sharper turn between two steps is a corner, where the tool stops
_CORNER_RATIO = 8.0  # so is a point between steps that differ by this factor: a spline would bulge in the long one


class ToolCurve:
    """Attributes:
    spline: by station, 7 columns: the position [m], and a unit quaternion that does not change sign.
    knots: the stations [m] between its segments.
    length: [m] the last station.
    """

    def __init__(self, spline: Trajectory) -> None:
        self.spline, self.knots, self.length = spline, spline.knot_times, spline.duration

    @classmethod
    def through(cls, points: Floats) -> "ToolCurve":
        """A cubic spline with a knot at each of (m, 7) points; through two, a straight line."""
        return cls(spline(arc_lengths(points * STATION_WEIGHTS), points))

    def between(self, begin: float, end: float) -> "ToolCurve":
        """The part between two stations. A knot close to either is left out, since so short a cell times badly."""
        inner = self.knots[(self.knots > begin + _SLIVER) & (self.knots < end - _SLIVER)]
        knots = np.concatenate([[begin], inner, [end]])
        return ToolCurve(hermite(knots - begin, *self.spline.sample(knots.clip(max=self.length * (1 - 1e-12)))[:3]))

    def stations(self, spacing: float) -> Floats:
        """The knots, and enough between them that none are more than `spacing` [m] apart."""
        return subdivided(self.knots, np.diff(self.knots) / min(spacing, self.length / 8))

    def poses(self, stations: Floats) -> Floats:
        """(m, 3, 4) the upper rows of the poses at (m,) stations."""
        points = self.spline.sample(np.minimum(stations, self.length))[0]
        poses = np.empty((len(points), 3, 4))
        poses[:, :, :3] = quaternions.to_matrices(points[:, 3:])
        poses[:, :, 3] = points[:, :3]
        return poses

    def twists(self, stations: Floats) -> Floats:
        """(m, 6) the linear, then the angular velocity of the tool for each m of station."""
        points, derivatives = self.spline.sample(stations.clip(0, self.length))[:2]
        return np.hstack([derivatives[:, :3], quaternions.angular_velocities(points[:, 3:], derivatives[:, 3:])])


def curves_through(poses: Floats, straight: bool = False) -> list[ToolCurve]:
    """Splines through (m, 4, 4) poses, one from each corner to the next. `straight` makes every pose a corner."""
    points = points_of(poses)
    points = points[_distinct(points)]
    steps = _steps(points)
    lengths = np.linalg.norm(steps, axis=1)
    sharp = (steps[:-1] * steps[1:]).sum(axis=1) < math.cos(_CORNER_ANGLE) * lengths[:-1] * lengths[1:] + 1e-15
    uneven = np.abs(np.diff(np.log(lengths))) > math.log(_CORNER_RATIO)
    ends = [0, *(np.flatnonzero(sharp | uneven | straight) + 1), len(steps)]
    return [ToolCurve.through(points[first : last + 1]) for first, last in pairwise(ends) if last > first]


def last_pose_passed(poses: Floats, curves: Sequence[ToolCurve], index: int, station: float) -> int:
    """Which of the (m, 4, 4) poses of `curves_through` the tool is at or has just passed, at a station of one curve."""
    knots = sum(len(curve.knots) - 1 for curve in curves[:index]) + curves[index].knots.searchsorted(station, "right")
    return _distinct(points_of(poses))[knots - 1]


def position_text(pose: Floats) -> str:
    """The position of a pose, as a message shows it."""
    return f"[{', '.join(f'{value * MM_PER_M:z.1f}' for value in pose[:3, 3].tolist())}] mm"


def homogeneous(poses: Floats) -> Floats:
    """(..., 4, 4) from their (..., 3, 4) upper rows."""
    matrices = np.zeros((*poses.shape[:-2], 4, 4))
    matrices[..., :3, :], matrices[..., 3, 3] = poses, 1.0
    return matrices


def points_of(poses: Floats) -> Floats:
    """(m, 7) as in a `ToolCurve`, from (m, 4, 4)."""
    return np.hstack([poses[:, :3, 3], quaternions.from_matrices(poses[:, :3, :3])])


def _distinct(points: Floats) -> list[int]:
    """The indices of those that do not repeat the one before."""
    kept, weighted = [0], (points * STATION_WEIGHTS).tolist()
    for index, point in enumerate(weighted):
        if math.dist(point, weighted[kept[-1]]) > SAME_POSE:
            kept.append(index)
    return kept


def _steps(points: Floats) -> Floats:
    steps: Floats = np.diff(points, axis=0) * STATION_WEIGHTS
    return steps
