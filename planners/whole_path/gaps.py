"""How far the robot is from the zones, from itself, from its singularities and from the edge of its floor."""

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.robot.kinematics import Flags
from motiond.planners.routes.clearance.queries import clearances, fit_margins
from motiond.planners.routes.clearance.records import IGNORED
from motiond.planners.routes.search.spaces import sides_to_keep, space_of
from motiond.planners.whole_path.problem import PathProblem

_ZONE_COMFORT, _OWN_COMFORT, _FLOOR_COMFORT = 0.06, 0.015, 0.05  # m that are worth keeping
_SIDE_COMFORT = 0.1  # m, or rad at a wrist, from where an arm would change its configuration
_DIFFERENCE_STEP = 1e-5  # rad or m


class Gaps:
    """k kinds of gap, each the least of its pairs. Kept apart, a nozzle that is always near its work hides no other.

    The tool counts only if it may spin, since otherwise no choice of joints moves it. A robot that begins as it stands
    may be as close to anything as it is then.

    Attributes:
        comforts: (k,) [m] beyond which a gap is not measured.
    """

    def __init__(self, problem: PathProblem) -> None:
        tip, start, whole = problem.tip, problem.start, space_of(problem.checker, 0.0)
        if problem.can_enter is None:
            fit_margins(whole, start[None])
        self._whole = whole
        of_tool = (whole.parts["body"] == tip.chain.joint_count)[:, None]
        self._spaces = [(whole._replace(zones=whole.zones[:0]), _OWN_COMFORT)] if len(whole.own_pairs) else []
        for ignored in (of_tool, ~of_tool)[: 1 + problem.free_spin] if len(whole.zones) else ():
            margins = np.where(ignored, IGNORED, whole.zone_margins)
            self._spaces.append((whole._replace(own_pairs=whole.own_pairs[:0], zone_margins=margins), _ZONE_COMFORT))
        if not tip.tracks and (sides := sides_to_keep(problem.checker.robot, tip, np.array([start, start]))):
            space = space_of(problem.checker, 0.0, sides)  # which puts their pairs first
            self._spaces.append(
                (space._replace(zones=space.zones[:0], own_pairs=space.own_pairs[: len(sides)]), _SIDE_COMFORT)
            )
        self._floor = problem.floor.copy() if problem.drives else np.empty((0, 3))
        if problem.can_enter is None:
            self._floor[:, 2] = np.maximum(self._floor[:, 2], self._floor[:, :2] @ start[:2])
        self.comforts = np.array([comfort for _, comfort in self._spaces] + [_FLOOR_COMFORT] * problem.drives)

    def at(self, joints: Floats) -> Floats:
        """(m, k) [m] at (m, n) joints; negative in an overlap."""
        gaps = np.empty((len(joints), len(self.comforts)))
        for kind in range(len(self.comforts)):
            gaps[:, kind] = self._of_kind(kind, joints)
        return gaps

    def touch(self, joints: Floats) -> Flags:
        """For each of (m, n) joints, whether any part does, the tool too."""
        return clearances(self._whole, joints, 0.0) < 0

    def gradients(self, joints: Floats, gaps: Floats) -> Floats:
        """(m, k, n) of the (m, k) `gaps` at these joints."""
        dof = joints.shape[1]
        gradients = np.zeros((*gaps.shape, dof))
        for kind, comfort in enumerate(self.comforts):
            if len(near := np.flatnonzero(gaps[:, kind] < comfort - _DIFFERENCE_STEP)):
                moved = self._of_kind(kind, (joints[near, None] + _DIFFERENCE_STEP * np.eye(dof)).reshape(-1, dof))
                gradients[near, kind] = (moved.reshape(-1, dof) - gaps[near, kind, None]) / _DIFFERENCE_STEP
        return gradients

    def on_floor(self, joints: Floats) -> Floats:
        """(m,) [m] inside the floor's nearest edge."""
        inside: Floats = (self._floor[:, 2:] - self._floor[:, :2] @ joints[:, :2].T).min(axis=0, initial=_FLOOR_COMFORT)
        return inside

    def _of_kind(self, kind: int, joints: Floats) -> Floats:
        if kind == len(self._spaces):
            return self.on_floor(joints)
        space, comfort = self._spaces[kind]
        return clearances(space, joints, comfort)
