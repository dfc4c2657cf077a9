"""Says in a refusal when a move's numbers look like metres or radians."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager

from motiond.daemon.jobs.job import Move
from motiond.models.errors import ErrorCode, MotionError

_ABOUT_PLACES = (
    ErrorCode.UNREACHABLE,
    ErrorCode.OTHER_CONFIGURATION,
    ErrorCode.JOINT_LIMIT,
    ErrorCode.COLLISION,
    ErrorCode.SELF_COLLISION,
    ErrorCode.BASE_MUST_MOVE,
    ErrorCode.PATH_TOLERANCE,
)
_FEW_METRES = 5.0


@contextmanager
def unit_hints(moves: list[Move]) -> Iterator[None]:
    """For refusals that begin with the number of one of these resolved moves."""
    try:
        yield
    except MotionError as error:
        named = re.match(r"move (\d+): ", str(error))
        found = hints(moves[int(named[1]) - 1], error.code) if named else []
        raise MotionError(error.code, "; ".join([str(error), *found])) from None


def hints(move: Move, code: ErrorCode) -> list[str]:
    """What to add to a refusal of this move."""
    if code is ErrorCode.TOO_LARGE and move.speed and move.speed < 1:
        return ["speeds are in mm/s, and this one looks like m/s"]
    if code not in _ABOUT_PLACES:
        return []
    places = [place for place in (move.pose, move.position, *move.through) if isinstance(place, list)]
    found = []
    if any(0 < max(map(abs, place[:3])) < _FEW_METRES for place in places):
        found.append("positions are in mm, and these look like metres")
    if any(map(_like_radians, (move.joints or [], *move.via, *(place[3:] for place in places)))):
        found.append("angles are in degrees, and these look like radians")
    return found


def _like_radians(angles: list[float]) -> bool:
    """Small angles in degrees are mostly round numbers."""
    largest = max(map(abs, angles), default=0.0)
    return 1 < largest <= math.tau + 0.02 and largest % 0.5 != 0
