"""motiond jog"""

import argparse

from motiond.daemon.cli.commands.send import add_sending, send
from motiond.daemon.client.http import Client
from motiond.daemon.jobs.job import parse_job
from motiond.models.errors import ErrorCode, MotionError

_DIRECTIONS = ("x", "y", "z", "rx", "ry", "rz")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("axis", metavar="AXIS", help=f"{', '.join(_DIRECTIONS)}, or the name of a joint")
    parser.add_argument("step", type=float, metavar="STEP", help="mm or degrees")
    parser.add_argument(
        "--along", choices=("frame", "tool", "joints"), help="whose axis it is (default: the frame's, or the joint)"
    )
    parser.add_argument("--tool", help="the tool that moves, and turns about its centre point")
    parser.add_argument("--frame", help="default: the robot's base")
    add_sending(parser)


def run(args: argparse.Namespace) -> int:
    axis, along = _meant(args.axis, args.along, Client.from_arguments(args).status()["joint_names"])
    move = {"jog": {axis: args.step}, "along": along, "tool": args.tool, "frame": args.frame}
    return send(parse_job({"moves": [move]}, "jog"), args)


def _meant(typed: str, along: str | None, joints: list[str]) -> tuple[str, str]:
    """The axis, and what it lies along. Its case counts only where it tells two axes apart."""
    axes = [(name, along or "frame") for name in _DIRECTIONS if along != "joints"]
    axes += [(name, "joints") for name in joints if along in (None, "joints")]
    alike = [axis for axis in axes if axis[0].lower() == typed.lower()]
    if exact := [axis for axis in alike if axis[0] == typed]:
        return exact[0]
    if len(alike) == 1:
        return alike[0]
    if alike:
        choices = " or ".join(f"`{name} --along {whose}`" for name, whose in alike)
        problem = f"{typed!r} could be more than one axis; give {choices}"
    elif along:
        problem = f"unknown axis {typed[:80]!r}; with --along {along}, give one of {', '.join(dict(axes))}"
    else:
        choices = f"a direction ({', '.join(_DIRECTIONS)}) or a joint ({', '.join(joints)})"
        problem = f"unknown axis {typed[:80]!r}; give {choices}"
    raise MotionError(ErrorCode.UNKNOWN_NAME, problem)
