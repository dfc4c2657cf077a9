import numpy as np
import pytest

from motiond.models import ErrorCode, MotionError, Robot, load_robot
from motiond.models.dh_table import DhTable, describe_dh
from motiond.models.schema import parse
from motiond.models.units import pose_to_user
from tests.chains import random_joints

RANGE = {"lower": -170, "upper": 170}


def dh_robot(**table):
    return Robot(describe_dh(parse(table, DhTable, ErrorCode.INVALID_CELL, "cell.toml")))


@pytest.mark.parametrize(
    ("convention", "alphas"), [("modified", [0, *[-90, 90] * 3]), ("standard", [*[-90, 90] * 3, 0])]
)
def test_both_conventions_give_the_built_in_iiwa(convention, alphas):
    rows = [{"alpha": alpha, "d": d, **RANGE} for alpha, d in zip(alphas, [340, 0, 400, 0, 400, 0, 126], strict=True)]
    robot, iiwa = dh_robot(convention=convention, joints=rows), load_robot("iiwa")
    joints = random_joints(iiwa, 20)
    np.testing.assert_allclose(robot.fk(joints), iiwa.fk(joints), rtol=0, atol=1e-14)


def test_offsets_slides_reversed_joints_and_the_flange_use_mm_and_degrees():
    rows = [
        {"name": "swing", "kind": "continuous", "a": 300, "theta": 30, "velocity": 90},
        {"kind": "prismatic", "d": 500, "reverse": True, "lower": 0, "upper": 200, "velocity": 400},
    ]
    robot = dh_robot(convention="standard", joints=rows, flange=[10, 0, 0, 180, 0, 0])
    assert pose_to_user(robot.fk([np.radians(60), 0.15])) == pytest.approx([0, 310, 350, 180, 0, 90])
    assert (robot.joint_names, robot.upper.tolist()) == (["swing", "j2"], [np.inf, 0.2])
    assert robot.limits[0] == pytest.approx([np.pi / 2, 0.4])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"joints": [RANGE]}, "convention"),
        ({"convention": "standard", "joints": [{"a": 1}]}, r"joints\[0\].*lower and upper"),
        ({"convention": "standard", "joints": [{"alfa": 1, **RANGE}]}, "did you mean 'alpha'"),
        ({"convention": "standard", "joints": [{"d": float("nan"), **RANGE}]}, r"joints\[0\].d"),
        ({"convention": "standard", "joints": [{"lower": 1, "upper": 0}]}, "'j1'.*above its upper"),
        ({"convention": "standard", "joints": [{"name": "a", **RANGE}] * 2}, "2 joints are named 'a'"),
    ],
)
def test_a_faulty_table_is_refused_by_name(table, message):
    with pytest.raises(MotionError, match=message):
        dh_robot(**table)
