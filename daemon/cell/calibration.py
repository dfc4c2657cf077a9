"""Fitting a tool's centre point or a frame to taught points. The command line and the daemon share this."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta, Struct, field, json

from motiond.daemon.cell.cell_file import parse_cell_file
from motiond.daemon.cell.editing import with_entry
from motiond.daemon.cell.frames import frame_pose, position_of, refused_frame
from motiond.daemon.cell.loading import Cell, check_cell
from motiond.daemon.cell.reloading import with_file
from motiond.daemon.cell.teaching import stored_pose
from motiond.daemon.cell.work_tables import FrameTable, look_up
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.schema import Record
from motiond.models.units import MM_PER_M, joints_from_user, pose_from_user

MAX_POINTS = 50
MAX_RESIDUAL = 2.0  # mm, unless the order says otherwise
MAX_SENSITIVITY = 5.0  # mm of a tool's centre point for each mm of error in four poses; tilts of 10 deg give about this
_SAME_ORIENTATION = math.radians(5)
_OUTDATED = 0.05  # mm between a point's pose and where its joints put its tool


class Calibrate(Record, frozen=True):
    """Fit a tool to four or more poses in which it touches one spot, or a frame to three or more points.

    A frame's points are its origin, one on its x axis, one on the side of positive y, and any more in its xy plane.
    """

    kind: Literal["tool", "frame"]
    name: str
    points: Annotated[list[str], Meta(max_length=MAX_POINTS)]
    max_residual: Annotated[float, Meta(gt=0, le=1000)] = MAX_RESIDUAL
    replace: bool = True
    dry_run: bool = False


class Calibration(Struct):
    """In mm and degrees."""

    kind: str
    name: str
    pose: list[float]  # a tool's from the robot's tip, or a frame's in the base frame
    residual: float  # the largest
    residuals: dict[str, float]
    sensitivity: float  # mm of a tool's centre point, or degrees of a frame, for each mm of error in a point
    shift: float | None  # from where it was
    notes: list[str]
    stored: bool = False
    refused_programs: dict[int, str] = field(default_factory=dict)  # once a daemon has taken it
    refused_frames: dict[str, str] = field(default_factory=dict)


class _Fit(NamedTuple):
    pose: list[float]
    residuals: Floats
    sensitivity: float
    old_position: Floats | None
    notes: list[str]


def with_calibration(text: str, started: Cell, order: Calibrate) -> tuple[str, Calibration]:
    """The cell file's text with the result, and the result. Of the cell as it was `started`, only the robot counts."""
    assert started.path
    path, table = started.path, f"{order.kind}s"
    check_cell(cell := with_file(started, parse_cell_file(text, path)))
    if order.name in getattr(cell.file, table) and not order.replace:
        raise MotionError(ErrorCode.INVALID_REQUEST, f"{order.kind} {order.name!r} exists; choose another name")
    _require_points(cell, order)
    fit = _fit_tool(cell, order) if order.kind == "tool" else _fit_frame(cell, order)
    residuals = dict(zip(order.points, fit.residuals.round(4).tolist(), strict=True))
    worst, notes = max(residuals, key=residuals.__getitem__), fit.notes
    problems = []
    if residuals[worst] > order.max_residual:
        problems.append(
            f"point {worst!r} is {residuals[worst]:.2f} mm off, and {order.max_residual:g} mm are allowed; "
            "teach it again, leave it out, or allow a larger residual"
        )
    if lacks_mass := order.kind == "tool" and order.name not in cell.file.tools and bool(cell.file.limits.torque):
        problems.append(
            f"with torque limits, a new tool needs its mass; add [tools.{order.name}] to the cell file with its mass "
            f"in kg and pose = {[round(value, 3) + 0.0 for value in fit.pose]}"
        )
    if problems and not order.dry_run:
        raise MotionError(ErrorCode.UNDETERMINED, problems[0])
    notes = [*(f"this would not be stored: {problem}" for problem in problems), *notes]
    keys = {"pose": fit.pose} | (dict.fromkeys(["origin", "x_axis", "xy_plane"]) if order.kind == "frame" else {})
    remark = f"is calibrated from {json.encode(order.points).decode()}, with a residual of {residuals[worst]:.3f} mm"
    edited = with_entry(text, path, table, order.name, keys, remark)
    if not lacks_mass:
        check_cell(with_file(started, parse_cell_file(edited, path)))
    shift = None if fit.old_position is None else round(math.dist(fit.old_position, fit.pose[:3]), 4)
    sensitivity = round(fit.sensitivity, 4)
    return edited, Calibration(order.kind, order.name, fit.pose, residuals[worst], residuals, sensitivity, shift, notes)


def _require_points(cell: Cell, order: Calibrate) -> None:
    for index, name in enumerate(order.points):
        look_up("point", name, cell.file.points)
        if name in order.points[:index]:
            raise MotionError(ErrorCode.UNDETERMINED, f"point {name!r} is named twice; name each once")
    least, what = {
        "tool": (4, "poses in which it touches one spot from different sides"),
        "frame": (3, "points: its origin, one on its x axis, and one on the side of positive y"),
    }[order.kind]
    if len(order.points) < least:
        raise MotionError(ErrorCode.UNDETERMINED, f"a {order.kind} takes {least} {what}; got {len(order.points)}")


def _fit_tool(cell: Cell, order: Calibrate) -> _Fit:
    """The point, fixed to the robot's tip, that moves least between the poses. The tool keeps its orientation."""
    tips = np.array([_tip_pose(cell, name) for name in order.points])
    turns, places = tips[:, :3, :3], tips[:, :3, 3] * MM_PER_M
    _require_orientations(turns, order.points)
    spread, gaps = turns - turns.mean(axis=0), places - places.mean(axis=0)
    center, _, _, strengths = np.linalg.lstsq(spread.reshape(-1, 3), -gaps.ravel(), rcond=None)
    # Judged as if there were four, since more poses that are alike show nothing new.
    if strengths[-1] * math.sqrt(4 / len(tips)) * MAX_SENSITIVITY < 1:
        raise MotionError(
            ErrorCode.UNDETERMINED,
            "the poses turn too little, or only about one axis, to fix the tool's centre point along it; "
            "tilt the tool by 30 deg or more to different sides",
        )
    old, notes = cell.file.tools.get(order.name), []
    if users := sum(point.tool == order.name for name, point in cell.file.points.items() if name not in order.points):
        notes.append(f"{users} other points have this tool: they keep their poses, and its new centre point goes there")
    if old is None:
        notes.append("the new tool has the axes of the robot's tip, and no capsules or mass; add them to its table")
    pose = [*(center.round(6) + 0.0).tolist(), *(old.pose[3:] if old else [0.0] * 3)]
    residuals = np.linalg.norm(spread @ center + gaps, axis=1)
    return _Fit(pose, residuals, 1 / float(strengths[-1]), np.array(old.pose[:3]) if old else None, notes)


def _tip_pose(cell: Cell, name: str) -> Floats:
    """A point's joints stay true when its tool or frame changes, as the tool is about to."""
    point = cell.file.points[name]
    if point.joints is not None and (point.pose is None or point.tool or point.frame):
        return cell.robot.fk(joints_from_user(cell.robot, point.joints))
    assert point.pose is not None
    if point.frame in cell.frames.refused:
        raise refused_frame(point.frame, cell.frames.refused[point.frame])
    frame = cell.frames.poses[point.frame] if point.frame else np.eye(4)
    tip: Floats = frame @ pose_from_user(point.pose) @ np.linalg.inv(cell.tool(point.tool).pose)
    return tip


def _require_orientations(turns: Floats, names: list[str]) -> None:
    """Three would fit a tool too, but leave a slip of the hand little room to show in the residual."""
    cosines = (np.einsum("aij,bij->ab", turns, turns) - 1) / 2
    alike = np.tril(cosines > math.cos(_SAME_ORIENTATION), -1)
    if np.count_nonzero(~alike.any(axis=1)) < 4:
        later, earlier = np.argwhere(alike)[0]
        raise MotionError(
            ErrorCode.UNDETERMINED,
            f"points {names[earlier]!r} and {names[later]!r} have almost the same orientation, and a tool takes four "
            "different ones; tilt the tool by 30 deg or more to different sides",
        )


def _fit_frame(cell: Cell, order: Calibrate) -> _Fit:
    """The plane that is nearest to all the points, and in it the axes of the first three."""
    places = np.array([position_of(name, cell.file) for name in order.points])
    if len({cell.file.points[name].tool for name in order.points}) > 1:
        taught = ", ".join(f"{name!r} with {cell.file.points[name].tool or 'no tool'}" for name in order.points)
        raise MotionError(ErrorCode.UNDETERMINED, f"the points have different tools: {taught}; teach all with one")
    around = places - places.mean(axis=0)
    normal = np.linalg.svd(around)[2][-1]
    heights = around @ normal
    origin, on_x, in_plane = (places - np.outer(heights, normal))[:3].tolist()
    try:
        pose = frame_pose(FrameTable(None, tuple(origin), tuple(on_x), tuple(in_plane)), cell.file)
    except MotionError as error:
        roles = "origin is {!r}, x_axis {!r} and xy_plane {!r}".format(*order.points)
        raise MotionError(ErrorCode.UNDETERMINED, f"{error} ({roles})") from None
    lever = min(pose[:3, 0] @ np.subtract(on_x, origin), pose[:3, 1] @ np.subtract(in_plane, origin))
    notes = [note for name in order.points if (note := _outdated(cell, name))]
    if len(places) == 3:
        notes.append("three points always fit, so their residual is 0; a fourth in the same plane puts them to a test")
    if zones := [name for name, zone in cell.file.zones.items() if zone.frame == order.name]:
        notes.append(f"these zones move with the frame: {', '.join(zones)}")
    old = cell.frames.poses.get(order.name)
    old_origin = None if old is None else old[:3, 3] * MM_PER_M
    return _Fit(stored_pose(pose), np.abs(heights), math.degrees(1 / lever), old_origin, notes)


def _outdated(cell: Cell, name: str) -> str | None:
    point = cell.file.points[name]
    if point.joints is None or point.tool is None:
        return None
    touched = cell.tip(point.tool).fk(joints_from_user(cell.robot, point.joints))[:3, 3] * MM_PER_M
    if (gap := math.dist(touched, position_of(name, cell.file))) <= _OUTDATED:
        return None
    return f"point {name!r} is {gap:.2f} mm from where its joints put the tool; if the tool has changed, teach it again"
