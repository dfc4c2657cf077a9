"""A move's target as joints within their ranges, or a refusal that says what would work."""

import math

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.coupling import stop_note
from motiond.models.robot.freedom import freedom_of, nearest_turns
from motiond.models.robot.model import Robot
from motiond.models.units import joint_scale, joint_unit
from motiond.models.wrong_units import range_like_radians
from motiond.planners.ik.collision_free import solve_preferring_clear
from motiond.planners.ik.configuration import configuration_masks
from motiond.planners.ik.missing_axes import why_missed
from motiond.planners.ik.result import IkResult
from motiond.planners.ik.solver import IkSolver
from motiond.planners.ik.spare_joints import held_nearby, with_spare_joints_still
from motiond.planners.sequence.ik_effort import IkEffort
from motiond.planners.sequence.locks import require_locks_kept, with_locked_at
from motiond.planners.sequence.moves import BaseMove, JointTarget, PoseTarget, Target, Tool
from motiond.planners.verifier.collision import CollisionChecker

# Jobs arrive as rounded numbers; a target this close counts as reached.
POSITION_TOLERANCE = 1e-6  # m
ANGLE_TOLERANCE = 1e-5  # rad

_SAME_SOLUTION = 0.01  # rad or m
_MAX_SOLVERS = 32  # that are kept; clients choose seeds freely


class IkSolvers:
    """The IK solvers of one robot, kept from job to job since each takes time to make."""

    def __init__(self, robot: Robot, method: str, policy: bytes | None) -> None:
        self.robot, self.method, self.policy = robot, method, policy
        self._solvers: dict[tuple[object, ...], IkSolver] = {}

    def solver(
        self, target: PoseTarget, tool: Tool, seed: int, variant: Robot | None = None, locked: tuple[str, ...] = ()
    ) -> IkSolver:
        """For the robot, or for a `variant` of it with more virtual joints. The joints named in `locked` are held."""
        robot = variant or self.robot
        key = (robot, tool, target.kind, target.configuration, seed, locked)
        if key not in self._solvers:
            if len(self._solvers) >= _MAX_SOLVERS:
                self._solvers.clear()
            self._solvers[key] = IkSolver(
                tool.tip if robot is self.robot else tool.mounted_on(robot),
                method="rl-de" if locked and self.method == "analytic" else self.method,  # a closed form holds no joint
                tolerance=POSITION_TOLERANCE,
                angle_tolerance=ANGLE_TOLERANCE,
                seed=seed,
                policy=self.policy,
                target=target.kind,
                configuration=target.configuration,
                locked=locked,
                rounded=True,
            )
        return self._solvers[key]


class Targets:
    """Finds the joints for one job's targets.

    Attributes:
        efforts: what each IK solve has taken, in order.
    """

    def __init__(self, solvers: IkSolvers, checker: CollisionChecker, seed: int) -> None:
        self._solvers, self._checker, self._seed = solvers, checker, seed
        self.efforts: list[IkEffort] = []

    def goal(self, target: Target, move: BaseMove, previous: Floats) -> Floats:
        """The (n,) joints at which a joint move from `previous` ends, with the tool and the locks of `move`."""
        robot, tip = self._solvers.robot, move.tool.tip
        if isinstance(target, JointTarget):
            return named_joints(robot, move, target.joints, previous)
        if target.chosen is not None:
            return target.chosen
        start = previous
        if target.near is not None:
            near = nearest_turns(robot, with_locked_at(robot, move.locked, target.near, previous), previous)
            start = within_ranges(robot, near, previous)
        freedom = freedom_of(tip, move.locked)
        if freedom.spare and (held := self._with_spare_joints_locked(target, move, start, previous)) is not None:
            return held
        found = self.solve(target, move, start)
        if not found.success:
            missing = None if found.reaching else why_missed(tip, freedom, found.q, target.pose, target.kind)
            raise missing or _out_of_reach(target, found)
        if freedom.spare:
            still = with_spare_joints_still(tip, freedom, nearest := found.q, start, target.kind)
            if still is not nearest and self._is_as_good(move, still, nearest, previous):
                return still
        return found.q

    def _with_spare_joints_locked(
        self, target: PoseTarget, move: BaseMove, start: Floats, previous: Floats
    ) -> Floats | None:
        """The quick way for a target so near that no other solution needs to be weighed against this one."""
        tip = move.tool.tip
        freedom = freedom_of(tip, move.locked)
        held = held_nearby(tip, freedom, target.pose, start, target.kind)
        if held is None or not self._share_a_configuration(held, start):
            return None
        found = self.solve(target, move, held, locked=tuple(tip.joint_names[joint] for joint in freedom.spare))
        is_same = found.success and math.dist(found.q.tolist(), held.tolist()) <= _SAME_SOLUTION
        return found.q if is_same and self._checker_for(move).is_clear_between(previous, found.q) else None

    def _checker_for(self, move: BaseMove) -> CollisionChecker:
        return self._checker.carrying(move.carried - move.puts_down)

    def _share_a_configuration(self, joints: Floats, others: Floats) -> bool:
        first, second = configuration_masks(self._solvers.robot, np.array([joints, others])).tolist()
        return bool(first & second)

    def _is_as_good(self, move: BaseMove, joints: Floats, solution: Floats, previous: Floats) -> bool:
        """In the same configuration as `solution`, and no less clear."""
        is_clear = self._checker_for(move).is_clear_between
        is_alike = self._share_a_configuration(joints, solution)
        return is_alike and (is_clear(previous, joints) or not is_clear(previous, solution))

    def solve(
        self,
        target: PoseTarget,
        move: BaseMove,
        start: Floats,
        variant: Robot | None = None,
        locked: tuple[str, ...] = (),
    ) -> IkResult:
        """Solve from `start`, for joints at which nothing collides if there are any."""
        solver = self._solvers.solver(target, move.tool, self._seed, variant, (*locked, *move.locked))
        found = solve_preferring_clear(solver, target.pose, start, self._checker_for(move))
        self.efforts.append(
            IkEffort(
                solver.method,
                int(found.generations),
                int(found.evaluations),
                int(found.policy_calls),
                float(found.position_error),
                float(found.orientation_error),
            )
        )
        return found

    def solver(self, target: PoseTarget, move: BaseMove) -> IkSolver:
        """It knows of no collisions. What no solver can be made for, such as an unknown configuration, is refused."""
        return self._solvers.solver(target, move.tool, self._seed, locked=move.locked)


def named_joints(robot: Robot, move: BaseMove, wanted: Floats, previous: Floats) -> Floats:
    """`within_ranges`, for joints that a move is to take on, which must leave its locked ones where they are."""
    joints = within_ranges(robot, wanted, previous)
    require_locks_kept(robot, move, previous, joints)
    return joints


def within_ranges(robot: Robot, wanted: Floats, previous: Floats) -> Floats:
    """The (n,) joints to go to, for `wanted` ones that were rounded when they were typed.

    A joint within the tolerance of `previous` stays where it is, and one that close to its range is put inside it.
    A joint that is outside its range at `previous` may stay there or come part of the way back.
    """
    joints = previous.tolist()  # NumPy would slow a job of many via points
    columns = wanted.tolist(), robot.lower.tolist(), robot.upper.tolist(), robot.prismatic.tolist()
    for joint, (value, low, high, prismatic) in enumerate(zip(*columns, strict=True)):
        tolerance = POSITION_TOLERANCE if prismatic else ANGLE_TOLERANCE
        legal = value if low <= value <= high else min(max(value, low), high)
        if abs(value - legal) > tolerance:
            legal = min(max(value, min(low, joints[joint])), max(high, joints[joint]))
            if abs(value - legal) > tolerance:
                raise _outside_range(robot, joint, value)
        if not abs(legal - joints[joint]) <= tolerance:
            joints[joint] = legal
    return np.array(joints)


def _outside_range(robot: Robot, joint: int, value: float) -> MotionError:
    name, lower, upper = robot.joint_names[joint], float(robot.lower[joint]), float(robot.upper[joint])
    scale, unit = float(joint_scale(robot)[joint]), joint_unit(robot, joint)
    problem = (
        f"joint {name} at {value * scale:.7g} {unit} is outside its range, "
        f"{lower * scale:.7g} to {upper * scale:.7g} {unit}"
    )
    if note := stop_note(robot.description, joint, value >= lower):
        problem += note
    elif lower < upper and range_like_radians((upper - lower) * scale):
        problem += "; [limits] takes degrees and mm, and this range looks like radians or metres"
    return MotionError(ErrorCode.JOINT_LIMIT, problem, joint=name, value=value, bound=lower if value < lower else upper)


def _out_of_reach(target: PoseTarget, found: IkResult) -> MotionError:
    quoted = f"[{', '.join(f'{number:.7g}' for number in target.as_written)}]"
    if found.reaching:
        wanted = "the present configuration" if target.configuration == "keep" else target.configuration
        return MotionError(
            ErrorCode.OTHER_CONFIGURATION,
            f"{quoted} is out of reach in {wanted}; it can be reached in {', '.join(found.reaching)}",
        )
    return MotionError(ErrorCode.UNREACHABLE, f"{quoted} is out of reach: {found.miss}")
