"""Moves that keep torque limits or save joules, made of what a planner gives that knows only kinematics."""

from collections.abc import Callable, Iterator

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.limits import MAX_ACCELERATION
from motiond.models.robot.dynamics.loaded import LoadedRobot, Loads
from motiond.models.trajectory import JointState, Trajectory
from motiond.planners.joint.front import FRONT_SPAN, PREFERENCES, SPANS
from motiond.planners.joint.imgjo.via_geometry import STEP, via_path
from motiond.planners.joint.moving_start import plan_from_state
from motiond.planners.joint.request import MAX_DURATION, MIN_DURATION, Request, check_fits
from motiond.planners.polynomials.hull import hull
from motiond.planners.polynomials.piecewise import stretched
from motiond.planners.timing.least_energy import LeastEnergy, thriftiest, thriftiest_stretch
from motiond.planners.timing.path_timing import time_path
from motiond.planners.timing.torque import overspeed, torque_limits, usable_limits
from motiond.planners.verifier.joint_ranges import ROUNDING, first_outside

_FEWEST_CELLS = 40
_CELL_TRAVEL = 0.1  # rad or m
_GENTLER = 0.75 ** np.arange(10)  # shares of the usable accelerations, that a moving start is tried with


class DynamicPlanner:
    """From rest to rest. On its own it only slows a motion evenly; a subclass finds better ones.

    Args:
        kinematic: plans for a preference and a duration, within all limits but those of torque.
    """

    def __init__(self, robot: LoadedRobot, kinematic: Callable[[str, float | None], Trajectory]) -> None:
        self.robot, self.kinematic = robot, kinematic

    def quicker(self, fastest: Trajectory) -> Iterator[Trajectory]:
        """Motions within the torque limits, given the `fastest` that ignores them."""
        yield from ()

    def thriftier(self, fastest: Trajectory, shortest: float, longest: float) -> Iterator[Trajectory]:
        """Motions within all limits, that may take fewer joules in a duration from `shortest` to `longest` [s]."""
        yield from ()

    def plan(self, prefer: str, duration: float | None) -> Trajectory:
        """For energy, what time prefers is among the candidates, so that it never takes fewer joules."""
        if prefer != "energy":
            return self._within_torque(prefer, duration)
        robot, fastest = self.robot, self._within_torque("time", None)
        timely = self._within_torque("time", duration) if duration else fastest
        if not fastest.coefficients[:, :, 1:].any():
            return timely
        shortest, longest = duration or 0.0, duration or min(FRONT_SPAN * fastest.duration, MAX_DURATION)
        others = [fastest, *self.thriftier(fastest, shortest, longest)]
        slowed = (thriftiest_stretch(robot, each, shortest, longest) for each in others if each.duration <= longest)
        return thriftiest(robot, [timely, *slowed])

    def _within_torque(self, prefer: str, duration: float | None) -> Trajectory:
        try:
            if (excess := overspeed(self.robot, motion := self.kinematic(prefer, duration))) <= 1:
                return motion
        except MotionError as error:
            if error.code is ErrorCode.DURATION_TOO_SHORT and self.robot.torque_limits is not None:
                check_fits(self._within_torque("time", None).duration, duration)  # which may be longer still
            raise
        is_fastest = prefer == "time" and duration is None
        if not is_fastest:
            excess = overspeed(self.robot, motion := self.kinematic("time", None))
        evenly = max(excess, 1.0) * motion.duration
        quicker = [each for each in self.quicker(motion) if each.duration < evenly]
        fastest = min(quicker, key=lambda each: each.duration) if quicker else stretched(motion, evenly)
        check_fits(fastest.duration, duration)
        if is_fastest:
            return fastest
        duration = duration or min(SPANS[prefer] * fastest.duration, MAX_DURATION)
        if duration >= motion.duration and overspeed(self.robot, gentle := self.kinematic(prefer, duration)) <= 1:
            return gentle
        return stretched(fastest, duration)


class AlongWaypoints(DynamicPlanner):
    """Has the timing solver time the straight line, or the spline through the request's waypoints."""

    def __init__(
        self, robot: LoadedRobot, kinematic: Callable[[str, float | None], Trajectory], request: Request
    ) -> None:
        super().__init__(robot, kinematic)
        self._request = request

    def quicker(self, fastest: Trajectory) -> Iterator[Trajectory]:
        return self._timed(None)

    def thriftier(self, fastest: Trajectory, shortest: float, longest: float) -> Iterator[Trajectory]:
        return self._timed(LeastEnergy(self.robot, fastest, longest))

    def _within_torque(self, prefer: str, duration: float | None) -> Trajectory:
        """With no limit on acceleration or jerk, the fastest motion that ignores torque is not worth planning."""
        _, acceleration, jerk = self._request.limits
        is_lifted = acceleration.min() >= MAX_ACCELERATION and jerk.min() == np.inf
        if is_lifted and self.robot.torque_limits is not None and prefer == "time" and duration is None:
            return next(self._timed(None), None) or super()._within_torque(prefer, duration)
        return super()._within_torque(prefer, duration)

    def _timed(self, aim: LeastEnergy | None) -> Iterator[Trajectory]:
        """Timing fits the path anew, which can take it past a via point that is on a limit."""
        request = self._request
        constraints = [*request.constraints, *torque_limits(Loads.constant(self.robot))]
        path, cells = _path_of(request)
        timed = time_path(path, constraints, aim=aim, cells=cells)
        motion = Trajectory(timed.knot_times, timed.coefficients[:, :-1], request.points[-1].copy())
        lowest, _, highest, _ = hull(motion.knot_times, motion.coefficients)
        if not first_outside(request.robot, motion.start[None], lowest - ROUNDING / 2, highest + ROUNDING / 2):
            yield motion if motion.duration >= MIN_DURATION else stretched(motion, MIN_DURATION)


def _path_of(request: Request) -> tuple[Trajectory, Floats]:
    """And into how many cells to cut each of its segments, so that they are short enough to follow the torques."""
    points = request.points
    if len(points) == 2:
        length = float(np.abs(way := points[1] - points[0]).max())
        line = Trajectory([0.0, length], np.column_stack([points[0], way / length])[None], points[1])
        return line, np.array([min(max(length / _CELL_TRAVEL, _FEWEST_CELLS), 1000)])
    via = via_path(points, request.corridor(), request.inverse_limits)
    by_travel = np.abs(via.cells[STEP, :-1]).max(axis=1) / _CELL_TRAVEL
    return via.as_trajectory(), np.maximum(by_travel, via.lengths * (_FEWEST_CELLS / via.lengths.sum())).clip(max=100)


def from_state(
    robot: LoadedRobot, request: Request, start: JointState, prefer: str, seed: int, duration: float | None
) -> Trajectory:
    """`plan_from_state`, with ever lower accelerations until the torques fit."""
    if prefer == "energy":
        timely = _from_state_within_torque(robot, request, start, "time", seed, duration)
        return thriftiest(robot, [timely, *_slower_from_state(robot, request, start, seed, duration)])
    return _from_state_within_torque(robot, request, start, prefer, seed, duration)


def _slower_from_state(
    robot: LoadedRobot, request: Request, start: JointState, seed: int, duration: float | None
) -> Iterator[Trajectory]:
    for prefer in PREFERENCES[2:]:
        try:
            yield _from_state_within_torque(robot, request, start, prefer, seed, duration)
        except MotionError:  # a slower motion may turn round outside a joint's range
            continue


def _from_state_within_torque(
    robot: LoadedRobot, request: Request, start: JointState, prefer: str, seed: int, duration: float | None
) -> Trajectory:
    if overspeed(robot, motion := plan_from_state(request, start, prefer, seed, duration)) <= 1:
        return motion
    usable = usable_limits(robot, request.limits, request.points[:: max(len(request.points) // 16, 1)])
    for share in _GENTLER:
        gentler = request.with_limits(usable * np.array([[1.0], [share], [1.0]]))
        if overspeed(robot, motion := plan_from_state(gentler, start, prefer, seed, duration)) <= 1:
            return motion
    raise MotionError(
        ErrorCode.UNSUPPORTED, "no motion from this moving start keeps the torque limits; start more slowly, or at rest"
    )
