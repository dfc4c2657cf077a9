"""The IK method "analytic": the nearest closed-form solution of an arm that has a closed form."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arguments import checked_number
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.kernels.entry_point import entry_point
from motiond.models.kernels.indirect import address_of
from motiond.models.robot.kinematics import Flags
from motiond.models.robot.model import Robot, check_robot
from motiond.planners.ik.arm_sides import arm_sides
from motiond.planners.ik.checks import checked_input
from motiond.planners.ik.closed_form.branches import find_wrist_branches
from motiond.planners.ik.closed_form.kernels import UNREFINED, every_branch, nearest_branch, nearest_branches
from motiond.planners.ik.closed_form.one_joint import BRANCH_COLUMNS, BRANCHES
from motiond.planners.ik.closed_form.planar_branches import find_scara_branches, find_three_parallel_branches
from motiond.planners.ik.method import DONE, UNSOLVED, Method
from motiond.planners.ik.multistart import solve_by_multistart
from motiond.planners.ik.planar_arm import planar_arm_geometry
from motiond.planners.ik.problem import PROBLEM
from motiond.planners.ik.refine import refine_result
from motiond.planners.ik.result import fields_of, row_length
from motiond.planners.ik.seed_table import make_seed_table
from motiond.planners.ik.task import AXIS, MAX_TOLERANCE, MIN_TOLERANCE, POSE, POSITION, Tasks, make_task
from motiond.planners.ik.wrist_arm import wrist_arm_geometry

MAX_SOLUTIONS = 10_000  # that `all_solutions` lists; only joints of very many turns come near it
_MAX_SAME_BRANCH = 1e-3  # the sine of half a joint's difference, above which no tolerance makes two solutions one


class ClosedForm(Method):
    """Both modes give the solution of least travel. Damped least squares only helps at the edges of the workspace."""

    def __init__(self, robot: Robot, tasks: Tasks) -> None:
        tasks = tasks.copy()
        _add_closed_form(robot, tasks)
        super().__init__(tasks)
        task, self._dof = tasks[0], robot.dof
        _check_target(robot, task)
        self._near_miss = 0.01 * task["size"]  # beside a singularity, rounded constants can hide a solution
        self._seed_table = make_seed_table(tasks)
        example = np.eye(4), robot.home, np.zeros(row_length(robot.dof))
        nearest = entry_point(nearest_branch, tasks, *example)
        # Compile the rare ways too, so that no later pose waits for the compiler.
        entry_point(refine_result, tasks, *example)
        entry_point(solve_by_multistart, tasks, self._seed_table, *example)
        entry_point(every_branch, tasks, *example[:2], np.eye(4), np.zeros(BRANCHES, np.bool_))

        def solve(pose: Floats, q_now: Floats, row: Floats) -> int:
            status = nearest(tasks, pose, q_now, row)
            return status if status < UNSOLVED else self._finish(status, pose, q_now, row)

        self.solve = solve

    def solve_many(self, poses: Floats, starts: Floats, rows: Floats) -> None:
        statuses = np.empty(len(poses))
        nearest_branches(self.tasks, poses, starts, rows, statuses)
        for index in np.flatnonzero(statuses != DONE):
            self._finish(statuses[index], poses[index], starts[index], rows[index])

    def _finish(self, status: float, pose: Floats, q_now: Floats, row: Floats) -> int:
        """Refine what the closed form left open: to the solution of least travel, or else the closest miss."""
        if status == UNREFINED:
            refine_result(self.tasks, pose, q_now, row)
            return DONE
        rows, allowed = self.refined_branches(pose, q_now, toward_q_now=True)
        found = fields_of(rows)
        if not found["success"].any() and (found["position_error"][allowed] < self._near_miss).any():
            rows, allowed = np.vstack([rows, row]), np.append(allowed, True)
            solve_by_multistart(self.tasks, self._seed_table, pose, q_now, rows[-1])
            found = fields_of(rows)
        travel = np.square(found["q"] - q_now).sum(axis=1)
        miss = np.where(allowed, np.hypot(found["position_error"], found["orientation_error"]), np.inf)
        result = fields_of(row)
        evaluations = result["evaluations"] + found["evaluations"].sum()
        row[:] = rows[np.lexsort((travel, np.where(found["success"], -1.0, miss.round(9))))[0]]
        result["evaluations"], result["reaching"] = evaluations, np.bitwise_or.reduce(found["reaching"])
        return DONE

    def refined_branches(self, pose: Floats, q_now: Floats, toward_q_now: bool) -> tuple[Floats, Flags]:
        """A result row for each branch, and whether the branch is in an allowed configuration.

        With `toward_q_now`, joints go back to `q_now` where they can, which may lead onto a nearer branch.
        """
        branches, allowed = np.empty((BRANCHES, BRANCH_COLUMNS)), np.empty(BRANCHES, np.bool_)
        count = every_branch(self.tasks, pose, q_now, branches, allowed)
        rows = np.zeros((count, row_length(self._dof)))
        fields_of(rows)["q"] = branches[:count, : self._dof]
        for row, branch in zip(rows, branches, strict=False):
            refine_result(self.tasks, pose, q_now if toward_q_now else branch[: self._dof], row)
        return rows, allowed[:count]


def has_closed_form(robot: Robot) -> bool:
    return not isinstance(wrist_arm_geometry(robot), str) or planar_arm_geometry(robot) is not None


def _add_closed_form(robot: Robot, tasks: Tasks) -> None:
    """Write the robot's geometry into `tasks`, and the kernel that finds its branches."""
    if not isinstance(wrist_arm := wrist_arm_geometry(robot), str):
        tasks["wrist_arm"], find = wrist_arm, find_wrist_branches
    elif (planar_arm := planar_arm_geometry(robot)) is not None:
        tasks["planar_arm"], tasks["sides"] = planar_arm, arm_sides(robot)
        find = find_three_parallel_branches if robot.dof == 6 else find_scara_branches
    else:
        raise _unsupported(
            "needs a SCARA, or six axes with a spherical wrist, or six of which axes 2 to 4 are parallel and the last "
            f"two meet; {robot.name} is none of these: {wrist_arm}"
        )
    tasks["find_branches"] = address_of(find, tasks[0], np.zeros(1, PROBLEM)[0], True, np.eye(4))


def _check_target(robot: Robot, task: np.void) -> None:
    """A closed form leaves an orientation free by not moving the joint that only spins the tool."""
    if task["locked"].any():
        raise _unsupported("takes no locked joints")
    if task["target"] == POSITION and robot.dof == 6:
        raise _unsupported("takes a position alone only on a SCARA")
    flange, arm = robot.chain.frames[-1], task["planar_arm"]
    off_axis = np.abs(flange[:2, 3]).max() if robot.dof == 6 else abs(arm["hand"])
    tilt = np.abs(flange[:2, 2]).max() if task["target"] == AXIS else 0.0
    if task["target"] != POSE and max(off_axis, tilt) > 1e-3:
        raise _unsupported("leaves the spin free only if the tool's z axis is the axis of the last joint that turns")


def all_solutions(
    robot: Robot,
    pose: ArrayLike,
    q_now: ArrayLike | None = None,
    tolerance: float = 1e-10,
    angle_tolerance: float = 1e-10,
) -> Floats:
    """Return the joints (k, n) of every branch that reaches `pose` (4, 4), at every legal turn, nearest first.

    A continuous joint appears at its nearest turn only. Of the endless solutions at a singularity, those that leave
    the free joint at `q_now` are listed.
    """
    check_robot(robot)
    tolerance = checked_number("tolerance", tolerance, MIN_TOLERANCE, MAX_TOLERANCE)
    angle_tolerance = checked_number("angle_tolerance", angle_tolerance, MIN_TOLERANCE, MAX_TOLERANCE)
    method = ClosedForm(robot, make_task(robot, tolerance=tolerance, angle_tolerance=angle_tolerance, nearest=False))
    (target,), (start,) = checked_input(robot, method.tasks, pose, q_now, many=False)
    found = fields_of(method.refined_branches(target, start, toward_q_now=False)[0])
    solutions, same_within = np.empty((0, robot.dof)), 1e-6 + min(10 * angle_tolerance, _MAX_SAME_BRANCH)
    for q in found["q"][found["success"]]:
        if not (np.abs(np.sin((solutions - q) / 2)).max(axis=1) < same_within).any():
            turns = itertools.product(*(_turns(robot, joint, value) for joint, value in enumerate(q)))
            solutions = np.vstack([solutions, *itertools.islice(turns, MAX_SOLUTIONS + 1)])
        if len(solutions) > MAX_SOLUTIONS:
            raise MotionError(
                ErrorCode.TOO_LARGE,
                f"the pose has over {MAX_SOLUTIONS} solutions; make joints of very many turns continuous",
            )
    return np.array(sorted(solutions, key=lambda q: math.dist(q, start))).reshape(-1, robot.dof)


def _turns(robot: Robot, joint: int, q: float) -> Floats:
    """`q` at every whole turn within the joint's range."""
    lower, upper = robot.lower[joint], robot.upper[joint]
    if robot.prismatic[joint] or math.isinf(lower):
        return np.array([q])
    first, last = math.ceil((lower - q) / math.tau - 1e-13), math.floor((upper - q) / math.tau + 1e-13)
    return np.clip(q + math.tau * np.arange(first, last + 1, dtype=np.float64), lower, upper)


def _unsupported(problem: str) -> MotionError:
    return MotionError(ErrorCode.UNSUPPORTED, f"the method 'analytic' {problem}; use 'rl-de'")
