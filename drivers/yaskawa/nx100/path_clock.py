"""How far the arm has come along its path, and the clock that the streamer follows.

The arm cannot be beyond the moves that were released, nor behind those that the controller's line number shows as
over. Positions place it between the two, and always at the first place that fits.

The clock runs at the planned speed, so that an arm which is late shows as tracking error. It slows to half speed only
once the arm is well behind, and catches up only a little. An arm that stalls or races thus leaves the setpoints behind
and trips the following error, while the few percent by which any controller misses its speeds do not add up to one.
The controller brakes with a ramp of its own, so then the clock follows the arm.
"""

import math
import threading

from motiond.drivers.yaskawa.nx100.batch import Rest
from motiond.drivers.yaskawa.nx100.projection import PathProjector
from motiond.drivers.yaskawa.nx100.pulse_path import SAME_TIME, PulsePath

_MAX_LATENESS = 0.25  # s that the arm may be late before the clock yields
_MAX_CATCH_UP = 1.3  # times the planned speed
_MAX_EARLINESS = 0.5  # s by which the arm may be early besides
_LOST_MARGIN = 0.5  # degrees beyond the projector's tolerance, at which a position says nothing about progress


class PathClock:
    """The driver's thread tells it what the controller says, and the ticks move its clock.

    Attributes:
        time: the clock's reading, a trajectory time.
        path_time: the trajectory time from which the rest of the path is to be run.
        reached: the trajectory time that the arm has certainly passed.
        off_path: degrees between the last position and the path.
        ambiguous: a later pass of the path fitted the last position as well.
        stalled: the last position showed no progress.
        rested: set when the outputs of the last rest have switched, it has lasted its time since, and no gate is shut.
    """

    def __init__(self, path: PulsePath, projector: PathProjector) -> None:
        self._projector, self._spacing = projector, path.spacing
        self.duration = float(path.times[-1])
        self.path_time = self.time = self.off_path = 0.0
        self.reached = -math.inf
        self.ambiguous = self.stalled = False
        self.rested = threading.Event()
        self._lock = threading.Lock()
        self._confirmed: list[tuple[float, float]] = []  # from which instant on the arm has passed which path time
        self._rest: Rest | None = None
        self._dwell_time = 0.0  # s
        self._switching = self._braking = False
        self._rate = self._clock_rate = 0.0  # shares of planned speed: the batch's, and the clock's own
        self._released_time = self._measured_time = self._catch_up_limit = 0.0  # trajectory times
        self._last_tick = 0.0
        self._seen_moving_at: float | None = None  # when the last position was asked for, if it showed progress
        self._seen_rate = 0.0  # between the last two such positions
        self._limit, self._left = math.inf, -math.inf  # the stop that must not be left yet, and the last one that was
        self._begins_with_rest = bool(path.targets[0])

    @property
    def lost(self) -> bool:
        """Whether the last position was too far off the path to tell how far the arm has come."""
        return self.off_path > self._projector.tolerance + _LOST_MARGIN

    def can_wait_at(self, stop: float) -> bool:
        return self._left < stop - SAME_TIME and self.path_time <= stop + SAME_TIME

    def expected(self, instant: float) -> tuple[float, float]:
        """The trajectory time that the arm is likely to be at then, carried on from its last position, and its rate."""
        with self._lock:
            if self._seen_moving_at is None or self._rest:
                return self.reached, 0.0
            rate = min(self._rate, self._seen_rate) if self._braking else self._rate
            time = self._measured_time + rate * (instant - self._seen_moving_at)
            return min(time, self._released_time + 3 * SAME_TIME), rate

    def set_off(self) -> bool:
        """Whether a batch may begin here. After a hold at a closed gate, the batch would have no rest to wait at."""
        with self._lock:
            if self.path_time == 0 and self._begins_with_rest:
                return True
            if free := self._limit > self.path_time + SAME_TIME:
                self._left = self.path_time
            return free

    def run(self, now: float, rate: float) -> None:
        with self._lock:
            self._rate = self._clock_rate = rate
            self._last_tick, self._braking, self._seen_moving_at = now, False, None
            self._catch_up_limit = self._measured_time + _MAX_EARLINESS * rate + self._spacing

    def allow(self, time: float) -> None:
        """The controller may have the path up to this time. Only `arrive` takes the arm right to it."""
        self._released_time = max(time - 2 * SAME_TIME, self.path_time)

    def confirm_passed(self, time: float, valid_from: float) -> None:
        """The controller's command has passed `time`, so from that instant on the arm has too."""
        self._confirmed.append((valid_from, time))

    def locate(self, pulses: list[int], asked_at: float) -> None:
        """Take a measured position, which was asked for at that instant."""
        earliest = max([self.path_time, *(time for valid_from, time in self._confirmed if valid_from <= asked_at)])
        self._confirmed = [bound for bound in self._confirmed if bound[0] > asked_at]
        if self._rest:
            return
        latest = max(self._released_time, self.path_time)
        projection = self._projector.project(pulses, min(earliest, latest), latest)
        with self._lock:
            self.ambiguous, self.stalled = projection.ambiguous, projection.path_time <= self.path_time
            self.path_time, self.off_path = projection.path_time, projection.off_path
            if self._seen_moving_at is not None and asked_at > self._seen_moving_at:
                self._seen_rate = max(projection.plan_time - self._measured_time, 0.0) / (
                    asked_at - self._seen_moving_at
                )
            self._measured_time, self._seen_moving_at = (
                projection.plan_time,
                None if self.stalled or self.lost else asked_at,
            )
            if self._rate and not self.lost:
                self.reached = max(self.reached, projection.passed)
            late = self.time - projection.plan_time > _MAX_LATENESS * self._rate
            self._clock_rate = self._rate / 2 if late else self._rate

    def arrive(self, rest: Rest) -> None:
        """The arm has been seen to stand there. The ticks report that, await its outputs, and count the dwell."""
        with self._lock:
            self._rest, self._dwell_time, self._switching = rest, 0.0, True
            self._seen_moving_at = None
            self.rested.clear()

    def brake(self) -> None:
        with self._lock:
            self._braking, self._rest = True, None

    def finish(self) -> None:
        with self._lock:
            self.path_time = self.time = self._measured_time = self._released_time = self.duration

    def advance(self, now: float, next_output_time: float, limit: float = math.inf) -> None:
        """The trajectory times are those of the first output that has not been switched, and of a closed gate."""
        with self._lock:
            self._limit = limit
            elapsed, self._last_tick = max(now - self._last_tick, 0.0), max(now, self._last_tick)
            if self._rest:
                self._dwell(self._rest, elapsed, next_output_time)
            elif self._braking:
                self.time = min(self._measured_time, self._released_time)
            else:
                self._catch_up_limit += elapsed * self._rate * _MAX_CATCH_UP
                wanted = max(self.time + elapsed * self._clock_rate, min(self._measured_time, self._catch_up_limit))
                self.time = max(self.time, min(wanted, self._released_time, self.duration - SAME_TIME))

    def _dwell(self, rest: Rest, elapsed: float, next_output_time: float) -> None:
        if not self._switching:
            self._dwell_time += elapsed
        span = rest.departure - rest.arrival
        if (gated := self._limit <= rest.departure + SAME_TIME) and span > 0:
            self._dwell_time = min(self._dwell_time, max(self._limit - rest.arrival, 0.0) / span * rest.seconds)
        over = self._dwell_time - rest.seconds
        self.path_time = self._released_time = (
            rest.arrival + span * self._dwell_time / rest.seconds if over < 0 else rest.departure
        )
        self.reached = self.path_time + SAME_TIME
        self.time = self._measured_time = min(self.path_time, self.duration - SAME_TIME)
        self._catch_up_limit = self.path_time + _MAX_EARLINESS * self._rate + self._spacing
        self._clock_rate = self._rate
        self._switching = next_output_time <= self.reached
        if over >= 0 and not (self._switching or gated):
            self._rest, self._left = None, rest.departure
            self.rested.set()
