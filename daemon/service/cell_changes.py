"""Changing the cell of a running daemon: a reload, a taught point or a calibration.

A change is checked whole while the old cell stays in force, and is taken in one step when no job is open. The streamer
needs no word of it, since all that it knows of tools and zones comes with each plan.
"""

import asyncio
import pickle
from typing import cast

import msgspec
import structlog

from motiond.daemon.cell.calibration import Calibrate, Calibration
from motiond.daemon.cell.editing import edit_cell_file
from motiond.daemon.cell.loading import Cell
from motiond.daemon.cell.reloading import with_file
from motiond.daemon.cell.teaching import Position, Teach
from motiond.daemon.history.text import counted
from motiond.daemon.jobs.listing import point_view
from motiond.daemon.service.machine import Machine
from motiond.daemon.service.planning_client import PlanningClient
from motiond.daemon.service.recorder import Recorder
from motiond.daemon.service.signals import prepare_zones
from motiond.daemon.status.commissioning import Taught
from motiond.daemon.status.views import LibraryView
from motiond.daemon.workers.tasks import Edit, Reloaded
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.shapes import in_order

log = structlog.get_logger()


class CellChanges:
    def __init__(self, machine: Machine, planner: PlanningClient, recorder: Recorder) -> None:
        self._machine, self._planner, self._recorder = machine, planner, recorder
        self._one_at_a_time = asyncio.Lock()

    async def reload(self) -> LibraryView:
        """Take the cell file and the programs as they now stand on the disk: all of them, or none."""
        async with self._one_at_a_time:
            await self._change(None)
        library = self._planner.library
        catalog = library.catalog
        frames, points = (cast(list[str], msgspec.Raw(names)) for names in (catalog.frame_names, catalog.point_names))
        return LibraryView(frames, points, catalog.programs, library.reasons, catalog.refused_frames)

    async def teach(self, order: Teach, position: Position, client: str) -> Taught:
        async with self._one_at_a_time:
            await self._change(await self._planner.taught(order, position))
        self._recorder.event("taught", f"Point {order.name} was taught by http {client}", source=f"http {client}")
        cell, library = self._machine.cell, self._planner.library
        point = point_view(cell, cell.file.points[order.name])
        return Taught(order.name, point, library.reasons, library.catalog.refused_frames)

    async def calibrate(self, order: Calibrate, client: str) -> Calibration:
        if order.dry_run:
            return (await self._planner.calibrated(order))[1]
        self._machine.cell.file.require_allowed("teaching")
        async with self._one_at_a_time:
            edit, result = await self._planner.calibrated(order)
            await self._change(edit)
        text = f"The {order.kind} {order.name} was calibrated by http {client}, with a residual of {result.residual} mm"
        self._recorder.event("calibrated", text, source=f"http {client}")
        library = self._planner.library
        result.stored, result.refused_programs = True, library.reasons
        result.refused_frames = library.catalog.refused_frames
        return result

    async def _change(self, edit: Edit | None) -> None:
        """An edit reaches the disk only once the cell that it makes has passed."""
        machine = self._machine
        self._require_room_for(machine.cell)
        library, reloaded = await self._planner.reloaded(edit and edit.after)
        cell = await asyncio.to_thread(_prepared, machine.cell, reloaded)
        self._require_room_for(cell)
        if edit:
            await asyncio.to_thread(_store, cell, edit)
            try:
                self._require_room_for(cell)
            except MotionError as error:
                raise error.reworded(f"it is in the cell file, but not yet in force: {error}") from None
        self._planner.adopt(library)
        if cell is not machine.cell:
            machine.take_cell(cell)
        points, programs = (
            counted(library.catalog.point_count, "point"),
            counted(len(library.catalog.programs), "program"),
        )
        text = f"The cell was reloaded, with {points} and {programs}"
        self._recorder.event("reload", text if reloaded.plans_alike else f"{text}; tools or zones have changed")
        for warning in reloaded.warnings:
            log.warning("doubtful setting", detail=warning)

    def _require_room_for(self, cell: Cell) -> None:
        if self._machine.queue:
            raise MotionError(ErrorCode.BUSY, "a job is open; the cell changes only when the daemon is idle")
        for held in in_order(self._machine.parts.now):
            if held.tool is not None and held.tool not in cell.file.tools:
                problem = f"the robot carries {held}, and the cell file no longer has that tool; put it down first"
                raise MotionError(ErrorCode.INVALID_CELL, problem)


def _prepared(present: Cell, reloaded: Reloaded) -> Cell:
    if reloaded.file is None:
        return present
    prepare_zones(cell := with_file(present, pickle.loads(reloaded.file.data)))
    return cell


def _store(cell: Cell, edit: Edit) -> None:
    def unless_changed(text: str) -> tuple[str, None]:
        if text != edit.before:
            raise MotionError(ErrorCode.BUSY, f"{cell.path} was edited meanwhile, so nothing is stored; try again")
        return edit.after, None

    assert cell.path
    try:
        edit_cell_file(cell.path, unless_changed)
    except OSError as error:
        problem = f"{cell.path} cannot be written ({error.strerror}); the daemon must be able to write in its folder"
        raise MotionError(ErrorCode.STORAGE_FAILED, problem) from None
