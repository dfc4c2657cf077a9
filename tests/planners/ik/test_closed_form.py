import itertools

import numpy as np
import pytest

from motiond.models import ErrorCode, MotionError, load_robot
from motiond.planners import IkSolver
from motiond.planners.ik.closed_form import all_solutions
from motiond.planners.ik.configuration import allowed_mask, configuration_names, names_of
from tests.arms import OTHER_ARMS, SCARA, UR_ROWS, dh_urdf, random_scara, random_three_parallel
from tests.chains import Judge, chain_urdf, load_text, random_joints, random_wrist_arm
from tests.robots import robot_and_judge, robots

SIX_AXES = robots("hp20d", "gp25", "irb2400", "m10ia", "ur5e")
FAMILIES = [
    *((family, "RRR") for family in ("parallel-3", "meet-3", "parallel-2", "meet-2")),
    *(("skew", "".join(kinds)) for kinds in itertools.product("RP", repeat=3)),
    ("meet-2", "RRP"),
]


def assert_finds_every_posture(robot, judge, count):
    """Started beside the joints that made a pose, the nearest solution is no further away than they are."""
    joints = random_joints(robot, count)
    starts = joints + np.random.default_rng(1).normal(0, 0.05, joints.shape)
    poses = robot.fk(joints)
    found = IkSolver(robot, "analytic").solve_many(poses, starts)
    assert found.success.all()
    assert (np.linalg.norm(found.q - starts, axis=1) <= np.linalg.norm(joints - starts, axis=1) + 1e-5).all()
    assert max(max(judge.errors(q, pose)) for q, pose in zip(found.q[:30], poses, strict=False)) <= 1e-10
    return found


@pytest.mark.parametrize("name", SIX_AXES)
def test_makers_arms_need_no_iteration(name):
    assert assert_finds_every_posture(*robot_and_judge(name), 2000).evaluations.mean() < 1.1


@pytest.mark.parametrize(("family", "kinds"), FAMILIES)
@pytest.mark.parametrize("seed", range(3))
def test_any_arm_with_a_spherical_wrist_is_solved(tmp_path, family, kinds, seed):
    text = random_wrist_arm(np.random.default_rng(seed), family, kinds)
    robot = load_text(tmp_path, text)
    assert np.median(assert_finds_every_posture(robot, Judge(text, robot), 200).evaluations) == 1


def rounded_arm(right, straight):
    z, frames = (0, 0, 1), [
        ((0, 0, 0.4), (0, 0, 0)),
        ((0.1, 0, 0), (-right, -right, 0)),
        ((0.6, 0, 0), (straight, 0, 0)),
        ((0.12, -0.3, 0), (right, 0, 0)),
        ((0, 0, 0.35), (-right, 0, 0)),
        ((0, -0.09, 0), (right, 0, 0)),
    ]  # fmt: skip
    return chain_urdf([("revolute", xyz, rpy, z, -2.9, 2.9) for xyz, rpy in frames])


@pytest.mark.parametrize(("right", "straight"), [(1.570796327, 3.141592654), (1.5708, 3.1416), (1.57, 3.14)])
def test_rounded_right_angles_still_reach_the_tolerance(tmp_path, right, straight):
    text = rounded_arm(right, straight)
    robot = load_text(tmp_path, text)
    poses = robot.fk(random_joints(robot, 500))
    found, judge = IkSolver(robot, "analytic").solve_many(poses), Judge(text, robot)
    assert found.success.all()
    assert max(max(judge.errors(q, pose)) for q, pose in zip(found.q[:30], poses, strict=False)) <= 1e-10
    assert configuration_names(robot, found.q) is not None


@pytest.mark.parametrize("name", SIX_AXES)
def test_joints_on_their_limits_and_on_round_numbers_are_reached(name):
    robot, _ = robot_and_judge(name)
    choices = np.array([robot.lower, robot.upper, np.zeros(6), np.full(6, np.pi / 2).clip(robot.lower, robot.upper)])
    joints = choices[np.random.default_rng(0).integers(0, 4, (500, 6)), np.arange(6)]
    assert IkSolver(robot, "analytic").solve_many(robot.fk(joints), random_joints(robot, 500)).success.all()


def test_a_straight_wrist_turns_joint_4_only_for_what_joint_6_cannot_reach(tmp_path):
    text = rounded_arm(np.pi / 2, np.pi)
    robot = load_text(tmp_path, '"0.5"'.join(text.rsplit('"2.9"', 1)))  # the upper limit of joint 6
    found = IkSolver(robot, "analytic").solve(robot.fk([0.1, 0.2, 0.3, 1.0, 0, 0.2]), np.zeros(6))
    assert found.success and found.q == pytest.approx([0.1, 0.2, 0.3, 0.7, 0, 0.5], abs=1e-9)


def test_with_the_wrist_over_the_base_the_first_joint_stays():
    robot = load_robot("hp20d")
    pose = robot.fk(robot.home)
    pose[:3, 3] = 0, 0, 1.7
    pose[:3, :3] = np.eye(3)
    found = IkSolver(robot, "analytic").solve(pose, np.array([0.4, 0, 0, 0, 1, 0]))
    assert found.success and found.q[0] == 0.4


@pytest.mark.parametrize("name", SIX_AXES)
def test_all_solutions_hold_the_joints_that_made_the_pose_and_begin_with_the_nearest(name):
    robot, judge = robot_and_judge(name)
    solver = IkSolver(robot, "analytic")
    for q, start in zip(random_joints(robot, 20), random_joints(robot, 20, seed=1), strict=True):
        pose = robot.fk(q)
        solutions = all_solutions(robot, pose, start)
        assert (np.abs(solutions - q).max(axis=1) < 1e-7).sum() == 1
        assert ((robot.lower <= solutions) & (solutions <= robot.upper)).all()
        assert max(max(judge.errors(solution, pose)) for solution in solutions) <= 1e-10
        assert solver.solve(pose, start).q == pytest.approx(solutions[0], abs=1e-7)


@pytest.mark.parametrize(
    ("text", "joints", "expected"),
    [
        (rounded_arm(np.pi / 2, np.pi), [0.3, 0.2, 0.1, 0.5, 0.8, 0.4], names_of(allowed_mask("any"))),
        (dh_urdf(UR_ROWS), [0.3, -1.2, 1.6, 0.5, 0.8, 0.4], names_of(allowed_mask("any"))),
        (SCARA, [0.3, 1.0, 0.1, 0.5], ["left", "right"]),
    ],
    ids=["spherical", "ur", "scara"],
)
def test_each_solution_has_its_own_name(tmp_path, text, joints, expected):
    robot = load_text(tmp_path, text.replace("revolute", "continuous"))
    pose = robot.fk(joints)
    solutions = all_solutions(robot, pose)
    names = configuration_names(robot, solutions)
    assert sorted(names) == sorted(expected)
    for name, solution in zip(names, solutions, strict=True):
        assert IkSolver(robot, "analytic", configuration=name).solve(pose).q == pytest.approx(solution)


@pytest.mark.parametrize(
    ("degrees", "name"),
    [
        ([0, 0, 0, 0, 0, 0], "front-up-noflip"),
        ([170, 0, 0, 0, 120, 0], "front-up-flip"),
        ([0, 0, 0, 0, 90, 0], "front-up"),
        ([0, 60, 130, 0, 0, 0], "front-down-noflip"),
        ([0, -90, 0, 0, 0, 0], "back-up-noflip"),
    ],
)
def test_names_describe_the_posture(degrees, name):
    assert configuration_names(load_robot("hp20d"), np.radians([degrees])) == [name]


def test_a_name_may_be_partial_but_not_contradictory():
    assert names_of(allowed_mask("Up, no flip")) == ["front-up-noflip", "back-up-noflip"]
    for wrong in ("up-down", "left", ""):
        with pytest.raises(MotionError, match="front-up-noflip"):
            allowed_mask(wrong)


def test_a_pose_that_needs_another_configuration_fails_and_says_which():
    robot = load_robot("hp20d")
    pose = robot.fk(np.radians([0, 70, 50, 0, 0, 0]))
    found = IkSolver(robot, "analytic", configuration="back").solve(pose)
    assert not found.success
    assert set(found.reaching) == set(configuration_names(robot, all_solutions(robot, pose)))


@pytest.mark.parametrize("degrees", [1, 6])
def test_a_wide_tolerance_hides_no_solution(degrees):
    robot = load_robot("hp20d")
    for pose in robot.fk(random_joints(robot, 20)):
        listed = all_solutions(robot, pose, None, 1e-6, np.radians(degrees))
        assert all(np.abs(listed - exact).max(axis=1).min() < 1e-6 for exact in all_solutions(robot, pose))


def test_a_free_spin_leaves_the_last_joint_alone():
    robot = load_robot("hp20d")
    pose, start = robot.fk([0.2, 0.3, 0.1, 0.4, 0.5, 2.0]), np.array([0, 0, 0, 0, 0, -0.7])
    found = IkSolver(robot, "analytic", target="axis").solve(pose, start)
    assert found.success and found.q == pytest.approx([0.2, 0.3, 0.1, 0.4, 0.5, -0.7])


@pytest.mark.parametrize(("name", "reason"), [("rail", "7 joints"), ("offset wrist", "do not meet")])
def test_other_arms_are_refused_with_the_reason(tmp_path, name, reason):
    with pytest.raises(MotionError, match=reason) as refusal:
        IkSolver(load_text(tmp_path, OTHER_ARMS[name]), "analytic")
    assert refusal.value.code == ErrorCode.UNSUPPORTED


@pytest.mark.parametrize("seed", range(4))
def test_any_arm_with_three_parallel_axes_is_solved(tmp_path, seed):
    text = random_three_parallel(np.random.default_rng(seed))
    robot = load_text(tmp_path, text)
    assert assert_finds_every_posture(robot, Judge(text, robot), 200).evaluations.mean() < 1.1


@pytest.mark.parametrize("kinds", ["RRPR", "PRRR", "RPRR", "RRRP", "RRR", "RRP", "PRR"])
def test_any_scara_is_solved(tmp_path, kinds):
    text = random_scara(np.random.default_rng(list(kinds.encode())), kinds)
    robot = load_text(tmp_path, text)
    assert assert_finds_every_posture(robot, Judge(text, robot), 200).evaluations.mean() < 1.1


def test_a_calibrated_universal_robot_is_solved_by_correcting_the_target(tmp_path):
    robot = load_text(tmp_path, dh_urdf(np.random.default_rng(0).normal(UR_ROWS, [0.2, 0.2, 0.05])))
    found = IkSolver(robot, "analytic").solve_many(robot.fk(random_joints(robot, 200)))
    assert found.success.all() and np.median(found.evaluations) <= 4


@pytest.mark.parametrize("text", [dh_urdf(UR_ROWS), SCARA], ids=["ur", "scara"])
def test_singular_poses_of_planar_arms_are_reached(tmp_path, text):
    robot = load_text(tmp_path, text)
    joints = (np.random.default_rng(0).integers(-2, 3, (200, robot.dof)) * np.pi / 2).clip(robot.lower, robot.upper)
    assert IkSolver(robot, "analytic").solve_many(robot.fk(joints), random_joints(robot, 200)).success.all()


def test_a_universal_robot_with_a_straight_wrist_leaves_joint_6_alone(tmp_path):
    robot, start = load_text(tmp_path, dh_urdf(UR_ROWS)), np.array([0, -1.5, 1.5, 0, 0.1, 0.7])
    found = IkSolver(robot, "analytic").solve(robot.fk([0.2, -1.4, 1.3, 0.3, 0, 0.5]), start)
    assert found.success and found.q[5] == 0.7


@pytest.mark.parametrize(
    ("text", "target"), [(dh_urdf(UR_ROWS), "axis"), (SCARA, "axis"), (SCARA, "position")], ids=["ur", "scara", "xyz"]
)
def test_planar_arms_leave_a_free_spin_alone(tmp_path, text, target):
    robot = load_text(tmp_path, text)
    joints = np.array([0.2, -1.0, 0.1, 0.4, 0.5, 2.0][: robot.dof])
    start = np.append(joints[:-1] + 0.02, -0.7)
    found = IkSolver(robot, "analytic", target=target).solve(robot.fk(joints), start)
    assert found.success and found.evaluations == 1 and found.q == pytest.approx([*joints[:-1], -0.7])
