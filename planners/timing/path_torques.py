"""The torques along a path's grid, in the form that the timing solver takes."""

from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.planners.timing.grid import PLACES, PathGrid


class PathTorques(NamedTuple):
    """Without friction, torque = a s̈ + b ṡ² + c. Each is (PLACES, n, cells), and 0 in the padding."""

    a: Floats
    b: Floats
    c: Floats


def path_torques(grid: PathGrid, robots: tuple[LoadedRobot, ...], first_cells: list[int]) -> PathTorques:
    """Each of `robots` holds from its one of `first_cells` on. The path may have further columns than their joints."""
    joints, count = len(robots[0].dynamics.joint_names), len(grid.lengths)
    tables = np.zeros((3, PLACES, joints, grid.derivatives.shape[3]))
    for robot, first, stop in zip(robots, first_cells, [*first_cells[1:], count], strict=True):
        if first == stop:
            continue
        own = grid.derivatives[:3, :, :joints, first:stop].swapaxes(2, 3)
        q, dq, ddq = np.ascontiguousarray(own).reshape(3, -1, joints)
        c = robot.holding_torques(q)
        terms = robot.torques(q, np.zeros(q.shape), dq) - c, robot.torques(q, dq, ddq) - c, c
        tables[..., first:stop] = np.reshape(terms, own.shape).swapaxes(2, 3)
    return PathTorques(*tables)
