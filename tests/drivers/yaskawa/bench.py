"""Helpers for the Yaskawa drivers' tests and benchmarks."""

import contextlib
import dataclasses
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from msgspec.structs import replace
from scipy.spatial import KDTree

from motiond.drivers.interface import Command
from motiond.drivers.registry import backend, driver_settings, emulated_controller
from motiond.drivers.yaskawa import motoros, nx100
from motiond.drivers.yaskawa.motoros import emulator as motoros_emulator
from motiond.drivers.yaskawa.nx100 import emulator as nx100_emulator
from motiond.drivers.yaskawa.nx100.jbi import job_text
from motiond.models.robot.loading import load_robot
from motiond.models.trajectory import TICK, Trajectory
from motiond.planners import plan_move

ROBOT = load_robot("hp20d")


def move(*waypoints, **options):
    """A plan from home through waypoints in degrees; joints left out are 0."""
    rows = [np.radians([*point, *[0] * (6 - len(point))]) for point in waypoints]
    return plan_move(ROBOT, [ROBOT.home, *rows], **options)


def loop(degrees, duration):
    """A smooth closed curve from home: the first joint swings out and back, the second to either side."""
    u = np.polynomial.Polynomial([0, 1 / duration])
    out = 64 * u**3 * (1 - u) ** 3
    coefficients = np.zeros((1, 6, 8))
    coefficients[0, 0, :7], coefficients[0, 1] = out.coef, (out * (1 - 2 * u)).coef
    return Trajectory([0, duration], np.radians(degrees) * coefficients, ROBOT.home)


def together(scenario, cases):
    """Scenarios spend their time waiting, so they run side by side, each with an emulator of its own."""

    with ThreadPoolExecutor(len(cases)) as pool:
        runs = [(case, pool.submit(scenario, *case)) for case in cases]
    failures = [(case, run.exception()) for case, run in runs if run.exception()]
    for case, error in failures:
        failures[0][1].add_note(f"case {case}: {error!r}")
    if failures:
        raise failures[0][1]


def _distances(points, curve):
    """From each point to the polyline through `curve`."""
    nearest = KDTree(curve).query(points, k=min(8, len(curve)))[1].reshape(len(points), -1)
    best = np.full(len(points), np.inf)
    for first in (*nearest.T, *(nearest.T - 1)):
        first = first.clip(0, len(curve) - 2)
        start, chord = curve[first], curve[first + 1] - curve[first]
        along = (((points - start) * chord).sum(1) / ((chord * chord).sum(1) + 1e-30)).clip(0, 1)
        best = np.minimum(best, np.linalg.norm(start + along[:, None] * chord - points, axis=1))
    return best


def path_error(trajectory, joints, robot=ROBOT):
    """The farthest [mm] that the tip's true path is from the planned one, or the planned one from it."""
    planned = robot.fk(trajectory.sample(np.linspace(0, trajectory.duration, len(joints) + 2000))[0])[:, :3, 3]
    true = robot.fk(np.vstack([trajectory.start, joints]))[:, :3, 3]
    return 1000 * max(_distances(true, planned).max(), _distances(planned, true).max())


def play(emulator, steps):
    """Run steps as a job in an NX100 emulator without waiting; return its running time and true joints."""
    name = f"T{len(emulator.jobs)}"
    emulator.store(f"{name}.JBI", job_text(name, steps, 0, "test"))
    emulator.execute("START", name)
    emulator.run_until(emulator.time + 3600)
    return emulator.runs[-1][1] - emulator.runs[-1][0], emulator.take_motion()[1]


class Rig:
    """Ticks a driver in real time, as the streamer would, and keeps what it reports."""

    def __init__(self, emulator, settings, driver):
        self.emulator, self.settings, self.driver = emulator, settings, driver
        self.feedback, self.clocks = [], []
        self.sent = 0
        self.rate = 1.0
        self.prepared = None
        self._setpoints, self._streaming = iter(()), False
        self._due = time.monotonic()

    def tick(self):
        self._due = max(self._due + TICK, time.monotonic() - 0.5)
        time.sleep(max(self._due - time.monotonic(), 0))
        command = None
        if self.prepared and self.settings.kind == "nx100":
            command = Command(ROBOT.home, ROBOT.home, self.rate, False)
            self.clocks.append(self.driver.clock)
        elif self.prepared and (self._streaming or self.driver.accepting):
            self._streaming = True
            command = next(self._setpoints, None)
        self.report = self.driver.tick(time.monotonic(), command)
        self.feedback += filter(None, [self.report.feedback])
        self.sent += self.report.sent
        return self.report

    def until(self, condition, timeout=20):
        deadline = time.monotonic() + timeout
        while not condition(self.tick()):
            assert time.monotonic() < deadline, f"timed out at {self.report}"
        return self.report

    def wait(self, seconds):
        deadline = time.monotonic() + seconds
        return self.until(lambda _: time.monotonic() > deadline, seconds + 20)

    def ready(self):
        self.until(lambda report: report.feedback and not report.problem and not report.busy)

    def problem(self):
        return self.until(lambda report: report.problem).problem

    def start(self, trajectory, rate=1.0, **changes):
        self.rate, self.prepared = (
            rate,
            dataclasses.replace(backend(self.settings, ROBOT).prepare(trajectory), **changes),
        )
        times = trajectory.tick_times()
        states = zip(*trajectory.sample(times)[:2], times == times[-1], strict=True)
        self._setpoints = (Command(position, velocity, rate, bool(last)) for position, velocity, last in states)
        self._due, self._streaming = time.monotonic(), False
        self.driver.start(self.prepared, rate)

    def until_moved(self, degrees):
        """Until the first joint has truly passed `degrees`."""
        report = self.until(lambda report: report.problem or np.degrees(self.emulator.joints[0]) > degrees)
        assert report.problem is None

    def halt(self):
        self.prepared = None
        self.driver.halt()

    def finish(self, timeout=20):
        """Run to the end of the job, or to its problem, which is returned."""
        problem = self.until(lambda report: report.problem or not report.busy, timeout).problem
        if not problem:
            self.until(lambda _: self.emulator.settled)
        self.halt()
        return problem

    def run(self, trajectory, timeout=20):
        self.start(trajectory)
        assert self.finish(timeout) is None


@contextlib.contextmanager
def punctual(priority=10):
    """Real-time priority, where it is allowed, for this thread and those it starts: a controller is never preempted."""
    before = os.sched_getscheduler(0), os.sched_getparam(0)
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(priority))
    try:
        yield
    finally:
        os.sched_setscheduler(0, *before)


@contextlib.contextmanager
def emulated(kind, priority=10, **options):
    with contextlib.ExitStack() as stack:
        with punctual(priority):
            emulator = stack.enter_context(emulated_controller(kind, ROBOT, None, 0, options))
        yield emulator


@contextlib.contextmanager
def rig(directory, options, ready=True, **changes):
    ROBOT.fk(Trajectory.still(ROBOT.home).sample([0])[0])  # compiles before the priority is raised
    module = {nx100_emulator.Options: nx100_emulator, motoros_emulator.Options: motoros_emulator}[type(options)]
    with punctual(), module.emulate(ROBOT, directory, 0, options) as emulator:
        settings = replace(driver_settings(emulator.driver_table, "test"), **changes)
        assert isinstance(settings, nx100.Settings | motoros.Settings)
        settings.validate(ROBOT)
        with contextlib.closing(backend(settings, ROBOT).open(directory)) as driver:
            bench = Rig(emulator, settings, driver)
            if ready:
                bench.ready()
            yield bench
