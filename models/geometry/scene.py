"""A robot's capsules and its cell's zones, resolved into one table of shapes in m."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.geometry.body import Hull, PlacedPiece, capsule_around, capsule_pieces, link_pieces, swept_pieces
from motiond.models.geometry.completeness import (
    is_obstacle,
    own_capsules,
    require_known,
    require_shapes,
    shaped_description,
)
from motiond.models.geometry.struts import Hinge, strut_hinges
from motiond.models.robot.chain import z_onto
from motiond.models.robot.description import Description
from motiond.models.robot.links import Mount
from motiond.models.robot.model import Robot
from motiond.models.robot.places import LinkPlace, link_places, relative_pose
from motiond.models.shapes import MAX_CAPSULES, Box, Capsule, CollisionTable, Plane, Zone
from motiond.models.units import MM_PER_M, pose_from_user
from motiond.models.wrong_units import FEW_METRES

_Pairs = set[frozenset[str]]  # of names

MAX_PIECES = 1024  # of all links together

# A shape that reaches no farther than this [m] from its centre, nor that from its origin, was typed in metres.
_TOO_SMALL = FEW_METRES / MM_PER_M


class Shape(NamedTuple):
    """A capsule is a cylinder of no width, padded by its radius."""

    name: str  # of the link, tool, part or zone
    kind: str  # "link", "tool", "part" or "obstacle" for a capsule, else "box", "cylinder" or "plane"
    body: int  # the number of joints that move it, as in `robot.chain`
    pose: Floats  # (4, 4) of its centre: a capsule's in the frame of its body, a zone's in the base frame
    half: tuple[float, float, float]  # half of its size; z is a cylinder's axis and a plane's normal
    padding: float  # a capsule's radius or a zone's margin
    keep_in: bool = False
    ignore: tuple[str, ...] = ()
    described: bool = False  # a piece of a link's shape in the description
    hull: Hull | None = None  # in the frame `pose`. Only what lies in both it and the capsule counts.
    hinges: tuple[Hinge, ...] = ()  # of a strut, whose `pose` is in the frame of the last

    @property
    def is_of_robot(self) -> bool:
        return self.kind in ("link", "tool", "part")

    @property
    def ends(self) -> Floats:
        """(2, 3) of the axis."""
        return self.pose[:3, 3] + np.outer([-self.half[2], self.half[2]], self.pose[:3, 2])

    @property
    def points(self) -> Floats:
        """(m, 3) the ends of the axis and the corners of the hull, in the same frame as `ends`."""
        if self.hull is None:
            return self.ends
        return np.vstack([self.ends, self.hull.corners @ self.pose[:3, :3].T + self.pose[:3, 3]])


class Scene(NamedTuple):
    """Capsules by link and tool, zones, the pairs of names that may touch, and those checked across a single joint.

    Among the capsules a strut fills all the room that it sweeps. `struts` has it again, as it really moves.
    """

    capsules: list[Shape]
    zones: list[Shape]
    allowed: _Pairs
    across_joints: _Pairs
    struts: Sequence[Shape]
    names: Sequence[str]  # of all links and tools, those without a shape too
    passable: tuple[Shape, ...] = ()  # zones that are not in force: watch zones, and those that are lifted
    only_parts: bool = False  # of its pairs, only those with a carried part are checked

    def lifting(self, names: Collection[str]) -> "Scene":
        """The scene in which exactly these zones are passable."""
        zones = sorted([*self.zones, *self.passable], key=lambda zone: zone.name in names)
        in_force = sum(zone.name not in names for zone in zones)
        return self._replace(zones=zones[:in_force], passable=tuple(zones[in_force:]))

    @property
    def checked(self) -> list[Shape]:
        """The capsules, with each strut in place of its sweep."""
        names = {strut.name for strut in self.struts}
        return [*(each for each in self.capsules if each.kind == "tool" or each.name not in names), *self.struts]

    @property
    def runs(self) -> list[range]:
        """The indices in `checked` of the pieces of each link of the description, and of every other capsule alone."""
        keys = [each.name if each.described else index for index, each in enumerate(self.checked)]
        firsts = [index for index, key in enumerate(keys) if not index or key != keys[index - 1]]
        return [range(*ends) for ends in pairwise([*firsts, len(keys)])]

    def on(self, robot: Robot, variant: Robot) -> "Scene":
        """This scene of `robot`, for a variant of it with a tool or with more virtual joints."""
        own, others = ([joint.name for joint in each.description.moving_joints] for each in (robot, variant))
        bodies = [*map(others.index, own), len(others)]  # each ends at the next joint
        to_tip = relative_pose(variant.chain.frames[-1], robot.chain.frames[-1])

        def moved(shape: Shape) -> Shape:
            if shape.body < len(own):
                return shape._replace(body=bodies[shape.body])
            if not shape.hinges:
                return shape._replace(body=bodies[-1], pose=to_tip @ shape.pose)
            first, *rest = shape.hinges
            return shape._replace(body=bodies[-1], hinges=(first._replace(pose=to_tip @ first.pose), *rest))

        return self._replace(capsules=list(map(moved, self.capsules)), struts=list(map(moved, self.struts)))

    def among(self, zones: Mapping[str, Zone], frames: Mapping[str, Floats]) -> "Scene":
        """This scene with these zones. Resolve every name, and refuse a zone that guards nothing."""
        placed = []
        for name, zone in zones.items():
            if zone.ignore:
                require_known(f"zones.{name}.ignore", "link or tool", zone.ignore, self.names)
            if not any(capsule.body and capsule.name not in zone.ignore for capsule in reversed(self.capsules)):
                raise _invalid(
                    f"zones.{name} applies to no capsule that moves; add [collision.capsules], or ignore less"
                )
            if zone.frame is not None:
                require_known(f"zones.{name}.frame", "frame", [zone.frame], frames)
            shape = _zone(name, zone)
            placed.append(shape if zone.frame is None else shape._replace(pose=frames[zone.frame] @ shape.pose))
        _require_finite(placed)
        return self._replace(zones=placed)


def robot_scene(robot: Robot, table: CollisionTable, tools: Mapping[str, Sequence[Capsule]], for_zones: bool) -> Scene:
    """The robot alone. If zones are to follow, refuse one with a part that could enter them unseen."""
    links = link_places(robot.description, robot.chain)
    require_known("collision.allow", "link or tool", (name for pair in table.allow for name in pair), links, tools)
    description = shaped_description(robot, table, for_zones)[0]
    own = own_capsules(description) or CollisionTable()
    stated = own.capsules | table.capsules
    if for_zones:
        require_shapes(description, table, "zones are checked against capsules")
    count = sum(map(len, (*stated.values(), *tools.values())))
    if count > MAX_CAPSULES:
        raise MotionError(ErrorCode.TOO_LARGE, f"links and tools have {count} capsules; give {MAX_CAPSULES} at most")
    records, capsules, struts = {link.name: link for link in description.links}, [], []
    for name, place in links.items():
        kind = "obstacle" if name in records and is_obstacle(records[name], place) else "link"
        described = name in records and name not in stated
        pieces = link_pieces(records[name]) if described else _stated_pieces(name, kind, stated.get(name, ()))
        capsules += _placed_shapes(name, kind, place, pieces, described)
        hinges, pose = strut_hinges(robot, place)
        if hinges:
            shapes = (_shape(name, "link", place.body, piece.moved(pose)) for piece in pieces)
            struts += [shape._replace(described=described, hinges=hinges) for shape in shapes]
    if len(capsules) > MAX_PIECES:
        problem = f"the links of {robot.name} have {len(capsules)} shapes; simplify them to {MAX_PIECES} at most"
        raise MotionError(ErrorCode.TOO_LARGE, problem)
    for name, members in tools.items():
        capsules += _placed_shapes(name, "tool", links[description.tip], _stated_pieces(name, "tool", members), False)
    _require_finite(capsules)
    allowed = {frozenset(pair) for pair in (*own.allow, *table.allow, *description.may_touch)}
    return Scene(capsules, [], allowed, _across_joints(description, capsules), struts, [*links, *tools])


def part_shapes(robot: Robot, name: str, capsules: Sequence[Capsule], tool: Floats) -> list[Shape]:
    """Of a part whose capsules count from a tool's centre point, which is at the (4, 4) pose `tool` from the tip."""
    pieces = [piece.moved(tool) for piece in _stated_pieces(name, "part", capsules)]
    return _placed_shapes(
        name, "part", link_places(robot.description, robot.chain)[robot.description.tip], pieces, False
    )


def enclosing_capsule(pieces: Sequence[Shape]) -> Shape:
    """One capsule around the capsules of a link."""
    radii = np.repeat([piece.padding for piece in pieces], 2)
    ends, radius = capsule_around(np.vstack([piece.ends for piece in pieces]), radii)
    pose, half = _segment_pose(*ends)
    return pieces[0]._replace(pose=pose, half=(0.0, 0.0, half), padding=radius, hull=None)


def _stated_pieces(name: str, kind: str, capsules: Sequence[Capsule]) -> list[PlacedPiece]:
    pieces = capsule_pieces(capsules)
    for capsule, piece in zip(capsules, pieces, strict=True):
        if not (np.isfinite(piece.ends).all() and 0 <= piece.radius < np.inf):
            raise _not_finite(kind, name)
        if 0 < capsule.radius < 1:
            _refuse_metres(f"a capsule of {kind} {name!r}", *_segment_pose(*piece.ends))
    return pieces


def _placed_shapes(name: str, kind: str, place: LinkPlace, pieces: list[PlacedPiece], described: bool) -> list[Shape]:
    if (placed := swept_pieces(place, pieces)) is None and not described:
        raise _invalid(f"collision.capsules: too many joints beside the chain move {name!r}; guard it with a zone")
    return [_shape(name, kind, place.body, piece)._replace(described=described) for piece in placed or ()]


def _shape(name: str, kind: str, body: int, piece: PlacedPiece) -> Shape:
    pose, half = _segment_pose(*piece.ends)
    hull = piece.hull and piece.hull._replace(corners=(piece.hull.corners - pose[:3, 3]) @ pose[:3, :3])
    return Shape(name, kind, body, pose, (0.0, 0.0, half), piece.radius, hull=hull)


def _across_joints(description: Description, capsules: Sequence[Shape]) -> _Pairs:
    """Of the links on the two sides of a joint, those that the joint does not itself connect.

    Capsules that were typed in overlap their neighbours at will, so they are checked only against obstacles. So does
    a second, coarser shape that is fixed to a link with no offset.
    """
    connected = set(map(frozenset, pairwise([description.base, *(joint.link for joint in description.joints)])))
    parts = {(each.name, each.kind): each for each in capsules}.values()
    flush = {Mount(each.name) for each in parts}
    doubles = {link.name for link in description.links if link.mount in flush}
    exact = {each.name for each in parts if each.described} - doubles
    return {
        frozenset((outer.name, inner.name))
        for outer, inner in product(parts, repeat=2)
        if outer.body == inner.body + 1 and (inner.kind == "obstacle" or {outer.name, inner.name} <= exact)
    } - connected


def _zone(name: str, zone: Zone) -> Shape:
    if isinstance(zone, Box):
        x, y, z = (size / MM_PER_M / 2 for size in zone.size)
        kind, pose, half = "box", pose_from_user([*zone.center, *zone.rotation]), (x, y, z)
    elif isinstance(zone, Plane):
        kind, pose, half = "plane", pose_from_user([*zone.point, 0, 0, 0]) @ z_onto(zone.normal), (0.0, 0.0, 0.0)
    else:
        pose, length = _segment_pose(*np.divide([zone.start, zone.end], MM_PER_M))
        kind, half = "cylinder", (zone.radius / MM_PER_M, zone.radius / MM_PER_M, length)
    if kind != "plane":
        _refuse_metres(f"zones.{name}", pose, max(half))
    keep_in = zone.keep == "in"
    return Shape(name, kind, 0, pose, half, zone.margin / MM_PER_M, keep_in, zone.ignore)


def _refuse_metres(what: str, pose: Floats, half_size: float) -> None:
    """A shape a thousand times too small would let the robot through, with no sign of it."""
    if half_size < _TOO_SMALL and np.abs(pose[:3, 3]).max() < _TOO_SMALL:
        raise _invalid(f"{what} is in mm, and its numbers look like metres")


def _segment_pose(start: Floats, end: Floats) -> tuple[Floats, float]:
    """A pose midway between two points with its z along them, and half their distance."""
    x, y, z = ((end - start) / 2).tolist()
    half = math.sqrt(x * x + y * y + z * z)
    pose = z_onto((x, y, z)) if 1e-12 < half < math.inf else np.eye(4)
    pose[:3, 3] = (start + end) / 2
    return pose, half


def _require_finite(shapes: Sequence[Shape]) -> None:
    """Records that were made in Python have not been through `parse`."""
    poses = np.isfinite(np.reshape([shape.pose for shape in shapes], (-1, 16))).all(axis=1).tolist()
    for shape, is_finite in zip(shapes, poses, strict=True):
        if not (is_finite and min(*shape.half, shape.padding) >= 0 and math.isfinite(sum(shape.half, shape.padding))):
            raise _not_finite(shape.kind, shape.name)


def _not_finite(kind: str, name: str) -> MotionError:
    return _invalid(f"{kind} {name!r} needs finite coordinates, and sizes of 0 or more")


def _invalid(message: str) -> MotionError:
    return MotionError(ErrorCode.INVALID_CELL, message)
