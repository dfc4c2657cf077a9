"""Conversion of the input of inverse kinematics, and refusals that say what is wrong with it."""

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arrays import Floats, as_finite, as_floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.robot.model import Robot
from motiond.models.robot.poses import MAX_SKEW
from motiond.models.units import joint_scale, joint_unit
from motiond.planners.ik.task import MAX_VALUE, Task, Tasks


@subkernel
def well_formed(task: Task, pose: Floats, q_now: Floats) -> bool:
    """Whether `pose` is a rigid transform and `q_now` has a usable value for each joint. NaN fails every test."""
    if pose.shape[0] != 4 or pose.shape[1] != 4 or len(q_now) != task.dof:
        return False
    good = abs(pose[3, 3] - 1.0) <= MAX_SKEW
    for joint in range(task.dof):
        value = q_now[joint]
        good &= abs(value) <= MAX_VALUE
        if task.locked[joint]:
            good &= task.lower[joint] <= value <= task.upper[joint]
    determinant = 0.0
    for a in range(3):
        b, c = (a + 1) % 3, (a + 2) % 3
        good &= abs(pose[a, 3]) <= MAX_VALUE
        good &= abs(pose[3, a]) <= MAX_SKEW
        good &= abs(pose[0, a] * pose[0, a] + pose[1, a] * pose[1, a] + pose[2, a] * pose[2, a] - 1.0) <= MAX_SKEW
        good &= abs(pose[0, a] * pose[0, b] + pose[1, a] * pose[1, b] + pose[2, a] * pose[2, b]) <= MAX_SKEW
        determinant += pose[0, a] * (pose[1, b] * pose[2, c] - pose[1, c] * pose[2, b])
    return good and determinant > 0.0


@kernel
def _first_malformed(tasks: Tasks, poses: Floats, starts: Floats) -> int:
    for index in range(len(poses)):
        if not well_formed(tasks[0], poses[index], starts[index]):
            return index
    return -1


def checked_input(
    robot: Robot, tasks: Tasks, poses: ArrayLike, q_now: ArrayLike | None, *, many: bool
) -> tuple[Floats, Floats]:
    """Return well-formed poses (m, 4, 4) and starts (m, n); m is 1 unless `many`."""
    name = "poses" if many else "pose"
    targets, start = as_floats(poses, name), as_floats(robot.home if q_now is None else q_now, "q_now")
    if many and targets.shape == (0,):
        targets = targets.reshape(0, 4, 4)
    if targets.shape[many:] != (4, 4):
        advice = "(m, 4, 4)" if many else "one 4x4 matrix, or call solve_many for (m, 4, 4)"
        raise _invalid(f"got {name} of shape {targets.shape}; pass {advice}")
    targets = targets.reshape(-1, 4, 4)
    if start.shape != (robot.dof,) and not (many and start.shape == (len(targets), robot.dof)):
        raise _invalid(f"got q_now of shape {start.shape}; {robot.name} has {robot.dof} joints, so pass ({robot.dof},)")
    starts = np.empty((len(targets), robot.dof))
    starts[:] = start
    index = _first_malformed(tasks, targets, starts)
    if index >= 0:
        _explain_start(robot, tasks, starts[index], f"q_now[{index}]" if start.ndim == 2 else "q_now")
        raise _explain_pose(targets[index], f"poses[{index}]" if many else name)
    return targets, starts


def _explain_start(robot: Robot, tasks: Tasks, start: Floats, name: str) -> None:
    as_finite(start, name)
    for joint, value in enumerate(start):
        if abs(value) > MAX_VALUE:
            raise _invalid(f"{name}[{joint}] is {value:g}; give rad or m, up to {MAX_VALUE:g}")
        if tasks["locked"][0, joint] and not robot.lower[joint] <= value <= robot.upper[joint]:
            lower, upper = float(robot.lower[joint]), float(robot.upper[joint])
            shown, low, high = np.array([value, lower, upper]) * joint_scale(robot)[joint]
            raise MotionError(
                ErrorCode.JOINT_LIMIT,
                f"{robot.joint_names[joint]} is locked at {shown:g} {joint_unit(robot, joint)}, outside its range "
                f"of {low:g} to {high:g}; start it inside, or do not lock it",
                joint=robot.joint_names[joint],
                value=float(value),
                bound=lower if value < lower else upper,
            )


def _explain_pose(pose: Floats, name: str) -> MotionError:
    as_finite(pose, name)
    rotation = pose[:3, :3]
    if np.abs(pose).max() > MAX_VALUE:
        return _invalid(f"{name} holds {np.abs(pose).max():g}; give a position in metres, up to {MAX_VALUE:g}")
    if np.abs(pose[3] - [0, 0, 0, 1]).max() > MAX_SKEW:
        return _invalid(f"the last row of {name} is {pose[3].tolist()}, not [0, 0, 0, 1]; is the matrix transposed?")
    if np.linalg.det(rotation) < 0:
        return _invalid(f"the rotation of {name} is mirrored; reverse one of its axes")
    skew = np.abs(rotation.T @ rotation - np.eye(3)).max()
    return _invalid(
        f"the rotation of {name} is off orthonormal by {skew:.2g}; give unit axes at right angles, within {MAX_SKEW:g}"
    )


def _invalid(message: str) -> MotionError:
    return MotionError(ErrorCode.INVALID_REQUEST, message)
