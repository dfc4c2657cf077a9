"""One stretch from one start, and the solutions that are left to try for its joint move."""

from contextlib import suppress

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import JointState
from motiond.models.units import format_joint_value
from motiond.planners.sequence.choice.stretches import Failure, Stretch, open_target
from motiond.planners.sequence.context import Context
from motiond.planners.sequence.moves import JointMove, PoseTarget
from motiond.planners.sequence.notes import Note
from motiond.planners.sequence.paths import plan_paths
from motiond.planners.sequence.solutions import other_solutions, travel_time, wound_back

# Fewer than the whole search may try, so that the moves before this one get their turn.
_MAX_POSTURES, _MAX_TRIED = 16, 24


class Fork:
    """It begins with the nearest solution.

    Attributes:
        chosen: (n,) the other solution that it has come to.
        blocked: the first failure of a tool path in this stretch or after it.
    """

    def __init__(self, stretch: Stretch, start: JointState, context: Context) -> None:
        self.stretch, self.start, self._context = stretch, start, context
        self.chosen: Floats | None = None
        self.blocked: Failure | None = None
        self._move, self._target = stretch[0], open_target(stretch[0])
        self._before = self._move.via[-1] if isinstance(self._move, JointMove) and self._move.via else start.position
        self._tried: list[Floats] = []  # the move's own choice first
        self._left: list[Floats] = []

    def dooms(self, failure: Failure) -> bool:
        """Whether it is sure to come again, whatever this move and those before it end on."""
        if self._target is None:
            return isinstance(self._move, JointMove) and failure.move.number > self._move.number
        is_out_of_reach = failure.error.code is ErrorCode.UNREACHABLE and not failure.move.locked
        return is_out_of_reach and self._target.kind == "pose"

    def advance(self, failure: Failure) -> bool:
        """Choose the next solution after this failure, and say whether there is one."""
        if failure.of_tool_path:
            if self._target and not self.blocked:
                self._find_solutions(self._target)
            self.blocked = self.blocked or failure
            if self._target and self._tried and failure.move.number <= self.stretch[-1].number:
                self._add_winding(self._target, failure.error)
        if not self._left or len(self._tried) >= _MAX_TRIED:
            return False
        self.chosen = self._left.pop(0)
        self._tried.append(self.chosen)
        return True

    def note(self) -> Note:
        """It names the joint that differs most."""
        assert self.blocked
        tip, nearest, chosen = self._move.tool.tip, self._tried[0], self._tried[-1]
        joint = int(np.abs(chosen - nearest).argmax())
        here, there = (format_joint_value(tip, joint, joints[joint], digits=4) for joints in (chosen, nearest))
        takes = f" takes a solution with joint {tip.joint_names[joint]} at {here}, not {there}"
        return Note(self._move.number, f"{takes}, so that the path of ", self.blocked.move.number, " can run")

    def _find_solutions(self, target: PoseTarget) -> None:
        with suppress(MotionError):  # a spline also fails if its first pose has no solution
            if isinstance(self._move, JointMove):  # its way may have made it end on another than the nearest
                first = next(plan_paths([self._move], self.start, self._context)).end
            else:
                first = self._context.targets.goal(target, self._move, self._before)
            self._tried.append(first)
            self._left = list(other_solutions(target, self._move, self._before, first, self._context)[:_MAX_POSTURES])

    def _add_winding(self, target: PoseTarget, error: MotionError) -> None:
        """A path is the same in every winding, so only a joint that meets its limit is worth winding back."""
        tip = self._move.tool.tip
        if error.code is not ErrorCode.JOINT_LIMIT or error.joint is None or error.bound is None:
            return
        wound = wound_back(target, self._move, self._tried[-1], tip.joint_names.index(error.joint), error.bound)
        if wound is not None and not np.isclose(wound, self._tried + self._left).all(axis=1).any():
            self._left = sorted([*self._left, wound], key=lambda joints: travel_time(tip, self._before, joints))
