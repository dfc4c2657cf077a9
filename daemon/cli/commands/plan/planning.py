"""Plan the input as the daemon would, and write the result."""

import argparse
import sys

import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.cli.commands.plan.motion_input import chosen_parts, read_job_and_start
from motiond.daemon.cli.commands.plan.output import WRITERS, Planned
from motiond.daemon.cli.options import chosen_cell, chosen_format
from motiond.daemon.cli.output_file import writing_to
from motiond.daemon.graphics.fronts import front_with
from motiond.daemon.jobs.job import Job, Move, is_job_file
from motiond.daemon.jobs.planning import JobPlanner
from motiond.daemon.status.demand import demand_view
from motiond.daemon.system.compilation import compile_progress
from motiond.daemon.system.progress import progress
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.trajectory import JointState, Trajectory
from motiond.models.units import joints_from_user
from motiond.planners import Front, plan_move, verify


def plan_and_print(args: argparse.Namespace) -> int:
    output, kind = args.output, chosen_format(args, WRITERS)
    if kind == "html" and not output and sys.stdout.isatty():
        raise _invalid("a plot is a page of 5 MB; name a file for it, as in --output plan.html")
    if args.front and kind == "csv":
        raise _invalid("the CSV holds setpoints only; ask for --front with a table, JSON or a plot")
    cell = chosen_cell(args)
    with progress("Planning"), compile_progress():
        job, start = read_job_and_start(args, cell)
        if args.unbounded and (not args.input or is_job_file(args.input) or job.moves[0].follows_tool_path):
            raise _invalid("a job always stays near its waypoints; --unbounded goes with a CSV of joints")
        start = cell.robot.home if start is None else start
        planned = _planned(cell, job, start, args, with_front=args.front or kind == "html")
    with writing_to(output) as file:
        WRITERS[kind](file, planned)
    if output and kind != "table":
        WRITERS["table"](sys.stdout, planned._replace(front=None))
        print(f"\nWrote {output}")
    return 0


def _planned(cell: Cell, job: Job, start: Floats, args: argparse.Namespace, with_front: bool) -> Planned:
    robot, defaults = cell.robot, cell.file.planning
    seed = defaults.seed if job.seed is None else job.seed
    carried = chosen_parts(args, cell)
    if args.unbounded:
        loaded = cell.loads.loaded(frozenset(), carried)
        limits, payload = (loaded.limits, loaded.payload) if loaded else (None, None)
        points = _waypoints(cell, job.moves[0], start, joints_from_user(robot, job.moves[0].joints or []))
        prefer = job.prefer or defaults.prefer
        trajectory = plan_move(
            robot, points, limits, job.joint_method, prefer, seed, duration=job.duration, bounded=False, payload=payload
        )
        notes = ["unbounded: the daemon would not run this curve, and only the joints' own limits were checked"]
        turn, demand = None, loaded.demand(trajectory) if loaded else None
        margins = verify(robot, trajectory, limits, payload=payload)
        if demand and margins.peak_torques is not None:
            demand = demand._replace(peak_torques=margins.peak_torques)
    else:
        plan = JobPlanner(cell).plan(job, JointState.at_rest(start), carried)
        trajectory, notes, turn = plan.prepared.trajectory, plan.notes, plan.turn.angle if plan.turn else None
        loaded, demand = plan.loads.robots[0] if plan.loads else None, plan.demand
        margins = verify(robot, trajectory)  # the planner has verified the torques, with each move's own load
    front = _front(cell, loaded, job, trajectory, seed, not args.unbounded) if with_front else None
    if args.front and front is None:
        raise _invalid("a front belongs to one joint move of the arm; give a job with only that, or a CSV")
    view = demand_view(demand, robot.dynamics, cell.loads.torque_limits)
    return Planned(robot, trajectory, margins, front, notes, turn, view, loaded)


def _front(
    cell: Cell, loaded: LoadedRobot | None, job: Job, trajectory: Trajectory, seed: int, bounded: bool
) -> Front | None:
    if len(job.moves) != 1 or job.moves[0].follows_tool_path or job.moves[0].path == "free":
        return None
    if cell.robot.tracks and trajectory.coefficients[:, :3, 1:].any():
        return None
    points = _waypoints(cell, job.moves[0], trajectory.start, trajectory.end)
    return front_with(loaded, cell.robot, points, seed=seed, bounded=bounded)


def _waypoints(cell: Cell, move: Move, start: Floats, goal: Floats) -> Floats:
    robot = cell.robot
    later = np.vstack([joints_from_user(robot, np.reshape(move.via, (-1, robot.dof))), goal])
    return np.vstack([start, later.clip(robot.lower, robot.upper)])  # a typed limit may be past it by rounding


def _invalid(message: str) -> MotionError:
    return MotionError(ErrorCode.INVALID_REQUEST, message)
