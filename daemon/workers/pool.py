"""The service's side of the workers: a call runs in a process, and cancelling the call kills that process."""

import asyncio
import itertools
import os
import socket
from collections.abc import Callable
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import structlog

from motiond.daemon.status.text import shortened
from motiond.daemon.system import ipc
from motiond.daemon.workers.fork_server import Answer, Compiling, ForkServer, Started
from motiond.daemon.workers.memory import Consumer, MemoryGuard, own_bytes
from motiond.models.errors import ErrorCode, MotionError

MAX_GROWTH = 30_000_000  # bytes; a worker that has kept more is replaced, which gives them back
SPARE_TIME = 5.0  # s for which idle workers beyond the first are kept
NICENESS = 4  # of background work; much more, and a busy computer would never finish it

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

log = structlog.get_logger()


class Background(NamedTuple):
    """Work that no job waits for, in the words of its refusal should it take too much memory."""

    name: str
    advice: str


def _at_low_priority(context: object, function: Callable[..., _Result], *arguments: object) -> _Result:
    os.nice(NICENESS)
    return function(context, *arguments)


class _Worker:
    def __init__(self, fork_server: ForkServer, number: int) -> None:
        self._fork_server, self._number = fork_server, number
        self._connection = fork_server.start_worker(number)
        self._connection.setblocking(False)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._connection, self._hear)
        self._on_answer: Callable[[Answer], None] | None = None
        self.started = Started(0, 0)
        self.alive = True

    def ask(self, request: object, on_answer: Callable[[Answer], None]) -> None:
        """`on_answer` is called once, whatever becomes of the worker."""
        self._on_answer = on_answer
        try:
            ipc.send(self._connection, request)
        except OSError as error:
            self.end(MotionError(ErrorCode.INTERNAL, f"the planning process cannot be reached: {error}"))

    def growth(self) -> int:
        return own_bytes(self.started.pid) - self.started.inherited

    def end(self, reason: MotionError | None = None) -> None:
        if self.alive:
            self.alive = False
            self._loop.remove_reader(self._connection)
            self._fork_server.end_worker(self._number)
            self._connection.close()
            self._tell(Answer(error=reason))

    def _hear(self) -> None:
        try:
            message = ipc.receive(self._connection, free_in_thread=True)
        except Exception as error:  # whatever it is, the caller must not wait for ever
            cause = "ended unexpectedly" if isinstance(error, EOFError) else f"cannot be heard: {error!r}"
            self.end(MotionError(ErrorCode.INTERNAL, f"the planning process {cause}"))
            return
        if isinstance(message, Started):
            self.started = message
        else:
            self._tell(message)

    def _tell(self, answer: Answer) -> None:
        on_answer, self._on_answer = self._on_answer, None
        if on_answer:
            on_answer(answer)


class Workers:
    """One worker always stands ready. More are made as calls overlap, so callers limit how many they make at once.

    A call goes out before it is awaited, and its answer takes no detour through a task: a job's start waits for both.
    """

    def __init__(self, fork_server: ForkServer, on_late_compilation: Callable[[str], None] = lambda name: None) -> None:
        self._fork_server, self._on_late_compilation = fork_server, on_late_compilation
        self._numbers = itertools.count()
        self._idle: list[_Worker] = []
        self._busy: dict[_Worker, asyncio.Future[Any]] = {}
        self._trimming: asyncio.TimerHandle | None = None
        self._closed: MotionError | None = None
        self.guard = MemoryGuard()

    async def warmed_up(self, on_compiling: Callable[[str], object] = lambda name: None) -> None:
        while isinstance(message := await self._from_fork_server(), Compiling):
            on_compiling(message.name)
        self._report(message)
        if message.error:
            raise message.error
        self._idle.append(self._new_worker())

    async def until_lost(self) -> None:
        """After the warm-up: raise if the fork server dies, since nothing can be planned without it."""
        await self._from_fork_server()

    def call(
        self,
        function: Callable[Concatenate[Any, _Arguments], _Result],
        *arguments: _Arguments.args,
        **_: _Arguments.kwargs,
    ) -> asyncio.Future[_Result]:
        """Run a function that can be imported by its name. Such a call is the first to go if memory runs short."""
        return self._call(function, arguments, essential=False)

    def call_for_job(
        self,
        function: Callable[Concatenate[Any, _Arguments], _Result],
        *arguments: _Arguments.args,
        **_: _Arguments.kwargs,
    ) -> asyncio.Future[_Result]:
        return self._call(function, arguments, essential=True)

    def call_in_background(
        self,
        work: Background,
        function: Callable[Concatenate[Any, _Arguments], _Result],
        *arguments: _Arguments.args,
        **_: _Arguments.kwargs,
    ) -> asyncio.Future[_Result]:
        """At a lower priority, in a worker of its own that ends with the call. The ready one is left for jobs."""
        return self._call(_at_low_priority, (function, *arguments), essential=False, background=work)

    def close(self, reason: MotionError) -> None:
        """End all calls with `reason`, and later ones too."""
        self._closed = reason
        for worker in (*self._idle, *self._busy):
            worker.end(reason)

    def _call(
        self,
        function: Callable[..., _Result],
        arguments: tuple[object, ...],
        essential: bool,
        background: Background | None = None,
    ) -> asyncio.Future[_Result]:
        result: asyncio.Future[_Result] = asyncio.get_running_loop().create_future()
        if self._closed:
            result.set_exception(shortened(self._closed))
            return result
        self._idle = [worker for worker in self._idle if worker.alive]
        worker = self._idle.pop() if self._idle and not background else self._new_worker()
        name, advice = background or ("planning it", "split the job")
        consumer = Consumer(name, advice, worker.end, worker.growth, essential)
        self._busy[worker] = result

        def on_answer(answer: Answer) -> None:
            self.guard.forget(consumer)
            is_small = answer.memory - worker.started.inherited < MAX_GROWTH
            self._take_back(worker, worker.alive and is_small and not background)
            if background:  # no job has waited for the compiler
                answer.compiled = []
            self._report(answer)
            if result.cancelled():
                return
            if answer.error:
                result.set_exception(shortened(answer.error))  # a copy, since each caller gives it a traceback
            else:
                result.set_result(answer.result)

        def end_if_cancelled(done: asyncio.Future[_Result]) -> None:
            if self._busy.get(worker) is done:
                worker.end()

        worker.ask((function, arguments), on_answer)
        if not result.done():
            self.guard.watch(consumer)
            result.add_done_callback(end_if_cancelled)
        return result

    def _take_back(self, worker: _Worker, reusable: bool) -> None:
        del self._busy[worker]
        if reusable:
            self._idle.append(worker)
        else:
            worker.end()
        if not (self._idle or self._closed):
            self._idle.append(self._new_worker())
        if len(self._idle) > 1 and self._trimming is None:
            self._trimming = asyncio.get_running_loop().call_later(SPARE_TIME, self._trim)

    def _trim(self) -> None:
        self._trimming = None
        while len(self._idle) > 1:
            self._idle.pop(0).end()

    def _new_worker(self) -> _Worker:
        return _Worker(self._fork_server, next(self._numbers))

    def _report(self, answer: Answer) -> None:
        for name in answer.compiled:
            self._on_late_compilation(name)
        if answer.defect:
            log.error("planning failed", exception=answer.defect)

    async def _from_fork_server(self) -> Any:
        await _readable(self._fork_server.connection)
        try:
            return ipc.receive(self._fork_server.connection)
        except EOFError:
            raise MotionError(ErrorCode.INTERNAL, "the process that starts the planners has died") from None


async def _readable(connection: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection)
