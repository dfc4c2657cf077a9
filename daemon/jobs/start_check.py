"""A job's `start_at`: where the robot must stand for it to run."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from motiond.daemon.cell.loading import Cell, per_joint
from motiond.daemon.jobs.job import Job, Move, StartAt
from motiond.daemon.jobs.joining import LeadMove
from motiond.daemon.jobs.lowering import lower, lower_joints
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError, prefixed
from motiond.models.units import format_joint_value, joints_from_user
from motiond.planners.sequence.moves import JointMove
from motiond.planners.sequence.robot_base import robot_base_of
from motiond.planners.sequence.targets import IkSolvers, Targets

DEFAULT_TOLERANCE = 1.0  # degrees or mm


def check_start(wanted: StartAt, cell: Cell, solvers: IkSolvers, joints: Floats, lead: Sequence[LeadMove]) -> None:
    """Refuse (n,) `joints` unless each is near where a joint move to the resolved `wanted` would end.

    A job that blends on from a `lead` starts at that one's last target instead.
    """
    robot = cell.robot
    if lead:
        if (target := lead[-1].job.moves[0].joints) is None:
            raise MotionError(
                ErrorCode.UNSUPPORTED, "the next job states start_at, which only a joint move is sure to meet"
            )
        joints = joints_from_user(robot, target)
    tolerance = _tolerance(wanted, cell)
    gaps = np.abs(start_joints(wanted, cell, solvers, joints) - joints)
    joint = int((gaps / tolerance.clip(1e-12)).argmax())
    if (gap := float(gaps[joint])) > (bound := float(tolerance[joint])) * (1 + 1e-9):
        name, place = robot.joint_names[joint], f"point {wanted.point!r}" if wanted.point else f"joints {wanted.joints}"
        off, allowed = (format_joint_value(robot, joint, value, digits=4) for value in (gap, bound))
        problem = f"the job must start at {place}, but joint {name} is {off} from there, and {allowed} is allowed"
        raise MotionError(ErrorCode.WRONG_START, problem, joint=name, value=gap, bound=bound)


def start_joints(wanted: StartAt, cell: Cell, solvers: IkSolvers, present: Floats) -> Floats:
    """(n,) the taught solution of a point's pose, or if it has none, the nearest to the `present` joints."""
    _tolerance(wanted, cell)
    if wanted.pose is None:
        return lower_joints(cell.robot, wanted.joints or [], "start_at")
    near = lower_joints(cell.robot, wanted.joints, "start_at") if wanted.joints else present
    lowered = lower(Job([Move(pose=wanted.pose, tool=wanted.tool)]), cell)
    (move,) = lowered.moves
    assert isinstance(move, JointMove)
    if not wanted.joints:
        move = replace(move, target=replace(move.target, configuration="any"))
    with prefixed("start_at"):
        targets = Targets(solvers, lowered.checker, seed=0)
        return robot_base_of(cell.robot, solvers.policy).waypoints(move, near, targets)[-1]


def _tolerance(wanted: StartAt, cell: Cell) -> Floats:
    """By default it is no tighter than a job ends."""
    robot = cell.robot
    if wanted.tolerance is None:
        settled = per_joint(robot, cell.driver.settle_tolerance, "settle_tolerance")
        return np.maximum(joints_from_user(robot, DEFAULT_TOLERANCE), 2 * settled)
    try:
        return per_joint(robot, wanted.tolerance, "start_at: tolerance")
    except MotionError as error:
        raise error.reworded(error.message, ErrorCode.INVALID_REQUEST) from None
