"""How closely motors that are driven one by one keep to a common path."""

from typing import NamedTuple

from motiond.models.arrays import Floats


class Accuracy(NamedTuple):
    """What a driver declares. Jobs are slowed, and kept away from zones, by it."""

    standing: Floats  # (n,) rad or m by which each joint may be off at any speed
    skew: float = 0.0  # s by which any two joints may be out of step
    tolerance: float | None = None  # m for a job that states none; None is whatever `standing` comes to


class Leeway(NamedTuple):
    """How far a job's measured tools may be from their planned paths."""

    distance: float  # m
    tools: Floats  # (k, 3) their centre points, in the frame of the robot's tip

    def places(self, tips: Floats) -> Floats:
        """(..., k, 3) where the tools are, with the robot's tip at poses (..., 4, 4)."""
        return self.tools @ tips[..., :3, :3].swapaxes(-1, -2) + tips[..., None, :3, 3]
