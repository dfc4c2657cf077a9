"""Inverse dynamics by the recursive Newton-Euler method, on eight states at once.

All is in the base frame, in which `walk_chain` gives the bodies' poses. A twist or a wrench is taken about its origin.
"""

from functools import cache
from typing import Any

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.kernels.indirect import address_of
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.kernels.stack import stack_array
from motiond.models.kernels.trig import cos_sin
from motiond.models.kernels.vector import WIDTH, Vector, bitmask, broadcast, extract_lane, insert_lane, select
from motiond.models.robot.description import MAX_JOINTS
from motiond.models.robot.dynamics.branches import BRANCH_RECORD, Branches
from motiond.models.robot.kinematics import BODY_POSES, Numbers, walk_chain

ROTOR, VISCOUS, COULOMB = range(3)  # the rows of `drives`
STANDSTILL = 1e-9  # rad/s or m/s: a slower joint has no Coulomb friction, whose sign would be that of a rounding error

Triple = tuple[Vector, Vector, Vector]


@subkernel
def _cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@subkernel
def _sum(a: Triple, b: Triple) -> Triple:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@subkernel
def _plus_times(a: Triple, b: Triple, factor: Vector) -> Triple:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@subkernel
def _column(matrices: Numbers, index: int, column: int) -> Triple:
    return matrices[index, 0, column], matrices[index, 1, column], matrices[index, 2, column]


@subkernel
def _set_column(matrices: Numbers, index: int, column: int, values: Triple) -> None:
    matrices[index, 0, column], matrices[index, 1, column], matrices[index, 2, column] = values


@subkernel
def _add_branch(branch: Any, gravity: Floats, payload: Floats, carries: bool, state: Numbers, torques: Numbers) -> None:
    """Add one branch's share to `torques` (n,). The rows of `state` are q, qd and qdd."""
    zero = broadcast(0.0)
    nought = zero, zero, zero
    bodies, pose_acceleration = stack_array(zero, BODY_POSES), stack_array(zero, (1, 3, 4))
    twists, wrenches = stack_array(zero, (MAX_JOINTS, 3, 2)), stack_array(zero, (MAX_JOINTS, 3, 2))  # angular, linear
    walk_chain(branch, state[0], cos_sin, bodies)

    omega = velocity = alpha = nought
    acceleration = broadcast(-gravity[0]), broadcast(-gravity[1]), broadcast(-gravity[2])
    for joint in range(branch.joint_count):
        body, axis = joint + 1, _column(bodies, joint, 2)
        turn, shift = (nought, axis) if branch.prismatic[joint] else (axis, _cross(_column(bodies, joint, 3), axis))
        _set_column(twists, joint, 0, turn)
        _set_column(twists, joint, 1, shift)
        speed = branch.multiplier[joint] * state[1, branch.source[joint]]
        gain = branch.multiplier[joint] * state[2, branch.source[joint]]
        alpha = _plus_times(_plus_times(alpha, turn, gain), _cross(omega, turn), speed)
        shift_rate = _sum(_cross(omega, shift), _cross(velocity, turn))
        acceleration = _plus_times(_plus_times(acceleration, shift, gain), shift_rate, speed)
        omega, velocity = _plus_times(omega, turn, speed), _plus_times(velocity, shift, speed)

        # A point p of the body is at pose @ p, so the second derivative of the pose times the moments gives the forces.
        for column in range(4):
            entry = _column(bodies, body, column)
            rate, second = _cross(omega, entry), _cross(alpha, entry)
            if column == 3:
                rate, second = _sum(rate, velocity), _sum(second, acceleration)
            _set_column(pose_acceleration, 0, column, _sum(second, _cross(omega, rate)))
        moment, force, loaded = nought, nought, carries and body == branch.joint_count
        for column in range(4):
            force = nought  # the last column's is the body's
            for row in range(4):
                mass = branch.moments[body, row, column] + (payload[row, column] if loaded else 0.0)
                force = _plus_times(force, _column(pose_acceleration, 0, row), mass)
            moment = _sum(moment, _cross(_column(bodies, body, column), force))
        _set_column(wrenches, joint, 0, moment)
        _set_column(wrenches, joint, 1, force)

    moment = force = nought
    for joint in range(branch.joint_count - 1, -1, -1):
        moment, force = _sum(moment, _column(wrenches, joint, 0)), _sum(force, _column(wrenches, joint, 1))
        torque = zero
        for row in range(3):
            torque += twists[joint, row, 0] * moment[row] + twists[joint, row, 1] * force[row]
        torques[branch.source[joint]] += branch.multiplier[joint] * torque


@kernel
def fill_torques(
    branches: Branches,
    drives: Floats,
    gravity: Floats,
    payload: Floats,
    q: Floats,
    qd: Floats,
    qdd: Floats,
    out: Floats,
) -> int:
    """Fill `out` (m, n) with the torques at the states (m, n). Return 1 if all are finite, and else 0.

    Args:
        drives: (3, n) rotor inertia, viscous friction and Coulomb friction.
        gravity: (3,) in the base frame.
        payload: (4, 4) moments in the tip's frame.
    """
    count, dof = q.shape
    zero = broadcast(0.0)
    state, torques, spoilt = stack_array(zero, (3, MAX_JOINTS)), stack_array(zero, (MAX_JOINTS,)), zero
    for first in range(0, count, WIDTH):
        for joint in range(dof):
            position = speed = gain = zero
            for lane in range(WIDTH):
                index = min(first + lane, count - 1)
                position = insert_lane(position, lane, q[index, joint])
                speed = insert_lane(speed, lane, qd[index, joint])
                gain = insert_lane(gain, lane, qdd[index, joint])
            state[0, joint], state[1, joint], state[2, joint] = position, speed, gain
            direction = select(speed > STANDSTILL, 1.0, select(speed < -STANDSTILL, -1.0, 0.0))
            friction = drives[VISCOUS, joint] * speed + drives[COULOMB, joint] * direction
            torques[joint] = drives[ROTOR, joint] * gain + friction
        for branch in range(len(branches)):
            _add_branch(branches[branch], gravity, payload, branch == 0, state, torques)
        for joint in range(dof):
            spoilt += 0.0 * torques[joint]  # NaN unless it is finite
            for lane in range(WIDTH):
                out[min(first + lane, count - 1), joint] = extract_lane(torques[joint], lane)
    return int(bitmask(spoilt <= 0.0) == (1 << WIDTH) - 1)


@cache
def torques_address() -> int:
    """Of `fill_torques`, for another kernel's `call_at`."""
    table = np.zeros((0, 0))
    return address_of(fill_torques, np.zeros(0, BRANCH_RECORD), table, np.zeros(3), table, table, table, table, table)
