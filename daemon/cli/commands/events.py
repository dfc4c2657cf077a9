"""motiond events"""

import argparse

from motiond.daemon.cli.options import add_logs, chosen_logs, instant
from motiond.daemon.system.quick_start import quick_start


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_logs(parser)
    since = "only from then on: 2027-03-01T22:00+01:00, UTC unless stated, or an age such as 8h"
    parser.add_argument("--since", type=instant, metavar="TIME", help=since)
    parser.add_argument("--until", type=instant, metavar="TIME", help="only before then")
    parser.add_argument("--brief", action="store_true", help="leave out jobs that went well, inputs and outputs")
    parser.add_argument("--json", action="store_true", help="print the events as JSON")
    parser.epilog = "Exits 1 if a log cannot be read, or is missing from a folder."


def run(args: argparse.Namespace) -> int:
    with quick_start(collect_seldom=True):
        import tempfile

        from motiond.daemon.cli.log_output import JsonList, print_flaws, reading_progress
        from motiond.daemon.history.series import LogSeries
        from motiond.daemon.history.text import event_line
        from motiond.daemon.replay.analysis.tables import printable
        from motiond.daemon.status.events import Event

    logs, count = LogSeries(chosen_logs(args), args.since), 0
    with tempfile.TemporaryFile() as spool:
        events = JsonList(spool)

        def tell(event: Event) -> None:
            nonlocal count
            if event.is_within(args.since, args.until) and not (args.brief and event.severity == "routine"):
                count += 1
                events.append(event) if args.json else show(printable(event_line(event)))

        with reading_progress(logs) as show:
            logs.listeners.append(tell)
            logs.read_events()
        if args.json:
            events.print_within({"missing": [*logs.flaws, *logs.gaps]}, "events")
        elif not count:
            print("No logged event matches.")
    return print_flaws(logs)
