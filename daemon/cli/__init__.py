"""The `motiond` command. Only the module of the command that was asked for is imported."""

import argparse
import importlib
import os
import re
import signal
import sys

COMMANDS = {
    "demo": "run jobs on a simulated cell over real Modbus, with no set-up",
    "init": "write a cell file for a robot, with its collision shapes",
    "check": "test a cell file against its controller, without moving",
    "serve": "run the daemon",
    "send": "send a job to a running daemon, or start one of its stored programs",
    "status": "show the state of a running daemon",
    "hold": "bring the robot to rest on its path, and keep it there",
    "resume": "release the hold of `motiond hold`, the page or HTTP",
    "abort": "bring the robot to rest on its path, end its job and empty the queue",
    "reset": "clear a latched fault; this never starts motion",
    "carry": "tell a running daemon which part a tool holds, or that it is gone",
    "recover": "back out of the job that has stopped, or resume it",
    "jog": "move a running daemon's robot by one bounded step",
    "teach": "store where the robot stands as a named point",
    "calibrate": "fit a tool's centre point or a frame to taught points",
    "reload": "have a running daemon read its tools, zones, frames, points and programs again",
    "ik": "solve poses for joints",
    "plan": "plan a job or waypoints without moving",
    "export": "write a planned job as CSV or a Yaskawa job file",
    "replay": "check that run logs are sound, and that their jobs are planned the same today",
    "runs": "list the logged jobs, with their tracking errors and repeats",
    "events": "tell what happened in the cell, from its run logs: jobs, faults, holds, inputs and outputs",
    "emulate": "run a controller emulator",
    "train": "train the IK policy and export it as ONNX",
    "compile": "compile the kernels ahead of the first start",
}


def module_of(command: str) -> str:
    name = "control" if command in ("hold", "resume", "abort", "reset") else command
    return f"motiond.daemon.cli.commands.{name}"


def _parser(arguments: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="motiond", description="Motion daemon for robot cells.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if arguments[:1] == [name]:
            module = importlib.import_module(module_of(name))
            module.add_arguments(command)
            command.set_defaults(run=module.run, command=name)
    return parser


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """A xacro file's NAME:=VALUE may stand anywhere, where argparse would take it for a pose or a job."""
    pairs = [word for word in words if ":=" in word and re.match(r"\w[\w.-]*:=", word)]
    args, others = parser.parse_known_args([word for word in words if word not in pairs])
    if "arguments" not in args:
        return parser.parse_args(words) if pairs or others else args
    if others:
        advice = "; a xacro file's argument is written NAME:=VALUE" * bool(re.match(r"\w+=", others[0]))
        parser.error(f"unrecognized arguments: {' '.join(others)}{advice}")
    args.arguments = dict(pair.split(":=", 1) for pair in pairs)
    return args


def main() -> int:
    # Our matrices are small. Idle workers would spin beside the streamer, and make sums round differently in a replay.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    parser = _parser(sys.argv[1:])
    args = _parse(parser, sys.argv[1:])
    if args.version:
        from importlib.metadata import version

        print(version("motiond"))
        return 0
    if "run" not in args:
        parser.error("name a command; `motiond demo` is a good start")
    return _run(args)


def _run(args: argparse.Namespace) -> int:
    """Run the command, and turn whatever ends it early into one line and an exit status."""
    from motiond.daemon.status.text import shortened
    from motiond.models.errors import MotionError

    try:
        return int(args.run(args))
    except MotionError as error:
        print(f"motiond: {shortened(error)} [{error.code.value} {error.code.name}]", file=sys.stderr)
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:
        print(f"motiond: {error.filename or 'system error'}: {error.strerror or error}", file=sys.stderr)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 1
