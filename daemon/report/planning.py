"""A report's figures of the plan: its profiles, and where it lies on the Pareto front."""

from itertools import pairwise

import numpy as np

from motiond.daemon.analysis.effort import objectives
from motiond.daemon.report.collector import Detail
from motiond.daemon.report.figures import Figure, flat_plot, joint_lines
from motiond.models.errors import MotionError
from motiond.models.limits import LIMIT_NAMES
from motiond.models.units import joints_from_user
from motiond.planners import plan_front

PROFILE_POINTS = 1000


def profiles(detail: Detail) -> Figure:
    """Velocity, acceleration and jerk as shares of each joint's own limit."""
    trajectory, robot = detail.job.trajectory, detail.job.cell.robot
    assert trajectory is not None
    times = np.linspace(0, trajectory.duration, PROFILE_POINTS)
    data: list[Figure] = []
    layout: Figure = {"grid": {"rows": 1, "columns": 3, "pattern": "independent"}, "shapes": []}
    for order, (name, values) in enumerate(zip(LIMIT_NAMES, trajectory.sample(times)[1:], strict=True), 1):
        axis = str(order) if order > 1 else ""
        lines = joint_lines(robot.joint_names, times, 100 * values / robot.limits[order - 1], "solid", order == 1)
        data += [line | {"xaxis": f"x{axis}", "yaxis": f"y{axis}"} for line in lines]
        layout[f"xaxis{axis}"] = {"title": {"text": "s"}}
        layout[f"yaxis{axis}"] = {"title": {"text": f"{name}, % of limit", "standoff": 0}, "range": [-110, 110]}
        layout["shapes"] += [
            {"type": "line", "xref": f"x{axis} domain", "yref": f"y{axis}", "x0": 0, "x1": 1, "y0": y, "y1": y}
            | {"line": {"color": "#c0322b", "dash": "dash", "width": 1}}
            for y in (-100, 100)
        ]
    return {"data": data, "layout": flat_plot([], "", "")["layout"] | layout}


def pareto(detail: Detail) -> tuple[str, Figure | None]:
    """The front of the job's longest joint move, found anew, since the daemon keeps only the member that it runs."""
    job, robot = detail.job.record.job, detail.job.cell.robot
    trajectory = detail.plan.trajectory if detail.plan else detail.job.trajectory
    assert job is not None and trajectory is not None
    ends = [event.time for event in trajectory.events if event.kind == "move"] or [trajectory.duration]
    if len(ends) != len(job.moves):
        return "no front: the job is not planned as it was, and the log does not say where its moves end", None
    spans = [
        (end - begin, number, begin, end)
        for number, (begin, end) in enumerate(pairwise([0.0, *ends]))
        if not job.moves[number].follows_tool_path and end > begin
    ]
    if not spans:
        return "no front: the job has no joint move", None
    _, number, begin, end = max(spans)
    start, goal = trajectory.sample([begin, end])[0]
    waypoints = np.array([start, *(joints_from_user(robot, via) for via in job.moves[number].via), goal])
    try:
        front = plan_front(robot, waypoints, population=60, generations=100)
    except MotionError as error:
        return f"no front: {error}", None
    times, jerks, energies = front.objectives.T.tolist()
    time, jerk, energy = objectives(trajectory, begin, end).tolist()
    members = {"color": energies, "colorscale": "Viridis", "colorbar": {"title": {"text": "energy"}}}
    chosen = {"symbol": "star", "size": 16, "color": "#c0322b"}
    data = [
        {"name": "front", "mode": "markers", "x": times, "y": jerks, "marker": members},
        {
            "name": "chosen",
            "mode": "markers",
            "x": [time],
            "y": [jerk],
            "text": f"energy {energy:.4g}",
            "marker": chosen,
        },
    ]
    return f"of move {number + 1}, found anew for this report", flat_plot(data, "duration, s", "jerk")
