"""A plan's trajectory in the log: a small one in its job's record, a large one in parts, and a huge one as a digest."""

import hashlib
from collections.abc import Iterator

import numpy as np

from motiond.daemon.jobs.planning import Plan
from motiond.daemon.runlog.records import ApproachRecord, PlanDigest, PlanPart, PlanRecord, SpliceRecord
from motiond.models.arrays import Floats
from motiond.models.errors import MotionError
from motiond.models.shapes import in_order
from motiond.models.splice import NO_APPROACH, Approach, SplicedTrajectory
from motiond.models.trajectory import JointState, Trajectory

MAX_INLINE = 10_000  # coefficients; writing them as text takes a millisecond
PART_SIZE = 30_000  # coefficients
MAX_LOGGED = 1_000_000  # coefficients. They hardly compress, so these take 8 MB
DIGEST_KNOTS = 10_000

_FLOAT = "<f8"


def plan_record(
    plan: Plan,
    start: JointState,
    measured: list[float],
    time: float,
    took_over: SpliceRecord | None = None,
    approach: Approach = NO_APPROACH,
) -> tuple[PlanRecord, Iterator[PlanPart | PlanDigest]]:
    """The record of a plan that was made from `start`, and the parts to write after its job's record.

    Args:
        measured: the joints [rad or m] as they were read when the job began.
        time: when the job was received.
        took_over, approach: for a job that took over in motion, as the streamer accepted it.
    """
    trajectory = plan.prepared.trajectory
    record = PlanRecord(
        start.position.tolist(), measured, plan.seed, plan.ik, [], [], trajectory.end.tolist(), took_over=took_over
    )
    record.carried, record.handover = in_order(plan.carried), plan.handover
    if plan.turn:
        record.turn = plan.turn.angle
    if len(approach.coefficients):
        record.approach = ApproachRecord(approach.knot_times.tolist(), approach.coefficients.tolist())
    if start.moving:
        record.start_velocity, record.start_acceleration = start.velocity.tolist(), start.acceleration.tolist()
    return record, _store_trajectory(record, trajectory, time)


def start_state(record: PlanRecord) -> JointState:
    position = np.array(record.start)
    if record.start_velocity is None or record.start_acceleration is None:
        return JointState.at_rest(position)
    return JointState(position, np.array(record.start_velocity), np.array(record.start_acceleration))


def _store_trajectory(record: PlanRecord, trajectory: Trajectory, time: float) -> Iterator[PlanPart | PlanDigest]:
    """Complete the record, and return the parts to write after it. They are made only as they are taken."""
    if trajectory.coefficients.size <= MAX_INLINE:
        record.knot_times, record.coefficients = trajectory.knot_times.tolist(), trajectory.coefficients.tolist()
        return iter(())
    if trajectory.coefficients.size > MAX_LOGGED:
        record.by_digest = True
        return _digests(trajectory, time)
    record.segments_in_parts = len(trajectory.coefficients)
    step = max(PART_SIZE // trajectory.coefficients[0].size, 1)
    return (
        PlanPart(
            time,
            trajectory.knot_times[1:][first : first + step].astype(_FLOAT).tobytes(),
            trajectory.coefficients[first : first + step].astype(_FLOAT).tobytes(),
        )
        for first in range(0, record.segments_in_parts, step)
    )


def _digests(trajectory: Trajectory, time: float) -> Iterator[PlanDigest]:
    """The only one. Hashing takes too long for the event loop, so it waits until the log's thread asks."""
    chosen = np.unique(np.linspace(0, len(trajectory.coefficients) - 1, DIGEST_KNOTS).astype(int))
    times, joints = trajectory.knot_times[chosen], trajectory.coefficients[chosen, :, 0]
    yield PlanDigest(
        time,
        trajectory.duration,
        sha256_of(trajectory),
        times.astype(_FLOAT).tobytes(),
        joints.astype(_FLOAT).tobytes(),
    )


def sha256_of(trajectory: Trajectory) -> str:
    digest = hashlib.sha256()
    for numbers in (trajectory.knot_times, trajectory.coefficients, trajectory.end):
        digest.update(np.ascontiguousarray(numbers, _FLOAT).data)
    return digest.hexdigest()


def digest_samples(digest: PlanDigest, joints: int) -> tuple[Floats, Floats]:
    """(m,) times, and the (m, n) joints of the plan at those. Raises ValueError if they do not match."""
    times, positions = (np.frombuffer(bytearray(data), _FLOAT) for data in (digest.knot_times, digest.joints))
    if not (len(times) and np.isfinite(times).all() and np.isfinite(positions).all()):
        raise ValueError("the digest has no samples, or some that are not numbers")
    return times, positions.reshape(len(times), joints)


def stored_motion(record: PlanRecord, parts: list[PlanPart]) -> SplicedTrajectory | None:
    """None if parts are missing, as from a log that a crash has cut short, or the numbers are no trajectory."""
    try:
        return SplicedTrajectory(_stored_trajectory(record, parts), stored_approach(record))
    except (MotionError, ValueError):
        return None


def _stored_trajectory(record: PlanRecord, parts: list[PlanPart]) -> Trajectory:
    if count := record.segments_in_parts:
        ends = np.frombuffer(bytearray().join(part.ends for part in parts), _FLOAT)
        coefficients = np.frombuffer(bytearray().join(part.coefficients for part in parts), _FLOAT)
        return Trajectory(np.append(0.0, ends), coefficients.reshape(count, len(record.end), -1), record.end)
    if not record.coefficients:
        return Trajectory.still(record.end)
    return Trajectory(record.knot_times, record.coefficients, record.end)


def stored_approach(record: PlanRecord) -> Approach:
    """Raises ValueError if its numbers do not match."""
    if record.approach is None:
        return NO_APPROACH
    knots, coefficients = np.array(record.approach.knot_times), np.array(record.approach.coefficients)
    if coefficients.shape[:-1] != (len(knots) - 1, len(record.end)):  # kernels do not check their indices
        raise ValueError("the approach's knot times and coefficients do not match")
    return Approach(knots, coefficients)
