"""Where on a motion's path a robot stands."""

from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.geometry.segment import project_onto_segments
from motiond.models.robot.model import Robot
from motiond.models.trajectory import INSTANT, TICK, Trajectory
from motiond.planners.sequence.retracing.source import Source

_JOINT_WEIGHT = 0.2  # m that a radian of any joint counts for, besides what it moves the tool
_AS_NEAR = 1e-3  # m; two passes of a path that differ by less cannot be told apart
_EXACT = 1e-9  # rad or m
_MAX_SAMPLES = 200_000


class Window(NamedTuple):
    """Between which times of a motion the robot can be, and the time of its last setpoint."""

    earliest: float
    setpoint: float
    latest: float


def locate(source: Source, tip: Robot, joints: Floats, window: Window, max_lag: float) -> float:
    """The time from which a robot at (n,) `joints` takes up the motion. A dwell that was cut short begins again."""
    motion, (earliest, setpoint, latest) = source.motion, window
    if (span := source.span_at(setpoint)) and span.stands:
        latest = setpoint
    time = setpoint
    if np.abs(motion.state_at(setpoint).position - joints).max() > _EXACT:
        time = _nearest(motion, tip, joints, Window(earliest, setpoint, latest), max_lag)
    if (span := source.span_at(time)) and span.stands:
        return span.first if setpoint < span.last - INSTANT else span.last
    return source.snapped(time)


def _nearest(motion: Trajectory, tip: Robot, joints: Floats, window: Window, max_lag: float) -> float:
    """Where the path comes by twice, it is the first pass that the robot may still have been on: nothing is skipped."""
    earliest, setpoint, latest = window
    times = np.linspace(earliest, latest, min(int(2 * (latest - earliest) / TICK) + 2, _MAX_SAMPLES))
    weights = np.vstack([tip.jacobian(joints)[:3], _JOINT_WEIGHT * np.eye(len(joints))]).T
    shares, distances = project_onto_segments((motion.sample(times)[0] - joints) @ weights, np.zeros(weights.shape[1]))
    near = np.flatnonzero(distances <= distances.min() + _AS_NEAR)
    passes = np.split(near, np.flatnonzero(np.diff(near) > 1) + 1)
    chosen = next((each for each in passes if times[each[-1] + 1] >= setpoint - max_lag), passes[-1])
    best = chosen[distances[chosen].argmin()]
    return float(times[best] + shares[best] * (times[best + 1] - times[best]))
