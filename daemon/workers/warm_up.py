"""Runs every kernel that a cell's jobs can need, so that none waits for the compiler."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.job import Job, Move
from motiond.daemon.jobs.planning import JobPlanner
from motiond.daemon.system.compilation import compile_progress, compiling_beside
from motiond.models.arrays import Floats
from motiond.models.controller import contour_error
from motiond.models.errors import MotionError
from motiond.models.geometry import segment
from motiond.models.robot.freedom import freedom_of
from motiond.models.robot.model import Robot
from motiond.models.trajectory import JointState
from motiond.models.units import joints_to_user, pose_to_user
from motiond.planners import moves as joint_moves
from motiond.planners.cartesian import quaternions, redundancy
from motiond.planners.cartesian.blending import blend_paths, straight_joint_path
from motiond.planners.cartesian.sections import BlendedPath, Section
from motiond.planners.compensation import filter_fit
from motiond.planners.ik import projection
from motiond.planners.ik.configuration import configuration_names
from motiond.planners.mobile.routes import planner as tracked_routes
from motiond.planners.polynomials.piecewise import columns_of
from motiond.planners.sequence.moves import PoseTarget
from motiond.planners.timing import speed_override, torque
from motiond.planners.timing.constraints import joint_limits
from motiond.planners.timing.path_timing import time_path
from motiond.planners.verifier import filter_deviation
from motiond.planners.verifier.targets import Target, verify_targets
from motiond.planners.verifier.tool_path import PathSection, verify_tool_path
from motiond.planners.whole_path import planner as whole_paths


def warm_up(cell: Cell, planner: JobPlanner) -> None:
    robot = cell.robot
    # A policy or method that cannot work stops the start-up here.
    solver = planner.solvers.solver(PoseTarget(np.eye(4)), cell.tool(None), seed=0)
    lower, upper = robot.lower.clip(robot.home - 1), robot.upper.clip(max=robot.home + 1)
    start, via, goal = (lower + share * (upper - lower) for share in (0.6, 0.62, 0.64))
    with compiling_beside(*_warm_ups_for_any_process(cell)):
        solver.solve(robot.fk(goal), start)
        cell.collisions.warm_up()
        for zone in cell.collisions.scene.passable:
            cell.collisions.zone_alone(zone.name).warm_up()
        _warm_up_paths(robot, start, goal)
        if robot.dynamics.known:
            torque.warm_up(robot)
        if robot.dof < 6:  # a tool that stands off the last axis can give such an arm configurations
            for name in cell.file.tools:
                configuration_names(cell.tip(name), start[None])
        if cell.driver.smoothing():
            filter_deviation.warm_up(robot)
    pose = pose_to_user(robot.fk(goal)).tolist()
    moves = [
        Move(pose=pose),
        Move(pose=pose, path="free"),
        Move(pose=[1e6, 0.0, 0.0, 0.0, 0.0, 0.0]),
        Move(pose=pose, path="line", speed=50.0),
        Move(joints=joints_to_user(robot, goal).tolist(), via=[joints_to_user(robot, via).tolist()]),
    ]
    for move in moves:
        with suppress(MotionError):  # refusals have kernels of their own
            planner.plan(Job([move]), JointState.at_rest(start))


def _warm_ups_for_any_process(cell: Cell) -> Iterator[Callable[[], None]]:
    """These need no cell, so a second process can share their compilation."""
    yield from (joint_moves.warm_up_imgjo, joint_moves.warm_up_routes, joint_moves.warm_up_ga_cubic)
    if cell.robot.tracks:
        yield tracked_routes.warm_up
    if cell.driver.smoothing():
        yield filter_fit.warm_up


def _warm_up_paths(robot: Robot, start: Floats, goal: Floats) -> None:
    """A tool path gets to these kernels only if the robot can follow it."""
    freedom = freedom_of(robot)
    if not freedom.rounds:
        whole_paths.warm_up(robot)
    elif freedom.spare:
        redundancy.warm_up(robot)
    if not freedom.plain:
        projection.warm_up(robot)
        robot.jacobian(start)
    path = straight_joint_path(robot, start, goal)
    blend_paths(2 * [BlendedPath(path, [Section(1, path.duration, 0.0, path.duration, blend_radius=1.0)])])
    quaternions.from_matrices(np.eye(3)[None])
    motion = columns_of(time_path(path, joint_limits(robot.limits)), slice(robot.dof))
    verify_tool_path(robot, motion, [PathSection("its start", 0.0, 0.0, robot.fk([start]))], 1.0)
    verify_targets(robot, motion, [Target("a move", robot, motion.duration, vias=np.array([start]))])
    configuration_names(robot, start[None])


def compile_ahead(cell: Cell) -> None:
    """Fill the cache for both of the daemon's processes, showing progress."""
    with compile_progress():
        warm_up(cell, JobPlanner(cell))
        speed_override.warm_up()
        segment.warm_up()
        if cell.driver.accuracy(cell.robot):
            contour_error.warm_up(cell.robot)
