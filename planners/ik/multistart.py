"""Damped least squares alone, from many starts: the quick way to a solution, which methods try or fall back on."""

import math

from motiond.models.arrays import Floats
from motiond.models.kernels.indirect import call_at
from motiond.models.kernels.jit import kernel
from motiond.models.kernels.stack import stack_record, stack_vectors
from motiond.models.kernels.vector import WIDTH, broadcast, insert_lane
from motiond.planners.ik.checks import well_formed
from motiond.planners.ik.descent import DAMPING, UNTIL_FIRST, descend, keep_best_lane, start_from_best
from motiond.planners.ik.method import DONE, MALFORMED, UNSOLVED
from motiond.planners.ik.problem import PROBLEM, draw_within_bounds, is_solved, report_best, set_up_problem
from motiond.planners.ik.refine import undo_needless_motion
from motiond.planners.ik.result import reset_result, result_in
from motiond.planners.ik.seed_table import look_up_seeds
from motiond.planners.ik.task import Tasks

_ROUNDS = 64  # of eight starts each


@kernel
def solve_by_multistart(tasks: Tasks, seed_table: Floats, pose: Floats, q_now: Floats, row: Floats) -> int:
    """Descend from `q_now` and seven seeds of the table, then from random joints, until one start converges."""
    task, problem = tasks[0], stack_record(PROBLEM)
    if not well_formed(task, pose, q_now):
        return MALFORMED
    reset_result(row)
    set_up_problem(task, problem, pose, q_now, math.inf)
    q, free = stack_vectors(task.dof), stack_vectors(task.dof)
    start_from_best(task, problem, q, free)
    look_up_seeds(task, problem, seed_table, q)
    for joint in range(task.dof):
        q[joint] = insert_lane(q[joint], 0, problem.best[joint])
    for _ in range(_ROUNDS):
        solved, cost = descend(task, problem, q, free, broadcast(DAMPING), UNTIL_FIRST)
        keep_best_lane(task, problem, q, solved, cost)
        if is_solved(problem):
            undo_needless_motion(task, problem, False)
            break
        for joint in range(task.dof):
            for lane in range(WIDTH):
                q[joint] = insert_lane(q[joint], lane, draw_within_bounds(problem, joint))
    return DONE if report_best(task, problem, pose, result_in(row)) else UNSOLVED


@kernel
def solve_many_by_multistart(
    solve_one: int, tasks: Tasks, seed_table: Floats, poses: Floats, starts: Floats, rows: Floats
) -> None:
    """`solve_one` is the address of `solve_by_multistart`. A copy of it in here could round differently."""
    for index in range(len(poses)):
        call_at(solve_one, (tasks, seed_table, poses[index], starts[index], rows[index]))
