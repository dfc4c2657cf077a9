"""The check of stored programs at start-up and at a reload."""

import numpy as np
from msgspec.structs import replace

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.job import Job
from motiond.daemon.jobs.library import Library, in_first_slot
from motiond.daemon.jobs.lowering import lower
from motiond.daemon.jobs.planning import JobPlanner
from motiond.daemon.jobs.process_places import placed
from motiond.daemon.jobs.start_check import start_joints
from motiond.daemon.jobs.turns import refusal_of_all, turned, turns_of
from motiond.daemon.jobs.unit_hints import hinted_by_number
from motiond.models.arrays import Floats
from motiond.models.errors import MotionError, in_move, prefixed
from motiond.models.robot.model import Robot
from motiond.models.robot.tracks import ARM
from motiond.models.trajectory import JointState
from motiond.planners.sequence.moves import (
    AnyMove,
    BaseTarget,
    CartesianMove,
    Dwell,
    JointMove,
    JointTarget,
    PoseTarget,
    Spline,
)
from motiond.planners.sequence.sequencer import LoweredJob
from motiond.planners.sequence.targets import IkSolvers, Targets, within_ranges


def check_program(cell: Cell, planner: JobPlanner, library: Library, number: int) -> None:
    """Check it with no offset and in slot 1, as far as can be done without knowing where it will start."""
    program = library.program(number)
    with prefixed(library.file.programs[str(number)]):
        job = library.resolve(in_first_slot(program))
        try:
            lowered = lower(job, cell)
            start = _first_joints(lowered, cell.robot)
            if job.start_at:
                stated = start_joints(job.start_at, cell, planner.solvers, cell.robot.home)
                start, job = stated if job.start_at.joints else start, replace(job, start_at=None)
            if start is None:
                _check_reach_of_any_turn(job, lowered, cell, planner.solvers)
                return
        except MotionError as error:
            raise hinted_by_number(error, job.moves) from None
        planner.plan(job, JointState.at_rest(start))


def _first_joints(job: LoweredJob, robot: Robot) -> Floats | None:
    """If it begins with a joint move to joints or to a taught point, all the rest follows from those."""
    first = next((move for move in job.moves if not isinstance(move, Dwell)), None)
    if not isinstance(first, JointMove) or isinstance(first.target, BaseTarget):
        return None
    joints = first.target.joints if isinstance(first.target, JointTarget) else first.target.near
    with in_move(first.number):
        return None if joints is None else within_ranges(robot, joints, robot.home)


def _check_reach_of_any_turn(job: Job, lowered: LoweredJob, cell: Cell, solvers: IkSolvers) -> None:
    if not job.turns:
        try:
            return _check_reach(lowered, solvers)
        except MotionError as error:
            raise placed(error, lowered.moves) from None
    refusals = []
    for turn in turns_of(job):
        try:
            return _check_reach(lower(turned(job, turn), cell), solvers)
        except MotionError as error:
            refusals.append((turn, error))
    raise refusal_of_all(refusals)


def _check_reach(job: LoweredJob, solvers: IkSolvers) -> None:
    """Each target on its own: joints within their ranges, and poses within reach in some configuration."""
    targets = Targets(solvers, job.checker, seed=0)
    for move in job.moves:
        unlocked = replace(move, locked=())  # where its locked joints will stand is not known
        for target in _targets_of(move, solvers.robot):
            keeps = isinstance(target, PoseTarget) and target.configuration == "keep"
            with in_move(move.number):
                targets.goal(replace(target, configuration="any") if keeps else target, unlocked, solvers.robot.home)


def _targets_of(move: AnyMove, robot: Robot) -> list[JointTarget | PoseTarget]:
    match move:
        case JointMove(target=BaseTarget(joints=pose)):
            return [JointTarget(np.append(pose, robot.home[ARM]))]
        case JointMove():
            return [*map(JointTarget, move.via), move.target]
        case Spline():
            return [move.entry, move.target]
        case CartesianMove():
            return [move.target]
    return []
