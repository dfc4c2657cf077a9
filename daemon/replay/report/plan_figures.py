"""A report's figures of the plan: its profiles, and where it lies on the Pareto front."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from motiond.daemon.graphics.charts import Axis, Line, chart
from motiond.daemon.graphics.fronts import front_with, objective_titles, objectives_with
from motiond.daemon.graphics.markup import Markup
from motiond.daemon.replay.analysis.demand import logged_loads
from motiond.daemon.replay.report.collector import Detail
from motiond.daemon.replay.report.figures import colour
from motiond.daemon.replay.report.traces import Curves
from motiond.models.arrays import Floats
from motiond.models.errors import MotionError
from motiond.models.limits import LIMIT_NAMES
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.trajectory import TICK, Trajectory
from motiond.models.units import joints_from_user
from motiond.planners import Front
from motiond.planners.joint.front import PREFERENCES

AT_REST = 1e-9  # rad/s or m/s
LEAST_SAMPLES, MAX_SAMPLES = 600, 100_000


def profiles(detail: Detail) -> Iterator[Markup]:
    """Velocity, acceleration and jerk, in percent of each joint's limit."""
    robot, trajectory = detail.job.cell.robot, detail.job.trajectory
    assert trajectory is not None
    times = np.linspace(0.0, trajectory.duration, min(max(int(trajectory.duration / TICK), LEAST_SAMPLES), MAX_SAMPLES))
    for name, values, limits in zip(LIMIT_NAMES, trajectory.sample(times)[1:], robot.limits, strict=True):
        (curves := Curves()).add(times, 100 * values / limits)
        lines = [
            Line(joint, curves.times[:, number], curves.values[:, number], colour(number))
            for number, joint in enumerate(robot.joint_names)
        ]
        title = f"{name.capitalize()}, % of the limit"
        yield chart(title, lines, Axis(0.0, trajectory.duration), Axis(-110, 110), "s", zoom_group="plan")


def pareto(detail: Detail) -> tuple[str, list[Markup]]:
    """The front of the job's longest joint move, found anew, since the daemon keeps only the member that it runs."""
    job, robot = detail.job.record.job, detail.job.cell.robot
    trajectory = detail.plan.trajectory if detail.plan else detail.job.trajectory
    assert job is not None and trajectory is not None
    if job.recover:
        return "none, since a recovery keeps to the stopped job's path", []
    ends = [event.time for event in trajectory.events if event.kind == "move"] or [trajectory.duration]
    if len(ends) != len(job.moves):
        return "none, since the log does not say where the job's moves end", []
    positions, velocities, _, _ = trajectory.sample([0.0, *ends])
    spans = [
        (end - move.dwell - begin, number, begin)
        for number, (move, (begin, end)) in enumerate(zip(job.moves, pairwise([0.0, *ends]), strict=True))
        if not move.follows_tool_path
        and (positions[number] != positions[number + 1]).any()
        and np.abs(velocities[number : number + 2]).max() < AT_REST
    ]
    if not spans:
        return "none, since the job has no joint move from rest to rest", []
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
        return f"none: {error}", []
    chosen = objectives_with(loaded, _part(trajectory, begin, begin + duration))
    return f"what else the planner could choose for move {number + 1}", list(_front_charts(front, chosen, loaded))


def _front_charts(front: Front, chosen: Floats, loaded: LoadedRobot | None) -> Iterator[Markup]:
    best = front.objectives[[front.choose(prefer) for prefer in PREFERENCES]]
    groups = (
        ("front", front.objectives, colour(0), "dots"),
        ("best for a preference", best, "black", "rings"),
        ("this plan", chosen[None], colour(3), "spot"),
    )
    for column, title in enumerate(objective_titles(loaded), 1):
        lines = [Line(name, points[:, 0], points[:, column], shade, style) for name, points, shade, style in groups]
        x, y = Axis.around([line.x for line in lines]), Axis.around([line.y for line in lines], including=[0.0])
        yield chart(title[0].upper() + title[1:], lines, x, y, "s")


def _part(trajectory: Trajectory, begin: float, end: float) -> Trajectory:
    first, last = (np.abs(trajectory.knot_times - time).argmin() for time in (begin, end))
    knots = trajectory.knot_times[first : last + 1]
    return Trajectory(knots - knots[0], trajectory.coefficients[first:last], trajectory.sample([end])[0][0])
