"""A report's figures of the plan: its profiles, and where it lies on the Pareto front."""

from itertools import pairwise

import msgspec
import numpy as np
from plotly import graph_objects

from motiond.daemon.graphics.fronts import front_with, objectives_with
from motiond.daemon.graphics.plots import front_figure, profile_figure
from motiond.daemon.replay.analysis.demand import logged_loads
from motiond.daemon.replay.report.collector import Detail
from motiond.daemon.replay.report.figures import Figure
from motiond.models.errors import MotionError
from motiond.models.trajectory import Trajectory
from motiond.models.units import joints_from_user

AT_REST = 1e-9  # rad/s or m/s


def profiles(detail: Detail) -> Figure:
    assert detail.job.trajectory is not None
    return _plain(profile_figure(detail.job.cell.robot, detail.job.trajectory))


def pareto(detail: Detail) -> tuple[str, Figure | None]:
    """The front of the job's longest joint move, found anew, since the daemon keeps only the member that it runs."""
    job, robot = detail.job.record.job, detail.job.cell.robot
    trajectory = detail.plan.trajectory if detail.plan else detail.job.trajectory
    assert job is not None and trajectory is not None
    if job.recover:
        return "none, since a recovery keeps to the stopped job's path", None
    ends = [event.time for event in trajectory.events if event.kind == "move"] or [trajectory.duration]
    if len(ends) != len(job.moves):
        return "none, since the log does not say where the job's moves end", None
    positions, velocities, _, _ = trajectory.sample([0.0, *ends])
    spans = [
        (end - move.dwell - begin, number, begin)
        for number, (move, (begin, end)) in enumerate(zip(job.moves, pairwise([0.0, *ends]), strict=True))
        if not move.follows_tool_path
        and (positions[number] != positions[number + 1]).any()
        and np.abs(velocities[number : number + 2]).max() < AT_REST
    ]
    if not spans:
        return "none, since the job has no joint move from rest to rest", None
    duration, number, begin = max(spans)
    vias = (joints_from_user(robot, via).clip(robot.lower, robot.upper) for via in job.moves[number].via)
    waypoints = np.array([positions[number], *vias, positions[number + 1]])
    loads = logged_loads(detail.job, detail.plan)
    middle = (begin + duration / 2) / (detail.plan.speed_share if detail.plan else 1.0)
    loaded = loads.robots[loads.changes.searchsorted(middle)] if loads else None
    try:
        front = front_with(loaded, robot, waypoints, population=60, generations=100)
        if duration > front.objectives[-1, 0]:
            front = front_with(loaded, robot, waypoints, population=60, generations=100, longest=duration)
    except MotionError as error:
        return f"none: {error}", None
    figure = front_figure(front, objectives_with(loaded, _part(trajectory, begin, begin + duration)), loaded)
    return f"of move {number + 1}, found anew", _plain(figure.update_layout(title=None, height=380, margin={"t": 20}))


def _part(trajectory: Trajectory, begin: float, end: float) -> Trajectory:
    first, last = (np.abs(trajectory.knot_times - time).argmin() for time in (begin, end))
    knots = trajectory.knot_times[first : last + 1]
    return Trajectory(knots - knots[0], trajectory.coefficients[first:last], trajectory.sample([end])[0][0])


def _plain(figure: graph_objects.Figure) -> Figure:
    return msgspec.json.decode(figure.to_json(), type=Figure)
