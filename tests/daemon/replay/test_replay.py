import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from msgspec.structs import replace

from motiond.daemon.client.process import write_cell
from motiond.daemon.replay.reading import jobs
from motiond.daemon.replay.replayer import replay
from motiond.daemon.runlog.reader import LogReader
from motiond.daemon.runlog.records import JobRecord
from motiond.drivers.sim.backend import Backend
from motiond.models.errors import MotionError
from tests.daemon.logs import Recorder, rewrite, ticks

FORMAT_1 = Path(__file__).parents[1] / "data" / "format-1.mcap"
URDF = Path(__file__).parents[3] / "models/robot/builtin" / "hp20d.urdf"
OUT, HOME = [40, 10, -20, 0, -30, 0], [0] * 6
FORMULA = '=HYPERLINK("x")'
TOKEN = "a-token-that-stays-secret"

pytestmark = pytest.mark.usefixtures("compiled")


@pytest.fixture(scope="module")
def log(tmp_path_factory, compiled):
    """A job with a hold and an override, a refused one and a pose; the cell file and the URDF are then deleted."""
    folder = tmp_path_factory.mktemp("log")
    urdf = Path(shutil.copy(URDF, folder))
    with Recorder(folder / "run.mcap", robot={"model": str(urdf)}, http={"token": TOKEN}) as cell:
        cell.run(OUT, id="held", rates={40: 0.0, 150: 0.6})
        cell.run({"pose": [5000, 0, 0, 0, 0, 0]}, id=FORMULA)
        cell.run({"pose": [1000, 200, 600, 180, 0, 0]}, id="pose")
    urdf.unlink()
    return folder / "run.mcap"


def nudged(tick, amount):
    def edit(records):
        ticks(records)[tick].cmd[2] += amount
        return records

    return edit


def test_holds_and_overrides_replay_identically_from_the_log_alone(log, motiond, monkeypatch):
    monkeypatch.setattr(Backend, "open", lambda *_: pytest.fail("replay opened a controller link"))
    code, out, _ = motiond("replay", log, "--json")
    result = json.loads(out)
    assert (code, result["identical"], result["complete"], result["driver"]) == (0, True, True, "sim")
    assert [job["outcome"] for job in result["jobs"]] == ["done", "refused", "done"]
    assert result["jobs"][0]["setpoints"] > 100 * result["jobs"][0]["duration"] + 100
    assert result["tolerance"] == 0


def test_a_standard_reader_opens_the_log_and_finds_no_secret(log):
    with log.open("rb") as file:
        messages = [(channel.topic, message.data) for _, channel, message in make_reader(file).iter_messages()]
    assert {topic for topic, _ in messages} == {"/cell", "/job", "/tick", "/event", "/outcome"}
    assert len(messages) == 1 + len(list(LogReader(log)))
    assert not any(TOKEN.encode() in data for _, data in messages)


def test_one_changed_setpoint_is_named(log, tmp_path, motiond):
    code, out, _ = motiond("replay", rewrite(log, tmp_path / "a.mcap", nudged(170, 1e-12)))
    assert code == 1
    assert "not identical: job held: tick 170: joint U differs" in out
    assert "plans the job differently" not in out


def test_another_processor_gets_a_tolerance_that_is_stated(log, tmp_path):
    def elsewhere(header):
        header.processor = "another"

    close = replay(rewrite(log, tmp_path / "a.mcap", nudged(170, 1e-9), elsewhere))
    assert close.identical and "within 1e-07 rad" in close.summary()
    assert not replay(rewrite(log, tmp_path / "b.mcap", nudged(170, 1e-6), elsewhere)).identical


def test_other_libraries_are_named_and_get_the_same_tolerance(log, tmp_path):
    def before_an_upgrade(header):
        assert header.libraries["numpy"] == np.__version__ and {"numba", "LLVM", "onnxruntime"} < set(header.libraries)
        header.libraries["numpy"] = "1.0"

    change = f"numpy 1.0 then, {np.__version__} now"
    close = replay(rewrite(log, tmp_path / "a.mcap", nudged(170, 1e-9), before_an_upgrade))
    assert close.identical and close.platform_changes == [change]
    assert change in close.summary() and "within 1e-07 rad" in close.summary()
    assert not replay(rewrite(log, tmp_path / "b.mcap", nudged(170, 1e-6), before_an_upgrade)).identical


def test_an_emptied_log_in_a_folder_is_named(log, tmp_path):
    (tmp_path / "1.mcap").touch()
    (tmp_path / "2.mcap").write_bytes(log.read_bytes())
    (tmp_path / "3.mcap").touch()  # a daemon has just begun it
    result = replay(tmp_path)
    assert result.jobs and not result.identical
    assert "1.mcap: it is empty" in result.summary() and "3.mcap" not in result.summary()


@pytest.mark.parametrize("lost", ["first", "middle", "settling", "job record"])
def test_a_log_that_lost_records_is_not_identical(log, tmp_path, lost):
    def edit(records):
        last_tick = ticks(records)[-1]
        assert last_tick.cmd is None
        gone = {"first": ticks(records)[0], "middle": ticks(records)[90], "settling": last_tick}.get(lost, records[0])
        return [record for record in records if record is not gone]

    result = replay(rewrite(log, tmp_path / "a.mcap", edit))
    assert not result.identical and not result.sound
    assert ("lost the record of a job" if lost == "job record" else "missing from the log") in result.first_difference


def test_records_of_a_refused_job_may_come_between_ticks(log, tmp_path):
    def edit(records):
        refused = [record for record in records if getattr(record, "id", None) == FORMULA]
        rest = [record for record in records if getattr(record, "id", None) != FORMULA]
        return [*rest[:20], refused[0], *rest[20:30], refused[1], *rest[30:]]

    result = replay(rewrite(log, tmp_path / "a.mcap", edit))
    assert result.identical and result.complete and result.setpoints == replay(log).setpoints


def test_a_long_hold_that_the_log_thinned_is_no_gap_in_the_feedback(log, tmp_path):
    def edit(records):
        for tick in ticks(records)[140:]:
            tick.time, tick.act_time = tick.time + 10, tick.act_time + 10
        return records

    tracking = replay(rewrite(log, tmp_path / "a.mcap", edit)).jobs[0].tracking
    assert tracking.gaps == 0 and tracking.feedback_rate == pytest.approx(100, rel=0.01)


def test_a_job_longer_than_a_batch_gives_the_same_result(log, monkeypatch):
    whole = replay(log).jobs[0]
    monkeypatch.setattr(jobs, "BATCH", 70)
    batched = replay(log).jobs[0]
    assert (batched.difference, batched.setpoints) == (None, whole.setpoints)
    assert batched.tracking.total.rms == pytest.approx(whole.tracking.total.rms)
    assert batched.tracking.lag == pytest.approx(whole.tracking.lag, rel=0.02)


def test_a_plan_that_changed_is_given_as_the_cause_and_the_outputs_are_still_written(log, tmp_path, motiond):
    def older(header):
        header.version, header.policy_hash = "0.0.1", "0ldp0licy"

    def planned_otherwise(records):
        records[0].job = replace(records[0].job, prefer="smooth")
        return records

    old = rewrite(log, tmp_path / "a.mcap", planned_otherwise, older)
    code, out, _ = motiond("replay", old, "--json", "--csv", tmp_path / "a.csv", "--report", tmp_path / "a.html")
    result = json.loads(out)
    assert code == 1
    assert re.search("plans the job differently.*motiond 0.0.1 then.*policy 0ldp0licy then", result["first_difference"])
    assert result["jobs"][0]["tracking"]["lag"] == pytest.approx(0.03, rel=0.05)
    assert len((tmp_path / "a.csv").read_text().splitlines()) == result["setpoints"] + 1
    assert "plans the job differently" in (tmp_path / "a.html").read_text()


def test_a_log_cut_anywhere_is_read_up_to_the_cut(log, tmp_path):
    content, counts = log.read_bytes(), []
    with log.open("rb") as file:
        chunks = make_reader(file).get_summary().chunk_indexes
    for size in np.linspace(chunks[1].chunk_start_offset, chunks[-1].chunk_start_offset + 100, 9):
        (cut := tmp_path / "cut.mcap").write_bytes(content[: int(size)] + bytes(int(size) % 2 * 4096))
        result = replay(cut)
        assert result.identical and not result.closed
        if result.jobs[-1].outcome is None:  # or the cut fell between two jobs
            assert f"ends in the middle of job {result.jobs[-1].id}, after tick" in result.summary()
            assert not result.complete
            counts.append(result.setpoints)
    assert len(counts) > 6 and counts == sorted(counts) and counts[-1] > counts[0] > 0


def test_damage_anywhere_gives_a_refusal_or_what_was_logged(log, tmp_path):
    content, whole = log.read_bytes(), list(LogReader(log))
    for place in np.random.default_rng(0).integers(len(content), size=60):
        (damaged := tmp_path / "a.mcap").write_bytes(
            content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :]
        )
        try:
            reader = LogReader(damaged)
            records = list(reader)
        except MotionError:
            continue
        assert records == whole[: len(records)]
        assert len(records) == len(whole) or not reader.closed


@pytest.mark.parametrize("content", [b"", b"t,x\n1,2\n", b"\x89MCAP0\r\n", bytes(5000)])
def test_an_empty_or_foreign_file_is_refused_plainly(tmp_path, motiond, content):
    (tmp_path / "a.mcap").write_bytes(content)
    (tmp_path / "kept.csv").write_text("earlier")
    code, out, err = motiond("replay", tmp_path / "a.mcap", "--csv", tmp_path / "kept.csv")
    assert (code, out) == (1, "") and "not a motiond run log" in err
    assert (tmp_path / "kept.csv").read_text() == "earlier"


def test_a_newer_format_is_refused(log, tmp_path):
    with pytest.raises(MotionError, match=r"log format 99 .* upgrade"):
        replay(rewrite(log, tmp_path / "a.mcap", edit_header=lambda header: setattr(header, "format", 99)))


def test_a_log_of_format_1_still_opens(tmp_path, motiond):
    """Later planners may plan it differently, but must never fail to read it."""
    _, out, _ = motiond("replay", FORMAT_1, "--json", "--report", tmp_path / "a.html")
    result = json.loads(out)
    assert result["complete"] and result["closed"] and result["sound"] and result["setpoints"] > 200
    assert [job["outcome"] for job in result["jobs"]] == ["done", "refused", "faulted"]
    assert result["jobs"][0]["tracking"]["lag"] == pytest.approx(0.03, rel=0.2)
    assert "FOLLOWING_ERROR" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize("option", ["--csv", "--report"])
def test_replay_never_writes_over_a_log(log, tmp_path, motiond, option):
    before = log.read_bytes()
    (tmp_path / "link.txt").symlink_to(log)
    renamed = Path(shutil.copy(log, tmp_path / "night.bak"))
    for target in (log, tmp_path / "link.txt", tmp_path / "other.mcap", renamed):
        code, _, err = motiond("replay", log, option, target)
        assert code == 1 and "would replace a log" in err
    assert log.read_bytes() == renamed.read_bytes() == before


def test_csv_has_a_row_for_each_setpoint_in_degrees(log, tmp_path, motiond):
    motiond("replay", log, "--job", "held", "--csv", tmp_path / "a.csv")
    names, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert names == ["t", *(f"{side}_{joint}" for side in ("cmd", "act") for joint in "SLURBT")]
    values = np.array(rows, float)
    np.testing.assert_allclose(values[:, 0], 0.01 * np.arange(len(rows)), atol=1e-6)
    np.testing.assert_allclose(values[[0, -1], 1:7], [HOME, OUT], atol=1e-9)


def test_a_folder_is_replayed_whole_and_a_bad_file_in_it_is_named(log, tmp_path):
    for name in ("1.mcap", "3.mcap"):
        shutil.copy(log, tmp_path / name)
    assert (result := replay(tmp_path)).identical and result.job_count == 6
    (tmp_path / "2.mcap").write_text("something else")
    assert not (result := replay(tmp_path)).identical and result.job_count == 6
    assert "2.mcap" in result.first_difference


def test_what_if_compares_another_preference(log, motiond):
    code, out, _ = motiond("replay", log, "--prefer", "smooth", "--json")
    job = json.loads(out)["jobs"][0]
    logged, tried = job["logged"]["effort"], job["tried"]["effort"]
    assert code == 0 and tried["duration"] > logged["duration"]
    assert tried["jerk"] < logged["jerk"] and tried["energy"] < logged["energy"]
    assert tried["acceleration_margin"] > logged["acceleration_margin"] >= 0
    assert 0 < job["tried"]["tool_error"] < job["logged"]["tool_error"]


def test_what_if_names_a_job_that_another_cell_refuses(log, tmp_path, motiond):
    write_cell(tmp_path / "narrow.toml", {"limits": {"upper": [30, 150, 250, 200, 130, 360]}})
    code, out, _ = motiond("replay", log, "--config", tmp_path / "narrow.toml", "--job", "held")
    assert code == 1 and re.search("held did not run: .*joint S at 40 deg is outside", out)
    write_cell(tmp_path / "other.toml", {"robot": {"model": "iiwa"}})
    assert "with 6 joints" in motiond("replay", log, "--config", tmp_path / "other.toml")[2]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], ["held", FORMULA, "pose"]),
        (["--outcome", "Done"], ["held", "pose"]),
        (["--error", "unreachable"], [FORMULA]),
        (["--id", "p*"], ["pose"]),
        (["--last", "1", "--outcome", "refused"], [FORMULA]),
        (["--since", "2027-01-01T00:01:41"], [FORMULA, "pose"]),
        (["--until", "2027-01-01T01:01:41+01:00"], ["held"]),
        (["--source", "modbus"], []),
    ],
)
def test_runs_filters_jobs(log, motiond, options, expected):
    assert [job["id"] for job in json.loads(motiond("runs", log.parent, "--json", *options)[1])["jobs"]] == expected


def test_runs_finds_a_source_with_capitals(log, tmp_path, motiond):
    def over_rtu(records):
        next(record for record in records if isinstance(record, JobRecord)).source = "modbus /dev/ttyUSB0"
        return records

    path = rewrite(log, tmp_path / "a.mcap", over_rtu)
    jobs = json.loads(motiond("runs", path, "--json", "--source", "ttyUSB0")[1])["jobs"]
    assert [job["id"] for job in jobs] == ["held"]


def test_a_period_in_another_zone_is_told_in_utc(log, motiond):
    period = "--since", "2027-01-01T02:01:41+02:00", "--until", "2026-12-31T19:01:42-05:00"
    assert "From 2027-01-01 00:01:41 to 00:01:42 UTC" in motiond("replay", log, *period)[1]


def test_a_formula_in_a_job_id_stays_text_in_csv(log, tmp_path, motiond):
    _, out, err = motiond("runs", log, "--csv", tmp_path / "a.csv")
    assert "[00:00" not in err  # a table's rows do not bring out the progress bar early
    assert f"{FORMULA}  [200 UNREACHABLE]" in out
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [row["id"] for row in rows] == ["held", f"'{FORMULA}", "pose"]
    assert float(rows[0]["lag"]) == pytest.approx(0.03, rel=0.05)


def test_repeats_show_drift_from_day_to_day(tmp_path, motiond):
    for day, lag in enumerate((0.03, 0.05)):
        with Recorder(tmp_path / f"{day}.mcap", day, driver={"kind": "sim", "lag": lag}) as cell:
            for target in ([5] * 6, HOME) * 2:
                cell.run(target)
    there, back = json.loads(motiond("runs", tmp_path, "--json")[1])["repeats"]
    assert there["group"] != back["group"]
    lags = {day: figures["lag"]["mean"] for day, figures in there["days"].items()}
    assert lags == pytest.approx({"2027-01-01": 0.03, "2027-01-02": 0.05}, rel=0.03)
    spread = np.std(2 * list(lags.values()), ddof=1)
    assert there["overall"]["lag"] == pytest.approx({"count": 4, "mean": 0.04, "deviation": spread}, rel=0.03)
    assert re.search(r"2027-01-02 +2 +(49|50)\.\d ± 0\.0", motiond("runs", tmp_path, "--repeats")[1])
    motiond("replay", tmp_path, "--report", tmp_path / "a.html")
    assert "Drift of lag" in (tmp_path / "a.html").read_text()


def test_a_daemon_killed_in_mid_move_leaves_a_log_up_to_its_last_second(start):
    daemon = start()
    daemon.submit(OUT, duration=30)
    daemon.wait_for_progress(5)
    sent = daemon.plant.received
    daemon.process.kill()
    daemon.process.wait()
    result = replay(daemon.state_directory)
    assert result.identical and not result.complete and result.setpoints >= sent - 100


def test_a_log_with_a_tool_and_a_zone_stands_alone(tmp_path, motiond):
    zones = {"press": {"shape": "box", "center": [1700, 0, 200], "size": [400, 400, 400]}}
    with Recorder(tmp_path / "a.mcap", tools={"pen": {"pose": [300, 0, 0, 0, 0, 0]}}, zones=zones) as cell:
        cell.run([0, 0, 0, 0, 0, 30], tool="pen")
    code, out, _ = motiond("replay", tmp_path / "a.mcap", "--json", "--report", tmp_path / "a.html")
    total = json.loads(out)["jobs"][0]["tracking"]["total"]
    assert code == 0 and total["tool_peak"] == pytest.approx(300 * np.radians(total["peak"][5]), rel=0.01)
    assert "<title>press</title>" in (tmp_path / "a.html").read_text()
