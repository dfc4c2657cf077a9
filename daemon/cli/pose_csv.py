"""A CSV of poses that is given to a command in place of a job."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from motiond.daemon.jobs.job import Job, parse_job
from motiond.daemon.jobs.pose_file import with_rows
from motiond.models.errors import ErrorCode, MotionError

if TYPE_CHECKING:
    from motiond.models.csv_table import Table

_KEYS = ("speed", "lead_in", "lead_out", "tool", "frame")


def path_options(args: argparse.Namespace) -> dict[str, Any]:
    """Those that were given, as the keys of a move."""
    return {key: value for key in _KEYS if (value := getattr(args, key)) is not None}


def refuse_path_options(args: argparse.Namespace) -> None:
    for key in path_options(args):
        problem = f"--{key.replace('_', '-')} goes with a CSV of poses; in a job, give its move the key {key}"
        raise MotionError(ErrorCode.INVALID_REQUEST, problem)


def job_of_poses(table: Table, args: argparse.Namespace, path: Path) -> Job:
    return parse_job({"moves": [with_rows(path_options(args), table, path.name)]}, str(path))
