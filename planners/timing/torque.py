"""Torque limits as constraints of the timing.

A robot must be able to hold still anywhere on its path. Then a motion that keeps the limits does so at any lower rate.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats, all_true
from motiond.models.robot.dynamics.loaded import LoadedRobot, Loads
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Trajectory
from motiond.planners.polynomials.piecewise import between_knots, stretched
from motiond.planners.timing.constraints import Constraint, FirstOrderRows, Rows, SecondOrderRows
from motiond.planners.timing.grid import PathGrid
from motiond.planners.timing.path_torques import path_torques
from motiond.planners.timing.torque_excess import excesses_and_holding

USABLE_SHARE = 0.998  # of a limit; the rest is for between samples, and for the differences of 100 Hz setpoints

_LEAST_ROOM = 1e-3  # share of a limit that holding must leave to move with
_VISCOUS_SHARE = 0.9  # of what holding leaves, that viscous friction may take


class TorqueLimit(Constraint):
    """Args:
    loads: by the path's parameter.
    side: "left" or "right": a cell in which the load changes counts as having the earlier one, or the later.
    """

    order = 2

    def __init__(self, loads: Loads, side: str = "left") -> None:
        self._loads, self._side = loads, side
        self._inverse = 1 / usable_torques(loads.robots[0])
        self._first_cells: list[int] = []

    def rows(self, grid: PathGrid) -> Rows:
        borders = np.cumsum(grid.lengths)
        straddling = borders.searchsorted(self._loads.changes) + (self._side == "left")
        self._first_cells = [0, *straddling.clip(max=len(borders)).tolist()]
        a, b, c = path_torques(grid, self._loads.robots, self._first_cells)
        self.offset = c * self._inverse[:, None]
        if (shares := np.abs(self.offset)).max() > 1 - _LEAST_ROOM:
            place, joint, cell = np.unravel_index(shares.argmax(), shares.shape)
            robot = self._loads.robots[int(np.searchsorted(self._first_cells, cell, "right")) - 1]
            raise _overload(robot, int(joint), c[place, joint, cell])
        return SecondOrderRows(a, b, self.offset, self._inverse, np.zeros(len(self._inverse)))

    def excess(self, motion: Trajectory) -> Floats:
        if len(self._loads.robots) == 1:
            return segment_excesses(self._loads.robots[0], motion)
        knots = motion.knot_times
        spans = zip(self._loads.robots, pairwise([*self._first_cells, len(knots) - 1]), strict=True)
        parts = ((robot, between_knots(motion, knots[a], knots[b])) for robot, (a, b) in spans if a < b)
        return np.concatenate([segment_excesses(robot, part) for robot, part in parts])


class _ViscousLimit(Constraint):
    """Bounds the speed by viscous friction alone. Its `TorqueLimit` comes before it, and judges both."""

    order = 1

    def __init__(self, torque: TorqueLimit, robot: LoadedRobot) -> None:
        self._torque, self._inverse = torque, robot.dynamics.viscous / (_VISCOUS_SHARE * usable_torques(robot))

    def rows(self, grid: PathGrid) -> Rows:
        slopes = grid.derivatives[1, :, : len(self._inverse)]
        return FirstOrderRows(slopes / (1 - np.abs(self._torque.offset)), self._inverse)

    def excess(self, motion: Trajectory) -> Floats:
        return np.zeros(len(motion.coefficients))


def torque_limits(loads: Loads | None) -> list[Constraint]:
    """The constraints for `loads` along a path; none if they have no limits."""
    if loads is None or loads.torque_limits is None:
        return []
    torques = [TorqueLimit(loads, side) for side in ("left", "right")[: len(loads.robots)]]
    robot = loads.robots[0]
    return [*torques, *(_ViscousLimit(each, robot) for each in torques if robot.dynamics.viscous.any())]


def usable_torques(robot: LoadedRobot) -> Floats:
    """(n,) what the limits leave after Coulomb friction."""
    assert robot.torque_limits is not None
    return np.maximum(USABLE_SHARE * robot.torque_limits - robot.dynamics.coulomb, 1e-100)


def holdable(robot: LoadedRobot, joints: Floats) -> NDArray[np.bool_]:
    """(m,) whether holding the arm at each of (m, n) `joints` leaves every joint some torque to move with."""
    if robot.torque_limits is None:
        return np.ones(len(joints), bool)
    return np.asarray((np.abs(robot.holding_torques(joints)) <= (1 - _LEAST_ROOM) * usable_torques(robot)).all(axis=1))


def require_holdable(robot: LoadedRobot | None, joints: Floats, where: str) -> None:
    """Refuse (m, n) `joints` that are not `holdable`."""
    if robot and robot.torque_limits is not None:
        _require_room(robot, np.abs(robot.holding_torques(joints)).max(axis=0), usable_torques(robot), where)


def overspeed(robot: LoadedRobot, motion: Trajectory) -> float:
    """How many times too fast `motion` runs for the torque limits; at most 1 if it does not, or there are none."""
    if robot.torque_limits is None or not motion.duration:
        return 0.0
    return float(segment_excesses(robot, motion).max())


def within_torque(robot: LoadedRobot | None, motion: Trajectory) -> Trajectory:
    """A motion from rest to rest, evenly slowed if it has to be."""
    excess = overspeed(robot, motion) if robot else 0.0
    return stretched(motion, motion.duration * excess) if excess > 1 else motion


def segment_excesses(robot: LoadedRobot, motion: Trajectory) -> Floats:
    """(k,) how many times too fast each segment runs."""
    excesses, most_held = excesses_and_holding(robot, motion, usable := usable_torques(robot))
    _require_room(robot, most_held, usable, "on the way")
    return excesses


def steady_speeds(robot: LoadedRobot, q: Floats, dq: Floats, ddq: Floats) -> Floats:
    """(m, n) the steady path speed that each joint's torque allows, from a path's (m, n) derivatives."""
    holding = robot.holding_torques(q)
    inertial, viscous = robot.torques(q, dq, ddq) - holding, robot.dynamics.viscous * np.abs(dq)
    room = np.minimum(usable_torques(robot) - np.sign(inertial) * holding, 1e100)
    return np.asarray(2 * room / (viscous + np.sqrt(viscous**2 + 4 * np.abs(inertial) * room) + 1e-100))


def usable_limits(robot: LoadedRobot | None, limits: Floats, joints: Floats) -> Floats:
    """(3, columns) `limits`, with no more acceleration than each joint alone has at any of (m, n) `joints`."""
    if robot is None or robot.torque_limits is None:
        return limits
    count, dof = joints.shape
    q, pushes = np.repeat(joints, dof, axis=0), np.tile(np.eye(dof), (count, 1))
    holding = robot.holding_torques(q)
    inertias = np.abs(robot.torques(q, np.zeros(q.shape), pushes) - holding) + 1e-100
    room = np.maximum(usable_torques(robot) - np.abs(holding), _LEAST_ROOM * usable_torques(robot))
    usable = limits.copy()
    usable[1, :dof] = np.minimum(limits[1, :dof], (room / inertias).min(axis=1).reshape(count, dof).min(axis=0))
    return usable


def warm_up(robot: Robot) -> None:
    unlimited = LoadedRobot(robot.dynamics, torque_limits=np.full(robot.dof, np.inf))
    segment_excesses(unlimited, Trajectory.still(robot.home.copy(), 1.0))


def _require_room(robot: LoadedRobot, peaks: Floats, usable: Floats, where: str) -> None:
    """The (n,) `peaks` of the holding torques must leave something to move with."""
    if not all_true(peaks <= (1 - _LEAST_ROOM) * usable):
        joint = int((peaks / usable).argmax())
        raise _overload(robot, joint, peaks[joint], where)


def _overload(robot: LoadedRobot, joint: int, holding: float, where: str = "on the way") -> Exception:
    return robot.overload(joint, abs(holding) + robot.dynamics.coulomb[joint], where)
