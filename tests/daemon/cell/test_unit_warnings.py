"""Values that are legal, but look like the wrong unit."""

import pytest

from motiond.daemon.cell.doubts import doubts
from motiond.daemon.cell.loading import load_cell, simulated_cell
from motiond.daemon.cell.unit_warnings import unit_warnings
from motiond.daemon.client.process import write_cell
from tests.chains import chain_urdf
from tests.shared import ROOT, SHARED_ROBOTS, needs_shared

DH_ROW = {"d": 0.45, "alpha": -1.5708, "lower": -170, "upper": 170}


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        ({"tools": {"torch": {"pose": [0, 0, 0.15, 0, 0, 0]}}}, [("tools.torch", "metres")]),
        ({"frames": {"jig": {"pose": [1000, 0, 400, 0, 0, 1.57]}}}, [("frames.jig", "radians")]),
        ({"points": {"p": {"pose": [1, 0.2, 0.6, 3.1416, 0, 0]}}}, [("points.p", "metres"), ("points.p", "radians")]),
        ({"zones": {"top": {"shape": "plane", "point": [0, 0, 2.4], "normal": [0, 0, -1]}}}, [("zones.top", "metres")]),
        ({"limits": {"lower": [-3.14] * 6, "upper": [3.14] * 6}}, [("hp20d", "radians")]),
        (
            {"robot": {"dh": {"convention": "standard", "joints": [DH_ROW]}}},
            [("robot.dh", "metres"), ("robot.dh", "radians")],
        ),
        ({"tools": {"torch": {"pose": [0, 0, 150, 0, 1.2, 0]}, "none": {"pose": [0] * 6}}}, []),
    ],
)
def test_a_cells_warnings_name_the_key_and_the_unit(tmp_path, tables, expected):
    write_cell(tmp_path / "cell.toml", tables)
    warnings = unit_warnings(load_cell(tmp_path / "cell.toml"))
    assert [(warning.partition(":")[0], warning.split()[-1]) for warning in warnings] == expected


def test_a_urdf_in_mm_and_degrees_is_doubted(tmp_path):
    (urdf := tmp_path / "arm.urdf").write_text(chain_urdf([("revolute", "0 0 450", "0 0 0", "0 1 0", -170, 170)] * 2))
    assert [warning.split()[-1] for warning in unit_warnings(simulated_cell(str(urdf)))] == ["mm", "degrees"]


def test_the_examples_raise_no_warning():
    for path in ROOT.glob("deploy/**/*.toml"):
        if "[robot]" in path.read_text():
            assert not list(doubts(load_cell(path, validate=False))), path


@needs_shared
@pytest.mark.parametrize("name", ["gp25", "irb2400", "m10ia", "ur5e", "iiwa14", "panda"])
def test_makers_files_raise_no_warning(name):
    assert not list(unit_warnings(simulated_cell(str(SHARED_ROBOTS / f"{name}.urdf"))))
