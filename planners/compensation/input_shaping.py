"""Input shaping for a controller that averages its setpoints.

An average lies inside each curve, so the setpoints are set outward by as much. That offset grows with the square of
the speed, and is therefore scaled by the square of the rate at each tick: it is right at any override, and gone at
rest. Along the path nothing is corrected, since there an average only delays, and undoing that would overshoot.
"""

import math
from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motiond.models.arrays import Floats
from motiond.models.controller.smoothing import Smoothing
from motiond.models.robot.model import Robot
from motiond.models.splice import SplicedTrajectory
from motiond.models.trajectory import TICK, JointState, Trajectory
from motiond.planners.polynomials.piecewise import hermite
from motiond.planners.timing.speed_override import RampLimits

_KNOTS_PER_FILTER_TIME = 7  # more would pass each step in the plan's jerk on to the setpoints' speed
_HAIRPIN = 0.25  # a turn of a radian within this share of the filter time is too quick to correct
_B_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_RUN_OUT = 10.0  # s that the clock runs on, so that a ramp may end after the trajectory


def correction_for(
    robot: Robot, motion: Trajectory, smoothing: Smoothing, corners: Floats, start: JointState | None = None
) -> Trajectory:
    """The offset to add to `motion` at full rate. It is zero at both ends, and keeps the joints within their ranges.

    Args:
        corners: (k, 2) when each blend begins and ends. The filter may cut those: to correct them would push the tool
            off the paths beside them, so only the curvature of those paths is carried through.
        start: the offset to begin with instead, for motion that takes over from another.
    """
    count = math.ceil(motion.duration / max(smoothing.longest / _KNOTS_PER_FILTER_TIME, 2 * TICK))
    count = count if start is None else max(count, 3)
    knots = np.linspace(0.0, motion.duration, count + 1)
    step = motion.duration / count
    # A B-spline stays between its control points, and each of those acts for two steps to either side.
    between_knots = robot.limits[1] * step**2 / 8
    controls = np.zeros((count + 3, robot.dof))
    controls[3:-3] = _within_ranges(robot, *_ideal_offsets(motion, smoothing, knots, corners), between_knots)[2:-2]
    if start is not None:
        controls[:3] = np.linalg.solve(_B_SPLINE[:3, :3], np.array(start) * np.array([[1], [step], [step**2 / 2]]))
    coefficients = sliding_window_view(controls, 4, axis=0) @ _B_SPLINE.T
    coefficients /= step ** np.arange(4)  # in place, since hours of motion make it large
    return Trajectory(knots, coefficients, np.zeros(robot.dof))


def fading_correction(start: JointState, duration: float, smoothing: Smoothing) -> Trajectory:
    """For motion that needs none, but takes over from one that had the offset `start`."""
    zeros, fading = np.zeros_like(start.position), min(smoothing.longest, duration)
    knots = np.unique([0.0, fading, duration])
    return hermite(knots, *np.stack([start, *[[zeros] * 3] * (len(knots) - 1)], axis=1))


def _ideal_offsets(motion: Trajectory, smoothing: Smoothing, knots: Floats, corners: Floats) -> tuple[Floats, Floats]:
    """The joints at the knots, and the offsets that would undo the average there."""
    q, velocity, acceleration, _ = motion.sample(np.append(knots, corners))
    speeds_squared = np.einsum("ij,ij->i", velocity, velocity)[:, None] + 1e-30
    curvature = (
        acceleration - velocity * np.einsum("ij,ij->i", velocity, acceleration)[:, None] / speeds_squared
    ) / speeds_squared
    beside = curvature[len(knots) :].reshape(-1, 2, len(motion.end))
    for (begin, end), (before, after) in zip(corners, beside, strict=True):
        inside = slice(*np.searchsorted(knots, (begin, end)))
        shares = (knots[inside, None] - begin) / (end - begin)
        curvature[inside] = before + (after - before) * shares**2 * (3 - 2 * shares)
    turning = (
        np.einsum("ij,ij->i", curvature, curvature)[:, None] * speeds_squared * (_HAIRPIN * smoothing.longest) ** 2
    )
    return q[: len(knots)].copy(), (-smoothing.contour_error_gain * curvature * speeds_squared / (1 + turning**2))[
        : len(knots)
    ]


def _within_ranges(robot: Robot, q: Floats, offsets: Floats, between_knots: Floats) -> Floats:
    """Clip the offsets to what the joint limits leave at the nearby knots, less what a joint may add between them."""
    padded = np.pad(q, ((2, 2), (0, 0)), mode="edge")
    nearby = [padded[shift : shift + len(q)] for shift in range(5)]
    below, above = (
        robot.lower - reduce(np.minimum, nearby) + between_knots,
        robot.upper - reduce(np.maximum, nearby) - between_knots,
    )
    return offsets.clip(np.minimum(below, 0.0), np.maximum(above, 0.0))


def shaped(correction: SplicedTrajectory, time: float, rate: float, rate_change: float) -> tuple[Floats, Floats]:
    """What to add to the setpoint's position and velocity at trajectory `time`. `rate_change` is per second."""
    offset, slope, _ = correction.state_at(time)
    return rate * rate * offset, rate**3 * slope + 2 * rate * rate_change * offset


def with_gentle_ramps(ramp_limits: RampLimits, smoothing: Smoothing) -> RampLimits:
    """Add the trajectory's own time as a column, whose jerk limit then bounds how abruptly the rate may change."""
    motion, limits, torques = ramp_limits
    segments, joints, terms = motion.coefficients.shape
    knots = np.append(motion.knot_times, motion.duration + _RUN_OUT)
    coefficients = np.zeros((segments + 1, joints + 1, max(terms, 2)))  # filled in place, as it may be huge
    coefficients[:-1, :-1, :terms], coefficients[-1, :-1, 0] = motion.coefficients, motion.end
    coefficients[:, -1, 0], coefficients[:, -1, 1] = knots[:-1], 1.0
    timed = Trajectory(knots, coefficients, np.append(motion.end, knots[-1]))
    table = np.column_stack([limits, [1.0, math.sqrt(smoothing.ramp_jerk), smoothing.ramp_jerk]])
    return RampLimits(timed, table, torques)
