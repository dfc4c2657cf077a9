"""The `[base]` table: a tracked base's geometry, limits and interlocks. Light to import."""

import math
from typing import Annotated

import msgspec

from motiond.models.schema import NonNegative, Positive, Record

BASE_JOINTS = ("px", "py", "yaw")  # the first joints of a tracked robot: its base's pose on the floor
PX, PY, YAW = range(3)
BASE, ARM = slice(3), slice(3, None)

_Coordinate = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
_Corners = Annotated[tuple[tuple[_Coordinate, _Coordinate], ...], msgspec.Meta(max_length=64)]


class Tracks(Record, frozen=True, kw_only=True):
    """The geometry and limits of a skid-steered base, in mm and seconds, as in a cell file's `[base]` table.

    The defaults are those of `tracked10`.
    """

    effective_width: Positive = 600.0  # (right travel - left travel) / turn in rad; 1.3 to 2 times the track spacing
    track_speed: Positive = 800.0  # of each belt
    track_acceleration: Positive = 800.0
    extended_reach: NonNegative = 600.0  # the arm is extended when the tool is farther than this from the turning axis
    extended_speed: Positive = 250.0  # of each belt, while the arm is extended
    floor_area: _Corners = ()  # corners, in order, of a convex area that the vehicle stays in
    radius: NonNegative = 450.0  # of the circle that the vehicle sweeps when it turns on the spot
    dead_band: NonNegative = 1.0  # a joint target this little to the side is not worth two turns

    def __post_init__(self) -> None:
        if self.floor_area:
            self.floor_edges()

    @property
    def half_width(self) -> float:
        """Belt travel [m] for each rad that the base turns."""
        return self.effective_width / 2000

    def floor_edges(self) -> list[tuple[float, float, float]]:
        """For each edge (a, b, c), such that the vehicle is inside while a * px + b * py <= c [m]."""
        corners = list(dict.fromkeys((x / 1000, y / 1000) for x, y in self.floor_area))
        sides = list(zip(corners, corners[1:] + corners[:1], strict=True))
        twice_area = sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in sides)
        edges = []
        for (x0, y0), (x1, y1) in sides if twice_area else ():
            length = math.copysign(math.hypot(x1 - x0, y1 - y0), twice_area)
            a, b = (y1 - y0) / length, (x0 - x1) / length
            edges.append((a, b, a * x0 + b * y0))
        if corners and (not edges or any(a * x + b * y > c + 1e-9 for a, b, c in edges for x, y in corners)):
            raise ValueError("floor_area must list three or more [x, y] corners of a convex area, in order around it")
        return [(a, b, c - self.radius / 1000) for a, b, c in edges]
