"""The options of IkSolver, and the input that it takes or refuses."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from motiond.models import MotionError, load_robot
from motiond.models.errors import ErrorCode
from motiond.models.units import pose_from_user, pose_to_user
from motiond.planners import IkSolver
from motiond.planners.ik.training.chains import random_chain
from tests.chains import random_joints

HP20D, IIWA, TRACKED = map(load_robot, ("hp20d", "iiwa", "tracked10"))
START = np.radians([10, 10, -20, 15, 40, 25])
POSE = HP20D.fk(START + 0.2)
JOB = {"tolerance": 1e-6, "angle_tolerance": 1e-5}
every_mode = pytest.mark.parametrize("mode", ["first", "nearest"])


@every_mode
@pytest.mark.parametrize("dof", [1, 3, 4, 5, 6, 7, 8, 12, 32])
def test_random_chains_are_solved(mode, dof):
    for seed in range(5):
        robot = random_chain(np.random.default_rng([seed, dof]), dof)
        poses = robot.fk(random_joints(robot, 20))
        found = IkSolver(robot, mode=mode).solve_many(poses, random_joints(robot, 20, seed=1))
        assert found.success.all() and np.abs(robot.fk(found.q) - poses).max() <= 1e-10


@pytest.mark.parametrize("settings", [{"mode": "first"}, {}, {"refine": False, "tolerance": 1e-2}])
def test_a_result_does_not_depend_on_threads_or_earlier_calls(settings):
    poses, starts = IIWA.fk(random_joints(IIWA, 130)), random_joints(IIWA, 130, seed=1)
    poses[7, 0, 3] = 9.0
    solver = IkSolver(IIWA, seed=3, **settings)
    together = solver.solve_many(poses, starts)
    with ThreadPoolExecutor(3) as pool:
        backwards = list(pool.map(solver.solve, poses[::-1], starts[::-1]))
    assert np.flatnonzero(~together.success).tolist() == [7]
    assert together.q.tobytes() == IkSolver(IIWA, seed=3, **settings).solve_many(poses, starts, threads=1).q.tobytes()
    assert together.q.tobytes() == np.array([found.q for found in backwards[::-1]]).tobytes()
    assert together.evaluations.tolist() == [found.evaluations for found in backwards[::-1]]
    assert (together.q != IkSolver(IIWA, seed=4, **settings).solve_many(poses, starts).q).any()


@every_mode
@pytest.mark.parametrize("moving", [[], [0], [5], [1, 2], [0, 3, 4]])
def test_joints_that_need_not_move_stay_exactly_where_they_are(mode, moving):
    goal = START.copy()
    goal[moving] += 0.05
    rounded = pose_from_user(pose_to_user(HP20D.fk(goal)).astype(np.float32))
    found = IkSolver(HP20D, mode=mode, **JOB).solve(rounded, START)
    assert found.success and np.flatnonzero(found.q != START).tolist() == moving


def test_a_loose_tolerance_still_gives_clean_joints():
    assert IkSolver(HP20D, **JOB).solve(POSE, START).q == pytest.approx(START + 0.2, abs=1e-9)


def test_an_arm_with_too_few_joints_shares_the_error_out_as_the_tolerances_allow():
    robot = load_robot("hp20d", tip="link_r")
    pose = robot.fk(np.full(4, 0.4)) @ pose_from_user([0, 0, 0, 0.2, 0.2, 0.2])
    assert not IkSolver(robot, tolerance=1e-5).solve(pose).success
    assert IkSolver(robot, tolerance=1e-5, angle_tolerance=1e-2).solve(pose).success


@every_mode
@pytest.mark.parametrize("refine", [True, False])
def test_locked_joints_stay(mode, refine):
    goals = random_joints(TRACKED, 10)
    starts = np.hstack([goals[:, :3], random_joints(TRACKED, 10, seed=1)[:, 3:]])
    solver = IkSolver(TRACKED, mode=mode, refine=refine, locked=TRACKED.joint_names[:3])
    found = solver.solve_many(TRACKED.fk(goals), starts)
    assert found.success.sum() >= (10 if refine else 8) and (found.q[:, :3] == starts[:, :3]).all()


def test_a_joint_locked_outside_its_range_is_refused_by_name():
    with pytest.raises(MotionError, match=f"{IIWA.joint_names[1]} is locked at 171.887 deg"):
        IkSolver(IIWA, locked=IIWA.joint_names[1]).solve(np.eye(4), [0, 3, 0, 0, 0, 0, 0])


@every_mode
def test_a_kept_configuration_fails_exactly_where_the_closed_form_does(mode):
    poses = HP20D.fk(random_joints(HP20D, 150))
    found, exact = (
        IkSolver(HP20D, method, mode, configuration="keep").solve_many(poses, START) for method in ("rl-de", "analytic")
    )
    assert 0 < found.success.sum() < 150 and (found.success == exact.success).all()
    np.testing.assert_allclose(np.cos(found.q - exact.q)[found.success], 1)
    for index in np.flatnonzero(~found.success)[:10]:
        assert found.reaching[index] == exact.reaching[index] != ()
        assert IkSolver(HP20D, configuration=found.reaching[index][0]).solve(poses[index], START).success


def test_a_robot_without_configurations_has_none_to_keep_or_to_name():
    pose = TRACKED.fk(np.full(10, 0.1))
    assert (IkSolver(TRACKED, configuration="keep").solve(pose).q == IkSolver(TRACKED).solve(pose).q).all()
    with pytest.raises(MotionError, match="means nothing on tracked10"):
        IkSolver(TRACKED, configuration="front")


@pytest.mark.parametrize("refine", [True, False])
def test_a_path_fails_at_a_limit_rather_than_change_its_branch(refine):
    joints = START + np.outer(np.arange(8), [0, 0, 0, 0, 0, 0.02])
    joints[:, 5] += HP20D.upper[5] - START[5] - 0.09
    path = IkSolver(HP20D, refine=refine).solve_path(HP20D.fk(joints), joints[0])
    assert path.success.tolist() == [True] * 5 + [False] * 3
    assert IkSolver(HP20D).solve(HP20D.fk(joints[5]), joints[4]).success


@pytest.mark.parametrize("reached", range(9, 17))  # a path is solved eight poses at a time
def test_a_path_ends_at_the_very_pose_that_passes_a_limit(reached):
    joints = START + np.outer(np.arange(24), [0.003, 0.002, 0, 0, 0, 0])
    joints[:, 0] += HP20D.upper[0] - joints[reached - 1, 0] - 1e-6
    path = IkSolver(HP20D, mode="first").solve_path(HP20D.fk(joints), joints[0])
    assert path.success.tolist() == [True] * reached + [False] * (24 - reached)
    np.testing.assert_allclose(path.q[:reached], joints[:reached], atol=1e-8)


@pytest.mark.parametrize("gap", [0.03, 0.003])
@pytest.mark.parametrize(
    ("joint", "singular", "swing"),
    [(2, np.arctan2(795, 140), [0.2, 0.2, 0, 0.2, 0.2, 0.2]), (4, np.pi / 2, [0.02, 0.02, 0.02, 1.2, 0, -1.2])],
    ids=["stretched elbow", "straight wrist"],
)
def test_a_path_that_grazes_a_singularity_keeps_its_branch(joint, singular, swing, gap):
    shares = np.linspace(-1, 1, 101)
    joints = START + np.outer(np.tanh(4 * shares), swing)
    joints[:, joint] = singular - np.hypot(gap, 0.1 * shares)  # the other branch is twice the gap away
    assert np.abs(np.linalg.det(HP20D.jacobian(joints))).min() < gap
    path = IkSolver(HP20D, mode="first").solve_path(HP20D.fk(joints), joints[0])
    assert path.success.all()
    np.testing.assert_allclose(path.q, joints, atol=1e-6)


@every_mode
def test_any_array_of_the_right_shape_will_do(mode):
    solver, frozen = IkSolver(HP20D, mode=mode), POSE.copy()
    frozen.flags.writeable = False
    expected = solver.solve(POSE, START).q
    for pose in (POSE.tolist(), np.asfortranarray(POSE), frozen, POSE.astype(">f8"), POSE.astype(object)):
        assert (solver.solve(pose, START).q == expected).all()
    for start in (tuple(START), np.repeat(START, 2)[::2]):
        assert (solver.solve(POSE, start).q == expected).all()
    for rounded in (POSE.astype(np.float32), POSE.round(6)):
        assert solver.solve(rounded, np.zeros(6, int)).success
    assert solver.solve_many([]).q.shape == solver.solve_path(np.empty((0, 4, 4))).q.shape == (0, 6)


@pytest.mark.parametrize(
    ("call", "pose", "start", "cause"),
    [
        ("solve", POSE.T.copy(), START, "transposed"),
        ("solve", POSE * [2, 2, 2, 1], START, "off orthonormal by 3"),
        ("solve", POSE[:3].copy(), START, r"shape \(3, 4\)"),
        ("solve", POSE[None], START, "solve_many"),
        ("solve", "pose", START, "array of numbers"),
        ("solve", POSE, np.full(6, 1e300), r"q_now\[0\] is 1e\+300"),
        ("solve_many", POSE, START, r"pass \(m, 4, 4\)"),
        ("solve_many", [POSE, POSE * [-1, 1, 1, 1]], START, r"poses\[1\] is mirrored"),
        ("solve_many", [POSE] * 3, [START] * 2, r"shape \(2, 6\)"),
        ("solve_path", [POSE] * 2, [START] * 2, "one start"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, pose, start, cause):
    with pytest.raises(MotionError, match=cause):
        getattr(IkSolver(HP20D), call)(pose, start)


@pytest.mark.parametrize(
    ("settings", "code", "cause"),
    [
        ({"method": "rlde"}, ErrorCode.UNKNOWN_NAME, "did you mean 'rl-de'"),
        ({"mode": None}, ErrorCode.UNKNOWN_NAME, "nearest, first"),
        ({"target": "line"}, ErrorCode.UNKNOWN_NAME, "pose, position, axis"),
        ({"locked": ["wrist"]}, ErrorCode.UNKNOWN_NAME, "unknown joint 'wrist'"),
        ({"locked": 3}, ErrorCode.INVALID_REQUEST, "locked is 3"),
        ({"configuration": "front"}, ErrorCode.UNKNOWN_NAME, "up or down, and noflip or flip"),
        ({"tolerance": 0}, ErrorCode.INVALID_REQUEST, "tolerance is 0"),
        ({"angle_tolerance": np.nan}, ErrorCode.INVALID_REQUEST, "angle_tolerance is nan"),
        ({"seed": -1}, ErrorCode.INVALID_REQUEST, "seed is -1"),
        ({"control": (0.5, 2)}, ErrorCode.INVALID_REQUEST, "each from 0 to 1"),
        ({"control": 0.5}, ErrorCode.INVALID_REQUEST, "each from 0 to 1"),
        ({"control": (0.5, 0.9), "method": "bee-colony"}, ErrorCode.INVALID_REQUEST, "leave"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(settings, code, cause):
    with pytest.raises(MotionError, match=cause) as refusal:
        IkSolver(IIWA, **settings)
    assert refusal.value.code == code


@pytest.mark.parametrize("method", ["rl-de", "analytic", "bee-colony"])
def test_a_solver_can_be_sent_to_another_process(method):
    solver = IkSolver(HP20D, method, seed=3, configuration="flip")
    expected = solver.solve(POSE, START).q
    assert np.array_equal(pickle.loads(pickle.dumps(solver)).solve(POSE, START).q, expected)


def test_a_result_is_true_only_if_every_pose_was_solved():
    solver, far = IkSolver(HP20D), pose_from_user([5000, 0, 500, 180, 0, 0])
    assert solver.solve(POSE) and not solver.solve(far)
    assert solver.solve_many([POSE] * 2) and not solver.solve_many([POSE, far])


@pytest.mark.parametrize("robot", [HP20D, IIWA], ids=["hp20d", "iiwa"])
def test_a_tool_with_a_rounded_rotation_gets_the_nearest_solution(robot):
    tool, joints = pose_from_user([10, 20, 200, 20, 30, 40]), 0.9 * random_joints(robot, 8)
    for rounded in (tool.round(6), tool.astype(np.float32)):
        found = IkSolver(robot.with_tool(rounded)).solve_many(robot.fk(joints) @ tool, joints + 0.02)
        assert found and np.abs(found.q - joints).max() < 0.1


def test_each_of_many_poses_has_its_own_miss():
    far, solver = pose_from_user([[5000, 0, 0, 0, 0, 0], [0, 6000, 0, 0, 0, 0]]), IkSolver(HP20D, "analytic")
    assert solver.solve_many(far).miss == [solver.solve(pose).miss for pose in far]
