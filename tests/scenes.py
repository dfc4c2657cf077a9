"""Random robots with capsules among random zones, and Pinocchio with coal as their independent judge."""

import itertools
from collections import Counter

import coal
import numpy as np
import pinocchio as pin

from motiond.models.shapes import Box, Capsule, CollisionTable, Cylinder, Plane
from motiond.planners.verifier.collision import CollisionChecker
from tests.chains import Judge, direction, load_text, random_chain, random_joints

SCENES_PER_ROBOT = 10


def _mm(rng, reach):
    return tuple(rng.uniform(-reach, reach, 3).tolist())


def random_capsule(rng):
    start = _mm(rng, 150)
    return Capsule(start, start if rng.random() < 0.1 else _mm(rng, 250), rng.choice([1.0, rng.uniform(5, 60)]))


def random_zone(rng):
    kind, size = rng.choice(5, p=[0.35, 0.35, 0.1, 0.1, 0.1]), 10 ** rng.uniform(-1, 3.2, 3)
    turn = _mm(rng, 180) if rng.random() < 0.7 else (0.0, 0.0, 0.0)
    if kind == 0:
        return Box(_mm(rng, 600), tuple(size), turn)
    if kind == 1:
        start = _mm(rng, 600)
        return Cylinder(start, tuple(start + size[0] * direction(rng)), size[1] / 3)
    if kind == 2:
        normal = direction(rng)
        return Plane(tuple(-rng.uniform(300, 1200) * normal), tuple(normal))
    if kind == 3:
        return Box(_mm(rng, 200), tuple(rng.uniform(1500, 3000, 3)), turn, keep="in")
    end = rng.uniform(700, 1500) * direction(rng)
    return Cylinder(tuple(-end), tuple(end), rng.uniform(700, 1500), keep="in")


def random_scenes(folder, count, seed=0):
    """Yield the checker, its judge and joints."""
    rng = np.random.default_rng(seed)
    for _ in range(count // SCENES_PER_ROBOT):
        text = random_chain(rng, rng.integers(3, 9))
        robot = load_text(folder, text)
        links = [robot.description.base, *(joint.link for joint in robot.description.joints)]
        kinematics = Judge(text, robot)
        for q in random_joints(robot, SCENES_PER_ROBOT, rng.integers(2**32)):
            capsules = {link: (random_capsule(rng),) for link in links}
            zones = {f"z{index}": random_zone(rng) for index in range(rng.integers(1, 7))}
            checker = CollisionChecker(robot, zones, CollisionTable(capsules))
            yield checker, CoalJudge(kinematics, capsules, zones, checker.pairs), q


def along(start, end):
    """The pose and length of a shape whose z axis runs between two points [m]."""
    length = np.linalg.norm(end - start)
    turn = pin.Quaternion.FromTwoVectors(np.eye(3)[2], end - start).matrix() if length else np.eye(3)
    return coal.Transform3s(turn, (start + end) / 2), length


def _obstacles(zone):
    """Coal's shapes for a zone. It has none for the wall of a keep-in cylinder."""
    if isinstance(zone, Plane):
        return [(coal.Halfspace(np.array(zone.normal), np.dot(zone.normal, zone.point) / 1000), coal.Transform3s())]
    if isinstance(zone, Box):
        pose = coal.Transform3s(pin.rpy.rpyToMatrix(np.radians(zone.rotation)), np.divide(zone.center, 1000))
        shape, faces = coal.Box(*np.divide(zone.size, 1000)), zip(np.eye(3), np.divide(zone.size, 2000), strict=True)
    else:
        pose, length = along(np.divide(zone.start, 1000), np.divide(zone.end, 1000))
        shape, faces = coal.Cylinder(zone.radius / 1000, length), [(np.eye(3)[2], length / 2)]
    if zone.keep == "out":
        return [(shape, pose)]
    return [(coal.Halfspace(sign * axis, -half), pose) for (axis, half), sign in itertools.product(faces, (1, -1))]


class CoalJudge:
    def __init__(self, kinematics, capsules, zones, pairs):
        self._kinematics, self._capsules, self._zones, self._pairs = kinematics, capsules, zones, pairs
        self._obstacles = {name: _obstacles(zone) for name, zone in zones.items()}

    def collides(self, q, growth=0.0):
        """With the moving capsule of each pair grown by `growth` [m]."""
        self._kinematics.fk(q)
        model, data = self._kinematics.model, self._kinematics.data
        ends = {
            link: [data.oMf[model.getFrameId(link, pin.BODY)].act(np.divide(end, 1000)) for end in (one.start, one.end)]
            for link, (one,) in self._capsules.items()
        }

        def placed(link, growth=0.0):
            pose, length = along(*ends[link])
            return coal.Capsule(self._capsules[link][0].radius / 1000 + growth, length), pose

        for link, other in self._pairs:
            capsule, zone = placed(link, growth), self._zones.get(other)
            for obstacle in self._obstacles[other] if zone else [placed(other)]:
                if coal.collide(*capsule, *obstacle, coal.CollisionRequest(), coal.CollisionResult()):
                    return True
            if isinstance(zone, Cylinder) and zone.keep == "in":
                axis = np.subtract(zone.end, zone.start) / np.linalg.norm(np.subtract(zone.end, zone.start))
                off_axis = np.linalg.norm(np.cross(ends[link] - np.divide(zone.start, 1000), axis), axis=1).max()
                if off_axis + capsule[0].radius > zone.radius / 1000:
                    return True
        return False


def grazing_joints(checker, clear, touching):
    """The last joints on the line from `clear` to `touching` that the checker calls clear, and the first it doesn't."""
    for _ in range(40):
        middle = (clear + touching) / 2
        clear, touching = (middle, touching) if checker.is_clear(middle) else (clear, middle)
    return clear, touching


def compare_with_coal(scenes):
    """Count the verdicts on each scene's joints, and on both sides of the nearest contact that a search finds."""
    counts = Counter()
    for checker, judge, q in scenes:
        clear = checker.is_clear(q)
        counts["clear" if clear else "colliding"] += 1
        trials = [q]
        for other in random_joints(checker.robot, 10, counts.total()):
            if checker.is_clear(other) != clear:
                trials += grazing_joints(checker, *((q, other) if clear else (other, q)))
                counts["grazing"] += 1
                break
        for joints in trials:
            if checker.is_clear(joints):
                counts["missed"] += judge.collides(joints)
            else:
                counts["false alarms"] += not judge.collides(joints, growth=2e-5)
    return counts
