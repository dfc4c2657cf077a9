"""Time a blended path at its moves' set speeds, and find when each move is passed and where it had to slow down."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.robot.dynamics.loaded import Loads
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Trajectory
from motiond.planners.cartesian.sections import BlendedPath
from motiond.planners.timing.constraints import PathSpeedLimit, joint_limits, steady_speed_limits
from motiond.planners.timing.grid import PathState
from motiond.planners.timing.path_timing import time_path
from motiond.planners.timing.s_curve import braking_time
from motiond.planners.timing.torque import steady_speeds, torque_limits, usable_limits

KEPT_SPEED_SHARE = 0.98  # of its set speed: a tool that is no slower keeps it
EVERYWHERE, NOWHERE = (-math.inf, math.inf), (math.inf, -math.inf)  # as the stations between which something holds

_ADVISED_SHARE = 0.85  # of the speed that the limits allow: one that can be kept
_MIN_CRUISE_LENGTH = 1e-3  # m: a shorter move has no cruise to speak of
_MIN_TOOL_RATE = 1e-3  # m of the tool for each m of station; below it the tool only turns
_DIFFERENCE_STEP = 1e-6  # m of station
_START_SLACK = 1.002  # of the speed at a moving start
_EASING_SHARE = 0.6  # of the jerk limits, with which the speed leaves one that must be kept
_EASING_TIMES = np.linspace(0.0, 1.0, 201)  # s
_ROOM_TO_SETTLE = 1.2  # times the least time in which it could change


class SectionTimes(NamedTuple):
    """When [s] a move takes over, joins its own path, leaves it, and hands over.

    Attributes:
        via: when an arc passes its middle pose; NaN if there is none, or a blend cuts it off.
    """

    begin: float
    joins: float
    leaves: float
    end: float
    via: float


class Slowdown(NamedTuple):
    """Where a move falls furthest below its set speed."""

    number: int
    pose: Floats  # (4, 4) of the tool
    speed: float  # m/s, as set
    possible_speed: float  # m/s that the tool could keep there
    column: int  # of the path: the joint, or belt, that limits it


class TimedPath(NamedTuple):
    motion: Trajectory  # the path's columns, then the station
    times: list[SectionTimes]
    slowdowns: list[Slowdown]


class _ToolSamples(NamedTuple):
    """The tool at each of a path's m knots."""

    poses: Floats  # (m, 4, 4)
    rates: Floats  # (m,) how far it moves for each m of station


def time_sections(
    tips: Sequence[Robot],
    blended: BlendedPath,
    limits: Floats,
    start: PathState | None = None,
    loads: Loads | None = None,
    at_speed: tuple[float, float] = EVERYWHERE,
) -> TimedPath:
    """Time a path of joints that ends at rest, under (3, columns) limits and each section's speeds and tip.

    Args:
        loads: by station, if they have torque limits.
        at_speed: the stations between which a slowdown counts.
    """
    path = blended.path
    owners = np.searchsorted(blended.borders(), path.knot_times)
    tool = _tool_samples(tips, owners, path)
    speeds, station_speeds = np.array([(section.speed, section.max_station_speed) for section in blended.sections]).T
    ceilings = np.minimum(speeds[owners] / tool.rates, station_speeds[owners])
    _ease_speed_steps(ceilings, blended, owners, limits[2])
    if start:
        usable = usable_limits(loads.robots[0] if loads else None, limits, path.start[None, : tips[0].dof])
        ceilings = np.maximum(ceilings, _coming_down(path, start, usable, float(ceilings[0])))
    constraints = [*joint_limits(limits), *torque_limits(loads), PathSpeedLimit(path.knot_times, ceilings)]
    motion = time_path(path, constraints, start)
    slowdowns = _slowdowns(blended, motion, tool, _steady_speeds(path, limits, loads), at_speed)
    return TimedPath(motion, _section_times(blended, motion), slowdowns)


def _ease_speed_steps(ceilings: Floats, blended: BlendedPath, owners: NDArray[np.intp], jerks: Floats) -> None:
    """Beside a constant speed, and within a process path, let the higher ceilings rise only as from no acceleration.

    At a plain step, the quickest motion would dip below the lower speed, to pass the step with a run-up.
    """
    knots = blended.path.knot_times
    for index, (before, after) in enumerate(pairwise(blended.sections)):
        rises = before.speed < after.speed
        must_keep = (before if rises else after).constant_speed or before.number == after.number
        if before.speed == after.speed or not must_keep:
            continue
        first, border, last = owners.searchsorted([index, index + 1, index + 2])
        if not first < border < last:  # one of the two has no knot
            continue
        edge, quicker = (border - 1, slice(border, last)) if rises else (border, slice(first, border))
        speed, slopes = ceilings[edge], np.abs(blended.path.state_at(knots[edge]).velocity)
        jerk = _EASING_SHARE * (jerks / (slopes + 1e-12)).min()
        if math.isfinite(speed + jerk):
            distances, speeds = speed * _EASING_TIMES + jerk * _EASING_TIMES**3 / 6, speed + jerk * _EASING_TIMES**2 / 2
            eased = np.interp(np.abs(knots[quicker] - knots[edge]), distances, speeds, right=np.inf)
            ceilings[quicker] = np.minimum(ceilings[quicker], eased)


def _steady_speeds(path: Trajectory, limits: Floats, loads: Loads | None) -> Floats:
    """(m, columns) the steady path speed that each column allows at each knot."""
    states = path.sample(path.knot_times)
    speeds = steady_speed_limits(*states[1:], limits)
    if loads:
        borders = pairwise([0, *path.knot_times.searchsorted(loads.changes).tolist(), len(speeds)])
        for robot, (first, stop) in zip(loads.robots, borders, strict=True):
            own = slice(first, stop), slice(len(robot.dynamics.joint_names))
            by_torque = steady_speeds(robot, *(np.ascontiguousarray(each[own]) for each in states[:3]))
            speeds[own] = np.minimum(speeds[own], by_torque)
    return speeds


def _coming_down(path: Trajectory, start: PathState, limits: Floats, wanted: float) -> Floats:
    """Path speeds at the knots, that leave a robot which takes over in motion the room to settle at `wanted`."""
    slope = np.abs(path.state_at(0.0).velocity)
    levelling = _ROOM_TO_SETTLE * max(start.acceleration, 0.0) * (slope / limits[2]).max()
    peak = _START_SLACK * (start.speed + start.acceleration * levelling / 2)
    braking = _ROOM_TO_SETTLE * braking_time(slope * max(peak - wanted, 0.0), limits)
    last = path.knot_times.searchsorted(peak * (levelling + braking))
    return np.where(np.arange(len(path.knot_times)) <= last + 1, peak, 0.0)


def passing_times(motion: Trajectory, stations: Floats) -> Floats:
    """When [s] the last column of `motion`, which only rises, reaches each station."""
    wanted = stations.ravel()
    knots, knot_stations = motion.knot_times, np.append(motion.coefficients[:, -1, 0], motion.end[-1])
    times, segments = np.interp(wanted, knot_stations, knots), knot_stations[1:-1].searchsorted(wanted)
    inside = (wanted > 0) & (wanted < motion.end[-1] - 1e-12)
    for _ in range(2 * inside.any()):  # Newton's method
        station, speed = (values[:, -1] for values in motion.sample(times)[:2])
        times += inside * (wanted - station) / (speed + 1e-12)
        times = times.clip(knots[segments], knots[segments + 1])  # beside a stop, a step may go anywhere
    return np.where(inside, times, (wanted > 0) * motion.duration).reshape(stations.shape)


def _tool_samples(tips: Sequence[Robot], owners: NDArray[np.intp], path: Trajectory) -> _ToolSamples:
    """Each knot's are those of the tip of its section, whose index is in `owners`."""
    q, dq = path.sample(path.knot_times)[:2]
    joints = np.array([q, q + _DIFFERENCE_STEP * dq])[:, :, : tips[0].dof]
    changes = [index for index in range(1, len(tips)) if tips[index] is not tips[index - 1]]
    runs = zip([0, *changes], np.split(joints, owners.searchsorted(changes), axis=1), strict=True)
    found = [tips[index].fk(run) for index, run in runs]
    poses, ahead = np.concatenate(found, axis=1) if changes else found[0]
    return _ToolSamples(poses, np.linalg.norm(ahead[:, :3, 3] - poses[:, :3, 3], axis=1) / _DIFFERENCE_STEP + 1e-12)


def _section_times(blended: BlendedPath, motion: Trajectory) -> list[SectionTimes]:
    borders = [0.0, *blended.borders(), blended.path.duration]
    stations = [
        (first, section.begin, section.end, last, section.via_station if section.passes_via else 0.0)
        for section, first, last in zip(blended.sections, borders[:-1], borders[1:], strict=True)
    ]
    rows = passing_times(motion, np.array(stations)).tolist()
    return [
        SectionTimes(begin, joins, leaves, end, via if section.passes_via else math.nan)
        for section, (begin, joins, leaves, end, via) in zip(blended.sections, rows, strict=True)
    ]


def _slowdowns(
    blended: BlendedPath, motion: Trajectory, tool: _ToolSamples, ceilings: Floats, at_speed: tuple[float, float]
) -> list[Slowdown]:
    """A move slows down where the limits forbid its speed, or where its speed dips between two higher ones."""
    knots = blended.path.knot_times
    owners = np.searchsorted(blended.borders(), knots)
    possible = ceilings.min(axis=1) * tool.rates
    actual = np.interp(knots, motion.coefficients[:, -1, 0], motion.coefficients[:, -1, 1]) * tool.rates
    judged = (tool.rates > _MIN_TOOL_RATE) & _has_set_speed(blended, owners)
    judged &= (at_speed[0] <= knots) & (knots <= at_speed[1])
    set_speeds, lengths = np.array([(section.speed, section.length) for section in blended.sections]).T
    own = np.flatnonzero(judged & (lengths > _MIN_CRUISE_LENGTH)[owners])
    speeds, owners = actual[own], owners[own]
    kept_speeds, apart = KEPT_SPEED_SHARE * set_speeds[owners], owners * 2 * speeds.max(initial=0.0)
    # Each section is raised above those before it, so that a running maximum begins afresh there.
    before, after = np.maximum.accumulate(speeds + apart) - apart, np.maximum.accumulate((speeds - apart)[::-1])
    envelope = np.minimum(before, after[::-1] + apart)
    least = np.minimum(possible[own], np.where(speeds < KEPT_SPEED_SHARE * envelope, speeds, np.inf))
    slow = np.flatnonzero((speeds < kept_speeds) & (least < kept_speeds))
    slow = slow[np.lexsort((least[slow], owners[slow]))]
    slowest = slow[np.unique(owners[slow], return_index=True)[1]]
    sections, columns = [blended.sections[index] for index in owners[slowest]], ceilings[own[slowest]].argmin(axis=1)
    return [
        Slowdown(section.number, pose, section.speed, _ADVISED_SHARE * speed, column)
        for section, pose, speed, column in zip(
            sections, tool.poses[own[slowest]], least[slowest].tolist(), columns.tolist(), strict=True
        )
    ]


def _has_set_speed(blended: BlendedPath, owners: NDArray[np.intp]) -> NDArray[np.bool_]:
    """For each knot, given the index of its section. A blend has one only between two moves that both have."""
    knots = blended.path.knot_times
    speeds, begins, ends = np.array([(section.speed, section.begin, section.end) for section in blended.sections]).T
    is_set = np.array([False, *np.isfinite(speeds), False])
    before, own, after = is_set[owners], is_set[owners + 1], is_set[owners + 2]
    result: NDArray[np.bool_] = own & (before | (knots > begins[owners])) & (after | (knots < ends[owners]))
    return result
