"""motiond status"""

import argparse
import json

from motiond.daemon.client.http import Client, add_daemon_arguments
from motiond.daemon.status.text import carried_text, named_numbers, problem_lines, refusals


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_daemon_arguments(parser)


def run(args: argparse.Namespace) -> int:
    status = Client.from_arguments(args, urgent=True).status()
    if args.json:
        print(json.dumps(status, indent=2))
        return 0
    rows = {"state": status["state"], "robot": f"{status['robot']} on {status['driver']}"}
    if status["error"]:
        rows["error"], rows["remedy"] = problem_lines(status["error"])
    if status["job"]:
        rows["job"] = f"{status['job']}, {status['progress']} %, with {len(status['queued'])} queued"
    rows["speed"] = ", ".join(status["held_by"]) or f"{status['override']} %"
    if status["joints"]:
        rows["joints"] = named_numbers(status["joint_names"], status["joints"]) + ("  (old)" * status["stale"])
        rows["pose"] = named_numbers(("x", "y", "z", "rx", "ry", "rz"), status["pose"])
    if status["outputs"]:
        rows["outputs"] = ", ".join(f"{name} {'on' if state else 'off'}" for name, state in status["outputs"].items())
    if status["inputs"]:
        words = {True: "on", False: "off", None: "unknown"}
        rows["inputs"] = ", ".join(f"{name} {words[state]}" for name, state in status["inputs"].items())
    if status["carried"]:
        rows["carries"] = carried_text(status["carried"])
    if status["waiting_for"]:
        rows["waits"] = f"move {status['move']}, for {', '.join(status['waiting_for'])}"
    if stopped := status["recovery"]:
        back = f", or backed out to move {stopped['back_to']}" if stopped["back_to"] else ""
        rows["stopped"] = f"{stopped['job']} in move {stopped['move']}; it can be resumed{back}"
    if status["lost_log_records"]:
        rows["log"] = f"{status['lost_log_records']} records lost"
    refused = [("refused", f"{what}: {reason}") for what, reason in refusals(status)]
    print("\n".join(f"{name:8}{text}" for name, text in (*rows.items(), *refused)))
    return 0
