"""A serial robot: its joints, limits, kinematics and dynamics."""

import copy

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from motiond.models.arguments import check_type, checked_number, wrong_argument
from motiond.models.arrays import Floats, as_finite, as_floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.limits import Limits
from motiond.models.robot.chain import build_chain
from motiond.models.robot.coupling import entries
from motiond.models.robot.description import Description
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.robot.dynamics.model import Dynamics
from motiond.models.robot.dynamics.newton_euler import fill_torques
from motiond.models.robot.dynamics.payload import Payload, moments_of
from motiond.models.robot.kinematics import fill_jacobians, fill_poses
from motiond.models.robot.poses import as_pose
from motiond.models.trajectory import Trajectory

_MAX_GRAVITY = 100.0  # m/s²; more is surely mm/s²
_MAX_COEFFICIENT = 1e12


class Robot:
    """A chain of revolute and prismatic joints, in rad and m. `load_robot` makes one.

    A joint vector `q` has n entries. A mimic joint has no entry, since it follows another joint.

    Attributes:
        joint_names, dof: the names of the n joints, and their number.
        lower, upper: (n,) the joints' ranges, which are infinite for a continuous joint.
        limits: (3, n) the limits of velocity, acceleration and jerk. They and the ranges allow for mimic joints.
        home: (n,) zero, or the middle of a range that excludes zero.
        prismatic: (n,) True for a linear joint.
        periodic: (n,) True where a whole turn of the joint leaves every link where it was.
        coupled: whether the chain has a mimic joint.
        tracks: the `Tracks` of a tracked base, or None for a robot that is fixed in place.
        description: a plain record, from which `Robot(description)` rebuilds this robot exactly.
    """

    def __init__(self, description: Description) -> None:
        check_type("description", description, Description, "a Description, or call load_robot for a name or a file")
        joints = description.independent_joints
        self.description = description
        self.name = description.name
        self.joint_names = [joint.name for joint in joints]
        self.dof = len(joints)
        self.prismatic = np.array([joint.kind == "prismatic" for joint in joints])
        lower, upper, limits, periodic, _ = zip(*entries(description), strict=True)
        self.lower, self.upper = np.array(lower, np.float64), np.array(upper, np.float64)
        self.limits = np.array(limits, np.float64).T.copy()
        self.periodic = np.array(periodic)
        self.coupled = any(joint.mimic for joint in description.moving_joints)
        self.home = np.array(
            [0.0 if low <= 0 <= high else (low + high) / 2 for low, high in zip(self.lower, self.upper, strict=True)]
        )
        self.tracks = description.tracks
        self._chain_to_flange = build_chain(description)
        self._mount_tool()

    def _mount_tool(self) -> None:
        self.chain = self._chain_to_flange  # what kernels read; with a tool, it ends at the tool's centre point
        if self.description.tool is not None:
            self.chain = self.chain.with_tip_offset(np.array([*self.description.tool, (0.0, 0.0, 0.0, 1.0)]))
        self.chain_record = self.chain.as_record()
        self._dynamics: Dynamics | None = None

    @property
    def dynamics(self) -> Dynamics:
        """What torques and joules rest on, and what planners need to compute them."""
        if self._dynamics is None:
            self._dynamics = Dynamics(self.description, self.chain)
        return self._dynamics

    def with_tool(self, tool_in_flange: ArrayLike) -> "Robot":
        """Return a copy of this robot whose tip is a tool's centre point. The tool replaces any earlier one.

        Args:
            tool_in_flange: (4, 4) the pose [m] of the centre point, in the frame of the description's tip link.
        """
        offset = as_pose(tool_in_flange, "tool_in_flange")
        robot = copy.copy(self)
        robot.description = replace(self.description, tool=tuple(map(tuple, offset[:3].tolist())))
        robot._mount_tool()
        return robot

    def with_dynamics(
        self,
        *,
        gravity: ArrayLike | None = None,
        coulomb_friction: ArrayLike | None = None,
        viscous_friction: ArrayLike | None = None,
        rotor_inertia: ArrayLike | None = None,
        k: ArrayLike | None = None,
        regeneration: float | None = None,
    ) -> "Robot":
        """Return a copy of this robot with the given settings changed. One number may stand for all joints.

        Args:
            gravity: (3,) the acceleration of gravity [m/s²] in the base frame.
            coulomb_friction, viscous_friction: each joint's friction, in N m and in N m s/rad.
            rotor_inertia: each motor's inertia [kg m²] times the square of its gear ratio.
            k: the loss in each motor's windings [W/(N m)²].
            regeneration: the share of the braking work that is won back, from 0 to 1.
        """
        given = dict(coulomb_friction=coulomb_friction, viscous_friction=viscous_friction, rotor_inertia=rotor_inertia)
        changes: dict[str, object] = {
            name: self._per_joint(name, values) for name, values in (given | {"k": k}).items() if values is not None
        }
        if gravity is not None:
            vector = as_finite(gravity, "gravity")
            if vector.shape != (3,) or np.abs(vector).max() > _MAX_GRAVITY:
                raise wrong_argument("gravity", gravity, "give x, y and z in m/s², as in (0, 0, -9.81)")
            changes["gravity"] = tuple(vector.tolist())
        if regeneration is not None:
            changes["regeneration"] = checked_number("regeneration", regeneration, 0, 1)
        return Robot(replace(self.description, dynamics=replace(self.description.dynamics, **changes)))

    def _per_joint(self, name: str, values: ArrayLike) -> tuple[float, ...]:
        numbers = as_finite(values, name)
        if numbers.shape not in ((), (self.dof,)) or not 0 <= numbers.min() <= numbers.max() <= _MAX_COEFFICIENT:
            raise wrong_argument(name, values, f"give 1 or {self.dof} numbers from 0 to {_MAX_COEFFICIENT:g}")
        return tuple(np.broadcast_to(numbers, self.dof).tolist())

    def fk(self, q: ArrayLike) -> Floats:
        """Return the tip's pose in the base frame: (4, 4) for joints (n,), or (m, 4, 4) for (m, n)."""
        return self._last_bodies(q, 1, (4, 4))

    def frame_poses(self, q: ArrayLike) -> Floats:
        """Return the poses (k + 1, 4, 4), or (m, k + 1, 4, 4), of the k moving joints and the tip, in the base frame.

        A joint's frame has the joint's axis as its z axis, and does not move with that joint itself.
        """
        count = self.chain.joint_count + 1
        return self._last_bodies(q, count, (count, 4, 4))

    def jacobian(self, q: ArrayLike) -> Floats:
        """Return the tip's geometric Jacobian in the base frame: (6, n) for joints (n,), or (m, 6, n) for (m, n).

        Its first three rows give the tip's linear velocity [m/s], and the last three its angular velocity [rad/s].
        """
        joints = as_finite(self._joints(q), "joints")
        jacobians = np.empty((*joints.shape[:-1], 6, self.dof))
        fill_jacobians(self.chain_record, joints.reshape(-1, self.dof), jacobians.reshape(-1, 6, self.dof))
        return jacobians

    def torques(self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, payload: Payload | None = None) -> Floats:
        """Return the torques that the drives must give [N m, or N for a linear joint]: (n,), or (m, n) for m states.

        Args:
            q, qd, qdd: positions, velocities and accelerations. `qd` and `qdd` may be one number, such as 0.
            payload: the `Payload` that the tip carries.
        """
        joints, model = self._joints(q), self.dynamics.model
        states = joints, _shaped_like(joints, qd, "qd"), _shaped_like(joints, qdd, "qdd")
        torques = np.empty(joints.shape)
        positions, speeds, gains, out = (array.reshape(-1, self.dof) for array in (*states, torques))
        if not fill_torques(*model, moments_of(payload), positions, speeds, gains, out):
            for name, values in zip(("q", "qd", "qdd"), states, strict=True):
                as_finite(values, name)
            raise MotionError(ErrorCode.NOT_FINITE, "the torques overflow; give q, qd and qdd in rad or m, and seconds")
        return torques

    def energy(self, move: Trajectory, payload: Payload | None = None) -> float:
        """Return the joules of a move: the integral of `max(0, torque * speed) + k * torque²` over all joints."""
        check_type("move", move, Trajectory, "a Trajectory, such as plan_move returns")
        if len(move.end) != self.dof:
            problem = f"the move has {len(move.end)} joints; plan it for {self.name}, which has {self.dof}"
            raise MotionError(ErrorCode.INVALID_REQUEST, problem)
        return LoadedRobot(self.dynamics, payload).demand(move).joules

    def loaded(self, payload: Payload | None, limits: Limits | None = None) -> LoadedRobot:
        """For a public function's `payload` and `limits` arguments."""
        loaded = LoadedRobot(self.dynamics, payload, limits.torques(self.dof) if limits else None)
        if limits and limits.lifts_acceleration and self.dynamics.source != "description":
            problem = f"{self.dynamics.reason}, and an estimate lifts no limit; give a finite acceleration"
            raise MotionError(ErrorCode.NOT_FINITE, problem)
        return loaded

    def _last_bodies(self, q: ArrayLike, count: int, shape: tuple[int, ...]) -> Floats:
        joints = self._joints(q)
        poses = np.empty(joints.shape[:-1] + shape)
        if not fill_poses(self.chain_record, joints.reshape(-1, self.dof), poses.reshape(-1, count, 4, 4)):
            as_finite(joints, "joints")
        return poses

    def _joints(self, q: ArrayLike) -> Floats:
        joints = as_floats(q, "joints")
        if joints.shape[-1:] != (self.dof,):
            raise MotionError(
                ErrorCode.INVALID_REQUEST,
                f"got joints of shape {joints.shape}; {self.name} has {self.dof} joints, "
                f"so pass ({self.dof},) or (m, {self.dof})",
            )
        return joints

    def __repr__(self) -> str:
        tip = f"{'a tool on ' if self.description.tool else ''}{self.description.tip!r}"
        return f"Robot({self.name!r}, {self.dof} joints from {self.description.base!r} to {tip})"


def check_robot(robot: Robot) -> None:
    check_type("robot", robot, Robot, "what load_robot returns")


def _shaped_like(joints: Floats, values: ArrayLike, name: str) -> Floats:
    array = as_floats(values, name)
    if array.shape not in (joints.shape, joints.shape[-1:], ()):
        problem = f"got {name} of shape {array.shape}; pass {joints.shape}, as for q, or one number"
        raise MotionError(ErrorCode.INVALID_REQUEST, problem)
    return array if array.shape == joints.shape else np.broadcast_to(array, joints.shape).copy()
