"""The time scaling s(t) that keeps holds, stops and overrides on the path and within the limits.

At a constant rate of at most 1, a verified trajectory keeps its limits. A change of rate is worked out in full,
tick by tick, and adopted only if the differences of its setpoints keep them too. Until one does, the last adopted
ramp or rate goes on, so there is never a tick without a legal next setpoint.
"""

import math
from copy import copy
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.robot.dynamics.newton_euler import torques_address
from motiond.models.splice import SplicedArrays, SplicedTrajectory, evaluate_spliced
from motiond.models.trajectory import ALLOWED_STEPS, TICK, Trajectory
from motiond.planners.timing.ramp_torques import NO_TORQUES, RampTorques, torque_steps

MAX_RAMP_TICKS = 12_000
RAMP_ATTEMPTS = 6  # a ramp that fails is tried again, each time half as steep
MAX_RATE_JERK = 400.0  # 1/s²: bounds the third derivative of s where the joints barely move and so set no bound
LEVELLING_SHARE = 0.75  # of the jerk limit, to level off with; the rest absorbs the path's own curvature
LIMIT_SHARE = 1 - 1e-5  # of a limit, so that rounding stays inside it
_BRAKING_TRIALS, _TRIAL_STRIDE = 40, 5  # the braking point is sought in so many trials, so many ticks apart


class RampLimits(NamedTuple):
    """What must stay within limits while the rate changes.

    Attributes:
        trajectory: m columns: the joints first, then whatever else has limits, such as the belts of a tracked base.
        table: (3, m) velocity, acceleration and jerk limits.
        torques: None if there are no torque limits.
    """

    trajectory: Trajectory
    table: Floats
    torques: RampTorques | None = None


class _Limits(NamedTuple):
    """`RampLimits` for the kernel. Without torque limits, the address of `fill_torques` is 0."""

    table: Floats
    torques: RampTorques
    address: int

    @classmethod
    def of(cls, table: Floats, torques: RampTorques | None) -> "_Limits":
        return cls(table, torques, torques_address()) if torques else cls(table, NO_TORQUES, 0)


@subkernel
def _desired_step(
    state: Floats, limits: Floats, before: float, last: float, target: float, steepness: float, acceleration: float
) -> float:
    """The advance of s that heads for the target rate as fast as it could still level off there.

    `before` and `last` are the advances of the last two ticks. `acceleration` [1/s] bounds the rate's change.
    """
    jerk = MAX_RATE_JERK
    for joint in range(state.shape[1]):
        slope = abs(state[1, joint])
        acceleration = min(acceleration, limits[1, joint] / slope)
        jerk = min(jerk, limits[2, joint] / slope)
    gap = target - last / TICK
    levelling = LEVELLING_SHARE * steepness * jerk * TICK
    change = min(
        math.sqrt(levelling**2 / 4 + 2 * levelling * abs(gap) / TICK) - levelling / 2, 2 * steepness * acceleration
    )
    step = target * TICK if change * TICK >= abs(gap) else last + math.copysign(change, gap) * TICK**2
    largest_change = 2 * steepness * jerk * TICK**3
    return min(max(step, 2 * last - before - largest_change), 2 * last - before + largest_change)


@subkernel
def _legal_positions(recent: Floats, limits: Floats, joint: int, share: float) -> tuple[float, float]:
    """The positions that a joint may take next, given its last three."""
    at_same_velocity = 2 * recent[2, joint] - recent[1, joint]
    at_same_acceleration = 3 * (recent[2, joint] - recent[1, joint]) + recent[0, joint]
    acceleration, jerk = share * limits[1, joint] * TICK**2, share * limits[2, joint] * TICK**3
    return max(at_same_velocity - acceleration, at_same_acceleration - jerk), min(
        at_same_velocity + acceleration, at_same_acceleration + jerk
    )


@subkernel
def _nearest_legal_step(state: Floats, recent: Floats, limits: Floats, trial: float, desired: float) -> float:
    """Clip the desired step to every joint's legal positions, with the path taken as straight around the trial step."""
    shortest, longest = -math.inf, math.inf
    for joint in range(state.shape[1]):
        slope = state[1, joint]
        if slope != 0.0:
            low, high = _legal_positions(recent, limits, joint, LIMIT_SHARE)
            one, other = trial + (low - state[0, joint]) / slope, trial + (high - state[0, joint]) / slope
            shortest, longest = max(shortest, min(one, other)), min(longest, max(one, other))
    return min(max(min(max(desired, shortest), longest), 0.0), TICK)


@subkernel
def _roll_out(
    motion: SplicedArrays,
    bounds: _Limits,
    times: Floats,
    target: float,
    steepness: float,
    state: Floats,
    recent: Floats,
) -> int:
    """Extend the three times at the head of `times` until the rate is the target's; 0 if a limit would break."""
    (_, _, knots, _, end), (limits, torques, address) = motion, bounds
    shortest, longest, by_torque = -math.inf, math.inf, math.inf
    for row in range(3):
        evaluate_spliced(motion, times[row], state)
        for joint in range(len(end)):
            recent[row, joint] = state[0, joint]
    before, last, steady = times[1] - times[0], times[2] - times[1], 0
    for count in range(3, len(times)):
        now = times[count - 1]
        desired = _desired_step(state, limits, before, last, target, steepness, by_torque)
        step = min(max(2 * last - before, 0.0), TICK)
        for trial in range(5):
            evaluate_spliced(motion, now + step, state)
            is_legal = True
            if address and trial % 2 == 0:
                is_legal, shortest, longest, by_torque = torque_steps(address, torques, now, recent, state, step)
            if trial < 4:
                step = _nearest_legal_step(state, recent, limits, step, min(max(desired, shortest), longest))
            elif not is_legal:
                return 0
        for joint in range(len(end)):
            low, high = _legal_positions(recent, limits, joint, 1.0)
            if not low <= state[0, joint] <= high:
                return 0
            recent[0, joint], recent[1, joint], recent[2, joint] = recent[1, joint], recent[2, joint], state[0, joint]
        times[count], before, last = now + step, last, step
        steady = steady + 1 if step == target * TICK or now >= knots[-1] else 0
        if steady == 3:
            return count + 1
    return 0


@kernel
def _find_ramp(
    motion: SplicedArrays, limits: _Limits, times: Floats, target: float, attempts: int, state: Floats, recent: Floats
) -> tuple[int, int]:
    """Return the length of the steepest legal ramp, or 0, and how many steeper ones failed.

    `state` is (4, m) scratch for the motion's derivatives, and `recent` (3, m) for the last three positions.
    """
    for attempt in range(attempts):
        count = _roll_out(motion, limits, times, target, 0.5**attempt, state, recent)
        if count:
            return count, attempt
    return 0, attempts


def _meet_tail(motion: SplicedTrajectory, arrival: Floats) -> None:
    """Columns besides the joints, such as a belt's travel or the time, count from each trajectory's own start.

    The approach is shifted to meet them, from where it would have arrived. A column that it lacks runs on evenly.
    """
    (knots, coefficients), (start, speed, _) = motion.approach, motion.trajectory.state_at(0.0)
    if len(coefficients):
        shared = min(len(arrival), len(start))
        gaps = start[:shared] - arrival[:shared]
        coefficients[:, :shared, 0] += np.where(np.abs(gaps) > ALLOWED_STEPS[0, 0], gaps, 0.0)
        coefficients[:, shared:, 0] = start[shared:] + knots[:-1, None] * speed[shared:]
        coefficients[:, shared:, 1] = speed[shared:]


def _scratch_for(limits: RampLimits) -> tuple[Floats, Floats]:
    columns = len(limits.trajectory.end)
    return np.empty((4, columns)), np.empty((3, columns))


class TimeScaler:
    """Gives each tick's trajectory time. The same rates and splices, tick for tick, give the same times.

    A rate is a share of the planned speed, from 0 to 1.
    """

    def __init__(self, limits: RampLimits, rate: float) -> None:
        """Start at time 0, where the trajectory must be at rest."""
        self._motion, self._limits = SplicedTrajectory(limits.trajectory), _Limits.of(limits.table, limits.torques)
        self._scratch = _scratch_for(limits)
        self._rolled_out = np.empty(MAX_RAMP_TICKS)
        self._time = 0.0  # of the last tick
        self.set_off(rate)

    def set_off(self, rate: float) -> None:
        """Go at `rate` as if it had always been so. Where the trajectory is at rest, that needs no ramp."""
        time = self._time
        self._recent = [time - ticks * rate * TICK for ticks in (3, 2, 1)]  # the last three times given
        self._ramp = [time]  # the times still to come, latest first
        self._ramp_end, self._final_rate = time, rate
        self._steady_ticks = 0  # since the ramp ended
        self._steeper = 0  # how many steeper ramps failed before this one was adopted
        self._deferred: float | None = None  # the time that `wait_at` held back

    @property
    def waiting(self) -> bool:
        """The last tick was held back by `wait_at`."""
        return self._deferred is not None

    @property
    def standing(self) -> bool:
        return self._final_rate == 0 and not self._ramp

    @property
    def rate(self) -> float:
        """Over the last tick."""
        return 0.0 if self.waiting else (self._recent[2] - self._recent[1]) / TICK

    @property
    def committed_until(self) -> float:
        """The times up to this one have been given, or belong to the ramp under way."""
        return max(self._ramp_end if self._ramp else self._time, self._time, self._recent[2])

    def advance(self, rate: float, wait_at: float = math.inf) -> float:
        """Return the next tick's trajectory time, heading for `rate`, but not beyond `wait_at`.

        The trajectory must be at rest at `wait_at`. Waiting there is then a dwell of whole ticks, and keeps the limits.
        """
        if self.waiting and rate > 0 and (rate != self._final_rate or self._ramp):
            self.set_off(rate)  # or the robot would leave at the rate that it came with
            self._next(rate)  # the tick at the stop itself has been sent
        time = self._next(rate) if self._deferred is None else self._deferred
        self._deferred = time if time > wait_at else None
        self._time = min(time, wait_at)
        return self._time

    def advance_by(self, ticks: int, rate: float) -> Floats:
        """The times of that many calls of `advance(rate)`, bit for bit, but quick once the rate is steady."""
        times: list[float] = []
        while len(times) < ticks and (rate != self._final_rate or self._ramp or self.waiting):
            times.append(self.advance(rate))
        steady = self._ramp_end + (self._steady_ticks + np.arange(1, ticks - len(times) + 1)) * rate * TICK
        if len(steady):
            self._steady_ticks += len(steady)
            self._recent = [*self._recent, *steady[-3:].tolist()][-3:]
            self._time = self._recent[2]
        return np.concatenate([times, steady])

    def braking_point(self) -> float:
        """The trajectory time up to which the motion is committed.

        That is where a stop ordered now would end, or the end of the ramp under way if that is later.
        """
        trial = copy(self)
        trial._ramp = self._ramp.copy()
        return max(self._ramp_end, trial._brake())

    def braking_point_after(self, delay: float, rate: float) -> float:
        """An estimate of what `braking_point` will be after heading for `rate` for `delay` [s]."""
        rate = max(rate, self.rate)
        trial = copy(self)
        trial._time += (delay + TICK) * rate  # of the first tick of the stop
        trial.set_off(rate)
        return max(self.braking_point(), trial._brake())

    def can_stop_by(self, limit: float, after: float | None = None, wait_at: float = math.inf) -> bool:
        """Whether heading for a stop ends by the time `limit`. It is rolled out as `advance` would, so it is certain.

        Args:
            after, wait_at: the arguments of one more `advance` before the stop.
        """
        trial = copy(self)
        trial._ramp = self._ramp.copy()
        if after is not None:
            trial.advance(after, wait_at)
        if trial.waiting:
            return trial._time <= limit
        for _ in range(MAX_RAMP_TICKS):
            if (time := trial._next(0.0)) > limit:
                break
            if trial._final_rate == 0:
                if not (trial._ramp and trial._steeper):
                    return trial._ramp_end <= limit
                if time + len(trial._ramp) * TICK <= limit:  # a steeper ramp is adopted only if it takes fewer ticks
                    return True
        return False

    def splice(self, tail: RampLimits, at: float) -> None:
        """Go on along `tail` from time `at`, which must be past `committed_until`. Times then count from there."""
        motion = self._motion.spliced(tail.trajectory, at, since=self._time - 4 * TICK)
        _meet_tail(motion, self._motion.state_at(at).position)
        torques = tail.torques and self._limits.torques.spliced(tail.torques, at, since=self._time - 4 * TICK)
        self._motion, self._limits, self._scratch = motion, _Limits.of(tail.table, torques), _scratch_for(tail)
        if not self._ramp:  # count from here, or a long chain of splices would lose digits
            self._ramp_end, self._steady_ticks = self._recent[2], 0
        self._time, self._ramp_end = self._time - at, self._ramp_end - at
        self._recent, self._ramp = [time - at for time in self._recent], [time - at for time in self._ramp]
        if self._deferred is not None:
            self._deferred -= at

    def _brake(self) -> float:
        """Head for a stop, and return where it ends. If no ramp is found, that is the trajectory's own end."""
        for _ in range(_BRAKING_TRIALS):
            time = self._next(0.0)
            steepest = self._final_rate == 0 and not (self._ramp and self._steeper)
            if steepest or time >= self._motion.duration:
                return max(time, self._ramp_end)
            for _ in range(_TRIAL_STRIDE - 1):
                self._step()
        return self._ramp_end if self._final_rate == 0 else self._motion.duration

    def _next(self, rate: float) -> float:
        """Adopt a better ramp towards `rate` if there is one, and take a step."""
        if rate == self._final_rate:
            if self._ramp and self._steeper:  # a ramp that had to be gentle in a curve can be steeper after it
                self._adopt(rate, self._steeper, len(self._ramp))
        elif not self._adopt(rate) and not self._ramp:
            self._adopt((rate + self._final_rate) / 2)  # half the way may be possible where all of it is not yet
        return self._step()

    def _step(self) -> float:
        if self._ramp:
            time = self._ramp.pop()
        else:
            self._steady_ticks += 1
            time = self._ramp_end + self._steady_ticks * self._final_rate * TICK
        self._recent = [self._recent[1], self._recent[2], time]
        return time

    def _adopt(self, rate: float, attempts: int = RAMP_ATTEMPTS, shorter_than: int = MAX_RAMP_TICKS) -> bool:
        """Begin the steepest legal ramp to `rate`, and say whether there is one."""
        times = self._rolled_out[: shorter_than + 2]
        times[:3] = self._recent
        count, failed = _find_ramp(self._motion.arrays, self._limits, times, float(rate), attempts, *self._scratch)
        if count:
            self._steeper = failed
            self._ramp = times[count - 1 : 2 : -1].tolist()
            self._final_rate, self._ramp_end, self._steady_ticks = rate, self._ramp[0], 0
        return count > 0


def warm_up() -> None:
    """Compile or load the kernels that streaming needs."""
    trajectory = Trajectory.still([0.0])
    trajectory.sample([TimeScaler(RampLimits(trajectory, np.ones((3, 1))), 1.0).advance(0.0)])
