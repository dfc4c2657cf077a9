"""Keeping the configuration all along a free move whose ends share one."""

from contextlib import suppress

import numpy as np

from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import Trajectory
from motiond.planners.ik.configuration import configuration_masks, first_change, has_configurations, name_of, parts_of
from motiond.planners.routes.by_dynamics import route_motion
from motiond.planners.routes.planner import RouteRequest
from motiond.planners.sequence.moves import FreeMove, PoseTarget
from motiond.planners.sequence.notes import Note

_MAX_SEARCHES = 8  # the searcher cannot hold every arm to its configuration
_SEED_STEP = 16  # past the seeds that one route uses
_SHARES = np.linspace(0.0, 1.0, 400)  # of a motion's duration, at which its configuration is looked at


def keeping_configuration(move: FreeMove, request: RouteRequest) -> tuple[Trajectory, list[Note]]:
    """A route, and a note if it has to leave the configuration. A move that ordered "keep" is refused instead.

    The first search is held to no configuration, since that one tells whether there is a way at all.
    """
    motion = route_motion(request)
    if (other := _other_on_the_way(move, motion)) is None:
        return motion, []
    with suppress(MotionError):
        for number in range(_MAX_SEARCHES):
            kept = route_motion(request._replace(keep=move.tool.tip, seed=request.seed + _SEED_STEP * number))
            if _other_on_the_way(move, kept) is None:
                return kept, []
    problem = f"every way that was found passes through the configuration {other}"
    if _must_keep(move):
        raise MotionError(ErrorCode.OTHER_CONFIGURATION, f'{problem}; allow that with configuration = "any"')
    return motion, [Note(move.number, f": {problem}")]


def keeps_as_ordered(move: FreeMove, motion: Trajectory) -> bool:
    return not _must_keep(move) or _other_on_the_way(move, motion) is None


def _must_keep(move: FreeMove) -> bool:
    target = move.target
    return isinstance(target, PoseTarget) and target.configuration == "keep" and target.near is None


def _other_on_the_way(move: FreeMove, motion: Trajectory) -> str | None:
    """The first configuration that it changes to, unless its ends differ anyway or it may take any."""
    tip = move.tool.tip
    if not has_configurations(tip) or (isinstance(move.target, PoseTarget) and move.target.configuration == "any"):
        return None
    joints = motion.sample(_SHARES * motion.duration)[0]
    if (index := first_change(tip, joints)) is None or first_change(tip, joints[[0, -1]]) is not None:
        return None
    return name_of(int(configuration_masks(tip, joints)[index]), parts_of(tip))
