"""Which parts the robot holds. It follows a job's measured progress, and in doubt a part counts as carried."""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.carrying import LoadChange
from motiond.daemon.service.storage.kept_set import KeptSet
from motiond.daemon.status.outcomes import Outcome
from motiond.daemon.streamer.loop import SERVICE_TIMEOUT
from motiond.daemon.streamer.messages import Ended
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.shapes import NOTHING, Carried, Held, in_order
from motiond.models.trajectory import INSTANT
from motiond.planners.timing.s_curve import braking_time


class CarriedParts:
    """Times are those of the running job's trajectory.

    The disk also has the parts that the robot could still take, were the service to die now.

    Attributes:
        now: those that it holds.
        on_change: is told each new `now`.
    """

    def __init__(self, cell: Cell, directory: Path) -> None:
        possible = [Held(part, tool) for part in cell.file.parts for tool in (None, *cell.file.tools)]
        self.kept = KeptSet(directory / "parts.json", Held, possible, "with no part carried")
        self.now = self._stored = frozenset(self.kept.stored)
        if unknown := self.now - set(possible):
            raise MotionError(
                ErrorCode.INVALID_CELL,
                f"the robot carries {in_order(unknown)[0]}, which the cell file no longer has; put that part and "
                f"tool back, or if the part is gone, delete {self.kept.file.path}",
            )
        if self.kept.missing:
            self.kept.store([], at_length=True)
        self.on_change: Callable[[Carried], None] = lambda carried: None
        limits = cell.robot.limits
        self._owns_clock = cell.driver.capabilities().owns_clock
        self._run_on = (
            math.inf
            if self._owns_clock or cell.file.limits.torque
            else SERVICE_TIMEOUT + 2 * braking_time(limits[0], limits)
        )
        self._ahead: list[LoadChange] = []  # of the robot
        self._commanded = -math.inf  # the time of the last setpoint
        self._cut_off, self._offered = False, NOTHING

    def expected(self, time: float = math.inf) -> Carried:
        """What it will hold just before that time, unless the job is stopped."""
        carried = self.now
        for change in takewhile(lambda change: change.time < time, self._ahead):
            carried = change.applied(carried)
        return carried

    def declare(self, carried: Carried) -> None:
        """As an operator says, between jobs."""
        self._set(carried)

    def offer(self, changes: Sequence[LoadChange]) -> None:
        """A job is about to go to the streamer, which may run it before the service hears so."""
        self._offered = _taken(changes, self._is_in_reach_from(0.0))
        self._set(self.now)

    def begin(self, changes: Sequence[LoadChange]) -> None:
        self._ahead, self._commanded, self._cut_off, self._offered = list(changes), -math.inf, False, NOTHING
        self._set(self.now)

    def splice(self, at: float, changes: Sequence[LoadChange]) -> None:
        """Another job takes over at that time, and later times are its own."""
        kept = (change.spliced(at) for change in self._ahead if change.time < at)
        self._ahead, self._commanded, self._offered = [*kept, *changes], self._commanded - at, NOTHING
        if self._cut_off:
            self.cut_off()
        self._set(self.now)

    def note_setpoint(self, time: float) -> None:
        self._commanded = time
        if self._ahead:
            self._set(self.now)

    def take_until(self, reached: float) -> None:
        """Call it before the outputs switch that are due by then, and `release_until` after."""
        if self._ahead and self._ahead[0].time <= reached:
            self._set(self.now | _taken(self._ahead, lambda change: change.time <= reached))

    def release_until(self, reached: float) -> bool:
        """Say whether the job has passed a change, which the robot may be waiting for."""
        carried, due = self.now, list(takewhile(lambda change: change.time <= reached, self._ahead))
        if due:
            del self._ahead[: len(due)]
            for change in due:
                carried = change.applied(carried)
            self._set(carried)
        return bool(due) and not self._cut_off

    def cut_off(self) -> None:
        """The job is stopping. No gripper opens any more, but the robot may yet brake up to a part."""
        self._ahead, self._cut_off = [change._replace(released=NOTHING) for change in self._ahead], True

    def end(self, ended: Ended) -> None:
        """After some faults, the robot may have gone past the last setpoint that the service heard of."""
        is_lost = ended.tracking is None or (ended.error and ended.error.code is ErrorCode.SERVICE_LOST)
        if ended.outcome is Outcome.FAULTED and (is_lost or self._owns_clock):
            taken = self._in_reach()
        else:
            taken = _taken(self._ahead, lambda change: change.time <= self._commanded + INSTANT)
        self._ahead, self._offered = [], NOTHING
        self._set(self.now | taken)

    def _in_reach(self) -> Carried:
        return self._offered | _taken(self._ahead, self._is_in_reach_from(max(self._commanded, 0.0)))

    def _is_in_reach_from(self, time: float) -> Callable[[LoadChange], bool]:
        return lambda change: change.unguarded <= time + INSTANT and change.time <= time + self._run_on

    def _set(self, carried: Carried) -> None:
        if (to_store := carried | self._in_reach()) != self._stored:
            self._stored = to_store
            self.kept.store(in_order(to_store))
        if carried != self.now:
            self.now = carried
            self.on_change(carried)


def _taken(changes: Sequence[LoadChange], is_due: Callable[[LoadChange], bool]) -> Carried:
    return NOTHING.union(*(change.taken for change in takewhile(is_due, changes)))
