"""What the service and its streamer tell each other, over a socket pair that no one else can reach."""

from __future__ import annotations

import math
import pickle
import struct
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from msgspec import Struct

if TYPE_CHECKING:
    from pathlib import Path

    from motiond.daemon.cell.loading import Cell
    from motiond.daemon.jobs.gates.gate import Gate
    from motiond.daemon.runlog.records import TickRecord, Tracking
    from motiond.daemon.status.outcomes import Outcome
    from motiond.drivers.interface import PreparedMotion
    from motiond.models.arrays import Floats
    from motiond.models.errors import MotionError
    from motiond.models.splice import Approach
    from motiond.models.trajectory import JointState
    from motiond.planners.timing.speed_override import RampLimits

ALIVE_PERIOD = 0.1  # s
_LENGTH = struct.Struct("<I")


@dataclass(slots=True)
class Setup:
    cell: Cell
    directory: Path


@dataclass(slots=True)
class ServiceAlive:
    """The service is alive."""


@dataclass(slots=True)
class PlcAlive:
    """The PLC's heartbeat changed."""


@dataclass(slots=True)
class InputLevels:
    """The inputs as bits. Each has its own end of validity, so that it lapses even if the service hangs."""

    levels: int = 0
    known_until: dict[int, float] = field(default_factory=dict)  # by bit
    unsettled: int = 0  # those that may not have answered the last change of the outputs yet

    def known(self, now: float) -> int:
        return sum(bit for bit, until in self.known_until.items() if now <= until)

    def lacking(self, now: float, inputs: int, levels: int) -> int:
        """Those of `inputs` that are unknown, or not at their `levels`."""
        return inputs & (~self.known(now) | (self.levels ^ levels))


@dataclass(slots=True)
class Run:
    """Run a job from rest. It is answered by `Ended`, or by `Spliced` if another job takes over."""

    number: int
    prepared: PreparedMotion
    ramp_limits: RampLimits
    rate: float
    last_beat: float | None  # when the PLC was last known to be alive; None if the job needs no heartbeat
    gates: tuple[Gate, ...] = ()
    lease_ends: float = math.inf  # of a hold-to-run job, which then stops even if the service hangs


@dataclass(slots=True)
class Renewal:
    """The lease of job `number` now ends then."""

    number: int
    ends: float


@dataclass(slots=True)
class FindSplicePoint:
    """Ask where a job that takes `lead` seconds to plan can take over from job `number`. `SplicePoint` answers."""

    number: int
    lead: float
    early: bool = False  # as soon as can be; or else beyond where the robot could brake to rest
    blends: bool = False  # as in `Splice`


@dataclass(slots=True)
class Splice:
    """Leave job `replaces` at its trajectory time `at`, and go on with `run`, which begins in the state there.

    `Spliced` or `SpliceRefused` answers. Wait for that before sending another.
    """

    run: Run
    replaces: int
    at: float
    blends: bool = False  # it goes on with the other job's last moves, so no gate of that job may be left out
    lead_ends: float = 0.0  # in its own time; `Sample.reached` is kept up to there


@dataclass(slots=True)
class SharedPlan:
    """Stands in for a `Run` or `Splice` that has gone ahead through `ipc`, so that its arrays are not copied."""


@dataclass(slots=True)
class SetOverride:
    rate: float


@dataclass(slots=True)
class Switched:
    """The outputs have been switched up to this time of that job's trajectory, so the robot may leave a stop there."""

    number: int
    time: float


@dataclass(slots=True)
class Stop:
    """Ramp to rest on the path, and end the job so."""

    outcome: Outcome
    error: MotionError


@dataclass(slots=True)
class Reset:
    """An operator asked for a reset."""


@dataclass(slots=True)
class PoseFix:
    time: float
    pose: tuple[float, float, float]


class Sample(Struct):
    """Sent on every tick, idle or not. A Struct pickles faster than a dataclass."""

    joints: list[float] | None  # the last good measurement
    measured_at: float
    problem: MotionError | None
    standing: bool = True
    stopping: bool = False
    tick: TickRecord | None = None
    reached: float = -math.inf  # the trajectory time that the robot is known to have passed
    time: float = 0.0  # that of the last setpoint
    waiting_move: int = 0  # these four as in `Gatekeeper`
    awaited: int = 0
    awaited_levels: int = 0
    announced: int = 0
    velocity: list[float] | None = None  # these two as in `Execution`
    expected: dict[float, float] | None = None
    fault: MotionError | None = None  # that the robot brakes for


@dataclass(slots=True)
class SplicePoint:
    """`at` and `state` are None if job `number` is stopping or over, or would get to its end first."""

    number: int
    at: float | None  # its trajectory time; negative while it has yet to reach the splice that it began with
    state: JointState | None


@dataclass(slots=True)
class Spliced:
    """Job `number` has taken over, and all later ticks, stops and faults are its own. No `Ended` comes for the other.

    The robot still runs the approach, with the replaced job's stops and outputs on it, at negative trajectory times.
    """

    number: int
    approach: Approach
    tracking: Tracking  # of the replaced job


@dataclass(slots=True)
class SpliceRefused:
    """Job `number` came too late (BUSY), or does not fit. The running job goes on untouched."""

    number: int
    error: MotionError


@dataclass(slots=True)
class Ended:
    number: int
    outcome: Outcome
    error: MotionError | None
    commanded: Floats | None  # the last setpoint
    tracking: Tracking | None


@dataclass(slots=True)
class Failed:
    """The driver could not be opened."""

    error: MotionError


def encode(message: object) -> bytes:
    return frame(pickle.dumps(message, protocol=4))  # protocol 5 would hand over read-only arrays


def frame(body: bytes) -> bytes:
    return _LENGTH.pack(len(body)) + body


class Decoder:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[Any]:
        """Return the messages that `data` completes."""
        buffer, messages = self._buffer, []
        buffer += data
        while len(buffer) >= _LENGTH.size and len(buffer) >= (end := _LENGTH.size + _LENGTH.unpack_from(buffer)[0]):
            messages.append(pickle.loads(buffer[_LENGTH.size : end]))
            del buffer[:end]
        return messages
