"""Take a path up in motion: it is cut where the robot is, and bent so that it begins in the robot's own state."""

import math
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import JointState, Trajectory
from motiond.planners.cartesian.sections import BlendedPath
from motiond.planners.polynomials.piecewise import hermite, knot_values
from motiond.planners.timing.grid import PathState

_ON_PATH = 0.05  # rad or m within which a robot is on a path that was traced again; spare joints may drift
_PAST_BLEND = 1e-4  # m of station
_SHORTEST_CELL = 4e-4  # s
_SMOOTHING_TIME = 0.25  # s in which so small a gap is closed
_LIMIT_SHARE = 0.6  # of the joints' limits, to turn onto a path with; the rest is for the speed along it
_SHORTEST_TURN = 0.04  # s
_MAX_SWING = 0.25  # of a turn's length, that the robot may be beside the path
_TURN_KNOTS = np.arange(1, 9) / 8


class Merged(NamedTuple):
    path: BlendedPath  # from the robot on; its first section begins where the robot is on that move's own path
    start: PathState
    skipped: float = 0.0  # m of station that were cut off


def continued(blended: BlendedPath, start: JointState) -> Merged:
    """For a robot that is on the first section already."""
    path, first = blended.path, blended.sections[0]
    station = _nearest_station(path, start.position, first.end)
    position, slope, _ = path.state_at(station)
    gap = start.position - position
    if gap @ slope / (slope @ slope) > _PAST_BLEND:
        raise MotionError(ErrorCode.UNSUPPORTED, "the robot is past the start of the blend")
    if np.abs(gap).max() > _ON_PATH:
        raise MotionError(ErrorCode.UNSUPPORTED, "the joints are not on the last move's path as it is now planned")
    state = _path_state(path, station, start)
    length = min(_covered(state, _SMOOTHING_TIME), (path.duration - station) / 2)
    bent = _bent(path, station, start, state, length)
    sections = [
        each._replace(
            begin=max(each.begin - station, 0.0), end=each.end - station, via_station=each.via_station - station
        )
        for each in blended.sections
    ]
    return Merged(BlendedPath(bent, sections), state, station)


def turned_onto(blended: BlendedPath, start: JointState, limits: Floats) -> Merged:
    """For a robot that is at the path's start, and heads roughly along it. `limits` are the joints' (3, n)."""
    path, (first, *others) = blended.path, blended.sections
    state = _path_state(path, 0.0, start)
    _, slope, curvature = path.state_at(0.0)
    drift = np.abs(start.velocity - slope * state.speed)
    pull = np.abs(start.acceleration - slope * state.acceleration - curvature * state.speed**2)
    # The peaks of a quintic that takes away a velocity and an acceleration.
    _, acceleration, jerk = _LIMIT_SHARE * limits
    times = np.maximum(4 * drift / acceleration, np.sqrt(36 * drift / jerk) + 6 * pull / jerk)
    time = max(_SHORTEST_TURN, float(times.max()))
    length = min(_covered(state, time), 0.9 * first.end)
    bent = _bent(path, 0.0, start, state, length)
    swing = bent.sample(length * _TURN_KNOTS)[0] - path.sample(length * _TURN_KNOTS)[0]
    if np.linalg.norm(swing, axis=1).max() > _MAX_SWING * length * np.linalg.norm(slope):
        raise MotionError(ErrorCode.UNSUPPORTED, "the robot heads too far away from its path")
    return Merged(BlendedPath(bent, [first._replace(begin=length), *others]), state)


def _covered(state: PathState, time: float) -> float:
    """About the stations [m] that the robot covers in that time."""
    return state.speed * time + max(state.acceleration, 0.0) * time**2 / 4


def _nearest_station(path: Trajectory, joints: Floats, last: float) -> float:
    distances = np.linalg.norm(knot_values(path) - joints, axis=1)
    station = float(path.knot_times[distances[: path.knot_times.searchsorted(last, "right") + 1].argmin()])
    for _ in range(4):  # Newton's method
        position, slope, _ = path.state_at(station)
        station = min(max(station + float((joints - position) @ slope / (slope @ slope)), 0.0), last)
    return station


def _path_state(path: Trajectory, station: float, start: JointState) -> PathState:
    """The part of the joints' motion that is along the path."""
    _, slope, curvature = path.state_at(station)
    speed = float(start.velocity @ slope / (slope @ slope))
    if not speed * np.linalg.norm(slope) > math.sqrt(0.5) * np.linalg.norm(start.velocity):
        raise MotionError(ErrorCode.UNSUPPORTED, "the robot heads too far away from its path")
    return PathState(speed, float((start.acceleration - curvature * speed**2) @ slope / (slope @ slope)))


def _bent(path: Trajectory, station: float, start: JointState, state: PathState, length: float) -> Trajectory:
    """The path from `station` on. A quintic that is `length` long takes away what differs from `start`."""
    own = path.knot_times - station
    # The jerk steps where a blend begins, and would ring in a segment that spanned such a knot.
    own = np.concatenate([[0.0], own[:-1][own[:-1] > _covered(state, _SHORTEST_CELL)], own[-1:]])
    added = length * _TURN_KNOTS  # where the path's own knots are farther apart
    knots = np.union1d(own, added[np.abs(added[:, None] - own[own < 2 * length]).min(axis=1) > 0.4 * added[0]])
    states = np.array(path.sample(np.append(knots[:-1] + station, path.duration))[:3])
    slope = start.velocity / state.speed
    wanted = np.array([start.position, slope, (start.acceleration - slope * state.acceleration) / state.speed**2])
    gap = np.stack([wanted - states[:, 0], np.zeros_like(wanted)], axis=1)
    near = knots < length
    states[:, near] += np.array(hermite(np.array([0.0, length]), *gap).sample(knots[near])[:3])
    states[:, 0] = wanted
    return hermite(knots, *states)


def not_from_here(problem: str) -> MotionError:
    """A refusal that is due to the robot's state, so that a later splice point may do."""
    return MotionError(ErrorCode.BUSY, problem)
