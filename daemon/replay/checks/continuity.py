"""Whether a plan begins in its logged start state, and a spliced one continues the job that it took over from."""

import numpy as np

from motiond.daemon.cell.loading import per_joint
from motiond.daemon.replay.checks.findings import first_excess
from motiond.daemon.replay.reading.jobs import LoggedJob, Predecessor
from motiond.daemon.runlog.records import SpliceRecord
from motiond.models.arrays import Floats
from motiond.models.robot.model import Robot
from motiond.models.robot.tracks import BASE
from motiond.models.splice import SplicedTrajectory
from motiond.models.trajectory import ALLOWED_STEPS, TICK, JointState

MAX_APPROACH_SAMPLES = 1000
_PER_TIME = ("", "/s", "/s²")


def start_flaw(job: LoggedJob, motion: SplicedTrajectory) -> str | None:
    assert job.record.plan is not None
    plan = job.record.plan
    at_rest = [0.0] * len(plan.start)
    start = np.array([plan.start, plan.start_velocity or at_rest, plan.start_acceleration or at_rest])
    if plan.stopped:  # a recovery takes a tracked base to stand in line with its path
        settled = per_joint(job.cell.robot, job.cell.driver.settle_tolerance, "settle_tolerance")[BASE]
        if job.cell.robot.tracks and (np.abs(start[0] - motion.trajectory.start)[BASE] <= settled).all():
            start[0, BASE] = motion.trajectory.start[BASE]
    if step := _step(job.cell.robot, motion.state_at(0.0), start):
        return f"its plan does not begin in its logged start state: {step}"
    if not job.took_over:
        return "it starts in motion, but took over from no job" if plan.start_velocity else None
    return _splice_flaw(job, job.took_over, job.predecessor, motion) if job.predecessor else None


def _splice_flaw(job: LoggedJob, splice: SpliceRecord, before: Predecessor, motion: SplicedTrajectory) -> str | None:
    robot, where = job.cell.robot, f"job {splice.job} at {splice.at:.6g} s"
    if (before.id, before.handed_over) != (splice.job, SpliceRecord(job.record.id, splice.at, splice.blends)):
        return f"it took over from {where}, but job {before.id} ran before it and logs no such hand-over"
    if before.only_outlined:
        return None
    if before.motion is None:
        return f"the plan of job {splice.job}, which it took over from, is missing from the log"
    handed_over = before.motion.state_at(splice.at)
    if job.lead_in and not job.lead_in.s[-2:].any():  # it stood there, before a closed gate
        handed_over = JointState.at_rest(handed_over.position)
    if step := _step(robot, motion.state_at(0.0), handed_over):
        return f"its plan does not continue {where}: {step}"
    if job.lead_in:
        since = min(float(job.lead_in.s[-1]), 0.0)
        times = np.linspace(since, 0.0, min(int(-since / TICK) + 2, MAX_APPROACH_SAMPLES))
        gaps = motion.sample(times)[0] - before.motion.sample(times + splice.at)[0]
        if excess := first_excess(robot, gaps, ALLOWED_STEPS[0, 0]):
            return f"its approach to {where} leaves that job's path: joint {excess.joint} by {excess.amount}"
    return None


def _step(robot: Robot, one: JointState, other: JointState | Floats) -> str | None:
    """The first step between two states that the verifier would not take for continuous."""
    excess = first_excess(robot, np.subtract(one, other), 2 * ALLOWED_STEPS)
    return f"joint {excess.joint} differs by {excess.amount}{_PER_TIME[excess.row]}" if excess else None
