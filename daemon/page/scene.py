"""A cell as shapes to draw, in mm in the robot's base frame."""

import math

import numpy as np
from msgspec import Struct

from motiond.daemon.cell import Cell
from motiond.models.arrays import Floats
from motiond.models.robot import Robot
from motiond.models.units import MM_PER_M

Points = list[list[float]]


class Solid(Struct):
    """The convex hull of the points, grown by the radius."""

    name: str
    points: Points
    radius: float = 0.0
    keep_in: bool = False


class Figure(Struct):
    """The robot at one position."""

    skeleton: Points  # the base, each joint, the tip
    capsules: list[Solid]


class Scene(Struct):
    """What stands still."""

    reach: float  # from the first point of the skeleton
    zones: list[Solid]


def scene(cell: Cell) -> Scene:
    robot, arm = cell.robot, _first_arm_joint(cell.robot)
    links = np.linalg.norm(robot.chain.frames[arm:, :, 3], axis=1).sum()
    slides = np.maximum(-robot.lower, robot.upper)[arm:][robot.prismatic[arm:]].sum()
    return Scene(float(links + slides) * MM_PER_M, [])


def figure(cell: Cell, joints: Floats) -> Figure:
    return Figure(_points(_origins(cell.robot, joints)[_first_arm_joint(cell.robot) :]), [])


def _origins(robot: Robot, joints: Floats) -> Floats:
    pose, origins = np.eye(4), [np.zeros(3)]
    for frame, slides, value in zip(robot.chain.frames, robot.prismatic, joints, strict=False):
        cos, sin, slide = (1.0, 0.0, value) if slides else (math.cos(value), math.sin(value), 0.0)
        pose[:3] = pose[:3, :3] @ frame + np.pad(pose[:3, 3:], ((0, 0), (3, 0)))
        pose = pose @ np.array([[cos, -sin, 0, 0], [sin, cos, 0, 0], [0, 0, 1, slide], [0, 0, 0, 1]])
        origins.append(pose[:3, 3].copy())
    return np.array([*origins, robot.fk(joints)[:3, 3]])


def _first_arm_joint(robot: Robot) -> int:
    return 3 if robot.tracks else 0


def _points(metres: Floats) -> Points:
    return list((metres * MM_PER_M).round(1).tolist())
