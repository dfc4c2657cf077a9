"""What a chain's joints can do to its tool: which directions they lack, and which joints are to spare."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.robot.model import Robot

# An arm that lacks axes meets hardly any rounded pose. One that it misses by no more than this counts as met.
# Rounding to 0.1 mm and 0.1 degrees moves a pose by up to 0.087 mm and 0.15 degrees.
ROUNDING_DISTANCE, ROUNDING_ANGLE = 1.5e-4, math.radians(0.25)

_SAMPLES = 12
_DIFFERENCE_STEP = 1e-6  # rad or m
_MIN_SINGULAR_VALUE = 5e-3  # less comes of constants such as 3.14, and is no freedom
_PARALLEL = 0.999  # the cosine between two axes


class Freedom(NamedTuple):
    """Of a robot with some joints locked, away from singularities.

    Attributes:
        free: (n,) True for each joint that is not locked.
        rank: in how many of a pose's six directions those joints move the tool.
        spare: the free joints without which the rank is the same.
        size: [m] of all links together.
        rounds: it lacks axes, so it takes poses within the rounding.
        follows: along a path, the orientation gives way about the axes that it lacks.
        spin_follows: it can point the tool's z axis anywhere, and the turn about that axis is all that gives way.
        plain: it has tracks, or six joints for six directions, so that nothing is rounded, follows or is spare.
    """

    free: NDArray[np.bool_]
    rank: int
    spare: tuple[int, ...]
    size: float
    rounds: bool = False
    follows: bool = False
    spin_follows: bool = False
    plain: bool = False


@functools.lru_cache(maxsize=64)
def freedom_of(robot: Robot, locked: tuple[str, ...] = ()) -> Freedom:
    """A lock on a turning joint never makes an axis follow: whoever locks one expects the others to keep the pose."""
    free = np.array([name not in locked for name in robot.joint_names])
    size = robot.chain.length or 1.0
    if robot.tracks:
        return Freedom(free, 6, (), size, plain=True)
    jacobians = _jacobians(robot, _sample_joints(robot), size)
    rank = _rank(jacobians[:, :, free])
    if robot.dof == 6 and (_rank(jacobians) if locked else rank) == 6:
        return Freedom(free, rank, (), size, plain=True)
    follows = rank < 6 and rank == _rank(jacobians[:, :, free | ~robot.prismatic])
    spin_follows = follows and rank == 5 and _has_no_roll(jacobians[0][:, free], robot.fk(_sample_joints(robot)[0]))
    return Freedom(free, rank, _spare_joints(robot, jacobians, free, rank), size, rank < 6, follows, spin_follows)


def is_singular(robot: Robot, freedom: Freedom, joints: Floats) -> bool:
    """Whether at these (n,) joints the tool has lost a direction that it has elsewhere."""
    return _rank(_jacobians(robot, joints[None], freedom.size)[:, :, freedom.free]) < freedom.rank


def nearest_turns(robot: Robot, joints: Floats, present: Floats) -> Floats:
    """(n,) `joints`, with each endless one at its turn that is nearest to `present`."""
    endless = robot.periodic & np.isinf(robot.lower) & np.isinf(robot.upper)
    turned: Floats = joints + endless * math.tau * np.rint((present - joints) / math.tau)
    return turned


def _sample_joints(robot: Robot) -> Floats:
    """(m, n) spread evenly around home, by multiples of irrational numbers."""
    shares = np.outer(np.arange(1, _SAMPLES + 1), np.exp(np.arange(1, robot.dof + 1) / 7)) % 1
    radius = np.where(robot.prismatic, 0.5, 2.0)
    lower, upper = np.maximum(robot.lower, robot.home - radius), np.minimum(robot.upper, robot.home + radius)
    joints: Floats = lower + shares * (upper - lower)
    return joints


def _jacobians(robot: Robot, joints: Floats, size: float) -> Floats:
    """(m, 6, n) with lengths in units of `size`. By differences, so that no robot compiles a kernel for this."""
    poses = robot.fk(joints[:, None] + _DIFFERENCE_STEP * np.eye(robot.dof + 1, robot.dof, -1))
    here, moved = poses[:, :1, :3], poses[:, 1:, :3]
    turns = moved[..., :3] @ here[..., :3].swapaxes(2, 3)
    linear = (moved[..., 3] - here[..., 3]) / np.where(robot.prismatic, 1.0, size)[:, None]
    return np.concatenate([linear, turns[..., [2, 0, 1], [1, 2, 0]]], axis=2).swapaxes(1, 2) / _DIFFERENCE_STEP


def _rank(jacobians: Floats) -> int:
    return int((np.linalg.svd(jacobians, compute_uv=False) > _MIN_SINGULAR_VALUE).sum(axis=1).max())


def _has_no_roll(jacobian: Floats, pose: Floats) -> bool:
    """Of five axes. A wrist that pitches about the elbow's axis ends in a roll, however its tip's frame is turned."""
    elbow, wrist, last = jacobian[3:, -3:].T
    return bool(abs(last @ pose[:3, 2]) < _PARALLEL and abs(elbow @ wrist) < _PARALLEL)


def _spare_joints(robot: Robot, jacobians: Floats, free: NDArray[np.bool_], rank: int) -> tuple[int, ...]:
    """Slides first, then a turntable under the arm, then the joint that the others can best do without.

    The choice does not depend on where the robot stands, so the way back holds the same joints as the way there.
    """
    working, spare = np.flatnonzero(free).tolist(), list[int]()

    def others(joint: int) -> Floats:
        return jacobians[:, :, [other for other in working if other != joint]]

    def merit(joint: int) -> tuple[bool, bool, float]:
        if robot.prismatic[joint]:
            return True, True, -joint
        axes = jacobians[0, 3:]
        is_turntable = joint == working[0] and rank == 6 and abs(axes[:, joint] @ axes[:, working[1]]) > _PARALLEL
        volumes = np.linalg.svd(others(joint), compute_uv=False)[:, :rank].prod(axis=1)
        is_upper_arm_roll = len(working) == 7 and joint == working[2]  # about as good as the forearm's, and the custom
        return False, bool(is_turntable), float(volumes.mean()) * (2 if is_upper_arm_roll else 1)

    while len(working) > rank:
        dispensable = [joint for joint in working if _rank(others(joint)) >= rank]
        if not dispensable:
            break
        spare.append(max(dispensable, key=merit))
        working.remove(spare[-1])
    return tuple(spare)
