"""Planning a jog: an ordinary joint move or line from where the robot stands, held to the jog speeds."""

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError, in_move
from motiond.models.robot.tracks import PX, PY
from motiond.models.trajectory import JointState, Trajectory
from motiond.planners.cartesian.blending import straight_joint_path
from motiond.planners.cartesian.sections import BlendedPath
from motiond.planners.mobile.belts import with_belts
from motiond.planners.polynomials.hull import hull
from motiond.planners.sequence.cartesian_moves import curve_through, trace
from motiond.planners.sequence.context import Context
from motiond.planners.sequence.fitted_poses import PoseFitter
from motiond.planners.sequence.joint_moves import joint_motion
from motiond.planners.sequence.legs import Leg, Waypoints
from motiond.planners.sequence.moves import CartesianJog, Jog, JointJog, JointMove, JointTarget, Line, PoseTarget
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.parts import UnblendablePart
from motiond.planners.sequence.singularity_guard import MAX_GAIN, check_jog
from motiond.planners.sequence.timed_paths import section_of, time_leg


def plan_jog(jog: JointJog | CartesianJog, start: Floats, context: Context) -> UnblendablePart:
    leg = _jog_joints(jog, start, context) if isinstance(jog, JointJog) else _jog_tool(jog, start, context)
    return UnblendablePart.of(jog, [leg], "is a jog")


def _jog_joints(jog: JointJog, start: Floats, context: Context) -> Leg:
    move = JointMove(JointTarget(start + jog.steps), number=jog.number, tool=jog.tool, locked=jog.locked)
    with in_move(jog.number):
        waypoints = Waypoints(JointState.at_rest(start), context.base.waypoints(move, start, context.targets))
        motion = joint_motion(context.robot, waypoints, context.timing, jog.loaded)
        if not motion.duration:
            return Leg.standing(jog, start)
        check_jog(context.robot, jog.size, motion, "tracks cannot slide sideways, so jog yaw to head that way first")
    if jog.steady:
        return _at_steady_speed(jog, start, motion.end, context)
    leg, overspeed = Leg.of_one(jog, motion), _speed_ratios(jog, motion).max()
    return leg.stretched(motion.duration * overspeed) if overspeed > 1 else leg


def _at_steady_speed(jog: JointJog, start: Floats, goal: Floats, context: Context) -> Leg:
    """Along the straight line, which tracks can drive if it leads ahead or turns on the spot."""
    robot, steps = context.robot, np.abs(goal - start)
    path = straight_joint_path(jog.tool.tip, start, goal)
    if context.base.drives(start, goal):
        path, steps[PX] = with_belts(robot, path, robot.limits)[0], np.hypot(steps[PX], steps[PY])
    speed = path.duration / (steps / jog.joint_speeds).max()
    section = section_of(jog, path, context)._replace(max_station_speed=speed)
    return time_leg([jog], BlendedPath(path, [section]), context)


def _jog_tool(jog: CartesianJog, start: Floats, context: Context) -> Leg:
    robot, here = context.robot, jog.tool.tip.fk(start)
    with in_move(jog.number):
        target = PoseFitter(jog, start, context).jog(jog, here, _stepped(jog, here))
        line = Line(target=PoseTarget(target), number=jog.number, tool=jog.tool, parked=True, locked=jog.locked)
        curve = curve_through(line, np.array([here, target]), None, context)
    if curve is None:
        return Leg.standing(jog, start)
    section = curve.sections[0]._replace(max_station_speed=curve.path.duration / jog.min_duration)
    path = trace(line, BlendedPath(curve.path, [section]), start, context, check_small_step=False)  # it is held to less
    leg = time_leg([jog], path, context)
    with in_move(jog.number):
        check_jog(robot, jog.size, leg.motion, "the robot is near a singularity, so jog joints away from it first")
    overspeeds = _speed_ratios(jog, leg.motion) / MAX_GAIN
    if overspeeds.max() <= 1:
        return leg
    joint = robot.joint_names[overspeeds.argmax()]
    if jog.steady:
        problem = f"the robot nears a singularity, where joint {joint} would pass {MAX_GAIN:g} times the jog speed"
        raise MotionError(ErrorCode.OTHER_CONFIGURATION, problem, joint=joint).in_move(jog.number)
    note = Note(jog.number, f" slows down: joint {joint} would pass {MAX_GAIN:g} times the jog speed")
    return leg.stretched(leg.motion.duration * overspeeds.max())._replace(notes=[note])


def _stepped(jog: CartesianJog, here: Floats) -> Floats:
    axes, pose = here[:3, :3] if jog.axes is None else jog.axes, here.copy()
    pose[:3, 3] += axes @ jog.step[:3, 3]
    pose[:3, :3] = axes @ jog.step[:3, :3] @ axes.T @ here[:3, :3]
    return pose


def _speed_ratios(jog: Jog, motion: Trajectory) -> Floats:
    """(n,) each joint's top speed over its jog speed."""
    lowest, _, highest, _ = hull(motion.knot_times, motion.coefficients, 2)
    ratios: Floats = np.maximum(-lowest[1], highest[1]) / jog.joint_speeds
    return ratios
