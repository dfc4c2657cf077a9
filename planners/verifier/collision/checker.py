"""The collision check as callers see it, and the wording of its refusals."""

import pickle
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arguments import check_type
from motiond.models.arrays import Floats, as_finite, has_float_strides, joined
from motiond.models.errors import ErrorCode, Hit, MotionError
from motiond.models.geometry.scene import Scene, Shape, part_shapes, robot_scene
from motiond.models.kernels.entry_point import entry_point
from motiond.models.robot.model import Robot, check_robot
from motiond.models.shapes import NOTHING, Capsule, Carried, CollisionTable, Held, Zone, in_order
from motiond.models.trajectory import Trajectory
from motiond.models.units import MM_PER_M, joints_to_user
from motiond.planners.verifier.collision.contact import CLEAR, MALFORMED, first_contact
from motiond.planners.verifier.collision.records import Records, Tables
from motiond.planners.verifier.collision.sweep import PAIR_STATE, UNPROVED, Motion, sweep
from motiond.planners.verifier.collision.tables import RobotTables
from motiond.planners.verifier.joint_ranges import joint_rows
from motiond.planners.verifier.polyline import verify_polyline

_MAX_VARIANTS = 64
_WAY_STEP, _MAX_WAY_STEPS = 0.02, 1000  # s between the samples that lead up to a hit, and how many


class Contact(NamedTuple):
    """A `link` or tool, the `other` zone or link that it touches, and the `depth` [m] of their overlap."""

    link: str
    other: str
    depth: float


class _Hit(NamedTuple):
    pair: int
    time: float
    start_depth: float  # m; above 0 if the pair has overlapped since the start


class _PerThread(threading.local):
    """Tables with a thread's own shapes to place, and the check of one configuration with all but `q` filled in."""

    def __init__(self, tables: Tables, corners: Floats | None) -> None:
        self.tables = tables._replace(shapes=joined(tables.shapes))
        known = self.tables.chain, self.tables.shapes, self.tables.pairs, corners
        self.first_contact = partial(entry_point(first_contact, *known, np.zeros(1)), *known)


class CollisionChecker:
    """Checks a robot's links and tools against zones and against each other. Threads may share a checker.

    Zones and capsules are in mm and degrees, as in a cell file. Joints and 4x4 poses are in rad and m.

    Args:
        zones: a `Box`, `Cylinder` or `Plane` for each name. A zone with `unless` is always in force here, and a watch
            zone forbids nothing.
        settings: a `CollisionTable`. By default the robot's own shapes are used, and meshes are fitted at first use.
        tools: the capsules of each tool by its name, in the frame of the robot's tip.
        frames: the (4, 4) pose of each frame that a zone names.
        parts: the capsules of each part that can be carried, from the centre point of the tool that holds it.
        tool_poses: the (4, 4) pose of each tool's centre point, from the robot's tip.
    """

    def __init__(
        self,
        robot: Robot,
        zones: Mapping[str, Zone] | None = None,
        settings: CollisionTable | None = None,
        *,
        tools: Mapping[str, Sequence[Capsule]] | None = None,
        frames: Mapping[str, Floats] | None = None,
        parts: Mapping[str, Sequence[Capsule]] | None = None,
        tool_poses: Mapping[str, Floats] | None = None,
    ) -> None:
        check_robot(robot)
        check_type("settings", settings, CollisionTable | None, "a CollisionTable")
        for name, table in (("zones", zones), ("tools", tools), ("frames", frames)):
            check_type(name, table, Mapping | None, "a dict by name")
        for name, zone in (zones or {}).items():
            check_type(f"zone {name!r}", zone, Zone, "a Box, a Cylinder or a Plane")
        for name, capsules in (tools or {}).items():
            check_type(f"tool {name!r}", capsules, list | tuple, "a list of Capsule")
            for capsule in capsules:
                check_type(f"a part of tool {name!r}", capsule, Capsule, "a Capsule")
        self.robot, self._settings = robot, settings or CollisionTable()
        self._parts, self._tool_poses, self.carried = parts or {}, tool_poses or {}, NOTHING
        named = {**dict.fromkeys(self._parts, ()), **(tools or {})}  # zones may ignore a part, as they may a tool
        # Checkers of one robot, settings and tools share the robot's side of the check, so a new scene is cheap.
        self.own = _robot_tables(robot, pickle.dumps((self._settings, named)), bool(zones))
        watched = {name for name, zone in (zones or {}).items() if zone.keep == "watch"}
        self.scene = self.own.scene.among(zones or {}, frames or {}).lifting(watched)
        self._variants: dict[object, CollisionChecker] = {}

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The pairs that are checked: the name of a link or tool, and that of a zone or another link."""
        shapes = map(self._shapes_of, range(len(self._tables.pairs)))
        return list(dict.fromkeys((capsule.name, other.name) for capsule, other in shapes))

    def is_clear(self, q: ArrayLike) -> bool:
        """Return whether nothing touches at the (n,) joints `q`."""
        # The kernel checks a plain array's length and values, since NumPy would take longer than the whole kernel.
        if has_float_strides(q, (8,)) and (pair := self._per_thread.first_contact(q)[0]) != MALFORMED:
            return pair == CLEAR
        return self.contact(q) is None

    def contact(self, q: ArrayLike) -> Contact | None:
        """Return a `Contact` that says what touches at the (n,) joints `q`, or None."""
        pair, gap = self._per_thread.first_contact(self._joints(q))
        if pair == CLEAR:
            return None
        capsule, other = self._shapes_of(pair)
        return Contact(capsule.name, other.name, max(-gap, 0.0))

    def is_clear_between(self, start: Floats, goal: Floats) -> bool:
        """Return whether the straight joint move from `start` to `goal` would pass `verify`."""
        return self._sweep(*_straight_lines(joint_rows(self.robot, [start, goal], "joints"))) is None

    def is_clear_throughout(self, trajectory: Trajectory) -> bool:
        """Whether a trajectory, or a path by station, would pass `verify`."""
        return self._sweep(trajectory.knot_times, trajectory.coefficients) is None

    def is_clear_along(self, points: Floats, deviations: Floats) -> bool:
        """Whether nothing touches on the straight lines through (m, n) points, each joint off by up to `deviations`."""
        return self.clear_lines(points, deviations) is None

    def clear_lines(self, points: Floats, deviations: Floats) -> int | None:
        """As `is_clear_along`, how many whole lines come before the first touch. None if nothing touches."""
        points = joint_rows(self.robot, points, "points")
        deviations = deviations.reshape(points.shape)
        # The first point is judged without its deviations, so that they do not pass for an overlap that may part.
        hit = self._sweep(
            *_straight_lines(np.vstack([points[:1], points])), np.vstack([0 * deviations[:1], deviations])
        )
        return None if hit is None else max(int(hit.time) - 1, 0)

    def verify(
        self, trajectory: Trajectory, polyline: ArrayLike | None = None, allowance: ArrayLike | None = None
    ) -> None:
        """Raise `MotionError` if anything touches at any time of the trajectory.

        Shapes that overlap at the start may move apart, but not deeper into each other.

        Args:
            polyline: (m, n) points that a controller is sent in place of the trajectory. They are checked too.
            allowance: how far each joint may stray at the corners of that polyline.
        """
        check_type("trajectory", trajectory, Trajectory, "a Trajectory, such as plan_move returns")
        joint_rows(self.robot, [trajectory.end], "the trajectory's joints")
        if hit := self._sweep(trajectory.knot_times, trajectory.coefficients):
            raise self._refusal(hit, trajectory, trajectory.sample([hit.time])[0][0], "")
        if polyline is None:
            return
        points = joint_rows(self.robot, polyline, "points")
        verify_polyline(self.robot, points, 0.0 if allowance is None else allowance)
        deviations = np.zeros(points.shape) + as_finite(0.0 if allowance is None else allowance, "allowance")
        deviations[[0, -1]] = 0.0  # the ends are no corners
        if hit := self._sweep(*_straight_lines(points), deviations):
            q = np.array([np.interp(hit.time, np.arange(len(points)), column) for column in points.T])
            times = trajectory.tick_times()
            time = times[np.linalg.norm(trajectory.sample(times)[0] - q, axis=1).argmin()]
            cause = "; the plan itself is clear, but the controller joins fewer points and cuts their corners"
            raise self._refusal(hit._replace(time=float(time)), trajectory, q, cause)

    def touches_at(self, trajectory: Trajectory) -> float | None:
        """The time at which `verify` would refuse it, if it would."""
        hit = self._sweep(trajectory.knot_times, trajectory.coefficients)
        return hit.time if hit else None

    def verify_between(self, trajectory: Trajectory, begin: float, end: float) -> None:
        """As `verify`, for the motion between two times [s] alone. What overlaps at the first may part."""
        stretch = trajectory.between(begin, end)
        if hit := self._sweep(stretch.knot_times, stretch.coefficients):
            time = begin + hit.time
            raise self._refusal(hit._replace(time=time), trajectory, trajectory.sample([time])[0][0], "")

    def capsule_ends(self, q: ArrayLike) -> Floats:
        """(capsules, 2, 3) ends [m] of `scene.capsules` in the base frame; with a row more for (m, n) joints."""
        bodies, ends = self._ends_in_bodies
        poses = self.robot.frame_poses(q)[..., bodies, None, :, :]
        return np.asarray((poses[..., :3, :3] @ ends[..., None])[..., 0] + poses[..., :3, 3])

    def mounted(self, tools: Iterable[str]) -> "CollisionChecker":
        """The checker for a job that names these tools. Only with a tool changer are the others left out."""
        names = frozenset(tools)
        if not self._settings.tool_changer or not any(
            c.kind == "tool" and c.name in names for c in self.scene.capsules
        ):
            return self
        if found := self._variants.get(names):
            return found
        capsules = [capsule for capsule in self.scene.capsules if capsule.kind != "tool" or capsule.name in names]
        return self._variant(names, self.scene._replace(capsules=capsules), self.robot)

    def carrying(self, carried: Carried) -> "CollisionChecker":
        """The checker for a robot that carries exactly these parts."""
        if carried == self.carried:
            return self
        if found := self._variants.get(key := ("carrying", carried)):
            return found
        capsules = [capsule for capsule in self.scene.capsules if capsule.kind != "part"]
        for held in in_order(carried):
            tool = np.eye(4) if held.tool is None else self._tool_poses[held.tool]
            capsules += part_shapes(self.robot, held.part, self._parts[held.part], tool)
        variant = self._variant(key, self.scene._replace(capsules=capsules), self.robot)
        variant.carried = carried
        return variant

    def part_alone(self, held: Held) -> "CollisionChecker":
        """The checker for nothing but one part, against the zones, the obstacles and the robot."""
        if found := self._variants.get(held):
            return found
        carrying = self.carrying(frozenset([held]))
        variant = self._variant(held, carrying.scene._replace(only_parts=True), self.robot)
        variant.carried = carrying.carried
        return variant

    def part_cores(self, slack: float) -> "CollisionChecker":
        """The checker in which a part is only the axes of its capsules, and may be `slack` [m] inside any zone."""
        if found := self._variants.get(key := ("cores", slack)):
            return found
        capsules = [each._replace(padding=0.0) if each.kind == "part" else each for each in self.scene.capsules]
        zones = [zone._replace(padding=-slack) for zone in self.scene.zones]
        return self._variant(key, self.scene._replace(capsules=capsules, zones=zones), self.robot)

    def against_robot(self) -> "CollisionChecker":
        """The checker without zones and obstacles."""
        capsules = [capsule for capsule in self.scene.capsules if capsule.kind != "obstacle"]
        scene = self.scene._replace(capsules=capsules, zones=[], passable=())
        return self._variants.get("robot") or self._variant("robot", scene, self.robot)

    def lifting(self, zones: Collection[str]) -> "CollisionChecker":
        """The checker for which exactly these zones are out of force."""
        names = frozenset(zones)
        if names == {zone.name for zone in self.scene.passable}:
            return self
        key = "lifting", names
        return self._variants.get(key) or self._variant(key, self.scene.lifting(names))

    def zone_alone(self, name: str) -> "CollisionChecker":
        """The checker for nothing but one of the zones that are out of force, to tell when the robot is in it."""
        if found := self._variants.get(key := ("alone", name)):
            return found
        capsules = [capsule for capsule in self.scene.capsules if capsule.kind != "obstacle"]
        zones = [zone for zone in self.scene.passable if zone.name == name]
        variant = self._variant(key, self.scene._replace(capsules=capsules, zones=zones, passable=()))
        variant.own = RobotTables(self.robot, variant.scene, self_collision=False)
        return variant

    def widened(self, distance: float) -> "CollisionChecker":
        """The checker with `distance` [m] added to every zone's margin."""
        if found := self._variants.get(distance):
            return found
        zones = [zone._replace(padding=zone.padding + distance) for zone in self.scene.zones]
        return self._variant(distance, self.scene._replace(zones=zones))

    def on(self, robot: Robot) -> "CollisionChecker":
        """The checker for a variant of the robot that has the same links and more virtual joints."""
        if robot.joint_names == self.robot.joint_names:
            return self
        return self._variants.get(robot) or self._variant(robot, self.scene.on(self.robot, robot), robot)

    def warm_up(self) -> None:
        """Compile or load the kernels."""
        self.is_clear(self.robot.home)
        self.is_clear_between(self.robot.home, self.robot.home)

    @cached_property
    def _tables(self) -> Tables:
        return self.own.among(self.scene.zones)

    @cached_property
    def _ends_in_bodies(self) -> tuple[list[int], Floats]:
        capsules = self.scene.capsules
        return [capsule.body for capsule in capsules], np.reshape([capsule.ends for capsule in capsules], (-1, 2, 3))

    @cached_property
    def _per_thread(self) -> _PerThread:
        return _PerThread(self._tables, self.own.corners)

    @cached_property
    def _compiled_sweep(self) -> Callable[[Tables, Floats | None, Motion, Records], tuple[int, float]]:
        motion = Motion(np.empty(0), np.empty((0, 0, 0)), np.empty((0, 0)))
        return entry_point(sweep, self._tables, self.own.corners, motion, np.empty(0, PAIR_STATE))

    def _variant(self, key: object, scene: Scene, robot: Robot | None = None) -> "CollisionChecker":
        """With other zones; or, with a `robot`, with other shapes of its own."""
        if len(self._variants) >= _MAX_VARIANTS:
            self._variants.clear()
        variant = object.__new__(CollisionChecker)
        variant.own = RobotTables(robot, scene, self.own.self_collision) if robot else self.own
        variant.robot, variant.scene, variant._settings, variant._variants = (
            variant.own.robot,
            scene,
            self._settings,
            {},
        )
        variant._parts, variant._tool_poses, variant.carried = self._parts, self._tool_poses, self.carried
        self._variants[key] = variant
        return variant

    def _joints(self, q: ArrayLike) -> Floats:
        joints: Floats = joint_rows(self.robot, as_finite(q, "joints")[None], "joints")[0]
        return joints

    def _sweep(self, knots: Floats, coefficients: Floats, deviations: Floats | None = None) -> _Hit | None:
        deviations = np.empty((0, self.robot.dof)) if deviations is None else deviations
        plain = np.ascontiguousarray
        motion = Motion(plain(knots, float), plain(coefficients, float), plain(deviations, float))
        states = np.zeros(len(self._tables.pairs), PAIR_STATE)
        pair, time = self._compiled_sweep(self._per_thread.tables, self.own.corners, motion, states)
        return None if pair == CLEAR else _Hit(pair, time, 0.0 if pair == UNPROVED else -states[pair]["least_gap"])

    def _shapes_of(self, pair: int) -> tuple[Shape, Shape]:
        record, zones = self._tables.pairs[pair], self.scene.zones
        return self.own.shape(int(record["capsule"]), zones), self.own.shape(int(record["other"]), zones)

    def _refusal(self, hit: _Hit, trajectory: Trajectory, q: Floats, cause: str) -> MotionError:
        if hit.pair == UNPROVED:
            return MotionError(
                ErrorCode.TOO_LARGE,
                f"the motion is too long, or grazes too much, to be proved clear past {hit.time:.3f} s; "
                "split the job, or leave more room",
            )
        capsule, other = self._shapes_of(hit.pair)
        is_self_collision = other.is_of_robot
        is_solid = is_self_collision or other.kind == "obstacle"
        name = f"{other.kind if is_solid else 'keep-in zone' if other.keep_in else 'zone'} {other.name!r}"
        if hit.start_depth > 0:
            side, way = ("outside", "farther out") if other.keep_in else ("inside", "deeper")
            what = f"starts {hit.start_depth * MM_PER_M:.1f} mm {side} {name} and would go {way}"
            cause += "; move it clear first"
        else:
            what = f"would {'leave' if other.keep_in else 'hit' if is_solid else 'enter'} {name}"
        moves = (event.value for event in trajectory.events if event.kind == "move" and event.time >= hit.time)
        joints = ", ".join(f"{round(value, 1) + 0.0:g}" for value in joints_to_user(self.robot, q))
        return MotionError(
            ErrorCode.SELF_COLLISION if is_self_collision else ErrorCode.COLLISION,
            f"{capsule.kind} {capsule.name!r} {what} at {hit.time:.3f} s, at joints [{joints}]{cause}",
            hit=Hit(q.tolist(), capsule.name, other.name, _way_to(hit.time, trajectory), in_order(self.carried)),
        ).in_move(next(moves, None))


def _way_to(time: float, trajectory: Trajectory) -> tuple[Floats, Floats, Floats]:
    times = np.linspace(0.0, time, 2 + min(int(time / _WAY_STEP), _MAX_WAY_STEPS))
    arrivals = [(event.time, event.value) for event in trajectory.events if event.kind == "move"]
    ends, numbers = np.array(arrivals or [(time, 1)], float).T
    return times, trajectory.sample(times)[0], numbers[ends.searchsorted(times).clip(max=len(ends) - 1)]


@lru_cache(maxsize=16)
def _robot_tables(robot: Robot, settings_and_tools: bytes, for_zones: bool) -> RobotTables:
    """They come pickled, since they hold dicts and lists, which cannot be keys and may change."""
    settings, tools = pickle.loads(settings_and_tools)
    return RobotTables(robot, robot_scene(robot, settings, tools, for_zones), settings.self_collision)


def _straight_lines(points: Floats) -> tuple[Floats, Floats]:
    """Knots and coefficients of straight lines through (m, n) points, one second each."""
    lines = np.stack([points[:-1], np.diff(points, axis=0)], axis=2)
    return np.arange(len(points), dtype=np.float64), np.ascontiguousarray(lines)
