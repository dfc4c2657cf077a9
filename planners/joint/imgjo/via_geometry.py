"""The path through the waypoints in joint space, cut into the cells that become a trajectory's segments.

Its parameter s is the length along the chords, with each joint counted in units of its acceleration limit.
Cells are short where the path turns, and grow by doubling from the two ends and from any short chord.
"""

import math
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.kernels.vector import padded
from motiond.models.trajectory import Trajectory
from motiond.planners.joint.imgjo.pareto import Ints
from motiond.planners.joint.imgjo.via_derivatives import fit_corridor
from motiond.planners.polynomials import quintic
from motiond.planners.polynomials.cubic_spline import Ends, spline_slopes
from motiond.planners.polynomials.piecewise import hermite
from motiond.planners.timing.grid import PLACES, PathGrid

# A cell's position, first and second derivative where it begins, the change of position over it, and its corridor.
POSITION, FIRST, SECOND, STEP, FLOOR, CEILING = range(6)
# A chord's length, the length of most of its cells, and that of the cell next to the waypoint at which it begins.
_CHORD, _USUAL_CELL, _OUTER_CELL = range(3)

_LEAST_CELLS = 12  # of the whole path
_CELLS_PER_TURN = 4.0  # of a chord, for each unit by which the direction changes along it
_MOST_CELLS_FOR_TURNING = 6.0
_MOST_CELLS = 400  # of a chord; doubling spans any ratio of lengths in fewer


class ViaPath(NamedTuple):
    """Attributes:
    lengths: (k,) of the cells, in s.
    cells: (6, k + 1, n) from POSITION to CEILING. The last is at the goal.
    first_cells: (m - 1,) the cell that begins at each waypoint.
    """

    lengths: Floats
    cells: Floats
    first_cells: Ints

    def grid(self) -> PathGrid:
        derivatives = np.zeros((4, PLACES, self.cells.shape[2], padded(len(self.lengths))))
        _sample(self.lengths, self.cells, derivatives)
        return PathGrid(self.lengths, derivatives)

    def as_trajectory(self) -> Trajectory:
        """The joints over s."""
        first, second = self.cells[FIRST].copy(), self.cells[SECOND].copy()
        first[0], first[-1], second[0] = first[1], first[-2], 0.0  # the end cells are straight
        return hermite(np.append(0.0, self.lengths.cumsum()), self.cells[POSITION], first, second)


def via_path(points: Floats, corridor: Floats, inverse_limits: Floats) -> ViaPath:
    """The path through (m, n) `points` that stays in their (2, m - 1, n) `corridor`."""
    count, joints = points.shape
    derivatives, sizes = np.empty((2, count, joints)), np.empty((3, count))
    cells = _fit(points, corridor, inverse_limits, derivatives, sizes)
    path = ViaPath(np.empty(cells), np.zeros((6, cells + 1, joints)), np.empty(count - 1, np.int64))
    _cut(points, corridor, derivatives, sizes, path)
    return path


@subkernel
def _divide(sizes: Floats, chord: int, lengths: Floats) -> tuple[int, float]:
    """Count and add up the cells of a chord, and write them to `lengths` unless that is empty."""
    usual = sizes[_USUAL_CELL, chord]
    left, right = min(sizes[_OUTER_CELL, chord], usual), min(sizes[_OUTER_CELL, chord + 1], usual)
    count, total, first, stop = 0, 0.0, 0, len(lengths)
    while total < 0.999 * sizes[_CHORD, chord] and count < _MOST_CELLS:
        count += 1
        total += min(left, right)
        if left <= right:
            if first < stop:
                lengths[first] = left
            first, left = first + 1, min(2.0 * left, usual)
        else:
            if first < stop:
                lengths[stop - 1] = right
            stop, right = stop - 1, min(2.0 * right, usual)
    return count, total


@subkernel
def _end_cell(points: Floats, chord: int, inverse_limits: Floats, sizes: Floats) -> float:
    """The length of a cell at rest: about the way it takes, at full jerk, to reach full acceleration or speed."""
    by_velocity = by_acceleration = by_jerk = 1e-100
    for joint in range(points.shape[1]):
        slope = abs(points[chord + 1, joint] - points[chord, joint]) / sizes[_CHORD, chord]
        by_velocity = max(by_velocity, slope * inverse_limits[0, joint])
        by_acceleration = max(by_acceleration, slope * inverse_limits[1, joint])
        by_jerk = max(by_jerk, slope * inverse_limits[2, joint])
    time, usual = min(by_jerk / by_acceleration, math.sqrt(by_jerk / by_velocity)), sizes[_USUAL_CELL, chord]
    return min(max(time * time * time / (6.0 * by_jerk), usual / 128.0), usual / 4.0)


@kernel
def _fit(points: Floats, corridor: Floats, inverse_limits: Floats, derivatives: Floats, sizes: Floats) -> int:
    """Fill in the (2, m, n) first and second `derivatives` at the waypoints, and `sizes`; count the cells."""
    chords, total = len(points) - 1, 0.0
    lengths, usual, outer, slopes = sizes[_CHORD, :chords], sizes[_USUAL_CELL], sizes[_OUTER_CELL], derivatives[0]
    for chord in range(chords):
        square = 0.0
        for joint in range(points.shape[1]):
            step = (points[chord + 1, joint] - points[chord, joint]) * inverse_limits[1, joint]
            square += step * step
        lengths[chord] = math.sqrt(square)
        total += lengths[chord]
    spline_slopes(points, lengths, Ends.NATURAL, slopes, usual)
    fit_corridor(points, lengths, corridor, slopes, derivatives[1])

    for chord in range(chords):
        opening = closing = 0.0  # the squared angles between the path and the chord, at its two ends
        for joint in range(points.shape[1]):
            mean = (points[chord + 1, joint] - points[chord, joint]) / lengths[chord]
            here = (slopes[chord, joint] - mean) * inverse_limits[1, joint]
            there = (slopes[chord + 1, joint] - mean) * inverse_limits[1, joint]
            opening, closing = opening + here * here, closing + there * there
        turning = min(_CELLS_PER_TURN * (math.sqrt(opening) + math.sqrt(closing)), _MOST_CELLS_FOR_TURNING)
        usual[chord] = lengths[chord] / math.ceil(max(turning, _LEAST_CELLS * lengths[chord] / total))
    for waypoint, chord in ((0, 0), (chords, chords - 1)):
        outer[waypoint] = _end_cell(points, chord, inverse_limits, sizes)
    for waypoint in range(1, chords):
        beside = min(usual[waypoint - 1], usual[waypoint])
        outer[waypoint] = min(2.0 * beside, outer[waypoint - 1] + lengths[waypoint - 1])
    for waypoint in range(chords - 1, 0, -1):
        outer[waypoint] = min(outer[waypoint], outer[waypoint + 1] + lengths[waypoint])
    cells = 0
    for chord in range(chords):
        cells += _divide(sizes, chord, lengths[:0])[0]
    return cells


@kernel
def _cut(points: Floats, corridor: Floats, derivatives: Floats, sizes: Floats, path: ViaPath) -> None:
    (lengths, cells, first_cells), first, second = path, derivatives[0], derivatives[1]
    begin = 0
    for chord in range(len(points) - 1):
        count, total = _divide(sizes, chord, lengths[:0])
        _divide(sizes, chord, lengths[begin : begin + count])
        h, first_cells[chord] = sizes[_CHORD, chord], begin
        for joint in range(points.shape[1]):
            curve = quintic.hermite(
                points[chord + 1, joint] - points[chord, joint],
                first[chord, joint] * h,
                second[chord, joint] * h * h,
                first[chord + 1, joint] * h,
                second[chord + 1, joint] * h * h,
            )
            u = 0.0
            for cell in range(begin, begin + count):
                width = lengths[cell] / total
                cells[POSITION, cell, joint] = points[chord, joint] + quintic.rise(curve, u)
                cells[FIRST, cell, joint] = quintic.first_derivative(curve, u) / h
                cells[SECOND, cell, joint] = quintic.second_derivative(curve, u) / (h * h)
                cells[STEP, cell, joint] = _step(curve, u, width)
                cells[FLOOR, cell, joint] = corridor[0, chord, joint]
                cells[CEILING, cell, joint] = corridor[1, chord, joint]
                u += width
        for cell in range(begin, begin + count):
            lengths[cell] *= h / total
        begin += count
    last = len(lengths) - 1
    for joint in range(points.shape[1]):  # the end cells are straight, so that they can be cubics in time
        cells[FIRST, 1, joint] = cells[STEP, 0, joint] / lengths[0]
        cells[FIRST, last, joint] = cells[STEP, last, joint] / lengths[last]
        cells[SECOND, 1, joint] = cells[SECOND, last, joint] = 0.0
        cells[POSITION, last + 1, joint] = points[len(points) - 1, joint]


@subkernel
def _step(curve: quintic.Quintic, u: float, width: float) -> float:
    """The rise from `u` over `width` by Gauss's rule, which unlike a difference keeps a tiny step's digits."""
    middle, offset = u + 0.5 * width, math.sqrt(0.15) * width
    outer = quintic.first_derivative(curve, middle - offset) + quintic.first_derivative(curve, middle + offset)
    return width * (outer * (5 / 18) + quintic.first_derivative(curve, middle) * (8 / 18))  # type: ignore[no-any-return]


@kernel
def _sample(lengths: Floats, cells: Floats, derivatives: Floats) -> None:
    last = len(lengths) - 1
    for joint in range(cells.shape[2]):
        for cell in range(last + 1):
            h, inverse, curve = lengths[cell], 1.0 / lengths[cell], (cells[STEP, cell, joint], 0.0, 0.0, 0.0, 0.0)
            if 0 < cell < last:
                curve = quintic.hermite(
                    cells[STEP, cell, joint],
                    cells[FIRST, cell, joint] * h,
                    cells[SECOND, cell, joint] * h * h,
                    cells[FIRST, cell + 1, joint] * h,
                    cells[SECOND, cell + 1, joint] * h * h,
                )
            for place in range(PLACES):
                u = 0.5 * place
                derivatives[0, place, joint, cell] = cells[POSITION, cell, joint] + quintic.rise(curve, u)
                derivatives[1, place, joint, cell] = quintic.first_derivative(curve, u) * inverse
                derivatives[2, place, joint, cell] = quintic.second_derivative(curve, u) * (inverse * inverse)
                derivatives[3, place, joint, cell] = quintic.third_derivative(curve, u) * (inverse * inverse * inverse)
        for cell in range(last + 1, derivatives.shape[3]):
            for place in range(PLACES):
                derivatives[0, place, joint, cell] = cells[POSITION, last + 1, joint]
