"""What the ticks and the driver's thread share of the running job."""

import time
from dataclasses import dataclass

from motiond.drivers.yaskawa.nx100.path_clock import PathClock
from motiond.drivers.yaskawa.nx100.pulse_path import PulsePath
from motiond.models.errors import MotionError

_MIN_SAVING = 2.0  # s that a raised override must save


@dataclass(slots=True)
class JobState:
    """Ticks write `rate`, `ticked_at`, `steady_at` and `halted`; the driver's thread writes the rest."""

    path: PulsePath
    path_clock: PathClock
    rate: float  # the wanted share of planned speed
    ticked_at: float
    start_tolerance: float  # degrees from which the arm may be taken to the start, as the servos come on
    steady_at: float = 0.0  # when `rate` will have stood long enough to load a batch for it
    powers_servos: bool = False
    started: bool = False
    in_batch: bool = False
    finished: bool = False
    halted: bool = False
    failure: MotionError | None = None

    @property
    def wants_motion(self) -> bool:
        return self.rate > 0 and not (self.finished or self.halted or self.failure)

    def supersedes(self, rate: float) -> bool:
        """Whether the running batch, loaded for `rate`, must end: for a stop, or for another speed."""
        wanted = self.rate
        if not self.wants_motion or wanted < rate:
            return True
        saving = (self.path_clock.duration - self.path_clock.path_time) * (1 / rate - 1 / wanted)
        return saving > _MIN_SAVING and time.monotonic() > self.steady_at
