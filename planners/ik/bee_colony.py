"""The IK method "bee-colony": the multi-strategy greedy bee colony of Ren and Jia.

docs/methods/ik-methods.md says what is ours.

Each iteration ranks the bees by their cost f, and the fittest lead. Every bee follows a leader, builds three candidates
and keeps the best of them and itself. A bee that has failed too often becomes a scout, and starts afresh.
"""

import functools
import math
from typing import Any

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.kernels.entry_point import entry_point
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.kernels.stack import stack_array, stack_record, stack_vectors
from motiond.models.kernels.vector import WIDTH, broadcast, extract_lane, insert_lane
from motiond.models.robot.description import MAX_JOINTS
from motiond.models.robot.kinematics import BODY_POSES
from motiond.models.robot.model import Robot
from motiond.planners.ik.batch_fk import batch_pose_error
from motiond.planners.ik.checks import well_formed
from motiond.planners.ik.continuity import search_window
from motiond.planners.ik.descent import (
    DAMPING,
    TOWARD_LEAST_TRAVEL,
    UNTIL_ALL,
    UNTIL_FIRST,
    descend,
    keep_best_lane,
    start_from_best,
)
from motiond.planners.ik.method import DONE, MALFORMED, NO_POSE, Method
from motiond.planners.ik.problem import (
    PROBLEM,
    Problem,
    draw_uniform,
    draw_within_bounds,
    is_solved,
    keep_if_better,
    report_best,
    set_up_problem,
)
from motiond.planners.ik.refine import refine_and_report
from motiond.planners.ik.result import fields_of, reset_result, result_in, row_length
from motiond.planners.ik.task import Task, Tasks

BEES, LEADERS, LIMIT = 50, 10, 7  # the paper's N, NB and limit
ITERATIONS, COLONIES = 200, 16  # without refinement: a colony's life, and how many are tried

# With refinement a colony only has to find basins, so more and shorter ones do better.
REFINED_ITERATIONS, REFINED_COLONIES, NEAREST_COLONIES = 2, 64, 6

# One bee's candidates take the places after the colony's.
_SWARM_MOVE, _DE_BEST_1, _DE_BEST_2, _PLACES = range(BEES, BEES + 4)

_Colony = Any  # a record of type _COLONY
_COLONY = np.dtype(
    [
        ("q", np.float64, (_PLACES, MAX_JOINTS)),
        ("cost", np.float64, _PLACES),  # the paper's f: mm plus degrees
        ("solves", np.uint8, _PLACES),  # whether the bee is within the tolerances
        ("failures", np.int64, _PLACES),  # searches since it last improved
        ("ranking", np.int64, BEES),  # the bees, fittest first
        ("leader_probability", np.float64, LEADERS),
    ],
    align=True,
)


@subkernel
def _evaluate(task: Task, problem: Problem, colony: _Colony, first: int, count: int) -> None:
    """Give up to eight new bees their cost."""
    q, bodies = stack_vectors(task.dof), stack_array(broadcast(0.0), BODY_POSES)
    for joint in range(task.dof):
        values = broadcast(0.0)
        for lane in range(count):
            values = insert_lane(values, lane, colony.q[first + lane, joint])
        q[joint] = values
    squared_distance, squared_chord = batch_pose_error(task, problem, q, bodies, stack_vectors(6))
    problem.evaluations -= WIDTH - count
    for lane in range(count):
        distance = math.sqrt(extract_lane(squared_distance, lane))
        angle = 2.0 * math.asin(min(0.5 * math.sqrt(extract_lane(squared_chord, lane)), 1.0))
        colony.cost[first + lane] = 1000.0 * distance + math.degrees(angle)
        colony.solves[first + lane] = max(distance / task.tolerance, angle / task.angle_tolerance) < 0.98
        colony.failures[first + lane] = 0


@subkernel
def _draw_bees(task: Task, problem: Problem, colony: _Colony, first: int, count: int) -> None:
    """Put up to eight bees anywhere within the bounds."""
    for bee in range(first, first + count):
        for joint in range(task.dof):
            colony.q[bee, joint] = draw_within_bounds(problem, joint)
    _evaluate(task, problem, colony, first, count)


@subkernel
def _rank(colony: _Colony) -> None:
    ranking = colony.ranking
    for bee in range(BEES):
        rank = bee
        while rank and colony.cost[ranking[rank - 1]] > colony.cost[bee]:
            ranking[rank] = ranking[rank - 1]
            rank -= 1
        ranking[rank] = bee


@subkernel
def _weigh_leaders(colony: _Colony) -> None:
    """Half the probability is shared equally, and half by how far a leader's nectar 1 / (1 + f) is above the last."""
    probability = colony.leader_probability
    total, least_nectar = 0.0, 1.0 / (1.0 + colony.cost[colony.ranking[LEADERS - 1]])
    for rank in range(LEADERS):
        probability[rank] = 1.0 / (1.0 + colony.cost[colony.ranking[rank]]) - least_nectar
        total += probability[rank]
    for rank in range(LEADERS):
        probability[rank] = 0.5 / LEADERS + 0.5 * (probability[rank] / total if total > 0.0 else 1.0 / LEADERS)


@subkernel
def _choose_leader(problem: Problem, colony: _Colony) -> int:
    """By roulette."""
    left, rank = draw_uniform(problem) - colony.leader_probability[0], 0
    while left >= 0.0 and rank < LEADERS - 1:
        rank += 1
        left -= colony.leader_probability[rank]
    return int(colony.ranking[rank])


@subkernel
def _draw_bee_except(problem: Problem, a: int, b: int, c: int) -> int:
    while True:
        bee = int(draw_uniform(problem) * BEES)
        if bee != a and bee != b and bee != c:
            return bee


@subkernel
def _greedy_search(task: Task, problem: Problem, colony: _Colony, bee: int, leader: int, best: int) -> None:
    """Build the bee's three candidates, and let it move to the best if that is better than where it is."""
    q = colony.q
    a = _draw_bee_except(problem, bee, bee, bee)
    b = _draw_bee_except(problem, a, a, a)
    m = _draw_bee_except(problem, a, b, b)
    n = _draw_bee_except(problem, a, b, m)
    for joint in range(task.dof):
        x, x_leader, x_best = q[bee, joint], q[leader, joint], q[best, joint]
        q[_SWARM_MOVE, joint] = (
            x + 2.0 * draw_uniform(problem) * (x_leader - x) + 2.0 * draw_uniform(problem) * (x_best - x)
        )
        q[_DE_BEST_1, joint] = x_best + 0.5 * (q[a, joint] - q[b, joint])
        q[_DE_BEST_2, joint] = q[_DE_BEST_1, joint] + 0.5 * (q[m, joint] - q[n, joint])
        for candidate in range(BEES, _PLACES):
            if not problem.lower[joint] <= q[candidate, joint] <= problem.upper[joint]:
                q[candidate, joint] = draw_within_bounds(problem, joint)
    _evaluate(task, problem, colony, BEES, _PLACES - BEES)
    colony.failures[bee] += 1
    for candidate in range(BEES, _PLACES):
        if colony.cost[candidate] < colony.cost[bee]:
            for joint in range(task.dof):
                q[bee, joint] = q[candidate, joint]
            colony.cost[bee], colony.solves[bee] = colony.cost[candidate], colony.solves[candidate]
            colony.failures[bee] = 0


@subkernel
def _iterate(task: Task, problem: Problem, colony: _Colony) -> None:
    """Move every bee of a ranked colony, send out the scouts, and rank it again."""
    _weigh_leaders(colony)
    best = colony.ranking[0]
    for rank in range(BEES):
        bee = colony.ranking[rank]
        _greedy_search(task, problem, colony, bee, bee if rank < LEADERS else _choose_leader(problem, colony), best)
        if colony.cost[bee] < colony.cost[best]:
            best = bee
    for scout in range(BEES):
        if scout != best and colony.failures[scout] > LIMIT:
            _draw_bees(task, problem, colony, scout, 1)
    _rank(colony)


@subkernel
def _refine_leaders(task: Task, problem: Problem, colony: _Colony) -> None:
    """Descend from the best answer so far, at first `q_now`, and from the fittest bees."""
    q, free = stack_vectors(task.dof), stack_vectors(task.dof)
    start_from_best(task, problem, q, free)
    for lane in range(1, WIDTH):
        for joint in range(task.dof):
            q[joint] = insert_lane(q[joint], lane, colony.q[colony.ranking[lane - 1], joint])
    solved, cost = descend(task, problem, q, free, broadcast(DAMPING), UNTIL_ALL if task.nearest else UNTIL_FIRST)
    keep_best_lane(task, problem, q, solved, cost)
    if task.nearest:
        solved, cost = descend(task, problem, q, free, broadcast(DAMPING), TOWARD_LEAST_TRAVEL)
        keep_best_lane(task, problem, q, solved, cost)


@kernel
def _solve(tasks: Tasks, previous_pose: Floats, pose: Floats, q_now: Floats, row: Floats) -> int:
    """`previous_pose` is that of a path, which bounds how far the joints may move, or else NO_POSE."""
    task, problem, colony, result = tasks[0], stack_record(PROBLEM), stack_record(_COLONY), result_in(row)
    if not well_formed(task, pose, q_now):
        return MALFORMED
    reset_result(row)
    set_up_problem(task, problem, pose, q_now, search_window(task, previous_pose, pose))
    if report_best(task, problem, pose, result):
        return DONE
    min_colonies = NEAREST_COLONIES if task.refine and task.nearest and not len(previous_pose) else 1
    for colonies in range(1, 1 + (REFINED_COLONIES if task.refine else COLONIES)):
        for first in range(0, BEES, WIDTH):
            _draw_bees(task, problem, colony, first, min(WIDTH, BEES - first))
        _rank(colony)
        for _ in range(REFINED_ITERATIONS if task.refine else ITERATIONS):
            _iterate(task, problem, colony)
            result.generations += 1
            if colony.solves[colony.ranking[0]]:
                break
        if task.refine:
            _refine_leaders(task, problem, colony)
        else:
            best = colony.ranking[0]
            for joint in range(task.dof):
                problem.candidate[joint] = colony.q[best, joint]
            keep_if_better(task, problem, bool(colony.solves[best]), colony.cost[best])
        if is_solved(problem) and colonies >= min_colonies:
            break
    if task.refine:
        refine_and_report(task, problem, pose, result)
    else:
        report_best(task, problem, pose, result)
    return DONE


class BeeColony(Method):
    def __init__(self, robot: Robot, tasks: Tasks) -> None:
        super().__init__(tasks)
        solve = entry_point(_solve, tasks, NO_POSE, np.eye(4), robot.home, np.zeros(row_length(robot.dof)))
        self.solve = functools.partial(solve, tasks, NO_POSE)

    def solve_path(self, poses: Floats, q_now: Floats, rows: Floats) -> None:
        results = fields_of(rows)
        self.solve(poses[0], q_now, rows[0])
        for index in range(1, len(poses)):
            if results["success"][index - 1]:
                _solve(self.tasks, poses[index - 1], poses[index], results["q"][index - 1], rows[index])
