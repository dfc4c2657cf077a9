"""Tool paths on tracks: with the base parked if the arm can manage, and else planned as a whole."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot
from motiond.models.robot.tracks import ARM, BASE_JOINTS
from motiond.models.trajectory import Trajectory
from motiond.planners.cartesian.tracing import MAX_LENGTH, CurveLost, Recovery
from motiond.planners.mobile.placement import BasePlacer, SolveIk
from motiond.planners.mobile.tracing import FLIPPERS, BaseMobility, TrackedTracer
from motiond.planners.polynomials.piecewise import columns_of
from motiond.planners.whole_path.passes import Pass, PlanPasses
from motiond.planners.whole_path.planner import plan_whole_path
from motiond.planners.whole_path.problem import Blocked, PathProblem

AT_POSE = 1e-5  # in any entry of a pose's matrix

_MAX_LOCAL_LENGTH = 3.0  # m; on a longer path, differential IK alone takes long to fail and seldom succeeds


def plan_on_tracks(problem: PathProblem, parked_entries: Iterable[Floats], plan: PlanPasses) -> list[Pass]:
    """Or `Blocked`.

    Args:
        parked_entries: (n,) joints at the first pose, from which to try the arm alone.
        plan: plans the whole path.
    """
    if (length := float(problem.offsets[-1])) > MAX_LENGTH:
        message = f"the path is {length:.4g} m long; split it at {MAX_LENGTH:g} m"
        raise MotionError(ErrorCode.TOO_LARGE, message, value=length, bound=MAX_LENGTH)
    if not problem.free_spin:
        for entry in parked_entries:
            if paths := _traced(problem, entry, BaseMobility.PARKED):
                return [Pass.whole(problem.curves, paths)]
    elif problem.drives:
        with suppress(Blocked):
            of_arm = problem.free & (np.arange(problem.tip.dof) >= ARM.start)
            return [Pass.whole(problem.curves, plan_whole_path(problem._replace(free=of_arm)))]
    try:
        return plan(problem)
    except Blocked as blocked:
        if not problem.drives and blocked.code in (ErrorCode.UNREACHABLE, ErrorCode.JOINT_LIMIT):
            blocked.code, blocked.cause = ErrorCode.BASE_MUST_MOVE, f"{blocked.cause} with the base parked"
            blocked.remedy = "let the base drive, or park it elsewhere"
        # The search keeps margins, and a robot that starts at the very end of its reach may have a way without them.
        if problem.drives and not (problem.can_enter or problem.free_spin) and problem.offsets[-1] <= _MAX_LOCAL_LENGTH:
            for base in (BaseMobility.CALM, BaseMobility.AGILE):
                if paths := _traced(problem, problem.start, base):
                    return [Pass.whole(problem.curves, paths)]
        raise


def parked_entries(robot: Robot, placer: BasePlacer, solve: SolveIk, start: Floats) -> Iterator[Floats]:
    """For the pose that `solve` is for: the nearest joints, then those with the arm in mid-range."""
    centred = start.copy()
    bounded = np.isfinite(robot.lower) & ~np.isin(robot.joint_names, [*BASE_JOINTS, FLIPPERS])
    centred[bounded] = (robot.lower[bounded] + robot.upper[bounded]) / 2
    centred[ARM] = centred.clip(robot.lower, robot.upper)[ARM]
    for seed in (start, centred):
        if (joints := placer.parked(solve, seed).joints) is None:
            return
        yield joints


def _traced(problem: PathProblem, entry: Floats, base: BaseMobility) -> list[Trajectory] | None:
    """By differential IK alone, if that gets to the end clear of everything."""
    tracer, dof = problem.tracer, problem.tip.dof
    assert isinstance(tracer, TrackedTracer)
    for mobility in tracer.mobilities(base):
        with suppress(CurveLost):
            paths = tracer.attempt(problem.curves, entry, mobility, problem.tolerance, Recovery.SUBDIVIDE)
            is_clear = problem.checker.is_clear_throughout(Trajectory.join([columns_of(p, slice(dof)) for p in paths]))
            if is_clear and (problem.can_enter is None or problem.can_enter(entry)):
                return paths
    return None
