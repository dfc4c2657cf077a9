"""The largest inputs that the limits allow: how soon Modbus answers and an abort ends planning, and the memory."""

import argparse
import json
import multiprocessing
import os
import re
import socket
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from benchmarks.load import READ_STATUS
from benchmarks.results import Results, print_table
from motiond.daemon.runlog.records import TickRecord
from motiond.daemon.workers.memory import own_bytes
from motiond.drivers.registry import emulated_controller
from motiond.models import load_robot
from motiond.models.units import joints_to_user, pose_to_user
from tests.daemon.harness import Daemon, until

POINTS = 9998  # with a target, and a move to the start, the most that a job may have
POSTURE = [0, 10, -20, 0, 40, 0]
ON_TRACKS = [0, 0.6, 0.15, -0.8, 0.1, 0]  # rad and m, of the last six joints
OUTPUTS = {letter: {"bit": bit} for bit, letter in enumerate("abcdefghijklmnop")}
PATIENCE = 600  # s
HEADER = ["Cell", "Input", "Result", "Modbus, ms", "Of that computing, ms", "Latest tick, ms", "Memory, MB"]


def _computed(schedstat):
    return int(os.pread(schedstat, 64, 0).split()[0]) / 1e9


def _poll(address, pid, worst):
    """Keep the longest answer, and the most that the event loop's thread has computed during one."""
    schedstat = os.open(f"/proc/{pid}/task/{pid}/schedstat", os.O_RDONLY)
    with suppress(PermissionError):  # a PLC does not wait for this computer's processors
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    with socket.create_connection(address) as connection:
        while True:
            before, began = _computed(schedstat), time.perf_counter()
            connection.sendall(READ_STATUS)
            connection.recv(1000)
            worst[0] = max(worst[0], time.perf_counter() - began)
            worst[1] = max(worst[1], _computed(schedstat) - before)
            time.sleep(0.002)


@cache
def _is_streamer(process):
    return "motiond.daemon.streamer" in process.cmdline()


def memory_of(pid):
    """Bytes in all of a daemon's processes. Pages that they share count once, and plans in full even if unread."""
    total, libraries, blocks, service = 0, 0, {}, psutil.Process(pid)
    for process in (service, *service.children(recursive=True)):
        with suppress(OSError, psutil.Error):
            # Finding a process's share locks its memory map, which would stall these two. They count in full.
            if process == service or _is_streamer(process):
                total += own_bytes(process.pid, b"Anon")
            else:
                shares = re.findall(r"Pss_Anon:\s+(\d+)", Path(f"/proc/{process.pid}/smaps_rollup").read_text())
                total += 1024 * sum(map(int, shares))
            libraries = max(libraries, own_bytes(process.pid, b"File"))  # in full, whoever else may have them open
            for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
                with suppress(OSError):
                    if "memfd:" in os.readlink(descriptor):
                        blocks[descriptor.stat().st_ino] = descriptor.stat().st_blocks * 512
    return total + libraries + sum(blocks.values())


class Rig:
    """A daemon, watched by a Modbus client and a memory gauge, and the large jobs for its robot."""

    def __init__(self, name, daemon, stack):
        self.name, self.daemon, self.robot = name, daemon, daemon.robot
        self.rows, self.aborts = [], []
        self._rng, self._peak = np.random.default_rng(0), 0
        context = multiprocessing.get_context("spawn")
        self._worst = context.RawArray("d", 2)
        poller = context.Process(target=_poll, args=(daemon.modbus_address, daemon.process.pid, self._worst))
        poller.start()
        stack.callback(poller.kill)
        until(lambda: self._worst[0])
        self.idle = memory_of(daemon.process.pid)
        threading.Thread(target=self._gauge, args=(stopped := threading.Event(),), daemon=True).start()
        stack.callback(stopped.set)

    def _gauge(self, stopped):
        while not stopped.wait(0.05):
            with suppress(psutil.Error):
                now = memory_of(self.daemon.process.pid)
                self._peak = max(self._peak, now)

    def measure(self, what, work, *arguments):
        self._worst[:], self._peak, began = [0, 0], 0, time.monotonic()
        result = work(*arguments)
        time.sleep(0.7)  # in which plans are freed
        print(f"{self.name}: {what}: {result}", file=sys.stderr)
        self.rows.append((what, result, *self._worst, began, time.monotonic(), self._peak))

    def around(self, offsets):
        joints = np.zeros((len(offsets), self.robot.dof))
        joints[:, -6:] = offsets + (ON_TRACKS if self.robot.tracks else np.radians(POSTURE))
        return joints

    def joints(self, count, spread):
        return joints_to_user(self.robot, self.around(self._rng.uniform(-spread, spread, (count, 6)))).round(4).tolist()

    def poses(self, count, spread):
        return (
            pose_to_user(self.robot.fk(self.around(self._rng.uniform(-spread, spread, (count, 6))))).round(4).tolist()
        )

    def vias(self):
        curve = self.around(0.05 * np.sin(np.linspace(0, 60, POINTS)[:, None] * np.arange(1, 7) / 3))
        *vias, target = joints_to_user(self.robot, curve).round(6).tolist()
        return [{"joints": self.joints(1, 0)[0]}, {"joints": target, "via": vias}]

    def corners(self, count=POINTS):
        """The curve stops at nearly every pose, which makes the largest plans."""
        *through, target = self.poses(count, 0.012 if self.robot.tracks else 0.05)  # a path may have 200 m
        return [{"joints": self.joints(1, 0)[0]}, {"pose": target, "through": through}]

    def switches(self):
        """Each switches all 16 outputs, and all lie within a millimetre."""
        switches = [{"at": step / POINTS, "outputs": dict.fromkeys(OUTPUTS, step % 2 == 0)} for step in range(POINTS)]
        return [{"joints": self.joints(1, 0.05)[0], "switch": switches}]

    def hours(self):
        """Lines that blend into one path of over three hours."""
        poses = self.poses(999, 0.03)
        length = np.linalg.norm(np.diff(np.array(poses)[:, :3], axis=0), axis=1).sum()
        lines = [{"pose": pose, "path": "line", "blend": 2, "speed": length / 12_000} for pose in poses]
        return [{"joints": self.joints(1, 0)[0]}, *lines]

    def lines(self):
        lines = [{"pose": pose, "path": "line", "blend": 2} for pose in self.poses(999, 0.03)]
        return [{"joints": self.joints(1, 0)[0]}, *lines]

    def post(self, moves, **keys):
        body = json.dumps({"moves": moves, **keys}, separators=(",", ":")).encode()
        return self.daemon.http("POST", "/jobs", body)

    def begin(self, moves):
        """Wait until the job has moved for a while or has ended."""
        job = self.post(moves)[1]["id"]
        until(lambda: time.sleep(0.1) or self.daemon.status()["state"] != "planning", PATIENCE)
        time.sleep(1)
        return job

    def end(self, job):
        self.daemon.post("/abort")
        record = self.daemon.wait(job)
        if record["outcome"] == "faulted":
            self.daemon.http("POST", "/reset")
        if record["outcome"] in ("aborted", "done") and record["duration"]:
            return f"ran; planned for {record['duration']:.0f} s in {record['planning_time']:.1f} s"
        return f"{record['outcome']}: {record['error']['message']}"

    def run(self, moves):
        return self.end(self.begin(moves))

    def abort_planning(self, moves):
        """Time from just before the abort until the worker is dead, and until the next job has been planned."""
        daemon, name = self.daemon, self.robot.joint_names[-1]
        for delay in (0.05, 0.3, 0.9):
            self.post(moves)
            time.sleep(delay)
            working = [worker for worker in daemon.workers if worker.status() == psutil.STATUS_RUNNING]
            if daemon.status()["state"] != "planning" or not working:
                return "not measured: it was planned too soon"
            began = time.perf_counter()
            daemon.post("/abort")
            jog = daemon.submit({"jog": {name: 0.1}, "along": "joints"})
            until(lambda: daemon.status()["state"] != "planning")
            planned = time.perf_counter() - began
            until(lambda working=working: not set(working) & set(daemon.workers))
            self.aborts.append((planned, time.perf_counter() - began))
            assert daemon.wait(jog)["outcome"] == "done"
        return "the next job ran"

    def besiege(self, moves):
        """While a job moves: a full queue, dry runs, refusals and the page, all at once."""
        daemon, job = self.daemon, self.begin(moves)
        large, switches = self.corners(), self.switches()
        mistyped = [{"point": "slot_0", "through": [f"slot_{number}" for number in range(9000)] + ["solt_77"]}]
        pages = ["/page/scene", "/page/live", "/page/jobs", "/openapi.json", "/metrics", f"/jobs/{job}"]
        with ThreadPoolExecutor(8) as clients:
            asked = [clients.submit(self.post, self.lines(), dry_run=True) for _ in range(2)]
            asked += [clients.submit(daemon.http, "GET", path) for path in pages]
            asked += [clients.submit(self.post, mistyped, dry_run=True)]
            asked += [clients.submit(self.post, [{"point": "x" * 2_000_000}], dry_run=True)]
            asked += [clients.submit(self.post, [{"joints": [0] * 1_000_000}], dry_run=True)]
            asked += [clients.submit(self.post, switches if number % 8 == 7 else large) for number in range(18)]
        statuses = [each.result()[0] for each in asked]
        assert {200, 202, 422, 429} >= set(statuses) and len(daemon.status()["queued"]) in (0, 16), statuses
        return self.end(job)

    def report(self):
        status, _ = self.daemon.http("GET", f"/page/reports/{self.daemon.status()['last_job']}")
        return f"status {status}"

    def reload(self):
        return f"{len(self.daemon.post('/reload')['programs'])} programs"


@contextmanager
def rig(name, folder, kind="sim", model="hp20d", **tables):
    with ExitStack() as stack:
        folder, driver = folder / name.replace(" ", "-"), {"kind": kind}
        folder.mkdir()
        if kind != "sim":
            driver = stack.enter_context(emulation(kind, model, folder))
            tables["limits"] = {"acceleration": 200, "jerk": 1000}
        daemon = Daemon(folder, robot={"model": model}, driver=driver, outputs=OUTPUTS, **tables)
        stack.callback(daemon.stop)
        until(lambda: daemon.status()["joints"] and not daemon.status()["error"])
        yield Rig(name, daemon, stack)


def _emulate(kind, model, folder, pipe):
    with emulated_controller(kind, load_robot(model), folder, 0, {}) as emulator:
        pipe.send(emulator.driver_table)
        pipe.recv()


@contextmanager
def emulation(kind, model, folder):
    """In a process of its own, since making a large job here would silence it."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    (process := context.Process(target=_emulate, args=(kind, model, folder, theirs), daemon=True)).start()
    try:
        yield ours.recv()
    finally:
        ours.send(None)
        process.join(10)


def arm(folder):
    with rig("hp20d on sim", folder) as cell:
        cell.measure("10,000 switches of 16 outputs", cell.run, cell.switches())
        cell.measure("its report", cell.report)
        cell.measure("10,000 vias", cell.run, cell.vias())
        cell.measure("1,000 blended lines", cell.run, cell.lines())
        cell.measure("aborts of 10,000 poses", cell.abort_planning, cell.corners())
        cell.measure("10,000 poses, then a full queue, dry runs and the page", cell.besiege, cell.corners())
        cell.measure("hours of blended lines", cell.run, cell.hours())
    return cell


def library(folder):
    points = {f"slot_{number}": {"pose": [1100 + number % 7, 0, 900, 180, 0, 0]} for number in range(10_000)}
    (folder / "good.json").write_text(json.dumps({"moves": [{"joints": POSTURE}]}))
    programs = {str(number): f"../{'good' if number % 2 else 'missing'}.json" for number in range(1, 2001)}
    with rig("10,000 taught points", folder, points=points, programs=programs) as cell:
        cell.measure("a reload, half of the programs bad", cell.reload)
        cell.measure("mistyped names, a full queue, dry runs and the page", cell.besiege, cell.vias())
    return cell


def driver(folder, kind, model):
    with rig(f"{model} on {kind}", folder, kind, model) as cell:
        cell.measure("aborts of 10,000 poses", cell.abort_planning, cell.corners())
        cell.measure("10,000 switches of 16 outputs", cell.run, cell.switches())
        cell.measure("10,000 vias", cell.run, cell.vias())
        cell.measure("hours of blended lines", cell.run, cell.hours())
        if cell.robot.tracks:
            cell.measure("10,000 poses", cell.run, cell.corners())
    return cell


PARTS = {
    "arm": arm,
    "library": library,
    "motoros": lambda folder: driver(folder, "motoros", "hp20d"),
    "nx100": lambda folder: driver(folder, "nx100", "hp20d"),
    "tracked": lambda folder: driver(folder, "tracked", "tracked10"),
}


def figures(cell):
    ticks = cell.daemon.records(TickRecord)
    for what, result, answer, computing, began, ended, memory in cell.rows:
        late = max((tick.late for tick in ticks if began < tick.time < ended), default=0.0)
        yield cell.name, what, result, round(answer * 1e3, 1), round(computing * 1e3, 1), round(late * 1e3, 1), memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    with tempfile.TemporaryDirectory() as name:
        cells = [PARTS[part](Path(name)) for part in parser.parse_args().parts]
        rows = [(*row, round(memory / 1e6)) for cell in cells for *row, memory in figures(cell)]
    print_table("", HEADER, rows)
    results, (*_, outcomes, answers, _, lateness, memories) = Results(), zip(*rows, strict=True)
    results.at_most("Modbus answer, the slowest of all", max(answers), 20, "ms")
    if aborts := [times for cell in cells for times in cell.aborts]:
        planned, gone = np.max(aborts, axis=0) * 1e3
        results.at_most(f"Abort until the next job is planned, worst of {len(aborts)}", planned, 100, "ms")
        results.at_most("Abort until the worker is gone", gone, 100, "ms")
    results.at_most("Memory of all processes, at its peak", max(memories), 1000, "MB", digits=4)
    results.at_most("The same when idle", max(cell.idle for cell in cells) / 1e6, 500, "MB")
    results.at_most("Latest tick", max(lateness), 10, "ms")
    results.at_most("Jobs that faulted", sum(outcome.startswith("faulted") for outcome in outcomes), 0)


if __name__ == "__main__":
    main()
