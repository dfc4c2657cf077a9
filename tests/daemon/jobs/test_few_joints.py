"""Arms of two to five joints: paths in the freedom that they have, rounded poses, and refusals that name the axis."""

import math
import re

import numpy as np
import pytest

from motiond.models.errors import ErrorCode, MotionError
from motiond.models.units import pose_from_user
from tests.daemon.cell_work import off_polyline
from tests.freedom_arms import Arm

FEW = ["planar2", "planar3", "gantry", "elbow3", "scara", "pitch4", "roll5", "no_roll5", "scara_on_rail"]


def to(place, **keys):
    return {"position": list(map(float, place)), "path": "line", **keys}


def jog(along="frame", **steps):
    return {"jog": steps, "along": along}


def tilts(poses):
    """Degrees between the tool's z axis and straight down."""
    return np.degrees(np.arccos((-poses[:, 2, 2]).clip(-1, 1)))


def refusal(arm, *moves, **keys):
    with pytest.raises(MotionError) as caught:
        arm.run(*moves, **keys)
    return caught.value


def test_a_turn_shoulder_elbow_pitch_arm_goes_sideways_with_its_tool_down(tmp_path):
    arm = Arm(tmp_path, "pitch4")
    start = arm.pose()[:3]
    arm.run(to(end := start + np.array([0, 100, 0])))
    assert off_polyline(arm.places(), [start, end]).max() < 0.01 and tilts(arm.poses()).max() < 1e-3
    assert arm.pose()[:3] == pytest.approx(end, abs=1e-4)
    assert arm.pose()[5] == pytest.approx(math.degrees(math.atan2(100, start[0])))
    assert arm.plan.notes == ["move 1: test has no axis for rz there, so the tool turns by 13.7 deg"]


@pytest.mark.parametrize("name", ["planar3", "gantry", "scara", "roll5", "scara_on_rail"])
def test_an_arm_that_can_keep_its_orientation_does(name, tmp_path):
    arm = Arm(tmp_path, name)
    poses = arm.run(to(arm.pose()[:3] + np.array([-40, 100, 0]))).poses()
    assert np.abs(poses[:, :3, :3] - poses[0, :3, :3]).max() < 1e-5 and not arm.plan.notes


@pytest.mark.parametrize("name", FEW)
def test_rounded_poses_are_taken_by_every_kind_of_move(name, tmp_path):
    arm, rng = Arm(tmp_path, name), np.random.default_rng(FEW.index(name))
    start, scale = arm.joints, np.where(arm.robot.prismatic, 0.04, 0.15)
    heading, aside = scale * rng.choice([-1, 1], (2, arm.robot.dof)) * rng.uniform(0.5, 1, (2, arm.robot.dof))
    exact = [arm.pose(start + ahead * heading + off * aside) for ahead, off in ((0.5, -0.1), (1, 0.2), (1.5, 0))]
    a, b, c = (pose.round(1).tolist() for pose in exact)
    for moves in (
        [{"pose": c}],
        [{"pose": a, "path": "line", "blend": 10}, {"pose": b, "path": "line", "blend": 5}, {"pose": c}],
        [{"pose": c, "path": "arc", "through": [b]}],
        [{"pose": c, "path": "line", "through": [a, b]}],
        [{"pose": c, "through": [a, b]}],
    ):
        arm.joints = start
        arm.run(*moves)
        assert arm.pose()[:3] == pytest.approx(c[:3], abs=0.05 if "planar" in name else 1e-3)
        assert pose_from_user(arm.pose()) == pytest.approx(pose_from_user(exact[2]), abs=math.radians(0.3))


@pytest.mark.parametrize("name", ["pitch4", "roll5", "no_roll5"])
def test_a_tilted_tool_keeps_its_tilt_and_comes_back_as_it_left(name, tmp_path):
    arm = Arm(tmp_path, name)
    arm.joints[4 if name == "no_roll5" else 3] -= math.radians(40)
    start, place = arm.joints, arm.pose()[:3]
    on_the_way = tilts(arm.run(to(place + np.array([-30, 150, 20]))).poses())
    assert on_the_way[-1] == pytest.approx(40, abs=1e-3)
    assert on_the_way == pytest.approx(40, abs=0.01 if name == "pitch4" else 0.5)  # an even turn cuts the cone
    assert arm.run(to(place)).joints == pytest.approx(start, abs=1e-5)
    assert arm.run(*[jog(y=50)] * 2, *[jog(y=-50)] * 2).joints == pytest.approx(start, abs=1e-5)


def test_an_arc_to_a_position_goes_the_long_way_round_the_base(tmp_path):
    arm = Arm(tmp_path, "pitch4", [-135, -60, 90, -30])
    x, y, z = arm.pose()[:3].tolist()
    poses = arm.run(to([x, -y, z], path="arc", through=[[math.hypot(x, y), 0, z]])).poses()
    assert np.hypot(poses[:, 0, 3], poses[:, 1, 3]) == pytest.approx(math.hypot(x, y), abs=0.01)
    assert arm.shown() == pytest.approx([135, -60, 90, -30], abs=1e-3)


@pytest.mark.parametrize("path", ["joint", "line"])
@pytest.mark.parametrize(
    ("name", "change", "axis"),
    [
        ("pitch4", [0, 100, 0, 0, 0, 0], "rz"),
        ("pitch4", [0, 0, 10, 0, 0, 0.4], "rz"),
        ("no_roll5", [0, 0, 10, 0, 0, 30], "rz"),
        ("roll5", [0, 0, 10, 5, 0, 0], "rx"),
        ("gantry", [10, 0, 0, 0, 1, 0], "ry"),
        ("gantry", [10, 0, 0, 180, 0, 0], "rx"),
        ("planar3", [10, 0, 0.3, 0, 0, 0], "z"),
    ],
)
def test_a_refusal_names_the_missing_axis_and_a_pose_that_works(name, change, axis, path, tmp_path):
    arm = Arm(tmp_path, name)
    error = refusal(arm, {"pose": (arm.pose() + change).tolist(), "path": path})
    assert error.code is ErrorCode.UNREACHABLE and f"has no axis for {axis} there" in error.message
    nearest = [float(number) for number in re.search(r"can take is \[(.*?)\]", error.message)[1].split(",")]
    assert arm.run({"pose": nearest, "path": path}).pose()[:3] == pytest.approx(nearest[:3], abs=2e-3)


def test_a_free_spin_lets_a_path_of_poses_ignore_the_missing_turn(tmp_path):
    arm = Arm(tmp_path, "pitch4")
    a, b, c = (arm.pose() + np.outer([0, 50, 100], [0.2, 1, 0, 0, 0, 0])).tolist()
    assert "free_spin" in refusal(arm, {"pose": c, "through": [a, b]}).message
    for move in ({"pose": c, "through": [a, b]}, {"pose": b, "path": "line"}):
        assert arm.run(move | {"free_spin": True}).pose()[:3] == pytest.approx(move["pose"][:3], abs=1e-3)
        assert tilts(arm.poses()).max() < 1e-3


@pytest.mark.parametrize(("name", "step"), [("planar3", {"z": 0.1}), ("scara", {"rx": 5}), ("pitch4", {"rz": 0.1})])
def test_a_jog_in_a_missing_direction_is_refused_however_small(name, step, tmp_path):
    error = refusal(Arm(tmp_path, name), jog(**step))
    assert f"has no axis for {next(iter(step))}" in error.message and "jog a joint" in error.message


def test_a_tool_does_not_tilt_to_reach_farther(tmp_path):
    arm = Arm(tmp_path, "pitch4")
    assert "leaves the robot's reach" in refusal(arm, to([640, 0, 100])).message


def test_a_stretched_scara_lifts_and_is_told_of_the_singularity(tmp_path):
    arm = Arm(tmp_path, "scara", [0, 0, 0, 0])
    assert "singularity" in refusal(arm, to([500, 0, 400])).message  # though its quill is at a limit
    assert "no axis for rx" in refusal(arm, jog(rx=5)).message
    assert "joint j3 reaches its limit" in refusal(arm, jog(z=5)).message
    assert arm.run(jog(z=-50)).travel() == pytest.approx([0, 0, 50, 0])


def test_a_rounded_pose_at_full_stretch_is_reached(tmp_path):
    arm = Arm(tmp_path, "planar2")
    pose = [495.0, 495.0, 0, 180, 0, 45]  # 0.04 mm out of reach
    assert pose_from_user(arm.run({"pose": pose}).pose()) == pytest.approx(pose_from_user(pose), abs=math.radians(0.25))
    assert math.dist(arm.pose()[:3], pose[:3]) < 0.15


def test_a_path_that_creeps_along_a_singularity_is_refused(tmp_path):
    arm = Arm(tmp_path, "no_roll5")
    arm.joints = np.array([0.846587977, -0.865518125, 1.124139534, 0.296876101, -1.705850356])
    assert refusal(arm, {"pose": [208.9, 369.3, 652.9, -159.0, -59.3, 37.3], "path": "line"}).code in (201, 202)
