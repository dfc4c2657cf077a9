"""What a log's first record keeps of the robot."""

import msgspec

from motiond.daemon.cell.loading import simulated_cell
from motiond.daemon.runlog.header import cell_record, logged_cell
from motiond.daemon.runlog.records import CellRecord
from motiond.models import Tracks
from tests.chains import joint_xml


def test_the_header_keeps_shapes_and_efforts(tmp_path):
    shape = '<collision><geometry><sphere radius="0.1"/></geometry></collision>'
    joint = joint_xml("elbow", "continuous", "a", "b", '<limit velocity="1" effort="150"/>')
    (tmp_path / "arm.urdf").write_text(f'<robot><link name="a"/><link name="b">{shape}</link>{joint}</robot>')
    cell = simulated_cell(str(tmp_path / "arm.urdf"))
    logged = msgspec.to_builtins(cell_record(cell).robot)
    assert logged_cell(cell_record(cell)).collisions.scene.capsules[0].padding == 0.1
    assert set(logged) == {"name", "base", "joints", "links"} and logged["joints"][0]["effort"] == 150


def test_a_header_that_states_no_tracks_means_the_default_ones_for_a_robot_with_base_joints():
    record = msgspec.to_builtins(cell_record(simulated_cell("tracked10")))
    record["robot"]["tracks"] = None
    assert logged_cell(msgspec.convert(record, CellRecord)).robot.tracks == Tracks()
