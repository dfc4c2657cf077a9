"""motiond send"""

import argparse
import json
import sys
from typing import Any

import msgspec

from motiond.daemon.cli.job_source import add_job_source, chosen_offset, chosen_program
from motiond.daemon.cli.options import add_process_path, add_slot
from motiond.daemon.cli.pose_csv import job_of_poses, path_options, refuse_path_options
from motiond.daemon.client.http import Client, add_daemon_arguments
from motiond.daemon.jobs.job import MAX_POINTS, Job, is_job_file, read_job, with_options
from motiond.daemon.jobs.pose_file import read_poses
from motiond.daemon.status.demand import DemandView, demand_lines
from motiond.daemon.status.text import activity, as_text, job_summary, named_numbers, turn_text
from motiond.daemon.system.progress import progress
from motiond.models.errors import ErrorCode, MotionError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_source(parser, "a job or a program, in JSON or TOML; or a CSV of poses")
    add_slot(parser)
    add_process_path(parser)
    add_sending(parser)


def add_sending(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="plan and verify it, but do not move")
    parser.add_argument("--no-wait", action="store_true", help="return once the job is taken")
    add_daemon_arguments(parser)
    parser.epilog = "Exits 0 if the job is done. Ctrl-C aborts it."


def run(args: argparse.Namespace) -> int:
    job = chosen_program(args) or _read(args)
    return send(with_options(job, slot=args.slot, offset=chosen_offset(args)), args)


def _read(args: argparse.Namespace) -> Job:
    def outputs() -> list[str]:
        return list(Client.from_arguments(args).status()["outputs"])

    path = args.input
    if is_job_file(path) or not (path.suffix.lower() in (".csv", ".tsv") or path_options(args)):
        refuse_path_options(args)
        return read_job(path, outputs)
    table = read_poses(path, outputs(), MAX_POINTS)
    if not (table.has_header or path_options(args)):  # `motiond plan` would take it for joints
        problem = "it has no header, so it may hold joints; if it holds poses, head it x,y,z,rx,ry,rz or give --speed"
        raise MotionError(ErrorCode.INVALID_FILE, f"{path}: {problem}")
    return job_of_poses(table, args, path)


def send(job: Job, args: argparse.Namespace) -> int:
    client = Client.from_arguments(args)
    job = msgspec.structs.replace(job, dry_run=job.dry_run or args.dry_run)
    status = client.status()
    if job.dry_run:
        answer = _post(client, job)
        end = named_numbers(status["joint_names"], answer["joints"])
        summary = f"would take {answer['duration']:.2f} s and end at {end}{turn_text(answer.get('turn'))}"
        print(json.dumps(answer, indent=2) if args.json else _with_demand(summary, answer))
        _print_notes(answer)
        return 0
    try:
        answer = _post(client, job)
        _print_notes(answer)
        if client.code == 200:  # a new job gets 202
            print(f"{answer['id']} was sent before and does not run again; give a new job a new id", file=sys.stderr)
        if not args.no_wait:
            answer = _follow(client, answer)
    except KeyboardInterrupt:  # the daemon may have the job, though it has not answered yet
        client.abort()
        raise
    if args.json:
        print(json.dumps(answer, indent=2))
    elif answer["outcome"] is None:
        print(f"{answer['id']} taken")
    else:
        print(_with_demand(f"{answer['id']} {job_summary(answer, status)}", answer))
        if answer["log"]:
            print(f"log: {answer['log']}")
    return 0 if answer["outcome"] in (None, "done") else 1


def _with_demand(summary: str, answer: dict[str, Any]) -> str:
    """A job that was cut short did not take what was planned."""
    demand = None if answer.get("error") else msgspec.convert(answer.get("demand"), DemandView | None)
    return "\n".join([summary, *map(as_text, demand_lines(demand, "as planned"))])


def _post(client: Client, job: Job) -> dict[str, Any]:
    with progress("Planning"):
        return client.request("POST", "/jobs", msgspec.json.encode(job), in_time=True)


def _print_notes(answer: dict[str, Any], known: int = 0) -> None:
    for note in answer["notes"][known:]:
        print(f"note: {note}", file=sys.stderr)


def _follow(client: Client, job: dict[str, Any]) -> dict[str, Any]:
    from tqdm import tqdm

    with tqdm(total=100, bar_format="{desc} {bar} {n} %", leave=False, disable=None, delay=0.5) as bar:
        while job["outcome"] is None:
            try:
                known, job = len(job["notes"]), client.job(job["id"], wait=0.2)
                if len(job["notes"]) > known:  # as soon as it is planned, while Ctrl-C can still help
                    bar.clear()
                    _print_notes(job, known)
                status = client.status()
            except KeyboardInterrupt:
                client.abort()
                continue
            ours = status["job"] == job["id"]
            bar.set_description_str(activity(status) if ours else "queued", False)
            bar.update(status["progress"] * ours - bar.n)
    return job
