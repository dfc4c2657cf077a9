"""Slowing for servos that stray from their setpoints: the tolerance that a job is told, and the speed that it takes.

A joint that is off by e moves a point of the robot by up to e times its lever. A joint that is late by t is off by t
times its speed. The joint that moves the robot most sets the time, so only the others take it off its path.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.controller.accuracy import Accuracy, ToolDeviationLimit, tool_positions
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Trajectory
from motiond.models.units import MM_PER_M
from motiond.planners.cartesian.merging import not_from_here
from motiond.planners.sequence.carrying import holds_in
from motiond.planners.sequence.legs import Leg
from motiond.planners.sequence.moves import AnyMove, CartesianMove, keeps_constant_speed
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.slowing.interface import (
    PLAN_SHARE,
    PredictedTracking,
    Room,
    ShareDuration,
    Slowed,
    Tolerance,
    ZoneMargin,
)
from motiond.planners.sequence.slowing.rates import at_rates
from motiond.planners.verifier.collision import CollisionChecker

_DYNAMIC_SHARE = 0.2  # of a tolerance, the least that must be left for motion, or the job would crawl
_SPEED_STEP, _MAX_SPEED_SAMPLES = 0.02, 200_000  # s between samples of the speeds, and how many of one leg
_LEVER_STEP, _MAX_LEVER_SAMPLES = 0.4, 64  # likewise of the levers
_DIFFERENCE_STEP = 1e-6  # rad or m
_SAMPLING_SLACK = 1.03  # two plans of one motion have their levers and speeds sampled at other places
_EXTRA_ROOM = 0.5  # of the tolerance


class _PathError(NamedTuple):
    """How far [m] the robot may be off a leg's path."""

    static: float  # at any speed
    dynamic: float  # besides, at the planned speed, and in proportion to it


class SlowingForServoError:
    """Slows each leg as a whole."""

    blend_share = 1.0

    def __init__(
        self,
        robot: Robot,
        accuracy: Accuracy,
        tolerance: Tolerance,
        checker: CollisionChecker,
        moves: Sequence[AnyMove],
        in_motion: bool = False,
    ) -> None:
        self._in_motion = in_motion
        self._robot, self._accuracy, self._checker = robot, accuracy, checker
        self._is_stated, self._wanted = bool(tolerance.stated), tolerance.stated or accuracy.tolerance
        self.plan_tolerance = min(tolerance.default, PLAN_SHARE * self._wanted) if self._wanted else tolerance.default
        self._tool_points = np.array([tool.pose[:3, 3] for tool in dict.fromkeys(move.tool for move in moves)])
        self._fully_loaded = checker.carrying(frozenset().union(*(move.carried for move in moves)))
        self._has_zones = bool(checker.scene.zones or checker.scene.passable)
        # With no zones, nothing depends on the way that a joint move takes.
        follows_paths = any(isinstance(move, CartesianMove) for move in moves)
        self._path_counts = self._has_zones or self._is_stated or follows_paths

    @property
    def room(self) -> Room:
        """With no stated tolerance, the error is estimated at postures around home."""
        robot = self._robot
        if (tolerance := self._wanted) is None:
            postures = robot.home + np.random.default_rng(0).uniform(-1.0, 1.0, (_MAX_LEVER_SAMPLES, robot.dof))
            tolerance = float(self._levers(postures.clip(robot.lower, robot.upper)) @ self._accuracy.static_error)
        return Room(tolerance - self.plan_tolerance * bool(self._wanted), _EXTRA_ROOM * tolerance)

    def slow(self, legs: list[Leg], share_duration: ShareDuration | None) -> Slowed:
        slowed = self._within_tolerance(legs)
        if not share_duration:
            return slowed
        return self._within_tolerance(share_duration(slowed.legs))._replace(notes=slowed.notes)

    def _within_tolerance(self, legs: list[Leg]) -> Slowed:
        moving = [index for index, leg in enumerate(legs) if leg.moves_robot] if self._path_counts else []
        if not moving:
            return Slowed(legs, [], self._tracking(self._wanted or self.plan_tolerance))
        errors = [self._path_error(legs[index].motion) for index in moving]
        tolerance = self._tolerance_for(max(error.static for error in errors))
        legs, slowest = legs.copy(), 1.0
        for index, error in zip(moving, errors, strict=True):
            leg = legs[index]
            gap = self._gap_at(leg, tolerance - self.plan_tolerance)
            allowed = max(gap - error.static, _DYNAMIC_SHARE * error.static)
            if error.dynamic > 1.001 * allowed:
                _refuse_constant_speed(leg, allowed / error.dynamic, error.static + error.dynamic)
                if self._in_motion and index == 0:
                    legs[index] = self._slowed_in_motion(leg, allowed / error.dynamic, allowed)
                else:
                    legs[index] = leg.stretched(leg.motion.duration * error.dynamic / allowed)
                slowest = min(slowest, allowed / error.dynamic)
        aim = f"within {tolerance * MM_PER_M:g} mm of its path" + " and out of the zones" * self._has_zones
        note = f"to keep the robot {aim}, moves run at down to {100 * slowest:.0f} % of their speeds"
        return Slowed(legs, [Note(note)] if slowest <= 0.99 else [], self._tracking(tolerance))

    def _slowed_in_motion(self, leg: Leg, rate: float, allowed: float) -> Leg:
        times = _sample_times(leg.motion, _SPEED_STEP, _MAX_SPEED_SAMPLES)
        slower, _ = at_rates(leg, self._robot.limits, times, np.full(len(times), rate), _SPEED_STEP, in_motion=True)
        if self._path_error(slower.motion).dynamic > _SAMPLING_SLACK * allowed:
            raise not_from_here("the robot is too fast to keep this job's path tolerance")
        return slower._replace(notes=leg.notes)

    def _tolerance_for(self, static_error: float) -> float:
        """[m] that the job is told."""
        if self._wanted is None:
            return _rounded_up(self.plan_tolerance + static_error)
        if self._wanted < (least := static_error / (1 - PLAN_SHARE - _DYNAMIC_SHARE)):
            key = "path_tolerance" if self._is_stated else "driver.path_tolerance"
            raise MotionError(
                ErrorCode.PATH_TOLERANCE,
                f"{key} is {self._wanted * MM_PER_M:g} mm, but the robot may be {static_error * MM_PER_M:.2g} mm off "
                f"its path however slowly it moves; {_rounded_up(1.05 * least) * MM_PER_M:g} mm would work",
                value=self._wanted,
                bound=least,
            )
        return self._wanted

    def _tracking(self, tolerance: float) -> PredictedTracking:
        limit, margin = ToolDeviationLimit(tolerance - self.plan_tolerance, self._tool_points), None
        if self._has_zones:
            margin = ZoneMargin(
                limit.distance,
                self._checker.widened(limit.distance),
                cause=f"the robot may stray {tolerance * MM_PER_M:.3g} mm from it, and with that much",
                remedy="leave more room, or state a tighter path_tolerance",
            )
        return PredictedTracking(
            tolerance, margin, tool_deviation=limit if self._path_counts and self._accuracy.tolerance else None
        )

    def _gap_at(self, leg: Leg, margin: float) -> float:
        """A leg may begin nearer to a zone than the `margin` [m], and go on beside it. It then has only that gap."""
        gap, start = margin, leg.motion.start
        parts = (self._checker.part_alone(hold.held) for hold in holds_in(leg) if not hold.begin)
        for checker in (self._checker, *parts) if self._has_zones else ():
            while gap > 1e-4 and checker.is_clear(start) and not checker.widened(gap).is_clear(start):
                gap *= 0.75
        return gap

    def _path_error(self, motion: Trajectory) -> _PathError:
        levers = self._levers(motion.sample(_sample_times(motion, _LEVER_STEP, _MAX_LEVER_SAMPLES))[0])
        speeds = np.abs(motion.sample(_sample_times(motion, _SPEED_STEP, _MAX_SPEED_SAMPLES))[1]) * levers
        off_path_speeds = speeds.sum(axis=1) - speeds.max(axis=1)
        return _PathError(
            float(levers @ self._accuracy.static_error), self._accuracy.skew * float(off_path_speeds.max())
        )

    def _levers(self, samples: Floats) -> Floats:
        """(n,) the most that a unit of each joint moves a tool, or with zones any capsule, at (m, n) joints."""
        dof = self._robot.dof
        steps = np.vstack([np.zeros(dof), _DIFFERENCE_STEP * np.eye(dof)])
        joints = (samples[:, None] + steps).reshape(-1, dof)
        points = tool_positions(self._robot, self._tool_points, joints)
        if self._has_zones:
            points = np.hstack([points, self._fully_loaded.capsule_ends(joints).reshape(len(joints), -1, 3)])
        points = points.reshape(len(samples), len(steps), -1, 3)
        levers: Floats = np.linalg.norm(points[:, 1:] - points[:, :1], axis=3).max(axis=(0, 2)) / _DIFFERENCE_STEP
        return levers


def _refuse_constant_speed(leg: Leg, speed_share: float, error: float) -> None:
    for each in leg.times:
        if keeps_constant_speed(each.move):
            raise MotionError(
                ErrorCode.PATH_TOLERANCE,
                f"at its constant speed the robot may be {error * MM_PER_M:.2g} mm off its "
                f"path; lower the speed to {math.floor(95 * speed_share)} % of that, or widen path_tolerance",
            ).in_move(each.move.number)


def _sample_times(motion: Trajectory, step: float, max_samples: int) -> Floats:
    return np.linspace(0.0, motion.duration, min(5 + int(motion.duration / step), max_samples))


def _rounded_up(distance: float) -> float:
    """To two digits."""
    unit = 10.0 ** (math.floor(math.log10(distance)) - 1)
    return math.ceil(distance / unit) * unit
