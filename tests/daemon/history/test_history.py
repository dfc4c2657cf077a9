"""The history of logs that are missing, rotated or old, and the sums of a shift."""

import asyncio
import json
import shutil
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from motiond.daemon.cell.loading import simulated_cell
from motiond.daemon.history.series import LogSeries
from motiond.daemon.history.shift import ShiftCounter
from motiond.daemon.history.text import shift_lines
from motiond.daemon.history.wording import hold_event, output_event
from motiond.daemon.replay.replayer import replay
from motiond.daemon.runlog import writer
from motiond.daemon.runlog.header import cell_record
from motiond.daemon.runlog.records import EventRecord, OutcomeRecord
from motiond.daemon.service.event_log import KEPT_EVENTS, EventLog
from motiond.daemon.status.events import Event, Kind
from motiond.daemon.status.outcomes import Outcome, Problem
from motiond.models.errors import ErrorCode, MotionError
from tests.daemon.harness import motiond, until
from tests.daemon.logs import rewrite

RELEASED = Path(__file__).parents[1] / "data" / "0.1.0"
NOON = datetime(2027, 3, 1, 12, tzinfo=UTC)
E_STOP = Problem.of(MotionError(ErrorCode.EMERGENCY_STOP, "pressed"))


def history(*paths, since=None):
    series, events = LogSeries(paths, since), []
    series.listeners.append(events.append)
    series.read_events()
    return events


def shift_of(*entries, period=()):
    counter = ShiftCounter(*(NOON + timedelta(seconds=seconds) for seconds in period))
    for seconds, kind, fields in entries:
        counter.take(Event(NOON + timedelta(seconds=seconds), kind, "notice", "", **fields))
    return counter.result()


@pytest.fixture
def run_log(tmp_path):
    yield (log := writer.RunLog(tmp_path, cell_record(simulated_cell("hp20d")), budget=10**9))
    log.close()


@pytest.fixture
def four_logs(run_log, tmp_path, monkeypatch):
    """Of one daemon, with a hold that begins in the first."""
    monkeypatch.setattr(writer, "MAX_FILE_AGE", -1)
    log, now = EventLog(run_log), time.monotonic()
    log.write_change("hold", hold_event(now, "HTTP hold", True, None, []), stands=True)
    for number in range(1, 5):
        log.write(EventRecord(time.monotonic(), "note", f"In log {number}"))
        run_log.rotate_if_due()
    run_log.close()
    return sorted(tmp_path.glob("*.mcap"))


def test_each_moment_is_lost_to_one_cause_only():
    shift = shift_of(
        (0, Kind.DAEMON_START, {}),
        (2, Kind.READY, {}),
        (5, Kind.OVERRIDE, {"percent": 75}),  # it costs nothing until a job runs
        (10, Kind.JOB_START, {"job": "a"}),
        (30, Kind.HOLD, {"name": "PLC hold"}),
        (40, Kind.FAULT, {"error": E_STOP}),
        (41, Kind.JOB_END, {"job": "a", "outcome": Outcome.FAULTED}),
        (100, Kind.DAEMON_STOP, {}),
        (107, Kind.DAEMON_START, {}),
        (107, Kind.FAULT, {"error": E_STOP, "standing": True}),
        (120, Kind.RESET, {}),
        (130, Kind.ENABLE, {"on": False}),
        (133, Kind.JOB_END, {"job": "b", "outcome": Outcome.REFUSED, "error": E_STOP}),
    )
    assert [(loss.name, loss.seconds, loss.count, loss.standing) for loss in shift.losses] == [
        ("Fault 501 EMERGENCY_STOP", 73, 1, False),
        ("PLC hold", 10, 1, False),
        ("Daemon stopped", 7, 1, False),
        ("Override below 100 %", 5, 1, False),
        ("Enable off", 3, 1, True),
    ]
    assert (shift.lost, shift.jobs) == (98, {"refused": 1, "faulted": 1})
    assert [(refusal.count, refusal.advice) for refusal in shift.refusals] == [(1, E_STOP.remedy)]


@pytest.mark.parametrize(
    ("period", "span", "jobs", "losses"),
    [
        ((15, 45), 30, {"done": 1}, {"PLC hold": (1, 5)}),
        ((45, 65), 20, {}, {"Fault 501 EMERGENCY_STOP": (1, 15)}),
        ((72, 74), 2, {}, {"Daemon stopped": (1, 2), "Fault 501 EMERGENCY_STOP": (1, 0)}),
        ((-9, 12), 12, {"done": 1}, {"PLC hold": (1, 2)}),
    ],
)
def test_a_period_counts_what_stood_in_it_and_the_jobs_that_began_in_it(period, span, jobs, losses):
    events = [
        (0, Kind.JOB_START, {"job": "a"}),
        (10, Kind.HOLD, {"name": "PLC hold"}),
        (20, Kind.RESUME, {"name": "PLC hold"}),
        (30, Kind.JOB_END, {"job": "a", "outcome": Outcome.DONE}),
        (40, Kind.JOB_START, {"job": "b"}),
        (48, Kind.JOB_END, {"job": "b", "outcome": Outcome.DONE}),
        (50, Kind.FAULT, {"error": E_STOP}),
        (70, Kind.DAEMON_STOP, {}),
        (80, Kind.DAEMON_START, {}),
    ]
    shift = shift_of(*events, period=period)
    assert ((shift.ended - shift.began).total_seconds(), shift.jobs) == (span, jobs)
    assert {loss.name: (loss.count, loss.seconds) for loss in shift.losses} == losses
    assert shift_of(*events, period=(90, 99)) is None and shift_of(*events, period=(-9, -5)) is None


def test_a_period_leaves_out_the_logs_around_it_and_misses_only_its_own(four_logs, tmp_path):
    for hour, log in enumerate(four_logs, 10):
        shutil.copy(log, tmp_path / f"{hour:08d}-20270301T{hour}0000Z.mcap")
        log.unlink()
    (tmp_path / "00000001-20270301T010000Z.mcap").write_bytes(b"")
    series = LogSeries([tmp_path])
    series.keep_to(NOON - timedelta(minutes=50), NOON - timedelta(minutes=10))
    series.read_events()
    assert [writer.number_of(file) for file in series.files] == [11, 12] and not series.flaws


def test_the_stop_that_ends_the_logs_is_no_cause():
    runs = [(0, Kind.DAEMON_START, {}), (10, Kind.DAEMON_STOP, {}), (15, Kind.DAEMON_START, {})]
    (loss,) = shift_of(*runs, (16, Kind.READY, {}), (20, Kind.DAEMON_STOP, {})).losses
    assert (loss.name, loss.count, loss.seconds) == ("Daemon stopped", 1, 5)


def test_many_causes_stay_a_few_lines_that_add_up_and_keep_every_fault():
    holds = [
        (10 * number + 5 * (kind == Kind.RESUME), kind, {"name": f"hold {number}"})
        for number in range(30)
        for kind in (Kind.HOLD, Kind.RESUME)
    ]
    lines = shift_lines(shift_of(*holds, (300, Kind.FAULT, {"error": E_STOP}), (301, Kind.RESET, {})))
    assert len(lines) == 11 and "Time lost: 2 min 31 s" in lines[0]
    assert "1.0 s  Fault 501" in lines[-2] and "1 min 50 s  22 other causes (22 times)" in lines[-1]


def test_time_in_a_missing_log_is_unknown_and_not_lost():
    shift = shift_of((0, Kind.FAULT, {"error": E_STOP}), (10, Kind.MISSING, {}), (3610, Kind.JOB_START, {"job": "a"}))
    assert (shift.lost, shift.unknown, shift.jobs) == (10, 3600, {"unfinished": 1})


def test_time_lost_is_counted_after_the_clock_was_set_back():
    shift = shift_of((3600, Kind.READY, {}), (0, Kind.FAULT, {"error": E_STOP}), (10, Kind.RESET, {}))
    assert (shift.lost, shift.began) == (10, NOON)


def test_what_stands_is_told_once_and_by_a_later_log_alone_too(four_logs, tmp_path):
    assert [event.kind for event in history(tmp_path)] == ["hold", *["note"] * 4]
    assert [(event.kind, event.standing) for event in history(four_logs[2])] == [("hold", True), ("note", False)]
    assert replay(tmp_path).complete


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (Path.unlink, "log 2 is missing from"),
        (lambda path: path.write_bytes(b""), "it is empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:200]), "it is empty"),
    ],
)
def test_a_log_that_a_folder_has_lost_is_told_in_its_place(four_logs, tmp_path, damage, words):
    damage(four_logs[1])
    events, result = history(tmp_path), replay(tmp_path)
    assert [event.kind for event in events] == ["hold", "note", "missing", "hold", "note", "note"]
    assert words in events[2].text and (events[2].time, events[2].ends) == (events[1].time, events[3].time)
    assert not (result.complete or result.sound or result.identical) and words in result.summary()


def test_events_exits_1_for_a_missing_log_but_not_for_one_that_was_not_named(four_logs, tmp_path):
    named = motiond("events", four_logs[0], four_logs[3])
    assert named.returncode == 0 and "logs 2 to 3 are not among those given" in named.stdout
    four_logs[2].unlink()
    whole = motiond("events", tmp_path, "--json")
    assert whole.returncode == 1 and "log 3 is missing" in json.loads(whole.stdout)["missing"][0]


def test_a_log_in_use_is_not_cut_short_but_its_copy_is(run_log, tmp_path):
    path = run_log.write(EventRecord(time.monotonic(), "note", "Written"))
    run_log.flushed().result(10)
    (copy := tmp_path / "copy.mcap").write_bytes(path.read_bytes())
    assert [event.kind for event in history(path)] == ["note"]
    assert "copy.mcap is cut short" in history(copy)[-1].text


def test_records_that_did_not_reach_the_disk_are_told_in_the_next_log(run_log, tmp_path):
    log = EventLog(run_log)
    log.write(EventRecord(time.monotonic(), "bad", "\ud800"))
    until(lambda: run_log.lost)
    run_log.rotate_if_due()
    path = log.write(EventRecord(time.monotonic(), "note", "Written"))
    run_log.close()
    assert "have not reached the disk" in history(path)[0].text


def test_since_an_events_own_time_finds_it_though_that_was_rounded_up(run_log):
    path = run_log.begin_file()
    run_log.write(EventRecord(time.monotonic(), "note", "With the header"))
    run_log.flush()
    run_log.write(EventRecord(int(time.time()) + 1.0007 - run_log.header.clock_offset, "note", "Last of its chunk"))
    run_log.close()
    last = history(path)[-1]
    assert last.time.microsecond == 1000 and history(path, since=last.time) == [last]


def test_since_skips_the_chunks_before_it(run_log):
    for age in (300, 200, 100):
        path = run_log.write(EventRecord(time.monotonic() - age, "note", f"Age {age}"))
        run_log.flushed().result(10)
    since = datetime.now(UTC) - timedelta(seconds=150)
    assert [event.text for event in history(path, since=since)] == ["Age 100"]


def test_a_flood_of_outputs_crowds_out_no_fault_and_a_poller_learns_that_it_missed_some(run_log):
    log = EventLog(run_log)
    log.write(EventRecord(time.monotonic(), Kind.FAULT, "Fault: pressed", error=E_STOP))
    cursor = asyncio.run(log.latest("", 1, True, None)).cursor
    for number in range(KEPT_EVENTS + 1):
        log.write(output_event(time.monotonic(), "grip", number % 2 == 0))
    assert not asyncio.run(log.latest(cursor, KEPT_EVENTS, True, None)).continues
    assert asyncio.run(log.latest(cursor, KEPT_EVENTS, False, None)).continues
    assert [event.error for event in asyncio.run(log.latest("", 5, False, None)).events] == [E_STOP]


def test_a_log_of_the_first_release_tells_what_it_can():
    events = history(RELEASED / "sim" / "state")
    assert [event.text for event in events if event.job == "pick-1"] == [
        "Job pick-1 started",
        "Held: HTTP hold set by http 127.0.0.1",
        "Resumed: HTTP hold released by http 127.0.0.1",
        *("Output grip on", "Output glue on", "Output glue off"),
        "Job pick-1 is done",
    ]
    assert "from motiond 0.1.0" in events[0].text and not any("override 100" in event.text for event in events)
    assert (events[-1].kind, events[-1].job) == ("fault", None)
    assert "emergency stop, still at the end" in "\n".join(replay(RELEASED / "sim" / "state").history_lines())


def test_in_such_a_log_a_stop_turns_off_the_outputs_that_it_did(tmp_path):
    def faulted_in_move_2(records):
        last = next(place for place, record in enumerate(records) if getattr(record, "kind", None) == "off")
        end = records[last].time
        return [
            *records[:last],
            EventRecord(end, "fault", "pressed"),
            OutcomeRecord("pick-1", end, Outcome.FAULTED, E_STOP),
        ]

    (log,) = (RELEASED / "sim").glob("state/runs/*.mcap")
    off, fault, _ = history(rewrite(log, tmp_path / "a.mcap", faulted_in_move_2))[-3:]
    assert (off.name, off.on, fault.error, fault.move) == ("glue", False, E_STOP, 2)
