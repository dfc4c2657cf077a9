"""A beam search along the path, for a rough way through all its stations.

Each step takes every node to the next pose in several ways: straight on, turning the base, or spinning the tool. Of
the nodes that are alike only the cheapest is kept, so the beam holds every kind of way that is still open, also one
that pays off metres later. Where the beam dies out, the search goes back and passes that place with a wider one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.robot.kinematics import Flags
from motiond.models.robot.tracks import ARM, BASE, PX, PY, YAW
from motiond.planners.whole_path.entries import approach_times, blocked_shares, postures_at
from motiond.planners.whole_path.gaps import Gaps
from motiond.planners.whole_path.problem import PathProblem
from motiond.planners.whole_path.stations import STRIDE, Stations
from motiond.planners.whole_path.stepping import Mover, advance

_Indices = NDArray[np.intp]

_CELL = 0.15  # rad or m of a joint, within which nodes are alike at the finest
_BASE_CELL = 0.03, 0.03, 0.15
_COARSER = 1.25
_INSET = 0.05  # of its comfort margin that a joint must keep, which leaves the smoothing some room
_CRAMPED, _APPROACH = 0.5, 0.05  # the cost of each m with no gap, and of each s on the way to the first pose
_BLOCKED = 2.0  # the cost of an entry that seems to have something in its way
_AT_LIMIT = 0.3  # and of each joint that it has at a limit, where the way on may only nearly exist
_STRAIN = 3.0  # times the usual cost for each m
_GOING_ON = 0.4  # m past a place where the beam died out, up to which it stays wide


class _Effort(NamedTuple):
    width: int  # nodes
    back: float  # m before a dead end from which it is tried
    turns: tuple[float, ...]  # rad of the base for each m of path, both ways
    nudges_arm: bool  # each joint of a tracked robot's arm is nudged too, and tells nodes apart
    uses_all: bool  # the reluctant joints take part


_EFFORTS = (
    _Effort(40, 0.0, (2.0, 6.0), False, False),
    _Effort(160, 1.0, (1.0, 3.0, 7.0), False, False),
    _Effort(400, 2.5, (1.0, 3.0, 7.0), False, False),
    _Effort(250, 1.0, (2.0, 6.0), True, True),
)
_STEPS, _STEPS_PER_M = 220_000, 6000  # of nodes, in one search
_STEPS_PER_LAYER = 350  # at least, since a path of many corners has far more layers for each m; a narrow beam takes 280


class _Layer(NamedTuple):
    """The nodes after one step.

    Attributes:
        ways: (k, s, n) the joints at the stations of that step; in the first layer, at the first station alone.
        parents: (k,) in the layer before.
    """

    ways: Floats
    costs: Floats
    parents: _Indices


class DeadEnd(Exception):
    """The farthest station that any way got to, and the (k, n) joints there, which are none at the first.

    Attributes:
        strained: as in `Blocked`.
    """

    def __init__(self, station: int, nodes: Floats, strained: float = 0.0) -> None:
        self.station, self.nodes, self.strained = station, nodes, strained


class BeamSearch:
    """Args:
    margin: [m] that each gap must keep.
    entries: (k, n) the joints that it may begin on; default: any.
    """

    def __init__(
        self, problem: PathProblem, stations: Stations, gaps: Gaps, margin: float, entries: Floats | None = None
    ) -> None:
        self._problem, self._stations, self._gaps, self._margin = problem, stations, gaps, margin
        self._entries = problem.start[None] if problem.can_enter is None else entries
        self._lengths, self._distances = np.diff(stations.distances), stations.distances[::STRIDE]
        self._rng, self._coarseness = np.random.default_rng(0), 1.0
        self._hash = self._rng.uniform(1.0, 2.0, problem.tip.dof)
        self._steps_left = _STEPS + max(
            _STEPS_PER_M * float(stations.distances[-1]), _STEPS_PER_LAYER * len(self._distances)
        )

    def way(self, on_dead_end: Callable[[int], None]) -> Floats:
        """(m, n) the joints at each station, or raise `DeadEnd`.

        Args:
            on_dead_end: is given the station of each new one, and may end the search by raising.
        """
        layers = self._layers(on_dead_end)
        node, steps = int(layers[-1].costs.argmin()), []
        for layer in reversed(layers):
            steps.append(layer.ways[node])
            node = layer.parents[node]
        return np.concatenate(steps[::-1])

    def ends(self) -> Floats:
        """(k, n) many different joints at the last station that a way leads to, or raise `DeadEnd`."""
        layers = self._layers(lambda _: None)
        narrow = layers[-1].ways[:, -1]
        del layers[max(int(self._distances.searchsorted(self._distances[-1] - _EFFORTS[1].back)), 1) :]
        self._go_on(layers, _EFFORTS[1], math.inf)
        return np.vstack([layers[-1].ways[:, -1], narrow]) if len(layers) == len(self._distances) else narrow

    def _layers(self, on_dead_end: Callable[[int], None]) -> list[_Layer]:
        distances, layers = self._distances, list[_Layer]()
        farthest, level, usual = DeadEnd(-2 * STRIDE, np.empty(0)), 0, _EFFORTS[0]
        while True:
            effort, place = _EFFORTS[level], distances[max(farthest.station // STRIDE, 0)]
            layers = layers or [self._first_layer(effort)]
            if level and self._go_on(layers, effort, place + _GOING_ON):
                level, usual = 0, usual._replace(uses_all=usual.uses_all or effort.uses_all)
            if not level and self._go_on(layers, usual, math.inf):
                return layers
            reached = len(layers) - (1 if len(layers[-1].costs) else 2)
            if STRIDE * reached > farthest.station:
                on_dead_end(STRIDE * reached)
                farthest = DeadEnd(STRIDE * reached, layers[reached].ways[:, -1], self._strained(layers[: reached + 1]))
            if (level := level + 1) == len(_EFFORTS) or self._steps_left <= 0:
                raise farthest
            place = distances[max(farthest.station // STRIDE, 0)]
            del layers[max(min(int(distances.searchsorted(place - _EFFORTS[level].back)), reached), 0) :]

    def _strained(self, layers: list[_Layer]) -> float:
        """[m] back to the layer up to which the cheapest way has the most to show for its cost."""
        if len(layers) < 2:
            return 0.0
        distances, costs = self._distances[: len(layers)], np.array([layer.costs.min() for layer in layers])
        worth = _STRAIN * np.median(np.diff(costs) / np.diff(distances)) + 1.0
        return float(distances[-1] - distances[(worth * distances - costs).argmax()])

    def _go_on(self, layers: list[_Layer], effort: _Effort, distance: float) -> bool:
        """Add layers up to a distance [m], or to the path's end. Returns whether any node gets there."""
        mover, nudges = self._mover(effort), self._nudges(effort)
        while len(layers) < len(self._distances) and self._distances[len(layers) - 1] < distance:
            if not len(layers[-1].costs) or self._steps_left <= 0:
                return False
            layers.append(self._next_layer(layers[-1], STRIDE * (len(layers) - 1), mover, nudges, effort))
        return bool(len(layers[-1].costs))

    def _free(self, effort: _Effort) -> Flags:
        return self._problem.free & (effort.uses_all | ~self._problem.reluctant)

    def _mover(self, effort: _Effort) -> Mover:
        problem, tip, start = self._problem, self._problem.tip, self._problem.start
        weights, comfort, free = problem.rate_weights(), problem.comfort(), self._free(effort)
        mobility = free / weights
        lower, upper = tip.lower + _INSET * comfort, tip.upper - _INSET * comfort
        if problem.drives:
            mobility[PY], mobility[YAW] = 0.0, 0.2 * mobility[YAW]  # the nudges steer, unless the path must
        lower, upper = np.where(free, lower, np.minimum(lower, start)), np.where(free, upper, np.maximum(upper, start))
        return Mover(tip.chain_record, problem.drives, problem.free_spin, lower, upper, comfort, mobility, weights)

    def _nudges(self, effort: _Effort) -> Floats:
        """(p, n) for each m of path. The kernel keeps of each what leaves the tool alone."""
        problem, each = self._problem, np.eye(self._problem.tip.dof)
        of_joints = (each * np.where(problem.tip.prismatic, 0.7, 4.0))[self._free(effort)]
        if problem.drives:
            nudges = [*(turn * each[YAW] for turn in effort.turns), 0.7 * each[PX]]
            nudges += [*of_joints[ARM]] if effort.nudges_arm else []
        else:
            nudges = [*of_joints, *(3 * of_joints[-3:])]
        return np.vstack([0 * each[0], *nudges, *(-nudge for nudge in nudges)])

    def _first_layer(self, effort: _Effort) -> _Layer:
        problem = self._problem
        if self._entries is not None:
            nodes = self._entries
            return _Layer(nodes[:, None], self._entry_costs(nodes), np.zeros(len(nodes), np.intp))
        nodes = postures_at(problem, self._stations.pose(0), problem.kind(0), self._free(effort), 8 * effort.width)
        costs = self._entry_costs(nodes) + 0.2 * self._crampedness(self._gaps.at(nodes))
        costs += _BLOCKED * (blocked_shares(problem, self._gaps, nodes) > 0)
        kept = self._thinned(nodes, costs, effort.width, effort)
        return _Layer(nodes[kept, None], costs[kept], kept)

    def _entry_costs(self, nodes: Floats) -> Floats:
        problem, tip = self._problem, self._problem.tip
        depths = (1 - np.minimum(nodes - tip.lower, tip.upper - nodes) / problem.comfort()).clip(0)
        at_limit = (depths > 1 - _INSET / 2) & problem.free & ~problem.reluctant
        costs = _APPROACH * approach_times(problem, nodes) + 0.02 * (depths**2).sum(axis=1)
        return np.asarray(costs + _AT_LIMIT * at_limit.sum(axis=1))

    def _next_layer(self, layer: _Layer, station: int, mover: Mover, nudges: Floats, effort: _Effort) -> _Layer:
        count, lengths = len(layer.costs) * len(nudges), self._lengths[station : station + STRIDE]
        ways, costs = np.empty((count, STRIDE, nudges.shape[1])), np.empty(count)
        poses = self._stations.poses[station + 1 : station + 1 + STRIDE]
        advance(mover, poses, lengths, np.ascontiguousarray(layer.ways[:, -1]), nudges, ways, costs)
        self._steps_left -= count
        parents = np.flatnonzero(costs < math.inf)
        ways, costs, parents = ways[parents], costs[parents], parents // len(nudges)
        costs += layer.costs[parents] + lengths.sum() * self._crampedness(self._gaps.at(ways[:, -1]))
        kept = self._thinned(ways[:, -1], costs, effort.width, effort)
        between = self._gaps.at(ways[kept, :-1].reshape(-1, ways.shape[2])) >= 0
        kept = kept[between.all(axis=1).reshape(-1, STRIDE - 1).all(axis=1)]
        return _Layer(ways[kept], costs[kept], parents[kept])

    def _crampedness(self, gaps: Floats) -> Floats:
        """(m,) the cost for each m of path with (m, k) gaps."""
        costs = np.where(gaps < self._margin, math.inf, _CRAMPED * (1 - gaps / self._gaps.comforts) ** 2)
        return np.asarray(costs.sum(axis=1))

    def _thinned(self, nodes: Floats, costs: Floats, width: int, effort: _Effort) -> _Indices:
        """The cheapest node of each cell, in a grid that is just coarse enough to leave `width` of them."""
        sizes = np.where(self._problem.tip.prismatic, _CELL / 3, _CELL)
        if self._problem.drives:
            sizes[BASE], sizes[ARM] = _BASE_CELL, sizes[ARM] * (3.0 if effort.nudges_arm else math.inf)
        order = np.argsort(costs, kind="stable")[: np.count_nonzero(costs < math.inf)]
        scaled = nodes[order] / sizes
        # In a grid that stood still, a slow drift could never leave its cell.
        shift = self._rng.uniform(size=len(sizes))
        self._coarseness = max(self._coarseness / _COARSER, 0.5)
        while True:
            cells = (np.floor(scaled / self._coarseness + shift) * self._hash).sum(axis=1)
            if len(firsts := np.unique(cells, return_index=True)[1]) <= width:
                return order[np.sort(firsts)]
            self._coarseness *= _COARSER
