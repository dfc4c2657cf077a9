"""The whole service and its streamer in one process, ticked by the test, for what takes too long in real time."""

import asyncio
import gc
import random
import struct
import threading
from collections import Counter
from contextlib import asynccontextmanager, closing

import numpy as np
import psutil
import pytest

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.process import write_cell
from motiond.daemon.jobs.library import load_library
from motiond.daemon.modbus.handshake import Handshake
from motiond.daemon.modbus.registers import OUTCOMES, Control, JobKind, Register, to_words
from motiond.daemon.modbus.server import TcpServer
from motiond.daemon.runlog.header import cell_record
from motiond.daemon.runlog.reader import LogReader
from motiond.daemon.runlog.records import OutcomeRecord
from motiond.daemon.runlog.writer import RunLog
from motiond.daemon.service import event_log, machine, recorder
from motiond.daemon.service.commands import Commands
from motiond.daemon.service.controls import Controls
from motiond.daemon.service.metrics import Metrics
from motiond.daemon.service.outputs import Outputs
from motiond.daemon.service.planning_client import PlanningClient
from motiond.daemon.service.recovery import Recovery
from motiond.daemon.service.storage import job_store as store
from motiond.daemon.service.storage.hold_file import HoldFile
from motiond.daemon.service.storage.stopped_file import StoppedFile
from motiond.daemon.streamer.loop import Streamer
from motiond.daemon.workers.fork_server import ForkServer
from motiond.daemon.workers.pool import Workers
from motiond.daemon.workers.tasks import Tasks
from motiond.drivers.interface import Driver
from motiond.drivers.registry import backend
from motiond.drivers.sim.plant import Plant
from motiond.models import ErrorCode, MotionError
from motiond.models.trajectory import TICK
from tests.daemon.harness import BRISK, limit_shares, off_line

LOG_BUDGET = 200_000  # bytes
LOST = MotionError(ErrorCode.STREAMER_LOST, "lost")


class Link:
    """The service's link to a streamer that ticks only when told to."""

    responsive, hung, closed = True, False, False

    def __init__(self, cell, directory):
        self.reports, self._now = [], 0.0
        self._streamer = Streamer(cell, backend(cell.driver, cell.robot).open(directory), self)
        self._ticking = False

    def send(self, message, droppable=False):
        if self._ticking:
            self.reports.append(message)
        else:
            self._streamer._obey([message])

    def tick(self):
        self._now, self._ticking, self.reports = self._now + TICK, True, []
        self._streamer._tick(self._now, 0.0)
        self._ticking = False
        return self.reports

    def kill(self):
        self.responsive = True  # as its replacement is


class Plc:
    def __init__(self, service, commands, link, address):
        self.machine, self.commands, self.link, self._address = service, commands, link, address

    async def connect(self):
        self._reader, self.connection = await asyncio.open_connection(*self._address)

    async def write(self, address, words):
        await self._ask(struct.pack(f">BHHB{len(words)}H", 16, address, len(words), 2 * len(words), *words))

    async def read(self, address, count):
        return struct.unpack(f">{count}H", (await self._ask(struct.pack(">BHH", 3, address, count)))[2:])

    async def start(self, number, kind, target, speed=0.0):
        """Return once the job has reached the streamer."""
        floats = to_words("f", [speed, 0.0, *target], low_first=False)
        await self.write(Register.SEQUENCE, [0])
        await self.write(Register.JOB_KIND, [kind, *[0] * 5, *floats, *[0] * 17, number])
        while self.machine.state == "planning":
            await asyncio.sleep(0.001)

    def tick(self, count=1):
        for _ in range(count):
            for message in self.link.tick():
                self.machine.on_message(message)

    def finish(self):
        for _ in range(2000):
            self.tick()
            if not self.machine.queue:
                return
        raise AssertionError("the job does not end")

    async def _ask(self, request):
        self.connection.write(struct.pack(">IHB", 0, len(request) + 1, 1) + request)
        answer = await self._reader.readexactly((await self._reader.readexactly(7))[5] - 1)
        assert answer[0] == request[0]
        return answer


@asynccontextmanager
async def served(directory, **tables):
    write_cell(directory / "cell.toml", tables)
    cell = load_cell(directory / "cell.toml")
    with (
        closing(ForkServer(lambda: Tasks(cell, load_library(cell)))) as fork_server,
        closing(store.JobStore(directory)) as jobs,
        closing(RunLog(directory / "runs", cell_record(cell), LOG_BUDGET)) as log,
    ):
        accounts = recorder.Recorder(cell, jobs, log, Metrics(cell.robot.dynamics))
        await (workers := Workers(fork_server)).warmed_up()
        link, planner = Link(cell, directory), PlanningClient(load_library(cell), workers)
        service = machine.Machine(
            cell, link, planner, accounts, Outputs(cell, directory), Controls(), Recovery(cell, StoppedFile(directory))
        )
        commands = Commands(service, planner, accounts, link, HoldFile(directory))
        running = asyncio.create_task(service.run())
        listener = await TcpServer(cell.file.modbus, Handshake(commands)).listen()
        plc = Plc(service, commands, link, listener.sockets[0].getsockname())
        await plc.connect()
        plc.tick()
        await plc.write(Register.CONTROL, [Control.ENABLE, 100])
        yield plc, Plant(directory, cell.robot.home)
        plc.connection.close()
        listener.close()
        running.cancel()
        workers.close(LOST)


async def meddle(how, plc, plant, ticks):
    if how in ("hold", "abort"):
        await plc.write(Register.CONTROL, [Control.ENABLE | Control[how.upper()]])
        plc.tick(ticks)
        await plc.write(Register.CONTROL, [Control.ENABLE])
    elif how == "PLC link":
        plc.connection.close()
        await plc.connect()
    elif how == "controller link":
        plant.silent[0] = 1
        plc.finish()
        plant.silent[0] = 0


def test_many_short_jobs_with_holds_aborts_and_link_drops_end_once_each_and_leave_nothing_behind(
    tmp_path, compiled, monkeypatch
):
    monkeypatch.setattr(recorder, "RECENT_JOBS", 20)
    monkeypatch.setattr(event_log, "KEPT_EVENTS", 20)
    monkeypatch.setattr(store, "KEPT_RECORDS", 50)
    count, rng, footprints = 300, random.Random(0), []
    endings = {"abort": ("aborted", 305), "controller link": ("faulted", 401)}
    shown, logged, audited = Counter(), Counter(), set()

    def audit(files):
        for path in [path for path in files if path.name not in audited]:
            audited.add(path.name)
            records = (record for record in LogReader(path) if isinstance(record, OutcomeRecord))
            logged.update(f"{record.id.split('-')[1]} {record.outcome}" for record in records)

    async def scenario():
        async with served(tmp_path, limits=BRISK, driver={"kind": "sim", "lag": 0.01}) as (plc, plant):
            for number in range(1, count + 1):
                await plc.start(number, JobKind.JOINTS, [0.1 * number, *[0] * 5])
                plc.tick(rng.randrange(3))
                how = rng.choice(["hold", "abort", "PLC link", "controller link", "none", "none"])
                await meddle(how, plc, plant, rng.randrange(20))
                plc.finish()
                ended, outcome, error = await plc.read(Register.ENDED, 3)
                assert (ended, OUTCOMES[outcome], error) == (number, *endings.get(how, ("done", 0)))
                shown[f"{number} {OUTCOMES[outcome]}"] += 1
                plc.tick()
                await plc.write(Register.CONTROL, [Control.ENABLE | Control.RESET])
                await plc.write(Register.CONTROL, [Control.ENABLE])
                while not plc.commands._recorder._run_log._queue.empty():  # records that wait for the disk are no leak
                    await asyncio.sleep(0.001)
                audit(sorted(tmp_path.glob("runs/*"))[:-1])
                if count // 4 - 5 < number <= count // 4 or number > count - 5:
                    gc.collect()
                    footprints.append((len(gc.get_objects()), psutil.Process().num_fds(), threading.active_count()))
            assert len(await plc.commands.recent_jobs(count)) == 50

    asyncio.run(scenario())
    audit(files := list(tmp_path.glob("runs/*")))
    assert logged == shown
    assert len(files) < len(audited) and sum(path.stat().st_size for path in files) < 1.2 * LOG_BUDGET
    objects, descriptors, threads = np.min(footprints[5:], axis=0) - np.min(footprints[:5], axis=0)  # a file may open
    assert objects < count / 2 and descriptors <= 2 and threads <= 0  # a log file or a socket may be closing


def test_a_line_held_for_5_s_stays_on_it_within_the_limits_and_catches_nothing_up(tmp_path, compiled):
    async def scenario():
        async with served(tmp_path, driver={"kind": "sim", "start": [0, 10, -20, 0, 30, 0]}) as (plc, plant):
            robot = plc.commands.cell.robot
            start = plc.commands.status().pose
            await plc.start(1, JobKind.LINE, goal := [start[0], 400, *start[2:]], speed=200)
            while plc.machine.progress < 0.4:
                plc.tick()
            await meddle("hold", plc, plant, 500)
            plc.finish()
            assert await plc.read(Register.ENDED, 2) == (1, 1)
            _, setpoints = plant.setpoints()
            places = robot.fk(setpoints)[:, :3, 3] * 1000
            speeds = np.linalg.norm(np.diff(places, axis=0), axis=1) / TICK
            assert max(limit_shares(setpoints, robot.limits)) <= 1 and off_line(places, start[:3], goal[:3]) < 0.1
            assert 198 < speeds.max() < 202 and (speeds == 0).sum() > 400

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("meanwhile", "state", "outcome"), [(0, "moving", 1), (Control.HOLD, "held", 1), (Control.ABORT, "idle", 3)]
)
def test_a_job_rests_for_its_driver_and_goes_on_only_if_nobody_has_stopped_it(
    tmp_path, compiled, monkeypatch, meanwhile, state, outcome
):
    async def scenario():
        async with served(tmp_path) as (plc, plant):
            await plc.start(1, JobKind.JOINTS, [60, *[0] * 5])
            plc.tick(50)
            with monkeypatch.context() as patch:
                patch.setattr(Driver, "accepting", False)
                plc.tick(200)
                await plc.write(Register.CONTROL, [Control.ENABLE | meanwhile])
                plc.tick(5)
                rested_at = plant.setpoints()[1][-1].copy()
            plc.tick(20)
            assert plc.machine.state == state and np.degrees(rested_at[0]) < 50
            assert (plant.setpoints()[1][-1] == rested_at).all() == bool(meanwhile)
            await plc.write(Register.CONTROL, [Control.ENABLE])
            plc.finish()
            assert await plc.read(Register.ENDED, 2) == (1, outcome)
            assert max(limit_shares(plant.setpoints()[1], plc.commands.cell.robot.limits)) <= 1

    asyncio.run(scenario())


def test_a_reset_replaces_a_new_streamer_that_never_answers_but_gives_it_time(tmp_path, compiled, monkeypatch):
    monkeypatch.setattr(machine, "RESPAWN_WAIT", 0)

    async def scenario():
        async with served(tmp_path) as (plc, _):
            service = plc.machine
            plc.link.responsive = False
            service.on_streamer_lost(LOST)
            assert "still starting" in str(await service.reset())
            monkeypatch.setattr(machine, "RESPAWN_TIMEOUT", 0)
            assert await service.reset() is None

    asyncio.run(scenario())
