"""The legs of a retracing: spans of the source from rest to rest, and the short ways on to its path."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from motiond.models.arrays import Floats, subdivided
from motiond.models.robot.dynamics.loaded import Loads
from motiond.models.robot.model import Robot
from motiond.models.robot.tracks import YAW
from motiond.models.shapes import Carried
from motiond.models.trajectory import ALLOWED_STEPS, INSTANT, JointState, Trajectory
from motiond.planners.cartesian.feed_rate import passing_times
from motiond.planners.polynomials.piecewise import between_knots, columns_of, hermite
from motiond.planners.sequence.carrying import loads_of
from motiond.planners.sequence.context import JointTiming
from motiond.planners.sequence.joint_moves import joint_motion
from motiond.planners.sequence.legs import Leg, MoveTimes, Waypoints
from motiond.planners.sequence.moves import AnyMove, CartesianMove, JointMove, JointTarget
from motiond.planners.sequence.retracing.source import Source, Span
from motiond.planners.sequence.robot_base import RobotBase
from motiond.planners.timing.constraints import PathSpeedLimit, joint_limits
from motiond.planners.timing.path_timing import time_path
from motiond.planners.timing.torque import overspeed, torque_limits

_CELL = 0.02  # s of the source between the knots of a span that is timed anew
_MAX_CELLS = 5000  # that are added to the source's own
_SLIVER = 2e-3  # s; a cell at the cut is no shorter
_PEAK_TO_MEAN = 2.1  # of the speed in a short joint move
_BASE_NOISE = np.array([1e-3, 1e-3])  # m along its heading and rad, which a tracked base is not moved for


class Piece(NamedTuple):
    """A leg, and the span of the source that it runs. One that runs beside the source has no length there."""

    leg: Leg
    span: Span

    @property
    def is_beside(self) -> bool:
        return self.span.first == self.span.last


def along(source: Source, span: Span, base: RobotBase, speed_share: float) -> Piece:
    """No faster than `speed_share` of the source's own speed."""
    whole, moves = source.motion, _moves_in(source, span)
    last = moves[-1].move if moves else move_at(source, span.bounds[0])
    if span.stands:
        return Piece(Leg.dwelling(last, whole.state_at(span.first).position, span.last - span.first), span)
    instants = np.array([each.instants for each in moves]).reshape(-1, 5)
    instants = np.abs(instants.clip(*span.bounds) - span.first)
    if _rests_at(source, span.first) and _rests_at(source, span.last):
        motion = between_knots(whole, *span.bounds)
        motion = motion if span.first < span.last else motion.reversed()
    else:
        ends = zip(instants[:, 3].tolist(), (each.move.loaded for each in moves), strict=True)
        timed = _timed_anew(whole, span, base, Loads.ending_at([*ends, (math.inf, last.loaded)]))
        instants = np.where(np.isnan(instants), instants, passing_times(timed, np.nan_to_num(instants)))
        motion = columns_of(timed, slice(len(whole.end)))
    leg = Leg(last, motion, [each.at(row) for each, row in zip(moves, instants.tolist(), strict=True)])
    slowdown = max(1 / speed_share, _overspeed(leg))
    return Piece(leg.stretched(motion.duration * slowdown) if slowdown > 1 else leg, span)


def _overspeed(leg: Leg) -> float:
    """The robot may carry more than when the source was planned."""
    loads = loads_of([leg])
    return max(overspeed(robot, part) for _, part, robot in loads.parts(leg.motion)) if loads else 0.0


def beside(
    source: Source,
    time: float,
    robot: Robot,
    ends: tuple[Floats, Floats],
    speeds: Floats,
    tool_speed: float,
    puts_down: Carried,
) -> Iterator[Piece]:
    """The straight way between two (n,) joints near the source at `time`, within (n,) `speeds` and `tool_speed`.

    A tracked base turns on the spot and then drives, so `ends` must have it on the line of its last heading.
    """
    (start, goal), near = ends, move_at(source, time)
    corners = [start, np.append(start[:2], goal[2:]), goal] if robot.tracks else [start, goal]
    for before, after in pairwise(corners):
        if np.abs(after - before).max() > ALLOWED_STEPS[0, 0] / 10:
            waypoints = Waypoints(JointState.at_rest(before), [before, after])
            move = JointMove(
                JointTarget(after),
                number=near.number,
                tool=near.tool,
                carried=near.carried,
                carried_after=near.carried,
                puts_down=near.carried & puts_down,
                loaded=near.loaded,
            )
            leg = Leg(move, joint_motion(robot, waypoints, JointTiming("imgjo", "time", seed=0), near.loaded))
            steady = max((np.abs(after - before) / speeds).max(), tool_gap(near.tool.tip, before, after) / tool_speed)
            yield Piece(
                leg.stretched(max(_PEAK_TO_MEAN * float(steady), leg.motion.duration)), Span(time, time, stands=False)
            )


def tool_gap(tip: Robot, joints: Floats, others: Floats) -> float:
    """[m] between the tool's centre point at two (n,) joints."""
    return float(np.linalg.norm(np.subtract(*tip.fk(np.array([joints, others]))[:, :3, 3])))


def in_line_with(robot: Robot, joints: Floats, goal: Floats) -> Floats:
    """(n,) `joints`, with a tracked base taken to stand on the line of its heading at `goal`.

    Tracks shed a small sideways error as they drive, where a step sideways would take two quarter turns.
    """
    if not robot.tracks:
        return joints
    heading = np.array([math.cos(goal[YAW]), math.sin(goal[YAW])])
    errors = np.array([(joints - goal)[:2] @ heading, joints[YAW] - goal[YAW]])
    ahead, turn = errors * (np.abs(errors) > _BASE_NOISE)
    return np.concatenate([goal[:2] + ahead * heading, [goal[YAW] + turn], joints[YAW + 1 :]])


def _rests_at(source: Source, time: float) -> bool:
    """A plan may start in motion, and a blend may turn back with no speed but at full acceleration."""
    speeds = np.abs(source.motion.state_at(time).velocity)
    return source.is_edge(time) and bool((speeds <= ALLOWED_STEPS[1]).all())


def _timed_anew(source: Trajectory, span: Span, base: RobotBase, loads: Loads | None) -> Trajectory:
    """From rest to rest. The last column is the source's time since the span's first."""
    length, way = abs(span.last - span.first), math.copysign(1.0, span.last - span.first)
    inner = np.sort(way * (source.knot_times - span.first))
    knots = np.concatenate([[0.0], inner[(inner > _SLIVER) & (inner < length - _SLIVER)], [length]])
    stations = subdivided(knots, np.diff(knots) / max(_CELL, length / _MAX_CELLS))
    times = span.first + way * stations
    times[times.argmax()] -= 1e-12  # in the span's own segment, where the acceleration steps at a rest
    joints, speeds, accelerations, _ = source.sample(times)
    path, limits, _ = base.ramp_limits(hermite(stations, joints, way * speeds, accelerations))
    planned_speed = PathSpeedLimit(stations[[0, -1]], np.ones(2))
    return time_path(path, [*joint_limits(limits), *torque_limits(loads), planned_speed])


def move_at(source: Source, time: float) -> AnyMove:
    return next((each for each in source.times if each.end > time + INSTANT), source.times[-1]).move


def _moves_in(source: Source, span: Span) -> list[MoveTimes]:
    """Those that share in the span, a blend's two both, as they are run."""
    low, high = span.bounds
    moves = []
    for index, each in enumerate(source.times):
        before = source.times[index - 1] if index and source.times[index - 1].corner is not None else None
        after = source.times[index + 1] if each.corner is not None else None
        if (after.joins if after else each.end) > low + INSTANT and (
            before.leaves if before else each.begin
        ) < high - INSTANT:
            moves.append(each if span.first < span.last else _backwards(each, before))
    return moves if span.first < span.last else moves[::-1]


def _backwards(times: MoveTimes, before: MoveTimes | None) -> MoveTimes:
    """The move ends in the blend that it began in, and has no speed to keep."""
    move = replace(times.move, blend_radius=before.move.blend_radius if before else 0.0)
    if isinstance(move, CartesianMove):
        move = replace(move, constant_speed=False)
    instants = times.end, times.leaves, times.joins, times.begin, times.via
    return times.at(instants)._replace(move=move, corner=before.corner_of(move.tool) if before else None)
