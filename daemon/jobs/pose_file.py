"""A CSV of poses, read into a move. From there on a job holds the numbers themselves, and needs no file."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from motiond.models.errors import ErrorCode, MotionError, prefixed

if TYPE_CHECKING:  # `motiond send` loads NumPy only for a CSV
    from motiond.models.arrays import Floats
    from motiond.models.csv_table import Table

OutputNames = Callable[[], Collection[str]]  # of the cell; asked for only if there is a file to read

TARGETS = {"joints", "pose", "position", "point", "jog", "drive"}
MAX_UNUSED = 8  # headings that a move keeps, for a note

_DENSE = 20.0  # mm between rows
_TENTH_OF_A_DEGREE = 0.175  # mm, by the rule that 0.57 degrees count as 1 mm
_SPEED = "speed"
_LIKE_SPEED = re.compile(r"[fv]([\W_].*)?|feed.*|vel.*|.*speed.*", re.IGNORECASE)


def with_files_read(data: object, folder: Path, outputs: OutputNames, max_rows: int) -> object:
    """A decoded job file, with the rows of each CSV that a move's `through` names. It is not yet checked."""
    if not (isinstance(data, dict) and isinstance(moves := data.get("moves"), list)):
        return data
    for index, move in enumerate(moves):
        if isinstance(move, dict) and isinstance(name := move.get("through"), str):
            if "rows" in move or not name or not name.isprintable():
                problem = f"move {index + 1}: give through the name of a CSV file, and leave out rows"
                raise MotionError(ErrorCode.INVALID_REQUEST, problem)
            path = folder.absolute() / name if name == "-" else folder / name
            table = read_poses(path, outputs(), max_rows)
            moves[index] = with_rows(move, table, name)
            max_rows -= len(table.lines)
    return data


def read_poses(path: Path, outputs: Collection[str], max_rows: int, *rather: Sequence[str]) -> Table:
    """With their speeds and outputs, unless the file has one of the layouts that are `rather` wanted."""
    from motiond.models.csv_table import read_table
    from motiond.models.units import POSE_NAMES

    flags = [name for name in outputs if name.casefold() not in (*POSE_NAMES, _SPEED)]
    try:
        return read_table(path, *rather, POSE_NAMES, optional=[_SPEED], flags=flags, max_rows=max_rows)
    except OSError as error:
        raise MotionError(ErrorCode.INVALID_FILE, f"{path}: {error.strerror}") from None


def with_rows(move: dict[str, Any], table: Table, name: str) -> dict[str, Any]:
    """The move through the poses of the file of that name. Without a target of its own, it ends on the last."""
    rows: dict[str, Any] = {"file": name[-255:], "lines": list(table.lines)}
    rows["outputs"] = {output: (states > 0).tolist() for output, states in table.others.items() if output != _SPEED}
    rows["unused"] = [heading[:80] for heading in table.unused[:MAX_UNUSED]]
    rows["rounding"] = _rounding(table.values)
    with prefixed(name):
        if _SPEED in table.others:
            rows["speed"] = _speeds(table.others[_SPEED].tolist(), table.lines)
        elif "speed" not in move and (heading := next(filter(_LIKE_SPEED.fullmatch, table.unused), None)):
            problem = f"column {heading[:80]!r} may be a speed; call it speed and give mm/s, or give the move a speed"
            raise MotionError(ErrorCode.INVALID_FILE, problem)
    poses = table.values.tolist()
    return move | {"through": poses, "rows": rows} | ({} if move.keys() & TARGETS else {"pose": poses[-1]})


def _rounding(poses: Floats) -> float:
    """[mm] of a dense list with one decimal, whose last digit would else be followed as a wiggle.

    More decimals do no harm, and whole numbers are more likely exact.
    """
    steps = ((poses[1:, :3] - poses[:-1, :3]) ** 2).sum(axis=1)
    if 2 * (steps < _DENSE**2).sum() <= len(steps):
        return 0.0
    tenths = (poses * 10).round(6)
    parts = (tenths[:, :3], 0.1), (tenths[:, 3:], _TENTH_OF_A_DEGREE)
    return max(size * bool(not (part % 1).any() and (part % 10).any()) for part, size in parts)


def _speeds(speeds: list[float], lines: Sequence[int]) -> list[float]:
    """No step leads to the first row, so a CAM program may give it 0."""
    if len(speeds) > 1 and speeds[0] == 0 and speeds[1] > 0:
        speeds[0] = speeds[1]
    for speed, line in zip(speeds, lines, strict=True):
        if not 1e-9 <= speed <= 1e9:
            problem = f"line {line}: speed is {speed:g}; give the mm/s at which the tool goes to that row"
            raise MotionError(ErrorCode.INVALID_FILE, problem)
    return speeds
