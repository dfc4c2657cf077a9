"""For an arm that lacks axes: the joints that come nearest to the poses of a curve, by following it from its start."""

import numpy as np

from motiond.models.arrays import Floats, subdivided
from motiond.models.robot.freedom import Freedom
from motiond.models.robot.model import Robot
from motiond.planners.cartesian.curve import ToolCurve
from motiond.planners.ik.missing_axes import steered_kind
from motiond.planners.ik.projection import carry, project

_SPACINGS = (0.02, 0.001)  # m between stations; the second is for a curve that passes close to a singularity
_CARRY_SPACING = 0.004


def joints_at(tip: Robot, freedom: Freedom, curve: ToolCurve, places: Floats, start: Floats, kind: str) -> Floats:
    """(k, n) joints at the first k of the rising stations `places`, as far as the arm can follow, limits aside."""
    for spacing in _SPACINGS:
        stations = np.union1d(curve.stations(spacing), places)
        rows = project(tip, curve.poses(stations), start, freedom.free, steered_kind(freedom, kind))
        if len(rows) == len(stations):
            break
    indices = np.searchsorted(stations, places)
    return rows[indices[indices < len(rows)]]


def carried_to(tip: Robot, freedom: Freedom, curve: ToolCurve, places: Floats, start: Floats) -> Floats | None:
    """(m, 4, 4) poses at the stations `places`, if the tool turns at each instant as little as the arm allows.

    Unlike the orientation that is nearest to the first, this leads back to the first on the way back.
    """
    coarse, ends = np.union1d(curve.stations(_CARRY_SPACING), places), []
    for parts in (1, 2):
        stations = subdivided(coarse, np.full(len(coarse) - 1, parts))
        rows = carry(tip, curve.poses(stations), start, freedom.free, steered_kind(freedom))
        if len(rows) < len(stations):
            return None
        ends.append(rows[parts * np.searchsorted(coarse, places)])
    return tip.fk(2 * ends[1] - ends[0])  # Richardson's extrapolation: the error grows with the spacing
