"""A cell is set up from the live page, in headless Chromium. Motion is judged by the true joints."""

import json
import re
import time
import tomllib

import numpy as np
import pytest
from playwright.sync_api import expect

from motiond.daemon.modbus.registers import Control, Register
from motiond.drivers.tracked.emulator import emulate
from motiond.models.errors import ErrorCode
from motiond.models.units import pose_from_user, pose_to_user
from tests.daemon.button import Button
from tests.daemon.harness import BRISK, Daemon, until
from tests.daemon.page.operating import PANEL, PHONE, PREVIEW
from tests.daemon.page.tls_proxy import tls_proxy
from tests.daemon.with_drivers.test_tracked_cell import PATIENT
from tests.drivers.yaskawa.bench import emulated
from tests.tracked import cell_tables, tracked10

TOKEN = "0123456789abcdef-token"
LENIENT = {"streamer": {"late_tick_limit": 30}, "commissioning": {"motion": True, "teaching": True, "lease": 2}}
PROGRAMS = {
    "there.toml": "max_offset = [100, 0, 0, 0, 0, 0]\n[[moves]]\n"
    "pose = [1000, -300, 900, 180, 0, 0]\nwith_offset = true\n",
    "into_post.toml": "[[moves]]\njoints = [150, 0, 0, 0, 0, 0]\n",
}
NEAR = [945, -20, 1250, 180, 0, 0]
POST = {"shape": "cylinder", "start": [0, 800, 0], "end": [0, 800, 1800], "radius": 80}


@pytest.fixture(scope="module")
def _cell(tmp_path_factory, compiled):
    folder = tmp_path_factory.mktemp("cell")
    for name, text in PROGRAMS.items():
        (folder / name).write_text(text)
    programs = {str(number): name for number, name in enumerate(PROGRAMS, 1)}
    tables = {
        "zones": {"post": POST},
        "tools": {"pin": {"pose": [0, 0, 50, 0, 0, 0]}},
        "points": {"near": {"pose": NEAR}},
    }
    yield (
        daemon := Daemon(folder, limits=BRISK, programs=programs, modbus={"heartbeat_timeout": 3}, **tables, **LENIENT)
    )
    daemon.stop()
    assert "Traceback" not in daemon.child.output.read_text()


@pytest.fixture
def cell(_cell):
    _cell.restore()
    return _cell


def last_job(daemon):
    return daemon.wait(until(lambda: not (status := daemon.status())["job"] and status["last_job"]))


def jog_until(panel, button, has_moved):
    with panel.holding(button):
        until(has_moved)


def test_a_jog_lasts_only_while_its_button_is_held_down_in_a_page_that_is_seen(cell, operate):
    panel = operate(cell)
    panel.open("Jog")
    with panel.holding("S minus"):
        cell.assert_still()  # it is locked

    def hide(_):
        panel.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # a headless tab is never hidden

    for let_go in (
        lambda place: panel.touch("touchMove", place | {"y": place["y"] - 60}),
        lambda _: panel.page.evaluate("dispatchEvent(new Event('blur'))"),
        hide,
    ):
        panel.unlock()
        before = cell.plant.position[0]
        with panel.holding("S minus") as place:
            until(lambda: cell.plant.position[0] < before - 0.002)  # noqa: B023
            let_go(place)
            error = last_job(cell)["error"]
            assert error["name"] == "LET_GO" and "lease" not in error["message"]  # it was told, and did not find out
            cell.assert_still(0.15)
    expect(panel["#unlock"]).not_to_be_checked()

    panel.unlock()
    panel["#along"].select_option("frame")
    panel["#step"].select_option("1")
    before = pose_to_user(cell.robot.fk(cell.plant.position))
    with panel.holding("z plus"):
        expect(panel["#motion-hint"]).to_contain_text("The jog is done")
        cell.assert_still(0.15)  # one press makes one step
    assert (pose_to_user(cell.robot.fk(cell.plant.position)) - before)[:3] == pytest.approx([0, 0, 1], abs=0.02)


def test_only_a_deliberate_press_moves_the_robot_and_only_at_its_screens_speed(cell, operate):
    panel = operate(cell)
    panel.open("Jog")
    panel.unlock()
    expect(panel["#jog-caption"]).to_contain_text("at up to 10\xa0°/s")
    before, mouse, place = cell.status()["last_job"], panel.page.mouse, panel.middle_of(panel.button("S minus"))
    # In the page, since under load a tap from here can take as long as a press.
    panel.button("S minus").evaluate(
        """(button) => {
          const send = (name) => button.dispatchEvent(new PointerEvent(name, { bubbles: true }));
          send("pointerdown");
          setTimeout(() => send("pointerup"), 100);
        }"""
    )
    cell.assert_still(0.4)
    assert cell.status()["last_job"] == before

    mouse.move(**place)
    mouse.down()
    until(lambda: cell.plant.position[0] < -0.002)
    expect(panel["#activity"]).to_have_text("jogging · by hand at 100 %")
    mouse.down(button="right")
    mouse.up()  # with another button down, the browser calls this no release
    assert last_job(cell)["error"]["name"] == "LET_GO"
    mouse.up(button="right")

    panel.open("Points")
    expect(panel["#override"]).to_have_value("10")
    expect(panel["#point-list"]).to_contain_text("pin in base")
    with panel.holding("Go to near"):
        expect(panel["#motion-hint"]).to_contain_text("is done")
    assert last_job(cell)["override"] == 10
    assert 1000 * cell.cell.tip("pin").fk(cell.plant.position)[:3, 3] == pytest.approx(NEAR[:3], abs=0.1)


def test_a_tool_and_a_frame_are_taught_and_calibrated_with_their_residuals(cell, operate):
    cell.config.write_text(f"# Line 4, by the gate\n{cell.config.read_text()}")
    panel, tip = operate(cell), pose_from_user([10, -20, 150, 0, 0, 0])

    def teach(name, pose):
        """The robot is put there by hand, which is quicker than jogging."""
        flange = pose_to_user(pose_from_user(pose) @ np.linalg.inv(tip)).tolist()
        joints = cell.post("/jobs", {"moves": [{"pose": flange}], "dry_run": True})["joints"]
        cell.plant.position[:] = np.radians(joints)
        until(lambda: cell.status()["joints"] == pytest.approx(joints, abs=1e-3))
        panel["#point-name"].fill(name)
        panel.button("Teach").tap()
        expect(panel.notices).to_contain_text(f"Point {name} is stored")

    def compute(kind, name, points):
        panel.open("Calibrate")
        panel["#fit-kind"].select_option(kind)
        panel["#fit-name"].fill(name)
        for point in points:
            expect(panel.button("Compute")).to_be_disabled()
            panel["#fit-points"].get_by_role("button", name=point, exact=True).tap()
        panel.button("Compute").tap()
        expect(panel["#residuals dt"]).to_have_text(list(points))
        assert panel.layout_flaws() == []
        return [float(text) for text in panel["#fit-pose dd"].all_inner_texts()]

    panel.open("Jog")
    spikes = {"a": [180, 0, 0], "b": [150, 0, 0], "c": [180, -35, 0], "d": [205, 20, 40]}
    for name, angles in spikes.items():
        teach(name, [1000.0 + 0.4 * (name == "d"), 0, 600, *angles])
    assert compute("tool", "pen", spikes)[:3] == pytest.approx([10, -20, 150], abs=1)
    assert 0.05 < float(panel["#residual"].inner_text().split()[0]) < 0.4
    assert "pen" not in tomllib.loads(cell.config.read_text())["tools"]
    panel.button("Store tool pen").tap()
    expect(panel.notices).to_contain_text("The tool pen is stored")
    expect(panel["#fit"]).to_be_hidden()

    panel["#tool"].select_option("pen")
    panel.open("Jog")
    corners = {"origin": [900, -200, 500], "along": [900, 100, 500], "across": [700, -200, 500]}
    for name, position in corners.items():
        teach(name, [*position, 180, 0, 0])
    assert compute("frame", "tray", corners) == pytest.approx([900, -200, 500, 0, 0, 90], abs=1)
    panel.button("Store frame tray").tap()
    expect(panel.labels).to_contain_text("tray")
    assert cell.config.read_text().startswith("# Line 4, by the gate\n")

    panel.open("Jog")
    panel["#tool"].select_option("flange")
    panel["#point-name"].fill("origin")
    expect(panel["#teach-hint"]).to_contain_text("of pen in the base frame")  # which a replaced point keeps

    panel.open("Points")
    expect(panel["#motion-hint"]).to_have_text("Reset the fault first.")  # the robot has leapt from point to point
    panel.button("Reset").tap()
    panel.unlock()
    with panel.holding("Go to origin"):
        expect(panel["#motion-hint"]).to_contain_text("The move to origin is done")
    assert pose_to_user(cell.robot.fk(cell.plant.position) @ tip)[:3] == pytest.approx(corners["origin"], abs=0.1)

    text = cell.config.read_text()
    cell.config.write_text(f"{text}\n[zones.bin]\nshape = 'box'\ncenter = [-900, -600, 200]\n")
    panel.button("Reload the cell file").tap()
    expect(panel.notices).to_contain_text(re.compile("The reload was refused.*size"))
    cell.config.write_text(f"{cell.config.read_text()}size = [300, 300, 400]\n")
    panel.button("Reload the cell file").tap()
    expect(panel.labels).to_contain_text("bin")


def test_a_program_is_previewed_and_then_run_at_the_chosen_speed(cell, operate):
    panel = operate(cell)
    panel.open("Programs")
    panel["#program-list button"].nth(1).tap()
    panel.button("Preview").tap()
    expect(panel.notices).to_contain_text(ErrorCode.COLLISION.remedy)
    expect(panel.labels).to_contain_text("would hit here")

    panel["#program-list button"].nth(0).tap()
    expect(panel.notices).to_be_empty()
    panel.page.get_by_label("Offset x, mm").fill("50")
    panel.unlock("50")
    panel.button("Preview").tap()
    duration = cell.post("/jobs", {"program": 1, "offset": [50, 0, 0, 0, 0, 0], "dry_run": True})["duration"]
    expect(panel["#cycle-time"]).to_have_text(f"Cycle time {duration:.2f} s, and about {2 * duration:.1f} s at 50 %")
    panel.wait_for_ink(PREVIEW, lambda pixels: pixels > 40)
    assert panel.layout_flaws() == [] and not cell.plant.position.any()

    since = cell.plant.received
    with panel.holding("Run"):
        expect(panel["#motion-hint"]).to_contain_text("The program is done")
    assert len(cell.plant.setpoints(since)[1]) / 100 == pytest.approx(2 * duration, rel=0.1)
    assert pose_to_user(cell.robot.fk(cell.plant.position))[:3] == pytest.approx([1050, -300, 900], abs=0.1)
    expect(panel["#plan"]).to_be_hidden()

    cell.restore()
    panel.unlock("50")
    jog_until(panel, "Run", lambda: abs(cell.plant.position[0]) > 0.01)
    assert last_job(cell)["error"]["name"] == "LET_GO"
    expect(panel["#stopped"]).to_have_text("Program 1 has stopped in move 1.")
    with panel.holding("Go on"):
        expect(panel["#motion-hint"]).to_contain_text("The job is done")
    assert pose_to_user(cell.robot.fk(cell.plant.position))[:3] == pytest.approx([1050, -300, 900], abs=0.1)


def test_someone_elses_motion_and_the_plcs_enable_lock_the_page(cell, operate):
    panel = operate(cell)
    panel.open("Jog")
    panel.unlock()
    other = Button(cell).jog("S", override=10)
    other.hold_until(lambda: panel["#motion-hint"].inner_text() == "Someone else is moving the robot.").release()
    expect(panel["#unlock"]).not_to_be_checked()

    plc = cell.plc()
    panel.unlock()
    with panel.holding("L plus"):
        until(lambda: cell.plant.position[1] > 0.002)
        plc.write(Register.CONTROL, [0])
        assert last_job(cell)["error"]["name"] == "NOT_ENABLED"
        expect(panel["#unlock"]).to_be_disabled()
        plc.write(Register.CONTROL, [Control.ENABLE])
        expect(panel["#unlock"]).to_be_enabled()
        cell.assert_still()  # though the finger has stayed down
    expect(panel["#unlock"]).not_to_be_checked()


def test_behind_a_tls_proxy_a_dropped_link_stops_a_yaskawa_and_nothing_late_is_carried_out(start, operate, tmp_path):
    with emulated("motoros") as arm:
        driver = arm.driver_table | {"lead": 0.5, "feedback_timeout": 2}
        tables = LENIENT | {"limits": {"acceleration": 100, "jerk": 500}, "http": {"token": TOKEN}}
        daemon = start(driver=driver, **tables)
        client = daemon.child.client
        with tls_proxy(client.port, tmp_path) as proxy:
            panel = operate(daemon, PHONE, proxy.address)
            expect(panel.state).to_have_text("locked")
            panel.log_in("not-the-cell's-token")
            expect(panel["#wrong-token"]).to_be_visible()
            proxy.flowing.clear()
            panel.page.wait_for_timeout(600)  # a poll with the wrong token is now on its way
            panel.log_in(TOKEN)
            proxy.flowing.set()
            while panel.state.inner_text() == "locked":
                assert panel["#wrong-token"].is_hidden()
            expect(panel.state).to_have_text("idle")

            panel.open("Jog")
            panel.unlock()
            with panel.holding("S plus"):
                until(lambda: arm.joints[0] > 0.002)
                proxy.flowing.clear()
                job = last_job(daemon)
                assert job["error"]["name"] == "LET_GO" and arm.joints[0] < np.radians(35)
                until(arm.at_rest)
                stood = arm.joints
                expect(panel.state).to_have_text("offline")
                proxy.flowing.set()
                expect(panel.state).to_have_text("idle")
                expect(panel["#unlock"]).not_to_be_checked()

            client.request("POST", "/hold")
            client.submit(json.dumps({"moves": [{"joints": [0] * 6}]}).encode())
            expect(panel.state).to_have_text("held")
            proxy.flowing.clear()
            panel.button("Resume").tap()
            expect(panel.notices).to_contain_text("Resume got no answer")
            proxy.flowing.set()
            assert b"STALE_REQUEST" in until(lambda: proxy.late_answers.get(b"POST /resume"))
            time.sleep(0.2)
            assert daemon.status()["state"] == "held" and arm.joints == pytest.approx(stood, abs=2e-3)
            panel.button("Abort").tap()

            # A tab that is opened apart from the page has no token yet.
            panel.open("Jobs")
            link = panel.page.get_by_role("link", name=job["id"]).evaluate("link => link.href")
            tab = operate(daemon, PANEL, link)
            tab.log_in(TOKEN)
            expect(tab["article h2"].first).to_contain_text(job["id"], timeout=120_000)
            expect(tab["article svg"].first).to_be_visible()
            assert TOKEN not in link and not proxy.strays


def test_an_nx100_moves_from_the_page_only_once_the_cell_file_allows_it(start, operate):
    with emulated("nx100") as arm:
        tables = {"limits": {"acceleration": 100, "jerk": 500}, "streamer": {"late_tick_limit": 30}}
        daemon = start(driver=arm.driver_table, **tables)
        panel = operate(daemon)
        panel.open("Jog")
        expect(panel["#motion-hint"]).to_have_text("The cell file does not allow motion from this page.")
        expect(panel["#unlock"]).to_be_disabled()
        expect(panel.button("Teach")).to_be_disabled()

        daemon.config.write_text(f"{daemon.config.read_text()}\n[commissioning]\nmotion = true\nlease = 2\n")
        panel.open("Points")
        panel.button("Reload the cell file").tap()
        panel.open("Jog")
        panel.unlock()
        jog_until(panel, "L plus", lambda: arm.joints[1] > 0.002)
        assert last_job(daemon)["error"]["name"] == "LET_GO"
        until(arm.at_rest)
        assert arm.joints[1] < np.radians(15) and np.abs(np.delete(arm.joints, 1)).max() < 1e-3


def test_ten_joints_can_be_read_and_jogged_on_a_panel_and_a_phone(start, operate, tmp_path):
    with emulate(tracked10(), tmp_path) as rig:
        daemon = start(**cell_tables(rig, PATIENT), **LENIENT)
        daemon.post("/pose-fix", {"x": -1234.5, "y": -12345.6, "yaw": -100})
        panel = operate(daemon)
        expect(panel["#joints dd"].nth(1)).to_have_text("-12345.60")
        expect(panel["#errors figure"]).to_have_count(2)  # mm and degrees share no axis
        for size in (PHONE, PANEL):
            panel.page.set_viewport_size(size)
            for screen in ("Status", "Jog"):
                panel.open(screen)
                assert panel.layout_flaws() == []
        expect(panel.button("Teach")).to_be_in_viewport(ratio=1)

        daemon.post("/pose-fix", {"x": 0, "y": 0, "yaw": -100})  # back within its range
        panel["#along"].select_option("base")
        panel.unlock()
        jog_until(panel, "forward plus", lambda: rig.base[0] > 0.005)
        assert last_job(daemon)["error"]["name"] == "LET_GO"
        assert rig.base[0] < 0.2 and abs(rig.base[1]) < 0.005
