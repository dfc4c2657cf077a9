"""The simulated robot's state, in a mapped file: it outlives the daemon, and a test can reach in."""

import mmap
import os
from pathlib import Path

import numpy as np

from motiond.models.arrays import Floats

TRACE_LENGTH = 2048


class Plant:
    """Every attribute is a view of the file, so write to it in place: `plant.problem[0] = 501`.

    Attributes:
        position: (n,) the true joints, in rad and m.
        jammed: (n,) non-zero for a joint that cannot move.
        encoder_error: (n,) added to the feedback.
        problem: (1,) the error code that the controller reports, or 0.
        silent: (1,) non-zero while the cable is pulled.
    """

    def __init__(self, directory: Path, start: Floats) -> None:
        """Open the plant of a state directory. A new one stands at `start`."""
        joints = len(start)
        sizes = [joints, joints, joints, 1, 1, 1, TRACE_LENGTH * (joints + 1)]
        path = directory / f"sim-{joints}-joints.bin"
        if not path.exists():
            content = np.zeros(sum(sizes))
            content[:joints] = start
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(content.tobytes())
            draft.replace(path)
        with path.open("r+b") as file:
            values = np.frombuffer(mmap.mmap(file.fileno(), 0))
        views = np.split(values, np.cumsum(sizes)[:-1])
        self.position, self.jammed, self.encoder_error, self.problem, self.silent, self._count, trace = views
        self._trace = trace.reshape(TRACE_LENGTH, joints + 1)

    @property
    def received(self) -> int:
        """How many setpoints have ever arrived."""
        return int(self._count[0])

    def receive(self, now: float, setpoint: Floats) -> None:
        row = self._trace[self.received % TRACE_LENGTH]
        row[0], row[1:] = now, setpoint
        self._count += 1

    def setpoints(self, since: int = 0) -> tuple[Floats, Floats]:
        """Arrival times and values from setpoint number `since` on, as far as the last 2048 reach."""
        count = self.received
        rows = self._trace[np.arange(max(since, count - TRACE_LENGTH), count) % TRACE_LENGTH]
        return rows[:, 0], rows[:, 1:]
