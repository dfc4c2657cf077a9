"""The joints with which the robot can take one pose of a path."""

import math

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.robot.kinematics import Flags
from motiond.models.robot.tracks import ARM, BASE, BASE_JOINTS, YAW
from motiond.planners.ik.configuration import configuration_masks
from motiond.planners.ik.many_solutions import solutions_from
from motiond.planners.whole_path.gaps import Gaps
from motiond.planners.whole_path.problem import PathProblem

_SHARES = np.arange(1, 24) / 24  # of a joint move
_PARKED_SHARE = 8  # one start in this many leaves the base where it is


def postures_at(problem: PathProblem, pose: Floats, kind: str, free: Flags, count: int) -> Floats:
    """(k, n) for a (4, 4) pose, from `count` starts of IK and from the start itself, whatever they touch.

    An arm stays in the configuration that it starts in.
    """
    tip, start = problem.tip, problem.start
    lower, upper = np.maximum(tip.lower, start - math.pi), np.minimum(tip.upper, start + math.pi)
    shares = np.random.default_rng(count).uniform(0.05, 0.95, (count, tip.dof))
    starts = np.where(free, lower + shares * (upper - lower), start)
    starts[0] = start
    held = problem.held(free)
    if not problem.drives:
        found = _with_other_windings(problem, solutions_from(tip, pose, start, starts, kind, held), free, -1)
        masks = configuration_masks(tip, np.vstack([start, found]))
        return found if tip.tracks else found[masks[1:] & masks[0] > 0]
    parked = solutions_from(tip, pose, start, starts[: count // _PARKED_SHARE], kind, (*held, *BASE_JOINTS))
    driven = solutions_from(tip, pose, start, _standing_at(problem, pose, kind, starts), kind, held)
    return np.vstack([parked, _with_other_windings(problem, driven, free, YAW)])


def approach_times(problem: PathProblem, entries: Floats) -> Floats:
    """About how long [s] the robot takes from its start to each of (k, n) joints."""
    start, speeds = problem.start, problem.tip.limits[0]
    steps = entries - start
    times: Floats = np.abs(steps) / speeds
    if not problem.drives:
        return np.asarray(times.max(axis=1))
    distances, headings = np.hypot(*steps[:, :2].T), _headings(start, steps)
    turns = np.abs(headings - start[YAW]) + np.abs(entries[:, YAW] - headings)
    base = distances / speeds[:2].min() + turns / speeds[YAW] + 3.0 * steps[:, BASE].any(axis=1)  # and its stops
    return np.asarray(np.maximum(base, times[:, ARM].max(axis=1, initial=0.0)))


def blocked_shares(problem: PathProblem, gaps: Gaps, entries: Floats) -> Floats:
    """For each of (k, n) joints, the share of a plain joint move there that touches a zone. It is a quick guess."""
    if not (problem.checker.scene.zones and len(entries)):
        return np.zeros(len(entries))
    start, steps = problem.start, entries - problem.start
    joints = start + _SHARES[:, None] * steps[:, None]
    if problem.drives:  # turn, drive and turn
        first, drive, last = (np.interp(_SHARES, edges, [0, 1]) for edges in ((0, 0.2), (0.2, 0.8), (0.8, 1)))
        headings = _headings(start, steps)[:, None]
        joints[:, :, :2] = start[:2] + drive[:, None] * steps[:, None, :2]
        joints[:, :, YAW] = start[YAW] + first * (headings - start[YAW]) + last * (entries[:, YAW, None] - headings)
    return np.asarray(gaps.touch(joints.reshape(-1, len(start))).reshape(len(entries), -1).mean(axis=1))


def _headings(start: Floats, steps: Floats) -> Floats:
    """(k,) in which the base drives each of (k, n) steps, forwards or backwards."""
    bearings, middles = np.arctan2(steps[:, 1], steps[:, 0]), start[YAW] + steps[:, YAW] / 2
    nearest = bearings + math.pi * np.rint((middles - bearings) / math.pi)
    return np.asarray(np.where(steps[:, :2].any(axis=1), nearest, middles))


def _standing_at(problem: PathProblem, pose: Floats, kind: str, joints: Floats) -> Floats:
    """(m, n) joints, with the base turned and shifted to bring the tool as near to the pose as that can."""
    tip, joints = problem.tip, joints.copy()
    axes = slice(2, 3) if kind == "axis" else slice(3)
    reached, wanted = tip.fk(joints)[:, :2, axes], pose[:2, axes]
    turns = (reached[:, 0] - 1j * reached[:, 1]) @ (wanted[0] + 1j * wanted[1])
    yaws = joints[:, YAW] + np.angle(turns) * (np.abs(turns) > 0.1)
    joints[:, YAW] = yaws - math.tau * np.rint((yaws - problem.start[YAW]) / math.tau)
    joints[:, :2] += pose[:2, 3] - tip.fk(joints)[:, :2, 3]
    return joints


def _with_other_windings(problem: PathProblem, joints: Floats, free: Flags, joint: int) -> Floats:
    """(k, n) joints, and the same with one joint a whole turn on or back, where its range allows."""
    tip = problem.tip
    if not (tip.periodic[joint] and free[joint] and np.isfinite(tip.upper[joint] - tip.lower[joint])):
        return joints
    turn = math.tau * np.eye(tip.dof)[joint]
    others = np.vstack([joints + turn, joints - turn])
    return np.vstack([joints, others[(tip.lower[joint] <= others[:, joint]) & (others[:, joint] <= tip.upper[joint])]])
