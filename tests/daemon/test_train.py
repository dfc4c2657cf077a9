"""`motiond train`, as a user runs it."""

import subprocess
import sys

import numpy as np
import pytest

from motiond.models import MotionError, load_robot
from motiond.planners import IkSolver
from motiond.planners.ik.policy import OBSERVATIONS, open_policy
from motiond.planners.training.ddpg import Training
from motiond.planners.training.export import export


def train(folder, *arguments, before=""):
    code = f"import sys; {before}\nfrom motiond.daemon.cli import main; sys.exit(main())"
    return subprocess.run([sys.executable, "-c", code, "train", *arguments], cwd=folder, capture_output=True, text=True)


def trained(seed, rounds, paper=False):
    training = Training(seed, rounds, paper)
    for _ in range(rounds):
        training.run_round()
    return training.actor


def test_training_gives_a_working_policy_that_its_seed_reproduces(tmp_path):
    done = train(tmp_path, "--rounds", "2", "--seed", "5")
    assert done.returncode == 0, done.stderr
    assert "Training" in done.stderr and "evaluations a pose" in done.stdout
    assert "policy, on other robots" in (tmp_path / "policy.html").read_text()
    assert (tmp_path / "policy.onnx").read_bytes() == export(trained(5, 2), "motiond train --seed 5 --rounds 2")[0]
    robot = load_robot("iiwa")
    found = IkSolver(robot, policy=tmp_path / "policy.onnx").solve(robot.fk(np.full(7, 0.5)))
    assert found.success and found.policy_calls


def test_the_papers_agent_sees_only_its_two_observations():
    observations = np.zeros((3, OBSERVATIONS), np.float32)
    observations[1, 2:], observations[2, :2] = 1.0, 1.0
    (actions,) = open_policy(export(trained(0, 1, paper=True), "")[0]).run(None, {"observation": observations})
    assert (actions[0] == actions[1]).all() and (actions[0] != actions[2]).any()


def test_an_export_that_differs_from_the_actor_is_refused(monkeypatch):
    monkeypatch.setattr("motiond.planners.training.export.act", lambda actor, seen: np.full((len(seen), 2), 0.51))
    with pytest.raises(MotionError, match="differs from the trained actor"):
        export([(np.zeros((OBSERVATIONS, 2), np.float32), np.zeros(2, np.float32))], "")


@pytest.mark.parametrize(
    ("arguments", "before", "cause"),
    [
        ([], "sys.modules['jax'] = None", "training needs jax; install motiond[train]"),
        (["-o", "mine.onnx"], "", "mine.onnx exists"),
        (["-o", "absent/policy.onnx"], "", "cannot be written"),
        (["-o", "policy.html"], "", "both policy.html"),
        (["--rounds", "0"], "", "1 to 100000 rounds"),
    ],
)
def test_what_would_fail_is_refused_before_training(tmp_path, arguments, before, cause):
    (tmp_path / "mine.onnx").write_text("keep")
    done = train(tmp_path, *arguments, before=before)
    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["keep"]
