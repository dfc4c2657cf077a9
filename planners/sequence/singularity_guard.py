"""A small step of the tool must not become a large motion of a joint, as it would near a singularity."""

import math

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot
from motiond.models.trajectory import JointState, Trajectory
from motiond.models.units import DEGREES_PER_RAD, MM_PER_M, joint_scale, joint_unit
from motiond.planners.cartesian.curve import ToolCurve
from motiond.planners.polynomials.piecewise import knot_values
from motiond.planners.sequence.moves import JointMove, JointTarget, PoseTarget, StepSize
from motiond.planners.sequence.notes import Note

MAX_GAIN = 3.0  # a joint may go this many times as far as a step, and this many times as fast as the jog speeds

_JOG_ALLOWANCE, _MOVE_ALLOWANCE = math.radians(5), math.radians(20)  # that a joint may go besides
_M_PER_RAD = 0.005 * DEGREES_PER_RAD  # to compare slides with turns, 5 mm count as one degree
_SMALL_DISTANCE, _SMALL_ANGLE = 0.050001, math.radians(10.001)  # m and rad, with some to spare for rounding
_MAX_SMALL_STATION = 0.1  # m; a longer curve is no small step


def check_jog(robot: Robot, step: StepSize, motion: Trajectory, remedy: str) -> None:
    """Refuse a jog of any size in which a joint goes too far."""
    _refuse_excess(robot, step, _travel(robot, motion), _JOG_ALLOWANCE, remedy)


def check_path(robot: Robot, curve: ToolCurve, path: Trajectory) -> None:
    """Refuse a short tool path in which a joint goes too far."""
    if curve.knots[-1] > _MAX_SMALL_STATION:
        return
    chords = np.diff(knot_values(curve.spline), axis=0)
    distance, half_angle = (np.linalg.norm(part, axis=1).sum() for part in (chords[:, :3], chords[:, 3:]))
    if distance <= _SMALL_DISTANCE and 2 * half_angle <= _SMALL_ANGLE:
        remedy = "the robot is near a singularity, so move the path aside, or make a joint move to joints"
        _refuse_excess(robot, StepSize(distance, 2 * half_angle), _travel(robot, path), _MOVE_ALLOWANCE, remedy)


def check_joint_move(move: JointMove, motion: Trajectory, start: JointState) -> list[Note]:
    """Refuse a joint move to a nearby pose in which a joint goes too far, unless the move chose its own joints.

    A joint that would pass its limit takes the other way round, as in any joint move. Returns a note for each.
    """
    tip, target = move.tool.tip, move.target
    if isinstance(target, JointTarget) or move.via or target.near is not None or target.configuration != "keep":
        return []
    step = small_step_to(target, tip.fk(start.position))
    if step is None:
        return []
    # The way that it takes to brake is not the target's doing.
    travel = np.abs(motion.end - start.position) if start.moving else _travel(tip, motion)
    short_way = np.abs(travel - math.tau)
    unwinds = tip.periodic & (travel > math.pi) & (short_way <= _allowed_travel(tip, step, _MOVE_ALLOWANCE))
    remedy = 'if that is wanted, give joints, near or configuration = "any"'
    _refuse_excess(tip, step, np.where(unwinds, short_way, travel), _MOVE_ALLOWANCE, remedy)
    return [
        Note(
            move.number,
            f": joint {tip.joint_names[joint]} turns {travel[joint] * DEGREES_PER_RAD:.0f} deg, "
            "the long way round, to stay in its range",
        )
        for joint in np.flatnonzero(unwinds)
    ]


def small_step_to(target: PoseTarget, here: Floats) -> StepSize | None:
    """None if the step is not small."""
    distance = math.dist(here[:3, 3].tolist(), target.pose[:3, 3].tolist())
    if distance > _SMALL_DISTANCE:
        return None
    turn = here[:3, :3].T @ target.pose[:3, :3]
    cosine = {"position": 1.0, "axis": turn[2, 2], "pose": (turn.trace() - 1) / 2}[target.kind]
    angle = math.acos(min(max(cosine, -1.0), 1.0))
    return StepSize(distance, angle) if angle <= _SMALL_ANGLE else None


def _travel(robot: Robot, motion: Trajectory) -> Floats:
    """(n,) how far each joint gets from its start. Its farthest is at or close to a knot."""
    joints = knot_values(motion)[:, : robot.dof]
    travel: Floats = np.abs(joints - joints[0]).max(axis=0)
    return travel


def _allowed_travel(robot: Robot, step: StepSize, allowance: float) -> Floats:
    angle = allowance + MAX_GAIN * (step.angle + step.distance / _M_PER_RAD)
    return np.where(robot.prismatic, angle * _M_PER_RAD, angle)


def _refuse_excess(robot: Robot, step: StepSize, travel: Floats, allowance: float, remedy: str) -> None:
    allowed = _allowed_travel(robot, step, allowance)
    joints = np.flatnonzero(travel > allowed).tolist()
    if not joints:
        return
    scale, first = joint_scale(robot), joints[0]
    excesses = ", ".join(
        f"joint {robot.joint_names[joint]} by {travel[joint] * scale[joint]:.1f} {joint_unit(robot, joint)} "
        f"(at most {allowed[joint] * scale[joint]:.1f})"
        for joint in joints
    )
    sizes = (step.distance * MM_PER_M, "mm"), (step.angle * DEGREES_PER_RAD, "deg")
    size = " and ".join(f"{value:.4g} {unit}" for value, unit in sizes if value > 1e-3)
    raise MotionError(
        ErrorCode.OTHER_CONFIGURATION,
        f"a step of {size or 'almost nothing'} would move {excesses}; {remedy}",
        joint=robot.joint_names[first],
        value=float(travel[first]),
        bound=float(allowed[first]),
    )
