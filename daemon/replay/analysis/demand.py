"""The joules and torques of a job's logged setpoints, so that each tick counts once and as it was commanded."""

import numpy as np

from motiond.daemon.jobs.lowering import mounted_tools
from motiond.daemon.jobs.planning import Plan
from motiond.daemon.replay.analysis.curves import as_far_along
from motiond.daemon.replay.reading.jobs import LoggedJob
from motiond.daemon.replay.reading.ticks import Ticks
from motiond.daemon.status.demand import DemandView, demand_view
from motiond.models.arrays import Floats
from motiond.models.robot.dynamics.loaded import Demand, Loads
from motiond.models.trajectory import TICK

_NUMBER, _TIME, _RATE, _S, _JOINTS = 0, 1, 2, 3, slice(4, None)  # the columns of a table of setpoints


def logged_loads(job: LoggedJob, today: Plan | None) -> Loads | None:
    """By the logged plan's time. None if the job never ran, or the dynamics are unknown.

    Today's plan says where they change, since the log does not. Without it, the job keeps the load of its start.
    """
    record, logged = job.record, job.trajectory
    if not (record.plan and logged):
        return None
    if today and (loads := today.loads):
        planned = today.prepared.trajectory
        if planned.duration == logged.duration or not len(loads.changes):
            return loads
        return loads._replace(changes=as_far_along(planned, loads.changes, logged))
    carried = frozenset(record.plan.carried)
    loaded = job.cell.loads.loaded(mounted_tools(record.job, carried) if record.job else frozenset(), carried)
    return Loads.constant(loaded) if loaded else None


class DemandAnalysis:
    """Takes a job's ticks batch by batch. A setpoint counts once the next is known, which may be the next job's."""

    def __init__(self, job: LoggedJob, today: Plan | None) -> None:
        self._job, self._loads = job, logged_loads(job, today)
        self._last: Floats | None = None  # two rows of the table
        self._demand: Demand | None = None

    def take(self, ticks: Ticks) -> None:
        if self._loads is None or not len(table := _table(ticks.commanded)):
            return
        table = np.concatenate([self._before(table[0]) if self._last is None else self._last, table])
        self._last = table[-2:].copy()
        if len(table) < 3:
            return
        steps, own = table[1:] - table[:-1], table[1:-1]
        # Of a long hold, only some ticks are logged.
        seconds = np.where(steps[1:, _JOINTS].any(axis=1), TICK, steps[1:, _TIME])
        whole = (steps[:-1, _NUMBER] == 1) & (steps[1:, _NUMBER] == 1)  # a lost tick would read as a jolt
        states = own[:, _JOINTS], *self._rates(own, steps)
        loads = np.where(whole, self._loads.changes.searchsorted(own[:, _S]), -1)
        for index in set(loads.tolist()) - {-1}:
            rows, robot = loads == index, self._loads.robots[index]
            q, qd, qdd = (np.ascontiguousarray(state[rows]) for state in states)
            torques = robot.torques(q, qd, qdd)
            joules = float(seconds[rows] @ robot.watts(torques, qd))
            peaks = np.abs(robot.with_friction(torques, qd)).max(axis=0)
            before = self._demand or Demand(0.0, peaks)
            self._demand = Demand(before.joules + joules, np.maximum(before.peak_torques, peaks))

    def result(self) -> DemandView | None:
        cell = self._job.cell
        return demand_view(self._demand, cell.robot.dynamics, cell.loads.torque_limits)

    def _before(self, first: Floats) -> Floats:
        """The last setpoints of the job that this one took over from, or else two at rest."""
        job = self._job
        if job.lead_in:
            rows = _table(job.lead_in)[-2:]
        elif job.trajectory and not job.took_over and first[_S] <= TICK:
            rows = np.tile(first, (2, 1))
            rows[:, _TIME], rows[:, _S], rows[:, _JOINTS] = first[_TIME] - TICK, 0.0, job.trajectory.start
        else:
            return np.zeros((0, len(first)))
        rows[:, _NUMBER] = first[_NUMBER] + np.arange(-len(rows), 0)
        return rows

    def _rates(self, own: Floats, steps: Floats) -> tuple[Floats, Floats]:
        """Velocities and accelerations. A controller's own clock is known too roughly to take differences by."""
        job = self._job
        if job.motion and job.header.capabilities.owns_clock:
            _, velocities, accelerations, _ = job.motion.sample(own[:, _S])
            rate = (own[:, _RATE] * (steps[1:, _S] > 0))[:, None]
            return velocities * rate, accelerations * rate**2
        before, after = steps[:-1, _JOINTS], steps[1:, _JOINTS]
        return (before + after) / (2 * TICK), (after - before) / TICK**2


def _table(setpoints: Ticks) -> Floats:
    """Without those that a damaged log has no trajectory time for."""
    table = np.column_stack([setpoints.number, setpoints.time, setpoints.rate, setpoints.s, setpoints.cmd])
    return table[~np.isnan(setpoints.s)]
