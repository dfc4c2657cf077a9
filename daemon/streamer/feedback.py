"""Judges the measured joints: are they fresh, believable, and where the setpoints say?"""

import numpy as np

from motiond.daemon.config.cell import Cell, per_joint
from motiond.drivers.interface import Feedback
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import TICK
from motiond.models.units import joint_scale, joint_unit

# Between two samples, beyond twice its top speed, no joint moves this far.
JUMP_REVOLUTE = 0.5  # rad
JUMP_PRISMATIC = 0.3  # m


class FeedbackWatch:
    def __init__(self, cell: Cell) -> None:
        self._robot = robot = cell.robot
        self._timeout = cell.driver.feedback_timeout
        self._settle_tolerance = per_joint(robot, cell.driver.settle_tolerance, "settle_tolerance")
        self._following_error = per_joint(robot, cell.driver.following_error, "following_error")
        self._jump = np.where(robot.prismatic, JUMP_PRISMATIC, JUMP_REVOLUTE)
        self._jump[: 3 if robot.tracks else 0] = np.inf  # a pose fix may move a mobile base's estimate any distance
        self._setpoints = np.empty((int(cell.driver.capabilities().max_lag / TICK) + 2, robot.dof))
        self._ticks = 0
        self.latest: Feedback | None = None

    def take(self, feedback: Feedback) -> MotionError | None:
        """Keep a new sample, unless it cannot be true."""
        joints, latest = feedback.joints, self.latest
        if joints.shape != (self._robot.dof,) or not np.isfinite(joints).all():
            return MotionError(ErrorCode.BAD_FEEDBACK, f"the controller reported the joints {joints.tolist()}")
        if latest is not None:
            possible = self._jump + 2 * self._robot.limits[0] * (feedback.time - latest.time)
            if jump := self._worst(np.abs(joints - latest.joints), possible):
                return MotionError(ErrorCode.BAD_FEEDBACK, f"{jump} from its last reading, further than it can move")
        self.latest = feedback
        return None

    def staleness(self, now: float) -> MotionError | None:
        if self.latest is None:
            return MotionError(ErrorCode.LINK_DOWN, "the controller has not reported a position yet")
        if (age := now - self.latest.time) > self._timeout:
            return MotionError(
                ErrorCode.STALE_FEEDBACK, f"the last position is {age:.2f} s old; the limit is {self._timeout:g} s"
            )
        return None

    def distance_from(self, target: Floats) -> str | None:
        """Which joint is not at `target` and by how much, or None if all are."""
        assert self.latest is not None
        return self._worst(np.abs(self.latest.joints - target), self._settle_tolerance)

    def expect_rest(self, position: Floats) -> None:
        self._setpoints[:] = position

    def follow(self, setpoint: Floats) -> MotionError | None:
        """Note this tick's setpoint. A joint may trail, but not leave the span of its recent setpoints."""
        assert self.latest is not None
        self._ticks += 1
        self._setpoints[self._ticks % len(self._setpoints)] = setpoint
        joints = self.latest.joints
        outside = np.maximum(self._setpoints.min(axis=0) - joints, joints - self._setpoints.max(axis=0))
        if excess := self._worst(outside, self._following_error):
            return MotionError(ErrorCode.FOLLOWING_ERROR, f"{excess} from its setpoints, more than following_error")
        return None

    def _worst(self, distance: Floats, limit: Floats) -> str | None:
        joint = int((distance / limit).argmax())
        if distance[joint] <= limit[joint]:
            return None
        amount = distance[joint] * joint_scale(self._robot)[joint]
        return f"joint {self._robot.joint_names[joint]} is {amount:.4g} {joint_unit(self._robot, joint)}"
