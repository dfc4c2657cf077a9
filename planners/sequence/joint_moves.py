"""Planning a joint move: its waypoints by IK, and its motion by `plan_move`."""

from motiond.models.errors import in_move
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.robot.model import Robot
from motiond.models.trajectory import JointState, Trajectory
from motiond.planners import plan_move
from motiond.planners.sequence.context import Context, JointTiming
from motiond.planners.sequence.kept_configuration import kept_on_the_way, singular_end_notes
from motiond.planners.sequence.legs import Leg, Waypoints
from motiond.planners.sequence.moves import JointMove
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.parts import JointPart, UnblendablePart
from motiond.planners.sequence.singularity_guard import check_joint_move


def plan_joint_move(move: JointMove, start: JointState, context: Context) -> JointPart | UnblendablePart:
    with in_move(move.number):
        joints, notes = context.base.waypoints(move, start.position, context.targets), list[Note]()
        if not move.via:
            joints[-1], notes = kept_on_the_way(move, move.target, start.position, joints[-1], context.targets)
            notes += singular_end_notes(move, move.target, start.position, joints[-1])
        waypoints = Waypoints(start, joints)
        motion = joint_motion(context.robot, waypoints, context.timing, move.loaded)
        notes += check_joint_move(move, motion, start)
    return joint_part(Leg.of_one(move, motion, notes, waypoints), start, context)


def joint_part(leg: Leg, start: JointState, context: Context) -> JointPart | UnblendablePart:
    """Of the leg of a joint move or a free move."""
    move, motion = leg.move, leg.motion
    if isinstance(move, JointMove) and move.via:
        return UnblendablePart.of(move, [leg], "has via points")
    if start.moving:  # so its path is no straight line, which a blend needs
        return UnblendablePart.of(move, [leg], "starts in motion")
    if start.position.tolist() == motion.end.tolist():
        return UnblendablePart.of(move, [leg], "goes nowhere")
    if context.base.drives(start.position, motion.end):
        return UnblendablePart.of(move, [leg], "moves the base")
    return JointPart([move], motion.end, leg)


def joint_motion(robot: Robot, waypoints: Waypoints, timing: JointTiming, loaded: LoadedRobot | None) -> Trajectory:
    """From the start's state, through the waypoints, to rest."""
    start, moving = waypoints.start, waypoints.start.moving
    return plan_move(
        robot,
        waypoints.joints,
        limits=loaded.limits if loaded else None,
        payload=loaded.payload if loaded else None,
        method=timing.method,
        prefer=timing.prefer,
        seed=timing.seed,
        duration=timing.duration,
        start_velocity=start.velocity if moving else None,
        start_acceleration=start.acceleration if moving else None,
    )
