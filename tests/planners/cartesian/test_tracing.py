"""The choice of stations along a tool curve."""

import numpy as np
import pytest

from motiond.models import load_robot
from motiond.planners.cartesian.curve import curves_through
from motiond.planners.cartesian.tracing import trace_curves


def test_a_solver_that_needs_close_stations_all_the_way_is_not_run_once_for_each_interval():
    robot, calls = load_robot("tracked10"), []
    forward = np.eye(robot.dof)[0]

    def solve(_, start, stations):
        calls.append(len(stations))
        reached = np.logical_and.accumulate(np.diff(stations, prepend=0) < 0.002)
        return start + np.outer(stations[reached], forward)

    curves = curves_through(robot.fk([robot.home, robot.home + 0.9 * forward])[:, :3], straight=True)
    (path,) = trace_curves(robot, curves, robot.home, solve, spacing=0.006, tolerance=1e-4)
    assert path.end == pytest.approx(robot.home + 0.9 * forward)
    assert len(calls) < 50  # of 150 intervals
