"""Whether a trajectory gets to the targets that were ordered, and passes their via points in order."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats, all_true
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.kernels.jit import kernel
from motiond.models.robot.freedom import ROUNDING_ANGLE, ROUNDING_DISTANCE
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Trajectory
from motiond.models.units import DEGREES_PER_RAD, MM_PER_M, format_joint_value
from motiond.planners.verifier.tool_path import LEVER

# Targets arrive as rounded numbers, and a planner may take two that are this close for the same.
TURN_TOLERANCE, SLIDE_TOLERANCE = 3e-5, 4e-6  # rad and m

_SAME_TIME = 1e-8  # s


class Blend(NamedTuple):
    """A move that blends never gets to its target. It heads for (n,) joints `aim`, and comes within `radius` [m]."""

    aim: Floats
    radius: float


class Target(NamedTuple):
    """Where the robot must be at `time` [s].

    Attributes:
        tip: the robot, with the tool that is to get there.
        joints: (n,) [rad or m], for a target in joints.
        place: (3,) [m], for a target in space.
        axes: (3, k) the directions of the tool's last k axes: all three, z alone, or none.
        tolerance: [m] how far off the tool may be. A turn counts for as much as it moves a point LEVER away.
        vias: (m, n) joints to pass, in order, between `begin` and `time`.
        rounded: the robot lacks axes, so it may miss `place` and `axes` by their rounding besides.
    """

    name: str
    tip: Robot
    time: float
    joints: Floats | None = None
    place: Floats | None = None
    axes: Floats | None = None
    tolerance: float = 0.0
    blend: Blend | None = None
    begin: float = 0.0
    vias: Floats | None = None
    rounded: bool = False


def verify_targets(robot: Robot, trajectory: Trajectory, targets: Sequence[Target]) -> None:
    """Raise `MotionError` unless `trajectory` meets each of `targets`, which are in order of time."""
    tolerances = np.where(robot.prismatic, SLIDE_TOLERANCE, TURN_TOLERANCE)
    if robot.tracks:  # a sidestep within the dead band is dropped, and with it a step ahead that is no longer
        tolerances[:2] += math.sqrt(2) * robot.tracks.dead_band / MM_PER_M
    time, reached = 0.0, trajectory.sample([target.time for target in targets])[0]
    for target, joints, pose in zip(targets, reached, _poses(targets, reached), strict=True):
        if target.time < time - _SAME_TIME:
            raise _refusal(target, "would reach its target before the move ahead of it")
        time = target.time
        if target.vias is not None:
            _check_vias(trajectory, target, target.vias, tolerances)
        if target.blend:
            aim, radius = target.blend
            _check_joints(target, joints, aim, tolerances + radius / LEVER)
            corner = target.tip.fk(aim)
            _check_pose(target._replace(place=corner[:3, 3], axes=None, tolerance=radius, rounded=False), pose)
            joints, pose = aim, corner
        if target.joints is not None:
            _check_joints(target, joints, target.joints, tolerances)
        if target.place is not None:
            _check_pose(target, pose)


def _poses(targets: Sequence[Target], joints: Floats) -> Iterator[Floats]:
    """Of each target's own tip, at its row of `joints`."""
    for tip, run in groupby(range(len(targets)), lambda index: targets[index].tip):
        indices = list(run)
        yield from tip.fk(joints[indices[0] : indices[-1] + 1])


def _check_pose(target: Target, pose: Floats) -> None:
    assert target.place is not None
    distance = math.dist(pose[:3, 3].tolist(), target.place.tolist())
    if not distance <= (allowed := SLIDE_TOLERANCE + target.tolerance + target.rounded * ROUNDING_DISTANCE):
        raise _refusal(target, f"would miss its target by {distance * MM_PER_M:.4g} mm", distance, allowed)
    if target.axes is not None:
        chord = math.sqrt(((pose[:3, 3 - target.axes.shape[1] : 3] - target.axes) ** 2).sum(axis=0).max())
        if not chord <= (allowed := TURN_TOLERANCE + target.tolerance / LEVER + target.rounded * ROUNDING_ANGLE):
            angle = 2 * math.asin(min(chord / 2, 1.0))
            problem = f"would miss its target's orientation by {angle * DEGREES_PER_RAD:.4g} deg"
            raise _refusal(target, problem, angle, allowed)


def _check_joints(target: Target, actual: Floats, wanted: Floats, tolerances: Floats) -> None:
    within = np.abs(actual - wanted) <= tolerances
    if not all_true(within):
        robot, joint = target.tip, int(within.argmin())
        raise _refusal(
            target,
            f"would miss its target, with joint {robot.joint_names[joint]} "
            f"at {format_joint_value(robot, joint, actual[joint])} "
            f"instead of {format_joint_value(robot, joint, wanted[joint])}",
            float(actual[joint]),
            float(wanted[joint]),
            robot.joint_names[joint],
        )


def _check_vias(trajectory: Trajectory, target: Target, vias: Floats, tolerances: Floats) -> None:
    """Planners pass each via point at a knot, so only the knots are searched."""
    first, last = np.searchsorted(trajectory.knot_times, (target.begin - _SAME_TIME, target.time + _SAME_TIME))
    knots = trajectory.sample(trajectory.knot_times[first:last])[0]
    if (passed := _count_passed(knots, vias, tolerances)) < len(vias):
        raise _refusal(target, f"would not pass via point {passed + 1}" + (f" after {passed}" if passed else ""))


@kernel
def _count_passed(knots: Floats, vias: Floats, tolerances: Floats) -> int:
    knot = passed = 0
    while knot < len(knots) and passed < len(vias):
        there = True
        for joint in range(len(tolerances)):
            there &= abs(knots[knot, joint] - vias[passed, joint]) <= tolerances[joint]
        if there:
            passed += 1  # the next may be the same point again
        else:
            knot += 1
    return passed


def _refusal(
    target: Target, problem: str, value: float | None = None, bound: float | None = None, joint: str | None = None
) -> MotionError:
    return MotionError(ErrorCode.VERIFICATION_FAILED, f"{target.name} {problem}", joint=joint, value=value, bound=bound)
