"""Where each link of a description sits on the bodies of its chain."""

import math
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.robot.chain import Chain, merged_frames, z_onto
from motiond.models.robot.description import Description
from motiond.models.robot.links import Mount, Origin, Travel
from motiond.models.units import DEGREES_PER_RAD, pose_from_user


class LinkPlace(NamedTuple):
    """Attributes:
    body: the number of the chain's joints that move the link.
    pose: (4, 4) in that body's frame, of the link or of the last link before its `mounts`.
    mounts: those from the first joint beside the chain that moves it, if any does.
    """

    body: int
    pose: Floats
    mounts: tuple[Mount, ...] = ()


def link_places(description: Description, chain: Chain) -> dict[str, LinkPlace]:
    """The links of the chain from the base outwards, then those beside it."""
    joints, places = description.joints, {}
    for count, name in enumerate((description.base, *(joint.link for joint in joints))):
        to_link = merged_frames(joints[:count])
        body = len(to_link) - 1
        places[name] = LinkPlace(body, relative_pose(chain.frames[body], to_link[body]))
    for link in description.links:
        if mount := link.mount:
            body, pose, mounts = places[mount.on]
            moves = mounts or mount.travel or mount.free
            places[link.name] = (
                LinkPlace(body, pose, (*mounts, mount)) if moves else LinkPlace(body, pose @ mount_pose(mount))
            )
    return places


def link_bodies(description: Description) -> dict[str, int]:
    """The `body` of each link's place alone."""
    bodies, body = {description.base: 0}, 0
    for joint in description.joints:
        body += joint.kind != "fixed"
        bodies[joint.link] = body
    for link in description.links:
        if link.mount:
            bodies[link.name] = bodies[link.mount.on]
    return bodies


def body_lengths(description: Description) -> list[float]:
    """For each body, the length [m] of the chain's steps from its own joint to the next, or to the tip."""
    lengths = [0.0]
    for joint in description.joints:
        lengths[-1] += math.hypot(*joint.xyz)
        lengths += [0.0] * (joint.kind != "fixed")
    return lengths


def relative_pose(first: Floats, second: Floats) -> Floats:
    """The (4, 4) pose of one (3, 4) frame in another."""
    one, other = (np.vstack([frame, [0, 0, 0, 1]]) for frame in (first, second))
    return np.asarray(np.linalg.inv(one) @ other)


def origin_pose(origin: Origin) -> Floats:
    pose = pose_from_user([0.0, 0.0, 0.0, *np.multiply(origin.rpy, DEGREES_PER_RAD)])
    pose[:3, 3] = origin.xyz
    return pose


def mount_pose(mount: Mount) -> Floats:
    pose = origin_pose(mount.origin)
    return np.asarray(np.linalg.inv(pose) if mount.backwards else pose)


def travel_pose(travel: Travel, value: float) -> Floats:
    """The motion of a joint beside the chain that stands at `value`."""
    along_z = z_onto(travel.axis)
    step = Origin(xyz=(0.0, 0.0, value)) if travel.prismatic else Origin(rpy=(0.0, 0.0, value))
    return np.asarray(along_z @ origin_pose(step) @ along_z.T)
