"""The two answers of a replay, on logs that the released daemon wrote against the simulator and each emulator.

In each log, "held" is held, resumed and slowed to 70 %, and "aborted" is aborted. On the arms, "held" has a via point,
two blended lines and an arc.
"""

import json
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from motiond.daemon.jobs.planning import JobPlanner
from motiond.daemon.replay.checks.rate_orders import RateOrderCheck
from motiond.daemon.replay.reading.logs import Logs
from motiond.daemon.replay.replayer import replay
from motiond.daemon.runlog.reader import LogReader
from motiond.daemon.runlog.records import EventRecord, JobRecord, OutcomeRecord
from motiond.daemon.status.outcomes import Outcome
from motiond.models.errors import ErrorCode, MotionError
from motiond.planners.timing.speed_override import TimeScaler
from tests.daemon.logs import Recorder, rewrite, ticks

LOGS = Path(__file__).parents[1] / "data" / "0.1.0" / "interrupted"
DRIVERS = ["sim", "motoros", "nx100", "tracked"]

pytestmark = pytest.mark.usefixtures("compiled")


@pytest.fixture
def no_planner(monkeypatch):
    def refuse(*_):
        raise MotionError(ErrorCode.UNREACHABLE, "this planner plans nothing")

    monkeypatch.setattr(JobPlanner, "plan", refuse)


@pytest.fixture(scope="module")
def log(tmp_path_factory, compiled):
    with Recorder(path := tmp_path_factory.mktemp("log") / "a.mcap") as cell:
        cell.run([20, 0, 0, 0, 0, 0], id="slowed", rates={20: 0.5})
    return path


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_released_log_is_sound_with_no_planner_at_all(driver, no_planner):
    result = replay(LOGS / f"{driver}.mcap")
    assert [(job.outcome, job.sound, job.same_plan) for job in result.jobs] == [
        ("done", True, False),
        ("aborted", True, False),
    ]
    assert (result.sound, result.same_plan, result.identical) == (True, False, False)
    assert result.first_plan_change == "job held: it is now refused: this planner plans nothing"
    assert ("owns the clock" in result.summary()) == (driver == "nx100") == bool(result.not_judged)
    assert {0.0, 0.7, 1.0} == {tick.rate for tick in ticks(LogReader(LOGS / f"{driver}.mcap"))}


def test_a_log_of_format_2_with_waits_at_stops_and_shaped_setpoints_is_sound(no_planner):
    reader = LogReader(path := LOGS.parents[1] / "format-2.mcap")
    logged = ticks(reader)
    assert reader.header.format == 2 and any(tick.waiting for tick in logged) and any(tick.shaping for tick in logged)
    result = replay(path)
    assert result.sound and result.complete and result.setpoints == sum(bool(tick.cmd) for tick in logged)


def test_a_changed_planner_leaves_the_log_sound_in_every_output(log, monkeypatch, motiond, tmp_path):
    result = replay(log)
    assert result.identical and result.sound and result.same_plan
    plan, logged = JobPlanner.plan, result.jobs[0].duration
    monkeypatch.setattr(JobPlanner, "plan", lambda self, job, *start: plan(self, replace(job, duration=2.0), *start))
    code, out, _ = motiond("replay", log, "--report", tmp_path / "a.html")
    change = f"it takes 2.000 s in place of {logged:.3f} s"
    assert code == 1 and "not identical" in out and "The log is sound." in out and "plan for 0 of 1 jobs" in out
    assert f"job slowed: sound; planned differently today: {change}" in out
    report = (tmp_path / "a.html").read_text()
    assert '"badge good">log sound<' in report and change in report
    code, out, _ = motiond("replay", log, "--json", "--require", "sound")
    answers = json.loads(out)
    for answer in (answers, answers["jobs"][0]):
        assert (code, answer["sound"], answer["same_plan"]) == (0, True, False)
    assert motiond("replay", log, "--require", "sound", "--require", "same-plan")[0] == 1


def test_a_changed_time_scaler_changes_neither_answer(log, monkeypatch):
    advance_by = TimeScaler.advance_by
    monkeypatch.setattr(TimeScaler, "advance_by", lambda self, ticks, rate: advance_by(self, ticks, rate**2))
    result = replay(log)
    assert (result.sound, result.same_plan, result.identical) == (True, True, False)


def test_a_changed_logged_plan_is_unsound_although_todays_setpoints_are_identical(log, tmp_path):
    def edit(records):
        records[0].plan.coefficients[-1][0][0] += 1e-5
        return records

    result = replay(rewrite(log, tmp_path / "a.mcap", edit))
    assert (result.sound, result.same_plan, result.identical) == (False, False, True)
    assert re.match(r"job slowed: tick \d+: joint S is 0.000573 deg off the logged plan", result.first_flaw)


def setpoint(tick):
    tick.cmd[4] += 1e-6


def measurement(tick):
    tick.act[4] += 1e-6


def trajectory_time(tick):
    tick.s += 1e-4


def no_trajectory_time(tick):
    tick.s = None


def rate(tick):
    tick.rate = 0.9


def rate_of_zero(tick):
    tick.rate = 0.0


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("tamper", [setpoint, measurement, trajectory_time, no_trajectory_time, rate, rate_of_zero])
def test_a_tampered_tick_is_located(driver, tamper, tmp_path, no_planner):
    places = []

    def edit(records):
        tick = next(tick for tick in ticks(records) if tick.cmd and tick.act and tick.s > 0.1)
        tamper(tick)
        places.append(tick.tick)
        return records

    result = replay(rewrite(LOGS / f"{driver}.mcap", tmp_path / "a.mcap", edit))
    assert not result.sound and result.first_flaw.startswith(f"job held: tick {places[0]}: ")
    assert [job.sound for job in result.jobs] == [False, True]


def hold_never_asked(records):
    for tick in ticks(records):
        tick.rate = tick.rate or 1.0


def hold_never_ordered(records):
    records.remove(next(record for record in records if isinstance(record, EventRecord) and "hold" in record.message))


def another_override(records):
    for tick in ticks(records):
        tick.rate = 0.6 if tick.rate == 0.7 else tick.rate


def jerky_ramp(records):
    """Every setpoint is still on the plan, at its logged time."""
    held = [tick for tick in ticks(records) if tick.rate == 0]
    held[4].s, held[4].cmd, held[4].error = held[3].s, held[3].cmd, None


def another_start(records):
    next(record for record in records if isinstance(record, JobRecord)).plan.start[0] += 0.01


def knots_out_of_order(records):
    next(record for record in records if isinstance(record, JobRecord)).plan.knot_times.reverse()


def abort_logged_as_done(records):
    [record for record in records if isinstance(record, OutcomeRecord)][-1].outcome = Outcome.DONE


@pytest.mark.parametrize(
    ("tamper", "flaw"),
    [
        (hold_never_asked, r"held: tick \d+: the setpoints run at 99.* but the rate is 100 %"),
        (hold_never_ordered, r"held: tick \d+: the rate changes to 0 %, which no logged hold or override ordered"),
        (another_override, r"held: tick \d+: the rate changes to 60 %"),
        (jerky_ramp, r"held: tick \d+: the setpoints of joint \w break its acceleration limit"),
        (another_start, "held: its plan does not begin in its logged start state: joint S differs by 0.573 deg"),
        (knots_out_of_order, "held: part of its plan is missing from the log, or damaged"),
        (abort_logged_as_done, r"aborted: tick \d+: the rate changes to 0 %"),
    ],
)
def test_a_log_that_contradicts_itself_is_not_sound(tamper, flaw, tmp_path, no_planner):
    result = replay(rewrite(LOGS / "sim.mcap", tmp_path / "a.mcap", lambda records: tamper(records) or records))
    assert not result.sound and re.match(f"job {flaw}", result.first_flaw)


def test_a_job_whose_first_ticks_stand_at_a_gate_is_sound(tmp_path, compiled):
    with Recorder(path := tmp_path / "a.mcap") as cell:
        cell.run([5, 0, 0, 0, 0, 0])
    job, found = next(iter(Logs(path)))
    gated = found.number < 20
    assert RateOrderCheck(job).take(found._replace(gated=gated * 1.0, rate=found.rate * ~gated)) is None
