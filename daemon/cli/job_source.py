"""Where a command takes its job from: a file, or one of the cell's stored programs."""

import argparse
from pathlib import Path

from motiond.daemon.cli.options import allow_negative_numbers, numbers_from
from motiond.daemon.cli.pose_csv import refuse_path_options
from motiond.daemon.jobs.job import Job, parse_job
from motiond.models.errors import ErrorCode, MotionError


def add_job_source(parser: argparse.ArgumentParser, file_help: str) -> None:
    """`chosen_program` and `chosen_offset` read the choice. The file is `input`."""
    allow_negative_numbers(parser)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("input", type=Path, nargs="?", metavar="FILE", help=file_help)
    source.add_argument("--program", type=int, metavar="NUMBER", help="a stored program, from the cell's [programs]")
    offset = "x y z rx ry rz, for the moves that have with_offset; default: the job's"
    parser.add_argument("--offset", nargs="+", metavar="NUMBER", help=offset)


def chosen_program(args: argparse.Namespace) -> Job | None:
    """The job that starts it, or None if a file was given."""
    if args.program is not None:
        refuse_path_options(args)
        return parse_job({"program": args.program}, "the options")
    if str(args.input).isdecimal() and not args.input.exists():
        problem = f"there is no file {args.input}; for the stored program, give --program {args.input}"
        raise MotionError(ErrorCode.INVALID_FILE, problem)
    return None


def chosen_offset(args: argparse.Namespace) -> list[float] | None:
    return numbers_from(args.offset, "--offset") if args.offset else None
