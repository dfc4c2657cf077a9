"""A frame whose points were taught with different tools, in a running daemon."""

import pytest

from motiond.daemon.cell.editing import edit_cell_file
from motiond.daemon.cell.teaching import Position, Teach, with_point
from motiond.daemon.client.process import write_cell
from motiond.models import MotionError
from tests.daemon.harness import BRISK, motiond

TOOLS = {"pin": {"pose": [0, 0, 150, 0, 0, 0]}}
FRAMES = {"tray": {"origin": "o", "x_axis": "x", "xy_plane": "y"}}


def points(*tools):
    places = {"o": [900, 0, 400], "x": [1200, 0, 400], "y": [900, 300, 400]}
    return {
        name: {"pose": [*place, 180, 0, 0]} | ({"tool": tool} if tool else {})
        for (name, place), tool in zip(places.items(), tools, strict=True)
    }


def teach_y(path, height, tool):
    position = Position([0.0] * 6, [900, 300, height, 180, 0, 0])
    edit_cell_file(path, lambda text: with_point(text, path, Teach("y", tool, replace=True), position))


def test_the_daemon_starts_and_the_frame_is_mended_one_point_at_a_time(start, tmp_path):
    (tmp_path / "1.json").write_text('{"moves": [{"jog": {"x": 0.1}, "along": "frame", "frame": "tray"}]}')
    programs = {"1": str(tmp_path / "1.json")}
    daemon = start(limits=BRISK, tools=TOOLS, frames=FRAMES, points=points("pin", None, None), programs=programs)
    assert "'o' with 'pin', 'x' with no tool" in daemon.status()["refused_frames"]["tray"]
    assert "a frame is refused" in daemon.child.output.read_text()
    assert "frame 'tray' is refused" in daemon.run(program=1)["error"]["message"]
    assert "frame 'tray' is refused" in motiond("teach", "slot", "--frame", "tray", "--config", daemon.config).stderr

    taught = motiond("teach", "x", "--replace", "--tool", "pin", "--config", daemon.config)
    assert taught.returncode == 0 and "'x' with 'pin', 'y' with no tool" in taught.stderr
    teach_y(daemon.config, 550, "pin")
    assert daemon.post("/reload").keys() == {"frames", "points", "programs"}
    assert daemon.run(program=1)["outcome"] == "done"


def test_teaching_never_spoils_a_frame_that_a_zone_is_placed_in(tmp_path):
    path, tools = tmp_path / "cell.toml", TOOLS | {"pen": TOOLS["pin"]}
    tables = {"robot": {"model": "hp20d"}, "tools": tools, "frames": FRAMES, "points": points("pin", "pin", "pin")}
    post = {"shape": "box", "center": [0, 0, -300], "size": [9, 9, 9], "frame": "tray"}
    write_cell(path, tables | {"zones": {"post": post}})
    before = path.read_text()
    with pytest.raises(MotionError, match="zone 'post' is placed in it"):
        teach_y(path, 550, "pen")
    assert path.read_text() == before
