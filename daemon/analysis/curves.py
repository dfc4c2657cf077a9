"""Logged setpoints as a curve: where it is at a time, how far it trails, and how far points lie from it."""

import numpy as np

from motiond.models.arrays import Floats

MAX_LAG = 3.0  # s
OUTLIER = 4.0  # times the median misfit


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


def arc_lengths(points: Floats) -> Floats:
    return np.concatenate([[0.0], norms(points[1:] - points[:-1]).cumsum()])


def best_shift(curve: Polyline, times: Floats, points: Floats, guess: float) -> tuple[float, float]:
    """The delay at which the curve fits the points best, by Gauss-Newton, and the weight of the evidence for it.

    Points far from the fit count for little, so that the end of a job in a jam does not pass for lag.
    """
    shift, weight = guess, 0.0
    for _ in range(30):
        expected, slopes = curve.at(times - shift)
        residuals = expected - points
        evidence, sizes = np.einsum("ij,ij->i", slopes, slopes), np.einsum("ij,ij->i", residuals, residuals)
        moving = sizes[evidence > 0.01 * evidence.max()]
        if not len(moving):
            return shift, 0.0
        typical = np.partition(moving, len(moving) // 2)[len(moving) // 2]
        trust = 1 / (1 + (sizes / (OUTLIER**2 * typical + 1e-24)) ** 2)
        weight = float(trust @ evidence)
        step = float(trust @ np.einsum("ij,ij->i", residuals, slopes)) / weight
        shift = min(max(shift + min(max(step, -0.2), 0.2), -MAX_LAG), MAX_LAG)
        if abs(step) < 1e-4:
            break
    return shift, weight


def nearest(path: Floats, lengths: Floats, points: Floats, guess: Floats) -> tuple[Floats, Floats]:
    """Each point's offset from the path, whatever the time, and the arc length at which that lies.

    The search slides along the path from `guess`, so that a path which crosses itself is not matched to its wrong
    pass. Where it stops short, as it may in a sharp corner, the offset is too large and never too small.
    """
    curve, end = Polyline(lengths, path), lengths[-1] * (1 - 1e-15)
    along = guess.clip(0.0, end)
    expected, tangents = curve.at(along)
    offsets = points - expected
    squares = np.einsum("ij,ij->i", offsets, offsets)
    for _ in range(8):
        trial = np.minimum(np.maximum(along + np.einsum("ij,ij->i", offsets, tangents), 0.0), end)
        if np.abs(trial - along).max() < 1e-7:
            break
        expected, trial_tangents = curve.at(trial)
        trial_offsets = points - expected
        trial_squares = np.einsum("ij,ij->i", trial_offsets, trial_offsets)
        better = trial_squares < squares
        along, squares = np.where(better, trial, along), np.minimum(trial_squares, squares)
        offsets = np.where(better[:, None], trial_offsets, offsets)
        tangents = np.where(better[:, None], trial_tangents, tangents / 2)
    return offsets, along
