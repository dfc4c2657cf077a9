"""The `[driver]` table of kind "tracked": which motor sits where, and whether that can work."""

from __future__ import annotations

import math
import os
from typing import TYPE_CHECKING, Annotated

import msgspec

from motiond.drivers.interface import Capabilities, DriverSettings
from motiond.drivers.tracked.protocol import BITS_PER_BYTE, COUNTER_RANGE, PERIOD, worst_bytes
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.tracks import ARM, Tracks
from motiond.models.schema import NonNegative, PerJoint, Positive, Record, unknown_name

if TYPE_CHECKING:
    from motiond.models.controller.accuracy import Accuracy
    from motiond.models.robot.model import Robot

TRACKS = ("left", "right")
MAX_RAMP = 50_000.0  # RPM/s, the most that a controller takes
LINE_LOAD = 0.8  # the share of a serial line that a tick may fill; the rest is for the controller's own delays
BASE_ERROR = (3e-4, 3e-4, 5e-4)  # m, m and rad by which steering may leave the base off its setpoint, on odometry
JOINT_ERROR = 1 / 200  # of a motor turn, by which a joint may be off its setpoint


class Motor(Record, frozen=True, omit_defaults=True):
    """One channel of one controller."""

    port: str  # a key of `ports`
    channel: Annotated[int, msgspec.Meta(ge=1, le=3)]
    counts: Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]  # per mm or degree; negative if the motor runs backwards
    zero: Annotated[int, msgspec.Meta(ge=-COUNTER_RANGE, lt=COUNTER_RANGE)] = 0  # the count with the joint at 0
    counts_per_turn: Annotated[int, msgspec.Meta(ge=4, le=1_000_000)] = 4096  # of the motor: 4 x EPPR
    max_rpm: Annotated[int, msgspec.Meta(ge=1, le=30_000)] = 3000
    ramp: Annotated[float, msgspec.Meta(ge=1, le=MAX_RAMP)] | None = None  # RPM/s

    def __post_init__(self) -> None:
        if abs(self.counts) < 1e-3:
            raise ValueError(f"counts is {self.counts:g}; give the encoder counts for one mm or degree")

    @property
    def rpm_per_speed(self) -> float:
        """Signed motor RPM for 1 mm/s or 1 deg/s."""
        return 60 * self.counts / self.counts_per_turn


class Gains(Record, frozen=True):
    """Of the tracking law."""

    along: Annotated[float, msgspec.Meta(ge=0, le=20)] = 5.0  # 1/s
    heading: Annotated[float, msgspec.Meta(ge=0, le=20)] = 5.0  # 1/s
    sideways: Annotated[float, msgspec.Meta(ge=0, le=400)] = 49.0  # 1/m²
    max_correction: NonNegative = 100.0  # mm/s that the law may add to a belt
    track_lag: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.03  # s by which a belt trails its speed command


class Settings(DriverSettings, frozen=True, kw_only=True):
    ports: dict[str, str]  # a name for each controller, and its device
    motors: dict[str, Motor]  # "left", "right", and every joint after px, py and yaw
    baud: Annotated[int, msgspec.Meta(ge=1200, le=4_000_000)] = 115_200
    watchdog: Annotated[float, msgspec.Meta(ge=0.03, le=1)] = 0.1  # s without commands before a controller stops
    reply_timeout: Annotated[float, msgspec.Meta(ge=0.03, le=1)] = 0.12  # s without replies before everything stops
    gains: Gains = Gains()
    path_tolerance: Annotated[float, msgspec.Meta(gt=0, le=1000)] = 10.0  # mm, for a job that states none
    skew: Annotated[float, msgspec.Meta(ge=0, le=0.2)] = 0.005  # s by which two motors may be out of step
    settle_timeout: Positive = 3.0

    def __post_init__(self) -> None:
        places: dict[tuple[str, int], str] = {}
        for name, motor in self.motors.items():
            if motor.port not in self.ports:
                raise ValueError(f"motors.{name}: {unknown_name('port', motor.port, self.ports)}")
            if (other := places.setdefault((motor.port, motor.channel), name)) != name:
                raise ValueError(f"{other} and {name} are both on channel {motor.channel} of port {motor.port!r}")
        if len({self.motors[track].port for track in TRACKS if track in self.motors}) > 1:
            raise ValueError("put left and right on one controller, so that its watchdog stops both together")
        for port in self.ports:
            self._check_line(port)

    def motors_on(self, port: str) -> dict[str, Motor]:
        return {name: motor for name, motor in self.motors.items() if motor.port == port}

    def ramp(self, name: str, tracks: Tracks) -> float:
        """The controller's own ramp [RPM/s]. It must be well above ours, or the motor would trail its setpoints."""
        motor = self.motors[name]
        usual = 3 * tracks.track_acceleration * abs(motor.rpm_per_speed) if name in TRACKS else math.inf
        return motor.ramp or min(usual, MAX_RAMP)

    def capabilities(self) -> Capabilities:
        joints = [motor for name, motor in self.motors.items() if name not in TRACKS]
        trailing = max((motor.max_rpm / (2 * (motor.ramp or MAX_RAMP)) for motor in joints), default=0.0)
        return Capabilities(
            setpoint_rate=1 / PERIOD,
            feedback_rate=1 / PERIOD,
            lag=2 * PERIOD,
            max_lag=0.1 + 2 * trailing,
            owns_clock=False,
            stops="Hold, abort and override shape the next setpoint; a lost link brakes at the controllers' ramps.",
            takes_pose_fix=True,
            splices=True,
        )

    def defaults_for(self, robot: Robot) -> dict[str, PerJoint]:
        """A base that stands still cannot shed a sideways error, so its tolerances are wider than the arm's."""
        arm = len(robot.joint_names[ARM])
        return {
            "settle_tolerance": [15.0, 15.0, 0.5] + [0.05] * arm,
            "following_error": [100.0, 100.0, 10.0] + [2.0] * arm,
        }

    def accuracy(self, robot: Robot) -> Accuracy:
        import numpy as np

        from motiond.models.controller.accuracy import Accuracy
        from motiond.models.units import MM_PER_M, joint_scale

        motors = [self.motors[name] for name in robot.joint_names[ARM]]
        joints = [JOINT_ERROR * motor.counts_per_turn / abs(motor.counts) for motor in motors] / joint_scale(robot)[ARM]
        return Accuracy(np.append(BASE_ERROR, joints), self.skew, self.path_tolerance / MM_PER_M)

    def validate(self, robot: Robot) -> None:
        from motiond.models.units import joints_to_user

        if robot.tracks is None:
            raise _invalid(f"{robot.name} has no tracked base: its first three joints must be px, py and yaw")
        wanted = [*TRACKS, *robot.joint_names[ARM]]
        for name in self.motors:
            if name not in wanted:
                raise _invalid(f"motors: {unknown_name('motor', name, wanted)}")
        if missing := [name for name in wanted if name not in self.motors]:
            raise _invalid(f"motors: give a port, a channel and counts for {', '.join(missing)}")
        if len({os.path.realpath(device) for device in self.ports.values()}) < len(self.ports):
            raise _invalid("ports: two names lead to one device; each controller needs a port of its own")
        for name in TRACKS:
            self._check_track(name, robot.tracks)
        ends = joints_to_user(robot, [robot.lower, robot.upper]).T
        for name, joint_ends in zip(robot.joint_names[ARM], ends[ARM], strict=True):
            farthest = abs(joint_ends * self.motors[name].counts + self.motors[name].zero).max()
            if not farthest < COUNTER_RANGE:
                raise _invalid(
                    f"motors.{name}: its range needs {farthest:.0f} counts; a counter ends at {COUNTER_RANGE}"
                )

    def _check_line(self, port: str) -> None:
        motors = self.motors_on(port)
        if not motors:
            raise ValueError(f"no motor is on port {port!r}; remove it from ports")
        rpms = [motor.max_rpm for name, motor in motors.items() if name in TRACKS]
        channels = max(2, *(motor.channel for motor in motors.values()))
        out, back = worst_bytes(rpms, len(motors) - len(rpms), channels)
        line = self.baud / BITS_PER_BYTE * PERIOD
        if max(out, back) > LINE_LOAD * line:
            raise ValueError(
                f"port {port!r} needs up to {out} bytes out and {back} back every 10 ms, but {self.baud} baud carries "
                f"{self.baud} / {BITS_PER_BYTE} bits x {PERIOD} s = {line:.1f} bytes, of which {LINE_LOAD:.0%} = "
                f"{LINE_LOAD * line:.1f} may be used; "
                f"set baud to {math.ceil(max(out, back) / LINE_LOAD * BITS_PER_BYTE / PERIOD)} or more"
            )

    def _check_track(self, name: str, tracks: Tracks) -> None:
        motor = self.motors[name]
        scale = abs(motor.rpm_per_speed)
        if tracks.track_speed * scale > motor.max_rpm:
            raise _invalid(
                f"motors.{name}: base.track_speed = {tracks.track_speed:g} mm/s needs {tracks.track_speed * scale:.0f} "
                f"RPM, above max_rpm = {motor.max_rpm}; lower it to {math.floor(motor.max_rpm / scale)} mm/s or less"
            )
        if tracks.track_acceleration * scale > self.ramp(name, tracks):
            raise _invalid(
                f"motors.{name}: base.track_acceleration = {tracks.track_acceleration:g} mm/s² needs "
                f"{tracks.track_acceleration * scale:.0f} RPM/s, above the ramp of {self.ramp(name, tracks):g}"
            )


def _invalid(problem: str) -> MotionError:
    return MotionError(ErrorCode.INVALID_CELL, f"driver: {problem}")
