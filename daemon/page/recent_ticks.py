"""The latest measured ticks, so that a page which asks seldom still draws every one."""

from collections import deque
from itertools import takewhile

import numpy as np
from msgspec import Struct

from motiond.daemon.graphics.motion_drawing import Pose, drawn_poses
from motiond.daemon.runlog.records import TickRecord
from motiond.daemon.streamer.messages import Sample
from motiond.models.robot.model import Robot
from motiond.models.units import joints_to_user

KEPT_TICKS = 1500


class TickView(Struct, array_like=True):
    time: float  # by `time.monotonic`
    errors: list[float]  # degrees or mm
    tip: Pose


class RecentTicks:
    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._ticks: deque[TickRecord] = deque(maxlen=KEPT_TICKS)

    def note(self, message: object) -> None:
        if isinstance(message, Sample) and message.tick and message.tick.error and message.tick.act:
            self._ticks.append(message.tick)

    def after(self, instant: float) -> list[TickView]:
        ticks = list(takewhile(lambda tick: tick.time > instant, reversed(self._ticks)))[::-1]
        if not ticks:
            return []
        errors = joints_to_user(self._robot, np.array([tick.error for tick in ticks])).round(4).tolist()
        tips = drawn_poses(self._robot.fk(np.array([tick.act for tick in ticks])))
        return [TickView(tick.time, *rest) for tick, *rest in zip(ticks, errors, tips, strict=True)]
