"""A job's plan, or the way to the place where it would hit, as samples to draw."""

from collections.abc import Sequence

import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.job import Move
from motiond.daemon.jobs.planning import Plan
from motiond.daemon.status.commissioning import Preview
from motiond.daemon.status.outcomes import Problem
from motiond.models.arrays import Floats
from motiond.models.errors import MotionError
from motiond.models.units import MM_PER_M, joint_scale, joints_to_user

_STEP, _MAX_STEPS = 0.02, 998  # s between samples, and how many besides the end of each move


def preview_of_plan(cell: Cell, moves: Sequence[Move], plan: Plan) -> Preview:
    motion = plan.prepared.trajectory
    evenly = np.linspace(0.0, motion.duration, 2 + min(int(motion.duration / _STEP), _MAX_STEPS))
    times = np.union1d(evenly, plan.move_ends.clip(0.0, motion.duration))
    numbers = [plan.move_at(time) for time in times]
    return Preview(motion.duration, *_samples(cell, moves, times, motion.sample(times)[0], numbers), plan.notes, None)


def preview_of_refusal(cell: Cell, moves: Sequence[Move], error: MotionError) -> Preview:
    problem = Problem.of(error, dict(zip(cell.robot.joint_names, joint_scale(cell.robot).tolist(), strict=True)))
    if not (moves and error.hit and error.hit.way and len(error.hit.joints) == cell.robot.dof):
        return Preview(None, [], [], [], [], [], problem)
    times, joints, numbers = error.hit.way
    return Preview(None, *_samples(cell, moves, times, joints, numbers.astype(int).tolist()), [], problem)


def _samples(
    cell: Cell, moves: Sequence[Move], times: Floats, joints: Floats, numbers: list[int]
) -> tuple[list[float], list[list[float]], list[list[float]], list[int]]:
    tools = np.array([cell.tool(move.tool).pose[:, 3] for move in _with_tools(moves)])
    centers = tools[np.clip(numbers, 1, len(moves)) - 1]
    path = np.einsum("mij,mj->mi", cell.robot.fk(joints)[:, :3], centers) * MM_PER_M
    shown = joints_to_user(cell.robot, joints).round(4)
    return times.round(4).tolist(), shown.tolist(), path.round(3).tolist(), numbers


def _with_tools(moves: Sequence[Move]) -> list[Move]:
    """For each move, the one whose tool is drawn. One with no target has none, and the path must not jump there."""
    last, chosen = next((move for move in moves if move.has_target), moves[0]), []
    for move in moves:
        chosen.append(last := move if move.has_target else last)
    return chosen
