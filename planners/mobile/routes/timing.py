"""Timing a route's path within the limits of the joints and the belts."""

import numpy as np

from motiond.models.arrays import Floats, subdivided
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Trajectory
from motiond.planners.mobile.belts import belt_limits, curve_limits, is_extended, require_tracks
from motiond.planners.polynomials.hull import segment_peaks
from motiond.planners.polynomials.piecewise import columns_of, hermite, stretched
from motiond.planners.timing.constraints import Constraint, FirstOrderRows, Rows, joint_limits
from motiond.planners.timing.grid import PathGrid
from motiond.planners.timing.path_timing import time_path

_BELTS = slice(-2, None)
_REACH_SAMPLES = 4  # in each segment of a path


def fastest_along(robot: Robot, path: Trajectory, limits: Floats, cells: int) -> Trajectory:
    """The joints' motion along a `path` of joints and belts, under their (3, n) `limits`.

    Each segment is cut into so many `cells`. With too few, the motion strays so far that the base would slip sideways.
    """
    knots = subdivided(path.knot_times, np.full(len(path.coefficients), cells))
    path = hermite(knots, *path.sample(knots)[:3])
    return columns_of(time_path(path, _constraints(robot, path, limits)), slice(robot.dof))


def evenly_along(robot: Robot, path: Trajectory, limits: Floats) -> Trajectory:
    """The same with the path's own parameter for the time, stretched as a whole. It keeps to the path exactly."""
    s = np.zeros((len(path.coefficients), 1, path.coefficients.shape[2]))
    s[:, 0, 0], s[:, 0, 1] = path.knot_times[:-1], 1.0
    motion = Trajectory(path.knot_times, np.hstack([path.coefficients, s]), np.append(path.end, path.duration))
    excess = max(float(constraint.excess(motion).max()) for constraint in _constraints(robot, path, limits))
    return stretched(columns_of(path, slice(robot.dof)), excess * path.duration)


def _constraints(robot: Robot, path: Trajectory, limits: Floats) -> list[Constraint]:
    tracks = require_tracks(robot)
    constraints = joint_limits(curve_limits(limits, belt_limits(tracks, extended=False)))
    segments = len(path.coefficients)
    samples = path.sample(np.linspace(0, path.duration, _REACH_SAMPLES * segments + 1))[0]
    at_samples = is_extended(robot, samples[:, : robot.dof])
    extended = at_samples[:-1].reshape(segments, -1).any(axis=1) | at_samples[_REACH_SAMPLES::_REACH_SAMPLES]
    if extended.any():
        speed = curve_limits(limits, belt_limits(tracks, extended=True))[0, -1]
        constraints.append(_BeltSpeeds(path.knot_times, extended / speed))
    return constraints


class _BeltSpeeds(Constraint):
    """A limit on the belts that holds between some of a path's `knots`. `paces` [s/m] are 0 between the others."""

    order = 1

    def __init__(self, knots: Floats, paces: Floats) -> None:
        self._knots, self._paces = knots[1:-1], paces

    def rows(self, grid: PathGrid) -> Rows:
        return FirstOrderRows(grid.derivatives[1][:, _BELTS] * self._pace_at(grid.s[1]), np.ones(2))

    def excess(self, motion: Trajectory) -> Floats:
        s = motion.coefficients[:, -1, 0]
        peaks = segment_peaks(columns_of(motion, slice(-3, -1)), 1, np.zeros(2)).max(axis=1)
        excess: Floats = peaks * self._pace_at((s + np.append(s[1:], motion.end[-1])) / 2)
        return excess

    def _pace_at(self, s: Floats) -> Floats:
        return self._paces[np.searchsorted(self._knots, s)]
