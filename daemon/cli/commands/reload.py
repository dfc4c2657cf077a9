"""motiond reload"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from motiond.daemon.client.http import Client, add_daemon_arguments
from motiond.daemon.status.text import refusals
from motiond.daemon.system.progress import progress
from motiond.models.errors import ErrorCode, MotionError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_daemon_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with progress("Checking the programs"):
        answer = Client.from_arguments(args).reload()
    counts = ", ".join(f"{what}: {len(answer[what])}" for what in ("frames", "points", "programs"))
    print(json.dumps(answer, indent=2) if args.json else f"reloaded; {counts}")
    _print_refusals(answer)
    return 0


def reload_after_edit(config: Path, what: str) -> int:
    """Have the cell's daemon, if it is running, take what was just stored. Return the exit status."""
    try:
        with progress("Checking the programs"):
            _print_refusals(Client.for_cell(config).reload())
    except MotionError as error:
        if error.code is ErrorCode.NO_DAEMON:
            print(f"motiond: {what} is in {config}; no daemon answers, and one takes it at its start", file=sys.stderr)
            return 0
        print(f"motiond: {what} is in {config}, but the daemon has not taken it: {error}", file=sys.stderr)
        return 1
    return 0


def _print_refusals(answer: dict[str, Any]) -> None:
    for what, reason in refusals(answer):
        print(f"motiond: {what} is refused: {reason}", file=sys.stderr)
