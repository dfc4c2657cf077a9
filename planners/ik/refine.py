"""The uses of damped least squares: restarts, following a path, the closest miss, and leaving joints unmoved."""

import math

from motiond.models.arrays import Floats
from motiond.models.jit import kernel, subkernel
from motiond.planners.ik.chance import uniform
from motiond.planners.ik.descent import DAMPING, MAX_STEPS, descend, offer_lanes
from motiond.planners.ik.lanes import WIDTH, Buffer, lane, spread, stack_lanes, stack_record, with_lane
from motiond.planners.ik.problem import PROBLEM, Problem, allowed, pose_problem, report
from motiond.planners.ik.task import EVALUATIONS, REACHING, Q, Task, Tasks

SLIDES = 20  # each halves what is left of the way to the least travel
_MISS_STEPS = 40


@subkernel
def spread_best(task: Task, problem: Problem, q: Buffer, free: Buffer) -> None:
    """Put the best answer in every lane of `q`, and free each joint that has room to move."""
    for joint in range(task.dof):
        q[joint] = spread(problem.best[joint])
        free[joint] = spread(1.0 if problem.low[joint] < problem.high[joint] else 0.0)


@subkernel
def restart(task: Task, problem: Problem, rounds: int) -> None:
    """Descend from the best answer and from random starts, eight at a time, until one arrives."""
    q, free = stack_lanes(task.dof), stack_lanes(task.dof)
    spread_best(task, problem, q, free)
    random = problem.random
    for attempt in range(rounds):
        for joint in range(task.dof):
            for index in range(0 if attempt else 1, WIDTH):
                random, draw = uniform(random)
                q[joint] = with_lane(
                    q[joint], index, problem.low[joint] + draw * (problem.high[joint] - problem.low[joint])
                )
        solved, miss = descend(task, problem, q, free, spread(DAMPING), MAX_STEPS, 0, True)
        offer_lanes(task, problem, q, solved, miss)
        if problem.travel < math.inf:
            break
    problem.random = random


@subkernel
def close_in(task: Task, problem: Problem) -> None:
    """Improve the closest miss. Each lane tries another damping, so the miss never grows and the step suits it."""
    q, free = stack_lanes(task.dof), stack_lanes(task.dof)
    damping = spread(0.0)
    for index in range(WIDTH):
        damping = with_lane(damping, index, 0.002 * 8.0**index)
    for _ in range(_MISS_STEPS):
        before = problem.miss
        spread_best(task, problem, q, free)
        solved, miss = descend(task, problem, q, free, damping, 3, 0, False)
        offer_lanes(task, problem, q, solved, miss)
        if problem.travel < math.inf or problem.miss > 0.999999 * before:
            break


@subkernel
def settle(task: Task, problem: Problem, always: bool) -> None:
    """Put joints of the best solution back on their start, exactly, as long as it stays a solution no further away.

    Each lane holds one more joint. Unless `always`, nothing is tried when no joint has moved only a little.
    """
    q, free = stack_lanes(task.dof), stack_lanes(task.dof)
    noise = min(30.0 * max(task.tolerance, task.angle_tolerance), 1e-3)
    for _ in range(task.dof):
        tried = 0  # a bit for each joint that a lane holds
        for index in range(WIDTH):
            chosen, shortest = -1, math.inf
            for joint in range(task.dof):
                start = problem.start[joint]
                moved = abs(problem.best[joint] - start)
                if (
                    0.0 < moved < shortest
                    and not tried >> joint & 1
                    and task.lower[joint] <= start <= task.upper[joint]
                ):
                    chosen, shortest = joint, moved
            if index == 0:
                if chosen < 0 or (shortest > 30.0 * noise and not always):
                    return
                always = True
                for joint in range(task.dof):
                    q[joint] = spread(problem.best[joint])
                    free[joint] = spread(0.0 if problem.best[joint] == problem.start[joint] else 1.0)
            if chosen >= 0:
                tried |= 1 << chosen
                q[chosen] = with_lane(q[chosen], index, problem.start[chosen])
                free[chosen] = with_lane(free[chosen], index, 0.0)
        solved, _miss = descend(task, problem, q, free, spread(DAMPING), 6, 0, False)
        longest = (math.sqrt(problem.travel) + noise) ** 2
        improved = False
        for index in range(WIDTH):
            travel, held = 0.0, False
            for joint in range(task.dof):
                value, start = lane(q[joint], index), problem.start[joint]
                problem.candidate[joint] = value
                travel += (value - start) * (value - start)
                held |= value == start and problem.best[joint] != start
            if solved >> index & 1 and held and travel <= longest and allowed(task, problem, True):
                for joint in range(task.dof):
                    problem.best[joint] = problem.candidate[joint]
                problem.travel, improved = travel, True
                break
        if not improved:
            return


@subkernel
def conclude(task: Task, problem: Problem, pose: Floats, row: Floats) -> bool:
    """Give the best answer its last polish, and report it."""
    if problem.travel == math.inf:
        close_in(task, problem)
    if problem.travel < math.inf:
        settle(task, problem, task.nearest)
    return report(task, problem, pose, row)


@kernel
def polish_row(tasks: Tasks, pose: Floats, q_now: Floats, row: Floats) -> bool:
    """Refine the joints in another method's result: to a solution that moves no joint needlessly, or a closest miss."""
    task, problem = tasks[0], stack_record(PROBLEM)
    pose_problem(task, problem, pose, q_now, math.inf)
    problem.evaluations, problem.reaching = int(row[EVALUATIONS]), int(row[REACHING])
    for joint in range(task.dof):
        problem.best[joint] = row[Q + joint]
        if not problem.low[joint] <= row[Q + joint] <= problem.high[joint]:
            problem.low[joint], problem.high[joint] = task.lower[joint], task.upper[joint]
    return conclude(task, problem, pose, row)
