"""The step that turns a job's names into numbers, still in mm and degrees.

A resolved job has its poses in the base frame and names only tools and outputs, which its run log describes.
It is what is planned and logged, so a run log replays whatever was taught or reloaded since.
"""

import hashlib
import math
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from motiond.daemon.cell.cell_file import CellFile
from motiond.daemon.cell.frames import Frames, refused_frame
from motiond.daemon.cell.work_tables import PointTable, look_up
from motiond.daemon.jobs.job import Job, Move, StartAt
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError, in_move, prefixed
from motiond.models.units import POSE_NAMES, pose_from_user, pose_to_user

_BASE = np.eye(4)
_MAX_TILT = 5.0  # degrees between the floor and the frame of a drive, as teaching by hand may leave
_MAX_COORDINATE = 1e8  # mm or degrees; far beyond any robot, and even in sums within what the solvers take


def resolve_job(job: Job, file: CellFile, frames: Frames) -> Job:
    """The job without points, frames, shifts, a slot or an offset, and each move with its own tool and locks.

    `with_offset` stays only where the job's `turns` apply, since the choice among those depends on the start.
    """
    resolved, poses = _with_names_resolved(job, file, frames)
    poses.transform_all()
    return resolved


def resolved_digest(job: Job, file: CellFile, frames: Frames) -> bytes:
    """It changes whenever the result of `resolve_job` does. It refuses the same jobs, in less time."""
    resolved, poses = _with_names_resolved(job, file, frames)
    return hashlib.sha256(msgspec.json.encode(resolved) + poses.inputs()).digest()


def _with_names_resolved(job: Job, file: CellFile, frames: Frames) -> tuple[Job, "_PoseBatch"]:
    _check_offset(job)
    if job.slot and all(move.grid is None for move in job.moves):
        raise _invalid(f"the slot is {job.slot}, but no move names a grid; leave it out, or write 0 to register 18")
    if job.duration and not any(move.has_target for move in job.moves):
        raise _invalid("duration has no effect, as no move has a target; give a dwell")
    resolver, moves = _MoveResolver(job, file, frames), []
    for number, move in enumerate(job.moves, 1):
        with in_move(number):
            moves.append(resolver.resolve(_with_locks(move, job.locked)))
    if job.start_at:
        with prefixed("start_at"):
            job = replace(job, start_at=resolver.resolve_start(job.start_at))
    if job.turns and not any(move.with_offset and (move.pose or move.through) and not move.free_spin for move in moves):
        raise _invalid("turns has no effect, as no move to a whole pose has with_offset = true")
    job = replace(job, moves=moves, offset=None, max_offset=None, slot=None, tool=None, frame=None, locked=None)
    return job, resolver.poses


def _with_locks(move: Move, locked: list[str] | None) -> Move:
    """A move's own locks add to those of its job."""
    return replace(move, locked=list(dict.fromkeys(locked + move.locked))) if locked and move.has_target else move


class _MoveResolver:
    """Resolves the moves of one job. Their poses are right only after `poses.transform_all()`."""

    def __init__(self, job: Job, file: CellFile, frames: Frames) -> None:
        self._file, self._frames, self._offset, self._slot = file, frames, job.offset, job.slot
        self._watch_outputs = {zone.output: name for name, zone in file.zones.items() if zone.output}
        if job.tool is not None:
            look_up("tool", job.tool, file.tools)
        self.poses, self._has_turns = _PoseBatch(job.offset), bool(job.turns)
        self._job_tool, self._job_frame = job.tool, self._frame(job.frame, _BASE)
        self._last_tool = job.tool  # takes or lets go, in a move with neither a target nor a tool

    def resolve(self, move: Move) -> Move:
        switched = (name for switch in move.switch for name in switch.outputs)
        for name in (*move.outputs, *switched, *(move.rows.outputs if move.rows else ())):
            look_up("output", name, self._file.outputs)
            if zone := self._watch_outputs.get(name):
                raise _invalid(f"output {name!r} belongs to watch zone {zone!r}, and no job may switch it")
        for name in move.wait:
            look_up("input", name, self._file.inputs)
        if move.timeout and not (move.wait or any(zone.unless for zone in self._file.zones.values())):
            raise _invalid("timeout has no effect, as the move waits for nothing; give it a wait")
        if move.carry is not None:
            self._file.require_known(move.tool, move.carry if isinstance(move.carry, str) else None)
        if not move.has_target:
            return move if move.carry is None or move.tool else replace(move, tool=self._last_tool)
        point = None if move.point is None else self._point(move.point)
        stated_tool = self._job_tool if move.tool is None else move.tool
        tool = point.tool if point and stated_tool is None else stated_tool
        if tool is not None:
            look_up("tool", tool, self._file.tools)
        frame, self._last_tool = self._frame(move.frame, self._job_frame), tool
        if move.jog is not None:
            if frame is _BASE or isinstance(move.frame, list) or move.along != "frame":
                return replace(move, tool=tool)
            return replace(move, tool=tool, frame=pose_to_user(frame).tolist())
        if move.drive is not None:
            drive = self._on_floor(move.drive, frame, self._in_slot(move, frame))
            return replace(move, drive=drive, tool=tool, frame=None, shift=None, grid=None, with_offset=False)
        is_shifted = move.shift or move.with_offset or move.grid is not None
        if frame is _BASE and tool == move.tool and not (point or move.through or is_shifted):
            _bounded(move.pose or move.position or [0.0])
            return move  # it is in numbers already, as is every move that is resolved a second time
        self._check_frame_has_effect(move)
        shift_axes = self._frame(point.frame, frame) if point and move.frame is None else frame
        move = self._in_slot(move, shift_axes)

        def in_base(place: list[float] | str) -> list[float]:
            if not isinstance(place, str):
                return self.poses.add(place, frame, shift_axes, move)
            taught = self._point(place)
            if taught.pose is None:
                raise _invalid(f"point {place!r} has only joints, and here needs a pose")
            if taught.tool not in (None, tool) and not stated_tool:
                raise _invalid(
                    f"point {place!r} was taught with tool {taught.tool!r} and the target was not; name the move's tool"
                )
            return self.poses.add(list(taught.pose), self._frame(taught.frame, _BASE), shift_axes, move)

        keys: dict[str, Any] = {}
        if move.is_process_path and str not in set(map(type, move.through)):
            keys["through"] = self.poses.transformed(move.through, frame, shift_axes, move)
        else:
            keys["through"] = [in_base(place) for place in move.through]
        if move.point is None or point is None:
            keys |= {key: in_base(value) for key in ("pose", "position") if (value := getattr(move, key))}
        elif point.pose or _needs_pose(move):
            keys |= {"pose": in_base(move.point), "near": move.near or point.joints}
        else:
            keys |= {"joints": point.joints}
        if move.is_spline:  # its joint move goes to the first pose, in the configuration of the first taught one
            taught_joints = (taught.joints for taught in self._points(move) if taught.pose and taught.joints)
            keys["near"] = move.near or next(taught_joints, None)
        keys["with_offset"] = move.with_offset and self._has_turns
        return replace(move, tool=tool, point=None, frame=None, shift=None, **keys)

    def resolve_start(self, start: StartAt) -> StartAt:
        """It keeps the point's name, for a refusal."""
        if start.point is None or start.joints or start.pose:
            return start
        point = self._point(start.point)
        pose = point.pose and self.poses.add(list(point.pose), self._frame(point.frame, _BASE), _BASE, Move(safe=True))
        return replace(start, joints=point.joints, pose=pose, tool=point.tool)

    def _in_slot(self, move: Move, shift_axes: Floats) -> Move:
        """The move with the way from its grid's first slot to the job's added to its shift."""
        if move.grid is None:
            return move
        grid = look_up("grid", move.grid, self._file.grids)
        if not self._slot or self._slot > grid.slots:
            given = f"the job's slot is {self._slot}" if self._slot else "the job names none"
            raise _invalid(f"grid {move.grid!r} has slots 1 to {grid.slots}, and {given}; set slot, or register 18")
        in_base = self._frame(grid.frame, _BASE)[:3, :3] @ grid.shift_of(self._slot)
        shift = shift_axes[:3, :3].T @ in_base + (move.shift or 0.0)
        return replace(move, grid=None, shift=shift.tolist())

    def _on_floor(self, drive: list[float], frame: Floats, move: Move) -> list[float]:
        """`x y yaw` in the base frame, seen from above: a frame's height does not count."""
        x, y, yaw = drive
        batch = _PoseBatch(self._offset)
        pose = batch.add([x, y, 0.0, 0.0, 0.0, yaw], frame, frame, move)
        batch.transform_all()
        if (tilt := math.degrees(math.acos(pose_from_user(pose)[2, 2].clip(-1, 1)))) > _MAX_TILT:
            raise _invalid(f"drive needs a level frame and offset, and these tilt it by {tilt:.3g} deg; name another")
        return [*pose[:2], pose[5]]

    def _point(self, name: str) -> PointTable:
        return look_up("point", name, self._file.points)

    def _points(self, move: Move) -> Iterator[PointTable]:
        """The named points that a move passes, in order."""
        return (self._point(place) for place in (*move.through, move.point) if isinstance(place, str))

    def _frame(self, frame: str | list[float] | None, default: Floats) -> Floats:
        if frame is None:
            return default
        if not isinstance(frame, str):
            return pose_from_user(_bounded(frame))
        if frame in self._frames.refused:
            raise refused_frame(frame, self._frames.refused[frame])
        look_up("frame", frame, self._file.frames)
        return self._frames.poses[frame]

    def _check_frame_has_effect(self, move: Move) -> None:
        """A move's own frame must count for something, or else only repeat that of its points."""
        if move.frame is None or move.pose or move.position or move.shift or move.with_offset:
            return
        if any(isinstance(place, list) for place in move.through):
            return
        if {move.frame if isinstance(move.frame, str) else ""} != {point.frame for point in self._points(move)}:
            raise _invalid("frame has no effect here, since joints count in none and a point in its own; leave it out")


def _needs_pose(move: Move) -> bool:
    """Whether a move to a point has a key that the point's joints alone cannot serve."""
    chooses_solution = not move.is_spline and (move.near or move.configuration != "keep")
    return bool(move.shift or move.with_offset or move.free_spin or chooses_solution)


class _PoseBatch:
    """Gathers a job's poses, since NumPy takes them into the base frame much faster all at once."""

    def __init__(self, offset: list[float] | None) -> None:
        self._offset = _bounded(offset) if offset and any(offset) else None
        self._results: list[list[float]] = []
        self._rows: list[list[float]] = []  # each a pose, an offset and a shift, of six numbers each
        self._frames: list[tuple[Floats, Floats]] = []

    def add(self, place: list[float], frame: Floats, shift_axes: Floats, move: Move) -> list[float]:
        """Return a list that `transform_all` fills in.

        Args:
            place: a pose or `x y z`, in `frame`.
            shift_axes: (4, 4) the frame in which the move's shift and the job's offset count.
        """
        offset = self._offset if move.with_offset else None
        if frame is _BASE and not (offset or move.shift):
            return _bounded(place)
        shift = _bounded(move.shift or [0.0] * 3)
        self._results.append(list(place))
        self._rows.append([*[*_bounded(place), 0.0, 0.0, 0.0][:6], *(offset or [0.0] * 6), *shift, 0.0, 0.0, 0.0])
        self._frames.append((frame, shift_axes))
        return self._results[-1]

    def transformed(self, poses: list[Any], frame: Floats, shift_axes: Floats, move: Move) -> list[list[float]]:
        """Many poses of one move, at once."""
        offset, numbers = self._offset if move.with_offset else None, np.array(poses)
        _bounded(poses[int(np.abs(numbers).max(axis=1).argmax())])
        if frame is _BASE and not (offset or move.shift):
            return poses
        displacements = pose_from_user([offset or [0.0] * 6, [*_bounded(move.shift or [0.0] * 3), 0.0, 0.0, 0.0]])
        return _in_base(pose_from_user(numbers), frame, shift_axes, *displacements)

    def inputs(self) -> bytes:
        """All that `transform_all` works from."""
        return msgspec.json.encode(self._rows) + b"".join(frame.tobytes() for pair in self._frames for frame in pair)

    def transform_all(self) -> None:
        if not self._results:
            return
        pose, offset, shift = pose_from_user(np.reshape(self._rows, (-1, 3, 6))).swapaxes(0, 1)
        frame, axes = np.swapaxes(self._frames, 0, 1)
        for result, numbers in zip(self._results, _in_base(pose, frame, axes, offset, shift), strict=True):
            result[:] = numbers[: len(result)]


def _in_base(poses: Floats, frame: Floats, axes: Floats, offset: Floats, shift: Floats) -> list[list[float]]:
    return list(pose_to_user(axes @ offset @ shift @ np.linalg.inv(axes) @ frame @ poses).round(9).tolist())


def _bounded(numbers: list[float]) -> list[float]:
    if max(map(abs, numbers)) > _MAX_COORDINATE:
        raise MotionError(ErrorCode.UNREACHABLE, f"{numbers} is far out of reach; give mm and degrees")
    return numbers


def _check_offset(job: Job) -> None:
    if not (job.offset and any(job.offset)):
        return
    if not any(move.with_offset for move in job.moves):
        raise _invalid(f"the offset is {job.offset}, but no move has with_offset = true; give an offset of zeros")
    for name, value, bound in zip(POSE_NAMES, job.offset, job.max_offset or (), strict=False):
        if abs(value) > bound * (1 + 1e-6):  # a PLC's floats are rounded
            raise _invalid(f"the offset's {name} is {value:.7g}, and max_offset allows ±{bound:g}")


def _invalid(message: str) -> MotionError:
    return MotionError(ErrorCode.INVALID_REQUEST, message)
