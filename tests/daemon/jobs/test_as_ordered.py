"""A job does what its keys say, nothing more, and is refused only if it cannot."""

import numpy as np
import pytest

from motiond.models import ErrorCode, load_robot
from motiond.models.units import pose_from_user, pose_to_user
from tests.daemon.cell_work import A, tool_poses
from tests.daemon.harness import BRISK
from tests.daemon.offline_plans import Plans, pose_at

IIWA = [0, 30, 0, -80, 0, 70, 0]
TRACKED = [0, 0, 0, 0, 0, 35, 150, -35, 100, 0]
FLIPPED = {"a": [20, 10, -20, 0, 125, 0], "b": [25, 10, -20, 0, 125, 0], "c": [30, 14, -20, 0, 125, 0]}
HERE = pose_at(A)


@pytest.fixture
def plans(tmp_path, monkeypatch, capsys):
    return Plans(tmp_path, monkeypatch, capsys)


def beside(*steps):
    return np.add(HERE, [*steps, *[0] * 6][:6]).tolist()


def taught():
    return {name: {"pose": pose_at(joints).tolist(), "joints": joints} for name, joints in FLIPPED.items()}


def test_a_spline_through_taught_points_runs_as_taught_or_as_near_says(plans):
    plans.cell([0] * 6, points=taught())
    spline = {"point": "c", "through": ["a", "b"]}
    setpoints = plans.setpoints(spline)
    assert setpoints[-1] == pytest.approx(FLIPPED["c"], abs=1e-4) and np.abs(setpoints[:, [3, 5]]).max() < 1
    assert plans.setpoints(spline | {"near": [20, 10, -20, 170, 55, 170]})[-1, 3:] == pytest.approx([180, 55, 180])
    a, b, c = (point["pose"] for point in taught().values())
    for target in ({"pose": c}, {"joints": FLIPPED["c"]}):
        end = plans.setpoints(target | {"through": [a, b], "near": FLIPPED["a"]})[-1]
        assert end == pytest.approx(FLIPPED["c"], abs=1e-4)


@pytest.mark.parametrize(
    ("move", "keys", "named"),
    [
        ({"dwell": 1}, {"duration": 3}, "duration has no effect"),
        ({"dwell": 1}, {"tool": "nozle"}, "unknown tool"),
        ({"pose": beside(50), "path": "line", "near": A}, {}, "near has no effect"),
        ({"pose": beside(50), "path": "arc", "through": [beside(25, 9)], "near": A}, {}, "near has no effect"),
        ({"pose": beside(50), "near": []}, {}, "near is empty"),
        ({"pose": beside(50), "base": "parked"}, {}, "base goes with a robot on tracks"),
        ({"pose": beside(50), "path": "line", "through": [beside(25)[:3]]}, {}, "through, entry 1 has 3 numbers"),
        ({"joints": A, "frame": "tray"}, {}, "frame has no effect"),
        ({"point": "a", "frame": "tray"}, {}, "frame has no effect"),
        ({"jog": {"S": 1}, "along": "joints", "frame": "tray"}, {}, "frame has no effect"),
        ({"jog": {"x": 1}, "along": "tool", "frame": "tray"}, {}, "frame has no effect"),
    ],
)
def test_a_key_that_would_have_no_effect_is_refused_by_name(plans, move, keys, named):
    plans.cell(points=taught(), frames={"tray": {"pose": [9, 0, 0, 0, 0, 0]}})
    assert named in plans.refusal(move, **keys)


def test_a_jobs_defaults_are_accepted_whether_or_not_a_move_uses_them(plans):
    points = {"slot": {"pose": beside(), "frame": "tray"}}
    plans.cell(tools={"pin": {"pose": [0] * 6}}, frames={"tray": {"pose": [9, 0, 0, 0, 0, 0]}}, points=points)
    defaults = {"tool": "pin", "frame": "tray", "prefer": "time", "method": "ga-cubic", "seed": 1, "path_tolerance": 1}
    for move in (
        {"dwell": 0.1},
        {"joints": A},
        {"jog": {"S": 1}, "along": "joints"},
        {"point": "slot", "frame": "tray"},
    ):
        assert not plans.answer(move, **defaults)["notes"]


def test_a_duration_is_waited_out_at_targets_that_are_reached_already(plans):
    assert plans.answer({"joints": A}, {"joints": A, "dwell": 1}, duration=3)["duration"] == pytest.approx(3)


@pytest.mark.parametrize(
    ("moves", "note"),
    [
        ([{"joints": [5, *A[1:]], "blend": 10}], "move 1 stops instead of blending: it is the last move"),
        ([{"pose": beside(50), "path": "line", "blend": 10}], "move 1 stops instead of blending: it is the last move"),
        ([{"pose": beside(), "path": "line", "blend": 10}, {"joints": A}], "move 1 stops instead of blending: it goes"),
        ([{"joints": A, "blend": 10}, {"pose": beside(50)}], "move 1 stops instead of blending: it goes nowhere"),
        ([{"pose": beside(50), "blend": 1e-4}, {"joints": A}], "move 1 stops instead of blending: its radius"),
    ],
)
def test_a_blend_that_is_dropped_has_a_note(plans, moves, note):
    (found,) = plans.answer(*moves)["notes"]
    assert found.startswith(note)


def test_a_joint_outside_its_range_is_jogged_back_and_never_further_out(start):
    daemon = start(limits=BRISK, driver={"kind": "sim", "start": [187, 0, 0, 0, 30, 0]})

    def jog(*steps):
        return daemon.run(*({"jog": step, "along": "joints"} for step in steps))

    for refused in (jog({"S": 1}), jog({"S": -1}, {"S": 0.5}), daemon.run({"joints": A})):
        assert refused["error"]["code"] == ErrorCode.JOINT_LIMIT and "joint S" in refused["error"]["message"]
    assert "jog that joint back" in refused["error"]["message"] and not daemon.plant.received
    assert jog({"L": 1}, {"S": -2.5})["outcome"] == "done"
    assert daemon.run({"joints": [184, 1, 0, 0, 30, 0]})["outcome"] == "done"
    turns = np.degrees(daemon.plant.setpoints()[1][:, 0])
    assert turns[[0, -1]] == pytest.approx([187, 184], abs=0.01) and np.diff(turns).max() < 1e-9


def test_a_small_order_that_would_swing_the_wrist_is_refused_by_joint(plans):
    singular = [0, 0, 0, 0, 89.9, 0]
    here, aside = (np.add(pose_at(singular), [0, step, 0, 0, 0, 0]) for step in (0, 10))
    plans.cell(singular)
    pose = {"pose": aside.tolist()}
    for move in (
        {"jog": {"y": 10}, "along": "frame"},
        pose,
        pose | {"path": "line"},
        pose | {"through": [here.tolist()]},
    ):
        refusal = plans.refusal(move)
        assert "joint R by 80.6 deg" in refusal and "joint T by 80.6 deg" in refusal
    assert plans.setpoints(pose | {"configuration": "any"})[-1, 3] == pytest.approx(80.6, abs=0.1)


def test_a_jog_slows_down_rather_than_turn_a_joint_fast(plans):
    plans.cell([0, 0, 0, 0, 87.5, 0], jog={"turn_speed": 2}, limits=BRISK)
    answer = plans.answer({"jog": {"y": 3}, "along": "frame"})
    assert max(joint["velocity"]["peak"] for joint in answer["joints"]) == pytest.approx(6)
    assert "slows down: joint" in answer["notes"][0]


def test_a_joint_that_takes_the_long_way_round_has_a_note(plans):
    plans.cell([*A[:5], 355])
    (note,) = plans.answer({"pose": pose_at([*A[:5], 363]).tolist()})["notes"]
    assert "joint T turns 352 deg" in note


def test_a_sideways_jog_does_not_spin_a_tracked_base(plans):
    plans.cell(TRACKED, "tracked10")
    assert "joint yaw by 90.0 deg" in plans.refusal({"jog": {"py": 10}, "along": "joints"})
    assert plans.setpoints({"jog": {"px": 10}, "along": "joints"})[-1, 0] == pytest.approx(10)


def turned(pose, *angles):
    """About the tool's own axes."""
    return pose_to_user(pose_from_user(pose) @ pose_from_user([0, 0, 0, *angles])).tolist()


def degrees_between(poses, pose):
    traces = np.einsum("mij,ij->m", poses[:, :3, :3], pose_from_user(pose)[:3, :3])
    return np.degrees(np.arccos(((traces - 1) / 2).clip(-1, 1)))


@pytest.mark.parametrize(("place", "blend"), [((-50, 50), 0), ((-98, 14), 0), ((-98, 14), 40)])
def test_an_arc_passes_its_through_orientation_and_tilts_no_farther(plans, place, blend):
    through = turned(beside(*place), 30, 0, 0)
    arc = {"pose": beside(-100), "path": "arc", "through": [through], "speed": 50, "blend": blend}
    poses = tool_poses(np.radians(plans.setpoints(arc, {"pose": beside(-100, 0, 90), "path": "line"})))
    nearest = np.linalg.norm(poses[:, :3, 3] - through[:3], axis=1).argmin()
    assert poses[nearest, :3, 3] == pytest.approx(through[:3], abs=0.3)
    assert degrees_between(poses, through)[nearest] < 0.05 and degrees_between(poses, HERE).max() < 30.01


def test_an_arc_turns_late_if_its_through_pose_says_so_and_evenly_through_a_position(plans):
    arc = {"pose": turned(beside(-100), 0, 0, 60), "path": "arc", "speed": 100}
    for through, at_middle in ((beside(-50, 50), 0), (beside(-50, 50)[:3], 30)):
        poses = tool_poses(np.radians(plans.setpoints(arc | {"through": [through]})))
        turns = degrees_between(poses, HERE)
        assert turns[poses[:, 1, 3].argmax()] == pytest.approx(at_middle, abs=0.3) and np.diff(turns).min() > -0.01
    assert "give only x y z" in plans.refusal(arc | {"through": [turned(beside(-50, 50), 170, 0, 0)]})


def test_a_frame_refuses_points_that_were_taught_with_different_tools(plans):
    places = {"o": [900, 0, 400], "x": [1200, 0, 400], "y": [900, 300, 550]}
    points = {name: {"pose": [*place, 180, 0, 0], "tool": "pin"} for name, place in places.items()}
    tables = {"tools": {"pin": {"pose": [0, 0, 150, 0, 0, 0]}}, "points": points}
    tables["frames"] = {"tray": {"origin": "o", "x_axis": "x", "xy_plane": "y"}}
    points["slot"] = {"pose": [50, 50, 200, 180, 0, 0], "frame": "tray"}
    assert plans.cell(**tables).answer({"point": "slot"})
    del points["y"]["tool"]
    assert plans.cell(**tables).answer({"point": "o"})
    for move in (
        {"point": "slot"},
        {"pose": beside(), "through": ["slot"]},
        {"pose": [50, 50, 200, 180, 0, 0], "frame": "tray"},
        {"jog": {"z": 1}, "along": "frame", "frame": "tray"},
    ):
        refusal = plans.refusal(move)
        assert "frame 'tray' is refused" in refusal and "'x' with 'pin', 'y' with no tool" in refusal
    post = {"shape": "box", "center": [0, 0, -300], "size": [9, 9, 9], "frame": "tray"}
    assert "Zone 'post' is placed in it" in plans.cell(**tables, zones={"post": post}).refusal({"dwell": 1})


def test_a_line_of_a_seven_joint_arm_runs_whole(plans):
    start = [64.975, 27.245, 31.333, 89.202, -133.167, -48.291, -81.304]
    target = np.add(pose_at(start, "iiwa"), [-112.93, -97.03, -260.45, 0, 0, 0])
    end = plans.cell(start, "iiwa").setpoints({"pose": target.tolist(), "path": "line"})[-1]
    assert load_robot("iiwa").fk(np.radians(end)) == pytest.approx(pose_from_user(target), abs=1e-5)


@pytest.mark.parametrize("count", [20, 32])
def test_a_robot_of_many_joints_blends(plans, count):
    rows = [{"d": 50, "a": 50, "alpha": 90 * (-1) ** row, "lower": -170, "upper": 170} for row in range(count)]
    plans.cell([0] * count, robot={"dh": {"convention": "standard", "joints": rows}})
    there, back = {"joints": [10] * count}, {"joints": [0] * count}
    assert plans.answer(there | {"blend": 10}, back)["duration"] < plans.answer(there, back)["duration"]


def test_blended_lines_may_take_more_than_an_hour(plans):
    corners = [beside(), beside(0, 100), beside(-100, 100), beside(-100)]
    moves = [{"pose": corners[index % 4], "path": "line", "speed": 2, "blend": 5} for index in range(1, 81)]
    assert plans.answer(*moves)["duration"] == pytest.approx(4000, rel=0.03)
