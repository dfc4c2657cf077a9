"""IMGJO on one route: its genes move via points, and blend the route's smoothed shapes.

A via point is where the route is at a fixed share of its duration. Moving one bends the whole spline with as little
jerk as can be, and leaves the others where they are.
"""

from collections.abc import Sequence

import numpy as np

from motiond.models.arrays import Floats
from motiond.planners.joint.imgjo.any_problem import hunt
from motiond.planners.joint.imgjo.optimiser import INFEASIBLE, Settings
from motiond.planners.routes.clearance.records import Space
from motiond.planners.routes.smoothing.contacts import Sampling, Surveyor
from motiond.planners.routes.smoothing.spline import FIXED, TERMS, Basis, Spline
from motiond.planners.routes.via_points.objectives import Costs

VIA_SHARES = (0.25, 0.5, 0.75)
REACH = 0.1  # rad by which a via point may move a joint whose lever is 1 m
_STEP = 0.02  # m between samples, less than the smoother needs: a search finds what lies between them


class ViaPoints:
    """Args:
    share: of each margin, that a shape must keep.
    shapes: clear splines of one basis, the fastest first.
    ranges: (2, n) the least and greatest position of each joint.
    longest: [s] at which shapes are compared by their `costs`.
    """

    def __init__(
        self,
        space: Space,
        share: float,
        shapes: Sequence[Spline],
        ranges: Floats,
        inverse_limits: Floats,
        costs: Costs,
        longest: float,
    ) -> None:
        self._first, self._ranges, self._inverse_limits = shapes[0], ranges, inverse_limits
        self._costs, self._longest, self._surveyor = costs, longest, Surveyor(space)
        self._sampling = Sampling(_STEP, share)
        bends, joints = _bends(self._first.basis), np.eye(len(space.levers))
        blends = [shape.controls - self._first.controls for shape in shapes[1:]]
        self._moves = np.array([*blends, *(np.outer(bend, joint) for bend in bends for joint in joints)])
        reach = np.tile(REACH * space.levers**-0.5 * (ranges[0] < ranges[1]), len(bends))
        upper = np.append(np.ones(len(blends)), reach)
        self.bounds = np.array([np.append(np.zeros(len(blends)), -reach), 0 * upper, upper])
        self.known = np.eye(len(shapes), len(upper), -1)

    def evolve(self, settings: Settings, seed: int) -> list[Spline]:
        """The shapes of which none is beaten in all of its shortest time and its two costs."""
        objectives, genes = hunt(self.score, self.bounds, self.known, settings, seed)
        return self._splines(genes[objectives[:, 0] < INFEASIBLE])

    def _splines(self, genes: Floats) -> list[Spline]:
        first = self._first
        controls = first.controls + np.tensordot(genes, self._moves, 1)
        controls[:, FIXED:-FIXED] = controls[:, FIXED:-FIXED].clip(*self._ranges)
        return [Spline(first.basis, each, self._inverse_limits) for each in controls]

    def score(self, genes: Floats, archive: Floats) -> Floats:
        """The check costs most, and a shape that a clear one beats needs none: it will not enter the archive."""
        splines = self._splines(genes)
        objectives = objectives_at(splines, self._costs, self._longest)
        for row in np.flatnonzero(~np.any((archive <= objectives[:, None]).all(axis=2), axis=1)):
            if (depth := self._surveyor.survey(splines[row], 0.0, self._sampling).shortfalls.max()) > 0:
                objectives[row] = INFEASIBLE * (1 + depth)
        return objectives


def objectives_at(splines: Sequence[Spline], costs: Costs, duration: float) -> Floats:
    """(m, 3) the shortest time of splines of one basis, and their costs on a front that ends at `duration` [s]."""
    return np.column_stack([[spline.shortest for spline in splines], costs(splines, duration)])


def _bends(basis: Basis) -> Floats:
    """(v, m) how the control points follow each via point."""
    count, spans = len(basis.times), np.arange(len(basis.cubics))
    jerks, places = np.zeros((len(spans), count)), np.zeros((len(VIA_SHARES), count))
    jerks[spans[:, None], spans[:, None] + np.arange(TERMS)] = basis.cubics[:, 3] * np.diff(basis.knots)[:, None] ** 0.5
    for row, share in zip(places, VIA_SHARES, strict=True):
        span = np.searchsorted(basis.knots, share) - 1
        row[span : span + TERMS] = (share - basis.knots[span]) ** np.arange(TERMS) @ basis.cubics[span]
    jerks, places = jerks[:, FIXED:-FIXED], places[:, FIXED:-FIXED]
    yielding = np.linalg.solve(jerks.T @ jerks, places.T)
    return np.pad(np.linalg.solve(places @ yielding, yielding.T), ((0, 0), (FIXED, FIXED)))
