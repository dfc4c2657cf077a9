"""Runs every kernel that a cell's jobs can need, so that none waits for the compiler."""

from contextlib import suppress

from motiond.daemon.cell import Cell
from motiond.daemon.compilation import compile_progress
from motiond.daemon.job import Job, Move
from motiond.daemon.planning import JobPlanner
from motiond.daemon.targets import Targets
from motiond.models.errors import MotionError
from motiond.models.units import joints_to_user, pose_to_user
from motiond.planners import pacing
from motiond.planners.trajectories import plan


def warm_up(cell: Cell, planner: JobPlanner) -> None:
    robot = cell.robot
    Targets(cell).solver(Move(pose=[0.0] * 6), 0)  # a policy or method that cannot work stops the start-up
    plan.warm_up()
    lower, upper = robot.lower.clip(robot.home - 1), robot.upper.clip(max=robot.home + 1)
    start, via, goal = (lower + share * (upper - lower) for share in (0.6, 0.62, 0.64))
    pose, near = (pose_to_user(robot.fk(joints)).tolist() for joints in (goal, via))
    moves = [
        Move(pose=pose),
        Move(pose=[1e6, 0.0, 0.0, 0.0, 0.0, 0.0]),
        Move(pose=pose, through=[near], speed=50.0),
        Move(joints=joints_to_user(robot, goal).tolist(), via=[joints_to_user(robot, via).tolist()]),
    ]
    for move in moves:
        with suppress(MotionError):  # refusals have kernels of their own
            planner.plan(Job([move]), start)


def compile_ahead(cell: Cell) -> None:
    """Fill the cache for both of the daemon's processes, showing progress."""
    with compile_progress():
        warm_up(cell, JobPlanner(cell))
        pacing.warm_up()
