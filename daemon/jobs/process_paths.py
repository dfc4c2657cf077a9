"""A resolved move with `rows` or a lead: its strokes for the planners, and notes on how it was understood."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.job import Job, Move, Rows
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.units import MM_PER_M, pose_from_user
from motiond.models.wrong_units import METRES
from motiond.planners.cartesian.spin import untwisted
from motiond.planners.cartesian.strokes import Change, ProcessPath, strokes_of
from motiond.planners.sequence.moves import AnyMove, CartesianMove, Process
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.process_places import through_name

_FIT_SHARE = 0.5  # of the path tolerance, by which a curve may miss its rows
_ROUNDINGS = 3.0  # the tolerance that it takes to smooth rounded rows, in multiples of their rounding
_PAST_END = 1e-4  # m by which a switch may lie beyond the path, as its length is rounded
_NOTED_SAG = 1e-3  # m


def row_tolerance(job: Job, move: Move, cell: Cell) -> float:
    """[m] within which a process path's curve passes each row."""
    rounding = move.rows.rounding if move.rows else 0.0
    return (job.path_tolerance or max(cell.file.planning.path_tolerance, _ROUNDINGS * rounding)) / MM_PER_M


def rows_of(move: Move) -> Floats:
    """(m, 6) as written: the poses of `through`, and then the target."""
    poses = np.array(move.through, float)
    if not (target := move.pose or move.position):
        raise _invalid("a process path ends at a pose or a position, and not at joints; add a joint move after it")
    return np.vstack([poses, [*target, *poses[-1, len(target) :]]])


def process_of(move: Move, cell: Cell, tolerance: float, spins: bool = False) -> Process | None:
    """None for a move that goes nowhere along its rows, and has nothing to do on the way."""
    poses, rows = pose_from_user(rows_of(move)), move.rows or Rows()
    speeds = np.append(rows.speed, rows.speed[-1]) if rows.speed else np.full(len(poses), math.inf)
    path = ProcessPath(
        untwisted(poses) if spins else poses,
        np.minimum(speeds, move.speed or math.inf) / MM_PER_M,
        _changes(move, rows, poses, cell),
        move.lead_in / MM_PER_M,
        move.lead_out / MM_PER_M,
        _FIT_SHARE * tolerance,
        straight=move.path == "line",
    )
    if strokes := strokes_of(path):
        return Process(path, strokes, partial(row_name, move))
    if path.lead_in or path.lead_out or move.switch or rows.outputs:
        if (extent := np.ptp(poses[:, :3, 3], axis=0).max() * MM_PER_M) > 0:
            raise _invalid(f"its poses span only {extent:.2g} mm, which is too little for a path; {METRES}")
        raise _invalid(
            "all its poses are the same, so there is no path to switch or to lead in along; give two or more"
        )
    return None


def _changes(move: Move, rows: Rows, poses: Floats, cell: Cell) -> list[Change]:
    """By row. The move's own `outputs` are among them if a lead-out takes the tool past its target."""
    bits, last, changes = {name: output.bit for name, output in cell.file.outputs.items()}, len(poses) - 1, []
    for name, states in rows.outputs.items():
        switching = np.flatnonzero(np.diff(np.array(states, int), prepend=-1)).tolist()
        changes += [Change(row, bits[name], states[row]) for row in switching]
    travel = np.append(0.0, np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1).cumsum())
    for switch in move.switch:
        if abs(distance := switch.at / MM_PER_M) > travel[-1] + _PAST_END:
            length = travel[-1] * MM_PER_M
            raise _invalid(f"a switch is {abs(switch.at):g} mm along it, but the tool travels only {length:.1f} mm")
        row = float(np.interp(distance + travel[-1] * (distance < 0), travel, np.arange(len(travel))))
        changes += [Change(row, bits[name], on) for name, on in switch.outputs.items()]
    ends = {name: False for name, states in rows.outputs.items() if states[-1] and name not in move.outputs}
    changes += [Change(last, bits[name], on) for name, on in (ends | (move.outputs if move.lead_out else {})).items()]
    return sorted(changes, key=lambda change: change.at)


def require_process_switched(moves: Sequence[Move]) -> None:
    """A lift switches off only what its own move has switched on, so a gun that an earlier one opened stays on."""
    levels: dict[str, bool] = {}
    for number, move in enumerate(moves, 1):
        own = {name: states[-1] for name, states in move.rows.outputs.items()} if move.rows else {}
        switched = {name: on for switch in move.switch for name, on in switch.outputs.items()}
        if move.lift_off and not (own or any(on for switch in move.switch for on in switch.outputs.values())):
            for name in (name for name, on in levels.items() if on):
                raise _invalid(
                    f"{name} is on from an earlier move, and would stay on while the tool lifts off; "
                    "switch the process on in this move, by a column of its CSV or a switch at 0"
                ).in_move(number)
        levels |= dict.fromkeys(own, False) | switched | move.outputs


def process_notes(moves: Sequence[Move], lowered: Sequence[AnyMove], cell: Cell) -> list[Note]:
    """Where a process path may not be what its author meant."""
    notes = []
    for move, planned in zip(moves, lowered, strict=True):
        if not (isinstance(planned, CartesianMove) and planned.process):
            continue
        rows, found = move.rows or Rows(), []
        if rows.unused:
            known = ", ".join(["speed", *cell.file.outputs])
            found.append(
                f"{rows.file} has {', '.join(map(repr, rows.unused))} unused; besides a pose it may give {known}"
            )
        found += _idle_columns(move, rows)
        if not (rows.speed or move.speed):
            found.append("it has no speed, so the tool goes as fast as the joints allow")
        elif move.speed and max(rows.speed, default=0.0) > move.speed:
            found.append(
                f"its speed of {move.speed:g} mm/s limits that of its rows, which is up to {max(rows.speed):g}"
            )
        if (sag := max(stroke.sag for stroke in planned.process.strokes)) > _NOTED_SAG:
            curve = f"its rows are taken for a curve, which is up to {sag * MM_PER_M:.2g} mm off the lines between them"
            found.append(f'{curve}; for those lines, give path = "line"')
        notes += [Note(planned.number, f": {note}") for note in found]
    return notes


def _idle_columns(move: Move, rows: Rows) -> Iterator[str]:
    """An output that goes on and off at one pose, as in a dot, or in a file whose states lead up to their rows."""
    travel = np.append(0, np.diff(rows_of(move), axis=0).any(axis=1).cumsum())
    for name, states in rows.outputs.items():
        edges = np.flatnonzero(np.diff(np.array([False, *states, False], int))).reshape(-1, 2)
        edges = edges[:-1] if states[-1] and move.outputs.get(name) else edges
        for row, _ in edges[travel[edges[:, 0]] == travel[edges[:, 1]]][:1]:
            yield (
                f"{name} is on for no distance at {row_name(move, row)}, since a state counts from its row on; "
                "for a dot, use a move with outputs and a dwell"
            )


def row_name(move: Move, index: int) -> str:
    rows = move.rows or Rows()
    if index >= len(move.through):
        if move.through[-1] != move.pose:
            return "the target"
        index -= 1
    return f"line {rows.lines[index]} of {rows.file or 'its file'}" if rows.lines else through_name(index)


def _invalid(message: str) -> MotionError:
    return MotionError(ErrorCode.INVALID_REQUEST, message)
