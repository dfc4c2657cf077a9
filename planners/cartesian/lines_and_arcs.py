"""Lines and arcs as tool curves."""

import math
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.units import DEGREES_PER_RAD
from motiond.planners.cartesian import quaternions
from motiond.planners.cartesian.curve import SAME_POSE, TURN_LENGTH, ToolCurve
from motiond.planners.cartesian.quaternions import IDENTITY, angle_between, conjugate, multiply, slerp

_KNOT_ANGLE = 0.04  # rad between a curve's knots: a spline through them is true to 1e-7 of the radius
_COLLINEAR = 1e-5  # m: three points this close to one line give no circle that their rounding would not change
_MAX_RADIUS = 100.0  # m
_SLERP_TOLERANCE_SHARE = 0.4  # a slerp that passes this close to an arc's via pose will do
_MAX_SWING = math.pi / 2  # rad off the slerp; more is rather a placeholder than an orientation
_MIN_SWING_KNOTS = 32  # on each side of a via pose that is off the slerp


class LineOrArc(NamedTuple):
    curve: ToolCurve
    via_station: float | None = None  # m: where an arc passes its middle pose
    oriented_via: bool = False  # the tool leaves its slerp for that pose's orientation


def line_or_arc(poses: Floats, previous: ToolCurve | None, tolerance: float) -> LineOrArc | None:
    """The line between (2, 4, 4) poses or the arc through (3, 4, 4); None for a line of no length.

    The tool turns evenly about one axis (a slerp), the short way. On an arc it takes the way that is nearer to the
    middle pose's orientation, and leaves the slerp as far as it must to pass that within `tolerance` [m].
    The quaternions continue those of `previous`, so that the two curves can be blended.
    """
    positions, orientations = poses[:, :3, 3], quaternions.from_matrices(poses[:, :3, :3])
    if previous and previous.spline.end[3:] @ orientations[0] < 0:
        orientations = -orientations
    first, last = orientations[0], orientations[-1]
    if first @ last <= -0.99:  # nearly a full turn has no clear axis
        last = -last
    angle = angle_between(first, last)
    if len(poses) == 2:
        if math.hypot(math.dist(*positions.tolist()), angle * TURN_LENGTH) <= SAME_POSE:
            return None
        if angle <= _KNOT_ANGLE:  # its ends are all its knots
            return LineOrArc(ToolCurve.through(np.concatenate([positions, (first, last)], axis=1)))
        return LineOrArc(_with_slerp(positions[0] + _knot_shares(angle) * (positions[1] - positions[0]), first, last))
    arc, via = _Arc(*positions), orientations[1]
    if angle_between(slerp(first, last, arc.via_share), via) * TURN_LENGTH > _SLERP_TOLERANCE_SHARE * tolerance:
        return _with_oriented_via(arc, first, via, last)
    curve = _with_slerp(arc.positions(_knot_shares(max(arc.angle, angle, 4 * _KNOT_ANGLE))), first, last)
    return LineOrArc(curve, arc.via_share * curve.length)


def even_orientation(start: Floats, position: Floats, end: Floats) -> Floats:
    """The (3, 3) rotation at `position`, on the arc between two (4, 4) poses, if the tool slerps the short way."""
    first, last = quaternions.from_matrices(np.array([start[:3, :3], end[:3, :3]]))
    share = _Arc(start[:3, 3], position, end[:3, 3]).via_share
    rotation: Floats = quaternions.to_matrices(slerp(first, last, share)[None])[0]
    return rotation


class _Arc:
    """The part of a circle from `start` through `via` to `end`.

    Attributes:
        angle: [rad] that it spans.
        via_share: the share of it that lies before `via`.
    """

    def __init__(self, start: Floats, via: Floats, end: Floats) -> None:
        a, b = via - start, end - start
        aa, ab, bb = float(a @ a), float(a @ b), float(b @ b)
        gram = aa * bb - ab * ab  # the square of twice the triangle's area
        squared_sides = aa, bb, aa + bb - 2 * ab
        if gram <= _COLLINEAR**2 * max(squared_sides) or math.prod(squared_sides) > 4 * gram * _MAX_RADIUS**2:
            raise MotionError(
                ErrorCode.INVALID_REQUEST,
                "the arc's start, its through point and its end lie on one line, or two of them coincide; "
                "use a line, and make a full circle of two arcs",
            )
        center = (bb * (aa - ab) * a + aa * (bb - ab) * b) / (2 * gram)  # from the start
        tangent = bb * a - aa * b  # at the start
        tangent *= math.sqrt((center @ center) / (tangent @ tangent))
        to_via, self.angle = (math.atan2((to - center) @ tangent, (center - to) @ center) % math.tau for to in (a, b))
        self._start, self._center, self._tangent, self.via_share = start, center, tangent, to_via / self.angle

    def positions(self, shares: Floats) -> Floats:
        """(m, 3) at (m, 1) shares of the arc."""
        angles = self.angle * shares
        points: Floats = self._start + 2 * np.sin(angles / 2) ** 2 * self._center + np.sin(angles) * self._tangent
        return points


def _knot_shares(angle: float) -> Floats:
    count = math.ceil(angle / _KNOT_ANGLE) or 1
    return np.arange(count + 1)[:, None] / count


def _with_slerp(positions: Floats, first: Floats, last: Floats) -> ToolCurve:
    shares = np.arange(len(positions))[:, None] / (len(positions) - 1)
    return ToolCurve.through(np.concatenate([positions, slerp(first, last, shares)], axis=1))


def _with_oriented_via(arc: _Arc, first: Floats, via: Floats, last: Floats) -> LineOrArc:
    """The slerp from `first` to `last` is hastened or delayed, to come nearest to `via` at the arc's via point.

    What is then left is a swing that grows up to that point and fades after it. Neither ever overshoots.
    """
    angle, via_share = angle_between(first, last), arc.via_share
    nearest_angle = 2 * math.atan2(via @ (last - first * (first @ last)), (via @ first) * math.sin(angle / 2))
    progress = min(max(nearest_angle / angle, 0.0), 1.0) if angle > 1e-6 else via_share  # of the slerp, at the via
    swing = multiply(conjugate(slerp(first, last, progress)), via)
    swing *= math.copysign(1.0, swing[0])
    if (swing_angle := angle_between(IDENTITY, swing)) > _MAX_SWING + 1e-6:
        raise MotionError(
            ErrorCode.INVALID_REQUEST,
            f"the arc's through pose is turned {swing_angle * DEGREES_PER_RAD:.0f} deg off the way from its start to "
            f"its end, and may be {_MAX_SWING * DEGREES_PER_RAD:g}; give only x y z if its orientation does not count, "
            "or make two arcs",
            value=swing_angle,
            bound=_MAX_SWING,
        )
    count = max(math.ceil(max(arc.angle, 2 * (angle + swing_angle)) / _KNOT_ANGLE), _MIN_SWING_KNOTS)
    shares = _swing_knot_shares(via_share, count)
    centred = _centred(shares, via_share)
    orientations = multiply(
        slerp(first, last, _warped(shares, via_share, progress)), slerp(IDENTITY, swing, 4 * centred * (1 - centred))
    )
    curve = ToolCurve.through(np.hstack([arc.positions(shares), orientations]))
    return LineOrArc(curve, curve.knots[count], oriented_via=True)


def _swing_knot_shares(via_share: float, count: int) -> Floats:
    """(2 count + 1, 1) shares of the arc with `via_share` in their middle, closer where the swing is quick."""
    fine = np.interp(np.arange(16 * count + 1), (0, 8 * count, 16 * count), (0.0, via_share, 1.0))
    even = np.interp(np.arange(2 * count + 1), (0, count, 2 * count), (0.0, via_share + 0.5, 2.0))
    shares: Floats = np.interp(even, fine + _centred(fine, via_share), fine)[:, None]
    return shares


def _warped(shares: Floats, via_share: float, progress: float) -> Floats:
    """Rises smoothly from 0 to 1 as `shares` do, and is `progress` at `via_share`."""
    if progress < via_share:
        extreme, weight = ((shares - via_share).clip(0) / (1 - via_share)) ** 3, 1 - progress / via_share
    else:
        extreme, weight = 1 - ((via_share - shares).clip(0) / via_share) ** 3, (progress - via_share) / (1 - via_share)
    warped: Floats = shares + weight * (extreme - shares)
    return warped


def _centred(shares: Floats, via_share: float) -> Floats:
    """Rises strictly from 0 to 1 as `shares` do, and is a half at `via_share`."""
    return shares * (1 - via_share) / (shares * (1 - via_share) + (1 - shares) * via_share)
