"""A job that blends on from the one before it: where it can, and the one job that the two are planned as."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.gates.gate import Gate
from motiond.daemon.jobs.job import Job
from motiond.daemon.jobs.lowering import joint_timing
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import JointState, Trajectory
from motiond.models.units import MM_PER_M, joints_to_user
from motiond.planners.cartesian.curve import TURN_LENGTH
from motiond.planners.compensation.history import History
from motiond.planners.sequence.takeover import OpenEnd, Takeover

_AFTER_STOP = 1e-9  # s; what happens at a stop stays with the plan that has it
_BEFORE_BLEND = 0.02  # s before a move leaves its own path, at which it is taken up at the latest
_SLIVER = 1e-3  # s; less of a move's own path is too little to be timed, and is left to the plan before
_BLEND_SHARE = 0.9  # of the way left to the target, that a late blend may use
_NO_POSE: dict[str, Any] = {"pose": None, "position": None, "near": None, "configuration": "keep", "free_spin": False}
_MOVE_NUMBER = re.compile(r"\bmove (\d+)")  # the verifier also names moves in mid-sentence


class LeadMove(Struct, frozen=True, omit_defaults=True):
    """One of the last moves of the jobs before."""

    job: Job  # resolved, with that move alone
    number: int  # in its own job
    anchor: list[float]  # the joints [rad or m] at the corner that it runs from
    radius: float = 0.0  # m, of the blend at that corner
    ends_job: bool = False


class Handover(Struct, frozen=True, omit_defaults=True):
    """All that a plan depends on of the motion before it, besides its start state. The run log keeps it."""

    lead: list[LeadMove] = field(default_factory=list)
    history: list[list[list[list[float]]]] | None = None  # a `History`

    def lowered(self, cell: Cell) -> Takeover:
        history = History(*np.array(self.history)) if self.history else None
        if not self.lead:
            return Takeover(history=history)
        timings = [joint_timing(each.job, cell) for each in self.lead]
        return Takeover(np.array(self.lead[0].anchor), self.lead[0].radius, timings, history)


class Join(NamedTuple):
    """A splice point at which the next job can blend on."""

    at: float
    state: JointState
    moves: list[LeadMove]  # from there on
    target: Floats  # (n,) the last one's

    def lead(self, cell: Cell) -> list[LeadMove]:
        """For a robot that is within the last blend's radius already, that blend shrinks."""
        if len(self.moves) > 1 or not self.state.moving:
            return self.moves
        last, joints = self.moves[0], self.state.position
        (move,) = last.job.moves
        here, there = cell.tip(move.tool).fk(np.array([joints, self.target]))[:, :3, 3]
        left = max(math.dist(here, there), TURN_LENGTH * np.abs(self.target - joints).max())
        shrunk = replace(move, blend=min(move.blend, float(_BLEND_SHARE * left * MM_PER_M)))
        return [replace(last, job=replace(last.job, moves=[shrunk]))]


@dataclass(frozen=True)
class Ending:
    """The end of a plan whose last move asks to blend. Times are the trajectory's, as in `OpenEnd`."""

    moves: list[LeadMove]
    own_paths: list[tuple[float, float]]  # for each move, the times between which it can be taken up
    sets_off: float
    best: float
    braking: float

    @classmethod
    def of(cls, job: Job, lead: Sequence[LeadMove], end: OpenEnd, gates: Sequence[Gate], cell: Cell) -> "Ending":
        """`job` has the moves of its `lead` in front. A move is taken up only after its wait."""
        moves, own_paths = [], []
        waits = {gate.move: gate.time + _AFTER_STOP for gate in gates if gate.kind == "wait" and not gate.at_rest}
        for each in end.moves:
            move = replace(job.moves[each.number - 1], with_offset=False)
            if each.goal is not None:  # so that no other solution is chosen for it
                move = replace(move, joints=joints_to_user(cell.robot, each.goal).tolist(), **_NO_POSE)
            if each.number <= len(lead):
                own = lead[each.number - 1]
            else:
                own = LeadMove(job, each.number - len(lead), [], ends_job=each.number == len(job.moves))
            alone = replace(own.job, moves=[move], id=None)
            moves.append(replace(own, job=alone, anchor=each.anchor.tolist(), radius=float(each.radius)))
            joins = max(each.joins, waits.get(each.number, 0.0))
            if each.leaves - joins < _SLIVER:
                own_paths.append((max(joins, each.leaves), each.leaves))
            else:
                own_paths.append((joins, max(joins, each.leaves - _BEFORE_BLEND)))
        return cls(moves, own_paths, end.sets_off, end.best, end.braking)

    def join_after(self, earliest: float, motion: Trajectory) -> Join | None:
        """The best splice point that is left."""
        for index, (first, last) in enumerate(self.own_paths):
            if max(earliest, first) > last:
                continue
            at = min(max(self.best, first, earliest), last)
            state = motion.state_at(at)
            if at <= self.sets_off:
                at, state = at + _AFTER_STOP, JointState.at_rest(state.position)
            return Join(at, state, self.moves[index:], motion.end)
        return None


def with_lead(job: Job, lead: Sequence[LeadMove], cell: Cell) -> Job:
    """The moves of `lead` and then those of the resolved job, within the tightest of their tolerances."""
    if not lead:
        return job
    if job.duration:
        raise MotionError(ErrorCode.UNSUPPORTED, "the next job states a duration")
    jobs = [*(each.job for each in lead), job]
    first, *others = (move for each in jobs for move in each.moves)
    stated = [each.path_tolerance for each in jobs if each.path_tolerance]
    if stated and len(stated) < len(jobs) and not cell.driver.accuracy(cell.robot):
        stated.append(cell.file.planning.path_tolerance)
    # The first move has begun, or else the plan before keeps its wait.
    return replace(job, moves=[replace(first, wait={}), *others], path_tolerance=min(stated, default=None))


def own_numbers(lead: Sequence[LeadMove]) -> Callable[[int], int]:
    """From a move's number in the plan to that in its own job."""
    return lambda number: lead[number - 1].number if 0 < number <= len(lead) else number - len(lead)


def own_refusal(error: MotionError, lead: Sequence[LeadMove]) -> MotionError:
    """With the job's own numbers for its moves, unless it is about the lead."""
    if any(int(number) <= len(lead) for number in _MOVE_NUMBER.findall(error.message)):
        return error
    return error.reworded(_MOVE_NUMBER.sub(lambda found: f"move {int(found[1]) - len(lead)}", error.message))


def reason_to_stop(error: MotionError, lead: Sequence[LeadMove]) -> MotionError:
    """A refusal of the two jobs as one, in words for a note of the earlier job."""

    def named(found: re.Match[str]) -> str:
        number = int(found[1])
        return f"move {own_numbers(lead)(number)}" + " of the next job" * (number > len(lead))

    return error.reworded(_MOVE_NUMBER.sub(named, error.message))
