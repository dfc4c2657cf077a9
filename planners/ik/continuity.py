"""Paths: what it means for a point to continue from the one before, and following them by descent."""

import math

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.kernels.stack import stack_record, stack_vectors
from motiond.models.kernels.vector import WIDTH, broadcast, extract_lane, insert_lane
from motiond.models.robot.kinematics import pose_error
from motiond.planners.ik.descent import DAMPING, UNTIL_FIRST, Schedule, descend, keep_best_lane, start_from_best
from motiond.planners.ik.problem import PROBLEM, Problem, goal_entry, report_best, set_up_problem
from motiond.planners.ik.refine import POLISH, refine_and_report, undo_needless_motion
from motiond.planners.ik.result import reset_result, result_in, verify_result
from motiond.planners.ik.sides import ANY_CONFIGURATION
from motiond.planners.ik.task import KEEP_CONFIGURATION, POSE, POSITION, Task, Tasks, negligible_step

# Another branch is half a turn away in some joint, while a pass close to a singularity can take up to a quarter.
_BRANCH_JUMP = 0.5 * math.pi
_LANES_WINDOW = 1.0  # of `search_window`, within which the points of one descent lie
_LANE_STEP = 0.1  # rad or m from one of those points to the next
_IN_LANES = Schedule(8, null_space_steps=0, until_first=False)


@subkernel
def search_window(task: Task, previous_pose: Floats, pose: Floats) -> float:
    """How far [rad or m] a joint may plausibly move between two poses, away from singularities.

    Without a previous pose, which is an empty array, there is no limit.
    """
    if len(previous_pose) == 0:
        return math.inf
    distance, angle = pose_error(pose, previous_pose)
    if task.target == POSITION:
        angle = 0.0
    elif task.target != POSE:
        tilt = 0.0
        for row in range(3):
            tilt += abs(pose[row, 2] - previous_pose[row, 2])
        angle = min(angle, tilt)
    return min(0.2 + 10.0 * distance / task.size + 4.0 * angle, 3.0)


@kernel
def follow_by_descent(tasks: Tasks, poses: Floats, rows: Floats, first: int) -> int:
    """Solve the points of a path from `first` on, each from the one before; return the index at which that fails."""
    task, problem, index = tasks[0], stack_record(PROBLEM), first
    has_isolated_solutions = task.target == POSE and task.dof <= 6
    while index < len(poses):
        solved = _follow_in_lanes(task, problem, poses, rows, index) if has_isolated_solutions else 0
        if not (solved or _follow_one(task, problem, poses, rows, index)):
            return index
        index += max(solved, 1)
    return len(poses)


@subkernel
def _set_up_point(task: Task, problem: Problem, poses: Floats, rows: Floats, index: int, window: float) -> None:
    reset_result(rows[index])
    set_up_problem(task, problem, poses[index], result_in(rows[index - 1]).q[: task.dof], window)
    if task.configuration == KEEP_CONFIGURATION:  # what continues without a jump is the present branch
        problem.allowed_configurations = ANY_CONFIGURATION


@subkernel
def _follow_one(task: Task, problem: Problem, poses: Floats, rows: Floats, index: int) -> bool:
    """Each lane tries another damping."""
    q, free, damping = stack_vectors(task.dof), stack_vectors(task.dof), broadcast(0.0)
    for lane in range(WIDTH):
        damping = insert_lane(damping, lane, DAMPING * 4.0**lane)
    window = max(search_window(task, poses[index - 1], poses[index]), _BRANCH_JUMP)
    _set_up_point(task, problem, poses, rows, index, window)
    start_from_best(task, problem, q, free)
    solved, cost = descend(task, problem, q, free, damping, UNTIL_FIRST)
    keep_best_lane(task, problem, q, solved, cost)
    return refine_and_report(task, problem, poses[index], result_in(rows[index]))


@subkernel
def _follow_in_lanes(task: Task, problem: Problem, poses: Floats, rows: Floats, first: int) -> int:
    """Give each lane one of the next points, if they lie close together; return how many that solves in a row.

    A lane counts only if its joints are close to those of the point before, so that it is on the same branch.
    """
    count = min(WIDTH, len(poses) - first)
    while count > 1 and search_window(task, poses[first - 1], poses[first + count - 1]) > _LANES_WINDOW:
        count //= 2
    if count < 2:
        return 0
    q, free = stack_vectors(task.dof), stack_vectors(task.dof)
    _set_up_point(task, problem, poses, rows, first, _BRANCH_JUMP)
    for lane in range(1, count):
        for entry in range(12):
            problem.lane_goals[entry, lane] = goal_entry(poses[first + lane], entry // 4, entry % 4)
    start_from_best(task, problem, q, free)
    descend(task, problem, q, free, broadcast(DAMPING), _IN_LANES)
    solved, _ = descend(task, problem, q, free, broadcast(DAMPING), POLISH)
    evaluations, negligible = problem.evaluations // count, negligible_step(task)
    for lane in range(count):
        _set_up_point(task, problem, poses, rows, first + lane, _BRANCH_JUMP)
        problem.evaluations, problem.squared_travel = evaluations, 0.0
        for joint in range(task.dof):
            reached = extract_lane(q[joint], lane)
            if abs(reached - problem.best[joint]) > negligible:
                problem.best[joint] = reached
            problem.squared_travel += (problem.best[joint] - problem.q_now[joint]) ** 2
        if not (solved >> lane & 1 and problem.squared_travel < _LANE_STEP**2):
            return lane
        undo_needless_motion(task, problem, False)
        if not report_best(task, problem, poses[first + lane], result_in(rows[first + lane])):
            return lane
    return count


@kernel
def end_at_first_break(tasks: Tasks, poses: Floats, rows: Floats) -> None:
    """Fail a path from its first point that failed or jumped. From there on the joints stay where they were."""
    task = tasks[0]
    broken = False
    for index in range(1, len(poses)):
        result, previous = result_in(rows[index]), result_in(rows[index - 1])
        if not previous.success:
            reset_result(rows[index])
            broken = True
        elif result.success:
            furthest = max(search_window(task, poses[index - 1], poses[index]), _BRANCH_JUMP) + 1e-9
            for joint in range(task.dof):
                broken |= abs(result.q[joint] - previous.q[joint]) > furthest
        if broken:
            for joint in range(task.dof):
                result.q[joint] = previous.q[joint]
            verify_result(task, poses[index], result)
            result.success = False
