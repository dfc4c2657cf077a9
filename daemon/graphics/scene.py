"""A cell as shapes to draw, in mm in the robot's base frame."""

import math
from typing import Any

import numpy as np
from msgspec import Struct

from motiond.daemon.cell.loading import Cell
from motiond.models.arrays import Floats
from motiond.models.geometry.body import Hull
from motiond.models.geometry.scene import Shape
from motiond.models.robot.model import Robot
from motiond.models.shapes import NOTHING, Carried
from motiond.models.units import MM_PER_M

Points = list[list[float]]

_SHEET = 1.0  # mm: half the thickness with which a plane or a flat box is drawn
_SQUARE = [(-1.0, -1.0), (-1.0, 1.0), (1.0, 1.0), (1.0, -1.0)]
_CIRCLE = [(math.cos(step * math.pi / 12), math.sin(step * math.pi / 12)) for step in range(24)]


class Solid(Struct):
    """A capsule's two ends and radius, or a prism's corners, a lower and an upper one in turn."""

    name: str
    points: Points
    radius: float = 0.0
    keep_in: bool = False
    faint: bool = False  # the robot is seen through it
    obstacle: bool = False  # it stands beside the robot, in its description


class RobotDrawing(Struct):
    """The robot at one position."""

    skeleton: Points  # the base, each joint, the tip
    capsules: list[Solid]


class Scene(Struct):
    """What stands still."""

    reach: float  # of the tip, horizontally from the first point of the skeleton
    top: float
    zones: list[Solid]


def draw_scene(cell: Cell) -> Scene:
    robot, arm = cell.robot, _first_arm_joint(cell.robot)
    lower, upper = (np.nan_to_num(ends, posinf=np.pi, neginf=-np.pi) for ends in (robot.lower, robot.upper))
    positions = np.random.default_rng(0).uniform(lower, upper, (500, robot.dof))
    positions[:, :arm] = 0.0
    tips = robot.fk(positions)[:, :3, 3] * MM_PER_M
    reach = 1.1 * max(float(np.hypot(*tips.T[:2]).max()), 100.0)
    top = 1.1 * max(float(tips[:, 2].max()), reach / 3)
    scene = cell.collisions.scene
    zones = [_zone(zone, reach + top, zone.keep_in or zone.kind == "plane") for zone in scene.zones]
    return Scene(reach, top, zones + [_zone(zone, reach + top, faint=True) for zone in scene.passable])


def draw_robot(cell: Cell, joints: Floats, carried: Carried = NOTHING) -> RobotDrawing:
    bodies, checker = cell.robot.frame_poses(joints), cell.collisions.carrying(carried)
    capsules = [
        _prism(capsule, capsule.hull, bodies[capsule.body])
        if capsule.hull and capsule.hull.is_prism
        else Solid(capsule.name, points, capsule.padding * MM_PER_M, obstacle=capsule.kind == "obstacle")
        for capsule, points in zip(checker.scene.capsules, in_mm(checker.capsule_ends(joints)), strict=True)
    ]
    return RobotDrawing(skeleton_of(cell.robot, joints), capsules)


def skeleton_of(robot: Robot, joints: Floats) -> Points:
    return in_mm(_origins(robot, joints)[_first_arm_joint(robot) :])


def _prism(shape: Shape, hull: Hull, body: Floats) -> Solid:
    pose = body @ shape.pose
    return Solid(shape.name, in_mm(hull.corners @ pose[:3, :3].T + pose[:3, 3]), obstacle=shape.kind == "obstacle")


def _zone(zone: Shape, extent: float, faint: bool) -> Solid:
    return Solid(zone.name, zone_corners(zone, extent), keep_in=zone.keep_in, faint=faint)


def zone_corners(zone: Shape, extent: float) -> Points:
    """As a prism's. A plane is a square that reaches `extent` [mm] to each side."""
    axes, centre, half = zone.pose[:3, :3], zone.pose[:3, 3] * MM_PER_M, np.multiply(zone.half, MM_PER_M)
    if zone.kind == "plane":  # drawn where it passes the robot
        half, centre = np.array([extent, extent, 0.0]), axes[:, 2] * (axes[:, 2] @ centre)
    outline = _CIRCLE if zone.kind == "cylinder" else _SQUARE
    corners = np.array([(x, y, z) for x, y in outline for z in (-1, 1)]) * np.maximum(half, _SHEET)
    return list((corners @ axes.T + centre).round(1).tolist())


def _origins(robot: Robot, joints: Floats) -> Floats:
    """Of the base, of each joint's link and of the tip."""
    poses = robot.frame_poses(joints)
    slid = np.append(np.where(robot.chain.prismatic, robot.chain.joint_values(joints), 0.0), 0.0)
    return np.vstack([np.zeros(3), poses[:, :3, 3] + poses[:, :3, 2] * slid[:, None]])


def _first_arm_joint(robot: Robot) -> int:
    return 3 if robot.tracks else 0


def in_mm(metres: Floats) -> list[Any]:
    return list((metres * MM_PER_M).round(1).tolist())
