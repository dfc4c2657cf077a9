"""The simulator's servo model, stepped once a tick."""

import math
from pathlib import Path

import numpy as np

from motiond.drivers.interface import Command, Delivery, Driver, Feedback, Report
from motiond.drivers.sim import Settings
from motiond.drivers.sim.plant import Plant
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot import Robot
from motiond.models.trajectory import TICK
from motiond.models.units import joints_from_user

# A drive has some speed in reserve over what is planned for it.
SPEED_RESERVE = 1.1


class SimDriver(Driver):
    """Each joint closes a fixed share of its error per tick, up to its top speed and its end stops."""

    def __init__(self, robot: Robot, settings: Settings, directory: Path) -> None:
        self._robot = robot
        self._plant = Plant(directory, joints_from_user(robot, settings.start) if settings.start else robot.home)
        self._gain = TICK / settings.lag  # a steady motion is then trailed by exactly `lag`
        self._largest_step = robot.limits[0] * SPEED_RESERVE * TICK
        self._count = joints_from_user(robot, settings.resolution)
        self._target: Floats | None = None
        self._amplitude = joints_from_user(robot, settings.disturbance)
        self._phase_step = 2 * math.pi * settings.disturbance_frequency * TICK if self._amplitude.any() else 0.0
        self._phase = 0.0

    def start(self, delivery: Delivery, rate: float) -> None:
        pass

    def tick(self, now: float, command: Command | None) -> Report:
        plant = self._plant
        problem = self._problem()
        moving = problem is None and self._follow(now)
        if plant.silent[0]:
            return Report()
        if command is not None and problem is None:
            self._target = command.position
            plant.receive(now, command.position)
        position = plant.position + self._vibration(moving)
        reading = np.round(position / self._count) * self._count + plant.encoder_error
        return Report(Feedback(now, reading), problem, busy=moving or self._phase > 0, sent=int(command is not None))

    def halt(self) -> None:
        self._target = None

    def close(self) -> None:
        self.halt()

    def _problem(self) -> MotionError | None:
        if not self._plant.problem[0]:
            return None
        code = ErrorCode(int(self._plant.problem[0]))
        return MotionError(code, f"the simulated controller reports {code.name.lower().replace('_', ' ')}")

    def _vibration(self, moving: bool) -> Floats | float:
        """A sine that starts with the motion, and ends at its first zero after it."""
        if moving or self._phase:
            half_wave = self._phase // math.pi
            self._phase += self._phase_step
            if not moving and self._phase // math.pi != half_wave:
                self._phase = 0.0
        return self._amplitude * math.sin(self._phase) if self._phase else 0.0

    def _follow(self, now: float) -> bool:
        """Move for one tick, and say whether more than half an encoder count is left to go."""
        if self._target is None:
            return False
        position = self._plant.position
        lower, upper = np.minimum(self._robot.lower, position), np.maximum(self._robot.upper, position)
        error = (self._target.clip(lower, upper) - position) * (self._plant.jammed == 0)
        arrived = bool((np.abs(error) < self._count / 2).all())
        step = error if arrived else (error * self._gain).clip(-self._largest_step, self._largest_step)
        self._plant.move(now, position + step)
        return not arrived
