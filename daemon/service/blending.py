"""A queued job that blends on from the running one, and the jobs that the robot has yet to finish on its way."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from motiond.daemon.jobs.planning import Plan
from motiond.daemon.service.job_handle import JobHandle
from motiond.daemon.service.splicing import FURTHER, MAX_ATTEMPTS, Offer, Splicing
from motiond.models.errors import ErrorCode, MotionError

HORIZON = 0.5  # s before a splice point, besides the braking time, at which the streamer gets the next job


class Passing(NamedTuple):
    """A job whose last moves are in the plan of a later one. Times are that plan's."""

    handle: JobHandle
    plan: Plan  # its own
    origin: float  # of its own plan's time
    done_at: float  # the middle of its last blend


def passing_after(earlier: list[Passing], handle: JobHandle, plan: Plan, offer: Offer) -> list[Passing]:
    """Once `offer` has been spliced onto the `plan` of that job."""
    jobs, ends = [*earlier, Passing(handle, plan, 0.0, math.inf)], offer.plan.lead_ends
    done = [each.done_at - offer.at for each in jobs[: -len(ends)]] + list(ends)
    return [each._replace(origin=each.origin - offer.at, done_at=at) for each, at in zip(jobs, done, strict=True)]


class Blending(Splicing):
    """Whatever goes wrong here, the job is planned from rest afterwards, and only that can refuse it."""

    blends = True
    _is_due: Callable[[], bool] | None = None
    _lacked_input = False  # when its plan was due

    async def carry_out(self) -> str | None:
        ending, trajectory = self._running.ending, self._running.prepared.trajectory
        assert ending is not None
        not_before, refusal, came_at = 0.0, None, self._time
        for _ in range(MAX_ATTEMPTS):
            point = await self._splice_point()
            join = None if point.at is None else ending.join_after(max(point.at, not_before), trajectory)
            if join is None:
                break
            try:
                plan = await self._plan_from(join.at, join.state, join.lead(self._around.cell))
                await self._until_near(join.at - HORIZON - ending.braking, plan)
                if await self._is_spliced(plan, join.at):
                    return None
            except MotionError as error:
                not_before, refusal = join.at + FURTHER, error.message
                if error.code is not ErrorCode.BUSY:
                    break
        return refusal or self._why_missed(came_at, trajectory.duration, ending.braking)

    def _why_missed(self, came_at: float, duration: float, braking: float) -> str:
        """Why no splice point was left for a job that was there from `came_at` on. Times are the running job's."""
        if self._lacked_input:
            return "an input that the next job waits for came too late"
        if duration - braking < HORIZON:
            return f"the job takes only {duration:.2f} s, too short to hand over to the next; make the two one job"
        if came_at > duration - braking:
            return "the next job came too late"
        return "the next job came in time, but its planning took too long"

    def note_time(self, setpoint_time: float) -> None:
        super().note_time(setpoint_time)
        if self._is_due and self._is_due():
            self._wake(None)

    async def _until_near(self, instant: float, plan: Plan) -> None:
        """Without the inputs of the job's first wait, the running job is to get done: they may depend on that."""

        def is_due() -> bool:
            if self._time < instant:
                return False
            has_inputs = plan.first_wait.items() <= self._around.inputs().items()
            self._lacked_input |= not has_inputs
            return has_inputs

        if not is_due():
            self._is_due, waits_since = is_due, time.monotonic()
            await self._woken()
            self._is_due, self._began = None, self._began + time.monotonic() - waits_since
