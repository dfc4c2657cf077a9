"""One real daemon has a bad shift. The events, the page's endpoint, `runs`, `replay` and the reports then tell it."""

import json
import re
import shutil
from datetime import datetime
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from motiond.daemon.modbus.registers import Control, JobKind, Register, to_words
from motiond.daemon.runlog.records import EventRecord, JobRecord, OutcomeRecord, TickRecord
from motiond.models.errors import ErrorCode
from tests.daemon.harness import BRISK, Daemon, motiond, until

TABLES = {
    "limits": BRISK,
    "streamer": {"late_tick_limit": 30},
    "modbus": {"heartbeat_timeout": 30},
    "outputs": {"grip": {"bit": 0}, "glue": {"bit": 2, "on_stop": "off"}},
    "inputs": {"door": {"bit": 0}},
    "programs": {"7": "pick.toml"},
}
PICK = """max_offset = [50, 50, 50, 0, 0, 0]
moves = [{ pose = [1000, 0, 800, 180, 0, 0], with_offset = true, outputs = { grip = true }, dwell = 0.3 }]
"""


def to(angle, **outputs):
    return {"joints": [angle, 0, 0, 0, 0, 0], "outputs": outputs}


def report_of(daemon, job):
    status, text = daemon.http("GET", f"/page/reports/{quote(job)}")
    assert status == 200, text
    return text


def logged_jobs(daemon):
    records = daemon.records(JobRecord | EventRecord)
    return {record.id if isinstance(record, JobRecord) else record.job for record in records}


def first_run(daemon, seen):
    job = daemon.submit(to(1, glue=True), {"dwell": 30}, id="held")
    until(lambda: daemon.status()["outputs"]["glue"] and daemon.status()["move"] == 2)
    daemon.post("/hold")
    daemon.wait_for_state("held")
    daemon.post("/resume")
    daemon.wait_for_state("moving")
    daemon.post("/abort")
    daemon.wait(job)
    seen.fresh_report = report_of(daemon, job)

    daemon.plant.problem[0] = ErrorCode.EMERGENCY_STOP
    daemon.wait_for_state("fault")
    daemon.plant.problem[0] = 0
    until(lambda: daemon.http("POST", "/reset")[0] == 200)

    job = daemon.submit(to(2, glue=True), to(90), id="jam", prefer="time")
    until(lambda: daemon.status()["joints"][0] > 10)
    daemon.plant.jammed[:] = 1
    daemon.wait(job)
    daemon.plant.jammed[:] = 0
    until(lambda: daemon.http("POST", "/reset")[0] == 200)

    daemon.submit(to(0), id="cut", duration=60)
    daemon.submit(to(1), id="waiting")
    until(lambda: {"cut", "waiting"} <= logged_jobs(daemon))
    seen.old_cursor = daemon.http("GET", "/events")[1]["cursor"]
    daemon.process.kill()
    daemon.process.wait()


def second_run(daemon, seen):
    seen.crash_reports = [report_of(daemon, job) for job in ("cut", "waiting")]
    until(lambda: "Job held started" in str(daemon.http("GET", "/events")))  # once the earlier log is read
    seen.after_restart = daemon.http("GET", f"/events?after={seen.old_cursor}")[1]
    daemon.post("/reset")
    plc = daemon.plc()
    for word, override in ((0, 100), (Control.ENABLE | Control.ABORT, 100), (Control.ENABLE, 80)):
        plc.write(Register.CONTROL, [word, override])
    plc.write(Register.INPUTS, [1])
    plc.write(Register.JOB_KIND, [JobKind.PROGRAM, 7])
    plc.write(Register.TARGET, to_words("f", [10, 0, -5], low_first=False))
    for number in (0, 1, 2, 2, 2):
        plc.write(Register.SEQUENCE, [number])
    seen.plc_job = daemon.wait(until(lambda: (status := daemon.status())["job"] or status["last_job"]))
    seen.news = daemon.http("GET", f"/events?after={seen.after_restart['cursor']}")[1]
    seen.served = daemon.http("GET", "/events?limit=500")[1]
    seen.notable = daemon.http("GET", "/events?routine=false&limit=2")[1]
    seen.nothing_new = daemon.http("GET", f"/events?after={seen.served['cursor']}")[1]
    seen.bad_queries = [daemon.http("GET", f"/events?{query}") for query in ("limit=0", "limit=x", "since=1")]


@pytest.fixture(scope="module")
def shift(tmp_path_factory, compiled):
    folder = tmp_path_factory.mktemp("cell")
    (folder / "pick.toml").write_text(PICK)
    daemon, seen = Daemon(folder, **TABLES), SimpleNamespace()
    try:
        first_run(daemon, seen)
        daemon.start()
        second_run(daemon, seen)
    finally:
        daemon.stop()
    assert "Traceback" not in daemon.child.output.read_text()
    seen.daemon, seen.state = daemon, daemon.state_directory
    seen.events = json.loads(motiond("events", "--config", daemon.config, "--json").stdout)["events"]
    return seen


def find(shift, kind, **fields):
    return [event for event in shift.events if event["kind"] == kind and fields.items() <= event.items()]


def test_everything_that_was_not_routine_is_told_in_order(shift):
    def label(event):
        return f"{event['kind']} {event.get('error', {}).get('code', event.get('on', ''))}".strip()

    assert [label(event) for event in shift.events if event["severity"] != "routine"] == [
        *("daemon_start", "ready", "hold", "resume", "abort", "job_end 305"),
        *("fault 501", "reset", "fault 400", "job_end 400", "reset", "missing"),
        *("daemon_start", "job_end 307", "job_end 307", "fault 307", "reset"),
        *("enable True", "enable False", "enable True", "abort_bit True", "abort_bit False", "override"),
        *("turned_away", "daemon_stop"),
    ]
    assert find(shift, "resume")[0]["text"] == "Resumed: HTTP hold released by http 127.0.0.1"
    assert [event["percent"] for event in find(shift, "override")] == [80]
    assert re.match("Sequence number 2 from .* a job was still open", find(shift, "turned_away")[0]["text"])
    assert [(event["name"], event["on"]) for event in find(shift, "input")] == [("door", True)]


def test_outputs_are_told_by_name_as_they_really_switched(shift):
    switches = [(event["name"], event["on"], event["job"], event["move"]) for event in find(shift, "output")]
    assert switches == [
        *(("glue", on, "held", move) for on, move in ((True, 1), (False, 2), (True, 2), (False, 2))),
        *(("glue", True, "jam", 1), ("glue", False, "jam", 2), ("grip", True, shift.plc_job["id"], 1)),
    ]


def test_a_fault_names_its_move_and_is_stamped_before_the_robot_brakes(shift):
    (fault,), (end,) = find(shift, "fault", job="jam"), find(shift, "job_end", job="jam")
    records = shift.daemon.records(TickRecord | OutcomeRecord)
    last = next(place for place, record in enumerate(records) if getattr(record, "id", None) == "jam")
    at_full_speed = next(record for record in reversed(records[:last]) if record.rate == 1)
    braking = records[last].time - at_full_speed.time
    stamped_before_end = (datetime.fromisoformat(end["time"]) - datetime.fromisoformat(fault["time"])).total_seconds()
    assert fault["move"] == 2 and braking > 0.1 and stamped_before_end == pytest.approx(braking, abs=0.002)


def test_the_endpoint_tells_the_same_history_as_the_logs_also_from_before_the_restart(shift):
    assert shift.served["events"] == shift.events[:-1]  # all but the daemon's stop
    assert shift.after_restart["events"] + shift.news["events"] == shift.served["events"]
    assert (shift.after_restart["continues"], shift.news["continues"]) == (False, True)
    assert shift.nothing_new == {"events": [], "cursor": shift.served["cursor"], "continues": True}
    assert [event["kind"] for event in shift.notable["events"]] == ["override", "turned_away"]
    assert all(status == 400 and "limit=1 to 500" in body["error"]["message"] for status, body in shift.bad_queries)


def test_events_are_chosen_by_time_and_printed_as_lines(shift):
    since, until_then = (find(shift, kind)[0]["time"] for kind in ("fault", "reset"))
    lines = motiond("events", shift.state, "--since", since, "--until", until_then).stdout.splitlines()
    assert len(lines) == 1 and lines[0].endswith(
        "! Fault: the simulated controller reports emergency stop [501 EMERGENCY_STOP]"
    )
    assert len(motiond("events", shift.state, "--since", "2h").stdout.splitlines()) == len(shift.events)
    wrong = motiond("events", shift.state, "--since", "yesterday")
    assert wrong.returncode == 2 and "30min, 8h or 2d" in wrong.stderr


def test_runs_shows_what_happened_between_jobs_and_what_a_plc_ordered(shift):
    text = motiond("runs", shift.state).stdout
    for part in ("[501 EMERGENCY_STOP]", "[307 INTERRUPTED]", "number 2 from", "program 7, offset 10 0 -5 0 0 0"):
        assert text.count(part) == 1
    assert text.count("The daemon started") == 2 and re.search(r"unfinished .* waiting\n", text)
    faults = json.loads(motiond("runs", shift.state, "--outcome", "faulted", "--json").stdout)
    assert [job["id"] for job in faults["jobs"]] == ["jam"]
    assert [event["kind"] for event in faults["events"]] == ["fault", "missing", "fault"]


def test_a_record_tells_lag_from_error(shift):
    assert max(shift.plc_job["peak_following_error"]) < 0.01 < 0.5 < max(shift.plc_job["peak_tracking_error"])
    (jam,) = (record for record in shift.daemon.records(OutcomeRecord) if record.id == "jam")
    assert jam.tracking.peak_following_error[0] > 0.03  # rad; the limit is 2 deg


def test_replay_and_the_report_open_with_the_shift(shift, tmp_path):
    result = json.loads(motiond("replay", shift.state, "--json", "--report", tmp_path / "a.html").stdout)
    assert result["shift"]["jobs"] == {"done": 1, "aborted": 1, "faulted": 1, "unfinished": 2}
    assert len(result["jobs"]) == 5 and result["events"] == [
        each for each in shift.events if each["severity"] != "routine"
    ]
    losses = {loss["name"]: loss["seconds"] for loss in result["shift"]["losses"]}
    down = [datetime.fromisoformat(find(shift, kind)[-1]["time"]) for kind in ("missing", "daemon_start")]
    assert losses["Daemon died"] == pytest.approx((down[1] - down[0]).total_seconds())
    opening = (tmp_path / "a.html").read_text().partition("<body>")[2].partition("</section>")[0]
    assert ErrorCode.EMERGENCY_STOP.remedy in opening and "3 faults" in opening and "badge good" not in opening
    assert f"{shift.daemon.logs()[0].name} is cut short" in opening


def test_a_fresh_report_has_the_jobs_end_and_no_warning(shift):
    assert "Job held was aborted" in shift.fresh_report
    assert "cut short" not in shift.fresh_report and "incomplete" not in shift.fresh_report


def test_jobs_that_a_crash_cut_off_have_reports(shift):
    running, waiting = shift.crash_reports
    assert all("The daemon died while a job was open [307 INTERRUPTED]" in text for text in (running, waiting))
    assert "The log ends in the middle of job cut" in running and "Job waiting was queued" in waiting


def test_jobs_are_known_to_be_cut_off_even_without_the_log_that_they_were_in(shift, tmp_path):
    shutil.copy(shift.daemon.logs()[1], tmp_path)
    listed = json.loads(motiond("runs", tmp_path, "--json", "--outcome", "unfinished").stdout)
    assert [job["id"] for job in listed["jobs"]] == ["cut", "waiting"]
    assert "The logs before 00000002-" in listed["events"][0]["text"]


def test_replay_and_the_report_keep_to_a_period(shift, tmp_path):
    since, until_then = find(shift, "fault")[0]["time"], find(shift, "job_end", job="jam")[0]["time"]
    period = "--since", since, "--until", until_then
    result = json.loads(motiond("replay", shift.state, *period, "--json", "--report", tmp_path / "a.html").stdout)
    assert [job["id"] for job in result["jobs"]] == ["jam"] and result["shift"]["jobs"] == {"faulted": 1}
    assert (result["shift"]["began"], result["shift"]["ended"]) == (since, until_then)
    assert [event["kind"] for event in result["events"]] == ["fault", "reset", "fault"]
    opening = (tmp_path / "a.html").read_text().partition("<body>")[2].partition("</section>")[0]
    assert "2 faults" in opening and "HTTP hold" not in opening and "cut short" not in opening
    swapped = motiond("replay", shift.state, "--since", until_then, "--until", since)
    assert swapped.returncode and "swap them" in swapped.stderr
    empty = motiond("replay", shift.state, "--since", "2999-01-01")
    assert empty.returncode and "nothing of that time" in empty.stderr
