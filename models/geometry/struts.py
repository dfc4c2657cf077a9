"""Links beside the chain whose joints all follow the robot's own, such as a balancer's strut or a parallel rod."""

from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.robot.chain import z_onto
from motiond.models.robot.links import Mount, Travel
from motiond.models.robot.model import Robot
from motiond.models.robot.places import LinkPlace, mount_pose


class Hinge(NamedTuple):
    """A joint that carries a strut. It turns about, or slides along, the z axis of its frame.

    Attributes:
        pose: (4, 4) of that frame at a value of 0, in the frame of the hinge before or else of the chain's body.
        mounts: the way to it from the chain, which is the same for all the links that it carries.
    """

    pose: Floats
    travel: Travel
    mounts: tuple[Mount, ...]


def strut_hinges(robot: Robot, place: LinkPlace) -> tuple[tuple[Hinge, ...], Floats]:
    """The hinges from the chain outwards, and the link's (4, 4) pose in the last. Any other link has none."""
    hinges, pose = [], place.pose
    for count, mount in enumerate(place.mounts, 1):
        if mount.free or (mount.travel and mount.travel.leader not in robot.joint_names):
            return (), place.pose
        pose = pose @ mount_pose(mount)
        if mount.travel:
            along_z = z_onto(mount.travel.axis)
            hinges.append(Hinge(pose @ along_z, mount.travel, place.mounts[:count]))
            pose = along_z.T
    return tuple(hinges), pose


def hinge_reaches(robot: Robot, hinges: tuple[Hinge, ...], points: Floats) -> list[float]:
    """How far [m] from each hinge's origin (m, 3) points in the frame of the last hinge can be."""
    reach, reaches = float(np.linalg.norm(points, axis=1).max()), []
    for pose, travel, _ in reversed(hinges):
        if travel.prismatic:
            leader = robot.joint_names.index(travel.leader)
            reach += max(abs(travel.multiplier * end[leader] + travel.offset) for end in (robot.lower, robot.upper))
        reaches.append(reach)
        reach += float(np.linalg.norm(pose[:3, 3]))
    return reaches[::-1]
