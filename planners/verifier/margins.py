"""What the verifier returns: how near a trajectory comes to each limit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.limits import LIMIT_NAMES


class Binding(NamedTuple):
    """The limit that the trajectory would break first if it ran faster, and the share of it that is used."""

    joint: int
    limit: str
    time: float
    share: float


@dataclass(frozen=True, slots=True)
class Margins:
    """How near a trajectory comes to each limit, in rad or m, and seconds.

    Attributes:
        lowest, highest: (n,) the range that each joint covers.
        peaks: (3, n) the greatest absolute velocity, acceleration and jerk. A step in acceleration is infinite jerk.
        peak_times: (3, n) the times of those peaks.
        limits: (3, n) the limits that were checked.
        peak_torques, torque_limits: (n,) in N m or N if the torque was limited, and else None.
    """

    lowest: Floats
    highest: Floats
    peaks: Floats
    peak_times: Floats
    limits: Floats
    peak_torques: Floats | None = None
    torque_limits: Floats | None = None

    @property
    def shares(self) -> Floats:
        """(3, n) each peak divided by its limit, or 0 where there is no limit."""
        return np.where(np.isinf(self.limits), 0.0, self.peaks) / self.limits

    @property
    def binding(self) -> Binding:
        """The limit that a faster run would break first: its `joint`, `limit`, `time` and the `share` that is used."""
        shares = self.shares
        speed_shares = shares ** (1.0 / np.array([[1.0], [2.0], [3.0]]))
        row, joint = divmod(int(speed_shares.argmax()), shares.shape[1])
        return Binding(joint, LIMIT_NAMES[row], float(self.peak_times[row, joint]), float(shares[row, joint]))
