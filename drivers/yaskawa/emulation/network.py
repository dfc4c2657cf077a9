"""An emulated controller's network port: its connections, and a cable that can be pulled."""

import contextlib
import select
import socket
import threading
import time
from collections.abc import Callable

from motiond.models.errors import ErrorCode, MotionError

LOOPBACK = "127.0.0.1"
_POLL_PERIOD = 0.05  # s between checks of the cable while a socket is quiet


def listening_socket(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise MotionError(ErrorCode.IN_USE, f"the emulator cannot listen on port {port}: {error}") from None


class Network:
    """Listening ports behind one cable.

    Attributes:
        plugged: clear it for silence in both directions, with no connection closed.
        split: if above 0, everything is sent in pieces of that many bytes.
    """

    def __init__(self) -> None:
        self.plugged = True
        self.split = 0
        self.closing = False
        self.boots = 0  # a connection does not outlive a restart
        self._threads: list[threading.Thread] = []

    def listen(self, port: int, serve: Callable[["Peer"], None]) -> int:
        """Serve each connection in a thread of its own; return the port."""
        listener = listening_socket(port)
        listener.settimeout(_POLL_PERIOD)

        def session(peer: Peer) -> None:
            with peer.socket, contextlib.suppress(OSError):
                serve(peer)

        def accept() -> None:
            with listener:
                while not self.closing:
                    with contextlib.suppress(TimeoutError):
                        self.spawn(session, Peer(listener.accept()[0], self))

        self.spawn(accept)
        return int(listener.getsockname()[1])

    def spawn(self, work: Callable[..., None], *arguments: object) -> None:
        thread = threading.Thread(target=work, args=arguments, name="emulator", daemon=True)
        thread.start()
        self._threads = [*(other for other in self._threads if other.is_alive()), thread]

    def close(self) -> None:
        self.closing = True
        for thread in self._threads:
            thread.join(2.0)


class Peer:
    """One accepted connection. Its end, for whatever reason, is an OSError."""

    def __init__(self, connection: socket.socket, network: Network) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(5.0)
        self.socket = connection
        self.dropped = False
        self.half_dead = False  # the other side gave up while the cable was out, so the controller cannot know
        self._network, self._boot = network, network.boots
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)

    def pause(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while True:
            if self.dropped or self._network.closing or self._boot != self._network.boots:
                raise ConnectionAbortedError
            if (left := deadline - time.monotonic()) <= 0:
                return
            time.sleep(min(left, _POLL_PERIOD))

    def read(self, size: int, deadline: float = float("inf")) -> bytes:
        while time.monotonic() < deadline:
            ready = self._poll.poll(_POLL_PERIOD * 1000)
            self._wait_for_cable()
            if ready:
                if data := self.socket.recv(size):
                    return data
                raise ConnectionResetError
        raise TimeoutError

    def write(self, data: bytes) -> None:
        self._wait_for_cable()
        piece = self._network.split or len(data)
        for first in range(0, len(data), piece):
            if first:
                time.sleep(1e-4)
            self.socket.sendall(data[first : first + piece])

    def _wait_for_cable(self) -> None:
        self.pause(0.0)
        if self._network.plugged:
            return
        while not self._network.plugged:
            self.pause(0.01)
        # After a plain close, the sender's kernel still delivers what it had queued. After a reset it does not.
        if any(events & (select.POLLERR | select.POLLHUP) for _, events in self._poll.poll(0)):
            self.half_dead = True
            raise ConnectionResetError
