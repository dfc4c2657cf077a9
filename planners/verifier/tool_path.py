"""Whether the tool keeps to its lines, arcs and corners at all times.

The shapes are rebuilt here from the poses that were asked for. Between two samples, a point of the tool leaves their
chord by at most A h² / 8, where A bounds its acceleration; that much is added to what the samples show.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.kernels.stack import stack_array
from motiond.models.robot.chain import Chain
from motiond.models.robot.description import MAX_JOINTS
from motiond.models.robot.kinematics import forward_kinematics
from motiond.models.robot.lever_arms import most_travel, tip_lever_arms
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Trajectory, evaluate
from motiond.models.units import MM_PER_M

LEVER = 0.1  # m: a tilt of the tool counts for as much as it moves a point this far away

_BETWEEN_SAMPLES = 0.25  # the share of the tolerance that may lie between two samples
_MAX_SAMPLES = 1e6  # in one segment; with fewer than it needs, the bound grows and the check fails

_VECTOR, _TWO_VECTORS = (np.float64, (3,)), (np.float64, (2, 3))
# A line, an arc or a point, as the kernel reads it. Lengths are in m, and vectors in the base frame.
_SHAPE = np.dtype(
    [
        ("begin", np.float64),
        ("end", np.float64),
        ("free_radius", np.float64),  # around a point, within which the tool may be anywhere
        ("arc_radius", np.float64),  # 0 unless it is an arc
        ("half_angle", np.float64),
        ("tilt", np.float64),  # how far the fixed axes may tilt
        ("origin", *_VECTOR),  # a line's start, or an arc's centre
        ("first", *_VECTOR),  # to a line's end, or the unit vector towards an arc's middle
        ("second", *_VECTOR),  # the unit vector along an arc's chord
        ("axes", *_TWO_VECTORS),  # in the tool's frame: those that must keep their directions, or zeros
        ("directions", *_TWO_VECTORS),
        ("cone_axis", *_VECTOR),  # about which the z axis of a tool that spins freely may turn, or zeros
        ("cone", np.float64, (2,)),  # the cosine and the sine of the angle between those two
    ]
)
_Shape = Any  # one record of that type, whose fields a kernel reads as attributes


class PathSection(NamedTuple):
    """Where the tool must be from time `begin` to `end` [s].

    Attributes:
        poses: (k, 4, 4). Two are the ends of a line, and three the start, a point and the end of an arc; the tool may
            turn only about the one axis that leads from the first to the last. On an arc, that axis may tilt as far
            as it does in the middle pose. One is a pose to stay at.
        radius: [m] with one pose, the tool may be this far from it, in any orientation.
        tilt: [rad] with more, how far that axis may tilt in any case.
        free_spin: the tool may turn about its own z axis besides.
    """

    name: str
    begin: float
    end: float
    poses: Floats
    radius: float = 0.0
    tilt: float = 0.0
    free_spin: bool = False


def verify_tool_path(robot: Robot, trajectory: Trajectory, sections: Sequence[PathSection], tolerance: float) -> float:
    """Raise `MotionError` if the tip of `robot` may leave a section by more than `tolerance` [m]; return the bound."""
    bounds, times = np.zeros((2, len(sections)))
    motion = trajectory.knot_times, trajectory.coefficients, trajectory.end
    scratch = np.empty((4, robot.dof)), np.empty((3, 4)), np.zeros(3)
    lever_arms, between_samples = tip_lever_arms(robot.chain, LEVER), _BETWEEN_SAMPLES * tolerance
    _bound_path_errors(robot.chain, lever_arms, motion, _shapes(sections), between_samples, scratch, bounds, times)
    for index in np.flatnonzero(~(bounds <= tolerance))[:1]:
        distance, time = float(bounds[index]), times[index]
        x, y, z = robot.fk(trajectory.sample([time])[0][0])[:3, 3] * MM_PER_M
        raise MotionError(
            ErrorCode.PATH_TOLERANCE,
            f"at [{x:.1f}, {y:.1f}, {z:.1f}] mm ({time:.6g} s) the tool may be {distance * MM_PER_M:.3g} mm off "
            f"{sections[index].name}; the tolerance is {tolerance * MM_PER_M:g} mm",
            value=distance,
            bound=tolerance,
        )
    return float(bounds.max())


def _shapes(sections: Sequence[PathSection]) -> NDArray[np.void]:
    shapes = np.zeros(len(sections), _SHAPE)
    first, last = (np.array([section.poses[end] for section in sections]) for end in (0, -1))
    spans = np.array([(section.begin, section.end, section.radius, section.tilt) for section in sections])
    shapes["begin"], shapes["end"], shapes["free_radius"], shapes["tilt"] = spans.T
    shapes["origin"], shapes["first"] = first[:, :3, 3], last[:, :3, 3] - first[:, :3, 3]
    inverse = first[:, :3, :3].transpose(0, 2, 1)
    _, sizes, axes = np.linalg.svd(inverse @ last[:, :3, :3] - np.eye(3))  # the last row is the axis of the turn
    axes[:, 1] *= sizes[:, :1] < 1e-6  # without a turn, a second axis stays too
    axes[shapes["free_radius"] > 0] = 0.0
    shapes["axes"], shapes["directions"] = axes[:, 1:], axes[:, 1:] @ inverse
    for index, section in enumerate(sections):
        if len(section.poses) == 3:
            _describe_arc(shapes[index], section.poses)
    spinning = np.array([section.free_spin for section in sections]) & (shapes["free_radius"] == 0)
    if spinning.any():
        _let_spin(shapes, spinning, first[spinning, :3, 2], sizes[spinning, 0] >= 1e-6)
    return shapes


def _let_spin(shapes: NDArray[np.void], which: NDArray[np.bool_], z_axes: Floats, turns: NDArray[np.bool_]) -> None:
    """Of the orientation, only the angle between the tool's z axis and the axis of the turn is left to be kept."""
    cone_axes = np.where(turns[:, None], shapes["directions"][which, 1], z_axes)
    cosines, sines = (cone_axes * z_axes).sum(axis=1), np.linalg.norm(np.cross(cone_axes, z_axes), axis=1)
    shapes["cone_axis"][which], shapes["cone"][which] = cone_axes, np.column_stack([cosines, sines])
    shapes["axes"][which] = shapes["directions"][which] = 0.0


def _describe_arc(shape: _Shape, poses: Floats) -> None:
    """By the inscribed angle: the arc turns by twice the angle between the chords that meet at any of its points."""
    start, via, end = poses[:, :3, 3]
    chord, to_via, from_via = end - start, via - start, end - via
    length = float(np.linalg.norm(chord))
    outward = to_via - chord * (to_via @ chord) / length**2
    height = float(np.linalg.norm(outward))
    half_angle = math.atan2(height * length, to_via @ from_via)
    radius = length / 2 / math.sin(half_angle)
    shape["first"], shape["second"] = outward / height, chord / length
    shape["arc_radius"], shape["half_angle"] = radius, half_angle
    shape["origin"] = (start + end) / 2 - shape["first"] * radius * math.cos(half_angle)
    shape["tilt"] = max(np.linalg.norm(shape["axes"] @ poses[1, :3, :3].T - shape["directions"]), shape["tilt"])


@subkernel
def _path_error(shape: _Shape, pose: Floats, nearest: Floats) -> tuple[float, float]:
    """How far the pose is off the shape, and the square of how far this moves the shape's `nearest` point."""
    origin, towards_first, towards_second = shape.origin, shape.first, shape.second
    axes, directions = shape.axes, shape.directions
    first = second = squared_length = 0.0
    for row in range(3):
        first += (pose[row, 3] - origin[row]) * towards_first[row]
        second += (pose[row, 3] - origin[row]) * towards_second[row]
        squared_length += towards_first[row] * towards_first[row]
    if shape.arc_radius > 0.0:
        angle = min(max(math.atan2(second, first), -shape.half_angle), shape.half_angle)
        first, second = shape.arc_radius * math.cos(angle), shape.arc_radius * math.sin(angle)
    else:
        first = min(max(first / max(squared_length, 1e-30), 0.0), 1.0)
    apart = moved = tilt = 0.0  # all squared
    for row in range(3):
        point = origin[row] + first * towards_first[row] + second * towards_second[row]
        apart += (pose[row, 3] - point) * (pose[row, 3] - point)
        moved += (point - nearest[row]) * (point - nearest[row])
        nearest[row] = point
        for axis in range(2):
            error = -directions[axis, row]
            for column in range(3):
                error += pose[row, column] * axes[axis, column]
            tilt += error * error
    cosine = squared_sine = 0.0
    for row in range(3):
        a, b = (row + 1) % 3, (row + 2) % 3
        cosine += shape.cone_axis[row] * pose[row, 2]
        squared_sine += (shape.cone_axis[a] * pose[b, 2] - shape.cone_axis[b] * pose[a, 2]) ** 2
    tilt += (cosine - shape.cone[0]) ** 2 + (math.sqrt(squared_sine) - shape.cone[1]) ** 2
    return max(math.sqrt(apart) - shape.free_radius, LEVER * (math.sqrt(tilt) - shape.tilt)), moved


@subkernel
def _tool_rate_bounds(chain: Chain, lever_arms: Floats, segment: Floats, duration: float) -> tuple[float, float]:
    """The speed and acceleration that no point with these lever arms exceeds in a segment."""
    sizes = stack_array(0.0, (3, MAX_JOINTS))  # bounds on each entry of q, its speed and its acceleration
    for entry in range(chain.dof):
        q = qd = half_qdd = 0.0
        for power in range(segment.shape[1] - 1, -1, -1):
            half_qdd = half_qdd * duration + qd
            qd = qd * duration + q
            q = q * duration + abs(segment[entry, power])
        sizes[0, entry], sizes[1, entry], sizes[2, entry] = q, qd, 2.0 * half_qdd
    angular_speed = 0.0
    for joint in range(chain.joint_count):
        if not chain.prismatic[joint]:
            angular_speed += abs(chain.multiplier[joint]) * sizes[1, chain.source[joint]]
    speed = most_travel(chain, lever_arms, 0, sizes[0], sizes[1])
    return speed, most_travel(chain, lever_arms, 0, sizes[0], sizes[2]) + 2.0 * angular_speed * speed


@kernel
def _bound_path_errors(
    chain: Chain,
    lever_arms: Floats,
    motion: tuple[Floats, Floats, Floats],
    shapes: NDArray[np.void],
    between_samples: float,
    scratch: tuple[Floats, Floats, Floats],
    bounds: Floats,
    times: Floats,
) -> None:
    """Fill `bounds` with a bound [m] on the tool's distance from each shape, and `times` with when that applies.

    The samples are so close that no more than `between_samples` [m] has to be added for what lies between them.
    """
    knots, coefficients, final = motion
    state, pose, nearest = scratch
    segment = 0
    for index in range(len(shapes)):
        shape = shapes[index]
        time, end = shape.begin, min(shape.end, knots[-1])
        sagitta = 0.25 / shape.arc_radius if shape.arc_radius > 0.0 else 0.0  # at most, by the square of the chord
        evaluate(knots, coefficients, final, time, state)
        forward_kinematics(chain, state[0], pose)
        before, _ = _path_error(shape, pose, nearest)
        bounds[index], times[index] = before, time
        if knots[segment] > time:
            segment = 0
        while time < end:
            while knots[segment + 1] <= time:
                segment += 1
            duration = knots[segment + 1] - knots[segment]
            speed, acceleration = _tool_rate_bounds(chain, lever_arms, coefficients[segment], duration)
            until = min(end, knots[segment + 1])
            needed = (until - time) * math.sqrt((acceleration / 8.0 + sagitta * speed * speed) / between_samples)
            count = int(min(needed, _MAX_SAMPLES)) + 1
            step = (until - time) / count
            for sample in range(count):
                now = time + (sample + 1) * step
                evaluate(knots, coefficients, final, now, state)
                forward_kinematics(chain, state[0], pose)
                after, moved = _path_error(shape, pose, nearest)
                bound = max(before, after) + acceleration * step * step / 8.0 + sagitta * moved
                if bound > bounds[index] or bound != bound:
                    bounds[index], times[index] = bound, now
                before = after
            time = until
