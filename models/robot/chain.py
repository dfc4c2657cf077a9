"""A robot's kinematic chain as the arrays that kernels read.

Fixed joints are merged, and each frame is turned so that its joint turns about or slides along z. With Z(v) for that
motion, the tip's pose is F0 Z(v1) F1 Z(v2) ... Fk. Joint j has the value v = multiplier[j] * q[source[j]] + offset[j],
so a mimic joint is a joint of the chain without an entry of its own in q.

Body j is all that moves with the first j joints. Its frame is F0 Z(v1) F1 ... Fj: that of the next joint at zero, or
for the last body that of the tip.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.robot.description import MAX_JOINTS, Description, Joint
from motiond.models.robot.links import Vector3
from motiond.models.units import DEGREES_PER_RAD, pose_from_user

ChainRecord = NDArray[np.void]  # an array of one CHAIN_RECORD


class Chain(NamedTuple):
    """The k moving joints from the base to the tip. The arrays are C-ordered and shared; do not write to them."""

    joint_count: int  # k
    dof: int  # n, the entries of q
    frames: Floats  # (k + 1, 3, 4): F0 to Fk, each [R | p]
    prismatic: NDArray[np.bool_]  # (k,)
    source: NDArray[np.uint8]  # (k,): the entry of q that moves each joint
    multiplier: Floats  # (k,)
    offset: Floats  # (k,)

    @property
    def length(self) -> float:
        """[m] of all links together, from the first joint to the tip."""
        return float(np.linalg.norm(self.frames[1:, :, 3], axis=1).sum())

    def with_tip_offset(self, offset: Floats) -> "Chain":
        """The chain that ends at the pose `offset` (4, 4) in this one's tip frame."""
        frames = self.frames.copy()
        frames[-1] = frames[-1] @ offset
        return self._replace(frames=frames)

    def joint_values(self, q: Floats) -> Floats:
        """The values (..., k) of the chain's joints at `q` (..., n)."""
        return np.asarray(self.multiplier * q[..., self.source] + self.offset)

    def as_record(self) -> ChainRecord:
        record = np.zeros(1, CHAIN_RECORD)
        record["joint_count"], record["dof"] = self.joint_count, self.dof
        for name in self._fields[2:]:
            values = getattr(self, name)
            record[name][0, : len(values)] = values
        return record


# The same fields in one block of memory. Kernels read either form; this one is for those that take about a
# microsecond, since Numba would spend much of that on unpacking five arrays.
CHAIN_RECORD = np.dtype(
    [
        ("joint_count", np.int64),
        ("dof", np.int64),
        ("frames", np.float64, (MAX_JOINTS + 1, 3, 4)),
        ("prismatic", np.uint8, MAX_JOINTS),  # Numba has no nested arrays of bool
        ("source", np.uint8, MAX_JOINTS),
        ("multiplier", np.float64, MAX_JOINTS),
        ("offset", np.float64, MAX_JOINTS),
    ],
    align=True,
)


def build_chain(description: Description) -> Chain:
    """The chain from the description's base to its tip link, without its tool."""
    joints, names = description.moving_joints, [joint.name for joint in description.independent_joints]
    couplings = [description.coupling(joint) for joint in joints]
    return Chain(
        len(joints),
        len(names),
        merged_frames(description.joints),
        np.array([joint.kind == "prismatic" for joint in joints]),
        np.array([names.index(coupling.joint) for coupling in couplings], np.uint8),
        np.array([coupling.multiplier for coupling in couplings], np.float64),
        np.array([coupling.offset for coupling in couplings], np.float64),
    )


def merged_frames(joints: Sequence[Joint]) -> Floats:
    """F0 to Fk, (k + 1, 3, 4), of these joints."""
    frames, pending = [], np.eye(4)
    for joint in joints:
        origin = pose_from_user([0.0, 0.0, 0.0, *np.multiply(joint.rpy, DEGREES_PER_RAD)])
        origin[:3, 3] = joint.xyz
        pending = pending @ (np.linalg.inv(origin) if joint.backwards else origin)
        if joint.kind != "fixed":
            rotation = z_onto(joint.axis)
            frames.append(pending @ rotation)
            pending = rotation.T
    return np.array([frame[:3] for frame in (*frames, pending)])


def z_onto(axis: Vector3) -> Floats:
    """A (4, 4) rotation that takes z to `axis`; exact when that is a coordinate axis."""
    length = math.hypot(*axis) or math.nan  # plain floats, since a scene has many cylinders to place
    z = [float(entry) / length for entry in axis]
    least = min(range(3), key=lambda index: abs(z[index]))
    x = [(index == least) - entry * z[least] for index, entry in enumerate(z)]
    length = math.hypot(*x)
    (a, b, c), (u, v, w) = (entry / length for entry in x), z
    return np.array([[a, v * c - w * b, u, 0.0], [b, w * a - u * c, v, 0.0], [c, u * b - v * a, w, 0.0], [0, 0, 0, 1]])
