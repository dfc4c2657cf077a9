"""Torque limits as constraints of the timing, and by how much any motion passes them.

A robot must be able to hold still anywhere on its path. Then a motion that keeps the limits does so at any lower rate.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats, subdivided
from motiond.models.robot.dynamics.loaded import LoadedRobot, Loads
from motiond.models.trajectory import Trajectory
from motiond.planners.polynomials.piecewise import between_knots, columns_of, stretched
from motiond.planners.timing.constraints import Constraint, FirstOrderRows, Rows, SecondOrderRows
from motiond.planners.timing.grid import PathGrid
from motiond.planners.timing.path_torques import path_torques

USABLE_SHARE = 0.998  # of a limit; the rest is for between samples, and for the differences of 100 Hz setpoints

_LEAST_ROOM = 1e-3  # share of a limit that holding must leave to move with
_VISCOUS_SHARE = 0.9  # of what holding leaves, that viscous friction may take
_PANEL_TRAVEL = 0.05  # rad or m
_FEWEST_PANELS = 24
_BATCH = 4000  # panels
_NODES = np.array([0.0, 0.25, 0.75, 1 - 1e-9])  # of a panel, in which the acceleration is a cubic at most
_BETWEEN = np.vander(np.linspace(0.0, 1.0, 9), 4) @ np.linalg.inv(np.vander(_NODES))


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
        joints, knots = columns_of(motion, slice(len(self._inverse))), motion.knot_times
        if len(self._loads.robots) == 1:
            return segment_excesses(self._loads.robots[0], joints)
        spans = zip(self._loads.robots, pairwise([*self._first_cells, len(knots) - 1]), strict=True)
        parts = ((robot, between_knots(joints, knots[a], knots[b])) for robot, (a, b) in spans if a < b)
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
        _room(robot, robot.holding_torques(joints), where)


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
    knots, lengths = motion.knot_times, np.diff(motion.knot_times)
    places = motion.sample(subdivided(knots, np.full(len(lengths), 2)))[0]
    travels = 2 * np.abs(places[1:] - places[:-1]).reshape(len(lengths), -1).max(axis=1)
    counts = np.ceil(np.maximum(travels / _PANEL_TRAVEL, lengths * (_FEWEST_PANELS / knots[-1])))
    borders = subdivided(knots, counts)
    batches = (borders[first : first + _BATCH + 1] for first in range(0, len(borders) - 1, _BATCH))
    excesses = np.concatenate([_panel_excesses(robot, motion, batch) for batch in batches])
    return np.maximum.reduceat(excesses, (counts.cumsum() - counts).astype(np.intp))


def _panel_excesses(robot: LoadedRobot, motion: Trajectory, borders: Floats) -> Floats:
    """At a rate r, the inertial torque times r² and the viscous one times r must fit into what holding leaves."""
    q, qd, qdd, _ = motion.sample(borders[:-1] + _NODES[:, None] * (borders[1:] - borders[:-1]))
    holding = robot.holding_torques(q)

    def between(values: Floats) -> Floats:
        return (_BETWEEN @ values.reshape(len(_NODES), -1)).reshape(len(_BETWEEN), -1, q.shape[1])

    inertial, holding = between(robot.torques(q, qd, qdd) - holding), between(holding)
    usable, least_room = usable_torques(robot), _room(robot, holding, "on the way")
    room = usable - np.sign(inertial) * holding
    if not robot.dynamics.viscous.any():
        return np.asarray(np.sqrt((np.abs(inertial) / room).max(axis=0).max(axis=1)))
    viscous = robot.dynamics.viscous * np.abs(between(qd))
    half = viscous / (2 * room)
    excesses = np.maximum(half + np.sqrt(half * half + np.abs(inertial) / room), viscous / least_room)
    return np.asarray(excesses.max(axis=0).max(axis=1))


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


def _room(robot: LoadedRobot, holding: Floats, where: str) -> Floats:
    """What (..., n) holding torques leave, which must be something."""
    usable, needed = usable_torques(robot), np.abs(holding)
    if (needed > (1 - _LEAST_ROOM) * usable).any():
        peaks = needed.reshape(-1, len(usable)).max(axis=0)
        joint = int((peaks / usable).argmax())
        raise _overload(robot, joint, peaks[joint], where)
    return usable - needed


def _overload(robot: LoadedRobot, joint: int, holding: float, where: str = "on the way") -> Exception:
    return robot.overload(joint, abs(holding) + robot.dynamics.coulomb[joint], where)
