"""The service's end: starts the streamer, hears it, and replaces it when it dies."""

from __future__ import annotations

import asyncio
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from motiond.daemon.streamer.messages import (
    ALIVE_PERIOD,
    Decoder,
    Run,
    ServiceAlive,
    Setup,
    SharedPlan,
    Splice,
    encode,
    frame,
)
from motiond.daemon.system.read_buffer import buffer_reads
from motiond.drivers.registry import backend
from motiond.models.errors import ErrorCode, MotionError

SILENT_PERIODS = 10  # counted rather than timed, so that a pause of the service itself is not blamed on the streamer
RESPAWN_DELAY = 0.2  # s
EXIT_TIMEOUT = 10.0  # s


class StreamerLink:
    def __init__(self) -> None:
        """Start the process at once, so that it loads its libraries while the service loads its own."""
        self._writer: asyncio.StreamWriter | None = None
        self._silence: int | None = None  # ALIVE_PERIODs since the last message; None before the first
        self._spawn()

    @property
    def responsive(self) -> bool:
        return self._silence is not None and self._silence < SILENT_PERIODS

    @property
    def hung(self) -> bool:
        return self._silence is not None and not self.responsive

    @property
    def pid(self) -> int:
        return self._process.pid

    def send(self, message: object) -> None:
        if self._writer is not None and not self._writer.is_closing():
            self._writer.write(self._encode_plan(message) if isinstance(message, Run | Splice) else encode(message))

    def kill(self) -> None:
        self._process.kill()

    async def run(
        self, setup: Setup, on_message: Callable[[Any], None], on_loss: Callable[[MotionError], None]
    ) -> None:
        """Pass on messages until cancelled; `on_loss` is called when the process dies or hangs."""
        greeting = encode(replace(setup, cell=replace(setup.cell)))  # a fresh cell, without the planner's caches
        watchdog = asyncio.create_task(self._watch_silence(on_loss))
        try:
            while True:
                await self._listen(greeting, on_message)
                was_running, self._silence = self._silence is not None, None
                self.kill()
                status = await asyncio.to_thread(self._process.wait)
                error = MotionError(ErrorCode.STREAMER_LOST, f"the streamer process ended with status {status}")
                if not was_running and status >= 0:
                    raise error  # it cannot start at all, so another would fare no better
                on_loss(error)
                await asyncio.to_thread(lambda: backend(setup.cell.driver, setup.cell.robot).stop_controller())
                await asyncio.sleep(RESPAWN_DELAY)
                self._plans.close()
                self._spawn()
        finally:
            watchdog.cancel()

    def close(self) -> None:
        """Hang up, and wait for the streamer to bring the robot to rest and exit."""
        self._socket.close()
        self._plans.close()
        try:
            self._process.wait(EXIT_TIMEOUT if self.responsive else 0)
        except subprocess.TimeoutExpired:
            self.kill()
            self._process.wait()

    def _encode_plan(self, message: Run | Splice) -> bytes:
        """Send a plan ahead through `ipc` if it is large, and return what is to go through the socket."""
        from motiond.daemon.system import ipc  # loads NumPy, which the streamer's start must not wait for

        if body := ipc.small_pickle(message):
            return frame(body)
        with suppress(ConnectionError):  # its death is about to be heard
            ipc.send(self._plans, message)
        return encode(SharedPlan())

    def _spawn(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._plans, their_plans = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, their_plans, open("/proc/self/statm", "rb") as memory:
            descriptors = [theirs.fileno(), memory.fileno(), their_plans.fileno()]
            # -P keeps the working directory off the import path.
            command = [sys.executable, "-P", "-m", "motiond.daemon.streamer", *map(str, descriptors)]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=descriptors)

    async def _listen(self, greeting: bytes, on_message: Callable[[Any], None]) -> None:
        reader, self._writer = await asyncio.open_connection(sock=self._socket)
        buffer_reads(self._writer)
        decoder = Decoder()
        self._writer.write(greeting)
        try:
            while data := await reader.read(1 << 16):
                self._silence = 0
                for message in decoder.feed(data):
                    on_message(message)
        except ConnectionError:
            pass
        finally:
            self._writer.close()

    async def _watch_silence(self, on_loss: Callable[[MotionError], None]) -> None:
        """Tell the streamer that the service is alive, and notice when the streamer says nothing."""
        while True:
            await asyncio.sleep(ALIVE_PERIOD)
            if self._silence is None:
                continue
            self._silence += 1
            if self.responsive:
                self.send(ServiceAlive())
            elif self._silence == SILENT_PERIODS:
                on_loss(MotionError(ErrorCode.STREAMER_LOST, "the streamer process has stopped answering"))
