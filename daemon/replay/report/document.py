"""The report as a whole: the shift, replay's answers, the history, the jobs, and some of those in full."""

from collections.abc import Iterator
from importlib.metadata import version
from itertools import groupby

from motiond.daemon.graphics import assets
from motiond.daemon.graphics.markup import Markup, tag
from motiond.daemon.history import text as words
from motiond.daemon.history.shift import Shift
from motiond.daemon.replay.analysis import tables
from motiond.daemon.replay.reading.logs import Logs
from motiond.daemon.replay.report.collector import Collector
from motiond.daemon.replay.report.figures import drift
from motiond.daemon.replay.report.job_part import job_article
from motiond.daemon.replay.report.parts import (
    EVENT_HEADINGS,
    badge,
    divider,
    event_rows,
    heading,
    notice,
    remark,
    row,
    table,
)
from motiond.daemon.replay.result import JobReplay, Replay

SHOWN_GAPS = 10
SHOWN_REPEATS = 20
_JOB_FIGURES = (
    "Lag is how far the robot trails its setpoints. Error is the tool's largest error once that lag is taken out, and "
    "path its largest distance from the commanded path. A ~ marks an estimate."
)


def render(result: Replay, collector: Collector, logs: Logs) -> Iterator[str]:
    """The document in pieces, since it may be many megabytes. One of chosen jobs has no shift."""
    details = collector.details
    anchors = {id(detail.result): f"job-{number}" for number, detail in enumerate(details)}
    head = tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{assets.content_policy(served=False)}">'),
        Markup('<link rel="icon" href="data:,">'),
        tag("title", f"motiond report: {', '.join(sorted(logs.ids)) or logs.files[0].name}"),
        tag("style", Markup(assets.text("report.css"))),
    )
    yield f'<!doctype html>\n<html lang="en">{head}<body>'
    yield tag("header", heading("h1", "motiond report", " and ".join(result.cells)), tag("div", *_badges(result, logs)))
    if logs.ids:
        yield from (notice([note]) for note in result.notes)
    else:
        yield from _overview(result, collector, logs, anchors)
    yield from (job_article(detail, anchors[id(detail.result)]) for detail in details)
    yield tag("footer", _origin(logs))
    yield tag("script", Markup(assets.text("report.js")))
    yield "</body></html>\n"


def _badges(result: Replay, logs: Logs) -> Iterator[str]:
    """A changed plan is not red, since a better planner changes plans too."""
    faults = sum(loss.count for loss in result.shift.losses if loss.is_fault) if result.shift else 0
    if faults:
        yield badge(words.counted(faults, "fault"), "bad")
    if logs.flaws or logs.gaps:
        yield badge("history incomplete", "bad")
    calm = "" if faults or logs.gaps or logs.ids else "good"  # these speak of the log, and not of how the cell ran
    yield badge("log sound", calm) if result.sound else badge("log not sound", "bad")
    yield badge("same plan today", calm) if result.same_plan else badge("planned differently today", "warn")
    yield badge("identical", calm) if result.identical else badge("not identical", "warn")


def _overview(result: Replay, collector: Collector, logs: Logs, anchors: dict[int, str]) -> Iterator[str]:
    sections = {
        "The shift": list(_shift(result.shift, logs)),
        "History": list(_history(result)),
        "Jobs": list(_jobs(result, collector.listed, anchors)),
        "Repeats": list(_repeats(collector)),
        "Replay": list(_answers(result)),
    }
    present = {title: title.rpartition(" ")[2].lower() for title, content in sections.items() if content}
    yield tag("nav", *(tag("a", title, href=f"#{anchor}") for title, anchor in present.items()))
    yield from (tag("section", tag("h2", title), *sections[title], id=anchor) for title, anchor in present.items())


def _shift(shift: Shift | None, logs: Logs) -> Iterator[str]:
    if shift:
        yield remark(f"{words.span_sentence(shift)}.")
        yield tag("p", f"{words.jobs_sentence(shift)} {words.lost_sentence(shift)}", class_="lead")
        if len(shift.jobs) > 1:
            parts = (tag("span", f"{n} {name}", class_=name, style=f"flex-grow:{n}") for name, n in shift.jobs.items())
            yield tag("div", *parts, class_="bar")
        rows = [
            row([words.cause_name(cause), time, str(cause.count), cause.advice], (0, 3), (1, 2))
            for time, cause in words.main_causes(shift)
        ]
        if rows:
            yield table(("cause", "time\N{NO-BREAK SPACE}lost", "times", "what to do"), rows, (1, 2), "causes")
    if missing := [*logs.flaws, *logs.gaps]:
        more = [f"and {len(missing) - SHOWN_GAPS} more, which the history has"] * (len(missing) > SHOWN_GAPS)
        yield notice([tag("b", "Missing from the history:"), *missing[:SHOWN_GAPS], *more], "bad")


def _history(result: Replay) -> Iterator[str]:
    if not result.events:
        return
    scope = "Every event that was not routine"
    if len(result.events) < result.event_count:
        scope = f"The latest {len(result.events)} of {result.event_count} events that were not routine"
    yield remark(f"{scope}. `motiond events` also lists each job, input and output.")
    days = groupby(result.events, lambda event: event.time.date())
    yield table(
        EVENT_HEADINGS,
        (each for day, events in days for each in (divider(str(day)), *event_rows(events))),
        kind="events",
    )


def _jobs(result: Replay, listed: list[JobReplay], anchors: dict[int, str]) -> Iterator[str]:
    if not listed:
        return
    scope = "All jobs"
    if len(listed) < result.job_count:
        scope = f"{len(listed)} of {result.job_count} jobs: the latest that went well, and the latest that did not"
    yield remark(f"{scope}. The underlined ones follow in full; `motiond replay --job ID --report FILE` draws any.")
    _, outcome, *figures, _, _ = tables.JOB_HEADINGS
    has_margins = any(job.demand and job.demand.least_margin is not None for job in listed)
    demands = ("joules", "torque margin %")[: 1 + has_margins]
    headings = ("received UTC", "job", outcome, *figures, *demands, "replay")
    numbers = range(3, len(headings) - 1)

    def job_row(job: JobReplay) -> str:
        cells = _job_cells(job, anchors.get(id(job)), len(result.cells) > 1, len(demands))
        return row(cells, (1,), numbers, "trouble" * _is_trouble(job))

    days = groupby(listed, lambda job: job.received.date())
    rows = (each for day, jobs in days for each in (divider(str(day), len(headings)), *map(job_row, jobs)))
    yield table(headings, rows, numbers, "jobs")
    yield remark(_JOB_FIGURES)


def _is_trouble(job: JobReplay) -> bool:
    return job.outcome in (None, "refused", "faulted") or not job.sound


def _job_cells(job: JobReplay, anchor: str | None, with_cell: bool, demands: int) -> list[str]:
    _, outcome, *figures, _, _ = tables.job_row(job)
    error = f"{job.error.code} {job.error.name}" if job.error else ""
    about = "; ".join(filter(None, [f"{job.robot} on {job.driver}" * with_cell, tables.order_text(job), error]))
    name = tag("div", tag("a", job.id, href=f"#{anchor}") if anchor else job.id, " ", tag("small", about))
    answer = "not sound" if job.flaw else {True: "same plan", False: "other plan", None: "-"}[job.same_plan]
    return [f"{job.received:%H:%M:%S}", name, outcome, *figures, *tables.demand_cells(job.demand)[:demands], answer]


def _repeats(collector: Collector) -> Iterator[str]:
    if not (repeats := collector.repeats.result()):
        return
    scope = f"The {SHOWN_REPEATS} most frequent of {len(repeats)} jobs" if repeats[SHOWN_REPEATS:] else "Jobs"
    yield remark(f"{scope} that were done more than once: mean ± standard deviation.")
    numbers = range(2, len(tables.REPEAT_HEADINGS) - 1)
    rows = (row(cells, (numbers.stop,), numbers) for cells in tables.repeat_rows(repeats[:SHOWN_REPEATS]))
    yield table(tables.REPEAT_HEADINGS, rows, numbers)
    if any(len(repeat.days) > 1 for repeat in repeats):
        charts = (
            drift(repeats, "lag", "Drift of lag, ms", 1e3),
            drift(repeats, "path_error", "Drift of path error, mm", 1),
        )
        yield tag("div", *charts, class_="pair")


def _answers(result: Replay) -> Iterator[str]:
    yield notice([result.soundness()], "good" if result.sound else "bad")
    yield notice([result.planning()], "good" if result.same_plan else "")
    if result.first_difference:
        yield notice([f"Not identical: {result.first_difference}"])
    yield from (tag("p", text) for text in (*result.demand_lines(), *result.notes))


def _origin(logs: Logs) -> str:
    assert logs.header is not None
    files = logs.files[0].name if len(logs.files) == 1 else f"{logs.files[0].name} to {logs.files[-1].name}"
    return (
        f"{files}, logged by motiond {logs.header.version} with policy {logs.header.policy_hash} on "
        f"{logs.header.processor}; replayed by motiond {version('motiond')}."
    )
