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
ARRIVED = Pose(2e-4, math.inf, 3e-4)  # a standing base can do nothing about a sideways error
COASTING = 0.05  # s
SETTLING = 1.0  # s for which the law goes on after the reference has stopped, or longer if it is not yet settled


class Steering:
    """Runs only from the moment the reference moves until it has arrived, so a parked base stays parked.

    Attributes:
        error: the reference as seen from the base.
        accelerations: the reference's, of the left and the right belt.
    """

    def __init__(self, gains: Gains, half_width: float, settled: Pose, astray: Pose) -> None:
        """Beyond an error of `astray` the job is about to fault, perhaps on a wrong fix, and nothing is corrected."""
        self.error = ORIGIN
        self.accelerations = (0.0, 0.0)
        self._gains, self._half_width, self._astray = gains, half_width, astray
        self._settled = Pose(min(settled.x, settled.y) / 2, math.inf, settled.yaw / 2)
        self._arrived = Pose(min(ARRIVED.x, self._settled.x), math.inf, min(ARRIVED.yaw, self._settled.yaw))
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
        self, now: float, reference: Pose, velocity: Pose, measured: Pose, measured_at: float, lag: float
    ) -> tuple[float, float]:
        """The left and right speed for this tick, for belts that trail their orders by `lag`."""
        self._references.append((now, reference))
        speed = velocity.x * math.cos(reference.yaw) + velocity.y * math.sin(reference.yaw)
        (last_speed, last_turn), self._planned = self._planned, (speed, velocity.yaw)
        faster, turning = (speed - last_speed) / PERIOD, (velocity.yaw - last_turn) / PERIOD
        self.accelerations = faster - turning * self._half_width, faster + turning * self._half_width
        self.error = error = measured.step_to(pose_at(self._references, measured_at - DELAY))
        if abs(speed) + abs(velocity.yaw) > 1e-7:
            self._until = now + SETTLING
        elif self._has_arrived(now):
            self._until = -math.inf
        if not self.active:
            return 0.0, 0.0

        gains = self._gains
        more_speed = speed * (math.cos(error.yaw) - 1) + gains.along * error.x
        damping = abs(speed) * 2 * math.sqrt(gains.sideways) + gains.heading
        more_turn = speed * gains.sideways * error.y + damping * math.sin(error.yaw)
        correction = 1000 * (abs(more_speed) + abs(more_turn) * self._half_width)
        share = min(1.0, gains.max_correction / correction) if correction and _within(error, self._astray) else 0.0
        speed += (lag - DELAY) * faster + share * more_speed
        turn = velocity.yaw + (lag - DELAY) * turning + share * more_turn
        return speed - turn * self._half_width, speed + turn * self._half_width

    def _has_arrived(self, now: float) -> bool:
        if now > self._until:
            return _within(self.error, self._settled) or not _within(self.error, self._astray)
        # The measurement is old, and the base may pass the goal on its way: the reference must have stood as long.
        return now > self._until - SETTLING + COASTING and _within(self.error, self._arrived)


def _within(error: Pose, bounds: Pose) -> bool:
    return abs(error.x) < bounds.x and abs(error.y) < bounds.y and abs(error.yaw) < bounds.yaw
