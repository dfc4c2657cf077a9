"""The one timing solver: how fast to go along a path's grid, within a list of constraints, to end at rest.

It keeps the constraints at the grid's places, to within a few percent. Its callers measure the motion exactly.
"""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import kernel
from motiond.models.kernels.vector import WIDTH
from motiond.planners.timing.constraints import (
    Constraint,
    FirstOrderRows,
    PowerRows,
    Rows,
    SecondOrderRows,
    ThirdOrderRows,
)
from motiond.planners.timing.grid import PLACES, PathGrid, PathState
from motiond.planners.timing.interior_point import Problem, Schedule, Workspace, minimise
from motiond.planners.timing.speed_spline import FIRST_FREE, speed_spline, time_law

_Rows = TypeVar("_Rows", FirstOrderRows, SecondOrderRows, ThirdOrderRows)

# For a motion that is stretched onto its limits anyway. More steps gain under 0.1 % of its duration.
QUICK = Schedule(steps=9, barrier=0.03, shrink=0.65, extra_steps=20, worst_share=1.1)
# For a motion that must keep a set speed.
PRECISE = Schedule(steps=9, barrier=0.03, shrink=0.6, extra_steps=100, worst_share=1.005, worst_change=0.02)
_THRIFTY = Schedule(steps=12, barrier=0.02, shrink=0.65, extra_steps=30, worst_share=1.005, worst_change=0.02)
_GENTLE = Schedule(steps=3, barrier=0.006, shrink=0.6)

_FIRST_SHARE = 0.6  # of the greatest steady ṡ², in the first guess
_LITTLE = 0.05  # of a path's blocks of cells
_TINY = 1e-100

_NO_TABLE, _NO_VALUES = np.empty((PLACES, 0, 0)), np.empty(0)
_NO_FIRST = FirstOrderRows(_NO_TABLE, _NO_VALUES)
_NO_SECOND = SecondOrderRows(_NO_TABLE, _NO_TABLE, _NO_TABLE, _NO_VALUES, _NO_VALUES)
_NO_THIRD = ThirdOrderRows(_NO_TABLE, _NO_TABLE, _NO_TABLE, _NO_VALUES)
_ONLY_TIME = PowerRows(_NO_TABLE, _NO_TABLE, _NO_TABLE, _NO_TABLE, _NO_TABLE, _NO_VALUES, 0.0, 1.0, 1.0)


class TimingSolver:
    """Finds speed profiles, each the control points of a `SpeedSpline`. Any blend of two profiles is a profile too."""

    def __init__(self, grid: PathGrid, constraints: Sequence[Constraint], start: PathState | None = None) -> None:
        """`start` is the state at s = 0, with a speed above 0; None is at rest."""
        self.grid, self._from_rest = grid, start is None
        rows, cells = [constraint.rows(grid) for constraint in constraints], grid.derivatives.shape[3]
        first, second, third = _stacked(rows, _NO_FIRST), _stacked(rows, _NO_SECOND), _stacked(rows, _NO_THIRD)
        spline = speed_spline(grid.lengths, from_rest=start is None)
        self._problem = Problem(spline, np.zeros((PLACES, cells)), second, third, np.zeros((3, cells)), _ONLY_TIME)
        self._guess = np.zeros((1, cells + 2))
        if start is not None:
            rise = start.acceleration * grid.lengths[0]
            self._guess[0, :FIRST_FREE] = start.speed**2 - rise, start.speed**2 + rise
        _prepare(self._problem, first, self._guess[0])
        self._fastest: dict[Schedule, Workspace] = {}

    def fastest(self, schedule: Schedule) -> Floats:
        """If little of a path from rest has been tightened since an earlier call, it goes on from that one.

        A moving start leaves so little room that only a fresh start of the barriers is sure to find it.
        """
        workspace = self._fastest.get(schedule)
        if workspace and self._from_rest and (workspace.unrest >= 1).mean() < _LITTLE:
            minimise(self._problem, (0.0, 0.0), schedule, workspace, schedule.steps)
        else:
            workspace = self._fastest[schedule] = self._solve(self._problem, self._guess.copy(), (0.0, 0.0), schedule)
        return workspace.controls.copy()

    def gentlest(self, fastest: Floats, stretch: float, jerk_weight: float) -> Floats:
        """The profile from rest that takes `stretch` times as long, with the least jerk (1) or acceleration (0)."""
        return self._solve(self._problem, fastest / stretch**2, (jerk_weight, 1.0 - jerk_weight), _GENTLE).controls

    def thriftiest(self, guess: Floats, power: PowerRows) -> Floats:
        """The profile with the least integral of `power`."""
        return self._solve(self._problem._replace(power=power), guess.copy(), (0.0, 0.0), _THRIFTY).controls

    def tighten(self, order: int, factors: Floats) -> None:
        """From here on, multiply what the rows of this order bound in each cell by (k,) `factors`."""
        self._problem.tightening[order - 1, : len(factors)] *= factors
        for workspace in self._fastest.values():
            workspace.unrest[np.flatnonzero(factors != 1) // WIDTH] = np.inf

    def time_law(self, profile: Floats) -> Floats:
        """See `speed_spline.time_law`."""
        return time_law(self._problem.spline, profile[0])

    @staticmethod
    def _solve(problem: Problem, profile: Floats, weights: tuple[float, float], schedule: Schedule) -> Workspace:
        cells = profile.shape[1] - 2
        barriers = 1 + len(problem.second.inverse_limits) + len(problem.third.inverse_limits)
        duals, system = np.empty((cells // WIDTH, PLACES, barriers, 3, WIDTH)), np.empty((4, cells + 2))
        workspace = Workspace(profile, duals, system, np.zeros(cells // WIDTH), np.zeros(cells // WIDTH))
        minimise(problem, weights, schedule, workspace, 0)
        return workspace


def _stacked(rows: Sequence[Rows], none: _Rows) -> _Rows:
    """All rows of the same kind as `none`, in one record."""
    own: list[_Rows] = [part for part in rows if isinstance(part, type(none))] or [none]
    if len(own) == 1:
        return own[0]
    return type(none)(*(np.concatenate(field, axis=min(field[0].ndim - 1, 1)) for field in zip(*own, strict=True)))


@kernel
def _prepare(problem: Problem, first: FirstOrderRows, guess: Floats) -> None:
    """Fill in the problem's caps and tightening, and guess a profile from the steady speeds and the way from rest."""
    spline, inverse_caps, second, third, tightening, _ = problem
    lengths, start = spline.lengths, guess[FIRST_FREE - 1]
    by_acceleration = by_jerk = _TINY  # 1 / the s̈ and d³s/dt³ that are possible everywhere
    for cell in range(len(lengths)):
        tightening[0, cell] = tightening[1, cell] = tightening[2, cell] = 1.0
        inverse_x = inverse_cube = _TINY
        for place in range(PLACES):
            inverse_speed = 0.0
            for row in range(len(first.inverse_limits)):
                inverse_speed = max(inverse_speed, abs(first.a[place, row, cell]) * first.inverse_limits[row])
            inverse_caps[place, cell] = inverse_speed * inverse_speed
            inverse_x = max(inverse_x, inverse_speed * inverse_speed)
            for row in range(len(second.inverse_limits)):
                inverse_x = max(inverse_x, abs(second.b[place, row, cell]) * second.inverse_limits[row])
            for row in range(len(third.inverse_limits)):
                inverse_cube = max(inverse_cube, abs(third.c[place, row, cell]) * third.inverse_limits[row])
        for row in range(len(second.inverse_limits)):
            by_acceleration = max(by_acceleration, abs(second.a[0, row, cell]) * second.inverse_limits[row])
        for row in range(len(third.inverse_limits)):
            by_jerk = max(by_jerk, abs(third.a[0, row, cell]) * third.inverse_limits[row])
        guess[cell + 1] = _FIRST_SHARE / max(inverse_x, inverse_cube ** (2 / 3))
    for backward in (False, True):
        x = 0.0 if backward else start
        for index in range(len(lengths)):
            cell = len(lengths) - 1 - index if backward else index
            jerk_bound = (x**0.75 + lengths[cell] * math.sqrt(1.5 / by_jerk)) ** (4 / 3)
            x = guess[cell + 1] = min(guess[cell + 1], x + lengths[cell] / by_acceleration, jerk_bound)
    x = guess[FIRST_FREE - 1] = start
    for cell in range(1, len(lengths)):  # a moving start cannot slow at once
        x -= lengths[cell] / by_acceleration
        guess[cell + 1] = max(guess[cell + 1], x)
