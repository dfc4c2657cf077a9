"""A job on its way through the service, from its arrival to its outcome."""

import asyncio
import math
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from motiond.daemon.jobs.joining import Handover
from motiond.daemon.jobs.planning import Plan
from motiond.daemon.service.planning_client import PlanningClient
from motiond.daemon.service.plc_order import PlcOrder
from motiond.daemon.status.views import JobView
from motiond.daemon.workers.tasks import EncodedJob, PlanningResult
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.shapes import NOTHING, Carried
from motiond.models.trajectory import JointState


@dataclass(eq=False)
class Lease:
    """What lets a hold-to-run job move."""

    ends: float  # by `time.monotonic`
    override: int  # %


@dataclass(eq=False)
class JobHandle:
    """Times are from `time.monotonic`."""

    job: EncodedJob
    view: JobView  # the record that clients read
    digest: str = ""  # of the job, if its client chose the id and so may post it again
    registers: list[int] | None = None  # as a PLC wrote them, for the run log
    received: float = field(default_factory=time.monotonic)
    heard: float = math.inf  # when its client last heard the daemon, if it says so
    master: str | None = None  # the PLC on whose heartbeat the job depends
    last_beat: float | None = None  # when that PLC was last seen alive
    stored: asyncio.Future[None] | None = None  # done once the id is on the disk
    start: JointState | None = None  # from which `planning` plans
    carried: Carried = NOTHING  # there
    planning: asyncio.Future[PlanningResult] | None = None
    notes: list[str] = field(default_factory=list)  # besides those of its plan
    dropped_by: MotionError | None = None  # the failure, before it came, of a job that it was to follow
    lease: Lease | None = None
    on_end: Callable[[JobView], None] | None = None
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    @classmethod
    def from_client(cls, job: EncodedJob, address: str, received: float, heard: float = math.inf) -> "JobHandle":
        made_up = f"{'jog' if job.held_jog else 'job'}-{secrets.token_hex(8)}"
        view = JobView(job.id or made_up, f"http {address}", _now(), program=job.program)
        return cls(job, view, job.digest if job.id else "", received=received, heard=heard)

    @classmethod
    def from_plc(cls, order: PlcOrder) -> "JobHandle":
        """It needs no digest, since its sequence number is what keeps it from running twice."""
        view = JobView(f"plc-{order.sequence}-{secrets.token_hex(8)}", f"modbus {order.master}", _now(), order.sequence)
        view.sent_ahead, view.dry_run = order.sent_ahead, order.dry_run
        handle = cls(order.encoded(), view, registers=order.registers, master=order.master, last_beat=time.monotonic())
        handle.dropped_by, handle.on_end, view.program = order.dropped_by, order.on_end, handle.job.program
        return handle

    @property
    def is_from_plc(self) -> bool:
        return self.view.sequence is not None

    @property
    def retry_if_refused(self) -> str | None:
        """The `retry_key` of a job that may then take its place. Only a replacement's can be taken, by another."""
        return self.job.retry_key if self.job.replaces else None

    def note_beat(self, master: str, at: float) -> None:
        """The job depends on the first PLC that it hears of, and no other can keep it alive."""
        if self.master in (None, master):
            self.master, self.last_beat = master, max(at, self.last_beat or at)

    def begin_planning(
        self, planner: PlanningClient, start: JointState, carried: Carried, handover: Handover | None = None
    ) -> None:
        self.cancel_planning()
        self.start, self.carried, self.planning = start, carried, planner.plan(self.job, start, carried, handover)

    async def planned(self) -> PlanningResult:
        """Wait for the planning, which the job's end cuts short."""
        if planning := self.planning:
            try:
                result = await planning
            except MotionError as error:  # its worker was ended
                result = PlanningResult(error.with_traceback(None), None)
            except asyncio.CancelledError:
                if (task := asyncio.current_task()) and task.cancelling():  # and not only the planning
                    raise
            if planning is self.planning:
                return result
        return PlanningResult(MotionError(ErrorCode.ABORTED, "the job ended while it was planned"), None)

    def accept(self, result: PlanningResult) -> Plan:
        """Note what the planning took and resolved, and return its plan or raise its refusal."""
        if not self.ended.is_set():
            self.view.planning_time, self.job = result.seconds, result.resolved or self.job
        if isinstance(result.plan, MotionError):
            raise result.plan
        return result.plan

    def cancel_planning(self) -> None:
        """Kill the worker that is at it, or let go of its plan."""
        if self.planning:
            self.planning.cancel()
        self.planning = None


def replaced_by(job_id: str) -> MotionError:
    return MotionError(ErrorCode.ABORTED, f"replaced by job {job_id}")


def after_refusal(job_id: str, refusal: str) -> MotionError:
    return MotionError(ErrorCode.ABORTED, f"job {job_id}, which was to run before it, was refused: {refusal}")


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
