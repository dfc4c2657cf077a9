"""The one trajectory type: polynomial segments and timed events."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arrays import Floats, all_true, as_finite
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.kernels.jit import kernel, subkernel

TICK = 0.01  # s between setpoints
INSTANT = 1e-6  # s; times this close are the same place on a trajectory
# The steps in position, velocity and acceleration [rad or m, and s] that count as continuous.
# None adds over 0.002 rad/s³ to the differences of 100 Hz setpoints.
ALLOWED_STEPS = np.array([[1e-9], [1e-7], [1e-5]])


class Event(NamedTuple):
    """Something that happens at a time [s] along a trajectory, such as ("move", 2): the second move ends."""

    time: float
    kind: str
    value: int


class JointState(NamedTuple):
    """The joints' position, velocity and acceleration at one instant, each (n,)."""

    position: Floats
    velocity: Floats
    acceleration: Floats

    @classmethod
    def at_rest(cls, position: Floats) -> "JointState":
        """Return the state of joints that stand at `position`."""
        return cls(position, np.zeros(len(position)), np.zeros(len(position)))

    @property
    def moving(self) -> bool:
        """Whether any joint has a velocity or an acceleration."""
        return bool(np.count_nonzero(self.velocity) or np.count_nonzero(self.acceleration))


@subkernel
def evaluate(knot_times: Floats, coefficients: Floats, end: Floats, time: float, out: Floats) -> None:
    """Write position, velocity, acceleration and jerk at `time` into `out`, shape (4, n).

    The knot times need not start at 0.
    """
    last = len(knot_times) - 1
    segment, after = 0, last
    while after - segment > 1:
        middle = (segment + after) // 2
        if knot_times[middle] <= time:
            segment = middle
        else:
            after = middle
    local = max(time, knot_times[0]) - knot_times[segment]
    moving = last > 0 and knot_times[0] <= time <= knot_times[last]
    for joint in range(len(end)):
        q = qd = half_qdd = sixth_qddd = 0.0
        if last > 0:
            for power in range(coefficients.shape[2] - 1, -1, -1):
                sixth_qddd = sixth_qddd * local + half_qdd
                half_qdd = half_qdd * local + qd
                qd = qd * local + q
                q = q * local + coefficients[segment, joint, power]
        out[0, joint] = end[joint] if last == 0 or time >= knot_times[last] else q
        out[1, joint] = qd if moving else 0.0
        out[2, joint] = 2.0 * half_qdd if moving else 0.0
        out[3, joint] = 6.0 * sixth_qddd if moving else 0.0


@kernel
def evaluate_all(
    knot_times: Floats, coefficients: Floats, end: Floats, times: Floats, state: Floats, out: Floats
) -> None:
    """`evaluate` at each of `times`, into `out`, shape (4, len(times), n). `state` is (4, n) scratch."""
    for index in range(len(times)):
        evaluate(knot_times, coefficients, end, times[index], state)
        for order in range(4):
            for joint in range(len(end)):
                out[order, index, joint] = state[order, joint]


def shift_origins(coefficients: Floats, times: Floats) -> None:
    """Change (k, n, terms) polynomials in place, so that each counts from its one of (k,) `times`."""
    for lowest in range(coefficients.shape[2] - 1):
        for power in range(coefficients.shape[2] - 2, lowest - 1, -1):
            coefficients[:, :, power] += times[:, None] * coefficients[:, :, power + 1]


class Trajectory:
    """The joints' motion, in rad or m over seconds, as polynomial segments. It rests before time 0 and after its end.

    Attributes:
        knot_times: (k + 1,) the times at which the k segments begin and end, rising strictly from 0.
        coefficients: (k, n, degree + 1) each segment's polynomials in the time since it began, lowest power first.
        end: (n,) the final joints. They are stored apart, so that the last setpoint is exactly the target.
        events: what happens along the way, such as the end of a move, in order of time.
    """

    __slots__ = ("coefficients", "end", "events", "knot_times")

    def __init__(
        self, knot_times: ArrayLike, coefficients: ArrayLike, end: ArrayLike, events: Sequence[Event] = ()
    ) -> None:
        self.knot_times = as_finite(knot_times, "knot_times")
        self.coefficients = as_finite(coefficients, "coefficients")
        self.end = as_finite(end, "end")
        self.events = tuple(events)
        knots, shape = self.knot_times, self.coefficients.shape
        if (knots.ndim, self.end.ndim, len(shape)) != (1, 1, 3) or shape[:2] != (len(knots) - 1, len(self.end)):
            raise MotionError(
                ErrorCode.INVALID_REQUEST,
                f"got knot times {knots.shape}, coefficients {shape} and end {self.end.shape}; "
                "pass (k + 1,), (k, n, degree + 1) and (n,)",
            )
        if knots[0] != 0 or not all_true(knots[1:] > knots[:-1]):
            raise MotionError(ErrorCode.INVALID_REQUEST, "knot times must start at 0, and no segment may take 0 s")

    @classmethod
    def still(cls, joints: ArrayLike, duration: float = 0.0) -> "Trajectory":
        """Return a trajectory that stays at `joints` for `duration` seconds."""
        if duration:
            return cls([0.0, duration], np.reshape(joints, (1, -1, 1)), joints)
        return cls([0.0], np.zeros((0, np.size(joints), 1)), joints)

    @classmethod
    def join(cls, parts: Sequence["Trajectory"]) -> "Trajectory":
        """Return a trajectory that runs the parts one after another."""
        terms = max(part.coefficients.shape[2] for part in parts)
        coefficients = np.zeros((sum(len(part.coefficients) for part in parts), len(parts[0].end), terms))
        knots, events, offset, first = [np.zeros(1)], list[Event](), 0.0, 0
        for part in parts:
            count, _, part_terms = part.coefficients.shape
            coefficients[first : first + count, :, :part_terms] = part.coefficients
            knots.append(offset + part.knot_times[1:])
            events += [event._replace(time=offset + event.time) for event in part.events]
            offset, first = offset + part.duration, first + count
        return cls(np.concatenate(knots), coefficients, parts[-1].end, events)

    @property
    def duration(self) -> float:
        """The time [s] from the start to the end."""
        return float(self.knot_times[-1])

    @property
    def start(self) -> Floats:
        """The (n,) joints at time 0."""
        return self.coefficients[0, :, 0] if len(self.coefficients) else self.end

    def sample(self, times: ArrayLike) -> tuple[Floats, Floats, Floats, Floats]:
        """Return position, velocity, acceleration and jerk, each (len(times), n)."""
        instants = as_finite(times, "times").ravel()
        joints = len(self.end)
        out = np.empty((4, len(instants), joints))
        evaluate_all(self.knot_times, self.coefficients, self.end, instants, np.empty((4, joints)), out)
        return out[0], out[1], out[2], out[3]

    def state_at(self, time: float) -> JointState:
        """Return the `JointState` at one time. It equals that of `sample`, but skips the checks, for speed."""
        state, out = np.empty((4, len(self.end))), np.empty((4, 1, len(self.end)))
        evaluate_all(self.knot_times, self.coefficients, self.end, np.array([time], dtype=np.float64), state, out)
        return JointState(out[0, 0], out[1, 0], out[2, 0])

    def between(self, begin: float, end: float) -> "Trajectory":
        """Return the motion between two times, as a trajectory that begins at 0 and has no events."""
        begin, end = max(begin, 0.0), min(end, self.duration)
        if end <= begin:
            return Trajectory.still(self.state_at(begin).position)
        knots = self.knot_times
        first, last = int(knots.searchsorted(begin, "right")) - 1, int(knots.searchsorted(end))
        coefficients = self.coefficients[first:last].copy()
        shift_origins(coefficients[:1], np.array([begin - knots[first]]))
        times = np.concatenate([[0.0], knots[first + 1 : last] - begin, [end - begin]])
        lasts = np.append(True, np.diff(times) > 0)  # a sliver of a segment may vanish in rounding
        return Trajectory(times[lasts], coefficients[lasts[1:]], self.state_at(end).position)

    def reversed(self) -> "Trajectory":
        """Return the same motion from its end to its start, without events."""
        coefficients = self.coefficients.copy()
        shift_origins(coefficients, np.diff(self.knot_times))
        coefficients[:, :, 1::2] *= -1
        times = self.duration - self.knot_times[::-1]
        lasts = np.append(True, np.diff(times) > 0)
        return Trajectory(times[lasts], coefficients[::-1][lasts[1:]], self.start)

    def tick_times(self) -> Floats:
        """Return the times of the 100 Hz setpoints, from 0 up to the first that is not before the end."""
        times = np.arange(int(self.duration / TICK) + 2, dtype=np.float64) * TICK
        return times[: np.searchsorted(times, self.duration) + 1]

    def __repr__(self) -> str:
        return f"Trajectory({len(self.end)} joints, {len(self.coefficients)} segments, {self.duration:.4g} s)"
