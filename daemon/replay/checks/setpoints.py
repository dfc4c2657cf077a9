"""Whether today's planner and time scaler together give the logged setpoints: the meaning of `identical`."""

from itertools import pairwise

import numpy as np

from motiond.daemon.jobs.planning import Plan
from motiond.daemon.replay.checks.findings import Finding, first_excess
from motiond.daemon.replay.reading.jobs import LoggedJob
from motiond.daemon.replay.reading.ticks import Ticks
from motiond.models.arrays import Floats
from motiond.models.splice import SplicedTrajectory
from motiond.planners.timing.speed_override import TimeScaler


class SetpointComparison:
    """Runs today's plan under the logged holds and overrides, tick by tick.

    The trajectory times come from the log where the controller owns the clock, and for a job that took over in
    motion, whose time scaler was in a state that the jobs before it had made.

    Attributes:
        difference: the first one.
        ramped: the time scaler had a change of rate to make, so it may be the cause of a difference.
    """

    def __init__(self, job: LoggedJob, plan: Plan, tolerance: float) -> None:
        logged = job.motion or job.outline
        assert logged is not None
        self._job, self._plan, self._tolerance = job, plan, tolerance
        self._motion = SplicedTrajectory(plan.prepared.trajectory, logged.approach)
        self._scaler: TimeScaler | None = None
        self._rates: set[float] = set()
        self._time = 0.0
        self.difference: str | None = None

    @property
    def ramped(self) -> bool:
        return len(self._rates) > 1

    def take(self, setpoints: Ticks) -> None:
        if self.difference or not len(setpoints.s):
            return
        times = self._trajectory_times(setpoints)
        self._time = float(times[-1])
        gaps = self._motion.sample(times)[0] - setpoints.cmd
        if excess := first_excess(self._job.cell.robot, gaps, self._tolerance):
            text = f"joint {excess.joint} differs by {excess.amount}"
            self.difference = str(Finding(setpoints.number[excess.row], text))

    def finish(self, last_tick: int | None) -> None:
        if self._job.ran_to_its_end and self._time < self._plan.prepared.trajectory.duration and not self.difference:
            self.difference = f"its setpoints end after tick {last_tick}, short of the target"

    def _trajectory_times(self, setpoints: Ticks) -> Floats:
        if self._job.header.capabilities.owns_clock or self._job.took_over:
            return np.nan_to_num(setpoints.s)
        rates, times = setpoints.rate.clip(0, 1), np.empty(len(setpoints.s))
        scaler = self._scaler = self._scaler or TimeScaler(self._plan.ramp_limits, float(rates[0]))
        # A stretch is a single tick that waits at a stop, or has one rate and no wait.
        ends = ((rates[1:] != rates[:-1]) + setpoints.waiting[1:] + setpoints.waiting[:-1]).nonzero()[0] + 1
        for row, end in pairwise([0, *ends.tolist(), len(times)]):
            self._rates.add(rate := float(rates[row]))
            if setpoints.waiting[row]:
                times[row] = scaler.advance(rate, float(setpoints.s[row]))
            else:
                times[row:end] = scaler.advance_by(end - row, rate)
        return times
