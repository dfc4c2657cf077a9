"""motiond hold, resume, abort and reset"""

import argparse
import json
import time
from typing import Any

from motiond.daemon.client.http import Client, add_daemon_arguments
from motiond.daemon.status.text import problem_lines
from motiond.daemon.system.progress import progress

POLL_PERIOD = 0.02  # s


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_daemon_arguments(parser)


def run(args: argparse.Namespace) -> int:
    stops = args.command in ("hold", "abort")
    client = Client.from_arguments(args, urgent=stops)
    status = client.request("POST", f"/{args.command}", in_time=not stops)
    if stops:
        status = _once_at_rest(client, status)
    print(json.dumps(status, indent=2) if args.json else _summary(args.command, status))
    return 0


def _once_at_rest(client: Client, status: dict[str, Any]) -> dict[str, Any]:
    """The daemon answers while the robot still brakes, and a script's next step counts on it standing."""
    job = status["job"]
    with progress("Braking"):
        # Under a hold, the robot may brake through a blend and so into the next job.
        while status["state"] == "moving" and (status["job"] == job or status["held_by"]):
            time.sleep(POLL_PERIOD)
            status = client.status()
    return status


def _summary(command: str, status: dict[str, Any]) -> str:
    """The state, and whatever still keeps the robot from moving."""
    lines = ["resumed" if command == "resume" and status["job"] else status["state"]]
    if command == "resume" and (stopped := status.get("recovery")):
        lines.append(f"job {stopped['job']} has ended; to go on with it, use `motiond recover resume`")
    if status["held_by"]:
        lines.append(f"jobs wait, held by: {', '.join(status['held_by'])}")
    if status["error"]:
        lines += problem_lines(status["error"])
    return "\n".join(lines)
