"""The run log's format: one MCAP topic for each record type, as JSON. Joints are in rad and m, times in s.

Times named `time` are monotonic, and `CellRecord.clock_offset` turns them into Unix time. A change that an older
reader could misread needs a new LOG_FORMAT, and a reader for the old one.
"""

from typing import Any

from msgspec import Struct, field

from motiond.daemon.cell.cell_file import CellFile
from motiond.daemon.jobs.job import Job
from motiond.daemon.jobs.joining import Handover
from motiond.daemon.jobs.recovery.stopped import Stopped
from motiond.daemon.status.outcomes import Outcome, Problem
from motiond.drivers.interface import Capabilities
from motiond.models.robot.description import Description
from motiond.models.shapes import Held
from motiond.planners.sequence.ik_effort import IkEffort

# Formats 1 and 2 have fewer fields and no splices, and format 1 writes null where later ones leave a field out.
LOG_FORMAT = 4
FIRST_WITH_HISTORY = 4  # earlier formats have fewer events, with nothing but a kind and a message


class CellRecord(Struct):
    """The first record of every file: all that replay needs besides the jobs."""

    format: int
    version: str
    processor: str
    clock_offset: float
    cell: CellFile  # without its secrets
    robot: Description  # with the cell's limits
    capabilities: Capabilities
    policy_hash: str
    policy: bytes | None = None  # only a user's own
    libraries: dict[str, str] = field(default_factory=dict)  # the versions of those that decide a plan's last bits


class SpliceRecord(Struct, omit_defaults=True):
    """Where one job takes over from another in motion. Both jobs record it, and each names the other."""

    job: str
    at: float  # the new job's time 0, in the old job's trajectory time
    blends: bool = False  # the new plan begins with the old job's last moves, and that job ends only after them


class ApproachRecord(Struct):
    """What was left to run of the old motion when a job took over. Its knot times rise to 0."""

    knot_times: list[float]
    coefficients: list[list[list[float]]]


class PlanRecord(Struct, omit_defaults=True):
    """The trajectory as it was delivered to the streamer, and what it was planned from."""

    start: list[float]
    measured_start: list[float]
    seed: int
    ik: list[IkEffort]
    knot_times: list[float]
    coefficients: list[list[list[float]]]
    end: list[float]
    segments_in_parts: int = 0  # if not 0, `knot_times` and `coefficients` are empty, and `PlanPart` records follow
    by_digest: bool = False  # if so they are empty too, and a `PlanDigest` follows
    took_over: SpliceRecord | None = None
    approach: ApproachRecord | None = None
    start_velocity: list[float] | None = None  # None at rest, like `start_acceleration`
    start_acceleration: list[float] | None = None
    turn: float | None = None  # the one of the job's `turns` that it takes, in degrees as they are
    carried: list[Held] = field(default_factory=list)  # at its start
    handover: Handover | None = None
    stopped: Stopped | None = None  # the job that it recovers


class PlanPart(Struct):
    """Consecutive segments of a large plan, as little-endian doubles."""

    time: float
    ends: bytes  # the knot time at which each segment ends
    coefficients: bytes  # by segment, joint and power


class PlanDigest(Struct):
    """Stands in for a plan that is too large to log. Replay plans the job again, and knows the result by this."""

    time: float
    duration: float
    sha256: str  # of the knot times, the coefficients and the end, as little-endian doubles
    knot_times: bytes  # some of them, evenly chosen, as little-endian doubles
    joints: bytes  # at those times


class JobRecord(Struct):
    id: str
    source: str
    time: float  # when it was received
    job: Job | None = None  # None if the registers held no valid job
    registers: list[int] | None = None  # 0 to 49, for a PLC job
    plan: PlanRecord | None = None  # None if it was refused or dropped first
    as_received: Job | None = None  # if that differs from `job`, whose points, frames and program are numbers
    started: float | None = None  # when it went to the streamer
    program: int | None = None


class TickRecord(Struct, omit_defaults=True, gc=False):
    """One tick of the running job."""

    tick: int
    time: float
    late: float
    rate: float  # the share of planned speed that was asked for; 0 in a hold or stop
    s: float | None = None  # the setpoint's trajectory time, if there is one; below 0 on the way to a splice
    cmd: list[float] | None = None
    act: list[float] | None = None  # None if no new sample came
    act_time: float | None = None
    error: list[float] | None = None  # the latest setpoint less `act`
    sent: int = 0  # points that went on the wire
    detail: dict[str, Any] | None = None
    waiting: bool = False  # the setpoint stayed at a stop, where the robot had not yet been measured, or at a gate
    gated: bool = False  # `rate` is lower than was ordered, to stop before a closed gate
    shaping: list[float] | None = None  # what was added to `cmd` for the controller's filter


class EventRecord(Struct, omit_defaults=True):
    """Something that happened, or an event of the plan that the setpoints passed. Most fields are those of `Event`."""

    time: float
    kind: str
    message: str = ""
    tick: int | None = None  # the last that was logged before it
    rate: float | None = None  # the share of planned speed that it orders, if it does; 0 for a hold
    job: str | None = None
    move: int | None = None
    source: str | None = None
    error: Problem | None = None
    name: str | None = None
    on: bool | None = None
    percent: int | None = None
    standing: bool = False
    repeated: bool = False  # from the file before, since it still stands
    received: float | None = None  # when the job was, of one that a crash interrupted


class Tracking(Struct):
    """What the streamer counted over one job."""

    ticks: int = 0
    sent: int = 0
    samples: int = 0
    first_setpoint: float | None = None
    seconds: float = 0.0  # from the first setpoint to the end of the last tick
    sending_seconds: float = 0.0  # the same, to the end of the last tick with a setpoint
    worst_late: float = 0.0
    peak_error: list[float] = field(default_factory=list)
    rms_error: list[float] = field(default_factory=list)
    filter_time: float | None = None  # s over which the controller smooths, if the motion showed it
    peak_following_error: list[float] = field(default_factory=list)  # beyond what lag explains


class OutcomeRecord(Struct):
    id: str
    time: float
    outcome: Outcome
    error: Problem | None = None
    planning_time: float | None = None
    tracking: Tracking | None = None
    handed_over: SpliceRecord | None = None  # the new job's ticks go on from this one's last
    notes: list[str] | None = None  # the planner's


Entry = CellRecord | JobRecord | PlanPart | PlanDigest | TickRecord | EventRecord | OutcomeRecord
TOPICS: dict[type[Entry], str] = {
    CellRecord: "/cell",
    JobRecord: "/job",
    PlanPart: "/plan",
    PlanDigest: "/plan_digest",
    TickRecord: "/tick",
    EventRecord: "/event",
    OutcomeRecord: "/outcome",
}
