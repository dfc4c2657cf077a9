"""A robot with its payload and torque limits, which is what planners and the verifier take."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats, as_floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.limits import Limits
from motiond.models.robot.dynamics.energy import quadrature, watts
from motiond.models.robot.dynamics.model import Dynamics
from motiond.models.robot.dynamics.newton_euler import STANDSTILL, fill_torques
from motiond.models.robot.dynamics.payload import Payload, moments_of
from motiond.models.trajectory import Trajectory


class Demand(NamedTuple):
    """What a motion asks of the drives."""

    joules: float
    peak_torques: Floats  # (n,) magnitudes; sampled, so they prove no limit


class LoadedRobot:
    """States are (m, n) and C-ordered. Unknown dynamics are refused here.

    Friction counts against a torque limit in either direction, so that no stop depends on its help.

    Attributes:
        torque_limits: (n,) [N m or N], infinite for a joint that has none; or None.
    """

    def __init__(self, dynamics: Dynamics, payload: Payload | None = None, torque_limits: Floats | None = None) -> None:
        self.dynamics, self.payload, self.torque_limits = dynamics, payload, torque_limits
        self.model, self.moments = dynamics.frictionless, moments_of(payload)

    @property
    def limits(self) -> Limits | None:
        """The torque limits, for a public function's `limits` argument."""
        return None if self.torque_limits is None else Limits(torque=self.torque_limits)

    def torques(self, q: Floats, qd: Floats, qdd: Floats) -> Floats:
        """Without friction."""
        torques = np.empty(q.shape)
        fill_torques(*self.model, self.moments, as_floats(q, "q"), as_floats(qd, "qd"), as_floats(qdd, "qdd"), torques)
        return torques

    def holding_torques(self, q: Floats) -> Floats:
        rest = np.zeros(q.shape)
        return self.torques(q, rest, rest)

    def with_friction(self, torques: Floats, qd: Floats) -> Floats:
        dynamics = self.dynamics
        if not dynamics.has_friction:
            return torques
        friction: Floats = dynamics.viscous * qd + dynamics.coulomb * np.sign(qd) * (np.abs(qd) > STANDSTILL)
        return torques + friction

    def watts(self, torques: Floats, qd: Floats) -> Floats:
        """(...,) from (..., n) `torques`, to which friction is added, and speeds."""
        return watts(self.with_friction(torques, qd), qd, self.dynamics.k, self.dynamics.settings.regeneration)

    def demand(self, motion: Trajectory) -> Demand:
        joules, peaks = 0.0, np.abs(self.holding_torques(np.array([motion.start, motion.end]))).max(axis=0)
        for times, weights in quadrature(motion):
            q, qd, qdd, _ = motion.sample(times)
            torques = self.torques(q, qd, qdd)
            joules += float(weights @ self.watts(torques, qd))
            peaks = np.maximum(peaks, np.abs(self.with_friction(torques, qd)).max(axis=0))
        return Demand(joules, peaks)

    def joules_in(self, motion: Trajectory, durations: Floats) -> Floats:
        """(k,) of the same motion, evenly slowed or sped up to each of (k,) `durations` [s]."""
        joules, rates = np.zeros(len(durations)), motion.duration / durations[:, None, None]
        for times, weights in quadrature(motion):
            q, qd, qdd, _ = motion.sample(times)
            holding = self.holding_torques(q)
            joules += self.watts(holding + (self.torques(q, qd, qdd) - holding) * rates**2, qd * rates) @ weights
        return joules / rates.ravel()

    def overload(self, joint: int, torque: float, where: str) -> MotionError:
        """The refusal of a place at which a joint needs `torque` only to hold the arm."""
        assert self.torque_limits is not None
        name, unit = self.dynamics.joint_names[joint], self.dynamics.units[joint]
        load = f" and its load of {self.payload.mass:.4g} kg" if self.payload and self.payload.mass else ""
        estimate = "; that rests on estimated inertials" if self.dynamics.source == "estimated" else ""
        problem = (
            f"joint {name} needs {torque:.4g} {unit} only to hold the arm{load} {where}, "
            f"and its torque limit is {self.torque_limits[joint]:.4g} {unit}{estimate}"
        )
        return MotionError(ErrorCode.OVERLOAD, problem, joint=name)


class Loads(NamedTuple):
    """The loads along a motion or a path. They differ only in their payloads.

    Attributes:
        changes: (k,) rising times or stations, at each of which the next of the k + 1 `robots` takes over.
    """

    changes: Floats
    robots: tuple[LoadedRobot, ...]

    @classmethod
    def constant(cls, robot: LoadedRobot) -> "Loads":
        return cls(np.zeros(0), (robot,))

    @classmethod
    def ending_at(cls, ends: Iterable[tuple[float, LoadedRobot | None]]) -> "Loads | None":
        """From each robot and where it ends, in order. None if the dynamics are unknown."""
        changes, robots = list[float](), list[LoadedRobot]()
        for end, robot in ends:
            if robot is None:
                return None
            if robots and robot is robots[-1]:
                changes[-1] = end
            else:
                changes.append(end)
                robots.append(robot)
        return cls(np.array(changes[:-1]), tuple(robots)) if robots else None

    @property
    def torque_limits(self) -> Floats | None:
        return self.robots[0].torque_limits

    def scaled(self, factor: float) -> "Loads":
        return self._replace(changes=self.changes * factor)

    def parts(
        self, motion: Trajectory, begin: float = 0.0, until: float = math.inf
    ) -> Iterator[tuple[float, Trajectory, LoadedRobot]]:
        """When each load's part of the motion between two times begins, that part, and the load."""
        borders = [0.0, *self.changes.tolist(), math.inf]
        for first, last, robot in zip(borders, borders[1:], self.robots, strict=False):
            first, last = max(first, begin), min(last, until)
            if first <= last:
                yield first, motion if first == 0 and last >= motion.duration else motion.between(first, last), robot

    def demand(self, motion: Trajectory, begin: float = 0.0, until: float = math.inf) -> Demand:
        joules, peaks = zip(*(robot.demand(part) for _, part, robot in self.parts(motion, begin, until)), strict=True)
        return Demand(sum(joules), np.max(peaks, axis=0))
