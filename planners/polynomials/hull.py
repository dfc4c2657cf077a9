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
    _search(knot_times, coefficients, 0, np.empty((_DEPTH + 1, terms + 2)), found)
    found[0] *= -1.0
    return Hull(*(found if by_segment else found[:, 0]))


def segment_peaks(trajectory: Trajectory, order: int, floors: Floats) -> Floats:
    """(k, n) the greatest magnitude of a derivative in each segment, or the (n,) or (k, n) floor if that is greater.

    What is proved to lie under its floor is not searched, which is most of a motion if the floors are its limits.
    """
    segments, columns, terms = trajectory.coefficients.shape
    found = np.empty((4, segments, 1, columns))
    found[::2, :, 0] = floors
    _search(trajectory.knot_times, trajectory.coefficients, order, np.empty((_DEPTH + 1, terms + 2)), found)
    return np.maximum(found[0, :, 0], found[2, :, 0])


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


@kernel
def _search(knot_times: Floats, coefficients: Floats, first_order: int, pieces: Floats, found: Floats) -> None:
    """Fill found[0:2] with the maximum of the negated polynomial and its time, found[2:4] with the maximum."""
    for segment in range(coefficients.shape[0]):
        group = min(segment, found.shape[1] - 1)
        length = knot_times[segment + 1] - knot_times[segment]
        for row in range(found.shape[2]):
            order = first_order + row
            terms = max(coefficients.shape[2] - order, 1)
            for column in range(coefficients.shape[1]):
                lowest, highest = _rough_range(coefficients[segment, column], order, length)
                if -lowest <= found[0, group, row, column] and highest <= found[2, group, row, column]:
                    continue
                weight = 1.0  # length^power / binomial(degree, power), times the factor that differentiating leaves
                for factor in range(2, order + 1):
                    weight *= factor
                for power in range(terms):
                    held = power + order < coefficients.shape[2]
                    pieces[_DEPTH, power] = weight * coefficients[segment, column, power + order] if held else 0.0
                    weight *= length * (power + order + 1) / max(terms - 1 - power, 1)
                for level in range(1, terms):
                    for power in range(terms - 1, level - 1, -1):
                        pieces[_DEPTH, power] += pieces[_DEPTH, power - 1]
                size = 0.0
                for power in range(terms):
                    size += abs(pieces[_DEPTH, power]) / terms
                for side in range(0, 4, 2):
                    best, best_at = found[side, group, row, column], found[side + 1, group, row, column]
                    sign, bound = side - 1.0, -np.inf
                    for power in range(terms):
                        pieces[0, power] = sign * pieces[_DEPTH, power]
                        bound = max(bound, pieces[0, power])
                    if not size < 1e300:  # overflow, which no comparison below would notice
                        best, best_at = np.inf, knot_times[segment]
                    elif bound > best:
                        pieces[0, terms], pieces[0, terms + 1] = knot_times[segment], length
                        best, best_at = _maximum(pieces, terms, best, best_at, _PRECISION * size)
                    found[side, group, row, column], found[side + 1, group, row, column] = best, best_at
