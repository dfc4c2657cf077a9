"""Motion with a joint outside its range. It may stay or come back, and never goes further out than it has stood."""

from collections.abc import Sequence

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import in_move
from motiond.models.robot.coupling import widened_to
from motiond.models.robot.model import Robot
from motiond.planners.sequence.moves import AnyMove, Dwell, JointJog
from motiond.planners.sequence.targets import within_ranges
from motiond.planners.verifier.joint_ranges import ROUNDING, first_outside, joint_limit_error

_ON_THE_LIMIT = 1e-3  # rad or m by which a joint that rests on its limit may read beyond it


def robot_for_returning_to(robot: Robot, start: Floats) -> Robot | None:
    """The robot with its ranges widened to a job's `start`, if a joint rested on its limit there and read beyond it."""
    return _widened(robot, start) if ROUNDING < _outside_by(robot, start) <= _ON_THE_LIMIT else None


def robot_for_jogging_back(robot: Robot, moves: Sequence[AnyMove], start: Floats) -> Robot | None:
    """The robot with its ranges widened to `start`, if that is outside them and nothing moves but by jogs of joints."""
    if _outside_by(robot, start) <= ROUNDING:
        return None
    if not all(isinstance(move, JointJog | Dwell) for move in moves):
        if too_far := first_outside(robot, start[None], start[None], start[None]):
            error = joint_limit_error(robot, *too_far[1:], "at the start")
            raise error.reworded(f"{error}; jog that joint back first")
        return None
    joints = start
    for move in moves:  # the wider ranges would let a later jog go out again
        if isinstance(move, JointJog):
            with in_move(move.number):
                joints = within_ranges(robot, joints + move.steps, joints)
    return _widened(robot, start)


def _outside_by(robot: Robot, joints: Floats) -> float:
    return float(np.maximum(robot.lower - joints, joints - robot.upper).max())


def _widened(robot: Robot, joints: Floats) -> Robot:
    return Robot(widened_to(robot.description, dict(zip(robot.joint_names, joints.tolist(), strict=True))))
