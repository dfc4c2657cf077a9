"""Planning a process path: the way to its start, and a leg for each stroke."""

import math
from dataclasses import replace

import numpy as np

from motiond.models.arrays import Floats, arc_lengths
from motiond.models.errors import ErrorCode, MotionError, in_move
from motiond.models.trajectory import Trajectory
from motiond.models.units import MM_PER_M
from motiond.planners.cartesian.chords import verify_curve
from motiond.planners.cartesian.curve import ToolCurve, points_of
from motiond.planners.cartesian.feed_rate import KEPT_SPEED_SHARE, NOWHERE, passing_times
from motiond.planners.cartesian.sections import BlendedPath, Section
from motiond.planners.cartesian.strokes import Stroke
from motiond.planners.cartesian.tracing import TracingError
from motiond.planners.polynomials.piecewise import columns_of, hermite, knot_values, spline
from motiond.planners.sequence.cartesian_moves import spline_approach, trace_curves_of
from motiond.planners.sequence.context import Context
from motiond.planners.sequence.fitted_poses import PoseFitter
from motiond.planners.sequence.legs import Leg, Marks
from motiond.planners.sequence.moves import Polyline, Process, Spline
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.parts import UnblendablePart
from motiond.planners.sequence.process_places import place_on, place_text, with_remedy
from motiond.planners.sequence.timed_paths import section_of, time_with_notes

_SAME_SPEED = 0.005  # speeds that differ by a smaller share are one section
_BORDER_WIDTH = 5e-4  # m within which a knot will do for a change of speed
_DIFFERENCE_STEP = 1e-6  # s
_LEAD_MARGIN = 1.1
_MAX_NOTES = 3  # of strokes that slow down


def plan_process_path(move: Spline | Polyline, start: Floats, context: Context) -> UnblendablePart:
    assert move.process
    strokes, ways = list(move.process.strokes), dict[int, Leg]()
    with in_move(move.number):
        if isinstance(move, Spline):
            ways[0] = spline_approach(move, start, context)
            start = ways[0].motion.end
        strokes = strokes_from(move, move.process, strokes, move.tool.tip.fk(start), start, context)
        try:
            paths = trace_curves_of(move, [stroke.curve for stroke in strokes], start, context)
        except TracingError as error:
            raise _with_place(error, strokes, move.process) from None
    return process_part(move, strokes, paths, ways, context)


def _with_place(error: TracingError, strokes: list[Stroke], process: Process) -> MotionError:
    """Only here is it known on which lap a path was lost, if it passes a place twice."""
    index = [stroke.curve for stroke in strokes].index(error.curve)
    place, text = place_on(strokes, index, error.station, process.row_name), error.message
    unwinding = "give lift_off, or free_spin for a round tool"
    remedy = unwinding if error.code is ErrorCode.JOINT_LIMIT and not place.is_in_lead else place.remedy
    return error.reworded(with_remedy(text.replace("] mm", f"] mm ({place.name})", 1), remedy))


def process_part(
    move: Spline | Polyline, strokes: list[Stroke], paths: list[Trajectory], ways: dict[int, Leg], context: Context
) -> UnblendablePart:
    """Each of the `ways` leads to the stroke of its index."""
    assert move.process
    timed = [_timed(move, stroke, path, context) for stroke, path in zip(strokes, paths, strict=True)]
    notes = [note for leg, _ in timed for note in leg.notes][:_MAX_NOTES]
    notes += _speed_notes(move, move.process, strokes, timed)
    legs = [each for index, (leg, _) in enumerate(timed) for each in (ways.get(index), leg._replace(notes=())) if each]
    arrival = Leg.standing(move, legs[-1].motion.end)._replace(notes=notes)
    return UnblendablePart.of(move, [*legs, arrival], "is a process path")


def strokes_from(
    move: Spline | Polyline, process: Process, strokes: list[Stroke], pose: Floats, start: Floats, context: Context
) -> list[Stroke]:
    """The strokes, beginning exactly at the tool's (4, 4) pose, and through poses that the arm can take."""
    first, here = strokes[0].curve.spline.start, points_of(pose[None])[0]
    here[3:] *= math.copysign(1.0, here[3:] @ first[3:])
    if isinstance(move, Polyline) and (way := Stroke.between(here, first, process.path.speeds[0])):
        strokes = [way, *strokes]
    fitter, fitted = PoseFitter(move, start, context), []
    for stroke in strokes:
        points = knot_values(stroke.curve.spline)
        points[0] = here
        curve = fitter.curve(ToolCurve(spline(stroke.curve.knots, points)), move.kind)
        fitted.append(replace(stroke, curve=curve))
        here = curve.spline.end
    return fitted


def _timed(move: Spline | Polyline, stroke: Stroke, path: Trajectory, context: Context) -> tuple[Leg, Trajectory]:
    """Also its motion with all the path's columns, and the station as the last."""
    whole = section_of(move, path, context)
    timed, notes = time_with_notes(
        [move], _with_speeds(path, stroke, whole), context, at_speed=stroke.process or NOWHERE
    )
    with in_move(move.number):
        verify_curve(move.tool.tip, stroke.curve, timed.motion, context.tolerance, move.locked, move.spins)
    rows = stroke.rows[:0] if stroke.is_moved else stroke.rows
    stations = np.append(stroke.stations[: len(rows)], [change.at for change in stroke.changes])
    marks = Marks(passing_times(timed.motion, stations), rows, [(each.bit, each.on) for each in stroke.changes])
    leg = Leg.of_one(move, columns_of(timed.motion, slice(context.robot.dof)), notes)
    return leg._replace(marks=marks), timed.motion


def _with_speeds(path: Trajectory, stroke: Stroke, whole: Section) -> BlendedPath:
    """A section for each speed, and a knot where it changes, which has the lower of the two."""
    is_step = np.diff(stroke.stations, prepend=-1.0) > 0  # the speed on the way to a repeated row means nothing
    stations, speeds = stroke.stations[is_step], stroke.speeds[is_step]
    grades = np.floor(np.log(speeds) / _SAME_SPEED)
    firsts = np.flatnonzero(np.append(True, grades[1:] != grades[:-1]))
    speeds, borders = np.minimum.reduceat(speeds, firsts), stations[firsts[1:] - 1]
    if len(borders):
        knots, wanted = path.knot_times, np.unique(np.round(borders / _BORDER_WIDTH)) * _BORDER_WIDTH
        after = knots.searchsorted(wanted).clip(1, len(knots) - 1)
        is_new = np.minimum(wanted - knots[after - 1], knots[after] - wanted) > _BORDER_WIDTH / 2
        knots = np.union1d(knots, wanted[is_new])
        path = hermite(knots, *path.sample(np.minimum(knots, knots[-1] * (1 - 1e-12)))[:3])
        borders = np.sort(borders + _BORDER_WIDTH * np.sign(np.diff(speeds))).clip(0.0, path.duration)
    edges = [0.0, *borders.tolist(), path.duration]
    rows = zip(edges[:-1], edges[1:], speeds.tolist(), strict=True)
    return BlendedPath(path, [whole._replace(begin=begin, end=end, speed=speed) for begin, end, speed in rows])


def _speed_notes(
    move: Spline | Polyline, process: Process, strokes: list[Stroke], timed: list[tuple[Leg, Trajectory]]
) -> list[Note]:
    """Say if the tool is still gaining speed, or already losing it, where the process is on."""
    path, notes = process.path, []
    switches = any(change.on for change in path.changes)
    if not (path.lead_in or path.lead_out or switches):
        return []
    ramps = [
        (end, length, index, station)
        for index, (stroke, (leg, motion)) in enumerate(zip(strokes, timed, strict=True))
        for end, length, station in _ramps(move, stroke, motion, bool(leg.notes))
    ]
    if not switches:  # it has leads only at its two ends, so none would help at a corner
        own = [index for index, stroke in enumerate(strokes) if stroke.process]
        ramps = [ramp for ramp in ramps if ramp[2] == own[-ramp[0]]]
    for end, (key, lead, what) in enumerate(
        [("lead_in", path.lead_in, "is still gaining speed"), ("lead_out", path.lead_out, "is already slowing down")]
    ):
        if short := [ramp[1:] for ramp in ramps if ramp[0] == end]:
            needed = math.ceil(_LEAD_MARGIN * max(short)[0] * MM_PER_M)
            _, index, station = short[0]
            others = f" and {len(short) - 1} more place{'s' * (len(short) > 2)}" * (len(short) > 1)
            problem = (
                f"at {place_text(strokes, index, station, process.row_name)}{others} the tool {what} "
                f"while the process is on; give {key} = {max(needed, math.ceil(lead * MM_PER_M) + 1)} or more"
            )
            if move.constant_speed and lead:
                raise MotionError(ErrorCode.PATH_TOLERANCE, problem).in_move(move.number)
            notes.append(Note(move.number, f": {problem}"))
    return notes


def _ramps(
    move: Spline | Polyline, stroke: Stroke, motion: Trajectory, slows_down: bool
) -> list[tuple[int, float, float]]:
    """For its start (0) and its end (1), if the ramp there reaches into the process: its length, and the station."""
    if stroke.process is None or not np.isfinite(stroke.speeds).all():
        return []
    tip = move.tool.tip
    states, rates = motion.sample(motion.knot_times)[:2]
    joints, stations = states[:, : tip.dof], states[:, -1]
    here, ahead = tip.fk(np.array([joints, joints + _DIFFERENCE_STEP * rates[:, : tip.dof]]))[..., :3, 3]
    speeds = np.linalg.norm(ahead - here, axis=1) / _DIFFERENCE_STEP
    travel = arc_lengths(here)
    places, found = np.array(stroke.process), []
    steps = stroke.stations[:-1].searchsorted(places + np.array([_BORDER_WIDTH, -_BORDER_WIDTH]))
    for end, (place, speed) in enumerate(zip(places, stroke.speeds[steps], strict=True)):
        if slows_down and speeds.max() < KEPT_SPEED_SHARE * speed:  # no lead would help
            continue
        at_speed = np.flatnonzero(speeds >= KEPT_SPEED_SHARE * min(speed, speeds.max()))[-end]
        outside = stations[at_speed] - place if end else place - stations[at_speed]
        if outside < 0 and np.interp(place, stations, speeds) < KEPT_SPEED_SHARE * speed:
            length = travel[-1] - travel[at_speed] if end else travel[at_speed]
            found.append((end, float(length), float(place)))
    return found
