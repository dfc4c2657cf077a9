"""The first step: each move's path in joint space, from where the one before it ends."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from motiond.models.errors import MotionError, in_move
from motiond.models.trajectory import JointState
from motiond.planners.sequence.cartesian_moves import (
    plan_lines_and_arcs,
    plan_polyline,
    plan_spline,
    require_target_joints,
)
from motiond.planners.sequence.context import Context, JointTiming
from motiond.planners.sequence.free.routing import plan_free_move
from motiond.planners.sequence.jogs import plan_jog
from motiond.planners.sequence.joint_moves import plan_joint_move
from motiond.planners.sequence.locks import blamed_on_locks
from motiond.planners.sequence.moves import (
    AnyMove,
    Arc,
    CartesianJog,
    Dwell,
    FreeMove,
    JointJog,
    JointMove,
    Line,
    Polyline,
    Spline,
)
from motiond.planners.sequence.part_paths import path_of
from motiond.planners.sequence.parts import JointPart, Part, UnblendablePart
from motiond.planners.sequence.process_paths import plan_process_path
from motiond.planners.sequence.whole_paths.planning import RunPlanner
from motiond.planners.sequence.whole_paths.runs import run_at
from motiond.planners.timing.torque import require_holdable


def plan_paths(
    moves: Sequence[AnyMove], start: JointState, own_context: Context, timings: Sequence[JointTiming] = ()
) -> Iterator[Part]:
    """One part at a time, so that a long job never holds the untimed paths of all its moves.

    Args:
        timings: for the first moves, if they come from other jobs.
    """
    while True:
        is_lead = moves[0].number <= len(timings)
        context = own_context._replace(timing=timings[moves[0].number - 1]) if is_lead else own_context
        try:
            parts = _next_parts(moves, start, context)
        except MotionError as error:
            raise blamed_on_locks(error, moves, partial(_next_parts, start=start, context=context)) from None
        while parts:
            part = parts.pop(0)
            require_target_joints(part.moves[-1], part.end, context.robot)
            _require_holdable_at_end(part)
            moves = moves[len(part.moves) :]
            yield part._replace(path=path_of(part, context)) if is_lead and isinstance(part, JointPart) else part
        if not moves:
            return
        start = JointState.at_rest(part.end)


def _require_holdable_at_end(part: Part) -> None:
    move = part.moves[-1]
    if move.loaded and move.loaded.torque_limits is not None:
        with in_move(move.number):
            for loaded in dict.fromkeys([move.loaded, move.loaded_after]):
                require_holdable(loaded, np.array([part.end]), "at the target")


def _next_parts(moves: Sequence[AnyMove], start: JointState, context: Context) -> list[Part]:
    """For the first of `moves`, and any that must be planned together with it."""
    if isinstance(move := moves[0], JointMove | JointJog | Spline):
        context.visits.clear()
    if run := run_at(moves, start):
        return RunPlanner(run, start, context).parts()
    context = context.carrying(move.carried)
    match move:
        case FreeMove():
            return [plan_free_move(move, start, context)]
        case JointMove():
            return [plan_joint_move(move, start, context)]
        case Line() | Arc():
            return plan_lines_and_arcs(moves, start.position, context)
        case Polyline() | Spline() if move.process:
            return [plan_process_path(move, start.position, context)]
        case Polyline():
            return [plan_polyline(move, start.position, context)]
        case Spline():
            return [plan_spline(move, start.position, context)]
        case JointJog() | CartesianJog():
            return [plan_jog(move, start.position, context)]
        case Dwell():
            return [UnblendablePart.of_dwell(move, start.position)]
