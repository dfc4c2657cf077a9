"""What the commissioning routes tell, in mm, degrees and seconds."""

from collections.abc import Sequence

from msgspec import Struct

from motiond.daemon.status.outcomes import Problem


class PointView(Struct):
    pose: Sequence[float] | None  # in its frame
    joints: list[float] | None
    tool: str | None
    frame: str | None
    in_base: list[float] | None  # null if its frame is refused


class ProgramView(Struct):
    number: int
    file: str
    moves: int  # 0 if it cannot be read
    slots: int | None  # how many a job can choose from, if it must name one
    max_offset: list[float] | None
    refusal: Problem | None


class CellView(Struct):
    """What is in force."""

    revision: str  # as in the status
    allows_motion: bool
    allows_teaching: bool
    lease: float
    jog_axes: dict[str, list[str]]  # by what they lie along
    jog_speeds: tuple[float, float]  # mm/s and deg/s
    tools: dict[str, Sequence[float]]  # poses from the robot's tip
    frames: dict[str, list[float]]  # poses in the base frame, of those that are not refused
    points: dict[str, PointView]
    programs: list[ProgramView]


class Preview(Struct):
    """A job's motion from the present position, in samples. Those of a refused job lead to where it would hit."""

    duration: float | None
    times: list[float]
    joints: list[list[float]]
    path: list[list[float]]  # x y z of each move's tool, in the base frame
    moves: list[int]
    notes: list[str]
    error: Problem | None


class Taught(Struct):
    name: str
    point: PointView
    refused_programs: dict[int, str]  # as in the status
    refused_frames: dict[str, str]
