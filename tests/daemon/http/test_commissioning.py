"""Hold-to-run motion, teaching, previews and reloads through a real daemon, judged by the simulator's true joints."""

import os
import signal
import socket
import time
from contextlib import contextmanager

import numpy as np
import pytest

from motiond.daemon.modbus.registers import Control, Register
from motiond.daemon.replay.reading.logs import Logs
from motiond.daemon.replay.replayer import replay
from motiond.daemon.runlog.records import OutcomeRecord
from motiond.models import ErrorCode
from motiond.models.units import pose_from_user, pose_to_user
from motiond.planners import IkSolver
from tests.daemon.button import Button
from tests.daemon.harness import BRISK, Daemon, alive, motiond, until

LEASE = 1.0  # s
PIN = [10, -5, 120]
SWING = 'moves = [{ joints = [0, 0, 0, 0, 0, 0] }, { joints = [60, 0, 0, 0, 0, 0], tool = "pin" }]'
TABLES = {
    "limits": BRISK,
    "modbus": {"heartbeat_timeout": 3},
    "streamer": {"late_tick_limit": 1},
    "commissioning": {"lease": LEASE},
    "jog": {"speed": 400, "turn_speed": 15},
    "tools": {"pin": {"pose": [0, 0, 100, 0, 0, 0]}},
    "parts": {"blank": {"capsules": [{"start": [0, 0, 0], "end": [0, 0, 10], "radius": 5}]}},
    "inputs": {"door_open": {"bit": 0, "source": "http"}},
    "outputs": {"inside": {"bit": 0}},
    "http": {"input_timeout": 60},
    "programs": {"1": "swing.toml"},
}
WALL = '\n[zones.wall]\nshape = "plane"\npoint = [0, 400, 0]\nnormal = [0, -1, 0]\n'


@pytest.fixture(scope="module")
def _shared(tmp_path_factory, compiled):
    ((folder := tmp_path_factory.mktemp("cell")) / "swing.toml").write_text(SWING)
    yield (daemon := Daemon(folder, **TABLES)), f"# Line 4\n{daemon.config.read_text()}"
    daemon.stop()
    assert "Traceback" not in daemon.child.output.read_text()


@pytest.fixture
def daemon(_shared):
    daemon, text = _shared
    daemon.restore()
    daemon.post("/carry", {"carry": False})
    daemon.config.write_text(text)
    daemon.post("/reload")
    return daemon


def swung(daemon):
    return np.degrees(daemon.plant.position[0])


def tip_y(daemon):
    """Of the pin as the cell file first has it."""
    return 1000 * daemon.cell.tip("pin").fk(daemon.plant.position)[1, 3]


def add(daemon, text):
    daemon.config.write_text(daemon.config.read_text() + text)
    return daemon.http("POST", "/reload")


def code(answer):
    """Of a job's record, or of a status and its answer."""
    return (answer[1] if isinstance(answer, tuple) else answer)["error"]["code"]


def assert_replays(daemon, *jobs):
    ids = [job["id"] for job in jobs]
    until(lambda: {record.id for record in daemon.records(OutcomeRecord)} >= set(ids))
    result = replay(Logs(daemon.logs(), ids=ids))
    assert len(result.jobs) == len(ids) and result.identical and result.sound and result.same_plan, result


@contextmanager
def stalled(daemon):
    os.kill(daemon.process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(daemon.process.pid, signal.SIGCONT)


def test_a_jog_runs_past_the_step_bound_while_it_is_held_and_ramps_down_when_let_go(daemon):
    since, button = daemon.plant.received, Button(daemon).jog("S")
    button.hold_until(lambda: swung(daemon) > 12)
    assert daemon.status()["manual"] and code(Button(daemon).try_press(job={"program": 1}, override=5)) == 302
    assert code(daemon.run([5, 0, 0, 0, 0, 0], start="replace")) == ErrorCode.BUSY
    job = button.release()
    assert (job["outcome"], code(job), job["override"]) == ("aborted", ErrorCode.LET_GO, 100)
    daemon.assert_ramped(since, [45, 0, 0, 0, 0, 0])
    assert button.renew()["outcome"] == "aborted" and daemon.status()["state"] == "idle"
    daemon.assert_still(0.1)
    assert_replays(daemon, job)


@pytest.mark.parametrize("trouble", ["silence", "late renewals", "a stalled service"])
def test_motion_ends_with_its_lease(daemon, trouble):
    since, button = daemon.plant.received, Button(daemon).jog("S")
    button.hold_until(lambda: swung(daemon) > 0.5)
    stamp, heard = button.stamp, time.monotonic()
    if trouble == "late renewals":
        until(lambda: button.renew(stamp)["outcome"])
    elif trouble == "a stalled service":
        with stalled(daemon):
            time.sleep(LEASE + 0.4)
            daemon.assert_still(0.1)
    assert code(button.ended()) == ErrorCode.LET_GO
    daemon.assert_ramped(since, [45, 0, 0, 0, 0, 0])
    assert daemon.plant.setpoints(since)[0][-1] < heard + LEASE + 0.4


def test_a_start_that_is_late_or_was_overtaken_by_its_release_moves_nothing(daemon):
    button, order = Button(daemon), {"jog": {"axis": "S", "along": "joints", "direction": 1}}
    before_release = button.fresh_stamp()
    button.request("POST", "/manual/release")
    assert code(button.request("POST", "/manual", order, before_release)) == ErrorCode.STALE_REQUEST
    run, _, given = button.fresh_stamp().partition("-")
    assert code(button.request("POST", "/manual", order, f"{int(run, 16) ^ 1:08x}-{given}")) == ErrorCode.STALE_REQUEST
    assert daemon.http("POST", "/manual", order)[0] == 400
    stamp = button.fresh_stamp()
    daemon.assert_still(LEASE)
    assert code(button.request("POST", "/manual", order, stamp)) == ErrorCode.STALE_REQUEST
    daemon.assert_still(0.1)


def test_a_resume_or_a_job_whose_sender_has_given_up_is_not_carried_out_but_a_stop_is(daemon):
    daemon.post("/hold")
    job, button = daemon.submit([20, 0, 0, 0, 0, 0]), Button(daemon)
    stamp, short = button.fresh_stamp(), {"Motiond-Timeout": "0.2"}
    with socket.create_connection(("127.0.0.1", daemon.child.client.port)) as link:
        with stalled(daemon):
            lines = "POST /resume HTTP/1.1", "Host: localhost", f"Motiond-Stamp: {stamp}", "Motiond-Timeout: 0.2"
            link.sendall("\r\n".join([*lines, "", ""]).encode())
            time.sleep(0.25)
        assert link.recv(4096).startswith(b"HTTP/1.1 409")
    assert daemon.status()["held_by"] == ["HTTP hold"]
    assert code(button.request("POST", "/jobs", {"program": 1}, stamp, short)) == ErrorCode.STALE_REQUEST
    assert button.request("POST", "/abort", None, stamp, short)[0] == 200
    assert daemon.wait(job)["outcome"] == "aborted" and not swung(daemon)
    assert button.request("POST", "/resume", None, button.fresh_stamp())[0] == 200


def test_no_order_undoes_a_stop_that_has_overtaken_it(daemon):
    button, patient = Button(daemon), {"Motiond-Timeout": "60"}
    stamp = button.fresh_stamp()
    daemon.post("/abort")
    assert button.request("POST", "/jobs", {"program": 1}, stamp, patient)[1]["outcome"] == "aborted"
    daemon.post("/hold")
    assert code(button.request("POST", "/resume", None, stamp, patient)) == ErrorCode.STALE_REQUEST
    assert daemon.status()["held_by"] and motiond("resume", "--config", daemon.config).returncode == 0


def test_a_program_runs_at_its_override_goes_on_after_a_release_and_matches_its_preview(daemon):
    preview = daemon.post("/preview", {"program": 1})
    since, button = daemon.plant.received, Button(daemon).press(job={"program": 1}, override=40)
    first = button.hold_until(lambda: swung(daemon) > 31).release()
    assert 31 < swung(daemon) < 60 and first["duration"] == preview["duration"]
    planned = np.diff(np.array(preview["joints"])[:, 0]) / np.diff(preview["times"])
    assert np.degrees(np.diff(daemon.plant.setpoints(since)[1][:, 0]).max()) * 100 == pytest.approx(
        0.4 * np.nanmax(planned), rel=0.02
    )
    second = button.press(job={"recover": "resume"}, override=100).hold_to_the_end()
    assert second["outcome"] == "done" and swung(daemon) == pytest.approx(60, abs=0.01)
    assert preview["path"][-1][1] == pytest.approx(tip_y(daemon), abs=0.2) and preview["moves"][-1] == 2
    assert daemon.status()["override"] == 100
    assert_replays(daemon, first, second)


def test_a_new_zone_binds_every_kind_of_job_and_its_log_replays(daemon):
    stopped = Button(daemon).press(job={"program": 1}, override=10).hold_until(lambda: swung(daemon) > 0.1)
    assert code(add(daemon, WALL)) == ErrorCode.BUSY
    before, revision = stopped.release(), daemon.status()["cell_revision"]
    assert "zone 'wall'" in daemon.post("/reload")["refused_programs"]["1"]
    cell = daemon.http("GET", "/cell")[1]
    assert revision != cell["revision"] == daemon.status()["cell_revision"]
    assert cell["programs"][0]["refusal"]["hit"]["other"] == "wall"
    assert "zone 'wall'" in daemon.wait(daemon.post("/jobs", {"recover": "resume"})["id"])["error"]["message"]
    for worker in daemon.workers:  # its successor knows only the cell of the start-up
        worker.kill()
        until(lambda: not alive(worker.pid))  # noqa: B023
    daemon.http("POST", "/preview", {"program": 1})
    refused, preview = daemon.run([60, 0, 0, 0, 0, 0]), daemon.post("/preview", {"program": 1})
    hit = preview["error"]["hit"]
    assert code(refused) == ErrorCode.COLLISION and refused["error"]["hit"]["other"] == hit["other"] == "wall"
    assert preview["joints"][-1] == pytest.approx(hit["joints"], abs=1e-3) and preview["duration"] is None

    jog = Button(daemon).jog("y", "frame", tool="pin").hold_to_the_end()
    assert jog["outcome"] == "done" and "zone 'wall'" in jog["notes"][0] and 250 < tip_y(daemon) < 400
    assert before["log"] != jog["log"]
    assert_replays(daemon, before, refused, jog)


def test_a_robot_that_a_new_zone_has_caught_can_be_jogged_out_but_no_deeper(daemon):
    assert add(daemon, '[zones.crate]\nshape = "box"\ncenter = [945, 220, 1300]\nsize = [400, 400, 400]\n')[0] == 200
    deeper = Button(daemon).jog("S").hold_to_the_end()
    assert code(deeper) == ErrorCode.COLLISION and "not even 0.045 deg are free" in deeper["error"]["message"]
    assert deeper["id"].startswith("jog-") and not swung(daemon)
    assert Button(daemon).jog("S", direction=-1, distance=2).hold_to_the_end()["outcome"] == "done"


def test_a_jog_ends_before_a_closed_door_and_a_new_watch_zone_is_watched(daemon):
    watch = WALL.replace("wall", "near").replace("400", "350") + 'keep = "watch"\noutput = "inside"\n'
    assert add(daemon, f'{WALL}unless = "door_open"\n{watch}')[0] == 200
    assert not daemon.status()["outputs"]["inside"]
    jog = Button(daemon).jog("y", "frame").hold_to_the_end()
    assert "no input lifts" in jog["notes"][0] and tip_y(daemon) < 400 and daemon.status()["outputs"]["inside"]
    daemon.post("/inputs", {"door_open": True})
    assert Button(daemon).jog("y", "frame", distance=170).hold_to_the_end()["outcome"] == "done"
    assert tip_y(daemon) > 400
    daemon.post("/inputs", {"door_open": False})
    assert code(daemon.wait_for_state("fault")) == ErrorCode.INPUT_LOST


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[zones.open", "not valid TOML"),
        (f'{WALL}frame = "nowhere"', "nowhere"),
        (f"{WALL}[planning]\nseed = 3", "[planning] has changed, which takes a restart"),
    ],
)
def test_a_bad_file_leaves_the_old_cell_in_force_and_is_not_taught_into(daemon, text, words):
    revision = daemon.status()["cell_revision"]
    status, answer = add(daemon, text)
    before = daemon.config.read_text()
    assert status == 409 and words in answer["error"]["message"]
    assert daemon.http("POST", "/teach", {"name": "here"})[0] == 409 and daemon.config.read_text() == before
    assert daemon.status()["cell_revision"] == revision and not daemon.post("/preview", {"program": 1})["error"]


def test_a_tool_that_holds_a_part_stays(daemon):
    text, name = daemon.config.read_text(), "a gripper with a name longer than any that parts.json had room for"[:64]
    assert add(daemon, f'[tools."{name}"]\npose = [0, 0, 200, 0, 0, 0]\n')[0] == 200
    daemon.post("/carry", {"carry": "blank", "tool": name})
    daemon.config.write_text(text)
    assert "put it down first" in daemon.http("POST", "/reload")[1]["error"]["message"]
    daemon.post("/carry", {"carry": False})
    until(lambda: (daemon.state_directory / "parts.json").read_text().strip() == "[]")


def test_a_tool_and_a_frame_are_taught_calibrated_and_used_without_a_restart(daemon):
    true_pin = daemon.robot.with_tool(pose_from_user([*PIN, 0, 0, 0]))

    def touch(name, pose):
        """As with the controller's own pendant. The leap latches a fault, which does not hinder teaching."""
        daemon.plant.position[:] = joints = IkSolver(true_pin).solve(pose_from_user(pose), daemon.robot.home).q
        until(lambda: np.allclose(daemon.status()["joints"], np.degrees(joints), atol=1e-4))
        return daemon.post("/teach", {"name": name, "tool": "pin"})["point"]

    for name, tilt in zip("abcd", ([180, 0, 0], [150, 0, 20], [180, 35, -40], [205, -25, 60]), strict=True):
        touch(name, [1000, 0, 600, *tilt])
    order = {"kind": "tool", "name": "pin", "points": list("abcd")}
    assert code(daemon.http("POST", "/calibrate", order | {"points": list("abc")})) == ErrorCode.UNDETERMINED
    tried = daemon.post("/calibrate", order | {"dry_run": True})
    assert not tried["stored"] and daemon.http("GET", "/cell")[1]["tools"]["pin"][2] == 100
    tool = daemon.post("/calibrate", order)
    assert tool["stored"] and tool["pose"] == tried["pose"] == pytest.approx([*PIN, 0, 0, 0], abs=0.01)

    for name, place in zip("oxy", ([1000, 0, 600], [1000, 200, 600], [900, 50, 600]), strict=True):
        assert touch(name, [*place, 180, 0, 0])["in_base"][:3] == pytest.approx(place, abs=0.02)
    assert motiond("calibrate", "frame", "jig", "o", "x", "y", "--config", daemon.config).returncode == 0
    daemon.post("/reset")
    job = daemon.run({"pose": [30, 40, 50, 180, 0, -90], "frame": "jig", "tool": "pin"})
    assert job["outcome"] == "done", job["error"]
    assert pose_to_user(true_pin.fk(daemon.plant.position))[:3] == pytest.approx([960, 30, 650], abs=0.3)
    text = daemon.config.read_text()
    assert text.startswith("# Line 4\n") and "# pin was {pose = [0, 0, 100" in text
    assert_replays(daemon, job)


def test_the_cell_file_can_shut_the_routes_and_other_sites_never_reach_them(daemon):
    orders = {
        "/manual": {"job": {"program": 1}, "override": 10},
        "/teach": {"name": "here"},
        "/calibrate": {"kind": "frame", "name": "jig", "points": []},
    }
    button = Button(daemon)
    for path, order in orders.items():
        foreign = button.request("POST", path, order, button.fresh_stamp(), {"Origin": "http://example.com"})
        assert (foreign[0], code(foreign)) == (403, ErrorCode.FORBIDDEN)
    text = daemon.config.read_text().replace("[commissioning]", "[commissioning]\nmotion = false\nteaching = false")
    daemon.config.write_text(text)
    daemon.post("/reload")
    for path, order in orders.items():
        shut = button.request("POST", path, order, button.fresh_stamp())
        assert (shut[0], code(shut)) == (403, ErrorCode.NOT_ALLOWED)
    assert daemon.config.read_text() == text and not swung(daemon)


@pytest.mark.parametrize(
    ("order", "words"),
    [
        ({}, "either a jog or a job"),
        ({"job": {"program": 1}}, "needs an override"),
        ({"job": {"program": 1}, "override": 0}, "override"),
        ({"job": {"program": 1, "start": "replace"}, "override": 5}, "takes no id, start"),
        ({"job": {"moves": [{"joints": [float("nan")] * 6}]}, "override": 5}, "finite"),
        ({"job": {"moves": [{"jog": {"S": 90}, "along": "joints", "held_down": True}]}, "override": 5}, "held_down"),
        ({"jog": {"axis": "s", "along": "joints", "direction": 1}}, "unknown joint 's'"),
        ({"jog": {"axis": "forward", "along": "base", "direction": 1}}, "no tracked base"),
        ({"jog": {"axis": "x", "along": "tool", "direction": 1, "distance": float("nan")}}, "distance"),
    ],
)
def test_a_bad_order_is_told_why(daemon, order, words):
    status, answer = Button(daemon).try_press(**order | {"override": order.get("override")})
    assert status in (400, 409) and words in answer["error"]["message"] and daemon.status()["job"] is None


def test_it_obeys_the_plcs_enable_hold_and_override(daemon):
    plc, button = daemon.plc(), Button(daemon)
    plc.write(Register.CONTROL, [0, 100])
    assert code(button.jog("S").ended()) == ErrorCode.NOT_ENABLED
    plc.write(Register.CONTROL, [Control.ENABLE | Control.HOLD, 100])
    assert code(button.try_press(job={"program": 1}, override=5)) == ErrorCode.HELD_BY_PLC
    assert not swung(daemon)
    plc.write(Register.CONTROL, [Control.ENABLE, 20])
    since = daemon.plant.received
    button.jog("S", override=50).hold_until(lambda: swung(daemon) > 1)
    plc.write(Register.CONTROL, [Control.ENABLE, 90])
    button.hold_until(lambda: swung(daemon) > 4)
    plc.write(Register.CONTROL, [0, 90])
    job = button.hold_to_the_end()
    assert code(job) == ErrorCode.NOT_ENABLED
    joints = np.degrees(daemon.plant.setpoints(since)[1][:, 0])
    speeds = 100 * np.diff(joints)
    assert (speeds[joints[1:] < 1].max(), speeds.max()) == pytest.approx((0.2 * 15, 0.5 * 15), rel=0.01)
    assert_replays(daemon, job)
