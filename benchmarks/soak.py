"""Short jobs, routes, splices and waits back to back under polling load, with holds, aborts and dropped connections."""

import argparse
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from tqdm import tqdm

from benchmarks.load import polling
from benchmarks.results import Results
from benchmarks.soak_rounds import Rounds, cell_tables
from motiond.daemon.runlog.reader import LogReader
from motiond.daemon.runlog.records import OutcomeRecord, TickRecord
from tests.daemon.harness import Daemon

LOG_BUDGET = 20  # MB, so small that logs are pruned during the run
SAMPLE_PERIOD = 3.0  # s between readings of the logs and the footprint
TROUBLE = re.compile(r'"event": "fault"|Traceback')  # in the journal
HAPPENINGS = {
    "route": "Free moves that went round the post",
    "replacement": "Replacements that took over in motion",
    "chain": "Queued jobs that blended into the next",
    "wait": "Waits at which the robot stood until the PLC's input came",
}
SURPRISES = {
    "wrong outcome": "Jobs that did not end as they should",
    "untrue done": "Jobs that were `done` away from their target",
    "wrong motion": "Motions into the post, or past a wait",
    "error": "Requests that failed or timed out",
}
FOOTPRINT = (  # each with its unit, and by how much it may grow
    ("Resident memory of service and streamer", " MB", 5),
    ("Their descriptors", "", 1),
    ("Their threads", "", 0),
    ("Resident memory of the planning processes", " MB", 5),
    ("Their descriptors", "", 1),
    ("Their threads", "", 0),
)


class LogAudit:
    """Reads each log once it is closed, before it can be pruned."""

    def __init__(self, daemon):
        self._daemon, self._read = daemon, set()
        self.setpoints, self.outcomes, self.largest_folder = 0, Counter(), 0
        self.replacements, self.latest_tick = 0, 0.0

    def catch_up(self, daemon_stopped=False):
        logs = self._daemon.logs()
        self.largest_folder = max(self.largest_folder, sum(path.stat().st_size for path in logs))
        for path in set(logs if daemon_stopped else logs[:-1]) - self._read:
            self._read.add(path)
            for record in LogReader(path):
                if isinstance(record, TickRecord):
                    self.setpoints += record.cmd is not None
                    self.latest_tick = max(self.latest_tick, record.late)
                elif isinstance(record, OutcomeRecord):
                    self.outcomes[record.id] += 1
                    self.replacements += bool(record.handed_over and not record.handed_over.blends)

    @property
    def pruned(self):
        return len(self._read) - len(self._daemon.logs())


def footprint(daemon):
    service = psutil.Process(daemon.process.pid)
    moving = [service, psutil.Process(daemon.streamer_pid)]
    planning = [child for child in service.children(recursive=True) if child not in moving]
    return np.concatenate(
        [
            np.sum([(p.memory_info().rss / 1e6, p.num_fds(), p.num_threads()) for p in processes], axis=0)
            for processes in (moving, planning)
        ]
    )


def soak(daemon, rounds, audit, seconds):
    """Return the footprints. It ends early only if the daemon dies."""
    footprints, began, sample_due = [], time.monotonic(), 0.0
    with tqdm(total=seconds, unit="s", disable=None) as bar:
        while (elapsed := time.monotonic() - began) < seconds and daemon.process.poll() is None:
            if elapsed >= sample_due:
                sample_due = elapsed + SAMPLE_PERIOD
                bar.update(round(elapsed) - bar.n)
                try:
                    with suppress(psutil.NoSuchProcess):  # a worker has just retired
                        footprints.append(footprint(daemon))
                    audit.catch_up()
                except Exception as error:
                    rounds.surprise("error", repr(error))
            rounds.play()
    return footprints


def add_footprint(results, footprints):
    tenths = np.array_split(footprints, min(10, len(footprints)))
    early, late = np.median(tenths[len(tenths) > 1], axis=0), np.median(tenths[-1], axis=0)
    for (name, unit, allowed), first, last in zip(FOOTPRINT, early, late, strict=True):
        figure = f"{first:.4g} to {last:.4g}{unit}"
        results.add(
            f"{name}, second to last tenth of the run", figure, f"flat (+{allowed}{unit})", last - first <= allowed
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder), storage={"log_budget": LOG_BUDGET}, **cell_tables())
        try:
            audit, rounds, began = LogAudit(daemon), Rounds(daemon, np.random.default_rng(args.seed)), time.monotonic()
            with polling(daemon, 6, pause=0.02) as answers:
                footprints = soak(daemon, rounds, audit, 60 * args.minutes)
                seconds, is_alive = time.monotonic() - began, daemon.process.poll() is None
            lost = daemon.status()["lost_log_records"] if is_alive else 0
        finally:
            daemon.stop()
        audit.catch_up(daemon_stopped=True)
        missing, pruned = daemon.plant.received - audit.setpoints, audit.pruned
        troubles = [line for line in daemon.child.output.read_text().splitlines() if TROUBLE.search(line)]
    print(*troubles, sep="\n", file=sys.stderr)
    results, happened = Results(), rounds.happened + Counter(replacement=audit.replacements)
    tally = ", ".join(f"{count} {outcome}" for outcome, count in rounds.outcomes.most_common())
    results.add(f"Jobs in {seconds / 60:.0f} minutes, with {answers.value / seconds:.0f} polls a second", tally)
    for kind, what in HAPPENINGS.items():
        results.add(what, f"{happened[kind]} of {rounds.played[kind]}", "> 0", happened[kind] > 0)
    for kind, what in SURPRISES.items():
        results.at_most(what, rounds.surprises[kind], 0, digits=9)
    results.at_most("Faults, tracebacks and deaths of the daemon", len(troubles) + (not is_alive), 0)
    wrong = rounds.sent - sum(count == 1 for count in audit.outcomes.values())
    results.at_most("Jobs without exactly one logged outcome", abs(wrong), 0)
    results.at_most(f"Lost log records, of {audit.setpoints} setpoints", lost + abs(missing), 0)
    results.add("Latest tick", f"{1000 * audit.latest_tick:.3g} ms")
    results.at_most(
        f"Log folder at its largest; {pruned} files were pruned", audit.largest_folder / 1e6, LOG_BUDGET, "MB"
    )
    add_footprint(results, footprints)


if __name__ == "__main__":
    main()
