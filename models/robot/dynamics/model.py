"""A robot's dynamics, and what they rest on."""

import math
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.chain import Chain, build_chain
from motiond.models.robot.coupling import entries
from motiond.models.robot.description import Description
from motiond.models.robot.dynamics.branches import Branches, build_branches, default_gravity
from motiond.models.robot.dynamics.newton_euler import COULOMB, ROTOR, VISCOUS, fill_torques
from motiond.models.robot.dynamics.placeholders import efforts_problem, inertials_problem
from motiond.models.robot.dynamics_settings import GRAVITY

Source = Literal["description", "estimated", "unknown"]

LOSS_SHARE = 0.1  # of top speed times top torque, lost in the windings at top torque

# What a drive is assumed to be sized for, where the description gives no top torque.
_SIZING_POSES = 64
_SIZING_LOAD = 0.2  # of the moving mass
_SIZING_OFFSET = 0.1  # of the arm's length, from the flange along each axis
_SIZING_RAMP = 0.5  # s to top speed


class KernelModel(NamedTuple):
    """The first three arguments of `fill_torques`. The arrays are shared; do not write to them."""

    branches: Branches
    drives: Floats
    gravity: Floats


class Dynamics:
    """Attributes:
    source: whether the inertials are the description's, estimated or unknown. Only the first may lift a limit.
    reason: that in words, with the cause.
    top_torques: (n,) the description's efforts [N m or N], or None if any is missing or they are placeholders.
    efforts_problem: why they are None.
    units: of each joint's torque.
    viscous, coulomb: (n,) friction.
    """

    def __init__(self, description: Description, chain: Chain) -> None:
        self._description, self._chain, self.settings = description, chain, description.dynamics
        self.source, self.reason = _source_of(description)
        self.efforts_problem = efforts_problem(description)
        efforts = [joint.effort for joint in description.independent_joints]
        self.top_torques: Floats | None = None if self.efforts_problem else np.array(efforts, np.float64)
        self.joint_names = [joint.name for joint in description.independent_joints]
        self.units = ["N" if joint.kind == "prismatic" else "N m" for joint in description.independent_joints]
        self.viscous: Floats = np.zeros(chain.dof) + (self.settings.viscous_friction or 0.0)
        self.coulomb: Floats = np.zeros(chain.dof) + (self.settings.coulomb_friction or 0.0)
        self.has_friction = bool(self.viscous.any() or self.coulomb.any())

    @property
    def known(self) -> bool:
        return self.source != "unknown"

    @property
    def estimates(self) -> list[str]:
        """A sentence for each estimate that a figure in joules rests on. Torques rest only on the inertials."""
        sentences = [self.reason] if self.source == "estimated" else []
        if self.known and self.efforts_problem and not self.settings.k:
            sentences.append(f"the motors' loss k is estimated, since {self.efforts_problem}")
        return sentences

    @cached_property
    def model(self) -> KernelModel:
        """For kernels. Unknown dynamics are refused here."""
        description, settings = self._description, self.settings
        if not self.known:
            raise MotionError(
                ErrorCode.UNSUPPORTED,
                f"{self.reason}; give its links real <inertial> elements, or have them estimated from its total mass: "
                "state `mass` under [dynamics] in the cell file, or call estimate_inertials(robot, mass)",
            )
        drives = np.zeros((3, self._chain.dof))
        drives[ROTOR] = settings.rotor_inertia or 0.0
        drives[VISCOUS], drives[COULOMB] = self.viscous, self.coulomb
        gravity = np.array(settings.gravity or default_gravity(description, self._chain), np.float64)
        return KernelModel(build_branches(description, self._chain), drives, gravity)

    @cached_property
    def frictionless(self) -> KernelModel:
        return self.model._replace(drives=self.model.drives * (np.arange(3) == ROTOR)[:, None])

    @cached_property
    def k(self) -> Floats:
        """(n,) the windings' loss [W] for each square of a joint's torque."""
        if self.settings.k:
            return np.array(self.settings.k, np.float64)
        speeds = np.array(self.settings.top_speeds or [entry.limits[0] for entry in entries(self._description)])
        torques = self._sized_torques(speeds) if self.top_torques is None else self.top_torques
        return np.asarray(LOSS_SHARE * speeds / torques)

    def _sized_torques(self, speeds: Floats) -> Floats:
        """What each joint needs to speed up a usual load in its worst pose, whatever the mounting and the tool."""
        description, dof, _ = self._description, self._chain.dof, self.model
        chain = build_chain(description)
        branches, drives = build_branches(description, chain), np.zeros((3, dof))
        length = max(chain.length, 0.1)
        mass, offset = _SIZING_LOAD * branches["moments"][:, 1:, 3, 3].sum(), _SIZING_OFFSET * length
        load = np.diag(mass * np.array([offset**2, offset**2, offset**2, 1.0]))
        load[2, 3] = load[3, 2] = mass * offset
        spans = np.where([joint.kind == "prismatic" for joint in description.independent_joints], 0.0, math.tau)
        poses = np.arange(_SIZING_POSES)[:, None] * np.sqrt(np.arange(dof) + math.pi) % 1 * spans  # evenly scattered
        rest, torques = np.zeros(poses.shape), np.empty(poses.shape)
        fill_torques(branches, drives, np.array([0.0, 0.0, -GRAVITY]), load, poses, rest, rest, torques)
        needed = np.abs(torques)
        for joint, gain in enumerate(np.diag(speeds / _SIZING_RAMP)):
            fill_torques(branches, drives, np.zeros(3), load, poses, rest, rest + gain, torques)
            needed[:, joint] += torques[:, joint]
        return np.asarray(needed.max(axis=0))


def _source_of(description: Description) -> tuple[Source, str]:
    if problem := inertials_problem(description):
        return "unknown", f"the dynamics of {description.name} are unknown, since {problem}"
    inertials = [link.inertial for link in description.links if link.inertial]
    if basis := next((inertial.estimate for inertial in inertials if inertial.estimate), None):
        mass = sum(inertial.mass for inertial in inertials if inertial.estimate)
        return "estimated", f"the inertials are estimated from {basis} and a total mass of {mass:.4g} kg"
    return "description", "the inertials are the description's"
