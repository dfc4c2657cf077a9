"""Tracing on tracks, by differential IK: alone, or along the guides of a whole path's plan."""

from collections.abc import Sequence
from enum import Enum
from functools import partial
from itertools import product

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot
from motiond.models.robot.tracks import ARM, BASE, PX, PY, YAW
from motiond.models.trajectory import Trajectory
from motiond.planners.cartesian.curve import ToolCurve, position_text
from motiond.planners.cartesian.redundancy import default_mobility, resolve_redundancy
from motiond.planners.cartesian.tracing import (
    AT_LIMIT,
    GUIDED_SPACING,
    TOLERANCE_SHARE,
    CurveLost,
    Guidance,
    Recovery,
    TracingError,
    trace_curves,
)
from motiond.planners.mobile.belts import belt_limits, belt_travel, curve_limits, is_extended, require_tracks
from motiond.planners.mobile.floor import Floor
from motiond.planners.polynomials.piecewise import columns_of, knot_values
from motiond.planners.verifier.collision import CollisionChecker
from motiond.planners.verifier.mobile import SIDE_SPEED
from motiond.planners.whole_path.problem import PathProblem

FLIPPERS = "pitch"  # the joint that tilts the chassis, used only if the path needs it
SPACING = 2e-3  # m between stations, at first

_MAX_REFINED_STATIONS = 30_000  # a longer path is not traced again for its side slip


class BaseMobility(Enum):
    """How readily the base drives and turns, as factors on the mobility of px, py and yaw, in the order to try.

    The arm is the more exact, so at first it does what it can; a path that curves across the floor needs a base that
    keeps up.
    """

    PARKED = (0.0, 0.0, 0.0)
    CALM = (0.3, 0.0, 0.15)
    AGILE = (1.5, 0.0, 3.0)

    @classmethod
    def allowed(cls, parked: bool) -> list["BaseMobility"]:
        return [cls.PARKED] if parked else list(cls)


class TrackedTracer:
    """A `Tracer` for `tip`, which is `robot` with a tool. While the base moves, the belts are two more columns.

    Args:
        limits: (3, n) of the joints; default: the robot's.
        locked: the names of joints that stay still.
    """

    def __init__(self, robot: Robot, tip: Robot, limits: Floats | None = None, locked: tuple[str, ...] = ()) -> None:
        self._robot, self._tip, self._limits = robot, tip, robot.limits if limits is None else limits
        self._tracks, self._floor = require_tracks(robot), Floor(robot)
        self._free = np.array([name not in locked for name in robot.joint_names])
        self._flippers = np.array(robot.joint_names) == FLIPPERS

    def trace(
        self, curves: list[ToolCurve], start: Floats, tolerance: float, parked: bool, aim: Floats | None = None
    ) -> list[Trajectory]:
        losses = []
        for recovery, base in product((Recovery.SUBDIVIDE, Recovery.RETRACE), BaseMobility.allowed(parked)):
            for mobility in self.mobilities(base):
                try:
                    return self.attempt(curves, start, mobility, tolerance, recovery)
                except CurveLost as lost:
                    losses.append(lost)
        farthest = max(losses, key=lambda lost: (curves.index(lost.curve), lost.station))
        raise TracingError.at(farthest.curve, farthest.station, self._cause(farthest, parked))

    def follow(
        self, curves: Sequence[ToolCurve], start: Floats, tolerance: float, guidance: Guidance
    ) -> list[Trajectory]:
        guides, mobility = (
            dict(zip(curves, guidance.guides, strict=True)),
            default_mobility(self._robot) * guidance.free,
        )
        mobility[BASE] *= BaseMobility.CALM.value

        def solve(curve: ToolCurve, start: Floats, stations: Floats) -> Floats:
            return self._solve(mobility, curve, start, stations, guides[curve], guidance.free_spin)

        def errors(tip: Robot, curve: ToolCurve, path: Trajectory, stations: Floats) -> Floats:
            """Slip counts as an error too, so that stations are added only where the base needs them."""
            of_tool = guidance.errors(tip, curve, path, stations)
            return np.maximum(of_tool, self._slips(path) * TOLERANCE_SHARE * tolerance)

        paths = trace_curves(self._tip, curves, start, solve, GUIDED_SPACING, tolerance, Recovery.RETRACE, errors)
        return paths if mobility[BASE].any() else [columns_of(path, slice(self._robot.dof)) for path in paths]

    def limits(self, path: Trajectory) -> Floats:
        robot = self._robot
        if len(path.end) == robot.dof:
            return self._limits
        extended = bool(is_extended(robot, knot_values(path)[:, : robot.dof]).any())
        return curve_limits(self._limits, belt_limits(self._tracks, extended))

    def problem(
        self,
        curves: Sequence[ToolCurve],
        speeds: Sequence[float],
        start: Floats,
        tolerance: float,
        checker: CollisionChecker,
    ) -> PathProblem:
        return PathProblem(
            self, self._tip, curves, speeds, start, tolerance, checker, self._floor.edges, self._free, self._flippers
        )

    def mobilities(self, base: BaseMobility) -> list[Floats]:
        """(n,) how readily each joint moves, in the order to try: first with the flippers held."""
        mobility = default_mobility(self._robot) * self._free
        mobility[BASE] *= base.value
        return [mobility * ~self._flippers, mobility] if self._flippers.any() else [mobility]

    def attempt(
        self, curves: Sequence[ToolCurve], start: Floats, mobility: Floats, tolerance: float, recovery: Recovery
    ) -> list[Trajectory]:
        """`trace` with one of `mobilities`, or raise `CurveLost`."""
        trace = partial(trace_curves, self._tip, curves, start, partial(self._solve, mobility))
        paths = trace(SPACING, tolerance, recovery)
        if not mobility[BASE].any():
            return [columns_of(path, slice(self._robot.dof)) for path in paths]
        # The base slips between stations where its turn changes quickly; closer ones cure that.
        for spacing in (SPACING / 3, SPACING / 9):
            if sum(len(path.knot_times) for path in paths) > _MAX_REFINED_STATIONS or all(
                self._slips(path).max() <= 1 for path in paths
            ):
                break
            paths = trace(spacing, tolerance, recovery)
        return paths

    def _slips(self, path: Trajectory) -> Floats:
        """For each segment, the base's sideways speed at the joints' velocity limits, as a share of what is allowed."""
        knots = path.knot_times
        q, dq = path.sample((knots[:-1, None] + np.diff(knots)[:, None] * [0.0, 0.25, 0.5]).ravel())[:2]
        sideways = dq[:, PY] * np.cos(q[:, YAW]) - dq[:, PX] * np.sin(q[:, YAW])
        least_time = (np.abs(dq[:, : self._robot.dof]) / self._robot.limits[0]).max(axis=1)  # s for each m
        return np.asarray((np.abs(sideways) / (least_time + 1e-12)).reshape(-1, 3).max(axis=1) / SIDE_SPEED)

    def _solve(
        self,
        mobility: Floats,
        curve: ToolCurve,
        start: Floats,
        stations: Floats,
        guide: Trajectory | None = None,
        free_spin: bool = False,
    ) -> Floats:
        """(m, n + 2) the joints and both belts' travel, as far as the tool keeps the curve and the base its floor."""
        joints, ahead = resolve_redundancy(self._tip, curve, stations, start, mobility, guide, free_spin)
        rows = np.hstack([joints, belt_travel(self._tracks, ahead, joints[:, YAW])])
        if mobility[BASE].any():
            rows = rows[np.logical_and.accumulate((self._floor.beyond(rows) <= 0).all(axis=1))]
        if not len(rows):
            raise CurveLost(curve, 0.0, start)
        return rows

    def _cause(self, lost: CurveLost, parked: bool) -> MotionError:
        robot, joints = self._robot, lost.joints[: self._robot.dof]
        where = position_text(self._tip.fk(joints))
        margins = np.minimum(joints - robot.lower, robot.upper - joints)
        at_limit = [name for name, left in zip(robot.joint_names[ARM], margins[ARM], strict=True) if left < AT_LIMIT]
        if at_limit:
            where += f", where these joints are at a limit: {', '.join(at_limit)}"
        if parked:
            code = ErrorCode.BASE_MUST_MOVE
            message = f"with the base parked, the tool can follow only up to {where}; make a joint move first"
        else:
            code = ErrorCode.UNREACHABLE
            message = (
                f"with the base on its floor and not sliding sideways, the tool can follow only up to {where}; "
                "split the path there, or begin it with the base heading along it"
            )
        return MotionError(code, message, joint=at_limit[0] if at_limit else None)
