"""A Pareto front of trajectories, and the choice of one of them."""

from collections.abc import Callable, Sequence
from typing import overload

import numpy as np

from motiond.models.arguments import check_choice
from motiond.models.arrays import Floats
from motiond.models.trajectory import Trajectory

PREFERENCES = ("time", "smooth", "energy", "balanced")  # the first three in the order of the objectives
BALANCED_SPAN = 1.3  # a balanced move is chosen among those that take up to this many times the fastest
FRONT_SPAN = 2.0  # a front ends at this many times the fastest duration; smooth and energy moves take that long
# How many times its fastest duration a move takes that has no front to choose from.
SPANS = {"time": 1.0, "balanced": 1.2, "smooth": FRONT_SPAN, "energy": FRONT_SPAN}


def objectives_of(trajectory: Trajectory) -> Floats:
    """The (3,) time, jerk and energy of any trajectory, as in `Front.objectives`."""
    if not trajectory.duration:
        return np.zeros(3)
    nodes, weights = np.polynomial.legendre.leggauss(trajectory.coefficients.shape[2])  # exact for the squares
    halves = np.diff(trajectory.knot_times)[:, None] / 2
    _, _, accelerations, jerks = trajectory.sample(trajectory.knot_times[:-1, None] + halves * (nodes + 1))
    shares = (halves * weights).ravel() / trajectory.duration
    return np.array([trajectory.duration, *(np.sqrt(shares @ rate**2).sum() for rate in (jerks, accelerations))])


def ideal_distances(objectives: Floats) -> Floats:
    """The distance of each of (k, 3) members from the ideal point, with each objective scaled from 0 to 1."""
    above = objectives - objectives.min(axis=0)
    scaled = above / np.maximum(above.max(axis=0), 1e-300)
    return np.sqrt((scaled * scaled).sum(axis=1))  # type: ignore[no-any-return]


class Front:
    """A Pareto front: k motions through the same waypoints, none of which beats another in time, jerk and energy.

    Attributes:
        objectives: (k, 3), fastest first: the duration [s], the sum of the joints' RMS jerk, and the energy. The energy
            is the sum of their RMS acceleration, or joules if `plan_front` was asked for those.
        trajectories: the k trajectories. Each is built when it is asked for.
    """

    def __init__(self, objectives: Floats, build: Callable[[int], Trajectory]) -> None:
        self.objectives = objectives
        self.trajectories: Sequence[Trajectory] = _LazyTrajectories(len(objectives), build)

    @property
    def compromise(self) -> int:
        """The index of the member nearest the ideal point of the whole front."""
        return int(ideal_distances(self.objectives).argmin())

    def choose(self, prefer: str = "balanced") -> int:
        """Return the index of the best member for "time", "smooth" or "energy", or of a quick "balanced" compromise."""
        check_choice("preference", prefer, PREFERENCES)
        if prefer != "balanced":
            return int(self.objectives[:, PREFERENCES.index(prefer)].argmin())
        times = self.objectives[:, 0]
        return int(ideal_distances(self.objectives[times <= BALANCED_SPAN * times[0]]).argmin())

    def __len__(self) -> int:
        return len(self.objectives)

    def __repr__(self) -> str:
        return f"Front({len(self)} trajectories, {self.objectives[0, 0]:.4g} to {self.objectives[-1, 0]:.4g} s)"


class _LazyTrajectories(Sequence[Trajectory]):
    def __init__(self, count: int, build: Callable[[int], Trajectory]) -> None:
        self._indices, self._build = range(count), build

    def __len__(self) -> int:
        return len(self._indices)

    @overload
    def __getitem__(self, index: int) -> Trajectory: ...
    @overload
    def __getitem__(self, index: slice) -> list[Trajectory]: ...
    def __getitem__(self, index: int | slice) -> Trajectory | list[Trajectory]:
        if isinstance(index, slice):
            return [self._build(member) for member in self._indices[index]]
        return self._build(self._indices[index])
