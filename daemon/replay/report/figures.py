"""The charts of what a job's robot did. Times count from its first tick."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from motiond.daemon.graphics import views
from motiond.daemon.graphics.charts import COLOURS, Axis, Line, Mark, chart, steps
from motiond.daemon.graphics.markup import Markup
from motiond.daemon.graphics.scene import draw_robot, draw_scene
from motiond.daemon.replay.analysis.repeats import Repeat
from motiond.daemon.replay.analysis.tracking import THINNED_STEP
from motiond.daemon.replay.report.collector import Detail
from motiond.daemon.replay.report.stories import MAX_MARKS
from motiond.daemon.replay.report.traces import Curves
from motiond.daemon.status.events import Event, Kind
from motiond.models.arrays import Floats
from motiond.models.robot.model import Robot
from motiond.models.shapes import NOTHING
from motiond.models.trajectory import TICK
from motiond.models.units import MM_PER_M, joint_scale, joint_unit

DRAWN_GROUPS = 10
DRAWN_MOVES = 60
LABEL_ROOM = 0.05  # of the time axis
TOTAL, WITHOUT_LAG, PATH = range(3)  # the kinds of error


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


class JobFigures:
    """Of a job that has setpoints."""

    def __init__(self, detail: Detail) -> None:
        self._detail, self._trace, self._robot = detail, detail.trace, detail.job.robot
        self._time = Axis(0.0, max(self._trace.ended - self._trace.began, 0.01))
        self._marks = [*self._holds(), *self._moves(), *self._stops()]

    def joints(self) -> Iterator[Markup]:
        for unit, joints in _by_unit(self._robot).items():
            lines = self._joint_lines(self._trace.commanded, joints, style="dashed")
            lines += self._joint_lines(self._trace.measured, joints)
            yield self._chart(f"Joints, {unit}", lines, Axis.around([line.y for line in lines], 0.1), True)

    def joint_errors(self, kind: int, title: str) -> Iterator[Markup]:
        for unit, joints in _by_unit(self._robot).items():
            lines = self._joint_lines(self._trace.errors, joints, first_column=kind * (self._robot.dof + 1))
            yield self._chart(f"{title}, {unit}", lines, Axis.around([line.y for line in lines], 0.01, [0.0]))

    def tool_errors(self) -> Iterator[Markup]:
        for kind, title in ((PATH, "Tool's distance from its path, mm"), (WITHOUT_LAG, "Tool's error without lag, mm")):
            column = (kind + 1) * (self._robot.dof + 1) - 1
            line = Line("", *self._curve(self._trace.errors, column, MM_PER_M))
            yield self._chart(title, [line], Axis.around([line.y], 0.01, [0.0]))

    def timing(self) -> Iterator[Markup]:
        times, values = self._trace.timing.times - self._trace.began, self._trace.timing.values
        yield self._chart("Speed asked for, %", [Line("", *steps(times[:, 1], 100 * values[:, 1]))], Axis(-8, 125))
        late = Line("", *self._curve(self._trace.timing, 0, 1e3, measured=False))
        yield self._chart("Tick lateness, ms", [late], Axis.around([late.y], 0.1, [0.0]))

    def tool_path(self) -> Iterator[Markup]:
        trace, cell, plan = self._trace, self._detail.job.cell, self._detail.plan
        commanded, measured = self._tool_positions(trace.commanded_path), np.zeros((0, 3))
        if path := trace.measured_path:
            measured = self._broken(path.times[:, 0], self._tool_positions(path))
        paths, zones = views.ToolPaths(commanded, measured), draw_scene(cell).zones
        last = (trace.measured_path or trace.commanded_path).values[-1]
        robot = draw_robot(cell, last, plan.carried_at(trace.last_s) if plan else NOTHING)
        near = [zone for zone in zones if not zone.faint]
        yield views.view("In the cell, with the robot as it last stood", views.OBLIQUE, paths, zones, robot)
        yield views.view("Close up", views.OBLIQUE, paths, near)
        yield views.view("From above", views.FROM_ABOVE, paths, near)
        width, depth, _ = np.ptp(commanded, axis=0)
        yield views.view("From the side", views.ALONG_Y if width >= depth else views.ALONG_X, paths, near)

    def _tool_positions(self, joints: Curves) -> Floats:
        return self._robot.fk(np.ascontiguousarray(joints.values))[:, :3, 3] * MM_PER_M

    def _chart(self, title: str, lines: Sequence[Line], y: Axis, names_moves: bool = False) -> Markup:
        marks = [mark._replace(label="") if mark.style == "move" and not names_moves else mark for mark in self._marks]
        return chart(title, lines, self._time, y, "s", marks, zoom_group="run")

    def _joint_lines(self, curves: Curves, joints: list[int], first_column: int = 0, style: str = "") -> list[Line]:
        names, scales = self._robot.joint_names, joint_scale(self._robot)
        return [
            Line(
                names[joint], *self._curve(curves, first_column + joint, scales[joint], not style), colour(joint), style
            )
            for joint in (joints if curves else ())
        ]

    def _curve(self, curves: Curves, column: int, scale: float, measured: bool = True) -> tuple[Floats, Floats]:
        times, values = self._resting(curves.times[:, column], curves.values[:, column])
        points = np.column_stack([times - self._trace.began, values * scale])
        x, y = (self._broken(times, points) if measured else points).T
        return x, y

    def _resting(self, times: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Where the log leaves out part of a hold, a value stays as it was, and does not slope up to the next."""
        ends = np.array(self._trace.rests)
        places = times.searchsorted(ends - THINNED_STEP / 2)
        ends, places = (each[(places > 0) & (places < len(times))] for each in (ends, places))
        times = np.insert(times, places, np.minimum(ends, times[places]) - TICK)
        return times, np.insert(values, places, values[places - 1])

    def _broken(self, times: Floats, rows: Floats) -> Floats:
        """No line is drawn across missing feedback."""
        return np.insert(rows, times.searchsorted(list(self._trace.gaps)), np.nan, axis=0)

    def _time_of(self, event: Event) -> float:
        """Within the axis."""
        since_start = (event.time - self._detail.job.wall_time(self._trace.began)).total_seconds()
        return min(max(since_start, 0.0), self._time.high)

    def _holds(self) -> Iterator[Mark]:
        """A hold may have stood since before the job. A wait that ends without a beginning was another job's."""
        since: dict[tuple[str, str | None], float] = {}
        for event in (marks := self._detail.story.marks):
            key = ("waiting", None) if event.kind == Kind.WAITING else ("held", event.name)
            if event.kind == Kind.HOLD or event.on:
                since.setdefault(key, self._time_of(event))
            elif key in since or event.kind == Kind.RESUME:
                yield self._stretch(since.pop(key, 0.0), self._time_of(event), key[0])
        if len(marks) < MAX_MARKS:  # or their ends are not known
            yield from (self._stretch(time, self._time.high, label) for (label, _), time in since.items())

    def _stretch(self, begin: float, end: float, label: str) -> Mark:
        return Mark(begin, label * (end - begin > LABEL_ROOM * self._time.high), "held", end)

    def _moves(self) -> Iterator[Mark]:
        ends = [(name, time - self._trace.began) for name, time in self._detail.job.move_ends]
        job = self._detail.job.record.job
        if job and len(ends) < len(job.moves) and not self._detail.job.took_over:  # it ended within a move
            ends.append((str(len(ends) + 1), self._time.high))
        if 0 < len(ends) <= DRAWN_MOVES and not (job and len(job.moves) == 1):
            for (_, begin), (name, end) in pairwise([("", 0.0), *ends]):
                room = (end - begin) / self._time.high / LABEL_ROOM
                yield Mark(begin, f"move {name}" if room > 4 else name * (room > 1), "move")
            yield Mark(ends[-1][1], "", "move")

    def _stops(self) -> list[Mark]:
        stops = [event for event in self._detail.story.own.after() if event.kind in (Kind.FAULT, Kind.ABORT)]
        return [Mark(self._time_of(event), event.kind, "stop") for event in stops[:1]]


def _by_unit(robot: Robot) -> dict[str, list[int]]:
    """Millimetres would flatten degrees on one axis."""
    joints: dict[str, list[int]] = {}
    for joint in range(robot.dof):
        joints.setdefault(joint_unit(robot, joint), []).append(joint)
    return joints


def drift(repeats: Sequence[Repeat], figure: str, title: str, scale: float) -> Markup:
    """One figure of the most frequent jobs, as its mean for each day, with a bar for the standard deviation."""
    repeats, lines = repeats[:DRAWN_GROUPS], []
    days = sorted({day for repeat in repeats for day in repeat.days})
    for number, repeat in enumerate(repeats):
        spreads = [((day - days[0]).days, getattr(figures, figure)) for day, figures in sorted(repeat.days.items())]
        known = [(x, scale * each.mean, scale * each.deviation) for x, each in spreads if each.count]
        x, mean, deviation = np.reshape(known, (-1, 3)).T
        bars = np.column_stack([mean - deviation, mean + deviation, np.full(len(x), np.nan)]).ravel()
        for across, up, style in ((x.repeat(3), bars, ""), (x, mean, ""), (x, mean, "dots")):
            lines.append(Line(repeat.group, across, up, colour(number), style))
    labels = [(float((day - days[0]).days), f"{day:%m-%d}") for day in days[:: 1 + len(days) // 7]]
    x_axis, y_axis = Axis.around([line.x for line in lines], 1), Axis.around([line.y for line in lines], 0.01, [0.0])
    return chart(title, lines, x_axis, y_axis, "", x_labels=labels)
