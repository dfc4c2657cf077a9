"""Hold-to-run on each controller, judged by true joints, and the CPU time of jogs and reloads."""

import statistics
import tempfile
import threading
import time
from contextlib import ExitStack
from functools import partial
from multiprocessing import Pipe, get_context
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks.results import print_table
from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.process import write_cell
from motiond.daemon.jobs.held_jog import HeldJog
from motiond.daemon.jobs.job import Job, Move
from motiond.daemon.jobs.library import load_library
from motiond.daemon.workers.tasks import NO_JOB, EncodedJob, PickledLibrary, Tasks
from motiond.drivers.registry import emulated_controller
from motiond.models import MotionError, load_robot
from motiond.models.shapes import NOTHING
from motiond.models.trajectory import JointState
from tests.conformance.controllers import CONTROLLERS
from tests.daemon.button import Button
from tests.daemon.harness import Daemon

PRESSES = 5
MOVED = 0.1  # mm
LIMITS = {"acceleration": 100, "jerk": 500}
WALL = {"shape": "plane", "point": [0, 450, 0], "normal": [0, -1, 0]}


def press(daemon, joints, jog, lets_go):
    """Seconds from the press to motion, and seconds and mm from the release or the last renewal to rest."""
    samples, over = [], threading.Event()

    def watch():
        while not over.wait(0.004):
            samples.append((time.monotonic(), np.array(joints())))

    (watcher := threading.Thread(target=watch)).start()
    time.sleep(0.05)
    pressed, start = time.monotonic(), daemon.robot.fk(np.array(joints()))[:3, 3]
    button = Button(daemon).jog(*jog)
    while np.linalg.norm(daemon.robot.fk(np.array(joints()))[:3, 3] - start) < 0.04:
        time.sleep(0.1)
        assert button.renew()["outcome"] is None, button.job
    left = time.monotonic()
    job = button.release() if lets_go else button.ended()
    assert job["error"]["name"] == "LET_GO", job
    time.sleep(0.5)
    over.set()
    watcher.join()
    times = np.array([at for at, _ in samples])
    way = 1000 * np.linalg.norm(daemon.robot.fk(np.array([q for _, q in samples]))[:, :3, 3] - start, axis=1)
    rests = times[np.flatnonzero(np.abs(way - way[-1]) > MOVED)[-1]]
    return times[np.argmax(way > MOVED)] - pressed, rests - left, way[-1] - np.interp(left, times, way)


def hold_to_run(name, folder):
    controller, tables = CONTROLLERS[name], {"commissioning": {"motion": True}, "streamer": {"late_tick_limit": 1}}
    robot = load_robot(controller.robot)
    with ExitStack() as stack:
        if name != "sim":
            emulator = stack.enter_context(emulated_controller(controller.kind, robot, folder, 0, controller.options))
            tables["driver"] = emulator.driver_table | (controller.driver(None, {}) if robot.tracks else {})
        limits = {"acceleration": 300, "jerk": 1500} if robot.tracks else LIMITS
        daemon = Daemon(folder, robot={"model": controller.robot}, limits=limits, **tables)
        stack.callback(daemon.stop)
        plant = daemon.plant if name == "sim" else None
        joints = (lambda: plant.position) if plant else (lambda: emulator.joints)
        axis = ("forward", "base") if robot.tracks else ("y", "frame")
        pairs = [[press(daemon, joints, (*axis, way), way > 0) for way in (1, -1)] for _ in range(PRESSES)]
    let_go, silent = np.array(pairs).transpose(1, 2, 0)
    columns = (let_go[0], 2), (let_go[1], 2), (let_go[2], 0), (silent[1], 2), (silent[2], 0)
    return [name, *(f"{np.median(values):.{digits}f}, {values.max():.{digits}f}" for values, digits in columns)]


def cpu_ms(work):
    began = time.process_time()
    work()
    return 1000 * (time.process_time() - began)


def in_new_worker(work):
    """Its CPU time [ms] in a fork, as a worker is."""
    reader, writer = Pipe(duplex=False)
    (child := get_context("fork").Process(target=lambda: writer.send(cpu_ms(work)))).start()
    child.join()
    return reader.recv()


def planning(folder):
    write_cell(path := folder / "cell.toml", {"tools": {"pin": {"pose": [0, 0, 100, 0, 0, 0]}}})
    cell, first = load_cell(path), PickledLibrary()
    tasks, home = Tasks(cell, load_library(cell)), JointState.at_rest(cell.robot.home)
    write_cell(path, {"tools": {"pin": {"pose": [0, 0, 120, 0, 0, 0]}}, "zones": {"wall": WALL}})
    walled = Tasks(cell, load_library(cell)).reload(1, first, None).pickled

    def plan(job, library):
        result = tasks.plan(job, home, NOTHING, library).plan
        assert not isinstance(result, MotionError), result

    def jog(*keys):
        return replace(NO_JOB, held_jog=HeldJog(*keys))

    pose = EncodedJob.of(Job([Move(pose=[1000, 0, 900, 180, 0, 0], tool="pin")]))
    in_forks = {
        "a reload with a new tool and zone": lambda: tasks.reload(2, first, None),
        "a pose job in a new worker, before that": lambda: plan(pose, first),
        "a pose job in a new worker, after it": lambda: plan(pose, walled),
    }
    rows = [(what, statistics.median(in_new_worker(work) for _ in range(9))) for what, work in in_forks.items()]
    for what, job in {
        "a jog of a joint, with a free way": jog("S", "joints", -1),
        "a jog of a joint, up to a zone": jog("S", "joints", 1),
        "a jog of the tool, with a free way": jog("y", "frame", -1),
        "a jog of the tool, up to a zone": jog("y", "frame", 1),
        "a jog of the tool, up to the end of its reach": jog("x", "frame", 1),
    }.items():
        rows.append((what, statistics.median(cpu_ms(partial(plan, job, walled)) for _ in range(9))))
    print_table("", ["What", "CPU, ms"], [(what, f"{ms:.1f}") for what, ms in rows])


def main():
    header = ["Controller", "Press to motion, s", "Release to rest, s", "mm", "Silence to rest, s", "mm"]
    with tempfile.TemporaryDirectory() as root:
        for name in ("planning", *CONTROLLERS):
            (Path(root) / name).mkdir()
        names = ("sim", "motoros", "nx100-job", "nx100-ring", "tracked")
        print_table("", header, [hold_to_run(name, Path(root) / name) for name in names])
        planning(Path(root) / "planning")


if __name__ == "__main__":
    main()
