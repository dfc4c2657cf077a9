"""Run logs made on a fake clock, by the streamer's own job execution against the simulator."""

import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.process import write_cell
from motiond.daemon.jobs.job import parse_job
from motiond.daemon.jobs.planning import JobPlanner
from motiond.daemon.runlog.header import cell_record
from motiond.daemon.runlog.plans import plan_record
from motiond.daemon.runlog.reader import LogReader
from motiond.daemon.runlog.records import EventRecord, JobRecord, OutcomeRecord, SpliceRecord, TickRecord
from motiond.daemon.runlog.writer import _File
from motiond.daemon.service.control_events import control_changes
from motiond.daemon.service.controls import Controls
from motiond.daemon.status.outcomes import Outcome, Problem
from motiond.daemon.streamer.execution import Execution
from motiond.daemon.streamer.feedback_monitor import FeedbackMonitor
from motiond.daemon.streamer.messages import FindSplicePoint, Run, Splice, Spliced
from motiond.drivers.registry import backend
from motiond.drivers.sim.plant import Plant
from motiond.models.errors import MotionError
from motiond.models.trajectory import TICK, JointState

NEW_YEAR = 1_798_761_600.0  # 2027-01-01 in Unix time
FLUSH_TICKS = 50  # as the daemon's writer does
SPLICE_LEAD = 0.05  # s


class Recorder:
    """`with Recorder(path, driver={...}) as cell: cell.run(joints)` writes one log."""

    def __init__(self, path, day=0, **tables):
        self._folder = tempfile.TemporaryDirectory()
        directory = Path(self._folder.name)
        write_cell(directory / "cell.toml", tables)
        self.cell = load_cell(directory / "cell.toml")
        header = cell_record(self.cell)
        header.clock_offset = NEW_YEAR + day * 86400
        self._file, self._planner = _File(path, header), JobPlanner(self.cell)
        self._driver, self._watch = (
            backend(self.cell.driver, self.cell.robot).open(directory),
            FeedbackMonitor(self.cell),
        )
        self.plant = Plant(directory, self.cell.robot.home)
        self._position, self.now, self._count = self.plant.position.copy(), 100.0, 0
        self._execution = self._running_id = None
        self._controls = Controls()
        self._watch.take(self._driver.tick(self.now, None).feedback)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._file.finish()
        self._folder.cleanup()

    def run(self, *moves, rates=None, each_tick=None, until=None, **keys):
        """`rates` maps ticks to the rate from then on; `each_tick(number)` may reach into the plant.

        With `until`, it returns after that many ticks, and the next job takes over in motion.
        """
        self._count += 1
        moves = [move if isinstance(move, dict) else {"joints": list(move)} for move in moves]
        job, write = parse_job({"moves": moves, "id": f"job-{self._count}"} | keys), self._file.write
        point = self._execution.splice_point(FindSplicePoint(0, SPLICE_LEAD), 0.0) if self._execution else None
        start = point.state if point else JointState.at_rest(self._position)
        try:
            plan = self._planner.plan(job, start)
        except MotionError as error:
            write(JobRecord(job.id, "http 127.0.0.1", self.now, job, None, None))
            write(OutcomeRecord(job.id, self.now, Outcome.REFUSED, Problem.of(error), None, None))
            return
        run = Run(self._count, plan.prepared, plan.ramp_limits, self._execution.rate if point else 1.0, None)
        splice = self._splice(job.id, run, point) if point else ()
        self._controls = self._controls if point else Controls()
        self._execution = self._execution or Execution(run, self.cell, self._driver, self._watch)
        self._running_id = job.id
        record, parts = plan_record(plan, start, self._position.tolist(), self.now, *splice)
        for entry in (JobRecord(job.id, "http 127.0.0.1", self.now, job, None, record, started=self.now), *parts):
            write(entry)
        if ended := self._stream(rates or {}, each_tick, until):
            self._execution = None
            self._position = np.array(self._position if ended.commanded is None else ended.commanded)
            if problem := ended.error and Problem.of(ended.error):
                write(EventRecord(self.now, "fault", f"Fault: {problem.message}", job=job.id, error=problem))
            write(OutcomeRecord(job.id, self.now, ended.outcome, problem, None, ended.tracking))
            self._file._writer.flush()

    def _splice(self, job_id, run, point):
        spliced = self._execution.splice(Splice(run, point.number, point.at), 0.0)
        assert isinstance(spliced, Spliced), spliced
        end = OutcomeRecord(self._running_id, self.now, Outcome.ABORTED, tracking=spliced.tracking)
        end.handed_over = SpliceRecord(job_id, point.at)
        self._file.write(end)
        return SpliceRecord(self._running_id, point.at), spliced.approach

    def _order(self, rate, tick):
        before, self._controls = self._controls, Controls(client_hold=not rate, override=round(100 * rate) or 100)
        self._execution.rate = rate
        for _, record, _ in control_changes(before, self._controls, "http 127.0.0.1", self.now):
            self._file.write(replace(record, tick=tick, rate=rate, job=self._running_id))

    def _stream(self, rates, each_tick, until):
        execution, tick = self._execution, 0
        while tick != until:
            self.now += TICK
            if tick in rates:
                self._order(rates[tick], tick)
            if each_tick:
                each_tick(tick)
            command = execution.command(self.now)
            report = self._driver.tick(self.now, command)
            if report.feedback:
                self._watch.take(report.feedback)
            if record := execution.supervise(self.now, tick % 7 * 1.37e-5, command, report):  # not in a long hold
                self._file.write(record)
            if (tick := tick + 1) % FLUSH_TICKS == 0:
                self._file._writer.flush()
            if ended := execution.ending(self.now):
                return ended
        return None


def ticks(records):
    return [record for record in records if isinstance(record, TickRecord)]


def rewrite(source, target, edit=lambda records: records, edit_header=lambda header: None):
    """Copy a log, with `edit` applied to the list of its records."""
    reader = LogReader(source)
    edit_header(reader.header)
    file = _File(target, reader.header)
    for record in edit(list(reader)):
        file.write(record)
    file.finish()
    return target
