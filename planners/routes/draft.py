"""The motions that one path gives, from the best to the most cautious."""

from collections.abc import Iterator
from itertools import pairwise

from motiond.models.arrays import Floats
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.trajectory import Trajectory
from motiond.planners.joint.imgjo.planner import plan_straight
from motiond.planners.joint.imgjo.straight_353 import Straight353
from motiond.planners.joint.request import MIN_DURATION
from motiond.planners.polynomials.piecewise import stretched
from motiond.planners.routes.request import EFFORTS, RouteRequest, route_duration
from motiond.planners.routes.search.paths import Path
from motiond.planners.routes.search.spaces import joint_bounds
from motiond.planners.routes.smoothing.contacts import Sampling
from motiond.planners.routes.smoothing.interior_point import FIRST_SHARE
from motiond.planners.routes.smoothing.joules import SplineJoules
from motiond.planners.routes.smoothing.optimiser import FASTEST, Optimiser
from motiond.planners.routes.smoothing.program import Aim
from motiond.planners.routes.smoothing.spline import Spline
from motiond.planners.timing.constraints import inverse_limits_of

Edge = tuple[Floats, Floats]  # the joints at both ends of a straight move

# For each preference, the costs of an `Aim` whose duration leaves time to spare.
COSTS = {
    "time": (0.01, 0.02, 0.2),
    "balanced": (0.01, 0.15, 0.1),
    "smooth": (0.01, 0.02, 0.2),
    "energy": (0.01, 0.3, 0.005),
}
_BENDING_COSTS = (0.003, 0.001, 0.001)  # they keep a joint that costs few joules from wandering
_FEWEST_BENDING_ROUNDS = 3
_STEP, _FINE_STEP = 0.03, 0.006  # m between samples; the finer once the verifier has found what lay between them
_KEPT_SHARE = 0.3  # of the margin beyond the request's room


class Draft:
    """Attributes:
    path: that it was made from.
    fastest: [s] the duration of its best motion, if time is preferred.
    sampling: how its splines are checked.
    """

    def __init__(self, request: RouteRequest, path: Path, always_smooth: bool = False) -> None:
        """A straight path gets a spline only if it is to `always_smooth`."""
        self._request, self.path, self._effort = request, path, EFFORTS[request.effort]
        self._inverse_limits = inverse_limits_of(request.limits)
        self._edges = [(a, b) for a, b in pairwise(path.points) if (a != b).any()]
        self._way_out = self._edges[:1] if path.leaves else []  # only the verifier can judge it, so it stays straight
        share = _KEPT_SHARE + (1 - _KEPT_SHARE) * min(request.room / path.space.margin, 0.9)
        self.sampling = Sampling(_STEP, share)
        self._spline: Spline | None = None
        if len(self._edges) - len(self._way_out) > (0 if always_smooth else 1):
            self._smooth()
        straight = self._way_out if self._spline else self._edges
        self.fastest = sum(map(self._fastest_along, straight)) + (self._spline.shortest if self._spline else 0.0)

    def motions(self) -> Iterator[Trajectory]:
        """The smooth motion; the same, put right under a finer check; and one that stops at each corner."""
        if self._spline:
            yield self._timed(self._spline, self.sampling)
            fine = self.sampling._replace(step=_FINE_STEP)
            if repaired := self._optimiser.improve(self._spline, FASTEST, fine, rounds=0):
                yield self._timed(repaired, fine)
        yield self._stopping()

    @property
    def spline(self) -> Spline | None:
        """The fastest, if one spline makes the whole motion."""
        return None if self._way_out else self._spline

    def softened(self, spline: Spline, aim: Aim, sampling: Sampling | None = None) -> Spline | None:
        """A gentler shape from one of its own, for a duration that leaves time to spare."""
        return self._optimiser.improve(spline, aim, sampling or self.sampling, self._effort.rounds // 2)

    def bent(self, spline: Spline, robot: LoadedRobot, duration: float) -> Spline | None:
        """The shape near one of its own that takes the fewest joules in `duration` [s]."""
        rounds = max(self._effort.rounds, _FEWEST_BENDING_ROUNDS)
        return self._optimiser.improve(spline, _saving(spline, robot, duration), self.sampling, rounds)

    def repaired(self, spline: Spline, robot: LoadedRobot, duration: float) -> Spline | None:
        """A `bent` shape, put right under a finer check."""
        fine = self.sampling._replace(step=_FINE_STEP)
        return self._optimiser.improve(spline, _saving(spline, robot, duration), fine, rounds=0)

    def _smooth(self) -> None:
        """A narrow passage may need more spans than the effort gives."""
        request, points = self._request, self.path.points[len(self._way_out) :]
        ranges = joint_bounds(request.checker.robot, request.start, request.locked)
        for spans in (self._effort.spans, 3 * max(self._effort.spans, len(points))):
            self._optimiser = Optimiser(self.path.space, points, ranges, self._inverse_limits, spans)
            self._spline = self._optimiser.improve(self._optimiser.guess, FASTEST, self.sampling, self._effort.rounds)
            if self._spline:
                return

    def _fastest_along(self, edge: Edge) -> float:
        return Straight353(*edge, self._inverse_limits).fastest

    def _timed(self, spline: Spline, sampling: Sampling) -> Trajectory:
        request, shortest = self._request, max(spline.shortest, MIN_DURATION)
        fastest = shortest + sum(map(self._fastest_along, self._way_out))
        duration = route_duration(request, fastest)
        legs = self._legs(self._way_out, duration / fastest)
        own = duration - sum(leg.duration for leg in legs)
        if shortest < FIRST_SHARE * own:
            spline = self.softened(spline, Aim(own, COSTS[request.prefer]), sampling) or spline
        return Trajectory.join([*legs, spline.trajectory(own)]) if legs else spline.trajectory(own)

    def _stopping(self) -> Trajectory:
        request = self._request
        if len(self._edges) <= 1:
            return straight_move(request, self.path.points[-1])
        fastest = sum(map(self._fastest_along, self._edges))
        duration = route_duration(request, fastest)
        return stretched(Trajectory.join(self._legs(self._edges, duration / fastest)), duration)

    def _legs(self, edges: list[Edge], stretch: float) -> list[Trajectory]:
        request = self._request
        return [
            plan_straight(*edge, request.limits, request.prefer, request.seed, stretch * self._fastest_along(edge))
            for edge in edges
        ]


def _saving(spline: Spline, robot: LoadedRobot, duration: float) -> Aim:
    return Aim(duration, _BENDING_COSTS, SplineJoules(robot, spline.basis).model)


def straight_move(request: RouteRequest, goal: Floats) -> Trajectory:
    """What `plan_move` gives."""
    if (request.start == goal).all():
        return Trajectory.still(goal.copy(), request.duration or 0.0)
    return plan_straight(request.start, goal, request.limits, request.prefer, request.seed, request.duration)
