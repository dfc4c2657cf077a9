"""What spare joints do along a curve: nothing if the others can manage, and else as little as lets them.

A held joint leaves an arm with one solution for each pose, so a closed path closes by itself. Where a spare joint has
to move, it is guided back to the value that it is to end on, if there is one.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.robot.freedom import Freedom
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Trajectory
from motiond.planners.cartesian.curve import ToolCurve, homogeneous
from motiond.planners.cartesian.guided import Guide, GuidedArm
from motiond.planners.cartesian.redundancy import default_mobility, resolve_redundancy
from motiond.planners.ik.missing_axes import steered_kind
from motiond.planners.ik.projection import project
from motiond.planners.ik.solver import IkSolver
from motiond.planners.ik.spare_joints import CALM_GAIN, with_spare_joints_still
from motiond.planners.polynomials.piecewise import spline

# An arm's strain is 1 where a joint turns this far for each m and each rad of the tool, as a small step allows it to.
_RAD_PER_M, _RAD_PER_RAD = 10.5, 3.0
_STRAIN_TO_SLIDE = 3.0  # a rail carries the whole arm through the cell, so it stays until the arm is worse off
_RELIEF = 1.5  # a guide that moves the spare joints more must divide the strain by this
_SMALL_STEP = 0.1  # m of station; a shorter curve is refused for its strain, so any relief counts

_SCREENING_SPACING, _DRIFT_SPACING = 0.02, 0.004  # m between stations
_SLIDE_SHARES, _DRIFT_SHARES = np.arange(1, 9) / 8, (0.25, 0.5, 1.0)


class _Way(NamedTuple):
    """Which joints count as spare, and what they do."""

    spare: tuple[int, ...]
    guide: Guide | None = None  # None holds them


class SpareMotion:
    """For one curve, which the tool may leave by `max_error` [m]."""

    def __init__(self, solver: IkSolver, freedom: Freedom, max_error: float, curve: ToolCurve, start: Floats) -> None:
        self._solver, self._tip, self._freedom, self._max_error = solver, solver.robot, freedom, max_error
        self._curve, self._start, self._stations = curve, start, curve.stations(_SCREENING_SPACING)
        points = curve.spline.sample(self._stations)[0]
        squares = (points[1:] - points[:-1]) ** 2
        self._distances, self._angles = np.sqrt(squares[:, :3].sum(axis=1)), 2 * np.sqrt(squares[:, 3:].sum(axis=1))

    def arms(self, aim: Floats | None) -> Iterator[GuidedArm]:
        """Those that get to the curve's end, the best first. Those that do not end on (n,) joints `aim` come last."""
        if aim is not None:
            yield from self._best_of(self._ending_on(aim, way) for way in self._ways())
            yield from self._from_both_ends(aim)
        yield from self._best_of(self._ways())

    def _from_both_ends(self, aim: Floats) -> Iterator[GuidedArm]:
        """Fading from what differential IK does from the start to what it does backwards from (n,) `aim`.

        All joints take part, since with the spare ones led, the others may be at a singularity that the arm is not.
        """
        stations = self._curve.stations(_DRIFT_SPACING)
        poses, shares = self._curve.poses(stations), (stations / self._curve.length)[:, None]
        ahead, back = (
            project(self._tip, way, joints, self._freedom.free, steered_kind(self._freedom))
            for way, joints in ((poses, self._start), (poses[::-1], aim))
        )
        if len(ahead) == len(back) == len(stations):
            back[0], freedom = aim, self._freedom._replace(spare=())
            for fade in (shares, shares**4, 1 - (1 - shares) ** 4):
                travel = spline(stations, (1 - fade) * ahead + fade * back[::-1] - self._start)
                yield GuidedArm(self._tip, freedom, self._max_error, partial(_share_of, travel, 1.0))

    def _best_of(self, ways: Iterator[_Way]) -> Iterator[GuidedArm]:
        calm_rate, first_strain = min(CALM_GAIN / self._freedom.size, _RAD_PER_M), math.inf
        strained: list[tuple[float, GuidedArm]] = []
        for index, (spare, guide) in enumerate(ways):
            arm = GuidedArm(self._tip, self._freedom._replace(spare=spare), self._max_error, guide)
            rows = arm.solve(self._curve, self._start, self._stations)
            if len(rows) < len(self._stations):
                continue
            strain = self._strain(rows, _RAD_PER_M)
            if index == 0:
                first_strain = strain
                is_good = strain <= (_STRAIN_TO_SLIDE if self._tip.prismatic[list(spare)].all() else 1.0)
            else:
                is_good = self._strain(rows, calm_rate) <= 1 and _RELIEF * strain < first_strain
            if is_good:
                yield arm
            else:
                strained.append((strain, arm))
        least = min((strain for strain, _ in strained), default=math.inf)
        relief = _RELIEF if self._curve.length > _SMALL_STEP else 1.0
        yield from [arm for strain, arm in strained if strain <= relief * least][:2]

    def _strain(self, rows: Floats, rad_per_m: float) -> float:
        turns = (np.abs(rows[1:] - rows[:-1]) * ~self._tip.prismatic).max(axis=1)
        return float((turns / (rad_per_m * self._distances + _RAD_PER_RAD * self._angles + 1e-9)).max())

    def _ways(self) -> Iterator[_Way]:
        """From the least motion to the most. The order does not depend on the start, so the way back is the same."""
        spare, prismatic = self._freedom.spare, self._tip.prismatic
        yield _Way(spare)
        if not prismatic[spare[-1]]:  # where the others cannot do without it, it can often do without one of them
            for joint in np.flatnonzero(self._freedom.free & ~prismatic).tolist():
                if joint not in spare:
                    yield _Way((*spare[:-1], joint))
        slides = [joint for joint in spare if prismatic[joint]]
        for group in [[joint] for joint in slides] + [slides] * (len(slides) > 1):
            yield from (_Way(spare, guide) for guide in self._sliding(group))
        yield from self._straight_to_the_end()
        yield from (_Way(spare, guide) for guide in self._drifting())

    def _travel(self, spare: tuple[int, ...], joints: Floats) -> Floats:
        """Of the `spare` ones among (..., n) joints, with zeros for the others."""
        travel, columns = np.zeros(joints.shape), list(spare)
        travel[..., columns] = (joints - self._start)[..., columns]
        return travel

    def _ending_on(self, joints: Floats, way: _Way) -> _Way:
        """`way`, corrected evenly along the curve for its spare joints to end on those of (n,) `joints`."""
        guide = way.guide or (lambda stations: np.zeros((1, len(joints))))
        rates = (self._travel(way.spare, joints) - guide(self._stations[-1:])[0]) / self._curve.length
        return _Way(way.spare, lambda stations: guide(stations) + np.outer(stations, rates)) if rates.any() else way

    def _sliding(self, slides: list[int]) -> Iterator[Guide]:
        """The slides take ever larger shares of the tool's way along them, as far as their ranges allow."""
        tip, curve, start = self._tip, self._curve, self._start
        by_shift, origin = np.zeros((3, tip.dof)), curve.spline.start[:3]
        directions = tip.fk(start + np.eye(tip.dof)[slides])[:, :3, 3] - tip.fk(start)[:3, 3]
        by_shift[:, slides] = np.linalg.pinv(directions)

        def guide(share: float, stations: Floats) -> Floats:
            travel: Floats = share * (curve.poses(stations)[:, :, 3] - origin) @ by_shift
            return travel

        whole = guide(1.0, self._stations)
        if (moving := np.abs(whole) > 1e-6).any():
            room = np.where(whole > 0, tip.upper - start, tip.lower - start)
            largest = 0.999 * (room[moving] / whole[moving]).min()
            yield from (partial(guide, share) for share in np.unique(_SLIDE_SHARES.clip(max=largest)))

    def _straight_to_the_end(self) -> Iterator[_Way]:
        """Evenly to where a pose move to the curve's end would take them."""
        end = homogeneous(self._curve.poses(self._stations[-1:])[0])
        if (found := self._solver.solve(end, self._start)).success:
            joints = with_spare_joints_still(self._tip, self._freedom, found.q, self._start, "pose")
            yield self._ending_on(joints, _Way(self._freedom.spare))

    def _drifting(self) -> Iterator[Guide]:
        """Shares of what differential IK does with them, which steers clear of limits and singularities."""
        stations = self._curve.stations(_DRIFT_SPACING)
        rows = drift(self._tip, self._freedom, self._curve, self._start, stations)
        if len(rows) == len(stations):
            travel = spline(stations, self._travel(self._freedom.spare, rows))
            yield from (partial(_share_of, travel, share) for share in _DRIFT_SHARES)


def _share_of(travel: Trajectory, share: float, stations: Floats) -> Floats:
    return share * travel.sample(stations)[0]


def drift(tip: Robot, freedom: Freedom, curve: ToolCurve, start: Floats, stations: Floats) -> Floats:
    """A `SolveAlong` in which every free joint takes part."""
    return resolve_redundancy(tip, curve, stations, start, default_mobility(tip) * freedom.free).joints
