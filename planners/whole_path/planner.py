"""The joints along all the curves of a `PathProblem`, in one pass."""

from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode
from motiond.models.robot.kinematics import Flags
from motiond.models.robot.model import Robot
from motiond.models.robot.tracks import BASE
from motiond.models.trajectory import Trajectory
from motiond.planners.cartesian import redundancy
from motiond.planners.cartesian.tracing import CurveLost, Guidance
from motiond.planners.ik.many_solutions import solutions_from
from motiond.planners.polynomials.piecewise import columns_of, knot_values, spline
from motiond.planners.whole_path.causes import cause_of, require_poses_ahead, touching
from motiond.planners.whole_path.entries import approach_times, blocked_shares
from motiond.planners.whole_path.gaps import Gaps
from motiond.planners.whole_path.least_squares import Term, minimise
from motiond.planners.whole_path.problem import Blocked, PathProblem
from motiond.planners.whole_path.search import BeamSearch, DeadEnd
from motiond.planners.whole_path.smoothing import Smoothing
from motiond.planners.whole_path.stations import Stations
from motiond.planners.whole_path.stepping import Mover, advance

_LOOSE_STEPS = 14  # of the first smoothing, which gives no guide yet
_STIFFENING = (1500.0, 10), (5000.0, 20), (25000.0, 20)  # after that, and the most steps at each
_MAX_STRAYING = 0.03  # rad or m from its guide, beyond which a path is worth a more exact one
_ENTRY_CHECKS, _MAX_ENTRY_CHECKS, _ENOUGH_ENTRIES = 40, 120, 12  # it goes on to the most only for a first one


class _Attempt(NamedTuple):
    density: float  # of the stations
    margin: float  # m that the search keeps
    stiffness: float  # of the first smoothing; the looser, the more often it slides to a way that only nearly exists


_ATTEMPTS = _Attempt(1.0, 0.0, 400.0), _Attempt(2.0, 0.004, 1500.0)  # the next is for a way that could not be followed


class _EntryBlocked(Exception):
    """The robot cannot get to where the best way begins."""


def plan_whole_path(problem: PathProblem) -> list[Trajectory]:
    """For each curve the joints by station, as `Tracer.trace` gives them and clear of everything; or `Blocked`."""
    gaps, failures = Gaps(problem), list[Blocked]()
    for attempt in _ATTEMPTS:
        stations = Stations.along(problem.curves, attempt.density)
        try:
            try:
                return _planned(problem, stations, gaps, attempt)
            except _EntryBlocked:
                entries = _open_entries(problem, stations, gaps, attempt.margin)
                return _planned(problem, stations, gaps, attempt, entries)
        except DeadEnd as dead_end:
            raise (failures[0] if failures else cause_of(dead_end, problem, stations)) from None
        except Blocked as failure:
            if failure.is_hopeless:
                raise
            failures.append(failure)
    raise max(failures, key=lambda failure: failure.distance)


def warm_up(robot: Robot) -> None:
    """Run the kernels, which a real path reaches only if the robot can follow it."""
    joints, ones, poses = np.array([robot.home] * 3), np.ones(robot.dof), robot.fk([robot.home])
    mover = Mover(robot.chain_record, False, False, -ones, ones, ones, ones, ones)
    advance(mover, poses[:, :3].copy(), ones, joints, joints, np.empty((0, 1, robot.dof)), np.empty(0))
    minimise(lambda _: [Term(joints + 1, lambda: np.ones((3, robot.dof, robot.dof)))], joints, joints == joints, 1)
    solutions_from(robot, poses[0], robot.home, joints)
    robot.jacobian(joints)
    redundancy.warm_up(robot)


def _open_entries(problem: PathProblem, stations: Stations, gaps: Gaps, margin: float) -> Floats:
    """(k, n) joints that the robot can get to. Since that takes time to tell, only those that lead on are tried."""
    assert problem.can_enter
    try:
        ends = BeamSearch(problem._replace(fixed_first_spin=False), stations.backwards(), gaps, margin).ends()
    except DeadEnd:
        ends = np.empty((0, problem.tip.dof))
    held = problem.held(problem.free & (~problem.reluctant | (ends != problem.start).any(axis=0)))
    entries = solutions_from(problem.tip, stations.pose(0), problem.start, ends, problem.kind(0), held)
    entries = entries[(gaps.at(entries) >= margin).all(axis=1)]
    nearest = entries[np.lexsort([approach_times(problem, entries), blocked_shares(problem, gaps, entries)])]
    found = list(islice(filter(problem.can_enter, nearest[:_ENTRY_CHECKS]), _ENOUGH_ENTRIES))
    found = found or list(islice(filter(problem.can_enter, nearest[_ENTRY_CHECKS:_MAX_ENTRY_CHECKS]), 1))
    return np.reshape(found, (-1, problem.tip.dof))


def _planned(
    problem: PathProblem, stations: Stations, gaps: Gaps, attempt: _Attempt, entries: Floats | None = None
) -> list[Trajectory]:
    """The paths by the first guide, along the search's way, that the tracer can follow clear of everything."""
    search = BeamSearch(problem, stations, gaps, attempt.margin, entries)
    way = search.way(partial(require_poses_ahead, problem, stations, gaps))
    free = problem.free & (~problem.reluctant | (way != problem.start).any(axis=0))
    failures, found = [], None
    for joints in _guides(problem, stations, gaps, way, free, attempt.stiffness):
        distances = stations.distances
        guides = [spline(distances[a : b + 1] - distances[a], joints[a : b + 1]) for a, b in pairwise(stations.ends)]
        try:
            guidance = Guidance(guides, free, problem.free_spin)
            paths = problem.tracer.follow(problem.curves, joints[0], problem.tolerance, guidance)
        except CurveLost as lost:
            distance = problem.offsets[problem.curves.index(lost.curve)] + lost.station
            cause = "the robot is at a singularity, or at the very end of its reach"
            failures.append(Blocked(distance, ErrorCode.UNREACHABLE, cause, "move the path aside, or tilt the tool"))
            continue
        if contact := _first_contact(problem, gaps, paths):
            if contact.is_hopeless:
                raise contact
            failures.append(contact)
            continue
        found = paths
        if max(map(_straying, paths, guides)) <= _MAX_STRAYING:
            break
    if found is None:
        raise failures[-1]
    return found


def _straying(path: Trajectory, guide: Trajectory) -> float:
    """[rad or m] Near a singularity, the tracer makes a jolt of what little the guide misses by."""
    return float(np.abs(path.sample(guide.knot_times)[0][:, : len(guide.end)] - knot_values(guide)).max())


def _guides(
    problem: PathProblem, stations: Stations, gaps: Gaps, way: Floats, free: Flags, loose: float
) -> Iterator[Floats]:
    """(m, n) ever more exact, beginning exactly at the first pose, on joints that the robot can get to."""
    at_first = free & (problem.can_enter is not None and bool((way[0] != problem.start).any()))
    if problem.drives and (way[0, BASE] == problem.start[BASE]).all():
        at_first[BASE] = False  # a small gain is not worth a manoeuvre
    smoothing = Smoothing(problem, stations, gaps, np.vstack([at_first, *[free] * (len(way) - 1)]))
    joints = smoothing.smoothed(way, loose, _LOOSE_STEPS)
    for stiffness, max_steps in _STIFFENING:
        joints = smoothing.smoothed(joints, stiffness, max_steps)
        if problem.can_enter and at_first.any():
            held = problem.held(at_first)
            entries = solutions_from(problem.tip, stations.pose(0), joints[0], joints[:1], problem.kind(0), held)
            if not (len(entries) and problem.can_enter(entries[0])):
                if not problem.can_enter(way[0]):
                    raise _EntryBlocked
                yield from _guides(problem._replace(start=way[0], can_enter=None), stations, gaps, way, free, loose)
                return
            joints[0] = entries[0]
        yield joints


def _first_contact(problem: PathProblem, gaps: Gaps, paths: list[Trajectory]) -> Blocked | None:
    whole = Trajectory.join([columns_of(path, slice(problem.tip.dof)) for path in paths])
    if (distance := problem.checker.touches_at(whole)) is None:
        return None
    joints = whole.sample([distance])[0]
    if not (contact := problem.checker.widened(1e-3).contact(joints[0])):
        return None  # too close to call: the verifier has the last word
    return touching(problem, distance, contact, is_hopeless=bool((gaps.at(joints) > 1e-3).all()))
