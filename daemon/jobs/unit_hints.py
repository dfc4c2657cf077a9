"""Says when a move's numbers look like metres or radians: in a refusal, or in a note if the move can run."""

from collections.abc import Sequence

from motiond.daemon.jobs.job import Move
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.wrong_units import (
    METRES,
    METRES_PER_SECOND,
    RADIANS,
    like_metres,
    like_metres_per_second,
    like_radians,
    may_be_radians,
    pose_unit_warnings,
)
from motiond.planners.joint.request import MAX_DURATION
from motiond.planners.sequence.notes import Note
from motiond.planners.timing.path_timing import MAX_JOB_DURATION

_ABOUT_ANGLES = (ErrorCode.UNREACHABLE, ErrorCode.OTHER_CONFIGURATION, ErrorCode.JOINT_LIMIT)
_ABOUT_POSITIONS = (
    *_ABOUT_ANGLES,
    ErrorCode.COLLISION,
    ErrorCode.SELF_COLLISION,
    ErrorCode.BASE_MUST_MOVE,
    ErrorCode.PATH_TOLERANCE,
)


def hinted_by_number(error: MotionError, moves: Sequence[Move]) -> MotionError:
    """The refusal with any hints added, if it is that of one of these resolved moves."""
    return hinted(error, moves[error.move - 1]) if error.move else error


def hinted(error: MotionError, move: Move) -> MotionError:
    """The refusal of this move, with any hints added."""
    takes_too_long = error.code is ErrorCode.TOO_LARGE and error.bound in (MAX_DURATION, MAX_JOB_DURATION)
    hints = [METRES_PER_SECOND] if takes_too_long and like_metres_per_second(move.speed) else []
    if error.code in _ABOUT_POSITIONS:
        poses = [pose for pose in (move.pose, move.position, *move.through) if isinstance(pose, list)]
        if any(like_metres(pose[:3]) for pose in poses):
            hints.append(METRES)
        in_radians = may_be_radians if error.code in _ABOUT_ANGLES else like_radians
        if any(map(in_radians, (move.joints or [], *move.via, *(pose[3:] for pose in poses)))):
            hints.append(RADIANS)
    return error.reworded("; ".join([str(error), *hints]), move=error.move)


def unit_notes(moves: Sequence[Move]) -> list[Note]:
    """For resolved moves that can run: each warning once, with the first move that raises it."""
    first: dict[str, int] = {}
    for number, move in enumerate(moves, 1):
        if pose := move.pose or move.position:
            for warning in pose_unit_warnings(pose):
                first.setdefault(warning, number)
        if move.drive and like_radians(move.drive[2:]):
            first.setdefault(RADIANS, number)
        if move.drive and like_metres(move.drive[:2]):
            first.setdefault(METRES, number)
        if move.joints and like_radians(move.joints):
            first.setdefault(RADIANS, number)
        if like_metres_per_second(move.speed):
            first.setdefault(METRES_PER_SECOND, number)
    return [Note(number, f": {warning}") for warning, number in first.items()]
