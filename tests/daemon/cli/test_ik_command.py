import csv
import io
import json
import sys

import numpy as np
import pytest

from motiond.daemon import cli
from motiond.daemon.cli.commands.ik import solve
from motiond.models import load_robot
from motiond.models.units import joints_from_user, pose_to_user
from tests.arms import SCARA
from tests.chains import chain_urdf
from tests.freedom_arms import ARMS

POSE = "1100 200 600 180 0 0"


@pytest.fixture
def ik(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["motiond", "ik", *line.split()])
        return cli.main(), *capsys.readouterr()

    return run


def reached(joints, name="hp20d"):
    robot = load_robot(name)
    return pose_to_user(robot.fk(joints_from_user(robot, joints)))


@pytest.mark.parametrize("method", ["rl-de", "analytic", "bee-colony"])
def test_one_pose_is_solved_in_mm_and_degrees(ik, method):
    status, out, _ = ik(f"-900,-2e2,600,170,10,-20 --json --method {method}")
    (result,) = json.loads(out)["results"]
    assert (status, result["success"]) == (0, True)
    assert reached(result["joints"]) == pytest.approx([-900, -200, 600, 170, 10, -20], abs=1e-3)


def test_the_table_names_joints_and_configuration(ik):
    header, row = (line.split() for line in ik(f"{POSE} --method analytic")[1].splitlines())
    assert header[:7] == [*"SLURBT", "configuration"]
    assert (row[0], row[6], row[-1]) == ("10.3048", "front-up-noflip", "solved")


def test_a_file_keeps_its_labels_as_text_and_a_failed_row_has_no_joints(ik, tmp_path):
    (tmp_path / "in.csv").write_text("Name;X;Y;Z;Rx;Ry;Rz\n=pick;1100;200,5;600;180;0;0\nfar;5000;0;500;180;0;0\n")
    status, _, errors = ik("in.csv -o out.csv")
    good, bad = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text()))
    assert status == 1 and "1 of 2 poses failed; the first, on line 3, is out of reach by 3" in errors
    assert good["name"] == "'=pick"
    assert reached([float(good[joint]) for joint in "SLURBT"])[:3] == pytest.approx([1100, 200.5, 600], abs=1e-3)
    assert [bad[joint] for joint in "SLURBT"] == [""] * 6


def test_a_start_keeps_its_configuration_unless_told_otherwise(ik):
    line = f"{POSE} --start 0 -90 0 0 0 0"
    status, _, errors = ik(line)
    assert status == 1 and "only in another configuration: front-up" in errors
    assert ik(f"{line} --configuration any")[0] == 0


def test_a_position_alone_and_a_free_spin(ik):
    (result,) = json.loads(ik("400 300 500 --position-only --robot iiwa --json")[1])["results"]
    assert reached(result["joints"], "iiwa")[:3] == pytest.approx([400, 300, 500], abs=1e-3)
    (result,) = json.loads(ik(f"{POSE} --free-spin --start 0 0 0 0 0 77 --json")[1])["results"]
    assert result["joints"][5] == pytest.approx(77)


def test_all_lists_each_legal_turn(ik):
    results = json.loads(ik(f"{POSE} --all --json")[1])["results"]
    assert sorted(round(result["joints"][5]) for result in results) == [-190, -190, -10, 170, 170, 350]


def test_a_path_continues_across_pieces_and_ends_at_its_first_break(ik, tmp_path, monkeypatch):
    monkeypatch.setattr(solve, "_CHUNK", 4)
    (tmp_path / "turn.csv").write_text("".join(f"1100,0,600,180,0,{rz}\n" for rz in range(0, 700, 50)))
    status, out, errors = ik("turn.csv --path --json")
    results = json.loads(out)["results"]
    assert [result["success"] for result in results] == [True] * 8 + [False] * 6  # T ends at 360
    assert np.array([result["joints"][5] for result in results[:8]]) == pytest.approx(range(0, 400, 50), abs=1e-2)
    assert status == 1 and "on line 9" in errors and "jump" in errors


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2 3", "has 3 numbers"),
        ("1100,5 200 600 180 0 0", "decimals with a point"),
        ("1100 nan 600 180 0 0", "finite"),
        ("5 0 0.5 180 0 0 --robot iiwa --start 0 0", "iiwa has 7"),
        (f"{POSE} --start 0 0 200 0 0 0", "joint U at 200"),
        (f"{POSE} --configuration left", "front-up-noflip"),
        (f"{POSE} --tolerance 0", "--tolerance"),
        (f"{POSE} --robot iiwa --method analytic", "spherical wrist"),
        ("missing.csv", "No such file"),
        ("kept.csv", "overwrite"),
    ],
)
def test_bad_input_is_refused_and_the_output_file_is_kept(ik, tmp_path, line, message):
    (tmp_path / "kept.csv").write_text(POSE)
    status, _, errors = ik(f"{line} --output kept.csv")
    assert status == 1 and message in errors
    assert (tmp_path / "kept.csv").read_text() == POSE


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("1.1 0.2 0.6 180 0 0 --robot iiwa --lock q4", "look like metres"),
        ("1.1 0.2 0.6 --position-only --robot iiwa --lock q4", "look like metres"),
        ("5000 0 600 3.1416 0 0", "look like radians"),
        (f"{POSE} --robot tracked10 --start 0 0 0 -1.57 0 0 0 0 0 0", "look like radians"),
    ],
)
def test_other_units_get_a_hint(ik, line, hint):
    status, _, errors = ik(line)
    assert status == 1 and hint in errors


def test_a_doubtful_pose_or_cell_is_solved_with_a_note(ik, tmp_path):
    cell = '[robot]\nmodel = "hp20d"\n[driver]\nkind = "sim"\n[tools.torch]\npose = [0, 0, 0.15, 0, 0, 0]'
    (tmp_path / "cell.toml").write_text(cell)
    status, _, errors = ik("1100 0 1200 3.1416 0 0")
    assert status == 0 and "warning: tools.torch: positions are in mm" in errors and "look like radians" in errors


def test_an_arm_that_lacks_an_axis_takes_a_rounded_pose_and_names_the_axis(ik, tmp_path):
    (tmp_path / "arm.urdf").write_text(chain_urdf(ARMS["pitch4"][0]))
    assert ik("400 100 200 180 0 14.0 --robot arm.urdf")[0] == 0
    assert ik("400 100 200 180 0 14.0 --robot arm.urdf --tolerance 0.001")[0] == 1
    status, _, errors = ik("400 100 200 180 0 0 --robot arm.urdf")
    assert status == 1 and "no axis for rz" in errors and "[400, 100, 200, 180, 0, 14.036]" in errors


def test_a_rail_that_is_not_needed_stays_at_its_start(ik, tmp_path):
    (tmp_path / "arm.urdf").write_text(chain_urdf(ARMS["rail"][0]))
    (result,) = json.loads(ik("900 900 700 180 0 0 --robot arm.urdf --start 500 0 10 20 0 -30 0 --json")[1])["results"]
    assert result["joints"][0] == 500


def test_both_elbows_of_a_scara_are_listed_for_a_rounded_pose(ik, tmp_path):
    (tmp_path / "scara.urdf").write_text(SCARA)
    exact, rounded = (
        json.loads(ik(f"400 200 300 {rx} 0 30 --robot scara.urdf --all --json")[1])["results"] for rx in (180, 179.999)
    )
    assert len(exact) == 2
    assert np.allclose([each["joints"] for each in rounded], [each["joints"] for each in exact], atol=0.01)
