"""Tracing for a robot on a fixed base, and the reason why it loses a curve."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.freedom import freedom_of, is_singular
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Trajectory
from motiond.models.units import format_joint_value
from motiond.planners.cartesian.curve import ToolCurve, homogeneous, position_text
from motiond.planners.cartesian.guided import GuidedArm
from motiond.planners.cartesian.redundancy import default_mobility, resolve_redundancy
from motiond.planners.cartesian.spare_motion import SpareMotion, drift
from motiond.planners.cartesian.tracing import (
    AT_LIMIT,
    GUIDED_SPACING,
    TOLERANCE_SHARE,
    CurveLost,
    Guidance,
    Recovery,
    SolveAlong,
    TracingError,
    require_traceable_length,
    trace_curves,
)
from motiond.planners.ik.configuration import first_change
from motiond.planners.ik.missing_axes import Miss, axis_names, lacking, projected_from_afar, steered_kind
from motiond.planners.ik.projection import project
from motiond.planners.ik.solver import IkSolver
from motiond.planners.polynomials.piecewise import knot_values
from motiond.planners.verifier.joint_ranges import ROUNDING

_IK_SPACING, _INTEGRATION_SPACING = 0.02, 0.004  # m between stations, at first
_AS_TYPED = 1e-6, 1e-5  # m and rad: with a lock, six joints meet a path only as exactly as it was typed
_OFF_PATH = 2e-5, 2e-4  # m and rad: a miss that is no error of the solver's
_LOOKAHEAD = 0.01  # m past a loss: a pose there that can be reached shows that the cause is a singularity


class ArmTracer:
    """A `Tracer` for the tip of an arm, which stays in the configuration that it starts in."""

    def __init__(self, tip: Robot, policy: bytes | None = None, locked: tuple[str, ...] = ()) -> None:
        self._tip, self._freedom = tip, freedom_of(tip, locked)
        distance, angle = _AS_TYPED if locked and self._freedom.plain else (None, None)
        self._solver = IkSolver(
            tip, mode="first", tolerance=distance, angle_tolerance=angle, policy=policy, locked=locked
        )

    def trace(
        self, curves: list[ToolCurve], start: Floats, tolerance: float, parked: bool = True, aim: Floats | None = None
    ) -> list[Trajectory]:
        paths = []
        try:
            for curve in curves:
                paths.append(self._trace(curve, start, tolerance, aim if curve is curves[-1] else None))
                start = paths[-1].end
            return paths
        except CurveLost as lost:
            raise TracingError.at(lost.curve, lost.station, self._cause(lost)) from None

    def follow(
        self, curves: Sequence[ToolCurve], start: Floats, tolerance: float, guidance: Guidance
    ) -> list[Trajectory]:
        tip, guides = self._tip, dict(zip(curves, guidance.guides, strict=True))
        mobility = default_mobility(tip) * guidance.free

        def solve(curve: ToolCurve, start: Floats, stations: Floats) -> Floats:
            return resolve_redundancy(tip, curve, stations, start, mobility, guides[curve], guidance.free_spin).joints

        paths = trace_curves(tip, curves, start, solve, GUIDED_SPACING, tolerance, Recovery.RETRACE, guidance.errors)
        for curve, path in zip(curves, paths, strict=True):
            self._require_one_configuration(curve, path)
        return paths

    def limits(self, path: Trajectory) -> Floats:
        return self._tip.limits

    def _trace(self, curve: ToolCurve, start: Floats, tolerance: float, aim: Floats | None) -> Trajectory:
        tip, freedom = self._tip, self._freedom

        def traced(solve: SolveAlong, spacing: float = _IK_SPACING, **options: Any) -> Trajectory:
            (path,) = trace_curves(tip, [curve], start, solve, spacing, tolerance, **options)
            self._require_one_configuration(curve, path)
            return path

        if freedom.plain:
            return traced(self._solve_ik)
        max_error = TOLERANCE_SHARE * tolerance
        if freedom.spare:
            require_traceable_length(tip, curve)
            for arm in SpareMotion(self._solver, freedom, max_error, curve, start).arms(aim):
                with suppress(CurveLost):
                    return traced(arm.solve, tool_errors=arm.errors)
        if freedom.rounds:
            arm = GuidedArm(tip, freedom, max_error)
            return traced(arm.solve, tool_errors=arm.errors)
        return traced(partial(drift, tip, freedom), _INTEGRATION_SPACING, recovery=Recovery.RETRACE)

    def _solve_ik(self, curve: ToolCurve, start: Floats, stations: Floats) -> Floats:
        found = self._solver.solve_path(homogeneous(curve.poses(stations)), start)
        joints = found.q[: max(found.success.sum(), 1)]
        if np.abs(joints[0] - start).max() > 1e-9:  # it starts outside a joint's range
            raise CurveLost(curve, 0.0, start)
        return joints

    def _require_one_configuration(self, curve: ToolCurve, path: Trajectory) -> None:
        joints = knot_values(path)
        if (changed := first_change(self._tip, joints, on_path=True)) is not None:
            raise CurveLost(curve, path.knot_times[changed], joints[changed])

    def _margins(self, lost: CurveLost) -> Floats:
        """(n,) to each joint's nearer limit, or infinity for one that merely rests there, as a SCARA's quill may."""
        tip, freedom = self._tip, self._freedom
        margins: Floats = np.minimum(lost.joints - tip.lower, tip.upper - lost.joints)
        resting = ~freedom.free
        if freedom.rounds:
            pose = lost.curve.poses(np.array([lost.station + _LOOKAHEAD / 100]))
            ahead = project(tip, pose, lost.joints, freedom.free, steered_kind(freedom))
            resting = np.minimum(ahead - tip.lower, tip.upper - ahead).min(axis=0, initial=np.inf) >= margins - ROUNDING
        return np.where(resting & (margins >= -ROUNDING), np.inf, margins)

    def _cause(self, lost: CurveLost) -> MotionError:
        tip, position = self._tip, position_text(self._tip.fk(lost.joints))
        margins = self._margins(lost)
        if margins[joint := int(margins.argmin())] < AT_LIMIT:
            name, value = tip.joint_names[joint], float(lost.joints[joint])
            limit = float(min(tip.lower[joint], tip.upper[joint], key=lambda limit: abs(limit - value)))
            message = (
                f"joint {name} is at {format_joint_value(tip, joint, value)}, outside its range; "
                "jog that joint back first"
                if margins[joint] < -ROUNDING
                else f"at {position} joint {name} reaches its limit of {format_joint_value(tip, joint, limit)}; "
                "begin the path with that joint farther from it, or use a joint move"
            )
            return MotionError(ErrorCode.JOINT_LIMIT, message, joint=name, value=value, bound=limit)
        (ahead,) = homogeneous(lost.curve.poses(np.array([lost.station + _LOOKAHEAD])))
        found = self._solver.solve(ahead, lost.joints)
        reaches = bool(found.success)
        if self._freedom.rounds:
            joints = projected_from_afar(tip, self._freedom, found.q, ahead, "pose")
            if joints is not None and not is_singular(tip, self._freedom, joints):
                miss = Miss.between(tip.fk(joints), ahead, "position" if self._freedom.follows else "pose")
                if not miss.within(*_OFF_PATH):
                    axes = axis_names(miss.shift) if miss.distance > _OFF_PATH[0] else axis_names(miss.turn, "r")
                    problem = f"{lacking(tip, self._freedom, axes)}, which the path needs; use a joint move"
                    return MotionError(ErrorCode.UNREACHABLE, f"at {position}, {problem}")
                reaches = True
        if not reaches:
            return MotionError(ErrorCode.UNREACHABLE, f"at {position} the path leaves the robot's reach")
        return MotionError(
            ErrorCode.OTHER_CONFIGURATION,
            f"at {position} the path meets a singularity, where the arm would have to change its configuration, "
            "at any speed; use a joint move there, or move the path aside",
        )
