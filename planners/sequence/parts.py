"""A part: one or more moves whose path in joint space is known, before it is settled which parts blend."""

from collections.abc import Sequence
from typing import NamedTuple

from motiond.models.arrays import Floats
from motiond.planners.cartesian.sections import BlendedPath
from motiond.planners.sequence.legs import Leg
from motiond.planners.sequence.moves import AnyMove


class JointPart(NamedTuple):
    """A straight joint move or a free move, timed as it runs if it blends with nothing."""

    moves: Sequence[AnyMove]  # that one
    end: Floats  # (n,) joints
    leg: Leg
    is_straight: bool = True
    path: BlendedPath | None = None  # by station, once a blend has needed it


class CartesianPart(NamedTuple):
    """Lines and arcs that blend with each other, traced as one curve and not yet timed."""

    moves: Sequence[AnyMove]
    end: Floats
    path: BlendedPath  # the joints by station, and the belts too if a tracked base drives
    at_max_length: bool = False  # it ends only since a longer path would take too much memory


class UnblendablePart(NamedTuple):
    """A move that blends neither with the one before it nor with the next, and is timed already."""

    moves: Sequence[AnyMove]  # that one
    end: Floats
    legs: list[Leg]
    reason: str  # completes "the move ...", as "is a jog" does

    @classmethod
    def of(cls, move: AnyMove, legs: list[Leg], reason: str) -> "UnblendablePart":
        return cls([move], legs[-1].motion.end, legs, reason)

    @classmethod
    def of_dwell(cls, move: AnyMove, joints: Floats) -> "UnblendablePart":
        return cls.of(move, [Leg.standing(move, joints)], "has no target")


Part = JointPart | CartesianPart | UnblendablePart
