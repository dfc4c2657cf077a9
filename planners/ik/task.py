"""What a solver does for every pose: its robot, target kind, tolerances and mode, as one record for the kernels.

A kernel that Python calls takes `tasks`, an array of one record, because Numba unpacks that much faster than several
arrays. Subkernels take the record itself.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import subkernel
from motiond.models.robot.chain import CHAIN_RECORD
from motiond.models.robot.description import MAX_JOINTS
from motiond.models.robot.model import Robot
from motiond.planners.ik.planar_arm import PLANAR_ARM
from motiond.planners.ik.sides import ANY_CONFIGURATION, SIDES
from motiond.planners.ik.wrist_arm import WRIST_ARM

Task = Any  # a record of type TASK
Tasks = NDArray[np.void]

TARGETS = ("pose", "position", "axis")
POSE, POSITION, AXIS = range(3)

KEEP_CONFIGURATION = 0  # in place of a mask of `sides`

MIN_TOLERANCE, MAX_TOLERANCE = 1e-14, 1e3  # below the first, rounding decides
MAX_VALUE = 1e6  # m or rad; beyond it a double no longer resolves the default tolerance

_ENDLESS_TURNS = 4  # of its slowest follower: the span of an endless joint whose turns all differ

TASK = np.dtype(
    [
        ("dof", np.int64),
        ("chain", CHAIN_RECORD),
        ("lower", np.float64, MAX_JOINTS),
        ("upper", np.float64, MAX_JOINTS),
        ("prismatic", np.uint8, MAX_JOINTS),  # Numba has no nested arrays of bool
        ("periodic", np.uint8, MAX_JOINTS),
        ("span", np.float64, MAX_JOINTS),  # the most of its range that is searched
        ("swings", np.bool_),  # q begins with the chain's first joint, which turns and has no follower
        ("spins", np.bool_),  # and likewise ends with its last
        ("locked", np.uint8, MAX_JOINTS),
        ("size", np.float64),  # m: the length of all links together
        ("target", np.int64),  # POSE, POSITION or AXIS
        ("tolerance", np.float64),  # m
        ("angle_tolerance", np.float64),  # rad
        ("nearest", np.bool_),  # seek the least joint travel, and not just the first solution
        ("refine", np.bool_),  # use damped least squares
        ("seed", np.uint64),
        ("configuration", np.int64),  # the mask of those allowed, or KEEP_CONFIGURATION
        ("sides", SIDES),  # zeros unless the closed form or the configurations are in use
        ("find_branches", np.int64),  # the address of the closed form's kernel for this kind of arm
        ("wrist_arm", WRIST_ARM),  # zeros unless the closed form uses it
        ("planar_arm", PLANAR_ARM),  # likewise
    ],
    align=True,
)


def make_task(
    robot: Robot,
    *,
    target: int = POSE,
    tolerance: float = 1e-10,
    angle_tolerance: float = 1e-10,
    nearest: bool = True,
    refine: bool = True,
    seed: int = 0,
    locked: Sequence[int] = (),
) -> Tasks:
    """Pack a robot and checked settings; every configuration is allowed."""
    tasks = np.zeros(1, TASK)
    task, dof = tasks[0], robot.dof
    tasks["chain"] = robot.chain_record
    task["dof"] = dof
    task["lower"][:dof], task["upper"][:dof], task["prismatic"][:dof] = robot.lower, robot.upper, robot.prismatic
    task["periodic"][:dof], task["span"][:dof] = robot.periodic, _spans(robot)
    task["swings"], task["spins"] = _turns_alone(robot, 0), _turns_alone(robot, -1)
    task["locked"][list(locked)] = True
    task["size"] = robot.chain.length or 1.0
    task["target"], task["tolerance"], task["angle_tolerance"] = target, tolerance, angle_tolerance
    task["nearest"], task["refine"], task["seed"] = nearest, refine, seed
    task["configuration"] = ANY_CONFIGURATION
    return tasks


def _spans(robot: Robot) -> Floats:
    """One full turn holds the nearest legal value of every angle, unless a mimic joint tells the turns apart."""
    spans, chain = np.where(robot.periodic, math.tau, math.inf), robot.chain
    for entry in np.flatnonzero(np.isinf(spans) & np.isinf(robot.upper)):
        ratios = np.abs(chain.multiplier[chain.source == entry])
        spans[entry] = _ENDLESS_TURNS * math.tau / ratios[ratios > 0].min(initial=1.0)
    return spans


def _turns_alone(robot: Robot, end: int) -> bool:
    """Whether the first (0) or last (-1) entry of q is the angle of the chain's joint at that end, and of no other."""
    chain, entry = robot.chain, end % robot.dof
    moved = [joint for joint, source in enumerate(chain.source.tolist()) if source == entry]
    return moved == [end % chain.joint_count] and chain.multiplier[end] == 1 and not chain.prismatic[end]


@subkernel
def negligible_step(task: Task) -> float:
    """[rad or m] by which a joint may be left unmoved, as that is only rounding."""
    return float(0.05 * min(task.tolerance / task.size, task.angle_tolerance))
