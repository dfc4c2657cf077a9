"""Measures a controller's filter time from the setpoints that it got and the joints that it reports.

Each candidate time predicts the arm's motion, and each sample is fitted to each prediction. Samples carry no time
stamp, so a miss along the path counts for little, and each candidate keeps its own estimate of the delay. A miss across
the path needs no clock, and decides wherever the path is curved.
"""

import math

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.jit import kernel, subkernel
from motiond.models.smoothing import Smoothing
from motiond.models.trajectory import TICK

_HISTORY = 512  # ticks: more than the longest lead and lag together
_STEP = 1.01  # from one candidate to the next
_UNSEEN = 4.0  # squared misses, in units of a joint's noise, that whole pulses may cause
_TIMING_NOISE = 0.008  # s
_DELAY_DOUBT, _DELAY_DRIFT = 0.1, 5e-4  # s: at first, and from one sample to the next
_MEMORY = 1 - 1 / 400  # of the costs, at each sample of a moving arm: about 10 s
_MOVING = 2e-3  # rad or m a second
_REST = 0.15  # s
_CONVINCING = 20.0  # of cost; a sample that a candidate misses by ten times the noise costs it about 3
_CLEARLY, _LIKELY = (
    1.5,
    1.15,
)  # times the best candidate's cost, so that errors which no filter explains convince of nothing
_SHARP = 0.03  # share of the best time within which all plausible candidates lie, once it counts as measured
_DELAY, _DOUBT, _COST = range(3)


class FilterFit:
    def __init__(self, smoothing: Smoothing, lag: float, start: Floats, reading: Floats, noise: Floats) -> None:
        """The arm rests on the setpoint `start`, where it reads `reading`, and trails by about `lag` [s].

        Args:
            noise: (n,) how finely each joint is read [rad or m].
        """
        self._noise = noise
        times = np.append(np.arange(0.001, 0.1, 0.001), 0.1 * _STEP ** np.arange(math.log(12) / math.log(_STEP)))
        self._times = np.union1d(times, [smoothing.shortest, smoothing.longest])
        self._assumed = (self._times >= smoothing.shortest) & (self._times <= smoothing.longest)
        self._state = np.tile([lag, _DELAY_DOUBT**2, 0.0], (len(self._times), 1))
        self._history = np.zeros((_HISTORY, 2, len(start)))  # each setpoint from the start, and their integral
        self._scratch = np.empty((2, len(start)))
        self._start, self._reading, self._last_reading = start, reading, reading
        self._tick, self._sent_at, self._read_at, self._moved_at = _HISTORY, 0.0, 0.0, 0.0

    def send(self, due: float, setpoint: Floats) -> None:
        """Take the setpoint of the tick that was due at that time."""
        self._tick, self._sent_at = self._tick + 1, due
        _append(self._history, self._tick, (setpoint - self._start) / self._noise)

    def read(self, time: float, joints: Floats) -> None:
        moving = np.abs(joints - self._last_reading).max() > _MOVING * (time - self._read_at)
        self._last_reading, self._read_at = joints, time
        if not moving:
            return
        if time - self._moved_at > _REST:  # the controller's queue may have been filled anew
            self._state[:, _DOUBT] = _DELAY_DOUBT**2
        self._moved_at, now = time, self._tick * TICK + time - self._sent_at
        moved = (joints - self._reading) / self._noise
        _score(self._history, self._tick, now, moved, self._times, self._state, self._scratch)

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
        """Whether no time in the assumed range explains the motion, and another does."""
        return bool(self._state[self._assumed, _COST].min() > self._cost_beyond(_CLEARLY))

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


@kernel
def _score(history: Floats, newest: int, now: float, joints: Floats, times: Floats, state: Floats, arm: Floats) -> None:
    for candidate in range(len(times)):
        # Straight lines between the ticks smooth a little themselves, which the controller's cubics do not.
        width = math.sqrt(max(times[candidate] ** 2 - 2 * TICK**2, 1e-8))
        delay, doubt = state[candidate, _DELAY], state[candidate, _DOUBT]
        spread, shift, misses, sharpness = doubt + _TIMING_NOISE**2, 0.0, 0.0, 0.0
        for _ in range(4):  # Gauss-Newton, for the instant at which the arm was read
            arm[:] = 0.0
            _add_edge(history, newest, now - delay + shift + width / 2, 1 / width, arm)
            _add_edge(history, newest, now - delay + shift - width / 2, -1 / width, arm)
            misses = pull = sharpness = 0.0
            for joint in range(len(joints)):
                miss, speed = joints[joint] - arm[0, joint], arm[1, joint]
                misses, pull, sharpness = misses + miss * miss, pull + miss * speed, sharpness + speed * speed
            step = min(max((pull - shift / spread) / (sharpness + 1 / spread), -0.05), 0.05)
            misses, shift = misses + step * (step * sharpness - 2 * pull), shift + step
            if abs(step) < 1e-4:
                break
        misses = max(misses - 0.9 * _UNSEEN, 0.1 * misses, 0.0)
        cost = math.log1p((misses + shift * shift / spread) / 4)  # so that a late sample counts for little
        bound = 3 * math.sqrt(spread)
        state[candidate, _DELAY] = delay - doubt / spread * min(max(shift, -bound), bound)
        state[candidate, _DOUBT] = doubt - doubt**2 / (spread + 1 / (sharpness + 1e-9)) + _DELAY_DRIFT**2
        state[candidate, _COST] = _MEMORY * state[candidate, _COST] + cost


def warm_up() -> None:
    """Compile or load the kernels."""
    fit = FilterFit(Smoothing(0.1, 0.2, 0.0), 0.0, np.zeros(1), np.zeros(1), np.ones(1))
    fit.send(0.0, np.ones(1))
    fit.read(0.0, np.ones(1))
