"""What waits and zones with a signal change in a job, and what the job is told of that."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.gates.gate import Gate
from motiond.daemon.jobs.job import Move
from motiond.models.arrays import Floats
from motiond.models.trajectory import Trajectory
from motiond.planners.sequence.moves import AnyMove, FreeMove
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.timeline import Timeline
from motiond.planners.verifier.collision import CollisionChecker


def stops_for_outputs(moves: Sequence[Move]) -> set[int]:
    """The numbers of the moves that cannot blend, since the next one waits and comes after outputs in the blend."""
    return {
        number
        for number, (move, after) in enumerate(pairwise(moves), 1)
        if after.wait
        and move.blend
        and (move.outputs or move.carry is not None or any(-move.blend <= each.at < 0 for each in move.switch))
    }


def gate_notes(moves: Sequence[Move], gates: Sequence[Gate], cell: Cell) -> list[Note]:
    notes = [
        Note(number, f" stops instead of blending: {_due_at(moves[number - 1])} before the next move waits")
        for number in sorted(stops_for_outputs(moves))
    ]
    for gate in gates:
        if gate.kind == "zone":
            name = cell.file.zones[gate.zone].unless
            notes.append(Note(gate.move, f" is in zone {gate.zone!r}, so it runs only while {name!r} is on"))
        elif gate.required:
            notes.append(Note(gate.move, " waits after outputs that are not repeated, so its wait must hold already"))
    if any(gate.kind != "watch" for gate in gates) and cell.driver.capabilities().stops_at_gates:
        notes.append(
            Note("the controller stops before each wait and each zone that an input lifts, whatever the inputs are")
        )
    return list(dict.fromkeys(notes))


def _due_at(move: Move) -> str:
    return "its outputs must switch" if move.outputs or move.switch else "its part must change hands"


def move_ends(moves: Sequence[Move], timeline: Timeline, prepared: Trajectory) -> Floats:
    """When each move and its dwell are over, in a trajectory that its driver may have slowed evenly."""
    slowdown = prepared.duration / timeline.trajectory.duration if prepared.duration else 1.0
    return np.array([slowdown * (times.end + move.dwell) for move, times in zip(moves, timeline.times, strict=True)])


def needless_zones(
    moves: Sequence[AnyMove], gates: Sequence[Gate], trajectory: Trajectory, checker: CollisionChecker
) -> set[str]:
    """The lifted zones that only free moves enter, and in which neither the start nor any target lies."""
    entered = [gate for gate in gates if gate.kind == "zone"]
    needed = {gate.zone for gate in entered if not isinstance(moves[gate.move - 1], FreeMove)}
    names = {gate.zone for gate in entered} - needed
    if not names:
        return names
    places = trajectory.sample([0.0, *(event.time for event in trajectory.events if event.kind == "move")])[0]
    loads = [checker.carrying(each) for each in (moves[0].carried, *(m.carried | m.carried_after for m in moves))]
    return {
        name
        for name in names
        if all(loaded.zone_alone(name).is_clear(place) for loaded, place in zip(loads, places, strict=True))
    }
