"""Logged setpoints as a curve: where it is at a time, and by how much measurements trail it."""

import numpy as np

from motiond.models.arrays import Floats, arc_lengths
from motiond.models.trajectory import Trajectory

MAX_LAG = 3.0  # s
OUTLIER = 4.0  # times the median misfit
PATH_SAMPLES = 2000


class Polyline:
    """Straight pieces through (m, k) points at (m,) parameters that never fall. It rests beyond both ends."""

    def __init__(self, parameters: Floats, points: Floats) -> None:
        self._starts, self._points = parameters, points
        self._slopes = np.zeros((len(points) + 1, points.shape[1]))  # the rest before it, each piece, the rest after it
        self._slopes[1:-1] = (points[1:] - points[:-1]) / np.maximum(parameters[1:] - parameters[:-1], 1e-300)[:, None]

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Points and slopes."""
        piece = self._starts.searchsorted(parameters, "right")
        start, slopes = np.maximum(piece - 1, 0), self._slopes.take(piece, axis=0)
        return self._points.take(start, axis=0) + slopes * (parameters - self._starts[start])[:, None], slopes


def norms(rows: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))  # type: ignore[no-any-return]


def as_far_along(motion: Trajectory, times: Floats, other: Trajectory) -> Floats:
    """The times at which `other` has covered the shares of its joint path that `motion` has at `times`."""
    shares = np.linspace(0.0, 1.0, PATH_SAMPLES)
    then, now = (arc_lengths(path.sample(shares * path.duration)[0]) for path in (motion, other))
    if not then[-1]:
        return times.clip(0.0, other.duration)
    covered = np.interp(times, shares * motion.duration, then) / then[-1]
    return np.where(times > 0, np.interp(covered * now[-1], now, shares * other.duration), 0.0)


def best_shift(curve: Polyline, times: Floats, points: Floats, guess: float) -> tuple[float, float]:
    """The delay at which the curve fits the points best, by Gauss-Newton, and the weight of the evidence for it.

    Points far from the fit count for little, so that the end of a job in a jam does not pass for lag.
    """
    shift, weight = guess, 0.0
    for _ in range(30):
        expected, slopes = curve.at(times - shift)
        residuals = expected - points
        speeds_squared, misfits = np.einsum("ij,ij->i", slopes, slopes), np.einsum("ij,ij->i", residuals, residuals)
        moving = misfits[speeds_squared > 0.01 * speeds_squared.max()]
        if not len(moving):
            return shift, 0.0
        typical = np.partition(moving, len(moving) // 2)[len(moving) // 2]
        weights = 1 / (1 + (misfits / (OUTLIER**2 * typical + 1e-24)) ** 2)
        weight = float(weights @ speeds_squared)
        step = float(weights @ np.einsum("ij,ij->i", residuals, slopes)) / weight
        shift = min(max(shift + min(max(step, -0.2), 0.2), -MAX_LAG), MAX_LAG)
        if abs(step) < 1e-4:
            break
    return shift, weight
