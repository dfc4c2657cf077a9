"""A rigid body's mass as one (4, 4) matrix of moments: the integral of p p' dm, with p = (x, y, z, 1).

The moments of two bodies in one frame add up, and a pose T takes them to another frame as T J T'.
"""

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.robot.links import Inertial, Origin
from motiond.models.robot.places import origin_pose

_UPPER = np.triu_indices(3)  # the order of URDF's six numbers


def moved(moments: Floats, pose: Floats) -> Floats:
    """In the frame in which their own has the (4, 4) `pose`."""
    return pose @ moments @ pose.T


def central_moments(mass: float, tensor: Floats) -> Floats:
    """About the centre of mass, from the (3, 3) inertia tensor there."""
    moments = np.diag([0.0, 0.0, 0.0, mass])
    moments[:3, :3] = np.trace(tensor) / 2 * np.eye(3) - tensor
    return moments


def inertia_tensor(inertial: Inertial) -> Floats:
    tensor = np.zeros((3, 3))
    tensor[_UPPER] = tensor.T[_UPPER] = inertial.inertia
    return tensor


def link_moments(inertial: Inertial) -> Floats:
    """In the link's frame."""
    return moved(central_moments(inertial.mass, inertia_tensor(inertial)), origin_pose(inertial.origin))


def split(moments: Floats) -> tuple[float, Floats, Floats]:
    """The mass, its (3,) centre, and the (3, 3) inertia tensor about that."""
    mass = float(moments[3, 3])
    center = moments[:3, 3] / (mass or 1.0)
    spread = moments[:3, :3] - mass * np.outer(center, center)
    return mass, center, np.trace(spread) * np.eye(3) - spread


def as_inertial(moments: Floats) -> Inertial:
    mass, center, tensor = split(moments)
    return Inertial(mass, tuple(tensor[_UPPER].tolist()), Origin(tuple(center.tolist())))
