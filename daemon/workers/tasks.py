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

from motiond.daemon.cell.calibration import Calibrate, Calibration, with_calibration
from motiond.daemon.cell.cell_file import parse_cell_file, read_cell_text
from motiond.daemon.cell.doubts import doubts
from motiond.daemon.cell.loading import Cell
from motiond.daemon.cell.reloading import plan_alike, reloaded_cell, with_file
from motiond.daemon.cell.teaching import Position, Teach, with_point
from motiond.daemon.graphics.cell_drawing import draw_cell
from motiond.daemon.jobs.catalog import Catalog
from motiond.daemon.jobs.held_jog import HeldJog, farthest
from motiond.daemon.jobs.job import Job, decode_job
from motiond.daemon.jobs.joining import Handover
from motiond.daemon.jobs.library import Library, load_library, program_refusal
from motiond.daemon.jobs.listing import cell_view
from motiond.daemon.jobs.planning import JobPlanner, Plan
from motiond.daemon.jobs.preview import preview_of_plan, preview_of_refusal
from motiond.daemon.jobs.program_check import check_program
from motiond.daemon.jobs.recovery.planner import plan_any
from motiond.daemon.jobs.recovery.stopped import Stopped
from motiond.daemon.status.demand import demand_view
from motiond.daemon.status.outcomes import Problem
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
    version: int = 0  # of the library that it was resolved with
    held_jog: HeldJog | None = None  # if planning is to find how far it can go
    inputs_on: int = 0  # as bits, when that jog was ordered
    unchecked: bool = False  # its program is to be checked before it is planned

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


class Reloaded(NamedTuple):
    pickled: PickledLibrary
    catalog: Catalog
    file: NDArray[np.uint8] | None  # the pickled `CellFile`, unless it is as it was
    plans_alike: bool  # its tools and zones are as they were
    warnings: list[str]  # the new ones


class Edit(NamedTuple):
    """The cell file's text."""

    before: str
    after: str


class _Version(NamedTuple):
    number: int
    cell: Cell
    library: Library
    planner: JobPlanner  # its own cell plans alike, and its own library is not used


class Tasks:
    """Each method runs in a worker, as `workers.call(Tasks.method, ...)`. Each call says which library is in force."""

    def __init__(self, cell: Cell, library: Library) -> None:
        self._started = self._latest = _Version(0, cell, library, JobPlanner(cell, library))
        warm_up(cell, self._started.planner)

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
        if encoded.held_jog:
            return self._plan_held_jog(encoded, encoded.held_jog, start, carried, pickled)
        job, resolved = self._resolved_now(encoded, pickled)
        if resolved and resolved.refusal:
            return PlanningResult(resolved.refusal, None)
        planner, began = self._version(pickled).planner, time.perf_counter()
        try:
            plan = plan_any(planner, job, start, carried, handover, encoded.stopped)
        except MotionError as error:
            return PlanningResult(shortened(error), time.perf_counter() - began, resolved)
        seconds = time.perf_counter() - began
        return PlanningResult(_for_handover(plan), seconds, resolved)

    def dry_run(self, encoded: EncodedJob, start: JointState, carried: Carried, pickled: PickledLibrary) -> DryRunView:
        plan, seconds, _ = self.plan(encoded, start, carried, pickled)
        if isinstance(plan, MotionError):
            raise plan
        cell = self._version(pickled).planner.cell
        robot, path = cell.robot, plan.prepared.trajectory
        first, last = joints_to_user(robot, [start.position, path.end]).tolist()
        pose, tolerance = pose_to_user(robot.fk(path.end)).tolist(), plan.path_tolerance * MM_PER_M
        number, turn = plan.turn or (None, None)
        demand = demand_view(plan.demand, robot.dynamics, cell.loads.torque_limits)
        return DryRunView(path.duration, seconds or 0.0, first, last, pose, plan.notes, tolerance, turn, number, demand)

    def preview(
        self,
        encoded: EncodedJob,
        start: JointState,
        carried: Carried,
        pickled: PickledLibrary,
        refusal: MotionError | None,
    ) -> bytes:
        """`refusal` is one that is known beforehand, and stands even if the job can be planned from here."""
        planner, stopped = self._version(pickled).planner, encoded.stopped
        job, resolved = self._resolved_now(encoded, pickled)
        if unresolved := (resolved or encoded).refusal:
            return msgspec.json.encode(preview_of_refusal(planner.cell, [], refusal or unresolved))
        try:
            plan = _for_handover(plan_any(planner, job, start, carried, None, stopped))
        except MotionError as error:
            return msgspec.json.encode(preview_of_refusal(planner.cell, job.moves, error))
        if refusal:
            return msgspec.json.encode(preview_of_refusal(planner.cell, [], refusal))
        moves = stopped.origin.decoded().moves if stopped else job.moves
        return msgspec.json.encode(preview_of_plan(planner.cell, moves, plan))

    def reload(self, number: int, present: PickledLibrary, text: str | None) -> Reloaded:
        """The cell file on the disk, or else one with that text."""
        old, started = self._version(present).cell, self._started.cell
        assert started.path
        cell = reloaded_cell(started, parse_cell_file(text or read_cell_text(started.path), started.path))
        self._latest = self._made(number, cell, library := load_library(cell))
        if not (alike := plan_alike(old, cell)):
            warm_up(cell, self._latest.planner)  # no job is to wait for a kernel that only a new zone or tool needs
        warnings = sorted(set(doubts(cell)) - set(doubts(old)))[:MAX_NOTES]
        file = None if cell.file == old.file and alike else _pickled(cell.file)
        return Reloaded(PickledLibrary(number, _pickled(library)), Catalog.of(library), file, alike, warnings)

    def teach(self, order: Teach, position: Position) -> Edit:
        path = self._started.cell.path
        assert path
        return Edit(text := read_cell_text(path), with_point(text, path, order, position)[0])

    def calibrate(self, order: Calibrate) -> tuple[Edit, Calibration]:
        cell = self._started.cell
        assert cell.path
        edited, calibration = with_calibration(text := read_cell_text(cell.path), cell, order)
        return Edit(text, edited), calibration

    def check(self, programs: list[int], pickled: PickledLibrary) -> dict[int, MotionError]:
        """Return those that fail, and why."""
        _, _, library, planner = self._version(pickled)
        errors = {}
        for number in programs:
            try:
                check_program(planner.cell, planner, library, number)
            except MotionError as error:
                errors[number] = shortened(error)
        return errors

    def scene(self, pickled: PickledLibrary) -> bytes:
        return msgspec.json.encode(draw_cell(self._version(pickled).cell))

    def listing(self, pickled: PickledLibrary, revision: str, refused: dict[int, Problem]) -> bytes:
        _, cell, library, _ = self._version(pickled)
        return msgspec.json.encode(cell_view(cell, library, revision, refused))

    def _plan_held_jog(
        self, encoded: EncodedJob, jog: HeldJog, start: JointState, carried: Carried, pickled: PickledLibrary
    ) -> PlanningResult:
        """The job that is logged has the distance that was found, so it replays like any other."""
        _, cell, library, planner = self._version(pickled)
        joints, began = start.position.tolist(), time.perf_counter()

        def plan_for(distance: float) -> Plan:
            return planner.plan(library.resolve(jog.job(distance, joints)), start, carried)

        try:
            distance, plan = farthest(jog, cell.robot, encoded.inputs_on, plan_for)
        except MotionError as error:
            return PlanningResult(shortened(error), time.perf_counter() - began)
        job = jog.job(distance, joints)
        found = self._resolve(job, replace(encoded, text=msgspec.json.encode(job), as_received=None), pickled)[1]
        return PlanningResult(_for_handover(plan), time.perf_counter() - began, found)

    def _resolved_now(self, encoded: EncodedJob, pickled: PickledLibrary) -> tuple[Job, EncodedJob | None]:
        """Also its new encoding, if it has one. A job that was read just before a reload is resolved again."""
        if encoded.unchecked and (number := encoded.program):
            encoded = replace(encoded, unchecked=False)
            if error := self.check([number], pickled).get(number):
                return Job(), replace(encoded, refusal=program_refusal(number, error))
        if encoded.resolved and encoded.version == pickled.version:
            return msgspec.json.decode(encoded.text, type=Job), None
        unresolved = replace(encoded, text=encoded.as_received or encoded.text, as_received=None)
        job, resolved = self._resolve(msgspec.json.decode(unresolved.text, type=Job), unresolved, pickled)
        return job, resolved if resolved.refusal or resolved.text != encoded.text else None

    def _resolve(self, job: Job, encoded: EncodedJob, pickled: PickledLibrary) -> tuple[Job, EncodedJob]:
        try:
            resolved = self._version(pickled).library.resolve(job)
        except MotionError as error:
            return job, replace(encoded, refusal=shortened(error))
        if resolved != job:
            encoded = replace(encoded, text=msgspec.json.encode(resolved), as_received=encoded.text)
        return resolved, replace(encoded, resolved=True, version=pickled.version)

    def _version(self, pickled: PickledLibrary) -> _Version:
        if pickled.content is None:
            return self._started
        if pickled.version != self._latest.number:
            library = pickle.loads(pickled.content.data)
            self._latest = self._made(pickled.version, with_file(self._started.cell, library.file), library)
        return self._latest

    def _made(self, number: int, cell: Cell, library: Library) -> _Version:
        """A planner is kept where it can be, since it holds solvers and collision tables that take time to make."""
        planners = (each.planner for each in (self._started, self._latest) if plan_alike(each.cell, cell))
        return _Version(number, cell, library, next(planners, None) or JobPlanner(cell, library))


def _pickled(content: object) -> NDArray[np.uint8]:
    return np.frombuffer(pickle.dumps(content), np.uint8)


def _for_handover(plan: Plan) -> Plan:
    """Without what only planning needs, and with its events in columns."""
    for trajectory in (plan.prepared.trajectory, plan.ramp_limits.trajectory):
        trajectory.events = cast(tuple[Event, ...], EventTable.of(trajectory.events))
    notes = plan.notes
    if len(notes) > MAX_NOTES:
        notes = [*notes[: MAX_NOTES - 1], f"and {len(notes) - MAX_NOTES + 1} more notes, which `motiond plan` lists"]
    return dataclasses.replace(plan, trajectory=plan.prepared.trajectory, notes=notes, times=(), loads=None)
