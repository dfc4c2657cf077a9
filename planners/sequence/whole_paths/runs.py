"""A run: tool paths that follow each other, and so are planned together, with any joint move that leads to them."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from motiond.models.trajectory import JointState
from motiond.planners.mobile.tool_paths import AT_POSE
from motiond.planners.sequence.moves import AnyMove, CartesianMove, Dwell, JointMove, JointTarget, PoseTarget, Spline
from motiond.planners.sequence.singularity_guard import small_step_to


class Run(NamedTuple):
    """Attributes:
    opening: a joint move or a free move, that leaves it to the paths which joints it ends on.
    moves: the paths, and dwells among them.
    first: the first path. The others have its tool, its locks and its load, and spin if it does.
    """

    opening: JointMove | None
    moves: list[AnyMove]
    first: CartesianMove

    @property
    def entry(self) -> PoseTarget | None:
        """The target of the joint move to the first pose, if there is one."""
        target = self.opening.target if self.opening else self.first.entry if isinstance(self.first, Spline) else None
        return target if isinstance(target, PoseTarget) else None


def is_planned_whole(move: AnyMove) -> bool:
    return isinstance(move, CartesianMove) and bool(move.tool.tip.tracks or move.spins or move.lift_off)


def run_at(moves: Sequence[AnyMove], start: JointState) -> Run | None:
    """The one that begins with the first of `moves`, if any does."""
    opening = moves[0] if isinstance(moves[0], JointMove) else None
    index = len(list(takewhile(lambda move: isinstance(move, Dwell), moves[1:]))) + 1 if opening else 0
    if index == len(moves) or not (isinstance(first := moves[index], CartesianMove) and is_planned_whole(first)):
        return None
    if opening and not (_leaves_the_choice(opening, first, start) and (index == 1 or not isinstance(first, Spline))):
        return None
    last = index
    while not first.lift_off and last + 1 < len(moves) and _goes_on(first, moves[last], moves[last + 1]):
        last += 1
    return Run(opening, list(moves[bool(opening) : last + 1]), first)


def _leaves_the_choice(move: JointMove, path: CartesianMove, start: JointState) -> bool:
    """A small step must not become a large motion, so it ends on its nearest solution."""
    target, tip = move.target, move.tool.tip
    if not isinstance(target, PoseTarget) or target.near is not None or target.chosen is not None:
        return False
    kinds = ("pose",) * bool(tip.tracks and not move.parked) + ("axis",) * path.spins
    is_alike = move.tool is path.tool and move.locked == path.locked and (path.parked or not move.parked)
    leads_there = not isinstance(path, Spline) or np.abs(path.entry.pose - target.pose).max() < AT_POSE
    is_plain = not (move.via or start.moving or path.parked or small_step_to(target, tip.fk(start.position)))
    return bool(target.kind in kinds and is_alike and leads_there and is_plain)


def _goes_on(first: CartesianMove, before: AnyMove, move: AnyMove) -> bool:
    """A path to joints has to end on them, so the one after it has no say in that."""
    if before.changes_load or (isinstance(before, CartesianMove) and isinstance(before.target, JointTarget)):
        return False
    if not isinstance(move, CartesianMove) or isinstance(move, Spline):
        return isinstance(move, Dwell)
    alike = (move.tool, move.locked, move.parked, move.spins) == (first.tool, first.locked, first.parked, first.spins)
    return alike and not move.lift_off
