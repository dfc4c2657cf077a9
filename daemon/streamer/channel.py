"""The streamer's end of its socket, which never makes it wait."""

import select
import socket
from typing import Any

from motiond.daemon.streamer.messages import Decoder, encode

MAX_BACKLOG = 16 << 20  # bytes: a few minutes of ticks


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self._socket = connection
        self._decoder = Decoder()
        self._backlog = bytearray()
        self.closed = False

    def receive(self, timeout: float | None) -> list[Any]:
        """Return the messages that have come, waiting up to `timeout` seconds if nothing has."""
        if self.closed or not select.select([self._socket], [], [], timeout)[0]:
            return []
        try:
            data = self._socket.recv(1 << 20)
        except ConnectionError:
            data = b""
        self.closed = not data
        return self._decoder.feed(data)

    def send(self, message: object, *, droppable: bool = False) -> None:
        """Queue a message; the tick numbers in the log show any that a stuck service made us drop."""
        if not (droppable and len(self._backlog) > MAX_BACKLOG):
            self._backlog += encode(message)
        try:
            del self._backlog[: self._socket.send(self._backlog)]
        except BlockingIOError:
            pass
        except ConnectionError:
            self.closed = True
