"""Cell work through running daemons: the two examples in deploy/, teaching, and stops."""

import runpy
import time
import tomllib

import numpy as np
import pytest
import tomli_w

from motiond.daemon.jobs.job import Job
from motiond.daemon.modbus.registers import Control, JobKind, Register
from motiond.daemon.runlog.records import EventRecord, JobRecord, TickRecord
from motiond.models import ErrorCode
from motiond.models.trajectory import JointState
from motiond.models.units import pose_to_user
from tests.daemon.cell_work import A, Bench, down, line, off_polyline, speeds, tool_poses
from tests.daemon.harness import BRISK, limit_shares, motiond, until
from tests.shared import ROOT, SHARED_ROBOTS, needs_shared

FLEET = {"velocity": 2000, "acceleration": 20_000, "jerk": 400_000}  # no real arm, but a short test
PATIENT = {"streamer": {"late_tick_limit": 5}, "modbus": {"heartbeat_timeout": 10}}


def example(name, tmp_path, speed_up):
    """The example's tables, with a copy of its program that runs so many times as fast."""
    folder = ROOT / "deploy" / name
    tables = tomllib.loads((folder / "cell.toml").read_text())
    program = tomllib.loads((folder / tables["programs"]["1"]).read_text())
    for move in program["moves"]:
        move.update({key: move[key] * speed_up**power for key, power in (("speed", 1), ("dwell", -1)) if key in move})
    (tmp_path / "program.toml").write_text(tomli_w.dumps(program))
    return tables | {"programs": {"1": str(tmp_path / "program.toml")}}


def test_the_plc_stacks_twelve_boxes(start, tmp_path):
    daemon = start(limits=FLEET, **PATIENT, **example("palletising", tmp_path, 10))
    assert runpy.run_path(ROOT / "deploy/palletising/plc.py")["main"](daemon.modbus_address[1]) == 0
    assert daemon.metric("motiond_late_compilations_total") == 0
    daemon.stop()
    joints, grips = None, {"on": [], "off": [], "move": []}
    for record in daemon.records(TickRecord | EventRecord):
        if isinstance(record, TickRecord):
            joints = record.cmd or joints
        elif record.kind in grips:
            grips[record.kind].append(joints)
    picked, placed = (tool_poses(grips[kind], tool=(0, 0, 150, 0, 0, 0))[:, :3, 3] for kind in ("on", "off"))
    assert picked == pytest.approx(np.array([[1000, -600, 600]] * 12), abs=0.01)
    slots = [[x, y, z] for z in (300, 450) for y in (225, 475) for x in (800, 1000, 1200)]
    assert placed == pytest.approx(np.array(slots), abs=0.01)


def test_the_iiwa_draws_the_butterfly(start, tmp_path):
    def off_curve(joints):
        t = np.linspace(0, 2 * np.pi, 3000)
        r = 40 * (np.exp(np.cos(t)) - 2 * np.cos(4 * t) - np.sin(t / 12) ** 5)
        curve = np.column_stack([500 + r * np.cos(t), r * np.sin(t), np.full(len(t), 300)])
        places = tool_poses(joints, "iiwa", (0, 0, 100, 0, 0, 0))[:, :3, 3]
        assert np.ptp(places, axis=0) == pytest.approx(np.ptp(curve, axis=0), abs=3)
        return off_polyline(places, curve).max()

    tables = example("butterfly", tmp_path, 1)
    bench = Bench(tmp_path, tables["driver"]["start"], "iiwa", **tables)
    motion = bench.planner.plan(Job(program=1), JointState.at_rest(bench.joints)).trajectory
    ink = [event.time for event in motion.events if event.kind in ("on", "off")]
    assert off_curve(motion.sample(np.linspace(*ink, 500))[0]) < 0.1

    daemon = start(limits=FLEET, **PATIENT, **example("butterfly", tmp_path, 8))
    plc = daemon.plc()
    plc.start_job(1, JobKind.PROGRAM, [], program=1)
    assert plc.wait_for_end(1)[Register.OUTCOME] == 1
    assert daemon.metric("motiond_late_compilations_total") == 0
    daemon.stop()
    first, last = (event.tick for event in daemon.records(EventRecord) if event.kind in ("on", "off"))
    assert off_curve([tick.cmd for tick in daemon.records(TickRecord) if first <= tick.tick < last]) < 0.1


def test_teach_reload_and_replay(start, tmp_path):
    program = tmp_path / "program.toml"
    program.write_text(tomli_w.dumps({"moves": [{"joints": A}]}))
    tools, frames = (
        {"pin": {"pose": [0, 0, 80, 0, 0, 0], "number": 2}},
        {"jig": {"pose": [900, 0, 500, 0, 0, 90], "number": 3}},
    )
    daemon = start(
        limits=BRISK,
        driver={"kind": "sim", "start": A},
        programs={"4": str(program)},
        tools=tools,
        frames=frames,
        **PATIENT,
    )
    plc, config = daemon.plc(), ("--config", daemon.config)

    def plc_job(kind, target=(), **keys):
        plc.start_job(number := plc.status()[Register.TAKEN] + 1, kind, target, **keys)
        return plc.wait_for_end(number)[Register.ERROR]

    assert plc_job(JobKind.LINE, down(0, -100, 300, -90), tool=2, frame=3) == ErrorCode.INVALID_REQUEST
    assert plc_job(JobKind.LINE, down(0, -100, 300, -90), tool=1, speed=500) == ErrorCode.UNKNOWN_NAME
    assert plc_job(JobKind.LINE, down(0, -100, 300, -90), tool=2, frame=3, speed=500) == 0
    assert plc_job(JobKind.JOG_FRAME, [5], frame=3) == 0
    assert motiond("teach", "hole", "--tool", "pin", "--frame", "jig", *config).returncode == 0
    assert tomllib.loads(daemon.config.read_text())["points"]["hole"]["pose"][:3] == pytest.approx(
        [5, -100, 300], abs=0.1
    )

    program.write_text(tomli_w.dumps({"moves": [{"point": "whole"}]}))
    assert "did you mean 'hole'" in motiond("reload", *config).stderr
    assert plc_job(JobKind.PROGRAM, program=4) == 0  # the old one
    program.write_text(tomli_w.dumps({"moves": [{"point": "hole", "dwell": 0.1}]}))
    daemon.post("/hold")
    waiting = daemon.submit([*A[:5], 1])
    assert daemon.http("POST", "/reload")[1]["error"]["code"] == ErrorCode.BUSY
    daemon.post("/resume")
    daemon.wait(waiting)
    assert daemon.post("/reload") == {"frames": ["jig"], "points": ["hole"], "programs": [4]}
    assert plc_job(JobKind.PROGRAM, program=4) == 0
    assert motiond("jog", "z", "-3", *config).returncode == 0
    assert daemon.status()["pose"][:3] == pytest.approx([1000, 5, 877], abs=0.2)
    still = daemon.run({"jog": {"z": 0}, "along": "tool"})
    assert (still["outcome"], still["duration"]) == ("done", 0)

    daemon.config.write_text(daemon.config.read_text() + "[recovery]\nspeed = 10\n")
    assert "[recovery] has changed" in daemon.http("POST", "/reload")[1]["error"]["message"]
    daemon.stop()
    program.unlink()
    assert [job.id for job in daemon.records(JobRecord)].count(still["id"]) == 1
    assert [job.as_received.program for job in daemon.records(JobRecord) if job.as_received].count(4) == 2
    assert motiond("replay", *daemon.logs()).returncode == 0


def logged_setpoints(daemon, job):
    """Of one job, once the daemon has stopped."""
    setpoints, ours = [], False
    for record in daemon.records(JobRecord | TickRecord):
        if isinstance(record, JobRecord):
            ours = record.id == job["id"]
        elif ours and record.cmd:
            setpoints.append(record.cmd)
    return np.array(setpoints)


@needs_shared
def test_a_makers_urdf_runs_awkward_targets_as_jobs(start):
    robot = {"model": str(SHARED_ROBOTS / "gp25.urdf")}
    daemon = start(robot=robot, limits=FLEET, **PATIENT)

    def joints_after(*moves):
        job = daemon.run(*moves)
        assert job["outcome"] == "done", job["error"]
        return pytest.approx(daemon.status()["joints"], abs=0.02)

    pose = daemon.status()["pose"]  # at ry = -90, where rx and rz are not unique
    for move in ({"pose": pose}, {"pose": pose, "path": "line", "speed": 100}, [0] * 6):
        assert daemon.run(move)["duration"] == 0
    straight = pose_to_user(daemon.robot.fk(np.radians([0, 10, -20, 0, 0, 0]))).tolist()
    assert joints_after([0, 10, -20, 30, 0, -30], {"pose": straight}) == [0, 10, -20, 30, 0, -30]
    turned = joints_after([10, 24, -27, 0, -39, 345], {"pose": down(1100, 200, 600)})
    assert daemon.status()["joints"][5] == pytest.approx(349.695, abs=0.02)
    error = daemon.run([0] * 6, [0, 155.1, 0, 0, 0, 0])["error"]
    assert (error["code"], daemon.status()["joints"]) == (ErrorCode.JOINT_LIMIT, turned)
    assert joints_after([0, 155, 0, 0, 0, 0]) == [0, 155, 0, 0, 0, 0]


def test_logged_paths_keep_their_shape_and_speed_and_no_stop_drops_the_part(start):
    outputs = {"grip": {"bit": 0}, "glue": {"bit": 1, "on_stop": "off"}}
    daemon = start(limits=BRISK, driver={"kind": "sim", "start": A}, outputs=outputs, **PATIENT)
    plc, here = daemon.plc(), daemon.status()["pose"][:3]
    there, top = [here[0], 500, here[2]], [here[0], 450, here[2] + 50]

    def word():
        return plc.read(Register.OUTPUTS, 1)[0]

    job = daemon.submit({"outputs": {"grip": True, "glue": True}}, line(*there, speed=200))
    daemon.wait_for_progress(40)
    assert word() == 3
    plc.write(Register.CONTROL, [Control.ENABLE | Control.HOLD])
    daemon.wait_for_state("held")
    assert word() == 1
    time.sleep(0.5)
    plc.write(Register.CONTROL, [Control.ENABLE])
    assert word() == 3
    assert daemon.wait(job)["outcome"] == "done"
    joints = daemon.plant.setpoints()[1]
    places = tool_poses(joints)[:, :3, 3]
    assert max(limit_shares(joints, daemon.robot.limits)) <= 1
    assert off_polyline(places, [here, there]).max() < 0.1
    assert speeds(places).max() == pytest.approx(200, rel=0.02)  # so the hold was not caught up

    arc = daemon.run(line(here[0], 400, here[2], speed=150) | {"path": "arc", "through": [down(*top)]})
    straight = daemon.run(line(*there, speed=150))

    job = daemon.submit(line(*here, speed=50, outputs={"grip": False}))
    until(lambda: daemon.status()["state"] == "moving")
    daemon.post("/abort")
    assert (daemon.wait(job)["outcome"], word()) == ("aborted", 1)
    daemon.stop()
    on_arc, on_line = (tool_poses(logged_setpoints(daemon, job))[:, :3, 3] for job in (arc, straight))
    offsets = on_arc - [here[0], 450, here[2]]
    assert np.hypot(np.hypot(*offsets[:, 1:].T) - 50, offsets[:, 0]).max() < 0.1
    assert off_polyline(on_line, [here, there]).max() < 0.1
    for places in (on_arc, on_line):
        assert speeds(places)[20:-20] == pytest.approx(150, rel=0.02)
    daemon.start()
    assert daemon.status()["outputs"] == {"grip": True, "glue": False}
