"""Arguments that several commands share."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from motiond.models.errors import ErrorCode, MotionError

if TYPE_CHECKING:
    from motiond.daemon.cell import Cell


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, default=Path("cell.toml"), metavar="FILE", help="the cell file (default: cell.toml)"
    )


def add_robot(parser: argparse.ArgumentParser) -> None:
    """For offline commands, which take a robot or a cell file; `chosen_cell` reads the choice."""
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--robot", metavar="NAME", help="hp20d, iiwa, tracked10 or a URDF file")
    source.add_argument(
        "--config", type=Path, metavar="FILE", help="a cell file (default: cell.toml if there is one, else hp20d)"
    )
    add_links(parser)


def add_links(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base", metavar="LINK", help="the URDF's base link")
    parser.add_argument("--tip", metavar="LINK", help="the URDF's tip link")


def chosen_cell(args: argparse.Namespace) -> Cell:
    from motiond.daemon.cell import load_cell, simulated_cell

    if args.robot:
        return simulated_cell(args.robot, args.base, args.tip)
    if args.base or args.tip:
        raise MotionError(ErrorCode.INVALID_REQUEST, "--base and --tip go with --robot; a cell file names its own")
    path = args.config or Path("cell.toml")
    return load_cell(path) if args.config or path.exists() else simulated_cell("hp20d")
