"""Lines and arcs as tool curves. The tool turns evenly along them, about one axis."""

import math

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.planners.paths.curve import SAME_POSE, TURN_LENGTH, ToolCurve, quaternions

_TURN_STEP = 0.04  # rad between a curve's knots: a spline through them is true to 1e-7 of the radius
_FLAT = 1e-5  # m: three points this close to one line give no circle that their rounding would not change
_MAX_RADIUS = 100.0  # m


def shape_through(poses: Floats, previous: ToolCurve | None = None) -> ToolCurve | None:
    """The line between (2, 4, 4) poses or the arc through (3, 4, 4); None for a line of no length.

    The tool turns the short way; on an arc, the way that passes nearer to the middle pose's orientation.
    The quaternions continue those of `previous`, so that the two curves can be blended.
    """
    places, turns = poses[:, :3, 3], quaternions(poses[:, :3, :3])
    if previous and previous.spline.end[3:] @ turns[0] < 0:
        turns = -turns
    first, last = turns[0], turns[-1] if turns[0] @ turns[-1] > -0.99 else -turns[-1]
    half_turn = 2 * math.atan2(math.dist(first, last), math.dist(first, -last))
    if len(poses) == 3:
        places = _arc(places[0], places[1], places[2], least=2 * half_turn)
    elif math.hypot(math.dist(*places), 2 * half_turn * TURN_LENGTH) <= SAME_POSE:
        return None
    else:
        places = places[0] + _shares(2 * half_turn) * (places[1] - places[0])
    shares = np.linspace(0.0, 1.0, len(places))[:, None]
    if half_turn > 1e-9:
        turns = (np.sin((1 - shares) * half_turn) * first + np.sin(shares * half_turn) * last) / math.sin(half_turn)
    else:
        turns = first + shares * (last - first)
    return ToolCurve.through(np.hstack([places, turns]))


def _shares(turn: float) -> Floats:
    count = math.ceil(turn / _TURN_STEP) or 1
    return np.arange(count + 1)[:, None] / count


def _arc(start: Floats, via: Floats, end: Floats, least: float) -> Floats:
    """Evenly spaced points, at least as many as a turn by `least` needs."""
    a, b = via - start, end - start
    aa, ab, bb = float(a @ a), float(a @ b), float(b @ b)
    area = aa * bb - ab * ab  # the square of twice the triangle's
    sides = aa, bb, aa + bb - 2 * ab
    if area <= _FLAT**2 * max(sides) or math.prod(sides) > 4 * area * _MAX_RADIUS**2:
        raise MotionError(
            ErrorCode.INVALID_REQUEST,
            "the arc's start, its through point and its end lie on one line, or two of them coincide; "
            "use a line, and make a full circle of two arcs",
        )
    inward = (bb * (aa - ab) * a + aa * (bb - ab) * b) / (2 * area)
    ahead = bb * a - aa * b  # the tangent at the start
    ahead *= math.sqrt((inward @ inward) / (ahead @ ahead))
    angle = math.atan2((b - inward) @ ahead, (inward - b) @ inward) % math.tau
    angles = angle * _shares(max(angle, least, 4 * _TURN_STEP))
    points: Floats = start + 2 * np.sin(angles / 2) ** 2 * inward + np.sin(angles) * ahead
    return points
