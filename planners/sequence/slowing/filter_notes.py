"""What a job is told when a controller's filter slows it down."""

import math

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.controller.smoothing import Smoothing
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import TICK, Trajectory
from motiond.models.units import MM_PER_M
from motiond.planners.cartesian.curve import position_text
from motiond.planners.cartesian.feed_rate import KEPT_SPEED_SHARE
from motiond.planners.sequence.legs import Leg, MoveTimes
from motiond.planners.sequence.moves import AnyMove, CartesianMove, JointMove
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.slowing.filter_prediction import Cause, Prediction

_NOTED_RATE = 0.96  # of its speed: a move that is no slower gets no note
_ADVISED_SHARE = 0.95  # of the speed that was reached: one that can be kept
_DIFFERENCE_STEP = 1e-6  # s
_CLOCK_RAMP = 3 * TICK  # s of the plan in which a slowed leg's clock gains speed, while the robot barely moves
_REMEDIES = {Cause.TOLERANCE: "raise path_tolerance", Cause.ZONES: "leave more room", Cause.LIMITS: "lower its speed"}


class FilterNotes:
    def __init__(self, smoothing: Smoothing, tolerance: float) -> None:
        self._smoothing, self._tolerance = smoothing, tolerance

    def notes(
        self, planned: Leg, slowed: Leg, clock: Trajectory, times: Floats, causes: NDArray[np.intp]
    ) -> list[Note]:
        """Say of each move where it was slowed most, or refuse one that must keep its speed.

        Args:
            clock: the time in `planned` against that in `slowed`.
            causes: why it was slowed, at each of `times` in `planned`.
        """
        tick_times, notes = slowed.motion.tick_times(), []
        planned_times, rates = (values[:, 0] for values in clock.sample(tick_times)[:2])
        rates[(planned_times < _CLOCK_RAMP) | (planned_times > planned.motion.duration - _CLOCK_RAMP)] = 1.0
        joints, velocities = planned.motion.sample(planned_times)[:2]
        both = np.array([joints, joints + _DIFFERENCE_STEP * velocities])
        poses, stepped = planned.move.tool.tip.fk(both)
        for each in slowed.times:
            if each.move.tool is not planned.move.tool:
                own = slice(*np.searchsorted(tick_times, (each.begin, each.end)))
                poses[own], stepped[own] = each.move.tool.tip.fk(both[:, own])
        planned_speeds = np.linalg.norm((stepped - poses)[:, :3, 3], axis=1) / _DIFFERENCE_STEP
        for each in slowed.times:
            first, last = np.searchsorted(tick_times, (each.begin, each.end))
            if first == last:
                continue
            ticks, margin = slice(first, last), self._smoothing.longest
            near = slice(*np.searchsorted(times, (planned_times[first] - margin, planned_times[last - 1] + margin)))
            cause, slowest = Cause(causes[near].min()), first + rates[ticks].argmin()
            self._require_speed(each, cause, planned_times[ticks], planned_speeds[ticks], rates[ticks])
            if rates[slowest] < _NOTED_RATE:
                notes.append(
                    Note(
                        each.move.number,
                        f" slows down: near {position_text(poses[slowest])} it runs at "
                        f"{100 * rates[slowest]:.0f} % of its speed, to {self._purpose(cause, each.move)}",
                    )
                )
        return notes

    def refusal(self, leg: Leg, prediction: Prediction, rate: float) -> MotionError:
        """For a leg that is too fast even at this share of its planned speed."""
        row, tick = divmod(int(prediction.excess.argmax()), len(prediction.times))
        move = next((each.move for each in leg.times if prediction.times[tick] <= each.end), leg.move)
        cause, pose = Cause(row), move.tool.tip.fk(prediction.joints[tick])
        return MotionError(
            ErrorCode.COLLISION if cause is Cause.ZONES else ErrorCode.PATH_TOLERANCE,
            f"near {position_text(pose)} the robot would not {self._purpose(cause, move)}, "
            f"even at {100 * rate:.0f} % of its speed; {_remedy(cause)}",
        ).in_move(move.number)

    def _require_speed(self, each: MoveTimes, cause: Cause, times: Floats, planned: Floats, rates: Floats) -> None:
        """Setting off and stopping may be gentler for two filter times. In between, a constant speed must be kept."""
        move = each.move
        if not (isinstance(move, CartesianMove) and move.constant_speed):
            return
        if not (cruise := planned >= KEPT_SPEED_SHARE * move.speed).any():
            return
        times, speeds, ramp = times[cruise], (planned * rates)[cruise], 2 * self._smoothing.longest
        first = times[0] + ramp if each.begin == 0 else -math.inf
        last = times[-1] - ramp if each.corner is None else math.inf
        least = speeds[(times >= first) & (times <= last)].min(initial=speeds.max())
        if least < KEPT_SPEED_SHARE * move.speed:
            possible = float(_ADVISED_SHARE * least)
            raise MotionError(
                ErrorCode.PATH_TOLERANCE,
                f"at {move.speed * MM_PER_M:g} mm/s the robot would not {self._purpose(cause, move)}; "
                f"{possible * MM_PER_M:.3g} mm/s could be kept, or {_remedy(cause)}",
                value=move.speed,
                bound=possible,
            ).in_move(move.number)

    def _purpose(self, cause: Cause, move: AnyMove) -> str:
        on_path = f"keep within {self._tolerance * MM_PER_M:g} mm"
        if isinstance(move, JointMove):  # which has no path tolerance
            on_path = "pass its via points" if move.via else "keep to its blends"
        aims = {
            Cause.TOLERANCE: on_path,
            Cause.ZONES: "keep clear of the zones and itself",
            Cause.LIMITS: "keep its limits",
        }
        return f"{aims[cause]} under a controller's filter of {self._smoothing}"


def _remedy(cause: Cause) -> str:
    return f"{_REMEDIES[cause]}, or set driver.filter_time to the measured time"
