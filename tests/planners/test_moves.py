"""`plan_move` and `plan_front`, judged by sampling."""

import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

from motiond.models import ErrorCode, Limits, MotionError, Trajectory, load_robot
from motiond.planners import plan_front, plan_move, verify
from motiond.planners.joint.front import objectives_of
from motiond.planners.joint.request import MAX_WAYPOINTS
from tests.dynamics import without_inertials
from tests.planners.random_plans import dense, judge, make_robot, plan_and_judge, raw_353
from tests.shared import ROOT

ROBOT = load_robot("hp20d")
START = np.pi * np.array([-1 / 3, 1 / 4, -1 / 12, -1 / 6, -1 / 6, -1 / 6])
GOAL = np.pi * np.array([1 / 3, -1 / 9, -1 / 9, 1 / 9, 1 / 6, 1 / 5])
LIMITS, NO_JERK_LIMIT = Limits(2.5, 2.0, 10.0), Limits(2.5, 2.0, np.inf)
PREFERENCES = ("time", "balanced", "smooth", "energy")
METHODS = ("imgjo", "ga-cubic")


def path(count, bend=0.3):
    along = np.linspace(0, 1, count)[:, None]
    return np.linspace(START, GOAL, count) + bend * np.sin(2 * np.pi * along).round(12) * [1, -1, 1, -1, 1, -1]


def first_joint(*degrees):
    return np.outer(np.radians(degrees), np.eye(6)[0])


def judged(points, limits=LIMITS, robot=ROBOT, **options):
    move = plan_move(robot, points, limits, **options)
    judge(robot, points, limits, move, options.get("bounded", True))
    verify(robot, move, limits, points[0], points[-1])
    return move


def refusal(*args, planner=plan_move, **options):
    with pytest.raises(MotionError) as caught:
        planner(ROBOT, *args, **options)
    return caught.value


@pytest.mark.parametrize("batch", range(3))
def test_random_plans_keep_every_promise_and_pass_the_verifier(batch):
    for seed in range(100 * batch, 100 * batch + 100):
        robot, limits, move, share = plan_and_judge(seed)
        assert verify(robot, move, limits).shares.max() >= share - 1e-9


def test_the_default_move_is_a_353_within_a_third_of_the_shortest_time():
    move = judged([START, GOAL])
    assert len(move.knot_times) == 4 and not move.coefficients[::2, :, 4:].any() and move.coefficients[1, :, 5].all()
    assert 2.2564 < move.duration < 1.3 * 2.2564


@pytest.mark.parametrize(
    ("limits", "shortest"),
    [(LIMITS, 2.25640), (Limits(2.5, 2, 50), 2.08704), (NO_JERK_LIMIT, 2.0467), (Limits(0.1, 2, 10), 20.944 + 0.2)],
)
def test_prefer_time_is_within_a_percent_of_the_known_optimum(limits, shortest):
    assert shortest < judged([START, GOAL], limits, prefer="time").duration < 1.01 * shortest


def test_a_velocity_limited_move_cruises_by_default():
    assert judged([START, GOAL], Limits(0.1, 2, 10)).duration < 1.25 * 21.144


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("prefer", PREFERENCES)
@pytest.mark.parametrize("limits", [LIMITS, Limits(0.3, 2, 100)])
def test_a_plain_move_stays_on_the_joint_line_and_never_reverses(method, prefer, limits):
    positions = dense(judged([START, GOAL], limits, method=method, prefer=prefer))[0].reshape(-1, 6)
    along = (positions - START) / (GOAL - START)
    assert np.ptp(along, axis=1).max() < 1e-12 and np.diff(along[:, 0]).min() > -1e-12


@pytest.mark.parametrize("points", [path(2), path(3), path(4, 0), path(4), path(30)], ids=len)
def test_each_preference_is_best_in_its_own_objective(points):
    moves = (judged(points, robot=without_inertials(ROBOT), prefer=prefer) for prefer in PREFERENCES)
    time, balanced, smooth, energy = map(objectives_of, moves)
    assert time[0] < balanced[0] < smooth[0] == energy[0]
    assert smooth[1] <= energy[1] and smooth[1] < balanced[1] < 0.7 * time[1]
    assert energy[2] <= smooth[2] < balanced[2] < time[2]


def test_a_smooth_move_is_as_smooth_as_the_minimum_jerk_quintic():
    time, jerk, _ = objectives_of(judged([START, GOAL], prefer="smooth"))
    assert jerk == pytest.approx(np.abs(GOAL - START).sum() * 720**0.5 / time**3, rel=0.02)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("points", [path(2), path(3), path(4, 0), path(30)], ids=len)
def test_a_fixed_duration_is_met_or_refused_with_the_shortest_that_works(points, method):
    error = refusal(points, LIMITS, method, duration=1.0)
    assert error.code == ErrorCode.DURATION_TOO_SHORT
    shortest = float(re.search(r"shortest possible is (\S+) s", error.message)[1])
    assert refusal(points, LIMITS, method, duration=shortest - 2e-4).code == ErrorCode.DURATION_TOO_SHORT
    assert shortest - 1e-4 <= judged(points, method=method, prefer="time").duration
    for prefer, duration in zip(PREFERENCES, (shortest, shortest, 1.3 * shortest, 60.0), strict=True):
        assert judged(points, method=method, prefer=prefer, duration=duration).duration == duration


def test_the_front_of_the_papers_task_holds_its_353_from_the_known_fastest_to_twice_that():
    points = path(4, 0)
    front = plan_front(ROBOT, points, NO_JERK_LIMIT)
    assert front.objectives.shape == (100, 3) and len(front.trajectories) == 100
    assert front.objectives[[0, -1], 0] == pytest.approx([3.3254, 2 * 3.3254], rel=1e-3)
    assert np.diff(front.trajectories[0].knot_times) == pytest.approx([1.4472, 0.4310, 1.4472], abs=5e-3)
    for move in front.trajectories[::33]:
        expected = raw_353(points[:, 0], np.diff(move.knot_times)).coefficients[:, 0]
        assert move.coefficients[:, 0] == pytest.approx(expected, abs=1e-9)


def test_objectives_match_the_worked_example():
    joints = [raw_353(column, (1.5, 0.5, 1.5)) for column in path(4, 0).T]
    move = Trajectory(joints[0].knot_times, np.hstack([joint.coefficients for joint in joints]), GOAL)
    assert objectives_of(move) == pytest.approx([3.5, 21.317788, 3.141619])


@pytest.mark.parametrize(
    ("points", "bounded"),
    [
        (path(2), True),
        (path(4), False),
        (path(12), True),
        (first_joint(0, 10, 20, 30), True),
        (first_joint(0, 40, 39.99, 90), True),
    ],
)
def test_every_member_of_a_front_is_legal_undominated_and_has_its_stated_objectives(points, bounded):
    front = plan_front(ROBOT, points, LIMITS, population=20, generations=30, bounded=bounded)
    scores = front.objectives
    assert len(front) == 20 and ((scores[:, None] <= scores).all(axis=2) == np.eye(20)).all()
    for move, stated in zip(front.trajectories, scores, strict=True):
        judge(ROBOT, points, LIMITS, move, bounded)
        assert objectives_of(move) == pytest.approx(stated, rel=1e-9)
    assert front.choose("time") == 0 < front.choose() <= front.compromise < front.choose("smooth")


def test_a_front_ends_where_it_is_told_to():
    assert plan_front(ROBOT, path(2), LIMITS, 10, 10, longest=9.0).objectives[-1, 0] == 9.0
    assert refusal(path(2), LIMITS, planner=plan_front, longest=1.0).code == ErrorCode.DURATION_TOO_SHORT


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("bounded", [True, False])
@pytest.mark.parametrize(
    ("knots", "limit"),
    [
        ((0, 140, 150, 150), 180),
        ((0, 30, 60, 0), 90),
        ((0, 40, 40, 0), 60),
        ((0, 0, 0, 50), 50),
        ((0, 170, 170, 0), 180),
    ],
)
def test_waypoints_that_make_the_raw_curves_swing_are_planned_inside_the_limits(knots, limit, bounded, method):
    robot = make_robot([np.radians([-limit, limit]), None])
    points = np.radians([knots, (0, 10, 20, 30)]).T
    judged(points, robot=robot, method=method, bounded=bounded)


def test_only_the_unbounded_form_swings():
    points = first_joint(0, 30, 60, 0)
    assert np.degrees(dense(judged(points))[0].max()) <= 60.5
    published = judged(points, bounded=False)
    assert len(published.knot_times) == 4 and np.degrees(dense(published)[0].max()) > 65


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [2, 3, 5])
def test_a_move_to_where_the_robot_stands_takes_no_time(method, count):
    assert judged([START] * count, method=method).duration == 0
    assert judged([START] * count, method=method, duration=2.0).duration == 2.0
    assert plan_front(ROBOT, [START] * count).objectives.tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("distance", [5e-324, 1e-200, 1e-12, 1e-9, 1e-6, 1e-3])
def test_tiny_moves_end_on_the_target(method, distance):
    assert 0 < judged(np.outer([0, distance], np.eye(6)[0]), method=method).duration < 0.3
    judged(np.outer([0, distance, 0, 3 * distance], np.eye(6)[0]), method=method)


def test_the_last_setpoint_is_the_target_though_the_move_ends_between_ticks():
    move = judged([START, GOAL], duration=2.3456)
    assert move.tick_times()[-1] == pytest.approx(2.35) and (move.sample(move.tick_times())[0][-1] == GOAL).all()


@pytest.mark.parametrize("method", METHODS)
def test_the_acceleration_limit_holds_at_a_reversal(method):
    move = judged(first_joint(0, 20, 40, 20, 0), Limits(acceleration=np.radians(10)), method=method, prefer="time")
    assert 8.0 < move.duration < (8.3 if method == "imgjo" else 10.2)  # full acceleration throughout would take 8 s
    assert not move.coefficients[:, 1:, 1:].any()


@pytest.mark.parametrize("method", METHODS)
def test_noisy_close_waypoints_keep_the_limits_at_10_khz(method):
    noise = np.random.default_rng(0).uniform(-0.002, 0.002, (200, 6))
    move = judged(np.radians(0.01 * np.arange(200)[:, None] + noise), method=method)
    rates = move.sample(np.arange(0, move.duration, 1e-4))[1:]
    assert (np.abs(rates).max(axis=(1, 2)) <= [2.5, 2, 10]).all()


@pytest.mark.parametrize("count", [20, 200, 5000])
def test_many_waypoints_on_a_curve_are_passed_without_stopping_near_the_time_optimal_pace(count):
    points = path(count)
    move = plan_move(ROBOT, points, NO_JERK_LIMIT, prefer="time")
    verify(ROBOT, move, NO_JERK_LIMIT, START, GOAL)
    assert 3.1 < move.duration < 3.25  # a fine time-optimal parametrisation of this curve takes 3.11 s
    assert not move.coefficients[[0, -1], :, 4:].any()
    assert (move.coefficients[:, :, 0] == points[count // 2]).all(axis=1).any()


@pytest.mark.parametrize("seed", range(5))
def test_via_points_never_cost_much_more_than_stopping_at_each(seed):
    rng = np.random.default_rng(seed)
    points, limits = (
        np.cumsum(rng.normal(0, 0.2, (8, 6)) * 10 ** rng.uniform(-4, 0, (8, 1)), axis=0),
        Limits(0.3, 5, 20),
    )
    stopping = sum(plan_move(ROBOT, points[row : row + 2], limits, prefer="time").duration for row in range(7))
    assert judged(points, limits, prefer="time").duration <= 1.05 * stopping


def test_joined_moves_rise_in_time_and_stay_continuous():
    points = path(4)
    whole = Trajectory.join([plan_move(ROBOT, points[row : row + 2], LIMITS) for row in range(3)])
    judge(ROBOT, points, LIMITS, whole)
    assert np.diff(whole.tick_times()) == pytest.approx(0.01)


def test_a_target_on_a_limit_runs_and_one_past_it_is_refused():
    on_limit, past = np.radians([[0, 155, 0, 0, 0, 0], [0, 155.1, 0, 0, 0, 0]])
    judged([ROBOT.home, on_limit])
    judged([ROBOT.home, on_limit + 0.1 * np.eye(6)[0], on_limit, START])
    error = refusal([ROBOT.home, past])
    assert error.code == ErrorCode.JOINT_LIMIT
    assert error.message == "joint L would be at 155.1 deg at the goal, past its limit of 155 deg"
    assert "waypoint 2 of 3" in refusal([ROBOT.home, past, ROBOT.home]).message


@pytest.mark.parametrize("method", METHODS)
def test_a_start_just_outside_a_limit_may_come_back_but_not_go_further(method):
    for degrees in ((180.2, 0), (180.2, 180.1, 170, 180, 0), (180.2, 179, 180)):
        points = first_joint(*degrees) + np.outer(np.arange(len(degrees)), np.eye(6)[1] * 0.1)
        assert verify(ROBOT, plan_move(ROBOT, points, method=method)).highest[0] <= points[0, 0] + 1e-12
    for degrees in ((180.2, 180.3), (180.2, 0, 180.1), (200, 0)):
        assert refusal(first_joint(*degrees), method=method).code == ErrorCode.JOINT_LIMIT


def test_ga_cubic_reaches_the_known_optimum_with_the_published_spline():
    robot, limits = load_robot("iiwa"), Limits(np.radians(30), np.radians(20), np.inf)
    points = np.radians(
        [
            [0, 30, 0, -60, 0, 30, 0],
            [30, 45, -20, -30, 25, 60, 40],
            [70, 20, 10, -75, 60, 20, 70],
            [40, -20, 50, -90, 20, -25, 20],
            [-10, 10, 30, -50, -30, 10, -30],
            [-45, 40, 0, -20, -60, 45, -60],
        ]
    )
    move = judged(points, limits, robot, method="ga-cubic", bounded=False)
    assert move.coefficients.shape == (5, 7, 4) and 13.132 < move.duration < 13.25
    assert verify(robot, move, limits).peaks[2].max() == np.inf

    ramped = judged(points, Limits(np.radians(30), np.radians(20), 5.0), robot, method="ga-cubic", bounded=False)
    assert not ramped.coefficients[0, :, 1:3].any() and ramped.duration < 13.7


def test_the_same_input_and_seed_give_the_same_bits_in_another_process():
    script = """
from tests.planners.random_plans import *
moves = [plan_move(*problem[:3], **problem[3]) for problem in map(random_problem, range(25))]
bits = b"".join(move.knot_times.tobytes() + move.coefficients.tobytes() for move in moves).hex()
"""
    exec(script, here := {})
    assert (
        subprocess.check_output([sys.executable, "-c", f"{script}print(bits)"], cwd=ROOT, text=True).strip()
        == here["bits"]
    )
    assert len({plan_move(ROBOT, path(2), seed=seed).duration for seed in range(5)}) > 1


def test_a_plan_keeps_no_hold_on_the_callers_array():
    points = path(5)
    move, front = plan_move(ROBOT, points), plan_front(ROBOT, points, population=4, generations=2)
    points[:] = 0
    assert (move.end == GOAL).all() and (front.trajectories[0].end == GOAL).all()


@pytest.mark.parametrize(
    ("waypoints", "options", "code", "words"),
    [
        ([START, np.degrees(GOAL)], {}, ErrorCode.JOINT_LIMIT, "look like degrees"),
        ([START], {}, ErrorCode.INVALID_REQUEST, "start and the goal"),
        ([], {}, ErrorCode.INVALID_REQUEST, "(m, 6)"),
        ([START[:5], GOAL[:5]], {}, ErrorCode.INVALID_REQUEST, "6 joints"),
        ([START, GOAL[:5]], {}, ErrorCode.INVALID_REQUEST, "regular array"),
        ([START, GOAL * np.nan], {}, ErrorCode.NOT_FINITE, "[1, 0]"),
        (np.zeros((MAX_WAYPOINTS + 1, 6)), {}, ErrorCode.TOO_LARGE, "20000"),
        (path(2), {"method": "imgo"}, ErrorCode.UNKNOWN_NAME, "imgjo"),
        (path(2), {"prefer": "fast"}, ErrorCode.UNKNOWN_NAME, "time"),
        (path(2), {"seed": 1.5}, ErrorCode.INVALID_REQUEST, "seed"),
        (path(2), {"duration": np.nan}, ErrorCode.INVALID_REQUEST, "duration"),
        (path(2), {"duration": 1e9}, ErrorCode.INVALID_REQUEST, "3600"),
        (path(2), {"duration": 0}, ErrorCode.DURATION_TOO_SHORT, "shortest"),
        (path(2), {"limits": (1, 2, 3)}, ErrorCode.INVALID_REQUEST, "Limits"),
        (path(9), {"limits": Limits(1e-300, 1e-300)}, ErrorCode.INVALID_REQUEST, "1e-09 or more"),
        *(
            (path(count), {"limits": limits, "method": method}, ErrorCode.TOO_LARGE, "3600 s")
            for count in (2, 4, 9)
            for method in METHODS
            for limits in (Limits(velocity=1e-5), Limits(1e-9, 1e-9, 1e-9))
        ),
    ],
)
def test_bad_input_is_refused_with_its_cause(waypoints, options, code, words):
    error = refusal(waypoints, **options)
    assert error.code == code and words in error.message


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [2, 4, 9])
@pytest.mark.parametrize(
    "limits",
    [
        Limits(np.inf, 1e9, np.inf),
        Limits(2e-3, 1e4, np.inf),
        Limits(1e300, 1e300, 1e300),
        Limits(1, [1e-4, 1, 1, 1, 1, 1e12], 1e6),
    ],
)
def test_extreme_limits_give_a_plan_that_verifies(method, count, limits):
    verify(ROBOT, plan_move(ROBOT, path(count), limits, method, "time"), limits, START, GOAL)


def test_two_via_points_cost_a_balanced_move_no_more_than_any_other_number():
    for scale in np.geomspace(0.02, 1, 12):
        points = np.linspace(START, START + scale * (GOAL - START), 4)
        assert judged(points, NO_JERK_LIMIT).duration <= 1.31 * judged(points, NO_JERK_LIMIT, prefer="time").duration


@pytest.mark.parametrize("points", [[START, START], path(2), path(4, bend=0), path(9)])
def test_a_front_can_be_sent_to_another_process(points):
    front = plan_front(ROBOT, points, population=4, generations=2)
    copy = pickle.loads(pickle.dumps(front))
    assert np.array_equal(copy.trajectories[-1].coefficients, front.trajectories[-1].coefficients)


@pytest.mark.parametrize("planner", [plan_move, plan_front])
def test_a_robots_name_is_no_robot(planner):
    with pytest.raises(MotionError, match="load_robot"):
        planner("hp20d", path(2))
