"""The one definition of the register map. The manual's table is `markdown_table()`."""

import struct
from collections.abc import Sequence
from enum import IntEnum, IntFlag
from typing import NamedTuple

from motiond.daemon.status.outcomes import Outcome, State
from motiond.daemon.status.views import PLC_HISTORY

REGISTER_COUNT = 202
FIRST_STATUS = 100
MAX_JOINTS = 12
TEST_PATTERN = 0x12345678
PREFERENCES = ("balanced", "time", "smooth", "energy")
STATES = list(State)
CHECKED = "checked"  # a dry run has passed, which must not read as an arrival
OUTCOMES = [None, *Outcome, CHECKED]


class JobKind(IntEnum):
    """The values of the register JOB_KIND."""

    JOINTS = 1
    POSE = 2
    LINE = 3
    PROGRAM = 4
    JOG_JOINTS = 5
    JOG_FRAME = 6
    JOG_TOOL = 7
    FREE_JOINTS = 8
    FREE_POSE = 9
    BACK_OUT = 10
    RESUME = 11


class BufferMode(IntEnum):
    """What becomes of a job that is sent while another is open."""

    TURN_AWAY = 0
    QUEUE = 1
    REPLACE = 2


class HistoryRow(NamedTuple):
    number: int
    outcome: int  # 0 while the job is open
    error: int
    turn_number: int


class Control(IntFlag):
    """The bits of the register CONTROL."""

    ENABLE = 1
    HOLD = 2
    RESET = 4
    ABORT = 8


class Flag(IntFlag):
    """The bits of the register FLAGS."""

    ARMED = 1
    JOINTS_STALE = 2
    PLC_HOLD = 4
    HTTP_HOLD = 8
    OVERRIDE_ZERO = 16
    CARRYING = 32


def _numbered(names: Sequence[object], first: int = 0) -> str:
    return ", ".join(f"{number} {str(name).lower().replace('_', ' ')}" for number, name in enumerate(names, first))


class Register(IntEnum):
    """The registers' addresses by name, counted from 0, as in `Register.SEQUENCE`."""

    words: int
    meaning: str

    def __new__(cls, address: int, words: int = 1, meaning: str = "") -> "Register":
        register = int.__new__(cls, address)
        register._value_, register.words, register.meaning = address, words, meaning
        return register

    PLC_HEARTBEAT = 0, 1, "any number that keeps changing; if it stands still, the robot stops"
    CONTROL = 1, 1, f"bits: {_numbered(list(Control.__members__))}"
    OVERRIDE = 2, 1, "speed from 0 to 100 %, and 100 until it is written; more acts as 0, with error 106"
    INPUTS = 3, 1, "bits: the cell file's inputs, which count only while PLC_HEARTBEAT keeps changing"
    FOLLOWS = 9, 1, "for a queued job: the sequence number of the job that must be done first, or 0"
    JOB_KIND = 10, 1, _numbered(list(JobKind.__members__), 1)
    PROGRAM = 11, 1, "number of a stored program"
    PREFER = 12, 1, _numbered(PREFERENCES)
    TOOL = 13, 1, "number of a tool in the cell file; 0 is the robot's tip"
    FRAME = 14, 1, "number of a frame in the cell file; 0 is the robot's base"
    BUFFER_MODE = 15, 1, "if a job is open: 0 turn this one away, 1 queue it, 2 replace the running one"
    LINE_SPEED = 16, 2, "float: the speed of a line in mm/s, above 0"
    SLOT = 18, 1, "the slot of a tray or pallet, from 1, for a program that uses a grid; otherwise 0"
    DRY_RUN = 19, 1, "1 plans and verifies the job, and does not move"
    TARGET = 20, 2 * MAX_JOINTS, "floats: the joints, or x y z rx ry rz; also a program's offset, or a jog's steps"
    SEQUENCE = 49, 1, "a new number other than 0 starts the job that registers 9 to 43 describe"

    HEARTBEAT = 100, 1, "counts up every 10 ms, from 1 to 32767, while the daemon is alive"
    STATE = 101, 1, _numbered(STATES)
    TAKEN = 102, 1, "the last sequence number that the daemon has taken"
    ENDED = 103, 1, "the sequence number of the last job that has ended"
    OUTCOME = 104, 1, f"how that job ended: {_numbered(OUTCOMES)}"
    ERROR = 105, 1, "the error code of the latched fault, or else of the job in ENDED; a reset clears it"
    PROGRESS = 106, 1, "% of the planned duration"
    TURNED_AWAY = 107, 1, "the last sequence number that the daemon did not take"
    CONTROLLER_ERROR = 108, 1, "the controller's own code for the error in ERROR, or 0"
    FLAGS = 109, 1, f"bits: {_numbered(list(Flag.__members__))}"
    JOINTS = 110, 2 * MAX_JOINTS, "floats: measured joints"
    OUTPUTS = 134, 1, "bits: the cell file's outputs, as jobs and watch zones switch them"
    MOVE = 135, 1, "number of the move that runs, or that the robot waits to begin; 0 without a job"
    AWAITED = 136, 1, "bits: the inputs that the robot brakes or stands for"
    TURN_NUMBER = 137, 1, "which of its `turns` the job in TAKEN uses, from 1; 0 until it moves, or if it has none"
    TURN = 138, 2, "float: that turn, in degrees"
    POSE = 140, 12, "floats: the measured x y z rx ry rz of the robot's tip, in its base frame"
    TEST_PATTERN = 152, 2, "0x12345678 as a 32-bit integer, to check addresses and word order"
    RECOVERY_MOVE = 154, 1, "number of the move that a stopped job stands in; 0 if none can be recovered"
    SAFE_MOVE = 155, 1, "number of the safe move that a back-out would return to; 0 if the job has passed none"
    DURATION = 156, 2, "float, s: the planned duration of the last dry run; 0 unless that has passed"
    ACTIVE = 158, 1, "sequence number of the job that has the robot; 0 for none, or for an HTTP job"
    ROOM = 159, 1, "how many more jobs can be sent ahead before HISTORY is full of open jobs"
    HISTORY = (
        160,
        PLC_HISTORY * len(HistoryRow._fields),
        f"the last {PLC_HISTORY} numbers taken, newest first, each with its outcome, error and turn number",
    )
    TOOL_SPEED = 200, 2, "float: the speed of the running move's tool in mm/s, for a dispenser to follow"

    @property
    def span(self) -> slice:
        return slice(self, self + self.words)


def to_words(layout: str, values: Sequence[float], low_first: bool) -> list[int]:
    """32-bit values ("f" or "I") as registers. Little-endian twice over is the same words, swapped."""
    order = "<" if low_first else ">"
    return list(struct.unpack(f"{order}{2 * len(values)}H", struct.pack(f"{order}{len(values)}{layout}", *values)))


def to_floats(words: Sequence[int], low_first: bool) -> list[float]:
    order = "<" if low_first else ">"
    return list(struct.unpack(f"{order}{len(words) // 2}f", struct.pack(f"{order}{len(words)}H", *words)))


def history_rows(words: Sequence[int]) -> list[HistoryRow]:
    """Those in use, newest first."""
    size = len(HistoryRow._fields)
    return [HistoryRow(*words[start : start + size]) for start in range(0, len(words), size) if words[start]]


def markdown_table() -> str:
    rows = ["| Address | As 4xxxx | Written by | Name | Meaning |", "|---|---|---|---|---|"]
    for register in Register:
        span = f"{register.value}-{register + register.words - 1}" if register.words > 1 else register.value
        writer = "PLC" if register < FIRST_STATUS else "daemon"
        rows.append(f"| {span} | {40001 + register} | {writer} | {register.name} | {register.meaning} |")
    return "\n".join(rows)
