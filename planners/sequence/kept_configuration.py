"""Keeping the configuration all along a joint move, whose ends may share one that its middle leaves."""

import itertools
import math

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot
from motiond.planners.ik.arm_sides import arm_sides
from motiond.planners.ik.axes import Axes
from motiond.planners.ik.configuration import configuration_masks, first_change, has_configurations, name_of, parts_of
from motiond.planners.sequence.moves import AnyMove, PoseTarget, Target
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.targets import Targets

_SPACING = math.radians(0.5)  # that the fastest joint turns between samples
_MAX_SAMPLES = 2000
_RESTARTS, _SCATTER = 24, 0.7  # starts from which to seek other solutions, and their spread in rad
_LEAST_REVERSED = 0.5 * math.pi  # a joint that turns less is never sent the other way round


def kept_on_the_way(
    move: AnyMove, target: Target, start: Floats, goal: Floats, targets: Targets
) -> tuple[Floats, list[Note]]:
    """`goal`, or other joints for the same pose, such that the straight way from `start` keeps to "keep".

    Refuses if there is none. An arm with a spherical wrist gets a note instead: its programs may rely on
    such a move, and its ranges seldom leave another way round.
    """
    tip = move.tool.tip
    if not isinstance(target, PoseTarget) or target.configuration != "keep" or target.near is not None:
        return goal, []
    if not has_configurations(tip) or (other := _other_on_the_way(tip, start, goal)) is None:
        return goal, []
    problem = f"the joint move passes through the configuration {other} on its way"
    if target.chosen is not None:  # there are others to choose from
        raise MotionError(ErrorCode.OTHER_CONFIGURATION, problem)
    if Axes(tip).end_in_a_point():
        return goal, [Note(move.number, f": {problem}; a via point can avoid that")]
    goals = [goal, *_namesakes(move, target, start, targets)]
    ways = [joints for each in goals for joints in _ways_round(tip, start, each)]
    for joints in sorted(ways, key=lambda joints: math.dist(joints, start)):
        if _other_on_the_way(tip, start, joints) is None:
            return joints, []
    raise MotionError(
        ErrorCode.OTHER_CONFIGURATION,
        f"{problem}; add a move or a via point that avoids it, or allow it by naming the target's configuration",
    )


def singular_end_notes(move: AnyMove, target: Target, start: Floats, goal: Floats) -> list[Note]:
    """With freedom to spare, the nearest solution that keeps a configuration can lie on its very border."""
    if not isinstance(target, PoseTarget) or target.kind == "pose" or target.configuration != "keep":
        return []
    at_start, at_goal = configuration_masks(move.tool.tip, np.array([start, goal]))
    if not (at_goal & at_start and at_goal & ~at_start):
        return []
    problem = "it ends at a singularity, from which the next move may take another configuration"
    return [Note(move.number, f": {problem}; a whole pose can avoid that")]


def _other_on_the_way(tip: Robot, start: Floats, goal: Floats) -> str | None:
    """The name of the first other configuration on the straight way, if there is one."""
    step = goal - start
    count = min(int(np.abs(step).max() / _SPACING) + 2, _MAX_SAMPLES)
    joints = start + np.arange(count)[:, None] * (step / (count - 1))
    index = first_change(tip, joints)
    return None if index is None else name_of(int(configuration_masks(tip, joints)[index]), parts_of(tip))


def _namesakes(move: AnyMove, target: PoseTarget, start: Floats, targets: Targets) -> list[Floats]:
    """More solutions near `start`, on an arm whose determinant has to tell configurations apart: it cannot tell all."""
    tip = move.tool.tip
    if not arm_sides(tip)["determinant_scale"][0]:
        return []
    free = ~tip.prismatic & ~np.isin(tip.joint_names, move.locked)
    around = (start + np.random.default_rng(0).normal(0.0, _SCATTER, (_RESTARTS, tip.dof))).clip(tip.lower, tip.upper)
    solutions = (targets.solve(target, move, joints) for joints in np.where(free, around, start))
    return [found.q for found in solutions if found.success]


def _ways_round(robot: Robot, start: Floats, goal: Floats) -> list[Floats]:
    """`goal`, and the same with some joints a whole turn back, within their ranges."""
    step = goal - start
    back = goal - np.sign(step) * math.tau
    legal = robot.periodic & (np.abs(step) >= _LEAST_REVERSED) & (robot.lower <= back) & (back <= robot.upper)
    choices = [(near, far) if both else (near,) for near, far, both in zip(goal, back, legal, strict=True)]
    return [np.array(joints) for joints in itertools.product(*choices)]
