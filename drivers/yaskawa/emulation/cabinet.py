"""An emulated controller's switches and its arm, with the filter, sag and creep of a real one."""

import contextlib
import math
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec
import numpy as np

from motiond.drivers.yaskawa.emulation.network import Network
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot
from motiond.models.schema import Record

PERIOD = 0.004  # s of one interpolation step
PULSES_PER_DEGREE = (1341.38, 1907.67, 1592.89, 1022.86, 980.24, 454.75)  # an MA2010's, not an HP20D's
SOFT_LIMIT_ALARM = 4100  # alarm numbers are the emulators' own
_HISTORY = 30_000  # steps of motion that are remembered
_CREEP = 30  # pulses that a slowly settling axis still has to go when its motion ends
_SAG_STEP = 5  # pulses a step by which an axis sinks onto its brake, or is pulled back

_Pulses = Annotated[int, msgspec.Meta(ge=-10_000, le=10_000)]


class ArmOptions(Record, frozen=True, kw_only=True):
    """The ways in which real arms are known to be awkward. Pulses are one number for all axes, or one for each."""

    encoder_offset: _Pulses | list[_Pulses] = 0  # by which the reading always differs from the arm
    settling_time: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0.0  # s that the last 30 pulses of a motion take
    sag: _Pulses | list[_Pulses] = 0  # by which the arm shifts when its servos drop
    sag_recovers: bool = True  # the servos pull it back; if not, the command moves to where it sank


_IDEAL_ARM = ArmOptions()


def _per_axis(robot: Robot, key: str, pulses: int | list[int]) -> Floats:
    if isinstance(pulses, list) and len(pulses) != robot.dof:
        raise MotionError(
            ErrorCode.INVALID_REQUEST, f"{key} has {len(pulses)} values; give one, or {robot.dof}: one for each axis"
        )
    return np.full(robot.dof, pulses, dtype=np.float64)


class Cabinet(ABC):
    """Switches, alarms and the arm, in pulses. Time passes in steps, whenever its state is read.

    Change a switch inside `with cabinet.present():`, or through `set`.
    """

    def __init__(
        self, robot: Robot, pulses_per_degree: Sequence[float], smoothing: Sequence[float], arm: ArmOptions = _IDEAL_ARM
    ) -> None:
        self.network = Network()
        self.play = self.remote = self.servo = True
        self.emergency_stop = self.pendant_hold = self.external_hold = False
        self.alarm = 0
        self.jammed: int | None = None  # this axis does not follow
        self.servo_requests = self.alarm_resets = 0  # how often a host caused either
        self.per_rad = np.degrees(np.resize(pulses_per_degree, robot.dof))
        ends = np.array([robot.lower, robot.upper]) * self.per_rad
        self._soft_limits = (ends.min(axis=0) - 1).tolist(), (ends.max(axis=0) + 1).tolist()
        self._filter_weights = np.array(smoothing) / sum(smoothing)
        self.encoder_offset = _per_axis(robot, "encoder_offset", arm.encoder_offset)
        self._sag, self._sag_recovers = _per_axis(robot, "sag", arm.sag), arm.sag_recovers
        self._creep_decay = math.exp(-PERIOD * math.log(_CREEP) / arm.settling_time) if arm.settling_time else 0.0
        self._powered = True  # as the arm last felt it
        self._lock = threading.RLock()
        self._history: deque[tuple[float, Floats]] = deque(maxlen=_HISTORY)
        self.time = time.monotonic()
        self.jog(robot.home)

    @contextlib.contextmanager
    def present(self) -> Iterator[None]:
        """Bring the controller up to the present, and keep other threads out."""
        with self._lock:
            self.run_until(time.monotonic())
            yield

    def set(self, **switches: object) -> None:
        """Change attributes at this instant, as in `set(emergency_stop=True)` or `set(alarm=4107)`."""
        with self.present():
            for name, value in switches.items():
                getattr(self, name)
                setattr(self, name, value)
            self.servo &= self.play and not self.emergency_stop

    def jog(self, joints: Floats) -> None:
        """Put the arm at `joints` [rad], as the pendant would."""
        with self._lock:
            self.actual = np.rint(joints * self.per_rad)
            self.command: list[float] = self.actual.tolist()
            self._filter_input = np.tile(self.actual, (len(self._filter_weights), 1))
            self._filtered = self.actual.copy()
            self._creep = self._sagged = self._sag_target = np.zeros_like(self.actual)
            self._filter_steps_left, self._drifting = 0, False

    def restart(self) -> None:
        """Cycle the power: connections drop, the servos are off, and no job runs."""
        self.set(servo=False)
        self.network.boots += 1

    @property
    def joints(self) -> Floats:
        """Where the arm truly is [rad]."""
        with self.present():
            return np.asarray(self.actual / self.per_rad)

    @property
    def reading(self) -> Floats:
        """The pulses that the controller reports."""
        return np.asarray(self.actual + self.encoder_offset)

    def take_motion(self) -> tuple[Floats, Floats]:
        """Times (m,) and true joints (m, n) of every step in which the arm moved since the last call."""
        with self.present():
            steps, self._history = self._history, deque(maxlen=_HISTORY)
        pulses = np.array([position for _, position in steps]).reshape(-1, len(self.per_rad))
        return np.array([instant for instant, _ in steps]), pulses / self.per_rad

    @property
    def settled(self) -> bool:
        """Whether the controller's filter has run out. The arm may still creep."""
        return not self._filter_steps_left

    def run_until(self, instant: float) -> None:
        while self.time + PERIOD <= instant:
            if self.servo != self._powered:
                self._switch_brakes()
            if self.settled and not self._drifting and self.at_rest():
                self.time += (instant - self.time) // PERIOD * PERIOD
                return
            self.time += PERIOD
            target = self.interpolate()
            spans = zip(*self._soft_limits, self.command, target, strict=True)  # an axis may come back from outside
            if not all(min(low, now) <= x <= max(high, now) for low, high, now, x in spans):
                self.alarm = SOFT_LIMIT_ALARM
            elif target != self.command:
                self.command, self._filter_steps_left = target, len(self._filter_weights)
            if self._filter_steps_left or self._drifting:
                self._move_arm()

    def _switch_brakes(self) -> None:
        self._powered = self.servo
        if self.servo and not self._sag_recovers:
            self.command = (self.command + self._sagged).tolist()
            self._filter_input += self._sagged
            self._filtered, self._sagged = self._filtered + self._sagged, np.zeros_like(self._sagged)
        self._sag_target = self._sag * (not self.servo)
        self._drifting |= bool((self._sagged != self._sag_target).any())

    def _move_arm(self) -> None:
        self._filter_steps_left = max(self._filter_steps_left - 1, 0)
        self._filter_input[1:] = self._filter_input[:-1]
        self._filter_input[0] = self.command
        before, self._filtered = self._filtered, self._filter_weights @ self._filter_input
        if self._creep_decay or self._drifting:
            self._creep = np.clip((self._creep + self._filtered - before) * self._creep_decay, -_CREEP, _CREEP)
            self._sagged = self._sagged + np.clip(self._sag_target - self._sagged, -_SAG_STEP, _SAG_STEP)
            self._drifting = bool(np.abs(self._creep).max() > 0.4 or (self._sagged != self._sag_target).any())
        actual = np.rint(self._filtered - self._creep + self._sagged)
        if self.jammed is not None:
            actual[self.jammed] = self.actual[self.jammed]
        self.actual = actual
        self._history.append((self.time, actual))

    @abstractmethod
    def at_rest(self) -> bool:
        """Whether a step would change nothing."""

    @abstractmethod
    def interpolate(self) -> list[float]:
        """Run one step; return the commanded pulses."""
