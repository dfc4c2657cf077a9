"""Logged jobs under another cell file or preference: planned anew, run on the simulator, and compared."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from motiond.daemon.cell.cell_file import Prefer
from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.joining import Handover
from motiond.daemon.jobs.planning import JobPlanner
from motiond.daemon.replay.analysis.curves import as_far_along
from motiond.daemon.replay.analysis.demand import logged_loads
from motiond.daemon.replay.analysis.effort import Effort, effort
from motiond.daemon.replay.checks.replanning import replan
from motiond.daemon.replay.reading.jobs import BATCH, LoggedJob
from motiond.daemon.replay.reading.logs import Logs
from motiond.daemon.runlog.plans import start_state
from motiond.daemon.status.demand import DemandView, demand_view
from motiond.daemon.status.outcomes import Problem
from motiond.drivers.interface import Command, PreparedMotion
from motiond.drivers.registry import backend
from motiond.drivers.sim import Settings
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.dynamics.loaded import Loads
from motiond.models.trajectory import TICK, JointState, Trajectory
from motiond.models.units import MM_PER_M, joints_to_user


class Trial(Struct):
    """One side of a comparison. Both sides run at full speed, without the log's holds and overrides."""

    effort: Effort | None = None
    tool_error: float | None = None  # mm: the simulator's peak, lag included
    refusal: Problem | None = None
    demand: DemandView | None = None


class WhatIf(Struct):
    id: str
    start: str  # "logged"; for a job that never ran "last known" or "home"; after a splice "spliced"
    logged: Trial
    tried: Trial


class _HandOver(NamedTuple):
    """Where a job that is still to come takes over from a tried plan."""

    job: str
    state: JointState


def what_if(logs: Logs, cell: Cell | None, prefer: Prefer | None) -> Iterator[WhatIf]:
    """Each job starts where it did in the log; one that was refused, where the robot was last known to be.

    A job that was replaced counts up to its splice. Its tried plan is cut where it has come as far along its path, and
    the next job takes over from there, since the logged start state may be too fast for the other cell. A job that
    blends on from another starts as logged, on the path of that job's last moves.
    """
    logged_planner: JobPlanner | None = None
    planner = JobPlanner(cell) if cell else None
    position: Floats | None = None
    hand_over: _HandOver | None = None
    for job, ticks in logs:
        if ticks:
            measured = ticks.act[~np.isnan(ticks.act[:, 0])]
            position = measured[-1] if len(measured) else position
            continue
        other, record = cell or job.cell, job.record
        if other.robot.dof != job.cell.robot.dof:
            raise MotionError(
                ErrorCode.MODEL_MISMATCH,
                f"the log is of {job.cell.robot.name}, with {job.cell.robot.dof} joints, and the cell file's "
                f"{other.robot.name} has {other.robot.dof}; give a cell with as many",
            )
        if logged_planner is None or logged_planner.cell is not job.cell:
            logged_planner = JobPlanner(job.cell)
        if not record.job or record.job.recover:  # in another cell, the job would not have stopped on that path
            continue
        logged = _as_logged(job, logged_planner)  # first, since it fills in an outline
        origin, start = _start(job, position, hand_over)
        try:
            carried = frozenset(record.plan.carried if record.plan else ())
            job_to_try = replace(record.job, prefer=prefer) if prefer else record.job
            plan = (planner or logged_planner).plan(job_to_try, start, carried, _lead_of(job))
            trajectory = plan.prepared.trajectory
            if (splice := job.handed_over) and job.trajectory:
                at = float(as_far_along(job.trajectory, np.array([splice.at]), trajectory)[0])
                hand_over, trajectory = _HandOver(splice.job, trajectory.state_at(at)), _until(trajectory, at)
            tried = _trial(other, trajectory, plan.loads)
        except MotionError as error:
            tried = Trial(refusal=Problem.of(error))
        yield WhatIf(record.id, origin, logged, tried)


def _start(job: LoggedJob, last_known: Floats | None, hand_over: _HandOver | None) -> tuple[str, JointState]:
    if job.took_over and not job.took_over.blends and hand_over and hand_over.job == job.record.id:
        return "spliced", hand_over.state
    if job.record.plan:
        return "logged", start_state(job.record.plan)
    if last_known is not None and len(last_known) == job.cell.robot.dof:
        return "last known", JointState.at_rest(last_known)
    return "home", JointState.at_rest(job.cell.robot.home)


def _lead_of(job: LoggedJob) -> Handover | None:
    """The logged shaping is left out, since it is that of the logged cell."""
    handover = job.record.plan.handover if job.record.plan else None
    return Handover(handover.lead) if handover else None


def _until(trajectory: Trajectory, time: float) -> Trajectory:
    """It ends in motion."""
    if time <= 0:
        return Trajectory.still(trajectory.start)
    if time >= trajectory.duration:
        return trajectory
    count = int(trajectory.knot_times.searchsorted(time))
    knots = np.append(trajectory.knot_times[:count], time)
    return Trajectory(knots, trajectory.coefficients[:count], trajectory.state_at(time).position)


def _as_logged(job: LoggedJob, planner: JobPlanner) -> Trial:
    file = job.cell.file
    load_may_change = file.collision.tool_changer or any(part.mass for part in file.parts.values())
    today = replan(job, planner) if load_may_change or job.outline else None
    if not job.trajectory:
        return Trial(refusal=job.outcome.error if job.outcome and not job.record.plan else None)
    trajectory = _until(job.trajectory, job.handed_over.at) if job.handed_over else job.trajectory
    return _trial(job.cell, trajectory, logged_loads(job, today.plan if today else None))


def _trial(cell: Cell, trajectory: Trajectory, loads: Loads | None) -> Trial:
    demand = loads.demand(trajectory, until=trajectory.duration) if loads else None
    view = demand_view(demand, cell.robot.dynamics, cell.loads.torque_limits)
    return Trial(effort(cell.robot, trajectory), _simulated_tool_error(cell, trajectory), demand=view)


def _simulated_tool_error(cell: Cell, trajectory: Trajectory) -> float:
    """A real controller is stood in for by the simulator with that controller's lag."""
    robot, settings = cell.robot, cell.driver
    if not isinstance(settings, Settings):
        settings = Settings(kind="sim", lag=min(max(settings.capabilities().lag, TICK), 1.0))
    settings = replace(settings, start=joints_to_user(robot, trajectory.start).tolist())
    times, worst = trajectory.tick_times(), 0.0
    with tempfile.TemporaryDirectory() as folder, closing(backend(settings, robot).open(Path(folder))) as driver:
        driver.start(PreparedMotion(trajectory), 1.0)
        for batch in np.array_split(times, len(times) // BATCH + 1):
            positions, velocities, _, _ = trajectory.sample(batch)
            commands = (Command(*state, 1.0, False) for state in zip(positions, velocities, strict=True))
            reports = map(driver.tick, batch.tolist(), commands)
            measured = [report.feedback.joints for report in reports if report.feedback]
            offsets = robot.fk(positions)[:, :3, 3] - robot.fk(measured)[:, :3, 3]
            worst = max(worst, float(np.linalg.norm(offsets, axis=1).max()))
    return worst * MM_PER_M
