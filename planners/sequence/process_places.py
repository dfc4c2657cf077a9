"""A place on a process path, in the words of the job: the row, or the lead, and what would work there."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from motiond.models.units import MM_PER_M
from motiond.planners.cartesian.curve import position_text
from motiond.planners.cartesian.strokes import Stroke

AT_ROW = 0.001  # m


class Place(NamedTuple):
    name: str
    remedy: str = ""  # if the robot cannot get past it
    is_in_lead: bool = False


def through_name(index: int) -> str:
    """Of a pose in a move's `through`. Messages count from 1, as they do moves."""
    return f"entry {index + 1} of through"


def place_on(strokes: Sequence[Stroke], index: int, station: float, row_name: Callable[[int], str]) -> Place:
    """At a station [m] of the stroke of that index."""
    stroke, passed_rows = strokes[index], [int(each.rows[-1]) for each in strokes[:index] if len(each.rows)]
    if not (passed_rows or len(stroke.rows)):
        return Place(f"on the way to {row_name(0)}", "put a move before it that takes the tool to the path's start")
    before, (first, last) = max(passed_rows, default=0), stroke.span
    if stroke.is_moved or not len(stroke.rows):
        return Place(f"between the leads after {row_name(before)}", "give a shorter lead_in and lead_out", True)
    if station < first - AT_ROW / 5:
        room = f"a lead_in under {_rounded(first - station)} mm" if station > AT_ROW else "a shorter lead_in"
        return Place(f"in the lead-in to {row_name(before)}", f"give {room}", True)
    if station > last + AT_ROW / 5:
        name = f"in the lead-out after {row_name(int(stroke.rows[-1]))}"
        return Place(name, f"give a lead_out under {_rounded(station - last)} mm", True)
    rows, stations = np.append(before, stroke.rows), np.append(first, stroke.stations[: len(stroke.rows)])
    nearest = int(np.abs(stations - station).argmin())
    is_at_row = bool(abs(station - stations[nearest]) < AT_ROW)
    passed = nearest if is_at_row else int(stations.searchsorted(station)) - 1
    name, last_good = row_name(int(rows[passed])), int(rows[passed]) - is_at_row
    split = f", or split the path after {row_name(last_good)}" if last_good > 0 else ""
    return Place(name if is_at_row else f"after {name}", f"move the work{split}")


def place_text(strokes: Sequence[Stroke], index: int, station: float, row_name: Callable[[int], str]) -> str:
    """The tool's position there, and the place's name."""
    position = position_text(strokes[index].curve.poses(np.array([station]))[0])
    return f"{position} ({place_on(strokes, index, station, row_name).name})"


def with_remedy(refusal: str, remedy: str) -> str:
    """The refusal may have one already, after a semicolon."""
    return f"{refusal}; {'or ' * ('; ' in refusal)}{remedy}"


def _rounded(length: float) -> int:
    return math.floor(length * MM_PER_M)
