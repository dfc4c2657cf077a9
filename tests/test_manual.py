"""The manual's examples, run as a reader would, on a robot of the reader's own."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from functools import reduce
from pathlib import Path

import pytest

from benchmarks.__main__ import SECTIONS, write
from motiond import models, planners
from motiond.daemon import cli
from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.process import DaemonProcess, write_cell
from motiond.daemon.jobs.job import parse_job
from motiond.daemon.jobs.planning import JobPlanner
from motiond.daemon.service.transitions import TRANSITIONS
from motiond.models.trajectory import JointState
from scripts import python_reference

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
DEFAULT_PORTS = re.compile(r"\b(5020|8750)\b")
OFFLINE = ("ik", "plan", "export", "runs", "replay")

# Origin [m] and axis of each joint of an arm that is none of the built-in ones.
ARM = [("0 0 0.45", "0 0 1"), ("0.16 0 0", "0 1 0"), ("0 0 0.7", "0 1 0")]
ARM += [("0.2 0 0.13", "1 0 0"), ("0.6 0 0", "0 1 0"), ("0.1 0 0", "1 0 0")]

# What a page's examples take for granted.
CELLS = {
    "jobs.md": {
        "points": {
            "corner": {"pose": [900, -100, 500, 180, 0, 0]},
            "along": {"pose": [1100, -100, 500, 180, 0, 0]},
            "across": {"pose": [900, 100, 500, 180, 0, 0]},
            "start": {"pose": [0, 0, 0, 180, 0, 0], "frame": "fixture", "tool": "nozzle"},
        }
    },
    "tracked.md": {"robot": {"model": "tracked10"}},
    "zones.md": {"robot": {"model": "arm.urdf"}, "collision": {"capsules": {f"link_{n}": [] for n in range(2, 6)}}},
}
FILES = {
    "job.json": '{"moves": [{"joints": [20, 15, -10, 0, -40, 0]}]}',
    "poses.csv": "x,y,z,rx,ry,rz\n1100,200,1300,0,0,180\n900,-300,1200,0,0,150\n",
    "seam.csv": "x,y,z,rx,ry,rz\n1100,200,600,180,0,0\n1100,205,600,180,0,0\n",
    "wall.csv": "x,y,z,rx,ry,rz,speed\n1100,-200,1300,0,0,180,200\n1100,200,1300,0,0,180,200\n",
    "waypoints.csv": "0,0,0,0,0,0\n10,5,-5,0,10,0\n30,10,-10,0,20,0\n",
}


def examples(page, language):
    return [text for kind, text in FENCE.findall(PAGES[page].read_text()) if kind == language]


def pages_with(*languages):
    """The tutorial's examples depend on each other, and have a test of their own."""
    return [page for page in PAGES if page != "tutorial.md" and any(examples(page, kind) for kind in languages)]


def shell_example(page, containing):
    return next(text for text in examples(page, "sh") if containing in text)


def commands(page):
    """The arguments of each line that calls motiond."""
    lines = [line for text in examples(page, "sh") for line in text.splitlines() if line.startswith("motiond ")]
    return [shlex.split(line.replace(" &", " "), comments=True)[1:] for line in lines]


def merged(old, new):
    if not isinstance(old, dict):
        return new
    return old | {key: merged(old.get(key), value) for key, value in new.items()}


def write_urdf(folder):
    links = ["base_link", *(f"link_{number}" for number in range(1, 7)), "tool0"]
    parts = [f'<link name="{link}"/>' for link in links]
    for number, (origin, axis) in enumerate(ARM):
        parts.append(
            f'<joint name="joint_{number + 1}" type="revolute"><parent link="{links[number]}"/>'
            f'<child link="{links[number + 1]}"/><origin xyz="{origin}"/><axis xyz="{axis}"/>'
            '<limit lower="-3" upper="3" velocity="3" effort="100"/></joint>'
        )
    parts.append(
        '<joint name="flange" type="fixed"><parent link="link_6"/><child link="tool0"/>'
        '<origin rpy="3.141592653589793 -1.5707963267948966 0"/></joint>'
    )
    (folder / "arm.urdf").write_text(f'<robot name="arm">{"".join(parts)}</robot>')
    (folder / "arm.urdf.xacro").write_text(
        '<robot name="$(arg name)" xmlns:xacro="http://www.ros.org/wiki/xacro">'
        '<xacro:arg name="name" default="arm"/><xacro:include filename="arm.urdf"/></robot>'
    )


def shell(script, folder):
    assert not DEFAULT_PORTS.search(script)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "no_proxy": "127.0.0.1"}
    run = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


@pytest.fixture(scope="module")
def walk(tmp_path_factory, compiled):
    """From a URDF to jobs by command, HTTP and PLC on one daemon. Gives the folder, and what each page printed."""
    folder, printed = tmp_path_factory.mktemp("cell"), {}
    write_urdf(folder)
    *setting_up, serving = shell_example("README.md", "motiond init").splitlines()
    assert shlex.split(serving, comments=True) == ["motiond", "serve"]
    shell("\n".join(setting_up), folder)
    config = folder / "cell.toml"
    config.write_text(DEFAULT_PORTS.sub("0", config.read_text()))
    daemon = DaemonProcess(config)
    try:
        daemon.connect()
        ports = {"5020": str(daemon.modbus_address[1]), "8750": str(daemon.client.port)}
        for page, word in (("README.md", "motiond send"), ("http.md", "curl"), ("plc.md", "mbpoll")):
            printed[page] = shell(DEFAULT_PORTS.sub(lambda port: ports[port[0]], shell_example(page, word)), folder)
    finally:
        daemon.stop()
    return folder, printed


def test_the_readme_leads_from_a_urdf_to_a_replay(walk):
    folder, printed = walk
    assert "done" in printed["README.md"] and "identical" in printed["README.md"]
    assert "joint_6" in (folder / "report.html").read_text()


def test_the_http_example_runs_its_job(walk):
    answers = walk[1]["http.md"].strip()
    taken, end = json.JSONDecoder().raw_decode(answers)
    assert (taken["id"], json.loads(answers[end:])["outcome"]) == ("pick-17", "done")


def test_the_plc_example_runs_its_job(walk):
    assert re.findall(r"\[10\d\]:\s+(\d+)", walk[1]["plc.md"]) == ["1", "1", "1", "1", "0"]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page != "README.md"])
def test_commands_are_understood_and_the_offline_ones_run(page, walk, tmp_path, monkeypatch, capsys):
    shutil.copytree(walk[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    shutil.copy(min(tmp_path.glob("state/runs/*.mcap")), "RUN.mcap")
    for name in ("gentler.toml", "other.toml"):
        write_cell(Path(name), {"robot": {"model": "arm.urdf"}, "limits": {"acceleration": 60}})
    for name, text in FILES.items():
        Path(name).write_text(text)
    if page == "yaskawa.md":
        driver = {"kind": "nx100", "host": "127.0.0.1", "pulses_per_degree": [1000] * 6, "top_speeds": [600] * 6}
        write_cell(Path("cell.toml"), {"driver": driver, "limits": {"acceleration": 100, "jerk": 500}})
    for arguments in commands(page):
        if arguments[0] in OFFLINE and "[--job" not in arguments:
            monkeypatch.setattr(sys, "argv", ["motiond", *arguments])
            assert cli.main() == 0, (arguments, capsys.readouterr().err)
        elif not any(word.startswith("[") for word in arguments):  # not a synopsis
            assert "run" in cli._parser(arguments).parse_args(arguments)


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples_run(page, compiled, tmp_path, monkeypatch):
    write_urdf(tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {"q": [0.0] * 6}
    for example in examples(page, "python"):
        exec(compile(example, page, "exec"), names)
    assert "found" not in names or names["found"].success


@pytest.mark.parametrize("page", pages_with("toml", "json"))
def test_a_pages_tables_make_a_cell_in_which_its_jobs_plan(page, compiled, tmp_path):
    write_urdf(tmp_path)
    (tmp_path / "stack_box.toml").write_text("moves = [{joints = [0, 0, 0, 0, 0, 0]}]")
    tables = reduce(merged, map(tomllib.loads, examples(page, "toml")), CELLS.get(page, {}))
    write_cell(tmp_path / "cell.toml", tables)
    cell = load_cell(tmp_path / "cell.toml")
    for job in examples(page, "json"):
        assert (
            JobPlanner(cell).plan(parse_job(json.loads(job)), JointState.at_rest(cell.robot.home)).trajectory.duration
            > 0
        )


def test_the_python_reference_is_that_of_the_docstrings():
    assert PAGES["python.md"].read_text() == python_reference.page(), "run scripts/write-tables"
    for package in (models, planners):
        assert {entry.split()[0] for entry in python_reference.PUBLIC[package.__name__]} == set(package.__all__)


def test_the_plc_page_draws_the_states_that_clients_see():
    drawn = set(re.findall(r"(\w+) --> (\w+):", examples("plc.md", "mermaid")[0]))
    steps = {(state.public, after.public) for state, row in TRANSITIONS.items() for after in row.values()}
    # A job that faults passes through idle, but never for long enough to be seen there.
    assert drawn == {(state, after) for state, after in steps if state != after} | {("moving", "fault")}


def anchors(path):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_named_files_exist(page):
    prose = FENCE.sub("", PAGES[page].read_text())
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = PAGES[page].parent / (name or page)
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    for name in re.findall(r"`((?:benchmarks|daemon|deploy|drivers|models|planners|scripts|tests)/[\w./-]*)`", prose):
        assert (ROOT / name).exists(), name


def test_the_readme_lists_every_page():
    assert {*re.findall(r"\(docs/(?:\w+/)?([\w-]+\.md)", PAGES["README.md"].read_text()), "README.md"} == set(PAGES)


def test_each_benchmark_replaces_only_its_own_tables(tmp_path):
    page, text = Path(shutil.copy(PAGES["performance.md"], tmp_path)), PAGES["performance.md"].read_text()
    assert sorted(re.findall(r"<!-- begin (\S+) -->", text)) == sorted(SECTIONS)
    for name in SECTIONS:
        write(name, rf"| {name} \1 |", page)
    assert page.read_text() == re.sub(
        r"(<!-- begin (\S+) -->).*?(?=<!-- end)", r"\1\n\n| \2 \\1 |\n\n", text, flags=re.S
    )
