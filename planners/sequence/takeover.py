"""What the planners need of the motion that a job takes over from, and what they leave for the job after it.

A job that blends on from another is planned together with the last moves of that one, its lead. These are planned
again from the corner before them, so that their paths and blends are those that one long job would have.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.freedom import freedom_of
from motiond.models.trajectory import JointState
from motiond.models.units import MM_PER_M
from motiond.planners.cartesian.lines_and_arcs import line_or_arc
from motiond.planners.cartesian.merging import continued, not_from_here, turned_onto
from motiond.planners.cartesian.sections import BlendedPath
from motiond.planners.compensation.history import History
from motiond.planners.sequence.context import Context, JointTiming
from motiond.planners.sequence.legs import Entry, Leg, MoveTimes
from motiond.planners.sequence.moves import AnyMove, Arc, FreeMove, JointMove, Line, PoseTarget
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.parts import UnblendablePart
from motiond.planners.sequence.stops import Group
from motiond.planners.sequence.timed_paths import time_leg
from motiond.planners.timing.s_curve import braking_time
from motiond.planners.timing.torque import usable_limits

MAX_LEAD = 32  # moves
_BRAKING_MARGIN = 1.5  # for the curves that a robot brakes in
_SAMPLES = 65


class Takeover(NamedTuple):
    """Attributes:
    anchor: (n,) the corner from which the lead's first move runs; None if the job has no lead.
    radius: [m] of the blend at that corner.
    timings: for each move of the lead, that of its own job.
    history: for a controller with a filter.
    """

    anchor: Floats | None = None
    radius: float = 0.0
    timings: Sequence[JointTiming] = ()
    history: History | None = None

    def origin(self, first: AnyMove, start: JointState) -> JointState:
        """Where the paths are planned from. Only the job's own joint move heads straight on in motion."""
        if not start.moving or (self.anchor is None and isinstance(first, JointMove)):
            return start
        return JointState.at_rest(start.position if self.anchor is None else self.anchor)

    def require_flow(self, first: Group, merges: bool) -> None:
        """The first group must hold the lead's moves and the next, and have a path if the robot `merges` onto it."""
        if sum(len(part.moves) for part in first.parts) <= len(self.timings):
            raise MotionError(ErrorCode.UNSUPPORTED, first.reason_to_stop or "the moves do not blend")
        if merges and isinstance(part := first.parts[0], UnblendablePart):
            raise MotionError(ErrorCode.UNSUPPORTED, f"move 1 {part.reason}, and the robot is moving")

    def merged_leg(self, moves: Sequence[AnyMove], path: BlendedPath, start: JointState, context: Context) -> Leg:
        """Along the first group's path, from a moving `start`."""
        if len(path.path.end) > context.robot.dof:
            raise MotionError(ErrorCode.UNSUPPORTED, "a move that starts in motion cannot drive the base")
        tip, notes = moves[0].tool.tip, []
        if self.anchor is None:
            merged = turned_onto(
                path, start, usable_limits(moves[0].loaded, context.robot.limits, start.position[None])
            )
            turn = merged.path.sections[0].begin * MM_PER_M
            notes.append(Note(1, f" takes over in motion, and is on its path after {turn:.3g} mm"))
        else:
            merged = continued(path, start)
        try:
            leg = time_leg(moves, merged.path, context, merged.start)
        except MotionError as error:
            if error.code is not ErrorCode.INVALID_REQUEST:
                raise
            raise not_from_here("the robot is too fast to follow the path from where it is") from None
        places = tip.fk(path.path.sample(np.linspace(0.0, merged.skipped, _SAMPLES))[0])[:, :3, 3]
        entry = Entry(path.path.start, self.radius, float(np.linalg.norm(np.diff(places, axis=0), axis=1).sum()))
        return leg._replace(times=[leg.times[0]._replace(entry=entry), *leg.times[1:]], notes=[*notes, *leg.notes])


class OpenMove(NamedTuple):
    """One of a job's last moves. Between `joins` and `leaves` [s], the robot is on its own path."""

    number: int
    anchor: Floats  # (n,) the corner or the stop that it runs from
    radius: float  # m, of the blend at that corner
    goal: Floats | None  # (n,) of a joint move
    joins: float
    leaves: float


class OpenEnd(NamedTuple):
    """Where the next job can blend on. Times are the trajectory's.

    Attributes:
        sets_off: when the last leg leaves its stop; -inf if it begins in motion.
        best: up to this time, the motion is as it would be with more moves behind it.
        braking: about how long the robot takes to stop.
    """

    moves: list[OpenMove]
    sets_off: float
    best: float
    braking: float


def open_end(legs: Sequence[Leg], start: JointState, context: Context, filter_time: float) -> OpenEnd | None:
    """None unless the last move asks to blend, and could."""
    leg = legs[-1]
    if not (leg.times and leg.move.blends and _can_blend(leg.move) and leg.moves_robot):
        return None
    from_rest = len(legs) > 1 or not start.moving
    if len(leg.times) == 1 and leg.times[0].entry is None and not from_rest:
        return None  # a joint move that is on no path
    if context.base.drives(leg.motion.start, leg.motion.end):
        return None
    speeds = np.abs(leg.motion.sample(np.linspace(0.0, leg.motion.duration, _SAMPLES))[1]).max(axis=0)
    braking = braking_time(speeds, usable_limits(leg.move.loaded, context.robot.limits, leg.motion.end[None]))
    best = 0.0  # a joint move alone is timed otherwise than one that blends
    if len(leg.times) > 1 or not isinstance(leg.move, JointMove):
        best = _enters_blend(leg) - _BRAKING_MARGIN * braking - 2 * filter_time
    delay, moves = sum(each.motion.duration for each in legs[:-1]), list[OpenMove]()
    first = sum(each.joins <= best for each in leg.times[1:])
    for before, each in list(pairwise([None, *leg.times]))[first:][-MAX_LEAD:]:
        assert each
        if before:
            joining = leg.motion.state_at(each.joins).position
            if (anchor := _corner(before, joining, context)) is None:
                moves.clear()  # a lead can begin only after this move
                continue
            corner, place = each.move.tool.tip.fk([anchor, joining])[:, :3, 3]
            radius = min(before.move.blend_radius, math.dist(corner, place) / context.blend_share)
        else:
            anchor, radius, _ = each.entry or (leg.motion.start, 0.0, 0.0)
        goal = leg.motion.end if each.corner_joints is None else each.corner_joints
        is_joint_move = isinstance(each.move, JointMove) and not isinstance(each.move, FreeMove)
        times = delay + each.joins, delay + each.leaves
        moves.append(OpenMove(each.move.number, anchor.copy(), radius, goal if is_joint_move else None, *times))
    return OpenEnd(moves, delay if from_rest else -math.inf, delay + best, braking)


def _can_blend(move: AnyMove) -> bool:
    return (isinstance(move, Line | Arc) and not move.spins) or (isinstance(move, JointMove) and not move.via)


def _enters_blend(leg: Leg) -> float:
    """When the tool comes within the last move's radius."""
    times = np.linspace(leg.times[-1].joins, leg.motion.duration, _SAMPLES)
    places = leg.move.tool.tip.fk(leg.motion.sample(times)[0])[:, :3, 3]
    inside = np.linalg.norm(places - places[-1], axis=1) <= leg.move.blend_radius
    return float(times[max(inside.argmax() - 1, 0)])


def _corner(times: MoveTimes, near: Floats, context: Context) -> Floats | None:
    """Its joints, from which the next move's path leads through `near`. None if the arm cannot get there."""
    if times.corner_joints is not None:
        return times.corner_joints
    assert times.corner is not None
    move, tip = times.move, times.move.tool.tip
    if not (context.robot.tracks or freedom_of(tip, move.locked).spare):
        found = context.targets.solve(PoseTarget(times.corner), move, near)
        return found.q if found.success else None

    def traced(start: Floats, pose: Floats) -> Floats:
        way = line_or_arc(np.array([tip.fk(start), pose]), None, context.tolerance)
        tracer = context.base.tracer(move)
        return tracer.trace([way.curve], start, context.tolerance, True, None)[0].end if way else start

    try:  # spare joints drift on the way there and on the way back, so it starts as far off to the other side
        drift = traced(traced(near, times.corner), tip.fk(near)) - near
        return traced(near - drift, times.corner)
    except MotionError:
        return None
