"""Single moves of a robot on a fixed base."""

from typing import NamedTuple

from motiond.daemon.cell_file import Prefer
from motiond.daemon.job import Move
from motiond.daemon.targets import Targets
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot import Robot
from motiond.models.trajectory import Trajectory
from motiond.planners import plan_move


class Timing(NamedTuple):
    """The arguments of `plan_move` that a job chooses."""

    method: str
    prefer: Prefer
    duration: float | None
    seed: int


class ArmMoves:
    def __init__(self, robot: Robot, targets: Targets) -> None:
        self._robot = robot
        self._targets = targets

    def plan(self, move: Move, start: Floats, timing: Timing) -> Trajectory:
        if move.follows_tool_path:
            raise MotionError(ErrorCode.UNSUPPORTED, "tool paths are not available on this robot; send a joint move")
        waypoints = [start]
        for via in move.via:
            waypoints.append(self._targets.joints(via, waypoints[-1]))
        waypoints.append(self._targets.goal(move, waypoints[-1], timing.seed))
        return plan_move(self._robot, waypoints, **timing._asdict())

    def verify(self, trajectory: Trajectory) -> None:
        """An arm has only its joint limits."""

    def pacing(self, trajectory: Trajectory) -> tuple[Trajectory, Floats]:
        return trajectory, self._robot.limits
