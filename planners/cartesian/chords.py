"""A curve through poses as short chords, so that the verifier can bound the tool's distance from it at all times."""

import numpy as np

from motiond.models.arrays import subdivided
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Trajectory
from motiond.planners.cartesian.curve import STATION_WEIGHTS, ToolCurve
from motiond.planners.cartesian.feed_rate import passing_times
from motiond.planners.polynomials.piecewise import columns_of
from motiond.planners.verifier.following import verify_following_path
from motiond.planners.verifier.tool_path import PathSection

_SAG_SHARE = 0.2  # of the tolerance, by which the curve may leave a chord


def verify_curve(
    tip: Robot,
    curve: ToolCurve,
    motion: Trajectory,
    tolerance: float,
    locked: tuple[str, ...] = (),
    free_spin: bool = False,
) -> None:
    """Raise PATH_TOLERANCE if the tool may leave the curve by `tolerance` [m]. `motion` ends in a column of stations.

    A cubic leaves a chord of length h by at most c h² / 8, where c, its second derivative, is largest at a knot.
    """
    curvatures = np.linalg.norm(curve.spline.sample(curve.knots)[2] * STATION_WEIGHTS, axis=1)
    parts = np.diff(curve.knots) * np.sqrt(np.maximum(curvatures[:-1], curvatures[1:]) / (8 * _SAG_SHARE * tolerance))
    stations = subdivided(curve.knots, parts)
    poses, times = curve.poses(stations), passing_times(motion, stations).tolist()
    chords = [
        PathSection("its curve", times[i], times[i + 1], poses[i : i + 2], free_spin=free_spin)
        for i in range(len(stations) - 1)
    ]
    verify_following_path(tip, columns_of(motion, slice(tip.dof)), chords, (1 - _SAG_SHARE) * tolerance, locked)
