"""Keeps, from logs of any length, the bounded part that a report shows."""

from collections import deque
from dataclasses import dataclass

from motiond.daemon.jobs.planning import Plan
from motiond.daemon.replay.analysis.repeats import Repeats
from motiond.daemon.replay.analysis.tracking import Samples
from motiond.daemon.replay.reading.jobs import LoggedJob
from motiond.daemon.replay.reading.ticks import Ticks
from motiond.daemon.replay.replayer import Observer
from motiond.daemon.replay.report.stories import Stories, Story
from motiond.daemon.replay.report.traces import Trace
from motiond.daemon.replay.result import JobReplay
from motiond.daemon.status.events import Event
from motiond.daemon.status.outcomes import Outcome

LISTED_JOBS = 500  # of those that did not go as ordered
LISTED_ORDINARY_JOBS = 100
DETAILED_JOBS = 6  # of those that faulted or did not end
DETAILED_OTHERS = 3  # of those that were refused or aborted, and as many that were done


@dataclass(eq=False)
class Detail:
    job: LoggedJob
    result: JobReplay
    plan: Plan | None
    trace: Trace
    story: Story


class Collector(Observer):
    """Jobs that went well never crowd out those that did not."""

    def __init__(self, every_job: bool = False) -> None:
        """With `every_job`, all are drawn, since they were asked for by name."""
        self.repeats = Repeats()
        self._stories = Stories()
        self._traces: dict[LoggedJob, Trace] = {}
        self._listed = {
            True: deque[JobReplay](maxlen=LISTED_ORDINARY_JOBS),
            False: deque[JobReplay](maxlen=LISTED_JOBS),
        }
        self._first_unsound: list[Detail] = []
        self._first_difference: list[Detail] = []
        self._faulted: deque[Detail] = deque(maxlen=None if every_job else DETAILED_JOBS)
        self._stopped: deque[Detail] = deque(maxlen=None if every_job else DETAILED_OTHERS)
        self._ordinary: deque[Detail] = deque(maxlen=None if every_job else DETAILED_OTHERS)

    @property
    def listed(self) -> list[JobReplay]:
        """In the order of their arrival."""
        return sorted([*self._listed[False], *self._listed[True]], key=lambda job: job.received)

    @property
    def details(self) -> list[Detail]:
        """The first unsound job, the first that differs, and the latest of each kind, the worst kind first."""
        kinds = (self._faulted, self._stopped, self._ordinary)
        return [*self._first_unsound, *self._first_difference, *(each for kind in kinds for each in reversed(kind))]

    def hear(self, event: Event) -> None:
        self._stories.hear(event)

    def take(self, job: LoggedJob, ticks: Ticks) -> None:
        if job not in self._traces:
            self._traces[job] = Trace()
        self._traces[job].take(ticks)

    def take_samples(self, job: LoggedJob, samples: Samples) -> None:
        self._traces[job].take_samples(samples)

    def end(self, job: LoggedJob, result: JobReplay, plan: Plan | None) -> None:
        is_ordinary = result.outcome is Outcome.DONE or (result.outcome is Outcome.ABORTED and bool(result.handed_over))
        self._listed[is_ordinary and result.sound].append(result)
        self.repeats.add(result)
        detail = Detail(job, result, plan, self._traces.pop(job, Trace()), self._stories.of(result.id))
        if result.flaw and not self._first_unsound:
            self._first_unsound.append(detail)
        elif result.difference and not self._first_difference:
            self._first_difference.append(detail)
        elif result.outcome is Outcome.FAULTED or (result.outcome is None and job.record.plan):
            self._faulted.append(detail)
        else:
            (self._ordinary if is_ordinary else self._stopped).append(detail)
