"""Hold-to-run motion on each emulated controller, judged by the emulator's true joints."""

import time

import numpy as np
import pytest

from motiond.daemon.replay.replayer import replay
from motiond.drivers.registry import emulated_controller
from motiond.models import ErrorCode, load_robot
from tests.conformance.controllers import CONTROLLERS
from tests.daemon.button import Button
from tests.daemon.with_drivers.test_tracked_cell import PATIENT

TABLES = {"limits": {"acceleration": 200, "jerk": 1000}, "streamer": {"late_tick_limit": 1}}


@pytest.mark.parametrize("name", ["nx100-job", "nx100-ring", "motoros", "tracked"])
def test_it_is_off_until_allowed_and_then_stops_when_let_go_or_cut_off(start, tmp_path, name):
    controller = CONTROLLERS[name]
    robot, on_tracks = load_robot(controller.robot), name == "tracked"
    with emulated_controller(controller.kind, robot, tmp_path, 0, controller.options) as emulator:
        driver = emulator.driver_table | (PATIENT if on_tracks else {"feedback_timeout": 2.0})
        daemon = start(robot={"model": controller.robot}, driver=driver, **TABLES)
        button, home = Button(daemon), np.array(emulator.joints)

        def assert_stands():
            time.sleep(0.3)
            stood = np.array(emulator.joints)
            time.sleep(0.2)
            assert np.array(emulator.joints) == pytest.approx(stood, abs=2e-4)
            assert daemon.status()["state"] == "idle"
            return stood

        order = {"jog": {"axis": "z", "along": "frame", "direction": -1}}
        for status, answer in (button.try_press(**order), daemon.http("POST", "/teach", {"name": "here"})):
            assert (status, answer["error"]["code"]) == (403, ErrorCode.NOT_ALLOWED)
        with daemon.config.open("a") as file:
            file.write("[commissioning]\nmotion = true\nlease = 1.5\n[tools.pin]\npose = [0, 0, 100, 0, 0, 0]\n")
        daemon.post("/reload")

        joint = 2 if on_tracks else 0
        button.jog(*(("yaw", "base") if on_tracks else ("S", "joints")))
        let_go = button.hold_until(lambda: emulator.joints[joint] > home[joint] + np.radians(3)).release()
        turned = assert_stands()
        assert np.degrees(turned - home)[joint] < 25 and np.delete(turned - home, joint) == pytest.approx(0, abs=3e-3)

        def way():
            """Of the robot's tip, in mm."""
            return 1000 * (robot.fk(np.array(emulator.joints)) - robot.fk(turned))[:3, 3]

        heading = np.array([np.cos(turned[2]), np.sin(turned[2]), 0] if on_tracks else [0, 0, -1])
        button.jog(*(("forward", "base", 1) if on_tracks else ("z", "frame", -1)), override=50, tool="pin")
        cut_off = button.hold_until(lambda: way() @ heading > 5).ended()
        assert_stands()
        assert way() @ heading < 100 and np.linalg.norm(np.cross(way(), heading)) < (5 if on_tracks else 1)
        assert [job["error"]["code"] for job in (let_go, cut_off)] == [ErrorCode.LET_GO] * 2
        assert "lease" in cut_off["error"]["message"]
        daemon.stop()
    result = replay(daemon.logs())
    assert result.identical and result.sound and result.plan_count == 2, result.summary()
