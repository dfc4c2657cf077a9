"""What the live page's 3D view needs of a cell until the next reload, in mm."""

import numpy as np
from msgspec import Struct

from motiond.daemon.cell.loading import Cell
from motiond.daemon.graphics.motion_drawing import Pose, drawn_poses
from motiond.daemon.graphics.scene import Points, draw_scene, in_mm, zone_corners
from motiond.models.geometry.scene import Shape
from motiond.models.units import MM_PER_M, pose_from_user


class Piece(Struct):
    """A capsule's two ends and radius; or a prism's corners, a lower and an upper one in turn."""

    name: str
    kind: str  # link, tool, part or obstacle
    body: int  # of a posture, in whose frame the points are; a part's are in its tool's
    points: Points
    radius: float


class ZoneDrawing(Struct):
    name: str
    shape: str
    keep: str
    corners: Points  # as a prism's
    margin: float
    margin_corners: Points  # of the surface that the robot may come up to
    unless: str | None
    output: str | None


class CellDrawing(Struct):
    reach: float  # of the tip, horizontally from the arm's foot
    mobile: bool
    pieces: list[Piece]
    parts: list[Piece]
    tools: dict[str, Pose]  # from the tip
    zones: list[ZoneDrawing]
    frames: dict[str, Pose]


def draw_cell(cell: Cell) -> CellDrawing:
    file, scene, reach = cell.file, cell.collisions.scene, draw_scene(cell).reach
    parts = [
        Piece(name, "part", -1, [list(capsule.start), list(capsule.end)], capsule.radius)
        for name, part in file.parts.items()
        for capsule in part.capsules
    ]
    return CellDrawing(
        reach,
        cell.robot.tracks is not None,
        [_piece(shape) for shape in scene.capsules],
        parts,
        {name: drawn_poses(pose_from_user(tool.pose)) for name, tool in file.tools.items()},
        [_zone(cell, zone, reach) for zone in (*scene.zones, *scene.passable)],
        {name: drawn_poses(pose) for name, pose in cell.frames.poses.items()},
    )


def _piece(shape: Shape) -> Piece:
    if shape.hull and shape.hull.is_prism:
        return Piece(shape.name, shape.kind, shape.body, in_mm(shape.points[2:]), 0.0)
    return Piece(shape.name, shape.kind, shape.body, in_mm(shape.ends), shape.padding * MM_PER_M)


def _zone(cell: Cell, zone: Shape, extent: float) -> ZoneDrawing:
    table = cell.file.zones[zone.name]
    if zone.kind == "plane":
        shift = np.eye(4)
        shift[2, 3] = zone.padding
        bound = zone._replace(pose=zone.pose @ shift)
    else:
        x, y, z = (half + (-zone.padding if zone.keep_in else zone.padding) for half in zone.half)
        bound = zone._replace(half=(x, y, z))
    corners, margin_corners = zone_corners(zone, extent), zone_corners(bound, extent)
    return ZoneDrawing(
        zone.name, zone.kind, table.keep, corners, table.margin, margin_corners, table.unless, table.output
    )
