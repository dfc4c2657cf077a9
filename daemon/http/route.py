"""A route, and the reading of its body."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from aiohttp import web

from motiond.daemon.http.stamps import require_in_time
from motiond.daemon.jobs.job import decode_json
from motiond.daemon.service.planning_client import SMALL_BODY
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.schema import parse

_Body = TypeVar("_Body")


class Route(NamedTuple):
    """A handler's docstring describes it in the OpenAPI document."""

    method: str
    path: str
    handler: Callable[[web.Request], Awaitable[web.Response]]
    replies: dict[int, object]  # the type of the JSON body by status; a tuple for a choice, `str` for text
    body: type | None = None


async def read_small(request: web.Request, kind: type[_Body], what: str) -> _Body:
    """A body that is small enough to be read on the event loop."""
    if len(body := await request.read()) > SMALL_BODY:
        raise MotionError(ErrorCode.TOO_LARGE, f"{what} may have {SMALL_BODY} bytes; /openapi.json lists its keys")
    require_in_time(request)  # the body may have come long after the headers
    return parse(decode_json(body, what), kind, ErrorCode.INVALID_REQUEST, what)
