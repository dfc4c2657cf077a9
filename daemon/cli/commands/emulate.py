"""`motiond emulate`: run a controller's emulator, and print the `[driver]` table that points at it."""

import argparse
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

import tomli

from motiond.drivers.registry import EMULATED_ROBOTS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=EMULATED_ROBOTS)
    parser.add_argument("--port", type=_port, default=0, help="on 127.0.0.1 (default: any free one)")
    parser.add_argument("--robot", metavar="NAME", help="a built-in robot or a URDF file (default: the kind's own)")
    parser.add_argument(
        "--set", type=_option, action="append", default=[], metavar="KEY=VALUE", help="an option of the emulator"
    )


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port; give 0 to 65535")
    return int(text)


def _option(text: str) -> tuple[str, object]:
    key, _, value = text.partition("=")
    with suppress(tomli.TOMLDecodeError):
        return key, tomli.loads(f"value = {value}")["value"]
    return key, value  # a bare word


def run(args: argparse.Namespace) -> int:
    stop_signals = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals)  # before any thread starts, so that all inherit it

    import tomli_w

    from motiond.daemon.system.compilation import compile_progress
    from motiond.drivers.registry import emulated_controller
    from motiond.models import load_robot

    robot = load_robot(args.robot or EMULATED_ROBOTS[args.kind])
    with (
        compile_progress(),
        tempfile.TemporaryDirectory(prefix="motiond-") as directory,
        emulated_controller(args.kind, robot, Path(directory), args.port, dict(args.set)) as emulator,
    ):
        print(f"# Emulating {args.kind} with {robot.name} until Ctrl-C. Put this in the cell file:")
        print(tomli_w.dumps({"driver": emulator.driver_table}), flush=True)
        signal.sigwait(stop_signals)
    return 0
