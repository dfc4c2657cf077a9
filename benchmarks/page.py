"""Does an open page change the streamer's lateness? `python -m benchmarks.page`

Jobs with and without the page alternate, so that other load falls on both. Chromium runs on the same computer and
draws in software, which is the worst case. In a third set of jobs, the page also has a report built.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import psutil
from tqdm import trange

from motiond.daemon.runlog.records import JobRecord, TickRecord
from tests.daemon.browser import chromium
from tests.daemon.harness import Daemon

ROUNDS, SECONDS = 4, 4.0
CASES = ("no page", "page open", "page and report")
ALLOWANCE = 0.1  # ms, a hundredth of a tick


def run_rounds(daemon, browser):
    """Return the peak memory of the daemon's processes, in MB."""
    service, peak = psutil.Process(daemon.process.pid), 0.0
    for number in trange(ROUNDS * len(CASES), desc="jobs", mininterval=5):
        case, context = CASES[number % len(CASES)], browser.new_context()
        page = context.new_page()
        if case != "no page":
            page.goto(f"http://127.0.0.1:{daemon.child.client.port}/")
            page.wait_for_selector("#robot canvas")
        job = daemon.submit([30 * (-1) ** number] * 6, id=f"{case} {number}", duration=SECONDS)
        if case == "page and report":
            page.locator("#jobs a").last.click()
        while not daemon.child.client.job(job, wait=0.2)["outcome"]:
            peak = max(peak, sum(map(proportional_memory, [service, *service.children()])))
        context.close()
    return peak


def proportional_memory(process):
    try:
        return process.memory_full_info().pss / 1e6
    except psutil.NoSuchProcess:
        return 0.0


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        daemon = Daemon(Path(folder))
        try:
            real_time = os.sched_getscheduler(daemon.streamer_pid) == os.SCHED_FIFO
            memory = run_rounds(daemon, browser)
        finally:
            daemon.stop()
        lateness = {case: [] for case in CASES}
        for record in daemon.records((JobRecord, TickRecord)):
            if isinstance(record, JobRecord):
                ticks = lateness[record.id.rpartition(" ")[0]]
            else:
                ticks.append(record.late * 1e3)
    print("| Case | Ticks | Median ms | 99 % ms | Worst ms | Target | |\n|---|---|---|---|---|---|---|")
    baseline = np.percentile(lateness[CASES[0]], [50, 99])
    for case, ticks in lateness.items():
        median, tail = figures = np.percentile(ticks, [50, 99])
        verdict = "met" if (figures <= baseline + ALLOWANCE).all() else "MISSED"
        target = " | " if case == CASES[0] else f"median and 99 % within {ALLOWANCE} ms of no page | {verdict}"
        print(f"| {case} | {len(ticks)} | {median:.3f} | {tail:.3f} | {max(ticks):.2f} | {target} |")
    print(
        f"\nReal-time priority: {'yes' if real_time else 'no'}. The daemon's processes peaked at {memory:.0f} MB (PSS)."
    )


if __name__ == "__main__":
    main()
