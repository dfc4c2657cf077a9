import fcntl
import subprocess
import sys

import pytest

from tests.daemon.harness import Daemon


@pytest.fixture(scope="session")
def compiled():
    """Fill the kernel cache once, rather than in each of the daemons that start side by side."""
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run([sys.executable, "-P", "-m", "motiond.daemon", "compile", "--robot", "hp20d"], check=True)


@pytest.fixture
def start(tmp_path, compiled):
    """`start(driver={...}, ...)` gives a running daemon, which is stopped after the test."""
    daemons = []

    def start_daemon(**options):
        daemons.append(Daemon(tmp_path / f"cell{len(daemons)}", **options))
        return daemons[-1]

    yield start_daemon
    for daemon in daemons:
        daemon.stop()
        assert "Traceback" not in daemon.child.output.read_text()
