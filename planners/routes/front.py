"""From a request to a front of verified routes."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from motiond.models.errors import MotionError
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.trajectory import Trajectory
from motiond.planners.joint.front import Front
from motiond.planners.joint.fronts import THRIFTY_SPANS, front_of
from motiond.planners.joint.imgjo.optimiser import Settings
from motiond.planners.routes.by_dynamics import route_motion
from motiond.planners.routes.draft import Draft
from motiond.planners.routes.planner import RouteRequest, fastest_draft, other_draft
from motiond.planners.routes.smoothing.joules import SplineJoules
from motiond.planners.routes.smoothing.spline import Spline
from motiond.planners.routes.via_points.objectives import Costs, jerk_and_energy, jerk_and_joules
from motiond.planners.routes.via_points.shapes import first_shapes, moved_by_imgjo, verified
from motiond.planners.timing.torque import within_torque

RESTARTS, _RESTART_SMOOTHINGS = 12, 4
_MAX_WORK = 50_000_000  # of `Space.work`, past which no further search begins


def route_front(request: RouteRequest, settings: Settings, longest: float | None, in_joules: bool = False) -> Front:
    """`plan_front` around obstacles. Its fastest member is no slower than the route that prefers time.

    IMGJO runs if the `settings` have generations. For the same time, restarts gain more.
    """
    request, metered = request._replace(prefer="time", duration=None), request.loaded if in_joules else None
    fastest, splines = route_motion(request), list[Spline]()
    with suppress(MotionError):  # that route may have needed a wider margin, or luck
        if (draft := fastest_draft(request, always_smooth=in_joules)).spline:
            splines, costs = shapes_and_costs(draft, draft.spline, metered, fastest.duration)
            if settings.generations:
                splines = moved_by_imgjo(request, draft, splines, settings, costs)
        for batch in itertools.islice(restarts(request), RESTARTS if len(draft.path.points) > 2 else 0):
            splines += batch
    shapes = [fastest, *_within_torque(request.loaded, verified(request, splines))]
    return front_of(shapes, settings.population, longest, metered)


def shapes_and_costs(
    draft: Draft, spline: Spline, robot: LoadedRobot | None, fastest: float
) -> tuple[list[Spline], Costs]:
    """What IMGJO starts from, and what it minimises. With a `robot`, that is joules."""
    shapes = first_shapes(draft, spline)
    if robot is None:
        return shapes, jerk_and_energy
    bent = (draft.bent(spline, robot, max(span * fastest, spline.shortest)) for span in THRIFTY_SPANS)
    return [*shapes, *filter(None, bent)], partial(jerk_and_joules, SplineJoules(robot, spline.basis))


def restarts(request: RouteRequest) -> Iterator[list[Spline]]:
    """The smoothed shapes of one new search after another, since a gentler way may pass an obstacle's other side."""
    work = 0
    for number in itertools.count():
        draft = other_draft(request, number)
        yield first_shapes(draft, draft.spline, _RESTART_SMOOTHINGS) if draft.spline else []
        if (work := work + draft.path.space.work[0]) > _MAX_WORK:
            return


def _within_torque(robot: LoadedRobot | None, motions: list[Trajectory]) -> Iterator[Trajectory]:
    for motion in motions:
        with suppress(MotionError):  # it passes a place where the arm cannot hold its load
            yield within_torque(robot, motion)
