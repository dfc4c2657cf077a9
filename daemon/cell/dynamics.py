"""A cell's robot with its dynamics: the [dynamics] table, torque limits, and the masses of tools and parts."""

from collections.abc import Collection

import numpy as np
from msgspec.structs import replace

from motiond.daemon.cell.cell_file import CellFile
from motiond.daemon.cell.work_tables import PartTable, ToolTable
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError, prefixed
from motiond.models.geometry.body import capsule_pieces
from motiond.models.geometry.inertia_estimate import estimate_inertials, solid_moments
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.robot.dynamics.payload import Payload
from motiond.models.robot.dynamics_settings import GRAVITY, DynamicsSettings
from motiond.models.robot.model import Robot
from motiond.models.shapes import Carried, in_order
from motiond.models.units import MM_PER_M, joint_scale, pose_from_user

_MAX_KEPT = 1024  # combinations of tools and parts


def with_dynamics(robot: Robot, top_speeds: Floats, file: CellFile) -> Robot:
    """`top_speeds` are the model's own, since a cell's velocity limits do not change its motors."""
    table = file.dynamics
    if table.mass is not None:
        with prefixed("dynamics.mass"):
            robot = estimate_inertials(robot, table.mass, file.collision)

    def per_joint(key: str, scale: Floats | float = 1.0) -> tuple[float, ...] | None:
        values = getattr(table, key)
        return None if values is None else tuple((one_per_joint(robot, values, f"dynamics.{key}") * scale).tolist())

    down = table.gravity and tuple((GRAVITY * np.array(table.gravity) / np.linalg.norm(table.gravity)).tolist())
    settings = DynamicsSettings(
        down,
        per_joint("coulomb_friction"),
        per_joint("viscous_friction", joint_scale(robot)),
        per_joint("rotor_inertia"),
        per_joint("k"),
        table.regeneration / 100,
        None if np.array_equal(top_speeds, robot.limits[0]) else tuple(top_speeds.tolist()),
    )
    return robot if settings == robot.description.dynamics else Robot(replace(robot.description, dynamics=settings))


def one_per_joint(robot: Robot, values: float | list[float], name: str) -> Floats:
    """One value or one a joint, as (n,)."""
    if isinstance(values, list) and len(values) != robot.dof:
        raise MotionError(
            ErrorCode.INVALID_CELL,
            f"{name} has {len(values)} values; give {robot.dof}, for {', '.join(robot.joint_names)}",
        )
    return np.zeros(robot.dof) + values


class CellLoads:
    """The robot with each set of tools and parts.

    Attributes:
        torque_limits: (n,) or None.
    """

    def __init__(self, robot: Robot, file: CellFile) -> None:
        self._dynamics, self._file, self._kept = robot.dynamics, file, dict[object, LoadedRobot]()
        with prefixed("limits.torque"):
            self.torque_limits = _torque_limits(robot, file)
        self._tools = {name: _tool_payload(tool) for name, tool in file.tools.items() if tool.mass}
        self._parts = {name: _part_payload(part) for name, part in file.parts.items() if part.mass}

    def loaded(self, tools: frozenset[str], carried: Carried) -> LoadedRobot | None:
        """For a job that names these `tools`; None if the dynamics are unknown. Equal loads are one object."""
        if not self._dynamics.known:
            return None
        changes_tools = self._file.collision.tool_changer
        mounted = tuple(name for name in self._tools if name in tools or not changes_tools)
        held = tuple(each for each in in_order(carried) if each.part in self._parts)
        if (key := (mounted, held)) not in self._kept:
            if len(self._kept) >= _MAX_KEPT:
                self._kept.clear()
            payloads = [self._tools[name] for name in mounted]
            if self._tools and not mounted:
                payloads.append(_any_one_of(self._tools.values()))
            payloads += [self._parts[each.part].moved(self._tool_pose(each.tool)) for each in held]
            payload = sum(payloads[1:], payloads[0]) if payloads else None
            self._kept[key] = LoadedRobot(self._dynamics, payload, self.torque_limits)
        return self._kept[key]

    def _tool_pose(self, tool: str | None) -> Floats:
        return np.eye(4) if tool is None else pose_from_user(self._file.tools[tool].pose)


def _torque_limits(robot: Robot, file: CellFile) -> Floats | None:
    stated, dynamics = file.limits.torque, robot.dynamics
    if stated is None:
        return None
    if not dynamics.known:
        problem = f"{dynamics.reason}; state the robot's total mass under [dynamics], or bring real inertials"
        raise MotionError(ErrorCode.INVALID_CELL, problem)
    for kind, tables in (("tools", file.tools), ("parts", file.parts)):
        for name in (name for name, table in tables.items() if table.mass is None):
            problem = f"{kind}.{name} states no mass, which the torques depend on; give it in kg, or 0 if it has none"
            raise MotionError(ErrorCode.INVALID_CELL, problem)
    if stated != "model":
        return one_per_joint(robot, stated, "it")
    if dynamics.top_torques is None:
        problem = f"{robot.name} states no top torques, since {dynamics.efforts_problem}; list them, in N m"
        raise MotionError(ErrorCode.INVALID_CELL, problem)
    return dynamics.top_torques


def _any_one_of(tools: Collection[Payload]) -> Payload:
    """For a tool changer with an unknown tool: the one that reaches farthest, made as heavy as the heaviest."""
    farthest = max(tools, key=lambda tool: float(np.linalg.norm(tool.center)))
    return Payload.of_moments(farthest.moments * (max(tool.mass for tool in tools) / farthest.mass))


def _tool_payload(tool: ToolTable) -> Payload:
    return _spread(tool, tuple(np.divide(tool.pose[:3], 2)))


def _part_payload(part: PartTable) -> Payload:
    return _spread(part, tuple(np.mean([(each.start, each.end) for each in part.capsules], axis=(0, 1))))


def _spread(table: ToolTable | PartTable, middle: tuple[float, ...]) -> Payload:
    """The mass fills the capsules evenly, and is then shifted to any stated centre. Without a volume it is a point."""
    mass, solid = table.mass or 0.0, Payload.of_moments(solid_moments(capsule_pieces(table.capsules or ())))
    if not solid.mass:
        return Payload(mass, np.divide(table.center or middle, MM_PER_M))
    center = np.divide(table.center, MM_PER_M) if table.center else solid.center
    return Payload(mass, center, solid.inertia * (mass / solid.mass))
