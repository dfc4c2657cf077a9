"""The one job model, as people write it: mm, degrees and seconds."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field, to_builtins
from msgspec.structs import replace

from motiond.daemon.cell.cell_file import Effort, Prefer, Seed, decode_toml, read_text
from motiond.daemon.cell.work_tables import MAX_SLOT, Tolerance
from motiond.daemon.jobs.pose_file import MAX_UNUSED, TARGETS, OutputNames, with_files_read
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.description import MAX_JOINTS
from motiond.models.schema import NonNegative, PerJoint, Positive, Record, parse

MAX_JOB_BYTES = 2 << 20
MAX_MOVES = 1000
MAX_POINTS = 10_000  # targets and vias in one job
MAX_TURNS = 36

_TOOL_PATHS = ("line", "arc")
# Beside `recover`: its own keys, and the defaults that a client may send with every job.
_OF_RECOVERY = {"recover", "id", "dry_run", "tool", "frame", "prefer", "effort", "method", "path_tolerance", "seed"}
_ID_RULE = {"minLength": 1, "maxLength": 128, "pattern": r"^[^/\\]+$"}  # `Job` checks it, with a plainer refusal
JobId = Annotated[str, Meta(description="Names the job; the same id never runs twice.", extra_json_schema=_ID_RULE)]
Joints = Annotated[list[float], Meta(description="Degrees or mm, in the robot's joint order.")]
Pose = Annotated[list[float], Meta(min_length=6, max_length=6, description="x y z rx ry rz, with R = Rz Ry Rx.")]
Point = Annotated[list[float], Meta(min_length=3, max_length=3, description="x y z, in any orientation.")]
_BasePose = Annotated[list[float], Meta(min_length=3, max_length=3, description="x y yaw, of a tracked base alone.")]
_Passed = Annotated[list[float], Meta(description="A pose. For an arc also x y z, where the tool turns evenly.")]
Outputs = Annotated[dict[str, bool], Meta(description="The new state of outputs, by their names in the cell file.")]
_Locked = Annotated[list[str], Meta(max_length=MAX_JOINTS, description="The names of joints that stay still.")]
_Levels = Annotated[dict[str, bool], Meta(description="The move begins only once these inputs have these levels.")]
_Part = Annotated[str | bool, Meta(description="The part that the move's tool holds from its target on, or false.")]
_Turns = Annotated[
    list[Annotated[float, Meta(ge=-360, le=360)]],
    Meta(min_length=1, max_length=MAX_TURNS, description="Degrees about the tool's z axis; any one of them will do."),
]
_Slot = Annotated[int, Meta(ge=1, le=MAX_SLOT, description="From 1, for the moves that name a grid.")]
_Speed = Annotated[float, Meta(ge=1e-9, le=1e9)]
_Lead = Annotated[float, Meta(ge=0, le=10_000, description="mm in which the tool gains or loses its speed.")]
_Lift = Annotated[
    float, Meta(ge=1, le=1000, description="mm by which the tool may lift off, if one pass is impossible.")
]
_Line = Annotated[int, Meta(ge=1, le=1 << 40)]
_Headings = Annotated[list[Annotated[str, Meta(max_length=80)]], Meta(max_length=MAX_UNUSED)]
_HeldDown = Annotated[bool, Meta(description="Only in run logs: the jog of a button, which `[jog]` does not bound.")]
_Bounds = Annotated[list[NonNegative], Meta(min_length=6, max_length=6)]


class Switch(Record, frozen=True):
    """Outputs that switch `at` this many mm of the tool's path after a move's start; if negative, before its end."""

    at: Annotated[float, Meta(ge=-1e9, le=1e9)]
    outputs: Outputs


class Rows(Record, frozen=True, omit_defaults=True):
    """What a CSV gives besides the poses in `through`. Each list of values has one for each pose."""

    speed: Annotated[list[_Speed], Meta(description="mm/s on the way to each pose.")] = field(default_factory=list)
    outputs: Annotated[dict[str, list[bool]], Meta(description="From each pose on.")] = field(default_factory=dict)
    file: Annotated[str, Meta(max_length=255, description="Only for messages; the daemon does not open it.")] = ""
    lines: Annotated[list[_Line], Meta(description="In that file, for messages.")] = field(default_factory=list)
    rounding: Annotated[float, Meta(ge=0, le=1, description="mm to which the poses are rounded.")] = 0.0
    unused: _Headings = field(default_factory=list)  # the file's other columns


class Move(Record, frozen=True, omit_defaults=True):
    """Motion to one of `joints`, `pose`, `position`, `point`, `drive` or `jog`; or only a dwell or a switch."""

    joints: Joints | None = None
    pose: Pose | None = None
    position: Point | None = None
    point: str | None = None
    drive: _BasePose | None = None
    jog: dict[str, float] | None = None
    along: Literal["joints", "frame", "tool"] | None = None
    tool: str | None = None
    frame: str | Pose | None = None
    shift: Point | None = None
    with_offset: bool = False
    grid: str | None = None
    near: Joints | None = None
    via: list[Joints] = field(default_factory=list)
    through: list[_Passed | str] = field(default_factory=list)
    path: Literal["joint", "line", "arc", "free"] = "joint"
    speed: _Speed | None = None
    constant_speed: bool = False
    blend: NonNegative = 0.0
    dwell: Annotated[float, Meta(ge=0, le=3600)] = 0.0
    outputs: Outputs = field(default_factory=dict)
    switch: list[Switch] = field(default_factory=list)
    configuration: str = "keep"
    free_spin: bool = False
    base: Literal["free", "parked"] = "free"
    locked: _Locked = field(default_factory=list)
    wait: _Levels = field(default_factory=dict)
    timeout: Positive | None = None  # s that it may wait, for its inputs or before a zone
    carry: _Part | None = None
    safe: bool = False  # a recovery may back out to its target
    rows: Rows | None = None
    lead_in: _Lead = 0.0
    lead_out: _Lead = 0.0
    lift_off: _Lift | None = None
    held_down: _HeldDown = False

    def __post_init__(self) -> None:
        targets = 6 - [self.joints, self.pose, self.position, self.point, self.drive, self.jog].count(None)
        if targets != 1 and (
            targets or not (self.dwell or self.outputs or self.wait or self.safe or self.carry is not None)
        ):
            raise ValueError("give exactly one target: joints, pose, position, point, drive or jog")
        has_speed = self.speed is not None or bool(self.rows and self.rows.speed)
        in_space = self.pose or self.position or self.point is not None
        if self.jog is not None or not targets:
            standing = ("wait", "timeout", *(() if self.carry is None else ("carry", "tool")))
            jogging = ("jog", "along", "tool", "frame", "locked", "held_down")
            self._allow_only(*(jogging if targets else standing), "dwell", "outputs", "safe")
        for wrong, problem in (
            (self.carry is True, "carry takes the name of a part, or false"),
            (
                self.drive is not None and (self.follows_tool_path or self.via),
                'drive takes no line, arc, through or via; give several moves, or path = "free"',
            ),
            (self.drive is not None and self.base == "parked", 'drive moves the base; leave out base = "parked"'),
            ((self.jog is None) != (self.along is None), 'jog goes with along = "joints", "frame" or "tool"'),
            (self.free_spin and (self.position or not in_space), "free_spin goes with a pose"),
            (
                not (in_space or self.is_spline) and (self.configuration != "keep" or self.near),
                "configuration and near go with a pose or a position; joints already fix it",
            ),
            (
                self.joints is not None and (self.shift or self.with_offset or self.grid is not None),
                "joints cannot be shifted or offset, nor taken to a grid's slot; give a pose",
            ),
            (
                self.path == "free" and (self.via or self.through),
                "a free move chooses its own way; to pass a place, end one free move there with a blend",
            ),
            (
                self.follows_tool_path and self.via,
                "via gives joints to pass in a joint move; a tool path takes through instead",
            ),
            (
                self.speed is not None and not self.follows_tool_path,
                "speed is the tool's along a path; to slow a joint move, give the job a duration",
            ),
            (self.constant_speed and not has_speed, "constant_speed goes with a speed"),
            (
                self.is_process_path and (self.path == "arc" or not self.through),
                "a CSV, rows, lead_in, lead_out and lift_off go with a spline or a line that has poses in through",
            ),
            ((self.lead_in or self.lead_out) and not has_speed, "lead_in and lead_out go with a speed"),
            (
                self.path in _TOOL_PATHS and self.configuration != "keep",
                "a line or an arc keeps the configuration that it starts in; choose it in a joint move before",
            ),
            (self.path == "arc" and len(self.through) != 1, "an arc takes exactly one pose in through"),
            (self.blend and self.dwell, "a move that dwells stops at its target; leave out blend or dwell"),
        ):
            if wrong:
                raise ValueError(problem)
        for number, place in enumerate(self.through, 1):
            if len(place) != 6 and not isinstance(place, str) and (len(place), self.path) != (3, "arc"):
                raise ValueError(f"through, entry {number} has {len(place)} numbers; give 6, or for an arc x y z")
        if rows := self.rows:
            for count in (*filter(None, (len(rows.speed), len(rows.lines))), *map(len, rows.outputs.values())):
                if count != len(self.through):
                    raise ValueError(f"rows has a list of {count} for the {len(self.through)} poses in through")

    def _allow_only(self, *keys: str) -> None:
        if extra := [key for key in to_builtins(self) if key not in keys]:
            raise ValueError(f"{'a jog' if self.jog is not None else 'a move with no target'} takes no {extra[0]}")

    @property
    def has_target(self) -> bool:
        return [self.joints, self.pose, self.position, self.point, self.drive, self.jog] != [None] * 6

    @property
    def follows_tool_path(self) -> bool:
        return self.path in _TOOL_PATHS or bool(self.through)

    @property
    def is_process_path(self) -> bool:
        """Its poses are a CAM program's list of points, which has corners, lines and curves."""
        return bool(self.rows is not None or self.lead_in or self.lead_out or self.lift_off)

    @property
    def is_spline(self) -> bool:
        """A joint move to the first pose of `through`, and a spline from there."""
        return self.path == "joint" and bool(self.through)


class StartAt(Record, frozen=True, omit_defaults=True):
    """Where the robot must stand: at a `point` or at `joints`. A point is resolved into `joints`, `pose` and `tool`."""

    point: str | None = None
    joints: Joints | None = None
    tolerance: PerJoint | None = None  # degrees or mm
    pose: Pose | None = None
    tool: str | None = None


class Job(Record, frozen=True, omit_defaults=True):
    """Moves, or the number of a stored program. They are planned and verified as a whole before the first starts."""

    moves: list[Move] = field(default_factory=list)
    id: JobId | None = None
    program: Annotated[int, Meta(ge=0, le=65535)] | None = None
    offset: Pose | None = None
    max_offset: _Bounds | None = None
    tool: str | None = None
    frame: str | Pose | None = None
    prefer: Prefer | None = None
    duration: Positive | None = None
    path_tolerance: Tolerance | None = None
    method: Literal["imgjo", "ga-cubic"] | None = None  # None, to tell whether a stored program states it
    seed: Seed | None = None
    dry_run: bool = False
    start: Literal["replace"] | None = None  # it takes over from the running job, in place of following it
    locked: _Locked | None = None
    slot: _Slot | None = None
    turns: _Turns | None = None  # for its moves with `with_offset`
    effort: Effort | None = None  # that goes into the routes of its free moves
    start_at: StartAt | None = None
    recover: Literal["back", "resume"] | None = None  # the job that has stopped, in place of moves

    def __post_init__(self) -> None:
        if self.id is not None and not _is_plain_name(self.id):
            raise ValueError(
                f"id {self.id[:140]!r} cannot be used; give 1 to 128 printable characters, no slash, and not only dots"
            )

    @property
    def joint_method(self) -> Literal["imgjo", "ga-cubic"]:
        return self.method or "imgjo"


def _is_plain_name(text: str) -> bool:
    return len(text) <= 128 and text.isprintable() and bool(text.strip(". ")) and not {"/", "\\"} & set(text)


def is_job_file(path: Path) -> bool:
    return path.suffix.lower() in (".json", ".toml")


def read_job(path: Path, outputs: OutputNames = tuple) -> Job:
    """A job or program file, with the CSV files that it names: TOML if its name says so, and else JSON."""
    if path.suffix.lower() == ".toml":
        code = ErrorCode.INVALID_REQUEST
        data: object = decode_toml(read_text(path, code, MAX_JOB_BYTES), path, code)
    else:
        with path.open("rb") as file:
            data = _decode_bounded(file.read(MAX_JOB_BYTES + 1), str(path))
    return parse_job(with_files_read(data, path.parent, outputs, MAX_POINTS), str(path))


def with_options(job: Job, **options: object) -> Job:
    """The job with a command's options in place of its keys, but for those that are None."""
    given = {key: value for key, value in options.items() if value is not None}
    parse_job({"moves": [{"joints": [0.0]}], **given}, "the options")  # by the rules for a job's keys
    return replace(job, **given)


def decode_job(content: bytes, source: str = "job") -> Job:
    return parse_job(_decode_bounded(content, source), source)


def _decode_bounded(content: bytes, source: str) -> object:
    if len(content) > MAX_JOB_BYTES:
        raise MotionError(ErrorCode.TOO_LARGE, f"{source} is over {MAX_JOB_BYTES >> 20} MiB; split it")
    return decode_json(content, source)


def decode_json(content: bytes, source: str) -> object:
    try:
        return json.loads(content, object_pairs_hook=_distinct_keys)
    except (ValueError, RecursionError) as error:
        raise MotionError(ErrorCode.INVALID_REQUEST, f"{source} is not valid JSON: {error}") from None


def _distinct_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """With a brace forgotten between two moves, the second target would silently replace the first."""
    if len(table := dict(pairs)) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"one object has the key {repeated[:80]!r} more than once")
    return table


def parse_job(data: object, source: str = "job") -> Job:
    try:
        return _checked_job(data, source)
    except MotionError as error:
        place = re.compile(rf"({re.escape(source)}: )moves\[(\d+)\]([\w.\[\]]*)")
        raise error.reworded(place.sub(_counted_from_one, error.message, count=1)) from None


def _counted_from_one(place: re.Match[str]) -> str:
    """`moves[0].via[1]` reads "move 1: via, entry 2", as in every other message."""
    within = re.sub(r"\[(\d+)\]", lambda index: f", entry {int(index[1]) + 1}", place[3]).replace(".", ": ")
    return f"{place[1]}move {int(place[2]) + 1}{within}"


def _checked_job(data: object, source: str) -> Job:
    if isinstance(data, list) or (isinstance(data, dict) and "moves" not in data and TARGETS & data.keys()):
        raise MotionError(ErrorCode.INVALID_REQUEST, f'{source}: a job lists its moves, as in {{"moves": [{{...}}]}}')
    _refuse_file_names(data, source)
    try:
        job = parse(data, Job, ErrorCode.INVALID_REQUEST, source)
    except MotionError as error:
        problem = next(_usual_mistakes(data), None)
        raise error.reworded(f"{source}: {problem}" if problem else error.message) from None
    if job.recover and (extra := [key for key in to_builtins(job) if key not in _OF_RECOVERY]):
        raise MotionError(ErrorCode.INVALID_REQUEST, f"{source}: a recovery takes no {extra[0]}; leave it out")
    if job.start_at and to_builtins(job.start_at).keys() - {"tolerance"} not in ({"point"}, {"joints"}):
        raise MotionError(ErrorCode.INVALID_REQUEST, f"{source}: start_at takes a point or joints, and a tolerance")
    if not job.recover and bool(job.moves) == (job.program is not None):
        raise MotionError(
            ErrorCode.INVALID_REQUEST, f"{source}: give either moves, one or more, or the number of a program"
        )
    points = sum((move.rows is None) + len(move.via) + len(move.through) + len(move.switch) for move in job.moves)
    if len(job.moves) > MAX_MOVES or points > MAX_POINTS:
        raise MotionError(
            ErrorCode.TOO_LARGE,
            f"{source} has {len(job.moves)} moves and {points} points; split it at {MAX_MOVES} and {MAX_POINTS}",
        )
    for key, value in to_builtins(job).items():
        _require_finite(value, f"{source}: {key}")
    for index, move in enumerate(job.moves):
        if problem := _idle_key(move):
            raise MotionError(ErrorCode.INVALID_REQUEST, f"{source}: moves[{index}]: {problem}")
    return job


def _usual_mistakes(data: object) -> Iterator[str]:
    """Those that the schema's words would not mend. The nearest spelling of a job's `speed` is `seed`."""
    if not isinstance(data, dict):
        return
    of_job, of_move = set(Job.__struct_fields__), set(Move.__struct_fields__)
    for key in sorted(data.keys() & of_move - of_job):
        yield f"{key} is a key of a move, and not of the job; give it in each move that it is for"
    if isinstance(data.get("start_at"), str | list):
        yield 'start_at takes a table, as in {"point": "home"} or {"joints": [...]}'
    moves = data.get("moves")
    for index, move in enumerate(moves[:MAX_MOVES] if isinstance(moves, list) else ()):
        if not isinstance(move, dict):
            return
        for key in sorted(move.keys() & of_job - of_move):
            yield f"moves[{index}]: {key} is a key of the job, and not of a move; in TOML, put it above all [[moves]]"
        if not isinstance(move.get("wait", {}), dict):
            yield f'moves[{index}]: wait takes inputs and levels, as in {{"ready": true}}; for seconds, give a dwell'


def _refuse_file_names(data: object, source: str) -> None:
    """Only `read_job` opens files, so no request can make the daemon read its disk."""
    moves = data.get("moves") if isinstance(data, dict) else None
    for index, move in enumerate(moves if isinstance(moves, list) else ()):
        if isinstance(move, dict) and isinstance(move.get("through"), str):
            problem = "a request cannot name a file; give a list of poses, use `motiond send`, or store it as a program"
            raise MotionError(ErrorCode.INVALID_REQUEST, f"{source}: moves[{index}].through: {problem}")


def _idle_key(move: Move) -> str | None:
    """A key that would have no effect. `Move` cannot refuse these, since the resolved moves in run logs have them."""
    if move.near is not None and move.path in _TOOL_PATHS:
        return "near has no effect on a line or an arc; give it to a joint move before"
    if move.held_down:
        return "held_down is for the daemon to set; jog by a button with POST /manual"
    if move.near == []:
        return "near is empty; give a value for each joint, or leave it out"
    if move.frame is not None and move.along in ("joints", "tool"):
        return f'frame has no effect on a jog along the {move.along}; leave it out, or jog along "frame"'
    return None


def _require_finite(value: object, place: str) -> None:
    if isinstance(value, list):
        with suppress(TypeError):  # a sum is far quicker, for the numbers or the poses of a long path
            if value and math.isfinite(sum(map(sum, value) if isinstance(value[0], list) else value)):
                return
        for index, item in enumerate(value):
            _require_finite(item, f"{place}[{index}]")
    elif isinstance(value, dict):
        for key, item in value.items():
            _require_finite(item, f"{place}.{key[:80]}")
    elif isinstance(value, float) and not math.isfinite(value):
        raise MotionError(ErrorCode.NOT_FINITE, f"{place} is {value}; give a finite number")
