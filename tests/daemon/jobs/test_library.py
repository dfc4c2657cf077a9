"""The frames, points and stored programs that a job names."""

import numpy as np
import pytest
import tomli_w

from motiond.daemon.jobs.job import Job, parse_job
from motiond.daemon.jobs.program_check import check_program
from motiond.models import MotionError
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
    library = bench_with(tmp_path, {"moves": moves, "max_offset": [200, 0, 0, 0, 0, 90]}).planner.library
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
    with pytest.raises(MotionError, match=words):
        bench = bench_with(tmp_path, {"moves": moves})
        check_program(bench.cell, bench.planner, bench.planner.library, 7)


def test_a_point_on_the_way_is_never_passed_with_another_tool_unasked(tmp_path):
    points = {"top": {"pose": down(1000, 0, 500), "tool": "pin"}}
    library = Bench(tmp_path, tools={"pin": {"pose": [0, 0, 80, 0, 0, 0]}}, points=points).planner.library
    arc = {"pose": down(1000, 100, 400), "path": "arc", "through": ["top"]}
    with pytest.raises(MotionError, match="'top' was taught with tool 'pin'"):
        library.resolve(parse_job({"moves": [arc]}))
    assert library.resolve(parse_job({"moves": [arc], "tool": "pin"})).moves[0].through == [down(1000, 0, 500)]


def test_a_csv_that_is_listed_as_a_program_is_told_how_to_become_one(tmp_path):
    with pytest.raises(MotionError, match=r'moves = \[{ through = "bead.csv" }\]'):
        Bench(tmp_path, programs={"7": "bead.csv"}).planner.library.program(7)
