"""One pose to solve: its goal, the bounds of the search, and the best answer so far.

The best answer is the solution of least joint travel or, while there is none, the closest miss.
"""

import math
from typing import Any

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import subkernel
from motiond.models.kernels.rng import uniform
from motiond.models.kernels.vector import WIDTH, broadcast, store
from motiond.models.robot.description import MAX_JOINTS
from motiond.planners.ik.result import PARTS_SHIFT, Result, verify_result
from motiond.planners.ik.sides import ANY_CONFIGURATION, configurations
from motiond.planners.ik.task import KEEP_CONFIGURATION, Task

Problem = Any  # a record of type PROBLEM

PROBLEM = np.dtype(
    [
        ("goal", np.float64, (3, 4)),
        ("lane_goals", np.float64, (12, WIDTH)),  # the entries of the goal that each lane of a descent heads for
        ("q_now", np.float64, MAX_JOINTS),
        ("lower", np.float64, MAX_JOINTS),  # the bounds of the search, within the joint limits
        ("upper", np.float64, MAX_JOINTS),
        ("allowed_configurations", np.int64),
        ("rng", np.uint64),
        ("evaluations", np.int64),
        ("candidate", np.float64, MAX_JOINTS),  # the joints that `keep_if_better` judges
        ("best", np.float64, MAX_JOINTS),
        ("squared_travel", np.float64),  # of `best` from `q_now`; infinite until there is a solution
        ("best_cost", np.float64),  # the pose error of `best`, in the measure of the method that found it
        ("reaching", np.int64),  # the configurations in which solutions were seen
    ],
    align=True,
)


@subkernel
def goal_entry(pose: Floats, row: int, column: int) -> float:
    """After a Newton step to the nearest rotation, so that a rounded matrix can still be met to 1e-10."""
    if column == 3:
        return float(pose[row, 3])
    cubed = 0.0
    for k in range(3):
        cubed += pose[row, k] * (
            pose[0, k] * pose[0, column] + pose[1, k] * pose[1, column] + pose[2, k] * pose[2, column]
        )
    return float(1.5 * pose[row, column] - 0.5 * cubed)


@subkernel
def set_up_problem(task: Task, problem: Problem, pose: Floats, q_now: Floats, window: float) -> None:
    """Set up the search for `pose` with no joint further than `window` [rad or m] from `q_now`."""
    for row in range(3):
        for column in range(4):
            problem.goal[row, column] = entry = goal_entry(pose, row, column)
            store(problem.lane_goals[:], 4 * row + column, 0, broadcast(entry))
    for joint in range(task.dof):
        lower, upper = task.lower[joint], task.upper[joint]
        clamped = min(max(q_now[joint], lower), upper)
        lower = max(lower, min(clamped - 0.5 * task.span[joint], upper - task.span[joint]))
        upper = min(upper, lower + task.span[joint])
        radius = 0.0 if task.locked[joint] else window
        problem.lower[joint], problem.upper[joint] = max(lower, clamped - radius), min(upper, clamped + radius)
        problem.q_now[joint], problem.best[joint] = q_now[joint], clamped
    problem.allowed_configurations = task.configuration
    if task.configuration == KEEP_CONFIGURATION:
        problem.allowed_configurations = configurations(task.chain, task.sides, q_now)
    problem.rng, problem.evaluations, problem.reaching = task.seed, 0, 0
    problem.squared_travel = problem.best_cost = math.inf


@subkernel
def is_solved(problem: Problem) -> bool:
    return bool(problem.squared_travel < math.inf)


@subkernel
def draw_uniform(problem: Problem) -> float:
    """The problem's next random number in [0, 1)."""
    problem.rng, draw = uniform(problem.rng)
    return draw


@subkernel
def draw_within_bounds(problem: Problem, joint: int) -> float:
    return float(problem.lower[joint] + draw_uniform(problem) * (problem.upper[joint] - problem.lower[joint]))


@subkernel
def in_allowed_configuration(task: Task, problem: Problem, is_solution: bool) -> bool:
    """Of the candidate. The configuration of a solution is noted in either case."""
    if problem.allowed_configurations == ANY_CONFIGURATION:
        return True
    mask = configurations(task.chain, task.sides, problem.candidate[: task.dof])
    if is_solution:
        problem.reaching |= mask
    return bool(mask & problem.allowed_configurations)


@subkernel
def keep_if_better(task: Task, problem: Problem, is_solution: bool, cost: float) -> None:
    """Make the candidate the best answer if it is a solution of less travel, or a closer miss while there is none."""
    squared_travel = math.inf
    if is_solution:
        squared_travel = 0.0
        for joint in range(task.dof):
            step = problem.candidate[joint] - problem.q_now[joint]
            squared_travel += step * step
    better = squared_travel < problem.squared_travel or (not is_solved(problem) and cost < problem.best_cost)
    if better and in_allowed_configuration(task, problem, is_solution):
        problem.squared_travel, problem.best_cost = squared_travel, cost
        for joint in range(task.dof):
            problem.best[joint] = problem.candidate[joint]


@subkernel
def report_best(task: Task, problem: Problem, pose: Floats, result: Result) -> bool:
    """Write the best answer into `result`, and return whether it is a verified solution."""
    for joint in range(task.dof):
        result.q[joint] = problem.candidate[joint] = problem.best[joint]
    success = verify_result(task, pose, result) and in_allowed_configuration(task, problem, True)
    result.success, result.evaluations = success, problem.evaluations + 1
    result.reaching = problem.reaching | task.sides.parts << PARTS_SHIFT
    return success
