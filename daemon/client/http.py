"""The daemon's commands as the command line calls them, over HTTP. Answers are the daemon's JSON."""

import argparse
import http.client
import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from motiond.daemon.cell.cell_file import LOOPBACK, HttpTable, read_cell_file, read_daemon_tables, state_directory
from motiond.daemon.system.address import published_port
from motiond.models.errors import ErrorCode, MotionError

TIMEOUT = 30.0  # s


def add_daemon_arguments(parser: argparse.ArgumentParser) -> None:
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--config", type=Path, metavar="FILE", help="the daemon's cell file (default: cell.toml)")
    place.add_argument("--url", help="its address instead, as http://HOST:PORT; a token is read from MOTIOND_TOKEN")
    parser.add_argument("--json", action="store_true", help="print the daemon's answer as JSON")


class Client:
    def __init__(self, host: str, port: int, token: str | None = None) -> None:
        self.host, self.port, self._token = host, port, token
        self._stamp: str | None = None  # of the last answer
        self.code = 0  # likewise, its HTTP status

    @classmethod
    def for_cell(cls, path: Path, *, urgent: bool = False) -> "Client":
        """An `urgent` client is to stop or watch the robot, which a mistake in some other table must not prevent."""
        try:
            file = read_daemon_tables(path) if urgent else read_cell_file(path)
        except MotionError as error:
            advice = f"; to reach the daemon without that file, give --url http://{LOOPBACK}:PORT"
            raise error.reworded(error.message + advice * urgent) from None
        host = {"0.0.0.0": LOOPBACK, "": LOOPBACK, "::": "::1"}.get(file.http.host, file.http.host)
        return cls(host, file.http.port or published_port(state_directory(file, path), "http") or 0, file.http.token)

    @classmethod
    def from_arguments(cls, args: argparse.Namespace, *, urgent: bool = False) -> "Client":
        token, default = os.environ.get("MOTIOND_TOKEN"), HttpTable()
        if args.url is None:
            path = args.config or Path("cell.toml")
            if args.config or path.exists():
                return cls.for_cell(path, urgent=urgent)
            return cls(default.host, default.port, token)
        try:
            url = urlsplit(args.url)
            if url.scheme == "http" and url.hostname:
                return cls(url.hostname, url.port or default.port, token)
        except ValueError:
            pass
        raise MotionError(ErrorCode.INVALID_REQUEST, f"--url is {args.url!r}; write it as http://127.0.0.1:8750")

    def request(self, method: str, path: str, body: bytes | None = None, *, in_time: bool = False) -> dict[str, Any]:
        """Return the JSON answer, or raise the daemon's refusal.

        Args:
            in_time: the daemon is not to carry it out once this client has given up waiting.
        """
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {self._token}"} if self._token else {}
        )
        if in_time:
            self.status()
            headers |= {"Motiond-Stamp": self._stamp, "Motiond-Timeout": f"{TIMEOUT:g}"} if self._stamp else {}
        connection = http.client.HTTPConnection(self.host, self.port, timeout=TIMEOUT)
        try:
            connection.request(method, path, body, headers)
            response = self._response(connection)
            self.code, self._stamp = response.status, response.getheader("Motiond-Stamp")
            answer: dict[str, Any] = json.load(response)
            if response.status >= 400:
                raise MotionError(ErrorCode(answer["error"]["code"]), answer["error"]["message"])
        except (OSError, http.client.HTTPException, ValueError, KeyError, TypeError) as error:
            raise MotionError(
                ErrorCode.NO_DAEMON,
                f"no motiond answers at {self.host}:{self.port} ({error}); "
                "start one with `motiond serve`, or name it with --config or --url",
            ) from None
        finally:
            connection.close()
        return answer

    def _response(self, connection: http.client.HTTPConnection) -> http.client.HTTPResponse:
        try:
            return connection.getresponse()
        except TimeoutError:
            raise MotionError(
                ErrorCode.NOT_READY,
                f"motiond at {self.host}:{self.port} took the request, but has not answered within {TIMEOUT:g} s; "
                "see `motiond status` and `motiond events` for what became of it",
            ) from None

    def status(self) -> dict[str, Any]:
        return self.request("GET", "/status")

    def submit(self, job: bytes) -> dict[str, Any]:
        return self.request("POST", "/jobs", job)

    def abort(self) -> dict[str, Any]:
        return self.request("POST", "/abort")

    def reload(self) -> dict[str, Any]:
        return self.request("POST", "/reload")

    def job(self, job_id: str, wait: float = 0) -> dict[str, Any]:
        return self.request("GET", f"/jobs/{quote(job_id, safe='')}?wait={wait}")
