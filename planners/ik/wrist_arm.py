"""What the closed form needs to know of a six-axis arm with a spherical wrist, derived from its chain.

Joints 1 to 3 must carry the wrist's centre to where the target puts it. Joint 2 leaves two quantities of any point
unchanged: its height along the axis and its distance from the origin or, if the joint slides, its x and y. Reaching the
centre from the base through joint 1, or from the wrist through joint 3, must give the same two values, so there are
two equations without joint 2. Where axis 2 shares a plane with axis 3 or axis 1, as on nearly every industrial arm, a
mix of the two equations holds only one unknown.

Any such mix is an *invariant* of joint 2: the function g.x + h |x|^2 + k of a point x, stored as (gx, gy, gz, h, k).
As joint 1 or joint 3 moves the point, it is a m + b n + c, where the joint's *basis* (m, n) is (cos q, sin q), or
(q, q²) for a slide. This is Pieper's method.
"""

import math

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import subkernel
from motiond.models.robot.model import Robot

Point = tuple[float, float, float]

SHOULDER, ELBOW = range(2)  # joints 1 and 3, and the invariant that is solved for each
COUPLED = 2  # neither can be solved alone

WRIST_ARM = np.dtype(
    [
        ("invariants", np.float64, (2, 2, 5)),  # the shoulder's and the elbow's, each as those two joints see it
        ("centre", np.float64, 3),  # the wrist's centre in the frame of link 3
        ("centre_in_tool", np.float64, 3),  # and in that of the tip
        ("solve_first", np.int64),  # SHOULDER, ELBOW or COUPLED
        ("wrist_scale", np.float64),  # makes `wrist_determinant` at most about 1, and positive for "noflip"
        ("misalignment", np.float64),  # by what share of `size` the axes miss the ideal arm's
        ("size", np.float64),  # m
    ],
    align=True,
)

# Makers round right angles to as little as 1.57. Axes that miss by less than this share of the arm's size count as
# meeting, and refinement removes the rest.
MAX_MISALIGNMENT = 1e-3


@subkernel
def as_point(values: Floats) -> Point:
    return values[0], values[1], values[2]


@subkernel
def coefficients(invariant: Floats, slides: bool, point: Point) -> Point:
    """(a, b, c) such that the invariant of `point`, moved by a joint with the basis (m, n), is a m + b n + c."""
    gx, gy, gz, h, k = invariant[0], invariant[1], invariant[2], invariant[3], invariant[4]
    x, y, z = point
    across, rest = gx * x + gy * y, gz * z + h * (x * x + y * y + z * z) + k
    if slides:
        return gz + 2.0 * h * z, h, across + rest
    return across, gy * x - gx * y, rest


@subkernel
def basis(slides: bool, q: float) -> tuple[float, float]:
    """(m, n) at the joint value `q`."""
    return (q, q * q) if slides else (math.cos(q), math.sin(q))


@subkernel
def slope(slides: bool, a: float, b: float, m: float, n: float) -> float:
    """The derivative of an invariant with the `coefficients` a and b, at the joint value with the basis (m, n)."""
    return a + 2.0 * b * m if slides else b * m - a * n


@subkernel
def apply_joint(slides: bool, m: float, n: float, point: Point) -> Point:
    """`point` after a joint's motion, which is given by its `basis`."""
    x, y, z = point
    return (x, y, z + m) if slides else (m * x - n * y, n * x + m * y, z)


@subkernel
def rotate(frame: Floats, vector: Point) -> Point:
    x, y, z = vector
    return (
        frame[0, 0] * x + frame[0, 1] * y + frame[0, 2] * z,
        frame[1, 0] * x + frame[1, 1] * y + frame[1, 2] * z,
        frame[2, 0] * x + frame[2, 1] * y + frame[2, 2] * z,
    )


@subkernel
def transform(frame: Floats, point: Point) -> Point:
    x, y, z = rotate(frame, point)
    return x + frame[0, 3], y + frame[1, 3], z + frame[2, 3]


@subkernel
def wrist_determinant(frames: Floats, q5: float) -> float:
    """The triple product of the wrist's three axes, which is zero where they lie in one plane."""
    last = frames[5, 0, 2], frames[5, 1, 2], frames[5, 2, 2]
    x, y, _ = rotate(frames[4], apply_joint(False, math.cos(q5), math.sin(q5), last))
    return float(frames[4, 0, 2] * y - frames[4, 1, 2] * x)


def wrist_arm_geometry(robot: Robot) -> NDArray[np.void] | str:
    """Return an array of one WRIST_ARM, or the reason why this robot has none."""
    if robot.coupled:
        return "it has a mimic joint"
    if robot.dof != 6:
        return f"it has {robot.dof} joints"
    if robot.prismatic[3:].any():
        return "one of its last three joints slides"
    frames = np.concatenate([robot.chain.frames, np.tile([0.0, 0.0, 0.0, 1.0], (7, 1, 1))], axis=1)
    wrist = [frames[3], frames[3] @ frames[4], frames[3] @ frames[4] @ frames[5]]
    sines = math.hypot(*frames[4, :2, 2]) * math.hypot(*frames[5, :2, 2])
    if sines < 0.01:
        return "two neighbouring axes of its wrist are parallel"
    # The centre is the point nearest to all three axes: its x and y are zero in the frame of each.
    across = np.concatenate([frame[:3, :2].T for frame in wrist])
    heights = np.concatenate([frame[:3, 3] @ frame[:3, :2] for frame in wrist])
    centre = np.linalg.lstsq(across, heights)[0]
    gap = np.abs(across @ centre - heights).max()
    strokes = (robot.upper - robot.lower)[robot.prismatic].sum()
    size = float(np.linalg.norm([frames[1, :3, 3], frames[2, :3, 3], centre], axis=1).sum() + strokes) or 1.0
    if gap > MAX_MISALIGNMENT * size:
        return "its last three axes do not meet in a point"
    arm = _Arm(robot, frames, centre, size)
    if not arm.spans_space():
        return "its first three joints cannot move the wrist in all three directions"
    geometry = np.zeros(1, WRIST_ARM)
    geometry["solve_first"], skew, invariants = arm.separate()
    geometry["invariants"] = [[arm.seen_from(end, each) for end in (SHOULDER, ELBOW)] for each in invariants]
    geometry["centre"] = centre
    geometry["centre_in_tool"] = np.linalg.solve(wrist[2] @ frames[6], [*centre, 1.0])[:3]
    geometry["wrist_scale"] = -first_clear_sign(wrist_determinant(frames, mid_range(robot)[4] + math.pi / 2)) / sines
    geometry["misalignment"], geometry["size"] = max(skew, gap / size), size
    return geometry


def mid_range(robot: Robot) -> Floats:
    return np.array(np.nan_to_num(robot.lower) / 2 + np.nan_to_num(robot.upper) / 2)


def first_clear_sign(*hints: float) -> float:
    """The sign of the first hint that is clearly not zero."""
    return next((math.copysign(1.0, hint) for hint in hints if abs(hint) > 0.005), 1.0)


class _Arm:
    """Joints 1 to 3. Invariants here are in the frame of joint 2."""

    def __init__(self, robot: Robot, frames: Floats, centre: Floats, size: float) -> None:
        self.frames, self.size = frames, size
        self.slides: list[bool] = robot.prismatic.tolist()
        self.mid_range: list[float] = mid_range(robot).tolist()
        self.centre = as_point(centre)
        # The two plain invariants, without units.
        self.plain = (np.eye(5)[:2] if self.slides[1] else np.diag([0, 0, 1, 0.5 / size, 0])[2:4]) / size

    def seen_from(self, end: int, invariant: Floats) -> Floats:
        """The invariant in the frame of the link that the SHOULDER or the ELBOW moves."""
        frame = np.linalg.inv(self.frames[1]) if end == SHOULDER else self.frames[2]
        g, h, shift = invariant[:3], invariant[3], frame[:3, 3]
        return np.array([*(g + 2 * h * shift) @ frame[:3, :3], h, invariant[4] + g @ shift + h * shift @ shift])

    def _coefficients(self, end: int, invariant: Floats, point: Point) -> Floats:
        return np.array(coefficients(self.seen_from(end, invariant), self.slides[2 * end], point))

    def _sensitivity(self, end: int, invariant: Floats, point: Point) -> Floats:
        """How much the joint at `end` changes the invariant of `point`, without units."""
        stroke = self.size if self.slides[2 * end] else 1.0
        a, b, _ = self._coefficients(end, invariant, point)
        return np.array([a * stroke, b * stroke**2])

    def _centre(self, q2: float, q3: float) -> Point:
        """The wrist's centre in the frame of link 1."""
        point = transform(self.frames[2], apply_joint(self.slides[2], *basis(self.slides[2], q3), self.centre))
        return transform(self.frames[1], apply_joint(self.slides[1], *basis(self.slides[1], q2), point))

    def spans_space(self) -> bool:
        """Whether the wrist's centre can move in three directions, in any of three general postures."""

        def position(q: Floats) -> Floats:
            q1, q2, q3 = q * np.where(self.slides[:3], self.size, 1.0)
            return np.array(apply_joint(self.slides[0], *basis(self.slides[0], q1), self._centre(q2, q3)))

        postures, steps = np.array([[0, 0.3, 0.7], [0, 1.1, -1.9], [0, -2.3, 2.6]]), 1e-6 * np.eye(3)
        jacobians = [[(position(q + step) - position(q)) * 1e6 / self.size for step in steps] for q in postures]
        return bool(np.linalg.svd(jacobians, compute_uv=False)[:, 2].max() > MAX_MISALIGNMENT)

    def separate(self) -> tuple[int, float, Floats]:
        """Return which invariant to solve first, how far the other joint still enters it, and both invariants."""
        probes = [as_point(row) for row in self.size * np.vstack([np.eye(3), np.zeros(3)])]
        by_first = [
            np.concatenate([self._sensitivity(SHOULDER, invariant, point) for point in probes])
            for invariant in self.plain
        ]
        by_third = [self._sensitivity(ELBOW, invariant, self.centre) for invariant in self.plain]
        options = []
        for first, sensitivities in ((SHOULDER, by_third), (ELBOW, by_first)):
            mixes, singular_values, _ = np.linalg.svd(np.array(sensitivities))
            invariants = mixes.T @ self.plain  # the second is the one that the other joint hardly changes
            options.append((first, singular_values, invariants[::-1] if first == SHOULDER else invariants))
        first, (strong, weak), invariants = min(options, key=lambda option: max(option[1][1], 1e-13))
        if weak <= MAX_MISALIGNMENT * min(5.0 * strong, 1.0):
            return first, float(weak), self._normalised(invariants[SHOULDER], invariants[ELBOW])
        # Mix the invariants so that their values are the `basis` of joint 3.
        third = np.array([self._coefficients(ELBOW, invariant, self.centre) for invariant in self.plain])
        return COUPLED, 0.0, np.linalg.solve(third[:, :2], self.plain - np.outer(third[:, 2], np.eye(5)[4]))

    def _normalised(self, shoulder: Floats, elbow: Floats) -> Floats:
        """Scale the invariants so that their slopes are at most about 1, and positive for "front" and for "up"."""
        shoulder = shoulder / (np.linalg.norm(self.seen_from(SHOULDER, shoulder)[:4]) * self.size)
        elbow = elbow / np.linalg.norm(self._sensitivity(ELBOW, elbow, self.centre))
        if any(self.slides[:3]):  # such an arm has no front or up of its own, so mid-range defines them
            q2, q3 = self.mid_range[1] + 0.1, self.mid_range[2] + 0.1  # just beside it, since it is often singular
            a1, b1, _ = self._coefficients(SHOULDER, shoulder, self._centre(q2, q3))
            a3, b3, _ = self._coefficients(ELBOW, elbow, self.centre)
            slopes = a1 if self.slides[0] else b1, slope(self.slides[2], a3, b3, *basis(self.slides[2], q3))
            return np.array([first_clear_sign(slopes[0]) * shoulder, first_clear_sign(slopes[1]) * elbow])
        gx, gy = self.seen_from(SHOULDER, shoulder)[:2]
        ahead = np.array([gy, -gx, 0.0])
        front = first_clear_sign(
            ahead @ self.frames[1, :3, 3],
            ahead @ self._centre(0.0, 0.0),
            *self.frames[0, :2, :3] @ ahead * self.size,
        )
        # With the elbow up, the arm bends from upwards to forwards.
        sideways = np.cross([0.0, 0.0, first_clear_sign(self.frames[0, 2, 2])], front * ahead)
        joint2, joint3 = self.frames[1, :3, 3], (self.frames[1] @ self.frames[2])[:3, 3]
        a, b = self._sensitivity(ELBOW, elbow, self.centre)
        agreement = sum(
            np.cross(joint3 - joint2, self._centre(0.0, q) - joint3) @ sideways * slope(False, a, b, *basis(False, q))
            for q in np.arange(4) * math.pi / 2
        )
        return np.array([front * shoulder, first_clear_sign(agreement / self.size) * elbow])
