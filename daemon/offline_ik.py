"""The work of `motiond ik`: read the targets, solve them, and say which failed."""

import argparse
import math
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from motiond.daemon.cell import Cell
from motiond.daemon.commands.options import chosen_cell
from motiond.daemon.compilation import compile_progress
from motiond.daemon.ik_output import WRITERS, Answer
from motiond.daemon.tables import Table, read_table
from motiond.daemon.targets import ANGLE_TOLERANCE, POSITION_TOLERANCE, Targets
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.units import DEGREES_PER_RAD, MM_PER_M, POSE_NAMES, joints_to_user, pose_from_user
from motiond.planners import IkResult, IkSolver
from motiond.planners.ik.configuration import configuration_names

_CHUNK = 512  # poses between two updates of the progress bar


def solve_and_print(args: argparse.Namespace) -> int:
    cell = chosen_cell(args)
    robot = cell.robot
    table = _targets(args.poses, args.position_only, args.output)
    start = Targets(cell).joints(_numbers(args.start, "--start"), robot.home) if args.start else robot.home
    with compile_progress():
        answers = _every_solution(args, cell, table, start) if args.all else list(_solve(args, cell, table, start))
    ending = args.output.suffix[1:].lower() if args.output else ""
    with args.output.open("w", encoding="utf-8", newline="") if args.output else nullcontext(sys.stdout) as file:
        WRITERS[args.format or (ending if ending in WRITERS else "table")](file, robot, answers)
    failed = [index for index, answer in enumerate(answers) if answer.joints is None]
    if not failed:
        return 0
    first, message = failed[0], answers[failed[0]].problem
    if table.lines:
        message = f"{len(failed)} of {len(answers)} poses failed; the first, on line {table.lines[first]}, is {message}"
    else:
        message = f"the pose is {message}"
    if 0 < np.abs(table.values[:, :3]).max() < 5:
        message += "; positions are in mm, and these look like metres"
    raise MotionError(ErrorCode.OTHER_CONFIGURATION if answers[first].reaching else ErrorCode.UNREACHABLE, message)


def _numbers(words: Sequence[str], what: str) -> list[float]:
    """Numbers typed with spaces between them, or as one list with commas."""
    text = " ".join(words).strip("[] ")
    if len(words) > 1 and re.search(r"\d,\d", text):
        raise _invalid(f"{what} is {text[:80]!r}; write decimals with a point")
    try:
        numbers = [float(word) for word in re.split(r"\s*,\s*|\s+", text)]
    except ValueError:
        raise _invalid(f"{what} is {text[:80]!r}; give numbers only") from None
    if not all(map(math.isfinite, numbers)):
        raise MotionError(ErrorCode.NOT_FINITE, f"{what} is {text[:80]!r}; give finite numbers")
    return numbers


def _targets(words: list[str], position_only: bool, output: Path | None) -> Table:
    """The poses in mm and degrees; one that was typed has no line."""
    layouts = [POSE_NAMES[:3], POSE_NAMES] if position_only else [POSE_NAMES]
    if len(words) == 1 and (Path(words[0]).is_file() or not re.fullmatch(r"[-+\d.eE,\s[\]]{2,}|.*,.*,.*", words[0])):
        if output and output.exists() and words[0] != "-" and output.samefile(words[0]):
            raise _invalid(f"--output {output} would overwrite the poses; name another file")
        return read_table(words[0], *layouts)
    numbers = _numbers(words, "the pose")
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
        target="position" if args.position_only else "axis" if args.free_spin else "pose",
        configuration=(args.configuration or ("keep" if args.start and not args.all else "any")).lower(),
        locked=args.lock,
    )


def _poses(table: Table) -> Floats:
    return pose_from_user(np.pad(table.values, ((0, 0), (0, 6 - table.values.shape[1]))))


def _solve(args: argparse.Namespace, cell: Cell, table: Table, start: Floats) -> Iterator[Answer]:
    solver, poses = _solver(args, cell, args.method or cell.file.planning.ik), _poses(table)
    broken = False
    for first in _with_progress(len(poses)):
        # Each piece of a path begins with the last pose of the piece before, so that a jump there is seen too.
        again = int(args.path and first > 0)
        piece = poses[first - again : first + _CHUNK]
        found = solver.solve_path(piece, start) if args.path else solver.solve_many(piece, start)
        labels = table.labels[first - again : first + _CHUNK]
        for answer in _answers(cell, found, labels, args.path and not broken)[again:]:
            if broken:
                answer = Answer(answer.name, None, None, None, problem="after the break in the path")
            broken = args.path and answer.joints is None
            yield answer
        if args.path:
            start = found.q[-1]


def _with_progress(count: int) -> Iterator[int]:
    if count <= _CHUNK:
        yield 0
        return
    from tqdm import tqdm

    with tqdm(total=count, unit="pose", delay=1, leave=False, mininterval=0.1 if sys.stderr.isatty() else 5) as bar:
        for first in range(0, count, _CHUNK):
            yield first
            bar.update(min(_CHUNK, count - first))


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
    solver, poses = _solver(args, cell, "analytic"), _poses(table)
    solutions = all_solutions(cell.robot, poses[0], start, *_tolerances(args))
    starts = solutions if len(solutions) else start[None]  # with no solution, the closest miss
    return _answers(cell, solver.solve_many(poses.repeat(len(starts), axis=0), starts), [], False)


def _invalid(message: str) -> MotionError:
    return MotionError(ErrorCode.INVALID_REQUEST, message)
