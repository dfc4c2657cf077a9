"""`plan_move`, `plan_route` and `plan_front`: check the arguments, and choose the planner for an arm or for tracks."""

from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arguments import check_choice, check_type, checked_count, checked_number
from motiond.models.arrays import Floats, as_finite
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.limits import Limits, limit_table
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.robot.dynamics.payload import Payload, moments_of
from motiond.models.robot.loading import load_robot
from motiond.models.robot.model import Robot, check_robot
from motiond.models.robot.tracks import BASE_JOINTS
from motiond.models.shapes import Box
from motiond.models.trajectory import JointState, Trajectory
from motiond.models.units import MM_PER_M
from motiond.planners.joint.by_dynamics import AlongWaypoints, DynamicPlanner, from_state
from motiond.planners.joint.front import PREFERENCES, Front
from motiond.planners.joint.fronts import loaded_front
from motiond.planners.joint.ga_cubic.planner import plan_ga_cubic
from motiond.planners.joint.imgjo.optimiser import Settings
from motiond.planners.joint.imgjo.planner import plan_imgjo, search_front
from motiond.planners.joint.moving_start import check_start, plan_from_state, start_state
from motiond.planners.joint.request import MAX_DURATION, Request
from motiond.planners.mobile.driving import moves_base, plan_drive
from motiond.planners.mobile.planner import TrackedPlanner
from motiond.planners.mobile.routes.placements import placements
from motiond.planners.mobile.routes.planner import find_tracked_route
from motiond.planners.routes.by_dynamics import route_motion
from motiond.planners.routes.front import route_front
from motiond.planners.routes.request import EFFORTS, RouteRequest
from motiond.planners.routes.search.goals import goals_like, pose_goals
from motiond.planners.timing.torque import require_holdable
from motiond.planners.verifier import verify
from motiond.planners.verifier.collision import CollisionChecker

METHODS = ("imgjo", "ga-cubic")
MAX_POPULATION, MAX_GENERATIONS = 1000, 10_000
ENERGIES = ("acceleration", "joules")
_FRONT_GENERATIONS, _JOULE_GENERATIONS = 300, 10

_tracked_planner = lru_cache(maxsize=8)(TrackedPlanner)


def plan_move(
    robot: Robot,
    waypoints: ArrayLike,
    limits: Limits | None = None,
    method: str = "imgjo",
    prefer: str = "balanced",
    seed: int = 0,
    *,
    duration: float | None = None,
    bounded: bool = True,
    start_velocity: ArrayLike | None = None,
    start_acceleration: ArrayLike | None = None,
    payload: Payload | None = None,
) -> Trajectory:
    """Return a `Trajectory` that passes the waypoints, ends at rest, and keeps the limits at all times.

    It does not look for collisions: pass the result to `CollisionChecker.verify`, or use `plan_route`.

    Args:
        waypoints: (m, n) joints [rad or m]: the start, any via points, and the goal.
        limits: the `Limits` to keep. The default is the robot's own.
        method: "imgjo" or "ga-cubic".
        prefer: "balanced", "time", "smooth" or "energy". Energy means joules if the robot's masses are known.
        seed: the same input and seed give the same trajectory, bit for bit.
        duration: the time [s] that the motion must take. `prefer` then decides only its shape.
        bounded: False lets joints swing past their waypoints, up to their ranges, as the published curves do.
        start_velocity, start_acceleration: (n,) the motion at the first waypoint. By default the joints are at rest.
        payload: the `Payload` that the tip carries, which counts for torque limits and joules.
    """
    check_choice("method", method, METHODS)
    check_choice("preference", prefer, PREFERENCES)
    seed = _checked_seed(seed)
    if duration is not None:
        duration = checked_number("duration", duration, 0, MAX_DURATION)
    request = Request(robot, waypoints, limits, bounded)
    loaded = _loaded(robot, limits, payload, prefer == "energy")
    require_holdable(loaded, request.points[-1:], "at the target")
    require_holdable(loaded, request.points[:1], "at the start")
    if start_velocity is not None or start_acceleration is not None:
        start = start_state(request, start_velocity, start_acceleration)
        if start.moving:
            _check_can_take_over(request, start, method)
            check_start(request, start)
            if loaded:
                return from_state(loaded, request, start, prefer, seed, duration)
            return plan_from_state(request, start, prefer, seed, duration)
    if len(request.points) == 1:
        return Trajectory.still(request.points[0].copy(), duration or 0.0)
    planner = plan_ga_cubic if method == "ga-cubic" else plan_imgjo
    if moves_base(robot, request.points):
        if method == "ga-cubic":
            raise MotionError(ErrorCode.UNSUPPORTED, "tracks cannot follow a spline in px, py and yaw; use imgjo")
        planner = plan_drive
    if loaded is None:
        return planner(request, prefer, seed, duration)

    def kinematic(prefer: str, duration: float | None) -> Trajectory:
        return planner(request, prefer, seed, duration)

    dynamic = AlongWaypoints(loaded, kinematic, request) if planner is plan_imgjo else DynamicPlanner(loaded, kinematic)
    return dynamic.plan(prefer, duration)


def plan_route(
    robot: Robot,
    start: ArrayLike,
    goal: ArrayLike,
    checker: CollisionChecker,
    limits: Limits | None = None,
    prefer: str = "balanced",
    duration: float | None = None,
    seed: int = 0,
    effort: str = "thorough",
    *,
    payload: Payload | None = None,
) -> Trajectory:
    """Return a verified `Trajectory` that leads round the checker's zones, from rest to rest.

    `limits`, `prefer`, `duration`, `seed` and `payload` are those of `plan_move`.

    Args:
        start: (n,) joints [rad or m].
        goal: (n,) joints, or a (4, 4) pose [m] of the robot's tip in the base frame.
        checker: the `CollisionChecker` that knows the obstacles.
        effort: "quick" plans sooner, and "thorough" finds a shorter motion. On an arm with redundant joints, "best"
            also looks for joints that reach the goal's pose sooner.
    """
    check_robot(robot)
    _check_made_for(robot, checker)
    check_choice("preference", prefer, PREFERENCES)
    check_choice("effort", effort, list(EFFORTS))
    seed = _checked_seed(seed)
    if duration is not None:
        duration = checked_number("duration", duration, 0, MAX_DURATION)
    start, goal = _one_state(robot, start, "start", ""), as_finite(goal, "goal")
    if goal.shape != (4, 4):
        goals = _one_state(robot, goal, "goal", " or a (4, 4) pose")[None]
    elif robot.tracks:
        goals = _tracked_planner(robot).solve(goal, start)[None]
    else:
        rates, evolves = limit_table(limits, robot.limits), EFFORTS[effort].evolves
        goals = pose_goals(checker, robot, goal, start, seed=seed, limits=rates, evolves=evolves)
    request = Request(robot, [start, goals[0]], limits, bounded=False)
    loaded = _loaded(robot, limits, payload, prefer == "energy")
    route = RouteRequest(checker, start, goals.copy(), request.limits, prefer, duration, seed, effort, loaded=loaded)
    route.goals[0] = request.points[-1]
    if robot.tracks:
        if goal.shape == (4, 4):
            route = route._replace(goals=placements(route, robot, goal, "pose"))
        motion = route_motion(route, find_tracked_route)
        if loaded:
            verify(robot, motion, limits, start, payload=payload)
        return motion
    motion = route_motion(route)
    verify(robot, motion, limits, start, goals[np.abs(goals - motion.end).max(axis=1).argmin()], payload=payload)
    return motion


def plan_front(
    robot: Robot,
    waypoints: ArrayLike,
    limits: Limits | None = None,
    population: int = 100,
    generations: int | None = None,
    seed: int = 0,
    *,
    longest: float | None = None,
    bounded: bool = True,
    checker: CollisionChecker | None = None,
    energy: str = "acceleration",
    payload: Payload | None = None,
) -> Front:
    """Return a `Front` of motions that trade time against jerk and energy.

    `waypoints`, `limits`, `seed`, `bounded` and `payload` are those of `plan_move`.

    Args:
        population: the largest number of motions.
        generations: how long the optimiser IMGJO runs. The default is 300. With a `checker`, the default is 10 for
            joules, and otherwise IMGJO does not run.
        longest: the duration [s] of the slowest motion. The default is twice that of the fastest.
        checker: a `CollisionChecker`, round whose zones all motions lead. The waypoints are then start and goal alone.
        energy: "acceleration" measures energy as RMS acceleration, as the paper does, and "joules" in joules.
    """
    check_choice("energy", energy, ENERGIES)
    in_joules = energy == "joules"
    settings = Settings(
        checked_count("population", population, 2, MAX_POPULATION),
        checked_count("generations", _FRONT_GENERATIONS if generations is None else generations, 1, MAX_GENERATIONS),
    )
    seed = _checked_seed(seed)
    if longest is not None:
        longest = checked_number("longest", longest, 0, MAX_DURATION)
    request = Request(robot, waypoints, limits, bounded)
    loaded = robot.loaded(payload, limits) if in_joules else _loaded(robot, limits, payload, saves_energy=False)
    require_holdable(loaded, request.points[-1:], "at the target")
    if checker is not None:
        _check_can_route(request, checker)
    if len(request.points) == 1:
        return Front(np.zeros((1, 3)), partial(_standstill_member, request.points[0]))
    if moves_base(robot, request.points):
        raise MotionError(
            ErrorCode.SIDE_SLIP,
            "a front interpolates px, py and yaw independently, which tracks cannot follow; "
            "use plan_move, or keep the base still",
        )
    if checker is None or (not in_joules and checker.is_clear_between(*request.points)):
        if loaded:
            return loaded_front(request, loaded, settings, seed, longest, in_joules)
        return search_front(request, settings, seed, longest)
    held = BASE_JOINTS if robot.tracks else ()
    route = RouteRequest(checker, request.points[0], request.points[1:], request.limits, seed=seed, locked=held)
    if generations is None:
        settings = settings._replace(generations=_JOULE_GENERATIONS if in_joules else 0)
    return route_front(route._replace(loaded=loaded), settings, longest, in_joules)


def warm_up_imgjo() -> None:
    """Call its kernels, so that no later call waits for the compiler. Two processes can share out these warm-ups."""
    robot = load_robot("hp20d")
    points = np.linspace(robot.home, robot.home + 0.1, 4)
    plan_move(robot, points[:2])
    plan_move(robot, points, bounded=False)
    plan_move(robot, points[:3])
    plan_move(robot, points[:3], start_velocity=points[1] - points[0])


def warm_up_ga_cubic() -> None:
    robot = load_robot("hp20d")
    verify(robot, plan_move(robot, np.linspace(robot.home, robot.home + 0.1, 3), method="ga-cubic"))


def warm_up_routes() -> None:
    robot = load_robot("hp20d")
    ends = robot.home + np.outer([-0.5, 0.5], np.eye(robot.dof)[0])
    post = Box(tuple(MM_PER_M * robot.fk(robot.home)[:3, 3]), (50.0, 50.0, 50.0))
    checker = CollisionChecker(robot, {"post": post})
    plan_route(robot, ends[0], robot.fk(ends[1]), checker)
    goals_like(checker, robot, ends[1], ends[0], target="position", evolves=True)


def _loaded(robot: Robot, limits: Limits | None, payload: Payload | None, saves_energy: bool) -> LoadedRobot | None:
    """None where dynamics have no say. A payload on a robot whose dynamics are unknown is refused if it would."""
    if (limits and limits.torque is not None) or (saves_energy and (payload is not None or robot.dynamics.known)):
        return robot.loaded(payload, limits)
    moments_of(payload)
    return None


def _check_can_take_over(request: Request, start: JointState, method: str) -> None:
    if method == "ga-cubic":
        raise MotionError(ErrorCode.UNSUPPORTED, "ga-cubic starts at rest; use imgjo for a start in motion")
    ahead = start.position + np.abs(start.velocity) + np.abs(start.acceleration)
    if moves_base(request.robot, np.vstack([request.points, ahead])):
        raise MotionError(ErrorCode.UNSUPPORTED, "a move that starts in motion cannot drive the base; stop first")


def _check_can_route(request: Request, checker: CollisionChecker) -> None:
    _check_made_for(request.robot, checker)
    if len(request.points) > 2:
        raise MotionError(
            ErrorCode.INVALID_REQUEST,
            f"got {len(request.points)} waypoints; a front of routes finds its own via points, "
            "so pass only the start and the goal, or no checker",
        )


def _check_made_for(robot: Robot, checker: CollisionChecker) -> None:
    """The two may differ in their tools. A name says little, since one xacro file describes many arms."""
    check_type("checker", checker, CollisionChecker, "a CollisionChecker")
    other = checker.robot
    if other is not robot and not (
        other.joint_names == robot.joint_names
        and np.array_equal(other.chain.frames[:-1], robot.chain.frames[:-1])
        and np.array_equal([other.lower, other.upper], [robot.lower, robot.upper])
    ):
        raise MotionError(
            ErrorCode.INVALID_REQUEST,
            f"the checker was made for another robot, {other.name}; pass CollisionChecker(robot, zones) for this one",
        )


def _one_state(robot: Robot, values: ArrayLike, name: str, alternative: str) -> Floats:
    joints = as_finite(values, name)
    if joints.shape != (robot.dof,):
        raise MotionError(
            ErrorCode.INVALID_REQUEST,
            f"got a {name} of shape {joints.shape}; {robot.name} has {robot.dof} joints, "
            f"so pass ({robot.dof},){alternative}",
        )
    return joints


def _checked_seed(seed: int) -> int:
    return checked_count("seed", seed, 0, 2**64 - 1) % 2**63


def _standstill_member(joints: Floats, member: int) -> Trajectory:
    return Trajectory.still(joints.copy())
