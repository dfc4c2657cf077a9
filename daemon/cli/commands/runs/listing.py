"""`motiond runs`: logged jobs and what happened between them, filtered, as a table, JSON or CSV."""

import csv
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from motiond.daemon.cli.log_output import JsonList, print_flaws, reading_progress
from motiond.daemon.replay.analysis import tables
from motiond.daemon.replay.analysis.repeats import Repeats
from motiond.daemon.replay.analysis.summary import JobSummary, group_of, summaries
from motiond.daemon.replay.reading.jobs import LoggedJob
from motiond.daemon.replay.reading.logs import Logs
from motiond.daemon.status.events import Event, Kind, event_text
from motiond.daemon.status.outcomes import Problem
from motiond.daemon.status.text import as_text
from motiond.models.files import replacing

KEPT_EVENTS = 10_000  # the latest, in JSON or between two jobs
_BETWEEN_JOBS = (Kind.DAEMON_START, Kind.DAEMON_STOP, Kind.RESET)
_PARTS = ("total", "without_lag", "path")
_COLUMNS = (
    *("id", "received", "source", "outcome", "error", "message", "group", "log", "duration", "planning_time"),
    *("lag", "duration_error", "gaps"),
    *(f"{part}_tool_{measure}" for part in _PARTS for measure in ("peak", "rms")),
    *("robot", "driver", "program", "offset", "slot"),
)


class Filter(NamedTuple):
    """None admits all."""

    id: str | None
    source: str | None
    since: datetime | None
    until: datetime | None
    outcomes: list[str] | None
    error: str | None
    group: str | None
    last: int | None

    def admits(self, job: LoggedJob) -> bool:
        """By what is known when the job begins, which spares the others their analysis. `Logs` keeps the period."""
        record = job.record
        return (
            (self.id is None or record.id == self.id or fnmatchcase(record.id, self.id))
            and (self.source is None or self.source.lower() in record.source.lower())
            and (self.group is None or group_of(job) == self.group)
        )

    def has_ending(self, job: JobSummary) -> bool:
        return (not self.outcomes or (job.outcome or "unfinished") in self.outcomes) and self._is_error(job.error)

    def admits_event(self, event: Event) -> bool:
        """What no job's row would show. A missing log may have held any job."""
        if not event.is_within(self.since, self.until):
            return False
        if event.kind == Kind.MISSING:
            return True
        if self.id or self.source or self.group:
            return False
        if event.kind == Kind.FAULT:
            is_wanted = not self.outcomes or "faulted" in self.outcomes
            return is_wanted and self._is_error(event.error) and (event.job is None or event.standing)
        if event.kind == Kind.TURNED_AWAY:
            return not self.error and (not self.outcomes or "refused" in self.outcomes)
        return event.kind in _BETWEEN_JOBS and not (self.error or self.outcomes)

    def _is_error(self, error: Problem | None) -> bool:
        return not self.error or bool(error and self.error.upper() in (str(error.code), error.name))


def _entries(logs: Logs, only: Filter) -> Iterator[JobSummary | Event]:
    """The jobs that match, and among them the events."""
    told: deque[Event] = deque(maxlen=KEPT_EVENTS)
    logs.listeners.append(lambda event: told.append(event) if only.admits_event(event) else None)
    for job in filter(only.has_ending, summaries(logs)):
        yield from told
        told.clear()
        yield job
    yield from told


def _last(entries: Iterable[JobSummary | Event], count: int) -> Iterator[JobSummary | Event]:
    """The last jobs, and the events since the first of them."""
    groups: deque[list[JobSummary | Event]] = deque([[]], count)
    for entry in entries:
        if isinstance(entry, JobSummary):
            groups.append([])
        groups[-1].append(entry)
    return chain.from_iterable(groups)


def list_jobs(logs: Logs, only: Filter, by_group: bool, as_json: bool, csv_path: Path | None) -> int:
    repeats, count, events = Repeats(), 0, deque[Event](maxlen=KEPT_EVENTS)
    with tempfile.TemporaryFile() as spool:
        jobs, entries = JsonList(spool), _entries(logs, only)
        with ExitStack() as stack:
            show = stack.enter_context(reading_progress(logs))
            if rows := csv_path and csv.writer(stack.enter_context(replacing(csv_path))):
                rows.writerow(_COLUMNS)
            for number, entry in enumerate(_last(entries, only.last) if only.last else entries):
                if not (as_json or by_group):
                    if not number:
                        show(tables.line(tables.JOB_HEADINGS, tables.JOB_WIDTHS))
                    show(_line(entry))
                if isinstance(entry, Event):
                    events.append(entry)
                    continue
                count += 1
                repeats.add(entry)
                if rows:
                    rows.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in _csv_row(entry))
                if as_json:
                    jobs.append(entry)
        if as_json:
            jobs.print_within({"repeats": repeats.result(), "events": list(events)}, "jobs")
        elif not count:
            print("No logged job matches.")
        elif by_group:
            table = [tables.REPEAT_HEADINGS, *tables.repeat_rows(repeats.result())]
            lines = (tables.line(cells, tables.REPEAT_WIDTHS) for cells in table)
            print("\n".join(lines) if len(table) > 1 else f"None of the {count} jobs was done more than once.")
    return print_flaws(logs)


def _line(entry: JobSummary | Event) -> str:
    if isinstance(entry, Event):
        return tables.printable(f"{entry.time:%Y-%m-%d %H:%M:%S}  -- {event_text(entry)}")
    return tables.line(tables.job_row(entry), tables.JOB_WIDTHS)


def _csv_row(job: JobSummary) -> list[object]:
    error, tracking = job.error, job.tracking
    row: list[object] = [job.id, job.received.isoformat(timespec="milliseconds"), job.source, job.outcome]
    row += [error and error.name, error and error.message, job.group, job.log, job.duration, job.planning_time]
    if tracking:
        row += [tracking.lag, tracking.duration_error, tracking.gaps]
        for part in (tracking.total, tracking.without_lag, tracking.path):
            row += [part.tool_peak, part.tool_rms]
    last = [job.robot, job.driver, job.program, job.offset and str(job.offset), job.slot]
    return [*row, *[None] * (len(_COLUMNS) - len(row) - len(last)), *last]
