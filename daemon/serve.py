"""Wires the service process together, and starts and stops it in order."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Awaitable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import structlog

from motiond.daemon.cell.loading import Cell
from motiond.daemon.graphics.motion_drawing import draw_path
from motiond.daemon.http.api import Api
from motiond.daemon.http.server import HttpServer
from motiond.daemon.jobs.library import Library
from motiond.daemon.modbus.handshake import SIGNAL_NAMES, Handshake
from motiond.daemon.modbus.server import RtuServer, TcpServer
from motiond.daemon.page.recent_ticks import RecentTicks
from motiond.daemon.page.reports import ReportBuilder
from motiond.daemon.page.routes import PUBLIC, Page
from motiond.daemon.runlog.header import cell_record
from motiond.daemon.runlog.writer import RunLog
from motiond.daemon.service.commands import Commands
from motiond.daemon.service.controls import Controls
from motiond.daemon.service.machine import Machine
from motiond.daemon.service.metrics import Metrics
from motiond.daemon.service.outputs import Outputs
from motiond.daemon.service.planning_client import PlanningClient
from motiond.daemon.service.recorder import Recorder
from motiond.daemon.service.recovery import Recovery
from motiond.daemon.service.signals import prepare_zones
from motiond.daemon.service.storage.hold_file import HoldFile
from motiond.daemon.service.storage.job_store import JobStore
from motiond.daemon.service.storage.repair import repair_files
from motiond.daemon.service.storage.stopped_file import StoppedFile
from motiond.daemon.streamer.link import StreamerLink
from motiond.daemon.streamer.messages import Setup
from motiond.daemon.system.address import publish_addresses
from motiond.daemon.system.notify import notify
from motiond.daemon.workers.fork_server import ForkServer
from motiond.daemon.workers.pool import Workers
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.kernels.watching import watch_compiler
from motiond.models.trajectory import Trajectory

HOUSEKEEPING_PERIOD = 0.2  # s
MORE_TIME = "EXTEND_TIMEOUT_USEC=120000000"

log = structlog.get_logger()


class Service:
    def __init__(
        self, cell: Cell, library: Library, directory: Path, link: StreamerLink, fork_server: ForkServer
    ) -> None:
        self._cell, self._directory, self._link = cell, directory, link
        self._metrics = Metrics(cell.robot.dynamics)
        self._recent_ticks = RecentTicks(cell.robot)
        self._workers = Workers(fork_server, self._on_late_compilation)
        self._workers.guard.residents = lambda: [os.getpid(), link.pid, fork_server.pid]
        self._planner = PlanningClient(library, self._workers)
        self._tasks: list[asyncio.Task[Any]] = []

    async def run(self) -> None:
        """Serve until SIGTERM or SIGINT, then stop the robot on its path and close the log."""
        cell, told_to_stop = self._cell, asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)
        sys.setswitchinterval(0.0005)  # the event loop must not wait 5 ms for each turn beside the log's thread
        async with AsyncExitStack() as stack:
            store = stack.enter_context(closing(JobStore(self._directory)))
            used_before = (self._directory / "runs").exists() or not store.missing
            run_log = RunLog(self._directory / "runs", cell_record(cell), int(cell.file.storage.log_budget * 1e6))
            stack.callback(run_log.close)
            outputs = stack.enter_context(closing(Outputs(cell, self._directory)))
            if used_before:
                _report_missing(store, outputs)
            recorder = Recorder(cell, store, run_log, self._metrics)
            hold = HoldFile(self._directory)
            controls = Controls(client_hold=hold.held, signal_names=SIGNAL_NAMES)
            recorder.daemon_started(controls, outputs.word(held=hold.held))
            stack.push(lambda _, error, __: recorder.daemon_stopped(error))
            stopped = stack.enter_context(closing(StoppedFile(self._directory, recorder.stored_fault)))
            machine = Machine(cell, self._link, self._planner, recorder, outputs, controls, Recovery(cell, stopped))
            stack.callback(lambda: [task.cancel() for task in self._tasks])
            commands = Commands(machine, self._planner, recorder, self._link, hold)
            addresses = await self._listen(commands, ReportBuilder(self._workers, run_log), stack)
            published = stack.enter_context(publish_addresses(self._directory, addresses))
            self._start(
                repair_files(store, [outputs.kept.file, outputs.parts.kept.file, hold.file, stopped.file, published])
            )
            on_message = partial(self._on_message, machine)
            self._start(self._link.run(Setup(cell, self._directory), on_message, machine.on_streamer_lost))
            self._start(self._operate(machine, recorder, addresses))
            self._start(told_to_stop.wait())
            ended, _ = await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
            self._workers.close(MotionError(ErrorCode.SHUT_DOWN, "the daemon was told to stop"))
            for task in ended:
                task.result()
            notify("STOPPING=1")
            await machine.shut_down()
        log.info("stopped")

    def _on_message(self, machine: Machine, message: object) -> None:
        machine.on_message(message)
        self._recent_ticks.note(message)

    def _start(self, work: Coroutine[Any, Any, Any]) -> None:
        self._tasks.append(asyncio.create_task(work))

    async def _listen(self, commands: Commands, reports: ReportBuilder, stack: AsyncExitStack) -> dict[str, Any]:
        """Open the front ends, and return the host and port of each."""
        file, handshake = self._cell.file, Handshake(commands)
        page = Page(commands, handshake, self._recent_ticks, reports)
        http = HttpServer(file.http, Api(commands), page.routes, public_paths=PUBLIC)
        stack.push_async_callback(http.close)
        addresses = {
            "modbus": await _bind("modbus", file.modbus.port, TcpServer(file.modbus, handshake).listen(), stack),
            "http": await _bind("http", file.http.port, http.listen(), stack),
        }
        if file.modbus.rtu:
            self._start(RtuServer(file.modbus.rtu, handshake).run())
        return addresses

    async def _operate(self, machine: Machine, recorder: Recorder, addresses: dict[str, Any]) -> None:
        await self._workers.warmed_up(lambda name: notify(MORE_TIME, f"STATUS=compiling {name}"))
        # No exit waits for a thread of its own.
        await asyncio.wrap_future(ThreadPoolExecutor(1, "kernels").submit(_load_kernels, self._cell))
        try:
            await self._planner.check_programs(lambda number: notify(MORE_TIME, f"STATUS=checking program {number}"))
        except MotionError:  # the daemon was told to stop meanwhile
            return
        while machine.robot.sample is None:
            await asyncio.sleep(0.005)
        gc.freeze()  # a full collection over the libraries' objects would stall the loop for 50 ms
        with watch_compiler(self._on_late_compilation):
            await asyncio.gather(
                machine.run(), self._housekeeping(machine, recorder, addresses), self._watch_fork_server(machine)
            )

    async def _watch_fork_server(self, machine: Machine) -> None:
        """Nothing can be planned without it, so the robot is stopped on its path and the daemon ends with an error."""
        try:
            await self._workers.until_lost()
        except MotionError:
            await machine.shut_down()
            raise

    async def _housekeeping(self, machine: Machine, recorder: Recorder, addresses: dict[str, Any]) -> None:
        """Say that the daemon is ready; then feed systemd's watchdog, show it the state, and rotate the run log."""
        log.info(
            "ready",
            robot=self._cell.robot.name,
            driver=self._cell.driver.kind,
            **{name: f"{host}:{port}" for name, (host, port) in addresses.items()},
        )
        notify("READY=1")
        period = min(HOUSEKEEPING_PERIOD, int(os.environ.get("WATCHDOG_USEC", 10**9)) / 4e6)
        ticks, status = 0, ""
        while True:
            if machine.robot.ticks != ticks:  # so a hang of either process starves the watchdog
                notify("WATCHDOG=1")
            ticks = machine.robot.ticks
            if status != (status := f"STATUS={machine.state.public}" + (f": {machine.fault}" if machine.fault else "")):
                notify(status.replace("\n", " "))
            recorder.rotate_if_idle()
            await asyncio.sleep(period)

    def _on_late_compilation(self, name: str) -> None:
        self._metrics.late_compilations.inc()
        log.warning("a kernel was compiled after start-up", kernel=name)


def _load_kernels(cell: Cell) -> None:
    """Those that the loop itself runs: to draw the robot, and to see which zones it is in."""
    draw_path(cell.robot, Trajectory.still(cell.robot.home, 1.0))
    prepare_zones(cell)


def _report_missing(store: JobStore, outputs: Outputs) -> None:
    """Deleting either file is how a user starts afresh, but a slip of the hand looks the same."""
    if store.missing:
        log.warning("there was no job store, so no earlier fault or job id is known")
    if outputs.kept.missing:
        log.warning("there was no record of the outputs, so all start off", path=str(outputs.kept.file.path))
    if outputs.parts.kept.missing:
        log.warning("there was no record of the parts, so none is carried", path=str(outputs.parts.kept.file.path))


async def _bind(table: str, port: int, listening: Awaitable[asyncio.Server], stack: AsyncExitStack) -> tuple[str, int]:
    try:
        server = await listening
    except OSError as error:
        raise MotionError(
            ErrorCode.IN_USE, f"cannot listen on port {port}: {error.strerror}; check [{table}] host and port"
        ) from None
    stack.callback(server.close)
    host, port = server.sockets[0].getsockname()[:2]
    return host, port
