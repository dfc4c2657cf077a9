"""motiond replay"""

import argparse
import csv
from contextlib import ExitStack
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="RUN.mcap")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write commanded and measured joints, tick by tick")
    parser.epilog = "Exits 0 if the setpoints are identical."


def run(args: argparse.Namespace) -> int:
    import msgspec

    from motiond.daemon.compilation import compile_progress
    from motiond.daemon.runlog.reader import LogReader
    from motiond.daemon.runlog.records import TickRecord
    from motiond.daemon.runlog.replay import replay
    from motiond.models import Robot
    from motiond.models.units import joints_to_user

    robot = Robot(LogReader(args.log).header.robot)
    began: list[float] = []

    def write_row(tick: TickRecord) -> None:
        if tick.cmd is not None:
            began.append(tick.time) if not began else None
            act = joints_to_user(robot, tick.act).tolist() if tick.act else [""] * robot.dof
            rows.writerow([f"{tick.time - began[0]:.6f}", *joints_to_user(robot, tick.cmd).tolist(), *act])

    with compile_progress(), ExitStack() as stack:
        if args.csv:
            rows = csv.writer(stack.enter_context(args.csv.open("w", newline="")))
            rows.writerow(["t", *(f"{side}_{name}" for side in ("cmd", "act") for name in robot.joint_names)])
        result = replay(args.log, write_row if args.csv else None)
    print(msgspec.json.format(msgspec.json.encode(result)).decode() if args.json else result.summary())
    return 0 if result.identical else 1
