"""The one place where people's units (mm, degrees, `x y z rx ry rz`) meet Python's (m, rad, 4x4 matrices)."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motiond.models.arrays import Floats

MM_PER_M = 1000.0
DEGREES_PER_RAD = 180.0 / math.pi
POSE_NAMES = ("x", "y", "z", "rx", "ry", "rz")


class HasJoints(Protocol):
    """A robot, as far as units go."""

    prismatic: NDArray[np.bool_]  # (n,) True for a slide


def joint_scale(robot: HasJoints) -> Floats:
    """Degrees per rad or mm per m, for each joint."""
    return np.where(robot.prismatic, MM_PER_M, DEGREES_PER_RAD)


def joint_unit(robot: HasJoints, joint: int) -> str:
    return "mm" if robot.prismatic[joint] else "deg"


def format_joint_value(robot: HasJoints, joint: int, value: float, order: int = 0, digits: int = 9) -> str:
    """A position (order 0) or one of its derivatives, given in rad or m, as text in degrees or mm: "30 deg/s"."""
    per_time = ("", "/s", "/s²", "/s³")[order]
    return f"{value * joint_scale(robot)[joint] + 0.0:.{digits}g} {joint_unit(robot, joint)}{per_time}"


def joints_from_user(robot: HasJoints, values: ArrayLike) -> Floats:
    """Convert joints or their rates from degrees or mm to rad or m. Pass (..., n) values, or one for all joints."""
    return np.asarray(values, dtype=np.float64) / joint_scale(robot)


def joints_to_user(robot: HasJoints, values: ArrayLike) -> Floats:
    """Convert (..., n) joints or their rates from rad or m to degrees or mm."""
    return np.asarray(values, dtype=np.float64) * joint_scale(robot)


def pose_from_user(values: ArrayLike) -> Floats:
    """Convert (..., 6) poses, as `x y z rx ry rz` in mm and degrees, to (..., 4, 4) matrices with R = Rz Ry Rx."""
    numbers = np.asarray(values, dtype=np.float64)
    angles = numbers[..., 3:].T / DEGREES_PER_RAD  # moveaxis would take longer than all the rest
    if numbers.ndim == 1:  # plain floats take a third of the time
        first, second, third = _rotation_rows(np.sin(angles).tolist(), np.cos(angles).tolist())
        x, y, z = (length / MM_PER_M for length in numbers[:3].tolist())
        return np.array([[*first, x], [*second, y], [*third, z], [0.0, 0.0, 0.0, 1.0]])
    pose = np.zeros((*numbers.shape[:-1], 4, 4))
    pose[..., :3, :3] = np.array(_rotation_rows(np.sin(angles), np.cos(angles))).swapaxes(0, 1).T
    pose[..., :3, 3] = numbers[..., :3] / MM_PER_M
    pose[..., 3, 3] = 1.0
    return pose


def _rotation_rows(sines: Any, cosines: Any) -> list[list[Any]]:
    """Rz Ry Rx from the sines and cosines of rx, ry and rz, which may be floats or arrays."""
    (sx, sy, sz), (cx, cy, cz) = sines, cosines
    return [
        [cz * cy, cz * sy * sx - sz * cx, cz * sy * cx + sz * sx],
        [sz * cy, sz * sy * sx + cz * cx, sz * sy * cx - cz * sx],
        [-sy, cy * sx, cy * cx],
    ]


def pose_to_user(pose: Floats) -> Floats:
    """Convert (..., 4, 4) matrices to `x y z rx ry rz`. At ry = ±90, where rx and rz are not unique, rz is 0."""
    r = np.moveaxis(pose[..., :3, :3], (-2, -1), (0, 1))
    cy = np.hypot(r[0, 0], r[1, 0])
    rz = np.where(cy > 1e-12, np.arctan2(r[1, 0], r[0, 0]), 0.0)
    sz, cz = np.sin(rz), np.cos(rz)
    # Taking rx from the chosen rz keeps the pair consistent however close ry is to ±90.
    rx = np.arctan2(sz * r[0, 2] - cz * r[1, 2], cz * r[1, 1] - sz * r[0, 1])
    angles = np.stack([rx, np.arctan2(-r[2, 0], cy), rz], axis=-1) * DEGREES_PER_RAD
    angles[angles < -180 + 1e-9] += 360  # a tool that points down reads 180, not -180 by rounding
    return np.concatenate([pose[..., :3, 3] * MM_PER_M, angles], axis=-1) + 0.0
