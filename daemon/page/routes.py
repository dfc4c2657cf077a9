"""The page's routes. Its static files hold nothing about the cell, and are the only ones served without the token."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Raw, Struct, ValidationError, convert

from motiond.daemon.cell.loading import Cell
from motiond.daemon.graphics.assets import content_policy
from motiond.daemon.graphics.motion_drawing import Posture, draw_path, draw_posture
from motiond.daemon.http.replies import refuse, reply
from motiond.daemon.modbus.handshake import Handshake
from motiond.daemon.modbus.registers import REGISTER_COUNT
from motiond.daemon.page.recent_ticks import RecentTicks, TickView
from motiond.daemon.page.register_table import RegisterView, register_table
from motiond.daemon.page.reports import ReportBuilder
from motiond.daemon.service.commands import Commands
from motiond.daemon.status.views import StatusView
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.places import relative_pose
from motiond.models.units import joints_from_user, pose_from_user, pose_to_user

RECENT_JOBS = 50
_STATIC = Path(__file__).with_name("static")
PUBLIC = {"/": _STATIC / "page.html", "/report": _STATIC / "report.html"} | {
    f"/page/{file.relative_to(_STATIC)}": file for file in _STATIC.rglob("*") if file.suffix in (".js", ".css")
}
_CONTENT_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}

_HEADERS = {
    "Content-Security-Policy": content_policy(served=True),
    "X-Frame-Options": "DENY",  # a hidden frame could trick a click onto Resume
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_Number = Annotated[float, Meta(ge=-1e12, le=1e12)]


class Live(Struct):
    started: str  # ISO 8601; what the page has gathered before is of another run of the daemon
    clock: float  # by `time.monotonic`, as the ticks are
    status: StatusView
    posture: Posture | None
    pose: list[float] | None  # of the tool in the frame that the page has asked for
    ticks: list[TickView]
    motion: int | None  # changes when /page/path does


class Registers(Struct):
    master: str | None
    registers: list[RegisterView]


class Page:
    def __init__(self, commands: Commands, handshake: Handshake, ticks: RecentTicks, reports: ReportBuilder) -> None:
        self._commands, self._handshake, self._ticks, self._reports = commands, handshake, ticks, reports
        self._started = datetime.now(UTC).isoformat(timespec="milliseconds")
        # They are small, and aiohttp's FileResponse logs a traceback when a client leaves too soon.
        self._files = {path: file.read_bytes() for path, file in PUBLIC.items()}
        self.routes = [
            *(web.get(path, self._static) for path in PUBLIC),
            web.get("/page/scene", self._scene),
            web.get("/page/live", self._live),
            web.get("/page/path", self._path),
            web.get("/page/posture", self._posture),
            web.get("/page/registers", self._registers),
            web.get("/page/jobs", self._jobs),
            web.get("/page/reports/{id:.+}", self._report),
        ]

    async def _static(self, request: web.Request) -> web.Response:
        body, kind = self._files[request.path], _CONTENT_TYPES[PUBLIC[request.path].suffix]
        return web.Response(body=body, content_type=kind, charset="utf-8", headers=_HEADERS)

    async def _scene(self, request: web.Request) -> web.Response:
        return reply(Raw(await self._commands.scene()))

    async def _live(self, request: web.Request) -> web.Response:
        (after,) = _numbers(request, "after", 1)
        await self._commands.yield_to_job_start()
        cell, status, motion = self._commands.cell, self._commands.status(), self._commands.running_motion
        live = Live(self._started, time.monotonic(), status, None, None, [], motion and motion[0])
        if status.joints:  # and so the kernels are loaded
            joints = joints_from_user(cell.robot, status.joints)
            live.posture, live.ticks = draw_posture(cell.robot, joints), self._ticks.after(after)
            live.pose = _tool_pose(cell, joints, request.query.get("tool"), request.query.get("frame"))
        return reply(live)

    async def _path(self, request: web.Request) -> web.Response:
        motion = self._commands.running_motion
        return reply(draw_path(self._commands.cell.robot, motion[1]) if motion else [])

    async def _posture(self, request: web.Request) -> web.Response:
        robot = self._commands.cell.robot
        joints = joints_from_user(robot, _numbers(request, "joints", robot.dof))
        await self._commands.scene()  # it refuses until the kernels are loaded
        return reply(draw_posture(robot, joints))

    async def _registers(self, request: web.Request) -> web.Response:
        cell, image = self._commands.cell, self._handshake.read(0, REGISTER_COUNT)
        table = register_table(image, cell.robot.dof, cell.file.modbus.word_order == "low-first")
        return reply(Registers(self._handshake.master, table))

    async def _jobs(self, request: web.Request) -> web.Response:
        return reply(await self._commands.recent_jobs(RECENT_JOBS))

    async def _report(self, request: web.Request) -> web.Response:
        job_id = request.match_info["id"]
        job = await self._commands.job(job_id)
        if not (job and (log := self._reports.log_of(job))):
            message = f"no run log holds a job {job_id[:140]!r}; old logs are deleted to keep storage.log_budget"
            return refuse(MotionError(ErrorCode.UNKNOWN_NAME, message), 404)
        report = await self._reports.build(job, log)
        return web.Response(body=report, content_type="text/html", charset="utf-8", headers=_HEADERS)


def _numbers(request: web.Request, key: str, count: int) -> list[float]:
    kind = Annotated[list[_Number], Meta(min_length=count, max_length=count)]
    try:
        return list(convert(request.query.get(key, "0").split(","), kind, strict=False))
    except ValidationError:
        raise MotionError(ErrorCode.INVALID_REQUEST, f"{key} takes {count} numbers, with commas between") from None


def _tool_pose(cell: Cell, joints: Floats, tool: str | None, frame: str | None) -> list[float] | None:
    """None if a reload has taken the tool or the frame away, which the page is about to hear."""
    tools, frames = cell.file.tools, cell.frames.poses
    if (tool and tool not in tools) or (frame and frame not in frames):
        return None
    pose = cell.robot.fk(joints) @ pose_from_user(tools[tool].pose) if tool else cell.robot.fk(joints)
    return list(pose_to_user(relative_pose(frames[frame][:3], pose[:3]) if frame else pose).tolist())
