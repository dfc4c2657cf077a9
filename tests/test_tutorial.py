"""The tutorial from top to bottom: its files are saved, its commands run, and their output compared with the page."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

from motiond.daemon.client.process import write_cell
from tests.daemon.harness import ForkedDaemon, motiond
from tests.makers import write, write_package, xacro_text
from tests.shared import SHARED_ROBOTS
from tests.test_manual import DEFAULT_PORTS, FENCE, PAGES, merged

# Free ports, short moves, and patience with a busy computer.
QUICK = {
    "modbus": {"port": 0, "heartbeat_timeout": 10},
    "http": {"port": 0},
    "limits": {"acceleration": 6000, "jerk": 200_000},
    "jog": {"speed": 250},
    "streamer": {"late_tick_limit": 5},
}

# Name, origin [m] and axis of each joint, and the far end of the link that it moves.
ARM = [
    ("1_s", "0 0 0.33", "0 0 1", "0 0 0"),
    ("2_l", "0.04 0 0", "0 1 0", "0 0 0.22"),
    ("3_u", "0 0 0.445", "0 -1 0", "0 0 0.04"),
    ("4_r", "0.44 0 0.04", "-1 0 0", "-0.2 0 0"),
    ("5_b", "0 0 0", "0 -1 0", "0 0 0"),
    ("6_t", "0 0 0", "-1 0 0", "0.06 0 0"),
]


def fetch_package(folder):
    """The maker's own package where it is at hand, and else an arm of balls with the same joints."""
    if SHARED_ROBOTS.is_dir():
        folder.symlink_to(SHARED_ROBOTS / "packages")
        return
    parts, parent = ['<link name="base_link"/>'], "base_link"
    for name, origin, axis, ball in ARM:
        parts.append(
            f'<link name="link_{name}"><collision><origin xyz="{ball}"/><geometry><sphere radius="0.02"/></geometry>'
            f'</collision></link><joint name="joint_{name}" type="revolute"><parent link="{parent}"/>'
            f'<child link="link_{name}"/><origin xyz="{origin}"/><axis xyz="{axis}"/>'
            '<limit lower="-2.3" upper="2.3" velocity="6" effort="100"/></joint>'
        )
        parent = f"link_{name}"
    for link, holder, origin in (
        ("tool0", parent, 'xyz="0.08 0 0" rpy="3.1415926 -1.570796 0"'),
        ("base", "base_link", 'xyz="0 0 0.33"'),
    ):
        parts.append(
            f'<link name="{link}"/><joint name="to_{link}" type="fixed"><parent link="{holder}"/>'
            f'<child link="{link}"/><origin {origin}/></joint>'
        )
    package = write_package(folder / "motoman_gp7_support", "motoman_gp7_support")
    write(package / "urdf/gp7.xacro", xacro_text("".join(parts), "motoman_gp7"))


def save(example):
    """Its first line names the file. A table that the file has already gets the keys, and all else goes to the end."""
    comment, text = example.split("\n", 1)
    path, heading = Path(comment.removeprefix("# ")), "\n" + text.split("\n", 1)[0] + "\n"
    old = path.read_text() if path.exists() else ""
    path.write_text(old.replace(heading, f"\n{text}") if heading in old else f"{old}\n{text}")


def matches(shown, printed):
    """The output begins as the page shows it, where `...` stands for anything."""
    pattern = ".*?".join(map(re.escape, re.split(r"(?:\.\.\.\n?)+", shown)))
    return re.match(pattern, printed, re.DOTALL) if shown else not printed


def test_the_tutorial_runs_as_it_is_written(compiled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    daemon, config = None, tmp_path / "cell.toml"
    try:
        for language, text in FENCE.findall(PAGES["tutorial.md"].read_text()):
            if language == "sh":
                assert text.startswith("git clone")
                fetch_package(tmp_path / text.strip().rpartition("/")[2])
            elif language != "console":
                save(DEFAULT_PORTS.sub(str(daemon.modbus_address[1]), text) if daemon else text)
            for step in text.split("$ ")[1:]:
                command, shown = step.split("\n", 1)
                program, *arguments = shlex.split(command)
                if command == "motiond serve":
                    write_cell(config, merged(tomllib.loads(config.read_text()), QUICK))
                    daemon = ForkedDaemon(config)
                    daemon.connect()
                    continue
                if arguments[0] == "events":
                    assert daemon.stop() == 0
                if program == "python":
                    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=60)
                else:
                    run = motiond(*arguments)
                assert matches(shown, run.stdout), f"{command}\n{run.stdout}{run.stderr}"
                assert run.returncode == (program == "motiond" and "refused:" in shown), command
    finally:
        if daemon:
            daemon.stop()
    assert "WAIT_TIMEOUT" in Path("report.html").read_text()
