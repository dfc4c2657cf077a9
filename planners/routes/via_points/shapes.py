"""The shapes that a draft can take, by smoothing and by IMGJO."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from motiond.models.trajectory import Trajectory
from motiond.planners.joint.front import FRONT_SPAN
from motiond.planners.joint.imgjo.optimiser import Settings
from motiond.planners.joint.request import MIN_DURATION
from motiond.planners.routes.draft import Draft
from motiond.planners.routes.request import RouteRequest
from motiond.planners.routes.search.spaces import joint_bounds
from motiond.planners.routes.smoothing.program import Aim
from motiond.planners.routes.smoothing.spline import Spline
from motiond.planners.routes.via_points.moving import ViaPoints
from motiond.planners.routes.via_points.objectives import Costs
from motiond.planners.timing.constraints import inverse_limits_of

SMOOTHINGS = 16

_STRIDES = np.array([0.7548776662, 0.5698402910])  # of a sequence that fills the unit square evenly


def first_shapes(draft: Draft, fastest: Spline, count: int = SMOOTHINGS) -> list[Spline]:
    return [fastest, *filter(None, islice(smoothings(draft, fastest), count))]


def smoothings(draft: Draft, fastest: Spline) -> Iterator[Spline | None]:
    """Without end, for ever other durations and mixes of jerk and energy; None where the smoother fails."""
    place = np.zeros(2)
    while True:
        spare, energy = (place := (place + _STRIDES) % 1).tolist()
        yield draft.softened(fastest, Aim((1.02 + spare**2) * draft.fastest, (0.01, 0.3 * energy, 0.3 * (1 - energy))))


def moved_by_imgjo(
    request: RouteRequest, draft: Draft, smoothed: Sequence[Spline], settings: Settings, costs: Costs
) -> list[Spline]:
    """A draft's `smoothed` shapes, the fastest first, and the best that moving their via points gives."""
    return [*smoothed, *via_points(request, draft, smoothed, costs).evolve(settings, request.seed)]


def via_points(request: RouteRequest, draft: Draft, smoothed: Sequence[Spline], costs: Costs) -> ViaPoints:
    ranges = joint_bounds(request.checker.robot, request.start, request.locked)
    inverse_limits, longest = inverse_limits_of(request.limits), FRONT_SPAN * draft.fastest
    return ViaPoints(draft.path.space, draft.sampling.share, smoothed, ranges, inverse_limits, costs, longest)


def verified(request: RouteRequest, splines: Sequence[Spline]) -> list[Trajectory]:
    """Those that the verifier finds clear, each at its shortest duration. At any other it takes the same way."""
    motions = (spline.trajectory(max(spline.shortest, MIN_DURATION)) for spline in splines)
    return [motion for motion in motions if request.checker.is_clear_throughout(motion)]
