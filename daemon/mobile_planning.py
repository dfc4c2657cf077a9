"""Single moves of a robot on tracks."""

from dataclasses import replace
from functools import partial

from motiond.daemon.arm_planning import Timing
from motiond.daemon.cell import Cell
from motiond.daemon.job import Move
from motiond.daemon.targets import Targets, target_pose
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot import Robot
from motiond.models.trajectory import Trajectory
from motiond.models.units import MM_PER_M, pose_from_user
from motiond.planners import IkResult, plan_move
from motiond.planners.mobile import TrackedPlanner, with_belts
from motiond.planners.mobile.driving import require_parked, without_sidestep
from motiond.planners.paths.pieces import stretched
from motiond.planners.trajectories.request import check_fits


class MobileMoves:
    def __init__(self, cell: Cell, targets: Targets) -> None:
        self._cell, self._robot = cell, cell.robot
        self._planner = TrackedPlanner(cell.robot)
        self._targets = {cell.robot: targets}

    def plan(self, move: Move, start: Floats, timing: Timing) -> Trajectory:
        if move.follows_tool_path:
            return self._follow(move, start, timing)
        parked, waypoints = move.base == "parked", [start]
        for values in move.via if move.joints is None else [*move.via, move.joints]:
            joints = self._targets[self._robot].joints(values, waypoints[-1])
            waypoints.append(without_sidestep(self._robot, waypoints[-1], joints))
            if parked:
                require_parked(start, waypoints[-1])
        if move.joints is None:
            solve = partial(self._solve, move, timing.seed)
            waypoints.append(self._planner.place(solve, waypoints[-1], parked, target_pose(move)))
        return plan_move(self._robot, waypoints, **timing._asdict())

    def verify(self, trajectory: Trajectory) -> None:
        """The general verifier already checks a tracked base."""

    def pacing(self, trajectory: Trajectory) -> tuple[Trajectory, Floats]:
        return with_belts(self._robot, trajectory, self._robot.limits)

    def _follow(self, move: Move, start: Floats, timing: Timing) -> Trajectory:
        if move.pose is None or move.free_spin:
            raise MotionError(ErrorCode.UNSUPPORTED, "a tool path ends at a whole pose; give pose, without free_spin")
        poses = [*move.through, move.pose]
        solve = partial(self._solve, Move(pose=poses[0], configuration=move.configuration), timing.seed)
        speed = move.speed / MM_PER_M if move.speed else None
        way = self._planner.trace(
            solve, pose_from_user(poses), start, speed, move.base == "parked", move.path == "line"
        )
        prefer = "time" if timing.duration else timing.prefer
        whole = Trajectory.join([plan_move(self._robot, [start, way.start], prefer=prefer, seed=timing.seed), way])
        check_fits(whole.duration, timing.duration)
        return stretched(whole, timing.duration) if timing.duration else whole

    def _solve(self, move: Move, seed: int, robot: Robot, q_now: Floats, locked: tuple[str, ...]) -> IkResult:
        """The planner also solves on a variant of the robot; the run log gets every solve all the same."""
        if robot not in self._targets:
            self._targets[robot] = Targets(replace(self._cell, robot=robot))
        self._targets[robot].efforts = self._targets[self._robot].efforts
        return self._targets[robot].solve(move, q_now, seed, locked)
