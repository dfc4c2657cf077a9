"""Free moves from Python: clear, within limits, quick, and sure to come back even when the verifier disagrees."""

from functools import cache

import numpy as np
import pytest

from motiond.models import ErrorCode, Limits, MotionError, load_robot
from motiond.models.shapes import Box, Capsule, Cylinder, Plane
from motiond.planners import CollisionChecker, plan_move, plan_route, verify
from motiond.planners.joint.front import objectives_of
from motiond.planners.routes.planner import find_route
from motiond.planners.routes.request import RouteRequest
from motiond.planners.routes.search.paths import find_path
from tests.dynamics import without_inertials
from tests.route_scenes import cluttered

ROBOT = load_robot("hp20d")
START, GOAL = ROBOT.home + np.outer([-0.7, 0.7], np.eye(6)[0])
TIP = 1000 * ROBOT.fk(ROBOT.home)[:3, 3]
POST = {"post": Cylinder((TIP[0] - 50, TIP[1], 0), (TIP[0] - 50, TIP[1], 3000), 60)}
CHECKER = CollisionChecker(ROBOT, POST)
REQUEST = RouteRequest(CHECKER, START, GOAL[None], ROBOT.limits, "time")


@cache
def scenes(name):
    return [cluttered(load_robot(name), seed, obstacles=10) for seed in range(3)]


def round_the_post(**options):
    return plan_route(ROBOT, START, GOAL, CHECKER, **options)


def joints_of(move, count=300):
    return move.sample(np.linspace(0, move.duration, count))[0]


def stops_of(move):
    return int((np.abs(move.sample(move.knot_times[1:-1])[1]).max(axis=1) < 1e-9).sum())


@pytest.mark.parametrize("name", ["hp20d", "iiwa"])
@pytest.mark.parametrize(
    "limits", [None, Limits(0.2), Limits(np.inf, 5, 2), Limits(2, 50, np.inf)], ids=["own", "slow", "soft", "hard"]
)
def test_a_route_through_clutter_is_clear_on_its_limits_and_quicker_than_stopping_at_corners(name, limits):
    for checker, start, goal in scenes(name):
        robot, corners = checker.robot, find_path(checker, start, goal[None]).points
        stopping = sum(
            plan_move(robot, corners[at : at + 2], limits, prefer="time").duration for at in range(len(corners) - 1)
        )
        for effort in ("quick", "thorough"):
            move = plan_route(robot, start, goal, checker, limits, "time", effort=effort)
            margins = verify(robot, move, limits, start, goal)
            assert all(map(checker.is_clear, joints_of(move)))
            assert (margins.peaks / margins.limits).max() > 0.95
            assert not stops_of(move) and move.duration < 1.02 * stopping


def test_joints_with_time_to_spare_take_the_arm_round_a_post_at_almost_no_cost():
    straight = plan_move(ROBOT, [START, GOAL], prefer="time")
    assert not CHECKER.is_clear_throughout(straight)
    assert round_the_post(prefer="time").duration < 1.02 * straight.duration


@pytest.mark.parametrize("options", [{}, {"prefer": "time"}, {"prefer": "energy"}, {"duration": 9.0}])
@pytest.mark.parametrize("gap", [1, 500])
def test_with_nothing_in_the_way_it_is_the_ordinary_move(options, gap):
    ends = CHECKER.capsule_ends(ROBOT.home)[:, :, 0].max(axis=1)
    front = 1000 * max(end + capsule.padding for end, capsule in zip(ends, CHECKER.scene.capsules, strict=True))
    checker = CollisionChecker(ROBOT, {"wall": Plane((front + gap, 0, 0), (-1, 0, 0))})
    free, plain = plan_route(ROBOT, START, GOAL, checker, **options), plan_move(ROBOT, [START, GOAL], **options)
    assert np.array_equal(free.coefficients, plain.coefficients)


def test_a_goal_at_the_start_is_a_standstill():
    assert plan_route(ROBOT, START, START, CHECKER).duration == 0
    assert np.ptp(joints_of(plan_route(ROBOT, START, START, CHECKER, duration=2)), axis=0).max() == 0


def test_preferences_trade_time_for_jerk_and_energy():
    robot, preferences = without_inertials(ROBOT), ("time", "balanced", "smooth", "energy")
    moves = (plan_route(robot, START, GOAL, CHECKER, prefer=prefer) for prefer in preferences)
    time, balanced, smooth, energy = map(objectives_of, moves)
    assert [balanced[0], smooth[0], energy[0]] == pytest.approx(time[0] * np.array([1.2, 2, 2]))
    assert smooth[1] < 0.9 * min(energy[1], time[1] / 8)  # slowing down alone gives an eighth
    assert energy[2] < min(smooth[2], time[2] / 4)


def test_a_duration_is_met_exactly_or_refused_with_the_shortest():
    with pytest.raises(MotionError, match="the shortest route that was found is") as refusal:
        round_the_post(duration=0.5)
    assert refusal.value.code == ErrorCode.DURATION_TOO_SHORT
    for duration in refusal.value.bound * np.array([1, 1.05, 1.5, 100]):
        assert round_the_post(duration=duration).duration == duration


def test_the_same_input_gives_the_same_bits():
    checker, start, goal = scenes("iiwa")[0]
    first, other, again = (plan_route(checker.robot, start, goal, checker, seed=seed) for seed in (5, 6, 5))
    assert np.array_equal(first.coefficients, again.coefficients)
    assert not np.array_equal(first.coefficients, other.coefficients)


def test_a_pose_is_reached_and_one_out_of_reach_refused():
    pose = ROBOT.fk(GOAL)
    assert np.allclose(ROBOT.fk(plan_route(ROBOT, START, pose, CHECKER).end), pose, atol=1e-9)
    pose[0, 3] = 9.0
    with pytest.raises(MotionError, match="out of reach"):
        plan_route(ROBOT, START, pose, CHECKER)


def test_locked_joints_stand_still_to_the_last_bit():
    move = find_route(REQUEST._replace(locked=ROBOT.joint_names[3:], prefer="balanced")).motion
    assert not move.coefficients[:, 3:, 1:].any() and not stops_of(move)


def test_a_route_leaves_the_room_that_was_asked_for():
    CHECKER.widened(0.04).verify(find_route(REQUEST._replace(room=0.04)).motion)


@pytest.mark.parametrize("duration", [None, 12.0])
def test_a_route_leaves_a_zone_that_it_starts_in(duration):
    tip = 1000 * ROBOT.fk(START)[:3, 3]
    checker = CollisionChecker(ROBOT, POST | {"crate": Box((tip[0], tip[1], tip[2] + 60), (100, 100, 100))})
    assert not checker.is_clear(START)
    move = plan_route(ROBOT, START, GOAL, checker, duration=duration)
    assert stops_of(move) == 1 and move.duration == (duration or move.duration)


def test_a_needle_does_not_pass_through_wires_that_lie_between_the_samples():
    needle = {"needle": [Capsule((0, 0, 0), (0, 0, 300), 0)]}
    point = 1000 * (ROBOT.fk(ROBOT.home) @ [0, 0, 0.2, 1])[:3]
    for y in range(-200, 200, 50):
        wire = Cylinder((point[0], y, 0), (point[0], y, 3000), 0.5)
        checker = CollisionChecker(ROBOT, {"wire": wire}, tools=needle)
        checker.verify(plan_route(ROBOT, START, GOAL, checker, effort="quick"))


def test_each_refusal_brings_a_more_cautious_route_down_to_stops_and_a_new_search():
    offered = []

    def refuse(motion):
        offered.append(motion)
        raise MotionError(ErrorCode.COLLISION, "link 'link_t' would enter zone 'post'")

    with pytest.raises(MotionError, match=r"no route that was found leaves enough room; .* zone 'post'"):
        find_route(REQUEST, refuse)
    assert [stops_of(motion) > 0 for motion in offered] == [False, False, True] * 3
    for motion in offered:
        verify(ROBOT, motion, None, START, GOAL)
        CHECKER.verify(motion)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"start": START[:5]}, r"a start of shape \(5,\); hp20d has 6 joints"),
        ({"goal": np.eye(3)}, r"pass \(6,\) or a \(4, 4\) pose"),
        ({"goal": np.degrees(GOAL)}, "at the goal.*look like degrees"),
        ({"start": np.degrees(START), "goal": ROBOT.fk(GOAL)}, "at the start.*look like degrees"),
        ({"goal": ROBOT.home}, "at the target.*inside zone 'post'"),
        ({"effort": "fast"}, "quick"),
        ({"checker": CollisionChecker(load_robot("iiwa"))}, "another robot"),
    ],
)
def test_a_wrong_argument_is_named(wrong, message):
    with pytest.raises(MotionError, match=message):
        plan_route(**{"robot": ROBOT, "start": START, "goal": GOAL, "checker": CHECKER} | wrong)


@pytest.mark.parametrize("radius", [0, 0.5])
def test_a_goal_just_behind_a_thin_plate_is_reached_round_it(radius):
    """The goal narrows the margin from the plate, so that the usual samples of the straight move step over it."""
    robot = load_robot("hp20d")
    start, goal = [-0.5, 0, 0, 0, 0, 0], np.zeros(6)
    tip = 1000 * (robot.fk(goal) @ [0, 0, 0.3, 1])[:3]
    plate = Box(center=tuple(tip - [0, radius + 0.3, 0]), size=(60, 0.2, 60))
    checker = CollisionChecker(robot, {"plate": plate}, tools={"probe": [Capsule((0, 0, 300), (0, 0, 300), radius)]})
    assert not checker.is_clear_between(start, goal)
    move = plan_route(robot, start, goal, checker, effort="quick")
    assert checker.is_clear_throughout(move) and move.end == pytest.approx(goal)
