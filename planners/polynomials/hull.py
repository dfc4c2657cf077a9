"""The range that piecewise polynomials cover, for the planners, by subdividing their Bernstein form.

A polynomial lies within the range of its Bernstein coefficients, so a piece is dropped only once it is proved
to hold nothing beyond the best value found. The verifier finds its own extremes in another way.
"""

from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.trajectory import Trajectory

_DEPTH = 48  # pieces that may wait to be examined, one for each halving
_PRECISION = 1e-13  # relative to the size of the Bernstein coefficients of the segment


class Hull(NamedTuple):
    """Each (orders, n), or (k, orders, n) by segment. Order 0 is the value, 1 its derivative, and so on."""

    lowest: Floats
    lowest_at: Floats
    highest: Floats
    highest_at: Floats


def hull(knot_times: Floats, coefficients: Floats, orders: int = 1, *, by_segment: bool = False) -> Hull:
    """Return the least and greatest values, and their times, for arrays laid out as in a `Trajectory`."""
    segments, columns, terms = coefficients.shape
    found = np.full((4, segments if by_segment else 1, orders, columns), -np.inf)
    _search(knot_times, coefficients, np.empty((_DEPTH + 1, terms + 2)), found)
    found[0] *= -1.0
    return Hull(*(found if by_segment else found[:, 0]))


def segment_peaks(trajectory: Trajectory, order: int, floors: Floats) -> Floats:
    """(k, n) the greatest magnitude of a derivative in each segment, or the (n,) or (k, n) floor if that is greater.

    What is proved to lie under its floor is not searched, which is most of a motion if the floors are its limits.
    """
    segments, columns, terms = trajectory.coefficients.shape
    peaks = np.empty((columns, segments))  # NumPy reduces long rows many times faster than short ones
    peaks.T[:] = floors
    _raise_peaks(trajectory.knot_times, trajectory.coefficients, order, np.empty((_DEPTH + 1, terms + 2)), peaks)
    return peaks.T


@subkernel
def _maximum(pieces: Floats, terms: int, best: float, best_at: float, slack: float) -> tuple[float, float]:
    """Raise `best` to the maximum of pieces[0]. A row holds Bernstein coefficients, then its start and length."""
    top = 0
    while top >= 0:
        begin, length = pieces[top, terms], pieces[top, terms + 1]
        if pieces[top, 0] > best:
            best, best_at = pieces[top, 0], begin
        if pieces[top, terms - 1] > best:
            best, best_at = pieces[top, terms - 1], begin + length
        bound = best
        for index in range(terms):
            bound = max(bound, pieces[top, index])
        if bound <= best + slack:
            top -= 1
        elif top == _DEPTH - 1:
            best, best_at = bound, begin  # out of depth: err on the wide side
        else:
            for level in range(terms):  # de Casteljau: the left half goes on top, the right half stays
                pieces[top + 1, level] = pieces[top, 0]
                for index in range(terms - 1 - level):
                    pieces[top, index] = 0.5 * (pieces[top, index] + pieces[top, index + 1])
            pieces[top, terms], pieces[top + 1, terms] = begin + 0.5 * length, begin
            pieces[top, terms + 1] = pieces[top + 1, terms + 1] = 0.5 * length
            top += 1
    return best, best_at


@subkernel
def _rough_range(polynomial: Floats, order: int, length: float) -> tuple[float, float]:
    """Bounds on a derivative up to `length`: its first value, less and plus the most that its other terms could add."""
    first = spread = 0.0
    for power in range(len(polynomial) - 1, order - 1, -1):
        spread, first = (spread + abs(first)) * length, polynomial[power]
        for factor in range(power - order + 1, power + 1):
            first *= factor
    return first - spread, first + spread


@subkernel
def _to_bernstein(polynomial: Floats, order: int, length: float, terms: int, pieces: Floats) -> float:
    """Put a derivative's Bernstein coefficients into the last of `pieces`, and return their mean size."""
    weight = 1.0  # length^power / binomial(degree, power), times the factor that differentiating leaves
    for factor in range(2, order + 1):
        weight *= factor
    for power in range(terms):
        pieces[_DEPTH, power] = weight * polynomial[power + order] if power + order < len(polynomial) else 0.0
        weight *= length * (power + order + 1) / max(terms - 1 - power, 1)
    for level in range(1, terms):
        for power in range(terms - 1, level - 1, -1):
            pieces[_DEPTH, power] += pieces[_DEPTH, power - 1]
    size = 0.0
    for power in range(terms):
        size += abs(pieces[_DEPTH, power]) / terms
    return size


@subkernel
def _signed_maximum(
    pieces: Floats, terms: int, sign: float, size: float, begin: float, length: float, best: float, best_at: float
) -> tuple[float, float]:
    """Raise `best` to the maximum of `sign` times the last of `pieces`."""
    if not size < 1e300:  # overflow, which no comparison below would notice
        return np.inf, begin
    bound = -np.inf
    for power in range(terms):
        pieces[0, power] = sign * pieces[_DEPTH, power]
        bound = max(bound, pieces[0, power])
    if not bound > best:
        return best, best_at
    pieces[0, terms], pieces[0, terms + 1] = begin, length
    return _maximum(pieces, terms, best, best_at, _PRECISION * size)


@kernel
def _search(knot_times: Floats, coefficients: Floats, pieces: Floats, found: Floats) -> None:
    """Fill found[0:2] with the maximum of the negated polynomial and its time, found[2:4] with the maximum."""
    for segment in range(coefficients.shape[0]):
        group, begin = min(segment, found.shape[1] - 1), knot_times[segment]
        length = knot_times[segment + 1] - begin
        for order in range(found.shape[2]):
            terms = max(coefficients.shape[2] - order, 1)
            for column in range(coefficients.shape[1]):
                lowest, highest = _rough_range(coefficients[segment, column], order, length)
                if -lowest <= found[0, group, order, column] and highest <= found[2, group, order, column]:
                    continue
                size = _to_bernstein(coefficients[segment, column], order, length, terms, pieces)
                for side in range(0, 4, 2):
                    best, best_at = found[side, group, order, column], found[side + 1, group, order, column]
                    best, best_at = _signed_maximum(pieces, terms, side - 1.0, size, begin, length, best, best_at)
                    found[side, group, order, column], found[side + 1, group, order, column] = best, best_at


@kernel
def _raise_peaks(knot_times: Floats, coefficients: Floats, order: int, pieces: Floats, peaks: Floats) -> None:
    """`peaks` is (n, k)."""
    terms = max(coefficients.shape[2] - order, 1)
    for segment in range(coefficients.shape[0]):
        length = knot_times[segment + 1] - knot_times[segment]
        for column in range(coefficients.shape[1]):
            peak = peaks[column, segment]
            lowest, highest = _rough_range(coefficients[segment, column], order, length)
            if not (-lowest <= peak and highest <= peak):
                size = _to_bernstein(coefficients[segment, column], order, length, terms, pieces)
                for side in range(-1, 2, 2):
                    peak, _ = _signed_maximum(pieces, terms, float(side), size, 0.0, length, peak, 0.0)
                peaks[column, segment] = peak
