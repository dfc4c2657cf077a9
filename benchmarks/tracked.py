"""The tracked manipulator against its emulator: `python -m benchmarks.tracked [PART ...]`.

Parts: planning, tick, arrival, curves, ports, kills. The last four run a real daemon on ptys in real time, with
default settings, and judge by the emulator's ground truth. All together take about six minutes.
"""

import contextlib
import gc
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.parts import run_parts
from benchmarks.results import Results
from motiond.daemon.cell.loading import load_cell, simulated_cell
from motiond.daemon.client.process import write_cell
from motiond.daemon.jobs.job import parse_job
from motiond.daemon.jobs.planning import JobPlanner
from motiond.daemon.modbus.registers import JobKind, Register
from motiond.daemon.runlog.records import TickRecord
from motiond.daemon.streamer.channel import Channel
from motiond.daemon.streamer.loop import Streamer
from motiond.daemon.streamer.messages import Decoder, Ended, Run, ServiceAlive, encode
from motiond.drivers.registry import backend
from motiond.drivers.tracked.emulator import Options, emulate
from motiond.models import MotionError
from motiond.models.controller import contour_error
from motiond.models.trajectory import JointState
from motiond.models.units import joints_from_user, joints_to_user, pose_from_user, pose_to_user
from motiond.planners.timing import speed_override
from tests.daemon.harness import Daemon, until
from tests.tracked import cell_tables, curve, distance_to_polyline, pose_error, tracked10

ROBOT = tracked10()
# The seconds, and the true tool's worst mm, with which a base that does not look ahead runs them.
CURVE_TARGETS = {"circle": (13.1, 0.59), "rose": (14.8, 0.50), "sine": (22.7, 0.47)}
CURVES = tuple(CURVE_TARGETS)
TOOL_SPEED = 100  # mm/s
TARGETS = ([1400, 700, 500, 0, 0, 45], [-900, 1000, 700, 0, 20, 150], [200, -1300, 400, 30, 0, -90])
SLIPPERY = Options(slip=0.05, width_error=0.1)
FIX_NOISE = np.array([1.0, 1.0, 0.05])  # mm, mm and degrees, as standard deviations
FAR_START, FAR_GOAL = [-1500, 0, 0, 0, -150, -30, 0, 60, 0, -170], [1500, 0, 0, 25, 150, 0, 250, -130, 150, 170]


def path_move(name):
    poses = curve(name).tolist()
    return {"through": poses[:-1], "pose": poses[-1], "speed": TOOL_SPEED}


@contextlib.contextmanager
def cell(options=None):
    """A daemon on a new vehicle, and the list that receives the vehicle's (time, joints, motor counts)."""
    with tempfile.TemporaryDirectory() as folder, emulate(ROBOT, Path(folder), 0, options) as rig:
        truth, advance = [], rig.advance

        def recording(now):
            advance(now)
            truth.append((rig.time, rig.joints, [motor.position for motor in rig.motors.values()]))

        rig.advance = recording
        daemon = Daemon(Path(folder), **cell_tables(rig))
        try:
            daemon.wait_for_state("idle")
            yield daemon, rig, truth
        finally:
            daemon.stop()


def finish(daemon, job):
    answer = until(
        lambda: ((answer := daemon.http("GET", f"/jobs/{job}")[1])["outcome"] and answer) or time.sleep(0.2), 200
    )
    assert answer["outcome"] == "done", answer


def planning(results):
    planner, random = JobPlanner(simulated_cell("tracked10")), np.random.default_rng(0)
    starts, goals = random.uniform(ROBOT.lower, ROBOT.upper, (2, 300, ROBOT.dof))
    cases = {
        "300 random joint jobs": [
            ({"joints": joints_to_user(ROBOT, q).tolist()}, s) for q, s in zip(goals, starts, strict=True)
        ],
        "300 random pose jobs": [
            ({"pose": pose_to_user(ROBOT.fk(q)).tolist()}, s) for q, s in zip(goals, starts, strict=True)
        ],
        **{f"the {name}": [(path_move(name), ROBOT.home)] * 5 for name in CURVES},
    }
    for name, moves in cases.items():
        times = []
        for move, start in moves * 2:  # the first pass loads the kernels
            job, began = parse_job({"moves": [move]}), time.thread_time()
            with suppress(MotionError):  # some random joints are in self-collision
                planner.plan(job, JointState.at_rest(start))
            times.append(1000 * (time.thread_time() - began))
        times = times[len(moves) :]
        results.add(f"Plan and verify {name}: median, worst", f"{np.median(times):.1f} ms, {max(times):.1f} ms")


def serve_emulator(folder, pipe):
    with emulate(ROBOT, folder) as rig:
        pipe.send(cell_tables(rig))
        pipe.recv()


@contextlib.contextmanager
def emulator_process(folder):
    """Apart, as real controllers are: a thread would trade the interpreter's lock with every read and write."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=serve_emulator, args=(folder, theirs))
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send(None)
        process.join()


def tick(results):
    """The streamer's whole tick, in this process: time scaling, the driver with five ports, supervision, logging."""
    times, own = [], []

    class Timed(Streamer):
        def _tick(self, now, late):
            began, in_job = time.thread_time(), self._job is not None
            super()._tick(now, late)
            if in_job:
                times.append(1000 * (time.thread_time() - began))

    def timed(work, now, command):
        began = time.thread_time()
        report = work(now, command)
        if command:
            own.append(1000 * (time.thread_time() - began))
        return report

    with tempfile.TemporaryDirectory() as folder, emulator_process(Path(folder)) as tables:
        write_cell(config := Path(folder) / "cell.toml", tables)
        loaded, (ours, theirs) = load_cell(config), socket.socketpair()
        plan = JobPlanner(loaded).plan(parse_job({"moves": [path_move("circle")]}), JointState.at_rest(ROBOT.home))
        speed_override.warm_up()
        contour_error.warm_up(loaded.robot)
        gc.freeze()  # as the streamer's own process does
        with contextlib.closing(backend(loaded.driver, loaded.robot).open(Path(folder))) as driver:
            driver.tick = partial(timed, driver.tick)
            channel = Channel(theirs, os.open("/proc/self/statm", os.O_RDONLY))
            streamer = threading.Thread(target=Timed(loaded, driver, channel).run)
            streamer.start()
            time.sleep(1)
            ours.sendall(encode(Run(1, plan.prepared, plan.ramp_limits, 1.0, None)))
            decoder, ended = Decoder(), []
            while not ended:
                time.sleep(0.1)
                ours.sendall(encode(ServiceAlive()))
                ended = [message for message in decoder.feed(ours.recv(1 << 20)) if isinstance(message, Ended)]
            ours.close()
            streamer.join()
    assert ended[0].error is None, ended[0].error
    for name, samples in (("the driver's tick", own), ("the streamer's whole tick", times)):
        median, slow = np.percentile(samples, [50, 99])
        figure = f"{slow:.2f} ms (median {median:.2f})"
        results.add(f"CPU of {name}, 99th percentile of {len(samples)}", figure, "≤ 1 ms", slow <= 1)


def send_fixes(daemon, rig, done):
    random = np.random.default_rng(0)
    while not done.wait(0.1):
        with rig.lock:
            pose, taken = joints_to_user(ROBOT, rig.joints)[:3] + random.normal(0, FIX_NOISE), rig.time
        daemon.post("/pose-fix", dict(zip(("x", "y", "yaw"), pose, strict=True), age=max(time.monotonic() - taken, 0)))


def arrival(results):
    for name, options, fixes, bound in (
        ("ideal floor", None, False, (5, 0.5)),
        ("5% slip, 10% width error, 10 Hz fix", SLIPPERY, True, (20, np.inf)),
        ("5% slip, 10% width error, no fix", SLIPPERY, False, None),
    ):
        errors, done = [], threading.Event()
        with cell(options) as (daemon, rig, _):
            fixer = threading.Thread(target=send_fixes, args=(daemon, rig, done))
            if not fixes:
                done.set()
            fixer.start()
            plc = daemon.plc()
            for number, target in enumerate(TARGETS, 1):
                plc.start_job(number, JobKind.POSE, target)
                assert plc.wait_for_end(number)[Register.OUTCOME] == 1, daemon.status()
                errors.append(pose_error(ROBOT, rig.joints, target))
            done.set()
            fixer.join()
        target = "" if bound is None else f"≤ {bound[0]} mm" + (f", {bound[1]}°" if bound[1] < np.inf else "")
        figure = "; ".join(f"{mm:.1f} mm, {degrees:.2f}°" for mm, degrees in errors)
        results.add(
            f"Three Modbus pose jobs in a row, {name}", figure, target, bound and (np.array(errors) <= bound).all()
        )


def curves(results):
    for name in CURVES:
        with cell() as (daemon, _, truth):
            finish(daemon, daemon.submit(path_move(name)))
            ticks = [record for record in daemon.records(TickRecord) if record.cmd]
        exact = pose_from_user(curve(name, 2001))[:, :3, 3]
        times, commanded = np.array([t.time for t in ticks]), ROBOT.fk([t.cmd for t in ticks])
        first = np.argmax(np.abs(commanded[:, :3] - pose_from_user(curve(name)[0])[:3]).max(axis=(1, 2)) < 1e-5)
        times, commanded = times[first:], commanded[first:, :3, 3]
        true_times, true_joints = np.array([s[0] for s in truth]), np.array([s[1] for s in truth])
        reached = ROBOT.fk(np.column_stack([np.interp(times, true_times, joint) for joint in true_joints.T]))
        planned, off = (1000 * distance_to_polyline(points, exact) for points in (commanded, reached[:, :3, 3]))
        behind = 1000 * np.linalg.norm(reached[:, :3, 3] - commanded, axis=1)
        angle = np.degrees(np.linalg.norm(reached[:, :3, :3] - np.eye(3), axis=(1, 2)) / np.sqrt(2))
        figure = (
            f"setpoints {planned.max():.4f} mm off the curve; true tool {np.sqrt((off**2).mean()):.2f} mm RMS, "
            f"{off.max():.2f} mm and {angle.max():.2f}° at worst, and at most {behind.max():.1f} mm from its setpoint"
        )
        seconds, (most_seconds, most_off) = round(times[-1] - times[0], 1), CURVE_TARGETS[name]
        target, met = f"≤ {most_seconds} s, ≤ {most_off} mm", seconds <= most_seconds and off.max() <= most_off
        results.add(f"The {name} at {TOOL_SPEED} mm/s, {seconds} s", figure, target, met)


def motor_history(truth):
    return np.array([sample[0] for sample in truth]), np.array([sample[2] for sample in truth])


def motor_speeds(times, counts, middles, span):
    ends = [[np.interp(middles + side * span / 2, times, motor) for motor in counts.T] for side in (1, -1)]
    return np.abs(np.subtract(*ends)) / span


def braking(truth, failed_at, undisturbed):
    """When every motor was 1% slower than in the undisturbed run, 5% slower than before, and at rest.

    Also a belt's travel and speed [counts].
    """
    times, counts = motor_history(truth)
    after = np.arange(0, times[-1] - failed_at - 0.02, 0.002)
    before = motor_speeds(times, counts, np.array([failed_at - 0.05]), 0.1)
    later = motor_speeds(times, counts, failed_at + after, 0.04)
    assert before.min() > 1000, "every motor must be running"
    place = np.interp(failed_at, times, counts[:, 0])
    slowing, standing = (after[(later > share * before).any(axis=0)].max() for share in (0.95, 0.002))

    other_times, other_counts = undisturbed  # matched by how far the left belt has come
    twin = np.interp(place - counts[0, 0], np.maximum.accumulate(other_counts[:, 0]) - other_counts[0, 0], other_times)
    would_be = motor_speeds(other_times, other_counts, twin + after, 0.04)
    onset = after[((later > 0.99 * would_be) & (after <= slowing)).any(axis=0)].max(initial=0.0)
    return onset, slowing, standing, abs(counts[-1, 0] - place), before[0, 0]


def start_far_move(daemon, rig, truth):
    distances = joints_from_user(ROBOT, FAR_START) - rig.joints
    for joint, distance in zip(ROBOT.joint_names[3:], distances[3:], strict=True):
        rig.push(joint, distance)
    time.sleep(0.5)

    def there():
        for port in rig.cables.keys() - {"drive"}:  # the joints have leapt
            rig.home(port)
        daemon.http("POST", "/reset")
        daemon.http("POST", "/pose-fix", {"x": FAR_START[0], "y": 0, "yaw": 0})
        time.sleep(0.3)
        status = daemon.status()
        return status["state"] == "idle" and abs(status["joints"][0] - FAR_START[0]) < 1

    until(there)
    truth.clear()
    return daemon.submit(FAR_GOAL, prefer="time")


def undisturbed_run(daemon, rig, truth):
    finish(daemon, start_far_move(daemon, rig, truth))
    return motor_history(truth[:])


def fail_at_full_speed(daemon, rig, truth, undisturbed, results, name, fail):
    start_far_move(daemon, rig, truth)
    daemon.wait_for_progress(45)
    failed_at = time.monotonic()
    fail()
    time.sleep(2.5 if "service" in name else 1.0)
    onset, slowing, standing, travel, speed = braking(truth[:], failed_at, undisturbed)
    where, counts = rig.joints, rig.driver_table["motors"]["left"]["counts"]
    for port, cable in rig.cables.items():
        rig.plug(port)
        cable.silent = False
    if daemon.process.poll() is not None:
        daemon.start()
    time.sleep(0.6)
    until(lambda: not daemon.status()["stale"], 120)
    time.sleep(0.4)
    quiet = daemon.status()["state"] == "fault" and np.allclose(rig.joints, where, atol=2e-5)
    # Without the service, the streamer still stops on the path, at the limit of px.
    ramp, speed = (500 if "service" in name else 3 * ROBOT.tracks.track_acceleration), speed / counts
    allowed = 0.2 * speed + speed**2 / (2 * ramp)
    figure = (
        f"braking after {onset * 1000:.0f} ms, 5% slower after {slowing * 1000:.0f} ms, "
        f"at rest after {standing:.2f} s and {travel / counts:.0f} mm from "
        f"{speed:.0f} mm/s; {'latched and still' if quiet else 'NOT latched and still'} afterwards"
    )
    results.add(name, figure, f"≤ 200 ms, ≤ {allowed:.0f} mm", onset <= 0.2 and travel / counts <= allowed and quiet)


def ports(results):
    with cell() as (daemon, rig, truth):
        trial = partial(fail_at_full_speed, daemon, rig, truth, undisturbed_run(daemon, rig, truth), results)
        for port in rig.cables:
            trial(f"Port {port} unplugged", partial(rig.unplug, port))
        for port in ("drive", "arm1"):
            trial(f"Wire of {port} cut", partial(setattr, rig.cables[port], "silent", True))


def kills(results):
    def kill(pids):
        for pid in pids:
            os.kill(pid, signal.SIGKILL)

    with cell() as (daemon, rig, truth):
        trial = partial(fail_at_full_speed, daemon, rig, truth, undisturbed_run(daemon, rig, truth), results)
        for name, chosen in (("both processes", slice(2)), ("the streamer", slice(1)), ("the service", slice(1, 2))):
            pids = [daemon.streamer_pid, daemon.process.pid][chosen]
            trial(f"`kill -9` of {name}", partial(kill, pids))


if __name__ == "__main__":
    parts = (planning, tick, arrival, curves, ports, kills)
    results = Results()
    run_parts({part.__name__: partial(part, results) for part in parts})
