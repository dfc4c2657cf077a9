"""Tool paths on which the robot has a choice: a tracked base, a free spin, and lifting off."""

import re

import numpy as np
import pytest

from motiond.daemon.jobs.job import parse_job
from motiond.daemon.jobs.planning import JobPlanner
from motiond.models import ErrorCode, MotionError, load_robot
from motiond.models.trajectory import TICK, JointState
from motiond.models.units import joints_to_user, pose_from_user, pose_to_user
from motiond.planners.whole_path import search
from tests.daemon.cell_work import A, Bench, down, line, off_polyline, speeds
from tests.random_paths import cell_with, random_case

GUN = [250, 0, 0, 0, 90, 0]  # along the forearm of tracked10
TORCH = [60, 0, 200, 0, 40, 0]
WALL = {"shape": "plane", "point": [1200, 0, 0], "normal": [-1, 0, 0]}
PILLAR = {"shape": "cylinder", "start": [100, 900, 0], "end": [100, 900, 2000], "radius": 100}
OUTPUTS = {"gun": {"bit": 0}, "fan": {"bit": 1}}


def at_wall(y, z):
    return [1200, y, z, 0, 90, 0]


RASTER = [at_wall(-600, 800), at_wall(1400, 800), at_wall(1400, 700), at_wall(-600, 700)]


def vehicle(tmp_path, **tables):
    gun = {"pose": GUN, "capsules": [{"start": [0, 0, 0], "end": [80, 0, 0], "radius": 25}]}
    return Bench(tmp_path, [0] * 10, "tracked10", tools={"gun": gun}, outputs=OUTPUTS, **tables)


def refusal(bench, *moves, **keys):
    with pytest.raises(MotionError) as raised:
        bench.run(*moves, **keys)
    return raised.value


def from_first(bench, tool, pose):
    """The setpoints, and the tool's poses, from where it first gets to a pose."""
    poses = bench.poses(tool)
    first = np.argmax(np.linalg.norm(poses[:, :3, 3] - pose[:3], axis=1) < 0.01)
    return bench.setpoints[first:], poses[first:]


def switched_on(bench, bit=0):
    """For each setpoint."""
    on = np.zeros(len(bench.setpoints), bool)
    for event in bench.motion.events:
        if event.kind in ("on", "off") and event.value == bit:
            on[round(event.time / TICK) :] = event.kind == "on"
    return on


@pytest.mark.parametrize(
    "moves",
    [
        [{"through": RASTER[:-1], "pose": RASTER[-1], "speed": 200}],
        [{"pose": RASTER[0]}, {"through": RASTER[1:-1], "pose": RASTER[-1], "speed": 200, "path": "line"}],
        [
            {"pose": RASTER[0], "path": "free"},
            {"outputs": {"gun": True}},
            *({"pose": pose, "path": "line", "speed": 200} for pose in RASTER[1:]),
        ],
    ],
    ids=["spline", "one line", "several lines"],
)
def test_the_base_takes_the_lane_past_a_pillar_and_reverses(tmp_path, moves):
    bench = vehicle(tmp_path, zones={"wall": WALL, "pillar": PILLAR}).run(*moves, tool="gun")
    joints, poses = from_first(bench, GUN, RASTER[0])
    assert off_polyline(poses[:, :3, 3], np.array(RASTER)[:, :3]).max() < 0.01 and not bench.plan.notes
    beside = joints[np.abs(joints[:, 1] - 0.9) < 0.2]
    assert beside[:, 0].min() > 0.1 + 0.1 + 0.27  # the pillar's edge, and half the chassis
    assert np.ptp(joints[:, 2]) < 0.7 and not joints[:, 3].any()  # it never turns round, nor uses its flippers


def test_a_line_across_the_heading_runs_from_where_the_robot_stands(tmp_path):
    bench = vehicle(tmp_path).run({"joints": [0, 0, 0, 0, 0, 35, 150, -35, 100, 0]})
    here = pose_to_user(bench.cell.robot.fk(bench.joints))
    target = here + np.array([0, 1000, 0, 0, 0, 0])
    places = bench.run({"pose": target.tolist(), "path": "line", "speed": 200}).places()
    assert off_polyline(places, [here[:3], target[:3]]).max() < 0.01 and bench.joints[1] > 0.8


@pytest.mark.parametrize(
    "seed",
    [10009, 10024, 10174, 10219, 10414],
    ids=["tight start", "near a singularity", "entry at limits", "error at a stop", "one clear entry"],
)
def test_a_floor_curve_with_a_narrow_way_is_planned(seed):
    case = random_case(seed)
    cell = cell_with(case.zones)
    plan = JobPlanner(cell).plan(parse_job({"moves": case.moves, "tool": "gun"}), JointState.at_rest(cell.robot.home))
    assert 1000 * cell.tip("gun").fk(plan.trajectory.end)[:3, 3] == pytest.approx(case.poses[-1, :3], abs=0.1)


def test_a_spline_that_begins_where_the_tool_is_keeps_the_tool_at_the_work(tmp_path):
    bench = vehicle(tmp_path).run({"pose": RASTER[0]}, tool="gun")
    places = bench.run({"through": RASTER[:1], "pose": RASTER[1], "speed": 200}, tool="gun").places(GUN)
    assert off_polyline(places, np.array(RASTER)[:2, :3]).max() < 0.01


def round_a_column(turns):
    angles = np.arange(0, 360 * turns + 1, 15)
    x, y = -100 * np.cos(np.radians(angles)), -100 * np.sin(np.radians(angles))
    return [[700 + a, b, 750, 0, 90, c] for a, b, c in zip(x.tolist(), y.tolist(), angles.tolist(), strict=True)]


def test_a_lift_takes_the_path_up_at_speed_where_it_left_off(tmp_path):
    *through, last = round_a_column(1.25)
    switches = [{"at": 0, "outputs": {"gun": True}}]
    move = {"through": through, "pose": last, "speed": 20, "lead_in": 15, "lead_out": 15, "switch": switches}
    bench, fan = vehicle(tmp_path), {"outputs": {"fan": True}}
    error = refusal(bench, move, tool="gun")
    assert error.joint == "yaw" and "give lift_off" in error.message

    bench.run(fan, move | {"lift_off": 40, "outputs": {"gun": False}}, tool="gun")
    places, on = bench.places(GUN), switched_on(bench)
    assert 1 <= len(bench.plan.notes) <= 3 and all("lifts off" in note for note in bench.plan.notes)
    assert switched_on(bench, 1).all()
    around = places[on, 0] - 700 + 1j * places[on, 1]
    assert np.abs(np.abs(around) - 100).max() < 0.1
    assert np.diff(np.unwrap(np.angle(around))) * 100 == pytest.approx(0.2, abs=0.21)  # no gap, and nothing twice
    assert np.ptp(np.unwrap(np.angle(around))) == pytest.approx(2.5 * np.pi, abs=0.01)
    assert speeds(places)[on[1:] & on[:-1]] == pytest.approx(20, rel=0.02)
    left_off = np.flatnonzero(on[:-1] & ~on[1:])[0]
    still = speeds(places)[left_off:] < 0.2
    stops = left_off + np.flatnonzero(still[1:] & ~still[:-1])
    assert np.hypot(*(places[stops[:2], :2] - [700, 0]).T) == pytest.approx([100, 140], abs=0.1)


def test_a_pose_that_no_lift_helps_with_is_named_before_any_lift_is_planned(tmp_path, monkeypatch):
    monkeypatch.setattr("motiond.planners.whole_path.passes._break_before", None)
    through = round_a_column(2)
    move = {"through": through, "pose": [*through[-1][:2], 1800, 0, 90, 0], "lift_off": 40}
    assert (
        "(after entry 49 of through) the path leaves the robot's reach"
        in refusal(vehicle(tmp_path), move, tool="gun").message
    )


def test_nothing_lifts_if_one_pass_is_possible(tmp_path):
    bench = vehicle(tmp_path).run({"through": RASTER[:1], "pose": RASTER[1], "speed": 200, "lift_off": 40}, tool="gun")
    assert not bench.plan.notes and np.ptp(from_first(bench, GUN, RASTER[0])[1][:, 0, 3]) < 0.01


def test_nothing_lifts_on_a_path_that_goes_nowhere(tmp_path):
    through = [
        [299.990907, 0.003715, 620.003089, 0.000748, 0.000304, 0],
        [299.996995, -0.003288, 620.00422, -0.000329, 0, -0.000942],
        [299.999811, 0, 619.994296, -0.000167, 0.000515, 0.000809],
        [300, 0.002711, 620, 0.000074, -0.000243, 0.000246],
    ]
    move = {"through": through, "pose": [300.001577, -0.003287, 619.998487, 0.000337, 0, 0], "path": "line"}
    move |= {"free_spin": True, "speed": 267, "rows": {}}
    bench = Bench(tmp_path, [0] * 10, "tracked10")
    assert refusal(bench, move | {"lift_off": 36}).code == refusal(bench, move).code


def test_a_gun_that_a_lift_would_leave_on_is_refused(tmp_path):
    move = {"through": RASTER[:1], "pose": RASTER[1], "lift_off": 40}
    assert "gun is on from an earlier move" in refusal(vehicle(tmp_path), {"outputs": {"gun": True}}, move).message


@pytest.mark.parametrize(
    ("tables", "last", "code", "cause"),
    [
        ({}, at_wall(1400, 1800), ErrorCode.UNREACHABLE, "bring the path nearer"),
        ({}, at_wall(2400, 800), ErrorCode.UNREACHABLE, "bring the path nearer"),
        (
            {"zones": {"post": PILLAR | {"start": [1000, 900, 0], "end": [1000, 900, 2000]}}},
            at_wall(1400, 800),
            ErrorCode.COLLISION,
            "zone 'post'",
        ),
        (
            {"base": {"floor_area": [[-2000, -2000], [2000, -2000], [2000, 1000], [-2000, 1000]]}},
            at_wall(1400, 800),
            ErrorCode.OUTSIDE_FLOOR_AREA,
            "widen floor_area",
        ),
    ],
)
def test_a_refusal_gives_the_tools_place_the_pose_and_a_remedy(tmp_path, tables, last, code, cause):
    through = [at_wall(-600, 700), at_wall(-600, 700), at_wall(-600, 800), at_wall(300, 800), last]
    error = refusal(vehicle(tmp_path, **tables), {"through": through[:-1], "pose": last}, tool="gun")
    place = np.array(re.search(r"at \[(.*?)\] mm \(after entry 4 of through\)", error.message)[1].split(","), float)
    assert place[0] == 1200 and 300 < place[1] < last[1] and error.code == code and cause in error.message


def arm(tmp_path, model="hp20d", joints=A, **tables):
    return Bench(tmp_path, joints, model, tools={"torch": {"pose": TORCH}}, **tables)


def test_a_free_spin_spares_the_last_joint_the_turns_that_are_written(tmp_path):
    angles = np.arange(0, 1081, 20)
    *through, last = (down(1000 + 100 * np.cos(a), 100 * np.sin(a), 600, np.degrees(a)) for a in np.radians(angles))
    move, bench = {"through": np.array(through).tolist(), "pose": np.array(last).tolist(), "speed": 300}, arm(tmp_path)
    assert refusal(bench, move).code == ErrorCode.JOINT_LIMIT
    second_lap = r"\(entry 19 of through\) joint T .* give lift_off, or free_spin"  # the same place as entry 1
    assert re.search(second_lap, refusal(bench, move | {"lead_in": 20}).message)
    joints, poses = from_first(bench.run(move | {"free_spin": True}), [0] * 6, through[0])
    assert np.ptp(joints[:, 5]) < 0.5 and poses[:, 2, 2] == pytest.approx(-1, abs=1e-8)
    assert np.hypot(poses[:, 0, 3] - 1000, poses[:, 1, 3]) == pytest.approx(100, abs=0.1)


def test_a_tool_that_turns_keeps_its_speed_through_the_leads_and_lifts_of_an_arm(tmp_path):
    angles = np.arange(0, 801, 10)
    *through, last = (down(1000 + 100 * np.cos(a), 100 * np.sin(a), 600, np.degrees(a)) for a in np.radians(angles))
    move = {"through": np.array(through).tolist(), "pose": np.array(last).tolist(), "speed": 50, "constant_speed": True}
    move |= {"lead_in": 20, "lead_out": 20, "lift_off": 30, "switch": [{"at": 0, "outputs": {"gun": True}}]}
    bench = arm(tmp_path, outputs=OUTPUTS).run(move | {"outputs": {"gun": False}})
    on = switched_on(bench)
    assert speeds(bench.places())[on[1:] & on[:-1]] == pytest.approx(50, rel=0.02)
    assert on.sum() * 50 * TICK == pytest.approx(np.radians(800) * 100, abs=2)


def test_a_lift_that_has_no_room_is_named_as_the_remedy(tmp_path):
    angles = np.arange(0, 801, 10)
    *through, last = (down(1000 + 100 * np.cos(a), 100 * np.sin(a), 600, np.degrees(a)) for a in np.radians(angles))
    move = {"through": np.array(through).tolist(), "pose": np.array(last).tolist()}
    bench = arm(tmp_path, zones={"ceiling": {"shape": "plane", "point": [0, 0, 1700], "normal": [0, 0, -1]}})
    assert "give a smaller lift_off" in refusal(bench, move | {"lift_off": 1000}).message
    assert bench.run(move | {"lift_off": 30}).plan.notes


def test_a_bent_torch_spins_round_the_wrists_singularity(tmp_path):
    bench = arm(tmp_path, joints=[0, 10, -20, 0, 90, 0])
    middle = pose_to_user(bench.cell.tip("torch").fk(bench.joints))
    first, last = ((middle + np.array([0, y, 3, 0, 0, 0])).tolist() for y in (-200, 200))
    bench.run({"joints": [0, 10, -20, 0, 70, 0]}).run({"pose": first}, tool="torch")
    move = {"pose": last, "path": "line", "speed": 150, "constant_speed": True}
    assert refusal(bench, move, tool="torch").code == ErrorCode.PATH_TOLERANCE
    poses = bench.run(move | {"free_spin": True}, tool="torch").poses(TORCH)
    assert off_polyline(poses[:, :3, 3], [first[:3], last[:3]]).max() < 0.01
    assert np.abs(poses[:, :3, 2] - pose_from_user(middle)[:3, 2]).max() < 1e-4


def test_a_free_spin_turns_a_side_arm_past_a_post(tmp_path):
    tool = {"pose": [0, 0, 150, 0, 0, 0], "capsules": [{"start": [0, 0, 100], "end": [250, 0, 100], "radius": 20}]}
    post = {"shape": "cylinder", "start": [1200, 0, 0], "end": [1200, 0, 700], "radius": 30}
    bench = Bench(tmp_path, tools={"bar": tool}, zones={"post": post}).run({"pose": down(1000, -400, 600)}, tool="bar")
    assert refusal(bench, line(1000, 400, 600), tool="bar").code == ErrorCode.COLLISION
    poses = bench.run(line(1000, 400, 600, free_spin=True), tool="bar").poses(tool["pose"])
    ends = poses[:, :3, 3] + 250 * poses[:, :3, 0]
    assert np.hypot(ends[:, 0] - 1200, ends[:, 1]).min() > 50 and np.ptp(poses[:, 0, 3]) < 0.01


@pytest.mark.parametrize(
    ("model", "joints"),
    [("hp20d", A), ("iiwa", [0, 30, 0, -80, 0, 70, 0]), ("tracked10", [0, 0, 0, 0, 0, 35, 150, -35, 100, 0])],
)
def test_the_spin_that_is_written_does_not_count(tmp_path, model, joints):
    def run(spins):
        bench = arm(tmp_path, model, joints)
        here = bench.cell.tip("torch").fk(bench.joints)
        steps = [[60, 0, 0, 0, 0, 0], [90, 30, 0, 8, 0, 0], [60, 60, 0, 0, 8, 0], [0, 60, 0, 0, 0, 0]]
        wanted = here @ pose_from_user(steps) @ pose_from_user([[0, 0, 0, 0, 0, spin] for spin in spins])
        a, b, c, d = pose_to_user(wanted).tolist()
        moves = [{"pose": a, "path": "line", "blend": 10}, {"pose": c, "through": [b], "path": "arc"}]
        bench.run(*(move | {"free_spin": True} for move in [*moves, {"pose": d, "path": "line"}]), tool="torch")
        assert bench.cell.tip("torch").fk(bench.joints)[:, 2:] == pytest.approx(wanted[-1, :, 2:], abs=1e-4)
        return bench.joints

    assert run([170, -90, 45, -120]) == pytest.approx(run([0, 0, 0, 0]), abs=1e-4)


def test_the_search_does_not_run_out_of_steps_on_a_path_of_many_corners(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_STEPS", 0)  # or else it would take thousands of corners
    start = np.array([0, 0, 0, 0, 0, 0.6, 0.15, -0.8, 0.1, 0])
    robot, rng = load_robot("tracked10"), np.random.default_rng(0)
    postures = start + np.pad(rng.uniform(-0.012, 0.012, (250, 6)), ((0, 0), (4, 0)))
    poses = pose_to_user(robot.fk(postures)).tolist()
    bench = Bench(tmp_path, joints_to_user(robot, postures[0]).tolist(), "tracked10")
    bench.run({"pose": poses[-1], "through": poses[:-1]})
    assert robot.fk(bench.plan.trajectory.end) == pytest.approx(robot.fk(postures[-1]), abs=1e-4)
