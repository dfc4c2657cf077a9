"""The conformance campaign: random disturbed jobs on every driver, judged by the emulators' true motion."""

import argparse
import json
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from benchmarks.results import print_table, verdict
from tests.conformance.campaign import STOP_SHARE, run_cell
from tests.conformance.controllers import CONTROLLERS
from tests.conformance.flows import COUNTED, FLOWS
from tests.conformance.judge import RULES

OUTCOMES = ("done", "aborted", "faulted", "unknown", "refused")
SIGNALS = ("with waits", "through a door", "faulted by an input")
RECOVERIES = ("backed out", "resumed", "recovery stopped", "from off the path")
DISTURBANCES = ("hold", "override", "abort", "fault")


def one_cell(name, seed, jobs, args):
    """A cell whose result was kept is not run again, so an interrupted campaign goes on where it stood."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)) / f"{name}-{seed}"
        kept = folder / "result.json"
        if not kept.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            options = not args.plain, not args.no_faults, args.keep, args.shape, args.flows, args.stop_share
            kept.write_text(json.dumps(run_cell(name, seed, jobs, folder, *options)))
        return json.loads(kept.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drivers", nargs="+", choices=CONTROLLERS, default=list(CONTROLLERS))
    parser.add_argument("--jobs", type=int, default=1000, help="that each driver accepts; refused ones are extra")
    parser.add_argument("--batch", type=int, default=50, help="jobs of one cell, with its own limits and options")
    parser.add_argument(
        "--seed", type=int, default=0, help="of the first cell; it also chooses the limits, and if even, signals"
    )
    parser.add_argument("--cells", type=int, default=10, help="run side by side")
    parser.add_argument("--plain", action="store_true", help="leave the emulators at their default options")
    parser.add_argument("--no-faults", action="store_true", help="only holds, overrides and aborts")
    parser.add_argument("--shape", help="only jobs of this shape of tests/conformance/scripts.py, such as free_moves")
    parser.add_argument("--flows", nargs="+", choices=set(FLOWS), default=FLOWS, help="how a job is sent")
    parser.add_argument("--stop-share", type=float, default=STOP_SHARE, help="of the jobs, to abort or fault")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="for the cells' logs, results and evidence; a rerun goes on from it"
    )
    args = parser.parse_args()
    batches = [min(args.batch, args.jobs - first) for first in range(0, args.jobs, args.batch)]
    subprocess.run(
        [sys.executable, "-P", "-m", "motiond.daemon", "compile", "--robot", "hp20d"], check=True, stdout=sys.stderr
    )
    totals = {name: Counter() for name in args.drivers}
    with ProcessPoolExecutor(args.cells, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        cells = {
            pool.submit(one_cell, name, seed, jobs, args): name
            for seed, jobs in enumerate(batches, args.seed)
            for name in args.drivers
        }
        for future in as_completed(cells):
            counts, violations = future.result()
            totals[cells[future]].update(counts)
            for violation in violations:
                print(f"<!-- {violation} -->", flush=True)

    def table(title, keys):
        rows = [[key.capitalize(), *(counts[key] for counts in totals.values())] for key in keys]
        print_table(title, ["", *(f"`{name}`" for name in totals)], rows)

    kinds = ["ran", "with free moves", "with a part"]
    table("Jobs, and what was done to them", [*kinds, *SIGNALS, *COUNTED, *OUTCOMES, *DISTURBANCES])
    table("Recoveries of the jobs that stopped", RECOVERIES)
    causes = sorted({key for counts in totals.values() for key in counts if ":" in key})
    table("Why jobs were refused, and faults between jobs", causes)
    table("Jobs that broke a rule, and cells that got stuck", [*RULES, "stuck"])
    met = all(
        counts["ran"] == args.jobs and not any(counts[rule] for rule in (*RULES, "stuck")) for counts in totals.values()
    )
    print(f"\n{args.jobs} jobs on each with no violation: {verdict(met)}")


if __name__ == "__main__":
    main()
