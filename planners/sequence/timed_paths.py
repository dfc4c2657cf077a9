"""Timing a path of one or more moves as a leg, and what the job is told where a move cannot keep its speed."""

import math
from collections.abc import Sequence

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError, in_move
from motiond.models.robot.dynamics.loaded import Loads
from motiond.models.trajectory import Trajectory
from motiond.models.units import MM_PER_M
from motiond.planners.cartesian.curve import position_text
from motiond.planners.cartesian.feed_rate import EVERYWHERE, TimedPath, time_sections
from motiond.planners.cartesian.sections import BlendedPath, Section
from motiond.planners.polynomials.piecewise import columns_of
from motiond.planners.sequence.context import Context
from motiond.planners.sequence.legs import Leg, MoveTimes
from motiond.planners.sequence.moves import AnyMove, BaseMove, CartesianMove
from motiond.planners.sequence.notes import Note
from motiond.planners.timing.grid import PathState


def section_of(move: BaseMove, path: Trajectory, context: Context, poses: Floats | None = None) -> Section:
    """For the whole of a move's own curve or path, before any blend is cut from it."""
    speed, constant_speed = (move.speed, move.constant_speed) if isinstance(move, CartesianMove) else (math.inf, False)
    return Section(
        move.number,
        length=path.duration,
        begin=0.0,
        end=path.duration,
        blend_radius=move.blend_radius,
        poses=poses,
        speed=speed,
        constant_speed=constant_speed,
        blend_share=context.blend_share,
    )


def time_leg(moves: Sequence[AnyMove], path: BlendedPath, context: Context, start: PathState | None = None) -> Leg:
    """From rest or `start` to rest, along a path of joints that has a section for each of `moves`."""
    timed, notes = time_with_notes(moves, path, context, start)
    times = []
    for move, section, instants in zip(moves, path.sections, timed.times, strict=True):
        corner = None if move is moves[-1] or section.poses is None else section.poses[-1]
        times.append(MoveTimes(move, *instants, section.poses, corner))
    return Leg(moves[-1], columns_of(timed.motion, slice(context.robot.dof)), times, notes)


def time_with_notes(
    moves: Sequence[AnyMove],
    path: BlendedPath,
    context: Context,
    start: PathState | None = None,
    at_speed: tuple[float, float] = EVERYWHERE,
) -> tuple[TimedPath, list[Note]]:
    """The timed path, and a note for each move that slows down. One that must keep its speed is refused instead.

    A move may have several sections. Outside the stations `at_speed`, the path may slow down freely.
    """
    first, names, notes = moves[0], context.robot.joint_names, []
    with in_move(first.number):
        limits = context.base.tracer(first).limits(path.path)
        owners = [moves[section.number - first.number] for section in path.sections]
        tips, loads = [move.tool.tip for move in owners], _loads_along(owners, path)
        timed = time_sections(tips, path, limits, start, loads, at_speed)
    for slowdown in timed.slowdowns:
        move = moves[slowdown.number - first.number]
        assert isinstance(move, CartesianMove)  # no other has a set speed
        joint = names[slowdown.column] if slowdown.column < len(names) else None
        cause = f"joint {joint}" if joint else "a track"
        problem = (
            f"near {position_text(slowdown.pose)} the limits of {cause} do not allow "
            f"{slowdown.speed * MM_PER_M:g} mm/s; {slowdown.possible_speed * MM_PER_M:.3g} mm/s could be kept"
        )
        if move.constant_speed:
            raise MotionError(ErrorCode.PATH_TOLERANCE, problem, joint=joint).in_move(move.number)
        notes.append(Note(move.number, f" slows down: {problem}"))
    return timed, notes


def _loads_along(moves: Sequence[AnyMove], path: BlendedPath) -> Loads | None:
    """By station, if they have torque limits."""
    if (first := moves[0].loaded) is None or first.torque_limits is None:
        return None
    return Loads.ending_at(zip([*path.borders(), math.inf], (move.loaded for move in moves), strict=True))
