"""The last refinement of an answer: the closest miss, the last digits, and leaving joints unmoved."""

import math

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.kernels.stack import stack_record, stack_vectors
from motiond.models.kernels.vector import WIDTH, VectorArray, broadcast, extract_lane, insert_lane
from motiond.planners.ik.descent import DAMPING, Schedule, descend, keep_best_lane, start_from_best
from motiond.planners.ik.problem import (
    PROBLEM,
    Problem,
    in_allowed_configuration,
    is_solved,
    report_best,
    set_up_problem,
)
from motiond.planners.ik.result import Result, result_in
from motiond.planners.ik.task import Task, Tasks

_MISS_ROUNDS = 40
_MISS_ROUND = Schedule(3, null_space_steps=0, until_first=False)
POLISH = Schedule(4, null_space_steps=1, until_first=False)
_WITH_JOINT_HELD = Schedule(6, null_space_steps=0, until_first=False)


@subkernel
def _minimise_miss(task: Task, problem: Problem) -> None:
    """Improve the closest miss. Each lane tries another damping, so the miss never grows and the step suits it."""
    q, free = stack_vectors(task.dof), stack_vectors(task.dof)
    damping = broadcast(0.0)
    for lane in range(WIDTH):
        damping = insert_lane(damping, lane, 0.002 * 8.0**lane)
    for _ in range(_MISS_ROUNDS):
        previous_cost = problem.best_cost
        start_from_best(task, problem, q, free)
        solved, cost = descend(task, problem, q, free, damping, _MISS_ROUND)
        keep_best_lane(task, problem, q, solved, cost)
        if is_solved(problem) or problem.best_cost > 0.999999 * previous_cost:
            break


@subkernel
def _joint_tolerance(task: Task) -> float:
    """How far [rad or m] joints may lie apart and yet meet the same pose within the tolerances."""
    return float(min(30.0 * max(task.tolerance, task.angle_tolerance), 1e-3))


@subkernel
def _keep_unless_further(task: Task, problem: Problem, q: VectorArray, lane: int) -> bool:
    """Make a solved lane the best solution, unless it travels further by more than the tolerance explains."""
    squared_travel = 0.0
    for joint in range(task.dof):
        problem.candidate[joint] = extract_lane(q[joint], lane)
        step = problem.candidate[joint] - problem.q_now[joint]
        squared_travel += step * step
    further = math.sqrt(squared_travel) > math.sqrt(problem.squared_travel) + _joint_tolerance(task)
    if further or not in_allowed_configuration(task, problem, True):
        return False
    problem.squared_travel = squared_travel
    for joint in range(task.dof):
        problem.best[joint] = problem.candidate[joint]
    return True


@subkernel
def _polish(task: Task, problem: Problem) -> None:
    """Take one more step, since the solution of least travel tends to lie at the very edge of the tolerance."""
    q, free = stack_vectors(task.dof), stack_vectors(task.dof)
    start_from_best(task, problem, q, free)
    solved, _ = descend(task, problem, q, free, broadcast(DAMPING), POLISH)
    if solved & 1:
        _keep_unless_further(task, problem, q, 0)


@subkernel
def undo_needless_motion(task: Task, problem: Problem, always: bool) -> None:
    """Put joints of the best solution back on `q_now`, exactly, as long as it stays a solution of no more travel.

    Each lane holds one more joint, the least moved first. Unless `always`, nothing is tried when no joint has moved
    only a little.
    """
    q, free = stack_vectors(task.dof), stack_vectors(task.dof)
    for _ in range(task.dof):
        tried = lanes_used = 0  # a bit for each joint that a lane holds, and the number of those lanes
        for lane in range(WIDTH):
            least_moved, shortest = -1, math.inf
            for joint in range(task.dof):
                start = problem.q_now[joint]
                moved, legal = abs(problem.best[joint] - start), task.lower[joint] <= start <= task.upper[joint]
                if 0.0 < moved < shortest and legal and not tried >> joint & 1:
                    least_moved, shortest = joint, moved
            if lane == 0:
                if least_moved < 0 or (shortest > 30.0 * _joint_tolerance(task) and not always):
                    return
                always = True
                for joint in range(task.dof):
                    q[joint] = broadcast(problem.best[joint])
                    free[joint] = broadcast(0.0 if problem.best[joint] == problem.q_now[joint] else 1.0)
            if least_moved >= 0:
                tried, lanes_used = tried | 1 << least_moved, lanes_used + 1
                q[least_moved] = insert_lane(q[least_moved], lane, problem.q_now[least_moved])
                free[least_moved] = insert_lane(free[least_moved], lane, 0.0)
        solved, _cost = descend(task, problem, q, free, broadcast(DAMPING), _WITH_JOINT_HELD)
        lane = 0
        while lane < lanes_used and not (solved >> lane & 1 and _keep_unless_further(task, problem, q, lane)):
            lane += 1
        if lane == lanes_used:
            return


@subkernel
def refine_and_report(task: Task, problem: Problem, pose: Floats, result: Result) -> bool:
    """Refine the best answer, then `report_best`."""
    if not is_solved(problem):
        _minimise_miss(task, problem)
    if is_solved(problem) and problem.squared_travel > 0.0:
        _polish(task, problem)
        undo_needless_motion(task, problem, task.nearest)
    return report_best(task, problem, pose, result)


@kernel
def refine_result(tasks: Tasks, pose: Floats, q_now: Floats, row: Floats) -> bool:
    """Refine the joints in a result: to a solution that moves no joint needlessly, or to a closest miss."""
    task, problem, result = tasks[0], stack_record(PROBLEM), result_in(row)
    set_up_problem(task, problem, pose, q_now, math.inf)
    problem.evaluations, problem.reaching = result.evaluations, result.reaching
    for joint in range(task.dof):
        problem.best[joint] = result.q[joint]
        if not problem.lower[joint] <= result.q[joint] <= problem.upper[joint]:
            problem.lower[joint], problem.upper[joint] = task.lower[joint], task.upper[joint]
    return refine_and_report(task, problem, pose, result)
