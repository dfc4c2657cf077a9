import json
import sys

import numpy as np
import pytest

from motiond.daemon.cli import main
from motiond.daemon.process import write_cell
from tests.drivers.yaskawa import emulated

START, GOAL = [5, 0, 0, 0, 0, 0], [20, 10, -5, 0, 30, 0]


@pytest.fixture
def controller():
    with emulated("nx100", route="ring") as emulator:
        yield emulator


@pytest.fixture
def export(tmp_path, monkeypatch, capsys, controller):
    monkeypatch.chdir(tmp_path)
    limits = {"acceleration": 100, "jerk": 500}
    write_cell(tmp_path / "cell.toml", {"driver": controller.driver_table, "limits": limits})
    (tmp_path / "job.json").write_text(json.dumps({"moves": [{"joints": GOAL}]}))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["motiond", "export", "job.json", "--start", *map(str, START), *arguments])
        return main(), capsys.readouterr()

    return run


def test_a_job_file_loads_and_runs_from_its_start_to_its_goal(export, controller, tmp_path):
    assert export("-o", "PICK1.JBI", "--duration", "2")[0] == 0
    assert not controller.requests
    controller.store("PICK1.JBI", (tmp_path / "PICK1.JBI").read_bytes())
    controller.execute("START", "PICK1")
    controller.run_until(controller.time + 60)
    assert np.degrees(controller.executed[0] / controller.per_rad) == pytest.approx(START, abs=0.002)
    assert np.degrees(controller.joints) == pytest.approx(GOAL, abs=0.002)
    assert len(controller.executed) > 2 / 0.2 + 1  # more points than the cell's ring would take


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
