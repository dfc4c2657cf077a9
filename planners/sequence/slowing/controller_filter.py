"""Slowing for a controller that averages its setpoints, and so cuts curves: each is shaped, and slowed where needed.

The streamer waits at each stop until the arm is there, so each leg can be judged alone.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.controller.smoothing import Smoothing
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot
from motiond.models.trajectory import TICK, Trajectory
from motiond.models.units import MM_PER_M
from motiond.planners.cartesian.merging import not_from_here
from motiond.planners.compensation.history import History
from motiond.planners.polynomials.piecewise import is_straight, stretched
from motiond.planners.sequence.carrying import limited_loads
from motiond.planners.sequence.legs import Leg, require_not_too_long
from motiond.planners.sequence.moves import JointMove, keeps_constant_speed
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.slowing.filter_notes import FilterNotes
from motiond.planners.sequence.slowing.filter_prediction import BLEND_SHARE, Cause, FilterPredictor, Prediction
from motiond.planners.sequence.slowing.interface import (
    PredictedTracking,
    Room,
    ShareDuration,
    Slowed,
    Tolerance,
    ZoneMargin,
)
from motiond.planners.sequence.slowing.rates import at_rates
from motiond.planners.timing.retiming import eased
from motiond.planners.verifier.collision import CollisionChecker
from motiond.planners.verifier.filter_deviation import sample_times

_MAX_ROUNDS = 12
_MIN_RATE = 0.02  # of the planned speed
_SAFETY_FACTOR = 0.97  # of the speed that would just do, so that a second round is seldom needed
_MAX_STEP = 1.7  # times slower in one round, unless more is sure to be needed
_SLIGHT_EXCESS = 1.03  # a leg that is no more too fast is slowed as a whole
_SPARE = 1.002  # times what it takes, so that rounding asks for no further round
_FILTER_ROOM = 1e-2  # m that a route leaves for the filter, where it can


class _ShapedLeg(NamedTuple):
    leg: Leg
    correction: Trajectory | None = None  # None for a straight way between joints, which no average leaves
    notes: tuple[Note, ...] = ()
    contact: MotionError | None = None


class _RateProfile:
    """The share of its planned speed at which a leg is to run, at each tick of the plan.

    Attributes:
        ceilings: the highest rates that are not known to be too fast; `causes` says why.
        rates: those of the last round, which are smooth and below the ceilings.
    """

    def __init__(self, times: Floats) -> None:
        self.times, self.rates, self.ceilings = times, np.ones(len(times)), np.ones(len(times))
        self.causes = np.full(len(times), Cause.LIMITS)

    def lower(self, planned_times: Floats, excess: Floats, filter_time: float) -> None:
        """For a (3, m) `Prediction.excess`, found at those (m,) times of the plan."""
        ticks = np.rint((planned_times - self.times[0]) / TICK).astype(int).clip(0, len(self.rates) - 1)
        worst, cause = excess.max(axis=0), excess.argmax(axis=0)
        worst = np.minimum(worst, np.maximum(_MAX_STEP, np.sqrt(worst)))  # it may well fall with the fourth power
        high = worst > np.where(cause == Cause.LIMITS, 1.0, _SAFETY_FACTOR)
        lowered = self.rates[ticks[high]] * _SAFETY_FACTOR / worst[high]
        np.minimum.at(self.ceilings, ticks[high], lowered.clip(_MIN_RATE))
        np.minimum.at(self.causes, ticks[high], cause[high])
        window = math.ceil(filter_time / TICK)
        self.rates = eased(self.ceilings, window // 4, window)


class SlowingForFilter:
    """Slows each leg only where the filter would take the tool too far from its path, or too close to a zone."""

    blend_share = BLEND_SHARE

    def __init__(
        self,
        robot: Robot,
        smoothing: Smoothing,
        tolerance: Tolerance,
        checker: CollisionChecker,
        history: History | None,
    ) -> None:
        """`history` is for a job that starts in motion."""
        self._history = history
        self._robot, self._smoothing, self._tolerance = robot, smoothing, tolerance.distance
        self._predictor = FilterPredictor(robot, smoothing, tolerance, checker)
        self._notes = FilterNotes(smoothing, tolerance.distance)
        self.plan_tolerance = self._predictor.plan_tolerance
        self.room = Room(smoothing.servo_error, _FILTER_ROOM)

    def slow(self, legs: list[Leg], share_duration: ShareDuration | None) -> Slowed:
        require_not_too_long(legs)
        shaped = self._within_duration(legs, share_duration) if share_duration else self._all_shaped(legs)
        notes = [note for each in shaped for note in each.notes]
        return Slowed([each.leg for each in shaped], notes, self._tracking(shaped))

    def _tracking(self, shaped: list[_ShapedLeg]) -> PredictedTracking:
        correction = None
        if any(each.correction for each in shaped):
            correction = Trajectory.join([each.correction or _no_correction(each.leg.motion) for each in shaped])
        margin = ZoneMargin(
            self._smoothing.servo_error,
            self._predictor.checker,
            cause=f"with driver.servo_error of {self._smoothing.servo_error * MM_PER_M:g} mm",
            remedy="leave that much room",
            contact=next((each.contact for each in reversed(shaped) if each.contact), None),
        )
        return PredictedTracking(self._tolerance, margin, correction)

    def _within_duration(self, fastest: list[Leg], share_duration: ShareDuration) -> list[_ShapedLeg]:
        with suppress(MotionError):  # the duration itself may be slow enough
            require_not_too_long(legs := share_duration(fastest))
            return self._all_shaped(legs, max_rounds=1)
        shaped = self._all_shaped(fastest)
        legs = share_duration([_as_checked(each) for each in shaped])
        if len(legs) > len(shaped):  # nothing moves, and a wait was added
            return list(map(_ShapedLeg, legs))
        return [_stretched_to(leg, each) for each, leg in zip(shaped, legs, strict=True)]

    def _all_shaped(self, legs: list[Leg], max_rounds: int = _MAX_ROUNDS) -> list[_ShapedLeg]:
        return [self._shaped(leg, None if index else self._history, max_rounds) for index, leg in enumerate(legs)]

    def _within_torque(self, straight: Leg, max_rounds: int) -> Leg:
        """Evenly slowed, if it has to be."""
        for _ in range(max_rounds):
            if (excess := self._predictor.overspeed_of_straight(straight)) <= 1:
                return straight
            straight = straight.stretched(straight.motion.duration * min(excess * _SPARE, _MAX_STEP))
        problem = f"the robot would not keep its torque limits under a controller's filter of {self._smoothing}"
        raise MotionError(ErrorCode.OVERLOAD, problem).in_move(straight.move.number)

    def _shaped(self, planned: Leg, history: History | None, max_rounds: int) -> _ShapedLeg:
        """Predict, slow where the prediction fails, and predict again."""
        if history is None and _is_straight(planned):
            return _ShapedLeg(self._within_torque(planned, max_rounds))
        leg, profile = planned, _RateProfile(sample_times(planned.motion, self._smoothing))
        clock: Trajectory | None = None  # the planned time against the leg's own, once it is slowed in places
        for rounds_left in reversed(range(max_rounds)):
            prediction = self._predictor.predict(leg, history)
            excess = prediction.excess.max()
            if excess <= 1:
                notes = self._notes.notes(planned, leg, clock, profile.times, profile.causes) if clock else []
                return _ShapedLeg(leg, prediction.correction, tuple(notes), prediction.contact)
            if not (rounds_left and profile.ceilings.min() > _MIN_RATE and math.isfinite(excess)):
                break
            if history is None and _is_slightly_over_limits(leg, prediction):
                duration = leg.motion.duration * excess * _SPARE
                leg, clock = leg.stretched(duration), clock and stretched(clock, duration)
                profile.rates /= excess
                continue
            if clock:
                planned_times = clock.sample(prediction.times)[0][:, 0]
            else:
                planned_times = prediction.times * planned.motion.duration / leg.motion.duration
            profile.lower(planned_times, prediction.excess, self._smoothing.longest)
            cell = max(self._smoothing.longest / 8, 2 * TICK)
            leg, clock = at_rates(planned, self._robot.limits, profile.times, profile.rates, cell, history is not None)
            require_not_too_long([leg])
        if history:
            raise not_from_here("the controller's filter would take the robot too far off its path")
        raise self._notes.refusal(leg, prediction, profile.ceilings.min())


def _is_straight(leg: Leg) -> bool:
    """In joint space, and without turning back."""
    if not leg.moves_robot:
        return True
    if len(leg.times) > 1 or (isinstance(leg.move, JointMove) and leg.move.via):
        return False  # it may turn back, short of where it should
    return is_straight(leg.motion)


def _is_slightly_over_limits(leg: Leg, prediction: Prediction) -> bool:
    """Whether it is best slowed as a whole."""
    only_limits = prediction.excess[: Cause.LIMITS].max() <= 1
    may_slow = not any(keeps_constant_speed(each.move) for each in leg.times)
    return bool(only_limits and may_slow and prediction.excess.max() < _SLIGHT_EXCESS)


def _as_checked(shaped: _ShapedLeg) -> Leg:
    """A leg whose curve or torques were checked loses its waypoints, so that it is stretched, not planned again."""
    leg = shaped.leg
    return leg._replace(waypoints=None) if shaped.correction or limited_loads(leg) else leg


def _stretched_to(longer: Leg, shaped: _ShapedLeg) -> _ShapedLeg:
    """A longer leg is the shaped one at a lower rate, and its correction falls with the square of that."""
    if shaped.correction is None:
        return shaped._replace(leg=longer)
    slower = stretched(shaped.correction, longer.motion.duration)
    rate = shaped.leg.motion.duration / longer.motion.duration
    correction = Trajectory(slower.knot_times, slower.coefficients * rate**2, slower.end)
    return shaped._replace(leg=longer, correction=correction)


def _no_correction(motion: Trajectory) -> Trajectory:
    return Trajectory.still(np.zeros_like(motion.end), motion.duration)
