"""A job's stated duration, shared among its legs."""

from collections.abc import Sequence

from motiond.models.errors import ErrorCode, MotionError, in_move
from motiond.models.robot.model import Robot
from motiond.planners.sequence.context import JointTiming
from motiond.planners.sequence.joint_moves import joint_motion
from motiond.planners.sequence.legs import MIN_DWELL, Leg
from motiond.planners.sequence.moves import keeps_constant_speed


def share_duration(fastest: Sequence[Leg], duration: float, robot: Robot, timing: JointTiming) -> list[Leg]:
    """Each leg gets its share of `duration` [s] in proportion to the least that it needs. Dwells stay."""
    if any(keeps_constant_speed(each.move) for leg in fastest for each in leg.times):
        raise MotionError(ErrorCode.INVALID_REQUEST, "duration slows every move, and constant_speed forbids it")
    shortest = sum(leg.motion.duration for leg in fastest)
    if (spare := duration - shortest) < 0:
        raise MotionError(
            ErrorCode.DURATION_TOO_SHORT,
            f"the job cannot be done in {duration:g} s; the shortest possible is {shortest + 5e-4:.3f} s",
            value=duration,
            bound=shortest,
        )
    moving = sum(leg.motion.duration for leg in fastest if leg.moves_robot)
    if moving:
        return [_slower(leg, 1 + spare / moving, robot, timing) if leg.moves_robot else leg for leg in fastest]
    # The robot is at its targets already, and waits out the time as a lone move would.
    first = fastest[0]
    return [Leg.dwelling(first.move, first.motion.start, spare), *fastest] if spare > MIN_DWELL else list(fastest)


def _slower(leg: Leg, factor: float, robot: Robot, timing: JointTiming) -> Leg:
    """A lone joint move is planned again, to spend its time as the job prefers."""
    duration = leg.motion.duration * factor
    if leg.waypoints is None:
        return leg.stretched(duration)
    with in_move(leg.move.number):
        motion = joint_motion(robot, leg.waypoints, timing._replace(duration=duration), leg.move.loaded)
    return Leg.of_one(leg.move, motion, leg.notes)
