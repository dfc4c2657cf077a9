"""What the tests and the benchmark of the tracked manipulator share."""

import contextlib
import tomllib
from pathlib import Path

import msgspec
import numpy as np

from motiond.drivers.interface import Command, PreparedMotion
from motiond.drivers.registry import backend, driver_settings
from motiond.drivers.tracked.emulator import Options, Rig
from motiond.models import Robot, load_robot
from motiond.models.robot.tracks import Tracks
from motiond.models.trajectory import TICK
from motiond.models.units import pose_from_user

EXAMPLE = Path(__file__).parents[1] / "deploy" / "tracked.toml"


def tracked10(**base):
    return Robot(msgspec.structs.replace(load_robot("tracked10").description, tracks=Tracks(**base)))


def joints(robot, **values):
    return np.array([values.get(name, 0.0) for name in robot.joint_names])


def curve(name, count=201):
    """The three paths of the RL-DE paper, as poses in mm and degrees."""
    angle = np.linspace(0, 2 * np.pi, count)
    radius, sweep = 150 + 80 * np.cos(3 * angle), np.linspace(-500, 500, count)
    x, y, z = {
        "circle": (500, 200 * np.cos(angle), 550 + 200 * np.sin(angle)),
        "rose": (400, radius * np.cos(angle), 500 + radius * np.sin(angle)),
        "sine": (400, sweep, 500 + 100 * np.sin(0.03 * sweep)),
    }[name]
    return np.column_stack([np.full(count, x), y, z, np.zeros((count, 3))])


def distance_to_polyline(points, corners):
    """For each of (m, 3) points."""
    begins, steps = corners[:-1], np.diff(corners, axis=0)
    offsets = points[:, None] - begins
    shares = ((offsets * steps).sum(axis=2) / (steps**2).sum(axis=1)).clip(0, 1)
    return np.linalg.norm(offsets - shares[:, :, None] * steps, axis=2).min(axis=1)


class Vehicle(contextlib.AbstractContextManager):
    """The driver on the emulator's ptys, with a clock that runs only when told to."""

    def __init__(self, directory, robot=None, settings=None, connect=True, **options):
        self.robot, self.directory, self.now = robot or tracked10(), directory, 0.0
        self.rig = Rig(self.robot, directory, Options(**options), self.now)
        self.settings = driver_settings(self.rig.driver_table | (settings or {}), "test", self.robot)
        self.driver = backend(self.settings, self.robot).open(directory)
        self.report = self.measured = None
        self.fix_period = 0  # ticks between pose fixes from the ground truth
        self.truth = []
        if connect:
            self.idle(0.3)
            assert self.report.problem is None, self.report.problem

    def __exit__(self, *_):
        self.driver.close()
        self.rig.close()

    def wait(self, seconds):
        """Let time pass without a tick."""
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            self.rig.advance(self.now)

    def tick(self, command=None):
        self.wait(TICK)
        if self.fix_period and round(self.now / TICK) % self.fix_period == 0:
            self.driver.fix_pose(self.now, *self.rig.base)
        self.report = self.driver.tick(self.now, command)
        self.rig.advance(self.now)
        self.truth.append(self.rig.joints)
        if self.report.feedback:
            self.measured = self.report.feedback.joints
        return self.report

    def idle(self, seconds):
        for _ in range(round(seconds / TICK)):
            self.tick()
        return self.report

    def start(self, trajectory):
        """Begin a job, and return an iterator over its commands."""
        self.driver.start(PreparedMotion(trajectory), 1.0)
        q, qd = trajectory.sample(trajectory.tick_times())[:2]
        return (Command(q[k], qd[k], 1.0, k == len(q) - 1) for k in range(len(q)))

    def feed(self, commands, seconds=np.inf):
        """Stream as the streamer does; on a problem, halt and return it."""
        until = self.now + seconds
        while self.now < until - 1e-9 and (command := next(commands, None)):
            if problem := self.tick(command).problem:
                self.driver.halt()
                return problem
        return None

    def run(self, trajectory):
        problem = self.feed(self.start(trajectory))
        assert problem is None, problem
        ended = self.now
        while self.tick().busy:
            assert self.now < ended + self.settings.settle_timeout
        self.idle(0.05)
        self.driver.halt()


def cell_tables(rig, driver=None):
    """The cell file of a daemon that drives `rig`, with the limits of the example cell."""
    limits = tomllib.loads(EXAMPLE.read_text())["limits"]
    return {"robot": {"model": "tracked10"}, "limits": limits, "driver": rig.driver_table | (driver or {})}


def pose_error(robot, q, target):
    """From the tool at joints `q` to a pose as people write it, in mm and degrees."""
    reached, wanted = robot.fk(q), pose_from_user(target)
    angle = 2 * np.arcsin(np.linalg.norm((reached - wanted)[:3, :3]) / np.sqrt(8))
    return 1000 * np.linalg.norm((reached - wanted)[:3, 3]), np.degrees(angle)
