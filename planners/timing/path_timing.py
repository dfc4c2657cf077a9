"""Time a path, as fast as a list of constraints allows."""

from collections.abc import Callable, Sequence

import numpy as np

from motiond.models.arrays import Floats, subdivided
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import Trajectory
from motiond.planners.polynomials.piecewise import hermite, stretched
from motiond.planners.timing.constraints import HEADROOM, Constraint, FirstOrderRows, Rows
from motiond.planners.timing.grid import PLACES, PathGrid, PathState, graded_knots, sample_grid
from motiond.planners.timing.solver import PRECISE, TimingSolver
from motiond.planners.timing.speed_spline import ACCELERATION, DURATION, SPEED

MAX_JOB_DURATION = 4 * 3600.0  # s; blends can make a whole job one path

_SHARES = {1: 0.9995, 2: 0.995, 3: 0.985}  # of a limit of each order at the places; the rest is for between them
_EXTRA_TIGHTENING = (1.0, 1.003, 1.01, 1.03, 1.1, 1.1)  # round by round, of a cell that still passes a limit
_SMALL_EXCESS = 1.004  # it is removed by slowing the whole motion
_ROUNDING = 1 + HEADROOM / 4  # an excess that the headroom covers, in jerk too
_SHORTEST_CELL = 2e-4  # s; in less, rounding would show as jerk
_SHORTEST_WITHOUT_JERK = 5e-5  # s; in less, it would show as acceleration


def time_path(
    path: Trajectory,
    constraints: Sequence[Constraint],
    start: PathState | None = None,
    aim: Callable[[TimingSolver], Floats] | None = None,
    cells: Floats | None = None,
) -> Trajectory:
    """Return the motion along `path` that ends at rest, with the path parameter s as one more column.

    Args:
        path: n columns over s, with a continuous second derivative.
        start: the path speed, above 0, and the path acceleration at s = 0; default: at rest.
        aim: gives the profile; default: the fastest.
        cells: (k,) into how many to cut each of the path's segments; default: one.

    Raises:
        MotionError: INVALID_REQUEST if no motion was found that keeps the constraints, as from too fast a `start`.
    """
    knots = graded_knots(path.knot_times if cells is None else subdivided(path.knot_times, cells), start)
    constraints = [each for each in constraints if not each.is_void]
    bounds_jerk = any(constraint.order == 3 for constraint in constraints)
    constraints.append(_ShortestCell(_SHORTEST_CELL if bounds_jerk else _SHORTEST_WITHOUT_JERK))
    solver = TimingSolver(sample_grid(path, knots), constraints, start)
    for order, share in _SHARES.items():
        solver.tighten(order, np.full(len(knots) - 1, 1 / share))
    geometry = path.sample(knots)[:3]
    for extra in _EXTRA_TIGHTENING:
        motion = _motion(knots, geometry, solver.time_law(aim(solver) if aim else solver.fastest(PRECISE)))
        excesses = np.array([constraint.excess(motion) for constraint in constraints])
        if excesses.max() <= (_SMALL_EXCESS if start is None else _ROUNDING):
            break
        for order, share in _SHARES.items():
            own = excesses[[constraint.order == order for constraint in constraints]].max(axis=0, initial=1.0)
            solver.tighten(order, np.where(own > _ROUNDING, own**order * extra / share, 1.0))
    excess = float(excesses.max())
    if start is None and excess < np.inf:
        return stretched(motion, motion.duration * excess) if excess > 1 else motion
    if not excess <= _ROUNDING:  # slowing the whole motion would change its start
        raise MotionError(
            ErrorCode.INVALID_REQUEST,
            f"the path cannot be followed within its limits near s = {knots[excesses.max(axis=0).argmax()]:.6g}; "
            "start more slowly, or raise the limits",
        )
    return motion


class _ShortestCell(Constraint):
    """A cell takes about `seconds` at least."""

    order = 1

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def rows(self, grid: PathGrid) -> Rows:
        inverse_speeds = np.zeros((PLACES, 1, grid.derivatives.shape[3]))
        inverse_speeds[:, 0, : len(grid.lengths)] = self._seconds / grid.lengths
        return FirstOrderRows(inverse_speeds, np.ones(1))

    def excess(self, motion: Trajectory) -> Floats:
        return np.zeros(len(motion.coefficients))  # a somewhat shorter one is no reason to slow the whole motion


def _motion(knots: Floats, geometry: Sequence[Floats], law: Floats) -> Trajectory:
    """Quintics in time between the knots, from the path's position, first and second derivative there."""
    times = np.append(0.0, law[DURATION, :-1].cumsum())
    if not times[-1] <= MAX_JOB_DURATION:
        raise MotionError(
            ErrorCode.TOO_LARGE,
            f"the path would take {times[-1]:.6g} s, and a job may take at most {MAX_JOB_DURATION:g} s; "
            "raise its speed or split it",
            value=float(times[-1]),
            bound=MAX_JOB_DURATION,
        )
    (position, first, second), speed, acceleration = geometry, law[SPEED, :, None], law[ACCELERATION, :, None]
    states = np.empty((3, len(knots), position.shape[1] + 1))
    states[:, :, :-1] = position, first * speed, first * acceleration + second * speed**2
    states[:, :, -1] = knots, law[SPEED], law[ACCELERATION]
    return hermite(times, *states)
