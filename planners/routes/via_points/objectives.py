"""What a front of routes trades against time: jerk, and the paper's energy or joules."""

from collections.abc import Callable, Sequence

import numpy as np

from motiond.models.arrays import Floats
from motiond.planners.routes.smoothing.joules import SplineJoules
from motiond.planners.routes.smoothing.spline import TERMS, Spline

# From m splines of one basis, and the longest duration [s] of the front, to their (m, 2) costs, above 0.
Costs = Callable[[Sequence[Spline], float], Floats]

_STRETCHES = np.array([[1.0], [1.15], [1.4], [1.8]])


def jerk_and_energy(splines: Sequence[Spline], longest: float) -> Floats:
    """The sums over the joints of RMS jerk and of RMS acceleration in that duration, as in `Front.objectives`."""
    coefficients = np.array([spline.coefficients for spline in splines]) * longest ** -np.arange(TERMS, dtype=float)
    shares, jerks = np.diff(splines[0].basis.knots), 6 * coefficients[..., 3]
    halves = jerks * (shares[:, None] * longest / 2)  # by which the acceleration changes in half a span
    squares = jerks**2, (2 * coefficients[..., 2] + halves) ** 2 + halves**2 / 3
    return np.column_stack([np.sqrt(shares @ square).sum(axis=1) for square in squares])


def jerk_and_joules(meter: SplineJoules, splines: Sequence[Spline], longest: float) -> Floats:
    """The same jerk, and the fewest joules in any duration up to that one."""
    shortest = np.array([spline.shortest for spline in splines])
    joules = meter.joules(splines, np.maximum(np.minimum(_STRETCHES * shortest, longest), shortest)).min(axis=0)
    # Regeneration can take joules below 0, and this keeps their order.
    return np.column_stack([jerk_and_energy(splines, longest)[:, 0], (joules + np.hypot(joules, 1.0)) / 2])
