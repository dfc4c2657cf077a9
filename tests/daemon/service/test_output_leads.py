"""Outputs that lead their places, and the tool's speed, judged by the simulator's true joints."""

import sys
import time

import numpy as np
import pytest

from motiond.daemon.cli import main
from motiond.daemon.modbus.registers import Register
from tests.daemon.cell_work import A
from tests.daemon.dispensing import TrueMotion, poll
from tests.daemon.harness import BRISK, Daemon, until
from tests.daemon.jobs.test_programs import PATIENT
from tests.daemon.point_lists import write_poses

LEAD, LEAD_OFF = 0.5, 0.25
ENDS = [[1000, -30, 600], [1000, 30, 600]]
STROKE = {"through": [[*end, 180, 0, 0] for end in ENDS], "pose": [*ENDS[1], 180, 0, 0], "speed": 100}
STROKE |= {"rows": {"outputs": {"gun": [True, False]}}, "lead_in": 70, "lead_out": 10}


@pytest.fixture(scope="module")
def shared(tmp_path_factory, compiled):
    outputs = {
        "gun": {"bit": 0, "on_stop": "off", "lead": LEAD, "lead_off": LEAD_OFF},
        "valve": {"bit": 1, "lead": 1.0},
    }
    driver = {"kind": "sim", "start": A, "lag": 0.05}
    daemon = Daemon(tmp_path_factory.mktemp("cell"), driver=driver, outputs=outputs, limits=BRISK, **PATIENT)
    daemon.emulator = daemon.plant  # each has its own place in the record of the motion
    yield daemon, daemon.plc()
    daemon.stop()


@pytest.fixture
def cell(shared):
    daemon, plc = shared
    plc.write(Register.OVERRIDE, [100])
    assert daemon.run({"pose": [1000, -100, 600, 180, 0, 0]})["outcome"] == "done"
    daemon.emulator.take_motion()
    return shared


def is_on(daemon, name="gun"):
    return daemon.status()["outputs"][name]


def assert_acts_at_the_ends(daemon, plc, job_id):
    polls = poll(plc, lambda: plc.read(Register.STATE, 1) == [1])
    assert daemon.wait(job_id)["outcome"] == "done"
    motion, acts = TrueMotion.of(daemon.emulator, daemon.robot), polls.switch_times + np.array([LEAD, LEAD_OFF])
    passes = [motion.passing(end, instant) for end, instant in zip(ENDS, acts, strict=True)]
    assert acts == pytest.approx(passes, abs=0.1)
    return np.median(polls.speeds[(polls.times > passes[0]) & (polls.times < passes[1])])


def test_the_lead_is_real_time_under_an_override_and_the_speed_follows(cell):
    daemon, plc = cell
    plc.write(Register.OVERRIDE, [50])
    assert assert_acts_at_the_ends(daemon, plc, daemon.submit(STROKE)) == pytest.approx(50, rel=0.01)
    assert daemon.status()["tool_speed"] == plc.tool_speed() == 0


@pytest.mark.parametrize("order", ["hold", "abort"])
def test_a_robot_that_stops_short_of_the_place_leads_the_output_anew(cell, order):
    daemon, plc = cell
    plc.write(Register.OVERRIDE, [60])
    job_id = daemon.submit(STROKE)
    until(lambda: is_on(daemon))
    daemon.post(f"/{order}")
    status = daemon.wait_for_state("held" if order == "hold" else "idle")
    assert status["pose"][1] < -35 and not status["outputs"]["gun"] and status["tool_speed"] == 0
    plc.write(Register.OVERRIDE, [5])
    if order == "hold":
        daemon.post("/resume")
    else:
        job_id = daemon.post("/jobs", {"recover": "resume"})["id"]
    until(lambda: daemon.status()["tool_speed"] > 4)
    assert not is_on(daemon)
    plc.write(Register.OVERRIDE, [100])
    polls = poll(plc, lambda: plc.read(Register.STATE, 1) == [1])
    assert daemon.wait(job_id)["outcome"] == "done"
    closes = polls.switch_times[-1] + LEAD_OFF
    assert polls.on.any() and closes == pytest.approx(
        TrueMotion.of(daemon.emulator, daemon.robot).passing(ENDS[1], closes), abs=0.1
    )


@pytest.mark.parametrize("on", [True, False])
def test_an_abort_leaves_a_kept_output_off_that_was_switched_early(cell, on):
    daemon, _ = cell
    line = {"pose": [1000, 100, 600, 180, 0, 0], "path": "line", "speed": 100, "outputs": {"valve": on}}
    job_id = daemon.submit({"outputs": {"valve": not on}}, line)
    until(lambda: (status := daemon.status())["tool_speed"] > 50 and status["outputs"]["valve"] == on)
    daemon.post("/abort")
    assert daemon.wait(job_id)["outcome"] == "aborted"
    assert daemon.status()["pose"][1] < 90 and not is_on(daemon, "valve")
    assert "valve" not in (daemon.state_directory / "outputs.json").read_text()


def test_no_lead_reaches_back_over_a_dwell(cell):
    daemon, _ = cell
    line = {"pose": [1000, -90, 600, 180, 0, 0], "path": "line", "outputs": {"valve": True}}
    job_id = daemon.submit({"dwell": 0.8, "outputs": {"valve": False}}, line)
    daemon.wait_for_state("moving")
    time.sleep(0.2)
    status = daemon.status()
    assert not status["outputs"]["valve"] or status["pose"][1] > -100
    assert daemon.wait(job_id)["outcome"] == "done" and is_on(daemon, "valve")


def test_send_reads_a_csv_with_the_daemons_outputs(cell, tmp_path, monkeypatch, capsys):
    daemon, _ = cell
    path = write_poses(tmp_path / "wall.csv", ENDS, {"gun": [1, 0], "note": ["a", "b"]})
    words = ["motiond", "send", str(path), "--config", str(daemon.config), "--dry-run"]
    monkeypatch.setattr(sys, "argv", [*words, "--speed", "100", "--lead-in", "20", "--lead-out", "20"])
    assert main() == 0
    notes = capsys.readouterr().err
    assert "wall.csv has 'note' unused" in notes and "output 'gun' leads by 0.2" in notes
    path.write_text("0,10,-20,0,30,0\n")
    monkeypatch.setattr(sys, "argv", words)
    assert main() == 1 and "it may hold joints" in capsys.readouterr().err
