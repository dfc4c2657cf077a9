"""What a collision refusal means for free moves: to try again with more caution, or to suggest one."""

from collections.abc import Sequence

from motiond.models.errors import ErrorCode, MotionError
from motiond.planners.cartesian.feed_rate import KEPT_SPEED_SHARE
from motiond.planners.sequence.context import Caution
from motiond.planners.sequence.moves import AnyMove, CartesianMove, FreeMove, Jog
from motiond.planners.sequence.timeline import Timeline
from motiond.planners.verifier.collision import CollisionChecker

_ADDED_ROOMS = (0.0, 0.002, 0.003, 0.005, 0.01)  # m, attempt by attempt
MAX_CAUTIOUS_ATTEMPTS = len(_ADDED_ROOMS)

_COLLISIONS = (ErrorCode.COLLISION, ErrorCode.SELF_COLLISION)
_ATTEMPTS_WITH_BLENDS = 3
_SPARE_SHARE = 0.9  # of the speed that would just do
_HINT = 'a free move (path = "free", or job kind 8 or 9) would look for a way around'


def caution_may_help(error: MotionError, moves: Sequence[AnyMove]) -> bool:
    """Whether the verifier or the driver may have refused the job for one of its routes, or a blend beside one."""
    if error.code is ErrorCode.PATH_TOLERANCE:
        return any(isinstance(move, FreeMove) for move in moves)
    if error.code not in _COLLISIONS or not (number := error.move):
        return False
    first = number - 2 if number > 1 and moves[number - 2].blends else number - 1
    return any(isinstance(move, FreeMove) for move in moves[first : number + moves[number - 1].blends])


def more_cautious(caution: Caution, refusal: MotionError, attempt: int) -> Caution:
    """How far a controller cuts a route's corners is known only once the whole job is prepared."""
    blends = attempt < _ATTEMPTS_WITH_BLENDS
    if refusal.code is ErrorCode.PATH_TOLERANCE or not attempt:  # finer thinning may slow the job's lines too
        return caution._replace(speed_share=caution.speed_share / 2, blends=blends)
    return Caution(_ADDED_ROOMS[attempt], 0.8 * caution.speed_share, caution.thinning_share / 2, blends)


def sparing_tool_paths(moves: Sequence[AnyMove], speed_share: float) -> Caution | None:
    """A driver slows a job evenly to `speed_share`. If a route is the cause, it can be slowed in place of the lines."""
    kinds = (any(isinstance(move, kind) for move in moves) for kind in (FreeMove, CartesianMove))
    if speed_share >= KEPT_SPEED_SHARE or not all(kinds):
        return None
    return Caution(speed_share=speed_share * _SPARE_SHARE)


def with_free_move_hint(error: MotionError, timeline: Timeline, checker: CollisionChecker) -> MotionError:
    """The refusal, which suggests a free move if a move collides on its way to a target that is clear."""
    if error.code not in _COLLISIONS or not (number := error.move):
        return error
    times = timeline.times[number - 1]
    target = timeline.trajectory.state_at(times.end).position
    if number in timeline.row_times:  # a process path has remedies of its own
        return error
    if isinstance(times.move, Jog) or not checker.carrying(times.move.carried).is_clear(target):
        return error
    return error.reworded(f"{error}; {_HINT}", move=number)
