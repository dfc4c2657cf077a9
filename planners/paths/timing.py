"""Time a path from rest to rest within velocity, acceleration and jerk limits.

A forward and a backward pass find the quickest speed along it that the velocity and acceleration limits allow, and a
moving average in time then bounds the jerk. Wherever the result still breaks a limit, the path is slowed there and
timed again.
"""

import math

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.jit import kernel
from motiond.models.trajectory import Trajectory
from motiond.planners.paths.pieces import hermite, stretched
from motiond.planners.trajectories.request import HEADROOM, MAX_DURATION
from motiond.planners.verifier.extremes import extremes

_ROUNDS = 8
_GOOD_ENOUGH = 1.004  # an excess this small is removed by slowing the whole motion
_BEND_SHARE = 0.85  # of the acceleration and jerk limits, for the path's own bends; the rest is for changing speed
_STEPS_PER_WINDOW = 8
_LONGEST_STEP = 0.2  # s
_ROOTS = 1 / np.arange(1, 4)  # running k times as fast takes k, k² and k³ times the velocity, acceleration and jerk
# A quintic's three derivatives at five times across a unit step, and the power of the step in each term.
_POWERS = (np.arange(6) - np.arange(1, 4)[:, None, None]).clip(0)
_RATES = np.array([[[math.perm(power, order) for power in range(6)]] for order in (1, 2, 3)]) * np.c_[0:1:5j] ** _POWERS


def time_path(path: Trajectory, limits: Floats, fineness: int = 1) -> Trajectory:
    """Return the motion along `path`, with the station as one more column.

    Args:
        path: n columns with a continuous second derivative. They need not be joints: a column that counts the
            tool's travel, with a velocity limit, sets the tool's speed.
        limits: (3, n) velocity, acceleration and jerk; infinite where there is none.
        fineness: divides the length of the result's segments.
    """
    knots = path.knot_times
    near_end = np.array([1 / 256, 1 / 64, 1 / 16, 1 / 4])
    grid = np.unique(np.concatenate([knots, knots[1] * near_end, knots[-1] - (knots[-1] - knots[-2]) * near_end]))
    slope, bend, twist = (np.abs(derivative) + 1e-12 for derivative in path.sample(grid)[1:])
    velocity, acceleration, jerk = np.minimum(limits, 1e9)
    bounded = np.isfinite(limits[1:]).all(axis=0) & (slope.max(axis=0) > 1e-9)
    window = float((1.02 * acceleration / jerk)[bounded].max(initial=0.04))
    by_bends = np.minimum(np.sqrt(_BEND_SHARE * acceleration / bend), np.cbrt(_BEND_SHARE * jerk / twist))
    ceiling = np.minimum(velocity / slope, by_bends).min(axis=1)
    effort = np.full(len(grid), 0.99)
    speeds = np.empty(len(grid))
    best: tuple[float, Trajectory] | None = None
    for attempt in range(_ROUNDS):
        _fastest_speeds(grid, slope, bend, acceleration, ceiling, effort, window, speeds)
        motion = _motion(path, grid, speeds, window, fineness)
        excess = _excess(motion, limits)
        duration = motion.duration * max(1.0, excess.max())
        best = best if best and best[0] <= duration else (duration, motion)
        if excess.max() <= _GOOD_ENOUGH:
            break
        factors = _spread(excess, motion, grid, window)
        ceiling, effort = ceiling / factors, effort / factors ** (3 + attempt)
    assert best
    motion = best[1]
    lowest, _, highest, _ = extremes(motion.knot_times, motion.coefficients, 4)
    shares = (np.maximum(-lowest, highest)[1:, :-1] / limits).max(axis=1)
    return stretched(motion, motion.duration * max(1.0, (shares**_ROOTS).max() * (1 + HEADROOM)))


def _excess(motion: Trajectory, limits: Floats) -> Floats:
    """The factor by which each segment is too quick, judged at five times in it."""
    segments, columns, terms = motion.coefficients.shape
    rates = (_RATES * motion.knot_times[1] ** _POWERS) @ motion.coefficients.reshape(-1, terms).T
    peaks = np.abs(rates).max(axis=1).reshape(3, segments, columns)[:, :, :-1]
    shares = (peaks / limits[:, None]).max(axis=2)
    excess: Floats = (shares.T**_ROOTS).max(axis=1)
    return excess


@kernel
def _fastest_speeds(
    grid: Floats,
    slope: Floats,
    bend: Floats,
    limit: Floats,
    ceiling: Floats,
    effort: Floats,
    window: float,
    speeds: Floats,
) -> None:
    count = len(grid)
    for point in range(count):
        speeds[point] = ceiling[point]
    for point in range(count):  # widen each dip, or the moving average would fill it
        for direction in range(-1, 2, 2):
            other = point + direction
            while 0 <= other < count and abs(grid[other] - grid[point]) <= 0.5 * window * ceiling[point]:
                if ceiling[other] <= ceiling[point]:
                    break
                speeds[other] = min(speeds[other], ceiling[point])
                other += direction
    speeds[0] = speeds[count - 1] = 0.0
    for direction in range(-1, 2, 2):
        for step in range(count - 1):
            point = step if direction > 0 else count - 1 - step
            after, squared, room = point + direction, speeds[point] ** 2, math.inf
            for column in range(len(limit)):
                spare = max(limit[column] - bend[point, column] * squared, 0.1 * limit[column])
                room = min(room, spare / max(slope[point, column], slope[after, column]))
            gain = 2.0 * effort[point] * room * abs(grid[after] - grid[point])
            speeds[after] = min(speeds[after], math.sqrt(squared + gain))


def _motion(path: Trajectory, grid: Floats, speeds: Floats, window: float, fineness: int) -> Trajectory:
    spans = 2 * np.diff(grid) / (speeds[:-1] + speeds[1:])
    passed = np.append(0.0, spans.cumsum())
    if not passed[-1] <= MAX_DURATION:
        raise MotionError(
            ErrorCode.TOO_LARGE,
            f"the path would take {passed[-1]:.6g} s, and one move may take at most {MAX_DURATION:g} s; "
            "raise its speed or split it",
        )
    # A slow motion needs no segments much shorter than the time between two knots of the path.
    step = max(window / _STEPS_PER_WINDOW, min(float(np.median(spans)), _LONGEST_STEP)) / fineness
    times = np.arange(math.ceil(passed[-1] / step)) * step
    cells = np.searchsorted(passed[:-1], times, side="right") - 1
    since = times - passed[cells]
    stations = grid[cells] + since * (speeds[cells] + since * np.diff(speeds)[cells] / (2 * spans[cells]))

    # The averaged stations are the control points of a cubic B-spline, which rests where three are equal.
    width = math.ceil(window / step - 1e-9)
    advances = np.pad(np.convolve(np.diff(stations, append=grid[-1]), np.full(width, 1 / width)), 2)
    change = np.diff(advances)
    station = (advances.cumsum()[:-1] + change / 6).clip(0, grid[-1])
    station[-1] = grid[-1]
    speed, push = ((advances[:-1] + advances[1:]) / (2 * step))[:, None], (change / step**2)[:, None]
    q, slope, bend, _ = path.sample(station)
    return hermite(
        np.arange(len(station), dtype=np.float64) * step,
        np.column_stack([q, station]),
        np.hstack([slope * speed, speed]),
        np.hstack([slope * push + bend * speed**2, push]),
    )


def _spread(excess: Floats, motion: Trajectory, grid: Floats, window: float) -> Floats:
    """For each station of the grid, the largest excess that its speed has a part in."""
    reach = math.ceil(window / 2 / motion.knot_times[1]) + 1
    padded = np.pad(np.where(excess > _GOOD_ENOUGH, excess * _GOOD_ENOUGH, 1.0), reach, constant_values=1.0)
    near = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1).max(axis=1)
    begins = motion.coefficients[:, -1, 0]
    factors: Floats = near[np.searchsorted(begins[1:], grid)]
    np.maximum.at(factors, np.searchsorted(grid[:-1], begins), near)  # several segments may lie in one cell
    return factors
