"""The last checks before START: the controller is free, its servos are on, and the arm is where it should be."""

import math
import time
from collections.abc import Callable

import numpy as np

from motiond.drivers.yaskawa.nx100.job_state import JobState
from motiond.drivers.yaskawa.nx100.poller import Poller
from motiond.drivers.yaskawa.nx100.settings import AXES, Settings
from motiond.drivers.yaskawa.nx100.status import State
from motiond.models.errors import ErrorCode, MotionError

_ON_POINT = 0.05  # degrees
_STILL = 10  # pulses between two readings


def make_ready(
    job: JobState, settings: Settings, poller: Poller, origin: list[int], powers: bool, before_power: Callable[[], None]
) -> None:
    """Raise whatever would keep a loaded batch from starting safely.

    Args:
        origin: the pulses at which the batch begins.
        powers: this batch turns the servos on, which may pull the arm.
        before_power: called last thing before the servos are turned on; it raises to keep them off.
    """
    path_clock = job.path_clock
    poller.require_movable(job.started)
    if State.RUNNING in poller.state:
        raise MotionError(ErrorCode.CONTROLLER_BUSY, "the controller is running another job", 2010)
    if State.ONE_CYCLE not in poller.state:  # in auto it would run the job over and over
        poller.host.do("CYCLE", 2)
    tolerance = max(_ON_POINT, 2 * float(np.max(settings.settle_tolerance)), job.start_tolerance * powers)
    path_clock.allow(path_clock.path_time)
    _require_near(job, poller, origin, tolerance)
    if State.SERVO_ON not in poller.state:
        before_power()
        poller.host.do("SVON", 1)
        deadline = time.monotonic() + settings.reply_timeout
        while State.SERVO_ON not in poller.state and time.monotonic() < deadline:  # the status may be old
            poller.read_position()
            poller.require_movable(job.started)
        _await_standstill(poller, settings.settle_timeout)
        _require_near(job, poller, origin, tolerance)
    elif job.started and path_clock.lost:
        raise MotionError(ErrorCode.START_MOVED, f"the arm stands {path_clock.off_path:.2f} deg off its path")


def _await_standstill(poller: Poller, seconds: float) -> None:
    """Servos that have just come on may still be pulling a sagged arm back."""
    deadline, before = time.monotonic() + seconds, poller.read_position()
    while math.dist(before, before := poller.read_position()) > _STILL and time.monotonic() < deadline:
        pass


def _require_near(job: JobState, poller: Poller, origin: list[int], degrees: float) -> None:
    poller.read_position(job.path_clock.locate if job.started else None)
    if (moved := poller.degrees_from(origin)).max() > degrees:
        raise MotionError(
            ErrorCode.START_MOVED, f"axis {AXES[moved.argmax()]} has moved {moved.max():.3f} deg since planning"
        )
