"""Pass the first via point from a moving start without stopping there.

A via spline is planned from a run-up behind the start. A quintic, the bridge, leads from the joints' state onto that
spline at its first via point. Bridge and spline are then a path whose parameter is their own time, and the timing
solver runs it from a path speed of 1.
"""

import copy
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats, subdivided
from motiond.models.errors import MotionError
from motiond.models.kernels.jit import kernel
from motiond.models.trajectory import JointState, Trajectory
from motiond.planners.joint.imgjo.via_spline import ViaSpline
from motiond.planners.joint.request import SAME_POINT, Request
from motiond.planners.polynomials import quintic
from motiond.planners.polynomials.hull import hull
from motiond.planners.polynomials.piecewise import columns_of, hermite
from motiond.planners.timing.constraints import PathSpeedLimit
from motiond.planners.timing.grid import PathState
from motiond.planners.timing.path_timing import time_path
from motiond.planners.verifier.joint_ranges import ROUNDING, allowed_range

_DEPARTURES = np.array([0.0, 0.1, 0.2, 0.35, 0.5])  # shares of the approach after which the bridge may begin
_LENGTHS = np.geomspace(0.03, 1.5, 300)  # of the bridge, in shares of the approach
_RATES = (1.0, 0.9, 1.1, 0.8, 1.2, 0.65, 1.35, 0.5, 1.5)  # of the spline's speed at which the bridge may join it
_GAIN = 0.95  # a later choice must reach the via point in this share of the time
_SAMPLES = 16  # of a bridge
_BRIDGE_CELLS = 24
_LONGEST_CELL = 0.1  # s
_SHORTEST = 0.01  # s of an approach that is worth leaving


class _Bridge(NamedTuple):
    departure: float  # s into the approach
    length: float  # s
    rate: float  # of the spline's speed, where it joins that


def merge_into_via_path(request: Request, approach: Trajectory, span: float) -> Trajectory | None:
    """A motion through the request's waypoints that begins as `approach` does, or None if no bridge fits.

    Args:
        approach: from the moving start to rest at the first via point.
        span: how many times as long as the fastest the via spline is to take.
    """
    if approach.duration < _SHORTEST:
        return None
    try:
        times, states = _onward_knots(request, approach.state_at(0.0), span)
        lowest, _, highest, _ = hull(approach.knot_times, approach.coefficients)
        floor, ceiling = request.corridor()[:, 0]
        corridor = np.array([np.minimum(floor, lowest[0]) - ROUNDING, np.maximum(ceiling, highest[0]) + ROUNDING])
        if (bridge := _quickest_bridge(approach, states[:, 0], corridor, request.inverse_limits)) is None:
            return None
        states = states * bridge.rate ** np.arange(3)[:, None, None]
        states = np.concatenate([np.array(approach.state_at(bridge.departure))[:, None], states], axis=1)
        path = hermite(np.append(0.0, bridge.length + times / bridge.rate), *states)
        motion = _timed(path, request, bridge.rate)
    except MotionError:
        return None
    lowest, _, highest, _ = hull(motion.knot_times, motion.coefficients)
    lower, upper = allowed_range(request.robot, motion.start[None])
    if (lowest < lower - ROUNDING / 2).any() or (highest > upper + ROUNDING / 2).any():
        return None  # timing fits the path anew, which can take it past a via point that is on a limit
    return Trajectory.join([_until(approach, bridge.departure), motion]) if bridge.departure else motion


def _onward_knots(request: Request, start: JointState, span: float) -> tuple[Floats, Floats]:
    """The (m,) times and (3, m, n) states at the knots of a via spline with a run-up, from the first via point on."""
    gaining = span**2 * (np.abs(start.velocity) * request.inverse_limits[1]).max()  # s in which to reach that velocity
    run_up, longer, corridor = start.position - start.velocity * gaining, copy.copy(request), request.corridor()
    if np.abs(run_up - start.position).max() > SAME_POINT:
        longer.points = np.vstack([run_up, request.points])
        corridor = np.concatenate([np.sort(longer.points[:2], axis=0)[:, None], corridor], axis=1)
    spline = ViaSpline(longer, corridor)
    move = spline.trajectory(spline.genes[1], span * spline.fastest)
    times = move.knot_times[spline.waypoint_knots[2 - len(request.points)] :]
    states = np.array(move.sample(times)[:3])
    states[1:, -1] = 0.0
    return times - times[0], states


def _quickest_bridge(approach: Trajectory, end: Floats, corridor: Floats, inverse_limits: Floats) -> _Bridge | None:
    """The bridge from `approach` to the (3, n) state `end`, or to the same at another speed, within (2, n) bounds."""
    departures, lengths = _DEPARTURES * approach.duration, _LENGTHS * approach.duration
    starts = np.stack(approach.sample(departures)[:3], axis=1)
    best, least = None, np.inf
    for rate in _RATES:
        scaled = end * rate ** np.arange(3)[:, None]
        for departure, start in zip(departures.tolist(), starts, strict=True):
            quicker = lengths[: np.searchsorted(lengths, _GAIN * least - departure)]
            if (length := _shortest_fit(start, scaled, quicker, corridor, inverse_limits)) < np.inf:
                best, least = _Bridge(departure, length, rate), departure + length
    return best


@kernel
def _shortest_fit(start: Floats, end: Floats, lengths: Floats, corridor: Floats, inverse_limits: Floats) -> float:
    """The first of `lengths` [s] in which a quintic joins two (3, n) states, judged by samples; else infinity."""
    for h in lengths:
        fits, joint = True, 0
        while fits and joint < start.shape[1]:
            q0, v0, a0 = start[0, joint], start[1, joint], start[2, joint]
            q1, v1, a1 = end[0, joint], end[1, joint], end[2, joint]
            curve = quintic.hermite(q1 - q0, v0 * h, a0 * h * h, v1 * h, a1 * h * h)
            for sample in range(_SAMPLES + 1):
                u = sample / _SAMPLES
                share = max(
                    abs(quintic.first_derivative(curve, u)) * inverse_limits[0, joint] / h,
                    abs(quintic.second_derivative(curve, u)) * inverse_limits[1, joint] / (h * h),
                    abs(quintic.third_derivative(curve, u)) * inverse_limits[2, joint] / (h * h * h),
                )
                inside = corridor[0, joint] <= q0 + quintic.rise(curve, u) <= corridor[1, joint]
                if not inside or share > 1.0 + ROUNDING:
                    fits = False
                    break
            joint += 1
        if fits:
            return float(h)
    return np.inf


def _timed(path: Trajectory, request: Request, rate: float) -> Trajectory:
    """Run `path`, whose first segment is the bridge, within the limits and no faster than the spline was planned."""
    parts = np.diff(path.knot_times) / _LONGEST_CELL
    parts[0] = max(parts[0], _BRIDGE_CELLS)
    s = subdivided(path.knot_times, parts)
    planned_speed = PathSpeedLimit(s, np.where(s <= path.knot_times[1], max(1.0, 1 / rate), 1 / rate) * 1.001)
    motion = time_path(hermite(s, *path.sample(s)[:3]), [*request.constraints, planned_speed], PathState(1.0, 0.0))
    return columns_of(motion, slice(request.robot.dof))


def _until(motion: Trajectory, time: float) -> Trajectory:
    count = int(np.searchsorted(motion.knot_times, time))
    knots = np.append(motion.knot_times[:count], time)
    return Trajectory(knots, motion.coefficients[:count], motion.state_at(time).position)
