"""Torques against Pinocchio and MuJoCo, joules against sums by hand, and what a robot says of its inertials."""

import msgspec
import numpy as np
import pytest

from motiond.models import ErrorCode, MotionError, Payload, Robot, Trajectory, estimate_inertials, load_robot
from motiond.models.robot.description import Description
from motiond.models.robot.dynamics.loaded import LoadedRobot, Loads
from motiond.models.robot.dynamics.newton_euler import fill_torques
from motiond.models.robot.loading import BUILT_IN, model_path
from motiond.models.shapes import Capsule, CollisionTable
from motiond.planners import plan_move
from motiond.planners.polynomials.piecewise import stretched
from tests.chains import chain_urdf, joint_xml, load_text, random_chain, random_joints
from tests.coupled import random_coupled, with_mimics
from tests.dynamics import MujocoJudge, TorqueJudge, inertial_xml, with_inertials, with_random_inertials
from tests.robots import robot_and_judge, robots
from tests.shared import SHARED_ROBOTS, needs_shared

LOAD = Payload(5.0, (0.02, -0.03, 0.05), [[0.03, 0.002, 0], [0.002, 0.04, 0], [0, 0, 0.05]])
JUDGES = TorqueJudge, MujocoJudge
THREE = chain_urdf([("revolute", (0.3, 0, 0), (0, 0, 0), (0, 1, 0), -2, 2)] * 3)


def states(robot, count=11):
    return random_joints(robot, count), *np.random.default_rng(1).uniform(-3, 3, (2, count, robot.dof))


def assert_judges_agree(text, robot):
    for payload in (None, LOAD):
        found = robot.torques(*states(robot), payload)
        by_pinocchio, by_mujoco = (judge(text, robot, payload).torques(*states(robot)) for judge in JUDGES)
        np.testing.assert_allclose(found, by_pinocchio, rtol=1e-13, atol=1e-9)
        np.testing.assert_allclose(found, by_mujoco, rtol=1e-13, atol=1e-9)


def pendulum(folder):
    """2 kg, 0.5 m from a level axis; a positive angle lowers it. Its k is 0.1 * 1 / 1."""
    text = chain_urdf([("revolute", (0, 0, 0), (0, 0, 0), (0, 1, 0), -3, 3)])
    return load_text(folder, with_inertials(text, lambda _: inertial_xml(2, (0.5, 0, 0))))


@pytest.mark.parametrize("name", robots(*BUILT_IN, "ur5e", "tiago_pro"))
def test_torques_equal_pinocchio_s_and_mujoco_s(name):
    path = model_path(name) if name in BUILT_IN else SHARED_ROBOTS / f"{name}.urdf"
    assert_judges_agree(path.read_text(), robot_and_judge(name)[0])


def test_torques_of_random_chains_with_slides_and_mimic_joints_equal_pinocchio_s_and_mujoco_s(tmp_path):
    for seed in range(10):
        rng, tip = np.random.default_rng(seed), random_coupled(tmp_path, seed)[0].description.tip
        coupled = with_random_inertials((tmp_path / "robot.urdf").read_text(), rng)
        assert_judges_agree(coupled, load_text(tmp_path, coupled, tip=tip))
        plain = with_random_inertials(random_chain(rng, 7), rng)
        assert_judges_agree(plain, load_text(tmp_path, plain))


@pytest.mark.parametrize("leader", ["revolute", "continuous"])
def test_links_beside_the_chain_count(tmp_path, leader):
    inside = (
        '<origin xyz="0.1 0.2 0" rpy="1 0 2"/><axis xyz="0 1 1"/><limit lower="-1" upper="1" effort="1" velocity="1"/>'
    )
    beside = [("barrel", "revolute", "l1"), ("rod", "prismatic", "barrel_link"), ("eye", "fixed", "rod_link")]
    beside += [("crank", "revolute", "l0"), ("box", "fixed", "l2"), ("finger", "prismatic", "l3")]
    parts = (
        f'<link name="{name}_link"/>{joint_xml(name, kind, on, f"{name}_link", inside)}' for name, kind, on in beside
    )
    text = THREE.replace("revolute", leader, 1).replace("</robot>", "".join(parts) + "</robot>")
    text = with_mimics(text, barrel=("j2", -0.4, 0.1), rod=("j2", 0.1, 0), crank=("j1", 2, 0.3))
    text = with_random_inertials(text, np.random.default_rng(0))
    assert_judges_agree(text, load_text(tmp_path, text, tip="l3"))


def test_gravity_is_down_the_root_link_whichever_link_is_the_base(tmp_path):
    wall = joint_xml("wall", "fixed", "world", "l0", '<origin rpy="0.3 1.5 0"/>')
    frame = joint_xml("frame", "fixed", "l0", "base", '<origin rpy="2 0 1"/>')
    text = THREE.replace("</robot>", f'<link name="world"/><link name="base"/>{wall}{frame}</robot>')
    text = with_random_inertials(text, np.random.default_rng(0))
    for base in ("world", "l0", "base"):
        assert_judges_agree(text, load_text(tmp_path, text, base=base, tip="l3"))


def test_gravity_rotors_and_friction_by_hand(tmp_path):
    robot = pendulum(tmp_path)
    assert robot.torques([0], 0, 0) == pytest.approx([-9.81])
    assert robot.with_dynamics(gravity=(0, 0, 9.81)).torques([0], 0, 0) == pytest.approx([9.81])
    geared = robot.with_dynamics(gravity=(0, 9.81, 0), rotor_inertia=1.5, coulomb_friction=3, viscous_friction=10)
    torques = geared.torques([[0]] * 3, [[0], [2], [-2]], [[4], [0], [0]])
    assert torques[:, 0] == pytest.approx([(0.5 + 1.5) * 4, 23, -23])


def test_a_payload_counts_from_the_tool_s_centre_point():
    robot, tool = load_robot("hp20d"), np.array([[0, 0, 1, 0.1], [0, 1, 0, 0], [-1, 0, 0, 0.2], [0, 0, 0, 1.0]])
    at_flange = robot.torques(*states(robot), LOAD.moved(tool))
    assert robot.with_tool(tool).torques(*states(robot), LOAD) == pytest.approx(at_flange)
    both = Payload(1, (0, 0, 0.4)) + Payload(3)
    assert (both.mass, both.center[2], both.inertia[0, 0]) == pytest.approx((4, 0.1, 0.12))


def test_joules_at_other_durations_are_those_of_the_slowed_move():
    robot = load_robot("iiwa").with_dynamics(rotor_inertia=0.2, coulomb_friction=3, viscous_friction=5)
    move = plan_move(robot, random_joints(robot, 2))
    durations = move.duration * np.array([1, 1.4, 3])
    expected = [robot.energy(stretched(move, duration), LOAD) for duration in durations]
    assert robot.loaded(LOAD).joules_in(move, durations) == pytest.approx(expected, rel=1e-3)


def test_joules_by_hand(tmp_path):
    robot = pendulum(tmp_path)
    assert robot.energy(Trajectory.still([0], 2)) == pytest.approx(0.1 * 9.81**2 * 2)
    assert robot.energy(Trajectory.still([0])) == 0
    up, down = (Trajectory([0, 1], [[[start, end - start]]], [end]) for start, end in ((1, 0), (0, 1)))
    lossless, height = robot.with_dynamics(k=0), 9.81 * np.sin(1)
    assert (lossless.energy(up), lossless.energy(down)) == pytest.approx((height, 0))
    assert lossless.with_dynamics(regeneration=0.6).energy(down) == pytest.approx(-0.6 * height)


def test_joules_and_peaks_of_planned_moves_equal_those_of_dense_samples():
    robot = load_robot("iiwa")
    k = 0.1 * robot.limits[0] / [176, 176, 110, 110, 110, 40, 40]
    for seed in range(6):
        move = plan_move(robot, random_joints(robot, 2 + seed % 2, seed) / (1 + 20 * (seed > 3)))
        times = np.linspace(0, move.duration, 5000)
        q, qd, qdd, _ = move.sample(times)
        torques = robot.torques(q, qd, qdd, LOAD)
        power = ((torques * qd).clip(0) + k * torques**2).sum(axis=1)
        joules, peaks = robot.loaded(LOAD).demand(move)
        assert joules == pytest.approx(np.trapezoid(power, times), rel=5e-4)
        assert peaks == pytest.approx(np.abs(torques).max(axis=0), rel=2e-3, abs=0.01)
        loads = Loads.constant(robot.loaded(LOAD))
        halves = loads.demand(move, until=0.2), loads.demand(move, begin=0.2)
        assert sum(half.joules for half in halves) == pytest.approx(joules, rel=5e-4)


@pytest.mark.parametrize(
    ("inertial_of", "cause"),
    [
        (lambda _: "", "its moving links have no mass"),
        (lambda _: inertial_xml(0.001, moments=[1e-6] * 3), "its moving links have no mass"),
        (lambda _: inertial_xml(2, moments=[0.01] * 3), "3 of its links have the same placeholder inertial of 2 kg"),
        (lambda name: "<visual/>" if name == "l2" else inertial_xml(name[1]), "link 'l2' has no mass"),
        (lambda name: inertial_xml(-1 if name == "l2" else 1), "link 'l2' has a mass of -1 kg"),
        (lambda _: inertial_xml(0.1, moments=[1] * 3), "too much for its 0.1 kg"),
        (lambda _: inertial_xml(1, (150, 0, 0)), "150 m away"),
        (lambda _: inertial_xml(1, moments=[0.1, -0.1, 0.1]), "negative moment"),
        (lambda _: inertial_xml("heavy"), "cannot be read"),
    ],
)
def test_placeholder_inertials_are_refused_with_the_cause_and_the_remedy(tmp_path, inertial_of, cause):
    robot = load_text(tmp_path, with_inertials(THREE, inertial_of))
    assert robot.dynamics.source == "unknown" and cause in robot.dynamics.reason
    for call in (lambda: robot.torques(robot.home, 0, 0), lambda: robot.energy(Trajectory.still(robot.home, 1))):
        with pytest.raises(MotionError, match=f"{cause}.*`mass` under .dynamics") as refusal:
            call()
        assert refusal.value.code == ErrorCode.UNSUPPORTED


def test_equal_rods_are_no_placeholders_but_equal_efforts_are(tmp_path):
    dynamics = load_text(
        tmp_path, with_inertials(THREE, lambda _: inertial_xml(2, (0.15, 0, 0), (0, 0.015, 0.015)))
    ).dynamics
    assert dynamics.source == "description" and dynamics.top_torques is None
    assert dynamics.estimates == [f"the motors' loss k is estimated, since {dynamics.efforts_problem}"]
    assert (dynamics.k > 0).all() and np.isfinite(dynamics.k).all()


@needs_shared
def test_what_the_makers_files_hold():
    found = {name: robot_and_judge(name)[0].dynamics for name in ("ur5e", "tiago_pro", "gp25", "panda", "irb2400")}
    assert [each.source for each in found.values()] == ["description"] * 2 + ["unknown"] * 3
    assert [each.top_torques is None for each in found.values()] == [False] * 4 + [True]
    assert not found["ur5e"].estimates


def test_an_estimate_spreads_the_mass_through_the_shapes_and_says_so(tmp_path):
    box = '<collision><origin xyz="0.15 0 0"/><geometry><box size="0.3 0.1 {}"/></geometry></collision>'
    shapes = {"l0": box.format(0.3), "l1": box.format(0.1) * 2, "l2": box.format(0.1), "l3": box.format(0.1)}
    robot = estimate_inertials(load_text(tmp_path, with_inertials(THREE, shapes.get)), 60)
    inertials = [link.inertial for link in robot.description.links]
    assert [each.mass for each in inertials] == pytest.approx([30, 10, 10, 10])  # what overlaps counts once
    assert inertials[3].inertia == pytest.approx(np.array([0.02, 0, 0, 0.1, 0, 0.1]) * 10 / 12, rel=0.01, abs=1e-9)
    assert robot.torques([0, 0, 0], 0, 0) == pytest.approx(-98.1 * np.array([1.35, 0.6, 0.15]))
    logged = Robot(msgspec.json.decode(msgspec.json.encode(robot.description.for_replay()), type=Description))
    assert logged.dynamics.source == "estimated" and "shapes and a total mass of 60 kg" in logged.dynamics.reason


def test_an_estimate_needs_shapes_and_takes_capsules_for_them(tmp_path):
    robot = load_text(tmp_path, THREE)
    with pytest.raises(MotionError, match=r"none on l1, l2, l3.*collision.capsules"):
        estimate_inertials(robot, 30)
    table = CollisionTable({name: (Capsule((0, 0, 0), (300, 0, 0), 50),) for name in ("l1", "l2", "l3")})
    assert estimate_inertials(robot, 30, table).torques([0, 0, 0], 0, 0)[2] == pytest.approx(-98.1 * 0.15)


def test_real_inertials_are_kept_if_they_agree_with_the_mass_and_else_scaled(tmp_path):
    robot = pendulum(tmp_path)  # of 4 kg with its base
    assert estimate_inertials(robot, 4.4) is robot
    heavier = estimate_inertials(robot, 8)
    assert heavier.dynamics.source == "estimated" and heavier.torques([0], 0, 0) == pytest.approx([-19.62])


@pytest.mark.parametrize(("name", "mass"), [("hp20d", 270), ("iiwa", 24), ("tracked10", 40)])
def test_the_built_in_robots_inertials_are_the_estimate_from_their_capsules(name, mass):
    robot = load_robot(name)
    assert robot.dynamics.source == "estimated" and f"{mass} kg" in robot.dynamics.reason
    expected = estimate_inertials(robot, mass).torques(*states(robot))
    assert robot.torques(*states(robot)) == pytest.approx(expected, abs=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda robot: Payload(-1), "mass is -1"),
        (lambda robot: Payload(1, (0, 0, 50)), "in metres"),
        (lambda robot: Payload(1, inertia=[1, -1, 1]), "none below 0"),
        (lambda robot: LOAD.moved(np.eye(3)), "pass a 4x4 matrix"),
        (lambda robot: LOAD.moved(2 * np.eye(4)), "pass a 4x4 matrix"),
        (lambda robot: robot.torques(robot.home, [0, 0], 0), "qd of shape"),
        (lambda robot: robot.torques(robot.home, 0, [0, np.nan, 0, 0, 0, 0]), r"qdd\[1\] is nan"),
        (lambda robot: robot.torques(robot.home, 1e200, 0), "overflow"),
        (lambda robot: robot.torques(robot.home, 0, 0, 5), "pass Payload"),
        (lambda robot: robot.energy(robot.home), "pass a Trajectory"),
        (lambda robot: robot.energy(Trajectory.still([0], 1)), "has 1 joints"),
        (lambda robot: robot.with_dynamics(gravity=(0, 0, -9810)), "in m/s²"),
        (lambda robot: robot.with_dynamics(k=[1, 2]), "give 1 or 6"),
        (lambda robot: robot.with_dynamics(regeneration=60), "from 0 to 1"),
    ],
)
def test_bad_input_is_refused_by_name(call, words):
    with pytest.raises(MotionError, match=words):
        call(load_robot("hp20d"))


def test_the_layout_of_the_states_compiles_no_second_torque_kernel():
    robot = load_robot("iiwa")
    loaded, q = LoadedRobot(robot.dynamics), robot.home + np.linspace(0, 0.5, 4)[:, None]
    torques, signatures = loaded.torques(q, q, q), list(fill_torques.signatures)
    for states in (np.asfortranarray(q), np.repeat(q, 2, axis=1)[:, ::2], np.broadcast_to(q, q.shape)):
        assert np.array_equal(loaded.torques(states, states, states), torques)
    assert fill_torques.signatures == signatures
