import csv
import json
import sys

import numpy as np
import pytest

from motiond.daemon.cli import main
from motiond.daemon.client.process import write_cell
from tests.daemon.point_lists import write_poses
from tests.drivers.yaskawa.bench import ROBOT, emulated

START, GOAL = [5, 0, 0, 0, 0, 0], [20, 10, -5, 0, 30, 0]
OUTPUTS = {
    "grip": {"bit": 0, "controller_output": 17},
    "spray": {"bit": 1, "controller_output": 3},
    "lamp": {"bit": 2},
    "glue": {"bit": 3, "controller_output": 4, "on_stop": "off"},
}
PICK = [
    {"outputs": {"grip": False}},
    {"joints": GOAL, "outputs": {"grip": True}, "dwell": 2.5},
    {"outputs": {"spray": True}, "dwell": 0.05},
    {"joints": START, "outputs": {"grip": False, "spray": False}},
]


@pytest.fixture
def controller():
    with emulated("nx100", route="ring") as emulator:
        yield emulator


@pytest.fixture
def export(tmp_path, monkeypatch, capsys, controller):
    monkeypatch.chdir(tmp_path)
    limits = {"acceleration": 100, "jerk": 500}
    write_cell(tmp_path / "cell.toml", {"driver": controller.driver_table, "limits": limits, "outputs": OUTPUTS})
    (tmp_path / "job.json").write_text(json.dumps({"moves": [{"joints": GOAL}]}))

    def run(*arguments, moves=None, start=START):
        if moves:
            (tmp_path / "job.json").write_text(json.dumps({"moves": moves}))
        starting = ["--start", *map(str, start)] if start else []
        monkeypatch.setattr(sys, "argv", ["motiond", "export", "job.json", *starting, *arguments])
        return main(), capsys.readouterr()

    return run


def play(controller, path):
    controller.store(path.name, path.read_bytes())
    controller.execute("START", path.stem)
    controller.run_until(controller.time + 60)


def test_a_job_file_loads_and_runs_from_its_start_to_its_goal(export, controller, tmp_path):
    assert export("-o", "PICK1.JBI", "--duration", "2")[0] == 0
    assert not controller.requests
    play(controller, tmp_path / "PICK1.JBI")
    assert np.degrees(controller.executed[0] / controller.per_rad) == pytest.approx(START, abs=0.002)
    assert np.degrees(controller.joints) == pytest.approx(GOAL, abs=0.002)
    assert len(controller.executed) > 2 / 0.2 + 1  # more points than the cell's ring would take


def test_a_job_file_switches_outputs_once_the_arm_is_there_and_dwells_in_full(export, controller, tmp_path):
    assert export("-o", "PICK1.JBI", moves=PICK)[0] == 0
    play(controller, tmp_path / "PICK1.JBI")
    times, outputs, states, joints = zip(*controller.switches, strict=True)
    assert list(zip(outputs, states, strict=True)) == [(17, False), (17, True), (3, True), (17, False), (3, False)]
    assert np.degrees(joints) == pytest.approx(np.array([START, GOAL, GOAL, START, START]), abs=0.002)
    assert times[2] - times[1] == pytest.approx(2.5, abs=0.02)
    lines = (tmp_path / "PICK1.JBI").read_text().splitlines()
    assert [line for line in lines if line.startswith(("TIMER", "JUMP"))] == ["TIMER T=2.50", "TIMER T=0.05"]


@pytest.mark.parametrize("speed", [20, 100])
def test_a_job_file_switches_along_a_line_never_early(export, controller, tmp_path, speed):
    start = [0, 10, -10, 0, 40, 0]
    origin = ROBOT.fk(np.radians(start))[:3, 3] * 1000
    places = [0, 20, 63, 101, 147, -20]
    switches = [{"at": at, "outputs": {"spray": number % 2 == 0}} for number, at in enumerate(places)]
    line = {"position": (origin + np.array([0, 200, 0])).tolist(), "path": "line", "speed": speed, "switch": switches}
    status, printed = export("-o", "SEAM.JBI", moves=[line], start=start)
    assert status == 0 and "switch in passing" in printed.err
    play(controller, tmp_path / "SEAM.JBI")
    assert [switch.on for switch in controller.switches] == [True, False] * 3
    travel = np.array([ROBOT.fk(switch.joints)[1, 3] * 1000 - origin[1] for switch in controller.switches])
    late = travel - np.mod(places, 200)
    assert late.min() > -0.05 and late.max() < 0.1 * speed


def test_the_csv_has_a_column_for_each_output_that_is_switched(export):
    status, printed = export(moves=[*PICK, {"outputs": {"lamp": True}}])
    rows = list(csv.DictReader(printed.out.splitlines()))
    assert status == 0 and list(rows[0])[7:] == ["grip", "spray", "lamp"]
    changes = {(row["grip"], row["spray"], row["lamp"]): row for row in reversed(rows)}
    assert sorted(changes, key=lambda states: float(changes[states]["t"])) == [
        ("0", "", ""),
        ("1", "", ""),
        ("1", "1", ""),
        ("0", "0", "1"),
    ]
    gripped, sprayed = changes["1", "", ""], changes["1", "1", ""]
    assert float(gripped["S"]) == GOAL[0] and float(sprayed["t"]) - float(gripped["t"]) == pytest.approx(2.5)
    assert changes["0", "0", "1"] == rows[-1]


@pytest.mark.parametrize(
    ("output", "keys", "words"),
    [
        ("A.JBI", {"moves": [{"joints": GOAL, "outputs": {"lamp": True}}]}, "outputs.lamp the n of its OT#(n)"),
        ("A.JBI", {"moves": [{"joints": GOAL, "outputs": {"glue": True}}]}, "leaves it on at a hold"),
        ("A.csv", {"moves": [{"outputs": {"lamp": True}}, {"outputs": {"lamp": False}}]}, "switches twice"),
        ("A.JBI", {"start": None}, "with --start"),
        ("A.csv", {"start": None}, "with --start"),
    ],
)
def test_what_an_export_would_lose_or_guess_is_refused(export, tmp_path, output, keys, words):
    status, printed = export("-o", output, **keys)
    assert status == 1 and words in printed.err and not (tmp_path / output).exists()


def test_the_csv_has_a_row_every_10_ms(export):
    status, printed = export("--duration", "2")
    rows = np.loadtxt(printed.out.splitlines(), delimiter=",", skiprows=1)
    assert status == 0
    assert np.diff(rows[:, 0]) == pytest.approx(0.01)
    assert rows[[0, -1], 1:7] == pytest.approx(np.array([START, GOAL]))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "TOOLONGNAME.JBI"], "up to 7 more"),
        (["-o", "MDRING.JBI"], "keeps the job name"),
        (["-o", "A.JBI", "--robot", "hp20d"], "pulses_per_degree"),
        (["-o", "A.txt"], "give --format"),
        (["-o", "job.json", "--format", "csv"], "overwrite the input"),
    ],
)
def test_a_refused_export_writes_nothing(export, tmp_path, arguments, words):
    status, printed = export(*arguments)
    assert status == 1
    assert words in printed.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cell.toml", "job.json"]


def test_a_csv_of_poses_is_exported_with_its_output_led(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_cell(tmp_path / "cell.toml", {"outputs": {"gun": {"bit": 0, "lead": 0.2, "lead_off": 0.1}}})
    write_poses(tmp_path / "wall.csv", [[1000, -50, 600], [1000, 50, 600]], {"gun": [1, 1], "speed": [100, 100]})
    words = ["motiond", "export", "wall.csv", "--lead-in", "50", "--lead-out", "30", "--start", "0,10,-20,0,30,0"]
    monkeypatch.setattr(sys, "argv", words)
    assert main() == 0
    on = [row[1:7] for row in csv.reader(capsys.readouterr().out.splitlines()) if row[-1] == "1"]
    ends = ROBOT.fk(np.radians(np.array([on[0], on[-1]], float)))[:, 1, 3] * 1000
    assert ends == pytest.approx([-70, 40], abs=1.01)
