"""Storing a taught point in the cell file."""

import tomllib

import pytest

from motiond.daemon.cell.editing import edit_cell_file, with_entry
from motiond.daemon.cell.teaching import Position, Teach, with_point
from motiond.models import MotionError

HERE = Position([0.5] * 6, [9.0, 8.0, 7.0, 90.0, 0.0, 0.0])


def teach(path, name, **keys):
    edit_cell_file(path, lambda text: with_point(text, path, Teach(name, **keys), HERE))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "points",
    [
        '[points.old]  # by the door\npose = [1, 2, 3, 4, 5, 6]  # measured twice\nframe = "f"  # tilted\n',
        '[points]  # by the door\n# measured twice\nold = { pose = [1, 2, 3, 4, 5, 6], frame = "f" }  # tilted\n',
        'points = { old = { pose = [1, 2, 3, 4, 5, 6], frame = "f" } }  # by the door, measured twice, tilted\n',
    ],
)
def test_teaching_loses_no_comment_and_no_point(tmp_path, points, newline):
    path, text = tmp_path / "cell.toml", f'# Line 4\n{points}[robot]\nmodel = "hp20d"\n[driver]\nkind = "sim" # for now'
    path.write_text(text + "\n[frames.f]\npose = [0, 0, 5, 0, 0, 0]", newline=newline)
    path.chmod(0o640)
    teach(path, 'a "new".one')
    with pytest.raises(MotionError, match="--replace"):
        teach(path, "old")
    teach(path, "old", replace=True)
    after = path.read_bytes().decode()
    new = {"pose": HERE.pose, "joints": HERE.joints}
    in_frame = new | {"pose": [9, 8, 2, 90, 0, 0], "frame": "f"}
    assert tomllib.loads(after)["points"] == {"old": in_frame, 'a "new".one': new}
    for kept in ("Line 4", "by the door", "measured twice", "tilted", "for now", "old was {pose = [1, 2, 3"):
        assert kept in after
    assert after.count("\n") == after.count(newline)
    assert path.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    "frames",
    [
        "[frames.f]  # one\norigin = [\n  1,  # two\n  2, 3]  # three\nnumber = 4  # four\n[frames.g]\nnumber = 5\n",
        "# one two\nframes.f.origin = [1, 2, 3]  # three\nframes.f.number = 4  # four\nframes.g.number = 5\n",
        "[frames]  # one two three\nf = { origin = [1, 2, 3], number = 4 }  # four\ng = { number = 5 }\n",
    ],
)
def test_a_key_that_is_taken_out_leaves_its_comments_and_its_value(tmp_path, frames):
    after = with_entry(frames, tmp_path, "frames", "f", {"pose": [7], "origin": None})
    assert tomllib.loads(after)["frames"] == {"f": {"pose": [7], "number": 4}, "g": {"number": 5}}
    assert all(kept in after for kept in ("one", "two", "three", "four", "f was {origin = [1, 2, 3]}"))
