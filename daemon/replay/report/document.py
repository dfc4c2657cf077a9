"""The report's HTML. All text passes through `_tag`, which escapes it."""

import html
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version

import msgspec

from motiond.daemon.graphics import assets
from motiond.daemon.replay.analysis import tables
from motiond.daemon.replay.reading.logs import Logs
from motiond.daemon.replay.report import plan_figures
from motiond.daemon.replay.report.collector import Collector, Detail
from motiond.daemon.replay.report.figures import Figure, JobFigures, drift, joint_labels
from motiond.daemon.replay.result import JobReplay, Replay
from motiond.daemon.runlog.records import SpliceRecord
from motiond.daemon.status.demand import demand_lines
from motiond.daemon.status.text import problem_lines

SHOWN_EVENTS = 30
SHOWN_JOB_CHARACTERS = 4000
_EVENTS = {"move": "end of move", "on": "output on", "off": "output off", "carry": "part changes hands in move"}


class _Markup(str):
    __slots__ = ()


def render(result: Replay, collector: Collector, logs: Logs) -> Iterator[str]:
    """The document in pieces, since it may be many megabytes."""
    details = collector.details
    options = (
        _tag("option", f"{detail.result.id} ({detail.result.outcome or 'unfinished'})", value=f"job-{number}")
        for number, detail in enumerate(details)
    )
    head = _tag(
        "head",
        _Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        _Markup(f'<meta http-equiv="Content-Security-Policy" content="{assets.content_policy(False)}">'),
        _Markup('<link rel="icon" href="data:,">'),
        _tag("title", f"motiond report: {logs.files[0].name}"),
        _tag("style", _Markup(assets.text("page.css"))),
    )
    yield f'<!doctype html>\n<html lang="en">{head}<body>'
    yield _tag(
        "header",
        _tag("h1", "motiond report ", _tag("small", f"{result.robot} on {result.driver}")),
        *_badges(result),
        _tag("nav", _tag("label", "Job ", _tag("select", *options, id="chooser"))),
    )
    yield _notice([result.soundness()], "good" if result.sound else "bad")
    yield _notice([result.planning()], "good" if result.same_plan else "")
    if result.first_difference:
        yield _notice([f"Not identical: {result.first_difference}"])
    if result.demand:
        yield _notice(result.demand_lines())
    yield from (_notice([note]) for note in result.notes)
    for number, detail in enumerate(details):
        yield _tag("article", *_job(detail), id=f"job-{number}", hidden="")
    yield _tag("div", *_overview(result, collector), id="overview", class_="columns")
    yield _tag("footer", _origin(logs))
    yield from (_tag("script", _Markup(assets.text(name))) for name in assets.REPORT_SCRIPTS)
    yield "</body></html>\n"


def _badges(result: Replay) -> Iterable[str]:
    """Only an unsound log is red: a better planner changes plans too."""
    badges = (
        ("sound", "good") if result.sound else ("not sound", "bad"),
        ("same plan today", "good") if result.same_plan else ("planned differently today", "held"),
        ("identical", "good") if result.identical else ("not identical", "held"),
    )
    return (_tag("span", text, class_=f"badge {colour}") for text, colour in badges)


def _overview(result: Replay, collector: Collector) -> Iterable[str]:
    if repeats := collector.repeats.result():
        rows = [tables.REPEAT_HEADINGS, *tables.repeat_rows(repeats)]
        yield _section("Repeats", "mean ± standard deviation; errors are the tool's peaks", _table(rows), wide=True)
    if any(len(repeat.days) > 1 for repeat in repeats):
        yield _section("Drift of lag", "", _plot(drift(repeats, "lag", "ms", 1e3)))
        yield _section("Drift of path error", "the tool's peak", _plot(drift(repeats, "path_error", "mm", 1.0)))
    rows = [
        (*tables.JOB_HEADINGS, *tables.DEMAND_HEADINGS, "sound", "same plan"),
        *map(_job_row, reversed(collector.listed)),
    ]
    note = f"the latest {len(collector.listed)} of {result.job_count}; --job ID draws any of them"
    yield _section("Jobs", note, _tag("div", _table(rows), class_="scroll"), wide=True)


def _job_row(job: JobReplay) -> list[str]:
    words = {True: "yes", False: "no", None: "-"}
    return [*tables.job_row(job), *tables.demand_cells(job.demand), words[job.sound], words[job.same_plan]]


def _job(detail: Detail) -> Iterable[str]:
    result = detail.result
    if result.error:
        yield _notice(problem_lines(msgspec.to_builtins(result.error)), "bad")
    facts = f"{result.outcome or 'unfinished'}; received {result.received:%Y-%m-%d %H:%M:%S} UTC from {result.source}"
    events = _section("Events", "from its end backwards, into earlier jobs", *_events(detail))
    sections = [_section(result.id, facts, *_answers(result), *_tracking(detail)), events]
    yield _tag("div", *sections, *_figures(detail), _as_received(detail), class_="columns")


def _answers(result: JobReplay) -> Iterable[str]:
    lines = [*result.answers(), *(f"not judged: {text}" for text in result.not_judged)]
    if result.difference:
        lines.append(f"not identical: {result.difference}")
    yield _notice([text[0].upper() + text[1:] for text in lines], "bad" if result.flaw else "good" * result.in_order)
    yield from (_tag("p", text) for text in demand_lines(result.demand, "as commanded"))
    if result.turn is not None:
        yield _tag("p", f"Of its turns, it took {result.turn:g}°.")
    if splice := result.took_over:
        yield _tag("p", f"It took over in motion from job {splice.job}, {_splice_point(splice, 'that job')}.")
    if splice := result.handed_over:
        yield _tag("p", f"Job {splice.job} took over in motion, {_splice_point(splice, 'this job')}.")


def _splice_point(splice: SpliceRecord, job: str) -> str:
    return f"at {splice.at:.3f} s of {job}'s plan" if splice.at > 0 else f"before {job} got to its own plan"


def _tracking(detail: Detail) -> Iterable[str]:
    result = detail.result
    if not result.tracking:
        yield _tag("p", "No feedback was logged." if result.setpoints else "No setpoint was logged.")
        return
    yield _tag("p", tables.tracking_sentence(result.tracking))
    yield _table(tables.tracking_rows(result.tracking, joint_labels(detail.job.cell.robot)))


def _events(detail: Detail) -> Iterable[str]:
    job = detail.job
    entries = [(event.time, event.tick, event.kind, event.message) for event in job.events]
    entries.append((job.record.time, None, "received", job.record.id))
    if end := job.outcome:
        entries.append((end.time, detail.result.last_tick, end.outcome, end.error.message if end.error else ""))
    rows = [
        [f"{job.wall_time(time):%H:%M:%S.%f}"[:-3], tables.number(tick, 0), _EVENTS.get(kind, kind), message]
        for time, tick, kind, message in sorted(entries, key=lambda entry: entry[0])[::-1][:SHOWN_EVENTS]
    ]
    yield _tag("div", _table([["UTC", "tick", "event", ""], *rows]), class_="scroll")


def _figures(detail: Detail) -> Iterable[str]:
    ticks = detail.trace.ticks
    if ticks and len(ticks.commanded.time):
        figures, kept = JobFigures(detail, ticks), len(ticks.time)
        thinned = f"; thinned to {kept} of {detail.trace.count} ticks" if kept < detail.trace.count else ""
        yield _section("Joints", f"commanded dotted, measured solid{thinned}", _plot(figures.joints()))
        yield _section("Tool path", "mm; the robot as it last stood", _plot(figures.tool_path()))
        yield _section("Total error", f"setpoint less measurement{thinned}", _plot(figures.errors(False)))
        note = f"setpoints delayed, and interpolated to the samples' times{thinned}"
        yield _section("Error without lag", note, _plot(figures.errors(True)))
        yield _section("Tick timing and override", thinned[2:], _plot(figures.timing()), wide=True)
    if detail.result.duration and detail.job.record.job:
        note, front = plan_figures.pareto(detail)
        yield _section("Pareto front", note, _plot(front) if front else "", wide=True)
        yield _section("Profiles", "as planned, against the limits", _plot(plan_figures.profiles(detail)), wide=True)


def _as_received(detail: Detail) -> str:
    record = detail.job.record
    text = msgspec.json.encode({"job": record.job, "registers": record.registers}).decode()
    shown = text if len(text) <= SHOWN_JOB_CHARACTERS else f"{text[:SHOWN_JOB_CHARACTERS]}…"
    return _section("As received", "with points, frames and programs as numbers", _tag("code", shown), wide=True)


def _origin(logs: Logs) -> str:
    assert logs.header is not None
    files = logs.files[0].name if len(logs.files) == 1 else f"{logs.files[0].name} to {logs.files[-1].name}"
    return (
        f"{files}, logged by motiond {logs.header.version} with policy {logs.header.policy_hash} on "
        f"{logs.header.processor}; replayed by motiond {version('motiond')}."
    )


def _tag(name: str, *children: str, **attributes: str) -> _Markup:
    opening = "".join(f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items())
    content = "".join(child if isinstance(child, _Markup) else html.escape(child) for child in children)
    return _Markup(f"<{name}{opening}>{content}</{name}>")


def _section(title: str, note: str, *content: str, wide: bool = False) -> str:
    return _tag("section", _tag("h2", title, " ", _tag("small", note)), *content, class_="wide" if wide else "")


def _notice(lines: Sequence[str], kind: str = "") -> str:
    """`kind` is "good", "bad" or, for a remark, empty."""
    return _tag("div", *(_tag("div", text) for text in lines), class_=f"notice {kind}".strip())


def _table(rows: Iterable[Sequence[str]]) -> str:
    cells = ([_tag("td" if number else "th", text) for text in row] for number, row in enumerate(rows))
    return _tag("table", *(_tag("tr", *row) for row in cells))


def _plot(figure: Figure) -> str:
    data = msgspec.json.encode(figure).decode().replace("<", "\\u003c")  # nothing in it can end the script
    height = figure["layout"].get("height")
    area = _tag("div", class_="plot", style=f"height: {height}px" if height else "")
    return _Markup(area + _tag("script", _Markup(data), type="application/json"))
