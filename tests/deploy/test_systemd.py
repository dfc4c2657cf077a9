import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from motiond.daemon.system.journal import stderr_is_journal
from motiond.models.files import CACHE_DIRECTORY
from tests.shared import ROOT

# These need a system manager, hide the checkout, or cannot be set up inside a user namespace.
LEFT_OUT = (
    *("User", "SupplementaryGroups", "After", "Wants", "ProtectHome", "PrivateTmp"),
    *("ProtectKernelTunables", "ProtectKernelLogs"),
)
DEBIANS_BINDING = Path("/usr/lib/python3/dist-packages/systemd")


def test_the_watchdog_is_fed_only_after_ready_and_only_while_the_streamer_ticks(start, tmp_path):
    def heard(seconds):
        lines, deadline = [], time.monotonic() + seconds
        while (remaining := deadline - time.monotonic()) > 0:
            systemd.settimeout(remaining)
            try:
                lines += systemd.recv(4096).decode().splitlines()
            except TimeoutError:
                break
        return lines

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0motiond-test-{os.getpid()}")
        daemon = start(environment={**os.environ, "NOTIFY_SOCKET": f"@motiond-test-{os.getpid()}"})
        lines = heard(0.5)
        assert lines.index("READY=1") < lines.index("WATCHDOG=1") and "STATUS=idle" in lines
        os.kill(daemon.streamer_pid, signal.SIGSTOP)
        heard(1)
        assert "WATCHDOG=1" not in heard(1)
        os.kill(daemon.streamer_pid, signal.SIGCONT)
        assert "WATCHDOG=1" in heard(1.5)
        daemon.stop()
        assert "STOPPING=1" in heard(0.1)


def test_an_inherited_journal_variable_does_not_take_the_log_from_a_terminal(monkeypatch):
    stream = os.fstat(2)
    for inode, expected in ((stream.st_ino, True), (stream.st_ino + 1, False)):
        monkeypatch.setenv("JOURNAL_STREAM", f"{stream.st_dev}:{inode}")
        assert stderr_is_journal() == expected


@pytest.mark.namespaces
def test_the_unit_under_a_real_systemd(tmp_path, compiled):
    (units := tmp_path / "units").mkdir()
    (tmp_path / "binding").mkdir()
    (tmp_path / "binding/systemd").symlink_to(DEBIANS_BINDING)
    for folder in (etc := tmp_path / "etc", var := tmp_path / "var"):
        folder.mkdir()
    (etc / "cell.toml").write_text('robot.model = "hp20d"\ndriver.kind = "sim"\nstorage.directory = "../var/state"\n')
    (etc / "cell.toml").chmod(0o640)
    (tmp_path / "output").touch()
    stream = "{0.st_dev}:{0.st_ino}".format((tmp_path / "output").stat())
    text = (ROOT / "deploy/motiond.service").read_text()
    text = text.replace("/opt/motiond/bin", str(Path(sys.executable).parent)).replace("/etc/motiond", str(etc))
    lines = [line for line in text.splitlines() if line.partition("=")[0] not in LEFT_OUT]
    lines += [
        "[Unit]\nDefaultDependencies=no\n[Service]\nKillMode=process\nLimitCORE=0\nRestartSec=0.1",
        f"StandardOutput=append:{tmp_path}/output\nReadWritePaths={var} {CACHE_DIRECTORY}",
        f"Environment=MOTIOND_CACHE_DIR={CACHE_DIRECTORY} PYTHONPATH={tmp_path}/binding JOURNAL_STREAM={stream}",
    ]
    (units / "motiond.service").write_text("\n".join(lines))
    (units / "default.target").write_text("[Unit]\nDefaultDependencies=no\n")
    namespaces = "--user --map-root-user --mount --pid --net --ipc --uts --cgroup --fork --kill-child --mount-proc"
    result = subprocess.run(
        ["unshare", *namespaces.split(), sys.executable, "-m", "tests.deploy.under_systemd", tmp_path],
        cwd=ROOT,
        env={"PATH": f"{os.environ['PATH']}:/usr/sbin", "MOTIOND_CACHE_DIR": str(CACHE_DIRECTORY)},
        capture_output=True,
        text=True,
        timeout=200,
        start_new_session=True,
    )
    assert result.returncode == 0 and "stopped on a ramp" in result.stdout, result.stdout + result.stderr
