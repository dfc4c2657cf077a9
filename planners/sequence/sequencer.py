"""The steps from a job's moves to its timeline, in order.

1. `paths`: each move's path in joint space. Lines and arcs that blend are traced as one curve, and `whole_paths` looks
   ahead where the robot has a choice along the way. This gives parts.
2. `stops`: where the robot stops. This gives groups of parts. `free.blends` shrinks the blends beside free moves.
3. `group_timing`: each group is blended and timed from rest to rest. This gives legs.
4. `slowing` and `durations`: legs are slowed until the real robot keeps to them, and to fill a stated duration.
5. `timeline`: the legs are joined, with an event for each arrival, stop and output.

If a tool path cannot run, `choice` seeks other solutions of the joint moves before it, and the job is planned again.

A new kind of move is a record in `moves` and a case in `paths`.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from motiond.models.controller.accuracy import Accuracy
from motiond.models.controller.smoothing import Smoothing
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.dynamics.loaded import Loads
from motiond.models.trajectory import JointState, Trajectory
from motiond.planners.compensation.history import History
from motiond.planners.compensation.input_shaping import with_gentle_ramps
from motiond.planners.sequence.carrying import loads_of
from motiond.planners.sequence.choice.search import Choice, choose_solutions
from motiond.planners.sequence.context import Caution, Context, JointTiming
from motiond.planners.sequence.durations import share_duration
from motiond.planners.sequence.free.blends import with_clear_blends
from motiond.planners.sequence.group_timing import time_group
from motiond.planners.sequence.ik_effort import IkEffort
from motiond.planners.sequence.legs import require_not_too_long
from motiond.planners.sequence.locks import require_locked_at_rest
from motiond.planners.sequence.moves import AnyMove, Arc, FreeMove, JointMove, Line, Polyline
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.paths import plan_paths
from motiond.planners.sequence.robot_base import robot_base_of
from motiond.planners.sequence.slowing.controller_filter import SlowingForFilter
from motiond.planners.sequence.slowing.interface import NoSlowing, PredictedTracking, Room, Slowing, Tolerance
from motiond.planners.sequence.slowing.servo_error import SlowingForServoError
from motiond.planners.sequence.stops import group_between_stops
from motiond.planners.sequence.takeover import OpenEnd, Takeover, open_end
from motiond.planners.sequence.targets import IkSolvers, Targets
from motiond.planners.sequence.timeline import Timeline, join_legs
from motiond.planners.sequence.visits import Visits
from motiond.planners.sequence.waits import with_pauses
from motiond.planners.sequence.whole_paths.runs import is_planned_whole
from motiond.planners.timing.ramp_torques import RampTorques
from motiond.planners.timing.speed_override import RampLimits
from motiond.planners.verifier.collision import CollisionChecker


class LoweredJob(NamedTuple):
    """A job as the planners take it, with the cell's defaults filled in."""

    moves: Sequence[AnyMove]
    timing: JointTiming  # its duration is that of the whole job
    tolerance: Tolerance
    checker: CollisionChecker  # with the job's tools mounted
    caution: Caution = Caution()
    takeover: Takeover = Takeover()


class SequencedJob(NamedTuple):
    """A job's motion, not yet verified."""

    timeline: Timeline
    plan_tolerance: float  # m that the trajectory itself may be off lines, arcs and splines
    tracking: PredictedTracking
    efforts: list[IkEffort]
    notes: list[Note]  # where it differs from what was asked for
    open_end: OpenEnd | None  # where the next job can blend on
    loads: Loads | None  # None if the dynamics are unknown


class Sequencer:
    """Plans jobs for one robot and controller, in one thread at a time.

    Args:
        smoothing: the controller's filter, if it has one.
        accuracy: the servos' error, if the driver declares one.
        thinning_error: [m] how far the tool strays on a controller that is sent only some points.
    """

    def __init__(
        self, solvers: IkSolvers, smoothing: Smoothing | None, accuracy: Accuracy | None, thinning_error: float = 0.0
    ) -> None:
        self._thinning_error = thinning_error
        self._robot, self._solvers, self._smoothing, self._accuracy = solvers.robot, solvers, smoothing, accuracy
        self._base = robot_base_of(solvers.robot, solvers.policy)

    def plan(self, job: LoweredJob, start: JointState) -> SequencedJob:
        """The motion from `start`, which may be moving, to rest at the job's last target."""
        if start.moving:
            self._check_moving_start(job, start)
        slowing, timing, share = self.slowing(job, start), job.timing, None
        if timing.duration and not self._is_one_joint_move(job.moves):  # plan it fastest, then share out the rest
            share = partial(share_duration, duration=timing.duration, robot=self._robot, timing=timing)
            timing = timing._replace(prefer="time", duration=None)
        context = self._context(job, timing, slowing)

        takeover = job.takeover
        parts = plan_paths(job.moves, origin := takeover.origin(job.moves[0], start), context, takeover.timings)
        groups = with_clear_blends(group_between_stops(parts), context)
        merges = start.moving and not origin.moving
        takeover.require_flow(first := next(groups), merges)
        first_legs = time_group(first, context, takeover, start if merges else None)
        later_legs = (leg for group in groups for leg in time_group(group, context))
        legs = list(with_pauses(chain(first_legs, later_legs), start.moving))
        slowed = slowing.slow(legs, share)
        require_not_too_long(slowed.legs)
        timeline = join_legs(slowed.legs)

        notes = context.notes + [note for leg in legs for note in leg.notes] + slowed.notes
        efforts, filter_time = list(context.targets.efforts), self._smoothing.longest if self._smoothing else 0.0
        end = None if job.timing.duration else open_end(slowed.legs, start, context, filter_time)
        return SequencedJob(
            timeline, slowing.plan_tolerance, slowed.tracking, efforts, notes, end, loads_of(slowed.legs)
        )

    def choices(self, job: LoweredJob, start: JointState) -> Iterator[Choice]:
        """Other solutions for a job that was refused: first any that are clear, then any with room for the controller.

        A robot on tracks has none, since its base drives to where a path can run.
        """
        if self._robot.tracks:
            return
        slowing, start = self.slowing(job, start), job.takeover.origin(job.moves[0], start)
        context = self._context(job, job.timing._replace(duration=None), slowing)
        if choice := choose_solutions(job.moves, start, context, job.checker):
            yield choice
        room = slowing.room.with_thinning(self._thinning_error).needed if job.checker.scene.zones else 0.0
        if room and (choice := choose_solutions(job.moves, start, context, job.checker.widened(room))):
            yield choice

    def ramp_limits(self, trajectory: Trajectory, tracking: PredictedTracking, loads: Loads | None) -> RampLimits:
        """What the ramps of holds and stops must keep to, for a job as its controller will run it."""
        limits = self._base.ramp_limits(trajectory)._replace(torques=RampTorques.of(loads))
        return with_gentle_ramps(limits, self._smoothing) if self._smoothing and tracking.correction else limits

    def _context(self, job: LoweredJob, timing: JointTiming, slowing: Slowing) -> Context:
        return Context(
            self._robot,
            self._base,
            Targets(self._solvers, job.checker, timing.seed),
            timing,
            slowing.plan_tolerance,
            slowing.blend_share,
            Visits(),
            [],
            job.checker,
            self._room(job, slowing),
            job.caution,
        )

    def slowing(self, job: LoweredJob, start: JointState) -> Slowing:
        if self._smoothing:
            history = (job.takeover.history or History.leading_to(start, self._smoothing)) if start.moving else None
            return SlowingForFilter(self._robot, self._smoothing, job.tolerance, job.checker, history)
        if self._accuracy:
            return SlowingForServoError(
                self._robot, self._accuracy, job.tolerance, job.checker, job.moves, start.moving
            )
        return NoSlowing(job.tolerance.distance)

    def _room(self, job: LoweredJob, slowing: Slowing) -> Room:
        if not any(isinstance(move, FreeMove) or is_planned_whole(move) for move in job.moves):
            return Room()
        return slowing.room.with_thinning(self._thinning_error)

    def _is_one_joint_move(self, moves: Sequence[AnyMove]) -> bool:
        """One that `plan_move` can give the whole duration, since nothing will slow it afterwards."""
        first = moves[0]
        alone = len(moves) == 1 and not first.dwell
        if not (alone and isinstance(first, JointMove)):
            return False
        return not (self._smoothing and (first.via or isinstance(first, FreeMove)))

    def _check_moving_start(self, job: LoweredJob, start: JointState) -> None:
        """Braking first would be motion that nobody ordered."""
        if self._base.drives(start.position, start.position + np.abs(start.velocity) + np.abs(start.acceleration)):
            raise MotionError(ErrorCode.UNSUPPORTED, "a job cannot start while the base drives")
        if not isinstance(first := job.moves[0], JointMove | Line | Arc):
            noun = "a line with corners" if isinstance(first, Polyline) else first.noun
            raise MotionError(ErrorCode.UNSUPPORTED, f"{noun} must start at rest, and the robot is moving").in_move(1)
        require_locked_at_rest(self._robot, first, start)
