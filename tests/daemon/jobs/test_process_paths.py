"""Process paths as they are planned from CAM lists, judged by Pinocchio."""

import json

import msgspec
import numpy as np
import pytest

from motiond.daemon.jobs.job import decode_job, read_job
from motiond.daemon.jobs.lowering import lower
from motiond.daemon.jobs.target_check import verify_job_targets
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import JointState
from tests.daemon.cell_work import Bench, down, off_polyline, speeds
from tests.daemon.point_lists import RASTER, circle, rounded_rectangle, write_poses
from tests.planners.cartesian.test_strokes import random_rows

OUTPUTS = {"gun": {"bit": 0, "on_stop": "off"}, "air": {"bit": 1}}


class Process(Bench):
    def __init__(self, directory, **tables):
        super().__init__(directory, outputs=OUTPUTS, **tables)
        self.directory = directory

    def job(self, places, columns=None, **keys):
        write_poses(self.directory / "path.csv", places, columns)
        (self.directory / "job.json").write_text(json.dumps({"moves": [{"through": "path.csv", **keys}]}))
        return read_job(self.directory / "job.json", OUTPUTS.keys)

    def follow(self, places, columns=None, **keys):
        return self.run(*json.loads(msgspec.json.encode(self.job(places, columns, **keys).moves)))

    def switches(self):
        """Each as its kind, and the tool's x and y."""
        events = [event for event in self.motion.events if event.kind in ("on", "off")]
        places = self.cell.robot.fk(self.motion.sample([event.time for event in events])[0])[:, :2, 3] * 1000
        return [(event.kind, *place.round().tolist()) for event, place in zip(events, places, strict=True)]

    def while_on(self):
        """The tool's places and speeds."""
        events = [event for event in self.motion.events if event.kind in ("on", "off") and event.value == 0]
        states = np.array([False, *(event.kind == "on" for event in events)])
        on = states[np.searchsorted([event.time for event in events], self.motion.tick_times())]
        places = self.places()
        return places[on], speeds(places)[on[:-1] & on[1:]]

    def stops(self):
        return len({event.time for event in self.motion.events if event.kind == "stop"})


@pytest.fixture
def bench(tmp_path):
    return Process(tmp_path)


def all_on(places):
    return {"gun": [1] * len(places)}


def test_a_raster_is_at_speed_wherever_the_gun_is_on(bench):
    bench.follow(RASTER, {"gun": [1, 0] * 3}, speed=200, lead_in=40, lead_out=40)
    places, found = bench.while_on()
    assert np.abs(found / 200 - 1).max() < 0.02 and off_polyline(places, RASTER).max() < 0.1
    assert bench.switches() == [(kind, x, y) for kind, (x, y, _) in zip(["on", "off"] * 3, RASTER, strict=True)]
    assert bench.places()[-1] == pytest.approx([1100, 240, 600], abs=0.01)
    assert bench.stops() == 6 and bench.plan.notes == []  # each step aside goes straight from lead to lead


def test_leads_take_the_tool_round_a_sharp_corner_with_the_gun_off(bench):
    corners = RASTER[:3]
    bench.follow(corners, all_on(corners), speed=100, lead_in=20, lead_out=20)
    assert bench.switches() == [("on", 900, -200), ("off", 900, 200), ("on", 900, 200), ("off", 1000, 200)]
    assert np.abs(bench.while_on()[1] / 100 - 1).max() < 0.02


def test_without_leads_the_tool_stops_at_a_corner_and_is_told_what_would_do(bench):
    corners = RASTER[:3]
    bench.follow(corners, all_on(corners), speed=200)
    assert bench.switches() == [("on", 900, -200), ("off", 1000, 200)]
    assert "(line 2 of path.csv) and 1 more place the tool is still gaining speed" in bench.plan.notes[0]
    lead_in, lead_out = (int(note.split(" = ")[1].split()[0]) for note in bench.plan.notes)
    bench.follow(corners, all_on(corners), speed=200, lead_in=lead_in, lead_out=lead_out, constant_speed=True)
    assert bench.while_on()[1].min() > 196 and bench.plan.notes == []
    with pytest.raises(MotionError, match=r"give lead_in = \d\d or more"):
        bench.follow(corners, all_on(corners), speed=200, lead_in=2, lead_out=lead_out, constant_speed=True)


def test_a_path_that_switches_nothing_needs_leads_only_at_its_ends(bench):
    assert bench.follow(RASTER[:3], speed=200, lead_in=40, lead_out=40, constant_speed=True).plan.notes == []


def test_the_end_of_a_closed_bead_is_not_taken_for_its_start(bench):
    square = [[900, 0, 600], [1000, 0, 600], [1000, 100, 600], [900, 100, 600], [900, 0, 600]]
    (note,) = bench.follow(square, speed=100, lead_in=20, lead_out=1).plan.notes
    assert "(line 6 of path.csv) the tool is already slowing down" in note


@pytest.mark.parametrize("path", ["joint", "line"])
def test_switches_count_from_the_first_pose_and_outputs_switch_at_the_last(bench, path):
    keys = {"switch": [{"at": 30, "outputs": {"gun": True}}], "outputs": {"gun": False}, "path": path}
    bench.run(
        {"through": [down(*RASTER[0])], "pose": down(*RASTER[1]), "speed": 200, "lead_in": 50, "lead_out": 60, **keys}
    )
    assert bench.switches() == [("on", 900, -170), ("off", 900, 200)]
    assert bench.places()[:, 1].min() == pytest.approx(-220, abs=0.1)  # the path itself gives 30 mm of the 50
    assert bench.places()[-1, 1] == pytest.approx(260, abs=0.01)


def uneven(places):
    random = np.random.default_rng(0)
    return places[np.sort([0, len(places) - 1, *random.choice(len(places), len(places) // 8)])]


@pytest.mark.parametrize(
    ("places", "exact"),
    [
        (rounded_rectangle(6), rounded_rectangle(200)),
        (np.repeat(rounded_rectangle(12), 2, axis=0), rounded_rectangle(200)),
        (circle(5000).round(2), circle(1000)),
        (uneven(circle(600)), circle(1000)),
        (circle(25), circle(1000)),
    ],
    ids=["lines and fillets", "repeated", "dense and rounded", "uneven", "sparse"],
)
def test_a_smooth_outline_is_run_as_drawn_at_one_speed(bench, places, exact):
    bench.follow(places, all_on(places), speed=50, lead_in=10, lead_out=10, constant_speed=True)
    reached, found = bench.while_on()
    assert off_polyline(reached[::5], exact).max() < 0.15  # the rows say nothing of what lies between them
    assert np.abs(found / 50 - 1).max() < 0.02 and bench.stops() == 2


def test_the_last_digit_of_a_coarsely_rounded_list_is_not_followed(bench):
    places = circle(600).round(1)
    bench.follow(places, all_on(places), speed=100, lead_in=30, lead_out=30, constant_speed=True)
    reached, found = bench.while_on()
    assert off_polyline(reached[::5], circle(1000)).max() < 0.2 and np.abs(found / 100 - 1).max() < 0.02


def test_a_few_long_steps_are_lines_however_slight_their_bends(bench):
    corners = [[900, -300, 600], [1000, -100, 600], [1000, 100, 600], [1020, 300, 600]]
    bench.follow(corners, all_on(corners), speed=100)
    assert off_polyline(bench.while_on()[0], corners).max() < 0.1


@pytest.mark.parametrize("seed", [15, 26, 76])
def test_rows_that_crowd_at_a_stop_are_passed_in_order(bench, seed):
    rows = random_rows(np.random.default_rng(seed)).tolist()
    bench.run({"through": rows, "pose": rows[-1], "rows": {}, "speed": 100, "path": ["joint", "line"][seed % 2]})
    assert bench.places()[-1] == pytest.approx(rows[-1][:3], abs=0.01)


def test_each_row_gives_the_speed_on_the_way_to_it(bench):
    places = [[900, y, 600] for y in (-300, -100, 0, 300)]
    bench.follow(places, {"speed": [0, 200, 50, 100]})
    ys = bench.places()[:, 1]
    begin = ys.argmin()
    ys, found = ys[begin:-1], speeds(bench.places()[begin:])
    for low, high, speed in ((-250, -150, 200), (-100, -0.5, 50), (50, 250, 100)):
        assert found[(ys > low) & (ys < high)] == pytest.approx(speed, rel=0.02)
    bench.follow(places, {"speed": [0, 200, 50, 100]}, speed=80)
    assert "80 mm/s limits that of its rows" in bench.plan.notes[0]


def test_the_tool_takes_no_run_up_to_a_higher_speed(bench):
    places = [[1000, y, 700] for y in range(-300, 301, 10)]
    columns = {"speed": [100 if abs(y) > 100 else 400 for _, y, _ in places]}
    bench.follow(places, columns | all_on(places), lead_in=40, lead_out=40)
    assert bench.while_on()[1].min() > 98 and bench.plan.notes == []


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffX;Y;Z;RX;RY;RZ;Speed;Gun\r\n900,5;-200;600;180;0;0;0;TRUE\r\n900;200;600;180;0;0;62,5;FALSE\r\n;;;;;;;\r\n",
        "Lid 7\n\ngun\tspeed [mm/s]\tx\ty\tz\trx\try\trz\non\t62.5\t900.5\t-200\t600\t180\t0\t0\n"
        "off\t62.5\t9e2\t200\t600\t180\t0\t0",
    ],
    ids=["spreadsheet", "typed"],
)
def test_poses_speeds_and_outputs_are_read_as_people_save_them(tmp_path, text):
    (tmp_path / "path.csv").write_bytes(text.encode())
    (tmp_path / "job.json").write_text('{"moves": [{"through": "path.csv"}]}')
    (move,) = read_job(tmp_path / "job.json", OUTPUTS.keys).moves
    assert np.array(move.through).tolist() == [down(900.5, -200, 600), down(900, 200, 600)]
    assert list(move.rows.speed) == [62.5, 62.5] and list(move.rows.outputs["gun"]) == [True, False]


def test_a_column_that_names_no_output_is_noted(bench):
    bench.follow(RASTER[:2], {"gnu": [1, 0]}, speed=100)
    assert "'gnu' unused" in bench.plan.notes[0] and not bench.switches()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"speed (mm/min)": [600, 600]}, "is in mm/min"),
        ({"feed": [600, 600]}, "column 'feed' may be a speed"),
        ({"speed": [100, 0]}, "line 3: speed is 0"),
        ({"gun": [1, 2]}, "line 3: gun is '2'"),
        ({"gun": [1, ""]}, "line 3: gun is empty"),
    ],
)
def test_a_doubtful_column_is_refused(bench, columns, message):
    with pytest.raises(MotionError, match=message):
        bench.job(RASTER[:2], columns)


POST = {"shape": "cylinder", "start": [900, 280, 0], "end": [900, 280, 600], "radius": 30}


@pytest.mark.parametrize(
    ("ends", "keys", "message"),
    [
        (
            ([900, 0], [2500, 0]),
            {},
            r"\[1704.4, 0.0, 600.0\] mm \(after line 7 of path.csv\).* split the path after line 7",
        ),
        (([2500, 0], [900, 0]), {}, r"\(line 2 of path.csv\) is out of reach.*; move the work"),
        (([1600, 0], [900, 0]), {"lead_in": 300}, r"\(in the lead-in to line 2 of path.csv\).* a shorter lead_in"),
        (([900, 0], [1600, 0]), {"lead_out": 300}, r"lead-out after line 12 .* a lead_out under 104 mm"),
        (([900, -300], [900, 300]), {}, r"zone 'post'.* tool near \[\d+.\d, 2\d\d.\d, .* \(after line \d+ of path.csv"),
    ],
)
def test_a_refusal_gives_the_place_the_row_and_a_remedy(tmp_path, ends, keys, message):
    with pytest.raises(MotionError, match=message):
        Process(tmp_path, zones={"post": POST}).follow(
            np.linspace(*([*end, 600] for end in ends), 11), speed=100, **keys
        )


def test_a_request_cannot_name_a_file(bench):
    bench.job(RASTER)
    with pytest.raises(MotionError, match="a request cannot name a file"):
        decode_job(json.dumps({"moves": [{"through": str(bench.directory / "path.csv")}]}).encode())


def test_a_plan_that_misses_a_row_is_refused(bench):
    job, start = bench.job(circle(25), speed=100), JointState.at_rest(bench.joints)
    timeline = bench.planner._sequencer.plan(lower(job, bench.cell), start).timeline
    verify_job_targets(job, bench.cell, timeline, 1e-4)
    job.moves[0].through[7][2] += 0.5
    with pytest.raises(MotionError, match=r"misses line 9 of path\.csv") as refusal:
        verify_job_targets(job, bench.cell, timeline, 1e-4)
    assert refusal.value.code is ErrorCode.VERIFICATION_FAILED


@pytest.mark.parametrize(("gun", "line"), [([0, 1, 0, 0], 3), ([0, 0, 0, 1], 5), ([1, 1, 1, 1], None)])
def test_an_output_that_is_on_for_no_distance_gets_a_note(bench, gun, line):
    bench.follow([[900, y, 600] for y in (0, 20, 20, 40)], {"gun": gun}, speed=50, lead_in=10, lead_out=10)
    found = [note.split(" of ")[0] for note in bench.plan.notes if "no distance" in note]
    assert found == ([f"move 1: gun is on for no distance at line {line}"] if line else [])


def test_a_file_in_metres_or_without_angles_is_told_so(bench):
    with pytest.raises(MotionError, match=r"span only 0\.02 mm.*look like metres"):
        bench.follow([[900, 0, 600], [900.02, 0, 600]], {"gun": [1, 0]}, speed=50)
    (bench.directory / "path.csv").write_text("x,y,z,gun\n900,0,600,1\n950,0,600,0\n")
    with pytest.raises(MotionError, match="the header on line 1 has no column rx, ry, rz"):
        read_job(bench.directory / "job.json", OUTPUTS.keys)
