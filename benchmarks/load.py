"""Clients that poll a daemon from a process of their own, so that they share no interpreter lock with the measuring."""

import asyncio
import multiprocessing
import struct
from contextlib import contextmanager

READ_STATUS = struct.pack(">HHHBBHH", 1, 0, 6, 1, 3, 100, 54)
GET_STATUS = b"GET /status HTTP/1.1\r\nHost: localhost\r\n\r\n"


async def _poll(port, request, pause, answers, stop):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    while not stop.value:
        writer.write(request)
        if not await reader.read(1 << 16):
            break
        answers.value += 1
        if pause:
            await asyncio.sleep(pause)


def _run(requests, *shared):
    async def poll_all():
        await asyncio.gather(*(_poll(port, request, *shared) for port, request in requests))

    asyncio.run(poll_all())


@contextmanager
def polling(daemon, clients, pause=0.0):
    """Half of the clients read Modbus status and half HTTP status. Yields the count of answers so far."""
    context = multiprocessing.get_context("spawn")
    answers, stop = context.RawValue("q"), context.RawValue("b")
    requests = [(daemon.modbus_address[1], READ_STATUS), (daemon.child.client.port, GET_STATUS)] * (clients // 2)
    process = context.Process(target=_run, args=(requests, pause, answers, stop), daemon=True)
    process.start()
    try:
        yield answers
    finally:
        stop.value = 1
        process.join(10)
