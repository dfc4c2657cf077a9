import asyncio
import sqlite3
import subprocess
from contextlib import closing

import pytest
from msgspec import UNSET, to_builtins

from motiond.daemon.jobs.job import decode_job
from motiond.daemon.service.job_handle import JobHandle
from motiond.daemon.service.plc_order import PlcOrder
from motiond.daemon.service.storage import job_store as store
from motiond.daemon.service.storage.job_store import JobStore
from motiond.daemon.status.outcomes import Outcome, Problem
from motiond.daemon.status.text import job_summary
from motiond.daemon.workers.tasks import EncodedJob
from motiond.models import ErrorCode, MotionError

ABORTED = MotionError(ErrorCode.ABORTED, "aborted")


def posted(job_id="null"):
    return JobHandle.from_client(
        EncodedJob.of(decode_job(b'{"id": %s, "moves": [{"dwell": 1}]}' % job_id.encode())), "test", 0.0
    )


def test_old_records_go_but_not_a_chosen_id_an_open_job_or_the_last_plc_jobs(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "KEPT_RECORDS", 3)
    named, unnamed, still_open = posted('"pick-17"'), posted(), posted()
    plc_jobs = [JobHandle.from_plc(PlcOrder(ABORTED, "plc", number, [])) for number in range(1, 12)]

    async def scenario():
        with closing(JobStore(tmp_path)) as jobs:
            for handle in (named, unnamed, still_open, *plc_jobs, *(posted() for _ in range(10))):
                if handle is not still_open:
                    handle.view.outcome, handle.view.error = Outcome.ABORTED, Problem.of(ABORTED)
                await jobs.save(handle.view, handle.digest, None)
        with closing(JobStore(tmp_path)) as jobs:
            assert len(await jobs.recent(100)) == 3 + 1 + 10
            assert [job.sequence for job in jobs.last_plc_jobs] == list(range(11, 1, -1))
            assert (await jobs.find(still_open.view.id))[1].outcome == "unknown"
            assert [await jobs.find(handle.view.id) for handle in (unnamed, plc_jobs[0])] == [None, None]
            digest, view = await jobs.find("pick-17")
            assert (digest, view.outcome, view.error.name) == (named.digest, "aborted", "ABORTED")

    asyncio.run(scenario())


def test_a_done_job_of_which_only_the_outcome_is_kept_has_a_summary(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "KEPT_RECORDS", 1)

    async def scenario():
        with closing(JobStore(tmp_path)) as jobs:
            for handle in (posted('"pick-17"'), posted()):
                handle.view.outcome, handle.view.planning_time, handle.view.duration = Outcome.DONE, 0.001, 1.0
                await jobs.save(handle.view, handle.digest, None)
            return (await jobs.find("pick-17"))[1]

    assert job_summary(to_builtins(asyncio.run(scenario())), {}) == "done"


@pytest.mark.parametrize(("found", "advice"), [(1, "reads 2 to 3; restore it"), (4, "upgrade it")])
def test_a_store_of_another_format_is_refused_by_its_number(tmp_path, found, advice):
    JobStore(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as database:
        database.execute(f"PRAGMA user_version = {found}")
    with pytest.raises(MotionError, match=f"has format {found}.*{advice}"):
        JobStore(tmp_path)


@pytest.mark.parametrize(("value", "shown"), [(0.5, 500), (float("nan"), UNSET)])
def test_a_fault_keeps_its_joint_and_numbers_in_users_units_over_a_restart(tmp_path, value, shown):
    scales, fault = {"rail": 1000.0}, MotionError(ErrorCode.FOLLOWING_ERROR, "", joint="rail", value=value, bound=0.002)

    async def scenario():
        with closing(JobStore(tmp_path)) as jobs:
            await jobs.save_fault(Problem.of(fault, scales))

    asyncio.run(scenario())
    with closing(JobStore(tmp_path)) as jobs:
        assert (jobs.fault.joint, jobs.fault.value, jobs.fault.bound) == ("rail", shown, 2)
        assert jobs.fault.error(scales).bound == 0.002


def test_a_damaged_store_is_refused_by_its_path(tmp_path):
    JobStore(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as database, database:
        database.execute("UPDATE fault SET problem = x'7b'")
    with pytest.raises(MotionError, match="sqlite cannot be used"):
        JobStore(tmp_path)


async def filled(folder):
    """A store with a job that has run and a latched fault."""
    jobs, handle = JobStore(folder), posted('"pick-17"')
    await jobs.save(handle.view, handle.digest, None)
    handle.view.outcome = Outcome.DONE
    await jobs.save(handle.view, handle.digest, None)
    await jobs.save_fault(Problem.of(MotionError(ErrorCode.EMERGENCY_STOP, "pressed")))
    await jobs.repair()
    return jobs


async def assert_filled(folder):
    with closing(JobStore(folder)) as jobs:
        assert jobs.fault.name == "EMERGENCY_STOP" and (await jobs.find("pick-17"))[1].outcome == "done"


@pytest.mark.parametrize("size", [0, 1, 100, 4096, 10_000, -4096, -1])
def test_a_store_that_is_cut_short_is_refused_and_left_as_it_is(tmp_path, size):
    asyncio.run(filled(tmp_path)).close()
    path = tmp_path / "jobs.sqlite"
    path.write_bytes(cut := path.read_bytes()[:size])
    for _ in range(2):
        with pytest.raises(MotionError, match=r"jobs.sqlite cannot be used: .*restore it from a backup"):
            JobStore(tmp_path)
    assert path.read_bytes() == cut


def test_after_a_crash_the_store_needs_no_other_file(tmp_path):
    (copy := tmp_path / "copy").mkdir()
    with closing(asyncio.run(filled(tmp_path))):
        subprocess.run(["cp", tmp_path / "jobs.sqlite", copy], check=True)
    asyncio.run(assert_filled(copy))


@pytest.mark.parametrize(
    "mishap",
    [
        "rm jobs.sqlite",
        "rm jobs.sqlite-*",
        "rm -r ../state",
        "mv jobs.sqlite elsewhere",
        "echo other > new; mv new jobs.sqlite",
        "truncate -s 0 jobs.sqlite-shm",
    ],
)
def test_an_open_store_that_is_deleted_or_replaced_is_written_again(tmp_path, mishap):
    async def scenario():
        with closing(await filled(tmp_path / "state")) as jobs:
            subprocess.run(mishap, shell=True, cwd=tmp_path / "state", check=True)
            later = posted('"pick-18"')
            await jobs.save(later.view, later.digest, Problem.of(MotionError(ErrorCode.EMERGENCY_STOP, "pressed")))
            await jobs.repair()
            subprocess.run(["cp", "-r", tmp_path / "state", tmp_path / "crashed"], check=True)
        await assert_filled(tmp_path / "crashed")
        with closing(JobStore(tmp_path / "crashed")) as jobs:
            assert await jobs.find("pick-18")

    asyncio.run(scenario())


def test_an_open_store_that_is_emptied_loses_nothing_in_silence(tmp_path):
    async def scenario():
        with closing(await filled(tmp_path)) as jobs:
            subprocess.run("truncate -s 0 *", shell=True, cwd=tmp_path, check=True)
            for _ in range(2):
                with pytest.raises(MotionError, match="overwritten while the daemon ran"):
                    await jobs.find("pick-17")
        with pytest.raises(MotionError, match="it is empty"):
            JobStore(tmp_path)

    asyncio.run(scenario())
