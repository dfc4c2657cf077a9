"""What the steps of planning one job share."""

from typing import NamedTuple

from motiond.models.robot.model import Robot
from motiond.models.shapes import Carried
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.robot_base import RobotBase
from motiond.planners.sequence.slowing.interface import Room
from motiond.planners.sequence.targets import Targets
from motiond.planners.sequence.visits import Visits
from motiond.planners.verifier.collision import CollisionChecker


class JointTiming(NamedTuple):
    """The arguments of `plan_move` and `plan_route` that a job chooses."""

    method: str
    prefer: str
    seed: int
    duration: float | None = None
    effort: str = "thorough"


class Caution(NamedTuple):
    """How much more than usual a job's free moves allow for the controller.

    Attributes:
        room: [m] that routes must keep besides, as far as their goals have it.
        thinning_share: of its usual error, that a driver which sends only some points may make.
    """

    room: float = 0.0
    speed_share: float = 1.0
    thinning_share: float = 1.0
    blends: bool = True


class Context(NamedTuple):
    robot: Robot
    base: RobotBase
    targets: Targets
    timing: JointTiming
    tolerance: float  # m that the plan may be off lines, arcs and splines
    blend_share: float  # of each blend's radius, that the plan may use
    visits: Visits
    notes: list[Note]  # where a target differs from what was asked for
    checker: CollisionChecker
    room: Room  # that routes and whole paths leave for the controller
    caution: Caution

    def carrying(self, carried: Carried) -> "Context":
        return self._replace(checker=self.checker.carrying(carried)) if carried else self
