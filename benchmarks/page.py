"""Does an open page change the streamer's lateness? `python -m benchmarks.page [--rounds 1]`

Jobs with and without the page alternate, so that other load falls on both. Chromium runs on the same computer and
draws in software, which is the worst case. In a third set of jobs, the page also has a report built.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import psutil
from tqdm import trange

from benchmarks.results import Results
from motiond.daemon.runlog.records import JobRecord, TickRecord
from tests.daemon.browser import chromium
from tests.daemon.harness import Daemon, until

SECONDS = 4.0  # of each job
CASES = ("no page", "page open", "page and report")
ALLOWANCE = 0.1  # ms, a hundredth of a tick


def run_rounds(daemon, browser, rounds):
    """Return the peak memory of the daemon's processes, in MB."""
    service, peak = psutil.Process(daemon.process.pid), 0.0
    for number in trange(rounds * len(CASES), desc="jobs", mininterval=5):
        case, context = CASES[number % len(CASES)], browser.new_context()
        context.set_default_timeout(120_000)
        page = context.new_page()
        if case != "no page":
            page.goto(f"http://127.0.0.1:{daemon.child.client.port}/")
            page.wait_for_selector("#robot canvas")
        job = daemon.submit([30 * (-1) ** number] * 6, id=f"{case} {number}", duration=SECONDS)
        if case == "page and report":
            page.locator("#jobs a").last.click()
        while not (outcome := daemon.child.client.job(job, wait=0.2)["outcome"]):
            peak = max(peak, sum(map(proportional_memory, [service, *service.children()])))
        assert outcome == "done", daemon.status()
        until(lambda: len(service.children()) == 1, 120)  # a report must not run on into the job without a page
        context.close()
    return peak


def proportional_memory(process):
    try:
        return process.memory_full_info().pss / 1e6
    except psutil.NoSuchProcess:
        return 0.0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4, help="jobs of each case")
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        daemon = Daemon(Path(folder), streamer={"late_tick_limit": 30})  # a late tick is measured, not a fault
        try:
            real_time = os.sched_getscheduler(daemon.streamer_pid) == os.SCHED_FIFO
            memory = run_rounds(daemon, browser, rounds)
        finally:
            daemon.stop()
        lateness = {case: [] for case in CASES}
        for record in daemon.records((JobRecord, TickRecord)):
            if isinstance(record, JobRecord):
                ticks = lateness[record.id.rpartition(" ")[0]]
            else:
                ticks.append(record.late * 1e3)
    results, baseline = Results(), np.percentile(lateness[CASES[0]], [50, 99])
    for case, ticks in lateness.items():
        median, tail = figures = np.percentile(ticks, [50, 99])
        measured = f"median {median:.3f}, 99 % {tail:.3f}, worst {max(ticks):.2f} ms in {len(ticks)} ticks"
        target = f"median and 99 % within {ALLOWANCE} ms of no page", bool((figures <= baseline + ALLOWANCE).all())
        results.add(f"Tick lateness, {case}", measured, *(() if case == CASES[0] else target))
    results.add("Peak memory of the daemon's processes, a report's included (PSS)", f"{memory:.0f} MB")
    results.add("The streamer had real-time priority", "yes" if real_time else "no")


if __name__ == "__main__":
    main()
