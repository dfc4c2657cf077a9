"""The check that a plan reaches its job's targets, and keeps to its tool paths.

Targets are read afresh from the job as it was written, past the lowering and the sequencing. The plan only says when
to look.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.job import Job, Move
from motiond.daemon.jobs.process_paths import row_name, row_tolerance, rows_of
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError, in_move
from motiond.models.robot.freedom import ROUNDING_DISTANCE, freedom_of
from motiond.models.robot.tracks import ARM, YAW
from motiond.models.units import MM_PER_M, joints_from_user, pose_from_user
from motiond.planners.sequence.legs import MoveTimes
from motiond.planners.sequence.timeline import Timeline
from motiond.planners.verifier.following import verify_following_path
from motiond.planners.verifier.locks import Lock, verify_locks
from motiond.planners.verifier.targets import Blend, Target, verify_targets
from motiond.planners.verifier.tool_path import LEVER

_SAME_TIME = 1e-4  # s


def verify_job_targets(job: Job, cell: Cell, timeline: Timeline, tolerance: float) -> None:
    """Raise unless the plan meets the resolved job's targets, and keeps within `tolerance` [m] of its tool paths."""
    verify_targets(cell.robot, timeline.trajectory, list(_targets(job, cell, timeline, tolerance)))
    for (tool, locked), tool_path in timeline.tool_paths.items():
        verify_following_path(tool.tip, timeline.trajectory, tool_path, tolerance, locked)
    for number, times in timeline.row_times.items():
        with in_move(number):
            move = job.moves[number - 1]
            _verify_rows(move, cell, timeline, times, row_tolerance(job, move, cell) + tolerance)
    verify_locks(cell.robot, timeline.trajectory, list(_locks(job, timeline, cell.robot.joint_names)))


def _verify_rows(move: Move, cell: Cell, timeline: Timeline, times: Floats, tolerance: float) -> None:
    """The tool passes a process path's rows in order. Only a move with leads may leave any out."""
    wanted, is_passed, tip = pose_from_user(rows_of(move)), ~np.isnan(times), cell.tip(move.tool)
    errors = np.where(is_passed, 0.0, 0.0 if move.lead_in or move.lead_out else np.inf)
    passed = wanted[is_passed]
    reached = tip.fk(timeline.trajectory.sample(times[is_passed])[0])
    # An arm that lacks axes takes the nearest pose that it can.
    rounds, axes = freedom_of(tip, tuple(move.locked)).rounds, slice(2 * move.free_spin, 3)
    distances = np.linalg.norm((reached - passed)[:, :3, 3], axis=1) - ROUNDING_DISTANCE * rounds
    tilts = np.linalg.norm((reached - passed)[:, :3, axes], axis=1).max(axis=1, initial=0.0) * (not rounds)
    is_in_order = np.diff(times[is_passed], prepend=0.0) > -_SAME_TIME
    errors[is_passed] = np.where(is_in_order, np.maximum(distances, LEVER * tilts), np.inf)
    if not errors[worst := int(errors.argmax())] <= tolerance:
        problem = f"the plan misses {row_name(move, worst)} by {errors[worst] * MM_PER_M:.3g} mm"
        raise MotionError(ErrorCode.VERIFICATION_FAILED, problem, value=float(errors[worst]), bound=tolerance)


def _locks(job: Job, timeline: Timeline, names: Sequence[str]) -> Iterator[Lock]:
    """Each holds from the end of the move before, which includes the way to a spline's first pose."""
    begin = 0.0
    for number, (move, times) in enumerate(zip(job.moves, timeline.times, strict=True), 1):
        if move.locked:
            yield Lock(f"move {number}", begin, times.end, move.locked)
        if move.drive:
            yield Lock(f"move {number}", begin, times.end, names[ARM])
        begin = times.end


def _targets(job: Job, cell: Cell, timeline: Timeline, tolerance: float) -> Iterator[Target]:
    for number, (move, times) in enumerate(zip(job.moves, timeline.times, strict=True), 1):
        tip = cell.tip(move.tool)
        target = Target(f"move {number}", tip, times.end, rounded=freedom_of(tip, tuple(move.locked)).rounds)
        if move.jog is not None:
            if move.along == "joints":
                steps = joints_from_user(cell.robot, [move.jog.get(name, 0.0) for name in cell.robot.joint_names])
                yield target._replace(joints=timeline.trajectory.state_at(times.begin).position + steps)
        elif move.drive is not None:
            yield _of_drive(move.drive, target, timeline.trajectory.state_at(times.end).position)
        elif number in timeline.row_times:
            yield _of_process_path(move, target, tolerance + row_tolerance(job, move, cell))
        elif move.follows_tool_path:
            yield from _of_tool_path(move, target, times, tolerance)
        elif move.has_target:
            yield _of_joint_move(move, target, times, tolerance)


def _of_drive(drive: list[float], target: Target, reached: Floats) -> Target:
    """Any whole turn of yaw will do. The arm is checked as if it were locked."""
    x, y, yaw = drive
    yaw = reached[YAW] + math.remainder(math.radians(yaw) - reached[YAW], math.tau)
    return target._replace(joints=np.append([x / MM_PER_M, y / MM_PER_M, yaw], reached[ARM]))


def _of_process_path(move: Move, target: Target, tolerance: float) -> Target:
    """It ends no farther from its last row than its lead-out goes."""
    return target._replace(place=rows_of(move)[-1, :3] / MM_PER_M, tolerance=move.lead_out / MM_PER_M + tolerance)


def _of_tool_path(move: Move, target: Target, times: MoveTimes, tolerance: float) -> Iterator[Target]:
    """Where a spline begins, and where any tool path to a pose or a position ends."""
    if move.is_spline:
        entry = pose_from_user(move.through[0])
        yield target._replace(time=times.begin, place=entry[:3, 3], axes=_axes(move, entry), tolerance=tolerance)
    if not (numbers := move.pose or move.position):
        return  # joints count as reached within their rounding, which can be more than the tool's tolerance
    place = np.array(numbers[:3]) / MM_PER_M
    if times.corner is None:
        axes = None if move.position else _axes(move, pose_from_user(numbers))
        yield target._replace(place=place, axes=axes, tolerance=tolerance)
    else:
        yield target._replace(time=times.leaves, place=place, tolerance=move.blend / MM_PER_M + tolerance)


def _of_joint_move(move: Move, target: Target, times: MoveTimes, tolerance: float) -> Target:
    if move.via:
        target = target._replace(begin=times.begin, vias=joints_from_user(target.tip, move.via))
    if times.corner_joints is not None:
        target = target._replace(time=times.leaves, blend=Blend(times.corner_joints, move.blend / MM_PER_M + tolerance))
    if move.joints is not None:
        return target._replace(joints=joints_from_user(target.tip, move.joints))
    if move.pose is None:
        return target._replace(place=np.array(move.position) / MM_PER_M)
    pose = pose_from_user(move.pose)
    return target._replace(place=pose[:3, 3], axes=_axes(move, pose))


def _axes(move: Move, pose: Floats) -> Floats:
    return pose[:3, 2:3] if move.free_spin else pose[:3, :3]
