"""What workers do for the service. All that they hand back is quick to take, however large the job."""

import dataclasses
import hashlib
import pickle
import time
from typing import NamedTuple, cast

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from motiond.daemon.cell.loading import Cell, reloaded_cell
from motiond.daemon.graphics.cell_drawing import draw_cell
from motiond.daemon.jobs.catalog import Catalog
from motiond.daemon.jobs.job import Job, decode_job
from motiond.daemon.jobs.joining import Handover
from motiond.daemon.jobs.library import Library, load_library
from motiond.daemon.jobs.planning import JobPlanner, Plan
from motiond.daemon.jobs.program_check import check_program
from motiond.daemon.jobs.recovery.planner import plan_any
from motiond.daemon.jobs.recovery.stopped import Stopped
from motiond.daemon.status.demand import demand_view
from motiond.daemon.status.text import shortened
from motiond.daemon.status.views import DryRunView
from motiond.daemon.workers.warm_up import warm_up
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.events import EventTable
from motiond.models.shapes import Carried
from motiond.models.trajectory import Event, JointState
from motiond.models.units import MM_PER_M, joints_to_user, pose_to_user

MAX_NOTES = 50


class EncodedJob(msgspec.Struct, frozen=True):
    """A job as the service holds it: as JSON, since its 100,000 objects would slow every garbage collection."""

    text: bytes
    id: str | None
    program: int | None
    dry_run: bool
    replaces: bool = False  # it is to take over from the running job
    digest: str = ""  # of the job as it was received
    resolved: bool = False
    as_received: bytes | None = None  # if `text` has had names turned into numbers
    refusal: MotionError | None = None  # why they could not be
    recovers: bool = False
    stopped: Stopped | None = None  # the job that it recovers

    @classmethod
    def of(cls, job: Job) -> "EncodedJob":
        try:
            text = msgspec.json.encode(job)
        except UnicodeEncodeError:
            raise MotionError(ErrorCode.INVALID_REQUEST, "job: a name holds half of a Unicode surrogate pair") from None
        # To state the default method makes no other job, and the digests in job stores count on that.
        plain = msgspec.json.encode(replace(job, method=None)) if job.method == "imgjo" else text
        digest = hashlib.sha256(plain).hexdigest()[:32]
        return cls(text, job.id, job.program, job.dry_run, job.start == "replace", digest, recovers=bool(job.recover))

    @property
    def size(self) -> int:
        return len(self.text) + len(self.as_received or b"") + (len(self.stopped.origin.job) if self.stopped else 0)

    @property
    def retry_key(self) -> str:
        """Equal for jobs that can take each other's place in a sequence: the same job, or any two replacements."""
        return "replace" if self.replaces else self.digest


NO_JOB = EncodedJob(b"", None, None, False)  # all that is kept of a job once it has ended


class PlanningResult(NamedTuple):
    plan: Plan | MotionError  # or why there is none
    seconds: float | None
    resolved: EncodedJob | None = None  # the job, if names in it were turned into numbers only now


class PickledLibrary(NamedTuple):
    """A library, in a form that the service passes on unread. Version 0 is the one that every worker starts with."""

    version: int = 0
    content: NDArray[np.uint8] | None = None


class Tasks:
    """Each method runs in a worker, as `workers.call(Tasks.method, ...)`."""

    def __init__(self, cell: Cell, library: Library) -> None:
        self.cell, self._planner = cell, JobPlanner(cell, library)
        self._version, self._reloaded = 0, library
        warm_up(cell, self._planner)

    def read(self, body: bytes, pickled: PickledLibrary) -> EncodedJob:
        job = decode_job(body)
        return self._resolve(job, EncodedJob.of(job), pickled)[1]

    def plan(
        self,
        encoded: EncodedJob,
        start: JointState,
        carried: Carried,
        pickled: PickledLibrary,
        handover: Handover | None = None,
    ) -> PlanningResult:
        job, resolved = msgspec.json.decode(encoded.text, type=Job), None
        if not encoded.resolved:
            job, resolved = self._resolve(job, encoded, pickled)
            if resolved.refusal:
                return PlanningResult(resolved.refusal, None)
            resolved = resolved if resolved.as_received else None
        began = time.perf_counter()
        try:
            plan = plan_any(self._planner, job, start, carried, handover, encoded.stopped)
        except MotionError as error:
            return PlanningResult(shortened(error), time.perf_counter() - began, resolved)
        seconds = time.perf_counter() - began
        return PlanningResult(_for_handover(plan), seconds, resolved)

    def dry_run(self, encoded: EncodedJob, start: JointState, carried: Carried, pickled: PickledLibrary) -> DryRunView:
        plan, seconds, _ = self.plan(encoded, start, carried, pickled)
        if isinstance(plan, MotionError):
            raise plan
        robot, path = self.cell.robot, plan.prepared.trajectory
        first, last = joints_to_user(robot, [start.position, path.end]).tolist()
        pose, tolerance = pose_to_user(robot.fk(path.end)).tolist(), plan.path_tolerance * MM_PER_M
        number, turn = plan.turn or (None, None)
        demand = demand_view(plan.demand, robot.dynamics, self.cell.loads.torque_limits)
        return DryRunView(path.duration, seconds or 0.0, first, last, pose, plan.notes, tolerance, turn, number, demand)

    def reload(self, version: int) -> tuple[PickledLibrary, Catalog]:
        library = load_library(reloaded_cell(self.cell))
        return PickledLibrary(version, np.frombuffer(pickle.dumps(library), np.uint8)), Catalog.of(library)

    def check(self, program: int, pickled: PickledLibrary) -> None:
        check_program(self.cell, self._planner, self._library(pickled), program)

    def scene(self) -> bytes:
        return msgspec.json.encode(draw_cell(self.cell))

    def _resolve(self, job: Job, encoded: EncodedJob, pickled: PickledLibrary) -> tuple[Job, EncodedJob]:
        try:
            resolved = self._library(pickled).resolve(job)
        except MotionError as error:
            return job, replace(encoded, refusal=shortened(error))
        if resolved != job:
            encoded = replace(encoded, text=msgspec.json.encode(resolved), as_received=encoded.text)
        return resolved, replace(encoded, resolved=True)

    def _library(self, pickled: PickledLibrary) -> Library:
        if pickled.content is None:
            return self._planner.library
        if pickled.version != self._version:
            self._version, self._reloaded = pickled.version, pickle.loads(pickled.content.data)
        return self._reloaded


def _for_handover(plan: Plan) -> Plan:
    """Without what only planning needs, and with its events in columns."""
    for trajectory in (plan.prepared.trajectory, plan.ramp_limits.trajectory):
        trajectory.events = cast(tuple[Event, ...], EventTable.of(trajectory.events))
    notes = plan.notes
    if len(notes) > MAX_NOTES:
        notes = [*notes[: MAX_NOTES - 1], f"and {len(notes) - MAX_NOTES + 1} more notes, which `motiond plan` lists"]
    return dataclasses.replace(plan, trajectory=plan.prepared.trajectory, notes=notes, times=(), loads=None)
