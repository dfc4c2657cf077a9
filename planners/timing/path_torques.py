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
        own = grid.derivatives[:3, :, :joints, first:stop].transpose(0, 3, 1, 2)
        # A cell ends where the next begins.
        q, dq, ddq = np.concatenate([own[:, :, :-1].reshape(3, -1, joints), own[:, -1, -1:]], axis=1)
        c = robot.holding_torques(q)
        terms = robot.torques(q, np.zeros(q.shape), dq) - c, robot.torques(q, dq, ddq) - c, c
        for table, values in zip(tables, terms, strict=True):
            for place in range(PLACES):
                table[place, :, first:stop] = values[place :: PLACES - 1][: stop - first].T
    return PathTorques(*tables)
