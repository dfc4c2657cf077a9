import re
from itertools import pairwise

import msgspec
import numpy as np
import pytest

from motiond.models import ErrorCode, MotionError, Trajectory, load_robot
from motiond.models.schema import parse
from motiond.models.shapes import Box, Capsule, CollisionTable, Cylinder, Plane, Zones, tool_capsules
from motiond.models.units import pose_from_user
from motiond.planners import IkSolver, plan_move
from motiond.planners.ik.collision_free import solve_clear
from motiond.planners.ik.configuration import configuration_names
from motiond.planners.mobile.placement import BasePlacer
from motiond.planners.verifier.collision import CollisionChecker
from motiond.planners.verifier.collision.contact import first_contact
from motiond.planners.verifier.collision.sweep import sweep
from tests.chains import Judge, chain_urdf, load_text, random_joint, random_joints
from tests.scenes import compare_with_coal, random_scenes

HP20D, IIWA, TRACKED = map(load_robot, ("hp20d", "iiwa", "tracked10"))
ZERO = (0, 0, 0)


@pytest.fixture(scope="module")
def gantry(tmp_path_factory):
    """Slides along x, y and z, so that joints are the tip's place."""
    joints = [("prismatic", ZERO, ZERO, axis, -5, 5) for axis in np.eye(3)]
    return load_text(tmp_path_factory.mktemp("gantry"), chain_urdf(joints))


def carrying(gantry, zone, capsule=None):
    capsules = {"l1": (), "l2": (), "l3": (capsule or Capsule(ZERO, ZERO, 10),)}
    return CollisionChecker(gantry, {"wall": zone}, CollisionTable(capsules))


def lines(*points):
    """A second for each straight line."""
    points = np.array(points, float)
    return Trajectory.join([Trajectory([0, 1], np.stack([a, b - a], 1)[None], b) for a, b in pairwise(points)])


def refusal(call, *arguments, **keys):
    with pytest.raises(MotionError) as caught:
        call(*arguments, **keys)
    return caught.value


def time_of(error):
    return float(re.search(r"at ([\d.]+) s", error.message)[1])


def test_agrees_with_coal_on_random_scenes(tmp_path):
    counts = compare_with_coal(random_scenes(tmp_path, 300))
    assert (counts["missed"], counts["false alarms"]) == (0, 0)
    assert min(counts["clear"], counts["colliding"], counts["grazing"]) > 60


def test_a_motion_is_clear_until_the_time_of_its_refusal_and_touches_then(tmp_path):
    outcomes = []
    for seed, (checker, judge, q) in enumerate(random_scenes(tmp_path, 200, seed=1)):
        if not checker.is_clear(q):
            continue
        motion = plan_move(checker.robot, [q, *random_joints(checker.robot, 2, seed)], prefer="time")
        hit = checker._sweep(motion.knot_times, motion.coefficients)
        before = np.linspace(0, hit.time if hit else motion.duration, 1000, endpoint=False)
        assert max(getattr(checker.contact(joints), "depth", 0) for joints in motion.sample(before)[0]) == 0
        assert not hit or judge.collides(motion.sample([hit.time])[0][0], growth=2e-5)
        outcomes.append(bool(hit))
    assert 10 < sum(outcomes) < len(outcomes) - 10


@pytest.mark.parametrize(
    ("zone", "touches_at"),
    [
        (Box((1000, 0, 0), (0, 500, 500)), 0.99),
        (Box((1000, 0, 0), (200, 200, 200), (0, 0, 45)), 0.99 - 0.1 * 2**0.5),
        (Box((1000, 0, 0), (200, 200, 200), margin=40), 0.85),
        (Cylinder((1000, 0, -300), (1000, 0, 300), 0.1), 0.9899),
        (Cylinder((1000, 0, 0), (1001, 0, 0), 300), 0.99),
        (Plane((1500, 0, 0), (-3, 0, 0)), 1.49),
        (Box(ZERO, (600, 600, 600), keep="in"), 0.29),
        (Cylinder((0, 0, -300), (0, 0, 300), 700, keep="in", margin=100), 0.59),
    ],
)
def test_a_refusal_names_the_link_the_zone_and_the_time(gantry, zone, touches_at):
    error = refusal(carrying(gantry, zone).verify, lines([0, 0, 0], [1, 0, 0], [2, 0, 0]))
    assert error.code is ErrorCode.COLLISION
    assert re.match("link 'l3' would (enter|leave keep-in) zone 'wall'", error.message)
    assert time_of(error) == pytest.approx(touches_at, abs=1e-3)


def test_a_needle_cannot_pass_a_wire_between_two_setpoints():
    tools = {"needle": tool_capsules(None, (0, 0, 200))}
    motion = plan_move(HP20D, np.radians([[-90, 0, 0, 0, 0, 0], [90, 0, 0, 0, 0, 0]]), prefer="time")
    wire = Cylinder((900, 7, 1150), (1000, 7, 1150), 0)
    checker = CollisionChecker(HP20D, {"wire": wire}, tools=tools)
    assert all(map(checker.is_clear, motion.sample(motion.tick_times())[0]))
    assert "tool 'needle' would enter zone 'wire'" in refusal(checker.verify, motion).message
    CollisionChecker(HP20D, {"wire": Cylinder((900, 7, 1099.9), (1000, 7, 1099.9), 0)}, tools=tools).verify(motion)


@pytest.mark.parametrize(
    "zone",
    [
        Box((500, 0, 0), (1000, 900, 900)),
        Box((0.5, 0, 0), (1, 900, 900)),
        Cylinder((0, 0, 0), (1, 0, 0), 450),
        Cylinder((400, 0, -900), (400, 0, 900), 400),
        Plane(ZERO, (-1, 0, 0)),
        Box((-1000, 0, 0), (2000, 900, 900), keep="in"),
    ],
)
def test_a_robot_in_a_zone_may_leave_but_not_go_deeper_or_return(gantry, zone):
    checker, inside = carrying(gantry, zone, Capsule((-300, 0, 0), ZERO, 10)), [0.03, 0, 0]
    checker.verify(Trajectory.still(inside))
    checker.verify(lines(inside, [0.01, 0, 0]))
    checker.verify(lines(inside, [0.03, 0, 0.05], [-0.5, 0, 0]))
    assert "starts 40.0 mm" in refusal(checker.verify, lines(inside, [0.0301, 0, 0])).message
    assert time_of(refusal(checker.verify, lines(inside, [2, 0, 0]))) == 0
    assert time_of(refusal(checker.verify, lines(inside, [-0.02, 0, 0], [0, 0, 0]))) == pytest.approx(1.5, abs=2e-3)


def test_an_arm_folded_into_itself_may_unfold_only():
    checker, folded = CollisionChecker(IIWA), np.radians([0, 119, 0, 118, 0, 0, 0])
    error = refusal(checker.verify, plan_move(IIWA, [IIWA.home, folded]))
    assert (error.code, "would hit link 'base_link'" in error.message) == (ErrorCode.SELF_COLLISION, True)
    checker.verify(plan_move(IIWA, [folded, IIWA.home]))
    assert "deeper" in refusal(checker.verify, plan_move(IIWA, [folded, np.radians([0, 120, 0, 120, 0, 0, 0])])).message
    assert CollisionChecker(IIWA, settings=CollisionTable(self_collision=False)).is_clear(folded)
    allowed = CollisionTable(allow=(("base_link", "link_q4"), ("link_q6", "base_link")))
    assert CollisionChecker(IIWA, settings=allowed).is_clear(folded)


def test_a_polyline_is_widened_at_its_corners_but_not_at_its_ends(gantry):
    checker = carrying(gantry, Plane((0, 0, -11), (0, 0, 1)))
    points = [[0, 0, 0], [1, 0, 0.004], [2, 0, 0]]
    checker.verify(lines(*points), points, 0.001)  # the three joints' allowances add up
    error = refusal(checker.verify, lines(*points), points, [[0, 0, 0], [0, 0, 0.006], [0, 0, 0]])
    assert "cuts their corners" in error.message
    assert time_of(error) == pytest.approx(0.5, abs=0.02)


def test_a_chord_through_a_zone_is_refused_though_the_plan_goes_round(gantry):
    checker, plan = carrying(gantry, Box((1000, 0, 0), (1, 100, 100))), lines([0, 0, 0], [1, 1, 0], [2, 0, 0])
    checker.verify(plan)
    assert refusal(checker.verify, plan, [plan.start, plan.end]).code is ErrorCode.COLLISION


def test_tracks_are_checked_on_the_way_that_they_really_drive():
    goal = TRACKED.home + np.eye(10)[1]  # a metre to the left, so the vehicle turns on the spot first
    checker = CollisionChecker(TRACKED, {"post": Cylinder((420, -100, 0), (420, -100, 500), 15)})
    assert checker.is_clear_between(TRACKED.home, goal)
    assert (
        "'chassis' would enter zone 'post'" in refusal(checker.verify, plan_move(TRACKED, [TRACKED.home, goal])).message
    )


@pytest.mark.parametrize("robot", [HP20D, IIWA, TRACKED], ids=lambda robot: robot.name)
def test_built_in_robots_stand_clear_of_the_floor_and_can_use_each_joints_whole_range(robot):
    assert CollisionChecker(robot, {"floor": Plane(ZERO, (0, 0, 1))}).is_clear(robot.home)
    checker, start = CollisionChecker(robot), robot.home.copy()
    if robot.tracks:
        start[7] = -1.0  # else the forearm points down at the deck
    for joint in range(robot.dof):
        for limit in (robot.lower, robot.upper):
            assert checker.is_clear_between(start, np.where(np.arange(robot.dof) == joint, limit, start)), joint
    assert np.mean([checker.is_clear(q) for q in random_joints(robot, 500)]) > 0.85


def test_zones_are_refused_for_a_robot_that_they_could_not_see(gantry, tmp_path):
    zones = {"wall": Plane(ZERO, (1, 0, 0))}
    assert "none on l1, l2, l3" in refusal(CollisionChecker, gantry, zones).message
    assert "none on l2;" in refusal(CollisionChecker, gantry, zones, CollisionTable({"l1": (), "l3": ()})).message
    bare = CollisionTable({"l1": (), "l2": (), "l3": ()})
    assert "applies to no capsule" in refusal(CollisionChecker, gantry, zones, bare).message
    namesake = load_text(tmp_path, chain_urdf([("revolute", ZERO, ZERO, (0, 0, 1), -1, 1)]).replace("test", "iiwa"))
    assert "none on l1" in refusal(CollisionChecker, namesake, zones).message


@pytest.mark.parametrize(
    ("zone", "words"),
    [
        ({"shape": "plane", "point": ZERO, "normal": ZERO}, "no direction"),
        ({"shape": "plane", "point": [float("nan"), 0, 0], "normal": [0, 0, 1]}, "point"),
        ({"shape": "cylinder", "start": ZERO, "end": ZERO, "radius": 1}, "same point"),
        ({"shape": "box", "center": ZERO, "size": [1, -1, 1]}, "size"),
        ({"shape": "box", "centre": ZERO, "size": [1, 1, 1]}, "center"),
        ({"shape": "box", "center": ZERO, "size": [1, 1, 1], "ignore": ["link_x"]}, "did you mean"),
        ({"shape": "box", "center": ZERO, "size": [1, 1, 1], "frame": "pallet"}, "no frame 'pallet'"),
    ],
)
def test_a_bad_zone_is_refused_with_its_cause(zone, words):
    error = refusal(lambda: CollisionChecker(HP20D, parse({"bad": zone}, Zones, ErrorCode.INVALID_CELL, "cell")))
    assert (error.code, words in error.message) == (ErrorCode.INVALID_CELL, True), error


def test_a_zone_follows_its_frame_and_spares_what_it_ignores():
    zone = Box((100, 0, 0), (10, 10, 10), frame="jig")
    frames, tools = {"jig": pose_from_user([945, -100, 1200, 0, 0, 90])}, {"pin": tool_capsules(None, (0, 0, 200))}
    assert CollisionChecker(HP20D, {"nest": zone}, tools=tools, frames=frames).contact(HP20D.home)[:2] == (
        "pin",
        "nest",
    )
    spared = msgspec.structs.replace(zone, ignore=("pin",))
    assert CollisionChecker(HP20D, {"nest": spared}, tools=tools, frames=frames).is_clear(HP20D.home)


@pytest.mark.parametrize("changer", [False, True])
def test_only_a_tool_changer_leaves_other_tools_out(changer):
    tools = {"short": tool_capsules(None, (0, 0, 100)), "long": tool_capsules(None, (0, 0, 400))}
    zones = {"table": Box((945, 0, 500), (200, 200, 1000))}
    checker = CollisionChecker(HP20D, zones, CollisionTable(tool_changer=changer), tools=tools)
    clear = [checker.mounted(names).is_clear(HP20D.home) for names in ([], ["long"], ["short"])]
    assert clear == [False, False, changer]


def test_the_steered_variant_of_a_tracked_robot_carries_the_same_capsules():
    checker, q = CollisionChecker(TRACKED), random_joints(TRACKED, 1)[0]
    steered = checker.on(BasePlacer(TRACKED).steered).capsule_ends([q[0] - 0.5, q[1], 0, 0.5, *q[2:]])
    assert steered == pytest.approx(checker.capsule_ends(q))


@pytest.mark.parametrize("count", [1, 7, 8, 9, 16, 17, 32])
def test_capsules_are_placed_right_whatever_the_number_of_joints(tmp_path, count):
    rng = np.random.default_rng(count)
    text = chain_urdf([random_joint(rng, "prismatic" if index % 5 == 3 else "revolute") for index in range(count)])
    robot = load_text(tmp_path, text)
    capsules = {f"l{index}": () for index in range(count)} | {f"l{count}": (Capsule(ZERO, (100, 0, 0), 10),)}
    checker, judge = CollisionChecker(robot, {}, CollisionTable(capsules)), Judge(text, robot)
    for q in random_joints(robot, 5):
        ends = judge.fk(q)[:3] @ [[0, 0.1], [0, 0], [0, 0], [1, 1]]
        assert checker.capsule_ends(q)[-1] == pytest.approx(ends.T, abs=1e-12)


def test_any_input_is_checked_and_compiles_nothing_more():
    checker = CollisionChecker(HP20D)
    frozen = np.zeros(6)
    frozen.flags.writeable = False
    assert all(map(checker.is_clear, ([0] * 6, np.zeros(6, np.float32), np.zeros(12)[::2], frozen)))
    assert refusal(checker.is_clear, np.full(6, np.nan)).code is ErrorCode.NOT_FINITE
    assert refusal(checker.is_clear, np.zeros(5)).code is ErrorCode.INVALID_REQUEST
    checker.verify(Trajectory.still(HP20D.home), [HP20D.home])
    for kernel in (first_contact, sweep):  # a robot with hulls has kernels of its own
        assert sum("none" in map(str, signature) for signature in kernel.signatures) == 1


def test_ik_swings_the_elbow_clear_of_a_post_and_repeats_itself():
    start, solver = np.radians([0, 10, 0, 60, 0, 70, 0]), IkSolver(IIWA)
    pose = IIWA.fk(np.radians([0, 45, 0, 70, 0, 60, 0]))
    first = solver.solve(pose, start)
    elbow = CollisionChecker(IIWA).capsule_ends(first.q)[2, 1] * 1000
    checker = CollisionChecker(IIWA, {"lamp": Box(tuple(elbow + np.array([40, 0, 70])), (40, 40, 40))})
    found = solve_clear(solver, pose, start, checker)
    assert (checker.is_clear(first.q), checker.is_clear(found.q)) == (False, True)
    assert IIWA.fk(found.q) == pytest.approx(pose, abs=1e-8)
    assert (solve_clear(solver, pose, start, checker).q == found.q).all()
    assert (solve_clear(solver, pose, start, CollisionChecker(IIWA)).q == first.q).all()
    held = solve_clear(IkSolver(IIWA, locked=["q3"]), pose, start, checker)
    assert held.q[2] == start[2]


@pytest.mark.parametrize("keep", [False, True])
def test_ik_changes_configuration_to_get_clear_only_if_it_may(keep):
    start, goal = np.radians([[0, 0, 0, 0, 0, 0], [0, 30, 50, 0, 20, 0]])
    elbow = CollisionChecker(HP20D).capsule_ends(goal)[2, 1] * 1000
    checker = CollisionChecker(HP20D, {"beam": Box(tuple(elbow - np.array([100, 0, 0])), (10, 10, 10))})
    solver = IkSolver(HP20D, configuration="keep" if keep else "any")
    found = solve_clear(solver, HP20D.fk(goal), start, checker)
    names = configuration_names(HP20D, np.array([start, found.q]))
    assert (checker.is_clear(found.q), names[0] == names[1]) == (not keep, keep)
    assert bool(found) is found.success is not keep
