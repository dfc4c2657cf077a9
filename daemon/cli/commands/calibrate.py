"""motiond calibrate"""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

import msgspec

from motiond.daemon.cli.commands.reload import reload_after_edit
from motiond.daemon.cli.options import add_config
from motiond.daemon.status.text import as_text, named_numbers

if TYPE_CHECKING:
    from motiond.daemon.cell.calibration import Calibration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=("tool", "frame"))
    parser.add_argument("name", metavar="NAME", help="a new one, or one whose pose is replaced")
    parser.add_argument(
        "points",
        nargs="+",
        metavar="POINT",
        help="for a tool, four or more at which it touches one spot from different sides; for a frame, its origin, "
        "one on its x axis, one on the side of positive y, and any more in its xy plane",
    )
    parser.add_argument("--max-residual", type=float, metavar="MM", help="store no worse result (default: 2)")
    parser.add_argument("--dry-run", action="store_true", help="show the result, and store nothing")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_config(parser)


def run(args: argparse.Namespace) -> int:
    from motiond.daemon.cell.calibration import Calibrate, with_calibration
    from motiond.daemon.cell.cell_file import read_cell_text
    from motiond.daemon.cell.editing import edit_cell_file
    from motiond.daemon.cell.loading import load_cell
    from motiond.models.errors import ErrorCode
    from motiond.models.schema import parse

    keys = {key: getattr(args, key) for key in ("kind", "name", "points", "max_residual", "dry_run")}
    given = {key: value for key, value in keys.items() if value is not None}
    order, cell = parse(given, Calibrate, ErrorCode.INVALID_REQUEST, "calibrate"), load_cell(args.config)
    if order.dry_run:
        _, result = with_calibration(read_cell_text(args.config), cell, order)
    else:
        result = edit_cell_file(args.config, lambda text: with_calibration(text, cell, order))
        result.stored = True
    print(msgspec.json.format(msgspec.json.encode(result)).decode() if args.json else _summary(result))
    return reload_after_edit(args.config, f"the {order.kind}") if result.stored else 0


def _summary(result: Calibration) -> str:
    from motiond.models.units import POSE_NAMES

    effect = "move the centre point by {:.2f} mm" if result.kind == "tool" else "turn the frame by {:.3f} deg"
    lines = [
        f"{result.kind} {result.name}: {named_numbers(POSE_NAMES, result.pose)}",
        f"residual {result.residual:.3f} mm ({named_numbers(result.residuals, result.residuals.values())})",
        f"1 mm of error in a point can {effect.format(result.sensitivity)}",
        *([] if result.shift is None else [f"it is {result.shift:.3f} mm from where it was"]),
        *(f"note: {note}" for note in result.notes),
    ]
    return "\n".join(map(as_text, lines))
