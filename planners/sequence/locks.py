"""Joints that a move holds still, and the refusals that they cause."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot
from motiond.models.trajectory import JointState
from motiond.models.units import format_joint_value
from motiond.planners.sequence.moves import AnyMove, BaseMove


def with_locked_at(robot: Robot, locked: tuple[str, ...], joints: Floats, present: Floats) -> Floats:
    """(n,) `joints`, with the locked ones where they are at `present`."""
    return np.where(np.isin(robot.joint_names, locked), present, joints) if locked else joints


def require_locks_kept(robot: Robot, move: BaseMove, start: Floats, wanted: Floats) -> None:
    """Refuse (n,) joints that a move names, if a locked one is elsewhere at its start."""
    for name in move.locked:
        joint = robot.joint_names.index(name)
        if wanted[joint] != start[joint]:
            here, there = (format_joint_value(robot, joint, joints[joint]) for joints in (start, wanted))
            raise MotionError(
                ErrorCode.INVALID_REQUEST,
                f"joint {name} is locked at {here}, and the move would take it to {there}; unlock it, or leave it",
                joint=name,
                value=float(wanted[joint]),
                bound=float(start[joint]),
            )


def require_locked_at_rest(robot: Robot, move: BaseMove, start: JointState) -> None:
    for name in move.locked:
        joint = robot.joint_names.index(name)
        if start.velocity[joint] or start.acceleration[joint]:
            problem = f"joint {name} is locked, but still moving; send the job once the robot stands"
            raise MotionError(ErrorCode.UNSUPPORTED, problem, joint=name).in_move(move.number)


def blamed_on_locks(
    error: MotionError, moves: Sequence[AnyMove], plan: Callable[[Sequence[AnyMove]], object]
) -> MotionError:
    """The refusal of the first of `moves`, saying so if `plan` succeeds without its locks."""
    locked = moves[0].locked
    if not locked or error.code is ErrorCode.INVALID_REQUEST:
        return error
    try:
        plan([replace(move, locked=()) if move.locked == locked else move for move in moves])
    except MotionError:
        return error
    cause = f"the lock on {', '.join(locked)} is the cause: without it the move can be planned"
    return error.reworded(f"{error}; {cause}", move=error.move)
