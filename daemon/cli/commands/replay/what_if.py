"""`motiond replay --config` and `--prefer`: the logged jobs beside the tried ones, as a table or JSON."""

import tempfile
from pathlib import Path

from msgspec.structs import asdict

from motiond.daemon.cell.cell_file import Prefer
from motiond.daemon.cell.loading import load_cell
from motiond.daemon.cli.log_output import JsonList, print_flaws, reading_progress
from motiond.daemon.replay.analysis.tables import DEMAND_HEADINGS, demand_cells, line, number, printable
from motiond.daemon.replay.analysis.what_if import Trial, what_if
from motiond.daemon.replay.analysis.what_if_totals import Totals
from motiond.daemon.replay.reading.logs import Logs

_HEADINGS = ("", "cycle s", "jerk", "rms acc", "vel %", "acc %", "jerk %", "range", "error mm", *DEMAND_HEADINGS, "job")
_WIDTHS = (7, 8, 8, 8, 6, 6, 6, 10, 8, 9, 8, 0)
_STARTS = {
    "logged": "",
    "spliced": " (taking over from the job before)",
    "last known": " (from the last known position)",
    "home": " (from the home position)",
}


def run_what_if(logs: Logs, as_json: bool, config: Path | None, prefer: Prefer | None) -> int:
    cell = load_cell(config) if config else None
    totals = Totals()
    with tempfile.TemporaryFile() as spool:
        jobs = JsonList(spool)
        with reading_progress(logs) as show:
            for count, job in enumerate(what_if(logs, cell, prefer)):
                totals.add(job)
                if as_json:
                    jobs.append(job)
                    continue
                headings = [] if count else [line(_HEADINGS, _WIDTHS)]
                name = job.id + _STARTS[job.start]
                show("\n".join([*headings, _row("logged", job.logged, job.id), _row("what if", job.tried, name)]))
        if as_json:
            jobs.print_within(asdict(totals), "jobs")
        else:
            print("The percentages are the margins left to the limits; the error is the tool's peak on the simulator.")
            print("\n".join(map(printable, totals.lines())))
    return print_flaws(logs) or int(totals.now_refused > 0)


def _row(side: str, trial: Trial, job_id: str) -> str:
    if not (effort := trial.effort):
        why = f"did not run: {trial.refusal.message}" if trial.refusal else "has no plan in the log"
        return line([side, f"{job_id} {why}"], (7, 0))
    cells = [
        *(number(value, 3) for value in (effort.duration, effort.jerk, effort.energy)),
        *(number(value, 1) for value in (effort.velocity_margin, effort.acceleration_margin, effort.jerk_margin)),
        f"{number(effort.range_margin, 1)} {effort.range_margin_unit}",
        number(trial.tool_error, 2),
        *demand_cells(trial.demand),
    ]
    return line([side, *cells, job_id], _WIDTHS)
