"""The shapes that a description gives its links, as pieces on the bodies of the chain, in m.

A mesh brings its fitted pieces. A box, cylinder or sphere is one piece. A link on a joint beside the chain, whose
position is unknown, fills all the room that it can reach.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.robot.links import (
    BoxGeometry,
    CylinderGeometry,
    Geometry,
    Link,
    MeshGeometry,
    SphereGeometry,
)
from motiond.models.robot.places import LinkPlace, mount_pose, origin_pose, travel_pose
from motiond.models.shapes import Capsule
from motiond.models.units import MM_PER_M

FINGER_REACH = 0.3  # m: a link behind more than two free joints is swept only if it stays this near the first

_SIDES = 32  # of the prism around a cylinder
_MAX_LEADERS = 4
_MAX_POSES = 81
_SAGITTA = 1e-3  # m by which a swept corner should stray from the chords between its poses


class Hull(NamedTuple):
    """All within `padding` of the convex hull of (m, 3) `corners`. A prism's are a lower and an upper one in turn."""

    corners: Floats
    padding: float
    is_prism: bool = False


class PlacedPiece(NamedTuple):
    """What lies both within `radius` of the line between (2, 3) `ends`, and in the hull if there is one."""

    ends: Floats
    radius: float
    hull: Hull | None = None

    def moved(self, pose: Floats) -> "PlacedPiece":
        hull = self.hull and self.hull._replace(corners=self.hull.corners @ pose[:3, :3].T + pose[:3, 3])
        return PlacedPiece(self.ends @ pose[:3, :3].T + pose[:3, 3], self.radius, hull)


def swept_pieces(place: LinkPlace, pieces: list[PlacedPiece]) -> list[PlacedPiece] | None:
    """Pieces of the link in the frame of its body, or None if the link could be almost anywhere."""
    if not place.mounts or not pieces:
        return [piece.moved(place.pose) for piece in pieces]
    if any(mount.free for mount in place.mounts):
        return None
    hulls = [piece.hull or Hull(piece.ends, piece.radius) for piece in pieces]
    travels = [mount.travel for mount in place.mounts if mount.travel]
    reach = max(np.linalg.norm(hull.corners, axis=1).max() for hull in hulls)
    reach += sum(math.hypot(*mount.origin.xyz) for mount in place.mounts[1:])
    reach += sum(max(abs(travel.first), abs(travel.last)) for travel in travels if travel.prismatic)
    leaders = list(dict.fromkeys(travel.leader for travel in travels))
    if len(leaders) > (_MAX_LEADERS if reach <= FINGER_REACH else 2):
        return None
    most_steps = round(_MAX_POSES ** (1 / len(leaders))) - 1
    shares, straying = [], 0.0
    for leader in leaders:
        turn, slide = (
            sum(abs(each.last - each.first) for each in travels if (each.leader, each.prismatic) == (leader, kind))
            for kind in (False, True)
        )
        # A curve strays from its chord by an eighth of its second derivative at most.
        sagitta = (turn**2 * reach + 2 * turn * slide) / 8
        steps = min(max(math.ceil(math.sqrt(sagitta / _SAGITTA)), 1), most_steps)
        shares.append(np.linspace(0, 1, steps + 1))
        straying += sagitta / steps**2
    poses = np.array([_pose_at(place, dict(zip(leaders, each, strict=True))) for each in product(*shares)])
    clouds = (hull.corners @ poses[:, :3, :3].transpose(0, 2, 1) + poses[:, None, :3, 3] for hull in hulls)
    swept = [Hull(cloud.reshape(-1, 3), hull.padding + straying) for cloud, hull in zip(clouds, hulls, strict=True)]
    return [PlacedPiece(*capsule_around(hull.corners, hull.padding), hull) for hull in swept]


def _pose_at(place: LinkPlace, shares: dict[str, float]) -> Floats:
    pose = place.pose
    for mount in place.mounts:
        pose = pose @ mount_pose(mount)
        if travel := mount.travel:
            pose = pose @ travel_pose(travel, travel.first + shares[travel.leader] * (travel.last - travel.first))
    return pose


def link_pieces(link: Link) -> list[PlacedPiece]:
    """In the link's own frame. Its meshes must have been fitted."""
    return [piece.moved(origin_pose(each.origin)) for each in link.collisions for piece in _pieces(each.geometry)]


def capsule_pieces(capsules: Sequence[Capsule]) -> list[PlacedPiece]:
    return [PlacedPiece(np.divide([each.start, each.end], MM_PER_M), each.radius / MM_PER_M) for each in capsules]


def capsule_around(centres: Floats, radii: Floats | float) -> tuple[Floats, float]:
    """The (2, 3) ends and the radius of a capsule that holds balls at (m, 3) centres, along their longest spread."""
    middle = (centres.min(axis=0) + centres.max(axis=0)) / 2
    axes = np.linalg.eigh((centres - middle).T @ (centres - middle))[1]
    local = (centres - middle) @ axes
    across = (local[:, :2].min(axis=0) + local[:, :2].max(axis=0)) / 2
    off_axis = np.linalg.norm(local[:, :2] - across, axis=1)
    radius = float((off_axis + radii).max())
    spare = np.sqrt(((radius - radii) ** 2 - off_axis**2).clip(0))  # how far beyond an end each centre may lie
    low, high = (local[:, 2] + spare).min(), (local[:, 2] - spare).max()
    heights = [low, high] if low < high else [(low + high) / 2] * 2
    return np.array([[*across, height] for height in heights]) @ axes.T + middle, radius + 1e-9


def _pieces(geometry: Geometry) -> list[PlacedPiece]:
    match geometry:
        case MeshGeometry():
            return [
                PlacedPiece(
                    np.array([piece.start, piece.end]),
                    piece.radius,
                    Hull(np.array(piece.hull), piece.padding) if piece.hull else None,
                )
                for piece in geometry.pieces
            ]
        case SphereGeometry():
            return [PlacedPiece(np.zeros((2, 3)), abs(geometry.radius))]
        case CylinderGeometry():
            angles, radius = np.arange(_SIDES) * 2 * np.pi / _SIDES, abs(geometry.radius)
            outline = np.column_stack([np.cos(angles), np.sin(angles)]) * radius / math.cos(math.pi / _SIDES)
            end = np.array([0.0, 0.0, geometry.length / 2])
            return [PlacedPiece(np.array([-end, end]), radius, _prism(outline, end[2]))]
        case BoxGeometry():
            half = np.abs(geometry.size) / 2
            end = half * np.eye(3)[half.argmax()]
            outline = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) * half[:2]
            return [PlacedPiece(np.array([-end, end]), math.hypot(*(half - end)), _prism(outline, half[2]))]


def _prism(outline: Floats, half_height: float) -> Hull:
    return Hull(np.array([(x, y, z) for x, y in outline for z in (-half_height, half_height)]), 0.0, is_prism=True)
