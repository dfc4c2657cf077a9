"""A cell of many programs is in force before all are checked, and each gets the verdict that it would have got."""

import asyncio
import json
from contextlib import asynccontextmanager, closing

import pytest
import tomli_w

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.jobs.job import decode_job
from motiond.daemon.jobs.library import load_library
from motiond.daemon.service import planning_client
from motiond.daemon.service.planning_client import PlanningClient
from motiond.daemon.workers.fork_server import ForkServer
from motiond.daemon.workers.pool import Workers
from motiond.daemon.workers.tasks import EncodedJob, Tasks
from motiond.models import ErrorCode, MotionError
from motiond.models.trajectory import JointState

GOOD = {"moves": [{"point": "a"}]}
BAD_WITHOUT_OFFSET = {
    "max_offset": [9000, 0, 0, 0, 0, 0],
    "moves": [{"pose": [9000, 0, 900, 180, 0, 0], "with_offset": True}],
}


def write_cell(folder, programs, a=(1, 0, 0, 0, 0, 0)):
    for number, program in enumerate(programs, 1):
        (folder / f"{number}.json").write_text(json.dumps(program))
    listed = {str(number): f"{number}.json" for number in range(1, len(programs) + 1)}
    tables = {
        "robot": {"model": "hp20d"},
        "driver": {"kind": "sim"},
        "points": {"a": {"joints": list(a)}},
        "programs": listed,
    }
    (folder / "cell.toml").write_text(tomli_w.dumps(tables))
    return folder / "cell.toml"


@asynccontextmanager
async def started(cell, fork_server):
    workers = Workers(fork_server)
    await workers.warmed_up()
    client = PlanningClient(load_library(cell), workers)
    await client.check_programs()
    try:
        yield client
    finally:
        workers.close(MotionError(ErrorCode.SHUT_DOWN, "the test is over"))


def run(path, scenario):
    cell = load_cell(path)

    async def main():
        async with started(cell, fork_server) as client:
            await scenario(client, JointState.at_rest(cell.robot.home))

    with closing(ForkServer(lambda: Tasks(cell, load_library(cell)))) as fork_server:
        asyncio.run(main())


async def all_checked(client):
    while client.library.unchecked:
        await asyncio.sleep(0.01)


@pytest.fixture(autouse=True)
def batches_of_two(monkeypatch):
    monkeypatch.setattr(planning_client, "PROGRAM_BATCH", 2)


def test_a_program_that_is_started_before_its_check_is_refused_as_it_is_after_it(tmp_path):
    async def scenario(client, home):
        assert client.library.unchecked == {3, 4, 5} and client.library.refused.keys() == {6}
        revision = client.revision
        request = b'{"program": 5, "offset": [-8000, 0, 0, 0, 0, 0]}'
        early = await client.plan(EncodedJob.of(decode_job(request)), home, frozenset())
        await all_checked(client)
        assert client.library.refused.keys() == {5, 6} and client.revision != revision
        late = client.refusal_of(await client.read(request))
        assert (early.plan.code, str(early.plan)) == (ErrorCode.UNREACHABLE, str(late))

    run(write_cell(tmp_path, [GOOD] * 4 + [BAD_WITHOUT_OFFSET, {"moves": [{"point": "untaught"}]}]), scenario)


def test_a_reload_checks_every_program_that_it_changes_and_no_other(tmp_path):
    programs = [{"moves": [{"joints": [2, 0, 0, 0, 0, 0]}]}] * 5 + [GOOD]

    async def scenario(client, home):
        await all_checked(client)
        library, _ = await client.reloaded((tmp_path / "cell.toml").read_text())
        assert not library.unchecked  # though a batch holds only two
        write_cell(tmp_path, programs, a=(1, 0, 0, 0, 0, 999))
        with pytest.raises(MotionError, match=r"program 6: 6\.json: move 1"):
            await client.reloaded()

    run(write_cell(tmp_path, programs), scenario)


def test_a_programs_digest_follows_the_frame_that_it_counts_in_and_no_other(tmp_path):
    path = write_cell(tmp_path, [{"frame": "tray", "moves": [{"pose": [900, 0, 900, 180, 0, 0]}]}])
    cell_text = path.read_text()

    def digest(tray, table):
        frames = {name: {"pose": [x, 0, 0, 0, 0, 0]} for name, x in (("tray", tray), ("table", table))}
        path.write_text(cell_text + tomli_w.dumps({"frames": frames}))
        return load_library(load_cell(path)).digests[1]

    assert digest(10, 10) == digest(10, 20) != digest(20, 10)
