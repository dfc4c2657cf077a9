"""Telling that a request is late, with no clock but the daemon's: a client sends back the stamp of its last answer."""

import math
import re
import secrets
import time

from aiohttp import web

from motiond.models.errors import ErrorCode, MotionError

STAMP, TIMEOUT = "Motiond-Stamp", "Motiond-Timeout"
DEFAULT_TIMEOUT, MAX_TIMEOUT = 2.0, 60.0  # s

_THIS_RUN = secrets.token_hex(4)  # after a reboot, the monotonic clock would pass the same times again


async def add_stamp(request: web.Request, response: web.StreamResponse) -> None:
    response.headers[STAMP] = f"{_THIS_RUN}-{time.monotonic_ns() // 1000}"


def stamp_time(request: web.Request) -> float:
    """When the daemon gave the request's stamp, by `time.monotonic`."""
    if not (stamp := re.fullmatch(r"([0-9a-f]{8})-([0-9]{1,18})", request.headers.get(STAMP, ""))):
        raise MotionError(ErrorCode.INVALID_REQUEST, f"send the header {STAMP} as the last answer had it")
    if stamp[1] != _THIS_RUN or (given := int(stamp[2]) / 1e6) > time.monotonic():
        raise MotionError(ErrorCode.STALE_REQUEST, "the request is from before the daemon's start, and is not taken")
    return given


def last_heard(request: web.Request) -> float:
    """When its sender last heard the daemon. Without a stamp, it is taken to know of all that has happened."""
    return stamp_time(request) if STAMP in request.headers else math.inf


def require_in_time(request: web.Request) -> None:
    """A request without a stamp always is."""
    if STAMP not in request.headers:
        return
    stated = request.headers.get(TIMEOUT, str(DEFAULT_TIMEOUT))
    if not (re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,9})?", stated) and 0 < (timeout := float(stated)) <= MAX_TIMEOUT):
        raise MotionError(ErrorCode.INVALID_REQUEST, f"{TIMEOUT} takes seconds, above 0 and up to {MAX_TIMEOUT:g}")
    if (age := time.monotonic() - stamp_time(request)) > timeout:
        problem = f"the request came {age:.1f} s after its sender last heard the daemon, and is not carried out"
        raise MotionError(ErrorCode.STALE_REQUEST, problem)
