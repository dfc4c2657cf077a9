"""A jog step as an ordinary move, from where the robot stands."""

import math

import numpy as np

from motiond.daemon.config.cell import Cell
from motiond.daemon.config.work_tables import JogTable, look_up
from motiond.daemon.jobs.job import Move
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import Trajectory
from motiond.models.units import POSE_NAMES, joints_from_user, joints_to_user, pose_from_user, pose_to_user
from motiond.planners.paths.hull import hull
from motiond.planners.paths.pieces import stretched


def jog_move(cell: Cell, move: Move, start: Floats) -> tuple[Move, float]:
    """The move, and for a line the share of it that may be covered in a second."""
    robot, bounds = cell.robot, cell.file.jog
    if move.along == "joints":
        for name in move.jog or ():
            if name.lower() in POSE_NAMES and name not in robot.joint_names:
                problem = f"unknown joint {name!r}; for the direction, jog {name.lower()!r} along the frame or the tool"
                raise MotionError(ErrorCode.UNKNOWN_NAME, problem)
        steps = _steps(move, "joint", robot.joint_names)
        _check(bounds, np.abs(steps[robot.prismatic]).max(initial=0), np.abs(steps[~robot.prismatic]).max(initial=0))
        return Move(joints=(joints_to_user(robot, start) + steps).tolist()), math.inf
    steps = _steps(move, "direction", list(POSE_NAMES))
    distance, angle = math.hypot(*steps[:3]), math.hypot(*steps[3:])
    _check(bounds, distance, angle)
    pose, step = cell.tip(move.tool).fk(start), pose_from_user(steps)
    axes = (pose if move.along == "tool" else pose_from_user(move.frame or [0.0] * 6))[:3, :3].copy()
    pose[:3, 3] += axes @ step[:3, 3]
    pose[:3, :3] = axes @ step[:3, :3] @ axes.T @ pose[:3, :3]
    line = Move(pose=pose_to_user(pose).tolist(), path="line", tool=move.tool, base="parked")
    return line, 1 / max(distance / bounds.speed, angle / bounds.turn_speed, 1e-9)


def at_jog_speed(cell: Cell, motion: Trajectory) -> Trajectory:
    """A joint move, slowed until no joint passes the jog speeds."""
    if not motion.duration:
        return motion
    robot, bounds = cell.robot, cell.file.jog
    lowest, _, highest, _ = hull(motion.knot_times, motion.coefficients, 2)
    allowed = joints_from_user(robot, np.where(robot.prismatic, bounds.speed, bounds.turn_speed))
    return stretched(motion, motion.duration * max(1.0, (np.maximum(-lowest[1], highest[1]) / allowed).max()))


def _steps(move: Move, what: str, names: list[str]) -> Floats:
    steps, indices = np.zeros(len(names)), {name: index for index, name in enumerate(names)}
    for name, step in (move.jog or {}).items():
        steps[look_up(what, name, indices)] = step
    return steps


def _check(bounds: JogTable, distance: float, angle: float) -> None:
    for size, key, unit in ((distance, "max_distance", "mm"), (angle, "max_angle", "deg")):
        if size > getattr(bounds, key) * (1 + 1e-6):
            raise MotionError(
                ErrorCode.TOO_LARGE,
                f"the jog step is {size:.6g} {unit}, and [jog] {key} allows {getattr(bounds, key):g}",
            )
