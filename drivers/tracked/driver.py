"""The driver: every tick reads all controllers, steers the base, and sends each controller its orders."""

import math
from pathlib import Path

import numpy as np

from motiond.drivers.interface import Command, Delivery, Driver, Feedback, Report
from motiond.drivers.tracked.alarms import Alarms
from motiond.drivers.tracked.base import Base
from motiond.drivers.tracked.joint import Joint
from motiond.drivers.tracked.link import Link
from motiond.drivers.tracked.odometry import Pose
from motiond.drivers.tracked.settings import Settings
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.mobile import ARM
from motiond.models.robot import Robot
from motiond.models.units import joint_scale, joints_from_user

HEALTH_PERIOD = 1.0  # s between records of voltages and temperatures


class TrackedDriver(Driver):
    def __init__(self, settings: Settings, robot: Robot, directory: Path) -> None:
        settings.validate(robot)
        assert robot.tracks
        self._watchdog = settings.watchdog
        self._links = {name: Link(name, settings, robot.tracks) for name in settings.ports}
        self._alarms = {link: Alarms(link) for link in self._links.values()}
        self._drive = self._links[settings.motors["left"].port]
        try:
            for link in self._alarms:
                link.open()
            self._base = Base(settings, robot, self._drive, directory)
        except MotionError:
            self._close_links()
            raise
        motors = [settings.motors[name] for name in robot.joint_names[ARM]]
        self._joints = [
            Joint(motor, self._links[motor.port], scale, settings.capabilities().max_lag)
            for motor, scale in zip(motors, joint_scale(robot)[ARM].tolist(), strict=True)
        ]
        self._settled = joints_from_user(robot, settings.settle_tolerance)[ARM].tolist()
        self._astray = joints_from_user(robot, settings.following_error)[ARM].tolist()
        self._in_job = False
        self._job_problem: MotionError | None = None
        self._restarted: MotionError | None = None
        self._restarts: dict[Link, int] = {}  # of each link that has been ready
        self._last_tick = self._last_feedback = self._last_health = -math.inf

    def start(self, delivery: Delivery, rate: float) -> None:
        self._in_job, self._job_problem = True, None

    def tick(self, now: float, command: Command | None) -> Report:
        for link, alarms in self._alarms.items():
            link.receive(now)
            alarms.update(now, self._in_job)
            self._watch_restart(link)
        self._base.measure()
        problem = self._problem()
        if self._in_job and (problem := problem or self._unfit(now, command)):
            self._job_problem = problem
            self._stop()
        if self._in_job:
            self._follow(now, command)
        else:
            self._rest()
        self._send(now)
        self._last_tick = now
        return Report(
            feedback=self._feedback(),
            problem=problem,
            busy=self._base.busy,
            sent=int(self._in_job and command is not None),
            detail=self._detail(now),
        )

    def halt(self) -> None:
        self._job_problem = None
        self._stop()

    def reset(self) -> None:
        self._restarted = None
        for alarms in self._alarms.values():
            alarms.reset()

    def fix_pose(self, now: float, x: float, y: float, yaw: float) -> None:
        self._base.fix(now, Pose(x, y, yaw))

    def close(self) -> None:
        self._stop()
        self._close_links()
        self._base.close()

    def _close_links(self) -> None:
        for link in self._alarms:
            link.close()

    def _problem(self) -> MotionError | None:
        found = self._job_problem
        for link, alarms in self._alarms.items():
            found = found or alarms.latched or link.problem
        return found or self._restarted

    def _watch_restart(self, link: Link) -> None:
        if link.ready and self._restarts.setdefault(link, link.restarts) != link.restarts:
            self._restarts[link] = link.restarts
            self._restarted = MotionError(
                ErrorCode.CONTROLLER_RESTARTED,
                f"{link.title} has restarted and lost its counters; home its joints, or send a pose fix, then reset",
            )

    def _unfit(self, now: float, command: Command | None) -> MotionError | None:
        gap = now - self._last_tick
        if gap > self._watchdog:  # the controllers' watchdog does not latch: the next order would drive on
            message = f"no orders went out for {gap:.3f} s, and the controllers stop after {self._watchdog:g} s"
            return MotionError(ErrorCode.LATE_TICK, message)
        if command and not math.isfinite(sum(command.position.tolist()) + sum(command.velocity.tolist())):
            return MotionError(ErrorCode.NOT_FINITE, "a setpoint holds NaN or infinity, and was not sent")
        return None

    def _follow(self, now: float, command: Command | None) -> None:
        if command is None:
            self._base.follow(now, None)
            return
        position = command.position.tolist()
        self._base.follow(now, Pose(*position[:3]), Pose(*command.velocity[:3].tolist()))
        for joint, value in zip(self._joints, position[ARM], strict=True):
            joint.aim(value)

    def _stop(self) -> None:
        self._in_job = False
        self._base.stop()
        for joint, tolerance in zip(self._joints, self._settled, strict=True):
            joint.give_up_beyond(tolerance)

    def _rest(self) -> None:
        """A joint that may have been moved by hand is held where it is, and not pulled back."""
        for joint, tolerance in zip(self._joints, self._astray, strict=True):
            if not joint.link.ready or self._alarms[joint.link].standing:
                joint.let_go()
            else:
                joint.give_up_beyond(tolerance)

    def _send(self, now: float) -> None:
        orders = dict.fromkeys(self._alarms, b"")
        orders[self._drive] = self._base.orders()
        for joint in self._joints:
            if joint.link.ready:
                orders[joint.link] += joint.order()
        for link, alarms in self._alarms.items():
            link.request(now, orders[link] + alarms.release_orders(now))

    def _feedback(self) -> Feedback | None:
        oldest = min([link.samples[-1].arrived if link.ready else -math.inf for link in self._alarms])
        if oldest <= self._last_feedback:
            return None
        self._last_feedback = oldest
        return Feedback(oldest, np.array([*self._base.pose, *[joint.position for joint in self._joints]]))

    def _detail(self, now: float) -> dict[str, object]:
        detail = self._base.detail(now)
        if now - self._last_health >= HEALTH_PERIOD:
            self._last_health = now
            detail["controllers"] = {
                name: {"skipped_replies": link.skipped, **{key.decode(): link.values(key) for key in link.flags}}
                for name, link in self._links.items()
            }
        return detail
