"""`motiond check`: test a cell file against its controller, without moving."""

import argparse

from motiond.daemon.cli.options import add_config, print_warnings
from motiond.models.errors import ErrorCode, MotionError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument(
        "--record",
        action="store_true",
        help="nx100: keep this pose's reading; from four poses on, fit the pulse ratios to them",
    )


def run(args: argparse.Namespace) -> int:
    from motiond.daemon.cell.cell_file import state_directory
    from motiond.daemon.cell.frames import refused_frame
    from motiond.daemon.cell.loading import load_cell
    from motiond.daemon.jobs.library import load_library, program_refusal
    from motiond.daemon.system.compilation import compile_progress
    from motiond.daemon.system.lock import lock_cell, wait_for_controller
    from motiond.drivers.registry import backend

    cell = load_cell(args.config, validate=False)  # a cell without pulse ratios is checked in order to find them
    print_warnings(cell)
    controller = backend(cell.driver, cell.robot)
    if args.record and not controller.records_poses:
        raise MotionError(
            ErrorCode.UNSUPPORTED, f"--record is for fitting an nx100's pulse ratios, not a {cell.driver.kind}"
        )
    directory = state_directory(cell.file, args.config)
    problems = [refused_frame(name, reason) for name, reason in cell.frames.refused.items()]
    problems += [program_refusal(number, error) for number, error in load_library(cell).unusable.items()]
    # A second connection would displace a running daemon's, or wait behind it.
    with lock_cell(directory), wait_for_controller(directory):
        with compile_progress():
            cell.robot.fk(cell.robot.home)
        print(f"{'cell':<14}{cell.robot.name} with driver {cell.driver.kind}", flush=True)
        for finding in controller.check(directory, args.record):
            if isinstance(finding, MotionError):
                problems.append(finding)
            else:
                print(f"{finding[0]:<14}{finding[1]}", flush=True)
    for problem in problems:
        print(f"{'problem':<14}{problem} [{problem.code.value} {problem.code.name}]")
    print(f"{'result':<14}{'not ready' if problems else 'ready'}")
    return int(bool(problems))
