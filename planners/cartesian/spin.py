"""Poses for a tool that may spin: their positions and z axes as given, whatever spin they were written with."""

import numpy as np

from motiond.models.arrays import Floats
from motiond.planners.cartesian import quaternions

_OPPOSITE = 1e-12  # of 1 + the cosine between two axes


def untwisted(poses: Floats) -> Floats:
    """(m, 4, 4) with the first as it is, and each of the others tilted from the one before by the shortest turn."""
    found = poses.copy()
    for index in range(1, len(poses)):
        before, axis = found[index - 1, :3, :3], poses[index, :3, 2]
        found[index, :3, :3] = before if (axis == poses[index - 1, :3, 2]).all() else _tilted_to(before, axis)
    return found


def untwisted_arc(poses: Floats) -> Floats:
    """As `untwisted`, for an arc's (3, 4, 4) poses. A tool that leans toward the centre goes round with the arc."""
    start, via, end = poses[:, :3, 3]
    normal = np.cross(via - start, end - via)
    if not (size := np.linalg.norm(normal)):
        return poses
    normal /= size
    # The arc turns by twice the angle between its tangent and a chord, which is the angle inscribed on that chord.
    angles = 2 * np.array([_angle(start - end, via - end), _angle(via - start, end - via)])
    turned = [_rotation(np.cos(angle / 2), np.sin(angle / 2) * normal) @ poses[0, :3, :3] for angle in angles]
    axes = poses[1:, :3, 2]
    if np.abs(np.array(turned)[:, :, 2] - axes).max() >= np.abs(poses[0, :3, 2] - axes).max() / 2:
        return untwisted(poses)
    found = poses.copy()
    found[1:, :3, :3] = [_tilted_to(rotation, axis) for rotation, axis in zip(turned, axes, strict=True)]
    return found


def _tilted_to(rotation: Floats, axis: Floats) -> Floats:
    (x, y, z), (to_x, to_y, to_z) = rotation[:, 2].tolist(), axis.tolist()
    if (real := 1 + x * to_x + y * to_y + z * to_z) < _OPPOSITE:
        return rotation * [1.0, -1.0, -1.0]
    return _rotation(real, np.array([y * to_z - z * to_y, z * to_x - x * to_z, x * to_y - y * to_x])) @ rotation


def _rotation(real: float, imaginary: Floats) -> Floats:
    rotation: Floats = quaternions.to_matrices(np.append(real, imaginary)[None])[0]
    return rotation


def _angle(first: Floats, second: Floats) -> float:
    return float(np.arctan2(np.linalg.norm(np.cross(first, second)), first @ second))
