"""Planning lines, arcs and splines: their curves, and the joints along them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError, in_move
from motiond.models.robot.freedom import freedom_of
from motiond.models.robot.model import Robot
from motiond.models.trajectory import JointState, Trajectory
from motiond.models.units import format_joint_value
from motiond.planners.cartesian.blending import blend_curves
from motiond.planners.cartesian.chords import verify_curve
from motiond.planners.cartesian.curve import ToolCurve, curves_through
from motiond.planners.cartesian.lines_and_arcs import even_orientation, line_or_arc
from motiond.planners.cartesian.sections import BlendedPath
from motiond.planners.cartesian.spin import untwisted, untwisted_arc
from motiond.planners.cartesian.tracing import TracingError, longest_path
from motiond.planners.polynomials.piecewise import columns_of
from motiond.planners.sequence.context import Context
from motiond.planners.sequence.fitted_poses import PoseFitter
from motiond.planners.sequence.joint_moves import joint_motion
from motiond.planners.sequence.kept_configuration import kept_on_the_way
from motiond.planners.sequence.legs import Leg, Waypoints
from motiond.planners.sequence.moves import AnyMove, Arc, CartesianMove, JointTarget, Kind, Line, Polyline, Spline
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.parts import CartesianPart, Part, UnblendablePart
from motiond.planners.sequence.singularity_guard import check_path
from motiond.planners.sequence.targets import named_joints, within_ranges
from motiond.planners.sequence.timed_paths import section_of, time_leg, time_with_notes

_SAME_JOINTS = 1e-3  # rad or m: a line to joints must arrive this close to them
_MAX_LENGTH_SHARE = 0.95  # of the longest path; the rest is left for the last move


class Joined(NamedTuple):
    """Lines and arcs that blend into one curve.

    Attributes:
        end: (4, 4) the last target.
        standing: the move after them, if it goes nowhere. Only then may there be no others, and no curve.
        at_max_length: it ends only since a longer path would take too much memory.
    """

    moves: list[Line | Arc]
    curve: BlendedPath | None
    end: Floats
    standing: Line | Arc | None
    at_max_length: bool

    def parts(self, start: Floats, path: BlendedPath | None) -> list[Part]:
        """With the joints along its curve."""
        end = path.path.end[: len(start)] if path else start
        parts: list[Part] = [CartesianPart(self.moves, end, path, self.at_max_length)] if path else []
        if self.standing:
            parts.append(UnblendablePart.of(self.standing, [Leg.standing(self.standing, end)], "goes nowhere"))
        return parts


def plan_lines_and_arcs(moves: Sequence[AnyMove], start: Floats, context: Context) -> list[Part]:
    """Trace the first of `moves`, and as many of the next as blend with it into one curve."""
    joined = join_curves(moves, moves[0].tool.tip.fk(start), start, context)
    return joined.parts(start, joined.curve and trace(joined.moves[0], joined.curve, start, context, joined.moves[-1]))


def join_curves(moves: Sequence[AnyMove], here: Floats, start: Floats, context: Context) -> Joined:
    """Of the first of `moves`, from the (4, 4) pose `here`, and of as many of the next as blend with it."""
    joined: list[Line | Arc] = []
    curves: list[BlendedPath] = []
    length, max_length = 0.0, _MAX_LENGTH_SHARE * longest_path(context.robot)
    joints, standing, at_max_length = start, None, False
    for move in moves:
        if not isinstance(move, Line | Arc) or (joined and not _share_a_curve(joined[-1], move)):
            break
        if at_max_length := length > max_length:
            break
        with in_move(move.number):
            fitter = PoseFitter(move, joints, context)
            poses = fitter.line_or_arc(_poses(move, here, start, context.robot), _kinds(move))
            curve = curve_through(move, poses, curves[-1] if curves else None, context)
        if curve is None:
            standing = move
            break
        joined.append(move)
        curves.append(curve)
        here, joints, length = poses[-1], fitter.joints, length + curve.path.duration
    return Joined(joined, blend_curves(curves, context.robot) if curves else None, here, standing, at_max_length)


def plan_polyline(move: Polyline, start: Floats, context: Context) -> UnblendablePart:
    tip, joints, legs = move.tool.tip, start, []
    with in_move(move.number):
        target = target_pose(move, tip.fk(start), start, context.robot)
    for pose, kind in zip((*move.corners, target), [move.kind] * len(move.corners) + _kinds(move), strict=True):
        with in_move(move.number):
            poses = PoseFitter(move, joints, context).line_or_arc(np.array([tip.fk(joints), pose]), [kind])
            curve = curve_through(move, poses, None, context)
        if curve is None:
            legs.append(Leg.standing(move, joints))
        else:
            legs.append(
                time_leg([move], trace(move, curve, joints, context, move if pose is target else None), context)
            )
        joints = legs[-1].motion.end
    return UnblendablePart.of(move, [*legs, Leg.standing(move, joints)], "is several lines")


def plan_spline(move: Spline, start: Floats, context: Context) -> UnblendablePart:
    with in_move(move.number):
        poses, approach = spline_poses(move, start, context.robot), spline_approach(move, start, context)
        entry = approach.motion.end
        poses[0] = move.tool.tip.fk(entry)
        curves = curves_through(PoseFitter(move, entry, context).spline(poses, move.kind, _kinds(move)[-1]))
        paths = trace_curves_of(move, curves, entry, context)
    part = spline_part(move, entry, curves, paths, context)
    return part._replace(legs=[approach, *part.legs])


def spline_poses(move: Spline, start: Floats, robot: Robot) -> Floats:
    return np.array([*move.through, target_pose(move, move.through[-1], start, robot)])


def spline_part(
    move: Spline, entry: Floats, curves: list[ToolCurve], paths: list[Trajectory], context: Context
) -> UnblendablePart:
    """From its first pose on."""
    legs = []
    for curve, path in zip(curves, paths, strict=True):
        timed, notes = time_with_notes([move], BlendedPath(path, [section_of(move, path, context)]), context)
        with in_move(move.number):
            verify_curve(move.tool.tip, curve, timed.motion, context.tolerance, move.locked, move.spins)
        legs.append(Leg.of_one(move, columns_of(timed.motion, slice(context.robot.dof)), notes))
    arrival = Leg.standing(move, legs[-1].motion.end if legs else entry)
    return UnblendablePart.of(move, [*legs, arrival], "is a curve through poses")


def spline_approach(move: Spline, start: Floats, context: Context, entry: Floats | None = None) -> Leg:
    """The joint move to the first pose: to (n,) joints `entry`, or else to the nearest solution."""
    entry = context.base.spline_entry(move, start, context.targets) if entry is None else entry
    entry, notes = kept_on_the_way(move, move.entry, start, entry, context.targets)
    waypoints = Waypoints(JointState.at_rest(start), [start, entry])
    return Leg(move, joint_motion(context.robot, waypoints, context.timing, move.loaded), notes=notes)


def trace_curves_of(move: CartesianMove, curves: list[ToolCurve], start: Floats, context: Context) -> list[Trajectory]:
    """The joints along each of one move's curves, between which it stops."""
    aim = _aim(move, move, start, curves[-1], context) if curves else None
    paths = context.base.tracer(move).trace(curves, start, context.tolerance, move.parked, aim)
    for curve, path in zip(curves, paths, strict=True):
        check_path(context.robot, curve, path)
    return paths


def curve_through(
    move: CartesianMove, poses: Floats, previous: BlendedPath | None, context: Context
) -> BlendedPath | None:
    """The line between (2, 4, 4) poses or the arc through (3, 4, 4), to follow `previous`; None if it has no length."""
    shape = line_or_arc(poses, ToolCurve(previous.path) if previous else None, context.tolerance)
    if shape is None:
        return None
    curve, via = shape.curve.spline, shape.via_station
    section = section_of(move, curve, context, poses)
    if via is not None:
        section = section._replace(via_station=via)
        if shape.oriented_via:  # no blend may cut off a pose that was given its own orientation
            section = section._replace(max_blend=(via, curve.duration - via))
    return BlendedPath(curve, [section])


def trace(
    first: CartesianMove,
    blended: BlendedPath,
    start: Floats,
    context: Context,
    last: CartesianMove | None = None,
    check_small_step: bool = True,
) -> BlendedPath:
    """The joints along a curve of moves that begins with `first`, and ends on the target of any `last`."""
    curve = ToolCurve(blended.path)
    try:
        aim = _aim(first, last, start, curve, context)
        (path,) = context.base.tracer(first).trace([curve], start, context.tolerance, first.parked, aim)
        if aim is not None and not (last and isinstance(last.target, JointTarget)):
            context.notes.extend(_open_ends(last or first, aim, path.end, context.robot))
        if check_small_step:
            check_path(context.robot, curve, path)
    except MotionError as error:
        number = blended.section_at(error.station).number if isinstance(error, TracingError) else first.number
        raise error.in_move(number) from None
    return BlendedPath(path, blended.sections)


def require_target_joints(move: AnyMove, reached: Floats, robot: Robot) -> None:
    """A tool path cannot choose its joints, so one whose target is joints may arrive in others."""
    if not (isinstance(move, CartesianMove) and isinstance(move.target, JointTarget)):
        return
    wanted = within_ranges(robot, move.target.joints, reached)
    joint = int(np.abs(wanted - reached).argmax())
    if abs(wanted[joint] - reached[joint]) > _SAME_JOINTS:
        raise MotionError(
            ErrorCode.OTHER_CONFIGURATION,
            f"the path reaches the target's pose with joint {robot.joint_names[joint]} at "
            f"{format_joint_value(robot, joint, reached[joint])}, "
            f"not {format_joint_value(robot, joint, wanted[joint])}; give a pose, or use a joint move",
            joint=robot.joint_names[joint],
        ).in_move(move.number)


def _aim(
    first: CartesianMove, last: CartesianMove | None, start: Floats, curve: ToolCurve, context: Context
) -> Floats | None:
    """The joints whose spare ones a curve should end on: those of its target, or of an earlier visit to its end."""
    if not freedom_of(first.tool.tip, first.locked).spare:
        return None
    context.visits.add(start)
    if last and isinstance(last.target, JointTarget):
        return within_ranges(context.robot, last.target.joints, start)
    return context.visits.first_at(first.tool.tip, curve.poses(curve.knots[-1:])[0])


def _open_ends(move: CartesianMove, visited: Floats, reached: Floats, robot: Robot) -> list[Note]:
    """A note for each spare joint that has not come back, though the tool has."""
    return [
        Note(
            move.number,
            f" returns to an earlier pose, but joint {robot.joint_names[joint]} cannot return "
            f"to {format_joint_value(robot, joint, visited[joint], digits=5)} along this path",
        )
        for joint in freedom_of(move.tool.tip, move.locked).spare
        if abs(reached[joint] - visited[joint]) > _SAME_JOINTS
    ]


def _kinds(move: CartesianMove) -> list[Kind]:
    """How much counts of an arc's middle pose, and of the target."""
    last: Kind = "pose" if isinstance(move.target, JointTarget) else move.target.kind
    return [move.via.kind, last] if isinstance(move, Arc) else [last]


def _share_a_curve(before: Line | Arc, after: Line | Arc) -> bool:
    """Those that do not may still blend in joint space. A curve ends at a target in joints, to check them there."""
    alike = before.tool is after.tool and before.parked == after.parked and before.locked == after.locked
    return before.blends and alike and before.spins == after.spins and not isinstance(before.target, JointTarget)


def _poses(move: Line | Arc, here: Floats, start: Floats, robot: Robot) -> Floats:
    """Where the tool starts, an arc's middle pose, and the target."""
    target = target_pose(move, here, start, robot)
    if isinstance(move, Line):
        return untwisted(np.array([here, target])) if move.spins else np.array([here, target])
    poses = np.array([here, move.via.pose, target])
    if move.via.kind == "position":
        poses[::2] = untwisted(poses[::2]) if move.spins else poses[::2]
        poses[1, :3, :3] = even_orientation(here, poses[1, :3, 3], poses[2])
        return poses
    return untwisted_arc(poses) if move.spins else poses


def target_pose(move: CartesianMove, before: Floats, start: Floats, robot: Robot) -> Floats:
    """A target that is only a position keeps the orientation of the pose `before` it."""
    if isinstance(move.target, JointTarget):
        return move.tool.tip.fk(named_joints(robot, move, move.target.joints, start))
    pose = move.target.pose.copy()
    if move.target.kind == "position":
        pose[:3, :3] = before[:3, :3]
    return pose
