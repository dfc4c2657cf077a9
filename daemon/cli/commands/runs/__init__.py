"""motiond runs"""

import argparse
from pathlib import Path

from motiond.daemon.cli.options import add_logs, add_period, chosen_logs, chosen_period
from motiond.daemon.system.quick_start import quick_start


def _count(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) <= 100_000):
        raise argparse.ArgumentTypeError("give a number from 1 to 100000")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_logs(parser)
    only = parser.add_argument_group("filters")
    only.add_argument("--id", metavar="PATTERN", help="an id, or a pattern such as 'pick-*'")
    outcomes = ("done", "refused", "aborted", "faulted", "unfinished")
    only.add_argument("--outcome", action="append", type=str.lower, choices=outcomes, help="may be repeated")
    only.add_argument("--error", metavar="CODE", help="an error's number or name")
    only.add_argument("--source", metavar="TEXT", help="modbus, http or part of an address")
    only.add_argument("--group", help="the repeats of one job")
    add_period(only)
    only.add_argument("--last", type=_count, metavar="N", help="only the last N that match")
    parser.add_argument("--repeats", action="store_true", help="show mean and spread of repeated jobs, day by day")
    parser.add_argument("--json", action="store_true", help="print jobs, events and repeats as JSON")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write the jobs as CSV")


def run(args: argparse.Namespace) -> int:
    with quick_start(collect_seldom=True):
        from motiond.daemon.cli.commands.runs.listing import Filter, list_jobs
        from motiond.daemon.cli.log_output import check_outputs
        from motiond.daemon.replay.reading.logs import Logs
        from motiond.daemon.system.compilation import compile_progress

    only = Filter(args.id, args.source, args.since, args.until, args.outcome, args.error, args.group, args.last)
    logs = Logs(chosen_logs(args), only.admits)
    check_outputs([*logs.files, args.config], args.csv)
    logs.keep_to(*chosen_period(args))
    with compile_progress():
        return list_jobs(logs, only, args.repeats, args.json, args.csv)
