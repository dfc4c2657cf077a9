"""What a report draws, read back from its SVG; and the report in Chromium, on a screen and on paper."""

import re
from html import unescape

import numpy as np
import pytest
from msgspec.structs import replace

from motiond.daemon.cli.commands.replay.output import run_replay
from motiond.daemon.graphics import charts, views
from motiond.daemon.history.wording import output_event
from motiond.daemon.replay.reading import jobs
from motiond.daemon.replay.reading.logs import Logs
from motiond.daemon.replay.replayer import replay
from motiond.daemon.replay.report import collector, traces
from motiond.daemon.replay.report.of_job import job_report
from motiond.daemon.runlog.records import EventRecord
from motiond.models.errors import ErrorCode
from tests.daemon.browser import chromium
from tests.daemon.harness import BRISK
from tests.daemon.logs import Recorder, rewrite

MARKUP = "=1+1 <img src=x onerror=alert(1)><!--<script> {#?%&" + "W" * 70
A4_WIDTH = 703  # px between the margins
HOLD = 35.0  # s

pytestmark = pytest.mark.usefixtures("compiled")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, compiled):
    """A long hold, a vibration, a refusal and a jam on one robot; then another robot, with slides."""
    folder = tmp_path_factory.mktemp("logs")
    with Recorder(folder / "1.mcap", limits=BRISK, driver={"kind": "sim", "disturbance": [0, 0.2, 0, 0, 0, 0]}) as cell:
        cell.run({"joints": [20, 0, 0, 0, 0, 0], "blend": 5}, id="held", duration=1, rates={40: 0.0, 3540: 1.0})
        cell.run({"pose": [5000, 0, 0, 0, 0, 0]}, id=MARKUP)
        cell.run([21, 0, 0, 0, 0, 0], id="short")
        cell.now += 100
        cell.run([-60, 0, 0, 0, 0, 0], id="jam", rates={9: 0.8}, each_tick=lambda n: cell.plant.jammed.fill(n > 30))
    with Recorder(folder / "2.mcap", day=1, robot={"model": "tracked10"}) as cell:
        cell.run([300, 0, 0, 10, 0, 0, 0, 0, 0, 0], id="tracked")
    return folder


def report(logs, path, job=None):
    run_replay(Logs(logs, ids=[job] if job else None), False, None, path)
    return path.read_text()


def points_of(outline):
    """The unbroken stretches of an SVG path."""
    return [
        np.array(part.replace("l", " ").split(), float).reshape(-1, 2).cumsum(axis=0) for part in outline.split("M")[1:]
    ]


def lines_of(text, title):
    """By name and style, the stretches of each line of a chart, in the units of its axes."""
    (figure,) = (part for part in text.split("<figure") if f"<b>{title}</b>" in unescape(part))
    (left, right), (bottom, top) = (map(float, re.search(f'data-{axis}="(.*?)"', figure)[1].split()) for axis in "xy")
    scale = np.array([(right - left) / charts.WIDTH, (bottom - top) / charts.HEIGHT])
    found = re.findall(r'<path d="([^"]*)" stroke="[^"]*"(?: class="(\w+)")?(?: data-line="(\w+)")?', figure)
    return {(name, style): [part * scale + [left, top] for part in points_of(d)] for d, style, name in found}


def test_a_long_hold_is_drawn_as_it_was(folder, tmp_path):
    text = report(folder, tmp_path / "a.html", "held")
    (speed,), (measured,) = lines_of(text, "Speed asked for, %")["", ""], lines_of(text, "Joints, deg")["S", ""]
    during = np.linspace(1.5, 0.39 + HOLD, 200)
    assert np.abs(np.interp(during, *speed.T)).max() < 0.1 and np.interp(0.41 + HOLD, *speed.T) > 99.9
    assert np.ptp(np.interp(during, *measured.T)) < 0.05 and measured[-1, 1] == pytest.approx(20, abs=0.05)
    (error,) = lines_of(text, "Tool's error without lag, mm")["", ""]
    assert np.ptp(np.interp(during[:-1], *error.T)) == 0 and ">held</text>" in text


def test_thinning_keeps_the_peak_of_every_error(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(traces, "DRAWN_ROWS", 20)
    monkeypatch.setattr(jobs, "BATCH", 90)
    text, tracking = report(folder, tmp_path / "a.html", "held"), replay(Logs(folder, ids=["held"])).jobs[0].tracking
    for title, line, peak in (
        ("Error without lag, deg", "L", tracking.without_lag.peak[1]),
        ("Total error, lag included, deg", "S", tracking.total.peak[0]),
        ("Tool's error without lag, mm", "", tracking.without_lag.tool_peak),
        ("Tool's distance from its path, mm", "", tracking.path.tool_peak),
    ):
        (drawn,) = lines_of(text, title)[line, ""]
        assert len(drawn) <= 21 and peak > 0.1 and np.abs(drawn[:, 1]).max() == pytest.approx(peak, rel=0.003)


def test_no_line_crosses_missing_feedback(tmp_path):
    with Recorder(tmp_path / "a.mcap", limits=BRISK, driver={"kind": "sim", "following_error": 90}) as cell:
        cell.run([9, 0, 0, 0, 0, 0], duration=0.6, each_tick=lambda tick: cell.plant.silent.fill(20 <= tick < 35))
    before, after = lines_of(report(tmp_path / "a.mcap", tmp_path / "a.html"), "Joints, deg")["S", ""]
    assert after[0, 0] - before[-1, 0] == pytest.approx(0.16, abs=0.001)


def test_millimetres_and_degrees_have_an_axis_each(folder, tmp_path):
    text = report(folder, tmp_path / "a.html", "tracked")
    slides, turns = ({name for name, _ in lines_of(text, f"Joints, {unit}")} for unit in ("mm", "deg"))
    assert (len(slides), len(turns), slides & turns) == (4, 6, set())


def test_a_short_tool_path_fills_its_drawing_and_the_plan_has_its_notes_and_margins(folder, tmp_path):
    (path,) = points_of(re.findall(r'd="([^"]*)" class="commanded"', report(folder, tmp_path / "a.html", "short"))[1])
    assert (np.ptp(path, axis=0) / views.SIZE).max() > 0.5
    text = report(folder, tmp_path / "a.html", "held")
    assert re.search("Note: move 1 .*blend", text) and re.search(r"Margins left .* velocity \d+\.\d %", text)


def test_a_hold_stays_among_a_jobs_events_however_many_follow_and_others_stand_apart(folder, tmp_path):
    def with_switches(records):
        place = next(
            place for place, each in enumerate(records) if isinstance(each, EventRecord) and each.kind == "resume"
        )
        switch = replace(output_event(records[place].time, "grip", True), job="held")
        return [*records[: place + 1], *[switch] * 200, *records[place + 1 :]]

    log = rewrite(folder / "1.mcap", tmp_path / "a.mcap", with_switches)
    assert re.search("This job, without 142 earlier events.*Held: HTTP hold", report(log, tmp_path / "a.html", "held"))
    assert re.search(
        "Before it.*Job held is done.*This job.*Job short started", report(log, tmp_path / "a.html", "short")
    )


def test_every_wait_is_shaded_where_it_was_however_many_events_follow(folder, tmp_path):
    def with_waits(records):
        place = next(place for place, each in enumerate(records) if getattr(each, "id", None) == "short")
        began = records[place + 1].time
        ends = [EventRecord(began + 0.001 * n, "waiting", "W", job="short", on=n % 2 == 0) for n in range(9, 110)]
        return [*records[: place + 1], *ends, *records[place + 1 :]]

    text = report(rewrite(folder / "1.mcap", tmp_path / "a.mcap", with_waits), tmp_path / "a.html", "short")
    joints = text.partition("<b>Joints, deg</b>")[2].partition("</figure>")[0]
    scale = float(re.search(r'data-x="\S+ (.*?)"', text)[1]) / charts.WIDTH
    shaded = np.array(re.findall(r'<rect x="(\d+)" width="(\d+)"', joints), float) * scale
    assert shaded == pytest.approx(np.array([[0.001 * n, 0.001] for n in range(10, 110, 2)]), abs=1e-4)


def test_each_robot_is_named_and_good_jobs_crowd_out_no_refusal(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(collector, "LISTED_ORDINARY_JOBS", 1)
    text = report(folder, tmp_path / "a.html")
    listed = text.partition('id="jobs"')[2].partition("</section>")[0]
    assert "hp20d on sim and tracked10 on sim" in text.partition("</header>")[0]
    assert "3 of 5 jobs" in listed and "hp20d on sim; 200 UNREACHABLE" in listed and "tracked10 on sim" in listed


def test_a_jobs_report_is_found_late_in_a_log_and_after_the_clock_was_set(folder):
    received = replay(Logs(folder, ids=["jam"])).jobs[0].received
    quick, searched = (job_report(None, folder / "1.mcap", "jam", received.replace(year=year)) for year in (2027, 2028))
    assert b"Job short is done" not in quick and b"Job short is done" in searched
    assert all(
        b">log sound<" in text and ErrorCode.FOLLOWING_ERROR.remedy.encode() in text for text in (quick, searched)
    )


def test_runs_does_not_count_lag_as_error(folder, motiond):
    tracking = replay(Logs(folder, ids=["tracked"])).jobs[0].tracking
    headings, row = motiond("runs", folder, "--id", "tracked")[1].splitlines()
    assert float(row[headings.index("error mm") :].split()[0]) < 0.1 < 2 < tracking.total.tool_peak


# Whatever is cut off by the page's edge, or by a box that scrolls.
CLIPPED = """() => [...document.querySelectorAll("body, .scroll, figure, p, h1, h2, .notice, code")].filter((box) =>
  box.getBoundingClientRect().right > innerWidth + 1 ||
  (getComputedStyle(box).display != "inline" && (box.scrollWidth > box.clientWidth + 1 ||
    (box.matches(".scroll") && box.scrollHeight > box.clientHeight + 1)))).map((box) => box.outerHTML.slice(0, 200))"""


def test_in_chromium_it_zooms_keeps_text_as_text_and_prints_whole_on_a4(folder, tmp_path):
    report(folder, tmp_path / "a.html")
    with chromium() as browser:
        page, trouble = browser.new_page(viewport={"width": A4_WIDTH, "height": 600}), []
        page.set_default_timeout(120_000)
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda sent: sent.url.startswith(("file:", "data:")) or trouble.append(sent.url))
        page.goto((tmp_path / "a.html").as_uri())
        assert page.locator("article h2", has_text=MARKUP).count() == 1 and not page.locator("img").count()

        plot, other = (page.locator("article .plot").nth(number) for number in (0, 1))
        labels, width = other.locator("text.x").all_text_contents(), plot.bounding_box()["width"]
        plot.drag_to(plot, source_position={"x": width / 4, "y": 9}, target_position={"x": width / 2, "y": 9})
        zoomed = other.locator(".data").evaluate("({ viewBox: { baseVal } }) => [baseVal.x, baseVal.width]")
        assert zoomed == pytest.approx([charts.WIDTH / 4] * 2, rel=0.02)
        assert other.locator("text.x").all_text_contents() != labels
        plot.dblclick()
        assert other.locator("text.x").all_text_contents() == labels

        page.emulate_media(media="print")
        assert page.evaluate(CLIPPED) == []
        assert page.evaluate("document.querySelector('#shift').getBoundingClientRect().bottom + scrollY") < 400
        assert page.locator("article:visible").count() == 5 and page.locator(".view .measured:visible").count() >= 12
        height = page.evaluate("document.documentElement.scrollHeight")
        sheets = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", page.pdf(prefer_css_page_size=True))
    assert np.array(sheets, float) == pytest.approx(np.tile([595, 842], (len(sheets), 1)), abs=1)  # A4, in points
    assert height / 1024 <= len(sheets) <= height / 1024 + 3 and not trouble  # 1024 px fit on a sheet
