"""motiond teach"""

import argparse

from motiond.daemon.cli.commands.reload import reload_after_edit
from motiond.daemon.cli.options import add_config
from motiond.daemon.status.text import named_numbers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--tool", help="store this tool's centre point (default: the robot's tip)")
    parser.add_argument("--frame", help="store it in this frame, so that it moves with it (default: the base)")
    parser.add_argument("--replace", action="store_true", help="teach a point again, with its tool and frame")
    add_config(parser)


def run(args: argparse.Namespace) -> int:
    from motiond.daemon.cell.teaching import Teach
    from motiond.daemon.client.teaching import teach_point
    from motiond.models.units import POSE_NAMES

    point = teach_point(args.config, Teach(args.name, args.tool, args.frame, args.replace))
    print(f"{args.name}: {named_numbers(POSE_NAMES, point.pose or ())}")
    return reload_after_edit(args.config, "the point")
