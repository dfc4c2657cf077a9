"""Plotly figures of a trajectory's profiles and of a Pareto front."""

import html

import numpy as np
from plotly import colors, graph_objects, subplots

from motiond.daemon.graphics.fronts import objective_titles
from motiond.models.arrays import Floats
from motiond.models.limits import LIMIT_NAMES
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Trajectory
from motiond.models.units import joint_unit, joints_to_user
from motiond.planners import Front
from motiond.planners.joint.front import PREFERENCES

_POINTS = 1500  # evenly spaced, besides both sides of up to as many knots
_COLOURS = colors.qualitative.D3


def profile_figure(robot: Robot, trajectory: Trajectory) -> graph_objects.Figure:
    """Positions in degrees or mm, and below them velocity, acceleration and jerk in percent of each joint's limit."""
    knots = trajectory.knot_times[:: 1 + len(trajectory.knot_times) // _POINTS]
    times = np.unique([*np.linspace(0.0, trajectory.duration, _POINTS), *knots, *np.nextafter(knots[1:], 0.0)])
    states = trajectory.sample(times)
    figure = subplots.make_subplots(rows=4, shared_xaxes=True, vertical_spacing=0.025)
    for joint, name in enumerate(robot.joint_names):
        label, line = html.escape(name), {"color": _COLOURS[joint % len(_COLOURS)], "width": 1.5}
        for order, per_time in enumerate(("", "/s", "/s²", "/s³")):
            values = joints_to_user(robot, states[order])[:, joint].astype(np.float32)
            shown = 100 * states[order][:, joint] / robot.limits[order - 1, joint] if order else values
            figure.add_scatter(
                x=times, y=shown.astype(np.float32), customdata=values, row=order + 1, col=1,
                name=label, legendgroup=label, showlegend=not order, mode="lines", line=line,
                hovertemplate=f"%{{customdata:.3f}} {joint_unit(robot, joint)}{per_time}",
            )  # fmt: skip
    units = " or ".join(sorted({joint_unit(robot, joint) for joint in range(robot.dof)}))
    figure.update_yaxes(title=f"position, {units}", row=1)
    for row, name in enumerate(LIMIT_NAMES, 2):
        figure.update_yaxes(title=f"{name}, % of limit", range=[-112, 112], row=row)
        for level in (-100, 100):
            figure.add_hline(y=level, line={"color": "grey", "dash": "dash", "width": 1}, row=row, col=1)
    figure.update_xaxes(title="time, s", row=4)
    return figure.update_layout(template="plotly_white", height=860, hovermode="x", margin={"t": 20})


def front_figure(front: Front, chosen: Floats, loaded: LoadedRobot | None) -> graph_objects.Figure:
    """Jerk and energy against time, with the (3,) objectives of the `chosen` trajectory marked.

    With `loaded`, the energy is in joules.
    """
    figure = subplots.make_subplots(cols=2, horizontal_spacing=0.1)
    best = front.objectives[[front.choose(prefer) for prefer in PREFERENCES]]
    groups = (
        ("front", front.objectives, None, {"color": _COLOURS[0], "size": 5}),
        ("best for a preference", best, PREFERENCES, {"color": "black", "size": 11, "symbol": "circle-open"}),
        ("this plan", chosen[None], None, {"color": _COLOURS[3], "size": 14, "symbol": "star"}),
    )
    for column, title in enumerate(objective_titles(loaded), 1):
        for name, points, text, marker in groups:
            figure.add_scatter(
                x=points[:, 0], y=points[:, column], text=text, row=1, col=column,
                name=name, legendgroup=name, showlegend=column == 1, mode="markers", marker=marker,
            )  # fmt: skip
        figure.update_yaxes(title=title, rangemode="tozero", col=column)
    figure.update_xaxes(title="duration, s")
    return figure.update_layout(template="plotly_white", height=480, title="Pareto front")
