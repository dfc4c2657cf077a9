"""A robot's masses as the records that the kernel reads.

A branch is a serial chain with the moments of each body. The first is the robot's own chain. A link beside it that the
robot's joints move, such as a balancer or a parallel rod, gets a branch from the base to itself on which all the other
bodies are massless. The branches' torques add up, so the kernel needs no tree.
"""

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.chain import CHAIN_RECORD, Chain, z_onto
from motiond.models.robot.description import MAX_JOINTS, Description
from motiond.models.robot.dynamics.moments import link_moments, moved
from motiond.models.robot.dynamics_settings import GRAVITY
from motiond.models.robot.links import Mount, Travel
from motiond.models.robot.places import LinkPlace, link_places, mount_pose, travel_pose

Branches = NDArray[np.void]  # of BRANCH_RECORD

BRANCH_RECORD = np.dtype(
    [*((name, CHAIN_RECORD[name]) for name in Chain._fields), ("moments", np.float64, (MAX_JOINTS + 1, 4, 4))],
    align=True,
)


def build_branches(description: Description, chain: Chain) -> Branches:
    places, names = link_places(description, chain), [joint.name for joint in description.independent_joints]
    records: dict[tuple[object, ...], Branches] = {(): _record(chain)}
    for link in description.links:
        if link.inertial:
            place = places[link.name]
            branch, driven, pose = _branch_to(place, chain, names)
            if branch.joint_count > MAX_JOINTS:
                problem = f"more than {MAX_JOINTS} joints move link {link.name!r}; make some of them fixed"
                raise MotionError(ErrorCode.TOO_LARGE, problem)
            way, body = (driven, branch.joint_count) if driven else ((), place.body)
            if way not in records:
                records[way] = _record(branch)
            records[way]["moments"][0, body] += moved(link_moments(link.inertial), pose)
    return np.array([record[0] for record in records.values()], BRANCH_RECORD)


def default_gravity(description: Description, chain: Chain) -> Floats:
    """Down the z axis of the root link, or of the link nearest to it that is fixed to the base."""
    top = description.base
    for joint in description.joints:
        top = joint.link if joint.backwards else top
    for link in description.links:
        top = link.name if link.mount and link.mount.backwards and link.mount.on == top else top
    return np.asarray(-GRAVITY * (chain.frames[0] @ link_places(description, chain)[top].pose)[:, 2] + 0.0)


def _branch_to(place: LinkPlace, chain: Chain, names: list[str]) -> tuple[Chain, tuple[Mount, ...], Floats]:
    """The chain up to a link, its mounts up to the last that q moves, and its pose in the frame of its body."""
    branch, pose, driven = _first_joints(chain, place.body), place.pose, 0
    for count, mount in enumerate(place.mounts, 1):
        pose = pose @ mount_pose(mount)
        if not (travel := mount.travel):
            continue
        if (leader := travel.endless_leader or travel.leader) in names:
            along_z = z_onto(travel.axis)
            branch = _extended(branch.with_tip_offset(pose @ along_z), travel, names.index(leader))
            pose, driven = along_z.T, count
        else:  # such as a finger: it rests as near to its leader's zero as it can
            pose = pose @ travel_pose(travel, sorted((travel.first, travel.offset, travel.last))[1])
    return branch, place.mounts[:driven], pose


def _first_joints(chain: Chain, count: int) -> Chain:
    prismatic, source, multiplier, offset = chain[3:]
    per_joint = prismatic[:count], source[:count], multiplier[:count], offset[:count]
    return Chain(count, chain.dof, chain.frames[: count + 1], *per_joint)


def _extended(chain: Chain, travel: Travel, source: int) -> Chain:
    """With one more joint, along the z axis of its tip."""
    return Chain(
        chain.joint_count + 1,
        chain.dof,
        np.concatenate([chain.frames, np.eye(4)[None, :3]]),
        np.append(chain.prismatic, travel.prismatic),
        np.append(chain.source, np.uint8(source)),
        np.append(chain.multiplier, travel.multiplier),
        np.append(chain.offset, travel.offset),
    )


def _record(chain: Chain) -> Branches:
    record, fields = np.zeros(1, BRANCH_RECORD), chain.as_record()
    for name in Chain._fields:
        record[name] = fields[name]
    return record
