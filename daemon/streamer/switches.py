"""When a job's outputs are to switch, and how far the service has got with them."""

import math
from bisect import bisect_right

from motiond.models.events import EventTable
from motiond.models.trajectory import Trajectory


class Switches:
    """All times are the trajectory's.

    Attributes:
        done_until: the service has confirmed those up to this time.
    """

    def __init__(self, trajectory: Trajectory) -> None:
        self._times = EventTable.of(trajectory.events).only("on", "off").times
        self.done_until = -math.inf

    @property
    def next_time(self) -> float:
        """Of the first that is not confirmed."""
        index = bisect_right(self._times, self.done_until)
        return float(self._times[index]) if index < len(self._times) else math.inf

    def any_between(self, after: float, until: float) -> bool:
        return bisect_right(self._times, after) < bisect_right(self._times, until)
