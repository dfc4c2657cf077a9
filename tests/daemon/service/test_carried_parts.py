"""What the daemon takes the robot to carry: in a job, after a stop, and after a kill."""

import json
from contextlib import closing

import pytest

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.process import write_cell
from motiond.daemon.jobs.carrying import LoadChange
from motiond.daemon.modbus.registers import Flag, Register
from motiond.daemon.replay.replayer import replay
from motiond.daemon.service.outputs import Outputs
from motiond.daemon.status.outcomes import Outcome
from motiond.daemon.streamer.messages import Ended
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.shapes import NOTHING, Held
from tests.daemon.harness import BRISK, motiond, until

BAR = {"capsules": [{"start": [0, 0, 0], "end": [0, 400, 0], "radius": 20}]}  # at home, it points to -y
TABLES = {"parts": {"bar": BAR}, "tools": {"hand": {"pose": [0, 0, 100, 0, 0, 0]}}}
HELD = frozenset([Held("bar", "hand")])
TAKE, RELEASE = LoadChange(10.0, HELD, NOTHING), LoadChange(20.0, NOTHING, HELD, 10.0)
ABORTED = Ended(1, Outcome.ABORTED, None, None, object())
LOST = Ended(1, Outcome.FAULTED, MotionError(ErrorCode.STREAMER_LOST, "lost"), None, None)


@pytest.fixture
def outputs(tmp_path):
    write_cell(tmp_path / "cell.toml", TABLES | {"limits": BRISK})
    with closing(Outputs(load_cell(tmp_path / "cell.toml"), tmp_path)) as outputs:
        yield outputs


def advance(outputs, commanded, reached):
    """What is carried then, and what a restart would find."""
    outputs.parts.note_setpoint(commanded)
    outputs.switch_until(reached)
    return outputs.parts.now, {Held(**each) for each in json.loads(outputs.parts.kept.file.path.read_text())}


def test_parts_follow_the_measured_robot_and_the_disk_is_ahead_of_it(outputs):
    outputs.begin([], [TAKE, RELEASE])
    assert advance(outputs, 1, 0) == (NOTHING, NOTHING)
    assert advance(outputs, 9, 8) == (NOTHING, HELD)
    assert (outputs.parts.expected(15), outputs.parts.expected()) == (HELD, NOTHING)
    assert advance(outputs, 11, 10) == advance(outputs, 21, 19) == (HELD, HELD)
    assert advance(outputs, 21, 20) == (NOTHING, NOTHING)


def test_a_part_that_needs_an_output_is_not_on_the_disk_before_the_setpoints_are_there(outputs):
    outputs.begin([], [TAKE._replace(unguarded=10.0)])
    assert advance(outputs, 9.9, 9) == (NOTHING, NOTHING)
    assert advance(outputs, 10, 9) == (NOTHING, HELD)


@pytest.mark.parametrize(
    ("stopped", "stands", "ended", "carried"),
    [
        (8, 9, ABORTED, NOTHING),
        (8, 9, LOST, HELD),
        (1, 1, LOST, NOTHING),
        (9, 11, ABORTED, HELD),
        (19, 21, ABORTED, HELD),
    ],
)
def test_a_stop_may_take_a_part_but_lets_go_of_none(outputs, stopped, stands, ended, carried):
    outputs.begin([], [TAKE, RELEASE])
    advance(outputs, stopped, stopped)
    outputs.cut_off()
    advance(outputs, stands, stands - 0.5)
    outputs.parts.end(ended)
    assert advance(outputs, stands, stands) == (carried, carried)


def test_a_splice_keeps_only_the_changes_before_it(outputs):
    outputs.begin([], [TAKE, RELEASE])
    outputs.parts.splice(12, [])
    assert advance(outputs, -3, -3)[0] == NOTHING
    assert advance(outputs, 30, 30)[0] == HELD


def test_a_carried_part_that_has_left_the_cell_file_stops_the_start(outputs, tmp_path):
    outputs.parts.declare(HELD)
    write_cell(tmp_path / "other.toml", {})
    with pytest.raises(MotionError, match="carries bar in hand, which the cell file no longer has"):
        Outputs(load_cell(tmp_path / "other.toml"), tmp_path)


def test_a_part_counts_in_queued_jobs_dry_runs_and_watch_zones_and_outlasts_a_kill(start):
    side = {"shape": "plane", "point": [0, -300, 0], "normal": [0, 1, 0], "keep": "watch", "output": "near"}
    zones = {"side": side, "wall": {"shape": "plane", "point": [0, -500, 0], "normal": [0, 1, 0]}}
    daemon = start(**TABLES, zones=zones, outputs={"near": {"bit": 0}}, limits=BRISK)
    aside, take = {"joints": [-8, 0, 0, 0, 0, 0]}, {"joints": [1, 0, 0, 0, 0, 0], "tool": "hand", "carry": "bar"}
    held = [{"part": "bar", "tool": "hand"}]

    assert daemon.post("/jobs", {"moves": [take], "dry_run": True}) and not daemon.status()["carried"]
    daemon.post("/hold")
    first, second = daemon.submit(take), daemon.submit(aside)
    assert daemon.http("POST", "/carry", {"carry": False})[0] == 409
    daemon.post("/resume")
    assert daemon.wait(first)["outcome"] == "done"
    assert "part 'bar' would enter zone 'wall'" in daemon.wait(second)["error"]["message"]
    assert daemon.http("POST", "/jobs", {"moves": [aside], "dry_run": True})[0] == 422
    assert daemon.run([0] * 6)["outcome"] == "done"
    assert replay(daemon.logs()).same_plan

    daemon.process.kill()
    daemon.stop()
    daemon.start()
    status = until(lambda: (status := daemon.post("/reset"))["state"] == "idle" and status)
    assert (status["carried"], status["outputs"]) == (held, {"near": True})
    assert daemon.plc(command=False).status()[Register.FLAGS] & Flag.CARRYING
    told = motiond("carry", "--nothing", "--config", daemon.config)
    assert (told.stdout, told.stderr) == ("the robot carries nothing\n", "")
    assert daemon.status()["outputs"] == {"near": False}
    assert daemon.run(aside)["outcome"] == "done"
