"""The jog of a button that is held down: one verified move that leads as far as the way is free."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Literal

from msgspec import Meta

from motiond.daemon.cell.work_tables import look_up
from motiond.daemon.jobs.job import Job, Move
from motiond.daemon.jobs.planning import Plan
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot
from motiond.models.robot.tracks import ARM, YAW
from motiond.models.schema import Record
from motiond.models.units import POSE_NAMES, joint_unit

TRAVEL = {"mm": 500.0, "deg": 45.0}  # of one press
_FINEST = 1e-3  # of that; the search ends this close to what is in the way
_CLOSE_ENOUGH = 0.05  # of the way that is free; each try delays the start, and the next press goes closer


class HeldJog(Record, frozen=True):
    """A jog along or about one axis, for as long as a button is down, and no farther than `distance` mm or degrees."""

    axis: str
    along: Literal["joints", "frame", "tool", "base"]
    direction: Literal[-1, 1]
    tool: str | None = None
    frame: str | None = None
    distance: Annotated[float, Meta(ge=0.001, le=1e6)] | None = None

    def unit(self, robot: Robot) -> str:
        """Raise if the robot has no such axis."""
        if not (axes := jog_axes(robot).get(self.along)):
            raise MotionError(ErrorCode.UNSUPPORTED, f"{robot.name} has no tracked base; jog a joint or the tool")
        return look_up("joint" if self.along == "joints" else "direction", self.axis, axes)

    def travel(self, robot: Robot) -> float:
        return min(self.distance or math.inf, TRAVEL[self.unit(robot)])

    def job(self, distance: float, joints: Sequence[float]) -> Job:
        """From these joints [rad, m], which give a tracked base its heading."""
        steps = {self.axis: self.direction * distance}
        if (self.along, self.axis) == ("base", "forward"):
            steps = {"px": steps["forward"] * math.cos(joints[YAW]), "py": steps["forward"] * math.sin(joints[YAW])}
        along = "joints" if self.along == "base" else self.along
        frame = self.frame if along == "frame" else None
        return Job([Move(jog=steps, along=along, tool=self.tool, frame=frame, held_down=True)])


def jog_axes(robot: Robot) -> dict[str, dict[str, str]]:
    """The unit of each axis, by what it lies along."""
    joints = [(name, joint_unit(robot, index)) for index, name in enumerate(robot.joint_names)]
    in_space = dict(zip(POSE_NAMES, ["mm"] * 3 + ["deg"] * 3, strict=True))
    axes = {"joints": dict(joints[ARM] if robot.tracks else joints), "frame": in_space, "tool": in_space}
    return axes | ({"base": {"forward": "mm", "yaw": "deg"}} if robot.tracks else {})


def farthest(jog: HeldJog, robot: Robot, inputs_on: int, plan: Callable[[float], Plan]) -> tuple[float, Plan]:
    """The longest distance that `plan` accepts, by halving, and its plan. Raise if not even the least step is free.

    Args:
        inputs_on: as bits. A jog never waits, so it ends before a zone that no input lifts at present.
    """

    def attempt(distance: float) -> Plan:
        planned = plan(distance)
        if closed := next((gate for gate in planned.gates if gate.inputs & ~inputs_on), None):
            problem = f"the jog would go into zone {closed.zone!r}, which no input lifts at present"
            raise MotionError(ErrorCode.COLLISION, problem)
        return planned

    unit, blocked = jog.unit(robot), jog.travel(robot)
    finest = _FINEST * TRAVEL[unit]
    try:
        return blocked, attempt(blocked)
    except MotionError as error:
        obstacle = error.with_traceback(None)
    free = min(finest, blocked)
    try:
        best = attempt(free)
    except MotionError as error:
        if error.code not in (ErrorCode.JOINT_LIMIT, ErrorCode.COLLISION):
            raise
        raise error.reworded(f"not even {free:g} {unit} are free that way: {_cause(error)}") from None
    while blocked - free > max(finest, _CLOSE_ENOUGH * free):
        middle = round((free + blocked) / 2, 3)
        try:
            free, best = middle, attempt(middle)
        except MotionError as error:
            blocked, obstacle = middle, error.with_traceback(None)
    note = f"the jog ends after {free:.4g} {unit}; beyond, {_cause(obstacle)}"
    return free, replace(best, notes=[note, *best.notes])


def _cause(error: MotionError) -> str:
    return error.message.removeprefix("move 1: ")
