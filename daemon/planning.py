"""From a job to a verified plan: a pure function of cell, job, start and seed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from motiond.daemon.arm_planning import ArmMoves, Timing
from motiond.daemon.cell import Cell
from motiond.daemon.job import Job, Move
from motiond.daemon.mobile_planning import MobileMoves
from motiond.daemon.runlog.records import IkEffort
from motiond.daemon.targets import Targets
from motiond.drivers.interface import Delivery
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import Event, Trajectory
from motiond.planners.verifier import verify, verify_polyline

MAX_DURATION = 4 * 3600.0  # s of motion in one job


class MovePlanner(Protocol):
    """Plans single moves for one kind of robot."""

    def plan(self, move: Move, start: Floats, timing: Timing) -> Trajectory:
        """Plan one move from rest to rest, and confirm that it ends at the move's target."""

    def verify(self, trajectory: Trajectory) -> None:
        """Check whatever this kind of robot must keep to beyond its joint limits."""

    def pacing(self, trajectory: Trajectory) -> tuple[Trajectory, Floats]:
        """What holds and stops must keep within limits, and the (3, m) limits: the joints first, then any more."""


@dataclass(frozen=True)
class Plan:
    trajectory: Trajectory  # as planned
    delivery: Delivery  # as the controller will run it
    pacing: tuple[Trajectory, Floats]
    seed: int
    ik: list[IkEffort]


class JobPlanner:
    """Plans for one cell, in one thread at a time."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._targets = Targets(cell)
        self._moves: MovePlanner = (
            MobileMoves(cell, self._targets) if cell.robot.tracks else ArmMoves(cell.robot, self._targets)
        )

    def plan(self, job: Job, start: Floats) -> Plan:
        robot, defaults = self._cell.robot, self._cell.file.planning
        self._targets.efforts = []
        timing = Timing(
            job.method, job.prefer or defaults.prefer, None, defaults.seed if job.seed is None else job.seed
        )
        parts = self._plan_moves(job, start, self._share_duration(job, start, timing))
        trajectory = Trajectory.join([_marked(part, number) for number, part in enumerate(parts, 1)])
        if trajectory.duration > MAX_DURATION:
            raise MotionError(
                ErrorCode.TOO_LARGE, f"the job takes {trajectory.duration:.0f} s; split it at {MAX_DURATION:.0f} s"
            )
        delivery = self._cell.driver.prepare(robot, robot.limits, trajectory)
        verify(robot, delivery.trajectory, start=start, goal=parts[-1].end)
        self._moves.verify(delivery.trajectory)
        if delivery.polyline is not None:
            verify_polyline(robot, delivery.polyline, 0.0 if delivery.allowance is None else delivery.allowance)
        return Plan(trajectory, delivery, self._moves.pacing(delivery.trajectory), timing.seed, self._targets.efforts)

    def _plan_moves(self, job: Job, start: Floats, timings: list[Timing]) -> list[Trajectory]:
        parts = []
        for number, (move, timing) in enumerate(zip(job.moves, timings, strict=True), 1):
            with _naming_move(number):
                parts.append(self._moves.plan(move, start, timing))
            start = parts[-1].end
        return parts

    def _share_duration(self, job: Job, start: Floats, timing: Timing) -> list[Timing]:
        """A job's duration is shared among its moves in proportion to the least that each needs."""
        if job.duration is None or len(job.moves) == 1:
            return [timing._replace(duration=job.duration)] * len(job.moves)
        fastest = self._plan_moves(job, start, [timing._replace(prefer="time")] * len(job.moves))
        self._targets.efforts = []
        shortest = sum(part.duration for part in fastest)
        if shortest > job.duration:
            raise MotionError(
                ErrorCode.DURATION_TOO_SHORT,
                f"the job cannot be done in {job.duration:g} s; the shortest possible is {shortest + 5e-4:.3f} s",
            )
        return [
            timing._replace(duration=part.duration * (job.duration / shortest) if part.duration else None)
            for part in fastest
        ]


def _marked(part: Trajectory, number: int) -> Trajectory:
    return Trajectory(
        part.knot_times, part.coefficients, part.end, [*part.events, Event(part.duration, "move", number)]
    )


@contextmanager
def _naming_move(number: int) -> Iterator[None]:
    try:
        yield
    except MotionError as error:
        raise MotionError(error.code, f"move {number}: {error}") from None
