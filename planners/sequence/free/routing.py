"""Planning a free move: its goal by IK, and its way by the route planner."""

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError, in_move
from motiond.models.robot.model import Robot
from motiond.models.robot.tracks import ARM, BASE, BASE_JOINTS
from motiond.models.trajectory import JointState, Trajectory
from motiond.models.units import MM_PER_M
from motiond.planners.joint.request import check_fits
from motiond.planners.mobile.routes.placements import placements
from motiond.planners.mobile.routes.planner import find_tracked_route
from motiond.planners.polynomials.piecewise import is_straight, stretched
from motiond.planners.routes.by_dynamics import route_motion
from motiond.planners.routes.planner import RouteRequest
from motiond.planners.routes.request import EFFORTS
from motiond.planners.routes.search.goals import goals_like
from motiond.planners.sequence.context import Context
from motiond.planners.sequence.free.configuration import keeping_configuration, keeps_as_ordered
from motiond.planners.sequence.joint_moves import joint_motion, joint_part
from motiond.planners.sequence.kept_configuration import singular_end_notes
from motiond.planners.sequence.legs import Leg, Waypoints
from motiond.planners.sequence.moves import BaseTarget, FreeMove, PoseTarget
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.parts import JointPart, UnblendablePart
from motiond.planners.timing.torque import usable_limits

_ROOM_SHARES = 0.92 ** np.arange(24)  # of a caution's room, of which a goal may have only some


def plan_free_move(move: FreeMove, start: JointState, context: Context) -> JointPart | UnblendablePart:
    with in_move(move.number):
        goal = context.base.waypoints(move, start.position, context.targets)[-1]
        if start.moving:
            return joint_part(Leg.of_one(move, *_from_motion(move, start, goal, context)), start, context)
        motion, notes = _from_rest(move, start.position, goal, context)
    notes += singular_end_notes(move, move.target, start.position, motion.end)
    if (share := context.caution.speed_share) < 1 and not context.timing.duration:
        motion = stretched(motion, motion.duration / share)
        notes.append(Note(move.number, f" runs at {100 * share:.0f} % of its speed, for the controller to keep to it"))
    if context.robot.tracks and motion.coefficients[:, BASE, 1:].any():
        return UnblendablePart.of(move, [Leg.of_one(move, motion, notes)], "moves the base")
    straight = is_straight(motion)
    leg = Leg.of_one(move, motion, notes, Waypoints(start, [start.position, motion.end]) if straight else None)
    part = joint_part(leg, start, context)
    return part._replace(is_straight=straight) if isinstance(part, JointPart) else part


def _from_motion(move: FreeMove, start: JointState, goal: Floats, context: Context) -> tuple[Trajectory, list[Note]]:
    """Straight on if that is clear, and else from where the robot can stop."""
    robot, timing = context.robot, context.timing
    direct = joint_motion(robot, Waypoints(start, [start.position, goal]), timing, move.loaded)
    if context.checker.widened(context.room.needed).is_clear_throughout(direct) and keeps_as_ordered(move, direct):
        return direct, []
    stop, quickest = _stopping_place(move, robot, start), timing._replace(prefer="time", duration=None)
    braking = joint_motion(robot, Waypoints(start, [start.position, stop]), quickest, move.loaded)
    if not context.checker.is_clear_throughout(braking):
        raise MotionError(ErrorCode.COLLISION, "the robot has no room to brake; send the job once it stands")
    route, notes = _from_rest(move, stop, goal, context._replace(timing=timing._replace(duration=None)))
    if timing.duration:
        check_fits(braking.duration + route.duration, timing.duration)
        route = stretched(route, timing.duration - braking.duration)
    return Trajectory.join([braking, route]), [
        Note(move.number, " brakes first, since its straight way is not clear"),
        *notes,
    ]


def _stopping_place(move: FreeMove, robot: Robot, start: JointState) -> Floats:
    """About where the joints come to rest if they brake together."""
    _, acceleration, jerk = usable_limits(move.loaded, robot.limits, start.position[None])
    velocity = start.velocity + start.acceleration * np.abs(start.acceleration) / (2 * jerk)  # once they gain no more
    time = (np.abs(velocity) / acceleration + (acceleration + np.abs(start.acceleration)) / jerk).max()
    return np.asarray(start.position + velocity * time / 2).clip(robot.lower, robot.upper)


def _from_rest(move: FreeMove, start: Floats, nearest: Floats, context: Context) -> tuple[Trajectory, list[Note]]:
    """To `nearest`, where an ordinary move would end, or to other joints if the target leaves the choice."""
    robot, target, timing, (needed, extra) = context.robot, move.target, context.timing, context.room
    checker = context.checker.widened(needed) if needed else context.checker
    choices = timing.prefer, timing.duration, timing.seed, timing.effort
    request = RouteRequest(checker, start, nearest[None], robot.limits, *choices, _held_joints(move, robot), extra)
    request = request._replace(loaded=move.loaded)
    if isinstance(target, PoseTarget) and target.near is None and target.chosen is None:
        request = request._replace(goals=_goals(move, target, request))
    room = _room_at(request.goals[0], context)
    request = request._replace(checker=context.checker.widened(room) if room else context.checker)
    try:
        return (route_motion(request, find_tracked_route), []) if robot.tracks else keeping_configuration(move, request)
    except MotionError as error:
        raise _explained(error, move, room) from None


def _room_at(goal: Floats, context: Context) -> float:
    """[m] that the route must keep. It is 0 for a goal that lacks what is needed: the verifier explains that."""
    added = (context.caution.room * _ROOM_SHARES).tolist() if context.caution.room else []
    rooms = (context.room.needed + room for room in (*added, 0.0))
    return next((room for room in rooms if room and context.checker.widened(room).is_clear(goal)), 0.0)


def _held_joints(move: FreeMove, robot: Robot) -> tuple[str, ...]:
    held = robot.joint_names[ARM] if isinstance(move.target, BaseTarget) else BASE_JOINTS if move.parked else ()
    return tuple(dict.fromkeys((*move.locked, *held)))


def _goals(move: FreeMove, target: PoseTarget, request: RouteRequest) -> Floats:
    """(k, n) the best first. If the straight way to the nearest solution is clear, no other is needed."""
    tip, checker, start, (nearest,) = move.tool.tip, request.checker, request.start, request.goals
    if tip.tracks:
        return placements(request, tip, target.pose, target.kind)
    if checker.is_clear(nearest) and checker.is_clear_between(start, nearest):
        return request.goals
    return goals_like(
        checker,
        tip,
        nearest,
        start,
        target=target.kind,
        configuration=target.configuration,
        locked=move.locked,
        seed=request.seed,
        limits=request.limits,
        evolves=EFFORTS[request.effort].evolves,
    )


def _explained(error: MotionError, move: FreeMove, room: float) -> MotionError:
    if error.code is not ErrorCode.NO_ROUTE:
        return error
    message = error.message + (f"; the driver needs {room * MM_PER_M:.2g} mm of room around the zones" if room else "")
    if isinstance(move.target, BaseTarget):
        message += "; drive keeps the arm still, so tuck it first, or give joints"
    return error.reworded(message)
