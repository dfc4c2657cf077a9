"""Whether a job's log agrees with itself. No planner, driver or time scaler is asked.

Each link of the chain is judged apart: the orders give the rate (`rate_orders.py`), the rate gives the trajectory time
(`time_scaling.py`), and the logged plan at that time gives the setpoint (here).
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from motiond.daemon.replay.checks.continuity import start_flaw
from motiond.daemon.replay.checks.findings import Finding, first_excess
from motiond.daemon.replay.checks.rate_orders import RateOrderCheck
from motiond.daemon.replay.checks.time_scaling import TimeScalingCheck
from motiond.daemon.replay.reading.jobs import LoggedJob
from motiond.daemon.replay.reading.ticks import Ticks
from motiond.models.arrays import Floats
from motiond.models.splice import SplicedTrajectory
from motiond.models.trajectory import ALLOWED_STEPS

_ONLY_A_DIGEST = "which was too large to log"


class Soundness:
    """Attributes:
    flaw: the first contradiction.
    not_judged: what the log leaves open.
    """

    def __init__(self, job: LoggedJob, duration: float, tolerance: float) -> None:
        """`tolerance` [rad or m] is allowed besides the rounding of the plan's polynomials."""
        self._job, self._robot, self._duration, self._tolerance = job, job.cell.robot, duration, tolerance
        owns_clock = job.header.capabilities.owns_clock
        self._orders = RateOrderCheck(job)
        self._scaling = None if owns_clock else TimeScalingCheck(job, duration)
        self._time = 0.0  # of the last setpoint
        self.flaw = start_flaw(job, job.motion) if job.motion else None
        self.not_judged: list[str] = []
        if not job.motion:
            self.not_judged.append(f"whether the setpoints of job {job.record.id} lie on its plan, {_ONLY_A_DIGEST}")
        if owns_clock:
            self.not_judged.append("the speed along the plan, since the controller owns the clock")
        if job.took_over and not job.predecessor:
            self.not_judged.append(f"the splice onto job {job.took_over.job}, which is not in these logs")
        elif job.predecessor and job.predecessor.only_outlined:
            self.not_judged.append(f"the splice onto the plan of job {job.predecessor.id}, {_ONLY_A_DIGEST}")

    def take(self, ticks: Ticks, setpoints: Ticks) -> None:
        """`setpoints` are those of the ticks that have one."""
        if not self.flaw:
            first = min(filter(None, self._findings(ticks, setpoints)), key=lambda finding: finding.tick, default=None)
            self.flaw = str(first) if first else None

    def finish(self, last_tick: int | None) -> None:
        if self.flaw:
            return
        if finding := self._orders.finish():
            self.flaw = str(finding)
        elif self._job.ran_to_its_end and self._time != self._duration:
            self.flaw = f"it is logged as done, but its setpoints end after tick {last_tick}, not at the plan's end"
        elif (end := self._job.outcome) and (splice := self._job.blended_into) and end.handed_over != splice:
            self.flaw = f"job {splice.job} blends on from it, but its outcome logs no such hand-over"

    def _findings(self, ticks: Ticks, setpoints: Ticks) -> Iterator[Finding | None]:
        """Of several at one tick, the first is the likeliest cause."""
        yield self._orders.take(ticks)
        if not len(setpoints.s):
            return
        self._time = float(setpoints.s[-1])
        if np.isnan(setpoints.s).any():
            yield Finding(setpoints.number[np.isnan(setpoints.s)][0], "the setpoint has no trajectory time")
            return
        yield self._off_plan(self._job.motion, setpoints) if self._job.motion else None
        yield self._scaling.take(setpoints) if self._scaling else None
        yield self._wrong_error(setpoints)

    def _off_plan(self, motion: SplicedTrajectory, setpoints: Ticks) -> Finding | None:
        gaps = motion.sample(setpoints.s)[0] - setpoints.cmd
        if not (gaps.any() and (excess := first_excess(self._robot, gaps, self._tolerance + self._rounding))):
            return None
        text = f"joint {excess.joint} is {excess.amount} off the logged plan at {setpoints.s[excess.row]:.6g} s"
        return Finding(setpoints.number[excess.row], text)

    def _wrong_error(self, setpoints: Ticks) -> Finding | None:
        gaps = setpoints.cmd - setpoints.act - setpoints.error
        if not (excess := first_excess(self._robot, gaps, self._tolerance + ALLOWED_STEPS[0, 0])):
            return None
        text = f"the error of joint {excess.joint} is not its setpoint less its measurement, by {excess.amount}"
        return Finding(setpoints.number[excess.row], text)

    @cached_property
    def _rounding(self) -> Floats:
        """(n,) by how much two compilations of Horner's rule may differ on this plan."""
        assert self._job.trajectory is not None
        trajectory = self._job.trajectory
        terms = trajectory.coefficients.shape[2]
        powers = np.diff(trajectory.knot_times)[:, None] ** np.arange(terms)
        sizes = np.einsum("kjp,kp->kj", np.abs(trajectory.coefficients), powers).max(axis=0, initial=1.0)
        return np.asarray(terms * np.finfo(float).eps * sizes)
