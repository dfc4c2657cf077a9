"""motiond serve"""

import argparse
import faulthandler
import os
import sys
from contextlib import closing
from functools import partial

from motiond.daemon.cli.options import add_config
from motiond.daemon.system.quick_start import quick_start, without_root_certificates


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)


def run(args: argparse.Namespace) -> int:
    from motiond.daemon.cell.cell_file import read_cell_file, state_directory
    from motiond.daemon.streamer.link import StreamerLink
    from motiond.daemon.system.lock import lock_cell

    faulthandler.enable()  # systemd's watchdog aborts a hung service, and this shows where it hung
    directory = state_directory(read_cell_file(args.config), args.config)
    with lock_cell(directory), closing(StreamerLink()) as link:
        with quick_start():
            import asyncio

            import structlog

            import motiond.daemon.replay.report.of_job  # noqa: F401  # before the fork, so that a report starts at once
            from motiond.daemon.cell.doubts import doubts
            from motiond.daemon.cell.loading import load_cell
            from motiond.daemon.graphics.motion_drawing import draw_posture
            from motiond.daemon.jobs.library import load_library
            from motiond.daemon.status.demand import dynamics_line
            from motiond.daemon.system.compilation import cached_kernels_only
            from motiond.daemon.system.journal import configure_logging
            from motiond.daemon.workers.fork_server import ForkServer
            from motiond.daemon.workers.tasks import Tasks

        configure_logging()
        cell = load_cell(args.config)
        library = load_library(cell)
        with cached_kernels_only():  # both processes need these kernels, so they are loaded once, before the fork
            draw_posture(cell.robot, cell.robot.home)
        with closing(ForkServer(partial(Tasks, cell, library))) as fork_server:
            dynamics = cell.robot.dynamics
            structlog.get_logger().info("dynamics", source=dynamics.source, detail=dynamics_line(dynamics))
            for warning in doubts(cell):
                structlog.get_logger().warning("doubtful setting", detail=warning)
            for warning in cell.unchecked:
                structlog.get_logger().warning("not checked for collisions", detail=warning)
            with quick_start(), without_root_certificates():  # while the fork server loads the other kernels
                from motiond.daemon.serve import Service
            asyncio.run(Service(cell, library, directory, link, fork_server).run())
    sys.stderr.flush()
    os._exit(0)  # all is closed; a compilation that is still under way need not be waited for
