"""`motiond plan`: a job or waypoints to a verified trajectory, with no robot connected."""

import argparse

from motiond.daemon.cli import options
from motiond.daemon.cli.job_source import add_job_source
from motiond.daemon.cli.output_file import check_output
from motiond.daemon.system.quick_start import quick_start

FORMATS = ("table", "json", "csv", "html")


def add_motion_arguments(parser: argparse.ArgumentParser, start_of_a_job: str = "else home") -> None:
    """What `motion_input.py` reads; `motiond export` takes these too."""
    add_job_source(parser, "a job (.json or .toml), or a CSV of joints or of poses (- reads stdin)")
    options.add_robot(parser)
    parser.add_argument(
        "--start",
        "--from",
        nargs="+",
        metavar="JOINT",
        help=f"the present joints (default: the first row of a CSV of joints, {start_of_a_job})",
    )
    parser.add_argument(
        "--prefer", choices=("balanced", "time", "smooth", "energy"), help="default: the job's or cell's"
    )
    parser.add_argument("--method", choices=("imgjo", "ga-cubic"), help="default: the job's, or imgjo")
    parser.add_argument(
        "--effort", choices=("thorough", "quick", "best"), help="for free moves; default: the job's or cell's"
    )
    parser.add_argument("--duration", type=float, metavar="SECONDS", help="take exactly this long")
    parser.add_argument("--seed", type=int, help="default: the job's or cell's")
    options.add_slot(parser)
    options.add_process_path(parser)
    parser.add_argument(
        "--carrying",
        action="append",
        default=[],
        metavar="[TOOL=]PART",
        help="a part that is held at the start; give it once for each tool",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Units are mm, degrees and seconds. Nothing moves, and no controller is contacted."
    add_motion_arguments(parser)
    parser.add_argument(
        "--unbounded", action="store_true", help="let a CSV's curve swing past its waypoints, as the published ones do"
    )
    parser.add_argument("--front", action="store_true", help="list the Pareto front of a single joint move too")
    options.add_output(parser, FORMATS, "csv is the 100 Hz setpoints, html a plot (default: by --output, else table)")


def run(args: argparse.Namespace) -> int:
    check_output(args.output, args.input)
    with quick_start():
        from motiond.daemon.cli.commands.plan.planning import plan_and_print

    return plan_and_print(args)
