"""The HTTP routes: thin translations to the command interface."""

import asyncio
import math
import re
import time
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Annotated

import msgspec
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from motiond.daemon.http.commissioning import Commissioning
from motiond.daemon.http.replies import refuse, reply
from motiond.daemon.http.route import Route, read_small
from motiond.daemon.http.stamps import last_heard, require_in_time
from motiond.daemon.jobs.job import Job
from motiond.daemon.service.commands import Commands
from motiond.daemon.service.event_log import KEPT_EVENTS
from motiond.daemon.service.planning_client import SMALL_BODY
from motiond.daemon.status.commissioning import Preview
from motiond.daemon.status.events import EventsView
from motiond.daemon.status.outcomes import Outcome
from motiond.daemon.status.views import DryRunView, JobView, LibraryView, StatusView
from motiond.daemon.workers.tasks import EncodedJob
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.schema import Record

MAX_WAIT = 60.0  # s
MAX_UPLOADS = 8  # large bodies in memory at once; more wait unread
UPLOAD_TIMEOUT = 60.0  # s

_SUBMIT_STATUS = {ErrorCode.ID_CONFLICT: 409, ErrorCode.BUSY: 429}
_DRY_RUN = re.compile(rb'"dry_run"\s*:\s*true')
_Coordinate = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]


class Fix(Record, frozen=True):
    """An outside measurement of a mobile base, in mm and degrees, taken `age` seconds before it was sent."""

    x: _Coordinate
    y: _Coordinate
    yaw: _Coordinate
    age: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0


class Carry(Record, frozen=True):
    """The part that a tool holds, or false. Without a tool, a part is at the robot's tip, and false empties all."""

    carry: str | bool
    tool: str | None = None

    def __post_init__(self) -> None:
        if self.carry is True:
            raise ValueError("carry takes the name of a part, or false")


class EventsQuery(Record, frozen=True):
    after: str = ""
    limit: Annotated[int, msgspec.Meta(ge=1, le=KEPT_EVENTS)] = 100
    routine: bool = True


async def _read_in_time(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(UPLOAD_TIMEOUT):
            return await request.read()
    except TimeoutError:
        raise MotionError(ErrorCode.INVALID_REQUEST, f"the body took over {UPLOAD_TIMEOUT:g} s to come") from None


class Api:
    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self._uploads = asyncio.Semaphore(MAX_UPLOADS)
        self.routes = [
            Route("POST", "/jobs", self.submit, {200: (JobView, DryRunView), 202: JobView}, Job),
            Route("GET", "/jobs/{id}", self.job, {200: JobView}),
            Route("GET", "/status", self.status, {200: StatusView}),
            Route("GET", "/events", self.events, {200: EventsView}),
            Route("POST", "/hold", self.hold, {200: StatusView}),
            Route("POST", "/resume", self.resume, {200: StatusView}),
            Route("POST", "/abort", self.abort, {200: StatusView}),
            Route("POST", "/reset", self.reset, {200: StatusView}),
            Route("POST", "/reload", self.reload, {200: LibraryView}),
            Route("POST", "/inputs", self.set_inputs, {200: StatusView}, dict[str, bool]),
            Route("POST", "/carry", self.carry, {200: StatusView}, Carry),
            Route("POST", "/pose-fix", self.fix_pose, {200: StatusView}, Fix),
            Route("GET", "/metrics", self.metrics, {200: str}),
            Route("POST", "/preview", self.preview, {200: Preview}, Job),
            *Commissioning(commands).routes,
        ]

    async def submit(self, request: web.Request) -> web.Response:
        """Take a job (202), repeat the record of an id that is known (200), or plan a dry run (200)."""
        received, job = time.monotonic(), await self._read_job(request)
        if job.dry_run:
            return await self._dry_run(job)
        client, by_page = str(request.remote), "Origin" in request.headers  # no other site's page gets this far
        try:
            view, is_new = await self._commands.submit(job, client, received, last_heard(request), by_page)
        except MotionError as error:
            return self._refuse(error, _SUBMIT_STATUS.get(error.code, 503))
        return reply(view, 202 if is_new else 200)

    async def preview(self, request: web.Request) -> web.Response:
        """Plan a job as a dry run does, and give its motion as samples, or its refusal and the way to that."""
        async with self._room_for(request):
            job = await self._commands.read_job(await _read_in_time(request))
        try:
            return reply(msgspec.Raw(await self._commands.preview(job)))
        except MotionError as error:
            return self._refuse(error, _dry_run_status(error.code))

    async def job(self, request: web.Request) -> web.Response:
        """A job's record. With ?wait=SECONDS, the answer waits that long, up to 60 s, for the job to end."""
        job_id = request.match_info["id"]
        try:
            wait = msgspec.convert(request.query.get("wait", 0), Annotated[float, msgspec.Meta(ge=0)], strict=False)
        except msgspec.ValidationError:
            raise MotionError(ErrorCode.INVALID_REQUEST, "wait must be a number of seconds, 0 or more") from None
        if view := await self._commands.job(job_id, min(wait, MAX_WAIT)):
            if view.outcome not in (None, Outcome.DONE):
                self._commands.begin_afresh(str(request.remote))
            return reply(view)
        return refuse(MotionError(ErrorCode.UNKNOWN_NAME, f"no job has the id {job_id[:140]!r}"), 404)

    async def status(self, request: web.Request) -> web.Response:
        """The state, the measured joints and pose, and what stands in the way of motion."""
        await self._commands.yield_to_job_start()
        return reply(self._commands.status())

    async def events(self, request: web.Request) -> web.Response:
        """The latest events, oldest first. To get only new ones, send the last answer's `cursor` as ?after=."""
        try:
            query = msgspec.convert(dict(request.query), EventsQuery, strict=False)
        except msgspec.ValidationError:
            message = f"/events takes after=CURSOR, limit=1 to {KEPT_EVENTS}, and routine=true or false"
            raise MotionError(ErrorCode.INVALID_REQUEST, message) from None
        await self._commands.yield_to_job_start()
        return reply(await self._commands.events(query.after, query.limit, query.routine))

    async def hold(self, request: web.Request) -> web.Response:
        """Ramp to rest on the path. Jobs wait until a resume."""
        await self._commands.hold(str(request.remote))
        return reply(self._commands.status())

    async def resume(self, request: web.Request) -> web.Response:
        """Release the hold that HTTP set. While the PLC holds too, the answer is 409 and nothing changes."""
        try:
            await self._commands.resume(str(request.remote), last_heard(request))
        except MotionError as error:
            return self._refuse(error, 409)
        return reply(self._commands.status())

    async def abort(self, request: web.Request) -> web.Response:
        """Ramp to rest on the path, end the job and empty the queue. If it ends a job, it releases the HTTP hold."""
        await self._commands.abort(str(request.remote))
        return reply(self._commands.status())

    async def reset(self, request: web.Request) -> web.Response:
        """Clear the latched fault. If its cause stands, the answer is 409. This never starts motion."""
        self._commands.begin_afresh(str(request.remote))
        cause = await self._commands.reset(f"http {request.remote}")
        return self._refuse(cause, 409) if cause else reply(self._commands.status())

    async def reload(self, request: web.Request) -> web.Response:
        """Read and check the cell file and the programs again. During a job, or if one is wrong, the answer is 409."""
        try:
            return reply(await self._commands.reload())
        except MotionError as error:
            return self._refuse(error, 409)

    async def set_inputs(self, request: web.Request) -> web.Response:
        """Report inputs by name. Each becomes unknown unless it is posted again within http.input_timeout."""
        levels = await read_small(request, dict[str, bool], "inputs")
        try:
            self._commands.set_inputs(str(request.remote), levels)
        except MotionError as error:
            return self._refuse(error, 409 if error.code is ErrorCode.IN_USE else 400)
        return reply(self._commands.status())

    async def carry(self, request: web.Request) -> web.Response:
        """Say what a tool holds, after a part was put in or taken out by hand. During a job, the answer is 409."""
        order = await read_small(request, Carry, "carry")
        try:
            part = order.carry if isinstance(order.carry, str) else None
            self._commands.declare_carried(str(request.remote), order.tool, part)
        except MotionError as error:
            return self._refuse(error, 409 if error.code is ErrorCode.BUSY else 400)
        return reply(self._commands.status())

    async def fix_pose(self, request: web.Request) -> web.Response:
        """Correct the odometry of a tracked base."""
        fix = await read_small(request, Fix, "fix")
        try:
            self._commands.fix_pose(fix.x, fix.y, fix.yaw, fix.age)
        except MotionError as error:
            return self._refuse(error, 409)
        return reply(self._commands.status())

    async def metrics(self, request: web.Request) -> web.Response:
        """Metrics in Prometheus' text format."""
        return web.Response(body=self._commands.metrics(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    def turn_away(self, request: web.Request, cause: str) -> None:
        """A request was meant as a job, but held none that could be recorded."""
        self._commands.turn_away(str(request.remote), cause)

    def _room_for(self, request: web.Request) -> AbstractAsyncContextManager[None]:
        return nullcontext() if (request.content_length or math.inf) <= SMALL_BODY else self._uploads

    async def _read_job(self, request: web.Request) -> EncodedJob:
        body = b""
        try:
            async with self._room_for(request):
                body = await _read_in_time(request)
                if request.query:  # a misplaced ?dry_run=true must not move the robot
                    message = 'POST /jobs takes no query; put "dry_run": true in the job'
                    raise MotionError(ErrorCode.INVALID_REQUEST, message)
                job = await self._commands.read_job(body)
            require_in_time(request)
            return job
        except (MotionError, web.HTTPRequestEntityTooLarge, web.RequestPayloadError) as error:
            if "dry_run" not in request.query and not _DRY_RUN.search(body):
                self.turn_away(request, str(error))
            raise

    async def _dry_run(self, job: EncodedJob) -> web.Response:
        try:
            return reply(await self._commands.dry_run(job))
        except MotionError as error:
            return self._refuse(error, _dry_run_status(error.code))

    def _refuse(self, error: MotionError, status: int) -> web.Response:
        return refuse(self._commands.describe(error), status)


def _dry_run_status(code: ErrorCode) -> int:
    """422 if the job is at fault. Codes from 400 up say that the robot's position is not to be had."""
    if code is ErrorCode.BUSY:
        return 429
    return 503 if code >= 400 or code in (ErrorCode.NOT_READY, ErrorCode.SHUT_DOWN) else 422
