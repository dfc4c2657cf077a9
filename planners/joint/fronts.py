"""A front that is made of ready shapes, each at its own duration or a longer one."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.trajectory import Trajectory
from motiond.planners.joint.by_dynamics import AlongWaypoints
from motiond.planners.joint.front import FRONT_SPAN, Front, objectives_of
from motiond.planners.joint.imgjo.optimiser import Archive, Settings
from motiond.planners.joint.imgjo.pareto import Ints
from motiond.planners.joint.imgjo.planner import plan_imgjo, search_front
from motiond.planners.joint.imgjo.spreading import evenly_chosen, spread_evenly
from motiond.planners.joint.request import MAX_DURATION, Request, check_fits
from motiond.planners.polynomials.piecewise import stretched
from motiond.planners.timing.torque import within_torque

THRIFTY_SPANS = (1.04, 1.1, 1.25, 1.5, FRONT_SPAN)  # times the fastest duration, in which the fewest joules are sought

_SHAPES = 24  # that are taken from a front which knows no dynamics
_DURATIONS = 48


def loaded_front(
    request: Request, robot: LoadedRobot, settings: Settings, seed: int, longest: float | None, in_joules: bool
) -> Front:
    """`plan_front` on a given path, within torque limits or in joules."""
    planner = AlongWaypoints(robot, lambda prefer, duration: plan_imgjo(request, prefer, seed, duration), request)
    fastest = planner.plan("time", None)
    check_fits(fastest.duration, longest)
    end = longest or min(FRONT_SPAN * fastest.duration, MAX_DURATION)
    gentle = search_front(request, settings, seed, end).trajectories
    shapes = [fastest, *(within_torque(robot, each) for each in gentle[:: -max(len(gentle) // _SHAPES, 1)])]
    for span in THRIFTY_SPANS if in_joules else ():
        shapes += planner.thriftier(fastest, 0.0, min(span * fastest.duration, end))
    return front_of(shapes, settings.population, end, robot if in_joules else None)


def front_of(
    shapes: Sequence[Trajectory], count: int, longest: float | None, robot: LoadedRobot | None = None
) -> Front:
    """Up to `count` members. With a `robot`, their energy is in joules."""
    fastest = min(shape.duration for shape in shapes)
    check_fits(fastest, longest, "route that was found")
    end = longest or min(FRONT_SPAN * fastest, MAX_DURATION)
    shapes = [shape for shape in shapes if shape.duration <= end]
    objectives = np.array([objectives_of(shape) for shape in shapes])
    if robot is None:
        archive = Archive(objectives, np.empty((len(shapes), 0)), objectives[:, 0])
        objectives, members = spread_evenly(archive, end, count)
    else:
        objectives, members = _spread_in_joules(robot, shapes, objectives, end, count)
    return Front(objectives, partial(_member, [shapes[member] for member in members], objectives[:, 0].tolist()))


def _spread_in_joules(
    robot: LoadedRobot, shapes: Sequence[Trajectory], objectives: Floats, longest: float, count: int
) -> tuple[Floats, Ints]:
    """Joules follow no power of the duration, so each shape's are summed for each duration."""
    fastest = objectives[:, 0].min()
    grid = np.geomspace(fastest, longest, _DURATIONS).clip(fastest, longest)
    tables, owners = list[Floats](), list[int]()
    for row, (shape, (own, jerk, _)) in enumerate(zip(shapes, objectives, strict=True)):
        times = np.append(own, grid[grid > own])
        tables.append(np.column_stack([times, jerk * (own / times) ** 3, robot.joules_in(shape, times)]))
        owners += [row] * len(times)
    candidates = np.concatenate(tables)
    kept = _not_dominated(candidates)
    chosen = kept[evenly_chosen(np.ascontiguousarray(candidates[kept].T), count)]
    found, members = candidates[chosen], np.array(owners)[chosen]
    for member, each in zip(members, found, strict=True):  # to the last bit as `Robot.energy` gives them
        each[2] = robot.demand(stretched(shapes[member], each[0])).joules
    kept = _not_dominated(found)
    return found[kept], members[kept]


def _not_dominated(objectives: Floats) -> NDArray[np.intp]:
    """The rows of (m, 3) that no other beats or repeats, fastest first."""
    kept, best = list[int](), np.empty((0, 2))
    for row in np.lexsort(objectives.T[::-1]).tolist():
        costs = objectives[row, 1:]
        if not (best <= costs).all(axis=1).any():
            kept.append(row)
            best = np.vstack([best[(best < costs).any(axis=1)], costs])
    return np.array(kept)


def _member(shapes: list[Trajectory], durations: list[float], member: int) -> Trajectory:
    return stretched(shapes[member], durations[member])
