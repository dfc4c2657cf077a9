"""The live page and the report, in headless Chromium."""

import http.client
import json

import numpy as np
import pytest
from playwright.sync_api import expect

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.process import write_cell
from motiond.daemon.graphics.scene import draw_scene
from motiond.daemon.modbus.registers import JobKind, Register, to_words
from motiond.daemon.page.register_table import register_table
from motiond.models.errors import ErrorCode
from tests.daemon.browser import chromium
from tests.daemon.harness import Daemon

TOKEN = "0123456789abcdef-token"
MARKUP = "=1+1 <img src=x onerror=alert(1)><!--<script> {#?%&"
PATIENCE = 60_000  # ms; a report is built at a lower priority
WITHOUT_3D_IN_REPORTS = "if (location.protocol == 'blob:') HTMLCanvasElement.prototype.getContext = () => null"

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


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


def test_an_operator_runs_the_cell_from_the_page(cell, context):
    context.add_init_script(WITHOUT_3D_IN_REPORTS)  # software WebGL is costly, and the next test draws it
    page = context.new_page()
    page.goto(f"http://127.0.0.1:{cell.child.client.port}/")
    state = page.locator("#state")
    expect(state).to_have_text("locked")
    page.fill("#token", TOKEN)
    page.keyboard.press("Enter")
    expect(state).to_have_text("idle")
    page.locator("#robot").scroll_into_view_if_needed()
    page.wait_for_selector("#robot canvas")
    meshes = page.locator("#robot").evaluate("plot => plot.data.filter(t => t.type == 'mesh3d').map(t => t.text[0])")
    assert len(meshes) == 2 and meshes[1] == "press"  # the capsules, and the zone
    page.locator("footer").scroll_into_view_if_needed()  # out of sight, the robot is not drawn at great cost

    job = {"id": MARKUP, "moves": [{"joints": [20, 0, 0, 0, 0, 0]}], "duration": 600}
    cell.child.client.request("POST", "/jobs", json.dumps(job).encode())
    expect(state).to_have_text("moving")
    for button, outcome in (("Hold", "held"), ("Resume", "moving"), ("Abort", "idle")):
        page.click(f"button:text-is('{button}')")
        expect(state).to_have_text(outcome)
    expect(page.locator("#jobs")).to_contain_text("aborted")
    page.evaluate("document.getElementById('errors').scrollIntoView(); scrollBy(0, 10)")
    page.wait_for_selector("#errors .scatterlayer .trace", state="attached")

    cell.plant.problem[0] = ErrorCode.EMERGENCY_STOP
    expect(page.locator("#remedy")).to_have_text(ErrorCode.EMERGENCY_STOP.remedy)
    expect(page.locator("#registers")).to_contain_text("501: emergency stop")
    page.click("button:text-is('Reset')")
    expect(page.locator("#answer")).to_contain_text("Reset was refused")
    cell.plant.problem[0] = 0
    page.click("button:text-is('Reset')")
    expect(state).to_have_text("idle")

    expect(page.locator("#jobs a")).to_have_text(MARKUP)
    with context.expect_page() as opened:
        page.click("#jobs a")
    report = opened.value
    expect(report.locator("article h2").first).to_contain_text(MARKUP, timeout=2 * PATIENCE)
    report.wait_for_selector("article svg")
    assert page.locator("#jobs img").count() == report.locator("img[src=x]").count() == 0
    report.close()

    cell.stop()
    expect(state).to_have_text("offline")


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
