"""Reading the event loop's sockets through one buffer.

For each read, asyncio allocates 256 kB and shrinks that to what came. The stubs pin the top of the heap, so a daemon
that is polled would grow by megabytes an hour.
"""

import asyncio
from typing import cast

_BUFFER = memoryview(bytearray(256 << 10))  # the loop reads one socket at a time


class BufferedReads(asyncio.BufferedProtocol):
    """Stands between a transport and `protocol`, which gets a copy of just the bytes that came."""

    def __init__(self, protocol: asyncio.Protocol) -> None:
        self._protocol = protocol

    def get_buffer(self, sizehint: int) -> memoryview:
        return _BUFFER

    def buffer_updated(self, nbytes: int) -> None:
        self._protocol.data_received(bytes(_BUFFER[:nbytes]))

    def eof_received(self) -> bool | None:
        return self._protocol.eof_received()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._protocol.connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._protocol.connection_lost(exc)

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()


def buffer_reads(stream: asyncio.StreamWriter) -> None:
    """The same for a stream that is open."""
    transport = stream.transport
    transport.set_protocol(BufferedReads(cast(asyncio.Protocol, transport.get_protocol())))
