"""A MotoROS server on loopback. It has its own parser and constants, and checks only what the real one checks."""

import contextlib
import gc
import math
import struct
import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np

from motiond.drivers.yaskawa.emulation import BORROWED_PULSES, LOOPBACK, PERIOD, ArmOptions, Cabinet, Peer
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot import Robot

SPEED_STEP_ALARM = 4414
_PERIOD_MS = round(PERIOD * 1000)
_QUEUE = 200
_NEAR = 30  # pulses
_SPEED_STEP = 0.15  # of top speed, gained within one period
_JOB_SETTLES = 0.08  # s after START_TRAJ_MODE is answered until a step is taken
_SIZES = {1: 16, 14: 152, 2001: 68}
_OK, _BUSY, _FALSE = (0, 0), (1, 0), (2, 0)


class Options(ArmOptions, frozen=True):
    byte_order: Literal["little", "big"] = "little"
    lag: Annotated[float, msgspec.Meta(ge=0.01, le=1)] = 0.2  # s by which the arm trails the command
    start_time: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0.11  # s that START_TRAJ_MODE takes
    clock_error: Annotated[float, msgspec.Meta(ge=-0.1, le=0.1)] = 0.0  # 1e-4: the controller's runs 100 ppm fast
    # These two take the place of `lag` in the arm alone: the driver's table still tells of `lag`.
    filter_time: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None  # s of the moving average; default `lag`
    delay: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None  # s of pure delay; default half of `lag`
    status_period: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0  # s between MotoROS's looks at the switches
    foreign_job: bool = False  # the controller is running a job of its own


class Point(NamedTuple):
    """A point that the server took."""

    arrival: float
    sequence: int
    ms: int
    position: Floats
    velocity: Floats


class Emulator(Cabinet):
    """Ground truth is in `points`, `underruns`, `shortest_queue` and `take_motion()`.

    Faults, besides the switches and the network's:
        feedback: "silent", "nan", "jump" or "short" spoils the state port's positions.
        reply_delays: sequence number -> seconds by which that point's reply is late; infinity loses it.
        busy_replies: so many of the next points are answered BUSY.
        other_job: the controller runs a job of its own.
        latched: 5011 or 5012, which stand until the next START_TRAJ_MODE.
        numbers_alarms: clear it for a version whose status gives an alarm the number 0.
        speed_limit: the share of real time at which the queue is run, as under the safety unit's limit.
    """

    def __init__(self, robot: Robot, options: Options) -> None:
        steps = round(options.lag / PERIOD)
        delayed = steps // 2 if options.delay is None else round(options.delay / PERIOD)
        averaged = steps if options.filter_time is None else round(options.filter_time / PERIOD)
        super().__init__(robot, BORROWED_PULSES, [0.0] * delayed + [1.0] * (averaged + 1), options)
        self.driver_table: dict[str, Any] = {}
        self.points: deque[Point] = deque(maxlen=100_000)
        self.underruns = 0
        self.shortest_queue = math.inf  # s of motion that were left when a point came for a moving arm
        self.feedback: Literal["good", "silent", "nan", "jump", "short"] = "good"
        self.reply_delays: dict[int, float] = {}
        self.busy_replies = self.latched = 0
        self.numbers_alarms, self.speed_limit = True, 1.0
        self.other_job, self.trajectory_mode = options.foreign_job, False
        self._status, self._status_until = b"", 0.0
        self._options, self._top_speeds = options, robot.limits[0]
        self._order = {"little": "<", "big": ">"}[options.byte_order]
        self._client: Peer | None = None
        self._watchers = threading.Semaphore(4)
        self._last: Point | None = None
        self._uncut: deque[tuple[float, list[float]]] = deque()  # increments of the one pending point
        self._queue: deque[tuple[float, list[float]]] = deque()  # milliseconds, and the pulses at their end
        self._step = np.zeros(robot.dof)
        self._takes_steps_at = 0.0
        self._running = False  # the last increment did not end at rest

    def at_rest(self) -> bool:
        if self._not_ready():  # the queue stays, and would go on if the job were resumed from outside
            self._uncut.clear()
            self.trajectory_mode = self._running = False
            self._step[:] = 0
            return True
        return not (self._queue or self._uncut or self._running)

    def interpolate(self) -> list[float]:
        if self.at_rest() or self._client is None:
            return self.command
        if self.time < self._takes_steps_at:
            self.latched = 5012
            self._empty()
            return self.command
        while self._uncut and len(self._queue) < _QUEUE:
            self._queue.append(self._uncut.popleft())
        target, left = self.command, _PERIOD_MS * (1 + self._options.clock_error) * self.speed_limit
        while self._queue and left > 1e-9:
            ms, end = self._queue.popleft()
            if ms > left + 1e-9:
                self._queue.appendleft((ms - left, end))
                end = [a + (b - a) * left / ms for a, b in zip(target, end, strict=True)]
            target, left = end, left - ms
        step = np.abs(np.subtract(target, self.command))
        if (step - self._step > _SPEED_STEP * self._top_speeds * self.per_rad * PERIOD + _NEAR).any():
            self.alarm = SPEED_STEP_ALARM
            return self.command
        dry = left > 1e-9
        if dry and self._running and self._last and self._last.velocity.any():
            self.underruns += 1
        self._step, self._running = step, not dry
        return target

    def _empty(self) -> None:
        self._queue.clear()
        self._uncut.clear()
        self._last, self._running = None, False
        self._step[:] = 0

    def _not_ready(self) -> int:
        causes = (
            (5001, self.alarm),
            (5003, self.emergency_stop),
            (5004, not self.play),
            (5005, not self.remote),
            (5006, not self.servo),
            (5007, self.pendant_hold or self.external_hold),
            (self.latched, self.latched),
            (5009, self.other_job),
            (5008, not self.trajectory_mode),
        )
        return next((subcode for subcode, stands in causes if stands), 0)

    def _frame(self, kind: int, comm: int, layout: str, *fields: float) -> bytes:
        rest = struct.pack(f"{self._order}3i{layout}", kind, comm, int(comm == 3), *fields)
        return struct.pack(f"{self._order}i", len(rest)) + rest

    def serve_state(self, peer: Peer) -> None:
        if not self._watchers.acquire(blocking=False):
            return
        try:
            while True:
                with self.present():
                    if self.time >= self._status_until:
                        self._status, self._status_until = self._status_frame(), self.time + self._options.status_period
                    frames = self._feedback_frame() + self._status
                peer.write(frames)
                peer.pause(0.025)
        finally:
            self._watchers.release()

    def _feedback_frame(self) -> bytes:
        slots = np.zeros(30)
        slots[: len(self.actual)] = self.reading / self.per_rad
        slots[0] += {"nan": math.nan, "jump": math.pi / 2}.get(self.feedback, 0.0)
        count = 5 if self.feedback == "short" else 30
        return b"" if self.feedback == "silent" else self._frame(15, 1, f"2if{count}f", 0, 2, 0.0, *slots[:count])

    def _status_frame(self) -> bytes:
        moving = bool(self._queue) or bool(np.abs(self.reading - self.command).max() > _NEAR)
        number = self.alarm * self.numbers_alarms
        fields = (self.servo, self.emergency_stop, number, self.alarm > 0, moving, 1 + self.play)
        return self._frame(13, 1, "7i", *fields, not self._not_ready())

    def serve_motion(self, peer: Peer) -> None:
        with self.present():
            if self._client and self._queue:
                return
            if self._client:
                self._client.dropped = True
            self._client = peer
        try:
            while self._answer(peer, peer.read(1024)):  # like the real server, one read is one message
                pass
        finally:
            with self.present():
                if self._client is peer:
                    self._client = None

    def _answer(self, peer: Peer, data: bytes) -> bool:
        kind = struct.unpack_from(f"{self._order}i", data, 4)[0] if len(data) >= 16 else None
        group, sequence, command = -1, -1, kind or 0
        if kind is None or len(data) != _SIZES.get(kind, len(data)):
            outcome = (3, 3001)
        elif kind == 1:
            peer.write(self._frame(1, 3, ""))
            return True
        elif kind == 14:
            group, sequence, valid, stamp, *slots = struct.unpack_from(f"{self._order}3i31f", data, 16)
            with self.present():
                outcome = self._take_point(group, sequence, valid, stamp, np.reshape(slots, (3, 10)))
            if outcome == _OK:
                peer.pause(self.reply_delays.pop(sequence, 0.0))
        elif kind == 2001:
            group, sequence, command = struct.unpack_from(f"{self._order}3i", data, 16)
            if command == 200130:
                return False
            with self.present():
                outcome = self._control(command)
            peer.pause(self._options.start_time * (command == 200121))
        else:
            outcome = (3, 3003)
        peer.write(self._frame(2002, 3, "5i40x", group, sequence, command, *outcome))
        return True

    def _control(self, command: int) -> tuple[int, int]:
        match command:
            case 200101:
                return (2, subcode) if (subcode := self._not_ready()) else _OK
            case 200102:
                return 0, len(self._queue)
            case 200111:
                self._empty()
            case 200112:
                self._power()
                return _OK if self.servo else _FALSE
            case 200113:
                self.servo = False
            case 200114:
                self._clear_alarm()
            case 200121:
                self.latched = 0
                if not self.trajectory_mode:
                    self._empty()
                    self._takes_steps_at = self.time + self._options.start_time + _JOB_SETTLES
                if (
                    not (self.emergency_stop or self.pendant_hold or self.external_hold or self.other_job)
                    and self.remote
                ):
                    self._clear_alarm()
                    self._power()
                    self.trajectory_mode = self.servo
                return (5, subcode) if (subcode := self._not_ready()) else _OK
            case 200122:
                if self._queue:
                    return _FALSE
                self.trajectory_mode = False
            case _:
                return 3, 3006
        return _OK

    def _power(self) -> None:
        self.servo_requests += not self.servo
        self.servo = self.play and not self.emergency_stop

    def _clear_alarm(self) -> None:
        self.alarm_resets += self.alarm > 0
        self.alarm = 0

    def _take_point(self, group: int, sequence: int, valid: int, stamp: float, slots: Floats) -> tuple[int, int]:
        if subcode := self._not_ready():
            return 5, subcode
        for subcode, wrong in (
            (3004, group),
            (3015, valid & 7 != 7),
            (3016, not abs(stamp) < 14400),
            (3005, sequence < 0),
        ):
            if wrong:
                return 3, subcode
        position, velocity = slots[:2, : len(self.command)]
        point = Point(time.monotonic(), sequence, int(stamp * 1000), position, velocity)
        if sequence and (self._uncut or self.busy_replies):
            self.busy_replies = max(self.busy_replies - 1, 0)
            return _BUSY
        if not sequence and not np.abs(position * self.per_rad - self.command).max() <= _NEAR:
            return 3, 3011
        if not (np.abs(velocity) <= self._top_speeds * (1 + 1e-6)).all():
            return 3, 3013
        self.points.append(point)
        if not sequence:
            self._last = point
        elif self._last and point.ms > self._last.ms:
            if self._last.velocity.any():
                self.shortest_queue = min(self.shortest_queue, sum(ms for ms, _ in self._queue) / 1000)
            self._cut(self._last, point)
            self._last = point
        return _OK

    def _cut(self, first: Point, second: Point) -> None:
        """A cubic through both points, cut at each interpolation period."""
        cuts = np.array([*range((first.ms // _PERIOD_MS + 1) * _PERIOD_MS, second.ms, _PERIOD_MS), second.ms])
        span = (second.ms - first.ms) / 1000
        u = ((cuts - first.ms) / 1000 / span)[:, None]
        radians = first.position + (second.position - first.position) * u * u * (3 - 2 * u)
        radians += span * u * (1 - u) * (first.velocity * (1 - u) - second.velocity * u)
        lengths = np.diff(cuts, prepend=first.ms)
        self._uncut.extend(zip(lengths.tolist(), np.rint(radians * self.per_rad).tolist(), strict=True))


@contextlib.contextmanager
def emulate(robot: Robot, directory: Path, port: int, options: Options) -> Iterator[Emulator]:
    """Serve motion on `port` and state on the next one; 0 takes any two free ports."""
    if robot.dof > 8 or robot.prismatic.any():
        raise MotionError(
            ErrorCode.UNSUPPORTED, f"the motoros emulator needs up to 8 rotary joints, unlike {robot.name}"
        )
    gc.freeze()  # a full collection over Numba's objects would stall the server for longer than a client's lead
    emulator = Emulator(robot, options)
    with contextlib.closing(emulator.network) as network:
        emulator.driver_table = {
            "kind": "motoros",
            "host": LOOPBACK,
            "port": network.listen(port, emulator.serve_motion),
            "state_port": network.listen(port and port + 1, emulator.serve_state),
            "byte_order": options.byte_order,
            "controller_lag": options.lag,
        }
        yield emulator
