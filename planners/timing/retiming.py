"""Time a motion anew, without leaving its path or its limits."""

import numpy as np

from motiond.models.arrays import Floats, subdivided
from motiond.models.robot.dynamics.loaded import Loads
from motiond.models.trajectory import Trajectory
from motiond.planners.polynomials.piecewise import columns_of, hermite
from motiond.planners.timing.constraints import PathSpeedLimit, joint_limits
from motiond.planners.timing.grid import PathState
from motiond.planners.timing.path_timing import time_path
from motiond.planners.timing.torque import torque_limits

_LONGEST_CELL = 0.2  # s, where nothing is slowed
_CELLS = 60  # of a motion that is retimed
_MOST_RATE = 4.0  # of its own speed; where it is at rest, nothing else bounds that


def eased(rates: Floats, held: int, fading: int) -> Floats:
    """Rates that are nowhere higher: each dip is widened by `held` samples to either side, and fades over `fading`."""
    half = fading // 2
    padded = np.pad(rates, held + 2 * half, mode="edge")
    lowest = np.lib.stride_tricks.sliding_window_view(padded, 2 * (held + half) + 1).min(axis=1)
    bell = np.hanning(2 * half + 3)[1:-1]
    return np.asarray(np.exp(np.convolve(np.log(lowest), bell / bell.sum(), "valid")))


def slowed(
    motion: Trajectory,
    limits: Floats,
    times: Floats,
    rates: Floats,
    cell: float,
    start: PathState | None = None,
    loads: Loads | None = None,
) -> Trajectory:
    """Run `motion` at no more than `rates` of its speed at `times`. The last column is the time in `motion`.

    Args:
        cell: [s] the rates are followed this finely.
        start: as for `time_path`, if the motion does not begin at rest.
        loads: by the time in `motion`.
    """
    knots = motion.knot_times
    dips = np.interp(knots, times, (rates < 1 - 1e-6).cumsum())
    s = subdivided(knots, np.diff(knots) / np.where(np.diff(dips) > 0, cell, _LONGEST_CELL))
    path = hermite(s, *motion.sample(s)[:3])
    constraints = [*joint_limits(limits), *torque_limits(loads), PathSpeedLimit(s, np.interp(s, times, rates))]
    return time_path(path, constraints, start)


def retimed(motion: Trajectory, limits: Floats, loads: Loads) -> Trajectory:
    """The way of a motion from rest to rest, as fast as (3, n) `limits` and the torque limits allow."""
    knots = motion.knot_times
    s = subdivided(knots, np.diff(knots) * (_CELLS / motion.duration))
    constraints = [*joint_limits(limits), *torque_limits(loads), PathSpeedLimit(s, np.full(len(s), _MOST_RATE))]
    timed = columns_of(time_path(hermite(s, *motion.sample(s)[:3]), constraints), slice(-1))
    return Trajectory(timed.knot_times, timed.coefficients, motion.end)
