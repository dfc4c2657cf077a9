"""What is to be planned, and the refusal of a path that has no way."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.kinematics import Flags
from motiond.models.robot.model import Robot
from motiond.models.robot.tracks import BASE, PX
from motiond.planners.cartesian.curve import ToolCurve, position_text
from motiond.planners.cartesian.tracing import Tracer
from motiond.planners.verifier.collision import CollisionChecker

_USUAL_SPEED = 0.25  # m/s of the tool, at which a joint at its top speed has a cost of 1 for each m
_QUICKEST = 2.0  # rad/s or m/s; a quicker joint counts as no quicker, or the wrist would do all the work
_BASE_WEIGHT = 1.5  # the arm is the more exact
_COMFORT_SHARE, _MAX_COMFORT = 0.15, 0.5  # of a joint's range, and in rad or m


class PathProblem(NamedTuple):
    """Curves that follow each other, with a stop between each two.

    Attributes:
        speeds: [m/s] that the tool should be able to keep on each curve; infinity if none is set.
        start: (n,) where the robot stands.
        tolerance: [m] within which the tool must stay on the curves.
        checker: with the zones as wide as the controller needs them.
        floor: (k, 3) rows (a, b, c), with a tracked base on its floor while a * px + b * py <= c.
        free: (n,) the joints that may move.
        reluctant: (n,) those of them that move only if the path needs them.
        free_spin: the tool may turn about its z axis.
        can_enter: whether the robot can get from `start` to (n,) joints at the first pose. None if it is to begin as
            it stands.
        fixed_first_spin: even with `free_spin`, the tool is to enter in the whole first pose.
    """

    tracer: Tracer
    tip: Robot
    curves: Sequence[ToolCurve]
    speeds: Sequence[float]
    start: Floats
    tolerance: float
    checker: CollisionChecker
    floor: Floats
    free: Flags
    reluctant: Flags
    free_spin: bool = False
    can_enter: Callable[[Floats], bool] | None = None
    fixed_first_spin: bool = False

    @property
    def drives(self) -> bool:
        return self.tip.tracks is not None and bool(self.free[PX])

    def kind(self, station: int) -> str:
        """How much counts of the pose at a station, as the `target` of `IkSolver`."""
        return "axis" if self.free_spin and (station or not self.fixed_first_spin) else "pose"

    @property
    def offsets(self) -> Floats:
        """[m] of all the curves before each one, and last of them all."""
        return np.cumsum([0.0, *(curve.length for curve in self.curves)])

    def held(self, free: Flags) -> tuple[str, ...]:
        """The names of the other joints than these (n,)."""
        return tuple(name for name, moves in zip(self.tip.joint_names, free, strict=True) if not moves)

    def place_of(self, distance: float) -> tuple[int, float]:
        """The index of the curve at a distance [m] from the first one's start, and the station on it."""
        offsets = self.offsets
        index = int(offsets[1:-1].searchsorted(distance, "right"))
        return index, float(min(distance - offsets[index], self.curves[index].length))

    def rate_weights(self) -> Floats:
        """(n,) the root of what each joint's motion costs."""
        weights: Floats = _USUAL_SPEED / np.minimum(self.tip.limits[0], _QUICKEST)
        if self.tip.tracks:
            weights[BASE] *= _BASE_WEIGHT
        return weights

    def comfort(self) -> Floats:
        """(n,) how far [rad or m] from its limits each joint had better stay."""
        comfort: Floats = np.minimum(_COMFORT_SHARE * (self.tip.upper - self.tip.lower), _MAX_COMFORT) + 1e-9
        if self.tip.tracks:
            comfort[BASE] = 0.05, 0.05, math.radians(15)
        return comfort


class Blocked(Exception):
    """No way was found past `distance` [m] along the curves.

    Attributes:
        cause: completes "at this place, ...".
        remedy: what would work.
        is_hopeless: the robot cannot take the pose there at all, so that lifting off would not help.
        strained: [m] before that place, in which the only ways left were far dearer than those before.
    """

    def __init__(
        self,
        distance: float,
        code: ErrorCode,
        cause: str,
        remedy: str = "",
        *,
        joint: str | None = None,
        is_hopeless: bool = False,
        strained: float = 0.0,
    ) -> None:
        super().__init__(cause)
        self.distance, self.code, self.cause, self.remedy = distance, code, cause, remedy
        self.joint, self.is_hopeless, self.strained = joint, is_hopeless, strained

    def refusal(self, problem: PathProblem, pose_name: str = "", remedy: str = "") -> MotionError:
        """With the tool's place, any name for the pose there, and a `remedy` in case it has none of its own."""
        index, station = problem.place_of(self.distance)
        place = position_text(problem.curves[index].poses(np.array([station]))[0]) + f" ({pose_name})" * bool(pose_name)
        return MotionError(self.code, f"at {place} {self.cause}; {self.remedy or remedy}", joint=self.joint)
