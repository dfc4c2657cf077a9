"""The tracking law: belt speeds that keep the base on its reference. Units are m, rad and s.

It is Kanayama's law (1990) with two changes of ours: the heading term takes the speed's magnitude, so that it also
works in reverse, and has a constant part, so that it also works in a turn on the spot.
"""

import math
from collections import deque

from motiond.drivers.tracked.odometry import ORIGIN, Pose, pose_at
from motiond.drivers.tracked.protocol import PERIOD
from motiond.drivers.tracked.settings import Gains

DELAY = 0.012  # s by which the base trails its setpoints on purpose, as the arm's joints do
ARRIVED = Pose(2e-4, math.inf, 3e-4)
SETTLING = 1.0  # s for which the law goes on after the reference has stopped


class Steering:
    """Runs only from the moment the reference moves until it has arrived, so a parked base stays parked.

    Attributes:
        error: the reference as seen from the base.
    """

    def __init__(self, gains: Gains, half_width: float, astray: Pose) -> None:
        """Beyond an error of `astray` the job is about to fault, perhaps on a wrong fix, and nothing is corrected."""
        self.error = ORIGIN
        self._gains, self._half_width, self._astray = gains, half_width, astray
        self._references: deque[tuple[float, Pose]] = deque(maxlen=50)
        self._planned = (0.0, 0.0)
        self._until = -math.inf

    @property
    def active(self) -> bool:
        return self._until > -math.inf

    def stop(self) -> None:
        self._references.clear()
        self._planned, self._until = (0.0, 0.0), -math.inf

    def belt_speeds(
        self, now: float, reference: Pose, velocity: Pose, measured: Pose, measured_at: float
    ) -> tuple[float, float]:
        """The left and right speed for this tick."""
        self._references.append((now, reference))
        speed = velocity.x * math.cos(reference.yaw) + velocity.y * math.sin(reference.yaw)
        (last_speed, last_turn), self._planned = self._planned, (speed, velocity.yaw)
        self.error = error = measured.step_to(pose_at(self._references, measured_at - DELAY))
        if abs(speed) + abs(velocity.yaw) > 1e-7:
            self._until = now + SETTLING
        elif now > self._until or _within(error, ARRIVED):
            self._until = -math.inf
        if not self.active:
            return 0.0, 0.0

        gains = self._gains
        more_speed = speed * (math.cos(error.yaw) - 1) + gains.along * error.x
        damping = abs(speed) * 2 * math.sqrt(gains.sideways) + gains.heading
        more_turn = speed * gains.sideways * error.y + damping * math.sin(error.yaw)
        correction = 1000 * (abs(more_speed) + abs(more_turn) * self._half_width)
        share = min(1.0, gains.max_correction / correction) if correction and _within(error, self._astray) else 0.0
        lead = (gains.track_lag + PERIOD / 2 - DELAY) / PERIOD  # ticks by which the orders run ahead of the plan
        speed += lead * (speed - last_speed) + share * more_speed
        turn = velocity.yaw + lead * (velocity.yaw - last_turn) + share * more_turn
        return speed - turn * self._half_width, speed + turn * self._half_width


def _within(error: Pose, bounds: Pose) -> bool:
    return abs(error.x) < bounds.x and abs(error.y) < bounds.y and abs(error.yaw) < bounds.yaw
