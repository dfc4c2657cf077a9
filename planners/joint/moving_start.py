"""Joint moves that take over from a moving state, and end at rest."""

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arrays import Floats, as_finite
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.limits import LIMIT_NAMES, Limits
from motiond.models.robot.model import Robot
from motiond.models.trajectory import JointState, Trajectory
from motiond.models.units import format_joint_value
from motiond.planners.joint.front import SPANS
from motiond.planners.joint.imgjo.planner import plan_imgjo
from motiond.planners.joint.merging import merge_into_via_path
from motiond.planners.joint.request import MAX_DURATION, MIN_DURATION, Request, check_fits
from motiond.planners.timing.constraints import inverse_limits_of
from motiond.planners.timing.s_curve import AxisLimits, SCurve, settled_velocity, together
from motiond.planners.verifier.joint_ranges import ROUNDING, allowed_range, joint_limit_error

_SHORTEST_RAMP = 1e-5  # s to full acceleration; it stands in for a jerk limit that is higher or absent
_RATE_ROUNDING = 1 + 1e-10  # by which the start may pass a limit


def start_state(request: Request, velocity: ArrayLike | None, acceleration: ArrayLike | None) -> JointState:
    """The state at the request's first waypoint, from a caller's (n,) rates; None is zero."""
    position, rates = request.points[0], []
    for name, given in (("start_velocity", velocity), ("start_acceleration", acceleration)):
        rates.append(np.zeros_like(position) if given is None else as_finite(given, name))
        if rates[-1].shape != position.shape:
            raise MotionError(
                ErrorCode.INVALID_REQUEST,
                f"got {name} of shape {rates[-1].shape}; pass one value for each of the {len(position)} joints",
            )
    return JointState(position, *rates)


def check_start(request: Request, start: JointState) -> None:
    """Refuse a state that the limits do not allow."""
    robot, limits = request.robot, request.limits
    rates = zip(start.velocity.tolist(), start.acceleration.tolist(), _axis_limits(limits), strict=True)
    for joint, (velocity, acceleration, own) in enumerate(rates):
        settled = settled_velocity(velocity, acceleration, own.jerk)
        _check_rate(robot, joint, "starts at", 1, velocity, limits)
        _check_rate(robot, joint, "starts at", 2, acceleration, limits)
        _check_rate(robot, joint, "gains speed so fast that it would reach", 1, settled, limits)


def plan_from_state(request: Request, start: JointState, prefer: str, seed: int, duration: float | None) -> Trajectory:
    """`plan_move` from a moving `start`, which is at the request's first waypoint.

    An acceleration that begins past its limit is brought within it at once.
    """
    robot, points = request.robot, request.points
    approach = _Approach(robot, start, points[min(1, len(points) - 1)], request.limits)
    if len(points) <= 2:
        check_fits(approach.fastest, duration)
        return approach.preferred(prefer) if duration is None else approach.lasting(duration)

    onward = Request(robot, points[1:], Limits(*request.limits), request.bounded)
    if duration is None:
        first = approach.preferred(prefer)
        move = Trajectory.join([first, plan_imgjo(onward, prefer, seed, None)])
        check_fits(move.duration)
        merged = merge_into_via_path(request, first, SPANS[prefer])
        return merged if merged and merged.duration < move.duration else move
    fastest = approach.fastest + plan_imgjo(onward, "time", seed, None).duration
    check_fits(fastest, duration)
    first = approach.lasting(approach.fastest * duration / fastest)
    return Trajectory.join([first, plan_imgjo(onward, prefer, seed, duration - first.duration)])


class _Approach:
    """An S-curve for each joint from a moving state to rest at a goal. It yields one trajectory.

    Attributes:
        fastest: [s] the least duration, which is that of the slowest joint.
    """

    def __init__(self, robot: Robot, start: JointState, goal: Floats, limits: Floats) -> None:
        self._start, self._goal, self._limits = start, goal, _axis_limits(limits)
        lower, upper = (bound[0] - start.position for bound in allowed_range(robot, start.position[None]))
        steps = goal - start.position
        table = np.array([start.velocity, start.acceleration, steps, lower, upper]).T.tolist()
        self._curves = []
        for joint, (velocity, acceleration, step, below, above) in enumerate(table):
            curve = SCurve(velocity, acceleration, step, self._limits[joint], (min(below, step), max(above, step)))
            for reached in curve.extent:
                if not below - ROUNDING <= reached <= above + ROUNDING:
                    raise joint_limit_error(robot, joint, start.position[joint] + reached, "before it could turn round")
            self._curves.append(curve)
        self.fastest = max(MIN_DURATION, *(curve.duration for curve in self._curves))

    def preferred(self, prefer: str) -> Trajectory:
        self._slow_to(min(SPANS[prefer] * self.fastest, MAX_DURATION))
        return together(self._curves, self._start.position, self._goal, MIN_DURATION)

    def lasting(self, duration: float) -> Trajectory:
        self._slow_to(duration)
        return together(self._curves, self._start.position, self._goal, duration)

    def _slow_to(self, duration: float) -> None:
        """With limits in the same proportions, joints that head straight for the goal stay on that line."""
        position, velocity, acceleration = self._start
        shares = np.abs([self._goal - position, velocity, acceleration]).sum(axis=0) + 1e-100
        proportions = AxisLimits(*(np.array(self._limits) / shares[:, None]).min(axis=0).tolist())
        for curve in self._curves:
            curve.slow_to(duration, proportions)


def _axis_limits(limits: Floats) -> list[AxisLimits]:
    """Each joint's limits less their headroom, with a finite value in place of one that is absent."""
    velocity, acceleration, jerk = inverse_limits_of(limits)
    velocity, jerk = np.maximum(velocity, acceleration / MAX_DURATION), np.maximum(jerk, acceleration * _SHORTEST_RAMP)
    return [AxisLimits(*joint) for joint in (1 / np.array([velocity, acceleration, jerk])).T.tolist()]


def _check_rate(robot: Robot, joint: int, verb: str, order: int, value: float, limits: Floats) -> None:
    """Refuse a velocity (order 1) or an acceleration (order 2) that is past its limit."""
    name, bound = robot.joint_names[joint], float(limits[order - 1, joint])
    if abs(value) > bound * _RATE_ROUNDING:
        raise MotionError(
            ErrorCode.INVALID_REQUEST,
            f"joint {name} {verb} {format_joint_value(robot, joint, value, order)}, "
            f"past its {LIMIT_NAMES[order - 1]} limit of {format_joint_value(robot, joint, bound, order)}; "
            "start from a state that the limits allow",
            joint=name,
            value=value,
            bound=bound,
        )
