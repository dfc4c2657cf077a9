"""The torque limits of holds, stops and overrides. A tick's torque is that of the differences of three setpoints."""

import math
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.kernels.indirect import call_at
from motiond.models.kernels.jit import subkernel
from motiond.models.kernels.stack import stack_floats
from motiond.models.robot.dynamics.branches import BRANCH_RECORD, Branches
from motiond.models.robot.dynamics.loaded import Loads
from motiond.models.trajectory import TICK

_NUDGE = 1e-7  # s of a step, for the torques' slopes
_AIM = 0.999  # share of a limit that a step is clipped to; the plan itself stays below that


class RampTorques(NamedTuple):
    """`Loads` for a kernel.

    Attributes:
        branches, drives, gravity: the model without friction.
        limits, viscous: (n,) the limits less Coulomb friction, and viscous friction.
        changes, moments: (k,) trajectory times, and the (k + 1, 4, 4) payloads between them.
    """

    branches: Branches
    drives: Floats
    gravity: Floats
    limits: Floats
    viscous: Floats
    changes: Floats
    moments: Floats

    @classmethod
    def of(cls, loads: Loads | None) -> "RampTorques | None":
        if loads is None or loads.torque_limits is None:
            return None
        first, moments = loads.robots[0], np.array([robot.moments for robot in loads.robots])
        limits = loads.torque_limits - first.dynamics.coulomb
        return cls(*first.model, limits, first.dynamics.viscous, loads.changes, moments)

    def spliced(self, tail: "RampTorques", at: float, since: float) -> "RampTorques":
        """In the time of `tail`, with these payloads from `since` up to `at`."""
        first, last = self.changes.searchsorted([since, at])
        changes = np.concatenate([self.changes[first:last] - at, [0.0], tail.changes])
        return tail._replace(changes=changes, moments=np.concatenate([self.moments[first : last + 1], tail.moments]))


_NONE = np.zeros(0)
NO_TORQUES = RampTorques(np.zeros(0, BRANCH_RECORD), np.zeros((0, 0)), _NONE, _NONE, _NONE, _NONE, np.zeros((0, 4, 4)))


@subkernel
def torque_steps(
    address: int, torques: RampTorques, time: float, recent: Floats, state: Floats, trial: float
) -> tuple[bool, float, float, float]:
    """Whether a `trial` step keeps the limits, the least and greatest that would, and the rate's greatest change [1/s].

    Args:
        address: of `fill_torques`.
        time, recent: the last setpoint's time, and the (3, m) last three setpoints.
        state: (4, m) the motion after the trial step.
    """
    dof, load = len(torques.limits), 0
    q, qd, qdd, found = stack_floats(2, dof), stack_floats(2, dof), stack_floats(2, dof), stack_floats(2, dof)
    for row in range(2):
        for joint in range(dof):
            before, now, after = recent[1, joint], recent[2, joint], state[0, joint] + row * _NUDGE * state[1, joint]
            q[row, joint], qd[row, joint] = now, (after - before) / (2 * TICK)
            qdd[row, joint] = (after - 2 * now + before) / TICK**2
    while load < len(torques.changes) and torques.changes[load] < time:
        load += 1
    call_at(address, (torques.branches, torques.drives, torques.gravity, torques.moments[load], q, qd, qdd, found))
    is_legal, shortest, longest, steepest = True, -math.inf, math.inf, math.inf
    for joint in range(dof):
        torque, limit = found[0, joint], torques.limits[joint] - torques.viscous[joint] * abs(qd[0, joint])
        is_legal = is_legal and abs(torque) <= limit
        slope = (found[1, joint] - torque) / _NUDGE
        if slope != 0.0:
            one, other = trial + (-_AIM * limit - torque) / slope, trial + (_AIM * limit - torque) / slope
            shortest, longest = max(shortest, min(one, other)), min(longest, max(one, other))
            steepest = min(steepest, limit / abs(slope) / TICK**2)
    return is_legal, shortest, longest, steepest
