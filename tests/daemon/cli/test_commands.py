"""The commands that set up a cell and talk to a daemon, run as a user runs them."""

import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.cli import COMMANDS, module_of
from motiond.daemon.cli.commands.control import _once_at_rest
from motiond.daemon.cli.commands.jog import _meant
from motiond.models import ErrorCode, MotionError
from tests.daemon.harness import BRISK
from tests.shared import ROOT

SMALLEST = '[robot]\nmodel = "hp20d"\n[driver]\nkind = "sim"\n'


def motiond(*arguments, cwd=None):
    command = [Path(sys.executable).with_name("motiond"), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert "Traceback" not in result.stderr
    return result


def test_the_demo_runs_its_jobs_and_says_where_the_log_is(tmp_path, compiled):
    result = motiond("demo", "--directory", tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("peak tracking error") == 3 and "UNREACHABLE" in result.stdout
    assert f"Run log: {next(tmp_path.glob('state/runs/*.mcap'))}" in result.stdout


def test_neither_init_nor_the_demo_writes_over_a_cell_file(tmp_path):
    assert motiond("init", "--robot", "iiwa", cwd=tmp_path).returncode == 0
    written = (tmp_path / "cell.toml").read_text()
    assert load_cell(tmp_path / "cell.toml").robot.dof == 7
    assert motiond("init", cwd=tmp_path).returncode == motiond("demo", "--directory", tmp_path).returncode == 1
    assert (tmp_path / "cell.toml").read_text() == written


def test_a_folder_that_init_wrote_can_be_moved(tmp_path):
    (first := tmp_path / "first").mkdir()
    (first / "arm.urdf").write_bytes((ROOT / "models/robot/builtin/iiwa.urdf").read_bytes())
    assert motiond("init", "--robot", "first/arm.urdf", "--config", "first/cell.toml", cwd=tmp_path).returncode == 0
    assert load_cell(first.rename(tmp_path / "second") / "cell.toml").robot.dof == 7


def test_hold_resume_abort_and_reset(daemon):
    def order(command):
        result = motiond(command, "--config", daemon.config)
        assert result.returncode == 0, result.stderr
        return result.stdout

    job = daemon.submit([60, 0, 0, 0, 0, 0], duration=60)
    daemon.wait_for_state("moving")
    assert order("hold").startswith("held\njobs wait, held by: ")
    assert daemon.status()["state"] == "held"
    assert order("resume") == "resumed\n"
    daemon.wait_for_state("moving")
    assert order("abort") == "idle\n"
    assert daemon.child.client.job(job)["outcome"] == "aborted"
    assert order("reset") == "idle\n"
    assert "`motiond recover resume`" in order("resume")


def test_the_robot_can_be_stopped_while_its_cell_file_is_half_written(daemon, tmp_path):
    text = f"{SMALLEST}[http]\nport = {daemon.child.client.port}\n[zones.new]\n"
    (edited := tmp_path / "half_written.toml").write_text(text)
    job = daemon.submit([-60, 0, 0, 0, 0, 0], duration=60)
    daemon.wait_for_state("moving")
    assert motiond("abort", "--config", edited).stdout == "idle\n"
    assert daemon.child.client.job(job)["outcome"] == "aborted"
    edited.write_text(text + "shape =")
    assert "give --url" in motiond("abort", "--config", edited).stderr


def test_hold_waits_while_the_robot_brakes_from_one_job_into_the_next():
    states = [("moving", "first"), ("moving", "second"), ("held", "second")]
    first, *later = ({"state": state, "job": job, "held_by": ["HTTP hold"]} for state, job in states)
    assert _once_at_rest(SimpleNamespace(status=iter(later).__next__), first)["state"] == "held"


@pytest.mark.parametrize(("move", "status"), [({"safe": True}, 0), ({"pose": [9000, 0, 0, 0, 0, 0]}, 1)])
def test_send_says_when_an_outcome_is_that_of_an_earlier_job(daemon, tmp_path, move, status):
    (job := tmp_path / "job.json").write_text(json.dumps({"id": f"twice-{status}", "moves": [move]}))
    first, second = (motiond("send", job, "--config", daemon.config) for _ in range(2))
    assert first.returncode == second.returncode == status
    assert "does not run again" not in first.stderr and "does not run again" in second.stderr


def test_send_and_status(daemon, tmp_path):
    (job := tmp_path / "job.json").write_text(json.dumps({"moves": [{"joints": [5, 0, 0, 0, 0, 0]}]}), "utf-8-sig")
    assert "would take" in motiond("send", job, "--dry-run", "--config", daemon.config).stdout
    assert (
        "slot is 3, but no move" in motiond("send", job, "--dry-run", "--slot", "3", "--config", daemon.config).stderr
    )
    daemon.assert_still(0)
    sent = motiond("send", job, "--config", daemon.config)
    assert sent.returncode == 0 and "done: planned in" in sent.stdout
    status = motiond("status", "--url", f"http://127.0.0.1:{daemon.child.client.port}").stdout.split()
    assert status[:2] == ["state", "idle"] and float(status[status.index("S") + 1]) == pytest.approx(5, abs=0.01)

    job.write_text(json.dumps({"moves": [{"joints": [3.1416, 0, 0, 0, 0, 0]}]}))
    assert motiond("send", job, "--config", daemon.config).stderr.count("look like radians") == 1

    job.write_text(json.dumps({"moves": [{"pose": [1.1, 0.2, 4.9, 180, 0, 0]}, {"pose": [9000, 0, 0, 0, 0, 0]}]}))
    refused = motiond("send", job, "--config", daemon.config)
    assert refused.returncode == 1 and "refused: move" in refused.stdout


def test_send_starts_a_stored_program_by_its_number(start, tmp_path):
    move = {"pose": [1000, 0, 800, 180, 0, 0], "with_offset": True}
    (program := tmp_path / "go.json").write_text(json.dumps({"max_offset": [50, 50, 0, 0, 0, 0], "moves": [move]}))
    daemon = start(limits=BRISK, programs={"7": str(program)})

    def send(*words):
        return motiond("send", *words, "--config", daemon.config)

    assert "give --program 7" in send(7).stderr
    assert "not allowed with" in send(program, "--program", 7).stderr
    assert "no stored program 0; it has 7" in send("--program", 0).stdout
    assert "max_offset allows ±50" in send("--program", 7, "--offset", "60,0,0,0,0,0").stdout
    assert "would take" in send("--program", 7, "--dry-run").stdout
    daemon.assert_still(0)
    sent = send("--program", 7, "--offset", 20, -30, 0, 0, 0, 0, "--json")
    assert sent.returncode == 0 and json.loads(sent.stdout)["program"] == 7
    assert daemon.robot.fk(daemon.plant.position)[:3, 3] == pytest.approx([1.02, -0.03, 0.8], abs=5e-4)


def test_jog_takes_an_axis_in_either_case(daemon):
    def end(axis):
        return json.loads(motiond("jog", axis, -2, "--dry-run", "--json", "--config", daemon.config).stdout)["joints"]

    daemon.run([0, 0, 0, 0, -45, 0])
    assert end("Z") == end("z")
    assert end("s") == pytest.approx([-2, 0, 0, 0, -45, 0])


@pytest.mark.parametrize(
    ("typed", "along", "meant"),
    [
        ("Rz", "tool", ("rz", "tool")),
        ("X", None, ("X", "joints")),
        ("x", None, ("x", "frame")),
        ("X", "frame", ("x", "frame")),
        ("y", None, ("y", "frame")),
        ("Y", "joints", ("y", "joints")),
        ("Y", None, "give `y --along frame` or `y --along joints`"),
        ("Z", "joints", "with --along joints, give one of X, y, R"),
        ("R", "tool", "with --along tool, give one of x, y, z, rx, ry, rz"),
        ("up", None, "give a direction (x, y, z, rx, ry, rz) or a joint (X, y, R)"),
    ],
)
def test_jog_guesses_no_axis_that_could_be_another(typed, along, meant):
    if isinstance(meant, tuple):
        assert _meant(typed, along, ["X", "y", "R"]) == meant
    else:
        with pytest.raises(MotionError, match=re.escape(meant)):
            _meant(typed, along, ["X", "y", "R"])


def test_status_without_a_daemon_says_how_to_start_one(tmp_path):
    (tmp_path / "cell.toml").write_text(SMALLEST + "[http]\nport = 0")
    result = motiond("status", cwd=tmp_path)
    assert result.returncode == 1 and "motiond serve" in result.stderr


def test_help_and_status_load_no_heavy_library():
    modules = ", ".join(map(module_of, COMMANDS))
    script = f"import sys, {modules}; print({{'numpy', 'numba', 'aiohttp'}} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-Pc", script], capture_output=True, text=True).stdout == "set()\n"


def test_a_misspelt_key_stops_start_up_by_name(tmp_path):
    (tmp_path / "cell.toml").write_text(SMALLEST + "[modbus]\nprot = 1")
    result = motiond("serve", cwd=tmp_path)
    assert result.returncode == 1 and "modbus: unknown key 'prot'; did you mean 'port'?" in result.stderr


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (SMALLEST + "lagg = 1", "did you mean 'lag'"),
        (SMALLEST.replace("sim", "simm"), "did you mean 'sim'"),
        (SMALLEST + '[modbus]\nhost = "0.0.0.0"', "allow"),
        (SMALLEST + '[modbus]\nallow = ["plc"]', "'plc'"),
        (SMALLEST + '[http]\nhost = ""', "token"),
        (SMALLEST + '[http]\ntoken = "short"', "http.token"),
        (SMALLEST + "[limits]\njerk = nan", "limits.jerk"),
        (SMALLEST + "[limits]\nacceleration = 0", "limits.acceleration"),
        (SMALLEST + "[limits]\nvelocity = [1, 2]", "give 6"),
        (SMALLEST.replace('"sim"', '"motoros"\nhost = "127.0.0.1"'), "acceleration and jerk"),
        ("format = 2\n" + SMALLEST, "upgrade"),
        (SMALLEST + '[planning]\nprefer = "Time"', "planning.prefer: unknown value 'Time'; did you mean 'time'"),
        (SMALLEST + "[tools.a]\npose = [0, 0, 1, 0, 0, 0]\n[tools.b]\npsoe = 1", "tools.b: unknown key 'psoe'"),
        (SMALLEST + "kind", "not valid TOML"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_wrong_cell_file_is_refused_by_name(tmp_path, text, named):
    (path := tmp_path / "cell.toml").write_text(text)
    with pytest.raises(MotionError, match=named) as refusal:
        load_cell(path)
    assert refusal.value.code is ErrorCode.INVALID_CELL


def test_a_cells_limits_replace_the_models_in_degrees(tmp_path):
    text = SMALLEST + "[limits]\nvelocity = 90\nupper = [90, 90, 90, 90, 90, 180]"
    (path := tmp_path / "cell.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    robot = load_cell(path).robot
    assert robot.limits[:, 0] == pytest.approx([1.5707963, 2, 10])
    assert robot.upper[[0, 5]] == pytest.approx([1.5707963, 3.1415927])


def test_the_manual_lists_every_error_code_with_its_remedy():
    manual = (ROOT / "docs/errors.md").read_text()
    rows = [f"| {code.value} | {code.name} | {code.remedy} |" for code in ErrorCode]
    assert [line for line in manual.splitlines() if line[2:5].isdigit()] == rows
