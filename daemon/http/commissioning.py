"""The routes with which a cell is set up: its contents, hold-to-run motion, teaching and calibration."""

from collections.abc import Awaitable

import msgspec
from aiohttp import web

from motiond.daemon.cell.calibration import Calibrate, Calibration
from motiond.daemon.cell.teaching import Teach
from motiond.daemon.http.replies import refuse, reply
from motiond.daemon.http.route import Route, read_small
from motiond.daemon.http.stamps import stamp_time
from motiond.daemon.jobs.job import parse_job
from motiond.daemon.service.commands import Commands
from motiond.daemon.service.hold_to_run import ManualOrder
from motiond.daemon.status.commissioning import CellView, Taught
from motiond.daemon.status.views import JobView, StatusView
from motiond.models.errors import ErrorCode, MotionError


class Commissioning:
    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self.routes = [
            Route("GET", "/cell", self.cell, {200: CellView}),
            Route("POST", "/manual", self.start_manual, {202: JobView}, ManualOrder),
            Route("POST", "/manual/{id}/renew", self.renew_manual, {200: JobView}),
            Route("POST", "/manual/release", self.release_manual, {200: StatusView}),
            Route("POST", "/teach", self.teach, {200: Taught}, Teach),
            Route("POST", "/calibrate", self.calibrate, {200: Calibration}, Calibrate),
        ]

    async def cell(self, request: web.Request) -> web.Response:
        """The tools, frames, points and programs in force, and what the cell file allows the page."""
        return reply(msgspec.Raw(await self._commands.listing()))

    async def start_manual(self, request: web.Request) -> web.Response:
        """Start a jog or a job that runs only while it is renewed. It needs the header Motiond-Stamp."""
        order, heard = await read_small(request, ManualOrder, "the order"), stamp_time(request)
        if order.job:
            parse_job(msgspec.to_builtins(order.job))
        try:
            return reply(self._commands.hold_to_run.start(order, str(request.remote), heard), 202)
        except MotionError as error:
            return self._refuse(error)

    async def renew_manual(self, request: web.Request) -> web.Response:
        """Say that the button is still down. It needs the header Motiond-Stamp."""
        self._commands.hold_to_run.renew(job_id := request.match_info["id"], stamp_time(request))
        if view := await self._commands.job(job_id):
            return reply(view)
        return refuse(MotionError(ErrorCode.UNKNOWN_NAME, f"no job has the id {job_id[:140]!r}"), 404)

    async def release_manual(self, request: web.Request) -> web.Response:
        """Stop the hold-to-run job on its path, and void any that is still on its way. Other jobs run on."""
        self._commands.hold_to_run.release(str(request.remote))
        return reply(self._commands.status())

    async def teach(self, request: web.Request) -> web.Response:
        """Store where the robot stands as a point of the cell file, and reload that."""
        order = await read_small(request, Teach, "the point")
        return await self._answer(self._commands.teach(order, str(request.remote)))

    async def calibrate(self, request: web.Request) -> web.Response:
        """Fit a tool or a frame to taught points. Unless it is a dry run, store it in the cell file and reload that."""
        order = await read_small(request, Calibrate, "the calibration")
        return await self._answer(self._commands.calibrate(order, str(request.remote)))

    async def _answer(self, work: Awaitable[object]) -> web.Response:
        try:
            return reply(await work)
        except MotionError as error:
            return self._refuse(error)

    def _refuse(self, error: MotionError) -> web.Response:
        """The request itself was well formed."""
        return refuse(self._commands.describe(error), 403 if error.code is ErrorCode.NOT_ALLOWED else 409)
