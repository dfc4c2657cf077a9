"""Planning a job that starts from rest: ahead of its turn where that can be, and again if the robot is elsewhere."""

import numpy as np

from motiond.daemon.jobs.planning import Plan
from motiond.daemon.service.carried_parts import CarriedParts
from motiond.daemon.service.job_handle import JobHandle
from motiond.daemon.service.planning_client import PlanningClient
from motiond.daemon.service.robot_monitor import RobotMonitor
from motiond.daemon.workers.tasks import PlanningResult
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import JointState


class FromRest:
    """It only plans. Whether and when a job starts is for the machine to say."""

    def __init__(self, planner: PlanningClient, robot: RobotMonitor, parts: CarriedParts) -> None:
        self._planner, self._robot, self._parts = planner, robot, parts

    def begin_here(self, handle: JobHandle) -> None:
        handle.begin_planning(self._planner, JointState.at_rest(self._robot.start_position()), self._parts.now)

    def begin_after(self, handle: JobHandle, running: Plan) -> None:
        end = JointState.at_rest(running.prepared.trajectory.end)
        handle.begin_planning(self._planner, end, self._parts.expected())

    async def plan(self, handle: JobHandle) -> Plan:
        """Of the job whose turn it is, from where the robot stands. Raise if it is refused."""
        result = await self._planned_from_here(handle)
        if isinstance(result.plan, Plan) and not handle.ended.is_set() and self._robot.is_too_far_from(result.plan):
            self._robot.commanded = None
            result = await self._planned_from_here(handle)
        return handle.accept(result)

    async def _planned_from_here(self, handle: JobHandle) -> PlanningResult:
        """The plan that was made ahead, if it fits and the job before left it the memory, and else a new one."""
        start = self._robot.start_position()
        fits = handle.start and np.array_equal(handle.start.position, start) and handle.carried == self._parts.now
        if handle.planning and fits:
            result = await handle.planned()
            if not (isinstance(result.plan, MotionError) and result.plan.code is ErrorCode.BUSY):
                return result
        handle.begin_planning(self._planner, JointState.at_rest(start), self._parts.now)
        return await handle.planned()
