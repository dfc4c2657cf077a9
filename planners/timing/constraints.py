"""What limits the speed along a path. A constraint gives the solver rows, and judges the motion that results.

With ṡ the path speed, s̈ the path acceleration and primes for d/ds, a column q of the path has

    velocity = q' ṡ      acceleration = q' s̈ + q'' ṡ²      jerk = q' d³s/dt³ + 3 q'' ṡ s̈ + q''' ṡ³

These are the three forms of row. Coefficients are (PLACES, rows, cells) tables on a `PathGrid`; the rest is (rows,).
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.limits import MAX_ACCELERATION
from motiond.models.trajectory import Trajectory
from motiond.planners.polynomials.hull import segment_peaks
from motiond.planners.polynomials.piecewise import columns_of
from motiond.planners.timing.grid import PathGrid

HEADROOM = 1e-6  # share of each limit left unused, so that rounding in 100 Hz differences cannot break it

_LEAST_LIMIT = 1e-9
_MOST_LIMITS = np.array([[np.inf], [MAX_ACCELERATION], [np.inf]])


class FirstOrderRows(NamedTuple):
    """|a ṡ| inverse_limit <= 1."""

    a: Floats
    inverse_limits: Floats


class SecondOrderRows(NamedTuple):
    """|(a s̈ + b ṡ²) inverse_limit + offset| <= 1, where |offset| < 1, so that the path can be run slowly enough.

    For a s̈ + b ṡ² + c between bounds that vary along the path, as a torque is, subtract the middle of the bounds from
    c, and divide a, b and c by half their distance. `weights` count (a s̈ + b ṡ²)² in the cost of a gentle motion.
    """

    a: Floats
    b: Floats
    offset: Floats
    inverse_limits: Floats
    weights: Floats


class ThirdOrderRows(NamedTuple):
    """|a d³s/dt³ + 3 b ṡ s̈ + c ṡ³| inverse_limit <= 1. Each row's square counts in the cost of a gentle motion."""

    a: Floats
    b: Floats
    c: Floats
    inverse_limits: Floats


class PowerRows(NamedTuple):
    """A cost for each second: `time_price`, and for each row losses torque² + max(work, regeneration work).

    Here torque = a s̈ + b ṡ² + c + viscous ṡ, and work = torque levers ṡ. `kink` rounds the maximum, in torque levers.
    """

    a: Floats
    b: Floats
    c: Floats
    viscous: Floats
    levers: Floats
    losses: Floats
    regeneration: float
    kink: float
    time_price: float


Rows = FirstOrderRows | SecondOrderRows | ThirdOrderRows


class Constraint(ABC):
    """Attributes:
    order: of its rows, 1 to 3. Running k times as fast multiplies what they bound by k to this power.
    """

    order: int
    is_void = False  # it bounds nothing

    @abstractmethod
    def rows(self, grid: PathGrid) -> Rows:
        """What the solver is to keep at the grid's places."""

    @abstractmethod
    def excess(self, motion: Trajectory) -> Floats:
        """(k,) how many times too fast each segment of `motion` runs, between the places too; at most 1 if it does not.

        The motion has a segment for each cell of the grid, and s as its last column.
        """


class JointLimit(Constraint):
    """A bound on the velocity (order 1), acceleration (2) or jerk (3) of each column. They need not be joints."""

    def __init__(self, order: int, inverse_limits: Floats) -> None:
        self.order, self._inverse_limits, self.is_void = order, inverse_limits, not inverse_limits.any()

    def rows(self, grid: PathGrid) -> Rows:
        table, inverse = grid.derivatives, self._inverse_limits
        if self.order == 1:
            return FirstOrderRows(table[1], inverse)
        if self.order == 2:
            return SecondOrderRows(table[1], table[2], np.zeros(table.shape[1:]), inverse, np.ones(len(inverse)))
        return ThirdOrderRows(table[1], table[2], table[3], inverse)

    def excess(self, motion: Trajectory) -> Floats:
        inverse = np.append(self._inverse_limits, 0.0)
        shares: Floats = (segment_peaks(motion, self.order, 1 / (inverse + 1e-300)) * inverse).max(axis=1)
        return shares ** (1 / self.order)


class PathSpeedLimit(Constraint):
    """A bound on ṡ, such as a feed rate: (m,) `speeds`, which may be infinite, at (m,) rising values of s.

    Between those values 1 / speed is linear, so the lower speed prevails.
    """

    order = 1

    def __init__(self, s: Floats, speeds: Floats) -> None:
        self._s, self._inverse_speeds = s, 1 / speeds

    def rows(self, grid: PathGrid) -> Rows:
        return FirstOrderRows(np.interp(grid.s, self._s, self._inverse_speeds)[:, None], np.ones(1))

    def excess(self, motion: Trajectory) -> Floats:
        """A segment must keep the bound where it begins, and the higher of those at its ends throughout."""
        progress = columns_of(motion, slice(-1, None))
        s, speeds = progress.coefficients[:, 0, :2].T
        inverse = np.interp(np.append(s, progress.end), self._s, self._inverse_speeds)
        loosest = np.minimum(inverse[:-1], inverse[1:])
        peaks = segment_peaks(progress, 1, 1 / (loosest[:, None] + 1e-300))[:, 0]
        return np.maximum(speeds * inverse[:-1], peaks * loosest)  # type: ignore[no-any-return]


def joint_limits(limits: Floats) -> list[Constraint]:
    """The constraints for a (3, n) table of velocity, acceleration and jerk, which is infinite where there is none."""
    return [JointLimit(order, inverse) for order, inverse in enumerate(inverse_limits_of(limits), 1)]


def inverse_limits_of(limits: Floats) -> Floats:
    """The reciprocals of (3, n) limits less their headroom; 0 where there is no limit."""
    if limits.min() < _LEAST_LIMIT:
        raise MotionError(ErrorCode.INVALID_REQUEST, f"a limit is {limits.min():g}; give {_LEAST_LIMIT:g} or more")
    inverse: Floats = (1.0 + HEADROOM) / np.minimum(limits, _MOST_LIMITS)
    return inverse


def steady_speed_limits(first: Floats, second: Floats, third: Floats, limits: Floats) -> Floats:
    """(m, n) the steady path speed that each column's (3, n) limits allow, from a path's (m, n) derivatives."""
    velocity, acceleration, jerk = np.minimum(limits, 1e9)[:, None] / (np.abs([first, second, third]) + 1e-12)
    speeds: Floats = np.minimum(velocity, np.minimum(np.sqrt(acceleration), np.cbrt(jerk)))
    return speeds
