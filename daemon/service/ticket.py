"""A job on its way through the daemon."""

import asyncio
import hashlib
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec

from motiond.daemon.jobs.job import Job, decode_job
from motiond.daemon.service.planner_thread import Attempt
from motiond.daemon.views import JobView
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError


@dataclass(eq=False)
class Ticket:
    job: Job | MotionError  # or why the registers held none
    view: JobView
    digest: str = ""  # of the job, if its client chose the id and so may post it again
    registers: list[int] | None = None
    as_received: Job | None = None  # if `job` has had names turned into numbers
    received: float = field(default_factory=time.monotonic)
    master: str | None = None  # the PLC on whose heartbeat the job depends
    last_beat: float | None = None  # when that PLC was last seen alive
    stored: asyncio.Future[None] | None = None
    start: Floats | None = None
    attempt: asyncio.Future[Attempt] | None = None
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    @classmethod
    def from_client(cls, body: bytes, address: str, received: float) -> "Ticket":
        job = decode_job(body)
        try:
            digest = hashlib.sha256(msgspec.json.encode(job)).hexdigest()[:32]
        except UnicodeEncodeError:
            raise MotionError(ErrorCode.INVALID_REQUEST, "job: a name holds half of a Unicode surrogate pair") from None
        view = JobView(job.id or f"job-{uuid.uuid4().hex[:16]}", f"http {address}", _now())
        return cls(job, view, digest if job.id else "", received=received)

    @classmethod
    def from_plc(cls, job: Job | MotionError, master: str, sequence: int, registers: list[int]) -> "Ticket":
        view = JobView(f"plc-{sequence}-{uuid.uuid4().hex[:16]}", f"modbus {master}", _now(), sequence)
        return cls(job, view, registers=registers, master=master, last_beat=time.monotonic())

    def note_beat(self, master: str, at: float) -> None:
        """The job depends on the first PLC that it hears of, and no other can keep it alive."""
        if self.master in (None, master):
            self.master, self.last_beat = master, max(at, self.last_beat or at)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
