"""How far the jog of a button goes, and at what speed."""

import numpy as np
import pytest

from motiond.daemon.cell.loading import simulated_cell
from motiond.daemon.jobs.held_jog import HeldJog, farthest
from motiond.daemon.jobs.job import parse_job
from motiond.daemon.jobs.planning import JobPlanner
from motiond.models import ErrorCode, MotionError
from motiond.models.trajectory import JointState


@pytest.fixture(scope="module")
def planner():
    return JobPlanner(simulated_cell("hp20d"))


def held(planner, degrees, *keys):
    """The distance, the plan, and its joints and their speeds at each tick."""
    jog, start = HeldJog(*keys), np.radians(degrees)
    distance, plan = farthest(
        jog, planner.cell.robot, 0, lambda way: planner.plan(jog.job(way, start), JointState.at_rest(start))
    )
    return distance, plan, *np.degrees(plan.trajectory.sample(plan.trajectory.tick_times())[:2])


def test_a_joint_comes_up_to_the_jog_speed_at_once_and_keeps_it(planner):
    distance, _, joints, speeds = held(planner, [0] * 6, "S", "joints", -1)
    assert distance == 45 and joints[-1] == pytest.approx([-45, 0, 0, 0, 0, 0])
    assert -speeds[40:-40, 0] == pytest.approx(10, rel=0.01) and np.abs(speeds).max() <= 10.01


def test_it_ends_just_before_the_end_of_the_range_and_is_refused_there(planner):
    _, plan, joints, _ = held(planner, [170, 0, 0, 0, 0, 0], "S", "joints", 1)
    assert 179.5 <= joints[-1, 0] <= 180 and "the jog ends after" in plan.notes[0]
    with pytest.raises(MotionError) as refusal:
        held(planner, [180, 0, 0, 0, 0, 0], "S", "joints", 1)
    assert refusal.value.code is ErrorCode.JOINT_LIMIT


def test_a_joint_outside_its_range_comes_back(planner):
    assert held(planner, [190, 0, 0, 0, 0, 0], "S", "joints", -1)[2][-1, 0] == pytest.approx(145)


@pytest.mark.parametrize("seed", range(6))
def test_the_tool_keeps_its_line_and_no_joint_passes_three_times_the_jog_speed(planner, seed):
    rng, robot = np.random.default_rng(seed), planner.cell.robot
    axis, direction = seed % 3, 1 - 2 * (seed % 2)
    distance, _, joints, speeds = held(planner, rng.uniform(-30, 30, 6), "xyz"[axis], "frame", direction)
    places = 1000 * robot.fk(np.radians(joints))[:, :3, 3]
    assert places[-1] - places[0] == pytest.approx(direction * distance * np.eye(3)[axis], abs=0.01)
    assert np.abs(np.delete(places - places[0], axis, axis=1)).max() < 0.1 and np.abs(speeds).max() <= 30.01


def test_no_job_can_claim_a_button():
    with pytest.raises(MotionError, match="POST /manual"):
        parse_job({"moves": [{"jog": {"S": 45}, "along": "joints", "held_down": True}]})
