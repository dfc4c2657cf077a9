"""A free move from rest to rest: search for a path, smooth and time it, and have it verified."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import Trajectory
from motiond.planners.ik.configuration import first_change
from motiond.planners.joint.imgjo.straight_353 import Straight353
from motiond.planners.routes.clearance.queries import clearances
from motiond.planners.routes.draft import Draft, straight_move
from motiond.planners.routes.request import EFFORTS, RouteRequest
from motiond.planners.routes.search.paths import MARGIN, Path, find_path
from motiond.planners.timing.constraints import inverse_limits_of

__all__ = ["Route", "RouteRequest", "fastest_draft", "find_route", "other_draft"]

# Each margin [m], and the most [m] between a path's samples. The next is taken when the verifier refuses all that one
# gave. More margin alone would not do, since an end that is close to something narrows the margin from it.
_MARGINS = {MARGIN: math.inf, 2 * MARGIN: 0.002, 4 * MARGIN: 0.0003}
_WORTH_A_SEARCH = 1.02  # a route that takes longer than this many straight moves may have a better one
_MAX_WORK = 5_000_000  # of `Space.work`, past which no further search begins
_LINE = np.linspace(0.0, 1.0, 34)[1:-1, None]


class Route(NamedTuple):
    motion: Trajectory
    goal: int  # which of the goals it ends on


def find_route(request: RouteRequest, verify: Callable[[Trajectory], object] | None = None) -> Route:
    """The first of ever more cautious routes that `verify`, by default the checker's, does not find in collision."""
    refusals = []
    for route in _candidates(request):
        try:
            (verify or request.checker.verify)(route.motion)
        except MotionError as refusal:
            if refusal.code not in (ErrorCode.COLLISION, ErrorCode.SELF_COLLISION):
                raise
            refusals.append(refusal)
        else:
            return route
    raise refusals[-1].reworded(f"no route that was found leaves enough room; on the last, {refusals[-1]}")


def fastest_draft(request: RouteRequest, always_smooth: bool = False) -> Draft:
    """That of `find_route`'s first attempt."""
    draft = _fastest_draft(request, _search(request, request.goals, MARGIN, request.seed), MARGIN, request.seed)
    return Draft(request, draft.path, always_smooth) if always_smooth and not draft.spline else draft


def other_draft(request: RouteRequest, number: int) -> Draft:
    """From a search that `find_route` does not make. Each `number` from 0 up gives another."""
    seed = request.seed + len(_MARGINS) * EFFORTS[request.effort].searches + number
    return Draft(request, _search(request, request.goals, MARGIN, seed))


def _candidates(request: RouteRequest) -> Iterator[Route]:
    for attempt, margin in enumerate(_MARGINS):
        seed = request.seed + attempt * EFFORTS[request.effort].searches
        path = _search(request, request.goals, margin, seed)
        if not attempt and len(path.points) > 2 and _may_go_straight(request, path):
            yield Route(straight_move(request, path.points[-1]), path.goal)
        draft = _fastest_draft(request, path, margin, seed)
        yield from (Route(motion, draft.path.goal) for motion in draft.motions())


def _search(request: RouteRequest, goals: Floats, margin: float, seed: int) -> Path:
    return find_path(
        request.checker,
        request.start,
        goals,
        seed=seed,
        locked=request.locked,
        keep=request.keep,
        margin=request.room + margin,
        step=_MARGINS[margin],
        paces=inverse_limits_of(request.limits)[0],
    )


def _may_go_straight(request: RouteRequest, path: Path) -> bool:
    """The searcher's margin, or an overlap at the start, is no reason to leave a line that the verifier would pass."""
    line = request.start + _LINE * (path.points[-1] - request.start)
    if not path.leaves and clearances(path.space, line, 0.0).min() + path.space.margin <= request.room:
        return False
    return request.keep is None or first_change(request.keep, np.vstack([request.start, line])) is None


def _fastest_draft(request: RouteRequest, path: Path, margin: float, seed: int) -> Draft:
    """Smoothing cannot change the side on which a path passes an obstacle, but another search can."""
    best, searches = Draft(request, path), EFFORTS[request.effort].searches
    if searches == 1 or not best.fastest:
        return best
    inverse_limits, work = inverse_limits_of(request.limits), path.space.work[0]
    floors = np.array([Straight353(request.start, goal, inverse_limits).fastest for goal in request.goals])
    for number in range(1, searches):
        goals = np.flatnonzero(_WORTH_A_SEARCH * floors < best.fastest)
        if not len(goals) or work > _MAX_WORK:
            break
        try:
            path = _search(request, request.goals[goals], margin, seed + number)
        except MotionError:  # the nearer goals are blocked
            break
        best = min(best, Draft(request, path._replace(goal=int(goals[path.goal]))), key=lambda draft: draft.fastest)
        work += path.space.work[0]
    return best
