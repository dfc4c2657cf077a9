"""A path as the timing solver sees it: cut into cells of its parameter s, and sampled at three places in each."""

from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.kernels.vector import padded
from motiond.models.trajectory import Trajectory

PLACES = 3  # in a cell, where the constraints are imposed: its start, middle and end

_LEAST_CELLS = 8
_NEAR_END = np.append(1.6 ** np.arange(-14.0, 0.0), 1.45)  # in lengths of the path's segment at an end
_INSIDE = np.array([[0.0], [0.5], [1 - 1e-6]])  # the third derivative may step where a cell ends


class PathState(NamedTuple):
    """The path speed ṡ and the path acceleration s̈."""

    speed: float
    acceleration: float


class PathGrid(NamedTuple):
    """The solver takes eight cells at once, so each table ends in padding: `padded(k)` cells, of which k count.

    Attributes:
        lengths: (k,) of the cells, in s.
        derivatives: (4, PLACES, n, cells) the path's n columns, and their first, second and third derivative by s.
    """

    lengths: Floats
    derivatives: Floats

    @property
    def s(self) -> Floats:
        """(PLACES, cells) the path parameter at each place."""
        return _places(self.lengths, np.cumsum(self.lengths) - self.lengths)


def graded_knots(knots: Floats, start: PathState | None) -> Floats:
    """A path's knots, and ever shorter cells toward an end at rest, where the path speed changes fastest."""
    if len(knots) <= _LEAST_CELLS:
        knots = np.union1d(knots, np.linspace(0, knots[-1], _LEAST_CELLS + 1))
    head = knots[1] * _NEAR_END
    if start is not None:  # braking must not use up the speed within the first cell
        reach = 0.1 * start.speed**2 / (abs(start.acceleration) + 1e-300)
        head = head[head >= min(0.2 * knots[1], max(reach, head[0]))][:-1]
    tail = knots[-1] - (knots[-1] - knots[-2]) * _NEAR_END
    return np.unique(np.concatenate([knots, head, tail]))


def sample_grid(path: Trajectory, knots: Floats) -> PathGrid:
    """The grid of `path` between (k + 1,) `knots`, which include its own."""
    lengths = np.diff(knots)
    places = _places(lengths, knots[:-1])
    derivatives = np.empty((4, PLACES, len(path.end), places.shape[1]))
    for table, samples in zip(derivatives, path.sample(places), strict=True):
        table[:] = samples.reshape(*places.shape, -1).transpose(0, 2, 1)
    return PathGrid(lengths, derivatives)


def _places(lengths: Floats, starts: Floats) -> Floats:
    places = np.full((PLACES, padded(len(lengths))), starts[-1])
    places[:, : len(lengths)] = starts + _INSIDE * lengths
    return places
