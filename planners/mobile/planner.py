"""`TrackedPlanner`: tool targets and tool curves for a robot on tracks."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arguments import checked_flag, checked_number
from motiond.models.arrays import Floats, as_finite
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.limits import Limits, limit_table
from motiond.models.robot.model import Robot, check_robot
from motiond.models.robot.tracks import BASE_JOINTS
from motiond.models.trajectory import Trajectory
from motiond.models.units import DEGREES_PER_RAD, MM_PER_M
from motiond.planners.cartesian.chords import verify_curve
from motiond.planners.cartesian.curve import ToolCurve, curves_through, last_pose_passed, position_text
from motiond.planners.cartesian.feed_rate import time_sections
from motiond.planners.cartesian.sections import BlendedPath, Section
from motiond.planners.ik.checks import checked_input
from motiond.planners.ik.many_solutions import task_for
from motiond.planners.ik.result import IkResult
from motiond.planners.ik.solver import IkSolver
from motiond.planners.joint.request import Request
from motiond.planners.mobile.driving import plan_drive, require_parked
from motiond.planners.mobile.placement import BasePlacer, SolveIk
from motiond.planners.mobile.tool_paths import AT_POSE, parked_entries, plan_on_tracks
from motiond.planners.mobile.tracing import TrackedTracer
from motiond.planners.polynomials.piecewise import columns_of
from motiond.planners.verifier import verify
from motiond.planners.verifier.collision import CollisionChecker
from motiond.planners.verifier.joint_ranges import joint_rows
from motiond.planners.whole_path.passes import plan_passes
from motiond.planners.whole_path.problem import Blocked

_TOLERANCE = 1e-4  # m; the tool's orientation is held to this over TURN_LENGTH, in rad


class TrackedPlanner:
    """Plans the tool's motion for a robot on tracks. For a target that is given as joints, use `plan_move`.

    Poses are those of the robot's tip, in the frame of the floor.

    Args:
        limits: the joints' `Limits`, by default the robot's own. The belts' limits come from `robot.tracks`.
        ik_options: arguments for the `IkSolver`.
    """

    def __init__(self, robot: Robot, limits: Limits | None = None, **ik_options: Any) -> None:
        check_robot(robot)
        if "locked" in ik_options:
            raise MotionError(
                ErrorCode.UNSUPPORTED,
                "a TrackedPlanner takes no locked joints; pass parked=True to hold the base, or use an IkSolver",
            )
        self.robot, self._limits, self._ik_options = robot, limits, ik_options
        limit_table(limits, robot.limits)  # refuses bad ones at once
        self._placer = BasePlacer(robot)
        self._solvers: dict[tuple[Robot, tuple[str, ...]], IkSolver] = {}

    def solve(self, pose: ArrayLike, q_now: ArrayLike, *, parked: bool = False) -> Floats:
        """Return (n,) joints for a (4, 4) `pose`. The base moves only if it must, and never if `parked`."""
        target = as_finite(pose, "pose")
        return self.place(partial(self._solve, target), self._joints(q_now), checked_flag("parked", parked), target)

    def follow(
        self,
        poses: ArrayLike,
        q_now: ArrayLike,
        speed: float | None = None,
        *,
        parked: bool = False,
        straight: bool = False,
    ) -> Trajectory:
        """Return a `Trajectory` that moves to the first of (m, 4, 4) `poses`, and then on a smooth curve through all.

        Args:
            speed: the tool's speed [m/s] wherever the limits allow it. None goes as fast as they allow.
            parked: True forbids the base to move.
            straight: True takes the tool from where it is to each pose in a straight line instead.
        """
        targets = _checked_poses(self.robot, poses)
        speed = math.inf if speed is None else checked_number("speed", speed, 1e-6, 1e6)
        parked, straight = checked_flag("parked", parked), checked_flag("straight", straight)
        robot, start = self.robot, self._joints(q_now)
        here = robot.fk(start)
        begins_here = np.abs(here - targets[0]).max() < AT_POSE
        passed = np.array([here, *targets[int(begins_here and not straight) :]]) if straight or begins_here else targets
        if not (curves := curves_through(passed, straight)):
            return self._approach(
                start, start if straight or begins_here else self.solve(targets[0], start, parked=parked)
            )
        tracer = TrackedTracer(robot, robot, limit_table(self._limits, robot.limits), BASE_JOINTS * parked)
        problem = tracer.problem(curves, [speed] * len(curves), start, _TOLERANCE, CollisionChecker(robot))
        entries = chain([start] * bool(begins_here), self.parked_entries(partial(self._solve, targets[0]), start))
        problem = problem if straight else problem._replace(can_enter=lambda _: True)
        try:
            (whole,) = plan_on_tracks(problem, [start] if straight else entries, plan_passes)
        except Blocked as blocked:
            index = last_pose_passed(passed, curves, *problem.place_of(blocked.distance)) - straight
            name = f"after poses[{index}]" if index >= 0 else "before poses[0]"
            raise blocked.refusal(problem, name, "split the path there") from None
        motion = self._verified_motion(curves, whole.paths, speed, tracer)
        return Trajectory.join([self._approach(start, motion.start), motion])

    def parked_entries(self, solve: SolveIk, start: Floats) -> Iterator[Floats]:
        """(n,) joints for the pose that `solve` is for, with the base where it is."""
        return parked_entries(self.robot, self._placer, solve, start)

    def place(self, solve: SolveIk, start: Floats, parked: bool, target: Floats) -> Floats:
        """`solve` with the caller's own IK, for checked input."""
        joints, found = self._placer.place(solve, start)
        if joints is not None:
            if parked:
                require_parked(start, joints)
            return joints
        if found.success:
            message = f"{position_text(target)} can be reached only with the vehicle outside its floor area"
            raise MotionError(ErrorCode.OUTSIDE_FLOOR_AREA, message)
        raise MotionError(
            ErrorCode.UNREACHABLE,
            f"{position_text(target)} is out of reach wherever the base may stand: the closest the tool gets is "
            f"{found.position_error * MM_PER_M:.4g} mm and {found.orientation_error * DEGREES_PER_RAD:.3g} deg off",
        )

    def _approach(self, start: Floats, entry: Floats) -> Trajectory:
        request = Request(self.robot, [start, entry], self._limits, bounded=True)
        return Trajectory.still(start) if len(request.points) == 1 else plan_drive(request)

    def _verified_motion(
        self, curves: list[ToolCurve], paths: list[Trajectory], speed: float, tracer: TrackedTracer
    ) -> Trajectory:
        robot, motions = self.robot, []
        for curve, path in zip(curves, paths, strict=True):
            whole = Section(number=1, length=curve.length, begin=0.0, end=curve.length, speed=speed)
            motion = time_sections([robot], BlendedPath(path, [whole]), tracer.limits(path)).motion
            verify_curve(robot, curve, motion, _TOLERANCE)
            motions.append(columns_of(motion, slice(robot.dof)))
        joined = Trajectory.join(motions)
        verify(robot, joined, self._limits)
        return joined

    def _joints(self, q_now: ArrayLike) -> Floats:
        joints: Floats = joint_rows(self.robot, as_finite(q_now, "q_now")[None], "q_now")[0]
        return joints

    def _solve(self, pose: Floats, robot: Robot, q_now: Floats, locked: tuple[str, ...]) -> IkResult:
        if (robot, locked) not in self._solvers:
            self._solvers[robot, locked] = IkSolver(robot, locked=locked, **self._ik_options)
        return self._solvers[robot, locked].solve(pose, q_now)


def _checked_poses(robot: Robot, poses: ArrayLike) -> Floats:
    checked, _ = checked_input(robot, task_for(robot, "pose", ()), poses, None, many=True)
    if not len(checked):
        raise MotionError(ErrorCode.INVALID_REQUEST, "got no poses; pass (m, 4, 4) with m of at least 1")
    return checked
