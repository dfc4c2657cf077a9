"""The Pareto front that a plan is shown against: within the cell's torque limits, and in joules if it can be."""

from typing import Any

from motiond.models.arrays import Floats
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Trajectory
from motiond.planners import Front, plan_front
from motiond.planners.joint.front import objectives_of


def front_with(loaded: LoadedRobot | None, robot: Robot, waypoints: Floats, **options: Any) -> Front:
    """`options` are those of `plan_front`."""
    if loaded is None:
        return plan_front(robot, waypoints, **options)
    return plan_front(robot, waypoints, loaded.limits, energy="joules", payload=loaded.payload, **options)


def objectives_with(loaded: LoadedRobot | None, motion: Trajectory) -> Floats:
    """(3,) where a motion lies against that front."""
    objectives = objectives_of(motion)
    if loaded:
        objectives[2] = loaded.demand(motion).joules
    return objectives


def objective_titles(loaded: LoadedRobot | None) -> tuple[str, str]:
    """Of jerk and of energy, with their units."""
    energy = "sum of RMS acceleration, rad or m /s²"
    if loaded:
        energy = "J, estimated" if loaded.dynamics.estimates else "J"
    return "jerk: sum of RMS, rad or m /s³", f"energy: {energy}"
