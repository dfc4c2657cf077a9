"""Torque limits and joules in a real daemon. Pinocchio judges the setpoints that the simulated robot got."""

import json

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.process import write_cell
from motiond.daemon.jobs.job import parse_job
from motiond.daemon.jobs.planning import JobPlanner
from motiond.models import MotionError, Payload, load_robot
from motiond.models.robot.loading import model_path
from motiond.models.trajectory import TICK, JointState
from tests.daemon.harness import Daemon, motiond, until
from tests.dynamics import TorqueJudge
from tests.planners.random_loads import share_of_setpoints

TORQUES = np.array([25, 110, 25, 55, 10, 6, 5.0])
BALL = [{"start": [0, 0, 40], "end": [0, 0, 40], "radius": 10}]
CELL = {
    "robot": {"model": "iiwa"},
    "limits": {"acceleration": 5000, "jerk": 200_000, "torque": TORQUES.tolist()},
    "tools": {"gripper": {"pose": [0, 0, 100, 0, 0, 0], "mass": 1, "center": [0, 0, 50]}},
    "parts": {"blank": {"capsules": BALL, "mass": 3}, "anvil": {"capsules": BALL, "mass": 40}},
}
NX100 = {"robot": {"model": "hp20d"}, "driver": {"kind": "nx100", "host": "127.0.0.1", "route": "job"}}
GRIPPER = Payload(1, (0, 0, 0.05))
WITH_BLANK = GRIPPER + Payload(3, (0, 0, 0.14))
LEFT, RIGHT = ({"joints": [turn, 40, 0, -80, 0, 50, 0], "tool": "gripper"} for turn in (-30, 30))


@pytest.fixture(scope="module")
def cell(tmp_path_factory, compiled):
    driver = {"kind": "sim", "start": LEFT["joints"]}
    yield (daemon := Daemon(tmp_path_factory.mktemp("cell"), driver=driver, streamer={"late_tick_limit": 5}, **CELL))
    daemon.stop()
    assert "Traceback" not in daemon.child.output.read_text()


def torques_since(daemon, since, payload):
    setpoints = daemon.plant.setpoints(since)[1]
    before, now, after = setpoints[:-2], setpoints[1:-1], setpoints[2:]
    judge, speeds = (
        TorqueJudge(model_path("iiwa").read_text(), load_robot("iiwa"), payload),
        (after - before) / TICK / 2,
    )
    return judge.torques(now, speeds, (after - 2 * now + before) / TICK**2), speeds


def back_to_left(daemon, carry):
    daemon.post("/reset")
    assert daemon.run(LEFT | {"carry": carry}, prefer="time")["outcome"] == "done"
    return daemon.plant.received


def test_a_record_and_the_metrics_give_the_joules_and_torques_of_what_ran(cell):
    since = back_to_left(cell, False)
    counted = cell.metric('motiond_planned_joules_total{basis="estimated"}')
    demand = cell.run(RIGHT, prefer="time")["demand"]
    torques, speeds = torques_since(cell, since, GRIPPER)
    joules = TICK * ((torques * speeds).clip(0) + load_robot("iiwa").dynamics.k * torques**2).sum()
    assert demand["joules"] == pytest.approx(joules, rel=0.05) and "estimated" in demand["estimates"][0]
    peaks = list(demand["peak_torques"].values())
    assert peaks[:4] == pytest.approx(np.abs(torques).max(axis=0)[:4], rel=0.1)  # 100 Hz rounds off the peaks
    assert demand["margins_against"] == "limits" and 0 < demand["torque_margins"]["q1"] < 1
    assert cell.metric('motiond_planned_joules_total{basis="estimated"}') == pytest.approx(counted + demand["joules"])


def test_every_kind_of_move_keeps_the_limits_with_the_part_that_it_carries(cell):
    since, line = back_to_left(cell, "blank"), {"path": "line", "speed": 2000}
    up = {"joints": [0, 20, 0, -80, 0, 50, 0], "tool": "gripper"}
    moves = RIGHT | line, up | {"blend": 50}, LEFT, RIGHT | {"path": "free"}, LEFT | {"via": [up["joints"]]}
    assert (job := cell.run(*moves, prefer="time"))["outcome"] == "done", job
    assert 0.95 < (np.abs(torques_since(cell, since, WITH_BLANK)[0]) / TORQUES).max() <= 1


def test_a_replacement_a_hold_an_abort_and_a_recovery_keep_the_limits(cell):
    since, far = back_to_left(cell, "blank"), RIGHT | {"joints": [150, 40, 0, -80, 0, 50, 0]}
    cell.submit(RIGHT, prefer="time")
    cell.wait_for_state("moving")
    job = cell.submit(far, LEFT, prefer="time", start="replace")
    until(lambda: cell.status()["joints"][0] > 35)
    cell.post("/hold")
    cell.wait_for_state("held")
    cell.post("/resume")
    cell.wait_for_state("moving")
    cell.post("/abort")
    assert cell.wait(job)["outcome"] == "aborted"
    assert cell.wait(cell.post("/jobs", {"recover": "resume"})["id"])["outcome"] == "done"
    assert 0.9 < (np.abs(torques_since(cell, since, WITH_BLANK)[0]) / TORQUES).max() <= 1


def test_a_part_that_is_too_heavy_is_refused_before_anything_moves(cell):
    back_to_left(cell, False)
    error = cell.run(RIGHT | {"carry": "anvil"})["error"]
    assert error["name"] == "OVERLOAD" and "41 kg" in error["message"] and "joint q" in error["message"]
    assert np.degrees(cell.plant.position) == pytest.approx(LEFT["joints"], abs=0.01)


def test_replay_tells_what_another_preference_would_save(cell, tmp_path):
    back_to_left(cell, False)
    cell.run(RIGHT | {"path": "free"}, prefer="time")
    totals = json.loads(motiond("replay", *cell.logs(), "--prefer", "energy", "--json").stdout)
    assert totals["demand"]["tried"]["joules"] < 0.95 * totals["demand"]["logged"]["joules"]
    replayed = motiond("replay", *cell.logs(), "--report", tmp_path / "report.html")
    assert replayed.returncode == 0 and " J as commanded" in replayed.stdout, replayed
    assert "Peak torque" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "waypoints",
    [
        [[48, 26, 68, -132, 19, -86], [32, -78, 17, -132, 35, -126]],
        [[-97, -15, 102, 78, -23, 88], [-99, -13, 105, 78, -20, 92], [-102, -15, 99, 79, -24, 97]],
    ],
    ids=["straight", "via"],
)
def test_the_limits_hold_for_an_arm_that_follows_an_average_of_its_setpoints(tmp_path, waypoints):
    torques, driver = [5, 1200, 250, 40, 70, 20], {"kind": "motoros", "host": "127.0.0.1", "filter_time": 0.2}
    write_cell(tmp_path / "cell.toml", {"driver": driver, "limits": CELL["limits"] | {"torque": torques}})
    planner, (start, *via, goal) = JobPlanner(cell := load_cell(tmp_path / "cell.toml")), waypoints
    job = parse_job({"prefer": "time", "moves": [{"joints": goal, "via": via}]})
    prepared = planner.plan(job, JointState.at_rest(np.radians(start))).prepared
    times = np.arange(-0.5, prepared.trajectory.duration + 0.5, TICK)
    setpoints = sum(each.sample(times)[0] for each in (prepared.trajectory, prepared.correction) if each)
    assert 0.7 < share_of_setpoints(cell.robot, uniform_filter1d(setpoints, 20, axis=0), None, torques) <= 1


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"tools": {"gripper": {"pose": [0, 0, 100, 0, 0, 0]}}}, "tools.gripper states no mass"),
        ({"parts": {"blank": {"capsules": BALL}}}, "parts.blank states no mass"),
        ({"limits": {"torque": [10, 10]}}, "has 2 values; give 7"),
        ({"robot": {"model": "hp20d"}, "limits": {"torque": "model"}}, "states no top torques"),
        (NX100 | {"limits": CELL["limits"] | {"torque": 500}}, "limits.torque cannot be kept with the nx100 driver"),
        ({"dynamics": {"gravity": [0, 0, 0]}}, "gravity has no direction"),
    ],
)
def test_a_cell_whose_torques_would_be_wrong_does_not_load(tmp_path, tables, words):
    write_cell(tmp_path / "cell.toml", CELL | tables)
    with pytest.raises(MotionError, match=words):
        load_cell(tmp_path / "cell.toml")


@pytest.mark.parametrize(
    ("changer", "named", "mass"),
    [(False, ["probe"], 5), (True, ["probe"], 1), (True, ["probe", "gripper"], 5), (True, [None], 4)],
)
def test_a_changer_s_tools_count_throughout_the_job_and_an_unknown_one_as_the_worst(tmp_path, changer, named, mass):
    tools = {"probe": {"pose": [0, 0, 300, 0, 0, 0], "mass": 1}, "gripper": {"pose": [0, 0, 100, 0, 0, 0], "mass": 4}}
    write_cell(tmp_path / "cell.toml", {"tools": tools, "collision": {"tool_changer": changer}})
    job = parse_job({"moves": [{"joints": [10, 0, 0, 0, 0, 0], "tool": name} for name in named]})
    [loaded] = JobPlanner(load_cell(tmp_path / "cell.toml")).plan(job, JointState.at_rest(np.zeros(6))).loads.robots
    assert loaded.payload.mass == pytest.approx(mass)
    assert loaded.payload.center[2] == pytest.approx(0.07 if mass == 5 else 0.15)
