"""motiond events"""

import argparse

from motiond.daemon.cli.options import add_logs, add_period, chosen_logs, chosen_period
from motiond.daemon.system.quick_start import quick_start


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_logs(parser)
    add_period(parser)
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
    logs.keep_to(*chosen_period(args))
    with tempfile.TemporaryFile() as spool:
        events = JsonList(spool)

        def tell(event: Event) -> None:
            nonlocal count
            if event.is_within(*logs.period) and not (args.brief and event.severity == "routine"):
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
