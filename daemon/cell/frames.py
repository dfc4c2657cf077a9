"""The cell file's frames as poses in the robot's base frame."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from motiond.daemon.cell.cell_file import CellFile
from motiond.daemon.cell.work_tables import FrameTable, look_up
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError, prefixed
from motiond.models.units import MM_PER_M, pose_from_user
from motiond.models.wrong_units import like_metres

LEAST_SPREAD = 10.0  # mm; closer than this, a small error in teaching would tilt the frame by degrees


class Frames(NamedTuple):
    poses: dict[str, Floats]  # (4, 4) each
    refused: dict[str, str]  # the other frames, and why


def load_frames(file: CellFile, path: Path | None) -> Frames:
    """A frame of mixed tools is set aside, so that the rest of the cell can be used to mend it."""
    frames = Frames({}, {})
    for name, frame in file.frames.items():
        with prefixed(f"{path}: frames.{name}"):
            pose = frame_pose(frame, file)
            reason = mixed_tools(frame, file) if path else None  # a run log's cell has run already, and must open
            if reason is None:
                frames.poses[name] = pose
            elif zone := zone_in(name, file):
                problem = f"{reason}. Zone {zone!r} is placed in it: comment that out until the frame is taught again"
                raise MotionError(ErrorCode.INVALID_CELL, problem)
            else:
                frames.refused[name] = reason
    return frames


def frame_pose(frame: FrameTable, file: CellFile) -> Floats:
    """(4, 4) in m. Of three points, the second lies on the x axis and the third on the side of positive y."""
    if frame.pose:
        return pose_from_user(frame.pose)
    origin, on_x, in_plane = (position_of(place, file) for place in (frame.origin, frame.x_axis, frame.xy_plane))
    if like_metres([*origin, *on_x, *in_plane]):
        raise MotionError(ErrorCode.INVALID_CELL, "its points are in mm, and these look like metres")
    x = _direction(on_x - origin, "x_axis is {:.3g} mm from origin")
    y = _direction(in_plane - origin - x * (x @ (in_plane - origin)), "xy_plane is {:.3g} mm from the x axis")
    pose = np.eye(4)
    pose[:3] = np.column_stack([x, y, np.cross(x, y), origin / MM_PER_M])
    return pose


def mixed_tools(frame: FrameTable, file: CellFile) -> str | None:
    """Why the frame cannot be used: a point that was taught without its tool lies a tool's length away, tilting it."""
    names = [place for place in (frame.origin, frame.x_axis, frame.xy_plane) if isinstance(place, str)]
    tools = {name: look_up("point", name, file.points).tool for name in names}
    if len(set(tools.values())) < 2:
        return None
    taught = ", ".join(f"{name!r} with {'no tool' if tool is None else repr(tool)}" for name, tool in tools.items())
    return (
        f"its points were taught with different tools: {taught}. Bring them to one tool with `motiond teach POINT "
        "--replace --tool TOOL`; or, if a point is right as it is, give the frame its [x, y, z] in place of its name"
    )


def refused_frame(name: str, reason: str) -> MotionError:
    return MotionError(ErrorCode.INVALID_CELL, f"frame {name!r} is refused: {reason}")


def zone_in(frame: str, file: CellFile) -> str | None:
    """The first zone that is placed in that frame. No job is safe while such a frame is in doubt."""
    return next((name for name, zone in file.zones.items() if zone.frame == frame), None)


def position_of(place: str | tuple[float, float, float] | None, file: CellFile) -> Floats:
    """(3,) in mm, in the base frame."""
    if not isinstance(place, str):
        return np.array(place)
    point = look_up("point", place, file.points)
    if point.pose is None or point.frame is not None:
        raise MotionError(
            ErrorCode.INVALID_CELL, f"point {place!r} needs a pose in the base frame; teach it without --frame"
        )
    return np.array(point.pose[:3])


def _direction(vector: Floats, problem: str) -> Floats:
    length = float(np.linalg.norm(vector))
    if length < LEAST_SPREAD:
        raise MotionError(ErrorCode.INVALID_CELL, f"{problem.format(length)}; it needs {LEAST_SPREAD:g} mm or more")
    return vector / length
