"""A cell's tools, frames, points and programs, as clients see them."""

from collections.abc import Mapping

import msgspec
import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.cell.teaching import stored_pose
from motiond.daemon.cell.work_tables import PointTable
from motiond.daemon.jobs.held_jog import jog_axes
from motiond.daemon.jobs.library import Library
from motiond.daemon.status.commissioning import CellView, PointView, ProgramView
from motiond.daemon.status.outcomes import Problem
from motiond.models.units import joints_from_user, pose_from_user


def cell_view(cell: Cell, library: Library, revision: str, refused: Mapping[int, Problem]) -> CellView:
    file = cell.file
    return CellView(
        revision,
        file.allows("motion"),
        file.allows("teaching"),
        file.commissioning.lease,
        {along: list(axes) for along, axes in jog_axes(cell.robot).items()},
        (file.jog.speed, file.jog.turn_speed),
        {name: tool.pose for name, tool in file.tools.items()},
        {name: stored_pose(pose) for name, pose in cell.frames.poses.items()},
        {name: point_view(cell, point) for name, point in file.points.items()},
        [_program_view(library, number, refused.get(number)) for number in sorted(map(int, file.programs))],
    )


def point_view(cell: Cell, point: PointTable) -> PointView:
    if point.pose is None:
        assert point.joints is not None
        in_base = stored_pose(cell.tip(point.tool).fk(joints_from_user(cell.robot, point.joints)))
    elif (frame := cell.frames.poses.get(point.frame) if point.frame else np.eye(4)) is None:
        in_base = None
    else:
        in_base = stored_pose(frame @ pose_from_user(point.pose))
    return PointView(point.pose, point.joints, point.tool, point.frame, in_base)


class _MoveOutline(msgspec.Struct):
    grid: str | None = None


class _Outline(msgspec.Struct):
    """All that a list needs of a program, which may have 10,000 poses."""

    moves: list[_MoveOutline] = []
    max_offset: list[float] | None = None


def _program_view(library: Library, number: int, refusal: Problem | None) -> ProgramView:
    file, program = library.file, msgspec.json.decode(library.programs.get(number, b"{}"), type=_Outline)
    slots = min((file.grids[move.grid].slots for move in program.moves if move.grid is not None), default=None)
    return ProgramView(number, file.programs[str(number)], len(program.moves), slots, program.max_offset, refusal)
