"""A depth-first search over the stretches of a job, for joints to end each joint move on from which the rest can run.

Each move tries its nearest solution first. It tries others only once a tool path after it has failed, so a joint move
that merely collides is never sent another way. The work is linear in the job: each step forward buys `_MAX_TRIES`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import JointState
from motiond.planners.sequence.choice.fork import Fork
from motiond.planners.sequence.choice.stretches import (
    DEPEND_ON_JOINTS,
    Failure,
    Stretch,
    ending_on,
    open_target,
    stretches_of,
    try_out,
)
from motiond.planners.sequence.context import Context
from motiond.planners.sequence.moves import AnyMove, CartesianMove
from motiond.planners.sequence.notes import Note
from motiond.planners.verifier.collision import CollisionChecker

_MAX_TRIES = 48  # of stretches, since the search last got farther into the job
_TRIES_OF_NO_ROUTE = 16  # that it counts as, since a search for a route gives up only after a long time
_MAX_BACK = 12  # stretches from the farthest one


class Choice(NamedTuple):
    """The moves with the solutions that get farthest, which is to the job's end if any do."""

    moves: list[AnyMove]
    notes: list[Note]  # one for each move that does not end on its nearest solution


class _Chosen(NamedTuple):
    joints: Floats
    note: Note


def choice_may_help(error: MotionError, moves: Sequence[AnyMove]) -> bool:
    """Whether the last of `moves`, which was refused, is a tool path that begins on joints that IK chooses."""
    is_path = bool(moves) and isinstance(moves[-1], CartesianMove)
    return is_path and error.code in DEPEND_ON_JOINTS and any(map(open_target, moves))


def choose_solutions(
    moves: Sequence[AnyMove], start: JointState, context: Context, checker: CollisionChecker
) -> Choice | None:
    """None if no other solutions get farther than the nearest ones. `checker` is for the tool paths."""
    stretches = stretches_of(moves)
    if not (chosen := _search(stretches, start, context, checker)):
        return None
    for index, (joints, _) in chosen.items():
        stretches[index] = ending_on(stretches[index], joints)
    return Choice([move for stretch in stretches for move in stretch], [note for _, note in chosen.values()])


def _search(
    stretches: list[Stretch], start: JointState, context: Context, checker: CollisionChecker
) -> dict[int, _Chosen]:
    """By the index of the stretch."""
    forks, best, progress = [Fork(stretches[0], start, context)], dict[int, _Chosen](), (0, False)
    depth, tries = 1, 0
    while (tries := tries + 1) <= _MAX_TRIES:
        outcome = try_out(ending_on(forks[-1].stretch, forks[-1].chosen), forks[-1].start, context, checker)
        if isinstance(outcome, Failure):
            if outcome.error.code is ErrorCode.NO_ROUTE:
                tries += _TRIES_OF_NO_ROUTE - 1
            if outcome.progress > progress:
                best, progress = _chosen_in(forks), outcome.progress
            if outcome.error.code not in DEPEND_ON_JOINTS or not _back_up(forks, outcome, max(depth - _MAX_BACK, 0)):
                break
        elif len(forks) == len(stretches):
            return _chosen_in(forks)
        else:
            forks.append(Fork(stretches[len(forks)], JointState.at_rest(outcome), context))
            if len(forks) > depth:
                depth, tries = len(forks), 0
    return best


def _back_up(forks: list[Fork], failure: Failure, fewest: int) -> bool:
    """Drop forks until the last one has another solution to try, and say whether one has."""
    while len(forks) > fewest:
        fork = forks[-1]
        if fork.dooms(failure):
            return False
        if fork.advance(failure):
            return True
        failure = forks.pop().blocked or failure
    return False


def _chosen_in(forks: list[Fork]) -> dict[int, _Chosen]:
    return {index: _Chosen(fork.chosen, fork.note()) for index, fork in enumerate(forks) if fork.chosen is not None}
