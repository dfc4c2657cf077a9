"""Fitting tools and frames to points whose true answer is known."""

import json
import tomllib

import numpy as np
import pytest
import tomli_w

from motiond.daemon.cell.calibration import Calibrate, with_calibration
from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.process import write_cell
from motiond.models import ErrorCode, MotionError
from motiond.models.units import pose_from_user, pose_to_user
from tests.daemon.harness import motiond

SPOT, CENTER = [1000, 50, 400], [12, -7, 150]
TILTS = [[180, 0, 0], [150, 0, 20], [180, 35, -40], [205, -25, 60]]


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    write_cell(path := tmp_path_factory.mktemp("cell") / "cell.toml", {})
    return load_cell(path)


def touching(tilts, center=CENTER, errors=0.0):
    """The poses of the robot's tip at which a tool with that centre point is on the spot, but for `errors` [mm]."""
    spots = np.zeros((len(tilts), 3)) + SPOT + errors
    back = np.linalg.inv(pose_from_user([*center, 0, 0, 0]))
    return [pose_to_user(pose_from_user([*spot, *tilt]) @ back) for spot, tilt in zip(spots, tilts, strict=True)]


def points_of(poses):
    return {f"p{index}": {"pose": [*map(float, pose), 0, 0, 0][:6]} for index, pose in enumerate(poses)}


def calibrate(cell, kind, poses, tables=None, **keys):
    points = poses if isinstance(poses, dict) else points_of(poses)
    text = cell.path.read_text() + tomli_w.dumps({"points": points, **(tables or {})})
    edited, result = with_calibration(text, cell, Calibrate(kind, "it", list(points), **keys))
    assert tomllib.loads(edited)[f"{kind}s"]["it"]["pose"] == result.pose
    return result


@pytest.mark.parametrize("seed", range(8))
def test_a_tool_is_found_exactly_and_within_its_sensitivity_from_rough_poses(cell, seed):
    rng = np.random.default_rng(seed)
    center, tilts = rng.uniform(-300, 300, 3), np.resize(TILTS, (4 + seed, 3)) + rng.uniform(-8, 8, (4 + seed, 3))
    exact = calibrate(cell, "tool", touching(tilts, center))
    assert exact.pose == pytest.approx([*center, 0, 0, 0], abs=1e-5) and exact.residual == 0 and exact.shift is None
    errors = rng.normal(0, 0.2, (len(tilts), 3))
    rough = calibrate(cell, "tool", touching(tilts, center, errors))
    assert np.linalg.norm(rough.pose[:3] - center) <= rough.sensitivity * np.linalg.norm(errors)
    touched = np.array([pose_from_user(pose) @ pose_from_user(rough.pose) for pose in touching(tilts, center, errors)])
    gaps = 1000 * np.linalg.norm(touched[:, :3, 3] - touched[:, :3, 3].mean(axis=0), axis=1)
    assert list(rough.residuals.values()) == pytest.approx(gaps, abs=1e-3) and rough.residual > 0.05


def test_a_tool_keeps_its_orientation_and_may_have_taught_its_own_points(cell):
    old = [12, -7, 140, 0, 45, 0]
    poses = [pose_to_user(pose_from_user(pose) @ pose_from_user(old)) for pose in touching(TILTS)]
    points = {name: point | {"tool": "it"} for name, point in points_of(poses).items()}
    result = calibrate(cell, "tool", points, {"tools": {"it": {"pose": old}}})
    assert result.pose == pytest.approx([*CENTER, 0, 45, 0], abs=1e-5) and result.shift == pytest.approx(10)


@pytest.mark.parametrize(
    ("kind", "poses", "words"),
    [
        ("tool", touching(TILTS[:3]), "takes 4 poses"),
        ("tool", touching([*TILTS[:3], [181, 1, 0]]), "'p0' and 'p3' have almost the same orientation"),
        ("tool", touching([[180, 0, turn] for turn in (0, 50, 100, 150, 200)]), "only about one axis"),
        ("tool", touching([[180 + tilt, 0, 0] for tilt in (-40, -15, 15, 40)]), "only about one axis"),
        ("tool", touching([[180, 0, 0], [174, 0, 0], [180, 6, 0], [180, 0, 6]] * 10), "turn too little"),
        ("tool", touching([*TILTS, [160, -20, 0]], errors=np.outer([0, 0, 1, 0, 0], [9, 0, 0])), "point 'p2' is"),
        ("frame", [[500, 0, 0], [600, 0, 0]], "takes 3 points"),
        ("frame", [[500, 0, 0], [505, 0, 0], [500, 90, 0]], "x_axis is 5 mm from origin"),
        ("frame", [[500, 0, 0], [600, 0, 0], [900, 3, 0]], "xy_plane is 3 mm from the x axis"),
    ],
)
def test_points_that_do_not_determine_the_answer_are_refused(cell, kind, poses, words):
    with pytest.raises(MotionError, match=words) as refusal:
        calibrate(cell, kind, poses)
    assert refusal.value.code is ErrorCode.UNDETERMINED


@pytest.mark.parametrize("seed", range(5))
def test_a_frame_is_found_from_three_points_and_a_fourth_shows_a_twist(cell, seed):
    rng = np.random.default_rng(seed)
    frame = pose_from_user([*rng.uniform(-900, 900, 3), *rng.uniform(-180, 180, 3)])
    corners = np.array([[0, 0, 0], [400, 0, 0], [0, 200, 0], [400, 200, 2]]) @ frame[:3, :3].T + 1000 * frame[:3, 3]
    three = calibrate(cell, "frame", corners[:3])
    assert pose_from_user(three.pose) == pytest.approx(frame, abs=1e-6) and three.residual == 0
    assert three.sensitivity == pytest.approx(np.degrees(1 / 200), abs=1e-4)
    four = calibrate(cell, "frame", corners, max_residual=0.1, dry_run=True)
    assert list(four.residuals.values()) == pytest.approx([0.5] * 4, abs=1e-3)
    assert four.notes[0].startswith("this would not be stored")


def test_a_frame_is_refused_points_of_different_tools(cell):
    points = points_of([[500, 0, 0], [600, 0, 0], [500, 90, 0]])
    points["p1"]["tool"] = "pin"
    with pytest.raises(MotionError, match="'p1' with pin"):
        calibrate(cell, "frame", points, {"tools": {"pin": {"pose": [0, 0, 90, 0, 0, 0]}}})


def test_the_command_needs_no_daemon(tmp_path):
    write_cell(path := tmp_path / "cell.toml", {"points": points_of(touching(TILTS))}, "# Line 4\n")
    arguments, before = ("calibrate", "tool", "pin", "p0", "p1", "p2", "p3", "--config", path), path.read_text()
    tried = motiond(*arguments, "--dry-run", "--json")
    assert json.loads(tried.stdout)["pose"][:3] == pytest.approx(CENTER) and path.read_text() == before
    done = motiond(*arguments)
    assert done.returncode == 0 and "x 12.000  y -7.000  z 150.000" in done.stdout and "residual 0.000" in done.stdout
    assert path.read_text().startswith(before) and load_cell(path).file.tools["pin"].pose[:3] == pytest.approx(CENTER)


def test_with_torque_limits_a_new_tool_is_shown_but_not_stored_without_a_mass(tmp_path):
    write_cell(path := tmp_path / "cell.toml", {"limits": {"torque": 5000}, "dynamics": {"mass": 270}})
    cell = load_cell(path)
    assert calibrate(cell, "tool", touching(TILTS), dry_run=True).pose[:3] == pytest.approx(CENTER)
    with pytest.raises(MotionError, match=r"add \[tools.it\] .* mass in kg and pose = \[12.0, -7.0, 150.0, "):
        calibrate(cell, "tool", touching(TILTS))
