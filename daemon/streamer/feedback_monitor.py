"""Supervises the measured joints: are they fresh, plausible, in position, and within the following error?

It works on lists: after the sleep between ticks the caches are cold, and NumPy's calls then cost several times as much.
"""

import math
import operator
from collections import deque
from typing import NamedTuple

import numpy as np

from motiond.daemon.cell.loading import Cell, per_joint
from motiond.drivers.interface import Feedback
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot
from motiond.models.trajectory import TICK
from motiond.models.units import format_joint_value

# Between two samples, beyond twice its top speed, no joint moves this far.
JUMP_REVOLUTE = 0.5  # rad
JUMP_PRISMATIC = 0.3  # m


class JointExcess(NamedTuple):
    """A joint that is further [rad or m] from where it should be than its bound allows."""

    robot: Robot
    joint: int
    distance: float
    bound: float

    def error(self, code: ErrorCode, reference: str) -> MotionError:
        """`reference` completes "joint S is 3 deg from"."""
        name = self.robot.joint_names[self.joint]
        message = (
            f"joint {name} is {format_joint_value(self.robot, self.joint, self.distance, digits=4)} from {reference}"
        )
        return MotionError(code, message, joint=name, value=self.distance, bound=self.bound)


class FeedbackMonitor:
    """Attributes:
    latest: the last plausible sample.
    joints: that sample's joints; empty before the first.
    settle_tolerance: (n,) the in-position window [rad or m].
    """

    def __init__(self, cell: Cell) -> None:
        self._robot = robot = cell.robot
        self._timeout = cell.driver.feedback_timeout
        self.settle_tolerance = per_joint(robot, cell.driver.settle_tolerance, "settle_tolerance").tolist()
        self._following_error = per_joint(robot, cell.driver.following_error, "following_error").tolist()
        jump = np.where(robot.prismatic, JUMP_PRISMATIC, JUMP_REVOLUTE)
        jump[: 3 if robot.tracks else 0] = np.inf  # a pose fix may move a mobile base's estimate any distance
        self._jumps, self._speeds = jump.tolist(), (2 * robot.limits[0]).tolist()
        capabilities = cell.driver.capabilities()
        window = int(capabilities.max_lag / TICK) + 2
        self._recent_setpoints: deque[list[float]] = deque([robot.home.tolist()] * window, window)
        self._lag_ticks = min(round(capabilities.lag / TICK), window - 1)
        self.latest: Feedback | None = None
        self.joints: list[float] = []

    def take(self, feedback: Feedback) -> MotionError | None:
        """Keep a new sample, unless it cannot be true."""
        joints, latest = feedback.joints.tolist(), self.latest
        if feedback.joints.shape != (self._robot.dof,) or not all(map(math.isfinite, joints)):
            return MotionError(ErrorCode.BAD_FEEDBACK, f"the controller reported the joints {joints}")
        if latest is not None and not self._is_within(joints, self._jumps):
            elapsed = feedback.time - latest.time
            possible = [jump + speed * elapsed for jump, speed in zip(self._jumps, self._speeds, strict=True)]
            if excess := self._worst_excess(joints, joints, possible):
                return excess.error(ErrorCode.BAD_FEEDBACK, "its last reading, further than it can move")
        self.latest, self.joints = feedback, joints
        return None

    def check_age(self, now: float) -> MotionError | None:
        if self.latest is None:
            return MotionError(ErrorCode.LINK_DOWN, "the controller has not reported a position yet")
        if (age := now - self.latest.time) > self._timeout:
            message = f"the last position is {age:.2f} s old; the limit is {self._timeout:g} s"
            return MotionError(ErrorCode.STALE_FEEDBACK, message, value=age, bound=self._timeout)
        return None

    def out_of_position(self, target: Floats) -> JointExcess | None:
        """The joint that is furthest outside its in-position window around `target`, or None if all are inside."""
        joints = target.tolist()
        return self._worst_excess(joints, joints, self.settle_tolerance)

    def relative_error(self, target: Floats) -> float:
        """How far the furthest joint is from `target`, as a share of its `settle_tolerance`."""
        columns = zip(self.joints, target.tolist(), self.settle_tolerance, strict=True)
        return float(max(abs(measured - wanted) / tolerance for measured, wanted, tolerance in columns))

    def expect_rest(self, position: Floats) -> None:
        """A job is about to set off from here."""
        self._recent_setpoints.extend([position.tolist()] * len(self._recent_setpoints))

    def note_setpoint(self, setpoint: Floats) -> None:
        """Call it on every tick of a job, from its first setpoint on."""
        self._recent_setpoints.append(setpoint.tolist())

    def check_following_error(self) -> MotionError | None:
        """A joint may trail its setpoint, but not leave the span of those of the last `max_lag` seconds."""
        expected = self._recent_setpoints[-1 - self._lag_ticks]
        if self._is_within(expected, self._following_error):  # as nearly always, which spares working out the span
            return None
        by_joint = list(zip(*self._recent_setpoints, strict=True))
        excess = self._worst_excess(list(map(min, by_joint)), list(map(max, by_joint)), self._following_error)
        return excess and excess.error(ErrorCode.FOLLOWING_ERROR, "its setpoints, more than following_error")

    def note_following_error(self, peaks: list[float]) -> None:
        """Raise each joint's peak to how far it lies outside that span, which lag alone never takes it."""
        recent = self._recent_setpoints
        for joint, (value, first, last) in enumerate(zip(self.joints, recent[0], recent[-1], strict=True)):
            peak = peaks[joint]
            if (value - first > peak and value - last > peak) or (first - value > peak and last - value > peak):
                span = [setpoint[joint] for setpoint in recent]
                peaks[joint] = max(peak, min(span) - value, value - max(span))

    def _is_within(self, target: list[float], bounds: list[float]) -> bool:
        return all(map(operator.le, map(abs, map(operator.sub, self.joints, target)), bounds))

    def _worst_excess(self, lowest: list[float], highest: list[float], bounds: list[float]) -> JointExcess | None:
        """Of the latest joints that lie further outside their spans than their bounds allow, the worst."""
        excesses = [
            (distance - bound, distance, joint)
            for joint, (value, low, high, bound) in enumerate(zip(self.joints, lowest, highest, bounds, strict=True))
            if (distance := max(low - value, value - high)) > bound
        ]
        if not excesses:
            return None
        _, distance, joint = max(excesses)
        return JointExcess(self._robot, joint, distance, bounds[joint])
