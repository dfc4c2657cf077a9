"""How well a robot followed one job: lag, duration error and path error, each apart from the others.

Only real measurements count. Where feedback is missing, nothing is filled in.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from motiond.daemon.replay.analysis.curves import MAX_LAG, Polyline, best_shift, norms
from motiond.daemon.replay.reading.jobs import LoggedJob
from motiond.daemon.replay.reading.ticks import Ticks
from motiond.daemon.status.outcomes import Outcome
from motiond.drivers.interface import Capabilities
from motiond.models.arrays import Floats, arc_lengths
from motiond.models.geometry.polyline import nearest
from motiond.models.trajectory import TICK
from motiond.models.units import MM_PER_M, joint_scale

LEAST_TRAVEL = 1e-3  # rad or m; a shorter motion says nothing of lag or duration
MARKS = np.array([0.02, 0.98])  # shares of the path between which a motion is timed
GAP_PERIODS = 3.5  # feedback periods without a sample that make a gap
THINNED_STEP = 0.5  # s between two logged ticks of a hold; a stall that long would have ended the job
_CARRIED = int(MAX_LAG / TICK)  # setpoints that the next batch's samples may still trail


class Deviation(Struct):
    """Joints in degrees or mm, and the tool's position in mm."""

    peak: list[float]
    rms: list[float]
    tool_peak: float
    tool_rms: float


class TrackingError(Struct):
    lag: float | None  # s: the time shift that fits best; None if the robot hardly moved
    duration_error: float | None  # s that the robot took longer than its setpoints, from 2 % to 98 % of the path
    total: Deviation  # the latest setpoint less the measurement
    without_lag: Deviation  # the same, with the setpoints delayed by `lag`
    path: Deviation  # from the nearest point of the commanded path, whatever the time
    samples: int
    feedback_rate: float | None  # samples a second that really came
    gaps: int
    longest_gap: float  # s
    resampled: bool  # the controller was not sent these 100 Hz setpoints, but its own form of the plan


class Samples(NamedTuple):
    """The measurements of one batch, in rad and m."""

    times: Floats  # (m,)
    joints: Floats  # (m, n)
    errors: Floats  # (3, n + 1, m): total, without lag and from the path, of each joint and then of the tool
    after_gaps: Floats  # the times of those that ended a silence


class TrackingAnalysis:
    """Takes a job's ticks batch by batch. Each batch is fitted with a lag of its own."""

    def __init__(self, job: LoggedJob) -> None:
        self._job, self._robot, self._capabilities = job, job.robot, job.header.capabilities
        self._setpoints = job.lead_in  # earlier ones, which the next samples may still trail
        self._began = False
        self._peaks, self._squares = np.zeros((2, 3, self._robot.dof + 1))
        self._samples = self._gaps = 0
        self._longest_gap = self._weight = self._weighted_lag = 0.0
        self._first_time = self._heard_at = self._last_time = self._unlogged = 0.0
        self._delays: list[float] = []  # by how much the robot passed the first mark late, and the latest mark

    def take(self, ticks: Ticks) -> Samples | None:
        setpoints = ticks.commanded
        if not self._began:
            if not len(setpoints.time):
                return None
            self._began = True
            self._first_time = self._heard_at = float(setpoints.time[0])
        if self._setpoints:
            setpoints = self._setpoints.then(setpoints)
        unlogged = self._unlogged_before(ticks)
        self._setpoints, self._last_time = setpoints.rows(slice(-_CARRIED, None)), float(ticks.time[-1])
        heard = ~np.isnan(ticks.act[:, 0] + ticks.act_time) & (ticks.time >= self._first_time)
        measured = ticks.where(heard)
        if not len(measured.time):
            return None
        after_gaps = measured.act_time[self._note_gaps(measured.act_time - unlogged[heard])]
        return Samples(measured.act_time, measured.act, self._measure(setpoints, measured), after_gaps)

    def result(self) -> TrackingError | None:
        """None if nothing was both commanded and measured."""
        if not self._samples:
            return None
        self._note_gaps(np.array([self._last_time - self._unlogged]))
        scale = np.append(joint_scale(self._robot), MM_PER_M)
        peaks, rms = (self._peaks * scale).tolist(), (np.sqrt(self._squares / self._samples) * scale).tolist()
        total, without_lag, path = (Deviation(p[:-1], r[:-1], p[-1], r[-1]) for p, r in zip(peaks, rms, strict=True))
        return TrackingError(
            lag=self._weighted_lag / self._weight if self._weight else None,
            duration_error=self._delays[1] - self._delays[0] if self._delays else None,
            total=total,
            without_lag=without_lag,
            path=path,
            samples=self._samples,
            feedback_rate=self._samples / (self._last_time - self._unlogged - self._first_time + TICK),
            gaps=self._gaps,
            longest_gap=self._longest_gap,
            resampled=self._capabilities.setpoint_rate != 1 / TICK,
        )

    def _unlogged_before(self, ticks: Ticks) -> Floats:
        """Seconds that the log has left out up to each tick. It thins a long hold, which is no gap in the feedback."""
        steps = ticks.time - np.concatenate([[self._last_time or ticks.time[0]], ticks.time[:-1]])
        held = np.concatenate([[True], ticks.rate[:-1] == 0])
        unlogged: Floats = self._unlogged + ((steps - TICK) * (held & (steps > THINNED_STEP))).cumsum()
        self._unlogged = float(unlogged[-1])
        return unlogged

    def _note_gaps(self, times: Floats) -> NDArray[np.bool_]:
        silences = times - np.concatenate([[self._heard_at], times[:-1]])
        is_gap: NDArray[np.bool_] = silences > longest_silence(self._capabilities)
        gaps = silences[is_gap]
        self._gaps += len(gaps)
        self._longest_gap, self._heard_at = float(gaps.max(initial=self._longest_gap)), float(times[-1])
        return is_gap

    def _measure(self, setpoints: Ticks, measured: Ticks) -> Floats:
        times, act, cmd = measured.act_time, measured.act, setpoints.cmd
        curve, lengths, lag = Polyline(setpoints.time, cmd), arc_lengths(cmd), self._capabilities.lag
        if lengths[-1] > LEAST_TRAVEL and (following := self._following(measured)):
            lag, weight = best_shift(curve, times[:following], act[:following], lag)
            self._weight += weight
            self._weighted_lag += weight * lag
        latest = np.maximum(setpoints.time.searchsorted(measured.time, "right") - 1, 0)
        delayed = curve.at(times - lag)[0]
        off_path, along = nearest(cmd, lengths, act, np.interp(times - lag, setpoints.time, lengths))
        tips = np.ascontiguousarray(self._robot.fk(np.concatenate([cmd, act, delayed]))[:, :3, 3])
        tool_path, tool_act, tool_delayed = tips[: len(cmd)], tips[len(cmd) : -len(act)], tips[-len(act) :]
        tool_lengths = arc_lengths(tool_path)
        tool_off_path, _ = nearest(tool_path, tool_lengths, tool_act, np.interp(along, lengths, tool_lengths))

        errors = np.empty((3, self._robot.dof + 1, len(times)))
        errors[:, :-1] = (cmd[latest] - act).T, (delayed - act).T, off_path.T
        errors[:, -1] = norms(tool_path[latest] - tool_act), norms(tool_delayed - tool_act), norms(tool_off_path)
        np.maximum(self._peaks, np.abs(errors).max(axis=2), out=self._peaks)
        self._squares += np.einsum("ijk,ijk->ij", errors, errors)
        self._samples += len(times)
        self._time_marks(setpoints, lengths, times, np.maximum.accumulate(along))
        return errors

    def _following(self, measured: Ticks) -> int:
        """How many of the samples tell the lag. The robot may have stopped following well before a fault was found."""
        if not (self._job.outcome and self._job.outcome.outcome is Outcome.FAULTED):
            return len(measured.time)
        stopped_at = measured.time[measured.rate > 0].max(initial=-np.inf)
        travel = arc_lengths(measured.act)
        still_from = travel.searchsorted(travel[-1] - LEAST_TRAVEL)
        return int(min(measured.time.searchsorted(stopped_at - self._capabilities.max_lag), still_from))

    def _time_marks(self, setpoints: Ticks, lengths: Floats, times: Floats, along: Floats) -> None:
        lead_in = lengths[setpoints.time.searchsorted(self._first_time)]  # of the job before, after a splice
        marks = lead_in + MARKS * (lengths[-1] - lead_in)
        if lengths[-1] - lead_in <= LEAST_TRAVEL or along[-1] < marks[1]:
            return
        due = np.interp(marks, lengths, setpoints.time)
        if self._capabilities.owns_clock:  # its setpoints keep the controller's time, so the plan is the reference
            rate = setpoints.rate[0]
            if self._delays or rate <= 0 or (setpoints.rate != rate).any():
                self._delays = []
                return
            due = np.interp(marks, lengths, setpoints.s) / rate
        first, last = (np.interp(marks, along, times) - due).tolist()
        self._delays = [self._delays[0] if self._delays else first, last]


def longest_silence(capabilities: Capabilities) -> float:
    """The time [s] between two samples beyond which feedback counts as missing."""
    return GAP_PERIODS / max(capabilities.feedback_rate, 1e-3)
