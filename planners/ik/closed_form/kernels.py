"""From the branches of any closed form to a verified result."""

import math

from motiond.models.arrays import Floats
from motiond.models.kernels.indirect import call_at
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.kernels.stack import stack_floats, stack_record
from motiond.models.robot.kinematics import Flags, forward_kinematics
from motiond.planners.ik.checks import well_formed
from motiond.planners.ik.closed_form.one_joint import BRANCH_COLUMNS, BRANCHES, MASK, rotate_back
from motiond.planners.ik.method import DONE, MALFORMED, UNSOLVED
from motiond.planners.ik.problem import PROBLEM, Problem, report_best, set_up_problem
from motiond.planners.ik.result import RESULT, reset_result, result_in, verify_result
from motiond.planners.ik.task import Task, Tasks, negligible_step
from motiond.planners.ik.wrist_arm import rotate

UNREFINED = UNSOLVED + 1  # a further status: solved, but a joint moves so little that it may not have to
_CORRECTIONS = 8


@subkernel
def _aim_past(task: Task, problem: Problem, pose: Floats, q: Floats) -> None:
    """Rounded constants leave the tool a little off at `q`: move the goal as far to the other side."""
    reached, goal = stack_floats(3, 4), problem.goal
    forward_kinematics(task.chain, q, reached)
    for axis in range(3):
        goal[axis, 3] += pose[axis, 3] - reached[axis, 3]
        if task.planar_arm.size > 0.0 and task.dof == 6:  # the other closed forms meet the orientation exactly
            column = rotate_back(reached, (goal[0, axis], goal[1, axis], goal[2, axis]))
            goal[0, axis], goal[1, axis], goal[2, axis] = rotate(pose, column)


@kernel
def nearest_branch(tasks: Tasks, pose: Floats, q_now: Floats, row: Floats) -> int:
    """Write the solution of least travel into `row`, and return a status."""
    task, problem, result = tasks[0], stack_record(PROBLEM), result_in(row)
    if not well_formed(task, pose, q_now):
        return MALFORMED
    reset_result(row)
    set_up_problem(task, problem, pose, q_now, math.inf)
    branches = stack_floats(BRANCHES, BRANCH_COLUMNS)
    rounding, suspect = negligible_step(task), 1e3 * task.angle_tolerance
    status = UNSOLVED
    for _ in range(_CORRECTIONS):
        count = call_at(task.find_branches, (task, problem, True, branches))
        if count == 0:
            break
        shortest = math.inf
        for joint in range(task.dof):
            step = abs(branches[count - 1, joint] - problem.best[joint])
            result.q[joint] = branches[count - 1, joint] if step > rounding else problem.best[joint]
            if step > rounding:
                shortest = min(shortest, step)
        result.evaluations += 1
        if verify_result(task, pose, result):
            if shortest >= suspect:
                return DONE
            status = UNREFINED
            break
        _aim_past(task, problem, pose, result.q[:])
    unmoved = stack_record(RESULT)  # the robot may be at the pose already
    if not report_best(task, problem, pose, unmoved):
        return status
    result.success = True
    result.position_error, result.orientation_error = unmoved.position_error, unmoved.orientation_error
    for joint in range(task.dof):
        result.q[joint] = unmoved.q[joint]
    return DONE


@kernel
def every_branch(tasks: Tasks, pose: Floats, q_now: Floats, branches: Floats, allowed: Flags) -> int:
    """Write all branches and whether each is in an allowed configuration, and return their number."""
    task, problem = tasks[0], stack_record(PROBLEM)
    set_up_problem(task, problem, pose, q_now, math.inf)
    count = call_at(task.find_branches, (task, problem, False, branches))
    for index in range(count):
        allowed[index] = int(branches[index, MASK]) & problem.allowed_configurations != 0
    return int(count)


@kernel
def nearest_branches(tasks: Tasks, poses: Floats, starts: Floats, rows: Floats, statuses: Floats) -> None:
    for index in range(len(poses)):
        statuses[index] = nearest_branch(tasks, poses[index], starts[index], rows[index])
