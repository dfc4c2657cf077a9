"""How far an arm leaves its plan when the controller averages the setpoints.

The controller is simulated at every tick of the plan, with its shortest and its longest filter time: at full rate,
and at several stages of the steepest hold and resume that the streamer may make there. The worst of these counts.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats, arc_lengths
from motiond.models.controller.smoothing import Smoothing
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.robot.chain import Chain
from motiond.models.robot.dynamics.loaded import Loads
from motiond.models.robot.kinematics import geometric_jacobian
from motiond.models.robot.model import Robot
from motiond.models.trajectory import TICK, Trajectory
from motiond.planners.verifier.tool_path import LEVER
from motiond.planners.verifier.torques import tick_overspeeds

_STAGES = (0.15, 0.35, 0.55)  # shares of a ramp's time, counted from full rate
_SAFETY_FACTOR = 1.05  # for what lies between the ticks, the stages and the filter times
_CHUNK = 10_000  # ticks at a time, which bounds the memory


class Deviation(NamedTuple):
    """Each has a row for each of the times that `sample_times` gives."""

    joints: Floats  # (m, n) of the plan
    joint_errors: Floats  # (m, n) how far each joint may be from the straight lines through `joints`
    path_error: Floats  # (m,) the tool's distance from its path as a share of what is allowed, by the setpoints' time
    overspeed: Floats  # (m,) how many times too fast the setpoints or the arm are for the limits; within them below 1


class _SampledPlan(NamedTuple):
    """Each has a row for each tick."""

    joints: Floats
    offsets: Floats  # the input shaping's, at full rate
    travel: Floats  # arc length in joint space
    allowed: Floats  # m by which the tool may be off its path


class _Scratch(NamedTuple):
    """The simulation's own arrays, made outside it so that it compiles sooner."""

    arms: Floats  # (n + 1, cases)
    rows: NDArray[np.int64]  # for each case: the plan's tick that its arm last passed
    jacobian: Floats
    pose: Floats
    vectors: Floats  # (3, n)

    @classmethod
    def of(cls, dof: int, cases: int) -> "_Scratch":
        arms, rows = np.empty((dof + 1, cases)), np.zeros(cases, np.int64)
        return cls(arms, rows, np.empty((6, dof)), np.empty((3, 4)), np.empty((3, dof)))


def sample_times(motion: Trajectory, smoothing: Smoothing) -> Floats:
    """Every tick from before the arm sets off until it stands again."""
    margin = _half_window(smoothing)
    return np.arange(-margin, math.ceil(motion.duration / TICK) + margin + 1, dtype=np.float64) * TICK


def deviation(
    tip: Robot, motion: Trajectory, correction: Trajectory, smoothing: Smoothing, allowed: Floats, loads: Loads | None
) -> Deviation:
    """Simulate the controller on `motion`, with `correction` added times the square of the rate.

    Args:
        allowed: (m,) how far [m] the tool may be from the plan's place at each of `sample_times`. A tilt counts as it
            does for a tool path.
        loads: if they have torque limits. An average of motions that keep those need not keep them.
    """
    times, overlap = sample_times(motion, smoothing), 2 * _half_window(smoothing) + 2
    found = Deviation(*np.empty((2, len(times), tip.dof)), *np.empty((2, len(times))))
    for first in range(0, len(times), _CHUNK):
        rows = slice(max(first - overlap, 0), first + _CHUNK + overlap)
        part = _deviation_at(times[rows], tip, motion, correction, _taps(smoothing), allowed[rows], loads)
        for whole, values in zip(found, part, strict=True):
            whole[first : first + _CHUNK] = values[first - rows.start :][:_CHUNK]
    return found


def _deviation_at(
    times: Floats,
    tip: Robot,
    motion: Trajectory,
    correction: Trajectory,
    taps: Floats,
    allowed: Floats,
    loads: Loads | None,
) -> Deviation:
    joints, speeds = motion.sample(times)[:2]
    offsets, offset_speeds = correction.sample(times)[:2]
    travel = arc_lengths(joints)
    joint_errors, path_error, steady = np.zeros(joints.shape), np.zeros(len(times)), np.empty((2, *joints.shape))
    plan = _SampledPlan(joints, offsets, travel, allowed / _SAFETY_FACTOR)
    _simulate(tip.chain, plan, taps, _Scratch.of(tip.dof, taps.shape[2]), steady, joint_errors, path_error)

    joint_errors *= _SAFETY_FACTOR
    overspeed = (np.abs(speeds + offset_speeds) / tip.limits[0]).max(axis=1)
    if loads:
        overspeed[1:-1] = np.max([overspeed[1:-1], *(tick_overspeeds(loads, times, arm) for arm in steady)], axis=0)
    for order, limit in enumerate(tip.limits, 1):
        steady = np.diff(steady, axis=1) / TICK
        shares = np.abs(steady / limit).max(axis=0).max(axis=1) ** (1 / order)
        overspeed[1 : 1 + len(shares)] = np.maximum(overspeed[1 : 1 + len(shares)], shares)
    return Deviation(joints, joint_errors, path_error, overspeed)


def warm_up(robot: Robot) -> None:
    """Compile or load the kernel."""
    still, smoothing = Trajectory.still(robot.home), Smoothing(0.1, 0.2, 0.0)
    deviation(robot, still, still, smoothing, np.ones(len(sample_times(still, smoothing))), None)


def _half_window(smoothing: Smoothing) -> int:
    """Ticks to either side that an average may take in."""
    return math.ceil(smoothing.longest / 2 / TICK) + 3


def _moving_average(width: float, half_window: int) -> Floats:
    """A weight for each tick of the window. The outermost two in use make the variance exactly that of `width`."""
    ticks, variance = np.abs(np.arange(-half_window, half_window + 1)), (width / TICK) ** 2 / 12
    edge = next(count for count in range(1, half_window) if count * (count + 1) / 3 >= variance)
    inner = ticks < edge
    share = (variance - ticks[inner] ** 2).sum() / (2 * (edge**2 - variance))
    weights: Floats = inner + share * (ticks == edge)
    return np.asarray(weights / weights.sum())


def _rate_histories(smoothing: Smoothing, times: Floats) -> list[Floats]:
    """The rate around one instant: steady, in a hold, in a resume, and in a hold that is called off at once."""
    half = smoothing.ramp_jerk**-0.5

    def hold(since: Floats) -> Floats:
        share = (since / half).clip(0, 2)
        return np.asarray(np.where(share < 1, 1 - share**2 / 2, (2 - share) ** 2 / 2))

    ramps = [hold(2 * half * stage + sign * times) for stage in _STAGES for sign in (1, -1)]
    return [np.ones(len(times)), *ramps, 1 - hold(2 * np.abs(times)) / 4]


@cache
def _taps(smoothing: Smoothing) -> Floats:
    """(2, ticks, cases): the arm's place as weights on the plan's nearby ticks, and on the correction's."""
    half_window = _half_window(smoothing)
    ticks = np.arange(-half_window, half_window + 1, dtype=np.float64)
    cases = []
    for rates in _rate_histories(smoothing, ticks * TICK):
        places = np.append(0.0, ((rates[1:] + rates[:-1]) / 2).cumsum())
        gaps = np.abs((places - places[half_window])[:, None] - ticks)
        near, far = (1 - gaps**2) * (2 - gaps) / 2, (1 - gaps) * (2 - gaps) * (3 - gaps) / 6
        cubic = np.where(gaps < 1, near, far * (gaps < 2))  # Lagrange's weights on the four nearest ticks
        for width in (smoothing.shortest, smoothing.longest):
            weights = _moving_average(width, half_window)
            cases.append([weights @ cubic, (weights * rates**2) @ cubic])
    return np.ascontiguousarray(np.transpose(cases, (1, 2, 0)))


@subkernel
def _tool_distance(jacobian: Floats, error: Floats, step: Floats) -> float:
    """How far `error` moves the tool, less what up to one `step` along the path makes up for."""
    # Dot products: of the error with itself, of the error with the step, and of the step with itself.
    shift_shift = shift_step = shift_steps = turn_turn = turn_step = turn_steps = 0.0
    for row in range(3):
        shift = turn = stepped = turned = 0.0
        for joint in range(len(error)):
            shift, stepped = shift + jacobian[row, joint] * error[joint], stepped + jacobian[row, joint] * step[joint]
            turn += LEVER * jacobian[3 + row, joint] * error[joint]
            turned += LEVER * jacobian[3 + row, joint] * step[joint]
        shift_shift, shift_step = shift_shift + shift * shift, shift_step + shift * stepped
        turn_turn, turn_step = turn_turn + turn * turn, turn_step + turn * turned
        shift_steps, turn_steps = shift_steps + stepped * stepped, turn_steps + turned * turned
    along = min(max((shift_step + turn_step) / (shift_steps + turn_steps + 1e-30), -1.0), 1.0)
    shift_shift += along * (along * shift_steps - 2 * shift_step)
    turn_turn += along * (along * turn_steps - 2 * turn_step)
    return math.sqrt(max(shift_shift, turn_turn, 0.0))


@subkernel
def _filter(plan: _SampledPlan, taps: Floats, tick: int, arms: Floats) -> None:
    """Fill `arms`, (n + 1, cases), with how far each case's joints, and then its travel, are from the plan's."""
    joints, offsets, travel, _ = plan
    dof, half_window, cases = joints.shape[1], taps.shape[1] // 2, taps.shape[2]
    arms[:] = 0.0
    for tap in range(2 * half_window + 1):
        source = min(max(tick + tap - half_window, 0), len(joints) - 1)
        for joint in range(dof):
            moved, offset = joints[source, joint] - joints[tick, joint], offsets[source, joint]
            for case in range(cases):
                arms[joint, case] += taps[0, tap, case] * moved + taps[1, tap, case] * offset
        for case in range(cases):
            arms[dof, case] += taps[0, tap, case] * (travel[source] - travel[tick])


@kernel
def _simulate(
    chain: Chain,
    plan: _SampledPlan,
    taps: Floats,
    scratch: _Scratch,
    steady: Floats,
    joint_errors: Floats,
    path_error: Floats,
) -> None:
    """Compare each case's arm with the point on the plan that has the same average of the distance travelled.

    It fills `joint_errors` and `path_error` as in `Deviation`, and `steady`, (2, m, n), with the arm's
    joints at full rate under the shortest and the longest filter.
    """
    joints, _, travel, allowed = plan
    last, dof, cases = len(joints) - 1, joints.shape[1], taps.shape[2]
    arms, rows, jacobian, pose, vectors = scratch
    error, step, curving = vectors[0], vectors[1], vectors[2]
    for tick in range(last + 1):
        _filter(plan, taps, tick, arms)
        for joint in range(dof):
            for case in range(2):
                steady[case, tick, joint] = joints[tick, joint] + arms[joint, case]
        geometric_jacobian(chain, joints[tick], pose, jacobian)

        for case in range(cases):
            travelled, before = travel[tick] + arms[dof, case], int(rows[case])
            row = min(max(before, 1), last - 2)
            while row > 1 and travel[row] > travelled:
                row -= 1
            while row < last - 2 and travel[row + 1] < travelled:
                row += 1
            rows[case] = row
            length = travel[row + 1] - travel[row] + 1e-15
            share, along = min(max((travelled - travel[row]) / length, 0.0), 1.0), 0.0
            for joint in range(dof):
                step[joint] = joints[row + 1, joint] - joints[row, joint]
                error[joint] = joints[tick, joint] + arms[joint, case] - joints[row, joint] - share * step[joint]
                along += error[joint] * step[joint] / length**2
            along = min(max(along, -1.0), 1.0)
            curving_along = 0.0
            for joint in range(dof):  # the plan itself bows away from its chord
                curving[joint] = (
                    joints[row + 2, joint] - joints[row + 1, joint] - joints[row, joint] + joints[row - 1, joint]
                )
                curving_along += curving[joint] * step[joint] / length**2
            for joint in range(dof):
                error[joint] += share * (1 - share) / 4 * curving[joint]
                across = abs(error[joint] - (along + share * (1 - share) / 4 * curving_along) * step[joint])
                across += abs(curving[joint] - curving_along * step[joint]) / 16
                for passed in range(min(before + 1, row), row + 2):
                    joint_errors[passed, joint] = max(joint_errors[passed, joint], across)
            tolerance = min(allowed[row], allowed[row + 1])
            for passed in range(before + 1, row):
                tolerance = min(tolerance, allowed[passed])
            path_error[tick] = max(path_error[tick], _tool_distance(jacobian, error, step) / tolerance)
