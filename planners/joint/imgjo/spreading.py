"""From IMGJO's archive to a front whose members are evenly spread."""

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import kernel
from motiond.planners.joint.imgjo.optimiser import Archive
from motiond.planners.joint.imgjo.pareto import Ints

_POWERS = np.array([3, 2])  # of the duration, by which jerk and energy fall
_AXIS_WEIGHTS = np.array([2.0, 1.0, 1.0])  # members lie closer in time, which is what people choose by
_HUGE = 1e300  # stands for infinity where differences are taken


def spread_evenly(archive: Archive, longest: float, count: int) -> tuple[Floats, Ints]:
    """The (k, 3) objectives of up to `count` members, fastest first, and the row in `archive` of each shape.

    Crowding distance spreads an archive poorly over a surface. But each of its shapes can take any time from its
    shortest up to `longest` [s], which gives thousands of non-dominated candidates without one more evaluation.
    """
    candidates, shapes = _candidates(archive, longest, count)
    chosen = evenly_chosen(candidates, count)
    return candidates.T[chosen], shapes[chosen]


def evenly_chosen(candidates: Floats, count: int) -> Ints:
    """Up to `count` rising indices into (3, m) objectives, with the best in each among them."""
    scaled = candidates * (_AXIS_WEIGHTS / np.maximum(np.ptp(candidates, axis=1), 1e-300))[:, None]
    chosen = np.append(candidates.argmin(axis=1), np.zeros(count, np.int64))
    _farthest_point_sampling(scaled, chosen, np.full(candidates.shape[1], np.inf))
    return np.sort(list(dict.fromkeys(chosen.tolist()))[:count])


def _candidates(archive: Archive, longest: float, count: int) -> tuple[Floats, Ints]:
    """At many durations, the shapes that no other beats in both jerk and energy: (3, m) objectives, and their rows."""
    jerks, energies = (archive.objectives[:, 1:] * archive.objectives[:, :1] ** _POWERS).T  # at a duration of 1
    by_jerk = np.lexsort((energies, jerks))
    fastest = archive.shortest.min()
    grid = np.geomspace(fastest, longest, count + 50).clip(fastest, longest)
    times = np.unique(np.append(grid, archive.shortest.clip(max=longest)))
    feasible = np.where(archive.shortest[by_jerk] <= times[:, None], energies[by_jerk], np.inf)
    least_energy = np.minimum.accumulate(feasible.clip(max=_HUGE), axis=1)
    rows, columns = np.nonzero(np.diff(least_energy, prepend=_HUGE) < 0)
    times, shapes = times[rows], by_jerk[columns]
    return np.array([times, jerks[shapes] / times**3, energies[shapes] / times**2]), shapes


@kernel
def _farthest_point_sampling(points: Floats, chosen: Ints, distances: Floats) -> None:
    """After the first three, fill `chosen` with the one of (3, m) points that is farthest from all before it."""
    for place in range(len(chosen) - 1):
        x, y, z = points[0, chosen[place]], points[1, chosen[place]], points[2, chosen[place]]
        farthest, largest = 0, -1.0
        for index in range(len(distances)):
            dx, dy, dz = points[0, index] - x, points[1, index] - y, points[2, index] - z
            distances[index] = min(distances[index], dx * dx + dy * dy + dz * dz)
            if distances[index] > largest:
                farthest, largest = index, distances[index]
        if place >= 2:
            chosen[place + 1] = farthest
