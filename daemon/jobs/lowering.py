"""Lowering: a resolved job, in mm, degrees and names, as the typed moves in SI that the planners take."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from motiond.daemon.cell.loading import Cell
from motiond.daemon.cell.work_tables import JogTable, look_up
from motiond.daemon.jobs.carrying import Load, loads_of
from motiond.daemon.jobs.gates.effects import stops_for_outputs
from motiond.daemon.jobs.job import Job, Move, Outputs
from motiond.daemon.jobs.process_paths import process_of, require_process_switched, row_tolerance
from motiond.daemon.jobs.unit_hints import hinted
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError, in_move, prefixed
from motiond.models.robot.freedom import freedom_of
from motiond.models.robot.model import Robot
from motiond.models.robot.tracks import BASE_JOINTS, YAW
from motiond.models.shapes import NOTHING, Carried
from motiond.models.units import DEGREES_PER_RAD, MM_PER_M, POSE_NAMES, joints_from_user, pose_from_user, pose_to_user
from motiond.planners.sequence.context import JointTiming
from motiond.planners.sequence.moves import (
    AnyMove,
    Arc,
    BaseTarget,
    CartesianJog,
    Dwell,
    FreeMove,
    JointJog,
    JointMove,
    JointTarget,
    Line,
    Output,
    Polyline,
    PoseTarget,
    Spline,
    StepSize,
    Switch,
    Target,
)
from motiond.planners.sequence.sequencer import LoweredJob
from motiond.planners.sequence.slowing.interface import Tolerance
from motiond.planners.sequence.targets import ANGLE_TOLERANCE, within_ranges

_SAMPLE_SPACING = 0.05  # m between the poses that stand for a process path's strokes


def lower(job: Job, cell: Cell, carried: Carried = NOTHING) -> LoweredJob:
    """Refuses what can be told from the job and the cell alone, such as a jog that is too large."""
    moves, stopping, tools = [], stops_for_outputs(job.moves), mounted_tools(job, carried)
    for number, (move, load) in enumerate(zip(job.moves, loads_of(job.moves, carried), strict=True), 1):
        with in_move(number):
            ordered = replace(move, blend=0.0) if number in stopping else move
            lowered = _lower_move(ordered, number, tools, load, cell)
            moves.append(_as_process_path(lowered, move, job, cell) if move.is_process_path else lowered)
    require_process_switched(job.moves)
    defaults = cell.file.planning
    return LoweredJob(
        moves,
        joint_timing(job, cell),
        Tolerance(job.path_tolerance and job.path_tolerance / MM_PER_M, defaults.path_tolerance / MM_PER_M),
        cell.collisions.mounted(tools),
    )


def mounted_tools(job: Job, carried: Carried) -> frozenset[str]:
    """What a tool changer has on throughout the job; nothing if the job does not tell."""
    named = frozenset(move.tool for move in job.moves if move.tool)
    return named and named | {held.tool for held in carried if held.tool}


def joint_timing(job: Job, cell: Cell) -> JointTiming:
    defaults = cell.file.planning
    seed = defaults.seed if job.seed is None else job.seed
    return JointTiming(
        job.joint_method, job.prefer or defaults.prefer, seed, job.duration, job.effort or defaults.effort
    )


def lower_joints(robot: Robot, values: list[float], place: str) -> Floats:
    """Joints that were typed outside a job, in rad and m. A refusal names their `place`, and hints at wrong units."""
    with prefixed(place):
        try:
            return within_ranges(robot, _joints(robot, [values])[0], robot.home)
        except MotionError as error:
            raise hinted(error, Move(joints=values)) from None


def jog_speeds(cell: Cell) -> Floats:
    """(n,) in rad/s or m/s."""
    robot, bounds = cell.robot, cell.file.jog
    return joints_from_user(robot, np.where(robot.prismatic, bounds.speed, bounds.turn_speed))


def _lower_move(move: Move, number: int, tools: frozenset[str], load: Load, cell: Cell) -> AnyMove:
    robot = cell.robot
    if (move.drive or move.base == "parked") and not robot.tracks:
        key, remedy = ("drive", "give joints or a pose") if move.drive else ("base", "leave it out")
        problem = f"{key} goes with a robot on tracks, and {robot.name} has none; {remedy}"
        raise MotionError(ErrorCode.INVALID_REQUEST, problem)
    common: dict[str, Any] = {
        "number": number,
        "tool": cell.tool(move.tool),
        "blend_radius": move.blend / MM_PER_M,
        "dwell": move.dwell,
        "outputs": _outputs(move.outputs, cell),
        "switches": tuple(Switch(switch.at / MM_PER_M, _outputs(switch.outputs, cell)) for switch in move.switch),
        "parked": move.base == "parked",
        "waits": bool(move.wait),
        "loaded": cell.loads.loaded(tools, load.carried),
        "loaded_after": cell.loads.loaded(tools, load.carried_after),
        **load._asdict(),
    }
    if move.locked:
        common |= _locks(move.locked, robot)
    if move.jog is not None:
        bounds = cell.file.jog
        common["joint_speeds"] = jog_speeds(cell)
        if move.along == "joints":
            return _joint_jog(move.jog, move, robot, bounds, common)
        return _cartesian_jog(move.jog, move, bounds, common)
    if not move.has_target:
        return Dwell(**common)
    if move.follows_tool_path:
        return _cartesian_move(move, robot, common)
    if move.path == "free":
        return FreeMove(_target(move, robot), **common)
    via = tuple(_joints(robot, move.via)) if move.via else ()
    return JointMove(_target(move, robot), via, **common)


def _locks(names: list[str], robot: Robot) -> dict[str, Any]:
    """A move's `locked`, and `parked` if they include a tracked base."""
    for name in names:
        look_up("joint", name, dict.fromkeys(robot.joint_names))
    keys: dict[str, Any] = {"locked": tuple(name for name in robot.joint_names if name in names)}
    if robot.tracks and (of_base := set(names) & set(BASE_JOINTS)):
        if len(of_base) < len(BASE_JOINTS):
            problem = f'tracks move {", ".join(BASE_JOINTS)} together; lock all three, or give base = "parked"'
            raise MotionError(ErrorCode.UNSUPPORTED, problem)
        keys["parked"] = True
    return keys


def _cartesian_move(move: Move, robot: Robot, common: dict[str, Any]) -> Line | Arc | Polyline | Spline:
    if move.free_spin or move.lift_off:
        lacks_axes = freedom_of(robot, common.get("locked", ())).rounds
        if move.lift_off and lacks_axes:
            problem = "lift_off takes a robot with all six axes; leave it out, and split the path with joint moves"
            raise MotionError(ErrorCode.UNSUPPORTED, problem)
        common = common | {"lift_off": (move.lift_off or 0.0) / MM_PER_M}
        common |= {"kind": "axis", "spins": not lacks_axes} if move.free_spin else {}
    speed = (move.speed or math.inf) / MM_PER_M
    common = common | {"target": _target(move, robot), "speed": speed, "constant_speed": move.constant_speed}
    through = [place for place in move.through if not isinstance(place, str)]
    assert len(through) == len(move.through)  # the job is resolved
    if move.path == "arc":
        return Arc(_pose_target(through[0], move, robot), **common)
    if move.path == "line":
        return Polyline(pose_from_user(through), **common) if through else Line(**common)
    return Spline(_pose_target(through[0], move, robot), pose_from_user(through), **common)


def _as_process_path(lowered: AnyMove, move: Move, job: Job, cell: Cell) -> AnyMove:
    """With its leads, it begins and ends elsewhere than its rows do."""
    assert isinstance(lowered, Spline | Polyline)
    if (process := process_of(move, cell, row_tolerance(job, move, cell), lowered.spins)) is None:
        return lowered
    samples = np.concatenate([each.curve.poses(each.curve.stations(_SAMPLE_SPACING)) for each in process.strokes])
    poses = np.concatenate([samples, np.tile([0.0, 0.0, 0.0, 1.0], (len(samples), 1, 1))], axis=1)
    first, last = (_pose_target(pose_to_user(poses[end]).round(9).tolist(), move, cell.robot) for end in (0, -1))
    keys = {"entry": first, "through": poses} if isinstance(lowered, Spline) else {"corners": poses}
    outputs, speed = () if move.lead_out else lowered.outputs, float(process.path.speeds.max())
    return replace(lowered, process=process, target=last, speed=speed, outputs=outputs, switches=(), **keys)


def _target(move: Move, robot: Robot) -> Target:
    if move.joints is not None:
        return JointTarget(_joints(robot, [move.joints])[0])
    if move.drive is not None:
        return _base_target(move.drive, robot)
    return _pose_target(move.pose or move.position or [], move, robot)


def _base_target(drive: list[float], robot: Robot) -> BaseTarget:
    """A heading outside the range of yaw is taken whole turns back, if that brings it inside."""
    x, y, heading = drive
    yaw, lower, upper = math.radians(heading), robot.lower[YAW] - ANGLE_TOLERANCE, robot.upper[YAW] + ANGLE_TOLERANCE
    turned = (
        lower + (yaw - lower) % math.tau if yaw < lower else upper - (upper - yaw) % math.tau if yaw > upper else yaw
    )
    return BaseTarget(np.array([x / MM_PER_M, y / MM_PER_M, turned if lower <= turned <= upper else yaw]))


def _pose_target(numbers: list[float], move: Move, robot: Robot) -> PoseTarget:
    """Of `x y z` or `x y z rx ry rz`."""
    near = _joints(robot, [move.near])[0] if move.near else None
    if len(numbers) == 3:
        return PoseTarget(pose_from_user([*numbers, 0.0, 0.0, 0.0]), "position", move.configuration, near, numbers)
    return PoseTarget(pose_from_user(numbers), "axis" if move.free_spin else "pose", move.configuration, near, numbers)


def _joints(robot: Robot, rows: list[list[float]]) -> Floats:
    """(m, n) in rad and m."""
    for row in rows:
        if len(row) != robot.dof:
            problem = f"got {len(row)} joints; {robot.name} has {robot.dof}: {', '.join(robot.joint_names)}"
            raise MotionError(ErrorCode.INVALID_REQUEST, problem)
    return joints_from_user(robot, rows)


def _outputs(states: Outputs, cell: Cell) -> tuple[Output, ...]:
    return tuple([Output(cell.file.outputs[name].bit, on) for name, on in states.items()])


def _joint_jog(
    named_steps: dict[str, float], move: Move, robot: Robot, bounds: JogTable, common: dict[str, Any]
) -> JointJog:
    for name in named_steps:
        if name.lower() in POSE_NAMES and name not in robot.joint_names:
            problem = f"unknown joint {name!r}; for the direction, jog {name.lower()!r} along the frame or the tool"
            raise MotionError(ErrorCode.UNKNOWN_NAME, problem)
    steps = _in_order(named_steps, "joint", robot.joint_names)
    distance, angle = (np.abs(steps[kind]).max(initial=0) for kind in (robot.prismatic, ~robot.prismatic))
    size = _jog_size(distance, angle, bounds, move)
    return JointJog(joints_from_user(robot, steps), size=size, steady=move.held_down, **common)


def _cartesian_jog(named_steps: dict[str, float], move: Move, bounds: JogTable, common: dict[str, Any]) -> CartesianJog:
    steps = _in_order(named_steps, "direction", POSE_NAMES)
    distance, angle = math.hypot(*steps[:3]), math.hypot(*steps[3:])
    size = _jog_size(distance, angle, bounds, move)
    axes = None if move.along == "tool" else pose_from_user(move.frame or [0.0] * 6)[:3, :3]
    min_duration = max(distance / bounds.speed, angle / bounds.turn_speed, 1e-9)
    steady = move.held_down and (distance > bounds.max_distance or angle > bounds.max_angle)
    return CartesianJog(pose_from_user(steps), axes, min_duration, size=size, steady=steady, **common)


def _in_order(named_steps: dict[str, float], what: str, names: Sequence[str]) -> Floats:
    steps, indices = np.zeros(len(names)), {name: index for index, name in enumerate(names)}
    for name, step in named_steps.items():
        steps[look_up(what, name, indices)] = step
    return steps


def _jog_size(distance: float, angle: float, bounds: JogTable, move: Move) -> StepSize:
    """Of a step in mm and degrees, unless the cell file forbids one so large."""
    for size, key, unit, scale in (
        (distance, "max_distance", "mm", MM_PER_M),
        (angle, "max_angle", "deg", DEGREES_PER_RAD),
    ):
        if size > (bound := getattr(bounds, key)) * (1 + 1e-6) and not move.held_down:  # a PLC's floats are rounded
            problem = f"the jog step is {size:.6g} {unit}, and [jog] {key} allows {bound:g}; take smaller steps"
            raise MotionError(ErrorCode.TOO_LARGE, problem, value=float(size) / scale, bound=bound / scale)
    return StepSize(distance / MM_PER_M, angle / DEGREES_PER_RAD)
