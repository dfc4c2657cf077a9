"""Arguments that several commands share."""

from __future__ import annotations

import argparse
import math
import re
import sys
from collections.abc import Container, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from motiond.daemon.status.text import as_text
from motiond.models.errors import ErrorCode, MotionError

if TYPE_CHECKING:
    from motiond.daemon.cell.loading import Cell
    from motiond.models.arrays import Floats

ROBOT_FILE = "or a URDF or xacro file; a xacro file's arguments follow it as NAME:=VALUE"


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, default=Path("cell.toml"), metavar="FILE", help="the cell file (default: cell.toml)"
    )


def add_logs(parser: argparse.ArgumentParser) -> None:
    """`chosen_logs` reads the choice."""
    parser.add_argument("logs", type=Path, nargs="*", metavar="RUN.mcap", help="logs or folders (default: the cell's)")
    add_config(parser)


def chosen_logs(args: argparse.Namespace) -> list[Path]:
    from motiond.daemon.cell.cell_file import read_daemon_tables, state_directory

    return list(args.logs) or [state_directory(read_daemon_tables(args.config), args.config)]


def add_period(parser: argparse._ActionsContainer) -> None:
    """`chosen_period` reads the choice."""
    since = "only from then on: 2027-03-01T22:00+01:00, UTC unless stated, or an age such as 8h"
    parser.add_argument("--since", type=instant, metavar="TIME", help=since)
    parser.add_argument("--until", type=instant, metavar="TIME", help="only before then")


def chosen_period(args: argparse.Namespace) -> tuple[datetime | None, datetime | None]:
    if args.since and args.until and args.since > args.until:
        raise MotionError(ErrorCode.INVALID_REQUEST, "--since is later than --until; swap them")
    return args.since, args.until


def instant(text: str) -> datetime:
    """A date, with or without a time, or an age. It is in UTC, since a shift's summary prints it so."""
    if age := re.fullmatch(r"([0-9]{1,5}) ?(s|m|min|h|d)", text):
        return datetime.now(UTC) - timedelta(seconds=int(age[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[age[2][0]])
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        advice = "write 2027-03-01, 2027-03-01T22:00+01:00, or an age such as 30min, 8h or 2d"
        raise argparse.ArgumentTypeError(f"{text!r} is no time; {advice}") from None


def add_robot(parser: argparse.ArgumentParser) -> None:
    """For offline commands, which take a robot or a cell file; `chosen_cell` reads the choice."""
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--robot", metavar="NAME", help=f"hp20d, iiwa, tracked10, {ROBOT_FILE}")
    source.add_argument(
        "--config", type=Path, metavar="FILE", help="a cell file (default: cell.toml if there is one, else hp20d)"
    )
    add_links(parser)


def add_links(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base", metavar="LINK", help="the URDF's base link")
    parser.add_argument("--tip", metavar="LINK", help="the URDF's tip link")
    parser.set_defaults(arguments={})  # `main` puts each NAME:=VALUE here


def add_output(parser: argparse.ArgumentParser, formats: Sequence[str], format_help: str) -> None:
    """For a command that prints a table unless it is told otherwise; `chosen_format` reads the choice."""
    parser.add_argument("--format", choices=formats, help=format_help)
    parser.add_argument("--json", dest="format", action="store_const", const="json", help="short for --format json")
    parser.add_argument("--output", "-o", type=Path, metavar="FILE", help="write here instead of to standard output")


def allow_negative_numbers(parser: argparse.ArgumentParser) -> None:
    """Left alone, argparse takes -1e-3 and -900,200,600 for options."""
    parser._negative_number_matcher = re.compile(r"-\.?\d")


def chosen_format(args: argparse.Namespace, formats: Container[str]) -> str:
    ending = args.output.suffix[1:].lower() if args.output else ""
    return str(args.format or (ending if ending in formats else "table"))


def chosen_cell(args: argparse.Namespace, *, shapes: bool = True) -> Cell:
    from motiond.daemon.cell.loading import load_cell, simulated_cell

    if (args.base or args.tip) and not args.robot:
        raise MotionError(ErrorCode.INVALID_REQUEST, "--base and --tip go with --robot; a cell file names its own")
    if args.arguments and not args.robot:
        raise MotionError(ErrorCode.INVALID_REQUEST, "NAME:=VALUE goes with --robot and a xacro file")
    path = args.config or Path("cell.toml")
    if not args.robot and (args.config or path.exists()):
        cell = load_cell(path)
    else:
        cell = simulated_cell(args.robot or "hp20d", args.base, args.tip, args.arguments, shapes=shapes)
    print_warnings(cell)
    return cell


def print_warnings(cell: Cell) -> None:
    from motiond.daemon.cell.doubts import doubts

    for warning in (*doubts(cell), *cell.unchecked):
        print(f"motiond: warning: {as_text(warning)}", file=sys.stderr)


def chosen_start(args: argparse.Namespace, cell: Cell) -> Floats:
    """The joints of `--start` in rad and m, or else the robot's home."""
    if not args.start:
        return cell.robot.home
    from motiond.daemon.jobs.lowering import lower_joints  # loads every planner

    return lower_joints(cell.robot, numbers_from(args.start, "--start"), "--start")


def numbers_from(words: Sequence[str], what: str) -> list[float]:
    """Numbers typed with spaces between them, or as one list with commas."""
    text = " ".join(words).strip("[] ")
    if len(words) > 1 and re.search(r"\d,\d", text):
        raise MotionError(ErrorCode.INVALID_REQUEST, f"{what} is {text[:80]!r}; write decimals with a point")
    try:
        numbers = [float(word) for word in re.split(r"\s*,\s*|\s+", text)]
    except ValueError:
        raise MotionError(ErrorCode.INVALID_REQUEST, f"{what} is {text[:80]!r}; give numbers only") from None
    if not all(map(math.isfinite, numbers)):
        raise MotionError(ErrorCode.NOT_FINITE, f"{what} is {text[:80]!r}; give finite numbers")
    return numbers


def add_slot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--slot", type=int, help="from 1, for the moves that name a grid; default: the job's")


def add_process_path(parser: argparse.ArgumentParser) -> None:
    """For a command that takes a CSV of poses; `pose_csv.py` reads them."""
    group = parser.add_argument_group("for a CSV of poses")
    group.add_argument("--speed", type=float, metavar="MM/S", help="the tool's; it limits that of a speed column")
    group.add_argument("--lead-in", type=float, metavar="MM", help="in which to gain speed before the process is on")
    group.add_argument("--lead-out", type=float, metavar="MM", help="in which to lose it afterwards")
    group.add_argument("--tool", metavar="NAME", help="whose centre point follows the poses; default: the robot's tip")
    group.add_argument("--frame", metavar="NAME", help="that the poses count in; default: the robot's base")
