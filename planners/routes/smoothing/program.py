"""One convex program: the step of a spline's control points that shortens it most, past linearised obstacles.

The unknowns are the step, flattened so that entry i n + j is joint j of control point i, and the stretch τ of the
duration. Each control point y of a derivative of order r, as a share of its limit, keeps |y| <= τ^r. For order 0 the
limit is the trust region. A contact may fall short of its gap at a price, so the program always has a solution.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import kernel
from motiond.models.kernels.stack import stack_floats
from motiond.models.kernels.vector import WIDTH, broadcast, padded, store
from motiond.planners.routes.smoothing.banded import FREE, SOLUTION
from motiond.planners.routes.smoothing.interior_point import COST, GAP_COLUMNS, STENCIL, VALUE, Tables, minimise
from motiond.planners.routes.smoothing.spline import FIXED, TERMS, Basis, Spline

_INSIDE = 0.98  # how far out in its trust region a control point may start
_NO_LIMIT = 1e-30  # in place of an inverse limit of 0, so that the row still has a cost


class Quadratic(NamedTuple):
    """A cost's (spans, 4 n) gradient and (spans, 4 n, 4 n) Hessian, by the control points of each span."""

    gradients: Floats
    hessians: Floats


_NO_MODEL = Quadratic(np.zeros((0, 0)), np.zeros((0, 0, 0)))


class Aim(NamedTuple):
    """Attributes:
    duration: [s] that the motion is to take; 0 for as little as possible.
    costs: what the spline's present mean square of velocity, acceleration and jerk each cost, in durations.
    model: gives a further cost around a spline, at a duration.
    """

    duration: float
    costs: tuple[float, float, float]
    model: Callable[[Spline, float], Quadratic] | None = None


class Program:
    """The program for one basis and one robot, with its working memory.

    Args:
        ranges: (2, n) the least and greatest position of each joint. Where they are equal, it stays.
    """

    def __init__(self, basis: Basis, ranges: Floats, inverse_limits: Floats) -> None:
        self._basis, self._ranges, self._inverse_limits = basis, ranges, inverse_limits
        joints = ranges.shape[1]
        unknowns, self._width = len(basis.times) * joints, padded(TERMS * joints) + WIDTH
        self._rows = np.zeros((STENCIL + TERMS * TERMS, FIXED * joints + unknowns + self._width))
        self._band = np.zeros((unknowns, self._width))
        self._columns = np.zeros((SOLUTION + 1, unknowns + self._width))

    def solve(self, spline: Spline, contacts: Floats, radii: Floats, aim: Aim) -> Spline:
        """The better spline whose control points are each within their (m, n) `radii` of this one's."""
        normals, gaps = np.zeros((len(contacts), self._width)), np.empty((len(contacts), GAP_COLUMNS))
        duration, controls = float(aim.duration or spline.shortest), spline.controls.copy()
        model = aim.model(spline, duration) if aim.model else _NO_MODEL
        tables = Tables(self._rows, self._band, self._columns, normals, gaps, *model)
        _lay_out(self._basis, self._ranges, self._inverse_limits, radii, aim.costs, duration, controls, tables)
        minimise(contacts, not aim.duration, controls, tables)
        return Spline(self._basis, controls, self._inverse_limits)


@kernel
def _lay_out(
    basis: Basis,
    ranges: Floats,
    inverse_limits: Floats,
    radii: Floats,
    costs: tuple[float, float, float],
    duration: float,
    controls: Floats,
    tables: Tables,
) -> None:
    """Write each row's stencil, value and cost, and move the control points strictly inside their trust regions."""
    rows, (count, joints) = tables.rows, controls.shape
    front, squares = FIXED * joints, stack_floats(1, WIDTH)
    store(squares, 0, 0, broadcast(1e-100))
    for point in range(count - 1, -1, -1):
        for joint in range(joints):
            position, column = controls[point, joint], front + point * joints + joint
            lowest = max(ranges[0, joint], position - radii[point, joint])
            highest = min(ranges[1, joint], position + radii[point, joint])
            free = FIXED <= point < count - FIXED and highest - lowest > 1e-9
            tables.columns[FREE, column - front] = free
            rows[STENCIL, column] = rows[VALUE, column] = 0.0
            if free:
                middle, half = (highest + lowest) / 2, (highest - lowest) / 2
                rows[STENCIL, column] = 1.0 / half
                rows[VALUE, column] = min(max((position - middle) / half, -_INSIDE), _INSIDE)
                controls[point, joint] = middle + half * rows[VALUE, column]
            scale = 1.0
            for order in range(1, min(TERMS, count - point)):
                scale, value, inverse = scale / duration, 0.0, max(inverse_limits[order - 1, joint], _NO_LIMIT)
                for term in range(order + 1):
                    weight = basis.differences[order, point, term] * inverse * scale
                    rows[STENCIL + TERMS * order + term, column] = weight
                    value += weight * (controls[point + term, joint] - controls[point, joint])
                rows[VALUE + order, column] = value
                rows[COST + order, column] = basis.shares[order, point] / (inverse * inverse)
                squares[0, order] += rows[COST + order, column] * value * value
    for order in range(1, TERMS):
        for column in range(front, front + controls.size):
            rows[COST + order, column] *= 2.0 * costs[order - 1] / squares[0, order]
