"""A cell file resolved into the robot, the driver's settings and the policy."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import asdict, replace

from motiond.daemon.cell.body import require_self_collision_check, with_shapes
from motiond.daemon.cell.cell_file import CellFile, LimitsTable, RobotTable, read_cell_file
from motiond.daemon.cell.dynamics import CellLoads, one_per_joint, with_dynamics
from motiond.daemon.cell.frames import Frames, load_frames
from motiond.daemon.cell.work_tables import look_up
from motiond.drivers.interface import DriverSettings
from motiond.drivers.registry import driver_settings
from motiond.models.arrays import Floats
from motiond.models.dh_table import describe_dh
from motiond.models.errors import ErrorCode, MotionError, prefixed
from motiond.models.robot.loading import BUILT_IN, model_path
from motiond.models.robot.model import Robot
from motiond.models.robot.places import link_bodies
from motiond.models.robot.urdf import UrdfFile
from motiond.models.robot.urdf_document import Arguments
from motiond.models.shapes import Held, tool_capsules
from motiond.models.units import joints_from_user, pose_from_user
from motiond.planners.ik.rl_de.policy import read_policy
from motiond.planners.sequence.moves import Tool
from motiond.planners.verifier.collision import CollisionChecker


@dataclass(frozen=True)
class Cell:
    """All that planning depends on, besides the job and where it starts."""

    file: CellFile
    robot: Robot  # with the cell's limits in place of the model's
    driver: DriverSettings
    policy: bytes | None = None  # a user's own ONNX file
    path: Path | None = None  # of the cell file; a run log's cell has none, and its jobs need no programs
    unchecked: tuple[str, ...] = ()  # a sentence for each part of the robot that has no collision check
    controllers_base: str | None = None  # the maker's frame for poses, if the default base is not the same
    _tools: dict[str | None, Tool] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def frames(self) -> Frames:
        return load_frames(self.file, self.path)

    @cached_property
    def collisions(self) -> CollisionChecker:
        """What plans are checked by. They may pass the zones that an input lifts, where the streamer holds them."""
        file = self.file
        tools = {name: tool_capsules(tool.capsules, tool.pose[:3]) for name, tool in file.tools.items()}
        checker = CollisionChecker(
            self.robot,
            file.zones,
            file.collision,
            tools=tools,
            frames=self.frames.poses,
            parts={name: part.capsules for name, part in file.parts.items()},
            tool_poses={name: pose_from_user(tool.pose) for name, tool in file.tools.items()},
        )
        return checker.lifting({name for name, zone in file.zones.items() if zone.unless or zone.output})

    @cached_property
    def loads(self) -> CellLoads:
        return CellLoads(self.robot, self.file)

    def tool(self, name: str | None) -> Tool:
        """None is the robot's own tip."""
        if name not in self._tools:
            pose = np.eye(4) if name is None else pose_from_user(self.file.tools[name].pose)
            self._tools[name] = Tool(name, pose, self.robot if name is None else self.robot.with_tool(pose))
        return self._tools[name]

    def tip(self, tool: str | None) -> Robot:
        """The robot whose tip is that tool's centre point."""
        return self.tool(tool).tip


def load_cell(path: Path, validate: bool = True) -> Cell:
    """Without `validate`, the driver's settings may be incomplete, as they are before `motiond check` fits them."""
    return cell_from(read_cell_file(path), path, validate)


def cell_from(file: CellFile, path: Path, validate: bool = True) -> Cell:
    model, controllers_base = _load_robot(file, path)
    robot = _with_limits(model, file.limits, str(path))
    driver = driver_settings(file.driver, str(path), robot)
    if driver.kind != "sim" and None in (file.limits.acceleration, file.limits.jerk):
        raise MotionError(
            ErrorCode.INVALID_CELL,
            f"{path}: limits: a real controller needs acceleration and jerk stated, since no robot model gives them; "
            "a gentle start is [limits] acceleration = 100, jerk = 500",
        )
    for key in ("settle_tolerance", "following_error"):
        per_joint(robot, getattr(driver, key), f"{path}: driver.{key}")
    if file.limits.torque and driver.capabilities().owns_clock:
        raise MotionError(
            ErrorCode.INVALID_CELL,
            f"{path}: limits.torque cannot be kept with the {driver.kind} driver, whose controller speeds up and "
            "brakes by ramps of its own; remove it. Jobs still report their planned torques and joules",
        )
    if validate:
        driver.validate(robot)
    with prefixed(str(path)):
        robot, unchecked = with_shapes(robot, file, simulated=driver.kind == "sim" or not validate)
        robot = with_dynamics(robot, model.limits[0], file)
    if validate and driver.kind != "sim":
        require_self_collision_check(robot, file, path)
    policy = read_policy(path.parent / file.planning.policy) if file.planning.policy else None
    cell = Cell(file, robot, driver, policy, path, unchecked, controllers_base)
    check_cell(cell)
    return cell


def check_cell(cell: Cell) -> None:
    """All that stands around the robot, so that a bad point, zone or part stops a start-up or a reload."""
    _check_frames_and_points(cell)
    _ = cell.collisions
    with prefixed(str(cell.path)):
        _ = cell.loads
        for name in cell.file.parts:
            if name in link_bodies(cell.robot.description):
                raise MotionError(ErrorCode.INVALID_CELL, f"{name!r} names both a part and a link; rename the part")
            cell.collisions.carrying(frozenset([Held(name)]))


def simulated_cell(
    model: str,
    base: str | None = None,
    tip: str | None = None,
    arguments: Arguments | None = None,
    *,
    shapes: bool = True,
) -> Cell:
    """The cell of an offline command that was given only a robot. Without `shapes`, no mesh is looked for."""
    file = CellFile(RobotTable(model, base, tip), {"kind": "sim"})
    urdf = UrdfFile(model_path(model), arguments)
    robot = Robot(urdf.describe(base, tip))
    controllers_base = None if base else _controllers_base(urdf, robot)
    robot, unchecked = with_shapes(robot, file, simulated=True) if shapes else (robot, ())
    return Cell(file, robot, driver_settings(file.driver, model), None, None, unchecked, controllers_base)


def per_joint(robot: Robot, values: float | list[float], name: str) -> Floats:
    """One value or one a joint, in degrees or mm, as (n,) in rad or m."""
    return joints_from_user(robot, one_per_joint(robot, values, name))


def _check_frames_and_points(cell: Cell) -> None:
    file, robot, _ = cell.file, cell.robot, cell.frames
    for name, grid in file.grids.items():
        with prefixed(f"{cell.path}: grids.{name}"):
            if grid.frame is not None:
                look_up("frame", grid.frame, file.frames)
    for name, point in file.points.items():
        with prefixed(f"{cell.path}: points.{name}"):
            if point.tool is not None:
                look_up("tool", point.tool, file.tools)
            if point.frame is not None:
                look_up("frame", point.frame, file.frames)
            if point.joints is not None and len(point.joints) != robot.dof:
                problem = f"it has {len(point.joints)} joints; {robot.name} has {robot.dof}"
                raise MotionError(ErrorCode.INVALID_CELL, problem)


def _load_robot(file: CellFile, path: Path) -> tuple[Robot, str | None]:
    """With the cell's `controllers_base`."""
    table, urdf = file.robot, None
    if table.dh:
        description = describe_dh(table.dh, path.stem)
    else:
        model, srdf = str(table.model), path.parent / table.srdf if table.srdf else None
        urdf = UrdfFile(model_path(model if model.lower() in BUILT_IN else str(path.parent / model)))
        description = urdf.describe(
            table.base, table.tip, srdf, need_ranges=not (file.limits.lower and file.limits.upper)
        )
    if file.base and not description.tracks:
        raise MotionError(
            ErrorCode.INVALID_CELL, f"{path}: [base] describes tracks, but {description.name} has no mobile base"
        )
    robot = Robot(replace(description, tracks=file.base or description.tracks))
    return robot, _controllers_base(urdf, robot) if urdf and not table.base else None


def _controllers_base(urdf: UrdfFile, robot: Robot) -> str | None:
    base, tip = urdf.makers_ends(tip=robot.description.tip)
    if base == robot.description.base:
        return None
    return None if np.allclose(Robot(urdf.describe(base, tip)).chain.frames[0], robot.chain.frames[0]) else base


def _with_limits(robot: Robot, table: LimitsTable, source: str) -> Robot:
    given = {
        key: per_joint(robot, values, f"{source}: limits.{key}")
        for key, values in asdict(table).items()
        if values is not None and key != "torque"
    }
    changes = {
        name: {key: float(values[joint]) for key, values in given.items()}
        for joint, name in enumerate(robot.joint_names)
    }
    return Robot(robot.description.with_joints(changes))
