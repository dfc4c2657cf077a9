"""Files that motiond 0.1.0 wrote, or that were written for it, must open whole. They are never written anew.

Each log in data/0.1.0 is of the job "pick-1", run on the simulator or an emulator: two moves with outputs and a dwell,
held once. The simulator then refused "too-far", ran the PLC's job 7 and latched an emergency stop.

"template" is what `motiond init` wrote. In "crashed" the daemon ran "to-start", taught a point, ran "bead" and the
PLC's job 41, refused "too-far", had an emergency stop reset, and was killed with "cut" running and "waiting" queued.
"""

import json
import shutil
import sqlite3
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from mcap.reader import make_reader

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.cli import main
from motiond.daemon.jobs.library import load_library
from motiond.daemon.modbus.registers import Register
from motiond.daemon.runlog.reader import LogReader
from motiond.daemon.service.storage.job_store import STORE_FORMAT, JobStore
from tests.daemon.harness import Daemon, motiond, until

RELEASED = Path(__file__).with_name("data") / "0.1.0"
DRIVERS = ["sim", "nx100", "motoros", "tracked"]


def assert_kept(written, read, place=""):
    """Later versions may add keys, but every value must still be there."""
    if isinstance(written, dict):
        for key, value in written.items():
            assert_kept(value, read.get(key), f"{place}.{key}")
    elif isinstance(written, list):
        for index, pair in enumerate(zip(written, read, strict=True)):
            assert_kept(*pair, f"{place}[{index}]")
    else:
        assert read == written, place


@pytest.mark.parametrize("name", [*DRIVERS, "palletising", "template", "crashed"])
def test_a_cell_file_loads(name):
    cell = load_cell(path := RELEASED / name / "cell.toml")
    cell.driver.validate(cell.robot)
    assert_kept(tomllib.loads(path.read_text()), msgspec.to_builtins(cell.file))
    assert len(load_library(cell).programs) == len(cell.file.programs)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_log_is_read_whole_and_replayed(driver, tmp_path, monkeypatch, capsys):
    (log,) = (RELEASED / driver).glob("state/runs/*.mcap")
    with log.open("rb") as file:
        written = [json.loads(message.data) for *_, message in make_reader(file).iter_messages(log_time_order=False)]
    reader = LogReader(log)
    assert_kept(written, msgspec.to_builtins([reader.header, *reader]))

    outputs = ["--csv", str(tmp_path / "a.csv"), "--report", str(tmp_path / "a.html")]
    monkeypatch.setattr(sys, "argv", ["motiond", "replay", str(log), "--json", *outputs])
    main()  # a later planner may plan it differently
    result, setpoints = json.loads(capsys.readouterr().out), sum("cmd" in record for record in written)
    assert (result["complete"], result["closed"], result["driver"]) == (True, True, driver)
    assert result["sound"], result["first_flaw"]
    assert [job["outcome"] for job in result["jobs"]] == (["done", "refused", "done"] if driver == "sim" else ["done"])
    assert result["setpoints"] == setpoints == len((tmp_path / "a.csv").read_text().splitlines()) - 1
    assert "pick-1" in (tmp_path / "a.html").read_text()


def test_a_daemon_takes_over_the_fault_the_outputs_and_the_jobs(tmp_path, compiled):
    folder = shutil.copytree(RELEASED / "sim", tmp_path / "cell")
    daemon = Daemon(folder, **tomllib.loads((folder / "cell.toml").read_text()))
    try:
        status = daemon.status()
        assert (status["state"], status["error"]["name"]) == ("fault", "EMERGENCY_STOP")
        assert status["outputs"] == {"grip": True, "glue": False}
        assert daemon.plc(command=False).read(Register.TAKEN, 3) == [7, 7, 1]
        assert daemon.wait("too-far")["error"]["name"] == "UNREACHABLE"
        daemon.post("/reset")
        moves = [
            {"joints": [2, 0, 0, 0, 0, 0], "outputs": {"grip": True, "glue": True}, "dwell": 0.05},
            {"joints": [1.5, 0, 0, 0, 0, 0], "outputs": {"glue": False}},
        ]
        code, again = daemon.http("POST", "/jobs", {"id": "pick-1", "moves": moves})
        assert (code, again["outcome"], daemon.plant.received) == (200, "done", 0)
        assert daemon.wait(daemon.post("/jobs", {"program": 1})["id"])["outcome"] == "done"
    finally:
        daemon.stop()
    assert len(daemon.logs()) == 2


def stored(folder):
    """The format of a job store, and its rows."""
    with closing(sqlite3.connect(folder / "jobs.sqlite")) as store:
        tables = [store.execute(f"SELECT * FROM {name}").fetchall() for name in ("jobs", "spent", "fault")]
        return store.execute("PRAGMA user_version").fetchone()[0], tables


def test_a_job_store_is_migrated_with_every_row_as_it_was(tmp_path):
    state = shutil.copytree(RELEASED / "sim/state", tmp_path / "state")
    old_format, rows = stored(state)
    for _ in range(2):
        JobStore(state).close()
        assert stored(state) == (STORE_FORMAT, rows)
    assert old_format == 2 < STORE_FORMAT and len(rows[0]) == 3


def test_a_daemon_goes_on_from_a_crash_of_the_release_and_tells_one_history(tmp_path, compiled):
    """All of that job store's rows are still in its write-ahead log."""
    folder = shutil.copytree(RELEASED / "crashed", tmp_path / "cell")
    _, (rows, *_) = stored(shutil.copytree(folder / "state", tmp_path / "copy"))
    ended = [json.loads(view) for *_, outcome, view in rows if outcome]
    daemon = Daemon(folder, **tomllib.loads((folder / "cell.toml").read_text()))
    try:
        status = daemon.status()
        assert (status["error"]["name"], status["outputs"]) == ("INTERRUPTED", {"grip": True, "glue": False})
        assert len(ended) == 4
        assert_kept(ended, [daemon.wait(job["id"]) for job in ended])
        assert [daemon.wait(job)["outcome"] for job in ("cut", "waiting")] == ["unknown"] * 2
        assert daemon.plc(command=False).read(Register.TAKEN, 3) == [41, 41, 1]
        until(lambda: "Job bead is done" in str(daemon.http("GET", "/events")))
        assert "Output glue on" in daemon.http("GET", "/page/reports/bead")[1]
        daemon.post("/reset")
        code, again = daemon.http("POST", "/jobs", (folder / "bead.json").read_bytes())
        assert (code, again["outcome"], daemon.plant.received) == (200, "done", 0)
        assert daemon.wait(daemon.post("/jobs", {"id": "new", "program": 7})["id"])["outcome"] == "done"
    finally:
        daemon.stop()

    events = json.loads(motiond("events", folder / "state", "--json").stdout)["events"]
    outcomes = {event["job"]: event["outcome"] for event in events if "outcome" in event}
    assert outcomes == {job["id"]: job["outcome"] for job in ended} | {
        "cut": "unknown",
        "waiting": "unknown",
        "new": "done",
    }
    assert [event["kind"] for event in events if event["kind"] in ("fault", "reset")] == ["fault", "reset"] * 2
    replayed = motiond("replay", folder / "state", "--require", "sound", "--report", tmp_path / "a.html")
    assert replayed.returncode == 0 and "7 jobs: 4 done, 1 refused, 2 unfinished." in replayed.stdout
    assert all(job in (tmp_path / "a.html").read_text() for job in outcomes)
