"""The check of a pose that a public function is given."""

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arrays import Floats, as_finite
from motiond.models.errors import ErrorCode, MotionError

MAX_SKEW = 1e-5  # how far a pose's R'R may be from the identity: enough for single precision or six decimals
_NEGLIGIBLE_SKEW = 1e-13  # what products of doubles leave


def as_pose(values: ArrayLike, name: str) -> Floats:
    """(4, 4) with a rounded rotation replaced by the nearest true one, since descent converges on no skewed chain."""
    pose = as_finite(values, name)
    if pose.shape == (4, 4):
        rotation = pose[:3, :3]
        skew = max(np.abs(rotation.T @ rotation - np.eye(3)).max(), np.abs(pose[3] - [0, 0, 0, 1]).max())
        if skew <= MAX_SKEW and np.linalg.det(rotation) > 0:
            return pose if skew <= _NEGLIGIBLE_SKEW else _nearest_rigid(pose)
    raise MotionError(ErrorCode.INVALID_REQUEST, f"{name} is no pose; pass a 4x4 matrix of a rotation and a position")


def _nearest_rigid(pose: Floats) -> Floats:
    left, _, right = np.linalg.svd(pose[:3, :3])
    rigid = np.eye(4)
    rigid[:3, :3], rigid[:3, 3] = left @ right, pose[:3, 3]
    return rigid
