"""Routes that keep torque limits, and that bend to save joules."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache

import numpy as np

from motiond.models.errors import MotionError
from motiond.models.limits import Limits
from motiond.models.robot.dynamics.loaded import LoadedRobot, Loads
from motiond.models.trajectory import Trajectory
from motiond.planners.ik.configuration import first_change
from motiond.planners.joint.by_dynamics import AlongWaypoints, DynamicPlanner
from motiond.planners.joint.request import Request
from motiond.planners.polynomials.piecewise import is_straight
from motiond.planners.routes.planner import Route, RouteRequest, fastest_draft, find_route
from motiond.planners.timing.least_energy import thriftiest_stretch
from motiond.planners.timing.retiming import retimed
from motiond.planners.timing.torque import holdable, require_holdable, usable_limits, within_torque

_BENDS = 2  # each at the duration that suits the last one's shape
_SAME_DURATION = 0.03
_SAMPLES = np.linspace(0.0, 1.0, 200)  # shares of a motion's duration


def route_motion(request: RouteRequest, find: Callable[[RouteRequest], Route] = find_route) -> Trajectory:
    """What `find` gives, within the torque limits of the request's load, and for the fewest joules if it prefers."""
    robot = request.loaded
    if robot is None or (robot.torque_limits is None and request.prefer != "energy"):
        return find(request).motion
    if not (can_hold := holdable(robot, request.goals)).any():
        require_holdable(robot, request.goals[:1], "at the target")
    require_holdable(robot, request.start[None], "at the start")
    request = request._replace(goals=request.goals[can_hold])

    @cache
    def kinematic(prefer: str, duration: float | None) -> Trajectory:
        return find(request._replace(prefer=prefer, duration=duration)).motion

    planner = _AlongRoutes(robot, kinematic, request) if find is find_route else DynamicPlanner(robot, kinematic)
    return planner.plan(request.prefer, request.duration)


class _AlongRoutes(DynamicPlanner):
    def __init__(
        self, robot: LoadedRobot, kinematic: Callable[[str, float | None], Trajectory], request: RouteRequest
    ) -> None:
        super().__init__(robot, kinematic)
        self._request = request

    def quicker(self, fastest: Trajectory) -> Iterator[Trajectory]:
        """A way that was shaped for the accelerations which the torques leave is timed anew."""
        if straight := self._straight(fastest):
            yield from straight.quicker(fastest)
            return
        with suppress(MotionError):
            shaped = find_route(self._shaping(fastest)).motion
            yield within_torque(self.robot, shaped)
            if self._is_allowed(timed := retimed(shaped, self._request.limits, Loads.constant(self.robot))):
                yield timed

    def thriftier(self, fastest: Trajectory, shortest: float, longest: float) -> Iterator[Trajectory]:
        if straight := self._straight(fastest):
            yield from straight.thriftier(fastest, shortest, longest)
        with suppress(MotionError):  # the route may have needed a wider margin, and a bend may overload a joint
            yield from self._bent(fastest, shortest, longest)

    def _bent(self, fastest: Trajectory, shortest: float, longest: float) -> Iterator[Trajectory]:
        draft = fastest_draft(self._shaping(fastest)._replace(limits=self._request.limits), always_smooth=True)
        spline, motion, last = draft.spline, fastest, 0.0
        for _ in range(_BENDS):
            duration = thriftiest_stretch(self.robot, motion, shortest, longest).duration
            if spline is None or abs(duration - last) < _SAME_DURATION * duration:
                return
            if spline := draft.bent(spline, self.robot, last := min(max(duration, spline.shortest), longest)):
                motion = spline.trajectory(last)
                for finer in (False, True):
                    if finer and (spline := draft.repaired(spline, self.robot, last)):
                        motion = spline.trajectory(last)
                    if self._is_allowed(motion):
                        yield within_torque(self.robot, motion)
                        break

    def _shaping(self, fastest: Trajectory) -> RouteRequest:
        request, ends = self._request, np.array([fastest.start, fastest.end])
        limits = usable_limits(self.robot, request.limits, ends)
        return request._replace(goals=ends[1:], limits=limits, prefer="time", duration=None)

    def _straight(self, motion: Trajectory) -> AlongWaypoints | None:
        ends, way = np.array([motion.start, motion.end]), motion.end - motion.start
        if not is_straight(motion) or (motion.sample(_SAMPLES * motion.duration)[1] @ way).min() < -1e-9:
            return None
        line = Request(self._request.checker.robot, ends, Limits(*self._request.limits), bounded=True)
        return AlongWaypoints(self.robot, self.kinematic, line)

    def _is_allowed(self, motion: Trajectory) -> bool:
        request = self._request
        if request.keep and first_change(request.keep, motion.sample(_SAMPLES * motion.duration)[0]) is not None:
            return False
        return request.checker.is_clear_throughout(motion)
