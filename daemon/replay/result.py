"""What a replay finds, for each job and in all. The fields are the keys of `replay --json`."""

from msgspec import Struct, field

from motiond.daemon.history.shift import Shift
from motiond.daemon.history.text import counted, event_line, shift_lines
from motiond.daemon.replay.analysis.summary import JobSummary
from motiond.daemon.status.demand import DemandView, demand_lines
from motiond.daemon.status.events import Event

SHOWN_EVENTS = 10


class JobReplay(JobSummary):
    setpoints: int
    last_tick: int | None
    sound: bool  # its log agrees with itself
    flaw: str | None
    not_judged: list[str]
    same_plan: bool | None  # today's planner gives the logged plan; None if the log has none
    plan_change: str | None
    difference: str | None  # between today's setpoints and the logged ones
    demand: DemandView | None  # of its setpoints; None without any, or if the dynamics are unknown

    @property
    def in_order(self) -> bool:
        return not (self.flaw or self.plan_change or self.difference)

    def answers(self) -> list[str]:
        """Whether its log is sound, and whether its plan is the same today."""
        plan = f"planned differently today: {self.plan_change}" if self.plan_change else "the same plan today"
        return ["sound" if self.sound else f"not sound: {self.flaw}", "no plan" if self.same_plan is None else plan]


class Replay(Struct):
    identical: bool = True  # today's planner and time scaler give every logged setpoint
    sound: bool = True  # the logs agree with themselves, whatever today's planner does
    same_plan: bool = True  # today's planner gives every logged plan
    complete: bool = True  # every job in the logs has its end, and no log is missing
    closed: bool = True  # every file has its end, so the daemon neither died nor is still writing
    driver: str = ""  # several are joined by commas, like robots
    robot: str = ""
    cells: list[str] = field(default_factory=list)  # each robot on its driver
    tolerance: float = 0.0  # rad or m; 0 with the kind of processor and the libraries that wrote the logs
    platform_changes: list[str] = field(default_factory=list)  # which of those differ
    job_count: int = 0
    plan_count: int = 0  # of the jobs that were planned again
    changed_plan_count: int = 0
    setpoints: int = 0
    first_difference: str | None = None
    first_flaw: str | None = None
    first_plan_change: str | None = None
    not_judged: list[str] = field(default_factory=list)  # what `sound` leaves open
    filter_times: list[float] = field(default_factory=list)  # s: the shortest and the longest that jobs measured
    demand: DemandView | None = None  # of all the setpoints
    demand_count: int = 0  # of the jobs that it covers
    shift: Shift | None = None  # None if only some jobs were asked for
    events: list[Event] = field(default_factory=list)  # the latest that are not routine
    event_count: int = 0  # of all such
    notes: list[str] = field(default_factory=list)
    jobs: list[JobReplay] = field(default_factory=list)

    def summary(self) -> str:
        return "\n".join([*self.answers(), *self.notes])

    def answers(self) -> list[str]:
        """Whether the setpoints are identical, the log is sound, and the plans are the same today."""
        verdict = f"not identical: {self.first_difference}" if self.first_difference else "identical"
        counts = f"{counted(self.job_count, 'job')} and {self.setpoints} setpoints of {' and '.join(self.cells)}"
        return [f"{counts}, {verdict}", self.soundness(), self.planning()]

    def history_lines(self) -> list[str]:
        """The shift, and its latest troubles."""
        troubles = [event for event in self.events if event.severity == "trouble"]
        heading = f"The last {SHOWN_EVENTS} of many troubles:" if troubles[SHOWN_EVENTS:] else "Trouble:"
        listed = [heading, *(f"  {event_line(event)}" for event in troubles[-SHOWN_EVENTS:])] if troubles else []
        return [*shift_lines(self.shift), *listed] if self.shift else []

    def demand_lines(self) -> list[str]:
        return demand_lines(self.demand, f"as commanded, in {counted(self.demand_count, 'job')}")

    def soundness(self) -> str:
        answer = "The log is sound." if self.sound else f"The log is not sound: {self.first_flaw}."
        return f"{answer} Not judged: {'; '.join(self.not_judged)}." if self.not_judged else answer

    def planning(self) -> str:
        if not self.plan_count:
            return "The log has no plan to compare with today's planner."
        same = self.plan_count - self.changed_plan_count
        return f"Today's planner gives the logged plan for {same} of {self.plan_count} jobs that ran."
