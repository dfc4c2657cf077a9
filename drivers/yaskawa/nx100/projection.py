"""Projects a measured position onto the path, between two bounds that the controller has confirmed."""

import math
from typing import NamedTuple

import numpy as np

from motiond.drivers.interface import PreparedMotion
from motiond.drivers.yaskawa.axes import AxisMap
from motiond.drivers.yaskawa.nx100.pulse_path import PulsePath
from motiond.models.arrays import Floats

_ON_PATH = 0.05  # degrees, besides what the verifier allowed for
_READING_ERROR = 30  # pulses by which a standing arm may read off its point
_CHORD_SAMPLES = np.linspace(0, 1, 17)  # along one chord


class Projection(NamedTuple):
    path_time: float  # trajectory time, counted evenly along each chord as the steps' times are
    plan_time: float  # when the plan is there
    passed: float  # the plan's time that the arm has passed, whatever the error of the reading
    off_path: float  # degrees
    ambiguous: bool  # a later pass fits as well


class PathProjector:
    """`tolerance` is the degrees by which a position on the path may be off the chords."""

    def __init__(self, prepared: PreparedMotion, axes: AxisMap) -> None:
        assert prepared.polyline_deviation is not None
        path: PulsePath = prepared.driver_data
        self._trajectory, self._axes, self._scale = prepared.trajectory, axes, np.radians(axes.scale)
        self._times, self._points = path.times, path.pulses / self._scale
        self._chords = np.diff(self._points, axis=0)
        self._lengths = np.linalg.norm(self._chords, axis=1)
        self._travel = np.append(0.0, self._lengths.cumsum())
        self._reading_error = _READING_ERROR / np.abs(self._scale)
        verified = math.degrees(np.linalg.norm(prepared.polyline_deviation, axis=1).max())
        self.tolerance = _ON_PATH + 2 * max(verified, float(np.linalg.norm(self._reading_error)))

    def project(self, pulses: list[int], earliest: float, latest: float) -> Projection:
        """The first place between the two times that fits, so the arm is there or further."""
        times, here = self._times, pulses / self._scale
        # A bound may lie outside the path by a rounding error.
        first = int(np.searchsorted(times[1:-1], earliest, "right"))
        last = max(int(np.searchsorted(times[:-1], latest)), first + 1)
        begins, spans = times[first:last], np.diff(times[first : last + 1])
        starts, chords, lengths = self._points[first:last], self._chords[first:last], self._lengths[first:last]
        projected = ((here - starts) * chords).sum(axis=1) / np.maximum(lengths**2, 1e-30)
        low, high = ((earliest - begins) / spans).clip(0, 1), ((latest - begins) / spans).clip(0, 1)
        along = projected.clip(low, high)
        distance = np.linalg.norm(starts + along[:, None] * chords - here, axis=1)
        fits = distance <= distance.min() + self.tolerance
        unfinished = fits & (projected < high) & (lengths > 0)
        index = int(unfinished.argmax() if unfinished.any() else distance.argmin())
        ambiguous = bool((unfinished & (projected > low))[index + 1 :].any())

        chord, share = first + index, float(along[index])
        time = self._plan_time(chord, share)
        direction = np.abs(chords[index]) / max(lengths[index], 1e-15)
        uncertainty = math.dist(here, self._planned([time])[0]) + float(direction @ self._reading_error)
        passed = self._time_at_travel(self._travel[chord] + share * lengths[index] - uncertainty)
        path_time = min(max(float(begins[index] + share * spans[index]), earliest), latest)
        return Projection(path_time, min(time, latest), min(passed, latest), float(distance[index]), ambiguous)

    def _planned(self, times: Floats | list[float]) -> Floats:
        return np.asarray(self._axes.from_joints(self._trajectory.sample(times)[0]) / self._scale)

    def _plan_time(self, chord: int, share: float) -> float:
        """The controller runs a chord at one speed, but the plan does not."""
        begin, end = self._times[chord : chord + 2]
        times = begin + (end - begin) * _CHORD_SAMPLES
        shares = (self._planned(times) - self._points[chord]) @ self._chords[chord]
        shares = np.maximum.accumulate(shares / max(self._lengths[chord] ** 2, 1e-30))
        return float(np.interp(share, shares, times))

    def _time_at_travel(self, travel: float) -> float:
        if travel <= 0:
            return 0.0
        chord = int(np.searchsorted(self._travel, travel)) - 1
        return self._plan_time(chord, (travel - self._travel[chord]) / self._lengths[chord])
