"""The part of a report that tells of one job."""

from collections.abc import Iterator

import msgspec

from motiond.daemon.graphics.markup import Markup, tag
from motiond.daemon.history.text import counted
from motiond.daemon.replay.analysis import tables
from motiond.daemon.replay.analysis.effort import effort
from motiond.daemon.replay.report import plan_figures
from motiond.daemon.replay.report.collector import Detail
from motiond.daemon.replay.report.figures import TOTAL, WITHOUT_LAG, JobFigures
from motiond.daemon.replay.report.parts import EVENT_HEADINGS, badge, divider, event_rows, heading, notice, row, table
from motiond.daemon.replay.result import JobReplay
from motiond.daemon.runlog.records import SpliceRecord
from motiond.daemon.status.demand import demand_lines
from motiond.daemon.status.events import Kind
from motiond.daemon.status.outcomes import Outcome
from motiond.daemon.status.text import problem_lines
from motiond.models.units import joint_unit

SHOWN_JOB_CHARACTERS = 4000
_HOW_TO_ZOOM = "Drag across a chart to zoom in, double-click to zoom out, and click a name to hide its line."


def job_article(detail: Detail, anchor: str) -> Markup:
    result, drawn = detail.result, bool(detail.trace.commanded)
    outcome = result.outcome or "unfinished"
    facts = (
        f"Received {result.received:%Y-%m-%d %H:%M:%S} UTC from {result.source}, for {result.robot} on {result.driver}"
    )
    return tag(
        "article",
        tag("h2", f"Job {result.id} ", badge(outcome, outcome)),
        tag("p", "; ".join(filter(None, [facts, tables.order_text(result)])), class_="note"),
        *_trouble(detail),
        *_answers(result),
        *_events(detail),
        *(_motion(detail) if drawn else ()),
        *_plan(detail),
        *_as_ordered(detail),
        id=anchor,
        class_="drawn" * drawn,
    )


def _trouble(detail: Detail) -> Iterator[str]:
    """A job that was cut off has its error only from the next start of the daemon."""
    events = detail.story.own.after()
    error = detail.result.error or next((event.error for event in detail.story.after if event.outcome), None)
    if error:
        message, remedy = problem_lines(msgspec.to_builtins(error))
        move = next((event.move for event in events if event.kind in (Kind.FAULT, Kind.ABORT) and event.move), None)
        text = f"In move {move}: {message}" if move else message[0].upper() + message[1:]
        yield notice([tag("b", text), remedy], "" if detail.result.outcome is Outcome.ABORTED else "bad")


def _answers(result: JobReplay) -> Iterator[str]:
    if result.same_plan is None and result.sound:
        return
    lines = [*result.answers(), *(f"not judged: {text}" for text in result.not_judged)]
    if result.difference:
        lines.append(f"not identical: {result.difference}")
    if result.in_order:
        yield tag("p", f"Replay: {'; '.join(lines)}.", class_="note")
    else:
        lines[0] = f"its log is {lines[0]}"
        yield notice([text[0].upper() + text[1:] for text in lines], "bad" if result.flaw else "")


def _events(detail: Detail) -> Iterator[str]:
    story = detail.story
    own = story.own.after()
    title = "This job"
    if left_out := story.own.count - len(own):
        title += f", without {counted(left_out, 'earlier event')} that motiond events lists"
    parts = (("Before it", story.before), (title, own), ("After it", story.after))
    rows = [line for text, events in parts if events for line in (divider(text), *event_rows(events, detail.result.id))]
    yield heading("h3", "Events")
    yield table(EVENT_HEADINGS, rows, kind="events")


def _motion(detail: Detail) -> Iterator[str]:
    figures, trace, tracking = JobFigures(detail), detail.trace, detail.result.tracking
    thinned = f"; {trace.count} ticks, thinned so that every peak stays" if trace.timing.halvings else ""
    yield heading("h3", "Motion", f"commanded dashed, measured solid; holds and waits are shaded{thinned}")
    yield tag("p", _HOW_TO_ZOOM, class_="note screen")
    yield from figures.joints()
    yield tag("div", *figures.timing(), class_="short")
    paths = tag("div", *figures.tool_path(), class_="pair")
    yield tag("div", heading("h3", "Tool path", "commanded grey, measured orange, from the ring to the dot"), paths)
    yield heading("h3", "Tracking error")
    if not tracking:
        yield tag("p", "No feedback was logged.")
        return
    robot = detail.job.cell.robot
    labels = [f"{name}, {joint_unit(robot, joint)}" for joint, name in enumerate(robot.joint_names)]
    headings, *rows = tables.tracking_rows(tracking, labels)
    numbers = range(1, len(headings))
    yield tag("p", tables.tracking_sentence(tracking))
    yield table(headings, (row(cells, numbers=numbers) for cells in rows), numbers)
    yield tag("div", *figures.tool_errors(), class_="short")
    yield from figures.joint_errors(WITHOUT_LAG, "Error without lag")
    yield from figures.joint_errors(TOTAL, "Total error, lag included")


def _plan(detail: Detail) -> Iterator[str]:
    result, trajectory = detail.result, detail.job.trajectory
    if result.duration is None:
        return
    yield heading("h3", "Plan", f"{result.duration:.2f} s")
    if notes := result.notes or (detail.plan.notes if detail.plan else []):
        yield notice(f"Note: {note}" for note in notes)
    yield from (tag("p", text) for text in (*_course(result), *demand_lines(result.demand, "as commanded")))
    if trajectory is None:
        yield tag("p", "The plan was too large to log, and today's planner gives another, so it is not drawn.")
    if not (trajectory and trajectory.duration and detail.job.record.job):
        return
    left = effort(detail.job.cell.robot, trajectory)
    margins = f"velocity {left.velocity_margin:z.1f} %, acceleration {left.acceleration_margin:z.1f} %"
    margins += f", jerk {left.jerk_margin:z.1f} %"
    if left.range_margin is not None:
        margins += f", range {left.range_margin:z.1f} {left.range_margin_unit}"
    yield tag("p", f"Margins left to the joints' limits: {margins}.")
    yield tag("div", *plan_figures.profiles(detail), class_="short")
    note, charts = plan_figures.pareto(detail)
    yield heading("h3", "Pareto front", note)
    yield tag("div", *charts, class_="pair")


def _course(result: JobReplay) -> Iterator[str]:
    if result.turn is not None:
        yield f"Of its turns, it took {result.turn:g}°."
    if splice := result.took_over:
        yield f"It took over in motion from job {splice.job}, {_splice_point(splice, 'that job')}."
    if splice := result.handed_over:
        yield f"Job {splice.job} took over in motion, {_splice_point(splice, 'this job')}."


def _splice_point(splice: SpliceRecord, job: str) -> str:
    return f"at {splice.at:.3f} s of {job}'s plan" if splice.at > 0 else f"before {job} got to its own plan"


def _as_ordered(detail: Detail) -> Iterator[str]:
    record = detail.job.record
    if given := {key: value for key, value in (("job", record.job), ("registers", record.registers)) if value}:
        text = msgspec.json.encode(given).decode()
        yield heading("h3", "The job", "with its points, frames and program turned into numbers")
        yield tag("code", text[:SHOWN_JOB_CHARACTERS])
        if left_out := len(text[SHOWN_JOB_CHARACTERS:]):
            yield tag("p", f"The log has {left_out} more characters.", class_="note")
