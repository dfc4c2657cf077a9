"""Inputs from a PLC and over HTTP, and the outputs of watch zones, in a real daemon."""

import numpy as np
import pytest

from motiond.daemon.cell.cell_file import CellFile
from motiond.daemon.modbus.registers import Register
from motiond.daemon.replay.replayer import replay
from motiond.daemon.runlog.records import EventRecord, TickRecord
from motiond.daemon.service.inputs import Inputs
from motiond.daemon.status.text import activity
from motiond.models import ErrorCode
from motiond.models.schema import parse
from tests.daemon.harness import Daemon, limit_shares, motiond, until
from tests.daemon.streamer.test_gates import DOOR, READY, TABLES, to

ASK, INSIDE = 1, 2
CELL = TABLES | {"inputs": TABLES["inputs"] | {"part_seen": {"bit": 2, "source": "http"}}}


@pytest.fixture(scope="module")
def _module_daemon(tmp_path_factory, compiled):
    timing = {"modbus": {"heartbeat_timeout": 1}, "http": {"input_timeout": 60}, "streamer": {"late_tick_limit": 5}}
    yield (daemon := Daemon(tmp_path_factory.mktemp("cell"), **CELL, **timing))
    daemon.stop()
    assert "Traceback" not in daemon.child.output.read_text()


def test_a_plc_leads_the_robot_through_a_wait_and_a_door_and_the_run_replays(daemon):
    assert set(daemon.status()["inputs"].values()) == {None}
    plc = daemon.plc()
    plc.write(Register.INPUTS, [0])
    job = daemon.submit(to(-20, blend=50), to(-20, 10, wait={"ready": True}), to(40, outputs={"ask": True}), to(0))
    until(lambda: plc.read(Register.OUTPUTS, 3) == [0, 2, READY])
    assert daemon.status()["waiting_for"] == ["ready"] and activity(daemon.status()) == "waiting for ready"
    assert daemon.http("POST", "/inputs", {"part_seen": True, "ready": True})[0] == 409
    assert daemon.status()["inputs"] == {"door_open": False, "ready": False, "part_seen": None}
    assert daemon.post("/inputs", {"part_seen": True})["inputs"]["part_seen"] is True
    daemon.post("/hold")
    daemon.wait_for_state("held")
    plc.write(Register.INPUTS, [READY])
    daemon.post("/resume")
    until(lambda: plc.read(Register.OUTPUTS, 3) == [0, 3, DOOR])
    plc.write(Register.INPUTS, [DOOR])
    until(lambda: plc.read(Register.OUTPUTS, 1)[0] & INSIDE)
    assert daemon.wait(job)["outcome"] == "done"
    assert plc.read(Register.OUTPUTS, 3) == [ASK, 0, 0]

    result = until(lambda: (found := replay(daemon.logs())).jobs and found.jobs[-1].outcome and found)
    assert result.sound and result.identical, result.first_flaw
    assert any(tick.gated for tick in daemon.records(TickRecord))
    records = daemon.records(EventRecord)
    events = [(event.kind, event.name) for event in records if event.on and event.job == job]
    expected = [("waiting", "ready"), ("input", "ready"), ("input", "door_open"), ("output", "inside")]
    assert [event for event in events if event in expected] == expected
    assert "Waiting for ready to be on" in [event.message for event in records]
    assert daemon.metric("motiond_late_compilations_total") == 0


def test_a_door_that_shuts_on_a_parked_robot_faults_and_the_watch_output_stays_on_until_it_is_known_outside(daemon):
    until(lambda: daemon.http("POST", "/inputs", {"door_open": True})[0] == 200)
    assert daemon.run(to(40))["outcome"] == "done"
    daemon.post("/inputs", {"door_open": False})
    error = daemon.wait_for_state("fault")["error"]
    assert error["name"] == "INPUT_LOST" and "'door_open' went off with the robot in zone 'door'" in error["message"]
    daemon.plant.position[:] = 0  # as from the pendant
    assert until(lambda: not np.any((status := daemon.status())["joints"]) and status)["outputs"]["inside"]
    until(lambda: daemon.http("POST", "/reset")[0] == 200 and not daemon.status()["outputs"]["inside"])
    daemon.plant.silent[:] = 1
    until(lambda: daemon.status()["outputs"]["inside"])


@pytest.mark.parametrize("waiting", [[to(60)], [to(10), to(-10, wait={"ready": True})]])
def test_a_replacement_takes_over_from_a_robot_that_waits(daemon, waiting):
    until(lambda: daemon.http("POST", "/inputs", {"door_open": False, "ready": False})[0] == 200)
    since, first = daemon.plant.received, daemon.submit(*waiting)
    until(lambda: daemon.status()["waiting_for"])
    second = daemon.run(to(5, outputs={"ask": False}), start="replace")
    assert (daemon.wait(first)["outcome"], second["outcome"]) == ("aborted", "done")
    assert max(limit_shares(daemon.plant.setpoints(since)[1], daemon.robot.limits)) <= 1
    result = until(
        lambda: (found := replay(daemon.logs())).jobs[-1].id == second["id"] and found.jobs[-1].outcome and found
    )
    assert result.sound and result.identical, result.first_flaw


@pytest.mark.parametrize("body", [{"door": True}, {"ready": 1}, [], b"{"])
def test_inputs_that_make_no_sense_are_refused(daemon, body):
    assert daemon.http("POST", "/inputs", body)[0] == 400


def test_a_job_with_a_gate_cannot_be_exported(daemon, tmp_path):
    (job := tmp_path / "job.json").write_text('{"moves": [{"joints": [40, 0, 0, 0, 0, 0]}]}')
    result = motiond("export", job, "--config", daemon.config, "--start", *[0] * 6)
    assert result.returncode and "move 1 enters zone 'door'" in result.stderr and not result.stdout


@pytest.fixture
def inputs():
    return Inputs(parse(CELL | {"robot": {"model": "hp20d"}, "driver": {}}, CellFile, ErrorCode.INVALID_CELL, "cell"))


def test_register_3_counts_only_under_an_unbroken_heartbeat(inputs):
    def door(now):
        return inputs.states(now)["door_open"]

    inputs.hear_plc(0.0, "plc", DOOR, beat=False)
    assert door(0.0) is None
    inputs.hear_plc(0.1, "plc", None, beat=True)
    inputs.hear_plc(0.9, "plc", DOOR, beat=False)  # its program has stopped, and its communication module has not
    assert (door(1.0), door(1.2)) == (True, None)
    inputs.hear_plc(5.0, "plc", None, beat=True)
    assert door(5.0) is None
    inputs.hear_plc(5.1, "plc", DOOR, beat=True)
    assert door(5.1) is True
    inputs.hear_plc(7.0, "another", None, beat=True)
    assert door(7.0) is None
    inputs.post(7.0, "client", {"door_open": True})
    assert (door(7.9), door(8.1)) == (True, None)


def test_an_old_level_counts_again_only_after_the_plc_has_had_time_to_answer_the_outputs(inputs):
    def unsettled_after(now, word):
        inputs.hear_plc(now, "plc", word, beat=True)
        return inputs.levels().unsettled & (DOOR | READY)

    inputs.note_outputs_read(0.0)
    assert unsettled_after(0.0, READY) == 0
    inputs.note_outputs_changed(0.1)
    assert unsettled_after(0.4, READY) == DOOR | READY  # it has not read them yet
    inputs.note_outputs_read(0.5)
    assert unsettled_after(0.55, READY | DOOR) == READY  # a change is an answer at once
    assert unsettled_after(0.65, READY | DOOR) == 0


def test_an_output_that_was_left_on_shows_only_its_zone_once_it_is_a_watch_zones(start):
    daemon = start(outputs={"near": {"bit": 0}})
    assert daemon.run({"outputs": {"near": True}})["outcome"] == "done"
    with daemon.config.open("a") as file:
        file.write(
            '\n[zones.far]\nshape = "box"\ncenter = [0, 5000, 0]\nsize = [9, 9, 9]\nkeep = "watch"\noutput = "near"\n'
        )
    daemon.post("/reload")
    until(lambda: not daemon.status()["outputs"]["near"])
