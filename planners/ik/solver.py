"""Inverse kinematics: the settings, the checks of the input, and the choice of a method."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arguments import (
    check_choice,
    check_type,
    checked_count,
    checked_flag,
    checked_number,
    wrong_argument,
)
from motiond.models.arrays import as_floats, has_float_strides
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.freedom import freedom_of
from motiond.models.robot.model import Robot, check_robot
from motiond.planners.ik.arm_sides import arm_sides
from motiond.planners.ik.checks import checked_input
from motiond.planners.ik.configuration import allowed_mask, parts_of
from motiond.planners.ik.continuity import end_at_first_break
from motiond.planners.ik.method import DONE, Method
from motiond.planners.ik.parallel import run_in_chunks
from motiond.planners.ik.result import IkResult, row_length
from motiond.planners.ik.rl_de.policy import PolicySource, open_policy, policy_hash, read_policy
from motiond.planners.ik.task import (
    KEEP_CONFIGURATION,
    MAX_TOLERANCE,
    MIN_TOLERANCE,
    TARGETS,
    Tasks,
    make_task,
)

METHODS = ("rl-de", "bee-colony", "analytic")
MODES = ("nearest", "first")

_DEFAULT_TOLERANCE = 1e-10


class IkSolver:
    """Inverse kinematics: finds joints for poses of the robot's tip.

    A result depends only on the input and the seed, so threads may share a solver.

    Args:
        method: "rl-de", "bee-colony" or "analytic". The last needs a SCARA, a spherical wrist or three parallel axes.
        mode: "nearest" looks for the least joint travel from `q_now`, and "first" returns the first solution found.
        refine: whether to polish a result by damped least squares. False runs the published algorithm alone.
        tolerance: the allowed error [m] of the tip's position. The default is 1e-10.
        angle_tolerance: the allowed error [rad] of its orientation. The default is the same number as `tolerance`.
        control: fixed values (F, CR) for RL-DE, each from 0 to 1, in place of its policy.
        policy: an ONNX file from `motiond train`, or its bytes, in place of the built-in policy.
        target: what must be reached: the "pose", only its "position", or its position and z "axis" with any spin.
        configuration: "any", "keep" for that of `q_now`, or a name such as "front-up-noflip" or "left".
        locked: the names of joints that stay at `q_now`.
        rounded: whether an arm that lacks axes may miss a pose by 0.15 mm and 0.25 degrees, as it must if the pose's
            numbers were rounded. By default it may, unless a tolerance or `refine=False` is given.

    Attributes:
        policy_hash: the SHA-256 of the policy's ONNX bytes.
    """

    def __init__(
        self,
        robot: Robot,
        method: str = "rl-de",
        mode: str = "nearest",
        refine: bool = True,
        tolerance: float | None = None,
        seed: int = 0,
        *,
        angle_tolerance: float | None = None,
        control: Sequence[float] | None = None,
        policy: PolicySource = None,
        target: str = "pose",
        configuration: str = "any",
        locked: Iterable[str] = (),
        rounded: bool | None = None,
    ) -> None:
        check_robot(robot)
        check_choice("method", method, METHODS)
        check_type("configuration", configuration, str, '"any", "keep" or a name')
        check_type("locked", locked, Iterable, "a list of joint names")
        if method != "rl-de" and (control is not None or policy is not None):
            raise _invalid(f"control and policy steer the method 'rl-de'; leave them out for {method!r:.80}")
        self.robot, self.method, self.mode, self.configuration = robot, method, mode, configuration
        self.locked = (locked,) if isinstance(locked, str) else tuple(locked)
        refine = checked_flag("refine", refine)
        if rounded is None:
            rounded = tolerance is None and angle_tolerance is None and refine
        if tolerance is None:
            tolerance = _DEFAULT_TOLERANCE
        self._tasks = make_task(
            robot,
            target=check_choice("target", target, TARGETS),
            tolerance=_tolerance("tolerance", tolerance),
            angle_tolerance=_tolerance("angle_tolerance", tolerance if angle_tolerance is None else angle_tolerance),
            nearest=MODES[check_choice("mode", mode, MODES)] == "nearest",
            refine=refine,
            seed=checked_count("seed", seed, 0, 2**64 - 1),
            locked=[check_choice("joint", name, robot.joint_names) for name in self.locked],
        )
        _restrict_configuration(robot, self._tasks, configuration)
        self._rounds = checked_flag("rounded", rounded) and freedom_of(robot, self.locked).rounds
        model = read_policy(policy)
        if policy is not None:
            open_policy(model)
        self.policy_hash = policy_hash(model)
        self._method_arguments = (method, robot, self._tasks, model, _control(control))
        self._build_method()

    def _build_method(self) -> None:
        self._method = _make_method(*self._method_arguments)
        if self._rounds:
            from motiond.planners.ik.rounding import Rounding, with_rounding

            name, robot, tasks, policy, control = self._method_arguments
            loose = _make_method(name, robot, with_rounding(tasks), policy, control)
            self._method = Rounding(robot, freedom_of(robot, self.locked), self._method, loose)
        self._solve: Callable[..., int] = self._method.solve
        self._row_length = row_length(self.robot.dof)

    def __getstate__(self) -> dict[str, Any]:
        """Kernels and the policy's session cannot be pickled; another process builds its own."""
        return {name: value for name, value in vars(self).items() if name not in ("_method", "_solve")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._build_method()

    def solve(self, pose: ArrayLike, q_now: ArrayLike | None = None) -> IkResult:
        """Return the `IkResult` for a (4, 4) `pose` in the base frame, from the (n,) joints `q_now` or from home.

        A pose out of reach gives `success=False` and the closest miss. Malformed input raises `MotionError`.
        """
        row = np.empty(self._row_length)
        plain = has_float_strides(pose, (32, 8)) and has_float_strides(q_now, (8,))
        if plain and self._solve(pose, q_now, row) == DONE:
            return IkResult(row)
        poses, starts = checked_input(self.robot, self._tasks, pose, q_now, many=False)
        self._solve(poses[0], starts[0], row)
        return IkResult(row)

    def solve_many(self, poses: ArrayLike, q_now: ArrayLike | None = None, *, threads: int | None = None) -> IkResult:
        """Solve (m, 4, 4) `poses` independently, from `q_now` (n,) or (m, n). By default all cores are used."""
        if threads is not None:
            threads = checked_count("threads", threads, 1, 4096)
        targets, starts = checked_input(self.robot, self._tasks, poses, q_now, many=True)
        rows = np.empty((len(targets), self._row_length))
        run_in_chunks(
            lambda chunk: self._method.solve_many(targets[chunk], starts[chunk], rows[chunk]), len(rows), threads
        )
        return IkResult(rows)

    def solve_path(self, poses: ArrayLike, q_now: ArrayLike | None = None) -> IkResult:
        """Solve (m, 4, 4) `poses` along a path: the first as `solve` would, and each later one from the one before.

        If a pose has no solution, or a joint would have to jump to it, that pose and all after it fail.
        """
        if q_now is not None and as_floats(q_now, "q_now").ndim > 1:
            raise _invalid(f"a path has one start; pass q_now of shape ({self.robot.dof},)")
        targets, starts = checked_input(self.robot, self._tasks, poses, q_now, many=True)
        rows = np.zeros((len(targets), self._row_length))
        if len(rows):
            self._method.solve_path(targets, starts[0], rows)
            end_at_first_break(self._method.tasks, targets, rows)
        return IkResult(rows)


def _make_method(name: str, robot: Robot, tasks: Tasks, policy: bytes, control: tuple[float, float] | None) -> Method:
    """Each method is imported when it is first used, which shortens the start of a command."""
    if name == "analytic":
        from motiond.planners.ik.closed_form.method import ClosedForm

        return ClosedForm(robot, tasks)
    if name == "bee-colony":
        from motiond.planners.ik.bee_colony import BeeColony

        return BeeColony(robot, tasks)
    from motiond.planners.ik.rl_de.method import RlDe

    return RlDe(tasks, policy, control)


def _restrict_configuration(robot: Robot, tasks: Tasks, name: str) -> None:
    if name == "any":
        return
    if parts := parts_of(robot):
        tasks["sides"] = arm_sides(robot)
        tasks["configuration"] = KEEP_CONFIGURATION if name == "keep" else allowed_mask(name, parts)
    elif name != "keep":
        raise MotionError(
            ErrorCode.UNSUPPORTED,
            f"configuration {name!r:.80} means nothing on {robot.name}, which has no shoulder, elbow or wrist "
            "that could be on two sides; use 'any' or 'keep'",
        )


def _tolerance(name: str, value: float) -> float:
    return checked_number(name, value, MIN_TOLERANCE, MAX_TOLERANCE)


def _control(control: Any) -> tuple[float, float] | None:
    if control is None:
        return None
    try:
        scale, crossover = map(float, control)
    except (TypeError, ValueError, OverflowError):
        scale = crossover = math.nan
    if not (0 <= scale <= 1 and 0 <= crossover <= 1):
        raise wrong_argument("control", control, "give (F, CR), each from 0 to 1")
    return scale, crossover


def _invalid(message: str) -> MotionError:
    return MotionError(ErrorCode.INVALID_REQUEST, message)
