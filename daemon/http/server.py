"""The HTTP server, and the checks that every request passes first."""

import asyncio
import hmac
import logging
import socket
from collections.abc import Container, Iterable
from contextlib import suppress

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from motiond.daemon.cell.cell_file import HttpTable, is_loopback
from motiond.daemon.http.api import Api
from motiond.daemon.http.openapi import describe
from motiond.daemon.http.replies import refuse, reply
from motiond.daemon.http.stamps import add_stamp, require_in_time
from motiond.daemon.jobs.job import MAX_JOB_BYTES
from motiond.daemon.system.read_buffer import BufferedReads
from motiond.models.errors import ErrorCode, MotionError

_CLIENT_ERRORS = (HttpProcessingError, ConnectionError, web.RequestPayloadError)
_STOPS = ("/hold", "/abort", "/manual/release")  # these are never too late
_STATUS = {ErrorCode.TOO_LARGE: 413, ErrorCode.STALE_REQUEST: 409}


class HttpServer:
    def __init__(
        self, table: HttpTable, api: Api, more_routes: Iterable[web.RouteDef], public_paths: Container[str]
    ) -> None:
        """`more_routes` are served beside the API's, and `public_paths` may be read without the token."""
        self._table, self._api, self._public_paths = table, api, public_paths

        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            rejection = self._rejection(request)
            if rejection is None:
                return await _answer(request, handler)
            # Whoever may not post a job at all has no say in the queue.
            if (request.method, request.path) == ("POST", "/jobs") and rejection.status in (413, 415):
                api.turn_away(request, rejection.reason)
            return rejection

        app = web.Application(middlewares=[guard], client_max_size=MAX_JOB_BYTES + 1)
        app.on_response_prepare.append(add_stamp)
        for route in api.routes:  # aiohttp's own pattern would not match an id in braces
            app.add_routes([web.route(route.method, route.path.replace("{id}", "{id:[^/]+}"), route.handler)])
        app.add_routes([web.get("/openapi.json", self._openapi), *more_routes])
        # aiohttp logs a traceback for each malformed request, which is the client's affair.
        quiet = logging.getLogger("motiond.http")
        quiet.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], _CLIENT_ERRORS)))
        self._runner = web.AppRunner(app, access_log=None, logger=quiet, shutdown_timeout=0.2)

    async def listen(self) -> asyncio.Server:
        await self._runner.setup()
        return await asyncio.get_running_loop().create_server(self._connect, self._table.host, self._table.port)

    async def close(self) -> None:
        await self._runner.cleanup()

    def _connect(self) -> asyncio.BaseProtocol:
        """At the limit the oldest connection makes room, so that an abort always gets in."""
        server = self._runner.server
        assert server is not None
        open_transports = [each.transport for each in server.connections if each.transport]
        for oldest in open_transports[: max(len(open_transports) + 1 - self._table.max_connections, 0)]:
            with suppress(OSError):  # closing would wait for a client that never reads
                oldest.get_extra_info("socket").shutdown(socket.SHUT_RDWR)
        return BufferedReads(server())

    async def _openapi(self, request: web.Request) -> web.Response:
        return reply(await asyncio.to_thread(describe, self._api.routes))

    def _rejection(self, request: web.Request) -> web.Response | None:
        headers, token = request.headers, self._table.token
        if request.path in self._public_paths and request.method in ("GET", "HEAD") and token:
            return None
        if token:
            scheme, _, given = headers.get("Authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode(errors="replace"), token.encode()):
                response = _forbid("send the cell's token as `Authorization: Bearer TOKEN`", 401)
                response.headers["WWW-Authenticate"] = "Bearer"
                return response
        elif not is_loopback(_host_name(request.host)):  # a web page can point a name of its own at 127.0.0.1
            return _forbid("without a token, the Host header must be localhost or a loopback address", 403)
        own_origins = (None, f"http://{request.host}", token and f"https://{request.host}")  # the last: by a TLS proxy
        by_own_page = token and headers.get("Sec-Fetch-Site") == "same-origin"  # also if a proxy has changed the Host
        if not (by_own_page or headers.get("Origin") in own_origins) or _from_other_site(request):
            return _forbid("requests from other sites' web pages are refused", 403)
        if request.body_exists and request.content_type != "application/json":
            return _forbid("send the body with `Content-Type: application/json`", 415)
        if (request.content_length or 0) > MAX_JOB_BYTES:
            return _too_large()
        return None


async def _answer(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        if request.method == "POST" and request.path not in (*_STOPS, "/jobs"):  # a job is judged once it is read
            require_in_time(request)
        return await handler(request)
    except MotionError as error:
        return refuse(error, _STATUS.get(error.code, 400 if error.code < 200 else 503))
    except web.RequestPayloadError:
        return refuse(MotionError(ErrorCode.INVALID_REQUEST, "the body is not in the encoding that it declares"), 400)
    except web.HTTPRequestEntityTooLarge:
        return _too_large()
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as error:
        message = f"there is no {request.method} {request.path[:200]}; /openapi.json lists the routes"
        response = refuse(MotionError(ErrorCode.UNKNOWN_NAME, message), error.status)
        response.headers.update({name: value for name, value in error.headers.items() if name == "Allow"})
        return response


def _from_other_site(request: web.Request) -> bool:
    """A browser sends no Origin with a plain GET. Other sites may link to the page, and to nothing else."""
    return request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and request.path != "/"


def _host_name(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0].lower()


def _forbid(message: str, status: int) -> web.Response:
    return refuse(MotionError(ErrorCode.FORBIDDEN, message), status)


def _too_large() -> web.Response:
    return refuse(MotionError(ErrorCode.TOO_LARGE, f"the body is over {MAX_JOB_BYTES >> 20} MiB; split the job"), 413)
