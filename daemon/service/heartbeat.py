"""What a PLC's heartbeat means for HTTP jobs, which run under its enable."""

import math


class Heartbeat:
    """Most PLCs beat all the time, and once such a heartbeat stops, the PLC's last enable proves nothing.

    A PLC may also beat only for its own jobs. Those beats say nothing about other jobs, and are left out.
    All times are from `time.monotonic`.

    Attributes:
        last: the PLC that was last heard, and when.
    """

    def __init__(self, timeout: float) -> None:
        self.last: tuple[str, float] | None = None
        self._timeout = timeout
        self._began = 0.0  # the beats since then have had no gap
        self._continuous = False
        self._own_job_at = -math.inf

    def note_beat(self, master: str, now: float) -> bool:
        """Say whether HTTP jobs are to depend on this beat."""
        if not self._continuous and now - self._own_job_at <= self._timeout:
            return False
        if not self.is_alive(now):
            self._began = now
        self.last = master, now
        self._continuous |= now - self._began > self._timeout
        return True

    def note_own_job(self, now: float) -> None:
        """A job of the PLC is open."""
        self._own_job_at = now
        if not self._continuous:
            self.last = None

    def is_alive(self, now: float) -> bool:
        return self.last is not None and now - self.last[1] <= self._timeout

    def is_lost(self, now: float) -> bool:
        return self._continuous and self.last is not None and not self.is_alive(now)

    def reset(self, now: float) -> None:
        """Go on without the heartbeat, until it is heard again."""
        self._continuous &= not self.is_lost(now)
        self.last = None
