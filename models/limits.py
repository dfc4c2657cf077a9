"""Velocity, acceleration, jerk and torque limits."""

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arguments import check_type
from motiond.models.arrays import Floats, as_floats
from motiond.models.errors import ErrorCode, MotionError

LIMIT_NAMES = ("velocity", "acceleration", "jerk")
MAX_ACCELERATION = 1e4  # no robot accelerates harder, and rounding would rule the plan


class Limits:
    """The joints' limits for a planner. Each is one number for all joints, or one for each joint.

    Infinity lifts a limit. The acceleration may be infinite only if torque limits take its place, and the robot's
    description has real inertials.

    Args:
        velocity, acceleration, jerk: in rad or m per s, s² and s³. None keeps the robot's own limit.
        torque: in N m, or N for a linear joint. None does not limit the torque.
    """

    def __init__(
        self,
        velocity: ArrayLike | None = None,
        acceleration: ArrayLike | None = None,
        jerk: ArrayLike | None = None,
        torque: ArrayLike | None = None,
    ) -> None:
        self.velocity = _checked(velocity, "velocity")
        self.acceleration = _checked(acceleration, "acceleration")
        self.jerk = _checked(jerk, "jerk")
        self.torque = _checked(torque, "torque")
        self.lifts_acceleration = self.acceleration is not None and bool(np.isinf(self.acceleration).any())
        if self.acceleration is not None and self.lifts_acceleration:
            if self.torque is None or np.isinf(self.torque).any():
                raise MotionError(ErrorCode.NOT_FINITE, "the acceleration limit is infinite; give a finite one")
            self.acceleration = np.where(np.isinf(self.acceleration), MAX_ACCELERATION, self.acceleration)

    def table(self, defaults: Floats) -> Floats:
        """Return the (3, n) table of velocity, acceleration and jerk, taking from `defaults` what is not set."""
        table = defaults.copy()
        for row, given in enumerate((self.velocity, self.acceleration, self.jerk)):
            if given is not None:
                table[row] = _fitting(given, LIMIT_NAMES[row], table.shape[1])
        return table

    def torques(self, dof: int) -> Floats | None:
        """(n,) the torque limits, if there are any."""
        return None if self.torque is None else np.zeros(dof) + _fitting(self.torque, "torque", dof)

    def __repr__(self) -> str:
        torque = "" if self.torque is None else f", torque={self.torque}"
        return f"Limits(velocity={self.velocity}, acceleration={self.acceleration}, jerk={self.jerk}{torque})"


def limit_table(limits: Limits | None, defaults: Floats) -> Floats:
    """The (3, n) table for a public function's `limits` argument."""
    if limits is None:
        return defaults
    check_type("limits", limits, Limits, "Limits(velocity, acceleration, jerk)")
    return limits.table(defaults)


def _fitting(given: Floats, name: str, dof: int) -> Floats:
    if given.shape not in ((), (dof,)):
        raise MotionError(ErrorCode.INVALID_REQUEST, f"the {name} limit has {given.size} values; give 1 or {dof}")
    return given


def _checked(values: ArrayLike | None, name: str) -> Floats | None:
    if values is None:
        return None
    array = as_floats(values, f"the {name} limit").copy()
    if not (array > 0).all():
        wrong = array[~(array > 0)][0]
        raise MotionError(ErrorCode.INVALID_REQUEST, f"the {name} limit is {wrong:g}; it must be above 0")
    return array
