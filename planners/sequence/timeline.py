"""The last step: the legs end to end as one trajectory with events, and where the verifier is to find the tool."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats, arc_lengths
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import Event, Trajectory
from motiond.models.units import MM_PER_M
from motiond.planners.sequence.legs import Leg, MoveTimes
from motiond.planners.sequence.moves import AnyMove, CartesianMove, Tool
from motiond.planners.sequence.waits import wait_events
from motiond.planners.verifier.tool_path import PathSection

_SAMPLE_STEP = 0.005  # s, to measure the tool's travel
_MAX_SAMPLES = 20_000
_PAST_END = 1e-4  # m by which a switch may lie beyond a move, as its length is rounded


class Timeline(NamedTuple):
    """A whole job's motion.

    Attributes:
        trajectory: with a "move" event for the end of each move, "on" or "off" with the bit for each output,
            "carry" where a part changes hands, "wait" before each move that waits, and "stop" wherever the robot must
            be seen to have arrived.
        times: one for each move. That of a spline begins at its first pose.
        tool_paths: for each tool and set of locked joints, where the tool must be and when.
        row_times: for each process path, by its number, when it passes each row; NaN if a lead leaves the row out.
    """

    trajectory: Trajectory
    times: list[MoveTimes]
    tool_paths: dict[tuple[Tool, tuple[str, ...]], list[PathSection]]
    row_times: dict[int, Floats]


def join_legs(legs: Sequence[Leg]) -> Timeline:
    trajectory = Trajectory.join([leg.motion for leg in legs]) if len(legs) > 1 else legs[0].motion
    timeline, events, delay = Timeline(trajectory, [], {}, {}), list[Event](), 0.0
    # A move that stops on its way is in several legs. It begins in the first, and arrives in the last.
    first_times: dict[AnyMove, MoveTimes] = {}
    last_legs = {each.move: leg for leg in legs for each in leg.times}
    for leg in legs:
        times = [each.at([delay + instant for instant in each.instants]) for each in leg.times] if delay else leg.times
        before = None
        if leg.marks:
            events += _marked(timeline, leg, delay)
        for each in times:
            first = first_times.setdefault(each.move, each)
            if leg is last_legs[each.move]:
                whole = each if first is each else first._replace(leaves=each.leaves, end=each.end)
                timeline.times.append(whole)
                events += _events(trajectory, whole, before and before.corner_of(each.move.tool))
            before = each
        for tool, section in _tool_path(times):
            timeline.tool_paths.setdefault((tool, leg.move.locked), []).append(section)
        delay += leg.motion.duration
        if leg.moves_robot or (leg.times and (leg.move.outputs or leg.move.changes_load)):
            events.append(Event(delay, "stop", leg.move.number))
    trajectory.events = tuple(sorted([*events, *wait_events(legs)], key=lambda event: event.time))
    return timeline


def _marked(timeline: Timeline, leg: Leg, delay: float) -> list[Event]:
    """Enter when the leg passes its rows, and return its switches."""
    move = leg.move
    assert leg.marks and isinstance(move, CartesianMove) and move.process
    row_times, switch_times = np.split(delay + leg.marks.times.clip(0, leg.motion.duration), [len(leg.marks.rows)])
    if move.number not in timeline.row_times:
        timeline.row_times[move.number] = np.full(len(move.process.path.poses), np.nan)
    timeline.row_times[move.number][leg.marks.rows] = row_times
    changes = zip(np.maximum.accumulate(switch_times).tolist(), leg.marks.changes, strict=True)
    return [Event(time, "on" if on else "off", bit) for time, (bit, on) in changes]


def _tool_path(times: Sequence[MoveTimes]) -> Iterator[tuple[Tool, PathSection]]:
    """Of the moves of one leg. A blend is that of the move before it, and so of that move's tool."""
    for each, after in pairwise([*times, None]):
        assert each
        name, tool, poses = each.move.name, each.move.tool, each.poses
        spins = isinstance(each.move, CartesianMove) and each.move.spins
        if poses is not None:
            if not math.isnan(each.via):
                yield tool, PathSection(f"the through pose of {name}", each.via, each.via, poses[1:2], free_spin=spins)
            yield tool, PathSection(f"the path of {name}", each.joins, each.leaves, poses, free_spin=spins)
        if after and each.corner is not None:
            radius = each.move.blend_radius
            yield tool, PathSection(f"the blend of {name}", each.leaves, after.joins, each.corner[None], radius)
        elif poses is not None:
            yield tool, PathSection(f"the target of {name}", each.end, each.end, poses[-1:], free_spin=spins)


def _events(trajectory: Trajectory, times: MoveTimes, corner_before: Floats | None) -> list[Event]:
    move = times.move
    switch_times = _switch_times(trajectory, times, corner_before) if move.switches else []
    switches = zip(switch_times, move.switches, strict=True)
    changes = [*((time, switch.outputs) for time, switch in switches if time >= 0), (times.end, move.outputs)]
    events = [Event(time, "on" if output.on else "off", output.bit) for time, outputs in changes for output in outputs]
    if move.changes_load:
        events.append(Event(times.end, "carry", move.number))
    return [*events, Event(times.end, "move", move.number)]


def _switch_times(trajectory: Trajectory, times: MoveTimes, corner_before: Floats | None) -> list[float]:
    """Distances count along the move's own path, as if it had no blends. A switch that the robot has passed gets -1."""
    move = times.move
    samples = np.linspace(times.begin, times.end, 2 + min(int((times.end - times.begin) / _SAMPLE_STEP), _MAX_SAMPLES))
    joints = trajectory.sample(np.append(samples, (times.joins, times.leaves)))[0]
    positions, (at_joining, at_leaving) = np.split(move.tool.tip.fk(joints)[:, :3, 3], [len(samples)])
    travel = arc_lengths(positions)
    start, end = np.interp((times.joins, times.leaves), samples, travel)
    start -= 0.0 if corner_before is None else np.linalg.norm(at_joining - corner_before[:3, 3])
    start -= times.entry.skipped if times.entry else 0.0
    end += 0.0 if times.corner is None else np.linalg.norm(at_leaving - times.corner[:3, 3])
    distances = np.array([switch.distance for switch in move.switches])
    if (farthest := np.abs(distances).max()) > end - start + _PAST_END:
        raise MotionError(
            ErrorCode.INVALID_REQUEST,
            f"a switch is {farthest * MM_PER_M:g} mm along it, "
            f"but the tool travels only {(end - start) * MM_PER_M:.1f} mm",
        ).in_move(move.number)
    places = distances + np.where(distances < 0, end, start)
    is_passed = (places < -_PAST_END) & (times.entry is not None)
    return list(np.where(is_passed, -1.0, np.interp(places, travel, samples)).tolist())
