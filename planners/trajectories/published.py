"""The published 3-5-3 through four waypoints. Its genes are the logarithms of t1/t2 and t3/t2."""

import math

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.jit import kernel, subkernel
from motiond.models.trajectory import Trajectory
from motiond.planners.trajectories import peaks
from motiond.planners.trajectories.form import PUBLISHED, ROUNDING, Form, Measures, shortest_time, stretched
from motiond.planners.trajectories.request import MIN_DURATION, Request

_FIRST, _MIDDLE, _LAST, _FLOOR, _CEILING, _SLOWNESS = range(6)  # columns of the data, which has a row a joint
_TOO_SLOW = 100.0  # a violation worse than any swing
_REACH = 3.0  # of each gene to either side of its first guess


class Published(Form):
    kind = PUBLISHED

    def __init__(self, request: Request, corridor: Floats) -> None:
        self._points = points = request.points
        steps = points[1:] - points[:-1]
        self.data = np.concatenate([steps, corridor[:, 1] - points[1], request.slowness]).T.copy()
        # A cubic from rest ends at three times its mean speed, which the quintic then has to keep up.
        sizes = np.sqrt((np.abs(steps) * request.slowness[1]).max(axis=1)) + 1e-100
        self.genes = np.log(2.0 * sizes[::2] / sizes[1]).clip(-10.0, 10.0) + np.array([[-_REACH], [0.0], [_REACH]])
        self.fastest = math.inf

    def trajectory(self, genes: Floats, duration: float) -> Trajectory:
        lengths, unit = np.empty(3), np.zeros((3, len(self.data), 6))
        unit[:, :, 0] = self._points[:3]
        _segments(self.data, genes, lengths, unit)
        return stretched(lengths, unit, self._points[3], duration)


@subkernel
def _middle(first: float, middle: float, last: float, r1: float, r3: float) -> peaks.Quintic:
    """The quintic of one joint, from its three steps and the ratios t2/t1 and t2/t3."""
    return peaks.hermite(middle, 3.0 * first * r1, 6.0 * first * r1 * r1, 3.0 * last * r3, -6.0 * last * r3 * r3)


@subkernel
def measure_published(data: Floats, genes: Floats, longest: float) -> Measures:
    """Work with t2 = 1. The cubics are monotonic, and their velocity and acceleration peak where the quintic begins."""
    r1, r3 = math.exp(-genes[0]), math.exp(-genes[1])
    time = 1.0 / r1 + 1.0 + 1.0 / r3
    cube1, cube3 = r1 * r1 * r1, r3 * r3 * r3
    acceleration = jerk = impact = energy = excess = 0.0
    for joint in range(len(data)):
        first, last = data[joint, _FIRST], data[joint, _LAST]
        quintic = _middle(first, data[joint, _MIDDLE], last, r1, r3)
        acceleration = max(acceleration, peaks.peak_bend(quintic) * data[joint, _SLOWNESS + 1])
        steepest = max(peaks.peak_twist(quintic), 6.0 * abs(first) * cube1, 6.0 * abs(last) * cube3)
        jerk = max(jerk, steepest * data[joint, _SLOWNESS + 2])
        jerk_squared, acceleration_squared = peaks.squares(quintic)
        opening, closing = first * first * cube1, last * last * cube3
        impact += math.sqrt(jerk_squared + 36.0 * (opening * r1 * r1 + closing * r3 * r3))
        energy += math.sqrt(acceleration_squared + 12.0 * (opening + closing))
    stretch = shortest_time(MIN_DURATION / time, acceleration, jerk)
    if stretch * time > longest:  # no use in finding roots
        return stretch * time, 1.0, 1.0, _TOO_SLOW
    for joint in range(len(data)):
        quintic = _middle(data[joint, _FIRST], data[joint, _MIDDLE], data[joint, _LAST], r1, r3)
        excess += peaks.excess(quintic, data[joint, _FLOOR] - ROUNDING, data[joint, _CEILING] + ROUNDING)
        if excess == 0.0:
            stretch = peaks.raised_to_slope(stretch, quintic, data[joint, _SLOWNESS])
    root = time * math.sqrt(time)
    return stretch * time, impact * root * time, energy * root, excess


@kernel
def _segments(data: Floats, genes: Floats, lengths: Floats, unit: Floats) -> None:
    r1, r3 = math.exp(-genes[0]), math.exp(-genes[1])
    lengths[0], lengths[1], lengths[2] = 1.0 / r1, 1.0, 1.0 / r3
    for joint in range(len(data)):
        first, last = data[joint, _FIRST], data[joint, _LAST]
        quintic = _middle(first, data[joint, _MIDDLE], last, r1, r3)
        for power in range(5):
            unit[1, joint, power + 1] = quintic[power]
        unit[0, joint, 3] = first
        unit[2, joint, 1], unit[2, joint, 2], unit[2, joint, 3] = 3.0 * last, -3.0 * last, last
