import fcntl
import gc
import subprocess
import sys

import pytest

from tests.daemon.harness import BRISK, Daemon, ForkedDaemon

Daemon.launch = ForkedDaemon

# The files that spend long in waiting for a robot start first, and then those that compute for long.
SLOWEST = (
    "campaign", "modbus", "programs", "tracked", "execution", "http", "manual", "stops", "watching", "yaskawa",
    "nx100_cell", "controller_filter", "commands", "hangs", "nx100", "motoros_awkward", "tracked_cell", "motoros",
    "signals", "free_moves", "restart", "replace", "workers", "awkward_jobs", "true_motion", "nx100_emulator",
    "motoros_emulator", "function_block", "state_directory", "kernel_cache", "files", "coupled_cell", "moves",
    "nx100_progress", "endurance", "collision", "replay", "xacro", "tutorial",
    "train",  # after the files that fork, since it starts JAX's threads
)  # fmt: skip


def pytest_collection_modifyitems(items):
    rank = {f"test_{name}": index for index, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: rank.get(item.path.stem, len(rank)))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the imports create lives until the exit, so the collector of each worker need never look at it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session")
def compiled(tmp_path_factory, worker_id):
    """Fill the kernel cache once, rather than in each of the daemons that start side by side."""
    folder = tmp_path_factory.getbasetemp()
    with ((folder if worker_id == "master" else folder.parent) / "compiled").open("a+") as mark:
        fcntl.flock(mark, fcntl.LOCK_EX)
        if mark.seek(0, 2) == 0:
            subprocess.run([sys.executable, "-P", "-m", "motiond.daemon", "compile", "--robot", "hp20d"], check=True)
            mark.write("done")


@pytest.fixture
def start(tmp_path, compiled):
    """`start(driver={...}, ...)` gives a running daemon, which is stopped after the test."""
    daemons = []

    def start_daemon(**options):
        daemons.append(Daemon(tmp_path / f"cell{len(daemons)}", **options))
        return daemons[-1]

    yield start_daemon
    for daemon in daemons:
        _finish(daemon)


@pytest.fixture(scope="module")
def _module_daemon(request, tmp_path_factory, compiled):
    # These modules wait for heartbeats to lapse, so they cannot be as patient.
    modbus = {"heartbeat_timeout": 0.5 if request.path.stem in ("test_modbus", "test_execution") else 3}
    yield (daemon := Daemon(tmp_path_factory.mktemp("cell"), limits=BRISK, modbus=modbus))
    _finish(daemon)


@pytest.fixture
def daemon(_module_daemon):
    """A simulated HP20D that the tests of a module share: idle, at home, and with no Modbus master."""
    _module_daemon.restore()
    return _module_daemon


def _finish(daemon):
    daemon.stop()
    assert "Traceback" not in daemon.child.output.read_text()
