"""Lines, arcs, blends, dwells, switches and jogs, as they are planned."""

import re

import numpy as np
import pytest

from motiond.models import ErrorCode, MotionError
from motiond.models.units import pose_from_user, pose_to_user
from motiond.planners.cartesian.feed_rate import time_sections
from motiond.planners.timing.speed_override import RampLimits, TimeScaler
from tests.daemon.cell_work import A, Bench, down, line, off_polyline, speeds, tool_poses
from tests.daemon.harness import limit_shares
from tests.shared import SHARED_ROBOTS, needs_shared

GP25_DOWN = [0, 10, -20, 0, -60, 0]
TORCH = [30, -20, 150, 0, 25, 0]
TABLES = {"tools": {"torch": {"pose": TORCH}}, "outputs": {"glue": {"bit": 3}}}
STARTS = {"hp20d": A, "iiwa": [0, 30, 0, -80, 0, 70, 0], "tracked10": [0, 0, 0, 0, 0, 35, 150, -35, 100, 0]}


@pytest.fixture
def arm(tmp_path):
    return Bench(tmp_path, **TABLES).run({"pose": down(1100, -200, 600)})


@pytest.fixture
def gp25(tmp_path):
    return Bench(tmp_path, GP25_DOWN, "gp25", robot={"model": str(SHARED_ROBOTS / "gp25.urdf")})


def refusal(bench, *moves, **keys):
    with pytest.raises(MotionError) as raised:
        bench.run(*moves, **keys)
    return raised.value


@pytest.mark.parametrize("model", STARTS)
def test_a_line_and_an_arc_keep_their_path_and_speed_with_a_tool(tmp_path, model):
    bench = Bench(tmp_path, STARTS[model], model, **TABLES)
    here = pose_to_user(bench.cell.tip("torch").fk(bench.joints))
    far, top = ((here + np.array([*step, 0, 0, 0])).tolist() for step in ([100, 0, 0], [50, 0, 50]))
    places = bench.run({"pose": far, "path": "line", "speed": 40}, tool="torch").places(TORCH)
    assert off_polyline(places, [here[:3], far[:3]]).max() < 0.01
    assert speeds(places)[40:-40] == pytest.approx(40, rel=0.005)
    poses = bench.run({"pose": here.tolist(), "through": [top], "path": "arc", "speed": 40}, tool="torch").poses(TORCH)
    offsets = poses[:, :3, 3] - here[:3] - [50, 0, 0]
    assert np.hypot(np.hypot(*offsets[:, ::2].T) - 50, offsets[:, 1]).max() < 0.01
    assert offsets[:, 2].max() == pytest.approx(50, abs=0.01)
    assert speeds(offsets)[40:-40] == pytest.approx(40, rel=0.005)
    assert np.abs(poses[:, :3, :3] - pose_from_user(here)[:3, :3]).max() < 1e-4


def test_a_tracked_base_drives_through_a_blend_without_stopping(tmp_path):
    bench = Bench(tmp_path, STARTS["tracked10"], "tracked10")
    x, y, z, *turn = pose_to_user(bench.cell.robot.fk(bench.joints)).tolist()
    corners = [[x, y, z], [x + 700, y, z], [x + 1000, y + 60, z]]
    moves = [{"pose": corner + turn, "path": "line", "speed": 70, "blend": 50} for corner in corners[1:]]
    places = bench.run(*moves).places()
    assert bench.joints[0] > 0.3
    assert off_polyline(places, corners)[np.linalg.norm(places - corners[1], axis=1) > 50].max() < 0.01
    assert speeds(places)[70:-70] == pytest.approx(70, rel=0.02)
    back = {"pose": [0, y, z, *turn], "path": "line", "base": "parked"}
    assert refusal(bench, back).code == ErrorCode.BASE_MUST_MOVE


@pytest.mark.parametrize("seed", range(10))
def test_random_chains_stay_on_their_lines_outside_the_blends(arm, seed):
    random = np.random.default_rng(seed)
    corners = np.vstack([[1100, -200, 600], random.uniform([900, -200, 500], [1200, 200, 800], (4, 3))])
    radius, speed = (10 ** random.uniform([0, 2], [2.3, 3])).tolist()
    moves = [line(*corner, random.uniform(-30, 30), speed=speed, blend=radius) for corner in corners[1:]]
    places = arm.run(*moves).places()
    to_corners = np.linalg.norm(places[:, None] - corners[1:-1], axis=2)
    assert off_polyline(places, corners)[to_corners.min(axis=1) > radius].max() < 0.1
    assert to_corners.min(axis=0).max() < radius
    assert speeds(places).max() < 1.01 * speed
    assert places[-1] == pytest.approx(corners[-1], abs=1e-3)


@pytest.mark.parametrize("radius", [1e-9, 1e-3, 0.03, 1])
def test_a_tiny_blend_is_no_worse_than_a_stop(arm, radius):
    def duration(blend):
        arm.joints = start
        moves = line(1100, 0, 600, speed=200, blend=blend), line(1000, 0, 600, blend=blend), {"joints": A}
        return arm.run(*moves, prefer="time").motion.duration

    start = arm.joints
    assert duration(radius) < 1.03 * duration(0)


def test_a_bead_keeps_its_speed_around_a_blend(arm):
    keys = {"speed": 50, "constant_speed": True}
    places = arm.run(line(1100, -100, 600, blend=20, **keys), line(1000, -100, 600, **keys)).places()
    assert speeds(places)[30:-30] == pytest.approx(50, rel=0.02)
    assert arm.plan.notes == []


def test_blends_around_a_joint_move_save_time_and_keep_the_approach_straight(arm):
    def cycle(blend):
        arm.joints = start
        over = {"pose": down(900, 500, 850, 90), "blend": blend}
        return arm.run(line(1100, -200, 850, blend=blend), over, line(900, 500, 600, 90), prefer="time").motion.duration

    start = arm.joints
    assert cycle(0) * 0.87 > cycle(100)
    places = arm.places()
    low = places[places[:, 2] < 745][:, :2]
    assert np.minimum(*(np.linalg.norm(low - foot, axis=1) for foot in ([1100, -200], [900, 500]))).max() < 0.1
    assert speeds(places)[30:-30].min() > 50


def test_a_blend_keeps_its_radius_where_a_joint_move_is_fastest_at_its_end(tmp_path):
    bench, near = Bench(tmp_path, [-10, 0, 0, 0, 30, 0]), [-10, -74.63, 24.97, -43.48, 30, -54.2]
    first = {"position": [982.35, 88.65, 1314.07], "near": near, "blend": 10}
    places = bench.run(first, {"position": [1107.45, -105.58, 1314.07]}).places()
    assert np.linalg.norm(places - first["position"], axis=1).min() < 10 and not bench.plan.notes


def test_a_blend_that_cannot_be_made_is_a_stop_with_a_note(arm):
    arm.run(line(1100, 0, 600, blend=20), {"jog": {"z": 5}, "along": "frame"})
    assert arm.plan.notes == ["move 1 stops instead of blending: the next move is a jog"]


def test_switches_lie_along_the_path_and_a_dwell_stands(arm):
    switch = [{"at": 50, "outputs": {"glue": True}}, {"at": -40, "outputs": {"glue": False}}]
    arm.run(
        line(1100, 0, 600, speed=200, blend=30),
        line(900, 0, 600, speed=200, switch=switch, outputs={"glue": True}, dwell=0.5),
    )
    events = [event for event in arm.motion.events if event.kind in ("on", "off")]
    assert [event[1:] for event in events] == [("on", 3), ("off", 3), ("on", 3)]
    times = [event.time for event in events]
    assert tool_poses(arm.motion.sample(times)[0])[:, 0, 3] == pytest.approx([1050, 940, 900], abs=0.05)
    assert arm.motion.duration - times[-1] == pytest.approx(0.5)
    assert "travels only 10.0 mm" in str(refusal(arm, line(910, 0, 600, switch=switch)))


def test_a_duration_slows_the_moves_and_not_the_dwells(arm):
    arm.run(line(1100, 0, 600, dwell=1), {"joints": A}, duration=6)
    first, second = (event.time for event in arm.motion.events if event.kind == "move")
    assert second == pytest.approx(6)
    assert not arm.motion.sample([first + 0.001, first + 0.999])[1].any()
    assert arm.motion.sample([first + 1.01])[1].any()


def test_a_line_to_where_the_tool_is_moves_nothing(arm):
    assert arm.run(line(1100, -200, 600, speed=100)).motion.duration == 0
    assert arm.run({"joints": np.degrees(arm.joints).tolist(), "path": "line"}).motion.duration == 0


@pytest.mark.parametrize("length", [0.003, 0.1, 3])
def test_a_very_short_line_arrives(arm, length):
    assert arm.run(line(1100, -200 + length, 600, speed=100)).places()[-1, 1] == pytest.approx(length - 200, abs=1e-5)


def test_the_tool_turns_the_short_way_and_a_joint_the_way_that_it_is_told(arm):
    arm.run({"pose": down(1100, 200, 600, 179)}).run(line(1100, 200, 600, -179, speed=100))
    assert np.degrees(np.ptp(arm.setpoints[:, 5])) == pytest.approx(2, abs=1e-3)
    arm.run({"joints": [179, *A[1:]]}).run({"joints": [-179, *A[1:]]})
    assert np.degrees(np.ptp(arm.setpoints[:, 0])) == pytest.approx(358)
    assert np.degrees(np.ptp(arm.run({"joints": [-179, *A[1:5], 360]}).setpoints[:, 5])) == pytest.approx(360)


@needs_shared
def test_a_long_line_stays_on_its_branch(gp25):
    gp25.run({"pose": down(1070.463, -300, 929.159)}).run(line(1070.463, 300, 929.159, speed=100))
    assert (gp25.setpoints[:, 4] < 0).all()
    assert np.degrees(np.abs(np.diff(gp25.setpoints, axis=0))).max() < 1


@needs_shared
def test_a_line_past_a_joint_limit_is_refused_where_a_joint_move_is_not(gp25):
    gp25.run({"joints": [*GP25_DOWN[:5], 450]})
    pose = pose_to_user(gp25.cell.robot.fk(np.radians([*GP25_DOWN[:5], 460]))).tolist()
    error = refusal(gp25, {"pose": pose, "path": "line", "speed": 100})
    assert error.code == ErrorCode.JOINT_LIMIT
    assert "joint_6_t" in str(error) and "455" in str(error)
    assert np.degrees(gp25.run({"pose": pose}).joints[5]) == pytest.approx(100, abs=1e-3)


@needs_shared
def test_a_line_close_to_a_singularity_is_slowed_or_refused_with_a_speed_that_works(gp25):
    def across(y, **keys):
        return {"pose": [1045, y, 1466, 180, -90, 0], **keys}

    gp25.run({"joints": [-6, 0, 0, -89, -6, 89]}, across(-100))
    error = refusal(gp25, across(100, path="line", speed=100, constant_speed=True))
    y, possible = map(float, re.search(r"near \[1045.0, (\S+), 1466.0\].*; (\S+) mm/s could", str(error)).groups())
    assert abs(y) < 2 and 1 < possible < 5
    places = gp25.run(across(100, path="line", speed=100)).places()
    assert off_polyline(places, [[1045, -100, 1466], [1045, 100, 1466]]).max() < 0.1
    assert (gp25.setpoints[:, 4] < 0).all()
    assert "slows down" in gp25.plan.notes[0]
    assert gp25.run(across(-100, path="line", speed=possible, constant_speed=True)).plan.notes == []


@pytest.mark.parametrize("path", ["joint", "line"])
def test_a_refusal_on_a_path_through_poses_gives_the_tools_place(arm, path):
    through = [down(1100, 0, 400), down(3000, 0, 400)]
    arm.run({"pose": down(1000, 0, 400)}, tool="torch")
    error = refusal(arm, {"pose": down(3100, 0, 400), "through": through, "path": path}, tool="torch")
    assert ", 400.0] mm" in error.message  # the flange is 150 mm higher


def test_a_line_through_a_singularity_is_refused(arm):
    arm.run({"joints": [0, 0, 0, 0, 80, 0]})
    error = refusal(arm, {"joints": [0, 0, 0, 0, 100, 0], "path": "line"})
    assert error.code == ErrorCode.OTHER_CONFIGURATION and "singularity" in str(error)


@pytest.mark.parametrize(
    ("move", "code", "words"),
    [
        (line(3000, -200, 600), ErrorCode.UNREACHABLE, "move 2: at [1"),
        (line(1e300, 0, 0), ErrorCode.UNREACHABLE, "far out of reach"),
        ({"pose": down(1e9, 0, 0)}, ErrorCode.UNREACHABLE, "give mm and degrees"),
        (line(1100, 200, 600, speed=1e-160), ErrorCode.INVALID_REQUEST, "move 2: speed"),
        ({"jog": {"Z": 1}, "along": "joints"}, ErrorCode.UNKNOWN_NAME, "for the direction, jog 'z'"),
        (line(1100, 200, 600, speed=1e-9), ErrorCode.TOO_LARGE, "raise its speed"),
        (
            line(1100, 200, 600) | {"path": "arc", "through": [down(1100, 0, 600)]},
            ErrorCode.INVALID_REQUEST,
            "one line",
        ),
        ({"joints": [*A[:5], 360], "path": "line"}, ErrorCode.OTHER_CONFIGURATION, "not 360"),
        ({"jog": {"z": 40, "x": 40}, "along": "tool"}, ErrorCode.TOO_LARGE, "max_distance"),
        ({"jog": {"rz": -11}, "along": "frame"}, ErrorCode.TOO_LARGE, "max_angle"),
        ({"jog": {"J": 1}, "along": "joints"}, ErrorCode.UNKNOWN_NAME, "unknown joint 'J'"),
        (line(1100, 0, 600, tool="torche"), ErrorCode.UNKNOWN_NAME, "did you mean 'torch'"),
        ({"outputs": {"gule": True}}, ErrorCode.UNKNOWN_NAME, "did you mean 'glue'"),
        (line(1100, 0, 600, blend=5, dwell=1), ErrorCode.INVALID_REQUEST, "blend or dwell"),
        ({"dwell": 1, "blend": 0, "tool": "torch"}, ErrorCode.INVALID_REQUEST, "takes no tool"),
    ],
)
def test_refusals_name_their_cause(arm, move, code, words):
    error = refusal(arm, line(1100, -190, 600, blend=3), move)
    assert (error.code, words in str(error)) == (code, True), error


@pytest.mark.parametrize("model", STARTS)
def test_jogs_go_along_their_axes_at_the_jog_speeds(tmp_path, model):
    bench = Bench(tmp_path, STARTS[model], model, frames={"turned": {"pose": [5, 6, 7, 0, 0, 90]}}, **TABLES)
    poses = bench.run({"jog": {"z": -30}, "along": "tool"}, tool="torch").poses(TORCH)
    assert (np.linalg.inv(poses[0]) @ poses[-1])[:3, 3] == pytest.approx([0, 0, -30], abs=1e-3)
    assert speeds(poses[:, :3, 3]).max() == pytest.approx(50, rel=0.01)
    places = bench.run({"jog": {"y": 10}, "along": "frame", "frame": "turned"}).places()
    assert places[-1] - places[0] == pytest.approx([-10, 0, 0], abs=1e-3)
    poses = bench.run({"jog": {"ry": 5}, "along": "frame"}, tool="torch").poses(TORCH)
    assert np.ptp(poses[:, :3, 3], axis=0).max() < 0.01
    assert pose_to_user(poses[-1] @ np.linalg.inv(poses[0]))[3:] == pytest.approx([0, 5, 0], abs=1e-3)
    steps = np.degrees(
        np.diff(bench.run({"jog": {bench.cell.robot.joint_names[-1]: 10}, "along": "joints"}).setpoints.T)
    )
    assert (steps.sum(), steps.max() * 100) == pytest.approx((10, 10), rel=0.01)


@pytest.mark.parametrize("share", [0.05, 0.2, 0.4, 0.55, 0.7])
def test_a_hold_anywhere_in_a_blended_chain_keeps_the_limits(arm, share):
    motion = arm.run(line(1100, 300, 600, blend=80), line(850, 300, 600, blend=40), {"joints": A}).motion
    scaler, times = TimeScaler(RampLimits(motion, arm.cell.robot.limits), 1.0), [0.0]
    while times[-1] < share * motion.duration:
        times.append(scaler.advance(1.0))
    times += [scaler.advance(0.0) for _ in range(150)]
    assert scaler.standing and times[-1] < motion.duration
    while times[-1] < motion.duration:
        times.append(scaler.advance(1.0))
    assert max(limit_shares(motion.sample(times)[0], arm.cell.robot.limits)) <= 1


@pytest.mark.parametrize(
    ("move", "hints"),
    [
        ({"pose": [0.3, 0.1, 0.6, 180, 0, 0]}, ["metres"]),
        ({"pose": [0.3, 0.1, 0.6, 3.1416, 0, 0]}, ["metres", "radians"]),
        ({"position": [0.9, 0.1, 0.6], "path": "line"}, ["metres"]),
        ({"pose": [1700, 0, 200, 3.1416, 0, 0]}, ["radians"]),
        (line(1100, 600, 600, speed=0.01), ["m/s"]),
        ({"pose": [5000, 0, 600, 0, 5, 0]}, []),
        ({"pose": [5000, 0, 600, 5.35, 0, -5.68]}, []),
        (line(1e6, 0, 600, speed=0.01), []),
    ],
)
def test_a_refusal_says_when_numbers_look_like_other_units(arm, move, hints):
    assert re.findall(r"looks? like ([\w/]+)", str(refusal(arm, {"dwell": 1}, move))) == hints


@pytest.mark.parametrize(
    ("move", "units"),
    [
        ({"pose": [1100, 0, 1200, 3.1416, 0, 0], "configuration": "any"}, ["radians"]),
        ({"joints": [0, -1.57, 1.57, 0, 0.3, 0]}, ["radians"]),
        (line(1100, -199, 600, speed=0.25), ["m/s"]),
        ({"joints": [0, -1.2, 2.7, 0, 0.3, 0]}, []),
    ],
)
def test_a_move_that_can_run_gets_a_note_if_it_looks_like_other_units(arm, move, units):
    notes = " ".join(arm.run({"dwell": 0.1}, move, move).plan.notes)
    assert re.findall(r"move 2: .*? looks? like ([\w/]+)", notes) == units and "move 3" not in notes


def test_a_dwell_too_short_to_count_is_none(arm):
    assert arm.run({"joints": A, "dwell": 1e-30}, {"dwell": 5e-324}).joints == pytest.approx(np.radians(A))


def wave(count):
    return [down(1100 + 30 * np.sin(y / 40), y - 200, 600) for y in np.linspace(0, 300, count)]


@pytest.mark.parametrize(("count", "tolerance"), [(12, 0.01), (12, 5), (300, 0.01)])
def test_a_spline_passes_its_poses(arm, count, tolerance):
    *through, last = poses = wave(count)
    places = arm.run({"through": through, "pose": last, "speed": 60}, path_tolerance=tolerance).places()
    assert off_polyline(np.array(poses)[1:-1, :3], places[5:-5]).max() < tolerance + 0.01


def test_a_spline_is_verified_between_any_samples(arm, monkeypatch):
    def with_a_spike(*arguments):
        """It is back on the curve at each quarter of its segment."""
        run = time_sections(*arguments)
        segment = len(run.motion.coefficients) // 2
        length = np.diff(run.motion.knot_times)[segment]
        run.motion.coefficients[segment, 0] += 0.1 * np.poly(np.arange(5) / 4)[::-1] / length ** np.arange(6)
        return run

    monkeypatch.setattr("motiond.planners.sequence.timed_paths.time_sections", with_a_spike)
    *through, last = wave(12)
    error = refusal(arm, {"through": through, "pose": last, "speed": 60})
    assert (error.code, "off its curve" in str(error)) == (ErrorCode.PATH_TOLERANCE, True), error


@pytest.mark.parametrize(("slow", "quick"), [(100, 200), (30, 300)])
def test_a_constant_speed_is_kept_right_up_to_a_quicker_line(tmp_path, slow, quick):
    bench, keys = Bench(tmp_path).run({"pose": down(1000, -200, 600)}), {"constant_speed": True, "blend": 5}
    moves = [line(1000, y, 600, speed=speed, **keys) for y, speed in ((-100, slow), (200, quick), (300, slow))]
    places = bench.run(*moves).places()
    y, kept = places[1:, 1], speeds(places)
    assert kept[np.abs(y - 50) < 200].min() > 0.98 * slow and kept.max() == pytest.approx(quick, rel=0.02)
