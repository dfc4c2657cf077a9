"""`motiond plan`, through the command line's own entry point."""

import json
import sys

import numpy as np
import pytest

from motiond.daemon import cli
from motiond.daemon.cell.loading import simulated_cell
from motiond.daemon.jobs.job import parse_job
from motiond.daemon.jobs.planning import JobPlanner
from motiond.models.trajectory import JointState

WAYPOINTS = "j1,j2,j3,j4,j5,j6\n0,0,0,0,0,0\n30,5,0,0,0,0\n60,10.5,0,0,0,0\n0,20,0,0,0,0\n"
JOB = {"moves": [{"joints": [0, 10, -20, 0, 45, 0]}, {"pose": [1100, 200, 600, 180, 0, 0]}]}


@pytest.fixture
def plan(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "way.csv").write_text(WAYPOINTS)
    (tmp_path / "job.json").write_text(json.dumps(JOB))

    def run(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["motiond", "plan", *words])
        assert cli.main() == status
        output = capsys.readouterr()
        return output.err if status else output.out

    return run


def test_the_csv_holds_the_setpoints_that_the_daemon_would_send(plan):
    header, *lines = plan("job.json", "--format", "csv").splitlines()
    cell = simulated_cell("hp20d")
    trajectory = JobPlanner(cell).plan(parse_job(JOB), JointState.at_rest(cell.robot.home)).trajectory
    rows, times = np.loadtxt(lines, delimiter=","), trajectory.tick_times()
    assert header == "t,S,L,U,R,B,T"
    assert rows == pytest.approx(np.column_stack([times, np.degrees(trajectory.sample(times)[0])]), abs=1e-11)


def test_the_table_and_json_name_the_limit_that_binds_in_the_cells_units(plan, tmp_path):
    cell = '[robot]\nmodel = "hp20d"\n[driver]\nkind = "sim"\n[limits]\nvelocity = 10\n'
    (tmp_path / "cell.toml").write_text(cell)
    assert "the limit that binds is the velocity of S, 100.0 % used" in plan("way.csv", "--prefer", "time")
    answer = json.loads(plan("way.csv", "--prefer", "time", "--json"))
    first = answer["joints"][0]
    assert answer["binding"]["joint"] == "S" and 12 < answer["duration"] < 14
    assert [first["velocity"]["peak"], first["velocity"]["limit"]] == pytest.approx([10, 10], rel=1e-3)
    assert 60 <= first["highest"] <= 60.5 and first["clearance"] == pytest.approx(180 - first["highest"])


def test_options_override_the_job_and_a_start_comes_before_the_first_row(plan):
    answer = json.loads(
        plan("way.csv", "--start", "-10,0,0,0,0,0", "--duration", "9", "--method", "ga-cubic", "--json")
    )
    assert answer["duration"] == 9 and answer["joints"][0]["start"] == pytest.approx(-10)
    assert np.shape(answer["coefficients"])[1:] == (6, 4)


def test_unbounded_gives_the_published_curve_and_says_so(plan):
    answer = json.loads(plan("way.csv", "--unbounded", "--front", "--json"))
    assert len(answer["knot_times"]) == 4 and answer["joints"][0]["highest"] > 65
    assert "would not run" in answer["notes"][0] and len(answer["front"]) == 100
    assert all(member.keys() == {*answer["objectives"], "joules"} for member in answer["front"])


def test_the_plot_is_one_file_with_profiles_and_front(plan, tmp_path):
    assert "Wrote plot.html" in plan("way.csv", "-o", "plot.html")
    page = (tmp_path / "plot.html").read_text()
    assert page.count("Plotly.newPlot(  ") == 2 and "Pareto front" in page and "<script src=" not in page


def test_a_move_to_the_start_is_shown_in_every_format(plan, tmp_path):
    (tmp_path / "way.csv").write_text("1,2,3,4,5,6\n1,2,3,4,5,6\n")
    assert "nothing moves" in plan("way.csv", "--front")
    assert json.loads(plan("way.csv", "--json"))["binding"] is None
    assert len(plan("way.csv", "--format", "csv").splitlines()) == 2


def test_an_illegal_second_move_refuses_the_whole_job_and_writes_nothing(plan, tmp_path):
    moves = [{"joints": [0, 155, 0, 0, 0, 0]}, {"joints": [0, 155.1, 0, 0, 0, 0]}]
    (tmp_path / "job.json").write_text(json.dumps({"moves": moves}))
    error = plan("job.json", "-o", "out.csv", status=1)
    assert "move 2" in error and "155.1" in error and not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("rows", "words", "message"),
    [
        (WAYPOINTS + "0,160,0,0,0,0\n", [], "way.csv: line 6: joint L at 160 deg"),
        ("0,0,0,0,0,0\n", [], "one row"),
        ("0,0,0,-1.57,0,0,0,0,0,0\n" * 2, ["--robot", "tracked10"], "look like radians"),
        (WAYPOINTS, ["--duration", "1"], "shortest possible is"),
        (WAYPOINTS, ["--duration", "nan"], "duration"),
        (WAYPOINTS, ["--start", "1", "2"], "got 2 joints"),
        (WAYPOINTS, ["-o", "way.csv"], "overwrite the input"),
    ],
)
def test_mistakes_are_named(plan, tmp_path, rows, words, message):
    (tmp_path / "way.csv").write_text(rows)
    assert message in plan("way.csv", *words, status=1)
    assert (tmp_path / "way.csv").read_text() == rows


@pytest.mark.parametrize(
    "words",
    [["plan", "job.json", "-o"], ["export", "job.json", "--format", "csv", "-o"], ["ik", "900,0,900,180,0,0", "-o"]],
)
def test_no_output_replaces_the_cell_file(plan, tmp_path, monkeypatch, capsys, words):
    (tmp_path / "cell.toml").write_text(cell := '[robot]\nmodel = "hp20d"\n[driver]\nkind = "sim"\n')
    monkeypatch.setattr(sys, "argv", ["motiond", *words, "cell.toml"])
    assert cli.main() == 1 and "would overwrite a file of a cell" in capsys.readouterr().err
    assert (tmp_path / "cell.toml").read_text() == cell


@pytest.mark.parametrize("job", [JOB["moves"], JOB["moves"][1]])
def test_moves_without_a_job_around_them_are_shown_one(plan, tmp_path, job):
    (tmp_path / "job.json").write_text(json.dumps(job))
    assert 'as in {"moves": [' in plan("job.json", status=1)


def test_a_stored_program_is_planned_by_its_number_and_its_files_are_spared(plan, tmp_path):
    programs = '[programs]\n1 = "job.json"\n2 = "bead.toml"\n'
    (tmp_path / "cell.toml").write_text('[robot]\nmodel = "hp20d"\n[driver]\nkind = "sim"\n' + programs)
    (tmp_path / "bead.toml").write_text('moves = [{ through = "bead.csv" }]')
    (tmp_path / "bead.csv").write_text("x,y,z,rx,ry,rz\n1000,0,700,180,0,0\n1000,50,700,180,0,0\n")
    assert plan("--program", "1", "--format", "csv") == plan("job.json", "--format", "csv")
    assert "no stored program 3; it has 1, 2" in plan("--program", "3", status=1)
    assert "--unbounded goes with a CSV" in plan("--program", "1", "--unbounded", status=1)
    assert "overwrite the input" in plan("--program", "1", "-o", "job.json", status=1)
    assert "overwrite the input" in plan("--program", "2", "-o", "bead.csv", status=1)
