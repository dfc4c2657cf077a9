"""A stretch of the history in a few lines: the jobs by outcome, the time lost to each cause, and what to do."""

from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct, field

from motiond.daemon.status.events import Event, Kind
from motiond.daemon.status.outcomes import Outcome
from motiond.models.errors import ErrorCode

OUTCOMES = ("done", "refused", "aborted", "faulted", "unfinished")
CUT_SHORT = "end of a log"  # the `name` of the event that says so
USUAL_START = 30.0  # s
OUT_OF_ORDER = timedelta(seconds=61)  # an event may be told this late; a longer step back is the clock's
MAX_CAUSES = 200  # inputs can be waited for in any combination


class Cause(Struct):
    """Something that cost time or jobs."""

    name: str
    advice: str
    count: int = 0
    seconds: float = 0.0
    standing: bool = False  # still, at the end

    @property
    def is_fault(self) -> bool:
        return self.name.startswith("Fault")


class Shift(Struct):
    began: datetime
    ended: datetime
    jobs: dict[str, int]  # by outcome
    lost: float = 0.0  # s in all
    unknown: float = 0.0  # s that lie in logs which are missing
    losses: list[Cause] = field(default_factory=list)  # the longest first
    refusals: list[Cause] = field(default_factory=list)  # the most frequent first


class _Obstacle(NamedTuple):
    """Each moment counts once, for the obstacle of the lowest rank."""

    rank: int
    name: str
    advice: str
    share: float = 1.0  # of the time that it takes away


_STOPPED = _Obstacle(0, "Daemon stopped", "If nobody meant to stop it, read the service's output.")
_DIED = _Obstacle(0, "Daemon died", "Read the service's output for the cause. The time counts from its last record.")
_STARTING = _Obstacle(2, "Daemon starting, or no answer from the controller", ErrorCode.LINK_DOWN.remedy)
_DISABLED = _Obstacle(3, "Enable off", "Find out why the PLC dropped the enable bit.")
_ABORT_BIT = _Obstacle(3, "Abort bit set", "Find out why the PLC set the abort bit.")
_HOLD_ADVICE = {
    "HTTP hold": "Ask who held the robot from the page or a client; the events give the address.",
    "PLC hold": "Find out why the PLC set the hold bit.",
}


class ShiftCounter:
    """Takes the events in order. Its memory does not grow with their number."""

    def __init__(self, since: datetime | None = None, until: datetime | None = None) -> None:
        """Only the time between these counts, and the jobs that began in it. Earlier events say what stood by then."""
        self._since, self._until = since, until
        self._has_begun, self._is_over = since is None, False
        self._uncounted: set[str | None] = set()  # the jobs that were open when it began
        self._span: list[datetime] = []  # the earliest and the latest time
        self._now: datetime | None = None
        self._jobs: Counter[str] = Counter()
        self._open: set[str | None] = set()  # the jobs
        self._standing: dict[str, _Obstacle] = {}  # by subject
        self._losses: dict[str, Cause] = {}
        self._refusals: dict[str, Cause] = {}
        self._gap: list[Event] = []  # what is missing since the last thing known
        self._unknown = 0.0

    def take(self, event: Event) -> None:
        if not self._is_over:
            if self._gap and event.kind != Kind.MISSING:
                self._cross_gap(event)
            self._pass_to(event.time)
        if self._is_over:
            if event.job in self._open:
                self._take_job(event)
        elif event.kind == Kind.MISSING:
            self._gap = [*self._gap[-1:], event]
        else:
            self._take_job(event)
            self._take_obstacle(event)

    def result(self, now: datetime | None = None) -> Shift | None:
        """None if there was no event. Give `now` if the daemon is still running."""
        if now and self._now:
            self._pass_to(now)
        if not (self._span and self._has_begun):
            return None
        # The logs of a stopped daemon always end so.
        if not self._is_over and (last_stop := self._standing.pop("daemon", None)):
            self._losses[last_stop.name].count -= 1
        for obstacle in self._standing.values():
            self._losses[obstacle.name].standing = obstacle.rank < 6 or bool(self._open)
        losses = sorted(filter(_is_worth_telling, self._losses.values()), key=lambda loss: -loss.seconds)
        jobs = self._jobs + Counter(unfinished=len(self._open - self._uncounted))
        return Shift(
            min(self._span),
            max(self._span),
            {outcome: jobs[outcome] for outcome in OUTCOMES if jobs[outcome]},
            sum(loss.seconds for loss in losses),
            self._unknown,
            losses,
            sorted(self._refusals.values(), key=lambda refusal: -refusal.count),
        )

    def _within(self, time: datetime) -> datetime:
        time = max(time, self._since or time)
        return min(time, self._until or time)

    def _begin(self) -> None:
        """Forget what was counted before."""
        standing = {obstacle.name for obstacle in self._standing.values()}
        self._losses = {name: Cause(name, loss.advice, 1) for name, loss in self._losses.items() if name in standing}
        self._jobs, self._refusals, self._uncounted, self._has_begun = Counter(), {}, set(self._open), True

    def _pass_to(self, time: datetime) -> None:
        if not self._has_begun and self._since and time >= self._since:
            self._begin()
        self._is_over |= bool(self._until and time >= self._until)
        if self._is_over and not self._now:
            return
        time = self._within(time)
        obstacle = min(self._standing.values(), default=None)
        if obstacle and self._now and time > self._now and (obstacle.share == 1 or self._open):
            self._losses[obstacle.name].seconds += (time - self._now).total_seconds() * obstacle.share
        if not (self._now and self._now - OUT_OF_ORDER < time < self._now):
            self._now, self._span = time, [min([time, *self._span]), max([time, *self._span])]

    def _cross_gap(self, event: Event) -> None:
        gap, self._gap = self._gap, []
        self._standing.clear()
        if [each.name for each in gap] == [CUT_SHORT] and event.kind in (Kind.DAEMON_START, Kind.OLD_LOG):
            self._set("daemon", _DIED)
        elif self._now:
            self._unknown += max((self._within(event.time) - self._now).total_seconds(), 0.0)

    def _take_job(self, event: Event) -> None:
        if event.kind in (Kind.JOB_QUEUED, Kind.JOB_START):
            self._open.add(event.job)
        elif event.kind == Kind.TURNED_AWAY:
            _cause(self._refusals, "Turned away", "The history says why. Have the sender check each answer.").count += 1
        elif event.outcome and event.job in self._uncounted:
            self._open.discard(event.job)
        elif event.outcome:
            self._open.discard(event.job)
            self._jobs["unfinished" if event.outcome is Outcome.UNKNOWN else event.outcome.value] += 1
            if event.outcome is Outcome.REFUSED and (error := event.error):
                _cause(self._refusals, f"Refused with {error.code} {error.name}", error.remedy).count += 1

    def _take_obstacle(self, event: Event) -> None:
        match event.kind:
            case Kind.DAEMON_STOP:
                self._set("daemon", _STOPPED)
            case Kind.DAEMON_START:  # it says again what still stands
                self._standing.clear()
                self._set("start", _STARTING)
            case Kind.OLD_LOG:  # the daemon may have started again unseen, and only a fault outlasts that
                self._standing = {subject: each for subject, each in self._standing.items() if subject == "fault"}
            case Kind.READY:
                self._set("start", None)
            case Kind.FAULT:
                error = event.error
                name = f"Fault {error.code} {error.name}" if error else event.text
                self._set("start", None)
                self._set(
                    "fault", _Obstacle(1, name, error.remedy if error else "Remove the cause, then reset."), event
                )
            case Kind.RESET | Kind.JOB_START:
                self._set("fault", None)
            case Kind.ENABLE:
                self._set("enable", None if event.on else _DISABLED, event)
            case Kind.ABORT_BIT:
                self._set("abort bit", _ABORT_BIT if event.on else None, event)
            case Kind.HOLD | Kind.RESUME:
                name = event.name or "hold"
                advice = _HOLD_ADVICE.get(name, "Find out why the PLC wrote an override of 0, or of over 100.")
                hold = _Obstacle(4, name[0].upper() + name[1:], advice)
                self._set(name, hold if event.kind == Kind.HOLD else None, event)
            case Kind.WAITING:
                advice = "If this wait is too long, look at what sets the input."
                self._set("waiting", _Obstacle(5, event.text, advice) if event.on else None)
            case Kind.OVERRIDE:
                share = 1 - (event.percent or 100) / 100
                slow = _Obstacle(6, "Override below 100 %", "Raise the override once the cell runs well.", share)
                self._set("override", slow if share else None, event)

    def _set(self, subject: str, obstacle: _Obstacle | None, event: Event | None = None) -> None:
        before = self._standing.pop(subject, None)
        if obstacle:
            if obstacle.name not in self._losses and len(self._losses) >= MAX_CAUSES:
                obstacle = obstacle._replace(name="Other causes", advice="The events name them.")
            self._standing[subject], loss = obstacle, _cause(self._losses, obstacle.name, obstacle.advice)
            goes_on = (before and before.name == obstacle.name) or (event and event.standing and loss.count)
            loss.count += not goes_on


def _cause(causes: dict[str, Cause], name: str, advice: str) -> Cause:
    return causes.setdefault(name, Cause(name, advice))


def _is_worth_telling(loss: Cause) -> bool:
    if not loss.count:
        return False
    if loss.name == _STARTING.name:
        return loss.seconds > USUAL_START * loss.count
    return loss.standing or loss.seconds >= 0.05 or loss.is_fault
