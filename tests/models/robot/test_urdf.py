import contextlib

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from motiond.models import ErrorCode, MotionError, load_robot
from motiond.models.robot import links, urdf_document
from motiond.models.robot.description import Description
from tests.chains import Judge, joint_xml, load_text, random_chain
from tests.shared import SHARED_ROBOTS, needs_shared

RANGE = '<limit lower="-1" upper="2" velocity="3" effort="0"/>'


def robot_xml(*joints, links="a b", extra=""):
    named = "".join(f'<link name="{name}"/>' for name in links.split())
    return f'<robot name="test">{named}{"".join(joints)}{extra}</robot>'


def one_joint(inside=RANGE, kind="revolute", extra=""):
    return robot_xml(joint_xml("elbow", kind, "a", "b", inside), extra=extra)


def hinge(name, parent, child, inside=""):
    return joint_xml(name, "revolute", parent, child, RANGE + inside)


@pytest.mark.parametrize("kind", ["revolute", "prismatic"])
def test_an_axis_may_have_any_length(tmp_path, kind):
    long, unit = (load_text(tmp_path, one_joint(f'{RANGE}<axis xyz="0 0 {z}"/>', kind)) for z in (2, 1))
    assert (long.fk([0.5]) == unit.fk([0.5])).all()


@pytest.mark.parametrize(
    ("origin", "position"),
    [("", [1, 0, 0]), ('<origin xyz="0 2 0"/>', [1, 2, 0]), (f'<origin rpy="0 0 {np.pi / 2}"/>', [0, 1, 0])],
)
def test_missing_parts_of_an_origin_are_zero_and_a_missing_axis_is_x(tmp_path, origin, position):
    assert load_text(tmp_path, one_joint(RANGE + origin, "prismatic")).fk([1])[:3, 3] == pytest.approx(position)


@pytest.mark.parametrize(
    ("limit", "velocity"),
    [("", 1), ('<limit velocity="3" effort="1"/>', 3), ('<limit lower="0" upper="0" velocity="3"/>', 3)],
)
def test_a_continuous_joint_is_unbounded_and_keeps_its_velocity(tmp_path, limit, velocity):
    robot = load_text(tmp_path, one_joint(limit, "continuous"))
    assert (robot.lower[0], robot.upper[0], *robot.limits[:, 0]) == (-np.inf, np.inf, velocity, 2, 10)


def test_a_slide_gets_its_own_default_limits_and_a_home_within_its_range(tmp_path):
    robot = load_text(tmp_path, one_joint('<limit lower="0.2" upper="0.4" velocity="3"/>', "prismatic"))
    assert robot.limits[:, 0].tolist() == [3, 0.5, 2.5]
    assert robot.home == pytest.approx([0.3])


REFUSED = [
    (one_joint(RANGE + '<axis xyz="0 0 0"/>'), "'elbow'.*axis"),
    (one_joint(RANGE + '<origin xyz="0 nan 0"/>'), "'elbow'.*origin"),
    (one_joint(RANGE + '<origin rpy="1e308 0 0"/>'), "'elbow'.*origin is turned"),
    (one_joint(RANGE + '<origin xyz="0,5 0 0"/>'), "'elbow'.*0,5.*3 numbers"),
    (one_joint(RANGE + '<origin xyz="0 0 ${height}"/>'), "'elbow'.*height.*xacro"),
    (one_joint(extra="<xacro:include filename='arm.xacro'/>"), "declare xmlns:xacro"),
    *(
        (one_joint(f'<limit lower="-1" upper="1" {name}="{value}"/>'), f"'elbow'.*{name} limit is {value}")
        for name in ("velocity", "acceleration", "jerk")
        for value in ("0", "-1", "nan")
        if (name, value) != ("velocity", "0")
    ),
    (one_joint('<limit lower="0" upper="0" velocity="1"/>'), "'elbow'.*equal"),
    (one_joint('<limit lower="1" upper="-1" velocity="1"/>'), "'elbow'.*above its upper"),
    (one_joint('<limit lower="nan" upper="1" velocity="1"/>'), "'elbow'.*range"),
    (one_joint('<limit velocity="1"/>'), "'elbow' has no range"),
    (one_joint(kind="floating"), "'elbow'.*'floating'"),
    (one_joint(kind="fixed"), "0 moving joints"),
    (one_joint(RANGE + '<mimic joint="ghost"/>'), "'elbow' mimics 'ghost'"),
    (one_joint(extra='<link name="stray"/>'), "2 root links, 'a', 'stray'"),
    (one_joint(extra='<link name="a"/>'), "two <link>.*'a'"),
    (robot_xml(hinge("one", "a", "c")), "'one' has the child 'c'"),
    (robot_xml(hinge("one", "a", "b"), hinge("two", "b", "a")), "loop.*'one', 'two'"),
    (robot_xml(hinge("one", "a", "b"), hinge("two", "b", "c"), hinge("back", "c", "b"), links="a b c"), "'back'.*loop"),
    (robot_xml(hinge("one", "a", "b"), hinge("two", "a", "c"), links="a b c"), "name the tip.*'b', 'c'"),
    (
        robot_xml(
            hinge("lead", "a", "b", '<mimic joint="follow"/>'),
            hinge("follow", "b", "tool0", '<mimic joint="lead" multiplier="-1" offset="0.1"/>'),
            links="a b tool0",
        ),
        "'lead' mimics 'follow', which mimics 'lead', which closes a loop",
    ),
    ('<!DOCTYPE robot [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><robot name="&b;"/>', "DOCTYPE"),
    ("<sdf/>", "<sdf>"),
    ("<robot>" + "<a>" * 100_000 + "</a>" * 100_000 + "</robot>", "no <link>"),
    ("", "not readable as XML"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_faulty_file_is_refused_with_the_element_named(tmp_path, text, message):
    with pytest.raises(MotionError, match=f"robot.urdf: .*{message}") as refusal:
        load_text(tmp_path, text)
    assert refusal.value.code == ErrorCode.INVALID_MODEL


def test_an_oversized_file_is_refused(tmp_path):
    with pytest.raises(MotionError) as refusal:
        load_text(tmp_path, one_joint(extra=" " * urdf_document.MAX_BYTES))
    assert refusal.value.code == ErrorCode.TOO_LARGE


def test_what_lies_off_the_chain_does_not_matter(tmp_path):
    extra = (
        '<link name="tool0"><visual><geometry><mesh filename="package://gone/a.stl"/></geometry></visual></link>'
        '<link name="finger"/><link name="wheel"/><gazebo><sensor:camera name="undeclared prefix"/></gazebo>'
        '<transmission name="gear"><joint name="elbow"/></transmission>'
        + joint_xml("flange", "fixed", "b", "tool0", '<axis xyz="0 0 0"/>')
        + hinge("grip", "tool0", "finger", '<mimic joint="elbow"/>')
        + joint_xml("roll", "planar", "a", "wheel", '<limit velocity="0"/>')
    )
    robot = load_text(tmp_path, '\n<?xml version="1.0"?>' + one_joint(extra=extra))
    assert (robot.joint_names, robot.description.tip) == (["elbow"], "tool0")


def test_the_base_may_be_a_fixed_frame_beside_the_chain(tmp_path):
    frame = joint_xml("table", "fixed", "l0", "desk", '<origin xyz="1 2 3" rpy="0.1 0.2 0.3"/>')
    text = random_chain(np.random.default_rng(0), 4).replace("</robot>", f'<link name="desk"/>{frame}</robot>')
    robot = load_text(tmp_path, text, base="desk")
    q = np.full(robot.dof, 0.2)
    np.testing.assert_allclose(robot.fk(q), Judge(text, robot).fk(q), rtol=0, atol=1e-14)


def test_a_wrong_base_or_tip_is_named(tmp_path):
    with pytest.raises(MotionError, match="unknown tip link 'tool'; did you mean 'tool0'"):
        load_robot("hp20d", tip="tool")
    with pytest.raises(MotionError, match="backwards through joint 'T'"):
        load_robot("hp20d", base="tool0", tip="base_link")


def test_a_damaged_file_loads_or_is_refused_but_never_crashes(tmp_path):
    rng = np.random.default_rng(0)
    pieces, loaded = random_chain(rng, 4).split('"'), 0
    for _ in range(300):
        damaged = list(pieces)
        damaged[rng.integers(len(pieces))] = rng.choice([*pieces, "", "1e999", "1e308 1e308 1e308", "-0"])
        with contextlib.suppress(MotionError):
            robot = load_text(tmp_path, '"'.join(damaged))
            assert np.isfinite(robot.fk(robot.home)).all()
            loaded += 1
    assert 0 < loaded < 300


@needs_shared
def test_makers_files_load_with_the_expected_tip_or_list_candidates():
    assert load_robot(SHARED_ROBOTS / "panda.urdf").description.tip == "panda_link8"
    assert load_robot(SHARED_ROBOTS / "ur5e.urdf").description.tip == "tool0"
    with pytest.raises(MotionError, match="candidates are 'arm_left_tool_link', 'arm_right_tool_link'"):
        load_robot(SHARED_ROBOTS / "tiago_pro.urdf")


INERTIAL = (
    '<inertial><origin xyz="0 0 0.1"/><mass value="2"/>'
    '<inertia ixx="1" ixy="2" ixz="3" iyy="4" iyz="5" izz="6"/></inertial>'
)


def collision(shape, origin=""):
    return f"<collision>{origin}<geometry>{shape}</geometry></collision>"


def described(tmp_path, inside, limit=RANGE):
    text = one_joint(limit).replace('<link name="b"/>', f'<link name="b">{inside}</link>')
    return load_text(tmp_path, text).description


def test_inertials_efforts_and_collision_shapes_are_read_and_replay_keeps_the_shapes(tmp_path):
    shapes = (
        collision('<box size="1 2 3"/>', '<origin rpy="0 1 0"/>')
        + collision('<cylinder radius="0.1" length="0.5"/>')
        + collision('<sphere radius="0.2"/>')
        + collision('<mesh filename="package://gone/b.stl" scale="2 2 2"/>')
    )
    description = described(tmp_path, INERTIAL + shapes, RANGE.replace('effort="0"', 'effort="150"'))
    assert description.joints[0].effort == 150
    assert description.links[1] == links.Link(
        "b",
        links.Inertial(2, (1, 2, 3, 4, 5, 6), links.Origin(xyz=(0, 0, 0.1))),
        (
            links.Collision(links.BoxGeometry((1, 2, 3)), links.Origin(rpy=(0, 1, 0))),
            links.Collision(links.CylinderGeometry(0.1, 0.5)),
            links.Collision(links.SphereGeometry(0.2)),
            links.Collision(links.MeshGeometry("package://gone/b.stl", (2, 2, 2))),
        ),
    )
    assert msgspec.json.decode(msgspec.json.encode(description), type=Description) == description
    assert description.for_replay() == replace(description, source=None)


@pytest.mark.parametrize(
    "inside",
    [
        "<inertial/>",
        INERTIAL.replace('value="2"', 'value="${mass}"'),
        "<collision/>",
        collision('<capsule radius="1" length="1"/>'),
        collision('<sphere radius="nan"/>'),
        collision("<mesh/>"),
        collision('<box size="1 1 1"/>', '<origin xyz="1"/>'),
    ],
)
def test_a_faulty_inertial_shape_or_effort_refuses_nothing_and_the_link_says_what_is_missing(tmp_path, inside):
    description = described(tmp_path, inside, RANGE.replace('effort="0"', 'effort="strong"'))
    link = description.links[1]
    assert (description.joints[0].effort, link.inertial, link.collisions, len(link.unreadable)) == (None, None, (), 1)


def test_links_fixed_to_the_chain_and_those_that_hang_from_it_are_described(tmp_path):
    text = robot_xml(
        joint_xml("stand", "fixed", "world", "a", '<origin xyz="0 0 1"/>'),
        joint_xml("post", "fixed", "world", "fence", '<origin xyz="bad"/>'),
        hinge("elbow", "a", "b"),
        joint_xml("mount", "fixed", "b", "gripper", '<origin xyz="2 0 0"/>'),
        hinge("grip", "gripper", "finger"),
        links="world fence a b gripper finger",
    )
    found = load_text(tmp_path, text, base="a", tip="b").description.links
    assert {link.name: link.mount for link in found} == {
        "a": None,
        "b": None,
        "world": links.Mount("a", links.Origin((0, 0, 1)), backwards=True),
        "gripper": links.Mount("b", links.Origin((2, 0, 0))),
        "fence": links.Mount("world"),
        "finger": links.Mount("gripper", travel=links.Travel("grip", False, (1, 0, 0), -1, 2)),
    }
    assert [link.name for link in found if link.unreadable] == ["fence"]


@pytest.mark.parametrize("name", ["gone.srdf", "x" * 300], ids=["missing", "too long"])
def test_an_srdf_that_is_no_file_is_refused(tmp_path, name):
    with pytest.raises(MotionError, match="there is no such file"):
        load_robot("hp20d", srdf=tmp_path / name)
