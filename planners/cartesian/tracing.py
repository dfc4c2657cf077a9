"""Joints along a tool curve, at stations close enough for a spline through them to stay on it."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motiond.models.arrays import Floats, subdivided
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Trajectory
from motiond.planners.cartesian.curve import TURN_LENGTH, ToolCurve
from motiond.planners.polynomials.hull import hull
from motiond.planners.polynomials.piecewise import spline
from motiond.planners.verifier.joint_ranges import ROUNDING

# From a curve, the joints at its start and (m,) stations: a row, joints first, for each station that it gets to.
SolveAlong = Callable[[ToolCurve, Floats, Floats], Floats]
# From the tip, a curve, a path of joints along it and (m,) stations: how far [m] the tool is off the curve at each.
ToolErrors = Callable[[Robot, ToolCurve, Trajectory, Floats], Floats]

MAX_LENGTH = 200.0  # m of path without a stop; timing takes memory for each station
AT_LIMIT = 2e-3  # rad or m: a joint this close to its limit is named as the cause of a refusal
GUIDED_SPACING = 6e-3  # m between stations at first, along a guide
TOLERANCE_SHARE = 0.05  # for the spline; timing and the verifier need the rest

_MAX_JOINT_STEP = 0.06  # rad or m between stations
_MIN_SPACING = 1e-6  # m between stations; what is still too coarse then is a singularity
_MAX_PARTS = 8  # into which one round divides an interval
_DECAY_LENGTH = 0.03  # m of path over which an error of integration dies away
_MAX_DRIFT_LENGTH = 5 * _DECAY_LENGTH  # m; a longer deviation is no such error
_MAX_CREEPING_ROUNDS = 16  # in which a solver gets less than _CREEP farther, as it may beside a singularity
_CREEP = 1e-3  # m
_MAX_SINGLE_LOSSES = 32  # of a curve, after which the stations beyond the place are divided too
_END_WEIGHT, _END_SPACING = 10.0, 1e-3  # of the error at a guided curve's end, and the closest m of stations to mend it
_ROUNDS_TO_HALVE = 4  # the worst error must halve in this many rounds of dividing


class TracingError(MotionError):
    """The refusal of a curve that the tool can follow only up to `station` [m]."""

    curve: ToolCurve
    station: float

    @classmethod
    def at(cls, curve: ToolCurve, station: float, cause: MotionError) -> "TracingError":
        error = cls(cause.code, cause.message, joint=cause.joint, value=cause.value, bound=cause.bound)
        error.curve, error.station = curve, station
        return error


class Guidance(NamedTuple):
    """How the robot is to use its freedom.

    Attributes:
        guides: for each curve, joints by station that nearly follow it.
        free: (n,) the joints that may move.
        free_spin: the tool may turn about its z axis.
    """

    guides: Sequence[Trajectory]
    free: NDArray[np.bool_]
    free_spin: bool

    def errors(self, tip: Robot, curve: ToolCurve, path: Trajectory, stations: Floats) -> Floats:
        """As `ToolErrors`. The curve's end must be met more exactly: it is a target, or the next curve's start."""
        errors = errors_along(tip, curve, path, np.append(stations, curve.length), self.free_spin)
        can_mend = (stations > curve.length - _DECAY_LENGTH) & (np.diff(path.knot_times) > _END_SPACING)
        return np.asarray(np.maximum(errors[:-1], _END_WEIGHT * errors[-1] * can_mend))


class Tracer(Protocol):
    """Finds joints along curves for one robot with one tool."""

    def trace(
        self, curves: list[ToolCurve], start: Floats, tolerance: float, parked: bool, aim: Floats | None = None
    ) -> list[Trajectory]:
        """For each curve in turn, the joints by station, then any more columns that have limits.

        Args:
            start: (n,) joints that put the tool at the first curve's start.
            tolerance: [m] within which the tool must stay on the curves.
            parked: a tracked base must not move.
            aim: (n,) joints at the last curve's end, on which an arm's spare joints end if they can.

        Raises:
            TracingError: if the tool cannot follow a curve to its end.
        """

    def follow(
        self, curves: Sequence[ToolCurve], start: Floats, tolerance: float, guidance: Guidance
    ) -> list[Trajectory]:
        """As `trace`, with the joints as near to their guides as the curves let them be; or raise `CurveLost`."""

    def limits(self, path: Trajectory) -> Floats:
        """(3, columns) velocity, acceleration and jerk for one of those paths."""


class CurveLost(Exception):
    """One attempt could not follow `curve` past `station`, where the robot has these `joints`.

    Attributes:
        unsolved: rising stations at which closer ones did not help.
    """

    def __init__(self, curve: ToolCurve, station: float, joints: Floats, unsolved: ArrayLike = ()) -> None:
        self.curve, self.station, self.joints, self.unsolved = curve, station, joints, unsolved


class Recovery(IntEnum):
    """What to do where the solver loses the curve."""

    GIVE_UP = 0  # for a search that has other candidates
    SUBDIVIDE = 1  # try closer stations at that place
    RETRACE = 2  # and before it too, since a solver that integrates carries an error onward


def longest_path(robot: Robot) -> float:
    """[m] without a stop. An arm with no joint to spare needs a fifth of the stations."""
    return MAX_LENGTH if robot.dof > 6 or robot.tracks else 5 * MAX_LENGTH


def require_traceable_length(tip: Robot, curve: ToolCurve) -> None:
    if curve.length > (longest := longest_path(tip)):
        raise MotionError(
            ErrorCode.TOO_LARGE,
            f"the path runs {curve.length:.4g} m without a stop; give it one at least every {longest:g} m",
            value=curve.length,
            bound=longest,
        )


def trace_curves(
    tip: Robot,
    curves: Sequence[ToolCurve],
    start: Floats,
    solve: SolveAlong,
    spacing: float,
    tolerance: float,
    recovery: Recovery = Recovery.SUBDIVIDE,
    tool_errors: ToolErrors | None = None,
) -> list[Trajectory]:
    """The rows of `solve` as a spline by station along each curve, from where the one before ends; or `CurveLost`.

    The stations are `spacing` [m] apart at first, and closer wherever the tool would pass `tolerance` [m].
    """
    paths, errors = [], tool_errors or errors_along
    for curve in curves:
        paths.append(_trace(tip, curve, partial(solve, curve, start), errors, spacing, tolerance, recovery))
        start = paths[-1].end[: tip.dof]
    return paths


def _trace(
    tip: Robot,
    curve: ToolCurve,
    solve: Callable[[Floats], Floats],
    tool_errors: ToolErrors,
    spacing: float,
    tolerance: float,
    recovery: Recovery,
) -> Trajectory:
    require_traceable_length(tip, curve)
    stations = curve.stations(spacing)
    while True:
        try:
            return _refine(tip, curve, solve, tool_errors, stations, tolerance, recovery)
        except CurveLost as lost:
            unsolved = np.append(lost.unsolved, np.inf)
            near = unsolved[np.searchsorted(unsolved, stations[:-1] - spacing)] < stations[1:] + _DECAY_LENGTH
            coarse = near & (np.diff(stations) > spacing / _MAX_PARTS**2)
            if recovery < Recovery.RETRACE or not coarse.any():
                raise
            stations = subdivided(stations, np.where(coarse, _MAX_PARTS, 1))


def _refine(
    tip: Robot,
    curve: ToolCurve,
    solve: Callable[[Floats], Floats],
    tool_errors: ToolErrors,
    stations: Floats,
    tolerance: float,
    recovery: Recovery,
) -> Trajectory:
    """Divide each interval between stations into `parts`, until the spline keeps to the curve there."""
    worst_errors: list[float] = []  # of each round, as shares of what is allowed
    farthest, creeping, losses = 0.0, 0, 0
    while True:
        rows, lengths = solve(stations), np.diff(stations)
        if len(rows) < len(stations):
            reached = stations[len(rows) - 1]
            farthest, creeping = (reached, 0) if reached > farthest + _CREEP else (farthest, creeping + 1)
            if recovery is Recovery.GIVE_UP or creeping > _MAX_CREEPING_ROUNDS:
                raise CurveLost(curve, reached, rows[-1])
            parts, losses = np.ones(len(lengths)), losses + 1
            if losses > _MAX_SINGLE_LOSSES and not creeping:  # each round solves from the start, so mend more at once
                ahead = (stations[:-1] > reached) & (stations[:-1] < reached + _MAX_DRIFT_LENGTH)
                parts[ahead & (lengths > max(lengths[len(rows) - 1] / 2, _CREEP / 4))] = _MAX_PARTS
            parts[len(rows) - 1] = _MAX_PARTS
        elif (parts := np.abs(np.diff(rows, axis=0)).max(axis=1) / _MAX_JOINT_STEP).max() <= 1:
            path = spline(stations, rows)
            errors = tool_errors(tip, curve, path, stations[:-1] + lengths / 2) / (TOLERANCE_SHARE * tolerance)
            worst_errors.append(float(errors.max()))
            parts = np.where(_overshoots(tip, path, rows[:, : tip.dof]), _MAX_PARTS, np.cbrt(errors))
            if parts.max() <= 1:
                return path
            if _has_stalled(worst_errors):
                failing = np.flatnonzero(parts > 1)
                is_drift = lengths[failing].sum() < _MAX_DRIFT_LENGTH
                raise CurveLost(curve, stations[failing[0]], rows[failing[0]], stations[failing] if is_drift else ())
        if len(singular := np.flatnonzero((parts > 1) & (lengths < _MIN_SPACING))):
            raise CurveLost(curve, stations[singular[0]], rows[singular[0]], stations[:-1][parts > 1])
        stations = subdivided(stations, parts.clip(max=_MAX_PARTS))


def _has_stalled(errors: list[float]) -> bool:
    """Where the joints themselves miss the curve, as with one at its limit, no closer stations help."""
    return len(errors) > _ROUNDS_TO_HALVE and errors[-1] > max(1.0, errors[-1 - _ROUNDS_TO_HALVE] / 2)


def errors_along(tip: Robot, curve: ToolCurve, path: Trajectory, stations: Floats, free_spin: bool = False) -> Floats:
    """The usual `ToolErrors`."""
    reached, wanted = tip.fk(path.sample(stations)[0][:, : tip.dof])[:, :3], curve.poses(stations)
    if free_spin:
        return np.asarray(np.linalg.norm((reached - wanted)[:, :, 2:] * [TURN_LENGTH, 1.0], axis=1).max(axis=1))
    return pose_errors(reached, wanted)


def pose_errors(reached: Floats, wanted: Floats) -> Floats:
    """[m] for each pair of (m, 3, 4) poses: their distance, or the small angle between them times TURN_LENGTH."""
    squares = (reached - wanted) ** 2
    distances, angles = np.sqrt(squares[:, :, 3].sum(axis=1)), np.sqrt(squares[:, :, :3].sum(axis=(1, 2)) / 2)
    errors: Floats = np.maximum(distances, angles * TURN_LENGTH)
    return errors


def _overshoots(tip: Robot, path: Trajectory, joints: Floats) -> NDArray[np.bool_]:
    """The intervals in which a joint passes its limit, though it keeps it at the stations."""
    if np.minimum(joints - tip.lower, tip.upper - joints).min() > _MAX_JOINT_STEP:
        return np.zeros(len(joints) - 1, bool)
    lowest, _, highest, _ = (
        part[:, 0, : tip.dof] for part in hull(path.knot_times, path.coefficients, by_segment=True)
    )
    beyond = np.maximum(np.minimum(tip.lower, joints[0]) - lowest, highest - np.maximum(tip.upper, joints[0]))
    return np.asarray(beyond.max(axis=1) > ROUNDING / 2)
