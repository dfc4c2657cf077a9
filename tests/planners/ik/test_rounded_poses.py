"""Inverse kinematics for arms that lack axes, and what is worked out about an arm's freedom."""

import pickle

import numpy as np
import pytest

from motiond.models.robot.freedom import ROUNDING_ANGLE, freedom_of
from motiond.models.units import pose_from_user, pose_to_user
from motiond.planners import IkSolver
from tests.chains import chain_urdf, load_text, random_joints
from tests.freedom_arms import ARMS


def load(name, folder):
    return load_text(folder, chain_urdf(ARMS[name][0]))


@pytest.mark.parametrize(
    ("name", "rank", "spare"),
    [("planar3", 3, ()), ("scara_on_rail", 4, (0,)), ("roll5", 5, ()), ("gantry_arm", 6, (0, 1)), ("seven", 6, (2,))],
)
def test_the_freedom_is_read_from_the_chain(name, rank, spare, tmp_path):
    freedom = freedom_of(load(name, tmp_path))
    assert (freedom.rank, freedom.spare, freedom.rounds) == (rank, spare, rank < 6)


@pytest.mark.parametrize("name", ["planar2", "elbow3", "pitch4", "roll5", "no_roll5"])
def test_any_rounded_pose_is_solved_and_none_that_is_farther_off(name, tmp_path):
    robot = load(name, tmp_path)
    joints = random_joints(robot, 8)
    exact, solver = robot.fk(joints), pickle.loads(pickle.dumps(IkSolver(robot)))
    rounded = pose_from_user(pose_to_user(exact).round(1))
    found = solver.solve_many(rounded, joints + 0.05, threads=1)
    assert found and found.orientation_error.max() <= ROUNDING_ANGLE and np.median(found.position_error) < 1e-7
    assert robot.fk(found.q) == pytest.approx(rounded, abs=ROUNDING_ANGLE)
    assert solver.solve_many(exact, threads=1).position_error.max() <= 1e-10
    assert solver.solve_path(rounded[[0, 0]], joints[0])
    assert IkSolver(robot, refine=np.True_).solve(rounded[0])
    assert not IkSolver(robot, tolerance=1e-6).solve(rounded[0])

    missing = np.linalg.svd(robot.jacobian(joints[0]) * np.repeat([30.0, 1.0], 3)[:, None])[0][:, -1]
    step = pose_from_user(np.append(missing[:3] / 30 * 1000, np.degrees(missing[3:])) * 0.02)
    wrong = exact[0].copy()
    wrong[:3, :3], wrong[:3, 3] = step[:3, :3] @ wrong[:3, :3], wrong[:3, 3] + step[:3, 3]
    assert not solver.solve(wrong)
