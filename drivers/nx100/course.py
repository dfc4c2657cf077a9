"""A thinned path in pulses, and the steps that run it, or the rest of it, at a share of its speed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats

FULL_SPEED = 10_000  # VJ=100.00
_SHORTEST_WAIT, _LONGEST_PAUSE = 10, 20_000  # hundredths of a second in one TIMER


class Step(NamedTuple):
    """A move, or with no pulses a pause."""

    time: float  # on the trajectory, when it ends
    pulses: list[int] | None
    amount: int  # hundredths of a percent of top speed, or of a second
    exact: bool = False  # stop on the point instead of blending past it


@dataclass(frozen=True)
class Course:
    times: Floats  # (m,) s on the trajectory
    pulses: Floats  # (m, 6), whole numbers
    stops: NDArray[np.bool_]  # (m,) where the plan comes to rest or turns back
    peaks: Floats  # (m,) the highest planned share of top speed on the way to each point
    top_speeds: Floats  # (6,) pulses/s at VJ=100.00
    stop_time: float
    spacing: float

    def steps(self, since: float = 0.0, here: list[int] | None = None, rate: float = 1.0) -> list[Step]:
        """From trajectory time `since`, with the arm at `here`, to the end."""
        first = min(int(np.searchsorted(self.times, since, "right")), len(self.times) - 1)
        times, points = self.times[first:], self.pulses[first:]
        travel = np.abs(np.diff(points, axis=0, prepend=[self.pulses[0] if here is None else here]))
        pauses = (np.diff(self.pulses, axis=0, prepend=np.inf) == 0).all(axis=1)[first:] | ~travel.any(axis=1)
        exact = self.stops[first:] | np.append(pauses[1:], True)
        wanted = np.diff(times, prepend=since) / rate
        if since > 0:  # what is left of a segment may be all sideways
            wanted[0] = max(wanted[0], self.spacing)
        # The controller adds time wherever it starts or stops, so the segments there are run that much quicker.
        ends = exact.astype(float) + np.append(True, exact[:-1])
        wanted = np.where(pauses, wanted, np.maximum(wanted - ends * self.stop_time / 2, wanted * 0.6))
        at_full_speed = (travel / self.top_speeds).max(axis=1)
        fastest = np.minimum(np.ceil(self.peaks[first:] * rate * FULL_SPEED), FULL_SPEED)  # never above the plan

        steps: list[Step] = []
        late = 0.0  # what rounding has cost so far is made up in the next step
        for index, (time, seconds) in enumerate(zip(times.tolist(), wanted.tolist(), strict=True)):
            if pauses[index]:
                hundredths = max(round((seconds - late) * 100), 0)
                late += hundredths / 100 - seconds
                if steps and steps[-1].pulses is None and steps[-1].amount + hundredths <= _LONGEST_PAUSE:
                    hundredths += steps.pop().amount
                steps += [Step(time, None, hundredths)] if hundredths else []
                continue
            work = float(at_full_speed[index]) * FULL_SPEED
            speed = max(min(round(work / max(seconds - late, 0.9 * seconds)), int(fastest[index])), 1)
            late = min(late + work / speed - seconds, 0.1 * seconds)
            # Even VJ=0.01 is too fast for a creep; then the arm stops and waits.
            spare = min(round((-late - self.stop_time) * 100), _LONGEST_PAUSE) if speed == 1 else 0
            waits = spare >= _SHORTEST_WAIT
            steps.append(Step(time, points[index].astype(int).tolist(), speed, bool(exact[index]) or waits))
            if waits:
                steps.append(Step(time, None, spare))
                late += spare / 100 + self.stop_time
        return steps
