"""Capsules and zones as a cell file gives them, in mm and degrees. Importing this loads no NumPy."""

import math
from typing import Annotated, Literal

from msgspec import Meta, field

from motiond.models.schema import Record

MAX_ZONES = 256
MAX_CAPSULES = 128  # on the links and tools together
WATCH_LEAD = 0.2  # s; two polls of a slow PLC

_Coordinate = Annotated[float, Meta(ge=-1e6, le=1e6)]
_Length = Annotated[float, Meta(ge=0, le=1e6)]
Point = tuple[_Coordinate, _Coordinate, _Coordinate]


class Capsule(Record, frozen=True):
    """All points within `radius` of the line from `start` to `end`, in the frame of its link or of the flange."""

    start: Point
    end: Point
    radius: _Length


class Held(Record, frozen=True):
    """A part in a tool. Without a tool, it is at the robot's own tip."""

    part: str
    tool: str | None = None

    def __str__(self) -> str:
        return self.part if self.tool is None else f"{self.part} in {self.tool}"


Carried = frozenset[Held]  # in doubt, one tool may count as holding several parts
NOTHING: Carried = frozenset()


def in_order(carried: Carried) -> list[Held]:
    """A set's own order differs from process to process."""
    return sorted(carried, key=lambda held: (held.tool or "", held.part))


class _Zone(Record, frozen=True, kw_only=True, tag_field="shape"):
    """Attributes:
    frame: the named frame that the coordinates are in. Default: the robot's base.
    margin: how far the robot stays from the zone's surface.
    ignore: links, tools and parts that the zone does not apply to.
    unless: an input of the cell; the zone is out of force while it is on.
    output, lead: with keep = "watch", the output that is on while the robot may be inside, and how long [s] before.
    """

    frame: str | None = None
    margin: _Length = 0.0
    ignore: tuple[str, ...] = ()
    unless: str | None = None
    output: str | None = None
    lead: Annotated[float, Meta(ge=0, le=10)] | None = None

    @property
    def watch_lead(self) -> float:
        return WATCH_LEAD if self.lead is None else self.lead

    def _check_signals(self, keep: str) -> None:
        if keep != "watch" and (self.output is not None or self.lead is not None):
            raise ValueError('output and lead go with keep = "watch"')
        if keep == "watch" and (self.output is None or self.unless is not None):
            raise ValueError("a watch zone takes an output, and no unless, since it forbids nothing")


class Box(_Zone, frozen=True, tag="box"):
    """A zone that is a box with the edge lengths `size`, turned about its centre by `rotation` (rx, ry, rz)."""

    center: Point
    size: tuple[_Length, _Length, _Length]
    rotation: Point = (0.0, 0.0, 0.0)
    keep: Literal["out", "in", "watch"] = "out"

    def __post_init__(self) -> None:
        self._check_signals(self.keep)


class Cylinder(_Zone, frozen=True, tag="cylinder"):
    """A zone that is a cylinder with flat ends, whose centres are `start` and `end`."""

    start: Point
    end: Point
    radius: _Length
    keep: Literal["out", "in", "watch"] = "out"

    def __post_init__(self) -> None:
        self._check_signals(self.keep)
        if self.start == self.end:
            raise ValueError("start and end are the same point; give the centres of the cylinder's two ends")


class Plane(_Zone, frozen=True, tag="plane"):
    """A zone that is everything behind an endless plane through `point`. `normal` points to the robot's side."""

    point: Point
    normal: Point
    keep: Literal["out", "watch"] = "out"

    def __post_init__(self) -> None:
        self._check_signals(self.keep)
        if math.hypot(*self.normal) < 1e-9:
            raise ValueError("normal has no direction; point it to the robot's side, as in [0, 0, 1] for a floor")


Zone = Box | Cylinder | Plane
Zones = Annotated[dict[str, Zone], Meta(max_length=MAX_ZONES)]
Capsules = Annotated[tuple[Capsule, ...], Meta(max_length=MAX_CAPSULES)]


class CollisionTable(Record, frozen=True):
    """What is checked for collisions, as in a cell file's `[collision]` table.

    Attributes:
        capsules: the capsules of each link, by its name. They replace that link's other shapes.
        self_collision: whether links and tools are checked against each other.
        allow: pairs of links, tools or parts that may touch.
        tool_changer: if True, only the tools that a job names count as mounted. Otherwise all tools do.
    """

    capsules: dict[str, Capsules] = field(default_factory=dict)
    self_collision: bool = True
    allow: tuple[tuple[str, str], ...] = ()
    tool_changer: bool = False


def tool_capsules(stated: tuple[Capsule, ...] | None, tool_point: Point) -> tuple[Capsule, ...]:
    """A tool that states no capsules is the line from the flange to its tool point, so that it is never unseen."""
    return (Capsule((0.0, 0.0, 0.0), tool_point, 0.0),) if stated is None else stated
