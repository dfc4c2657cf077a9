"""The moves of a job as the planners take them: in m, rad and s, with (4, 4) poses in the robot's base frame."""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar, Literal

from msgspec import Struct

from motiond.models.arrays import Floats
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.robot.model import Robot
from motiond.models.shapes import NOTHING, Carried
from motiond.planners.cartesian.strokes import ProcessPath, Stroke

MIN_BLEND_RADIUS = 1e-6  # m; a smaller corner would be lost in rounding

Kind = Literal["pose", "axis", "position"]


class _Record(Struct, frozen=True, eq=False):
    """Compared by identity, since arrays have no plain equality."""


class Tool(_Record, frozen=True):
    """One for each tool of a cell, and one with no name for the robot's own tip."""

    name: str | None
    pose: Floats  # of its centre point, from the robot's own tip
    tip: Robot  # the robot whose tip is that centre point

    def mounted_on(self, robot: Robot) -> Robot:
        """The tip of another robot with this tool."""
        return robot if self.name is None else robot.with_tool(self.pose)


class JointTarget(_Record, frozen=True):
    joints: Floats  # (n,), not yet checked against the joints' ranges


class BaseTarget(JointTarget, frozen=True):
    """A pose of a tracked base, so its `joints` are only px, py and yaw. The arm stays as it is."""


class PoseTarget(_Record, frozen=True):
    """A target for the tool's centre point.

    Attributes:
        kind: how much of `pose` counts: all of it, the position and the z axis, or the position alone.
        configuration: the one that IK is to solve in: "keep", "any", or a name.
        near: (n,) joints to solve from, in place of the present ones.
        as_written: the job's own numbers, only for a refusal to quote.
        chosen: (n,) the solution to end on, if the paths after it cannot run from the nearest one.
    """

    pose: Floats
    kind: Kind = "pose"
    configuration: str = "keep"
    near: Floats | None = None
    as_written: Sequence[float] = ()
    chosen: Floats | None = None


Target = JointTarget | PoseTarget


class Output(_Record, frozen=True):
    bit: int
    on: bool


class Switch(_Record, frozen=True):
    distance: float  # of the tool's path after the move's start; if negative, before its end
    outputs: tuple[Output, ...]


class Process(_Record, frozen=True):
    """A process path, and the strokes that it is run as. They hold its speeds, and its switches along the way."""

    path: ProcessPath
    strokes: Sequence[Stroke]
    row_name: Callable[[int], str]  # as the job has it, from the row's index


class BaseMove(_Record, frozen=True, kw_only=True):
    """What every move has.

    Attributes:
        number: in its job, from 1.
        blend_radius: around the target, within which it may merge into the next move.
        dwell: how long to stand at the target, after `outputs` are set.
        outputs: set at the target, or in the middle of its blend.
        switches: outputs that are set along the way.
        parked: a tracked base must not move.
        locked: the names of the joints that must not move, in the robot's order.
        waits: it begins only on a signal, which the plan marks with an event.
        carried, carried_after: the parts on its way, and from where its outputs switch.
        puts_down: the parts that it brings to where they are let go, and that may touch there.
        loaded, loaded_after: the robot with its tools and those parts; None if its dynamics are unknown.
    """

    noun: ClassVar[str]  # for messages

    number: int
    tool: Tool
    blend_radius: float = 0.0
    dwell: float = 0.0
    outputs: tuple[Output, ...] = ()
    switches: tuple[Switch, ...] = ()
    parked: bool = False
    locked: tuple[str, ...] = ()
    waits: bool = False
    carried: Carried = NOTHING
    carried_after: Carried = NOTHING
    puts_down: Carried = NOTHING
    loaded: LoadedRobot | None = None
    loaded_after: LoadedRobot | None = None

    @property
    def name(self) -> str:
        return f"move {self.number}"

    @property
    def changes_load(self) -> bool:
        return self.carried != self.carried_after

    @property
    def blends(self) -> bool:
        """Whether it asks to; it may have to stop all the same."""
        return self.blend_radius >= MIN_BLEND_RADIUS


class Dwell(BaseMove, frozen=True):
    """A move without a target, which only sets outputs and stands."""

    noun = "a move with no target"


class JointMove(BaseMove, frozen=True):
    """Point-to-point motion in joint space."""

    noun = "a joint move"

    target: Target
    via: tuple[Floats, ...] = ()  # (n,) joints each, which it passes without stopping


class FreeMove(JointMove, frozen=True):
    """A joint move that goes round whatever is in its way. It has no via points."""

    noun = "a free move"


class CartesianMove(BaseMove, frozen=True, kw_only=True):
    """Motion that keeps the tool on a path. A target that is only a position keeps the orientation before it."""

    target: Target
    speed: float = math.inf  # of the tool's centre point
    constant_speed: bool = False  # refuse the job rather than slow down
    kind: Kind = "pose"  # how much counts of the whole poses that it passes
    spins: bool = False  # the robot has all six axes, and chooses the tool's turn about z
    lift_off: float = 0.0  # m by which a process path may draw the tool back, to take it up from other joints
    process: Process | None = None  # of a spline or a polyline, whose own poses then only sample the strokes


class Line(CartesianMove, frozen=True):
    noun = "a line"


class Arc(CartesianMove, frozen=True):
    noun = "an arc"

    via: PoseTarget  # if it is only a position, the tool turns evenly through it


class Polyline(CartesianMove, frozen=True):
    """Lines, with a stop at each corner."""

    noun = "a line"

    corners: Floats  # (k, 4, 4)


class Spline(CartesianMove, frozen=True):
    """A joint move to `entry`, and from there a cubic spline that stops at sharp corners."""

    noun = "a spline"

    entry: PoseTarget
    through: Floats  # (k, 4, 4), beginning with the entry's pose


class StepSize(_Record, frozen=True):
    """How far a step goes and turns."""

    distance: float
    angle: float


class Jog(BaseMove, frozen=True, kw_only=True):
    """A step from wherever the robot stands."""

    noun = "a jog"

    size: StepSize
    joint_speeds: Floats  # (n,) the jog speed for each joint's kind
    steady: bool = False  # it keeps one speed between its ramps, as a long jog must that someone steers by eye


class JointJog(Jog, frozen=True):
    steps: Floats  # (n,)


class CartesianJog(Jog, frozen=True):
    """A line that shifts the tool's centre point, and turns the tool about it."""

    step: Floats  # (4, 4), in `axes`
    axes: Floats | None  # (3, 3); None for the tool's own
    min_duration: float  # at the jog speeds


AnyMove = Dwell | JointMove | Line | Arc | Polyline | Spline | JointJog | CartesianJog


def keeps_constant_speed(move: AnyMove) -> bool:
    return isinstance(move, CartesianMove) and move.constant_speed
