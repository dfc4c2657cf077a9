"""What becomes of the queue, the outputs and the holds when a job is stopped or turned away."""

import errno
import json
import threading
import time
from contextlib import closing
from unittest.mock import Mock

import pytest

from motiond.daemon import cli
from motiond.daemon.cli.commands import send
from motiond.daemon.client.http import Client
from motiond.daemon.client.process import write_cell
from motiond.daemon.modbus.registers import Control, JobKind, Register
from motiond.daemon.service.outputs import Outputs
from motiond.models import ErrorCode
from motiond.models.trajectory import Event
from tests.daemon.harness import BRISK, Daemon, until

FAR = [170, 30, -20, 60, 40, -100]
LIFT = {"joints": [0, 1, 0, 0, 0, 0], "outputs": {"grip": True, "glue": True}}
PLACE = {"joints": [1, 1, 0, 0, 0, 0]}
OPEN = {"outputs": {"grip": False}}
UNREACHABLE = {"pose": [5000, 0, 500, 180, 0, 0]}
TABLES = {
    "limits": BRISK,
    "outputs": {"grip": {"bit": 0}, "glue": {"bit": 1, "on_stop": "off"}},
    "http": {"queue": 2},
    "modbus": {"heartbeat_timeout": 0.5},
    "streamer": {"late_tick_limit": 5},
}


@pytest.fixture(scope="module")
def _module_daemon(tmp_path_factory, compiled):
    yield (daemon := Daemon(tmp_path_factory.mktemp("cell"), **TABLES))
    daemon.stop()
    assert "Traceback" not in daemon.child.output.read_text()


def switched_on(daemon):
    return {name for name, on in daemon.status()["outputs"].items() if on}


def outcomes(daemon, *jobs):
    return [daemon.wait(job)["outcome"] for job in jobs]


def lift_under_hold(daemon):
    """It stays open until a resume, however slow the computer is."""
    daemon.post("/hold")
    return daemon.submit(LIFT)


@pytest.mark.parametrize("place", [UNREACHABLE, {"point": "nowhere"}], ids=["when planned", "when posted"])
def test_a_refusal_ends_the_jobs_behind_it_and_not_those_ahead(daemon, place):
    jobs = lift_under_hold(daemon), daemon.submit(place), daemon.submit(OPEN)
    daemon.post("/resume")
    assert outcomes(daemon, *jobs) == ["done", "refused", "aborted"]
    assert jobs[1] in daemon.wait(jobs[2])["error"]["message"]
    assert switched_on(daemon) == {"grip"}
    assert daemon.run(OPEN)["outcome"] == "done"


def refuse_unheard(daemon, headers=None, **keys):
    """Have a job refused after its 202, and return its id."""
    for _ in range(50):
        answer = daemon.http("POST", "/jobs", {"moves": [*[PLACE, LIFT] * 50, UNREACHABLE], **keys}, headers)[1]
        daemon.wait_for_state("idle")
        if answer["outcome"] is None:
            return answer["id"]
    raise AssertionError("each was refused before it was answered")


@pytest.mark.parametrize("is_stamped", [False, True])
def test_a_refusal_at_rest_ends_the_next_job_of_a_client_that_has_not_heard_of_it(daemon, is_stamped):
    lift = daemon.run(LIFT)["id"]
    refused = refuse_unheard(daemon)
    assert outcomes(daemon, lift) == ["done"]
    answer = daemon.child.client.request("POST", "/jobs", json.dumps({"moves": [OPEN]}), in_time=is_stamped)
    assert answer["outcome"] == "aborted" and refused in answer["error"]["message"]
    assert daemon.run(PLACE)["outcome"] == "done" and switched_on(daemon) == {"grip"}


@pytest.mark.parametrize("route", ["GET /jobs/{}", "POST /abort", "POST /reset", "POST /jobs"])
def test_a_client_that_has_heard_of_a_failure_or_starts_afresh_goes_on(daemon, route):
    daemon.http(*route.format(refuse_unheard(daemon)).split())
    assert daemon.run(OPEN)["outcome"] == "done"


def test_a_replacement_takes_the_place_of_one_whose_refusal_was_not_heard(daemon):
    refuse_unheard(daemon, start="replace")
    assert outcomes(daemon, daemon.submit(PLACE, start="replace"), daemon.submit(OPEN)) == ["done", "done"]


def test_the_page_neither_gets_nor_causes_such_an_abort(daemon):
    page = {"Origin": f"http://127.0.0.1:{daemon.child.client.port}"}
    refuse_unheard(daemon, page)
    assert daemon.run(OPEN)["outcome"] == "done"
    refuse_unheard(daemon)
    assert outcomes(daemon, daemon.http("POST", "/jobs", {"moves": [OPEN]}, page)[1]["id"]) == ["done"]
    assert daemon.run(OPEN)["outcome"] == "aborted"


@pytest.mark.parametrize(
    ("body", "headers", "code", "opens"),
    [
        ({"moves": [{"joint": [1] * 6}]}, {}, 400, False),
        (b'{"moves": [', {}, 400, False),
        ({"moves": [PLACE]}, {"Content-Encoding": "gzip"}, 400, False),
        ({"moves": [PLACE] * 1001}, {}, 413, False),
        ({"moves": [PLACE]}, {"Content-Type": "text/plain"}, 415, False),
        ({"id": "done", "moves": [PLACE]}, {}, 409, False),
        ({"id": "refused", "moves": [UNREACHABLE]}, {}, 200, False),
        ({"id": "done", "moves": [OPEN]}, {}, 200, True),
        ({"moves": [UNREACHABLE], "dry_run": True}, {}, 422, True),
        ({"moves": [{"joint": [1] * 6}], "dry_run": True}, {}, 400, True),
        ({"moves": [PLACE]}, {"Origin": "http://localhost:1"}, 403, True),
    ],
)
def test_a_job_that_is_turned_away_ends_the_sequence_and_a_request_that_loses_no_job_does_not(
    daemon, body, headers, code, opens
):
    assert [daemon.run(OPEN, id="done")["outcome"], daemon.run(UNREACHABLE, id="refused")["outcome"]] == [
        "done",
        "refused",
    ]
    daemon.post("/hold")
    first = daemon.submit({"outputs": LIFT["outputs"]})
    assert daemon.http("POST", "/jobs", body, headers)[0] == code
    last = daemon.submit(OPEN)
    daemon.post("/resume")
    assert outcomes(daemon, first, last) == ["done", "done" if opens else "aborted"]
    assert switched_on(daemon) == ({"glue"} if opens else {"grip"})


@pytest.mark.parametrize("sent_again", [True, False])
def test_only_the_job_that_met_a_full_queue_may_follow(daemon, sent_again):
    first, _, last = lift_under_hold(daemon), daemon.submit({"dwell": 0.01}), daemon.submit({"dwell": 3600})
    assert [daemon.http("POST", "/jobs", {"moves": [PLACE]})[0] for _ in range(2)] == [429, 429]
    daemon.post("/resume")
    daemon.wait(first)
    jobs = [daemon.submit(PLACE)] if sent_again else []
    until(lambda: daemon.status()["job"] == last)
    jobs.append(daemon.submit(OPEN))
    assert daemon.status()["queued"] == (jobs if sent_again else [])


def test_a_refusal_at_the_start_of_the_motion_ends_the_queue_too(daemon):
    jobs = lift_under_hold(daemon), daemon.submit(OPEN)
    daemon.wait_for_state("held")
    daemon.plant.position[0] = 0.1
    assert outcomes(daemon, *jobs) == ["refused", "aborted"]
    assert daemon.status()["held_by"] == ["HTTP hold"]


@pytest.mark.parametrize("move", [UNREACHABLE, {"point": "nowhere"}, {"joint": [1] * 6}])
def test_a_refusal_with_nothing_queued_switches_the_glue_off(daemon, move):
    daemon.run({"outputs": LIFT["outputs"]})
    assert switched_on(daemon) == {"grip", "glue"}
    daemon.http("POST", "/jobs", {"moves": [move]})
    until(lambda: switched_on(daemon) == {"grip"})


def test_a_fault_switches_the_glue_off_before_the_ramp_ends(daemon):
    job = daemon.submit({"outputs": LIFT["outputs"]}, {"joints": FAR} | OPEN)
    daemon.wait_for_progress(25)
    daemon.plant.jammed[0] = 1
    assert until(lambda: not (status := daemon.status())["outputs"]["glue"] and status)["state"] == "moving"
    assert (daemon.wait(job)["outcome"], switched_on(daemon)) == ("faulted", {"grip"})


def test_a_hold_between_jobs_keeps_the_glue_off_until_the_resume(daemon):
    daemon.run({"outputs": LIFT["outputs"]})
    assert daemon.post("/hold")["outputs"] == {"grip": True, "glue": False}
    assert daemon.post("/resume")["outputs"] == {"grip": True, "glue": True}


@pytest.mark.parametrize("during_job", [False, True])
@pytest.mark.parametrize("stop", ["fault", "enable dropped"])
def test_neither_a_fault_nor_the_plc_releases_an_operators_hold(daemon, stop, during_job):
    if during_job:
        daemon.submit({"dwell": 3600})
    daemon.post("/hold")
    if stop == "fault":
        daemon.plant.problem[0] = ErrorCode.EMERGENCY_STOP
        daemon.wait_for_state("fault")
        daemon.plant.problem[0] = 0
        until(lambda: daemon.http("POST", "/reset")[0] == 200)
    else:
        plc = daemon.plc(command=False)
        plc.write(Register.CONTROL, [0])
        plc.write(Register.CONTROL, [Control.ENABLE])
    daemon.wait_for_state("idle")
    daemon.submit(PLACE)
    assert daemon.wait_for_state("held")["held_by"] == ["HTTP hold"]
    assert daemon.post("/abort")["held_by"] == []


def test_a_resume_that_is_refused_changes_nothing(daemon):
    plc = daemon.plc(command=False)
    plc.write(Register.CONTROL, [Control.ENABLE | Control.HOLD])
    daemon.post("/hold")
    assert daemon.http("POST", "/resume")[0] == 409
    plc.write(Register.CONTROL, [Control.ENABLE])
    assert daemon.status()["held_by"] == ["HTTP hold"]


@pytest.mark.parametrize("plc_first", [True, False])
def test_an_http_job_stops_with_the_heartbeat_of_the_plc_that_enables_it(daemon, plc_first):
    plc = daemon.plc(command=False)
    job = None if plc_first else daemon.submit(FAR, duration=20)
    plc.write(Register.PLC_HEARTBEAT, [plc.read(Register.PLC_HEARTBEAT, 1)[0] + 1, Control.ENABLE])
    result = daemon.wait(job or daemon.submit(FAR, duration=20))
    assert (result["outcome"], result["error"]["name"]) == ("faulted", "HEARTBEAT_LOST")
    daemon.post("/reset")
    assert daemon.run({"dwell": 0.01})["outcome"] == "done"  # a PLC need not beat between its own jobs


def test_the_enable_of_a_plc_that_died_between_jobs_starts_nothing_until_a_reset(daemon):
    plc = daemon.plc(command=False)
    plc.write(Register.PLC_HEARTBEAT, [0])
    plc.take_command()
    until(lambda: plc.read(Register.PLC_HEARTBEAT, 1)[0] > 15)  # it has beaten for longer than the timeout
    plc.beating = False
    until(lambda: daemon.status()["error"])
    since, result = daemon.plant.received, daemon.run(PLACE)
    assert (result["outcome"], result["error"]["name"], daemon.plant.received) == ("refused", "HEARTBEAT_LOST", since)
    plc.beating = True
    until(lambda: not daemon.status()["error"])
    plc.beating = False
    until(lambda: daemon.status()["error"])
    daemon.post("/reset")
    assert daemon.run(OPEN)["outcome"] == "done"


def test_a_plc_that_beats_only_for_its_own_jobs_does_not_fault_the_http_job_after_one(daemon):
    plc = daemon.plc(command=False)
    beat, number = plc.read(Register.PLC_HEARTBEAT, 1)[0], plc.status()[Register.TAKEN] + 1
    plc.write(Register.PLC_HEARTBEAT, [beat := beat + 1, Control.ENABLE])
    plc.write(Register.SEQUENCE, [0])
    plc.start_job(number, JobKind.JOINTS, [1])
    job = daemon.submit({"dwell": 0.8})
    while plc.status()[Register.ENDED] != number:
        plc.write(Register.PLC_HEARTBEAT, [beat := beat + 1])
        time.sleep(0.02)
    plc.write(Register.PLC_HEARTBEAT, [beat + 1])
    assert outcomes(daemon, job, daemon.submit(OPEN)) == ["done", "done"]


def test_a_restarted_plc_never_reads_done_for_a_job_that_did_not_run(daemon):
    plc = daemon.plc()

    def restart_and_send(number, target):
        plc.write(Register.JOB_KIND, [0] * 40)
        plc.start_job(number, JobKind.JOINTS, target)
        return plc.read(Register.TAKEN, 4)

    refused = [1, 1, 2, ErrorCode.ID_CONFLICT]
    for target in ([2], [1]):
        restart_and_send(2, [0])
        plc.wait_for_end(2)
        plc.start_job(1, JobKind.JOINTS, [1])
        assert plc.wait_for_end(1)[Register.OUTCOME] == 1
        plc.start_job(1, JobKind.JOINTS, target)  # it prepares the next job under the old number
        assert plc.read(Register.TAKEN, 4) == [1, 1, 1, 0]
        since = daemon.plant.received
        assert restart_and_send(1, target) == refused
        assert (daemon.status()["state"], daemon.plant.received) == ("idle", since)

    plc.start_job(2, JobKind.JOINTS, [0])
    plc.wait_for_end(2)
    daemon.post("/hold")
    plc.start_job(1, JobKind.JOINTS, [1])
    assert restart_and_send(2, [2])[:3] == [1, 0, 0] and plc.status()[Register.TURNED_AWAY] == 2
    assert restart_and_send(1, [2]) == refused
    daemon.post("/resume")
    daemon.wait_for_state("idle")
    assert plc.read(Register.TAKEN, 4) == refused

    plc.start_job(3, JobKind.JOINTS, [1])
    plc.wait_for_end(3)
    plc.start_job(2, JobKind.JOINTS, [1])
    assert [plc.wait_for_end(2)[register] for register in (Register.OUTCOME, Register.TURNED_AWAY)] == [1, 0]


def test_ctrl_c_aborts_a_job_whose_answer_has_not_come_yet(daemon, tmp_path, monkeypatch):
    def interrupted(client, method, path, body=None, request=Client.request, **keys):
        answer = request(client, method, path, body, **keys)
        if path == "/jobs":
            raise KeyboardInterrupt
        return answer

    (path := tmp_path / "job.json").write_text(json.dumps({"id": "interrupted", "moves": [{"dwell": 5}]}))
    arguments = ["send", str(path), "--config", str(daemon.config)]
    monkeypatch.setattr(Client, "request", interrupted)
    with pytest.raises(KeyboardInterrupt):
        send.run(cli._parser(arguments).parse_args(arguments))
    assert daemon.wait("interrupted")["outcome"] == "aborted"


def test_a_restart_keeps_a_hold_and_switches_nothing_on(daemon):
    def restart(**on_stop):
        daemon.stop()
        outputs = {name: output | {"on_stop": on_stop[name]} for name, output in TABLES["outputs"].items()}
        write_cell(daemon.config, TABLES | {"outputs": outputs})
        daemon.start()

    for outputs in ({"grip": False, "glue": True}, {"grip": True}, {"glue": False}):
        daemon.run({"outputs": outputs})
    daemon.post("/hold")
    restart(grip="off", glue="keep")
    status = daemon.status()
    assert (status["held_by"], status["outputs"]["glue"]) == (["HTTP hold"], False)
    assert daemon.post("/resume")["outputs"] == {"grip": False, "glue": False}
    assert json.loads((daemon.state_directory / "outputs.json").read_text()) == []  # so grip cannot come back either


def test_an_output_switched_off_on_a_full_disk_stays_off_in_a_restart(daemon, tmp_path, monkeypatch):
    for kind, word in (("on", 1), ("off", 0)):
        with closing(Outputs(daemon.cell, tmp_path)) as outputs:
            outputs.begin([Event(0.0, kind, 0)])
            outputs.finish()
        with closing(Outputs(daemon.cell, tmp_path)) as restarted:
            assert restarted.word(held=False) == word
        monkeypatch.setattr("os.fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))


def test_a_switch_is_in_the_file_before_anyone_sees_it_however_long_a_sync_takes(daemon, tmp_path, monkeypatch):
    with closing(Outputs(daemon.cell, tmp_path)) as outputs:
        synced, found = threading.Event(), []
        monkeypatch.setattr("os.fsync", lambda _: synced.wait(10))
        monkeypatch.setattr("motiond.daemon.service.storage.kept_set.WRITE_WAIT", 2)  # for a loaded computer
        for kind in ("on", "off", "on"):
            outputs.begin([Event(0.0, kind, 0)])
            outputs.finish()
            found.append(json.loads((tmp_path / "outputs.json").read_text()))
        synced.set()
    assert found == [["grip"], [], ["grip"]]


def test_stating_the_default_method_makes_no_other_job_of_an_id(daemon):
    record = daemon.run(OPEN, id="stated", method="imgjo")
    assert daemon.http("POST", "/jobs", {"id": "stated", "moves": [OPEN]}) == (200, record)
