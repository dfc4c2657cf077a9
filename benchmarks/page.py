"""How soon is the live page usable, and does it disturb the ticks? `python -m benchmarks.page [--rounds 1]`

The cell is the machine-tending example. Jobs with and without the page alternate, so that other load falls on both.
Chromium runs on the same computer and draws in software at 1024x600, which is the worst case. In a third set of jobs,
the page also opens a report. Each page starts with an empty cache.
"""

import argparse
import os
import shutil
import tempfile
import time
import tomllib
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from tqdm import trange

from benchmarks.results import Results
from motiond.daemon.runlog.records import JobRecord, TickRecord
from tests.daemon.browser import chromium
from tests.daemon.harness import Daemon
from tests.daemon.page.operating import PANEL

EXAMPLE = Path(__file__).parents[1] / "deploy" / "machine_tending"
SECONDS = 4.0  # of each job
CASES = ("no page", "page open", "page and report")
ALLOWANCE = 0.1  # ms, a hundredth of a tick
DRAWN = "#labels span, article svg"  # of the page, and of a report

# The browser's own clock, after the next paint, so that the time which Playwright takes to notice does not count.
# In a report's tab this runs before the document comes, so there it hooks the call that completes the report.
NOTE_WHEN_DRAWN = f"""window.drawnAt = new Promise((resolve) => {{
  const afterPaint = () => requestAnimationFrame(() => setTimeout(() => resolve(Date.now())));
  const look = () => document.querySelector("{DRAWN}") && afterPaint(), close = Document.prototype.close;
  new MutationObserver(look).observe(document, {{ childList: true, subtree: true }});
  Document.prototype.close = function () {{ close.call(this); look(); }};
}})"""


def seconds_until_drawn(page, since):
    page.locator(DRAWN).first.wait_for(state="attached")
    return page.evaluate("window.drawnAt") / 1e3 - since


def cpu_seconds(processes):
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total


def browser_processes():
    return [child for child in psutil.Process().children(recursive=True) if "chrom" in child.name()]


def proportional_memory(process):
    try:
        return process.memory_full_info().pss / 1e6
    except psutil.NoSuchProcess:
        return 0.0


def run_round(daemon, context, case, number, figures):
    service = psutil.Process(daemon.process.pid)
    if case != "no page":
        page = context.new_page()
        began, cpu = time.time(), cpu_seconds(browser_processes())
        page.goto(f"http://127.0.0.1:{daemon.child.client.port}/")
        figures["usable"].append(seconds_until_drawn(page, began))
        figures["usable CPU"].append(cpu_seconds(browser_processes()) - cpu)
    watched = {"service": [service], "browser": browser_processes()}
    began, cpu = time.time(), {name: cpu_seconds(processes) for name, processes in watched.items()}
    job = daemon.submit([-15 - 15 * (-1) ** number, 0, 0, 0, 20, 0], id=f"{case} {number}", duration=SECONDS)
    if case == "page and report":
        page.get_by_role("link", name="Jobs").click()
        link = page.get_by_role("link", name=f"page open {number - 1}")
        page.evaluate("() => addEventListener('click', () => (window.clickedAt = Date.now()), true)")
        with context.expect_page() as opened:
            link.click()
    while not (outcome := daemon.child.client.job(job, wait=0.2)["outcome"]):
        figures["memory"].append(sum(map(proportional_memory, [service, *service.children(recursive=True)])))
    assert outcome == "done", daemon.status()
    for name, processes in watched.items():
        figures[case, name].append((cpu_seconds(processes) - cpu[name]) / (time.time() - began))
    if case == "page and report":
        figures["report"].append(seconds_until_drawn(opened.value, page.evaluate("window.clickedAt") / 1e3))


def lateness_by_case(daemon):
    lateness = {case: [] for case in CASES}
    for record in daemon.records((JobRecord, TickRecord)):
        if isinstance(record, JobRecord):
            ticks = lateness[record.id.rpartition(" ")[0]]
        else:
            ticks.append(record.late * 1e3)
    return lateness


def print_results(figures, lateness, real_time):
    results, baseline = Results(), np.percentile(lateness[CASES[0]], [50, 99])
    results.at_most("From the request to the state and the drawn cell, slowest", max(figures["usable"]), 2, "s")
    results.add("The browser's CPU time for that, median", f"{np.median(figures['usable CPU']):.2f} s")
    results.at_most(
        "From a click to the job's report with its first plot, median", np.median(figures["report"]), 1, "s"
    )
    for case, ticks in lateness.items():
        median, tail = shares = np.percentile(ticks, [50, 99])
        measured = f"median {median:.3f}, 99 % {tail:.3f}, worst {max(ticks):.2f} ms in {len(ticks)} ticks"
        target = f"median and 99 % within {ALLOWANCE} ms of no page", bool((shares <= baseline + ALLOWANCE).all())
        results.add(f"Tick lateness, {case}", measured, *(() if case == CASES[0] else target))
    alone, served, drawing = (
        100 * np.median(figures[key])
        for key in (("no page", "service"), ("page open", "service"), ("page open", "browser"))
    )
    results.add("The service's share of a core in a job", f"{served:.0f} % with the page, {alone:.0f} % without")
    results.add("The browser's share of a core in a job", f"{drawing:.0f} %")
    results.add("Peak memory of the daemon's processes, a report's included (PSS)", f"{max(figures['memory']):.0f} MB")
    results.add("The streamer had real-time priority", "yes" if real_time else "no")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4, help="jobs of each case")
    rounds, figures = parser.parse_args().rounds, defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        shutil.copy(EXAMPLE / "tend.toml", folder)
        tables = tomllib.loads((EXAMPLE / "cell.toml").read_text())
        daemon = Daemon(Path(folder), streamer={"late_tick_limit": 30}, **tables)  # a late tick is measured, no fault
        try:
            real_time = os.sched_getscheduler(daemon.streamer_pid) == os.SCHED_FIFO
            for number in trange(rounds * len(CASES), desc="jobs", mininterval=5):
                with browser.new_context(viewport=PANEL) as context:
                    context.set_default_timeout(180_000)
                    context.add_init_script(NOTE_WHEN_DRAWN)
                    run_round(daemon, context, CASES[number % len(CASES)], number, figures)
        finally:
            daemon.stop()
        print_results(figures, lateness_by_case(daemon), real_time)


if __name__ == "__main__":
    main()
