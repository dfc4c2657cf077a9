"""The names of an arm's configurations, such as "front-up-noflip" or "left", and which of them joints are in.

`sides` explains the masks and the parts. Which parts an arm has is a number with a bit for each.
"""

import functools
import re

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.kernels.jit import kernel
from motiond.models.robot.chain import ChainRecord
from motiond.models.robot.model import Robot
from motiond.planners.ik.arm_sides import arm_sides
from motiond.planners.ik.sides import (
    ANY_CONFIGURATION,
    ELBOW_PART,
    PARTS,
    SHOULDER_PART,
    WRIST_PART,
    configurations,
    link_classifier,
)

SIX_AXES = SHOULDER_PART | ELBOW_PART | WRIST_PART


def parts_of(robot: Robot) -> int:
    return int(arm_sides(robot)["parts"][0])


def has_configurations(robot: Robot) -> bool:
    return parts_of(robot) != 0


def _pairs(parts: int) -> list[tuple[str, str, int]]:
    return [part for index, part in enumerate(PARTS) if parts >> index & 1]


@functools.cache
def _words(parts: int) -> dict[str, int]:
    return {word: mask for one, other, half in _pairs(parts) for word, mask in ((one, half), (other, ~half))}


def allowed_mask(name: str, parts: int = SIX_AXES) -> int:
    """The configurations that a name such as "front-up-noflip", a part such as "up", or "any" stands for."""
    mask = ANY_CONFIGURATION
    for word in re.split(r"[-_, ]+", re.sub(r"no[-_ ]flip", "noflip", str(name).strip().lower())):
        mask &= ANY_CONFIGURATION if word == "any" else _words(parts).get(word, 0)
    if not mask:
        choices = [f"{one} or {other}" for one, other, _ in _pairs(parts)]
        names = choices[0]
        if len(choices) > 1:
            names = f"or up to one each of {', '.join(choices[:-1])}, and {choices[-1]}, as in {name_of(1, parts)!r}"
        raise MotionError(ErrorCode.UNKNOWN_NAME, f"unknown configuration {str(name)[:80]!r}; use keep, any, {names}")
    return mask


@functools.cache
def name_of(mask: int, parts: int) -> str:
    """The words that all configurations of the mask share."""
    return "-".join(word for word, half in _words(parts).items() if not mask & ~half) or "any"


def names_of(mask: int, parts: int = SIX_AXES) -> list[str]:
    """The full name of each configuration of the mask."""
    return list(dict.fromkeys(name_of(1 << bit, parts) for bit in range(8) if mask >> bit & 1))


@kernel
def _fill_masks(chains: ChainRecord, sides: NDArray[np.void], joints: Floats, masks: NDArray[np.int64]) -> None:
    """Write into (m,) `masks` the configurations of each row of `joints` (m, n)."""
    for index in range(len(joints)):
        masks[index] = configurations(chains[0], sides[0], joints[index])


@functools.lru_cache(maxsize=64)
def _linked_sides(robot: Robot, on_path: bool) -> NDArray[np.void]:
    sides = arm_sides(robot).copy()
    if on_path:
        sides["count"] = sides["path_count"]
    link_classifier(sides)
    return sides


def configuration_masks(robot: Robot, joints: Floats, on_path: bool = False) -> NDArray[np.int64]:
    """The mask of each row of `joints` (m, n). A robot that has no configurations is in all of them.

    With `on_path`, a part is left out that a spare joint lets the tool path carry over without a singularity.
    """
    masks = np.full(len(joints), ANY_CONFIGURATION, np.int64)
    if has_configurations(robot):
        _fill_masks(robot.chain_record, _linked_sides(robot, on_path), np.array(joints, order="C"), masks)
    return masks


def first_change(robot: Robot, joints: Floats, on_path: bool = False) -> int | None:
    """The first row of `joints` (m, n) that shares no configuration with all the rows before it, if there is one."""
    shared = np.bitwise_and.accumulate(configuration_masks(robot, joints, on_path))
    return None if shared[-1] else int(shared.argmin())


def configuration_names(robot: Robot, joints: Floats) -> list[str] | None:
    """Name the configuration of each row of `joints` (m, n), leaving out a part that is singular.

    Returns None for a robot that has no configurations.
    """
    parts = parts_of(robot)
    return [name_of(mask, parts) for mask in configuration_masks(robot, joints).tolist()] if parts else None
