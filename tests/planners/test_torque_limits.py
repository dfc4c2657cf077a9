"""Torque limits and joules from Python, judged by dense samples of torques that Pinocchio has confirmed."""

import numpy as np
import pytest

from motiond.models import ErrorCode, Limits, MotionError, Payload, load_robot
from motiond.planners import CollisionChecker, plan_front, plan_move, plan_route, verify
from tests.planners.random_loads import planned, random_case, share_of_plan, share_of_stop
from tests.robots import robot_and_judge
from tests.shared import needs_shared

ROBOT = load_robot("iiwa")
LOAD = Payload(5.0, (0, 0, 0.05))
START, GOAL = np.array([[-1.2, 0.9, 0, -0.6, 0, 0.5, 0], [1.2, 1.0, 0.2, -0.5, 0, 0.4, 0.3]])
TORQUES = np.array([60, 130, 60, 60, 20, 10, 10.0])
BRISK, HARD = Limits(None, 10, 100), Limits(None, 100, 10_000, TORQUES)


def shares(move, payload=LOAD):
    states = move.sample(np.linspace(0, move.duration, 2000))[:3]
    return (np.abs(ROBOT.torques(*states, payload)) / TORQUES).max(axis=1)


@pytest.mark.parametrize("name", ["hp20d", "iiwa"])
def test_random_plans_and_their_stops_keep_the_limits(name):
    robot, highest, kinds = load_robot(name), [], set()
    for seed in [*range(30), 61, 95, 205, 281, 577]:  # those five have a sharp peak within a segment
        case = random_case(robot, seed)
        try:
            move = planned(case, seed)
        except MotionError as error:
            assert error.code is ErrorCode.OVERLOAD, seed
            continue
        kinds.add(case.kind)
        highest.append(share_of_plan(case, move))
        if case.kind != "moving":
            verify(case.robot, move, case.limits, payload=case.payload)
            assert share_of_stop(case, move, seed) <= 1, seed
    assert len(kinds) == 4 and len(highest) >= 30 and 0.99 < max(highest) <= 1


@needs_shared
def test_a_joint_whose_limit_is_small_beside_what_the_others_do_to_it_keeps_it_in_a_turn():
    case = random_case(robot_and_judge("ur5e")[0], 9)
    assert case.kind == "via" and case.limits.torque[0] < 0.1
    margins = verify(case.robot, planned(case, 9), case.limits, payload=case.payload)
    assert margins.peak_torques[0] > 0.99 * case.limits.torque[0]


@needs_shared
@pytest.mark.parametrize("count", [2, 4])
def test_torque_alone_may_bound_the_acceleration(count):
    robot = robot_and_judge("ur5e")[0]
    limits = Limits(None, np.inf, np.inf, robot.dynamics.top_torques)
    waypoints = np.random.default_rng(0).uniform(-1.5, -0.5, (count, 6))
    fast, thrifty = (plan_move(robot, waypoints, limits, prefer=each, payload=LOAD) for each in ("time", "energy"))
    assert (verify(robot, fast, limits, *waypoints[[0, -1]], payload=LOAD).peak_torques / limits.torque).max() > 0.99
    assert robot.energy(thrifty, LOAD) < robot.energy(fast, LOAD)


def test_the_fastest_move_uses_its_torque_and_is_quicker_without_the_load():
    heavy, light = (plan_move(ROBOT, [START, GOAL], HARD, prefer="time", payload=each) for each in (LOAD, None))
    assert 0.99 < shares(heavy).max() <= 1 < shares(light).max()
    assert light.duration < heavy.duration


def test_the_verifier_refuses_a_move_that_was_planned_for_a_lighter_load():
    move = plan_move(ROBOT, [START, GOAL], HARD, prefer="time", payload=LOAD)
    with pytest.raises(MotionError, match=r"joint q\d reaches .* past its torque limit") as refusal:
        verify(ROBOT, move, HARD, payload=Payload(5.2, (0, 0, 0.05)))
    assert refusal.value.code is ErrorCode.VERIFICATION_FAILED


@pytest.mark.parametrize("prefer", ["time", "energy"])
def test_a_move_takes_over_from_one_that_is_at_its_torque_limit(prefer):
    first = plan_move(ROBOT, [START, GOAL], HARD, prefer="time", payload=LOAD)
    for time in np.array([0.05, 0.5, 0.9]) * first.duration:
        q, qd, qdd = first.state_at(time)
        keys = {"start_velocity": qd, "start_acceleration": qdd, "payload": LOAD}
        move = plan_move(ROBOT, [q, GOAL - 0.2], HARD, prefer=prefer, **keys)
        assert shares(move).max() <= 1 and np.allclose(move.state_at(0), [q, qd, qdd])


@pytest.mark.parametrize(
    ("ends", "where"), [((0, 1), "at the target"), ((1, 0), "at the start"), ((2, 3), "on the way")]
)
def test_a_load_that_cannot_be_held_is_refused_by_joint(ends, where):
    places = np.zeros((4, 7))
    places[:, 1] = 0.0, 1.57, 1.57, 1.57
    places[2:, 3] = -2.0, 2.0
    with pytest.raises(MotionError, match=f"joint q2 needs .* its load of 10 kg {where}") as refusal:
        plan_move(ROBOT, places[list(ends)], Limits(torque=[999, 140, 999, 999, 999, 999, 999]), payload=Payload(10.0))
    assert (refusal.value.code, refusal.value.joint) == (ErrorCode.OVERLOAD, "q2")


def test_an_estimate_lifts_no_limit():
    with pytest.raises(MotionError, match="an estimate lifts no limit"):
        plan_move(ROBOT, [START, GOAL], Limits(None, np.inf, np.inf, TORQUES))
    gentle = plan_move(ROBOT, [START, GOAL], Limits(torque=100 * TORQUES), prefer="time")
    assert gentle.duration == plan_move(ROBOT, [START, GOAL], prefer="time").duration


@pytest.mark.parametrize("seed", range(6))
def test_energy_keeps_the_path_and_never_takes_more_joules_than_time(seed):
    ends = np.random.default_rng(seed).uniform(-1, 1, (2, 7)) * 3.0 ** -(seed % 3)
    fast, thrifty = (plan_move(ROBOT, ends, BRISK, prefer=each, payload=LOAD) for each in ("time", "energy"))
    assert ROBOT.energy(thrifty, LOAD) <= ROBOT.energy(fast, LOAD)
    along = (thrifty.sample(np.linspace(0, thrifty.duration, 200))[0] - ends[0]) / (ends[1] - ends[0])
    assert np.ptp(along, axis=1).max() < 1e-9


def test_a_free_move_bends_to_save_joules_in_the_same_time():
    duration = 1.25 * plan_move(ROBOT, [START, GOAL], BRISK, prefer="time").duration
    straight = plan_move(ROBOT, [START, GOAL], BRISK, prefer="energy", duration=duration, payload=LOAD)
    bent = plan_route(ROBOT, START, GOAL, CollisionChecker(ROBOT), BRISK, "energy", duration, payload=LOAD)
    assert bent.duration == pytest.approx(duration)
    assert ROBOT.energy(bent, LOAD) < 0.9 * ROBOT.energy(straight, LOAD)


@pytest.mark.parametrize("checker", [None, CollisionChecker(ROBOT)], ids=["ordinary", "free"])
def test_a_front_in_joules_states_its_members_truly_and_keeps_the_limits(checker):
    front = plan_front(ROBOT, [START, GOAL], HARD, 12, 3, checker=checker, energy="joules", payload=LOAD)
    assert len(front.objectives) >= 6
    for (time, _, joules), move in zip(front.objectives, front.trajectories, strict=True):
        assert (time, joules) == pytest.approx((move.duration, ROBOT.energy(move, LOAD)))
        assert shares(move).max() <= 1
