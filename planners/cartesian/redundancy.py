"""Joints along a tool curve, for a robot with joints to spare.

This is closed-loop differential IK: the joints' rates are the weighted least-norm solution for the tool's twist, and
the null space takes them toward the middle of their ranges. That is a smooth function of the joints, so integrating it
gives a smooth path. With a guide, the null space keeps them near that instead.

On tracks, px and py are replaced by one speed along yaw, so the base never slips sideways.
"""

import math
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats, subdivided
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.kernels.stack import stack_array, stack_floats
from motiond.models.robot.chain import Chain
from motiond.models.robot.kinematics import geometric_jacobian
from motiond.models.robot.model import Robot
from motiond.models.robot.tracks import PX, PY, YAW
from motiond.models.trajectory import Trajectory
from motiond.planners.cartesian.curve import TURN_LENGTH, ToolCurve, curves_through

_FEEDBACK_GAIN = 200.0  # 1/m: how quickly an error of the tool dies away along the path
_CENTRING_GAIN = 2.0  # 1/m: how quickly the null space takes a joint to the middle of its range
_GUIDE_GAIN = 15.0  # 1/m: likewise to its guide
_STEERING_GAIN = 60.0  # 1/m²: how sharply a base that is beside its guide steers back, as in Kanayama's law
_WEIGHT_AT_LIMIT = 1e-3  # the share of its weight that a joint keeps at the end of its range
_DAMPING = 1e-11
_MAX_ERROR = 2e-5  # m at which the tool has lost the curve
_MAX_RATE = 200.0  # rad or m for each m of path; a faster joint is at a singularity


class Resolved(NamedTuple):
    """At each of the first m stations, which are those up to which the tool stays on the curve."""

    joints: Floats  # (m, n)
    ahead: Floats  # (m,) how far [m] a tracked base has driven along its heading


class _Joints(NamedTuple):
    """The robot, for the kernel. The arrays are (n,)."""

    chain: Chain
    tracked: bool
    free_spin: bool
    lower: Floats
    upper: Floats
    mobility: Floats


def default_mobility(robot: Robot) -> Floats:
    """(n,) a joint moves as readily as it is fast, but a quick wrist must not do all the work."""
    mobility: Floats = np.minimum(robot.limits[0], 2.0)
    return mobility


def resolve_redundancy(
    robot: Robot,
    curve: ToolCurve,
    stations: Floats,
    start: Floats,
    mobility: Floats,
    guide: Trajectory | None = None,
    free_spin: bool = False,
) -> Resolved:
    """Integrate the joints from (n,) `start`, which has the tool at the first of the curve's `stations`.

    Args:
        mobility: (n,) how readily each joint moves; 0 holds it. That of px stands for driving.
        guide: joints by station that nearly follow the curve.
        free_spin: the tool may turn about its z axis.
    """
    with_middles = subdivided(stations, np.full(len(stations) - 1, 2.0))
    poses, twists = curve.poses(with_middles), curve.twists(with_middles)
    states = np.zeros((len(stations), robot.dof + 1))
    states[0, :-1] = start
    lower, upper = np.minimum(robot.lower, start), np.maximum(robot.upper, start)
    joints = _Joints(robot.chain, robot.tracks is not None, free_spin, lower, upper, mobility)
    guided = np.empty((len(poses), 2 * bool(guide), robot.dof))
    if guide:  # at its very end a trajectory is at rest
        guided[:, 0], guided[:, 1] = guide.sample(with_middles.clip(max=guide.duration * (1 - 1e-12)))[:2]
    count = _integrate(joints, stations, poses, twists, guided, states)
    return Resolved(states[:count, :-1], states[:count, -1])


def warm_up(robot: Robot) -> None:
    """Run the kernel, which a real path reaches only if the robot can follow it."""
    poses = np.array([robot.fk(robot.home)] * 2)
    poses[1, 0, 3] += 0.01
    (curve,) = curves_through(poses)
    resolve_redundancy(robot, curve, curve.knots, robot.home, default_mobility(robot))


@kernel
def _integrate(joints: _Joints, stations: Floats, poses: Floats, twists: Floats, guided: Floats, states: Floats) -> int:
    """Fill `states` (m, n + 1) from its first row by the classic Runge-Kutta method, and count the valid rows.

    A state is the joints, then the base's travel ahead. Poses, twists and any guide's joints and rates are given
    at the stations and halfway between.
    """
    n = len(joints.mobility)
    q, pose, jacobian, rates = stack_array(0.0, (n,)), stack_floats(3, 4), stack_floats(6, n), stack_floats(4, n + 1)
    twist = stack_array(0.0, (6,))
    for index in range(len(stations)):
        step = stations[min(index + 1, len(stations) - 1)] - stations[index]
        for stage in range(4):
            half_steps = (stage + 1) // 2
            for joint in range(n):
                q[joint] = states[index, joint] + (0.5 * half_steps * step * rates[stage - 1, joint] if stage else 0.0)
            geometric_jacobian(joints.chain, q, pose, jacobian)
            sample = 2 * index + half_steps
            tool_error(pose, poses[sample], joints.free_spin, twist)
            if stage == 0:
                distance = twist[0] * twist[0] + twist[1] * twist[1] + twist[2] * twist[2]
                angle = twist[3] * twist[3] + twist[4] * twist[4] + twist[5] * twist[5]
                if not max(distance, angle * TURN_LENGTH**2) <= _MAX_ERROR**2:
                    return index
                if step == 0.0:
                    return index + 1
            for row in range(6):
                twist[row] = twists[sample, row] + _FEEDBACK_GAIN * twist[row]
            if joints.free_spin:
                without_spin(pose, jacobian, twist)
            _state_rates(joints, q, guided[sample], jacobian, twist, rates[stage])
        for joint in range(n + 1):
            rate = (rates[0, joint] + 2.0 * (rates[1, joint] + rates[2, joint]) + rates[3, joint]) / 6.0
            value = states[index + 1, joint] = states[index, joint] + step * rate
            if joint < n and not (abs(rate) <= _MAX_RATE and joints.lower[joint] <= value <= joints.upper[joint]):
                return index + 1
    return len(stations)


@subkernel
def tool_error(pose: Floats, target: Floats, free_spin: bool, twist: Floats) -> None:
    """Write the twist that takes a pose to a target close by."""
    for row in range(3):
        a, b, angular = (row + 1) % 3, (row + 2) % 3, 0.0
        for axis in range(2 if free_spin else 0, 3):
            angular += pose[a, axis] * target[b, axis] - pose[b, axis] * target[a, axis]
        twist[row], twist[3 + row] = target[row, 3] - pose[row, 3], angular if free_spin else 0.5 * angular


@subkernel
def without_spin(pose: Floats, jacobian: Floats, twist: Floats) -> None:
    """Take the turn about the tool's z axis out of both."""
    x, y, z = pose[0, 2], pose[1, 2], pose[2, 2]
    for joint in range(jacobian.shape[1]):
        spin = x * jacobian[3, joint] + y * jacobian[4, joint] + z * jacobian[5, joint]
        for row in range(3):
            jacobian[3 + row, joint] -= spin * pose[row, 2]
    spin = x * twist[3] + y * twist[4] + z * twist[5]
    for row in range(3):
        twist[3 + row] -= spin * pose[row, 2]


@subkernel
def drive_along(heading: float, jacobian: Floats) -> tuple[float, float]:
    """Let the column of px stand for driving ahead, and that of py for nothing. Returns the cosine and the sine."""
    cos, sin = math.cos(heading), math.sin(heading)
    for row in range(3):
        jacobian[row, PX], jacobian[row, PY] = cos * jacobian[row, PX] + sin * jacobian[row, PY], 0.0
    return cos, sin


@subkernel
def _state_rates(joints: _Joints, q: Floats, guide: Floats, jacobian: Floats, twist: Floats, rates: Floats) -> None:
    """The (n + 1,) derivative of the state by the station. Overwrites `jacobian` and `twist`."""
    n, cos, sin = len(q), 1.0, 0.0
    weights = stack_array(0.0, (n,))
    for joint in range(n):
        weights[joint], rates[joint] = joints.mobility[joint] ** 2, 0.0
        half_range = 0.5 * (joints.upper[joint] - joints.lower[joint])
        if (joint > YAW or not joints.tracked) and weights[joint] > 0.0 and half_range < math.inf:
            off_centre = q[joint] - joints.lower[joint] - half_range
            weights[joint] *= _WEIGHT_AT_LIMIT + max(1.0 - (off_centre / half_range) ** 2, 0.0)
            rates[joint] = -_CENTRING_GAIN * off_centre
        if len(guide) and weights[joint] > 0.0:
            rates[joint] = guide[1, joint] + _GUIDE_GAIN * (guide[0, joint] - q[joint])
    if joints.tracked:
        cos, sin = drive_along(q[YAW], jacobian)
        if len(guide) and weights[PX] > 0.0:
            x, y, ahead = guide[0, PX] - q[PX], guide[0, PY] - q[PY], cos * guide[1, PX] + sin * guide[1, PY]
            rates[PX] = ahead + _GUIDE_GAIN * (cos * x + sin * y)
            rates[YAW] += _STEERING_GAIN * ahead * (cos * y - sin * x)
    add_least_norm(jacobian, weights, twist, rates)
    rates[n] = ahead = rates[PX]
    if joints.tracked:
        rates[PX], rates[PY] = ahead * cos, ahead * sin


@subkernel
def add_least_norm(jacobian: Floats, weights: Floats, twist: Floats, rates: Floats) -> None:
    """Change `rates` as little as gives the tool this `twist`: add W J' (J W J')⁻¹ (twist - J rates)."""
    n, gram = len(weights), stack_floats(6, 6)
    for row in range(6):
        residual = twist[row]
        for joint in range(n):
            residual -= jacobian[row, joint] * rates[joint]
        twist[row] = residual
        for column in range(row, 6):
            total = _DAMPING if column == row else 0.0
            for joint in range(n):
                total += jacobian[row, joint] * weights[joint] * jacobian[column, joint]
            gram[row, column] = total
    _solve_positive_definite(gram, twist)
    for joint in range(n):
        for row in range(6):
            rates[joint] += weights[joint] * jacobian[row, joint] * twist[row]


@subkernel
def _solve_positive_definite(matrix: Floats, values: Floats) -> None:
    """Gaussian elimination in place, on the upper half of a symmetric (6, 6) matrix, which needs no pivoting."""
    for pivot in range(6):
        for row in range(pivot + 1, 6):
            factor = matrix[pivot, row] / matrix[pivot, pivot]
            for column in range(row, 6):
                matrix[row, column] -= factor * matrix[pivot, column]
            values[row] -= factor * values[pivot]
    for row in range(5, -1, -1):
        for column in range(row + 1, 6):
            values[row] -= matrix[row, column] * values[column]
        values[row] /= matrix[row, row]
