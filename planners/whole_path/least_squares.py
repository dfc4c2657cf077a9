"""Levenberg-Marquardt for joints at many stations, where each residual depends on a few neighbouring ones."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import kernel
from motiond.models.kernels.vector import WIDTH, padded
from motiond.models.robot.kinematics import Flags
from motiond.planners.routes.smoothing import banded

_SPAN = 3  # stations that one residual may depend on
_FIRST_DAMPING, _LEAST_DAMPING = 0.05, 1e-3
_SETTLED = 0.01  # of the cost, that a step must save


class Term(NamedTuple):
    """Attributes:
    residuals: (k, r), of which row i depends on the joints at stations i to i + s - 1.
    jacobians: gives their (k, r, s n) derivatives by those joints.
    """

    residuals: Floats
    jacobians: Callable[[], Floats]


def minimise(terms_at: Callable[[Floats], Iterable[Term]], joints: Floats, free: Flags, max_steps: int) -> Floats:
    """(m, n) joints near these with a lower sum of squared residuals. Only the (m, n) `free` ones change."""
    width, damping = _SPAN * joints.shape[1], _FIRST_DAMPING
    terms = list(terms_at(joints))
    cost, system = _cost(terms), None
    for _ in range(max_steps):
        band, columns = system = system or _normal_equations(terms, free, width)
        band, columns = band.copy(), columns.copy()
        band[:, 0] += damping
        _solve(band, width, columns)
        tried = joints - columns[banded.SOLUTION, : joints.size].reshape(joints.shape)
        if not (new_cost := _cost(new_terms := list(terms_at(tried)))) < cost:
            damping *= 8
            continue
        is_settled = new_cost > (1 - _SETTLED) * cost
        joints, terms, cost, system, damping = tried, new_terms, new_cost, None, max(damping / 3, _LEAST_DAMPING)
        if is_settled:
            break
    return joints


def _cost(terms: list[Term]) -> float:
    return sum(float((term.residuals**2).sum()) for term in terms)


def _normal_equations(terms: list[Term], free: Flags, width: int) -> tuple[Floats, Floats]:
    """As `banded` takes them."""
    room = padded(width) + 2 * WIDTH
    band, columns = np.zeros((free.size, width + room)), np.zeros((banded.SOLUTION + 1, free.size + room))
    columns[banded.FREE, : free.size] = free.ravel()
    for residuals, jacobians in terms:
        if residuals.any():
            plain = np.ascontiguousarray
            _add(plain(residuals), plain(jacobians()), free.shape[1], band, columns[banded.FIRST_SIDE])
    return band, columns


@kernel
def _add(residuals: Floats, jacobians: Floats, dof: int, band: Floats, gradient: Floats) -> None:
    for station in range(len(residuals)):
        for row in range(residuals.shape[1]):
            slopes = jacobians[station, row]
            for column in range(len(slopes)):
                slope = slopes[column]
                if slope != 0.0:
                    gradient[dof * station + column] += slope * residuals[station, row]
                    for other in range(column, len(slopes)):
                        band[dof * station + column, other - column] += slope * slopes[other]


@kernel
def _solve(band: Floats, width: int, columns: Floats) -> None:
    banded.factorise(band, width, columns)
    banded.substitute_back(band, width, columns, 0.0)
