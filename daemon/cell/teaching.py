"""Teaching a point: where the robot stands goes into the cell file. The command line and the daemon share this."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from motiond.daemon.cell.cell_file import CellFile, parse_cell_file
from motiond.daemon.cell.editing import with_entry
from motiond.daemon.cell.frames import frame_pose, mixed_tools, refused_frame, zone_in
from motiond.daemon.cell.work_tables import PointTable, look_up
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError, prefixed
from motiond.models.schema import Record
from motiond.models.units import pose_from_user, pose_to_user

WATCH_TIME = 0.25  # s between two readings, which must agree: a pendant can move the robot with no job open
STILL_TOLERANCE = 0.02  # degrees or mm


class Teach(Record, frozen=True):
    """Store where the robot stands. A point that is taught again keeps its tool and frame, unless others are named."""

    name: str
    tool: str | None = None
    frame: str | None = None
    replace: bool = False


class Position(NamedTuple):
    """In mm and degrees."""

    joints: list[float]
    pose: list[float]  # of the robot's tip


def position_at_rest(first: Mapping[str, Any], second: Mapping[str, Any]) -> Position:
    """From two statuses that are WATCH_TIME apart."""
    if first["stale"] or second["stale"]:
        raise MotionError(ErrorCode.STALE_FEEDBACK, "the controller reports no fresh position; see `motiond status`")
    if second["job"] or np.abs(np.subtract(first["joints"], second["joints"])).max() > STILL_TOLERANCE:
        raise MotionError(ErrorCode.BUSY, "the robot is moving, or has a job; teach when it stands idle")
    return Position(second["joints"], second["pose"])


def with_point(text: str, path: Path, order: Teach, position: Position) -> tuple[str, PointTable]:
    """The cell file's text with that point, and the point."""
    file, tool, frame = parse_cell_file(text, path), order.tool or None, order.frame or None
    if old := file.points.get(order.name):
        if not order.replace:
            problem = f"point {order.name!r} exists; choose another name, or replace it (--replace)"
            raise MotionError(ErrorCode.INVALID_REQUEST, problem)
        tool, frame = tool or old.tool, frame or old.frame
    tool_in_tip = pose_from_user(look_up("tool", tool, file.tools).pose) if tool else np.eye(4)
    frame_in_base = frame_pose(look_up("frame", frame, file.frames), file) if frame else np.eye(4)
    if frame and (reason := mixed_tools(file.frames[frame], file)):
        raise refused_frame(frame, reason)
    pose = stored_pose(np.linalg.inv(frame_in_base) @ pose_from_user(position.pose) @ tool_in_tip)
    keys = {"pose": pose, "joints": (np.round(position.joints, 6) + 0.0).tolist(), "tool": tool, "frame": frame}
    edited = with_entry(text, path, "points", order.name, keys)
    after = parse_cell_file(edited, path)
    _check_frames_on(order.name, after)
    return edited, after.points[order.name]


def stored_pose(pose: Floats) -> list[float]:
    """`x y z rx ry rz` as the cell file gets it."""
    return list((pose_to_user(pose).round(6) + 0.0).tolist())


def _check_frames_on(point: str, file: CellFile) -> None:
    for name, frame in file.frames.items():
        places = frame.origin, frame.x_axis, frame.xy_plane
        if point in places and all(place in file.points for place in places if isinstance(place, str)):
            with prefixed(f"the point is not stored, as it would break frame {name!r}"):
                frame_pose(frame, file)
                if (zone := zone_in(name, file)) and mixed_tools(frame, file):
                    raise MotionError(
                        ErrorCode.INVALID_CELL,
                        f"zone {zone!r} is placed in it, so its points must keep to one tool. To change the tool, "
                        "teach three new points, name them in the frame, and reload",
                    )
