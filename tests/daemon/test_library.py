"""Frames, points and programs in the cell file, teaching, and the output bits on a fake clock."""

import tomllib
from contextlib import closing

import numpy as np
import pytest
import tomli_w

from motiond.daemon.job import Job, parse_job
from motiond.daemon.outputs import Outputs
from motiond.daemon.programs import check_programs
from motiond.daemon.teaching import store_point
from motiond.daemon.work_tables import PointTable
from motiond.models import MotionError
from motiond.models.trajectory import Event
from tests.daemon.cell_work import A, Bench, down, line

TABLES = {
    "frames": {"tray": {"origin": "corner", "x_axis": [1000, 300, 400], "xy_plane": [700, 77, 400]}},
    "points": {
        "corner": {"pose": down(1000, 100, 400)},
        "slot": {"pose": down(50, 20, 10), "frame": "tray"},
        "home": {"joints": A},
    },
}


def bench_with(tmp_path, program, **tables):
    (tmp_path / "program.toml").write_text(tomli_w.dumps(program))
    return Bench(tmp_path, programs={"7": "program.toml"}, **TABLES | tables)


def test_offsets_and_shifts_count_in_the_frame_of_three_points(tmp_path):
    moves = [{"point": "slot"}, {"point": "slot", "with_offset": True, "shift": [5, 0, 100]}, {"point": "home"}]
    library = bench_with(tmp_path, {"moves": moves, "max_offset": [200, 0, 0, 0, 0, 90]}).cell.library
    job = library.resolve(Job(program=7, offset=[200, 0, 0, 0, 0, 90]))
    assert job.moves[0].pose == pytest.approx(down(980, 150, 410, 90))
    assert job.moves[1].pose == pytest.approx(down(945, 280, 510, 180))
    assert job.moves[2].joints == A
    assert library.resolve(job) == job
    with pytest.raises(MotionError, match="offset's y is 1, and max_offset allows ±0"):
        library.resolve(Job(program=7, offset=[0, 1, 0, 0, 0, 0]))
    with pytest.raises(MotionError, match="no stored program 8; it has 7"):
        library.resolve(Job(program=8))
    with pytest.raises(MotionError, match="no move has with_offset"):
        library.resolve(parse_job({"moves": moves[:1], "offset": [1, 0, 0, 0, 0, 0]}))


def test_a_point_is_reached_with_the_joints_that_it_was_taught_in(tmp_path):
    flipped = [0, 10, -20, 180, 150, 180]
    pose = Bench(tmp_path).run({"joints": flipped}).places()[-1].tolist()
    bench = Bench(tmp_path, points={"p": {"pose": down(*pose), "joints": flipped}})
    assert np.degrees(bench.run({"point": "p"}).joints) == pytest.approx(flipped)


@pytest.mark.parametrize(
    ("moves", "words"),
    [
        ([{"point": "slto"}], "move 1: unknown point 'slto'; did you mean 'slot'"),
        ([{"point": "slot", "with_offset": True}], "must bound it"),
        ([{"point": "slot", "sped": 1}], "did you mean 'speed'"),
        ([{"point": "home", "shift": [0, 0, 1]}], "has only joints"),
        ([{"point": "slot"}, {"joints": [0, 200, 0, 0, 0, 0]}], "move 2: joint .* outside its range"),
        ([{"point": "slot"}, line(5000, 0, 0)], "move 2: .* out of reach"),
        ([{"point": "home"}, line(-1100, 0, 900)], "move 2: at "),
    ],
)
def test_a_bad_program_is_refused_at_load(tmp_path, moves, words):
    with pytest.raises(MotionError, match=f"program 7: .*{words}"):
        bench = bench_with(tmp_path, {"moves": moves})
        check_programs(bench.cell, bench.planner, bench.cell.library)


def test_three_points_on_a_line_make_no_frame(tmp_path):
    with pytest.raises(MotionError, match=r"frames\.f: xy_plane is 1 mm from the x axis"):
        Bench(tmp_path, frames={"f": {"origin": [0, 0, 0], "x_axis": [100, 0, 0], "xy_plane": [300, 1, 0]}})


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
    path.write_text(text, newline=newline)
    path.chmod(0o640)
    point = PointTable((9.0, 8.0, 7.0, 180.0, 0.0, 0.0), [0.5] * 6)
    store_point(path, 'a "new".one', point, overwrite=False)
    with pytest.raises(MotionError, match="--replace"):
        store_point(path, "old", point, overwrite=False)
    store_point(path, "old", point, overwrite=True)
    after = path.read_bytes().decode()
    wanted = {"pose": [9, 8, 7, 180, 0, 0], "joints": [0.5] * 6}
    assert tomllib.loads(after)["points"] == {"old": wanted, 'a "new".one': wanted}
    for kept in ("Line 4", "by the door", "measured twice", "tilted", "for now", "old was {pose = [1.0, 2.0, 3.0"):
        assert kept in after
    assert after.count("\n") == after.count(newline)
    assert path.stat().st_mode & 0o777 == 0o640


def test_outputs_trail_by_the_lag_and_only_a_finished_job_switches_them_all(tmp_path):
    cell = Bench(tmp_path, outputs={"grip": {"bit": 0}, "glue": {"bit": 1, "on_stop": "off"}}).cell
    events = [Event(1.0, "on", 0), Event(1.0, "on", 1), Event(1.5, "move", 2), Event(2.0, "off", 0)]
    with closing(Outputs(cell, tmp_path)) as outputs:
        outputs.begin(events)
        words = []
        for tick in range(99, 105):
            outputs.tick(tick / 100, tick / 100, frozen=False)
            words.append(outputs.word(held=False))
        assert words == [0, 0, 0, 0, 3, 3]
        assert outputs.word(held=True) == 1
        for now in (2.1, 2.2):  # it brakes past the place to let go
            outputs.tick(now, now, frozen=True)
        outputs.end(done=False)
        assert outputs.word(held=False) == 1
    with closing(Outputs(cell, tmp_path)) as restarted:
        assert restarted.word(held=False) == 1
        restarted.begin(events)
        restarted.end(done=True)
        assert restarted.word(held=False) == 2
