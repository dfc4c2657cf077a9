"""A curve or path that is made of several moves, and each move's section of it."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.trajectory import Trajectory


class Section(NamedTuple):
    """One move's part of a `BlendedPath`. Stations and lengths are in m, speeds in m/s.

    Attributes:
        number: the move's, in its job.
        length: of the move's own path, before blends cut its ends off.
        begin, end: the stations between which it is on its own path; beyond them lie the blends.
        blend_radius: of the corner at its end.
        poses: (2, 4, 4) of a line or (3, 4, 4) of an arc; None for any other move.
        speed: the tool's set speed.
        max_station_speed: a bound on ds/dt, for a move that has no set speed of the tool.
        constant_speed: the tool must keep its set speed, in the blends too.
        via_station: where an arc passes its middle pose; NaN for any other move.
        max_blend: the most that the blends at its start and at its end may cut off.
        blend_share: of the largest blend at its end, which is all that the plan may use.
    """

    number: int
    length: float
    begin: float
    end: float
    blend_radius: float = 0.0
    poses: Floats | None = None
    speed: float = math.inf
    max_station_speed: float = math.inf
    constant_speed: bool = False
    via_station: float = math.nan
    max_blend: tuple[float, float] = (math.inf, math.inf)
    blend_share: float = 1.0

    @property
    def passes_via(self) -> bool:
        """Whether it is an arc whose middle pose no blend cuts off."""
        return self.begin <= self.via_station <= self.end


class BlendedPath(NamedTuple):
    """One or more moves without a stop between them.

    Attributes:
        path: a function of the station: a `ToolCurve`'s spline before tracing, and joints after it.
    """

    path: Trajectory
    sections: list[Section]

    def borders(self) -> Floats:
        """The stations at which one move hands over to the next: the middle of each blend."""
        return np.array([(before.end + after.begin) / 2 for before, after in pairwise(self.sections)])

    def section_at(self, station: float) -> Section:
        return self.sections[np.searchsorted(self.borders(), station)]
