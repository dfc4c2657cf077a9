"""Seeded random jobs, each with what it orders in terms that the judge can check."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from motiond.models.units import joints_from_user, joints_to_user, pose_to_user
from tests.conformance.geometry import Obstacles, arc

KEPT_BITS = 14  # outputs 0 to 13 stay over a stop; then come that of the watch zones, and the glue, which goes off
WATCH = 14
GLUE = 15
_RAISED = -0.6 * np.eye(10)[7]  # the tracked robot's elbow
BLEND_SHARE = 0.3  # of the shorter move, so that no target lies inside a neighbour's blend


class Workplace(NamedTuple):
    """Where a robot's jobs take place. Joints are in degrees and mm."""

    center: list[float]
    tool: list[float]  # its centre point, in mm from the flange
    reach: list[float]  # how far each joint strays from the centre
    line_joints: list[int]  # those that a tool path may vary, for an arm that lacks some freedom
    radius: float  # m, of the roller
    drop: float  # m from the centre down to the floor

    def obstacles(self, place):
        """Around the `place` where the tool is at the centre."""
        return Obstacles(place + np.array([2 * self.radius, 0, 0]), self.radius, place[2] - self.drop, 0.01)


WORKPLACES = {
    "hp20d": Workplace([0, 10, -10, 0, 60, 0], [0, 0, 300], [12, 6, 6, 20, 20, 30], [0, 1, 2, 3, 4, 5], 0.135, 0.15),
    "tracked10": Workplace(
        [0, 0, 0, 12, 0, 30, 150, -30, 100, 0], [60, 0, 0], [0, 0, 0, 2, 12, 5, 25, 8, 25, 30], [5, 6, 7, 8], 0.04, 0.1
    ),
}


@dataclass
class Leg:
    """The way to one target. In metres and radians."""

    pose: np.ndarray
    joints: np.ndarray | None = None  # if the job fixes them
    path: np.ndarray | None = None  # the tool's, as a polyline; None where the planner may choose
    on_tool_path: bool = False  # else a joint move, which is told no tolerance
    span: np.ndarray | None = None  # (2, n): the lowest and highest joints of a joint move
    blend: float | None = None  # None for a stop, and 0 for a point that is passed exactly
    dwell: float = 0.0
    bits: list[int] = field(default_factory=list)  # outputs that change at the target
    switches: list[tuple[float, int]] = field(default_factory=list)  # distance along the path, and the bit
    waits_for: str | None = None  # the input without which it must not begin
    carries: bool | None = None  # at its target, the part is taken or let go
    number: int = 0  # of the move that ends at its target, if one does


class Script:
    """One job, built move by move from where the robot stands."""

    def __init__(self, rng, tip, workplace, obstacles, joints, word, least_blend, gap, shape=None):
        """`gap` [m] is what a job that hugs an obstacle leaves to it. `shape` names a method; default: any."""
        self._rng, self._tip, self._word = rng, tip, word
        self._least_blend, self._gap = least_blend, gap
        self._center, self._reach = (joints_from_user(tip, values) for values in (workplace.center, workplace.reach))
        self._line_joints = np.isin(np.arange(tip.dof), workplace.line_joints)
        self._obstacles = obstacles
        self._joints, self._pose, self._known = joints, tip.fk(joints), True
        self._start, self.start_joints = self._pose[:3, 3], joints
        self._free_bits = rng.permutation(KEPT_BITS).tolist()
        self._moves, self.legs = [], []
        shapes = [self.strokes, self.strokes, self.wander, self.wander, self.wander, self.crossing, self.sweep]
        hugging = [self.round_the_roller, self.skim_the_floor, self.free_moves]
        shapes += [*hugging, self.curves, self.process_path] + [self.drive, self.drive, self.routes] * bool(tip.tracks)
        shape = getattr(self, shape) if shape else shapes[rng.integers(len(shapes))]
        self.shape, self.hugs = shape.__name__, shape in hugging
        if tip.tracks and self._start[0] > obstacles.roller[0]:  # a fault let the base roll on, past the roller
            beyond = joints + 0.15 * np.append([np.cos(joints[2]), np.sin(joints[2])], np.zeros(8))
            self.joint_move(beyond)
            self.joint_move(beyond + _RAISED)
            self.joint_move(self._center + _RAISED)
            self.joint_move(self._center)
        elif (np.abs(joints - self._center) > 1.5 * self._reach + 0.02).any():
            self.joint_move(self._center)
        shape()
        if shape != self.process_path:  # its target is not where it ends
            self._decorate()
        self.job = {"tool": "probe", "moves": self._moves, "prefer": rng.choice(["time", "time", "balanced"]).item()}

    def strokes(self):
        """Short strokes of one joint or along one line, there and back."""
        rng, home = self._rng, self._joints.copy()
        size = np.exp(rng.uniform(np.log(0.02), np.log(0.25))) * rng.choice([-1, 1])
        move = self.line if rng.random() < 0.4 else self.joint_move
        joints = np.flatnonzero(self._line_joints if move == self.line else self._reach)
        away = home + size * self._reach * (np.arange(len(home)) == rng.choice(joints[:3]))
        for _ in range(rng.integers(1, 4)):
            move(away)
            move(home)

    def wander(self):
        for _ in range(self._rng.integers(1, 5)):
            kind = self._rng.choice(["joints", "pose", "line", "line", "arc"])
            if kind == "line":
                self.line(self._nearby(on_tool_path=True))
            elif kind == "arc":
                self.arc_to(self._nearby(on_tool_path=True))
            else:
                self.joint_move(self._nearby(), by_pose=kind == "pose" and not self._tip.tracks)

    def crossing(self):
        """A bow tie that ends where it began."""
        home, size = self._joints.copy(), self._rng.uniform(0.1, 0.4)
        one, other = (size * self._reach * self._line_joints * self._rng.uniform(-1, 1, len(home)) for _ in range(2))
        for corner in (home + one + other, home + one, home + other, home):
            self.line(corner)

    def sweep(self):
        """Far enough for the top speed, where the limits allow it, and back."""
        velocity, acceleration = self._tip.limits[:2]
        joint = 4 if self._tip.tracks else 0
        far = self._center.copy()
        far[joint] += self._rng.choice([-1, 1]) * min(2 * velocity[joint] ** 2 / acceleration[joint], 1.7)
        if self._tip.tracks:  # raised, since a turret on a pitched chassis would swing the tool into the floor
            far += _RAISED
        self.joint_move(far)
        self.joint_move(self._center)

    def round_the_roller(self):
        self.joint_move(self._center)
        first, through, last = self._on_the_roller()
        self._tool_path(first)
        self._tool_path(last, through)
        self.line(self._center)

    def free_moves(self):
        """To and fro between two places on the roller, with the straight way between them inside it."""
        self.joint_move(self._center)
        first, _, last = self._on_the_roller()
        self._tool_path(first)
        for pose in [last, first, last][: self._rng.integers(1, 4)]:
            move = {"pose": pose_to_user(pose).tolist(), "path": "free"}
            self._add(move | ({"base": "parked"} if self._tip.tracks else {}), Leg(pose), self._joints)
        self.line(self._center)

    def skim_the_floor(self):
        self.joint_move(self._center)
        low = np.append(self._pose[:2, 3], self._obstacles.floor + self._obstacles.ball + self._gap)
        for back in (0, self._rng.uniform(0.1, 0.6) * self._obstacles.radius):
            self._tool_path(self._moved_to(low - [back, 0, 0]))
        self.line(self._center)

    def curves(self):
        """A joint move through via points, or a spline through poses."""
        direction = self._reach * self._line_joints * self._rng.uniform(-0.25, 0.25, (2, self._tip.dof))
        points = [self._joints + step * direction[0] + 0.1 * step**2 * direction[1] for step in (1, 2, 3)]
        if self._tip.tracks or self._rng.random() < 0.5:
            vias = joints_to_user(self._tip, points[:2]).tolist()
            self.legs += [Leg(self._tip.fk(point), blend=0.0) for point in points[:2]]
            self._known = False
            self.joint_move(points[2], via=vias)
            return
        poses = self._tip.fk(points)
        self.legs += [Leg(poses[0]), Leg(poses[1], on_tool_path=True, blend=0.0)]
        move = {"pose": pose_to_user(poses[2]).tolist(), "through": pose_to_user(poses[:2]).tolist()}
        self._add(move | self._speed(), Leg(poses[2], on_tool_path=True), points[2])

    def process_path(self):
        """A CAM list of a straight stroke, with repeated and uneven rows, its leads, and a column for an output."""
        rng, (bits, outputs) = self._rng, self._change()
        self.joint_move(self._center)
        length, ((name, on),) = rng.uniform(0.6, 1.0) * self._obstacles.radius, outputs.items()
        lead, switches_at = 0.2 * length, rng.uniform(0.4, 0.6) * length
        # An output that goes on midway has its run-up on the path itself.
        first, last = 0.0 if on else lead, length - lead
        distances = np.sort([first, switches_at, last, *rng.choice(rng.uniform(first, last, 8), 12)])
        start, end = self._pose, self._moved_to(self._pose[:3, 3] - [length, 0, 0])
        way = end[:3, 3] - start[:3, 3]
        poses = [[*(1000 * (start[:3, 3] + way * each / length)), *pose_to_user(start)[3:]] for each in distances]
        states = [bool((each >= switches_at) == on) for each in distances]
        move = {"through": np.array(poses).tolist(), "path": "line", "speed": 150.0, "outputs": outputs}
        move |= {"pose": move["through"][-1], "lead_in": 1000 * lead, "lead_out": 1000 * lead}
        if on:
            move["rows"] = {"outputs": {name: states}}
        else:
            move |= {"switch": [{"at": 1000 * (switches_at - first), "outputs": outputs}], "outputs": {}}
        leg = Leg(end, path=np.array([start[:3, 3], end[:3, 3]]), on_tool_path=True, switches=[(switches_at, *bits)])
        self._add(move, leg, self._joints)
        self._known = False

    def drive(self):
        """The base goes to a place of its own, or drives along under a line."""
        rng = self._rng
        if rng.random() < 0.4:
            self.joint_move(self._center)
            self._tool_path(self._moved_to(self._pose[:3, 3] - [rng.uniform(0.9, 1.1), 0, 0]), speed=500.0)
        else:
            there = self._center.copy()
            back, turn = -rng.uniform(0.1, 0.3), rng.uniform(-0.6, 0.6)
            there[:3] += rng.choice([[back, 0, 0], [0, 0, turn], [back, back * turn / 2, turn]])
            self.joint_move(there)
        self.joint_move(self._center)

    def routes(self):
        """Free moves that drive: to where the tool is beyond the roller, or aside with the base alone; and back."""
        rng, there = self._rng, self._center.copy()
        self.joint_move(self._center)
        if rng.random() < 0.5:
            there[:3] += rng.uniform([0.3, -0.1, -0.3], [0.5, 0.1, 0.3])
            target = {"joints": joints_to_user(self._tip, there).tolist()}
        else:
            there[:3] += rng.uniform([-0.5, -0.3, -0.8], [-0.2, 0.3, 0.8])
            target = {"drive": joints_to_user(self._tip, there)[:3].tolist()}
        back = {"joints": joints_to_user(self._tip, self._center).tolist()}
        for move, joints in ((target, there), (back, self._center)):
            self._add(move | {"path": "free"}, Leg(self._tip.fk(joints), joints), joints)

    def joint_move(self, joints, by_pose=False, **keys):
        tip = self._tip
        if tip.tracks and np.abs(joints - self._joints)[:3].max() < 0.016:  # the base is as near as it ever gets
            joints = np.append(self._joints[:3], joints[3:])
        leg = Leg(tip.fk(joints), joints)
        if self._known and not (tip.tracks and (joints != self._joints)[:3].any()):
            leg.path = tip.fk(np.linspace(self._joints, joints, 100))[:, :3, 3]
            leg.span = np.sort([self._joints, joints], axis=0)
        target = {"pose": pose_to_user(leg.pose)} if by_pose else {"joints": joints_to_user(tip, joints)}
        self._add({key: values.tolist() for key, values in target.items()} | keys, leg, joints)
        self._known = True

    def line(self, joints):
        self._tool_path(self._tip.fk(joints), joints=joints)

    def arc_to(self, joints):
        end, through = self._tip.fk([joints, (self._joints + joints) / 2])
        chord = end[:3, 3] - self._pose[:3, 3]
        across = self._pose[:3, 1] if self._tip.tracks else self._rng.normal(size=3)
        bulge = np.cross(chord, across / np.linalg.norm(across)) * self._rng.uniform(0.1, 0.5)
        through[:3, 3] = self._pose[:3, 3] + chord / 2 + bulge
        self._tool_path(end, through, joints)

    def _tool_path(self, pose, through=None, joints=None, **keys):
        ends = self._pose[:3, 3], pose[:3, 3]
        move = {"pose": pose_to_user(pose).tolist(), "path": "line"} | self._speed() | keys
        if through is not None:
            move |= {"path": "arc", "through": [pose_to_user(through).tolist()]}
        path = np.array(ends) if through is None else arc(ends[0], through[:3, 3], ends[1])
        self._add(move, Leg(pose, path=path, on_tool_path=True), self._joints if joints is None else joints)
        self._known = joints is not None and self._tip.dof == 6

    def _add(self, move, leg, joints):
        self._moves.append(move)
        leg.number = len(self._moves)
        self.legs.append(leg)
        self._joints, self._pose = joints, leg.pose

    def _decorate(self):
        """Blends, dwells and outputs. Each output changes at most once in a job, so polling misses none."""
        rng, legs = self._rng, self.legs
        places = np.array([self._start, *(leg.pose[:3, 3] for leg in legs)])
        chords = np.append(np.linalg.norm(np.diff(places, axis=0), axis=1), 0.0)
        blending = rng.choice([0, 0, 0.5, 1]) * (self.shape != "curves")
        for index, move in zip(range(len(legs) - 1, -1, -1), reversed(self._moves), strict=False):
            leg, room = legs[index], BLEND_SHARE * min(chords[index : index + 2])
            if rng.random() < blending and room > self._least_blend:
                leg.blend = rng.uniform(0.5, 1) * room
                move["blend"] = 1000 * leg.blend
            elif rng.random() < 0.2:
                leg.dwell = move["dwell"] = round(rng.uniform(0.02, 0.4), 2)
            if rng.random() < 0.5:
                leg.bits, move["outputs"] = self._change()
            if leg.on_tool_path and leg.path is not None and chords[index] > 0.02 and rng.random() < 0.4:
                length = np.linalg.norm(np.diff(leg.path, axis=0), axis=1).sum()
                (bit,), outputs = self._change()
                leg.switches = [(distance := rng.uniform(0.4, 0.6) * length, bit)]
                move["switch"] = [{"at": 1000 * (distance - length * rng.integers(2)), "outputs": outputs}]
            if self.shape == "curves":
                break
        if self.shape != "curves" and rng.random() < 0.3:
            legs[0].bits.append(GLUE)
            self._moves[0].setdefault("outputs", {})["glue"] = not self._word >> GLUE & 1

    def _change(self):
        bit = self._free_bits.pop()
        return [bit], {f"out{bit}": not self._word >> bit & 1}

    def _on_the_roller(self):
        """Three poses on its near side."""
        roller, radius, _, ball = self._obstacles
        angles = np.pi + self._rng.choice([-1, 1]) * self._rng.uniform(0.4, 0.8) * np.array([-1, 0, 1])
        places = roller + (radius + ball + self._gap) * np.column_stack([np.cos(angles), 0 * angles, np.sin(angles)])
        return map(self._moved_to, places)

    def _nearby(self, on_tool_path=False):
        goal = self._center + self._reach * self._rng.uniform(-1, 1, len(self._reach))
        varied = self._line_joints if on_tool_path else self._reach > 0
        return self._joints + (goal - self._joints) * varied * self._rng.choice([0.1, 0.3, 0.7])

    def _moved_to(self, place):
        pose = self._pose.copy()
        pose[:3, 3] = place
        if self._tip.tracks:  # the arm reaches only its own plane, and the obstacles are the same all along y
            normal = pose[:3, 1]
            pose[1, 3] -= (place - self._pose[:3, 3]) @ normal / normal[1]
        return pose

    def _speed(self):
        return {"speed": self._rng.choice([150.0, 400.0, 1000.0]).item()} if self._rng.random() < 0.5 else {}
