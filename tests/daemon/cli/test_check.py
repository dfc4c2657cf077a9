import argparse
import re
import subprocess
import sys
import time
import tomllib
from itertools import takewhile

import numpy as np
import pytest
import tomli_w

from motiond.daemon.cli.commands import check
from motiond.daemon.system.lock import lock_cell
from motiond.drivers import check as checking
from motiond.drivers.yaskawa import nx100
from motiond.drivers.yaskawa.motoros import emulator as motoros_emulator
from motiond.drivers.yaskawa.nx100 import emulator as nx100_emulator
from motiond.drivers.yaskawa.nx100.calibration import Calibration
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.units import pose_to_user
from tests.drivers.yaskawa.bench import ROBOT

RATIOS = np.array([1341.38, 1907.67, 1592.89, 1022.86, 980.24, 454.75])
POSES = np.random.default_rng(0).uniform(-1, 1, (5, 6))


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(checking, "_WATCH_TIME", 0.3)

    def checked(driver, record=False):
        driver = {key: value for key, value in driver.items() if value is not None}
        cell = {"robot": {"model": "hp20d"}, "driver": driver, "limits": {"acceleration": 100, "jerk": 500}}
        (tmp_path / "cell.toml").write_text(tomli_w.dumps(cell))
        return check.run(argparse.Namespace(config=tmp_path / "cell.toml", record=record)), capsys.readouterr().out

    return checked


@pytest.fixture
def controller(request):
    options = nx100_emulator.Options(getattr(request, "param", "job"), command_time=0.002, socket_expiry=0)
    with nx100_emulator.emulate(ROBOT, None, 0, options) as emulator:
        yield emulator
        assert set(emulator.requests) <= {"RSTATS", "RPOSJ", "RPOSC", "RALARM", "RJDIR", "IOREAD"}


def test_the_table_that_emulate_prints_is_ready_at_once(run):
    command = [sys.executable, "-P", "-m", "motiond.daemon", "emulate", "nx100"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as emulator:
        try:
            table = tomllib.loads("".join(takewhile(str.strip, emulator.stdout)))["driver"]
            status, text = run(table)
        finally:
            emulator.terminate()
    assert (status, emulator.returncode) == (0, 0), text


def test_the_simulator_is_ready(run):
    status, text = run({"kind": "sim"})
    assert status == 0
    assert re.search(r"link +up\nfeedback +\d+.*\njoints +0.000, .*\npose +945.000, 0.000, 1300.000, 180.000", text)


@pytest.mark.parametrize("controller", ["job", "ring"], indirect=True)
def test_a_right_nx100_cell_is_ready_and_told_what_the_pose_cannot_show(run, controller):
    controller.jog(np.radians([30, 10, -20, 0, 45, 0]))
    status, text = run(controller.driver_table)
    assert status == 0
    assert re.search(r"mode +one cycle, play, remote, servo on\nalarms +none\nround trip +\d", text)
    assert re.search(r"difference +0\.00\d mm", text)
    assert "the ratios of R, T, which stand near zero" in text


def test_a_wrong_sign_scale_or_order_is_reported(run, controller):
    controller.jog(POSES[0])
    for wrong in (
        {"pulses_per_degree": (RATIOS * [1, 1, 1, 1, 1, -1]).tolist()},
        {"pulses_per_degree": (RATIOS * [1, 1.01, 1, 1, 1, 1]).tolist()},
        {"axes": list("LSURBT")},
    ):
        status, text = run(controller.driver_table | wrong)
        assert status == 1
        assert "512 MODEL_MISMATCH" in text


def test_an_emergency_stop_is_named_and_signals_that_cannot_mean_one_are_reported(run, controller):
    controller.answers["IOREAD"] = "96\r"
    status, text = run(controller.driver_table)
    assert status == 1
    assert "set driver.read_emergency_stop = false" in text
    controller.answers.clear()
    controller.set(emergency_stop=True)
    assert re.search(
        r"servos off, emergency stop \(pendant\)(?s:.*)501 EMERGENCY_STOP", run(controller.driver_table)[1]
    )


def test_recorded_poses_give_the_ratios(run, controller):
    for joints in POSES[[0, 1, 1, 2, 3]]:
        controller.jog(joints)
        status, text = run(controller.driver_table | {"pulses_per_degree": None}, record=True)
    assert status == 1
    assert "4 in" in text
    fitted = re.search(r"pulses_per_degree = \[(.*)\]", text)[1].split(",")
    assert np.array(fitted, float) == pytest.approx(RATIOS, rel=1e-4)


def readings(joints, ratios, zeros=0):
    poses = pose_to_user(ROBOT.fk(joints)) - [0, 0, 505, 0, 0, 0]
    rows = np.hstack([np.rint((np.degrees(joints) - zeros) * ratios), poses[:, :3].round(3), poses[:, 3:].round(2)])
    return Calibration(ROBOT, nx100.Settings(kind="nx100", host="127.0.0.1"), rows)


def test_the_fit_finds_signs_and_a_wrist_that_is_straight_at_zero():
    ratios, zeros = RATIOS * [1, -1, 1, -0.6, 1, 1.9], [0, 0, 0, 0, 90, 0]
    fit = readings(POSES, ratios, zeros).fit()
    assert fit.pulses_per_degree == pytest.approx(ratios, rel=2e-4)
    assert fit.zero_offsets == pytest.approx(zeros, abs=0.02)


def test_the_fit_names_an_axis_that_never_moved():
    with pytest.raises(MotionError, match="do not fix R;"):
        readings(POSES * [1, 1, 1, 0, 1, 1], RATIOS).fit()


def test_a_motoros_alarm_is_reported_and_left_standing(run):
    with motoros_emulator.emulate(ROBOT, None, 0, motoros_emulator.Options()) as emulator:
        assert run(emulator.driver_table)[0] == 0
        emulator.set(alarm=4107, servo=False)
        time.sleep(0.05)  # MotoROS answers from a copy of the status, which it renews every 10 ms
        status, text = run(emulator.driver_table)
        assert status == 1
        assert re.search(r"mode +play, servos off\nalarms +4107", text)
        assert (emulator.alarm, emulator.servo, len(emulator.points)) == (4107, False, 0)
    assert re.search(r"link +down\nproblem .*500 LINK_DOWN", run(emulator.driver_table)[1])


def test_a_running_daemon_keeps_its_controller(run, controller, tmp_path):
    with lock_cell(tmp_path / "state"), pytest.raises(MotionError) as refusal:
        run(controller.driver_table)
    assert refusal.value.code == ErrorCode.IN_USE
    assert not controller.requests
