"""What happens along a recovery: its stops, the moves that it is in, and on resuming the job's waits and switches."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motiond.daemon.cell.cell_file import CellFile
from motiond.daemon.jobs.planning import Plan
from motiond.daemon.jobs.recovery.stopped import Stopped
from motiond.models.arrays import Floats
from motiond.models.events import SWITCHES, EventTable
from motiond.models.trajectory import INSTANT, Event
from motiond.planners.sequence.retracing.course import Course


class Schedule(NamedTuple):
    """Attributes:
    move_numbers, move_ends: the stopped job's moves that it passes through, and when it leaves each.
    """

    events: list[Event]
    move_numbers: list[int]
    move_ends: Floats


def backing_out(original: Plan, on_path: Course, safe: int, stops: Sequence[float]) -> Schedule:
    """It switches nothing and waits for nothing, and the moves count down. `on_path` ends at move `safe`."""
    begins = np.append(0.0, original.move_ends[:-1])
    numbers = [number for number in range(len(begins), safe, -1) if begins[number - 1] < on_path.sources[0] - INSTANT]
    numbers = numbers or [safe]
    ends = on_path.own_times(begins[np.array(numbers) - 1])
    ends[-1] = stops[-1] if stops else 0.0
    moves = [Event(time, "move", number) for time, number in zip(ends.tolist(), numbers, strict=True)]
    return Schedule(_in_order(moves, stops, numbers, ends), numbers, ends)


def resuming(original: Plan, stopped: Stopped, file: CellFile, on_path: Course, stops: Sequence[float]) -> Schedule:
    """Each switch happens once: one that the robot has braked past, as it sets off. Each wait ahead of it applies."""
    here, table = float(on_path.sources[0]), EventTable.of(original.prepared.trajectory.events)
    ahead = switches_left(original, stopped)
    # What the stop has cut comes on again where it was cut, and not along a stretch that is run a second time.
    again = min([max(here, stopped.farthest), *(event.time for event in ahead[:1])])
    ahead[:0] = [Event(again, "on", file.outputs[name].bit) for name in stopped.cut if name in file.outputs]

    waiting = {gate.move for gate in original.gates if gate.kind == "wait" and gate.time >= here - INSTANT}
    first = min(int(original.move_ends.searchsorted(here - INSTANT)), len(original.move_ends) - 1) + 1
    ahead += [event for event in table.only("move") if event.value >= first]
    ahead += [event for event in table.only("wait") if event.value in waiting]
    times = on_path.own_times([event.time for event in ahead]).tolist()
    events = [event._replace(time=time) for event, time in zip(ahead, times, strict=True)]

    # The robot must be seen at a stop where it switches, as where it sets off.
    stops = [*stops, *on_path.own_times([time for time in table.only("stop").times if time > here + INSTANT]).tolist()]
    if any(event.kind in SWITCHES and event.time <= on_path.times[0] + INSTANT for event in events):
        stops.append(float(on_path.times[0]))
    numbers, ends = list(range(first, len(original.move_ends) + 1)), on_path.own_times(original.move_ends[first - 1 :])
    return Schedule(_in_order(events, stops, numbers, ends), numbers, ends)


def unprompted_waits(original: Plan, stopped: Stopped, here: float) -> set[int]:
    """After a back-out to `here`, the numbers of the moves whose waits nothing in the job will prompt.

    A wait is taken for the answer to the outputs that switch since the wait before. It goes unprompted if they have
    all switched already, and the robot was backed out past one of them, or past a later switch of the same output.
    """
    if stopped.farthest <= here + INSTANT:
        return set()
    switches = EventTable.of(original.prepared.trajectory.events).only(*SWITCHES)
    done, left = switches[: len(switches) - stopped.switches_left], switches[len(switches) - stopped.switches_left :]
    done, left = done.only("on", "off"), left.only("on", "off")
    skipped = done.values[done.times > here + INSTANT]
    numbers, since = set(), -math.inf
    for gate in (gate for gate in original.gates if gate.kind == "wait"):
        until = gate.time + INSTANT
        prompts = done.values[(since < done.times) & (done.times <= until)]
        if np.isin(prompts, skipped).any() and not (left.times <= until).any():
            numbers.add(gate.move)
        since = until
    return numbers


def switches_left(original: Plan, stopped: Stopped) -> list[Event]:
    switches = EventTable.of(original.prepared.trajectory.events).only(*SWITCHES)
    return list(switches[len(switches) - stopped.switches_left :])


def _in_order(events: list[Event], stops: Sequence[float], numbers: list[int], ends: Floats) -> list[Event]:
    times = np.sort(stops)
    times = times[np.diff(times, prepend=-1.0) > INSTANT]
    moves = np.take(numbers, ends.searchsorted(times - INSTANT), mode="clip")
    rests = [Event(time, "stop", number) for time, number in zip(times.tolist(), moves.tolist(), strict=True)]
    return sorted([*events, *rests], key=lambda event: event.time)
