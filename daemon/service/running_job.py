"""The job that the streamer has, and where in it the robot is."""

import math
from dataclasses import dataclass, field

import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.planning import Plan
from motiond.daemon.service.blending import Passing
from motiond.daemon.service.job_handle import JobHandle
from motiond.daemon.service.splicing import Splicing
from motiond.models.errors import MotionError

_SPEED_STEP = 1e-5  # s


@dataclass(eq=False)
class RunningJob:
    """Only the machine changes it."""

    number: int
    handle: JobHandle
    plan: Plan
    stop_cause: MotionError | None = None  # the first reason why it was told to stop
    splicing: Splicing | None = None  # of the next job: under way, or else given up because this one is stopping
    passing: list[Passing] = field(default_factory=list)  # the open jobs that blend into it, oldest first
    stops_at_end: bool = False  # the next job cannot blend on
    time: float = 0.0  # of the last setpoint

    @property
    def handles(self) -> list[JobHandle]:
        """Of the open jobs whose moves are in its plan. The robot is at the first."""
        return [*(each.handle for each in self.passing), self.handle]

    @property
    def offered(self) -> JobHandle | None:
        """The job that may already have taken over, though the streamer has yet to say so."""
        return self.splicing.handle if self.splicing and self.splicing.offer else None

    @property
    def move_number(self) -> int:
        plan, now = self._current
        return plan.move_at(now)

    @property
    def progress(self) -> float:
        """0 to 1, of the job that the robot is at."""
        plan, now = self._current
        return plan.progress_at(now)

    def tool_speed(self, cell: Cell, joints: list[float], velocity: list[float], lag: float) -> float:
        """[m/s] of the tool of the move that the robot is at, `lag` [s] of the plan behind the last setpoint."""
        plan, now = self._current
        tip = cell.tip(plan.move_tools[plan.move_at(now - lag) - 1])
        here, ahead = tip.fk(np.array(joints) + np.outer([0.0, _SPEED_STEP], velocity))[:, :3, 3]
        return math.dist(here, ahead) / _SPEED_STEP

    @property
    def _current(self) -> tuple[Plan, float]:
        """The plan of the job that the robot is at, and the last setpoint's time in that."""
        return (self.passing[0].plan, self.time - self.passing[0].origin) if self.passing else (self.plan, self.time)
