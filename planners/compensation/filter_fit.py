"""Measures a controller's filter time from the setpoints that it got and the joints that it reports.

Each candidate time predicts the arm's motion, and each sample is fitted to each prediction. Samples carry no time
stamp, so a residual along the path counts for little, and each candidate estimates the delay with a Kalman filter of
its own. A residual across the path needs no clock, and decides wherever the path is curved.
"""

import math

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.controller.smoothing import Smoothing
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.trajectory import TICK

_HISTORY = 512  # ticks: more than the longest lead and lag together
_STEP = 1.01  # from one candidate to the next
_QUANTISATION = 4.0  # squared residual, in units of a joint's noise, that whole pulses may cause
_TIMING_NOISE = 0.008  # s
_DELAY_SIGMA, _DELAY_DRIFT = 0.1, 5e-4  # standard deviations [s]: at first, and from one sample to the next
_FORGETTING = 1 - 1 / 400  # forgetting factor of the costs, at each sample of a moving arm: about 10 s
_MOVING = 2e-3  # rad or m a second
_REST = 0.15  # s without motion, after which the delay is estimated afresh
_CONVINCING = 12.0  # of cost; a sample that a candidate misses by ten times the noise costs it about 3
# Times the best candidate's cost, so that errors which no filter explains convince of nothing.
_CLEARLY, _LIKELY = 1.5, 1.15
_TO_THE_PULSE = math.sqrt(1.5 * _QUANTISATION)  # the largest residual that is no evidence, in units of the noise
_BY_PATH = 3.0  # times the best candidate's largest residual, by which the assumed range must miss the path
_BY_TIMING = 30.0  # of cost, where only the timing speaks against the assumed range
_EXPLAINED = 0.5  # of cost off the path for each sample, up to which a candidate explains the motion
_LASTING = 10  # samples for which another time must explain the motion
_SHARP = 0.03  # share of the best time within which all plausible candidates lie, once it counts as measured
# The columns of a candidate's state: its delay and that one's variance, its cost, the part of that which is for
# residuals across the path, and the largest of those.
_DELAY, _VARIANCE, _COST, _OFF_PATH, _PEAK = range(5)


class FilterFit:
    """Call `send` with every setpoint, and `read` with every sample."""

    def __init__(self, smoothing: Smoothing, lag: float, start: Floats, reading: Floats, noise: Floats) -> None:
        """The arm rests on the setpoint `start`, where it reads `reading`, and trails by about `lag` [s].

        Args:
            noise: (n,) how finely each joint is read [rad or m].
        """
        self._noise, self._lag, self._samples = noise, lag, 0.0
        self._clearly_outside, self._explained_for = False, 0
        self._beyond_servos = 1.5 * (1 + smoothing.servo_error / smoothing.resolution)  # in units of the noise
        times = np.append(np.arange(0.001, 0.1, 0.001), 0.1 * _STEP ** np.arange(math.log(12) / math.log(_STEP)))
        self._times = np.union1d(times, [smoothing.shortest, smoothing.longest])
        self._assumed = (self._times >= smoothing.shortest) & (self._times <= smoothing.longest)
        self._state = np.tile([lag, _DELAY_SIGMA**2, 0.0, 0.0, 0.0], (len(self._times), 1))
        self._history = np.zeros((_HISTORY, 2, len(start)))  # each setpoint from the start, and their integral
        self._scratch = np.empty((2, len(start)))
        self._start, self._reading, self._last_reading = start, reading, reading
        self._tick, self._sent_at, self._read_at, self._moved_at = _HISTORY, 0.0, 0.0, 0.0

    def send(self, due: float, setpoint: Floats) -> None:
        """Take the setpoint of the tick that was due at that time."""
        self._tick, self._sent_at = self._tick + 1, due
        _append(self._history, self._tick, (setpoint - self._start) / self._noise)

    def read_at_rest(self, joints: Floats) -> None:
        """Take a later `reading`, from before any setpoint that moves can have reached the arm."""
        self._reading = self._last_reading = joints

    def read(self, time: float, joints: Floats) -> None:
        """Take (n,) joints that arrived at that time."""
        moving = np.abs(joints - self._last_reading).max() > _MOVING * (time - self._read_at)
        self._last_reading, self._read_at = joints, time
        if not moving:
            return
        if time - self._moved_at > _REST:  # the controller's queue may have been filled anew
            self._state[:, [_DELAY, _VARIANCE]] = self._lag, _DELAY_SIGMA**2
        self._moved_at, now = time, self._tick * TICK + time - self._sent_at
        self._samples = _FORGETTING * self._samples + 1
        moved = (joints - self._reading) / self._noise
        _score(self._history, self._tick, now, moved, self._times, self._state, self._scratch)
        self._update_verdict()

    @property
    def best(self) -> float:
        """The filter time [s] that fits best."""
        return float(self._times[self._state[:, _COST].argmin()])

    @property
    def measured(self) -> bool:
        """Whether the motion so far tells `best` from other times."""
        plausible = self._times[self._state[:, _COST] <= self._cost_beyond(_LIKELY)]
        return bool(np.abs(plausible - self.best).max() <= _SHARP * max(self.best, 0.1))

    @property
    def outside(self) -> bool:
        """Whether another time fits the motion clearly better than any in the assumed range.

        A servo's own error can look like another filter for a moment. So the assumed times must miss the motion by more
        than the servos could, or the other must go on explaining it to the pulse, for a while or until the arm rests.
        """
        resting = self._read_at > self._moved_at
        return self._clearly_outside or self._explained_for >= (1 if resting else _LASTING)

    def _update_verdict(self) -> None:
        cost, peak = self._state[self._assumed][:, [_COST, _PEAK]].min(axis=0)
        best = self._state[self._state[:, _COST].argmin()]
        worse = cost > self._cost_beyond(_CLEARLY)
        # A servo that creeps into its target is off the path for every candidate, and late as under a longer filter.
        by_path = peak > max(_TO_THE_PULSE, _BY_PATH * best[_PEAK])
        by_timing = cost > best[_COST] + _BY_TIMING and best[_PEAK] <= _TO_THE_PULSE
        explained = worse and (by_path or by_timing) and best[_OFF_PATH] < _EXPLAINED * self._samples
        self._clearly_outside = bool(worse and by_path and peak > self._beyond_servos)
        self._explained_for = self._explained_for + 1 if explained else 0

    def _cost_beyond(self, factor: float) -> float:
        least = float(self._state[:, _COST].min())
        return max(least + _CONVINCING, least * factor)


@kernel
def _append(history: Floats, tick: int, setpoint: Floats) -> None:
    new, old = history[tick % _HISTORY], history[(tick - 1) % _HISTORY]
    for joint in range(len(setpoint)):
        new[0, joint], new[1, joint] = setpoint[joint], old[1, joint] + (old[0, joint] + setpoint[joint]) * TICK / 2


@subkernel
def _add_edge(history: Floats, newest: int, time: float, weight: float, arm: Floats) -> None:
    """Add to the arm's position and velocity the integral of the setpoints up to `time`, and the setpoint there."""
    ticks = max(time / TICK, newest - _HISTORY + 2.0)
    tick = min(int(ticks), newest)
    share, before, after = ticks - tick, history[tick % _HISTORY], history[min(tick + 1, newest) % _HISTORY]
    for joint in range(arm.shape[1]):
        change = share * (after[0, joint] - before[0, joint])
        arm[0, joint] += weight * (before[1, joint] + share * TICK * (before[0, joint] + change / 2))
        arm[1, joint] += weight * (before[0, joint] + change)


@subkernel
def _compare(
    history: Floats, newest: int, time: float, width: float, joints: Floats, arm: Floats
) -> tuple[float, float, float]:
    """The squared residual of the arm that is predicted for `time`, its product with the velocity, and the speed²."""
    arm[:] = 0.0
    _add_edge(history, newest, time + width / 2, 1 / width, arm)
    _add_edge(history, newest, time - width / 2, -1 / width, arm)
    squares = gradient = speed_squared = 0.0
    for joint in range(len(joints)):
        residual, speed = joints[joint] - arm[0, joint], arm[1, joint]
        squares += residual * residual
        gradient += residual * speed
        speed_squared += speed * speed
    return squares, gradient, speed_squared


@subkernel
def _fit_instant(
    history: Floats,
    newest: int,
    expected: float,
    timing_variance: float,
    time: float,
    width: float,
    joints: Floats,
    arm: Floats,
) -> tuple[float, float, float]:
    """By Gauss-Newton from `time`: when the arm was most likely read, the squared residual then, and its speed²."""
    squares = speed_squared = 0.0
    for _ in range(8):
        squares, gradient, speed_squared = _compare(history, newest, time, width, joints, arm)
        step = min(
            max((gradient + (expected - time) / timing_variance) / (speed_squared + 1 / timing_variance), -3 * TICK),
            3 * TICK,
        )
        squares, time = squares + step * (step * speed_squared - 2 * gradient), time + step
        if abs(step) < 2e-4:
            break
    return time, max(squares, 0.0), speed_squared


@kernel
def _score(history: Floats, newest: int, now: float, joints: Floats, times: Floats, state: Floats, arm: Floats) -> None:
    """From the longest time down. A prediction that stands still gives no hint, but a longer one's instant does."""
    neighbour = now - state[-1, _DELAY]
    for candidate in range(len(times) - 1, -1, -1):
        # Straight lines between the ticks smooth a little themselves, which the controller's cubics do not.
        width = math.sqrt(max(times[candidate] ** 2 - 2 * TICK**2, 1e-8))
        expected, variance = now - state[candidate, _DELAY], state[candidate, _VARIANCE]
        timing_variance = variance + _TIMING_NOISE**2
        time, squares, speed_squared = _fit_instant(
            history, newest, expected, timing_variance, neighbour, width, joints, arm
        )
        if squares > _QUANTISATION or (time - expected) ** 2 > 4 * timing_variance:
            other = _fit_instant(history, newest, expected, timing_variance, expected, width, joints, arm)
            other_time, other_squares, _ = other
            if (
                other_squares + (other_time - expected) ** 2 / timing_variance
                < squares + (time - expected) ** 2 / timing_variance
            ):
                time, squares, speed_squared = other
        neighbour, innovation, bound = time, time - expected, 3 * math.sqrt(timing_variance)
        state[candidate, _DELAY] -= variance / timing_variance * min(max(innovation, -bound), bound)
        state[candidate, _VARIANCE] = (
            variance - variance**2 / (timing_variance + 1 / (speed_squared + 1e-9)) + _DELAY_DRIFT**2
        )
        # By their logarithms, so that a late or a wild sample counts for little.
        off_path = math.log1p(max(squares - 0.9 * _QUANTISATION, 0.1 * squares) / 4)
        state[candidate, _COST] = (
            _FORGETTING * state[candidate, _COST] + off_path + math.log1p(innovation * innovation / timing_variance / 4)
        )
        state[candidate, _OFF_PATH] = _FORGETTING * state[candidate, _OFF_PATH] + off_path
        state[candidate, _PEAK] = max(_FORGETTING * state[candidate, _PEAK], math.sqrt(squares))


def warm_up() -> None:
    """Compile or load the kernels."""
    fit = FilterFit(Smoothing(0.1, 0.2, 1.0), 0.0, np.zeros(1), np.zeros(1), np.ones(1))
    fit.send(0.0, np.ones(1))
    fit.read(0.0, np.ones(1))
