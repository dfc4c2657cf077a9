"""From a job to a verified plan: a pure function of cell, job, start and seed."""

from dataclasses import dataclass, replace
from functools import partial

from motiond.daemon.config.cell import Cell
from motiond.daemon.heap import return_freed
from motiond.daemon.jobs.arm_planning import ArmMoves, MovePlanner, Timing
from motiond.daemon.jobs.job import Job
from motiond.daemon.jobs.mobile_planning import MobileMoves
from motiond.daemon.jobs.naming import naming
from motiond.daemon.jobs.ordered import ordered_targets
from motiond.daemon.jobs.pieces import Piece, Timeline, require_not_too_long
from motiond.daemon.jobs.recovery import recovery_cell
from motiond.daemon.jobs.sequence import Sequence
from motiond.daemon.jobs.smoothing import Smoothed
from motiond.daemon.jobs.straying import Straying
from motiond.daemon.jobs.targets import Targets
from motiond.daemon.jobs.unit_hints import unit_hints, unit_notes
from motiond.daemon.runlog.records import IkEffort
from motiond.drivers.interface import Delivery
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import TICK, Trajectory
from motiond.models.units import MM_PER_M
from motiond.planners.paths.running import KEPT
from motiond.planners.shaping import with_gentle_ramps
from motiond.planners.verifier import verify
from motiond.planners.verifier.targets import verify_targets
from motiond.planners.verifier.tool_path import verify_tool_path


@dataclass(frozen=True)
class Plan:
    trajectory: Trajectory  # as planned
    delivery: Delivery  # as the controller will run it
    pacing: tuple[Trajectory, Floats]
    seed: int
    ik: list[IkEffort]
    notes: list[str]  # where it differs from what was asked for
    path_tolerance: float  # m that the real tool keeps to lines, arcs and splines


class JobPlanner:
    """Plans for one cell, in one thread at a time."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self.targets = Targets(cell, cell.collisions)
        self._moves: MovePlanner = (MobileMoves if cell.robot.tracks else ArmMoves)(cell, self.targets)

    def plan(self, job: Job, start: Floats) -> Plan:
        job = self._cell.library.resolve(job)
        with unit_hints(job.moves):
            widened = recovery_cell(self._cell, self.targets, job.moves, start)
            return (JobPlanner(widened) if widened else self)._verified(job, start)

    def _verified(self, job: Job, start: Floats) -> Plan:
        cell, robot, defaults = self._cell, self._cell.robot, self._cell.file.planning
        self.targets.checker = checker = cell.collisions.mounted({move.tool for move in job.moves if move.tool})
        timing = Timing(
            job.joint_method, job.prefer or defaults.prefer, None, defaults.seed if job.seed is None else job.seed
        )
        tolerance = (job.path_tolerance or defaults.path_tolerance) / MM_PER_M
        accuracy = cell.driver.accuracy(robot)
        straying = Straying(cell, accuracy, job, checker) if accuracy else None
        tolerance = straying.plan_tolerance if straying else tolerance
        smoothing = cell.driver.smoothing()
        smoothed = Smoothed(cell, smoothing, self.targets, job, tolerance) if smoothing else None
        trajectory, notes = self._motion(job, start, timing, tolerance, straying, smoothed)
        return_freed(trajectory.coefficients.nbytes)  # the pieces that it was joined from
        tools = [cell.file.tools[name].pose for name in sorted({move.tool for move in job.moves if move.tool})]
        delivery = cell.driver.for_tools([(x, y, z) for x, y, z, *_ in tools]).prepare(robot, robot.limits, trajectory)
        verify(robot, delivery.trajectory, start=start, goal=trajectory.end)
        if job.duration and delivery.trajectory.duration > job.duration + TICK:
            raise MotionError(
                ErrorCode.DURATION_TOO_SHORT,
                f"the controller needs {delivery.trajectory.duration:.2f} s to keep the path, not {job.duration:g} s",
            )
        if delivery.polyline is not None:
            notes += self._thinning_notes(job, trajectory, delivery)
            delivery = replace(delivery, path_tolerance=tolerance + (delivery.path_tolerance or 0.0))
        checker.verify(delivery.trajectory, delivery.polyline, delivery.allowance)
        if straying:
            straying.verify(delivery.trajectory)
            delivery = replace(delivery, path_tolerance=straying.tolerance, leeway=straying.leeway)
        pacing = self._moves.pacing(delivery.trajectory)
        if smoothed:
            smoothed.verify(delivery.trajectory)
        if smoothing and smoothed and smoothed.correction:
            delivery, pacing = replace(delivery, correction=smoothed.correction), with_gentle_ramps(pacing, smoothing)
        kept = delivery.path_tolerance or tolerance
        return Plan(trajectory, delivery, pacing, timing.seed, self.targets.efforts, notes, kept)

    def _motion(
        self,
        job: Job,
        start: Floats,
        timing: Timing,
        tolerance: float,
        straying: Straying | None,
        smoothed: Smoothed | None,
    ) -> tuple[Trajectory, list[str]]:
        cell, first = self._cell, job.moves[0]
        plain = len(job.moves) == 1 and first.has_target and not (first.follows_tool_path or first.along or first.dwell)
        sharing = None if plain and not (smoothed and first.via) else job.duration
        hurried = timing._replace(prefer="time") if sharing else timing._replace(duration=job.duration)
        planned_within = smoothed.plan_tolerance if smoothed else tolerance
        self.targets.efforts = []
        sequence = Sequence(cell, self.targets, self._moves, hurried, planned_within)
        sequence.plan(job.moves, start)
        share = partial(self._share_duration, job, duration=sharing, timing=timing) if sharing else None
        pieces, notes = sequence.pieces, unit_notes(job.moves) + sequence.notes
        if smoothed:
            pieces, slowed = smoothed.keep(pieces, share)
            notes += slowed
        elif straying:
            pieces, slowed = straying.slowed(pieces)
            pieces = straying.slowed(share(pieces))[0] if share else pieces
            notes += slowed
        elif share:
            pieces = share(pieces)
        require_not_too_long(pieces)
        timeline = Timeline(cell, job.moves, pieces)
        verify_targets(cell.robot, timeline.trajectory, list(ordered_targets(cell, job.moves, timeline, tolerance)))
        for tool, stretches in timeline.stretches.items():
            verify_tool_path(cell.tip(tool), timeline.trajectory, stretches, planned_within)
        return timeline.trajectory, notes

    def _share_duration(self, job: Job, fastest: list[Piece], duration: float, timing: Timing) -> list[Piece]:
        """A job's duration is shared among its moves in proportion to the least that each needs. Dwells stay."""
        if any(move.constant_speed for move in job.moves):
            raise MotionError(ErrorCode.INVALID_REQUEST, "duration slows every move, and constant_speed forbids it")
        shortest = sum(piece.motion.duration for piece in fastest)
        if shortest > duration:
            raise MotionError(
                ErrorCode.DURATION_TOO_SHORT,
                f"the job cannot be done in {duration:g} s; the shortest possible is {shortest + 5e-4:.3f} s",
            )
        moving = sum(piece.motion.duration for piece in fastest if not piece.dwell)
        if not moving:  # the robot is at its targets already, and waits out the time as a lone move would
            return (
                [Piece.waiting(fastest[0].motion.start, duration - shortest), *fastest]
                if duration > shortest + 1e-6
                else fastest
            )
        pieces = []
        for piece in fastest:
            if piece.motion.duration and not piece.dwell:
                share = piece.motion.duration * (1 + (duration - shortest) / moving)
                piece = (
                    self._replanned(piece, timing._replace(duration=share)) if piece.joints else piece.lasting(share)
                )
            pieces.append(piece)
        return pieces

    def _replanned(self, piece: Piece, timing: Timing) -> Piece:
        assert piece.joints
        number, efforts = piece.spans[0].number, self.targets.efforts.copy()
        with naming(f"move {number}"):
            motion = self._moves.plan(piece.joints, piece.motion.start, timing)
        self.targets.efforts = efforts  # its target was counted when it was first solved
        return Piece.single(motion, number, piece.tool)

    def _thinning_notes(self, job: Job, planned: Trajectory, delivery: Delivery) -> list[str]:
        """A controller that is sent only some points keeps neither the path tolerance nor, always, the speed."""
        if not any(move.follows_tool_path for move in job.moves):
            return []
        notes = ["the controller joins thinned points, so the tool keeps driver.path_tolerance, not that of the plan"]
        if planned.duration < KEPT * delivery.trajectory.duration:
            share = 100 * planned.duration / delivery.trajectory.duration
            notes.append(f"to keep driver.path_tolerance, the whole job runs at {share:.0f} % of its speeds")
            if any(move.constant_speed for move in job.moves):
                raise MotionError(ErrorCode.PATH_TOLERANCE, f"{notes[-1]}; lower them to that")
        if job.path_tolerance:
            raise MotionError(ErrorCode.UNSUPPORTED, f"{notes[0]}; leave path_tolerance out of the job")
        return notes
