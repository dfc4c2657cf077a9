"""Motion that lasts only while a client says that a button is down. It is an ordinary job, with a lease.

Each order comes with the time, by `time.monotonic`, of the last answer that its client had heard. The button was down
after that, and so a lease counts from then, however long the order has been on its way.
"""

import asyncio
import math
import time
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from motiond.daemon.jobs.held_jog import HeldJog
from motiond.daemon.jobs.job import Job
from motiond.daemon.service.job_handle import JobHandle, Lease
from motiond.daemon.service.machine import Machine, StopKind
from motiond.daemon.service.recorder import Recorder
from motiond.daemon.status.views import JobView
from motiond.daemon.streamer.loop import lease_ended
from motiond.daemon.workers.tasks import EncodedJob
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.schema import Record


class ManualOrder(Record, frozen=True):
    """A jog or a job, at `override` percent of its speeds."""

    jog: HeldJog | None = None
    job: Job | None = None
    override: Annotated[int, Meta(ge=1, le=100)] | None = None

    def __post_init__(self) -> None:
        if (self.jog is None) == (self.job is None):
            raise ValueError("give either a jog or a job")
        if self.job and self.override is None:
            raise ValueError("a job needs an override, 1 to 100")
        if self.job and (self.job.id or self.job.start or self.job.dry_run):
            raise ValueError("a hold-to-run job takes no id, start or dry_run")


class HoldToRun:
    def __init__(self, machine: Machine, recorder: Recorder) -> None:
        self._machine, self._recorder = machine, recorder
        self._released_at = -math.inf

    def start(self, order: ManualOrder, client: str, heard: float) -> JobView:
        """It never waits in the queue or out a hold, so the robot moves now or not at all."""
        machine, file = self._machine, self._machine.cell.file
        file.require_allowed("motion")
        lease = Lease(heard + file.commissioning.lease, order.override or 100)
        if heard <= self._released_at or time.monotonic() > lease.ends:
            problem = "its button has been let go since" if heard <= self._released_at else "its lease has ended"
            raise MotionError(ErrorCode.STALE_REQUEST, f"the order to move came too late: {problem}")
        if machine.queue:
            raise MotionError(ErrorCode.BUSY, "a job is open, or still braking; move by hand once it has ended")
        if held_by := machine.controls.held_by:
            code = ErrorCode.BUSY if machine.controls.client_hold else ErrorCode.HELD_BY_PLC
            raise MotionError(code, f"the robot is held by: {', '.join(held_by)}; release that first")
        handle = JobHandle.from_client(self._encoded(order), client, time.monotonic(), heard)
        handle.lease, handle.view.override = lease, lease.override
        what = f"jog {order.jog.axis} along the {order.jog.along}" if order.jog else "job"
        text = f"Hold-to-run {what} at {lease.override} %, ordered by http {client} as {handle.view.id}"
        self._recorder.event("manual", text, source=f"http {client}")
        machine.submit(handle)
        self._watch(handle, lease)
        return handle.view

    def renew(self, job_id: str, heard: float) -> None:
        """A lease that has ended stays so."""
        machine, handle = self._machine, self._machine.manual_job
        if handle and handle.view.id == job_id and handle.lease and time.monotonic() <= handle.lease.ends:
            handle.lease.ends = max(handle.lease.ends, heard + machine.cell.file.commissioning.lease)
            machine.tell_lease()

    def release(self, client: str) -> None:
        """It stops no other kind of job."""
        self._released_at = time.monotonic()
        if (handle := self._machine.manual_job) and handle.lease:
            self._end(handle.lease, MotionError(ErrorCode.LET_GO, f"the button was let go (http {client})"))

    def _watch(self, handle: JobHandle, lease: Lease) -> None:
        """The streamer watches too, but only once it has the job."""
        if handle is not self._machine.manual_job:
            return
        if (left := lease.ends - time.monotonic()) > 0:
            asyncio.get_running_loop().call_later(left, self._watch, handle, lease)
        else:
            self._end(lease, lease_ended())

    def _end(self, lease: Lease, cause: MotionError) -> None:
        if lease.ends > -math.inf:
            lease.ends = -math.inf
            self._machine.stop(StopKind.ABORT, cause)

    def _encoded(self, order: ManualOrder) -> EncodedJob:
        if order.job:
            return EncodedJob.of(order.job)
        machine, jog = self._machine, order.jog
        assert jog
        robot, inputs = machine.cell.robot, machine.cell.file.inputs
        whole = jog.job(jog.travel(robot), machine.robot.joints or robot.home.tolist())
        inputs_on = sum(1 << inputs[name].bit for name, is_on in machine.signals.states().items() if is_on)
        return replace(EncodedJob.of(whole), held_jog=jog, inputs_on=inputs_on)
