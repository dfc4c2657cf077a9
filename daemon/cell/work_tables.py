"""The cell's tools, parts, frames, points, grids, programs, outputs and jog bounds, in mm and degrees."""

import heapq
import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Literal, TypeVar

from msgspec import Meta

from motiond.models.errors import ErrorCode, MotionError
from motiond.models.schema import Positive, Record, unknown_name
from motiond.models.shapes import Capsules

OUTPUT_BITS = 16
MAX_OUTPUT_LEAD = 1.0  # s
MAX_SLOT = 65535
LISTED_NAMES = 24  # in a refusal

_Named = TypeVar("_Named")
_Number = Annotated[float, Meta(ge=-1e6, le=1e6)]
_Pose = tuple[_Number, _Number, _Number, _Number, _Number, _Number]
_Place = str | tuple[_Number, _Number, _Number]  # the name of a point, or x y z
_Mass = Annotated[float, Meta(ge=0, le=1e5)]  # kg
_Offset = Annotated[float, Meta(ge=-2e4, le=2e4)]
_Center = tuple[_Offset, _Offset, _Offset]
_RegisterValue = Annotated[int, Meta(ge=1, le=65535)]

Name = Annotated[str, Meta(min_length=1, max_length=64)]
ProgramNumber = Annotated[str, Meta(pattern=r"\A[1-9][0-9]{0,3}\Z")]
Tolerance = Annotated[float, Meta(ge=0.01, le=100)]


class ToolTable(Record, frozen=True):
    pose: _Pose  # of its centre point, from the robot's tip
    number: _RegisterValue | None = None
    capsules: Capsules | None = None
    mass: _Mass | None = None
    center: _Center | None = None  # of mass, from the robot's tip


class PartTable(Record, frozen=True):
    capsules: Capsules  # from the centre point of the tool that carries it
    mass: _Mass | None = None
    center: _Center | None = None  # of mass, from that point too

    def __post_init__(self) -> None:
        if not self.capsules:
            raise ValueError("capsules is empty, so nothing would be checked; give the part at least one")


class FrameTable(Record, frozen=True):
    pose: _Pose | None = None
    origin: _Place | None = None
    x_axis: _Place | None = None
    xy_plane: _Place | None = None
    number: _RegisterValue | None = None

    def __post_init__(self) -> None:
        if [self.origin, self.x_axis, self.xy_plane].count(None) != (3 if self.pose else 0):
            raise ValueError("give either a pose, or all three of origin, x_axis and xy_plane")


class PointTable(Record, frozen=True):
    """With both, the pose is the target and the joints choose among the ways to reach it."""

    pose: _Pose | None = None
    joints: list[_Number] | None = None
    tool: str | None = None
    frame: str | None = None

    def __post_init__(self) -> None:
        if self.pose is None and (self.joints is None or self.frame is not None):
            raise ValueError("give a pose, joints or both; a frame goes with a pose")


class GridTable(Record, frozen=True):
    """The slots of a tray or a pallet. They count from 1, along the frame's x, then y, then z."""

    counts: Annotated[list[_RegisterValue], Meta(min_length=1, max_length=3)]
    pitch: list[_Number]
    frame: str | None = None

    def __post_init__(self) -> None:
        if len(self.pitch) != len(self.counts):
            raise ValueError(
                f"counts has {len(self.counts)} numbers and pitch {len(self.pitch)}; give one pitch a count"
            )
        if self.slots > MAX_SLOT:
            raise ValueError(f"it has {self.slots} slots, and a register counts to {MAX_SLOT}; split it")
        for axis, count, pitch in zip("xyz", self.counts, self.pitch, strict=False):
            if count > 1 and not pitch:
                raise ValueError(f"its {count} slots along {axis} are in one place; give a pitch that is not 0")

    @property
    def slots(self) -> int:
        return math.prod(self.counts)

    def shift_of(self, slot: int) -> list[float]:
        """`x y z` from the first slot to this one, along the frame's axes."""
        shift, index = [0.0, 0.0, 0.0], slot - 1
        for axis, (count, pitch) in enumerate(zip(self.counts, self.pitch, strict=True)):
            index, place = divmod(index, count)
            shift[axis] = place * pitch
        return shift


_Lead = Annotated[float, Meta(ge=0, le=MAX_OUTPUT_LEAD)]


class OutputTable(Record, frozen=True):
    bit: Annotated[int, Meta(ge=0, lt=OUTPUT_BITS)]
    on_stop: Literal["keep", "off"] = "keep"
    controller_output: Annotated[int, Meta(ge=1, le=1024)] | None = None  # the n of OT#(n), in an exported job
    controller_cuts_off: bool = False  # its ladder does for an exported job what on_stop = "off" asks
    lead: _Lead = 0.0  # s before its place at which it is switched
    lead_off: _Lead | None = None  # if that is another time for switching it off

    def lead_of(self, on: bool) -> float:
        return self.lead if on or self.lead_off is None else self.lead_off


class JogTable(Record, frozen=True):
    max_distance: Positive = 50.0
    max_angle: Annotated[float, Meta(gt=0, le=90)] = 10.0
    speed: Positive = 50.0
    turn_speed: Positive = 10.0


class CommissioningTable(Record, frozen=True):
    """What the page may do. Unless they are stated, `motion` and `teaching` are allowed only on the simulator."""

    motion: bool | None = None
    teaching: bool | None = None
    lease: Annotated[float, Meta(ge=0.2, le=2)] = 0.5  # s


class RecoveryTable(Record, frozen=True):
    max_distance: Annotated[float, Meta(gt=0, le=1000)] = 20.0  # off the path
    max_angle: Annotated[float, Meta(gt=0, le=90)] = 2.0
    speed: Annotated[float, Meta(ge=1, le=100)] = 50.0  # % of the job's, on the way back


def require_distinct(table: str, key: str, entries: Mapping[str, Record]) -> None:
    owners: dict[int, str] = {}
    for name, entry in entries.items():
        if (value := getattr(entry, key)) is not None and owners.setdefault(value, name) != name:
            raise ValueError(f"{table} {owners[value]!r} and {name!r} both have {key} {value}; give each its own")


def look_up(what: str, name: str, known: Mapping[str, _Named]) -> _Named:
    if name in known:
        return known[name]
    if not known:
        raise MotionError(ErrorCode.UNKNOWN_NAME, f"unknown {what} {name[:80]!r}; the cell file has no {what}s")
    if len(known) <= LISTED_NAMES:
        raise MotionError(ErrorCode.UNKNOWN_NAME, unknown_name(what, name, known))
    # Weighing a name against thousands takes seconds, so only those that share the most letter pairs are weighed.
    pairs = set(pairwise(name[:80].lower()))
    alike = heapq.nsmallest(LISTED_NAMES, known, key=lambda other: len(pairs ^ set(pairwise(other.lower()))))
    problem = unknown_name(what, name[:80], alike)
    raise MotionError(ErrorCode.UNKNOWN_NAME, f"{problem} (the cell file has {len(known)} {what}s)")
