"""What `plan` and `export` are given to plan: a job file, a stored program, or a CSV of joint waypoints or of poses."""

import argparse
from pathlib import Path

from motiond.daemon.cell.loading import Cell
from motiond.daemon.cli.job_source import chosen_offset, chosen_program
from motiond.daemon.cli.options import chosen_start
from motiond.daemon.cli.output_file import check_output
from motiond.daemon.cli.pose_csv import job_of_poses, path_options, refuse_path_options
from motiond.daemon.jobs.job import MAX_POINTS, Job, Move, is_job_file, read_job, with_options
from motiond.daemon.jobs.lowering import lower_joints
from motiond.daemon.jobs.pose_file import read_poses
from motiond.models.arrays import Floats
from motiond.models.csv_table import Table, joint_layouts
from motiond.models.errors import ErrorCode, MotionError, prefixed
from motiond.models.shapes import Carried, Held
from motiond.models.units import POSE_NAMES
from motiond.planners.joint.request import MAX_WAYPOINTS

_OVERRIDES = ("prefer", "method", "effort", "duration", "seed", "slot")


def read_job_and_start(args: argparse.Namespace, cell: Cell) -> tuple[Job, Floats | None]:
    """The job, with the options that override its keys, and any (n,) joints [rad or m] that it is to start from."""
    path, start = args.input, chosen_start(args, cell) if args.start else None
    if program := chosen_program(args):
        job = program
        for number, name in cell.file.programs.items():
            if args.output and cell.path and int(number) == args.program:
                _read_sparing(cell.path.parent / name, cell, args.output)
    elif is_job_file(path):
        refuse_path_options(args)
        job = _read_sparing(path, cell, args.output)
    else:
        of_joints = [] if path_options(args) else joint_layouts(cell.robot.joint_names)
        table = read_poses(path, cell.file.outputs, MAX_POINTS, *of_joints)
        if table.layout is POSE_NAMES:
            job = job_of_poses(table, args, path)
        else:
            rows = _waypoints(table, path, cell, min_rows=1 if args.start else 2)
            if not args.start:
                start = lower_joints(cell.robot, rows.pop(0), str(path))
            job = Job([Move(joints=rows[-1], via=rows[:-1])])
    return with_options(job, offset=chosen_offset(args), **{key: getattr(args, key) for key in _OVERRIDES}), start


def chosen_parts(args: argparse.Namespace, cell: Cell) -> Carried:
    """Those that are held at the start."""
    carried = [Held(part, tool or None) for tool, _, part in (word.rpartition("=") for word in args.carrying)]
    with prefixed("--carrying"):
        for held in carried:
            cell.file.require_known(held.tool, held.part)
    return frozenset(carried)


def _read_sparing(path: Path, cell: Cell, output: Path | None) -> Job:
    """Refuse an `output` that is the job's file, or a CSV that it names."""
    job = read_job(path, cell.file.outputs.keys)
    for name in {path.name, *(move.rows.file for move in job.moves if move.rows and move.rows.file)}:
        check_output(output, path.parent / name)
    return job


def _waypoints(table: Table, path: Path, cell: Cell, min_rows: int) -> list[list[float]]:
    if len(table.values) < min_rows:
        raise MotionError(
            ErrorCode.INVALID_REQUEST, f"{path} has one row, which is the start; add the goal, or give --start"
        )
    if len(table.values) > MAX_WAYPOINTS - 2 + min_rows:
        raise MotionError(ErrorCode.TOO_LARGE, f"{path} has {len(table.values)} rows; split it at {MAX_WAYPOINTS}")
    rows: list[list[float]] = table.values.tolist()
    for line, row in zip(table.lines, rows, strict=True):
        lower_joints(cell.robot, row, f"{path}: line {line}")
    return rows
