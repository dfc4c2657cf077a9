"""Join moves end to end, with a quintic blend in place of each corner.

The same blend serves tool curves, where lines and arcs meet, and joint paths, where a joint move takes part.
"""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Trajectory
from motiond.planners.cartesian.curve import STATION_WEIGHTS, TURN_LENGTH
from motiond.planners.cartesian.sections import BlendedPath, Section
from motiond.planners.polynomials.piecewise import hermite, spline

_BLEND_KNOTS = np.arange(1, 20) / 20  # as shares of a blend's length
_GRADED_KNOTS = 0.2 * (1.7 ** np.arange(24) - 1)  # distances from a blend, as multiples of its cut
_MAX_CUT_SHARE = 0.49  # of a move, for the blend at each of its ends
_RADIUS_SHARE = 0.99  # so that a blend lies inside its radius
_KNOT_SPACING = 0.02  # m of station, on a joint move
_TYPICAL_LEVER = 0.5  # m from a joint to the tool
_SAMPLES = np.linspace(0.0, 1.0, 17)[:, None]  # as shares of a joint move
_CURVE_SAMPLES = 513  # of a curved one, to measure its length
_DIFFERENCE_STEP = 1e-4  # of a joint move; a chord between two samples would miss a speed that peaks at an end


def blend_curves(curves: list[BlendedPath], robot: Robot) -> BlendedPath:
    """Join lines and arcs into one tool curve. The robot's jerk limits decide how round a blend is."""
    return _blend(curves, STATION_WEIGHTS, tool_jerk=_TYPICAL_LEVER * robot.limits[2].min())


def blend_paths(paths: list[BlendedPath]) -> BlendedPath:
    """Join joint paths, of joint moves or of traced curves, into one."""
    return _blend(paths, 1.0, tool_jerk=None)


def straight_joint_path(tip: Robot, start: Floats, goal: Floats) -> Trajectory:
    """The straight line between two (n,) joints, by station, for blending.

    The tool moves no farther than the station does, so a blend that is measured in stations keeps its radius.
    """
    positions = tip.fk(start + np.array([_SAMPLES, _SAMPLES + _DIFFERENCE_STEP]) * (goal - start))[..., :3, 3]
    tool_length = np.linalg.norm(positions[1] - positions[0], axis=1).max() / _DIFFERENCE_STEP
    length = max(tool_length, TURN_LENGTH * np.abs(goal - start).max())
    shares = np.linspace(0.0, 1.0, 9 + min(int(length / _KNOT_SPACING), 200))
    joints = start + shares[:, None] * (goal - start)
    joints[-1] = goal
    return spline(shares * length, joints)


def curved_joint_path(tip: Robot, motion: Trajectory) -> tuple[Trajectory, float]:
    """As `straight_joint_path`, for a motion from rest to rest. Also the stations [m] for each rad of its length."""
    times = np.linspace(0.0, motion.duration, _CURVE_SAMPLES)
    joints, velocities = motion.sample(times)[:2]
    speeds = np.linalg.norm(velocities, axis=1)
    lengths = np.append(0.0, (speeds[1:] + speeds[:-1]).cumsum()) * times[1] / 2
    steps = _DIFFERENCE_STEP * velocities[::8] / (speeds[::8, None] + 1e-300)
    positions = tip.fk(np.array([joints[::8], joints[::8] + steps]))[..., :3, 3]
    scale = max(np.linalg.norm(positions[1] - positions[0], axis=1).max() / _DIFFERENCE_STEP, TURN_LENGTH)
    count = 17 + min(int(scale * lengths[-1] / _KNOT_SPACING), 200)
    knots = motion.sample(np.interp(np.linspace(0.0, lengths[-1], count), lengths, times))[0]
    chords = np.linalg.norm(np.diff(knots, axis=0), axis=1)
    return spline(scale * np.append(0.0, chords.cumsum()), knots), float(scale)


def _blend(parts: list[BlendedPath], weights: Floats | float, tool_jerk: float | None) -> BlendedPath:
    """`weights` make the columns comparable in size. `tool_jerk` [m/s³] is about what the tool can do."""
    if len(parts) == 1:
        return parts[0]
    cuts = [0.0, *(_cut(before.sections[-1], after.sections[0]) for before, after in pairwise(parts)), 0.0]
    kept = [_kept_knots(part.path.knot_times, *ends) for part, ends in zip(parts, pairwise(cuts), strict=True)]
    # (3, k, columns): values, and first and second derivatives, at the kept knots of all parts
    states = np.concatenate([part.path.sample(knots)[:3] for part, knots in zip(parts, kept, strict=True)], axis=1)
    counts = [len(knots) for knots in kept]
    joins = np.cumsum(counts[:-1])  # the knot at which each blend ends
    sharpnesses = _sharpnesses(states[1, joins - 1] * weights, states[1, joins] * weights).tolist()
    shifts = [0.0]  # from each part's stations to those of the whole
    for (before, after), cut, sharpness in zip(pairwise(parts), cuts[1:-1], sharpnesses, strict=True):
        length = _blend_length(sharpness, cut, before.sections[-1], after.sections[0], tool_jerk)
        shifts.append(shifts[-1] + before.path.duration - 2 * cut + length)
    stations = np.concatenate(kept) + np.repeat(shifts, counts)
    sections = [
        section._replace(
            begin=max(section.begin, head) + shift,
            end=min(section.end, part.path.duration - tail) + shift,
            via_station=section.via_station + shift,
        )
        for part, shift, (head, tail) in zip(parts, shifts, pairwise(cuts), strict=True)
        for section in part.sections
    ]
    return BlendedPath(_with_blend_knots(stations, states, joins), sections)


def _with_blend_knots(stations: Floats, states: Floats, joins: NDArray[np.intp]) -> Trajectory:
    """The quintics through those states. Each blend, which ends at one of `joins`, gets knots for the timing."""
    begins = stations[joins - 1, None]
    inner = (begins + (stations[joins, None] - begins) * _BLEND_KNOTS).ravel()
    inner_states, places = hermite(stations, *states).sample(inner)[:3], joins.repeat(len(_BLEND_KNOTS))
    return hermite(np.insert(stations, places, inner), *np.insert(states, places, inner_states, axis=1))


def _cut(before: Section, after: Section) -> float:
    """The length [m] that the blend between two moves cuts off each."""
    radius = min(before.blend_radius, before.max_blend[1], after.max_blend[0])
    return before.blend_share * min(_RADIUS_SHARE * radius, _MAX_CUT_SHARE * min(before.length, after.length))


def _kept_knots(knots: Floats, head: float, tail: float) -> Floats:
    """The knots between two cuts, and more that crowd toward a small blend, so that timing can brake for it late."""
    kept = np.empty(len(knots) + 2 * len(_GRADED_KNOTS))
    return kept[: _fill_kept_knots(knots, head, tail, kept)]


@kernel
def _fill_kept_knots(knots: Floats, head: float, tail: float, kept: Floats) -> int:
    last = knots[-1] - tail
    head_room = tail_room = min(0.3 * (last - head), _KNOT_SPACING)
    margin = math.inf
    for index in range(len(knots) - 1):
        spacing = knots[index + 1] - knots[index]
        margin = min(margin, 0.2 * spacing)
        if knots[index] <= head < knots[index + 1]:
            head_room = min(head_room, spacing)
        if knots[index] < last <= knots[index + 1]:
            tail_room = min(tail_room, spacing)
    after_head, before_tail = _graded_count(head, head_room), _graded_count(tail, tail_room)
    for index in range(after_head):
        kept[index] = head + head * _GRADED_KNOTS[index]
    count, begin, end = after_head, kept[after_head - 1], last - tail * _GRADED_KNOTS[before_tail - 1]
    for knot in knots:
        if begin + margin < knot < end - margin:
            kept[count] = knot
            count += 1
    for index in range(before_tail):
        kept[count + index] = last - tail * _GRADED_KNOTS[before_tail - 1 - index]
    return count + before_tail


@subkernel
def _graded_count(cut: float, room: float) -> int:
    """How many of the graded knots fit into that room [m]. The one on the cut always does."""
    count = 1
    while count < len(_GRADED_KNOTS) and 0 < cut * _GRADED_KNOTS[count] < room:
        count += 1
    return count


def _sharpnesses(arriving: Floats, leaving: Floats) -> Floats:
    """(m,) sin² of half the turn between (m, columns) tangents."""
    cosines = (arriving * leaving).sum(axis=1) / np.sqrt((arriving**2).sum(axis=1) * (leaving**2).sum(axis=1) + 1e-300)
    sharpnesses: Floats = ((1 - cosines) / 2).clip(0.0, 1.0)
    return sharpnesses


def _blend_length(sharpness: float, cut: float, before: Section, after: Section, tool_jerk: float | None) -> float:
    """The stations [m] that a blend spans, which decide its shape.

    A round one lets the tool keep its speed. If it must slow down anyway, one that curves mostly in its middle, where
    the tool is slowest, is much quicker.
    """
    cosine = math.sqrt(1 - sharpness)
    round_length = cut * max(3.75 * cosine / (1 + 0.875 * cosine), 1.5)  # the tangent in its middle is as long as these
    if tool_jerk is not None:
        within_jerk = 12 * math.sqrt(sharpness) * max(before.speed, after.speed) ** 3 <= tool_jerk * round_length**2
        if within_jerk or before.constant_speed or after.constant_speed:
            return round_length
    return cut * (2 + 0.6 * sharpness)
