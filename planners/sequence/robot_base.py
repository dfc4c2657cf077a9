"""All that differs, in planning a job, between an arm on a fixed base and one on tracks."""

from collections.abc import Iterable
from functools import partial
from typing import Protocol

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.robot.freedom import freedom_of
from motiond.models.robot.model import Robot
from motiond.models.robot.tracks import ARM, BASE, BASE_JOINTS
from motiond.models.trajectory import Trajectory
from motiond.planners.cartesian.arm_tracing import ArmTracer
from motiond.planners.cartesian.curve import ToolCurve
from motiond.planners.cartesian.tracing import Tracer
from motiond.planners.ik.result import IkResult
from motiond.planners.mobile.belts import with_belts
from motiond.planners.mobile.driving import moves_base, require_parked, without_sidestep
from motiond.planners.mobile.planner import TrackedPlanner
from motiond.planners.mobile.tool_paths import plan_on_tracks
from motiond.planners.mobile.tracing import TrackedTracer
from motiond.planners.sequence.locks import with_locked_at
from motiond.planners.sequence.moves import (
    BaseMove,
    BaseTarget,
    CartesianMove,
    JointMove,
    JointTarget,
    PoseTarget,
    Spline,
    Tool,
)
from motiond.planners.sequence.targets import ANGLE_TOLERANCE, Targets, named_joints, within_ranges
from motiond.planners.timing.speed_override import RampLimits
from motiond.planners.verifier.collision import CollisionChecker
from motiond.planners.whole_path.passes import Pass, PlanPasses
from motiond.planners.whole_path.problem import PathProblem

_MAX_TRACERS = 32  # that are kept; clients choose locks freely


class RobotBase(Protocol):
    """Joints are (n,), in rad or m."""

    def waypoints(self, move: JointMove, start: Floats, targets: Targets) -> list[Floats]:
        """The joints at the move's start, at each of its via points, and at its target."""

    def drives(self, start: Floats, goal: Floats) -> bool:
        """Whether the base itself has to move between these joints."""

    def spline_entry(self, move: Spline, start: Floats, targets: Targets) -> Floats:
        """The nearest joints at its first pose."""

    def search_start(self, entry: PoseTarget, move: BaseMove, start: Floats, targets: Targets) -> Floats:
        """The joints near which a whole path is to begin, if a joint move leads to its first pose."""

    def parked_entries(self, move: Spline, start: Floats, targets: Targets) -> Iterable[Floats]:
        """Joints at its first pose that leave a tracked base where it is."""

    def path_problem(
        self,
        move: CartesianMove,
        curves: list[ToolCurve],
        speeds: list[float],
        start: Floats,
        tolerance: float,
        checker: CollisionChecker,
    ) -> PathProblem:
        """With the tool, the locks and the spin of this move."""

    def plan_path(self, problem: PathProblem, entries: Iterable[Floats], plan: PlanPasses) -> list[Pass]:
        """By `plan`, unless a tracked base can stay parked at one of `entries`."""

    def tracer(self, move: BaseMove) -> Tracer:
        """What finds the joints along lines, arcs and splines, with the tool and the locks of this move."""

    def ramp_limits(self, trajectory: Trajectory) -> RampLimits:
        """What the ramps of holds and stops must keep within limits."""


def robot_base_of(robot: Robot, policy: bytes | None) -> RobotBase:
    return TrackedBase(robot) if robot.tracks else FixedBase(robot, policy)


class FixedBase:
    def __init__(self, robot: Robot, policy: bytes | None) -> None:
        self._robot, self._policy = robot, policy
        self._tracers: dict[tuple[Tool, tuple[str, ...]], Tracer] = {}

    def waypoints(self, move: JointMove, start: Floats, targets: Targets) -> list[Floats]:
        waypoints = [start]
        for via in move.via:
            waypoints.append(named_joints(self._robot, move, via, waypoints[-1]))
        return [*waypoints, targets.goal(move.target, move, waypoints[-1])]

    def drives(self, start: Floats, goal: Floats) -> bool:
        return False

    def search_start(self, entry: PoseTarget, move: BaseMove, start: Floats, targets: Targets) -> Floats:
        return targets.goal(entry, move, start)

    def parked_entries(self, move: Spline, start: Floats, targets: Targets) -> Iterable[Floats]:
        return ()

    def path_problem(
        self,
        move: CartesianMove,
        curves: list[ToolCurve],
        speeds: list[float],
        start: Floats,
        tolerance: float,
        checker: CollisionChecker,
    ) -> PathProblem:
        tip, freedom = move.tool.tip, freedom_of(move.tool.tip, move.locked)
        spare, no_floor = np.isin(np.arange(tip.dof), freedom.spare), np.empty((0, 3))
        return PathProblem(
            self.tracer(move), tip, curves, speeds, start, tolerance, checker, no_floor, freedom.free, spare, move.spins
        )

    def plan_path(self, problem: PathProblem, entries: Iterable[Floats], plan: PlanPasses) -> list[Pass]:
        return plan(problem)

    def spline_entry(self, move: Spline, start: Floats, targets: Targets) -> Floats:
        entry = targets.goal(move.entry, move, start)
        if move.entry.near is not None:  # if it chooses no other solution, it must not change a bit of the plan
            plain = targets.solve(move.entry, move, start)
            if plain.success and np.abs(plain.q - entry).max() < ANGLE_TOLERANCE:
                return plain.q
        return entry

    def tracer(self, move: BaseMove) -> Tracer:
        if (key := (move.tool, move.locked)) not in self._tracers:
            if len(self._tracers) >= _MAX_TRACERS:
                self._tracers.clear()
            self._tracers[key] = ArmTracer(move.tool.tip, self._policy, move.locked)
        return self._tracers[key]

    def ramp_limits(self, trajectory: Trajectory) -> RampLimits:
        return RampLimits(trajectory, self._robot.limits)


class TrackedBase:
    def __init__(self, robot: Robot) -> None:
        self._robot, self._planner = robot, TrackedPlanner(robot)

    def waypoints(self, move: JointMove, start: Floats, targets: Targets) -> list[Floats]:
        target, waypoints = move.target, [start]
        if isinstance(target, BaseTarget):
            target = JointTarget(np.append(target.joints, start[ARM]))
        for wanted in (*move.via, target.joints) if isinstance(target, JointTarget) else move.via:
            joints = named_joints(self._robot, move, wanted, waypoints[-1])
            waypoints.append(without_sidestep(self._robot, waypoints[-1], joints))
            if move.parked:
                require_parked(start, waypoints[-1])
        if isinstance(target, PoseTarget) and target.chosen is not None:
            waypoints.append(target.chosen)
        elif isinstance(target, PoseTarget):
            solve, near = partial(_solve, targets, target, move, start), self._near(target, waypoints[-1], move)
            waypoints.append(self._planner.place(solve, near, move.parked, target.pose))
        return waypoints

    def drives(self, start: Floats, goal: Floats) -> bool:
        return moves_base(self._robot, np.array([start, goal]))

    def spline_entry(self, move: Spline, start: Floats, targets: Targets) -> Floats:
        solve, near = partial(_solve, targets, move.entry, move, start), self._near(move.entry, start, move)
        return self._planner.place(solve, near, move.parked, move.entry.pose)

    def search_start(self, entry: PoseTarget, move: BaseMove, start: Floats, targets: Targets) -> Floats:
        targets.solver(entry, move)  # refuses an unknown configuration
        return self._near(entry, start, move)

    def parked_entries(self, move: Spline, start: Floats, targets: Targets) -> Iterable[Floats]:
        solve = partial(_solve, targets, move.entry, move, start)
        return self._planner.parked_entries(solve, self._near(move.entry, start, move))

    def path_problem(
        self,
        move: CartesianMove,
        curves: list[ToolCurve],
        speeds: list[float],
        start: Floats,
        tolerance: float,
        checker: CollisionChecker,
    ) -> PathProblem:
        tracer = TrackedTracer(self._robot, move.tool.tip, locked=(*move.locked, *BASE_JOINTS * move.parked))
        return tracer.problem(curves, speeds, start, tolerance, checker)._replace(free_spin=move.spins)

    def plan_path(self, problem: PathProblem, entries: Iterable[Floats], plan: PlanPasses) -> list[Pass]:
        return plan_on_tracks(problem, entries, plan)

    def tracer(self, move: BaseMove) -> Tracer:
        return TrackedTracer(self._robot, move.tool.tip, locked=move.locked)

    def ramp_limits(self, trajectory: Trajectory) -> RampLimits:
        return RampLimits(*with_belts(self._robot, trajectory, self._robot.limits))

    def _near(self, target: PoseTarget, start: Floats, move: BaseMove) -> Floats:
        """The joints to solve from. A base that is free goes back to where a point was taught."""
        if target.near is None:
            return start
        near = within_ranges(self._robot, with_locked_at(self._robot, move.locked, target.near, start), start)
        if move.parked:
            near[BASE] = start[BASE]
        return without_sidestep(self._robot, start, near)


def _solve(
    targets: Targets,
    target: PoseTarget,
    move: BaseMove,
    present: Floats,
    variant: Robot,
    start: Floats,
    locked: tuple[str, ...],
) -> IkResult:
    """As `TrackedPlanner` calls it. Its search may start from other joints, but not in those that the move locks."""
    start, names = start.copy(), move.tool.tip.joint_names
    for name in move.locked:
        start[variant.joint_names.index(name)] = present[names.index(name)]
    return targets.solve(target, move, start, variant, locked)
