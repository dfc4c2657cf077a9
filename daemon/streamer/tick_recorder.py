"""What the run log keeps of one job's ticks, and the tracking figures that sum them up.

It works on lists, which are quicker than NumPy after the sleep between two ticks.
"""

import math
import operator

from motiond.daemon.runlog.records import TickRecord, Tracking
from motiond.drivers.interface import Feedback
from motiond.models.arrays import Floats
from motiond.models.trajectory import TICK

REST_TICKS = 1000  # a hold may last for days: after this many ticks at rest, only one in this many is logged


class TickRecorder:
    def __init__(self, dof: int) -> None:
        self._tracking = Tracking()
        self._peak_error, self._squared_error = [0.0] * dof, [0.0] * dof
        self.peak_following_error = [0.0] * dof  # for the feedback monitor to raise
        self._held_ticks = 0

    def record(
        self, tick: TickRecord, commanded: Floats | None, feedback: Feedback | None, held: bool
    ) -> TickRecord | None:
        """Count the tick, and complete it with its number and its following error. None if it is not to be logged.

        Args:
            commanded: (n,) the latest setpoint, of this tick or an earlier one.
            feedback: this tick's sample, if a plausible one came.
            held: the setpoints stand under a hold.
        """
        tracking = self._tracking
        tracking.sent += tick.sent
        tracking.worst_late = max(tracking.worst_late, tick.late)
        if tick.cmd is not None:
            tracking.first_setpoint = tracking.first_setpoint or tick.time
            tracking.sending_seconds = tick.time + TICK - tracking.first_setpoint
        if feedback:
            tick.act, tick.act_time = feedback.joints.tolist(), feedback.time
        if commanded is not None:
            tracking.seconds = tick.time + TICK - (tracking.first_setpoint or tick.time)
            if tick.act:
                tick.error = list(map(operator.sub, commanded.tolist(), tick.act))
                tracking.samples += 1
                for joint, error in enumerate(tick.error):
                    self._squared_error[joint] += error * error
                    if abs(error) > self._peak_error[joint]:
                        self._peak_error[joint] = abs(error)
        self._held_ticks = self._held_ticks + 1 if held else 0
        if self._held_ticks > REST_TICKS and self._held_ticks % REST_TICKS:
            return None  # it takes no number: a tick at rest leaves the time scaling as it was, so replay needs none
        tick.tick = tracking.ticks
        tracking.ticks += 1
        return tick

    def summary(self, filter_time: float | None) -> Tracking:
        tracking = self._tracking
        tracking.filter_time = filter_time
        tracking.peak_error = self._peak_error.copy()
        tracking.peak_following_error = self.peak_following_error.copy()
        tracking.rms_error = [math.sqrt(total / max(tracking.samples, 1)) for total in self._squared_error]
        return tracking
