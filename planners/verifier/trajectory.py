"""The verification of a whole trajectory."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arguments import check_type
from motiond.models.arrays import Floats, all_true, as_finite
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.kernels.jit import kernel
from motiond.models.limits import LIMIT_NAMES, Limits, limit_table
from motiond.models.robot.dynamics.loaded import Loads
from motiond.models.robot.dynamics.payload import Payload
from motiond.models.robot.model import Robot, check_robot
from motiond.models.trajectory import ALLOWED_STEPS, JointState, Trajectory
from motiond.models.units import format_joint_value
from motiond.planners.verifier.extremes import Extremes, extremes
from motiond.planners.verifier.joint_ranges import ROUNDING, first_outside, joint_limit_error, joint_rows
from motiond.planners.verifier.margins import Margins
from motiond.planners.verifier.mobile import verify_base
from motiond.planners.verifier.torques import verify_torques

_QUANTITIES = ("position", *LIMIT_NAMES)
_RATE_ROUNDING = 1.0 + 1e-9


def verify(
    robot: Robot,
    trajectory: Trajectory,
    limits: Limits | None = None,
    start: JointState | ArrayLike | None = None,
    goal: ArrayLike | None = None,
    *,
    payload: Payload | None = None,
) -> Margins:
    """Check a trajectory's ends, its continuity and every limit at all times. Return `Margins`, or raise `MotionError`.

    Args:
        limits: the `Limits` to keep. The default is the robot's own.
        start, goal: (n,) joints [rad or m] on which the trajectory must begin and end, if given. It must begin at
            rest, unless `start` is a `JointState`, whose velocity and acceleration it must then continue.
        payload: the `Payload` that the tip carries, which counts for torque limits.
    """
    check_robot(robot)
    check_type("trajectory", trajectory, Trajectory, "a Trajectory, such as plan_move returns")
    table = limit_table(limits, robot.limits)
    end = joint_rows(robot, [trajectory.end], "the trajectory's joints")
    start_rates = np.zeros((2, robot.dof))
    if isinstance(start, JointState):
        start, start_rates = start.position, joint_rows(robot, start[1:], "the start's velocity and acceleration")
    _check_end(robot, "starts", trajectory.start, "start", start)
    _check_end(robot, "ends", trajectory.end, "goal", goal)
    knots, coefficients = trajectory.knot_times, trajectory.coefficients
    if not len(coefficients):
        knots, coefficients = np.zeros(2), end[:, :, None]

    margins = _margins(extremes(knots, coefficients, 4), table)
    if not all_true((margins.lowest >= robot.lower - ROUNDING) & (margins.highest <= robot.upper + ROUNDING)):
        _check_ranges(robot, knots, coefficients)
    steps, step_times = np.zeros((2, 3, robot.dof))
    _largest_steps(knots, coefficients, start_rates, trajectory.end, steps, step_times)
    if not all_true(steps <= ALLOWED_STEPS):
        _check_steps(robot, steps, step_times, margins, starts_moving=bool(start_rates.any()))
    _check_peaks(robot, margins)
    verify_base(robot, trajectory)
    if limits is None or limits.torque is None:
        return margins
    loaded = robot.loaded(payload, limits)
    peaks = verify_torques(Loads.constant(loaded), trajectory)
    return replace(margins, peak_torques=peaks, torque_limits=loaded.torque_limits)


def _margins(found: Extremes, limits: Floats) -> Margins:
    falling = -found.lowest[1:] > found.highest[1:]
    peaks = np.where(falling, -found.lowest[1:], found.highest[1:])
    peak_times = np.where(falling, found.lowest_at[1:], found.highest_at[1:])
    return Margins(found.lowest[0], found.highest[0], peaks, peak_times, limits)


def _refusal(robot: Robot, joint: int, what: str, value: float, bound: float) -> MotionError:
    name = robot.joint_names[joint]
    return MotionError(
        ErrorCode.VERIFICATION_FAILED, f"joint {name} {what}", joint=name, value=float(value), bound=float(bound)
    )


def _check_end(robot: Robot, verb: str, actual: Floats, name: str, given: ArrayLike | None) -> None:
    if given is None or (isinstance(given, np.ndarray) and given.tolist() == actual.tolist()):
        return
    wanted = joint_rows(robot, as_finite(given, name)[None], name)[0]
    errors = np.abs(actual - wanted)
    joint = int(errors.argmax())
    if not errors[joint] <= ROUNDING:
        position, target = (
            format_joint_value(robot, joint, actual[joint]),
            format_joint_value(robot, joint, wanted[joint]),
        )
        raise _refusal(robot, joint, f"{verb} at {position}, but the {name} is {target}", actual[joint], wanted[joint])


def _check_steps(robot: Robot, steps: Floats, times: Floats, margins: Margins, *, starts_moving: bool) -> None:
    """Refuse the (3, n) steps, except one in acceleration where jerk is not limited. `margins` then shows that."""
    too_large = ~(steps <= ALLOWED_STEPS)
    infinite_jerk = too_large[2].copy()
    margins.peaks[2, infinite_jerk], margins.peak_times[2, infinite_jerk] = np.inf, times[2, infinite_jerk]
    too_large[2] &= np.isfinite(margins.limits[2])
    if too_large.any():
        order, joint = np.argwhere(too_large)[0].tolist()
        ends = "from its start state to rest" if starts_moving else "and begin and end at rest"
        what = (
            f"steps in {_QUANTITIES[order]} by {format_joint_value(robot, joint, steps[order, joint], order)} at "
            f"{times[order, joint]:.6g} s; motion must be continuous, {ends}"
        )
        raise _refusal(robot, joint, what, steps[order, joint], ALLOWED_STEPS[order, 0])


def _check_peaks(robot: Robot, margins: Margins) -> None:
    within = margins.peaks <= margins.limits * _RATE_ROUNDING
    if not all_true(within):
        row, joint = np.argwhere(~within)[0].tolist()
        peak, limit = margins.peaks[row, joint], margins.limits[row, joint]
        what = (
            f"reaches {format_joint_value(robot, joint, peak, row + 1)} at {margins.peak_times[row, joint]:.6g} s, "
            f"past its {LIMIT_NAMES[row]} limit of {format_joint_value(robot, joint, limit, row + 1)}"
        )
        raise _refusal(robot, joint, what, peak, limit)


def _check_ranges(robot: Robot, knots: Floats, coefficients: Floats) -> None:
    """Check segment by segment, since a joint that starts outside its range is allowed to come back."""
    lowest, lowest_at, highest, highest_at = (part[:, 0] for part in extremes(knots, coefficients, by_segment=True))
    if fault := first_outside(robot, coefficients[:, :, 0], lowest, highest):
        segment, joint, value = fault
        times = lowest_at if value == lowest[segment, joint] else highest_at
        raise joint_limit_error(robot, joint, value, f"at {times[segment, joint]:.6g} s")


@kernel
def _largest_steps(
    knot_times: Floats, coefficients: Floats, start_rates: Floats, end: Floats, steps: Floats, times: Floats
) -> None:
    """The largest jump in position, velocity and acceleration at any knot.

    Before the first knot the joints have the (2, n) velocity and acceleration `start_rates`; after the last they rest.
    """
    segments, joints, terms = coefficients.shape
    for joint in range(joints):
        before = (coefficients[0, joint, 0], start_rates[0, joint], start_rates[1, joint])
        for knot in range(segments + 1):
            after = (end[joint], 0.0, 0.0)
            if knot < segments:
                after = (
                    coefficients[knot, joint, 0],
                    coefficients[knot, joint, 1] if terms > 1 else 0.0,
                    2.0 * coefficients[knot, joint, 2] if terms > 2 else 0.0,
                )
            for order in range(3):
                step = abs(after[order] - before[order])
                if step > steps[order, joint] or step != step:
                    steps[order, joint], times[order, joint] = step, knot_times[knot]
            if knot < segments:
                length = knot_times[knot + 1] - knot_times[knot]
                position = velocity = acceleration = 0.0
                for power in range(terms - 1, -1, -1):
                    acceleration = acceleration * length + 2.0 * velocity
                    velocity = velocity * length + position
                    position = position * length + coefficients[knot, joint, power]
                before = (position, velocity, acceleration)
