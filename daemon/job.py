"""The one job model, as people write it: mm, degrees and seconds."""

import json
import math
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field, to_builtins

from motiond.daemon.cell_file import Prefer, Seed
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.schema import Positive, Record, parse

MAX_JOB_BYTES = 2 << 20
MAX_MOVES = 1000
MAX_POINTS = 10_000  # targets and vias in one job

JobId = Annotated[str, Meta(description="Names the job; the same id never runs twice.")]
Joints = Annotated[list[float], Meta(description="Degrees or mm, in the robot's joint order.")]
Pose = Annotated[list[float], Meta(min_length=6, max_length=6, description="x y z rx ry rz, with R = Rz Ry Rx.")]
Point = Annotated[list[float], Meta(min_length=3, max_length=3, description="x y z, in any orientation.")]


class Move(Record, frozen=True, omit_defaults=True):
    """Motion from rest to rest. Its target is one of `joints`, `pose` and `position`."""

    joints: Joints | None = None
    pose: Pose | None = None
    position: Point | None = None
    via: list[Joints] = field(default_factory=list)
    through: list[Pose] = field(default_factory=list)
    path: Literal["joint", "line"] = "joint"
    speed: Positive | None = None
    configuration: str = "keep"
    free_spin: bool = False
    base: Literal["free", "parked"] = "free"

    def __post_init__(self) -> None:
        if [self.joints, self.pose, self.position].count(None) != 2:
            raise ValueError("give exactly one target: joints, pose or position")
        if self.free_spin and self.pose is None:
            raise ValueError("free_spin goes with a pose")
        if self.configuration != "keep" and self.joints is not None:
            raise ValueError("configuration goes with a pose or a position; joints already fix it")
        if self.follows_tool_path and self.via:
            raise ValueError("via gives joints to pass in a joint move; a tool path takes through instead")
        if self.speed is not None and not self.follows_tool_path:
            raise ValueError("speed is the tool's along a path; to slow a joint move, give the job a duration")

    @property
    def follows_tool_path(self) -> bool:
        return self.path != "joint" or bool(self.through)


class Job(Record, frozen=True, omit_defaults=True):
    """Moves that are planned and verified as a whole before the first one starts."""

    moves: Annotated[list[Move], Meta(min_length=1)]
    id: JobId | None = None
    prefer: Prefer | None = None
    duration: Positive | None = None
    method: Literal["imgjo", "ga-cubic"] = "imgjo"
    seed: Seed | None = None
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.id is not None and not _is_plain_name(self.id):
            raise ValueError(
                f"id {self.id[:140]!r} cannot be used; give 1 to 128 printable characters, no slash, and not only dots"
            )


def _is_plain_name(text: str) -> bool:
    return len(text) <= 128 and text.isprintable() and bool(text.strip(". ")) and not {"/", "\\"} & set(text)


def read_job(path: Path) -> Job:
    with path.open("rb") as file:
        return decode_job(file.read(MAX_JOB_BYTES + 1), str(path))


def decode_job(content: bytes, source: str = "job") -> Job:
    if len(content) > MAX_JOB_BYTES:
        raise MotionError(ErrorCode.TOO_LARGE, f"{source} is over {MAX_JOB_BYTES >> 20} MiB; split it")
    return parse_job(decode_json(content, source), source)


def decode_json(content: bytes, source: str) -> object:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise MotionError(ErrorCode.INVALID_REQUEST, f"{source} is not valid JSON: {error}") from None


def parse_job(data: object, source: str = "job") -> Job:
    job = parse(data, Job, ErrorCode.INVALID_REQUEST, source)
    points = sum(1 + len(move.via) + len(move.through) for move in job.moves)
    if len(job.moves) > MAX_MOVES or points > MAX_POINTS:
        raise MotionError(
            ErrorCode.TOO_LARGE,
            f"{source} has {len(job.moves)} moves and {points} points; split it at {MAX_MOVES} and {MAX_POINTS}",
        )
    for index, move in enumerate(job.moves):
        for key, value in to_builtins(move).items():
            _require_finite(value, f"{source}: moves[{index}].{key}")
    return job


def _require_finite(value: object, place: str) -> None:
    if isinstance(value, list):
        for index, item in enumerate(value):
            _require_finite(item, f"{place}[{index}]")
    elif isinstance(value, float) and not math.isfinite(value):
        raise MotionError(ErrorCode.NOT_FINITE, f"{place} is {value}; give a finite number")
