"""The tasks that the trajectory benchmarks share."""

import numpy as np

from motiond.models import Limits, load_robot

ROBOT = load_robot("hp20d")
START = np.pi * np.array([-1 / 3, 1 / 4, -1 / 12, -1 / 6, -1 / 6, -1 / 6])
GOAL = np.pi * np.array([1 / 3, -1 / 9, -1 / 9, 1 / 9, 1 / 6, 1 / 5])
PAPER_LIMITS = Limits(velocity=2.5, acceleration=2.0, jerk=np.inf)
LIMITS = Limits(velocity=2.5, acceleration=2.0, jerk=10.0)


def bent_path(count, bend=0.3):
    """Even steps from the paper's start to its goal, bent by a sine of `bend` rad."""
    along = np.linspace(0, 1, count)[:, None]
    return START + along * (GOAL - START) + bend * np.sin(2 * np.pi * along) * [1, -1, 1, -1, 1, -1]


def random_path(count, seed):
    """Independent waypoints in the middle half of each joint's range."""
    middle, reach = (ROBOT.lower + ROBOT.upper) / 2, (ROBOT.upper - ROBOT.lower) / 4
    return middle + reach * np.random.default_rng(seed).uniform(-1, 1, (count, ROBOT.dof))
