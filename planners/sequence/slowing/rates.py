"""A leg at lower rates, which may change along it."""

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import MotionError
from motiond.models.trajectory import TICK, Trajectory
from motiond.planners.cartesian.feed_rate import passing_times
from motiond.planners.cartesian.merging import not_from_here
from motiond.planners.polynomials.piecewise import columns_of
from motiond.planners.sequence.carrying import loads_of
from motiond.planners.sequence.legs import Leg
from motiond.planners.timing.grid import PathState
from motiond.planners.timing.retiming import slowed
from motiond.planners.timing.s_curve import braking_time
from motiond.planners.timing.torque import usable_limits

_START_SLACK = 1.005  # of the speed at a moving start
_GENTLY = 1.6  # times the least braking time; a curve takes some of the limits


def at_rates(
    planned: Leg, limits: Floats, times: Floats, rates: Floats, cell: float, in_motion: bool
) -> tuple[Leg, Trajectory]:
    """The slowed leg, and its clock: the planned time against its own. The arguments are those of `slowed`.

    A leg that starts `in_motion` keeps its start, and comes down to the rates as soon as it can.
    """
    if not in_motion:
        timed = slowed(planned.motion, limits, times, rates, cell, loads=loads_of([planned]))
    else:
        rates = np.maximum(
            rates,
            _least_rates(planned.motion, usable_limits(planned.move.loaded, limits, planned.motion.start[None]), times),
        )
        try:
            timed = slowed(planned.motion, limits, times, rates, cell, PathState(1.0, 0.0), loads_of([planned]))
        except MotionError:
            raise not_from_here("the robot cannot slow down in time") from None
    instants = np.array([each.instants for each in planned.times]).reshape(-1, 5)
    instants = np.where(np.isnan(instants), instants, passing_times(timed, np.nan_to_num(instants)))
    moves = [each.at(row) for each, row in zip(planned.times, instants.tolist(), strict=True)]
    marks = planned.marks and planned.marks._replace(times=passing_times(timed, planned.marks.times))
    return Leg(planned.move, columns_of(timed, slice(-1)), moves, marks=marks), columns_of(timed, slice(-1, None))


def _least_rates(motion: Trajectory, limits: Floats, times: Floats) -> Floats:
    """Those of a robot that stops gaining speed, and then brakes gently."""
    _, velocity, acceleration = motion.state_at(0.0)
    levelling = float((np.abs(acceleration) / limits[2]).max()) * 1.5
    peak = np.maximum(np.abs(velocity), np.abs(velocity + acceleration * levelling / 2))
    shares = ((times - levelling - TICK) / (_GENTLY * braking_time(peak, limits) + 1e-9)).clip(0.0, 1.0)
    speeds = _START_SLACK * np.linalg.norm(peak) * (1 - shares**2 * (3 - 2 * shares))
    planned = np.linalg.norm(motion.sample((times - TICK).clip(0.0))[1], axis=1) + 1e-12
    return np.asarray(np.minimum(speeds / planned, _START_SLACK))
