"""A sequenced job as its controller will run it, and what the job is told where that differs from the plan."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.job import Job
from motiond.drivers.interface import PreparedMotion
from motiond.drivers.registry import backend
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.dynamics.loaded import Demand, Loads
from motiond.models.trajectory import TICK, Trajectory
from motiond.planners.cartesian.feed_rate import KEPT_SPEED_SHARE
from motiond.planners.sequence.sequencer import LoweredJob
from motiond.planners.sequence.slowing.interface import PredictedTracking
from motiond.planners.verifier.collision import CollisionChecker
from motiond.planners.verifier.collision.holds import Hold, verify_holds, verify_holds_along
from motiond.planners.verifier.collision.passes import Corridor
from motiond.planners.verifier.torques import verify_torques


def prepare_motion(
    job: Job, cell: Cell, lowered: LoweredJob, trajectory: Trajectory, tracking: PredictedTracking
) -> PreparedMotion:
    """What the driver makes of the plan, with what the streamer needs to keep the real robot on it."""
    tools = [cell.file.tools[name].pose[:3] for name in sorted({move.tool for move in job.moves if move.tool})]
    settings = cell.driver.for_tools(tools).with_thinning_error(lowered.caution.thinning_share)
    prepared = backend(settings, cell.robot).prepare(trajectory)
    if job.duration and (duration := prepared.trajectory.duration) > job.duration + TICK:
        problem = f"the controller needs {duration:.2f} s to keep the path, not {job.duration:g} s"
        raise MotionError(ErrorCode.DURATION_TOO_SHORT, problem, value=job.duration, bound=duration)
    if prepared.start_tolerance is not None:
        # The robot may be taken to the start from that far off only if nothing is in the way.
        start, strays = prepared.trajectory.start, prepared.start_tolerance
        checker = tracking.zone_margin.checker if tracking.zone_margin else lowered.checker
        checkers = [checker, *map(checker.part_alone, lowered.moves[0].carried)]
        if not all(each.is_clear_along(np.array([start, start]), np.array([strays, strays])) for each in checkers):
            prepared = replace(prepared, start_tolerance=None)
    if tracking.tool_deviation or tracking.correction:
        prepared = replace(prepared, tool_deviation=tracking.tool_deviation, correction=tracking.correction)
    return prepared


def as_prepared(holds: Sequence[Hold], planned: Trajectory, prepared: PreparedMotion) -> list[Hold]:
    """In the time of a trajectory that its driver may have slowed evenly."""
    return [hold.scaled(prepared.trajectory.duration / planned.duration) for hold in holds]


def loads_as_prepared(loads: Loads | None, planned: Trajectory, prepared: PreparedMotion) -> Loads | None:
    return loads.scaled(prepared.trajectory.duration / planned.duration) if loads and planned.duration else loads


def verified_demand(loads: Loads, trajectory: Trajectory) -> Demand:
    """Raise if it passes a torque limit. Where there are limits, the peaks are those that were held to them."""
    demand = loads.demand(trajectory)
    return demand if loads.torque_limits is None else demand._replace(peak_torques=verify_torques(loads, trajectory))


def corridor_of(prepared: PreparedMotion) -> Corridor | None:
    """That of a controller which joins only some points."""
    if prepared.polyline is None:
        return None
    assert prepared.polyline_times is not None and prepared.polyline_deviation is not None
    return Corridor(prepared.polyline_times, prepared.polyline, prepared.polyline_deviation)


def verify_clear(
    checker: CollisionChecker, holds: Sequence[Hold], prepared: PreparedMotion, tracking: PredictedTracking
) -> None:
    """Raise if the robot or a part that it carries would touch anything, as the controller runs it."""
    checker.verify(prepared.trajectory, prepared.polyline, prepared.polyline_deviation)
    verify_holds(checker, holds, prepared.trajectory)
    if holds and (corridor := corridor_of(prepared)):
        verify_holds_along(checker, holds, corridor)
    if tracking.zone_margin:
        tracking.zone_margin.verify(prepared.trajectory, holds)


def thinning_notes(job: Job, planned: Trajectory, prepared: PreparedMotion) -> list[str]:
    """A controller that is sent only some points keeps neither the path tolerance nor, always, the speed."""
    if prepared.polyline is None or not any(move.follows_tool_path for move in job.moves):
        return []
    notes = ["the controller joins thinned points, so the tool keeps driver.path_tolerance, not that of the plan"]
    if planned.duration < KEPT_SPEED_SHARE * prepared.trajectory.duration:
        share = 100 * planned.duration / prepared.trajectory.duration
        notes.append(f"to keep driver.path_tolerance, the whole job runs at {share:.0f} % of its speeds")
        if any(move.constant_speed for move in job.moves):
            raise MotionError(ErrorCode.PATH_TOLERANCE, f"{notes[-1]}; lower them to that")
    if job.path_tolerance:
        raise MotionError(ErrorCode.UNSUPPORTED, f"{notes[0]}; leave path_tolerance out of the job")
    return notes
