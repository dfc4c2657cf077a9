"""Making and combining piecewise polynomials."""

from collections.abc import Sequence

import numpy as np

from motiond.models.arrays import Floats, as_floats
from motiond.models.kernels.jit import kernel
from motiond.models.trajectory import Trajectory, shift_origins
from motiond.planners.polynomials import quintic
from motiond.planners.polynomials.cubic_spline import Ends, spline_slopes

_SAME_KNOT = 1e-9  # s
_STRAIGHT = 1e-9  # rad or m


def spline(knots: Floats, values: Floats) -> Trajectory:
    """The cubic spline through (m, n) `values` at (m,) `knots`, which rise from 0. Its ends are not-a-knot."""
    values = np.ascontiguousarray(values, dtype=np.float64)
    coefficients = np.empty((len(knots) - 1, values.shape[1], 4))
    _fill_cubics(knots[1:] - knots[:-1], values, np.empty(values.shape), np.empty(len(knots)), coefficients)
    return Trajectory(knots, coefficients, values[-1])


@kernel
def _fill_cubics(lengths: Floats, values: Floats, slopes: Floats, pivots: Floats, coefficients: Floats) -> None:
    spline_slopes(values, lengths, Ends.NOT_A_KNOT, slopes, pivots)
    for segment in range(len(lengths)):
        inverse = 1.0 / lengths[segment]
        for column in range(values.shape[1]):
            cubic, mean = (
                coefficients[segment, column],
                (values[segment + 1, column] - values[segment, column]) * inverse,
            )
            here, there = slopes[segment, column] - mean, slopes[segment + 1, column] - mean
            cubic[0], cubic[1] = values[segment, column], slopes[segment, column]
            cubic[2], cubic[3] = -(2.0 * here + there) * inverse, (here + there) * inverse * inverse


def hermite(knots: Floats, values: Floats, first: Floats, second: Floats) -> Trajectory:
    """The quintics that have these (m, n) values and first and second derivatives at (m,) `knots`."""
    values, first, second = (as_floats(each, "states") for each in (values, first, second))
    coefficients = np.empty((len(knots) - 1, values.shape[1], 6))
    _fill_quintics(knots[1:] - knots[:-1], values, first, second, coefficients)
    return Trajectory(knots, coefficients, values[-1].copy())


@kernel
def _fill_quintics(lengths: Floats, values: Floats, first: Floats, second: Floats, coefficients: Floats) -> None:
    for segment in range(len(lengths)):
        h, inverse, after = lengths[segment], 1.0 / lengths[segment], segment + 1
        for column in range(values.shape[1]):
            unit = quintic.hermite(
                values[after, column] - values[segment, column],
                first[segment, column] * h,
                second[segment, column] * h * h,
                first[after, column] * h,
                second[after, column] * h * h,
            )
            terms, scale = coefficients[segment, column], inverse * inverse
            terms[0], terms[1], terms[2] = (
                values[segment, column],
                first[segment, column],
                0.5 * second[segment, column],
            )
            for power in range(3, 6):
                scale *= inverse
                terms[power] = unit[power - 1] * scale


def from_unit_segments(lengths: Floats, unit: Floats, end: Floats, duration: float) -> Trajectory:
    """A trajectory of `duration` [s], from (k,) relative lengths and (k, n, terms) polynomials on 0 <= u <= 1."""
    knots, coefficients = np.empty(len(lengths) + 1), np.empty(unit.shape)
    _scale_segments(lengths, unit, float(duration), knots, coefficients)
    return Trajectory(knots, coefficients, end.copy())


@kernel
def _scale_segments(lengths: Floats, unit: Floats, duration: float, knots: Floats, coefficients: Floats) -> None:
    total = 0.0
    for length in lengths:
        total += length
    knots[0] = 0.0
    for segment in range(len(lengths)):
        length = lengths[segment] * (duration / total)
        knots[segment + 1] = knots[segment] + length
        factor = 1.0
        for power in range(unit.shape[2]):
            for column in range(unit.shape[1]):
                coefficients[segment, column, power] = unit[segment, column, power] * factor
            factor /= length
    knots[len(lengths)] = duration


def knot_values(trajectory: Trajectory) -> Floats:
    """(knots, columns) its values at its knots."""
    return np.vstack([trajectory.coefficients[:, :, 0], trajectory.end])


def columns_of(trajectory: Trajectory, columns: slice) -> Trajectory:
    return Trajectory(trajectory.knot_times, trajectory.coefficients[:, columns], trajectory.end[columns])


def is_straight(trajectory: Trajectory) -> bool:
    """Whether it stays on the line through its ends."""
    way, powers = trajectory.end - trajectory.start, np.arange(1, trajectory.coefficients.shape[2])
    terms = trajectory.coefficients[:, :, 1:] * np.diff(trajectory.knot_times)[:, None, None] ** powers
    across = terms - way[:, None] * (way @ terms)[:, None] / (way @ way + 1e-300)
    return bool(np.abs(across).max(initial=0) < _STRAIGHT)


def between_knots(trajectory: Trajectory, begin: float, end: float) -> Trajectory:
    """The part between the knots that are nearest to two times."""
    first, last = np.abs(trajectory.knot_times - [[begin], [end]]).argmin(axis=1)
    knots = trajectory.knot_times[first : last + 1]
    return Trajectory(knots - knots[0], trajectory.coefficients[first:last], knot_values(trajectory)[last])


def stretched(trajectory: Trajectory, duration: float) -> Trajectory:
    """The same motion in another time. One that stands still stays as it is."""
    if not trajectory.duration:
        return trajectory
    factor = duration / trajectory.duration
    scales = factor ** -np.arange(trajectory.coefficients.shape[2], dtype=float)
    knots = np.append(trajectory.knot_times[:-1] * factor, duration)
    events = [event._replace(time=event.time * factor) for event in trajectory.events]
    return Trajectory(knots, trajectory.coefficients * scales, trajectory.end, events)


def side_by_side(parts: Sequence[tuple[float, Trajectory]]) -> Trajectory:
    """One trajectory with the columns of all parts, each of which begins after its own delay [s]."""
    knots = np.unique(np.concatenate([[0.0], *(delay + part.knot_times for delay, part in parts)]))
    knots = knots[np.diff(knots, prepend=-1.0) > _SAME_KNOT]
    begins, middles = knots[:-1], (knots[:-1] + knots[1:]) / 2
    terms = max(part.coefficients.shape[2] for _, part in parts)
    blocks = []
    for delay, part in parts:
        padded = np.zeros((len(part.coefficients) + 2, len(part.end), terms))  # at rest before and after
        padded[0, :, 0], padded[-1, :, 0] = part.start, part.end
        padded[1:-1, :, : part.coefficients.shape[2]] = part.coefficients
        segments = np.searchsorted(part.knot_times, middles - delay)
        shift_origins(block := padded[segments], begins - delay - part.knot_times[segments - 1])
        blocks.append(block)
    return Trajectory(knots, np.concatenate(blocks, axis=1), np.concatenate([part.end for _, part in parts]))
