"""The simulated robot's state, in mapped files: it outlives the daemon, and a test can reach in."""

import mmap
import os
from pathlib import Path

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.files import replace_file

SETPOINTS_KEPT = 2048
MOTION_KEPT = 12_000  # ticks
_FLOAT = 8  # bytes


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
        path = directory / f"sim-{joints}-joints.bin"
        if not path.exists():
            replace_file(path, np.asarray(start, float).tobytes())
        stored = np.fromfile(path, count=joints)
        if len(stored) < joints or not np.isfinite(stored).all():
            raise MotionError(
                ErrorCode.INVALID_FILE,
                f"{path} is damaged, and the simulated robot's position is lost; delete it to begin at driver.start",
            )
        sizes = [joints, joints, joints, 1, 1, _Trace.size(joints, SETPOINTS_KEPT)]
        views = np.split(_mapped(path, sum(sizes)), np.cumsum(sizes)[:-1])
        self.position, self.jammed, self.encoder_error, self.problem, self.silent, setpoints = views
        self._setpoints = _Trace(setpoints, joints)
        self._motion = _Trace(_mapped(path.with_suffix(".motion"), _Trace.size(joints, MOTION_KEPT)), joints)
        self._taken = self._motion.count

    @property
    def joints(self) -> Floats:
        """A copy of `position`."""
        return self.position.copy()

    @property
    def received(self) -> int:
        """How many setpoints have ever arrived."""
        return self._setpoints.count

    def receive(self, now: float, setpoint: Floats) -> None:
        self._setpoints.add(now, setpoint)

    def setpoints(self, since: int = 0) -> tuple[Floats, Floats]:
        """Arrival times and values from setpoint number `since` on, as far as the last 2048 reach."""
        return self._setpoints.between(since, self.received)

    def move(self, now: float, position: Floats) -> None:
        if (position != self.position).any():
            self.position[:] = position
            self._motion.add(now, position)

    def take_motion(self) -> tuple[Floats, Floats]:
        """Times (m,) and true joints (m, n) of every tick in which the robot moved, up to two minutes of them.

        It begins where the last call ended, or when this object was made.
        """
        since, self._taken = self._taken, self._motion.count
        return self._motion.between(since, self._taken)


class _Trace:
    """A count, then a ring of rows of a time and joints. One process writes it, and any may read."""

    def __init__(self, values: Floats, joints: int) -> None:
        self._count, self._rows = values[:1], values[1:].reshape(-1, joints + 1)
        if not 0 <= self._count[0] < 2**53:  # a damaged trace is begun again
            self._count[0] = 0

    @staticmethod
    def size(joints: int, length: int) -> int:
        return 1 + length * (joints + 1)

    @property
    def count(self) -> int:
        return int(self._count[0])

    def add(self, now: float, joints: Floats) -> None:
        row = self._rows[self.count % len(self._rows)]
        row[0], row[1:] = now, joints
        self._count += 1

    def between(self, first: int, end: int) -> tuple[Floats, Floats]:
        rows = self._rows[np.arange(max(first, end - len(self._rows)), end) % len(self._rows)]
        return rows[:, 0], rows[:, 1:]


def _mapped(path: Path, count: int) -> Floats:
    """A file as `count` numbers. What it lacks, being new or cut short, is zero."""
    with path.open("a+b") as file:
        if os.fstat(file.fileno()).st_size < count * _FLOAT:
            file.truncate(count * _FLOAT)
        return np.frombuffer(mmap.mmap(file.fileno(), count * _FLOAT))
