"""Routes of a robot on tracks, from Python and in jobs."""

import numpy as np
import pytest
from msgspec.structs import replace

from motiond.models import ErrorCode, Limits, MotionError, Robot
from motiond.models.shapes import Box, Cylinder
from motiond.models.units import pose_from_user
from motiond.planners import CollisionChecker, plan_move, plan_route, verify
from tests.daemon.offline_plans import Plans
from tests.tracked import joints, tracked10
from tests.tracked_scenes import Scene, random_scene, run_on_emulator

ROBOT = tracked10()
WEST, EAST = joints(ROBOT, px=-1.2), joints(ROBOT, px=1.2)
PILLAR = {"pillar": Cylinder((0, 0, 0), (0, 0, 2000), 150)}
BEAM = {"beam": Box((0, 0, 1550), (200, 9000, 2000))}  # 550 mm above the floor; at home the arm is 660 mm high
CELL_PILLAR = {"shape": "cylinder", "start": [0, 0, 0], "end": [0, 0, 2000], "radius": 150}
CELL_BEAM = {"shape": "box", "center": [0, 0, 1550], "size": [200, 9000, 2000]}


def route(zones, start=WEST, goal=EAST, robot=ROBOT, **keys):
    """Its joints and their speeds at each tick, once the verifier has passed it."""
    checker = CollisionChecker(robot, zones)
    motion = plan_route(robot, start, goal, checker, **{"prefer": "time"} | keys)
    verify(robot, motion, keys.get("limits"), start)
    checker.verify(motion)
    return motion.sample(motion.tick_times())[:2]


def refusal(*arguments, **keys):
    with pytest.raises(MotionError) as caught:
        route(*arguments, **keys)
    return caught.value


def test_the_base_curves_round_a_pillar_without_a_stop_or_a_slip_and_the_arm_stays_still():
    q, qd = route(PILLAR)
    assert q[-1].tolist() == EAST.tolist() and np.abs(q[:, 1]).max() > 0.42
    assert np.abs(qd[:, 1] * np.cos(q[:, 2]) - qd[:, 0] * np.sin(q[:, 2])).max() < 5e-5
    assert np.abs(qd[30:-30, :3]).max(axis=1).min() > 0.02 and not q[:, 3:].any()
    assert len(q) < 150 * plan_move(ROBOT, [WEST, EAST], prefer="time").duration


def test_the_arm_ducks_under_a_beam():
    q, _ = route(BEAM, effort="quick")
    assert ROBOT.fk(q[np.abs(q[:, 0]).argmin()])[2, 3] < 0.55 and q[-1].tolist() == EAST.tolist()


def test_a_sidestep_in_a_corridor_too_narrow_to_turn_in():
    walls = {f"side{y}": Box((0, y, 500), (9000, 100, 1000)) for y in (-380, 380)}
    q, _ = route(walls, ROBOT.home, joints(ROBOT, py=0.03))
    assert np.abs(q[:, 2]).max() < 0.3 and np.ptp(q[:, 0]) > 0.1


@pytest.mark.parametrize("seed", [0, 1])
def test_random_scenes_to_joints_and_to_a_pose(seed):
    robot, zones, way = random_scene(seed)
    assert route(zones, way[0], way[-1], robot, effort="quick")[0][-1].tolist() == way[-1].tolist()
    end = route(zones, way[0], robot.fk(way[-1]), robot, effort="quick")[0][-1]
    assert robot.fk(end) == pytest.approx(robot.fk(way[-1]), abs=1e-5)


def test_the_same_input_gives_the_same_route_and_a_duration_is_kept():
    first, second = (route(PILLAR, effort="quick", duration=20)[0] for _ in range(2))
    assert np.array_equal(first, second) and len(first) == 2001


@pytest.mark.parametrize("goal", [{"px": 1.0}, {"yaw": 1e-6}, {"py": 1e-4}, {"px": 1.5, "py": 1.5, "yaw": np.pi}])
def test_with_nothing_in_the_way_it_is_no_slower_than_the_ordinary_move(goal):
    ends = ROBOT.home, joints(ROBOT, **goal)
    assert len(route({}, *ends)[0]) <= len(plan_move(ROBOT, ends, prefer="time").tick_times())


@pytest.mark.parametrize("limits", [Limits(np.inf, 20, np.inf), Limits(0.05, 0.05, 0.05)])
def test_unusual_limits(limits):
    route(PILLAR, limits=limits, effort="quick")


def test_an_extended_arm_slows_the_belts():
    start, goal = (end + joints(ROBOT, shoulder=0.9, boom=0.3, elbow=-0.9, forearm=0.2) for end in (WEST, EAST))
    q, qd = route(PILLAR, start, goal)
    extended = np.hypot(*(ROBOT.fk(q)[:, :2, 3] - q[:, :2]).T) > 0.6
    assert extended[0] and (np.hypot(*qd[:, :2].T) + 0.3 * np.abs(qd[:, 2]))[extended].max() <= 0.25


def test_it_keeps_to_the_floor_area():
    robot = tracked10(floor_area=((-2000, -500), (2000, -500), (2000, 1500), (-2000, 1500)))
    assert route(PILLAR, robot=robot, effort="quick")[0][:, 1].min() >= -0.05
    assert refusal(PILLAR, goal=joints(robot, px=1.2, py=-0.3), robot=robot).code is ErrorCode.OUTSIDE_FLOOR_AREA


def test_a_base_that_starts_in_a_zone_backs_out():
    q, _ = route(PILLAR, joints(ROBOT, px=-0.5), effort="quick")
    assert q[20, 0] < -0.5


def test_the_base_stays_parked_for_a_pose_that_the_arm_can_reach():
    q, _ = route(PILLAR, goal=ROBOT.fk(WEST + joints(ROBOT, turret=1.0, shoulder=0.5)), effort="quick")
    assert (q[:, :3] == WEST[:3]).all()


def test_a_pose_is_reached_with_a_range_of_yaw_beyond_half_a_turn():
    ranged = (replace(each, lower=3.5, upper=6.0) if each.name == "yaw" else each for each in ROBOT.description.joints)
    robot = Robot(replace(ROBOT.description, joints=tuple(ranged)))
    start, pose = joints(robot, px=-1.2, yaw=4.7), robot.fk(joints(robot, px=-1.2, py=-1.4, yaw=4.7))
    assert robot.fk(route(PILLAR, start, pose, robot, effort="quick")[0][-1]) == pytest.approx(pose, abs=1e-5)


def test_refusals_say_what_blocks():
    assert "link 'chassis' is" in str(refusal(PILLAR, goal=joints(ROBOT, px=-0.5)))
    assert "zone 'pillar'" in str(refusal(PILLAR, goal=pose_from_user([0, 0, 500, 0, 0, 0])))
    assert refusal(PILLAR, goal=pose_from_user([0, 0, 5000, 0, 0, 0])).code is ErrorCode.UNREACHABLE


@pytest.fixture
def plans(tmp_path, monkeypatch, capsys):
    return Plans(tmp_path, monkeypatch, capsys).cell([-1200] + [0] * 9, "tracked10", zones={"pillar": CELL_PILLAR})


def test_only_a_free_drive_detours(plans):
    assert "free move" in plans.refusal({"drive": [1200, 0, 0]})
    q = plans.setpoints({"drive": [1200, 0, 0], "path": "free"})[:, :10]
    assert q[-1, :3].tolist() == [1200, 0, 0] and np.abs(q[:, 1]).max() > 420 and not q[:, 3:].any()


def test_parked_and_locked_hold(plans):
    pose = {"pose": [1400, 0, 600, 0, 0, 0], "path": "free"}
    assert "stay parked" in plans.refusal(pose | {"base": "parked"})
    plans.cell(plans.start, "tracked10", zones={"beam": CELL_BEAM})
    q = plans.setpoints(pose | {"locked": ["pitch", "turret"]}, effort="quick")[:, :10]
    assert not q[:, 3:5].any() and q[:, 5:].any()


def test_a_drive_with_no_way_names_the_obstacle_and_the_remedy(plans):
    message = plans.cell(plans.start, "tracked10", zones={"beam": CELL_BEAM}).refusal(
        {"drive": [1200, 0, 0], "path": "free"}
    )
    assert "'beam'" in message and "tuck it first" in message


def test_the_emulated_vehicle_truly_keeps_clear(tmp_path):
    touched, strays, miss = run_on_emulator(Scene(ROBOT, PILLAR | BEAM, np.array([WEST, EAST])), tmp_path)
    assert not touched and strays < 0.01 and miss < 0.005
