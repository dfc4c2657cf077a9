"""`motiond replay`: its answers as text or JSON, and its CSV and report."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import asdict

from motiond.daemon.cli.commands.replay.tick_csv import TickCsv
from motiond.daemon.cli.log_output import JsonList, reading_progress
from motiond.daemon.jobs.planning import Plan
from motiond.daemon.replay.analysis.tables import printable
from motiond.daemon.replay.reading.jobs import LoggedJob
from motiond.daemon.replay.reading.logs import Logs
from motiond.daemon.replay.replayer import Observer, replay
from motiond.daemon.replay.report.collector import Collector
from motiond.daemon.replay.report.document import render
from motiond.daemon.replay.result import JobReplay, Replay
from motiond.daemon.status.demand import DemandView
from motiond.daemon.system.progress import progress
from motiond.models.files import replacing

SHOWN_JOBS = 10  # of those that are not sound, and as many of those that are only planned differently


class _JsonJobs(Observer):
    def __init__(self, jobs: JsonList) -> None:
        self._jobs = jobs

    def end(self, job: LoggedJob, result: JobReplay, plan: Plan | None) -> None:
        self._jobs.append(result)


class _JobLines(Observer):
    """The first jobs that are unsound or planned differently. The latter cannot crowd out a flaw."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._counts = {True: 0, False: 0}  # by soundness

    def end(self, job: LoggedJob, result: JobReplay, plan: Plan | None) -> None:
        if result.flaw or result.plan_change:
            self._counts[result.sound] += 1
            if self._counts[result.sound] <= SHOWN_JOBS:
                self._lines.append(f"  job {result.id}: {'; '.join(result.answers())}")

    def lines(self) -> list[str]:
        more = sum(self._counts.values()) - len(self._lines)
        return [*self._lines, f"  and {more} more, which --json lists"] if more else self._lines


class _DearestJobs(Observer):
    """Those that took the most joules."""

    def __init__(self) -> None:
        self._jobs: list[tuple[str, DemandView]] = []

    def end(self, job: LoggedJob, result: JobReplay, plan: Plan | None) -> None:
        if result.demand:
            self._jobs = sorted([*self._jobs, (result.id, result.demand)], key=lambda each: -each[1].joules)
            del self._jobs[SHOWN_JOBS:]

    def lines(self) -> list[str]:
        lines = ["The jobs that took the most energy:"] if self._jobs else []
        for name, demand in self._jobs:
            margin = "" if demand.least_margin is None else f", least torque margin {demand.least_margin:z.1f} %"
            lines.append(f"  job {name}: {demand.joules:.1f} J{margin}")
        return lines


def run_replay(logs: Logs, as_json: bool, csv: Path | None, report: Path | None) -> Replay:
    with tempfile.TemporaryFile() as spool:
        jobs, job_lines, dearest, collector = JsonList(spool), _JobLines(), _DearestJobs(), Collector(bool(logs.ids))
        with ExitStack() as stack:
            stack.enter_context(reading_progress(logs))
            table = TickCsv(stack.enter_context(replacing(csv))) if csv else None
            observers = [
                *([_JsonJobs(jobs)] if as_json else [job_lines, dearest]),
                table,
                collector if report else None,
            ]
            result = replay(logs, [observer for observer in observers if observer])
            if table and logs.header:
                table.begin([joint.name for joint in logs.header.robot.independent_joints])
        if report:
            with replacing(report) as file, progress("Drawing the report"):
                file.writelines(render(result, collector, logs))
        if as_json:
            jobs.print_within({key: value for key, value in asdict(result).items() if key != "jobs"}, "jobs")
        else:
            lines = [*result.answers(), *job_lines.lines(), *result.notes, *result.history_lines()]
            lines += [*result.demand_lines(), *dearest.lines()]
            print("\n".join(map(printable, lines)))
    return result
