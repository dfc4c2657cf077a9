"""One log's records sorted into jobs, and their ticks into batches of bounded size."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, reduce
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple, cast

from motiond.daemon.cell.loading import Cell
from motiond.daemon.replay.reading.outline import Outline
from motiond.daemon.replay.reading.ticks import Ticks
from motiond.daemon.runlog.header import logged_cell
from motiond.daemon.runlog.plans import sha256_of, stored_motion
from motiond.daemon.runlog.reader import LogReader
from motiond.daemon.runlog.records import (
    CellRecord,
    Entry,
    EventRecord,
    JobRecord,
    OutcomeRecord,
    PlanDigest,
    PlanPart,
    SpliceRecord,
    TickRecord,
)
from motiond.daemon.status.outcomes import Outcome
from motiond.models.robot.model import Robot
from motiond.models.splice import SplicedTrajectory
from motiond.models.trajectory import TICK, Trajectory

BATCH = 12_000  # ticks; a job may be held for days, and is logged all the while
CROSSING_ORDERS = 200  # of a job, that may still act on the one that takes over
KEPT_ORDERS = 100_000  # more than the PLC can give in a batch
LEAST_LEAD_IN = 10  # setpoints


class RateOrder(NamedTuple):
    """A hold, resume or override."""

    time: float
    rate: float  # the share of planned speed; 0 for a hold

    @classmethod
    def of(cls, event: EventRecord) -> "RateOrder":
        if event.rate is not None:
            return cls(event.time, event.rate)
        override = re.search(r"override (\d{1,3}) %$", event.message)  # formats 1 and 2 have it only in words
        return cls(event.time, int(override[1]) / 100 if override else 0.0)


class Predecessor(NamedTuple):
    """What is kept of a job that ran, in case the next one takes over from it."""

    id: str
    handed_over: SpliceRecord | None
    motion: SplicedTrajectory | None
    setpoints: Ticks | None  # its last ones, which the robot may still trail
    orders: list[RateOrder]  # its last ones
    only_outlined: bool = False  # `motion` is None, since the log has only a digest of it


@dataclass(eq=False)
class LoggedJob:
    """All but the first four fields fill as the log is read.

    Attributes:
        move_ends: the number of each move, and when the setpoints came to its end.
        orders: those given while it ran, oldest first.
        outline: in place of a plan that was too large to log.
        predecessor: for a job that took over in motion, the job that ran before it, if the logs have that one.
        lead_in: the predecessor's last setpoints, with `s` in this job's trajectory time.
        blended_into: as the next job logs it. This one's outcome comes later, among that job's ticks.
        began_earlier: these logs only report that a crash cut it off, so they lack nothing of it.
    """

    path: Path
    header: CellRecord
    cell: Cell
    record: JobRecord
    outcome: OutcomeRecord | None = None
    move_ends: list[tuple[str, float]] = field(default_factory=list)
    orders: deque[RateOrder] = field(default_factory=lambda: deque(maxlen=KEPT_ORDERS))
    parts: list[PlanPart] = field(default_factory=list)
    outline: Outline | None = None
    predecessor: Predecessor | None = None
    lead_in: Ticks | None = None
    blended_into: SpliceRecord | None = None
    began_earlier: bool = False

    @cached_property
    def motion(self) -> SplicedTrajectory | None:
        """What the setpoints lie on: the logged plan and, before time 0, the approach to its splice.

        None if the job never ran or the log has lost its plan, and for an outline until it is filled in.
        """
        plan, parts, self.parts = self.record.plan, self.parts, []
        return stored_motion(plan, parts) if plan and not plan.by_digest else None

    def fill_in(self, trajectory: Trajectory) -> None:
        """Take it for the logged plan, if it is to the last bit the one that the outline stands for."""
        if self.outline and sha256_of(trajectory) == self.outline.sha256:
            self.motion = SplicedTrajectory(trajectory, self.outline.approach)

    @property
    def duration(self) -> float | None:
        """Of the logged plan. None if the job never ran, or the log has lost its plan."""
        known = self.motion or self.outline
        return known.duration if known else None

    @property
    def trajectory(self) -> Trajectory | None:
        """The logged plan, as it was delivered to the streamer."""
        return self.motion.trajectory if self.motion else None

    @property
    def took_over(self) -> SpliceRecord | None:
        return self.record.plan.took_over if self.record.plan else None

    @property
    def handed_over(self) -> SpliceRecord | None:
        return self.blended_into or (self.outcome.handed_over if self.outcome else None)

    @property
    def ran_to_its_end(self) -> bool:
        """By its own setpoints, and not by those of a job that blends on from it."""
        handed_over = self.handed_over
        return bool(self.outcome and self.outcome.outcome is Outcome.DONE and not (handed_over and handed_over.blends))

    @property
    def robot(self) -> Robot:
        """With the job's last tool at its tip."""
        job = self.record.job if self.record.plan else None
        if self.record.plan and (stopped := self.record.plan.stopped):
            with suppress(ValueError):
                job = stopped.origin.decoded()
        tools = [move.tool or job.tool for move in job.moves] if job else []
        return self.cell.tip(next((tool for tool in reversed(tools) if tool in self.cell.file.tools), None))

    @property
    def received(self) -> datetime:
        return self.wall_time(self.record.time)

    def wall_time(self, monotonic: float) -> datetime:
        return datetime.fromtimestamp(monotonic + self.header.clock_offset, UTC)


class JobReader:
    """Iterating gives (job, ticks) for each batch of a job's ticks, and (job, None) at its end.

    Attributes:
        orphans: how many records belong to a job whose own record is not in the file.
        last_ran: the latest job that ran. A splice may straddle two files, so the next file's reader is given it.
        passing: the jobs that are still open at the file's end, since they blend into another. Likewise.
    """

    def __init__(
        self,
        log: LogReader,
        last_ran: Predecessor | None = None,
        passing: Sequence[LoggedJob] = (),
        on_record: Callable[[Entry], list[LoggedJob]] = lambda record: [],
    ) -> None:
        """`on_record` is shown all but the ticks, and returns any jobs that end there without a record of their own."""
        self.log, self.cell, self._on_record = log, logged_cell(log.header), on_record
        self.orphans = 0
        self.last_ran = self._from_other_file = last_ran
        self._open = {job.record.id: job for job in passing}
        self._running: LoggedJob | None = None
        self._pending: list[TickRecord] = []
        self._recent: list[Ticks] = []  # the running job's last two batches, or its lead-in and first batch

    def __iter__(self) -> Iterator[tuple[LoggedJob, Ticks | None]]:
        for kind, records in groupby(self.log, type):
            if kind is TickRecord and self._running:  # nearly all are, and `match` is slow
                yield from self._take_ticks(self._running, cast(Iterator[TickRecord], records))
            else:
                yield from self._take_others(records)
        for job in [job for job in self._open.values() if not job.blended_into]:
            yield from self._end(job)

    @property
    def passing(self) -> list[LoggedJob]:
        return list(self._open.values())

    def _take_ticks(self, job: LoggedJob, ticks: Iterator[TickRecord]) -> Iterator[tuple[LoggedJob, Ticks]]:
        while True:
            self._pending += islice(ticks, BATCH - len(self._pending))
            if len(self._pending) < BATCH:
                return
            yield job, self._batch()

    def _take_others(self, records: Iterator[Entry]) -> Iterator[tuple[LoggedJob, Ticks | None]]:
        for record in records:
            yield from ((job, None) for job in self._on_record(record))
            match record:
                case EventRecord() if self._running and (record.rate is not None or record.kind == "controls"):
                    self._running.orders.append(RateOrder.of(record))
                case EventRecord(kind="move") if self._running:
                    self._running.move_ends.append((record.message, record.time))
                case PlanPart() if self._running:
                    self._running.parts.append(record)
                case PlanDigest() if self._running and self._running.record.plan:
                    self._running.outline = Outline.of(self._running.record.plan, record)
                case JobRecord():
                    if self._running and record.plan:
                        yield from self._hand_over(self._running, record)
                    elif record.plan and not record.plan.took_over:  # the daemon has died on any that are left
                        for job in [job for job in self.passing if job.blended_into]:
                            yield from self._end(job)
                    self._begin(record)
                case OutcomeRecord() if record.id in self._open:
                    self._open[record.id].outcome = record
                    yield from self._end(self._open[record.id])
                case OutcomeRecord() if record.handed_over and record.handed_over.blends:
                    pass  # its job is in the file before, which was not given
                case TickRecord() | OutcomeRecord():
                    self.orphans += 1

    def _begin(self, record: JobRecord) -> None:
        job = self._open[record.id] = LoggedJob(self.log.path, self.log.header, self.cell, record)
        if not 0 <= record.time + job.header.clock_offset < 2**36:
            raise self.log.invalid(f"job {record.id} has no possible time")
        if plan := record.plan:
            states = (plan.start_velocity, plan.start_acceleration)
            vectors = [plan.start, plan.end, *(state for state in states if state is not None)]
            if set(map(len, vectors)) != {self.cell.robot.dof}:
                raise self.log.invalid(f"the plan of job {record.id} is not for {self.cell.robot.dof} joints")
            if plan.took_over:
                self._link(job, plan.took_over)
            self._running, self._recent = job, [job.lead_in] if job.lead_in else []

    def _link(self, job: LoggedJob, splice: SpliceRecord) -> None:
        before = self.last_ran
        if before is None or (before is self._from_other_file and before.id != splice.job):
            return  # the file in between was not given
        job.predecessor = before
        job.orders += before.orders  # one that crossed the splice acts on this job
        if before.setpoints:
            job.lead_in = before.setpoints._replace(s=before.setpoints.s - splice.at)

    def _hand_over(self, job: LoggedJob, following: JobRecord) -> Iterator[tuple[LoggedJob, Ticks | None]]:
        splice = following.plan.took_over if following.plan else None
        if splice and splice.blends and splice.job == job.record.id:
            job.blended_into = SpliceRecord(following.id, splice.at, blends=True)
            yield from self._end_ticks(job)
        else:
            yield from self._end(job)

    def _end_ticks(self, job: LoggedJob) -> Iterator[tuple[LoggedJob, Ticks]]:
        if self._pending:
            yield job, self._batch()
        self._running, self.last_ran = None, self._as_predecessor(job)

    def _end(self, job: LoggedJob) -> Iterator[tuple[LoggedJob, Ticks | None]]:
        if job is self._running:
            yield from self._end_ticks(job)
        self._open.pop(job.record.id, None)
        yield job, None

    def _as_predecessor(self, job: LoggedJob) -> Predecessor:
        if not job.handed_over:
            return Predecessor(job.record.id, None, None, None, [])
        setpoints = None
        if self._recent:
            count = LEAST_LEAD_IN + int(job.header.capabilities.max_lag / TICK)
            setpoints = reduce(Ticks.then, self._recent).commanded.rows(slice(-count, None))
        kept = setpoints if setpoints and len(setpoints.s) else None
        orders, only_outlined = list(job.orders)[-CROSSING_ORDERS:], bool(job.outline and not job.motion)
        return Predecessor(job.record.id, job.handed_over, job.motion, kept, orders, only_outlined)

    def _batch(self) -> Ticks:
        try:
            ticks = Ticks.of(self._pending, self.cell.robot.dof)
        except ValueError as error:
            raise self.log.invalid(str(error)) from None
        self._pending.clear()
        self._recent = [*self._recent[-1:], ticks]
        return ticks
