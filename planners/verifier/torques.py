"""The check of torque limits at all times.

Within a segment a torque is smooth. Each panel's is fitted by a Chebyshev series, and the panel is halved until the
series' last terms are negligible. The peak is that of the series, plus those terms.
"""

import numpy as np
from numpy.polynomial import chebyshev

from motiond.models.arrays import Floats, subdivided
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.dynamics.loaded import LoadedRobot, Loads
from motiond.models.trajectory import TICK, Trajectory
from motiond.planners.verifier.extremes import extremes

_TERMS = 8
_NODES = (1 + chebyshev.chebpts2(_TERMS)) / 2
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, _TERMS - 1))
_TO_POWERS = np.linalg.inv(np.vander(_NODES, increasing=True))
_NEGLIGIBLE = 1e-5  # of a limit
_LONGEST_PANEL = 0.25  # s
_MAX_HALVINGS = 12
_BATCH = 2000  # panels
_MOVING, _HOLDING = range(2)


def verify_torques(loads: Loads, trajectory: Trajectory) -> Floats:
    """Raise unless the joints keep their limits, and could stop and hold anywhere. Return the (n,) peak torques.

    Friction counts in full against both, so the motion keeps the limits at any lower rate too.
    """
    limits = loads.torque_limits
    assert limits is not None
    highest = np.zeros(len(limits))
    for begin, part, robot in loads.parts(trajectory):
        peaks, times = _peaks(robot, part, limits)
        if not (peaks <= limits).all():
            kind = _MOVING if (peaks[_HOLDING] <= limits).all() else _HOLDING
            joint = int(np.argmin(peaks[kind] <= limits))
            raise _refusal(robot, kind, joint, peaks[kind, joint], begin + times[kind, joint], limits[joint])
        highest = np.maximum(highest, peaks.max(axis=0))
    return highest


def tick_overspeeds(loads: Loads, times: Floats, joints: Floats) -> Floats:
    """(m - 2,) about how many times too fast (m, n) `joints`, a tick apart, are at the inner ones of their `times`."""
    before, now, after = joints[:-2], joints[1:-1], joints[2:]
    states = now, (after - before) / (2 * TICK), (after - 2 * now + before) / TICK**2
    owners, shares = loads.changes.searchsorted(times[1:-1]), np.empty(now.shape)
    for index in np.unique(owners):
        robot, (q, qd, qdd) = loads.robots[index], (each[owners == index] for each in states)
        holding, dynamics = robot.holding_torques(q), robot.dynamics
        inertial = robot.torques(q, qd, qdd) - holding
        room = np.maximum(robot.torque_limits - dynamics.coulomb - np.sign(inertial) * holding, 1e-9)
        shares[owners == index] = (np.abs(inertial) + dynamics.viscous * np.abs(qd)) / room
    return np.asarray(np.sqrt(shares.max(axis=1)))


def _refusal(robot: LoadedRobot, kind: int, joint: int, peak: float, time: float, limit: float) -> MotionError:
    if kind == _HOLDING:
        return robot.overload(joint, peak, f"at {time:.3g} s")
    name, unit = robot.dynamics.joint_names[joint], robot.dynamics.units[joint]
    problem = f"joint {name} reaches {peak:.6g} {unit} near {time:.3g} s, past its torque limit of {limit:.6g} {unit}"
    return MotionError(ErrorCode.VERIFICATION_FAILED, problem, joint=name)


def _peaks(robot: LoadedRobot, motion: Trajectory, limits: Floats) -> tuple[Floats, Floats]:
    """(2, n) while moving and while holding, and about when they occur."""
    peaks = np.abs(robot.holding_torques(np.array([motion.end, motion.end])))
    times, knots = np.full(peaks.shape, motion.duration), motion.knot_times
    moves = motion.coefficients[:, :, 1:].any(axis=(1, 2))
    borders = subdivided(knots, moves * np.diff(knots) / _LONGEST_PANEL)
    for first in range(0, len(borders) - 1, _BATCH):
        own = borders[first : first + _BATCH + 1]
        begins, ends = own[:-1], own[1:]
        for halvings in range(_MAX_HALVINGS + 1):
            values = _torques_at_nodes(robot, motion, begins, ends)
            series = np.abs(np.tensordot(_TO_SERIES, values, 1))
            errors = series[-2:].sum(axis=0)
            rough = (errors > _NEGLIGIBLE * limits).any(axis=(0, 1, 3)) & (halvings < _MAX_HALVINGS)
            found = _heights(values, series.sum(axis=0), errors, ~rough).max(axis=0)  # (2, panels, n)
            is_higher = ~(found.max(axis=1) <= peaks)  # NaN too
            peaks = np.where(is_higher, found.max(axis=1), peaks)
            times = np.where(is_higher, (begins + ends)[found.argmax(axis=1)] / 2, times)
            if not rough.any():
                break
            middles = (begins[rough] + ends[rough]) / 2
            begins, ends = np.append(begins[rough], middles), np.append(middles, ends[rough])
    return peaks + robot.dynamics.coulomb, times


def _torques_at_nodes(robot: LoadedRobot, motion: Trajectory, begins: Floats, ends: Floats) -> Floats:
    """(nodes, signs, 2, panels, n), with viscous friction of either sign if there is any."""
    times = np.minimum(begins + _NODES[:, None] * (ends - begins), np.nextafter(ends, begins))
    q, qd, qdd, _ = motion.sample(times)
    shape = _TERMS, 1, len(begins), -1
    torques = np.stack([robot.torques(q, qd, qdd).reshape(shape), robot.holding_torques(q).reshape(shape)], axis=2)
    if not robot.dynamics.viscous.any():
        return torques
    viscous = (robot.dynamics.viscous * qd).reshape(shape)[:, :, None]
    return np.concatenate([torques + viscous, torques - viscous], axis=1)


def _heights(values: Floats, bounds: Floats, errors: Floats, settled: np.ndarray) -> Floats:
    """The peak of each series. Only one that has settled, and could be its joint's highest, is solved for."""
    heights = np.abs(values).max(axis=0)
    could_be_highest = (bounds >= heights.max(axis=(0, 2), keepdims=True)) & settled[:, None]
    if could_be_highest.any():
        powers = np.ascontiguousarray((_TO_POWERS @ values[:, could_be_highest]).T)
        found = extremes(np.array([0.0, 1.0]), powers[None])
        heights[could_be_highest] = np.maximum(found.highest, -found.lowest)[0] + errors[could_be_highest]
    return np.asarray(heights)
