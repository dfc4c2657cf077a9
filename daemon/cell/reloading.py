"""What of a cell can change while its daemon runs: all that only planning depends on, besides the robot itself."""

import dataclasses

import numpy as np
from msgspec.structs import asdict, replace

from motiond.daemon.cell.cell_file import CellFile
from motiond.daemon.cell.loading import Cell, cell_from, check_cell
from motiond.models.errors import ErrorCode, MotionError

_RELOADED_TABLES = ("tools", "zones", "frames", "points", "grids", "programs", "jog", "commissioning")


def with_file(cell: Cell, file: CellFile) -> Cell:
    """For a file that `reloaded_cell` has accepted."""
    return dataclasses.replace(cell, file=file)


def reloaded_cell(cell: Cell, file: CellFile) -> Cell:
    """The cell that a daemon started with, under that file, unless it is wrong or a change in it takes a restart."""
    assert cell.path
    now, then = _fixed_tables(file), _fixed_tables(cell.file)
    if changed := next((key for key in now if now[key] != then[key]), None):
        raise MotionError(ErrorCode.INVALID_CELL, f"{cell.path}: [{changed}] has changed, which takes a restart")
    # A cell without zones may have been let off some of its robot's shapes.
    gets_zones = file.zones and not cell.file.zones
    if gets_zones and cell.unchecked and cell_from(file, cell.path).robot.description != cell.robot.description:
        problem = "the robot's shapes were left out at start-up, so its first zone takes a restart"
        raise MotionError(ErrorCode.INVALID_CELL, f"{cell.path}: {problem}")
    reloaded = with_file(cell, file)
    check_cell(reloaded)
    return reloaded


def plan_alike(first: Cell, second: Cell) -> bool:
    """Whether two states of one cell give every resolved job the same plan."""
    tables = (
        [list(each.file.tools.items()), list(each.file.zones.items()), each.file.collision, each.file.jog]
        for each in (first, second)
    )
    zone_frames = {zone.frame for zone in first.file.zones.values() if zone.frame}
    return next(tables) == next(tables) and all(
        np.array_equal(first.frames.poses[name], second.frames.poses[name]) for name in zone_frames
    )


def _fixed_tables(file: CellFile) -> dict[str, object]:
    """Of [collision], the keys that are about tools come and go with those."""
    fixed = replace(file, collision=replace(file.collision, allow=(), tool_changer=False))
    return {key: table for key, table in asdict(fixed).items() if key not in _RELOADED_TABLES}
