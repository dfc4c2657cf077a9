"""The tracked driver's table, and the emulator on its own."""

import math
import time
import tomllib

import pytest
import serial

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.process import write_cell
from motiond.drivers.registry import backend, driver_settings
from motiond.drivers.tracked.emulator import Options, Rig, emulate
from motiond.models import Limits, MotionError, load_robot
from motiond.planners import plan_move
from tests.tracked import EXAMPLE, joints, tracked10

ROBOT = tracked10()


@pytest.fixture
def table():
    return tomllib.loads(EXAMPLE.read_text())["driver"]


@pytest.fixture
def rig(tmp_path):
    made = Rig(ROBOT, tmp_path, Options(), 0.0)
    yield made
    made.close()


def test_the_example_cell_is_wired_like_the_emulator(table, rig):
    assert load_cell(EXAMPLE).robot.tracks.floor_area
    assert table["motors"] == rig.driver_table["motors"]


def test_the_default_tolerances_fit_an_arm_with_fewer_joints(table, tmp_path):
    del table["motors"]["roll"], table["ports"]["arm4"]
    robot = {"model": "tracked10", "tip": ROBOT.description.moving_joints[-2].link}
    write_cell(tmp_path / "cell.toml", {"robot": robot, "driver": table, "limits": {"acceleration": 100, "jerk": 500}})
    driver = load_cell(tmp_path / "cell.toml").driver
    assert driver.settle_tolerance == [15, 15, 0.5] + [0.05] * 6
    assert driver.following_error == [100, 100, 10] + [2] * 6


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t.update(baud=57600), r"54 back every 10 ms.*57600 / 10 bits x 0.01 s = 57.6 bytes.*67500 or more"),
        (lambda t: t["motors"].pop("boom"), "counts for boom"),
        (lambda t: t["motors"].update(bom=t["motors"].pop("boom")), "did you mean 'boom'"),
        (lambda t: t["motors"]["boom"].update(channel=1), "shoulder and boom are both on channel 1"),
        (lambda t: t["motors"]["boom"].update(port="arm9"), "unknown port 'arm9'"),
        (lambda t: t["motors"]["boom"].update(counts=0), "counts is 0"),
        (lambda t: t["motors"]["boom"].update(counts=1e8), "a counter ends at"),
        (lambda t: t["motors"]["left"].update(port="arm4", channel=2), "left and right on one controller"),
        (lambda t: t["motors"]["left"].update(max_rpm=1500), "needs 2400 RPM.*500 mm/s or less"),
        (lambda t: t["motors"]["boom"].update(max_rpm=30_001), "max_rpm.*30000"),
        (lambda t: t["motors"]["left"].update(ramp=1000), "needs 2400 RPM/s"),
        (lambda t: t["ports"].update(arm1=t["ports"]["arm2"]), "two names lead to one device"),
        (lambda t: t.update(watchdog=0), "watchdog"),
        (lambda t: t.update(watchdgo=0.1), "unknown key 'watchdgo'"),
    ],
)
def test_a_table_that_cannot_work_is_refused(table, change, words):
    change(table)
    with pytest.raises(MotionError, match=words):
        driver_settings(table, "cell").validate(ROBOT)


def test_a_fixed_robot_is_refused(table):
    with pytest.raises(MotionError, match="no tracked base"):
        driver_settings(table, "cell").validate(load_robot("hp20d"))


def test_a_move_beyond_a_motors_speed_is_refused(table):
    fast = plan_move(ROBOT, [ROBOT.home, joints(ROBOT, turret=2.9)], Limits(3, 20, 200), prefer="time")
    with pytest.raises(MotionError, match=r"turret would reach 171.9 deg/s, but its motor gives 107.8") as refusal:
        backend(driver_settings(table, "cell"), ROBOT).prepare(fast)
    error = refusal.value
    assert (error.joint, error.value, error.bound) == ("turret", pytest.approx(3, 1e-3), pytest.approx(1.881, 1e-3))


def talk(rig, port, data, seconds=0.02):
    port.write(data)
    rig.advance(rig.time)
    rig.advance(rig.time + seconds)
    return port.read(4096)


def test_the_emulator_speaks_the_protocol(rig):
    with serial.Serial(rig.driver_table["ports"]["arm1"], 115200, timeout=0) as port:
        assert talk(rig, port, b"^ECHOF 1\r") == b"^ECHOF 1\r+\r"
        assert talk(rig, port, b"!c 2 123_?C 2\r\n?c\r\x05") == b"+\rC=123\rC=0:123\r\x06"
        assert talk(rig, port, b"!P 3 1_!P 1_?XY_!P 1 2147483648_!P 1 nan\r") == b"-\r" * 5
        assert talk(rig, port, b"!EX_?FF_!MG_?FF\r") == b"+\rFF=16\r+\rFF=0\r"


def test_the_emulator_meters_the_line(rig):
    with serial.Serial(rig.driver_table["ports"]["arm1"], 115200, timeout=0) as port:
        talk(rig, port, b"^ECHOF 1\r")
        assert len(talk(rig, port, b"?V\r" * 200, 0.1)) == pytest.approx(1152, abs=20)


def test_the_emulators_watchdog_does_not_latch(rig):
    with serial.Serial(rig.driver_table["ports"]["drive"], 115200, timeout=0) as port:
        talk(rig, port, b"^RWD 500_!S 1 300\r", 0.5)
        assert rig.speeds["left"] == pytest.approx(0.1, rel=0.01)
        talk(rig, port, b"?C\r", 0.6)
        assert rig.speeds["left"] == 0
        talk(rig, port, b"!S 2 0\r", 0.5)
        assert rig.speeds["left"] == pytest.approx(0.1, rel=0.01)


def test_the_emulators_expired_watchdog_gives_the_default_command(rig):
    rig.motors["left"].default_command = 100  # 300 of 3000 RPM
    rig.advance(0.6)
    assert rig.speeds["left"] == pytest.approx(0.1, rel=0.01)


def test_the_emulators_joint_leaps_if_its_counter_is_loaded_in_closed_loop(rig):
    with serial.Serial(rig.driver_table["ports"]["arm1"], 115200, timeout=0) as port:
        talk(rig, port, b"!P 2 0_!C 2 1900\r", 1.0)
        assert math.degrees(rig.joints[4]) == pytest.approx(-1, abs=0.01)


def test_emulate_runs_by_itself_and_cleans_up(tmp_path):
    with emulate(ROBOT, tmp_path, 0, Options()) as rig:
        with serial.Serial(rig.driver_table["ports"]["drive"], 115200, timeout=5) as port:
            port.write(b"?FF\r")
            assert port.read(9) == b"?FF\rFF=0\r"
        assert rig.time == pytest.approx(time.monotonic(), abs=5)
    assert not list(tmp_path.iterdir())
