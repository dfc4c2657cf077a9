"""How a leg fares under a controller's filter, once its setpoints are shaped: where it is too fast, and why."""

from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.controller.smoothing import Smoothing
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot
from motiond.models.trajectory import TICK, Trajectory
from motiond.models.units import MM_PER_M
from motiond.planners.compensation.history import History
from motiond.planners.compensation.input_shaping import correction_for, fading_correction
from motiond.planners.sequence.carrying import holds_in, limited_loads
from motiond.planners.sequence.legs import Leg, MoveTimes
from motiond.planners.sequence.moves import CartesianJog, CartesianMove, FreeMove, JointMove, Tool
from motiond.planners.sequence.slowing.interface import PLAN_SHARE, Tolerance
from motiond.planners.verifier.collision import CollisionChecker
from motiond.planners.verifier.collision.holds import Hold, away_from_rest, verify_hold
from motiond.planners.verifier.filter_deviation import Deviation, deviation, sample_times

BLEND_SHARE = 0.9  # of a blend's radius, for the plan; the filter begins a corner early and ends it late

_MIN_PLAN_TOLERANCE = 1e-5  # m
_VIA_TOLERANCE = 9e-4  # m, to pass a via point within 1 mm unless the job states a tolerance
_JOINT_MOVE_TOLERANCE = 5e-3  # m around a joint move that blends, which has no tolerance of its own
_LONG_BLOCK = 100_000  # ticks that are first checked against the zones together, which bounds the memory
_SHORT_BLOCK = 20  # ticks that are checked against the zones together, once some are known to be too close


class Cause(IntEnum):
    """Why a leg is too fast. The first counts, where there are several."""

    TOLERANCE = 0
    ZONES = 1
    LIMITS = 2


class Prediction(NamedTuple):
    times: Floats  # (m,) s, a tick apart
    joints: Floats  # (m, n) as planned
    correction: Trajectory  # to add to the setpoints
    excess: Floats  # (3, m) for each `Cause`: how many times too fast it is at most; up to 1 is slow enough
    contact: MotionError | None  # if it is not clear of the widened zones at any speed


class FilterPredictor:
    """For one job.

    Attributes:
        plan_tolerance: [m] the part of the job's tolerance that the plan itself may use.
        checker: with the zones widened by the servos' error.
    """

    def __init__(self, robot: Robot, smoothing: Smoothing, tolerance: Tolerance, checker: CollisionChecker) -> None:
        self._robot, self._smoothing, self._tolerance = robot, smoothing, tolerance.distance
        self.checker, self._unwidened = checker.widened(smoothing.servo_error), checker
        self.plan_tolerance = max(PLAN_SHARE * tolerance.distance, _MIN_PLAN_TOLERANCE)
        self._on_paths = tolerance.distance - self.plan_tolerance - smoothing.resolution  # m that the filter may use
        self._at_vias = self._on_paths if tolerance.stated else max(self._on_paths, _VIA_TOLERANCE)

    def predict(self, leg: Leg, history: History | None = None) -> Prediction:
        """`history` is for a leg that starts in motion."""
        blends = np.array([(each.leaves, after.joins) for each, after in pairwise(leg.times)]).reshape(-1, 2)
        times = sample_times(leg.motion, self._smoothing)
        if history is None:
            correction = correction_for(self._robot, leg.motion, self._smoothing, blends)
        else:
            correction = self._correction_after(history, leg, blends)
        found, *of_other_tools = (
            self._deviation(leg, tool, correction, times, history)
            for tool in dict.fromkeys([leg.move.tool, *(each.move.tool for each in leg.times)])
        )
        for other in of_other_tools:
            np.maximum(found.path_error, other.path_error, out=found.path_error)
        too_close, contact = self._too_close(leg, times, found, correction.sample(times)[0])
        # Slower by a factor, the arm strays less by at least its square.
        excess = np.array([np.sqrt(found.path_error), np.sqrt(too_close), found.overspeed])
        return Prediction(times, found.joints, correction, excess, contact)

    def overspeed_of_straight(self, leg: Leg) -> float:
        """How many times too fast a straight leg is. Of all its limits, an average can pass only those of torque."""
        if (loads := limited_loads(leg)) is None or not leg.moves_robot:
            return 0.0
        anywhere = np.full(len(sample_times(leg.motion, self._smoothing)), np.inf)
        unshaped = Trajectory.still(np.zeros(self._robot.dof))
        return float(deviation(self._robot, leg.motion, unshaped, self._smoothing, anywhere, loads).overspeed.max())

    def _correction_after(self, history: History, leg: Leg, blends: Floats) -> Trajectory:
        """The filter may cut the turn onto a line as it does a blend. A joint move has no path to be held on."""
        first, start = leg.times[0], history.last_correction
        if first.entry is None and not (isinstance(first.move, JointMove) and first.move.via):
            return fading_correction(start, leg.motion.duration, self._smoothing)
        if first.joins:
            blends = np.vstack([(0.0, first.joins), blends])
        return correction_for(self._robot, leg.motion, self._smoothing, blends, start)

    def _deviation(
        self, leg: Leg, tool: Tool, correction: Trajectory, times: Floats, history: History | None
    ) -> Deviation:
        """With a history, the arm is simulated from that on, as far as the leg bears on it."""
        allowed, loads = self._allowed(leg, tool, times), limited_loads(leg)
        if history is None:
            return deviation(tool.tip, leg.motion, correction, self._smoothing, allowed, loads)
        first = leg.times[0]
        allowed[times < (first.joins + self._smoothing.longest / 2 if first.joins else 0.0)] = np.inf
        if first.entry and first.entry.radius:  # the blend that it comes from
            near = slice(times.searchsorted(first.leaves))
            places = tool.tip.fk(np.vstack([first.entry.anchor, leg.motion.sample(times[near])[0]]))[:, :3, 3]
            spare = first.entry.radius - np.linalg.norm(places[1:] - places[0], axis=1)
            allowed[near] = np.maximum(allowed[near], self._on_paths + spare)
        motion, correction = history.then(leg.motion, correction)
        spare_rows = len(sample_times(motion, self._smoothing)) - history.ticks - len(times)  # by rounding
        allowed = np.concatenate([np.full(history.ticks, np.inf), allowed, allowed[-1:]])[: spare_rows - 1 or None]
        rows = np.minimum(history.ticks + np.arange(len(times)), len(allowed) - 1)
        loads = loads and loads._replace(changes=loads.changes + history.ticks * TICK)
        found = deviation(tool.tip, motion, correction, self._smoothing, allowed, loads)
        return Deviation(*(each[rows] for each in found))

    def _allowed(self, leg: Leg, tool: Tool, times: Floats) -> Floats:
        """How far [m] the filter may take that tool from its planned position, at each time."""
        allowed = np.full(len(times), self._on_paths)
        if len(leg.times) > 1:
            for each in leg.times:
                if each.poses is None:
                    own_path = slice(*np.searchsorted(times, (each.joins, each.leaves)))
                    is_free = isinstance(each.move, FreeMove)
                    allowed[own_path] = np.inf if is_free else max(self._on_paths, _JOINT_MOVE_TOLERANCE)
            # A blend belongs to the move before it.
            borders = times.searchsorted([each.joins for each in leg.times[1:]])
            for each, own in zip(leg.times, np.split(allowed, borders), strict=True):
                if each.move.tool is not tool:
                    own[:] = np.inf
            for each, after in pairwise(leg.times):
                if tool in (each.move.tool, after.move.tool):
                    self._allow_blend(leg, tool, each, after, times, allowed)
        elif not (leg.times and isinstance(leg.move, CartesianMove | CartesianJog)):
            allowed[:] = np.inf  # of a joint move, only the via points count
            joints = leg.motion.sample(times)[0]
            steps = np.linalg.norm(np.gradient(joints, axis=0), axis=1) + self._robot.limits[1].max() * TICK**2
            for via in leg.move.via if isinstance(leg.move, JointMove) else ():
                allowed[np.linalg.norm(joints - via, axis=1) <= steps] = self._at_vias
        if allowed.min() < self._smoothing.resolution / 2 - 1e-12:
            least = 1.5 * self._smoothing.resolution + _MIN_PLAN_TOLERANCE
            raise MotionError(
                ErrorCode.PATH_TOLERANCE,
                f"the controller moves in whole pulses, and cannot keep within {self._tolerance * MM_PER_M:g} mm; "
                f"give a path_tolerance of {least * MM_PER_M:.2g} or more",
                value=self._tolerance,
                bound=least,
            )
        return allowed

    def _allow_blend(
        self, leg: Leg, tool: Tool, before: MoveTimes, after: MoveTimes, times: Floats, allowed: Floats
    ) -> None:
        """Raise `allowed` in place: within the blend's radius the tool is free."""
        corner = before.corner_of(tool)
        assert corner is not None
        near = slice(*np.searchsorted(times, (before.joins, after.leaves)))
        joints = leg.motion.sample(np.append(times[near], (before.leaves, after.joins)))[0]
        distances = np.linalg.norm(tool.tip.fk(joints)[:, :3, 3] - corner[:3, 3], axis=1)
        radius = min(before.move.blend_radius, distances[-2:].max() / BLEND_SHARE)
        allowed[near] = np.maximum(allowed[near], self._on_paths + radius - distances[:-2])

    def _too_close(
        self, leg: Leg, times: Floats, found: Deviation, offsets: Floats
    ) -> tuple[Floats, MotionError | None]:
        """At each tick, how many times too far the arm strays for the zones and for itself; 0 where it is clear.

        A leg that touches even as planned gives its contact instead.
        """
        excess, whole = np.zeros(len(times)), _Straying(self.checker, found, offsets, range(len(times)))
        try:
            if not whole.is_clear():
                self.checker.verify(leg.motion)
                whole.raise_excess(excess)
            for hold in holds_in(leg):
                part = self._unwidened.part_alone(hold.held).widened(self._smoothing.servo_error)
                straying = _Straying(part, found, offsets, _ticks_of(hold, part, leg, times, found.joints))
                if not straying.is_clear():
                    verify_hold(part, hold, leg.motion)
                    straying.raise_excess(excess)
        except MotionError as contact:
            return np.zeros(len(times)), contact
        return excess, None


def _ticks_of(hold: Hold, part: CollisionChecker, leg: Leg, times: Floats, joints: Floats) -> range:
    """Those at which a part is checked. A tool path keeps its tolerance, which must do where the part rests."""
    first = times.searchsorted(hold.begin, "right") - 1 if hold.begin else 0
    last = times.searchsorted(hold.end) + 1 if hold.end < leg.motion.duration else len(times)
    move = next((each.move for each in leg.times if each.end > hold.begin), None)
    leaves = isinstance(move, CartesianMove | CartesianJog)
    rows = away_from_rest(part, joints[first:last], leaves, times[first:last] >= hold.placing)
    return range(len(times))[first:last][rows]


class _Straying(NamedTuple):
    """The arm as it strays over some ticks of a leg.

    The shaped setpoints must be clear too, since the arm ends on the last of them if the stream breaks off.
    """

    checker: CollisionChecker
    found: Deviation
    offsets: Floats
    ticks: range

    def is_clear(self) -> bool:
        return all(map(self._is_clear_in, self._blocks(_LONG_BLOCK)))

    def raise_excess(self, excess: Floats) -> None:
        """In place, to how many times too far it strays at each tick."""
        close = [block for block in self._blocks(_SHORT_BLOCK) if not self._is_clear_in(block)]
        for block in close:
            shares = (1.5**-power for power in range(1, 12))
            clear_share = next((share for share in shares if self._is_clear_in(block, share)), 1.5**-12)
            excess[block] = np.maximum(excess[block], 1 / clear_share)
        if not close:
            excess[self.ticks.start : self.ticks.stop] = excess[self.ticks.start : self.ticks.stop].clip(1.5)

    def _blocks(self, size: int) -> list[slice]:
        return [slice(first, min(first + size + 1, self.ticks.stop)) for first in self.ticks[:-1:size]]

    def _is_clear_in(self, block: slice, share: float = 1.0) -> bool:
        joints, strays = self.found.joints[block], share * self.found.joint_errors[block]
        shaped, is_clear = joints + share * self.offsets[block], self.checker.is_clear_along
        return is_clear(joints, strays) and is_clear(shaped, np.zeros_like(strays))
