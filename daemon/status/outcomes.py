"""The states of the daemon and the outcomes of a job, as every interface names them."""

import math
from collections.abc import Mapping
from enum import StrEnum

from msgspec import UNSET, Struct, UnsetType

from motiond.daemon.status.text import shortened
from motiond.models.errors import ErrorCode, Hit, MotionError
from motiond.models.shapes import Held


class State(StrEnum):
    """In the order of their numbers in register 101, from 0."""

    STARTING = "starting"
    IDLE = "idle"
    PLANNING = "planning"
    MOVING = "moving"
    HELD = "held"
    FAULT = "fault"


class Outcome(StrEnum):
    """In the order of their numbers in register 104, from 1."""

    DONE = "done"
    REFUSED = "refused"
    ABORTED = "aborted"
    FAULTED = "faulted"
    UNKNOWN = "unknown"


JointScales = Mapping[str, float]  # degrees per rad or mm per m, by the joint's name, in the robot's order


class HitView(Struct, frozen=True):
    """Where a collision would happen: the link, tool or part, and the zone or link that it would touch."""

    joints: list[float]
    link: str
    other: str
    carried: tuple[Held, ...] = ()  # there


class Problem(Struct, frozen=True):
    """An error as data. One that is about a joint may give the value that passes a bound, in degrees or mm and s."""

    code: int
    name: str
    message: str
    remedy: str
    controller_code: int = 0
    joint: str | UnsetType = UNSET
    value: float | UnsetType = UNSET
    bound: float | UnsetType = UNSET
    hit: HitView | UnsetType = UNSET

    @classmethod
    def of(cls, error: MotionError, scales: JointScales | None = None) -> "Problem":
        """Value and bound are left out unless the joint tells their unit."""
        scale = (scales or {}).get(error.joint or "", math.nan)
        value, bound = (_to_user(number, scale) for number in (error.value, error.bound))
        code, message, joint = error.code, shortened(error).message, error.joint or UNSET
        hit = _hit_view(error.hit, scales or {})
        return cls(code.value, code.name, message, code.remedy, error.controller_code, joint, value, bound, hit)

    def error(self, scales: JointScales) -> MotionError:
        joint = None if self.joint is UNSET else self.joint
        scale = scales.get(joint or "", math.nan)
        value, bound = (None if number is UNSET else number / scale for number in (self.value, self.bound))
        return MotionError(
            ErrorCode(self.code), self.message, self.controller_code, joint=joint, value=value, bound=bound
        )


def _hit_view(hit: Hit | None, scales: JointScales) -> HitView | UnsetType:
    if hit is None or len(hit.joints) != len(scales):
        return UNSET
    joints = [round(value * scale, 6) + 0.0 for value, scale in zip(hit.joints, scales.values(), strict=True)]
    return HitView(joints, hit.link, hit.other, tuple(hit.carried))


def _to_user(number: float | None, scale: float) -> float | UnsetType:
    """JSON has no infinity or NaN. Twelve digits hide the rounding of the conversion, so that 180 reads as 180."""
    if number is None or not math.isfinite(number * scale):
        return UNSET
    return float(f"{number * scale:.12g}")
