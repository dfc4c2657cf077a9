"""Whether today's planner gives the logged plan. No tick is looked at."""

from typing import NamedTuple

import numpy as np

from motiond.daemon.jobs.planning import JobPlanner, Plan
from motiond.daemon.jobs.recovery.planner import plan_any
from motiond.daemon.replay.checks.environment import ROUNDING_TOLERANCE
from motiond.daemon.replay.reading.jobs import LoggedJob
from motiond.daemon.runlog.plans import start_state
from motiond.models.arrays import Floats
from motiond.models.errors import MotionError
from motiond.models.trajectory import TICK, Trajectory
from motiond.models.units import format_joint_value

MAX_SAMPLES = 100_000  # a plan is compared every tick, or at this many times if that is fewer


class Replanned(NamedTuple):
    plan: Plan | None  # today's; None if the job is refused today
    change: str | None  # how that differs from the logged one, beyond rounding
    same_bits: bool = False


def replan(job: LoggedJob, planner: JobPlanner) -> Replanned | None:
    """Plan a job again from its logged start state. None if the log has no plan to compare with.

    A job that has only an outline of its plan is filled in with today's, if that is the very same.
    """
    record = job.record
    if not (record.job and record.plan) or job.duration is None:
        return None
    try:
        logged_plan, carried = record.plan, frozenset(record.plan.carried)
        plan = plan_any(
            planner, record.job, start_state(logged_plan), carried, logged_plan.handover, logged_plan.stopped
        )
    except MotionError as error:
        return Replanned(None, f"it is now refused: {error}")
    job.fill_in(today := plan.prepared.trajectory)
    if job.trajectory and _has_same_bits(job.trajectory, today):
        return Replanned(plan, None, same_bits=True)
    if plan.turn and record.plan.turn not in (None, plan.turn.angle):
        return Replanned(plan, f"it takes the turn of {plan.turn.angle:g} deg in place of {record.plan.turn:g} deg")
    return Replanned(plan, _change(job, job.duration, today))


def _has_same_bits(logged: Trajectory, today: Trajectory) -> bool:
    parts = ((today.knot_times, logged.knot_times), (today.coefficients, logged.coefficients), (today.end, logged.end))
    return all(np.array_equal(*pair) for pair in parts)


def _logged_samples(job: LoggedJob, until: float) -> tuple[Floats, Floats]:
    if job.outline:
        return job.outline.times, job.outline.joints
    assert job.trajectory is not None
    times = np.linspace(0, until, min(int(until / TICK) + 2, MAX_SAMPLES))
    return times, job.trajectory.sample(times)[0]


def _change(job: LoggedJob, duration: float, today: Trajectory) -> str | None:
    robot, (times, logged) = job.cell.robot, _logged_samples(job, max(today.duration, duration))
    gaps = np.abs(today.sample(times)[0] - logged)
    row, joint = divmod(int(gaps.argmax()), robot.dof)
    changes = []
    if abs(today.duration - duration) >= 0.001:
        changes.append(f"it takes {today.duration:.3f} s in place of {duration:.3f} s")
    if gaps[row, joint] > ROUNDING_TOLERANCE:
        name, size = robot.joint_names[joint], format_joint_value(robot, joint, gaps[row, joint], digits=3)
        changes.append(f"joint {name} differs by up to {size}, at {times[row]:.2f} s")
    return ", and ".join(changes) or None
