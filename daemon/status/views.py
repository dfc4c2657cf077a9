"""What clients are told, in mm, degrees and seconds."""

from msgspec import Struct, field

from motiond.daemon.status.demand import DemandView
from motiond.daemon.status.outcomes import Outcome, Problem, State
from motiond.drivers.interface import Capabilities
from motiond.models.shapes import Held

PLC_HISTORY = 10  # how many of its last jobs a PLC is shown


class JobView(Struct):
    """A job and how it went. The outcome is null until it ends."""

    id: str
    source: str
    received: str  # ISO 8601
    sequence: int | None = None
    outcome: Outcome | None = None
    error: Problem | None = None
    log: str | None = None
    planning_time: float | None = None
    latency: float | None = None  # from its arrival to its first setpoint
    duration: float | None = None  # as planned
    policy_calls: int | None = None
    peak_tracking_error: list[float] | None = None  # per joint, the controller's lag included
    rms_tracking_error: list[float] | None = None
    setpoint_rate: float | None = None  # points a second that were really sent
    feedback_rate: float | None = None
    filter_time: float | None = None  # s over which the controller smooths, if the job's motion showed it
    notes: list[str] = field(default_factory=list)  # where the plan differs from what was asked for
    path_tolerance: float | None = None  # that the real tool keeps to lines, arcs and splines
    turn: float | None = None  # the one of the job's `turns` that it takes
    turn_number: int | None = None  # its place in that list, from 1
    sent_ahead: bool = False  # a PLC sent it to be queued, or to replace a job
    dry_run: bool = False  # a PLC's, which is kept only for its number
    demand: DemandView | None = None  # as planned; null if the dynamics are unknown
    program: int | None = None  # the stored one that it runs
    override: int | None = None  # %, of a hold-to-run job
    peak_following_error: list[float] | None = None  # per joint, beyond what lag explains; `following_error` limits it


class DryRunView(Struct):
    """What a job would do, were it to start from the present position."""

    duration: float
    planning_time: float
    start: list[float]
    joints: list[float]
    pose: list[float]
    notes: list[str]
    path_tolerance: float
    turn: float | None = None
    turn_number: int | None = None
    demand: DemandView | None = None  # null if the dynamics are unknown


class LibraryView(Struct, omit_defaults=True):
    """What jobs can name after a reload."""

    frames: list[str]
    points: list[str]
    programs: list[int]
    refused_programs: dict[int, str] = field(default_factory=dict)  # as in the status
    refused_frames: dict[str, str] = field(default_factory=dict)


class RecoveryView(Struct):
    """The job that a recovery would refer to."""

    job: str
    move: int  # the number of the one that the robot stands in, or is to begin
    back_to: int | None  # that of the last safe move which it has passed


class StatusView(Struct):
    state: State
    joints: list[float] | None
    pose: list[float] | None
    stale: bool  # the joints are older than the driver's feedback_timeout
    joint_names: list[str]
    joint_units: list[str]
    robot: str
    driver: str
    capabilities: Capabilities
    error: Problem | None  # the latched fault, or else why no job can start or go on
    job: str | None
    last_job: str | None  # the last to end
    progress: int  # %
    queued: list[str]
    held_by: list[str]
    override: int  # %
    outputs: dict[str, bool]
    lost_log_records: int
    refused_programs: dict[int, str]  # why, by number; after the first 20, only the name of the error
    unchecked_programs: int  # how many the check in the background has yet to reach
    refused_frames: dict[str, str]  # why, by name; the first 20
    inputs: dict[str, bool | None]  # null is unknown
    move: int | None  # the number of the one that runs, or that the robot waits to begin
    waiting_for: list[str]  # the inputs that the robot brakes or stands for
    carried: list[Held]  # in doubt, a part counts as carried
    recovery: RecoveryView | None
    manual: bool  # the job runs only while a button is held down
    cell_revision: str  # changes whenever what `/cell` lists does
    tool_speed: float = 0.0  # mm/s of the running move's tool


class ErrorView(Struct):
    error: Problem
