"""Read the targets, solve them, and say which failed."""

import argparse
import itertools
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.cli.commands.ik.output import WRITERS, Answer
from motiond.daemon.cli.options import chosen_cell, chosen_format, chosen_start, numbers_from
from motiond.daemon.cli.output_file import writing_to
from motiond.daemon.jobs.job import Move
from motiond.daemon.jobs.unit_hints import hinted
from motiond.daemon.system.compilation import compile_progress
from motiond.daemon.system.progress import progress
from motiond.models.arrays import Floats
from motiond.models.csv_table import Table, read_table
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.freedom import freedom_of
from motiond.models.units import DEGREES_PER_RAD, MM_PER_M, POSE_NAMES, joints_to_user, pose_from_user
from motiond.models.wrong_units import pose_unit_warnings
from motiond.planners import IkResult, IkSolver
from motiond.planners.ik.configuration import configuration_names
from motiond.planners.ik.missing_axes import why_missed
from motiond.planners.ik.spare_joints import with_spare_joints_still
from motiond.planners.ik.task import MAX_VALUE
from motiond.planners.sequence.targets import ANGLE_TOLERANCE, POSITION_TOLERANCE

_CHUNK = 2048  # poses between two updates of the progress bar
_MAX_DISTANCE = MAX_VALUE * MM_PER_M


def solve_and_print(args: argparse.Namespace) -> int:
    cell = chosen_cell(args, shapes=False)
    table = _targets(args.poses, args.position_only)
    start = chosen_start(args, cell)
    write = WRITERS[chosen_format(args, WRITERS)]
    failures, first_failure = 0, None

    def counted(answers: Iterable[Answer]) -> Iterator[Answer]:
        nonlocal failures, first_failure
        for index, answer in enumerate(answers):
            if answer.joints is None:
                failures, first_failure = failures + 1, first_failure or (index, answer)
            advance(1)
            yield answer

    with progress("Solving", len(table.values) if len(table.values) > _CHUNK else None) as advance:
        with compile_progress():
            answers = counted((_every_solution if args.all else _solve)(args, cell, table, start))
            first_answer = next(answers)  # whatever is refused is refused here, before the output file is touched
        with writing_to(args.output) as file:
            write(file, cell.robot, itertools.chain([first_answer], answers))
    if first_failure:
        raise _refusal(table, failures, *first_failure)
    for warning in pose_unit_warnings(table.values[0].tolist()):
        print(f"note: {warning}", file=sys.stderr)
    return 0


def _refusal(table: Table, failures: int, index: int, answer: Answer) -> MotionError:
    which = "the pose"
    if table.lines:
        which = f"{failures} of {len(table.lines)} poses failed; the first, on line {table.lines[index]},"
    code = ErrorCode.OTHER_CONFIGURATION if answer.reaching else ErrorCode.UNREACHABLE
    typed = Move(pose=[*table.values[index].tolist(), 0.0, 0.0, 0.0][:6])
    return hinted(MotionError(code, f"{which} is {answer.problem}"), typed)


def _targets(words: list[str], position_only: bool) -> Table:
    """The poses in mm and degrees; one that was typed has no line."""
    layouts = [POSE_NAMES[:3], POSE_NAMES] if position_only else [POSE_NAMES]
    if len(words) == 1 and (Path(words[0]).is_file() or not re.fullmatch(r"[-+\d.eE,\s[\]]{2,}|.*,.*,.*", words[0])):
        with progress("Reading"):
            table = read_table(words[0], *layouts)
        if (far := np.abs(table.values[:, :3]).max(axis=1) > _MAX_DISTANCE).any():
            raise _invalid(
                f"{words[0]}: line {table.lines[far.argmax()]} is over {_MAX_DISTANCE:g} mm away; check its unit"
            )
        return table
    numbers = numbers_from(words, "the pose")
    if len(numbers) not in map(len, layouts):
        raise _invalid(f"the pose has {len(numbers)} numbers; give x y z rx ry rz, or x y z with --position-only")
    return Table(np.array([numbers]), POSE_NAMES[: len(numbers)], [], [])


def _tolerances(args: argparse.Namespace) -> tuple[float, float]:
    for flag, value in (("--tolerance", args.tolerance), ("--angle-tolerance", args.angle_tolerance)):
        if value is not None and not 1e-10 <= value <= 180:
            raise _invalid(f"{flag} is {value:g}; give a number from 1e-10 to 180")
    return (
        args.tolerance / MM_PER_M if args.tolerance else POSITION_TOLERANCE,
        args.angle_tolerance / DEGREES_PER_RAD if args.angle_tolerance else ANGLE_TOLERANCE,
    )


def _solver(args: argparse.Namespace, cell: Cell, method: str) -> IkSolver:
    tolerance, angle_tolerance = _tolerances(args)
    return IkSolver(
        cell.robot,
        method,
        args.mode,
        not args.no_refine,
        tolerance,
        args.seed,
        angle_tolerance=angle_tolerance,
        policy=cell.policy if method == "rl-de" else None,
        target=_kind(args),
        configuration=(args.configuration or ("keep" if args.start and not args.all else "any")).lower(),
        locked=args.lock,
        rounded=not (args.tolerance or args.angle_tolerance or args.no_refine),
    )


def _kind(args: argparse.Namespace) -> str:
    return "position" if args.position_only else "axis" if args.free_spin else "pose"


def _poses(values: Floats) -> Floats:
    return pose_from_user(np.pad(values, ((0, 0), (0, 6 - values.shape[1]))))


def _solve(args: argparse.Namespace, cell: Cell, table: Table, start: Floats) -> Iterator[Answer]:
    solver, broken = _solver(args, cell, args.method or cell.file.planning.ik), False
    for first in range(0, len(table.values), _CHUNK):
        # Each chunk of a path begins with the last pose of the chunk before, so that a jump there is seen too.
        overlap = int(args.path and first > 0)
        chunk = _poses(table.values[first - overlap : first + _CHUNK])
        labels, answers = table.labels[first - overlap : first + _CHUNK], []
        if not broken:
            found = solver.solve_path(chunk, start) if args.path else solver.solve_many(chunk, start)
            if args.start and not args.path:
                _keep_spare_joints_still(solver, found, start, _kind(args))
            answers, start = _answers(cell, found, labels, args.path), found.q[-1] if args.path else start
            _name_missing_axes(solver, found, chunk, answers, _kind(args), args.path)
        for index in range(overlap, len(chunk)):
            if broken:
                yield Answer(labels[index] if labels else None, None, None, None, problem="after the break in the path")
            else:
                broken = args.path and answers[index].joints is None
                yield answers[index]


def _keep_spare_joints_still(solver: IkSolver, found: IkResult, start: Floats, kind: str) -> None:
    """In place, as a job's pose move does."""
    if (freedom := freedom_of(solver.robot, solver.locked)).spare:
        for index in np.flatnonzero(found.success):
            found.q[index] = with_spare_joints_still(solver.robot, freedom, found.q[index], start, kind)


def _name_missing_axes(
    solver: IkSolver, found: IkResult, poses: Floats, answers: list[Answer], kind: str, on_path: bool
) -> None:
    freedom = freedom_of(solver.robot, solver.locked)
    for index in np.flatnonzero(~found.success)[: 1 if on_path else None]:
        if not answers[index].reaching and (
            why := why_missed(solver.robot, freedom, found.q[index], poses[index], kind)
        ):
            answers[index].problem = f"not possible, as {why}"


def _answers(cell: Cell, found: IkResult, labels: Sequence[str], on_path: bool) -> list[Answer]:
    joints, solved = joints_to_user(cell.robot, found.q).tolist(), found.success
    distances, angles = found.position_error * MM_PER_M, found.orientation_error * DEGREES_PER_RAD
    nothing = [None] * len(joints)
    names = configuration_names(cell.robot, found.q) or nothing
    answers = list(map(Answer, labels or nothing, joints, distances.tolist(), angles.tolist(), names))
    reaching = [] if solved.all() else found.reaching
    for index in np.flatnonzero(~solved):
        answer = answers[index]
        answer.joints, answer.closest, answer.configuration = None, answer.joints, None
        answer.reaching = reaching[index]
        if on_path and index > 0:
            answer.problem = "not reachable from the pose before without a jump in the joints, if at all"
        elif answer.reaching:
            answer.problem = f"reachable only in another configuration: {', '.join(answer.reaching)}"
        else:
            answer.problem = f"out of reach by {distances[index]:.4g} mm and {angles[index]:.3g} deg"
    return answers


def _every_solution(args: argparse.Namespace, cell: Cell, table: Table, start: Floats) -> list[Answer]:
    from motiond.planners.ik.closed_form import all_solutions

    if len(table.values) > 1 or args.path or args.configuration or args.method not in (None, "analytic"):
        raise _invalid("--all lists the closed form of one pose; give no --path, --configuration or other --method")
    solver, poses = _solver(args, cell, "analytic"), _poses(table.values)
    solutions = all_solutions(cell.robot, poses[0], start, *_tolerances(args))
    if not len(solutions) and (nearest := solver.solve(poses[0], start)).success:  # a rounded pose, on few joints
        solutions = all_solutions(cell.robot, cell.robot.fk(nearest.q), start, *_tolerances(args))
    starts = solutions if len(solutions) else start[None]  # with no solution, the closest miss
    return _answers(cell, solver.solve_many(poses.repeat(len(starts), axis=0), starts), [], False)


def _invalid(message: str) -> MotionError:
    return MotionError(ErrorCode.INVALID_REQUEST, message)
