"""Plans the jobs of a run log again, from the log alone, and compares the setpoints tick by tick."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from msgspec import Struct, field

from motiond.daemon.cell import Cell
from motiond.daemon.outcomes import Outcome
from motiond.daemon.planning import JobPlanner, Plan
from motiond.daemon.runlog.header import logged_cell
from motiond.daemon.runlog.reader import LogReader
from motiond.daemon.runlog.records import JobRecord, OutcomeRecord, TickRecord
from motiond.models.errors import MotionError
from motiond.models.units import joint_scale, joint_unit
from motiond.planners.pacing import Pacer

BATCH = 4096  # ticks that are compared at once


class JobReplay(Struct):
    id: str
    outcome: Outcome | None = None
    setpoints: int = 0
    policy_calls: int = 0
    last_tick: int | None = None
    difference: str | None = None


class Replay(Struct):
    identical: bool
    complete: bool  # every job in the log has its end
    closed: bool  # the file has its end, so the daemon neither died nor is still writing
    driver: str
    robot: str
    setpoints: int
    first_difference: str | None
    jobs: list[JobReplay] = field(default_factory=list)

    def summary(self) -> str:
        verdict = f"not identical: {self.first_difference}" if self.first_difference else "identical"
        text = f"{len(self.jobs)} jobs and {self.setpoints} setpoints of {self.robot} on {self.driver}, {verdict}"
        for job in self.jobs:
            if job.outcome is None:
                text += f"\nThe log ends in the middle of job {job.id}, after tick {job.last_tick}."
        return text if self.closed else f"{text}\nThe file is cut short, or still being written."


class _Comparison:
    def __init__(self, cell: Cell, planner: JobPlanner, record: JobRecord, result: JobReplay) -> None:
        assert record.job is not None and record.plan is not None
        self.result, self._robot = result, cell.robot
        self._owns_clock = cell.driver.capabilities().owns_clock
        self._pacer: Pacer | None = None
        self._time = 0.0
        self._pending: list[tuple[int, float, list[float]]] = []
        result.policy_calls = sum(effort.policy_calls for effort in record.plan.ik)
        try:
            self._plan: Plan = planner.plan(record.job, np.array(record.plan.start))
        except MotionError as error:
            result.difference = f"it is now refused: {error}"

    def take(self, tick: TickRecord) -> None:
        result = self.result
        expected, result.last_tick = 0 if result.last_tick is None else result.last_tick + 1, tick.tick
        result.setpoints += tick.cmd is not None
        if tick.tick != expected:
            self._compare()
            result.difference = result.difference or f"ticks {expected} to {tick.tick - 1} are missing from the log"
        if tick.cmd is None or result.difference:
            return
        if len(tick.cmd) != self._robot.dof:
            result.difference = f"tick {tick.tick} has {len(tick.cmd)} joints"
            return
        if self._owns_clock:
            self._time = tick.s or 0.0
        else:
            self._pacer = self._pacer or Pacer(*self._plan.pacing, tick.rate)
            self._time = self._pacer.advance(tick.rate)
        self._pending.append((tick.tick, self._time, tick.cmd))
        if len(self._pending) == BATCH:
            self._compare()

    def finish(self) -> None:
        self._compare()
        result = self.result
        done = result.outcome is Outcome.DONE and not result.difference
        if done and self._time < self._plan.delivery.trajectory.duration:
            result.difference = f"its setpoints end after tick {result.last_tick}, short of the target"

    def _compare(self) -> None:
        if not self._pending:
            return
        (ticks, times, logged), self._pending = zip(*self._pending, strict=True), []
        gap = self._plan.delivery.trajectory.sample(times)[0] - logged
        for row, joint in np.argwhere(gap)[:1]:
            amount, name = abs(gap[row, joint]) * joint_scale(self._robot)[joint], self._robot.joint_names[joint]
            unit = joint_unit(self._robot, joint)
            self.result.difference = f"tick {ticks[row]}: joint {name} differs by {amount:.3g} {unit}"


def replay(path: Path, on_tick: Callable[[TickRecord], None] | None = None) -> Replay:
    reader = LogReader(path)
    cell = logged_cell(reader.header)
    planner = JobPlanner(cell)
    jobs: dict[str, JobReplay] = {}
    running: _Comparison | None = None
    for record in reader:
        match record:
            case TickRecord() if running:
                running.take(record)
                if on_tick:
                    on_tick(record)
            case JobRecord():
                jobs[record.id] = JobReplay(record.id)
                if record.job and record.plan:
                    if running:
                        running.finish()
                    running = _Comparison(cell, planner, record, jobs[record.id])
            case OutcomeRecord() if record.id in jobs:
                jobs[record.id].outcome = record.outcome
    if running:
        running.finish()
    results = list(jobs.values())
    difference = next((f"job {job.id}: {job.difference}" for job in results if job.difference), None)
    return Replay(
        identical=difference is None,
        complete=all(job.outcome for job in results),
        closed=reader.closed,
        driver=cell.driver.kind,
        robot=cell.robot.name,
        setpoints=sum(job.setpoints for job in results),
        first_difference=difference,
        jobs=results,
    )
