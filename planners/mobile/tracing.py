"""Lines and arcs on tracks: with the base parked if the arm can manage, and else with the base driving along."""

from functools import partial

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot import Robot
from motiond.models.trajectory import Trajectory
from motiond.planners.mobile.following import AGILE, CALM, PARKED, mobilities, path_limits, states_on_floor
from motiond.planners.paths.curve import ToolCurve
from motiond.planners.paths.fitting import STEP, place_name
from motiond.planners.paths.pieces import columns_of
from motiond.planners.paths.tracing import Lost, trace_each


class TrackedTracer:
    """Traces curves with `tip`, which is `robot` with a tool. While the base moves, the belts are two more columns."""

    def __init__(self, robot: Robot, tip: Robot) -> None:
        self._robot, self._tip = robot, tip

    def trace(self, curves: list[ToolCurve], start: Floats, tolerance: float, parked: bool) -> list[Trajectory]:
        losses = []
        for base in (PARKED,) if parked else (PARKED, CALM, AGILE):
            for mobility in mobilities(self._robot, base):
                try:
                    paths = trace_each(self._tip, curves, start, partial(self._solve, mobility), STEP, tolerance)
                    return [columns_of(path, slice(self._robot.dof)) for path in paths] if base is PARKED else paths
                except Lost as lost:
                    losses.append(lost)
        raise max(losses, key=lambda lost: (curves.index(lost.curve), lost.station))

    def limits(self, path: Trajectory) -> Floats:
        robot = self._robot
        if len(path.end) == robot.dof:
            return robot.limits
        return path_limits(robot, robot.limits, np.vstack([path.coefficients[:, :, 0], path.end])[:, : robot.dof])

    def refusal(self, lost: Lost, parked: bool) -> MotionError:
        place = place_name(self._tip.fk(lost.joints[: self._robot.dof]))
        if parked:
            return MotionError(
                ErrorCode.BASE_MUST_MOVE, f"with the base parked, the tool can follow only up to {place}"
            )
        return MotionError(
            ErrorCode.UNREACHABLE,
            f"with the base on its floor and not sliding sideways, the tool can follow only up to {place}; "
            "split the path there, or begin it with the base heading along it",
        )

    def _solve(self, mobility: Floats, curve: ToolCurve, start: Floats, stations: Floats) -> Floats:
        columns = states_on_floor(self._tip, curve, stations, start, mobility)
        if not len(columns):
            raise Lost(curve, 0.0, start)
        return columns
