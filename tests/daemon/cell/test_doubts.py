"""Defaults that a cell probably did not mean to take."""

import pytest

from motiond.daemon.cell.doubts import doubts
from motiond.daemon.cell.loading import load_cell, simulated_cell
from motiond.daemon.client.process import write_cell
from motiond.models.robot.loading import model_path

FLOOR = {"floor": {"shape": "plane", "point": [0, 0, 0], "normal": [0, 0, 1]}}
BASE = """<link name="base"/><joint name="to_base" type="fixed">
<parent link="base_link"/><child link="base"/><origin rpy="0 0 {}"/></joint></robot>"""


@pytest.mark.parametrize(("zones", "doubted"), [(FLOOR, ["tools.bare"]), ({}, [])])
def test_a_tool_without_a_shape_is_doubted_where_there_are_zones(tmp_path, zones, doubted):
    pose = {"pose": [0, 0, 150, 0, 0, 0]}
    write_cell(tmp_path / "cell.toml", {"tools": {"bare": pose, "left_out": pose | {"capsules": []}}, "zones": zones})
    assert [doubt.partition(":")[0] for doubt in doubts(load_cell(tmp_path / "cell.toml"))] == doubted


@pytest.mark.parametrize(("turn", "base", "count"), [(3.1416, None, 1), (3.1416, "base_link", 0), (0, None, 0)])
def test_the_root_link_is_doubted_as_the_default_base_where_the_makers_lies_elsewhere(tmp_path, turn, base, count):
    (urdf := tmp_path / "arm.urdf").write_text(model_path("hp20d").read_text().replace("</robot>", BASE.format(turn)))
    write_cell(tmp_path / "cell.toml", {"robot": {"model": "arm.urdf"} | ({"base": base} if base else {})})
    assert ["give --base base," in each for each in doubts(simulated_cell(str(urdf), base))] == [True] * count
    assert ['give base = "base" ' in each for each in doubts(load_cell(tmp_path / "cell.toml"))] == [True] * count
