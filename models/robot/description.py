"""A serial robot as plain records, in m and rad. It goes through JSON unchanged, and imports no NumPy."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal

from msgspec.structs import replace

from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.dynamics_settings import DynamicsSettings
from motiond.models.robot.links import ZERO, Link, Vector3
from motiond.models.robot.tracks import BASE_JOINTS, Tracks
from motiond.models.schema import Record

MAX_JOINTS = 32
MAX_LENGTH = 1000.0  # m
MAX_ANGLE = 1e6  # rad
MAX_RATIO = 1e6  # between a mimic joint's motion and its source's, either way

_PoseRow = tuple[float, float, float, float]


class Mimic(Record, frozen=True, omit_defaults=True):
    """A coupling: the joint's value is `multiplier` times that of `joint`, plus `offset`."""

    joint: str
    multiplier: float = 1.0
    offset: float = 0.0


class Joint(Record, frozen=True, omit_defaults=True):
    """One step along the chain, as URDF defines it.

    Attributes:
        link: the link that this joint leads to.
        xyz, rpy: the joint's frame in the link before it, with R = Rz Ry Rx.
        axis: in the joint's frame, of any length.
        lower, upper: both None for a continuous joint.
        velocity, acceleration, jerk: None for the defaults.
        backwards: a fixed joint that the chain passes from its child to its parent.
        effort: the torque [N m] or force [N] limit, if the file gives one above 0.
        mimic: the joint that this one follows.
    """

    name: str
    kind: Literal["revolute", "prismatic", "fixed"]
    link: str
    xyz: Vector3 = ZERO
    rpy: Vector3 = ZERO
    axis: Vector3 = (0.0, 0.0, 1.0)
    lower: float | None = None
    upper: float | None = None
    velocity: float | None = None
    acceleration: float | None = None
    jerk: float | None = None
    backwards: bool = False
    effort: float | None = None
    mimic: Mimic | None = None

    def __post_init__(self) -> None:
        if problem := self._origin_problem() or (self.kind != "fixed" and self._motion_problem()):
            raise MotionError(ErrorCode.INVALID_MODEL, f"joint {self.name!r}: {problem}")

    def _origin_problem(self) -> str | None:
        if not all(abs(length) <= MAX_LENGTH for length in self.xyz):
            return f"its origin is at {self.xyz} m; give finite lengths up to {MAX_LENGTH:g} m"
        if not all(abs(angle) <= MAX_ANGLE for angle in self.rpy):
            return f"its origin is turned by {self.rpy}; give finite angles up to {MAX_ANGLE:g} rad"
        return None

    def _motion_problem(self) -> str | None:
        if not 1e-9 < math.hypot(*self.axis) < math.inf:
            return f"its axis is {self.axis}; give a direction, such as 0 0 1"
        if self.mimic and not (math.isfinite(self.mimic.multiplier) and math.isfinite(self.mimic.offset)):
            return f"it mimics {self.mimic.joint!r} by a number that is not finite; correct the multiplier or offset"
        for name in ("velocity", "acceleration", "jerk", "effort"):
            limit = getattr(self, name)
            if limit is not None and not 0 < limit < math.inf:
                return f"its {name} limit is {limit:g}; give a finite limit above 0"
        if self.kind == "revolute" and self.lower is None and self.upper is None:
            return None
        if self.lower is None or self.upper is None:
            return "it needs both a lower and an upper limit"
        bound, unit = (MAX_LENGTH, "m") if self.kind == "prismatic" else (MAX_ANGLE, "rad")
        if not (abs(self.lower) <= bound and abs(self.upper) <= bound):
            return (
                f"its range is {self.lower:g} to {self.upper:g} {unit}; "
                f"keep it within ±{bound:g}, or make a joint without end stops continuous"
            )
        if self.lower == self.upper:
            return "its lower and upper limits are equal; give it a range, or make it fixed or continuous"
        if self.lower > self.upper:
            return "its lower limit is above its upper limit; swap them"
        return None


class Description(Record, frozen=True, omit_defaults=True):
    """All that is known of a robot.

    Attributes:
        joints: those that lead from the link `base` to the tip link, fixed ones included.
        tracks: the tracked base that the first three joints stand for, or None for a robot that is fixed in place.
        links: those of the chain and then those beside it, if the source describes them.
        tool: the rows [R | p] of a tool centre point's pose in the tip link's frame. The tip is then that point.
        side_joints: those beside the chain that its mimic joints follow, such as the drive of a parallel link.
        may_touch: pairs of links that are not checked against each other, as an SRDF file gives them.
        source: the absolute path of the file, from which its meshes are found.
        dynamics: gravity and the drives' losses, which no file states.
    """

    name: str
    base: str
    joints: tuple[Joint, ...]
    tracks: Tracks | None = None
    links: tuple[Link, ...] = ()
    tool: tuple[_PoseRow, _PoseRow, _PoseRow] | None = None
    side_joints: tuple[Joint, ...] = ()
    source: str | None = None
    may_touch: tuple[tuple[str, str], ...] = ()
    dynamics: DynamicsSettings = DynamicsSettings()

    def __post_init__(self) -> None:
        joints = self.moving_joints
        if not 1 <= len(joints) <= MAX_JOINTS:
            raise _invalid(
                f"the chain from {self.base!r} to {self.tip!r} has {len(joints)} moving joints; "
                f"choose a base and a tip with 1 to {MAX_JOINTS} between them"
            )
        name, uses = Counter(joint.name for joint in (*joints, *self.side_joints)).most_common(1)[0]
        if uses > 1:
            raise _invalid(f"{uses} joints are named {name!r}; give each its own name")
        self._check_couplings()
        if self.tracks and not self._begins_with_base_joints():
            raise _invalid(f"{self.name} has tracks, so its first joints must be {', '.join(BASE_JOINTS)}")

    def _check_couplings(self) -> None:
        if len(self.side_joints) > MAX_JOINTS:
            raise _invalid(f"the chain follows more than {MAX_JOINTS} joints beside it; couple its joints directly")
        moving = set()  # the joints that move one of the chain
        for joint in self.moving_joints:
            if joint.mimic and (coupling := self.coupling(joint)).multiplier:
                moving.add(coupling.joint)
                if self.tracks and {joint.name, coupling.joint} & set(BASE_JOINTS):
                    raise _invalid(f"joint {joint.name!r} mimics {coupling.joint!r}; a base's joints cannot be coupled")
        for joint in self.side_joints:
            if joint.kind == "fixed" or (self.coupling(joint).joint not in moving and not joint.mimic):
                raise _invalid(f"joint {joint.name!r} moves no joint of the chain; make those that mimic it fixed")

    @property
    def tip(self) -> str:
        """The name of the tip link."""
        return self.joints[-1].link if self.joints else self.base

    @property
    def moving_joints(self) -> list[Joint]:
        return [joint for joint in self.joints if joint.kind != "fixed"]

    @property
    def independent_joints(self) -> list[Joint]:
        """The entries of q: the joints that mimic no other. A side joint has the place of its first follower."""
        side, entries = {joint.name: joint for joint in self.side_joints}, []
        for joint in self.moving_joints:
            if joint.mimic is None:
                entries.append(joint)
            elif source := side.pop(self.coupling(joint).joint, None):
                entries.append(source)
        return entries

    def coupling(self, joint: Joint) -> Mimic:
        """How a moving joint follows an independent one, which may be itself or lie behind other mimic joints."""
        if joint.mimic is None:
            return Mimic(joint.name)
        known = {other.name: other for other in (*self.moving_joints, *self.side_joints)}
        way, followed, multiplier, offset = [joint.name], joint, 1.0, 0.0
        while (mimic := followed.mimic) is not None:
            if mimic.joint not in known or mimic.joint in way:
                reason = "which closes a loop" if mimic.joint in way else "which is no moving joint"
                steps = ", which mimics ".join(map(repr, [*way[1:], mimic.joint]))
                raise _invalid(
                    f"joint {joint.name!r} mimics {steps}, {reason} and leads to no independent joint; remove a <mimic>"
                )
            followed = known[mimic.joint]
            way.append(followed.name)
            multiplier, offset = multiplier * mimic.multiplier, offset + multiplier * mimic.offset
        if not ((multiplier == 0 or 1 / MAX_RATIO <= abs(multiplier) <= MAX_RATIO) and abs(offset) <= MAX_ANGLE):
            raise _invalid(
                f"joint {joint.name!r} stands at {multiplier:g} * {followed.name!r} + {offset:g}; keep the "
                f"multiplier's size from {1 / MAX_RATIO:g} to {MAX_RATIO:g}, and the offset within ±{MAX_ANGLE:g}"
            )
        return Mimic(followed.name, multiplier, offset)

    def with_joints(self, changes: Mapping[str, Mapping[str, Any]]) -> "Description":
        """With new values for fields of joints, on the chain or beside it, by the joint's name and the field's."""
        joints, side_joints = (
            tuple(replace(joint, **changes[joint.name]) if joint.name in changes else joint for joint in group)
            for group in (self.joints, self.side_joints)
        )
        return replace(self, joints=joints, side_joints=side_joints)

    def with_default_tracks(self) -> "Description":
        """What loaders end with: a file has no way to state tracks but by beginning its chain with px, py and yaw."""
        return replace(self, tracks=Tracks()) if self.tracks is None and self._begins_with_base_joints() else self

    def for_replay(self) -> "Description":
        """Without the source, and without links that are only names. No plan depends on those."""
        matter = any(link.collisions or link.mount or link.inertial for link in self.links)
        return replace(self, links=self.links if matter else (), source=None)

    def _begins_with_base_joints(self) -> bool:
        return tuple(joint.name for joint in self.moving_joints[:3]) == BASE_JOINTS


def _invalid(message: str) -> MotionError:
    return MotionError(ErrorCode.INVALID_MODEL, message)
