"""A front of routes: every member is clear and within limits, and IMGJO improves on the shapes that it begins with."""

from functools import cache

import numpy as np
import pytest

from motiond.models import ErrorCode, MotionError, load_robot
from motiond.models.shapes import Box
from motiond.planners import CollisionChecker, plan_front, plan_route, verify
from motiond.planners.joint.front import objectives_of
from motiond.planners.joint.imgjo.optimiser import Settings
from motiond.planners.routes.planner import fastest_draft
from motiond.planners.routes.via_points.moving import objectives_at
from motiond.planners.routes.via_points.objectives import jerk_and_energy
from motiond.planners.routes.via_points.shapes import first_shapes, moved_by_imgjo, verified
from tests.planners.routes.test_plan_route import CHECKER, GOAL, REQUEST, ROBOT, START

SMALL = {"population": 12, "generations": 6}


def check_members(front, checker, start, goal):
    for objectives, move in zip(front.objectives, front.trajectories, strict=True):
        verify(checker.robot, move, None, start, goal)
        checker.verify(move)
        assert objectives_of(move) == pytest.approx(objectives)
    assert (front.objectives[:, None] <= front.objectives).all(axis=2).sum() == len(front)  # none beats another


@cache
def round_the_post(**options):
    return plan_front(ROBOT, [START, GOAL], checker=CHECKER, **SMALL, **options)


def test_the_members_are_verified_routes_from_the_fastest_to_twice_that():
    front, fastest = round_the_post(), plan_route(ROBOT, START, GOAL, CHECKER, prefer="time")
    check_members(front, CHECKER, START, GOAL)
    times, jerks, _ = front.objectives.T
    assert len(front) == 12 and times[0] <= fastest.duration and times[-1] == pytest.approx(2 * times[0])
    assert jerks.min() < 0.9 * objectives_of(fastest)[1] / 2**3  # a better shape, and not only a slower one
    assert (round_the_post(seed=0).objectives == front.objectives).all()


def test_longest_ends_the_front_or_is_refused():
    fastest = round_the_post().objectives[0, 0]
    front = round_the_post(longest=1.05 * fastest)
    check_members(front, CHECKER, START, GOAL)
    assert front.objectives[-1, 0] == 1.05 * fastest
    with pytest.raises(MotionError, match="the shortest route that was found is"):
        round_the_post(longest=0.5 * fastest)


def test_imgjo_finds_shapes_that_no_smoothed_one_beats():
    draft = fastest_draft(REQUEST)
    first = first_shapes(draft, draft.spline, 4)
    splines = moved_by_imgjo(REQUEST, draft, first, Settings(20, 10), jerk_and_energy)
    old, new = np.split(objectives_at(splines, jerk_and_energy, 1.0), [len(first)])
    assert (~(old[:, None] <= new).all(axis=2).any(axis=0)).sum() >= 5


def wrist_travel(splines, longest):
    """Costs that the smoother knows nothing of: the second wants the last joint away from where it stands."""
    wrists = np.array([spline.coefficients[:, -1, 0] for spline in splines])
    away = 1 + (wrists - START[-1] - 1) ** 2 @ np.diff(splines[0].basis.knots * longest)
    return np.column_stack([jerk_and_energy(splines, longest)[:, 0], away])


def test_moving_via_points_lowers_whatever_cost_is_given():
    draft, costs = fastest_draft(REQUEST), wrist_travel
    splines = moved_by_imgjo(REQUEST, draft, [draft.spline], Settings(20, 10), costs)
    clear = [spline for spline in splines if verified(REQUEST, [spline])]
    values = objectives_at(clear, costs, 2 * draft.fastest)[:, 2]
    assert len(clear) > 0.8 * len(splines) and values[1:].min() < 0.99 * values[0]


def test_generations_add_the_shapes_of_imgjo_to_those_of_restarts():
    plain, evolved = (plan_front(ROBOT, [START, GOAL], checker=CHECKER, generations=each) for each in (None, 2))
    assert (evolved.objectives.min(axis=0) <= plain.objectives.min(axis=0)).all()
    assert not np.array_equal(evolved.objectives, plain.objectives)


def test_a_clear_line_gives_the_ordinary_front():
    ends = [START, START + 0.1]
    with_checker, without = plan_front(ROBOT, ends, checker=CHECKER, **SMALL), plan_front(ROBOT, ends, **SMALL)
    assert (with_checker.objectives == without.objectives).all()


def test_a_start_inside_a_zone_gives_the_one_route_at_many_durations():
    start = START.copy()
    while CHECKER.is_clear(start):
        start[0] += 0.01
    check_members(plan_front(ROBOT, [start, GOAL], checker=CHECKER, **SMALL), CHECKER, start, GOAL)


def test_a_tracked_base_stands_still_while_its_arm_goes_round():
    robot = load_robot("tracked10")
    start, goal = robot.home + np.outer([-1.0, 1.0], np.eye(robot.dof)[4])
    checker = CollisionChecker(robot, {"lamp": Box(tuple(1000 * robot.fk(robot.home)[:3, 3]), (30, 30, 30))})
    front = plan_front(robot, [start, goal], checker=checker, **SMALL)
    check_members(front, checker, start, goal)
    assert not checker.is_clear_between(start, goal)
    assert not any(move.coefficients[:, :3, 1:].any() for move in front.trajectories)


@pytest.mark.parametrize(
    ("waypoints", "checker", "code", "cause"),
    [
        ([START, START + 0.1, GOAL], CHECKER, ErrorCode.INVALID_REQUEST, "pass only the start and the goal"),
        ([START, GOAL], CollisionChecker(load_robot("iiwa")), ErrorCode.INVALID_REQUEST, "made for another robot"),
        ([START, GOAL], "post", ErrorCode.INVALID_REQUEST, "a CollisionChecker"),
        ([START, ROBOT.home], CHECKER, ErrorCode.COLLISION, "at the target"),
    ],
)
def test_refusals_name_their_cause(waypoints, checker, code, cause):
    with pytest.raises(MotionError, match=cause) as refusal:
        plan_front(ROBOT, waypoints, checker=checker)
    assert refusal.value.code is code
