"""The drives' power, and the rule by which it is integrated over a trajectory."""

from collections.abc import Iterator

import numpy as np

from motiond.models.arrays import Floats, subdivided
from motiond.models.trajectory import Trajectory

_LONGEST_PANEL = 0.1  # s
_FEWEST_PANELS = 12  # of a whole trajectory, since the power has kinks
_SHORTEST_PANEL = 0.04  # s, where a trajectory has more than `_FEW_SEGMENTS`
_FEW_SEGMENTS = 1000
_BATCH = 1000  # panels; over more, NumPy's products would wake threads, which takes longer than it saves

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)


def watts(torques: Floats, speeds: Floats, k: Floats, regeneration: float) -> Floats:
    """(...,) from (..., n) torques and speeds: the work that is not won back, and the windings' loss."""
    work = torques * speeds
    power: Floats = np.maximum(work, regeneration * work).sum(axis=-1) + (torques * torques) @ k
    return power


def quadrature(motion: Trajectory) -> Iterator[tuple[Floats, Floats]]:
    """Batches of (m,) times and weights [s], by Gauss's rule."""
    knots, duration = motion.knot_times, motion.duration
    if not duration:
        return
    if len(knots) > _FEW_SEGMENTS:
        shortest = min(_SHORTEST_PANEL, duration / _FEW_SEGMENTS)
        knots = np.append(knots[:-1][np.diff(knots[:-1] // shortest, prepend=-1) > 0], duration)
    borders = subdivided(knots, (knots[1:] - knots[:-1]) / min(_LONGEST_PANEL, duration / _FEWEST_PANELS))
    for first in range(0, len(borders) - 1, _BATCH):
        own = borders[first : first + _BATCH + 1, None]
        halves = (own[1:] - own[:-1]) / 2
        yield (own[:-1] + halves * (_NODES + 1)).ravel(), (halves * _WEIGHTS).ravel()
