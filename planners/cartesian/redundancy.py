"""Joints along a tool curve, for a robot with joints to spare.

This is closed-loop differential IK: the joints' rates are the weighted least-norm solution for the tool's twist, and
the null space takes them toward the middle of their ranges. That is a smooth function of the joints, so integrating it
gives a smooth path. On tracks, px and py are replaced by one speed along yaw, so the base never slips sideways.
"""

import math
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats, subdivided
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.kernels.stack import stack_array, stack_floats
from motiond.models.robot.chain import Chain
from motiond.models.robot.kinematics import geometric_jacobian, pose_error
from motiond.models.robot.model import Robot
from motiond.models.robot.tracks import PX, PY, YAW
from motiond.planners.cartesian.curve import TURN_LENGTH, ToolCurve, curves_through

_FEEDBACK_GAIN = 200.0  # 1/m: how quickly an error of the tool dies away along the path
_CENTRING_GAIN = 2.0  # 1/m: how quickly the null space takes a joint to the middle of its range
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
    lower: Floats
    upper: Floats
    mobility: Floats


def default_mobility(robot: Robot) -> Floats:
    """(n,) a joint moves as readily as it is fast, but a quick wrist must not do all the work."""
    mobility: Floats = np.minimum(robot.limits[0], 2.0)
    return mobility


def resolve_redundancy(robot: Robot, curve: ToolCurve, stations: Floats, start: Floats, mobility: Floats) -> Resolved:
    """Integrate the joints from (n,) `start`, which has the tool at the first of the curve's `stations`.

    Args:
        mobility: (n,) how readily each joint moves; 0 holds it. That of px stands for driving.
    """
    with_middles = subdivided(stations, np.full(len(stations) - 1, 2.0))
    poses, twists = curve.poses(with_middles), curve.twists(with_middles)
    states = np.zeros((len(stations), robot.dof + 1))
    states[0, :-1] = start
    lower, upper = np.minimum(robot.lower, start), np.maximum(robot.upper, start)
    joints = _Joints(robot.chain, robot.tracks is not None, lower, upper, mobility)
    count = _integrate(joints, stations, poses, twists, states)
    return Resolved(states[:count, :-1], states[:count, -1])


def warm_up(robot: Robot) -> None:
    """Run the kernel, which a real path reaches only if the robot can follow it."""
    poses = np.array([robot.fk(robot.home)] * 2)
    poses[1, 0, 3] += 0.01
    (curve,) = curves_through(poses)
    resolve_redundancy(robot, curve, curve.knots, robot.home, default_mobility(robot))


@kernel
def _integrate(joints: _Joints, stations: Floats, poses: Floats, twists: Floats, states: Floats) -> int:
    """Fill `states` (m, n + 1) from its first row by the classic Runge-Kutta method, and count the valid rows.

    A state is the joints, then the base's travel ahead. Poses and twists are given at the stations and halfway between.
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
            if stage == 0:
                distance, angle = pose_error(pose, poses[2 * index])
                if not max(distance, angle * TURN_LENGTH) <= _MAX_ERROR:
                    return index
                if step == 0.0:
                    return index + 1
            _corrected_twist(pose, poses[2 * index + half_steps], twists[2 * index + half_steps], twist)
            _state_rates(joints, q, jacobian, twist, rates[stage])
        for joint in range(n + 1):
            rate = (rates[0, joint] + 2.0 * (rates[1, joint] + rates[2, joint]) + rates[3, joint]) / 6.0
            value = states[index + 1, joint] = states[index, joint] + step * rate
            if joint < n and not (abs(rate) <= _MAX_RATE and joints.lower[joint] <= value <= joints.upper[joint]):
                return index + 1
    return len(stations)


@subkernel
def _corrected_twist(pose: Floats, target: Floats, feedforward: Floats, twist: Floats) -> None:
    """The curve's twist, plus feedback on the error of the tool's pose."""
    for row in range(3):
        twist[row] = feedforward[row] + _FEEDBACK_GAIN * (target[row, 3] - pose[row, 3])
        a, b, angular = (row + 1) % 3, (row + 2) % 3, feedforward[3 + row]
        for axis in range(3):
            angular += 0.5 * _FEEDBACK_GAIN * (pose[a, axis] * target[b, axis] - pose[b, axis] * target[a, axis])
        twist[3 + row] = angular


@subkernel
def _state_rates(joints: _Joints, q: Floats, jacobian: Floats, twist: Floats, rates: Floats) -> None:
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
    if joints.tracked:  # px's column stands for driving ahead
        cos, sin = math.cos(q[YAW]), math.sin(q[YAW])
        for row in range(3):
            jacobian[row, PX], jacobian[row, PY] = cos * jacobian[row, PX] + sin * jacobian[row, PY], 0.0
    _add_least_norm(jacobian, weights, twist, rates)
    rates[n] = ahead = rates[PX]
    if joints.tracked:
        rates[PX], rates[PY] = ahead * cos, ahead * sin


@subkernel
def _add_least_norm(jacobian: Floats, weights: Floats, twist: Floats, rates: Floats) -> None:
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
