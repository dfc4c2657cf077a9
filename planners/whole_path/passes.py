"""A path that has no way in one pass, as several: the tool lifts off, the robot moves, and it takes the path up again.

Each pass goes as far as a way does with ease, so they are few. In the middle of a curve two passes overlap,
so that the tool is at speed where the one leaves off and the other takes up. A pass that gets through only by
a contortion, for which the tool must slow down, ends before that.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.trajectory import Trajectory
from motiond.planners.cartesian import quaternions
from motiond.planners.cartesian.curve import ToolCurve
from motiond.planners.cartesian.feed_rate import KEPT_SPEED_SHARE
from motiond.planners.timing.constraints import steady_speed_limits
from motiond.planners.whole_path.causes import require_poses
from motiond.planners.whole_path.planner import plan_whole_path
from motiond.planners.whole_path.problem import Blocked, PathProblem

_SPARE = 0.15  # m by which a pass ends short of where it must, as the last way there has no room to lift off
_TO_A_STOP = 0.3  # m by which it ends sooner still, where the tool stops in any case
_LEAST_GAIN = 0.02  # m of the path, for each pass
_MAX_TRIES = 4  # of places for one lift
_WORTH_A_LIFT = 0.25  # the share of the time lost at a place, that a pass of that place alone may still lose
_NOTICEABLE = 0.01  # s that a pass loses


class Break(NamedTuple):
    """Where the tool leaves off: at a `station` [m] of a curve, which is 0 for the stop before that curve."""

    curve: int
    station: float = 0.0
    overlap: float = 0.0  # m that both passes go beyond it

    def distance(self, offsets: Floats) -> float:
        """[m] along the whole path."""
        return float(offsets[self.curve] + self.station)


class Piece(NamedTuple):
    """Of a curve of the path, between two of its stations; or, with no `source`, a line on which the tool lifts."""

    source: int | None  # the index of that curve
    curve: ToolCurve
    begin: float = 0.0

    def speed(self, problem: PathProblem) -> float:
        return np.inf if self.source is None else problem.speeds[self.source]


class Pass(NamedTuple):
    """From where it takes the path up to where it leaves off, which are None at the path's ends."""

    takes_up: Break | None
    leaves_off: Break | None
    pieces: list[Piece]
    paths: list[Trajectory]

    @classmethod
    def whole(cls, curves: Sequence[ToolCurve], paths: list[Trajectory]) -> "Pass":
        return cls(None, None, [Piece(index, curve) for index, curve in enumerate(curves)], paths)


PlanPasses = Callable[[PathProblem], list[Pass]]


def plan_passes(problem: PathProblem, lift: float = 0.0, overlaps: Sequence[float] = ()) -> list[Pass]:
    """Or `Blocked`. The tool may lift by `lift` [m] against its z axis, and each curve has its own overlap [m]."""
    if not lift:
        return [Pass.whole(problem.curves, plan_whole_path(problem))]
    require_poses(problem)  # or the refusal would come only after all the passes before that pose
    passes, takes_up = list[Pass](), None
    while True:
        passes.append(_at_speed(problem, _next_pass(problem, takes_up, lift, overlaps), lift, overlaps))
        if not (takes_up := passes[-1].leaves_off):
            return passes
        problem = _after(problem, passes[-1])


def _after(problem: PathProblem, done: Pass) -> PathProblem:
    """A free move will lead to the next pass, so that may begin on any joints."""
    start = done.paths[-1].end[: problem.tip.dof]
    return problem._replace(start=start, can_enter=lambda _: True, fixed_first_spin=False)


def _next_pass(problem: PathProblem, takes_up: Break | None, lift: float, overlaps: Sequence[float]) -> Pass:
    offsets, leaves_off, refusals = problem.offsets, None, list[Blocked]()
    begins = takes_up.distance(offsets) if takes_up else 0.0
    first = begins - takes_up.overlap if takes_up else 0.0
    earliest = begins + _LEAST_GAIN if problem.can_enter else 0.0  # one that stands badly may lift off at once
    for _ in range(1 + _MAX_TRIES):
        try:
            return _pass_between(problem, takes_up, leaves_off, lift)
        except Blocked as blocked:
            blocked.distance = first + max(blocked.distance - lift * bool(takes_up), 0.0)
            refusals.append(blocked)
            if refusals[0].is_hopeless:
                break
            if leaves_off and blocked.distance > leaves_off.distance(offsets) + leaves_off.overlap:
                refusals[0].remedy = "the tool has no room to lift off before that place, so give a smaller lift_off"
            easy = max(blocked.distance - blocked.strained, (begins + blocked.distance) / 2)
            reach = min(easy, leaves_off.distance(offsets) if leaves_off else np.inf)
            tried, leaves_off = leaves_off, _break_before(reach, earliest, offsets, overlaps)
            if tried and not leaves_off:  # a long pass may have needed a bad start, which a shorter one does not
                leaves_off = _break_before((begins + tried.distance(offsets)) / 2, earliest, offsets, overlaps)
            if leaves_off in (None, tried):
                break
    raise refusals[0]


def _at_speed(problem: PathProblem, planned: Pass, lift: float, overlaps: Sequence[float]) -> Pass:
    """The pass, cut short of any place that it can get past only slowly, unless the path itself is to blame."""
    offsets = problem.offsets
    begins = planned.takes_up.distance(offsets) if planned.takes_up else 0.0
    with suppress(Blocked):
        for _ in range(_MAX_TRIES):
            distances, losses = _time_lost(problem, planned)
            if losses.sum() < _NOTICEABLE:
                break
            worst = float(distances[losses.argmax()])
            first, last = (Break(*problem.place_of(max(worst + side, 0.0))) for side in (-_SPARE, _SPARE))
            alone = _pass_between(_after(problem, planned), first, last, lift)
            if _time_lost(problem, alone)[1].sum() > _WORTH_A_LIFT * losses[np.abs(distances - worst) < _SPARE].sum():
                break
            # An early contortion winds a joint up for what comes later.
            reach = max(worst, (begins + distances[-1]) / 2 + _SPARE)
            if not (leaves_off := _break_before(reach, begins + _LEAST_GAIN, offsets, overlaps)):
                break
            planned = _pass_between(problem, planned.takes_up, leaves_off, lift)
    return planned


def _pass_between(problem: PathProblem, takes_up: Break | None, leaves_off: Break | None, lift: float) -> Pass:
    pieces = _pieces(problem.curves, takes_up, leaves_off, lift)
    curves, speeds = [piece.curve for piece in pieces], [piece.speed(problem) for piece in pieces]
    return Pass(takes_up, leaves_off, pieces, plan_whole_path(problem._replace(curves=curves, speeds=speeds)))


def _time_lost(problem: PathProblem, planned: Pass) -> tuple[Floats, Floats]:
    """Distances [m] along the path, and the time [s] that is lost after each, as the limits forbid the tool's speed."""
    distances, losses, offsets = [np.empty(0)], [np.empty(0)], problem.offsets
    for piece, path in zip(planned.pieces, planned.paths, strict=True):
        if piece.source is not None and (speed := KEPT_SPEED_SHARE * piece.speed(problem)) < np.inf:
            stations = path.knot_times[:-1]
            possible = steady_speed_limits(*path.sample(stations)[1:], problem.tracer.limits(path)).min(axis=1)
            travel = np.linalg.norm(piece.curve.twists(stations)[:, :3], axis=1)
            distances.append(offsets[piece.source] + piece.begin + stations)
            losses.append(np.diff(path.knot_times) * (1 / possible - travel / speed).clip(0))
    return np.concatenate(distances), np.concatenate(losses)


def _break_before(reach: float, earliest: float, offsets: Floats, overlaps: Sequence[float]) -> Break | None:
    """The last good place between two distances [m] along the path."""
    distance = max(reach - _SPARE, 0.0)
    curve = min(int(offsets.searchsorted(distance, "right")) - 1, len(overlaps) - 1)
    station = float(distance - offsets[curve] - overlaps[curve])
    if station < overlaps[curve] + _TO_A_STOP and offsets[curve] >= earliest:
        return Break(curve)
    fits = station > overlaps[curve] and offsets[curve] + station >= earliest
    return Break(curve, station, overlaps[curve]) if fits else None


def _pieces(curves: Sequence[ToolCurve], takes_up: Break | None, leaves_off: Break | None, lift: float) -> list[Piece]:
    pieces = []
    for index, curve in enumerate(curves):
        begin, end = 0.0, curve.length
        if takes_up and index <= takes_up.curve:
            begin = takes_up.station - takes_up.overlap if index == takes_up.curve else end
        if leaves_off and index >= leaves_off.curve:
            end = leaves_off.station + leaves_off.overlap if index == leaves_off.curve else 0.0
        if end > begin:
            pieces.append(Piece(index, curve if end - begin == curve.length else curve.between(begin, end), begin))
    first, last = (
        (pieces[0].curve.spline.start, pieces[-1].curve.spline.end) if pieces else [curves[0].spline.start] * 2
    )
    down = [Piece(None, ToolCurve.through(np.array([_lifted(first, lift), first])))] if takes_up else []
    up = [Piece(None, ToolCurve.through(np.array([last, _lifted(last, lift)])))] if leaves_off else []
    return [*down, *pieces, *up]


def _lifted(point: Floats, lift: float) -> Floats:
    """A (7,) point of a curve, drawn back along the tool's z axis."""
    return np.append(point[:3] - lift * quaternions.to_matrices(point[None, 3:])[0, :, 2], point[3:])
