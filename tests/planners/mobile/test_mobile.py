"""Planning for tracks. Limits are judged by differences of sampled positions, and not by the verifier."""

import math

import numpy as np
import pytest

from motiond.models import ErrorCode, Limits, MotionError, load_robot
from motiond.models.units import pose_from_user
from motiond.planners import plan_front, plan_move, verify
from motiond.planners.mobile.belts import with_belts
from motiond.planners.mobile.planner import TrackedPlanner
from tests.tracked import curve, distance_to_polyline, joints, tracked10

ROBOT = tracked10()
STEP = 0.002
OUT = {"shoulder": 1.2, "boom": 0.3, "elbow": -1.2, "forearm": 0.2}  # the tool is 1 m out
TRIANGLE = ((-1200, -800), (1400, -800), (-200, 1500))


def sampled(trajectory):
    return trajectory.sample(np.arange(-STEP, trajectory.duration + 2 * STEP, STEP))[0]


def belt_speeds(robot, q):
    """Also checks that nothing slides sideways."""
    x, y, turn = np.diff(q[:, :3], axis=0).T / STEP
    yaw = (q[1:, 2] + q[:-1, 2]) / 2
    assert np.abs(y * np.cos(yaw) - x * np.sin(yaw)).max() < 1e-5
    return (x * np.cos(yaw) + y * np.sin(yaw))[:, None] + np.outer(turn, [-1, 1]) * robot.tracks.half_width


def assert_drivable(robot, trajectory, limits=None):
    verify(robot, trajectory, limits)
    q, tracks = sampled(trajectory), robot.tracks
    speeds = belt_speeds(robot, q) * 1000
    assert np.abs(speeds).max() <= tracks.track_speed * 1.0001
    assert np.abs(np.diff(speeds, axis=0)).max() / STEP <= tracks.track_acceleration * 1.0001
    reach = np.hypot(*(robot.fk(q)[1:, :2, 3] - q[1:, :2]).T) * 1000
    assert np.abs(speeds[reach > tracks.extended_reach + 1]).max(initial=0) <= tracks.extended_speed * 1.0001
    return q, speeds


def stops(speeds):
    moving = np.abs(speeds).max(axis=1) > 0.1
    return int((moving[:-1] & ~moving[1:]).sum())


def test_a_step_sideways_is_turn_drive_turn():
    goal = joints(ROBOT, py=0.5)
    trajectory = plan_move(load_robot("tracked10"), [ROBOT.home, goal])
    q, speeds = assert_drivable(ROBOT, trajectory)
    assert stops(speeds) == 3 and np.abs(q[:, 2]).max() == pytest.approx(math.pi / 2)
    assert (trajectory.end == goal).all()


def test_a_curve_at_the_tracks_top_speed_does_not_pass_it_between_knots():
    robot = load_robot("tracked10")
    ends = [joints(robot, px=0.3664, py=-0.707, yaw=-0.0554), joints(robot, px=1.4377, py=0.0319, yaw=-0.2366)]
    _, speeds = assert_drivable(robot, plan_move(robot, ends, prefer="time"))
    assert np.abs(speeds).max() > 0.99 * robot.tracks.track_speed


@pytest.mark.parametrize("goal", [{"px": 0.5, "py": 1e-16}, {"px": 1e-17, "py": 0.5}, {"px": 1e-13, "yaw": 1.0}])
def test_a_step_that_is_only_rounding_is_no_obstacle(goal):
    assert_drivable(ROBOT, plan_move(ROBOT, [ROBOT.home, joints(ROBOT, **goal)]))


def test_a_goal_behind_is_reached_backwards_without_turning():
    q = sampled(plan_move(ROBOT, [ROBOT.home, joints(ROBOT, px=-1)]))
    assert not q[:, 1:].any()


@pytest.mark.parametrize("way", [1, -1])
def test_a_curve_is_taken_where_it_is_quicker(way):
    trajectory = plan_move(ROBOT, [ROBOT.home, joints(ROBOT, px=way, py=1, yaw=way * math.pi / 2)], prefer="time")
    assert stops(assert_drivable(ROBOT, trajectory)[1]) == 1
    assert trajectory.duration < 4.2  # two turns of 45 degrees and the straight take 6 s


def test_the_arm_moves_in_step():
    trajectory = plan_move(ROBOT, [ROBOT.home, joints(ROBOT, py=0.5, turret=1)])
    assert trajectory.sample([trajectory.duration / 2])[0][0, 4] == pytest.approx(0.5)


def test_yaw_does_not_cross_its_limit():
    start, goal = joints(ROBOT, yaw=3.0), joints(ROBOT, px=-1, yaw=-3.0)
    assert np.abs(assert_drivable(ROBOT, plan_move(ROBOT, [start, goal]))[0][:, 2]).max() <= math.pi


@pytest.mark.parametrize("seed", range(4))
def test_random_moves_keep_every_limit(seed):
    random = np.random.default_rng(seed)
    robot = tracked10(track_speed=random.uniform(300, 800), track_acceleration=random.uniform(200, 900))
    limits = [None, Limits(jerk=np.inf), Limits(0.4, 1.0, 2.0), Limits(acceleration=3.0, jerk=50.0)][seed]
    for prefer in ("time", "balanced", "smooth", "energy") * 3:
        points = random.uniform(robot.lower, robot.upper, (random.integers(2, 4), robot.dof))
        points[:, 3:] *= random.choice([0.1, 1.0], (len(points), 1))
        points[1:, :3] += (points[0, :3] - points[1:, :3]) * random.choice([0.0, 0.9, 0.9999])
        trajectory = plan_move(robot, points, limits, prefer=prefer)
        verify(robot, trajectory, limits, points[0], points[-1])
        assert_drivable(robot, trajectory, limits)


def test_a_duration_is_met_or_refused():
    points = [ROBOT.home, joints(ROBOT, px=1, py=0.3)]
    assert plan_move(ROBOT, points, duration=7).duration == 7
    with pytest.raises(MotionError, match="shortest possible") as refusal:
        plan_move(ROBOT, points, duration=1)
    assert (refusal.value.value, refusal.value.bound) == (1, plan_move(ROBOT, points, prefer="time").duration)


def test_an_extended_arm_slows_the_base_only_while_it_is_out():
    near, far = {"px": -1.2}, {"px": 1.2}
    for start, goal, top in ((OUT, OUT, 250), ({}, OUT, 800), (OUT, {}, 800)):
        trajectory = plan_move(ROBOT, [joints(ROBOT, **near, **start), joints(ROBOT, **far, **goal)], prefer="time")
        assert assert_drivable(ROBOT, trajectory)[1].max() == pytest.approx(top, rel=0.01)


def test_a_curve_that_would_leave_the_floor_is_not_taken():
    points = [joints(ROBOT, yaw=0.6), joints(ROBOT, px=1.2, yaw=-0.6)]
    assert sampled(plan_move(ROBOT, points))[:, 1].max() > 0.1
    lane = tracked10(floor_area=((-2000, -500), (2000, -500), (2000, 500), (-2000, 500)))
    assert sampled(plan_move(lane, points))[:, 1].max() <= 0.05
    with pytest.raises(MotionError, match="10 mm outside the floor area"):
        plan_move(lane, [lane.home, joints(lane, py=0.06)])
    plan_move(lane, [joints(lane, py=0.2), lane.home])  # the way back in is open


def test_a_front_cannot_move_the_base():
    with pytest.raises(MotionError) as refusal:
        plan_front(ROBOT, [ROBOT.home, joints(ROBOT, py=0.5)])
    assert refusal.value.code == ErrorCode.SIDE_SLIP


@pytest.mark.parametrize("goal", [{"py": 0.5}, {"px": 1, "py": 0.3}, {}])
def test_the_belts_columns_are_their_travel(goal):
    trajectory = plan_move(ROBOT, [ROBOT.home, joints(ROBOT, **goal)])
    both, limits = with_belts(ROBOT, trajectory, ROBOT.limits)
    q = sampled(both)
    assert np.diff(q[:, 10:], axis=0) / STEP == pytest.approx(belt_speeds(ROBOT, q), abs=1e-6)
    assert limits[:, 10].tolist() == [0.8, 0.8, np.inf]


def test_ik_leaves_the_base_parked_whenever_the_arm_can_reach():
    random, planner = np.random.default_rng(0), TrackedPlanner(ROBOT)
    for start, goal in random.uniform(ROBOT.lower, ROBOT.upper, (40, 2, 10)):
        goal[:3] = start[:3]
        found = planner.solve(ROBOT.fk(goal), start)
        assert (found[:3] == start[:3]).all()
        assert ROBOT.fk(found) == pytest.approx(ROBOT.fk(goal), abs=1e-9)


def test_ik_finds_a_place_on_the_floor():
    robot = tracked10(floor_area=TRIANGLE, radius=200)
    random, planner, edges = np.random.default_rng(1), TrackedPlanner(robot), np.array(robot.tracks.floor_edges())
    goals = random.uniform(robot.lower, robot.upper, (300, 10))
    for goal in goals[(goals[:, :2] @ edges[:, :2].T < edges[:, 2] - 0.01).all(axis=1)]:
        found = planner.solve(robot.fk(goal), robot.home)
        assert robot.fk(found) == pytest.approx(robot.fk(goal), abs=1e-9)
        assert (edges[:, :2] @ found[:2] <= edges[:, 2]).all()


def test_a_pose_straight_ahead_needs_no_turn():
    found = TrackedPlanner(ROBOT).solve(pose_from_user([1800, 0, 600, 0, 0, 0]), ROBOT.home)
    assert found[0] > 0.7 and found[1:3] == pytest.approx([0, 0], abs=1e-9)


@pytest.mark.parametrize(
    ("place", "parked", "code"),
    [
        ([1400, 0, 500], True, ErrorCode.BASE_MUST_MOVE),
        ([2200, 0, 500], False, ErrorCode.OUTSIDE_FLOOR_AREA),
        ([0, 0, 3000], False, ErrorCode.UNREACHABLE),
        ([9000, 0, 500], False, ErrorCode.UNREACHABLE),
    ],
)
def test_ik_says_why_it_refuses(place, parked, code):
    planner = TrackedPlanner(tracked10(floor_area=TRIANGLE, radius=200))
    with pytest.raises(MotionError) as refusal:
        planner.solve(pose_from_user([*place, 0, 0, 0]), ROBOT.home, parked=parked)
    assert refusal.value.code == code


@pytest.mark.parametrize("name", ["circle", "rose", "sine"])
def test_the_tool_follows_the_papers_curves(name):
    poses = pose_from_user(curve(name))
    trajectory = TrackedPlanner(ROBOT).follow(poses, ROBOT.home, speed=0.05)
    q, _ = assert_drivable(ROBOT, trajectory)
    tool = ROBOT.fk(q[::5])
    tool = tool[np.argmax(np.abs(tool - poses[0]).max(axis=(1, 2)) < 1e-5) :]
    assert distance_to_polyline(tool[::4, :3, 3], pose_from_user(curve(name, 1001))[:, :3, 3]).max() < 1e-4
    assert np.abs(tool[:, :3, :3] - np.eye(3)).max() < 1e-5
    assert ROBOT.fk(trajectory.end) == pytest.approx(poses[-1], abs=1e-6)
    speeds = np.linalg.norm(np.diff(tool[:, :3, 3], axis=0), axis=1) / (5 * STEP)
    assert speeds.max() == pytest.approx(0.05, rel=1e-3) and np.percentile(speeds, 10) > 0.049
    assert np.ptp(q[-len(tool) * 5 :, 1]) > 0.3  # the base drove


def test_a_path_within_the_arms_reach_leaves_the_base_parked():
    square = pose_from_user([[x, 0, z, 0, 0, 0] for x, z in ((550, 600), (650, 600), (650, 700), (550, 700))])
    q = sampled(TrackedPlanner(ROBOT).follow(square, ROBOT.home, 0.1))
    assert not q[:, :4].any()
    tool = ROBOT.fk(q)[:, :3, 3]
    on_path = tool[np.argmax(np.abs(tool - square[0, :3, 3]).max(axis=1) < 1e-6) :]
    assert distance_to_polyline(on_path, square[:, :3, 3]).max() < 1e-5  # corners are not rounded


def test_a_straight_line_drives_on_where_the_arm_ends():
    trajectory = TrackedPlanner(ROBOT).follow(pose_from_user([[1800, 0, 620, 0, 0, 0]]), ROBOT.home, straight=True)
    tool = ROBOT.fk(assert_drivable(ROBOT, trajectory)[0])
    assert np.abs(tool[:, 1:3, 3] - [0, 0.62]).max() < 1e-5


def test_a_path_that_needs_the_base_is_refused_when_it_is_parked():
    with pytest.raises(MotionError, match="base parked") as refusal:
        TrackedPlanner(ROBOT).follow(pose_from_user(curve("sine")), ROBOT.home, parked=True)
    assert refusal.value.code == ErrorCode.BASE_MUST_MOVE


@pytest.mark.parametrize(
    ("poses", "speed"),
    [(np.eye(4), None), ([np.eye(4) * 2], None), ([np.full((4, 4), np.nan)], None), ([np.eye(4)], 0), ([], None)],
)
def test_a_malformed_path_is_refused(poses, speed):
    with pytest.raises(MotionError):
        TrackedPlanner(ROBOT).follow(poses, ROBOT.home, speed)


def test_a_transposed_pose_is_refused_and_not_taken_for_the_origin():
    poses = pose_from_user([[400, 0, 600, 0, 0, 0], [400, 100, 600, 0, 0, 0]])
    with pytest.raises(MotionError, match=r"poses\[1\].*transposed"):
        TrackedPlanner(ROBOT).follow([poses[0], poses[1].T], ROBOT.home)


def test_locked_joints_are_refused_at_once():
    with pytest.raises(MotionError, match="parked=True"):
        TrackedPlanner(ROBOT, locked=["turret"])
