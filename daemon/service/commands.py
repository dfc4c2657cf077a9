"""The one command interface, which Modbus, HTTP, the page and, through HTTP, the command line all call.

Arguments and results are in users' units: mm, degrees and seconds. A command that is refused raises a `MotionError`.
A job that is well formed but cannot run is no refused command: it is recorded, with the outcome `refused`.
"""

import asyncio
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

import msgspec

from motiond.daemon.cell.calibration import Calibrate, Calibration
from motiond.daemon.cell.loading import Cell
from motiond.daemon.cell.signal_tables import names_of
from motiond.daemon.cell.teaching import WATCH_TIME, Teach, position_at_rest
from motiond.daemon.jobs.carrying import with_carry
from motiond.daemon.jobs.catalog import Catalog
from motiond.daemon.jobs.job import decode_job
from motiond.daemon.service.cell_changes import CellChanges
from motiond.daemon.service.controls import Controls
from motiond.daemon.service.hold_to_run import HoldToRun
from motiond.daemon.service.job_handle import JobHandle
from motiond.daemon.service.job_queue import Gap
from motiond.daemon.service.machine import Machine, StopKind, still_starting
from motiond.daemon.service.planning_client import SMALL_BODY, PlanningClient
from motiond.daemon.service.plc_order import PlcOrder
from motiond.daemon.service.recorder import Recorder
from motiond.daemon.service.storage.hold_file import HoldFile
from motiond.daemon.service.transitions import MachineState
from motiond.daemon.service.unheard_refusals import UnheardRefusals
from motiond.daemon.status.commissioning import Taught
from motiond.daemon.status.events import EventsView, Kind
from motiond.daemon.status.outcomes import Outcome, Problem
from motiond.daemon.status.views import DryRunView, JobView, LibraryView, StatusView
from motiond.daemon.streamer.link import StreamerLink
from motiond.daemon.streamer.messages import PoseFix
from motiond.daemon.workers.tasks import EncodedJob
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.shapes import NOTHING, in_order
from motiond.models.trajectory import JointState, Trajectory
from motiond.models.units import MM_PER_M, joint_unit, joints_from_user, joints_to_user, pose_to_user

MAX_DRY_RUNS = 4
START_PRIORITY = 0.008  # s for which polls wait while a new job is planned and stored


class Submission(NamedTuple):
    job: JobView
    is_new: bool  # or else its id was known, and this is the first record


class Signals(NamedTuple):
    """What a PLC is shown besides the status."""

    ticks: int  # of the streamer, since the start
    outputs: int  # as bits
    controls: Controls
    fault: Problem | None  # the latched one
    fault_count: int
    awaited: int  # the inputs that the robot waits for, as bits


class _Position(NamedTuple):
    measured: list[float] | None = None  # rad, m
    joints: list[float] | None = None
    pose: list[float] | None = None


class Commands:
    """A `client` is the address of an HTTP client, and a `master` that of a PLC; both go into the records."""

    def __init__(
        self,
        machine: Machine,
        planner: PlanningClient,
        recorder: Recorder,
        link: StreamerLink,
        hold: HoldFile,
    ) -> None:
        cell = machine.cell
        self.hold_to_run, self._changes = HoldToRun(machine, recorder), CellChanges(machine, planner, recorder)
        self._machine, self._planner, self._recorder, self._link, self._hold = machine, planner, recorder, link, hold
        self._capabilities = cell.driver.capabilities()
        self._joint_units = [joint_unit(cell.robot, joint) for joint in range(cell.robot.dof)]
        self._position = _Position()
        self._speed_shown = -1, 0.0  # a tick, and the tool's speed at it
        self._dry_runs = 0
        self._plc_dry_runs: set[asyncio.Task[None]] = set()
        self._polls_wait_until = 0.0
        self._held_at = -math.inf
        self._unheard = UnheardRefusals()

    @property
    def cell(self) -> Cell:
        """The one in force, which a reload replaces."""
        return self._machine.cell

    # Jobs

    async def read_job(self, body: bytes) -> EncodedJob:
        """Parse a job's JSON and resolve its names, in a worker. Call `turn_away` if it raises."""
        if self._machine.loaded:
            return await self._planner.read(body)
        if len(body) > SMALL_BODY:  # there is no worker yet to read it
            raise still_starting()
        return msgspec.structs.replace(EncodedJob.of(decode_job(body)), refusal=still_starting())

    async def submit(
        self, job: EncodedJob, client: str, received: float, heard: float = math.inf, by_page: bool = False
    ) -> Submission:
        """Take a client's job, and return once its id is on the disk. The same id never runs twice.

        Args:
            received: when its request began, by `time.monotonic`. A stop since then aborts it.
            heard: when its client last heard the daemon. So does a stop since then.
            by_page: the live page shows every refusal, where another client has to read its job's record.

        Raises:
            MotionError: ID_CONFLICT if the id belongs to another job, and BUSY if the queue is full.
        """
        handle = JobHandle.from_client(job, client, received, heard)
        if job.id and (known := await self._recorder.find(job.id)):
            if known.digest != handle.digest:
                self.turn_away(client, conflict := f"id {job.id!r} was used for another job")
                raise MotionError(ErrorCode.ID_CONFLICT, conflict)
            if known.view.outcome not in (None, Outcome.DONE):
                self.turn_away(client, f"id {job.id!r} had already ended as {known.view.outcome}")
            return Submission(known.view, is_new=False)
        if overflow := self._machine.queue.overflow():
            self.turn_away(client, "the queue was full", job.retry_key)
            raise overflow
        if not by_page:
            handle.dropped_by = self._unheard.cause_to_drop(client, handle)
        self._submit(handle)
        assert handle.stored is not None
        await asyncio.wait([handle.stored])  # if that fails, the state machine refuses the job
        if not by_page:
            self._unheard.note_answer(client, handle)
        return Submission(handle.view, is_new=True)

    def begin_afresh(self, client: str) -> None:
        """It has heard of a failure, or has ordered a stop or a reset. So its next job counts on no refused one."""
        self._unheard.clear(client)

    def submit_from_plc(self, order: PlcOrder) -> JobView:
        """Take a PLC's job or dry run, or record why its request was none. The record gets its outcome at the end."""
        handle = JobHandle.from_plc(order)
        if order.dry_run:
            self._recorder.dry_run_received(handle)
            self._plc_dry_runs.add(task := asyncio.create_task(self._dry_run_for_plc(handle)))
            task.add_done_callback(self._plc_dry_runs.discard)
        else:
            self._submit(handle)
        return handle.view

    async def _dry_run_for_plc(self, handle: JobHandle) -> None:
        try:
            self._recorder.dry_run_ended(handle, await self.dry_run(handle.job))
        except MotionError as refusal:
            self._recorder.dry_run_ended(handle, refusal)

    def turn_away(self, client: str, cause: str, retry: str | None = None) -> None:
        """A job was lost with no record. Its client may not look at the answer before it posts the next."""
        self._recorder.event(Kind.TURNED_AWAY, f"A job from {client} was turned away: {cause}", source=f"http {client}")
        self.end_sequence(client, cause, retry)
        if retry is None:
            self.begin_afresh(client)

    def number_turned_away(self, master: str, number: int, cause: str) -> None:
        text = f"Sequence number {number} from {master} was turned away: {cause}"
        self._recorder.event(Kind.TURNED_AWAY, text, source=master)

    def end_sequence(self, client: str, cause: str, retry: str | None = None) -> None:
        """No job may follow in the place of one that was turned away."""
        message = f"a job from {client} that was to run before it was turned away: {cause}"
        self._machine.note_gap(Gap(MotionError(ErrorCode.ABORTED, message), retry))

    async def dry_run(self, job: EncodedJob) -> DryRunView:
        """Plan and verify a job from the present position, but neither run nor record it."""
        with self._trying(job) as (job, start):
            if refusal := self._machine.flaw_of(job):
                raise refusal.with_traceback(None)  # a refused program's error is raised again and again
            return await self._planner.dry_run(job, start, self._machine.parts.now)

    async def preview(self, job: EncodedJob) -> bytes:
        """A dry run's motion or refusal, as the JSON of a `Preview`. A refused program is planned, to show why."""
        with self._trying(job) as (job, start):
            refusal = self._machine.flaw_of(job)
            return await self._planner.preview(job, start, self._machine.parts.now, refusal)

    @contextmanager
    def _trying(self, job: EncodedJob) -> Iterator[tuple[EncodedJob, JointState]]:
        self._require_loaded()
        if self._dry_runs >= MAX_DRY_RUNS:
            raise MotionError(ErrorCode.BUSY, f"{MAX_DRY_RUNS} dry runs are being planned already")
        start = JointState.at_rest(self._machine.robot.start_position())
        self._dry_runs += 1
        try:
            yield self._machine.recovery.bound(job, is_busy=self.has_open_job), start
        finally:
            self._dry_runs -= 1

    async def job(self, job_id: str, wait: float = 0.0) -> JobView | None:
        """A job's record, after up to `wait` seconds for its end. None if no job has that id."""
        handle = await self._recorder.find(job_id)
        if handle and wait:
            with suppress(TimeoutError):
                await asyncio.wait_for(handle.ended.wait(), wait)
        return handle.view if handle else None

    async def recent_jobs(self, count: int) -> list[JobView]:
        """Newest first."""
        return await self._recorder.recent(count)

    @property
    def has_open_job(self) -> bool:
        return bool(self._machine.queue)

    @property
    def queue_overflow(self) -> MotionError | None:
        return self._machine.queue.overflow()

    @property
    def stored_plc_jobs(self) -> list[JobView]:
        """The last that a PLC had sent when the daemon started, newest first."""
        return self._recorder.stored_plc_jobs

    def _submit(self, handle: JobHandle) -> None:
        if not self.has_open_job:
            self._polls_wait_until = time.monotonic() + START_PRIORITY
        self._machine.submit(handle)

    # Hold, abort and reset

    async def hold(self, client: str) -> None:
        """Ramp to rest on the path. The hold lasts until a resume, over a restart too."""
        self._held_at = time.monotonic()
        await self._set_client_hold(client, True)

    async def resume(self, client: str, heard: float = math.inf) -> None:
        """Release the clients' hold, unless the PLC holds too, or a hold has come since the client `heard` of us."""
        if heard < self._held_at:
            raise MotionError(ErrorCode.STALE_REQUEST, "a hold has overtaken this resume, so the robot stays held")
        controls = self._machine.controls
        if replace(controls, client_hold=False).held_by:
            raise MotionError(ErrorCode.HELD_BY_PLC, f"the robot stays held by: {', '.join(controls.held_by)}")
        await self._set_client_hold(client, False)

    async def abort(self, client: str) -> None:
        """Ramp to rest on the path, end the job and empty the queue. Ending a job releases the clients' hold."""
        cause = MotionError(ErrorCode.ABORTED, f"aborted over HTTP from {client}")
        self._machine.stop(StopKind.CLIENT_ABORT, cause, f"http {client}")
        self.begin_afresh(client)
        await self._hold.save(self._machine.controls.client_hold)

    async def reset(self, source: str | None = None) -> MotionError | None:
        """Reset the driver and clear the latched fault. Return its cause if that still stands."""
        return await self._machine.reset(source)

    def reset_at_once(self, source: str) -> None:
        """The part of `reset` that needs no wait: clear a fault whose cause has gone already."""
        self._machine.try_reset(source)

    def set_plc_controls(self, master: str, *, enable: bool, abort: bool, hold: bool, override: int) -> None:
        """From the first call on, these govern every job. The override is 0 to 100 %."""
        controls = replace(
            self._machine.controls, plc_governs=True, enable=enable, abort=abort, plc_hold=hold, override=override
        )
        self._machine.set_controls(controls, master)

    def plc_heartbeat(self, master: str) -> None:
        self._machine.on_plc_heartbeat(master)

    async def _set_client_hold(self, client: str, held: bool) -> None:
        self._machine.set_controls(replace(self._machine.controls, client_hold=held), f"http {client}")
        await self._hold.save(held)

    # Inputs

    def set_inputs(self, client: str, levels: Mapping[str, bool]) -> None:
        """Take all of them, or none. Raises IN_USE for one that a PLC is reporting."""
        self._machine.signals.post(client, levels)

    def plc_report(self, master: str, inputs: int | None, beat: bool) -> None:
        """A write of the PLC: with its inputs as bits, unless those are None, and with a new heartbeat if `beat`."""
        self._machine.signals.hear_plc(master, inputs, beat)

    def plc_read_outputs(self) -> None:
        self._machine.signals.note_outputs_read()

    # Parts

    def declare_carried(self, client: str, tool: str | None, part: str | None) -> None:
        """An operator says that this tool holds this part, or none. With neither, no tool holds any."""
        parts = self._machine.parts
        self.cell.file.require_known(tool, part)
        if self.has_open_job:
            raise MotionError(ErrorCode.BUSY, "a job is open, and was checked with the parts as they are; let it end")
        text = f"Declared by http {client}: {tool or 'the robot'} holds {part or 'nothing'}"
        self._recorder.event("declared", text, source=f"http {client}")
        parts.declare(NOTHING if tool is None and part is None else with_carry(parts.now, tool, part or False))

    # The cell

    async def reload(self) -> LibraryView:
        """Take the cell file and the programs as they now stand on the disk: all of them, or none."""
        self._require_loaded()
        return await self._changes.reload()

    async def teach(self, order: Teach, client: str) -> Taught:
        """Store where the robot stands in the cell file, and reload that."""
        self._require_loaded()
        self.cell.file.require_allowed("teaching")
        first = msgspec.structs.asdict(self.status())
        await asyncio.sleep(WATCH_TIME)
        return await self._changes.teach(order, position_at_rest(first, msgspec.structs.asdict(self.status())), client)

    async def calibrate(self, order: Calibrate, client: str) -> Calibration:
        """Fit a tool or a frame to taught points and, unless it is a dry run, store it as `teach` does."""
        self._require_loaded()
        return await self._changes.calibrate(order, client)

    async def listing(self) -> bytes:
        """The JSON of a `CellView`."""
        self._require_loaded()
        return await self._planner.listing(self.describe)

    def fix_pose(self, x: float, y: float, yaw: float, age: float) -> None:
        """Correct a tracked base's odometry with an outside measurement that was taken `age` seconds ago."""
        robot = self.cell.robot
        if not self._capabilities.takes_pose_fix:
            raise MotionError(ErrorCode.UNSUPPORTED, f"the {self.cell.driver.kind} driver takes no pose fix")
        x, y, yaw = joints_from_user(robot, [x, y, yaw, *[0.0] * (robot.dof - 3)])[:3].tolist()
        self._link.send(PoseFix(time.monotonic() - age, (x, y, yaw)))

    @property
    def catalog(self) -> Catalog:
        """The tools, frames and programs that a job can name."""
        return self._planner.library.catalog

    async def scene(self) -> bytes:
        """What of the cell stands still, as JSON to draw from."""
        self._require_loaded()
        return await self._planner.scene()

    @property
    def running_motion(self) -> tuple[int, Trajectory] | None:
        """What the streamer has, and a number that tells it from every other of this daemon."""
        return self._machine.running_motion

    def _require_loaded(self) -> None:
        if not self._machine.loaded:
            raise still_starting()

    # Status

    def status(self) -> StatusView:
        """Joints and pose come from one sample."""
        machine, cell, sample = self._machine, self.cell, self._machine.robot.sample
        position, error = self._measured_position(), machine.fault or machine.start_blocker()
        age = time.monotonic() - (sample.measured_at if sample else 0.0)
        jobs, outputs = [handle.view.id for handle in machine.queue], machine.output_word
        return StatusView(
            state=machine.state.public,
            joints=position.joints,
            pose=position.pose,
            stale=position.joints is None or age > cell.driver.feedback_timeout,
            joint_names=cell.robot.joint_names,
            joint_units=self._joint_units,
            robot=cell.robot.name,
            driver=cell.driver.kind,
            capabilities=self._capabilities,
            error=self.describe(error) if error else None,
            job=jobs[0] if jobs else None,
            last_job=self._recorder.last_ended,
            progress=int(100 * machine.progress),
            queued=jobs[1:],
            held_by=machine.controls.held_by,
            override=machine.controls.override,
            outputs={name: bool(outputs >> output.bit & 1) for name, output in cell.file.outputs.items()},
            lost_log_records=self._recorder.lost_log_records,
            refused_programs=self._planner.library.reasons,
            unchecked_programs=len(self._planner.library.unchecked),
            refused_frames=self.catalog.refused_frames,
            inputs=machine.signals.states(),
            move=machine.move_number or None,
            waiting_for=names_of(machine.signals.awaited, cell.file.inputs),
            carried=in_order(machine.parts.now),
            recovery=machine.recovery.view(),
            tool_speed=self._tool_speed(),
            manual=machine.manual_job is not None,
            cell_revision=self._planner.revision,
        )

    def signals(self) -> Signals:
        machine = self._machine
        fault = self.describe(machine.fault) if machine.fault else None
        awaited = machine.signals.awaited
        return Signals(machine.robot.ticks, machine.output_word, machine.controls, fault, machine.fault_count, awaited)

    async def events(self, after: str, limit: int, routine: bool) -> EventsView:
        """The latest of the history, from memory."""
        read_earlier = self._planner.earlier_events if self._machine.loaded else None
        return await self._recorder.history.latest(after, limit, routine, read_earlier)

    def metrics(self) -> bytes:
        """In Prometheus' text format."""
        return self._recorder.metrics.render(self.status())

    def describe(self, error: MotionError) -> Problem:
        """An error as clients are told it."""
        return self._recorder.describe(error)

    async def yield_to_job_start(self) -> None:
        """Await this before answering a poll, so that busy pollers do not slow the start of a job."""
        remaining = self._polls_wait_until - time.monotonic()
        if self._machine.state is MachineState.PLANNING and remaining > 0:
            await asyncio.sleep(remaining)

    def _tool_speed(self) -> float:
        """[mm/s], worked out once for each tick, since polls may come far more often."""
        if not self.has_open_job:
            return 0.0
        if (ticks := self._machine.robot.ticks) != self._speed_shown[0]:
            self._speed_shown = ticks, round(self._machine.tool_speed * MM_PER_M, 3)
        return self._speed_shown[1]

    def _measured_position(self) -> _Position:
        """Converted once for each new measurement, and only when the kernels are loaded."""
        robot, measured = self.cell.robot, self._machine.robot.joints
        if measured is not None and measured != self._position.measured and self._machine.loaded:
            joints = (joints_to_user(robot, measured) + 0.0).tolist()
            self._position = _Position(measured, joints, pose_to_user(robot.fk(measured)).tolist())
        return self._position
