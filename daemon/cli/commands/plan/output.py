"""A planned trajectory as a table, JSON, 100 Hz CSV or a plot, in mm and degrees."""

import csv
import html
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TextIO

import msgspec
import numpy as np

from motiond.daemon.graphics.fronts import objectives_with
from motiond.daemon.status.demand import DemandView, demand_lines
from motiond.daemon.status.text import as_text, turn_text
from motiond.daemon.system.progress import progress
from motiond.models.arrays import Floats
from motiond.models.limits import LIMIT_NAMES
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Trajectory
from motiond.models.units import joint_scale, joint_unit, joints_to_user
from motiond.planners import Front
from motiond.planners.joint.front import PREFERENCES, objectives_of
from motiond.planners.verifier import Margins

_ROWS_AT_ONCE = 10_000
_PLOT_CONFIG = {"displaylogo": False, "showSendToCloud": False}


class Planned(NamedTuple):
    robot: Robot
    trajectory: Trajectory
    margins: Margins
    front: Front | None
    notes: list[str]
    turn: float | None = None  # the one of the job's `turns` that it takes
    demand: DemandView | None = None
    loaded: LoadedRobot | None = None  # at its start; with it, the front is in joules


def write_setpoints(
    file: TextIO, robot: Robot, trajectory: Trajectory, more: Mapping[str, list[str]] | None = None
) -> None:
    """The columns are `t`, the joints and any `more`; the last row is the first tick at the target."""
    more = more or {}
    csv.writer(file, lineterminator="\n").writerow(["t", *map(as_text, [*robot.joint_names, *more])])
    times, row = trajectory.tick_times(), ("{:.2f}" + ",{:z.12f}" * robot.dof + ",{}" * len(more) + "\n").format
    with progress("Writing setpoints", len(times)) as advance:
        for first in range(0, len(times), _ROWS_AT_ONCE):
            some = slice(first, first + _ROWS_AT_ONCE)
            joints = joints_to_user(robot, trajectory.sample(times[some])[0])
            file.writelines(map(row, times[some].tolist(), *joints.T.tolist(), *(text[some] for text in more.values())))
            advance(len(joints))


def _headline(planned: Planned) -> str:
    robot, trajectory = planned.robot, planned.trajectory
    if not planned.margins.peaks.any():
        return f"{as_text(robot.name)}: nothing moves{turn_text(planned.turn)}"
    joint, limit, time, share = planned.margins.binding
    return (
        f"{as_text(robot.name)}: {trajectory.duration:.3f} s in {len(trajectory.coefficients)} segments; the limit "
        f"that binds is the {limit} of {as_text(robot.joint_names[joint])}, {100 * share:.1f} % used at {time:.3f} s"
        f"{turn_text(planned.turn)}"
    )


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.rjust, row, widths)).rstrip() + "\n" for row in rows)


def _joints(planned: Planned) -> list[dict[str, Any]]:
    robot, trajectory, margins, *_ = planned
    clearances = np.minimum(margins.lowest - robot.lower, robot.upper - margins.highest)
    places = dict(start=trajectory.start, end=trajectory.end, lowest=margins.lowest, highest=margins.highest)
    shares, records = margins.shares, []
    for joint, scale in enumerate(joint_scale(robot).tolist()):
        record: dict[str, Any] = {"name": robot.joint_names[joint], "unit": joint_unit(robot, joint)}
        record |= {key: float(values[joint]) * scale for key, values in {**places, "clearance": clearances}.items()}
        for row, name in enumerate(LIMIT_NAMES):
            record[name] = {
                "peak": float(margins.peaks[row, joint]) * scale,
                "time": float(margins.peak_times[row, joint]),
                "limit": float(margins.limits[row, joint]) * scale,
                "share": float(shares[row, joint]),
            }
        records.append(record)
    return records


def _margin_table(planned: Planned) -> str:
    places = ("start", "end", "lowest", "highest", "clearance")
    rows = [["joint", "unit", *places, *(f"{name} (of limit)" for name in LIMIT_NAMES)]]
    for joint in _joints(planned):
        rates = (f"{joint[name]['peak']:.2f} ({100 * joint[name]['share']:3.0f} %)" for name in LIMIT_NAMES)
        rows.append([as_text(joint["name"]), joint["unit"], *(f"{joint[key]:z.3f}" for key in places), *rates])
    lines = [*map(as_text, demand_lines(planned.demand, "as planned")), *(f"Note: {note}" for note in planned.notes)]
    return _aligned(rows) + "".join(f"{line}\n" for line in lines)


def _named(objectives: Floats) -> dict[str, float]:
    return dict(zip(("time", "jerk", "energy"), objectives.tolist(), strict=True))


def _members(front: Front, in_joules: bool) -> list[dict[str, float]]:
    """Their `energy` is RMS acceleration, as is the plan's own."""
    if not in_joules:
        return [_named(row) for row in front.objectives]
    pairs = zip(front.trajectories, front.objectives[:, 2].tolist(), strict=True)
    return [_named(objectives_of(motion)) | {"joules": joules} for motion, joules in pairs]


def _write_table(file: TextIO, planned: Planned) -> None:
    file.write(f"{_headline(planned)}\n\n{_margin_table(planned)}")
    if front := planned.front:
        rows = [["time s", "jerk", "joules" if planned.loaded else "energy", "best for"]]
        choices = {prefer: front.choose(prefer) for prefer in PREFERENCES}
        for member, values in enumerate(front.objectives.tolist()):
            best = ", ".join(prefer for prefer, choice in choices.items() if choice == member)
            rows.append([*(f"{value:.4f}" for value in values), best])
        sums = "is the sum of RMS jerk" if planned.loaded else "and energy are sums of RMS jerk and acceleration"
        file.write(f"\nPareto front; jerk {sums}, in rad or m and s\n\n")
        file.write(_aligned(rows))


def _write_json(file: TextIO, planned: Planned) -> None:
    """An infinite clearance or limit is null."""
    robot, trajectory, margins, front, notes, turn, demand, loaded = planned
    binding = margins.binding._asdict() | {"joint": robot.joint_names[margins.binding.joint]}
    answer = {
        "robot": robot.name,
        "duration": trajectory.duration,
        "objectives": _named(objectives_of(trajectory)),
        "binding": binding if margins.peaks.any() else None,
        "joints": _joints(planned),
        "demand": demand,
        "notes": notes,
        "turn": turn,
        "events": [
            event._replace(time=float(event.time))._asdict() for event in trajectory.events if event.kind != "stop"
        ],
        "knot_times": trajectory.knot_times.tolist(),
        "coefficients": (trajectory.coefficients * joint_scale(robot)[:, None]).tolist(),
        "front": _members(front, loaded is not None) if front else None,
    }
    file.write(msgspec.json.encode(answer).decode() + "\n")


@progress("Drawing")
def _write_plot(file: TextIO, planned: Planned) -> None:
    from motiond.daemon.graphics.plots import front_figure, profile_figure

    figures = [profile_figure(planned.robot, planned.trajectory)]
    if planned.front:
        chosen = objectives_with(planned.loaded, planned.trajectory)
        figures.append(front_figure(planned.front, chosen, planned.loaded))
    file.write(
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>motiond plan</title>'
        '<body style="font-family: system-ui, sans-serif; max-width: 1200px; margin: 1em auto; padding: 0 1em">'
        f'<h3>{html.escape(_headline(planned))}</h3><pre style="overflow-x: auto">'
        f"{html.escape(_margin_table(planned))}</pre>"
    )
    for index, figure in enumerate(figures):
        shown = figure.to_html(
            full_html=False, include_plotlyjs=not index, div_id=f"figure{index}", config=_PLOT_CONFIG
        )
        file.write(shown)
    file.write("</body></html>\n")


def _write_csv(file: TextIO, planned: Planned) -> None:
    write_setpoints(file, planned.robot, planned.trajectory)


WRITERS = {"table": _write_table, "json": _write_json, "csv": _write_csv, "html": _write_plot}
