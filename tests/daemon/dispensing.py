"""A dispenser's view of a job, beside the robot's true motion. Lengths are in mm."""

import time
from typing import NamedTuple

import numpy as np

from motiond.daemon.modbus.registers import Register, to_floats

_SPEED_WINDOW = 0.03  # s to either side


class Polls(NamedTuple):
    times: np.ndarray
    on: np.ndarray  # output bit 0
    speeds: np.ndarray

    @property
    def switch_times(self):
        changed = np.flatnonzero(np.diff(self.on))
        return (self.times[changed] + self.times[changed + 1]) / 2


def poll(plc, is_over, each=lambda: None, period=0.004):
    """Read the outputs and the tool's speed in one request, as a PLC would, until `is_over()`."""
    rows, count = [], Register.TOOL_SPEED.span.stop - Register.OUTPUTS
    while True:
        over, asked, words = is_over(), time.monotonic(), plc.read(Register.OUTPUTS, count)
        rows.append(((asked + time.monotonic()) / 2, words[0] & 1, *to_floats(words[-2:], low_first=False)))
        if over:
            return Polls(*np.transpose(rows))
        each()
        time.sleep(period)


class TrueMotion(NamedTuple):
    times: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, emulator, tip):
        times, joints = emulator.take_motion()
        return cls(times, 1000 * tip.fk(joints)[:, :3, 3])

    def at(self, instants):
        return np.column_stack([np.interp(instants, self.times, column) for column in self.places.T])

    def speeds(self, instants):
        steps = self.at(instants + _SPEED_WINDOW) - self.at(instants - _SPEED_WINDOW)
        return np.linalg.norm(steps, axis=1) / (2 * _SPEED_WINDOW)

    def passing(self, place, near, within=0.5):
        """When the tool is nearest to a place, within so many seconds of the instant `near`."""
        instants = near + np.arange(-within, within, 0.001)
        return instants[np.linalg.norm(self.at(instants) - place, axis=1).argmin()]
