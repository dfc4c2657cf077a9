"""Optimises a rough way over all its stations at once, into one that is gentle, keeps its speed and has room to spare.

The tool's poses, the tracks' grip, the joints' ranges and the gaps are penalties, of a `stiffness` that the caller
raises. What they still miss by is left to the tracer.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.robot.kinematics import Flags
from motiond.models.robot.tracks import PX, PY, YAW
from motiond.models.units import MM_PER_M
from motiond.planners.whole_path.gaps import Gaps
from motiond.planners.whole_path.least_squares import Term, minimise
from motiond.planners.whole_path.problem import PathProblem
from motiond.planners.whole_path.stations import Stations

_TURN_LENGTH = 0.3  # m that a rad of the tool's error counts for
_SMOOTH_LENGTH = 0.12  # m of path over which a joint's rate should change
_USABLE_SPEED, _TOO_FAST = 0.75, 6.0  # the share of a limit beyond which a speed costs, and its weight
_GRIP, _HARD = 0.1, 0.5  # of the stiffness: for the angle of the base's slip, and for what it must not touch
_NEAR_LIMIT, _CRAMPED = 0.5, 0.7  # the residuals at a joint's limit, and with no gap
_LIMIT_MARGIN, _GAP_MARGIN = 0.1, 0.005  # of a joint's comfort margin, and in m, that must be kept
_STAYING = 0.15  # for each rad or m by which a joint of the arm has to move to the first pose
_WAY_OUT = 0.06  # m of path within which a robot that starts closer must have those margins


class Smoothing:
    """For (m, n) joints at the stations, of which the (m, n) `free` ones may change."""

    def __init__(self, problem: PathProblem, stations: Stations, gaps: Gaps, free: Flags) -> None:
        self._problem, self._stations, self._gaps, self._free = problem, stations, gaps, free
        self._weights, self._comfort = problem.rate_weights(), problem.comfort()
        self._lengths = lengths = np.diff(stations.distances)[:, None]
        self._roots = np.sqrt(np.convolve(lengths[:, 0], [0.5, 0.5]))[:, None]  # of each station's share of the path
        speeds = np.repeat(problem.speeds, np.diff(stations.ends))[:, None]
        travel = np.linalg.norm(np.diff(stations.poses[:, :, 3], axis=0), axis=1)[:, None]
        self._inverse_times = np.where(np.isfinite(speeds), speeds, 0.0) / np.maximum(travel, lengths / 2)
        self._ramp = np.ones((len(free), 1)) if free[0].any() else (stations.distances / _WAY_OUT).clip(max=1)[:, None]
        self._spins = np.array([[problem.kind(station) == "axis"] for station in range(len(free))])

        each, roots = np.eye(problem.tip.dof), np.sqrt(lengths)
        self._differences = np.hstack([-each, each])
        self._rate_jacobians = self._differences * (self._weights / roots)[:, :, None]
        before, after = lengths[:-1], lengths[1:]
        self._bends = np.hstack([1 / before, -1 / before - 1 / after, 1 / after]) * _SMOOTH_LENGTH / self._roots[1:-1]
        self._bends[stations.ends[1:-1] - 1] = 0.0  # the robot stops there
        self._bend_jacobians = np.kron(self._bends[:, None], np.diag(self._weights))

    def smoothed(self, joints: Floats, stiffness: float, max_steps: int) -> Floats:
        return minimise(partial(self._terms, stiffness), joints, self._free, max_steps)

    def _terms(self, stiffness: float, joints: Floats) -> Iterator[Term]:
        steps = np.diff(joints, axis=0)
        yield Term(steps * self._weights / np.sqrt(self._lengths), lambda: self._rate_jacobians)
        bends = self._bends[:, :1] * joints[:-2] + self._bends[:, 1:2] * joints[1:-1] + self._bends[:, 2:] * joints[2:]
        yield Term(bends * self._weights, lambda: self._bend_jacobians)
        yield self._too_fast(
            steps / self._problem.tip.limits[0], self._differences / self._problem.tip.limits[0, :, None]
        )
        of_arm = np.arange(joints.shape[1]) > YAW if self._problem.drives else self._free[0]
        pull = np.where(of_arm, _STAYING, 0.0).astype(np.float64)
        yield Term(pull * (joints[:1] - self._problem.start), lambda: np.diag(pull)[None])
        yield self._off_path(joints, stiffness)
        yield self._near_limits(joints, stiffness)
        yield self._cramped(joints, stiffness)
        if self._problem.drives:
            yield from self._of_tracks(joints, steps, stiffness)

    def _too_fast(self, least_times: Floats, slopes: Floats) -> Term:
        """From the signed (m - 1, r) time that each step takes at its limit, and the derivatives of that."""
        excess = (np.abs(least_times) * self._inverse_times - _USABLE_SPEED).clip(0)
        weights = _TOO_FAST * np.sqrt(self._lengths)
        return Term(
            weights * excess,
            lambda: (weights * self._inverse_times * np.sign(least_times) * (excess > 0))[:, :, None] * slopes,
        )

    def _off_path(self, joints: Floats, stiffness: float) -> Term:
        problem, wanted = self._problem, self._stations.poses
        reached = problem.tip.fk(joints)[:, :3]
        turns = np.cross(wanted[:, :, :3], reached[:, :, :3], axis=1)
        turns = np.where(self._spins, turns[:, :, 2], turns.sum(axis=2) / 2)
        weights = stiffness * self._roots * np.repeat([1.0, _TURN_LENGTH], 3)

        def jacobians() -> Floats:
            slopes = problem.tip.jacobian(joints)
            if problem.free_spin:
                axis = reached[:, :, 2:3] * self._spins[:, :, None]
                slopes[:, 3:] -= axis * (axis * slopes[:, 3:]).sum(axis=1, keepdims=True)
            return np.asarray(weights[:, :, None] * slopes)

        return Term(weights * np.hstack([reached[:, :, 3] - wanted[:, :, 3], turns]), jacobians)

    def _near_limits(self, joints: Floats, stiffness: float) -> Term:
        below, above = joints - self._problem.tip.lower, self._problem.tip.upper - joints
        room = np.where(self._free, np.minimum(below, above), self._comfort).clip(max=self._comfort)
        residuals, slopes = self._penalty(room, self._comfort, _LIMIT_MARGIN * self._comfort, _NEAR_LIMIT, stiffness)
        return Term(residuals, lambda: np.where(below < above, slopes, -slopes)[:, :, None] * np.eye(joints.shape[1]))

    def _cramped(self, joints: Floats, stiffness: float) -> Term:
        gaps = self._gaps.at(joints)
        residuals, slopes = self._penalty(gaps, self._gaps.comforts, np.array(_GAP_MARGIN), _CRAMPED, stiffness)
        return Term(residuals, lambda: slopes[:, :, None] * self._gaps.gradients(joints, gaps))

    def _penalty(
        self, room: Floats, comfort: Floats, margin: Floats, weight: float, stiffness: float
    ) -> tuple[Floats, Floats]:
        """Residuals that rise gently below `comfort` and steeply below `margin`, and their slopes by the `room`."""
        gentle, steep = (
            weight / comfort * (room < comfort),
            _HARD * stiffness * (room < (margin := margin * self._ramp)),
        )
        return self._roots * (gentle * (comfort - room) + steep * (margin - room)), -self._roots * (gentle + steep)

    def _of_tracks(self, joints: Floats, steps: Floats, stiffness: float) -> Iterator[Term]:
        """In each step the base moves along its mean heading, and its belts keep the limit for an extended arm."""
        tracks, dof = self._problem.tip.tracks, joints.shape[1]
        assert tracks
        headings = joints[:-1, YAW] + steps[:, YAW] / 2
        cos, sin = np.cos(headings)[:, None], np.sin(headings)[:, None]
        x, y, turn = steps[:, :3].T[:, :, None]
        by_x, by_y, by_turn = self._differences[[PX, PY, YAW]]
        by_heading = (np.arange(2 * dof) % dof == YAW) / 2
        ahead, sideways = x * cos + y * sin, y * cos - x * sin
        weights = _GRIP * stiffness / np.sqrt(self._lengths)
        yield Term(weights * sideways, lambda: (weights * (cos * by_y - sin * by_x - ahead * by_heading))[:, None])
        sides, speed = (
            np.array([-1.0, 1.0]) * tracks.half_width,
            min(tracks.track_speed, tracks.extended_speed) / MM_PER_M,
        )
        slopes = (cos * by_x + sin * by_y)[:, None] + sides[:, None] * by_turn
        yield self._too_fast((ahead + sides * turn) / speed, slopes / speed)
