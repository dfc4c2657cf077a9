"""Denavit-Hartenberg tables as a cell file gives them, in mm and degrees. Importing this loads no NumPy."""

from typing import Annotated, Literal

import msgspec

from motiond.models.robot.description import MAX_JOINTS, Description, Joint
from motiond.models.schema import Positive, Record

_Finite = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]


class DhRow(Record, frozen=True):
    """One joint. Its value adds to `theta`, or to `d` for a slide; limits are in degrees, or mm for a slide.

    In a modified table `a` and `alpha` are those before the joint, a(i-1) and alpha(i-1).
    """

    name: str = ""  # default: j1, j2, ...
    kind: Literal["revolute", "continuous", "prismatic"] = "revolute"
    a: _Finite = 0.0
    alpha: _Finite = 0.0
    d: _Finite = 0.0
    theta: _Finite = 0.0
    reverse: bool = False  # the controller counts this joint the other way
    lower: _Finite | None = None
    upper: _Finite | None = None
    velocity: Positive | None = None

    def __post_init__(self) -> None:
        if self.kind == "continuous" and (self.lower, self.upper) != (None, None):
            raise ValueError("a continuous joint has no lower or upper; remove them or its kind")
        if self.kind != "continuous" and None in (self.lower, self.upper):
            raise ValueError('give lower and upper, or kind = "continuous" for a joint without end stops')


class DhTable(Record, frozen=True):
    """A Denavit-Hartenberg table, in mm and degrees.

    Attributes:
        convention: "standard" or "modified". It has no default, because the wrong one silently gives another robot.
        joints: a `DhRow` for each joint.
        flange: the pose `x y z rx ry rz` of the tip, in the last joint's frame.
    """

    convention: Literal["standard", "modified"]
    joints: Annotated[list[DhRow], msgspec.Meta(min_length=1, max_length=MAX_JOINTS)]
    flange: tuple[_Finite, _Finite, _Finite, _Finite, _Finite, _Finite] = (0, 0, 0, 0, 0, 0)


def describe_dh(table: DhTable, name: str = "dh") -> Description:
    """Turn a table into the description that `Robot` takes. Its links are base, link1, link2, ... and tool0."""
    from motiond.models.units import DEGREES_PER_RAD, MM_PER_M

    joints = []
    for number, row in enumerate(table.joints, 1):
        slides = row.kind == "prismatic"
        scale = MM_PER_M if slides else DEGREES_PER_RAD
        lower, upper, velocity = (None if x is None else x / scale for x in (row.lower, row.upper, row.velocity))
        along_z = Joint(
            row.name or f"j{number}",
            "prismatic" if slides else "revolute",
            f"link{number}",
            (0.0, 0.0, row.d / MM_PER_M),
            (0.0, 0.0, row.theta / DEGREES_PER_RAD),
            (0.0, 0.0, -1.0 if row.reverse else 1.0),
            lower,
            upper,
            velocity,
        )
        xyz, rpy = (row.a / MM_PER_M, 0.0, 0.0), (row.alpha / DEGREES_PER_RAD, 0.0, 0.0)
        along_x = Joint(f"normal{number}", "fixed", f"normal{number}", xyz, rpy)
        joints += [along_z, along_x] if table.convention == "standard" else [along_x, along_z]
    x, y, z = (length / MM_PER_M for length in table.flange[:3])
    rx, ry, rz = (angle / DEGREES_PER_RAD for angle in table.flange[3:])
    joints.append(Joint("flange", "fixed", "tool0", (x, y, z), (rx, ry, rz)))
    return Description(name, "base", tuple(joints)).with_default_tracks()
