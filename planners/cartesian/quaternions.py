"""Quaternions as w x y z, singly or in rows. Their sign counts: q and -q are a full turn apart."""

import math

import numpy as np

from motiond.models.arrays import Floats, as_floats
from motiond.models.kernels.jit import kernel

IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])


def to_matrices(quaternions: Floats) -> Floats:
    """(m, 3, 3) rotations from (m, 4) quaternions of any length."""
    matrices = np.empty((len(quaternions), 3, 3))
    _fill_matrices(as_floats(quaternions, "quaternions"), matrices)
    return matrices


@kernel
def _fill_matrices(quaternions: Floats, matrices: Floats) -> None:
    for index in range(len(quaternions)):
        q, m = quaternions[index], matrices[index]
        w, x, y, z = q[0], q[1], q[2], q[3]
        s = 2 / (w * w + x * x + y * y + z * z)
        m[0, 0], m[0, 1], m[0, 2] = 1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)
        m[1, 0], m[1, 1], m[1, 2] = s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)
        m[2, 0], m[2, 1], m[2, 2] = s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)


def from_matrices(matrices: Floats) -> Floats:
    """(m, 4) unit quaternions from (m, 3, 3) rotations, each with the sign that is nearer to the one before."""
    found = np.empty((len(matrices), 4))
    _fill_from_matrices(as_floats(matrices, "matrices"), found)
    return found


@kernel
def _fill_from_matrices(matrices: Floats, found: Floats) -> None:
    for index in range(len(matrices)):
        m = matrices[index]
        xx, yy, zz = m[0, 0], m[1, 1], m[2, 2]
        wx, wy, wz = m[2, 1] - m[1, 2], m[0, 2] - m[2, 0], m[1, 0] - m[0, 1]
        xy, xz, yz = m[0, 1] + m[1, 0], m[0, 2] + m[2, 0], m[1, 2] + m[2, 1]
        products = (  # four times the quaternion's outer product; its largest row is the most exact
            (1 + xx + yy + zz, wx, wy, wz),
            (wx, 1 + xx - yy - zz, xy, xz),
            (wy, xy, 1 - xx + yy - zz, yz),
            (wz, xz, yz, 1 - xx - yy + zz),
        )
        largest = 0
        for row in range(1, 4):
            if products[row][row] > products[largest][largest]:
                largest = row
        squares = agreement = 0.0
        for column in range(4):
            squares += products[largest][column] ** 2
            agreement += products[largest][column] * found[index - 1, column] if index else 0.0
        length = -math.sqrt(squares) if agreement < 0 else math.sqrt(squares)
        for column in range(4):
            found[index, column] = products[largest][column] / length


def angle_between(first: Floats, last: Floats) -> float:
    """[rad] of the rotation between two unit quaternions, up to a full turn."""
    a, b = first.tolist(), last.tolist()
    return 4 * math.atan2(math.dist(a, b), math.dist(a, [-value for value in b]))


def slerp(first: Floats, last: Floats, shares: Floats | float) -> Floats:
    """Spherical linear interpolation: (4,) at one share of the way, or (m, 4) at (m, 1) shares."""
    half = angle_between(first, last) / 2
    if half <= 1e-9:
        return first + shares * (last - first)
    between: Floats = (np.sin((1 - shares) * half) * first + np.sin(shares * half) * last) / math.sin(half)
    return between


def conjugate(quaternion: Floats) -> Floats:
    return quaternion * [1, -1, -1, -1]


def multiply(a: Floats, b: Floats) -> Floats:
    """The Hamilton product of (4,) or (m, 4) quaternions."""
    real = a[..., :1] * b[..., :1] - (a[..., 1:] * b[..., 1:]).sum(axis=-1, keepdims=True)
    return np.hstack([real, a[..., :1] * b[..., 1:] + b[..., :1] * a[..., 1:] + np.cross(a[..., 1:], b[..., 1:])])


def angular_velocities(quaternions: Floats, derivatives: Floats) -> Floats:
    """(m, 3) in the fixed frame, from (m, 4) quaternions of any length and their derivatives."""
    q, dq = quaternions, derivatives
    half = q[:, :1] * dq[:, 1:] - dq[:, :1] * q[:, 1:] + np.cross(q[:, 1:], dq[:, 1:])
    velocities: Floats = 2 * half / (q**2).sum(axis=1, keepdims=True)
    return velocities
