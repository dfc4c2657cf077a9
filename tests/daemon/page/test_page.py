"""The live page and the report, in headless Chromium."""

import http.client

import numpy as np
import pytest
from playwright.sync_api import expect

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.cli.commands.replay.output import run_replay
from motiond.daemon.client.process import write_cell
from motiond.daemon.graphics.scene import draw_scene
from motiond.daemon.modbus.registers import JobKind, Register, to_words
from motiond.daemon.page.register_table import register_table
from motiond.daemon.replay.reading.logs import Logs
from motiond.models.errors import ErrorCode
from tests.daemon.harness import Daemon
from tests.daemon.logs import Recorder

TOKEN = "0123456789abcdef-token"
MARKUP = "=1+1 <img src=x onerror=alert(1)><!--<script> {#?%&"
PATIENCE = 60_000  # ms; a report is built at a lower priority

expect.set_options(timeout=PATIENCE)


@pytest.fixture
def context(browser):
    """Fails the test on a script error, a dialog, a breach of the content policy, or a request that leaves."""
    context, trouble = browser.new_context(viewport={"width": 480, "height": 360}), []
    context.set_default_timeout(PATIENCE)
    context.on("weberror", lambda error: trouble.append(error.error))
    context.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    context.on("console", lambda message: "Content Security" in message.text and trouble.append(message.text))
    local = ("http://127.0.0.1:", "blob:", "file:", "data:")
    context.on("request", lambda sent: (TOKEN in sent.url or not sent.url.startswith(local)) and trouble.append(sent))
    yield context
    context.close()
    assert not trouble


@pytest.fixture(scope="module")
def cell(tmp_path_factory, compiled):
    tables = {"http": {"token": TOKEN}, "streamer": {"late_tick_limit": 30}, "modbus": {"heartbeat_timeout": 30}}
    zones = {"press": {"shape": "box", "center": [1700, 0, 200], "size": [400, 400, 400]}}
    yield (daemon := Daemon(tmp_path_factory.mktemp("cell"), zones=zones, **tables))
    daemon.stop()
    assert "Traceback" not in daemon.child.output.read_text()


def get(daemon, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", daemon.child.client.port)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    response.read()
    connection.close()
    return response


def test_only_the_static_shell_is_served_without_the_token_and_never_in_a_frame(cell):
    shell = get(cell, "/")
    policy = shell.getheader("Content-Security-Policy")
    assert shell.status == 200 and shell.getheader("X-Frame-Options") == "DENY"
    assert "frame-ancestors 'none'" in policy and "default-src 'none'" in policy
    assert "unsafe" not in policy.partition("script-src")[2].partition(";")[0]
    for path in ("/page/live", "/page/jobs", "/page/scene", "/page/reports/x", "/page/page.html"):
        assert get(cell, path).status == 401
    authorized = {"Authorization": f"Bearer {TOKEN}"}
    assert get(cell, "/page/reports/x", **authorized).status == 404
    assert get(cell, "/page/live", **authorized, **{"Sec-Fetch-Site": "cross-site"}).status == 403


def test_a_report_opens_from_a_file_and_shows_what_led_to_a_fault(tmp_path, context, compiled):
    with Recorder(tmp_path / "a.mcap") as recorder:
        recorder.run([60, 0, 0, 0, 0, 0], rates={30: 0.8}, each_tick=lambda n: recorder.plant.jammed.fill(n > 80))
        recorder.run({"pose": [5000, 0, 0, 0, 0, 0]}, id=MARKUP)
    run_replay(Logs(tmp_path / "a.mcap"), False, None, tmp_path / "a.html")
    page = context.new_page()
    page.goto((tmp_path / "a.html").as_uri())
    shown = page.locator("article:visible")
    expect(shown).to_contain_text(ErrorCode.FOLLOWING_ERROR.remedy)
    events = shown.locator("section", has_text="Events")
    expect(events).to_contain_text("override 80 %")
    expect(events.locator("tr").nth(1)).to_contain_text("faulted")  # on top, with no scrolling
    for title, lines in (("Joints", 12), ("Total error", 6), ("Tick timing", 2), ("Pareto", 6), ("Profiles", 24)):
        section = shown.locator("section", has=page.locator("h2", has_text=title))
        expect(section.locator(".scatterlayer .trace")).to_have_count(lines)
    expect(shown.locator("#scene canvas")).to_have_count(1)
    page.select_option("#chooser", index=1)
    expect(shown.locator("h2").first).to_contain_text(MARKUP)


@pytest.mark.parametrize("low_first", [False, True])
def test_registers_are_decoded_by_name(low_first):
    image = [0] * 200
    image[Register.CONTROL], image[Register.JOB_KIND], image[Register.PREFER] = 3, JobKind.POSE, 9
    image[Register.TARGET : Register.TARGET + 4] = to_words("f", [1100.5, float("nan")], low_first)
    image[Register.TEST_PATTERN.span] = to_words("I", [0x12345678], low_first)
    values = {register.name: register.value for register in register_table(image, 6, low_first)}
    assert (values["CONTROL"], values["JOB_KIND"], values["PREFER"]) == ("3: enable, hold", "2: pose", "9: not defined")
    assert (values["TARGET"], values["TEST_PATTERN"]) == ("1100.5  nan  0  0  0  0", "0x12345678")


def test_zones_are_drawn_where_they_are_in_mm(tmp_path):
    box = {"shape": "box", "center": [1000, 0, 200], "size": [600, 0, 400], "rotation": [0, 0, 90]}
    floor = {"shape": "plane", "point": [5000, 0, -50], "normal": [0, 0, 1]}
    write_cell(tmp_path / "cell.toml", {"zones": {"sheet": box, "floor": floor}})
    sheet, ground = draw_scene(load_cell(tmp_path / "cell.toml")).zones
    assert (min(sheet.points), max(sheet.points), sheet.faint) == ([999, -300, 0], [1001, 300, 400], False)
    assert ground.faint and np.mean(ground.points, axis=0) == pytest.approx([0, 0, -50])
