"""What moves in the live page's 3D view, in mm in the robot's base frame. The shapes are in `cell_drawing.py`."""

from typing import Any

import numpy as np
from msgspec import Struct

from motiond.daemon.graphics.scene import Points, skeleton_of
from motiond.models.arrays import Floats
from motiond.models.robot.model import Robot
from motiond.models.trajectory import TICK, Trajectory
from motiond.models.units import MM_PER_M

Pose = list[float]  # the upper three rows of its matrix

PATH_POINTS = 1000  # at most, since the event loop draws a running job's


class Posture(Struct):
    """The robot at one position."""

    bodies: list[Pose]  # as shapes number them; the last is the tip
    skeleton: Points  # the base, each joint, the tip


def drawn_poses(poses: Floats) -> list[Any]:
    """Of (..., 4, 4) poses in m."""
    rows = poses[..., :3, :].round(4)
    rows[..., 3] = (poses[..., :3, 3] * MM_PER_M).round(1)
    return list(rows.reshape(*poses.shape[:-2], 12).tolist())


def draw_posture(robot: Robot, joints: Floats) -> Posture:
    return Posture(drawn_poses(robot.frame_poses(joints)), skeleton_of(robot, joints))


def draw_path(robot: Robot, motion: Trajectory) -> list[Pose]:
    """The tip at even steps of time. The page puts a tool on it."""
    times = np.linspace(0.0, motion.duration, min(2 + int(motion.duration / TICK), PATH_POINTS))
    return drawn_poses(robot.fk(motion.sample(times)[0]))
