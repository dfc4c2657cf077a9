"""What an operator sees of a simulated cell on the live page, in headless Chromium."""

import re
from datetime import date

import pytest
from playwright.sync_api import expect

from motiond.daemon.modbus.registers import Control, JobKind, Register
from motiond.models.errors import ErrorCode
from tests.daemon.harness import BRISK, Daemon, until
from tests.daemon.page.operating import HIT, PANEL, PHONE, PLANNED, SCREENS, TRAIL

MARKUP = "=1+1 <img src=x onerror=alert(1)><!--<script> {#?%&" + " and a long name" * 4
PART, TOOL, JOINT_S = (246, 174, 30), (70, 78, 90), (31, 119, 180)
DOT = 50  # px; more than the dot at the tool's centre point has
CELL = {
    "limits": BRISK,
    "streamer": {"late_tick_limit": 30},
    "modbus": {"heartbeat_timeout": 3},
    "http": {"input_timeout": 600},
    "inputs": {"door_open": {"bit": 0}},
    "outputs": {"in_bay": {"bit": 0}},
    "tools": {"<b>probe": {"pose": [0, 0, 300, 0, 0, 0]}},
    "parts": {"blank": {"capsules": [{"start": [0, 0, 0], "end": [0, 0, 80], "radius": 60}]}},
    "frames": {"table": {"pose": [1000, -600, 300, 0, 0, 90]}},
    "points": {"drop": {"pose": [0, 0, 500, 180, 0, 0], "frame": "table"}},
    "zones": {
        "post": {"shape": "cylinder", "start": [0, 900, 0], "end": [0, 900, 1800], "radius": 80, "margin": 60},
        "door": {"shape": "box", "center": [-1200, 0, 500], "size": [20, 600, 1000], "unless": "door_open"},
        "bay": {"shape": "box", "center": [900, -900, 1300], "size": [500] * 3, "keep": "watch", "output": "in_bay"},
    },
}


@pytest.fixture(scope="module")
def _cell(tmp_path_factory, compiled):
    yield (daemon := Daemon(tmp_path_factory.mktemp("cell"), **CELL))
    daemon.stop()
    assert "Traceback" not in daemon.child.output.read_text()


@pytest.fixture
def cell(_cell):
    _cell.restore()
    return _cell


def turn(degrees):
    return [degrees, 0, 0, 0, 0, 0]


def test_the_view_shows_the_cell_as_it_is_and_forgets_its_trail_at_a_restart(cell, operate):
    panel = operate(cell)
    for label in ("postmargin 60", "doorin force", "bayclear", "table", "drop"):
        expect(panel.labels.locator("span", has_text=re.compile(f"^{label}$"))).to_be_visible()
    assert len(panel.inked(TOOL, within=25)) > 20  # it has no capsules
    assert len(panel.inked(PART, within=30)) < DOT
    expect(panel["#legend"]).to_contain_text("trail of <b>probe")
    expect(panel["#pose-of"]).to_have_text("of <b>probe in the base frame")
    _, y, z = cell.status()["pose"][:3]
    expect(panel["#pose dd"].nth(2)).to_have_text(f"{z + 300 * cell.robot.fk(cell.robot.home)[2, 2]:.2f}")
    panel["#tool"].select_option("flange")
    panel["#frame"].select_option("table")
    expect(panel["#pose-of"]).to_have_text("of the flange in table")
    expect(panel["#pose dd"].nth(0)).to_have_text(f"{y + 600:.2f}")
    expect(panel["#pose dd"].nth(2)).to_have_text(f"{z - 300:.2f}")

    cell.post("/inputs", {"door_open": True})
    cell.post("/carry", {"carry": "blank", "tool": "<b>probe"})
    expect(panel.labels).to_contain_text("doorlifted")
    expect(panel["#zones"]).to_contain_text("lifted by door_open")
    until(lambda: len(panel.inked(PART, within=30)) > DOT)
    cell.post("/carry", {"carry": False})

    cell.post("/hold")
    job = cell.submit(turn(-45))
    panel.wait_for_ink(PLANNED, lambda pixels: pixels > DOT)
    assert len(panel.inked(TRAIL)) < DOT
    cell.post("/resume")
    assert cell.wait(job)["outcome"] == "done"
    expect(panel.labels).to_contain_text("bayoccupied")
    panel.wait_for_ink(TRAIL, lambda pixels: pixels > DOT)
    panel.wait_for_ink(PLANNED, lambda pixels: pixels < DOT)

    cell.submit(turn(0), duration=600, id="cut off")
    cell.wait_for_state("moving")
    port = cell.child.client.port
    cell.process.kill()
    expect(panel.state).to_have_text("offline")
    expect(panel.notices).to_contain_text("the robot may be moving")
    cell.config.write_text(cell.config.read_text().replace("[http]\nport = 0", f"[http]\nport = {port}"))
    cell.start()
    expect(panel.notices).to_contain_text(ErrorCode.INTERRUPTED.remedy)
    expect(panel.labels).to_contain_text("post")
    assert len(panel.inked(TRAIL)) < DOT
    panel.open("Jobs")
    crashed = panel["#job-list li"].first
    expect(crashed).to_contain_text(f"{date.today().isoformat()} ")
    expect(crashed.get_by_role("link")).to_have_text("cut off")


@pytest.mark.parametrize("size", [PANEL, PHONE], ids=["panel", "phone"])
def test_the_orders_stay_in_place_and_notices_in_sight_whatever_the_cell_has_to_say(cell, operate, size):
    panel = operate(cell, size)
    expect(panel.state).to_have_text("idle")

    def places():
        return [panel.button(name).bounding_box() for name in ("Hold", "Abort")]

    before = places()
    cell.submit(turn(20), duration=600, id=f"{MARKUP} {size['width']}")  # an id runs once
    cell.submit(turn(0))
    for button, state in (("Hold", "held"), ("Resume", "moving"), ("Hold", "held"), ("Abort", "idle")):
        panel.button(button).tap()
        expect(panel.state).to_have_text(state)
        assert places() == before

    panel.open("PLC")
    panel["#registers li"].last.scroll_into_view_if_needed()
    cell.plant.problem[0] = ErrorCode.EMERGENCY_STOP
    expect(panel.notices.get_by_text(ErrorCode.EMERGENCY_STOP.remedy)).to_be_in_viewport(ratio=1)
    expect(panel["#registers"]).to_contain_text("501: emergency stop")
    for screen in SCREENS:
        panel.open(screen)
        if screen in ("Jobs", "Events"):
            expect(panel[f"#{screen.lower()}-screen"]).to_contain_text(MARKUP)
        assert (places(), panel.layout_flaws()) == (before, [])
    assert panel["img"].count() == 0

    panel.button("Reset").tap()
    expect(panel.notices).to_contain_text("Reset was refused")
    cell.plant.problem[0] = 0
    until(lambda: cell.http("POST", "/reset")[0] == 200)  # by someone else
    expect(panel.notices).to_be_empty()
    panel.open("Events")
    expect(panel["#event-list li"].first).to_contain_text("Output in_bay off")
    panel["#routine"].uncheck()
    expect(panel["#event-list .severity-routine"]).to_have_count(0)
    expect(panel["#event-list li"].first).to_contain_text(re.compile("reset", re.IGNORECASE))
    expect(panel["#event-list .severity-trouble"].first).to_contain_text("501 EMERGENCY_STOP")


def test_hold_and_abort_act_at_the_first_touch_even_beside_a_resting_hand(cell, operate):
    panel = operate(cell)
    cell.submit(turn(20), duration=600)
    expect(panel.state).to_have_text("moving")
    panel.touch("touchStart", hand := panel.middle_of(panel["#joints"]) | {"id": 1})
    for button, state in (("Hold", "held"), ("Abort", "idle")):
        panel.touch("touchStart", hand, finger := panel.middle_of(panel.button(button)) | {"id": 2})
        expect(panel.state).to_have_text(state)
        panel.touch("touchEnd", finger)
    panel.button("Hold").press("Enter")
    expect(panel["#activity"]).to_contain_text("held by HTTP hold")


def test_a_stopped_job_can_be_recovered_in_a_cell_without_programs(cell, operate):
    panel = operate(cell)
    panel.open("Programs")
    moves = [{"safe": True}, {"joints": turn(-2), "dwell": 600}, {"joints": turn(-4)}]
    cell.post("/jobs", {"moves": moves})
    until(lambda: cell.plant.position[0] < -0.03)
    cell.post("/abort")
    expect(panel["#stopped"]).to_contain_text("has stopped in move")
    expect(panel.button("Go on")).to_be_enabled()
    assert panel.button("Run").is_hidden() and panel.layout_flaws() == []
    panel.unlock()
    with panel.holding("Back out"):
        expect(panel["#motion-hint"]).to_contain_text("Backing out is done")
    assert cell.plant.position == pytest.approx(0, abs=1e-4)


def test_a_swipe_over_the_view_scrolls_a_phone(cell, operate):
    phone = operate(cell, PHONE)
    expect(phone.labels).to_contain_text("post")
    place = phone.middle_of(phone["#robot"])
    phone.touch("touchStart", place)
    for step in range(1, 6):
        phone.touch("touchMove", {"x": place["x"], "y": place["y"] - 25 * step})
    phone.touch("touchEnd")
    until(lambda: phone["main"].evaluate("main => main.scrollTop") > 50)
    phone.open("Jog")
    expect(phone.button("T plus")).to_be_in_viewport(ratio=1)


def test_a_refusal_is_shown_with_its_remedy_and_place_and_no_notice_outlives_its_cause(cell, operate):
    panel = operate(cell)
    expect(panel.state).to_have_text("idle")
    plc = cell.plc()
    plc.start_job(1, JobKind.JOINTS, turn(120))
    assert plc.wait_for_end(1)[Register.ERROR] == ErrorCode.COLLISION
    expect(panel.notices).to_contain_text("would enter zone 'post'")
    expect(panel.notices).to_contain_text(ErrorCode.COLLISION.remedy)
    expect(panel.labels).to_contain_text("would hit here")
    ring, post = panel.inked(HIT, within=3), panel.labels.locator("span", has_text="post")
    assert len(ring) > 50 and post.get_attribute("class") == "hit"

    plc.start_job(2, JobKind.JOINTS, turn(999), dry_run=True)
    panel.open("Events")
    expect(panel["#event-list"]).to_contain_text("Dry run 2 of the PLC was refused: move 1: joint S")
    panel.open("Status")

    plc.write(Register.CONTROL, [Control.ENABLE | Control.HOLD])
    cell.submit(turn(-10), duration=600)
    expect(panel.state).to_have_text("held")
    expect(panel.notices).to_be_empty()
    expect(panel.labels).not_to_contain_text("would hit here")
    panel.button("Resume").tap()
    expect(panel.notices).to_contain_text("stays held")
    plc.write(Register.CONTROL, [Control.ENABLE])
    expect(panel.state).to_have_text("moving")
    expect(panel.notices).to_be_empty()


def test_a_page_that_is_slow_itself_does_not_call_the_daemon_offline(cell, operate):
    panel = operate(cell)
    cell.post("/hold")
    job = cell.submit(turn(5))
    expect(panel.state).to_have_text("held")
    # With a poll under way, a synchronous request blocks the page for longer than its patience, as slow drawing would.
    states = panel.page.evaluate(
        """(job) => new Promise((done) => {
          const states = new Set(), fetchAsUsual = window.fetch, state = document.getElementById("state");
          new MutationObserver(() => states.add(state.textContent)).observe(state, { childList: true });
          window.fetch = (...request) => {
            const answer = fetchAsUsual(...request), blocker = new XMLHttpRequest();
            window.fetch = fetchAsUsual;
            blocker.open("GET", `jobs/${job}?wait=2.3`, false);
            blocker.send();
            setTimeout(() => done([...states.add(state.textContent)]), 400);
            return answer;
          };
        })""",
        job,
    )
    assert states == ["held"]


def test_a_long_pause_takes_no_room_in_the_error_plot(cell, operate):
    for degrees in (-25, 0):
        assert cell.run(turn(degrees))["outcome"] == "done"
    ticks = cell.http("GET", "/page/live")[1]["ticks"][-240:]
    for tick in ticks[:120]:
        tick[0] -= 600
    panel = operate(cell, address="about:blank")

    def with_pause(route):
        live = route.fetch().json()
        route.fulfill(json=live | {"ticks": ticks if live["ticks"] else []})

    panel.page.route("**/page/live?after=0&*", with_pause)
    panel.page.goto(f"http://127.0.0.1:{cell.child.client.port}/")
    expect(panel["#errors canvas"]).to_be_visible()
    width = panel["#errors canvas"].bounding_box()["width"]
    until(lambda: len({x for x, _ in panel.inked(JOINT_S, 25, "#errors canvas")}) > width / 4)
