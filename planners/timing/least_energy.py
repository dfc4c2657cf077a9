"""The timing that takes the fewest joules, and the even slowing that does."""

from collections.abc import Iterable

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.trajectory import Trajectory
from motiond.planners.polynomials.piecewise import stretched
from motiond.planners.timing.constraints import PowerRows
from motiond.planners.timing.path_torques import path_torques
from motiond.planners.timing.solver import PRECISE, TimingSolver
from motiond.planners.timing.speed_spline import DURATION

_LEAST_PRICE = 0.002  # of time, in the mean power of the motion that is to be beaten
_ROUNDS = 6
_CLOSE = (0.985, 0.998)  # shares of the longest duration, between which the search for a price ends
_KINK = 0.02  # of the mean power: how widely the work's kink at zero is rounded
_STRETCHES = 24


class LeastEnergy:
    """An aim for `time_path`: the fewest joules in at most `longest` [s]. A price on time keeps the motion to that.

    Args:
        fastest: a motion along about the same path, which gives the scale.
    """

    def __init__(self, robot: LoadedRobot, fastest: Trajectory, longest: float) -> None:
        self._robot, self._longest, self._time_price = robot, longest, _LEAST_PRICE
        self._watts = (abs(robot.demand(fastest).joules) + 1e-12) / fastest.duration * (fastest.duration / longest)

    def __call__(self, solver: TimingSolver) -> Floats:
        power, best = self._power_rows(solver), solver.fastest(PRECISE)
        shortest = _duration(solver, best)
        start, low, high = best * (shortest / max(self._longest, shortest)), 0.0, np.inf
        for _ in range(_ROUNDS if shortest < _CLOSE[0] * self._longest else 0):
            profile = solver.thriftiest(start, power._replace(time_price=self._time_price))
            share = _duration(solver, profile) / self._longest
            if share > _CLOSE[1]:
                low = self._time_price
            else:
                best, high = profile, self._time_price
                if share >= _CLOSE[0] or high == _LEAST_PRICE:
                    break
            # Losses fall as the cube of the duration, and what holding costs adds to the price of time.
            guess = (self._time_price + 0.3) * (share / np.mean(_CLOSE)) ** 5 - 0.3
            self._time_price = float(guess if low < guess < high else (low + high) / 2)
        return best

    def _power_rows(self, solver: TimingSolver) -> PowerRows:
        grid, dynamics = solver.grid, self._robot.dynamics
        a, b, c = path_torques(grid, (self._robot,), [0])
        slopes = grid.derivatives[1, :, : len(dynamics.k)]
        c = c + dynamics.coulomb[:, None] * np.sign(slopes)
        viscous, levers = dynamics.viscous[:, None] * slopes, np.ascontiguousarray(slopes) / self._watts
        kink = _KINK * self._longest / float(grid.lengths.sum())
        return PowerRows(a, b, c, viscous, levers, dynamics.k / self._watts, dynamics.settings.regeneration, kink, 1.0)


def _duration(solver: TimingSolver, profile: Floats) -> float:
    return float(solver.time_law(profile)[DURATION].sum())


def thriftiest_stretch(robot: LoadedRobot, motion: Trajectory, shortest: float, longest: float) -> Trajectory:
    """A motion from rest to rest, evenly slowed to that duration from `shortest` to `longest` [s] which takes least."""
    shortest = max(shortest, motion.duration)
    durations = np.geomspace(shortest, longest, _STRETCHES).clip(shortest, longest)
    duration = float(durations[robot.joules_in(motion, durations).argmin()]) if shortest < longest else longest
    return motion if duration == motion.duration else stretched(motion, duration)


def thriftiest(robot: LoadedRobot, motions: Iterable[Trajectory]) -> Trajectory:
    return min(motions, key=lambda motion: robot.demand(motion).joules)
