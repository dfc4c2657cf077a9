"""The plan of a recovery: a pure function of the cell, what is kept of the stopped job, and the start.

The stopped job is planned again, which gives the very path that it ran. Part of that is timed anew, from rest, and is
then slowed, prepared and verified like any job.
"""

from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.carrying import Load
from motiond.daemon.jobs.free_moves import MAX_CAUTIOUS_ATTEMPTS
from motiond.daemon.jobs.gates.effects import gate_notes
from motiond.daemon.jobs.job import Job, Move
from motiond.daemon.jobs.joining import Handover, own_refusal, with_lead
from motiond.daemon.jobs.lowering import jog_speeds, lower
from motiond.daemon.jobs.planning import JobPlanner, Plan
from motiond.daemon.jobs.recovery.events import backing_out, resuming, switches_left, unprompted_waits
from motiond.daemon.jobs.recovery.off_path import require_in_line, require_near
from motiond.daemon.jobs.recovery.parts import (
    handovers_at,
    held_at,
    parted,
    putting_down,
    require_free,
    revisits,
    seating,
)
from motiond.daemon.jobs.recovery.stopped import Stopped, nothing_to_recover
from motiond.daemon.jobs.turns import turned
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError, prefixed
from motiond.models.geometry.segment import project_onto_segments
from motiond.models.robot.dynamics.loaded import Loads
from motiond.models.shapes import NOTHING, Carried, in_order
from motiond.models.trajectory import JointState, Trajectory
from motiond.models.units import MM_PER_M
from motiond.planners.sequence.carrying import holds_of, loads_of
from motiond.planners.sequence.context import Caution
from motiond.planners.sequence.legs import require_not_too_long
from motiond.planners.sequence.moves import AnyMove, JointMove, PoseTarget
from motiond.planners.sequence.notes import worded
from motiond.planners.sequence.out_of_range import robot_for_returning_to
from motiond.planners.sequence.retracing.course import Course, Retracing
from motiond.planners.sequence.retracing.legs import Piece, along, beside, in_line_with, move_at, tool_gap
from motiond.planners.sequence.retracing.locating import Window, locate
from motiond.planners.sequence.retracing.source import Source
from motiond.planners.sequence.robot_base import robot_base_of
from motiond.planners.sequence.slowing.interface import PredictedTracking
from motiond.planners.sequence.takeover import Takeover
from motiond.planners.sequence.targets import Targets
from motiond.planners.verifier.collision.holds import Hold
from motiond.planners.verifier.retracing import verify_retracing

_NOTED_GAP = 1e-4  # m


def plan_any(
    planner: JobPlanner,
    job: Job,
    start: JointState,
    carried: Carried,
    handover: Handover | None,
    stopped: Stopped | None,
) -> Plan:
    """A recovery of what has `stopped`, or else an ordinary job."""
    if job.recover is None or stopped is None:
        return planner.plan(job, start, carried, handover)
    with prefixed(f"job {stopped.origin.id}"):
        recovery = _Recovery(planner, stopped, start.position, carried, switches=job.recover == "resume")
        return recovery.back() if job.recover == "back" else recovery.resume()


class _Recovery:
    def __init__(
        self, planner: JobPlanner, stopped: Stopped, joints: Floats, carried: Carried, *, switches: bool
    ) -> None:
        self._job, self._original = _planned_again(planner, stopped)
        if widened := robot_for_returning_to(planner.cell.robot, self._original.trajectory.start):
            planner = JobPlanner(replace(planner.cell, robot=widened), planner.library)
        self._planner, self._stopped, self._joints = planner, stopped, joints
        self._cell = cell = planner.cell
        to_come = {event.value for event in switches_left(self._original, stopped) if event.kind == "carry"}
        self._lowered = lower(_carrying_only(self._job, to_come if switches else set()), cell, carried)
        self._base, slowdown = robot_base_of(cell.robot, cell.policy), 1 / self._original.speed_share
        times = [each.at([slowdown * instant for instant in each.instants]) for each in self._original.times]
        self._loaded = [
            each._replace(move=_loaded_as(each.move, move))
            for each, move in zip(times, self._lowered.moves, strict=True)
        ]
        self._source = source = Source(self._original.prepared.trajectory, self._loaded)
        self._tip = move_at(source, stopped.setpoint).tool.tip
        self._here = self._located(cell)
        self._move = msgspec.structs.replace(stopped, setpoint=self._here).move
        self._held_here, self._carried = held_at(times, self._here), carried
        # A robot that was backed out to a handover had left it before, with the part free.
        is_first_pass = stopped.farthest < self._here or source.stands_between(self._here, stopped.farthest)
        self._handovers = handovers_at(source, times, self._here) if is_first_pass else []
        if not switches:  # a part that somebody has let go here lies in its place, as if the job had done it
            to_come -= {move.number for move in self._handovers if move.carried - move.carried_after - carried}
        self._revisits = revisits(times, to_come, backwards=not switches)
        source.times = putting_down(self._loaded, self._revisits)

    def back(self) -> Plan:
        origin = self._stopped.origin
        if (safe := origin.safe_move_by(self._here)) is None:
            later = f"its first is move {min(origin.safe)}" if origin.safe else 'mark one with "safe": true'
            problem = f"it stands in move {self._move}, and has passed no safe move; {later}"
            raise MotionError(ErrorCode.NO_SAFE_MOVE, problem)
        notes = [f"it backs out of job {origin.id}, to move {safe}"]
        number = safe + len(origin.lead)
        if not self._source.stands_between(self._source.times[number - 1].end, self._here):
            require_free(self._handovers, self._carried)
        if self._source.times[number - 1].corner is not None:
            with suppress(MotionError):
                return self._back_to(number, self._target_of(number), notes)
            notes.append(f"it ends in the blend of move {safe}, as it has no straight way from there to the target")
        return self._back_to(number, None, notes)

    def resume(self) -> Plan:
        source, here = self._source, self._here
        pieces = [along(source, span, self._base, 1.0) for span in source.between(here, source.motion.duration)]
        notes = [f"it resumes job {self._stopped.origin.id}, from move {self._move}"]
        return self._verified(self._on_path(here), pieces, None, None, notes)

    def _located(self, cell: Cell) -> float:
        stopped, joints, motion = self._stopped, self._joints, self._source.motion
        if stopped.safe_target is not None:
            way = np.array([self._on_path(stopped.setpoint), stopped.safe_target])
            require_near(cell, self._tip, joints, way[0] + project_onto_segments(way, joints)[0] * (way[1] - way[0]))
            return stopped.setpoint
        window = Window(stopped.earliest, stopped.setpoint, stopped.latest)
        here = locate(self._source, self._tip, joints, window, cell.driver.capabilities().max_lag + stopped.unseen)
        require_near(cell, self._tip, joints, motion.state_at(here).position)
        return here

    def _on_path(self, time: float) -> Floats:
        return self._source.motion.state_at(time).position

    def _beside(self, time: float, start: Floats, goal: Floats, puts_down: Carried = NOTHING) -> list[Piece]:
        cell, tool_speed = self._cell, self._cell.file.jog.speed / MM_PER_M
        return list(beside(self._source, time, cell.robot, (start, goal), jog_speeds(cell), tool_speed, puts_down))

    def _target_of(self, number: int) -> Floats:
        """The joints at the corner that a move's blend cuts off."""
        times = self._source.times[number - 1]
        if times.corner_joints is not None:
            return times.corner_joints
        assert times.corner is not None
        keys = {"number": number, "tool": times.move.tool, "locked": times.move.locked}
        move = JointMove(PoseTarget(times.corner), parked=True, **keys)  # type: ignore[arg-type]
        targets = Targets(self._planner.solvers, self._lowered.checker, seed=0)
        return self._base.waypoints(move, self._on_path(times.end), targets)[-1]

    def _back_to(self, safe: int, target: Floats | None, notes: list[str]) -> Plan:
        source, cell = self._source, self._cell
        end, share = min(source.times[safe - 1].end, self._here), cell.file.recovery.speed / 100
        pieces = [along(source, span, self._base, share) for span in source.between(self._here, end)]
        if target is None:
            return self._verified(self._on_path(self._here), pieces, safe, None, notes)
        if not pieces:
            return self._verified(target, [], safe, target, notes)
        pieces += self._beside(end, self._on_path(end), target)
        return self._verified(self._on_path(self._here), pieces, safe, target, notes)

    def _verified(
        self, entry: Floats, pieces: list[Piece], safe: int | None, target: Floats | None, notes: list[str]
    ) -> Plan:
        """The way to `entry`, and then `pieces`: back to move `safe` and any `target` beside the path, or else on."""
        cell, source, here = self._cell, self._source, self._here
        start = in_line_with(cell.robot, self._joints, entry)
        seated = self._held_here if np.array_equal(entry, self._on_path(here)) else NOTHING
        approach = self._beside(here, start, entry, seated)
        if (gap := tool_gap(self._tip, start, entry)) > _NOTED_GAP and self._stopped.safe_target is None:
            notes = [*notes, f"the tool first returns to its path, from {gap * MM_PER_M:.1f} mm off"]
        pieces, at_rest = approach + pieces, JointState.at_rest(start)
        slowed = self._planner.slowing(self._lowered, at_rest).slow([piece.leg for piece in pieces], None)
        require_not_too_long(slowed.legs)
        require_in_line(cell, slowed.tracking.tool_deviation, self._joints, start)

        motions = [leg.motion for leg in slowed.legs]
        planned = Trajectory.join(motions) if motions else Trajectory.still(start)
        ends = np.cumsum([0.0, *(motion.duration for motion in motions)])
        course = Course.of(
            source.motion, here, [(each, piece.span) for each, piece in zip(motions, pieces, strict=True)]
        )
        on_path = course.cut(ends[len(approach)], ends[-1 - sum(piece.is_beside for piece in pieces[len(approach) :])])
        if not all(piece.is_beside for piece in pieces):
            verify_retracing(cell.robot, planned, source.motion, *on_path)
        stops = [float(end) for end, leg in zip(ends[1:], slowed.legs, strict=True) if leg.moves_robot]
        if safe is None:
            schedule = resuming(self._original, self._stopped, cell.file, on_path, stops)
            holds = holds_of([each.at(on_path.own_times(each.instants).tolist()) for each in self._loaded])
        else:
            schedule = backing_out(self._original, on_path, safe, stops)
            course = course.ending_at(min(source.times[safe - 1].end, here))
            holds = [Hold(held, 0.0, planned.duration) for held in in_order(source.times[0].move.carried) if motions]
        planned.events = tuple(schedule.events)

        holds = list(seating(parted(holds, self._revisits, on_path), seated, float(ends[len(approach)])))
        plan = self._prepared(planned, holds, loads_of(slowed.legs), slowed.tracking, at_rest)
        slowdown, lead = 1 / plan.speed_share, self._stopped.origin.lead
        numbers = [max(number - len(lead), 1) for number in schedule.move_numbers]
        unprompted = unprompted_waits(self._original, self._stopped, here)
        gates = [gate._replace(required=gate.kind == "wait" and gate.move in unprompted) for gate in plan.gates]
        return replace(
            plan,
            notes=notes + worded(slowed.notes + gate_notes([], gates, cell), len(lead)),
            gates=tuple(gate._replace(move=max(gate.move - len(lead), 1)) for gate in gates),
            move_ends=slowdown * schedule.move_ends,
            move_tools=self._original.move_tools[len(lead) :],
            is_recoverable=True,
            retracing=Retracing(course._replace(times=slowdown * course.times), numbers, safe is not None, target),
        )

    def _prepared(
        self,
        planned: Trajectory,
        holds: list[Hold],
        loads: Loads | None,
        tracking: PredictedTracking,
        start: JointState,
    ) -> Plan:
        """A controller that is sent only some points may have to keep closer to the path than it usually does."""
        job, refusals = msgspec.structs.replace(self._job, duration=None), []
        for attempt in range(MAX_CAUTIOUS_ATTEMPTS if self._cell.driver.thinning_error() else 1):
            lowered = self._lowered._replace(caution=Caution(thinning_share=0.5**attempt))
            try:
                return self._planner.prepared(job, lowered, planned, holds, loads, tracking, start)
            except MotionError as error:
                refusals.append(error.with_traceback(None))
                if error.code not in (ErrorCode.COLLISION, ErrorCode.SELF_COLLISION):
                    break
        raise own_refusal(refusals[0], self._stopped.origin.lead)


def _carrying_only(job: Job, numbers: set[int]) -> Job:
    """The job, in which parts change hands in those moves alone."""
    moves = [
        move if number in numbers else msgspec.structs.replace(move, carry=None) if move.has_target else Move(safe=True)
        for number, move in enumerate(job.moves, 1)
    ]
    return msgspec.structs.replace(job, moves=moves)


def _loaded_as(move: AnyMove, other: AnyMove) -> AnyMove:
    return msgspec.structs.replace(
        move, **{key: getattr(other, key) for key in (*Load._fields, "loaded", "loaded_after")}
    )


def _planned_again(planner: JobPlanner, stopped: Stopped) -> tuple[Job, Plan]:
    """Both count any lead among their moves."""
    cell, origin, changed = planner.cell, stopped.origin, "the cell file or motiond has changed since it stopped"
    try:
        job = with_lead(turned(origin.decoded(), origin.turn) if origin.turn else origin.decoded(), origin.lead, cell)
        takeover = origin.handover.lowered(cell) if origin.handover else Takeover()
        plan = planner.plan_whole(job, origin.start_state, frozenset(origin.carried), takeover)
    except (MotionError, LookupError, ValueError) as error:
        raise nothing_to_recover(f"{changed}, and it is now refused: {error}") from None
    if not origin.is_planned_as(plan):
        raise nothing_to_recover(f"{changed}, and it would now be planned otherwise")
    return job, plan
