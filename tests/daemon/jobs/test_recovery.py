"""The plans of recoveries, and a job's `start_at`."""

import json

import numpy as np
import pytest

from motiond.daemon.jobs.job import parse_job
from motiond.daemon.jobs.library import load_library
from motiond.daemon.jobs.program_check import check_program
from motiond.models import ErrorCode, MotionError
from motiond.models.shapes import Held
from tests.daemon.cell_work import A, Bench, down, line, off_polyline, speeds, tool_poses
from tests.daemon.harness import BRISK, limit_shares
from tests.daemon.jobs.test_carrying import DRIVERS
from tests.daemon.jobs.test_carrying import TABLES as CARRYING
from tests.daemon.stopping import Rig
from tests.daemon.streamer.test_gates import TABLES, to

GRIP, GLUE = 0, 1
CELL = {
    "limits": BRISK,
    "outputs": {"grip": {"bit": GRIP}, "glue": {"bit": GLUE, "on_stop": "off"}},
    "inputs": {"ready": {"bit": 0}},
}
CORNERS = [[1000, 0, 600], [1000, 200, 600], [800, 200, 600]]
BEAD = [
    {"pose": down(*CORNERS[0]), "safe": True, "outputs": {"glue": True}},
    line(*CORNERS[1], speed=200, outputs={"grip": True}, dwell=0.3),
    line(*CORNERS[2], speed=200, wait={"ready": True}, switch=[{"at": 100, "outputs": {"glue": False}}]),
]


@pytest.fixture
def rig(tmp_path, compiled):
    def make(joints=A, **tables):
        bench = Bench(tmp_path, joints, **(CELL | tables))
        return Rig(bench.cell, bench.joints)

    return make


def places(setpoints):
    return tool_poses(setpoints)[:, :3, 3]


def events(plan, *kinds):
    return [event for event in plan.prepared.trajectory.events if event.kind in kinds]


def refusal(rig, **job):
    with pytest.raises(MotionError) as raised:
        rig.plan(**job)
    return raised.value


def test_backing_out_retraces_the_lines_at_half_speed_counts_down_and_switches_nothing(rig):
    rig = rig()
    rig.run(rig.plan(moves=BEAD).move_ends[1] + 0.4)
    assert (rig.recovery.view().move, rig.recovery.view().back_to) == (3, 1)
    plan = rig.plan(recover="back")
    assert not events(plan, "on", "off") and not plan.gates
    assert [plan.move_at(time) for time in (0, plan.trajectory.duration)] == [3, 2]
    way = places(rig.run())
    assert off_polyline(way, CORNERS).max() < 0.1 and 99 < speeds(way).max() < 100.5
    assert np.linalg.norm(way - CORNERS[1], axis=1).min() < 0.01 and np.allclose(way[-1], CORNERS[0], atol=0.01)
    assert rig.plan(recover="back").trajectory.duration == 0


def test_resuming_switches_what_it_braked_past_and_what_the_stop_cut(rig):
    rig = rig()
    off = events(rig.plan(moves=BEAD), "off")[0].time
    rig.run(off - 0.1)
    plan = rig.plan(recover="resume")
    assert [(event.kind, event.time > 0) for event in events(plan, "on", "off")] == [("on", False), ("off", True)]
    assert not plan.gates  # the move that waits has begun
    place = places([plan.trajectory.state_at(events(plan, "off")[0].time).position])
    assert np.allclose(place, [900, 200, 600], atol=0.1)

    rig.run(events(plan, "off")[0].time + 0.05, braking=0.1)
    assert events(rig.plan(recover="resume"), "on", "off") == [(0.0, "on", GLUE), (0.0, "off", GLUE)]
    assert np.allclose(places(rig.run())[-1], CORNERS[2], atol=0.01)
    assert refusal(rig, recover="resume").code is ErrorCode.NOTHING_TO_RECOVER


def test_resuming_after_backing_out_waits_again_and_glues_only_from_where_it_stopped(rig):
    rig = rig()
    stopped_at = rig.run(rig.plan(moves=BEAD).move_ends[1] + 0.3)[-1]
    rig.plan(recover="back")
    rig.run()
    plan = rig.plan(recover="resume")
    on, off = events(plan, "on", "off")
    assert (on[1:], off[1:]) == (("on", GLUE), ("off", GLUE))
    assert np.allclose(plan.trajectory.state_at(on.time).position, stopped_at, atol=1e-5)
    assert [(gate.kind, gate.move) for gate in plan.gates] == [("wait", 3)]


@pytest.mark.parametrize(
    "moves",
    [
        [line(*CORNERS[1], wait={"ready": True})],
        [line(*CORNERS[1], wait={"ready": True}, switch=[{"at": 50, "outputs": {"glue": True}}])],
        [{"wait": {"ready": True}, "dwell": 0.1}, line(*CORNERS[1])],
        [{"wait": {"ready": True}}, {"dwell": 0.1}, line(*CORNERS[1])],
    ],
)
def test_resuming_repeats_a_wait_at_the_place_that_the_robot_was_backed_out_to(rig, moves):
    rig = rig()
    rig.run(rig.plan(moves=[{"pose": down(*CORNERS[0]), "safe": True}, *moves]).trajectory.duration - 0.3)
    rig.plan(recover="back")
    rig.run()
    assert [gate.move for gate in rig.plan(recover="resume").gates] == [2]


def test_a_dwell_that_was_cut_short_is_repeated_and_one_that_is_over_is_not(rig):
    rig, durations = rig(), []
    start = rig.joints
    for early in (0.1, 0.0):
        rig.joints = start
        rig.run(rig.plan(moves=BEAD).move_ends[1] - early)
        durations.append((plan := rig.plan(recover="resume")).trajectory.duration)
        assert [gate.move for gate in plan.gates] == [3]
    assert durations[0] - durations[1] == pytest.approx(0.3)


def test_a_robot_beside_its_path_returns_slowly_and_one_far_from_it_is_refused(rig):
    rig = rig()
    rig.run(rig.plan(moves=BEAD).move_ends[0] + 0.5)
    rig.plan(moves=[{"jog": {"z": 30}, "along": "frame"}])
    rig.run()
    error = refusal(rig, recover="back")
    assert error.code is ErrorCode.OFF_PATH and "the tool is 30.0 mm off" in error.message
    rig.plan(moves=[{"jog": {"z": -20}, "along": "frame"}])
    rig.run()
    plan = rig.plan(recover="resume")
    assert "from 10.0 mm off" in plan.notes[1]
    joins = events(plan, "stop")[0].time
    assert events(plan, "on")[0] == (joins, "on", GLUE)
    way = places(rig.run(joins))
    assert speeds(way).max() < 50 and off_polyline(way[-1:], CORNERS) < 0.1
    rig.joints = rig.joints + np.radians([0, 0, 0, 0, 0, 5])
    assert refusal(rig, recover="resume").joint == "T"


def test_where_the_path_comes_by_twice_a_lagging_robot_skips_nothing(rig):
    rig = rig([0] * 6, driver={"kind": "sim", "lag": 0.2})
    there_and_back = rig.plan(moves=[to(0, via=[[20, 0, 0, 0, 0, 0]])], prefer="time").trajectory
    rig.run(there_and_back.duration / 2 + 0.08)
    rig.joints = there_and_back.state_at(there_and_back.duration / 2 - 0.1).position
    rig.plan(recover="resume")
    assert np.degrees(rig.run()[:, 0].max()) == pytest.approx(20, abs=0.01)


def test_a_robot_that_stuck_while_it_was_not_measured_skips_nothing(rig):
    rig = rig([0] * 6)
    there_and_back = rig.plan(moves=[to(0, via=[[20, 0, 0, 0, 0, 0]])], prefer="time").trajectory
    rig.run(there_and_back.duration / 2 + 0.15, unseen=0.3)
    rig.joints = there_and_back.state_at(there_and_back.duration / 2 - 0.15).position
    rig.plan(recover="resume")
    assert np.degrees(rig.run()[:, 0].max()) == pytest.approx(20, abs=0.01)


def test_it_backs_out_to_a_joint_that_rested_on_its_limit_but_not_to_one_far_outside(rig):
    rig = rig([0] * 6)

    def stop_after_starting_at(degrees):
        rig.joints = np.radians([0, degrees, 0, 0, 0, 0])
        rig.run(0.7 * rig.plan(moves=[{"safe": True}, {"joints": [0, -60, -60, 0, 0, 0]}]).trajectory.duration)

    stop_after_starting_at(-112)
    assert refusal(rig, recover="back").code.name == "JOINT_LIMIT"
    stop_after_starting_at(-110.001)
    rig.plan(recover="back")
    assert np.degrees(rig.run()[:, 1].min()) == pytest.approx(-110.001)
    rig.plan(recover="resume")
    assert np.degrees(rig.run()[-1, 1]) == pytest.approx(-60)


def test_backing_out_needs_a_safe_move_and_ends_at_the_target_of_one_that_blends(rig):
    rig = rig()
    moves = [{"pose": down(*CORNERS[0])}, line(*CORNERS[1], blend=90, safe=True), line(*CORNERS[2])]
    ends = rig.plan(moves=moves).move_ends
    rig.run(ends[0] + 0.1)
    error = refusal(rig, recover="back")
    assert error.code is ErrorCode.NO_SAFE_MOVE and "its first is move 2" in error.message
    rig.run(rig.plan(recover="resume").trajectory.duration - 0.1)
    rig.plan(recover="back")
    assert np.allclose(places(rig.run())[-1], CORNERS[1], atol=0.01)
    rig.plan(recover="resume")
    assert np.allclose(places(rig.run())[-1], CORNERS[2], atol=0.01)


@pytest.mark.parametrize(("share", "move", "waits"), [(0.05, 2, [3]), (0.8, 3, [])])
def test_a_job_that_the_next_one_has_joined_keeps_just_the_waits_that_it_has_not_passed(rig, share, move, waits):
    rig, ready = rig(), {"wait": {"ready": True}}
    short = [line(1000, 40, 600, blend=10, **ready), line(960, 40, 600, blend=10, **ready)]
    rig.plan(moves=[{"pose": down(*CORNERS[0]), "safe": True}, *short])
    rig.run_joined([line(960, 0, 600, **ready)], share)
    plan = rig.plan(recover="resume")
    assert plan.notes == [f"it resumes job first, from move {move}"]
    assert [gate.move for gate in plan.gates] == waits


def test_a_recovery_has_the_gates_of_the_zones_on_its_own_way(rig):
    rig = rig([0] * 6, **TABLES)
    plan = rig.plan(moves=[{"safe": True}, to(45), to(50, 5)])
    rig.run(plan.gates[0].time)  # before the door
    assert rig.plan(recover="back").gates == ()
    assert {(gate.kind, gate.move) for gate in rig.plan(recover="resume").gates} == {("zone", 2), ("watch", 2)}
    rig.run(rig.plan(recover="resume").move_ends[0] + 0.1)
    assert [(gate.time, gate.move) for gate in rig.plan(recover="back").gates if gate.kind == "zone"] == [(0, 3)]


def test_a_part_stays_in_the_gripper_on_the_way_back(rig):
    parts = {"rod": {"capsules": [{"start": [0, 0, 0], "end": [0, 0, 200], "radius": 10}]}}
    post = {"post": {"shape": "box", "center": [1000, 100, 420], "size": [40, 40, 40]}}
    rig = rig(parts=parts, zones=post)
    moves = [BEAD[0], line(*CORNERS[1], carry="rod"), line(*CORNERS[2], carry=False)]
    rig.run(rig.plan(moves=moves).move_ends[1] + 0.1)
    error = refusal(rig, recover="back")
    assert error.code is ErrorCode.COLLISION and "'rod'" in error.message
    plan = rig.plan(recover="resume")
    assert plan.carried == {Held("rod", None)} and not plan.carried_at(np.inf)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_part_may_touch_again_where_it_was_taken_unless_another_may_lie_there(rig, driver):
    rig = rig(**CARRYING, driver=DRIVERS[driver])
    above, on_table = (1100, -300, 780), (1100, -300, 680)
    moves = [{"pose": down(*above), "safe": True, "tool": "left"}, line(*on_table, tool="left", carry="blank")]
    moves += [line(*above, tool="left"), line(1000, -300, 780, tool="left")]
    rig.run(rig.plan(moves=moves).move_ends[2] + 0.1)
    for way in ("back", "resume"):
        rig.plan(recover=way)
        assert tool_poses(rig.run(), tool=CARRYING["tools"]["left"]["pose"])[:, 2, 3].min() == pytest.approx(
            680, abs=0.5
        )
        assert rig.carried == {Held("blank", "left")}

    rig.carried = frozenset()
    moves[3:3] = [{"carry": "finished", "tool": "right"}, {"carry": False, "tool": "right"}]
    rig.run(rig.plan(moves=moves).move_ends[4] + 0.1)
    assert "'blank' would enter zone 'table'" in refusal(rig, recover="back").message


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_part_may_return_to_its_path_where_the_job_had_it_in_contact(rig, driver):
    rig = rig(**CARRYING, driver=DRIVERS[driver])
    above, on_table = (1100, -300, 780), (1100, -300, 680)
    moves = [{"pose": down(*above), "safe": True, "tool": "left"}, line(*on_table, tool="left", carry="blank")]
    rig.run(rig.plan(moves=[*moves, line(*above, tool="left")]).move_ends[1])
    rig.plan(moves=[{"jog": {"z": 0.1}, "along": "frame"}])  # too little to count as on its way up
    rig.run()
    assert rig.plan(recover="resume").carried == {Held("blank", "left")}
    rig.carried = frozenset({Held("finished", "left")})
    assert "part 'finished'" in refusal(rig, recover="back").message


def test_backing_out_pulls_no_part_from_where_it_changes_hands(rig):
    rig, left, waits = rig(**CARRYING), {"tool": "left"}, {"wait": {"ready": True}}
    moves = [{"pose": down(1100, -300, 780), "safe": True, **left}, line(1100, -300, 680, carry="blank", **left)]
    moves += [line(1100, -300, 780, **waits, **left), line(1100, -200, 780, **left), {"carry": False, **waits}]
    taking, letting_go = (gate.time for gate in rig.plan(moves=moves).gates)
    rig.run(taking)
    error = refusal(rig, recover="back")
    assert error.code is ErrorCode.IN_HANDOVER and "where it takes blank in left" in error.message
    rig.plan(recover="resume")
    rig.run(letting_go - taking, braking=1e-3)
    assert "where it lets go of blank in left" in refusal(rig, recover="back").message

    rig.plan(moves=[{"carry": False, "outputs": {"grip": False}}])
    rig.run()
    rig.plan(recover="back")
    assert np.allclose(tool_poses(rig.run(), tool=CARRYING["tools"]["left"]["pose"])[-1, :3, 3], [1100, -300, 780])


def test_a_back_out_that_was_stopped_where_the_part_was_taken_can_go_on(rig):
    rig, left = rig(**CARRYING), {"tool": "left"}
    moves = [{"pose": down(1100, -300, 780), "safe": True, **left}, line(1100, -300, 680, carry="blank", **left)]
    rig.run(rig.plan(moves=[*moves, line(1100, -300, 780, **left)]).move_ends[2] - 0.1)
    rig.run(events(rig.plan(recover="back"), "stop")[0].time)
    assert rig.plan(recover="back").carried == {Held("blank", "left")}


@pytest.mark.parametrize(("safe", "closes", "required"), [(0, False, True), (1, False, False), (1, True, True)])
def test_a_repeated_wait_must_hold_already_if_its_output_is_not_repeated(rig, safe, closes, required):
    rig, ready = rig([0] * 6), {"wait": {"ready": True}}
    moves = [to(2), to(4, outputs={"grip": True}), to(6, **ready), to(8, outputs={"grip": False} if closes else {})]
    moves[safe] |= {"safe": True}
    moves += [to(10), to(12, outputs={"glue": True}), to(14, **ready)]
    rig.run(rig.plan(moves=moves).move_ends[3] + 0.1)
    rig.plan(recover="back")
    rig.run()
    assert [(gate.move, gate.required) for gate in rig.plan(recover="resume").gates] == [(3, required), (7, False)]


def test_a_job_that_would_be_planned_otherwise_today_is_not_recovered(rig):
    before, after = rig(), rig(limits=BRISK | {"acceleration": 100})
    before.run(before.plan(moves=BEAD).move_ends[1])
    after.recovery, after.joints = before.recovery, before.joints
    assert "cell file or motiond has changed" in refusal(after, recover="resume").message


@pytest.mark.parametrize("driver", [{"kind": "sim"}, {"kind": "motoros", "host": "192.0.2.1"}], ids=["sim", "motoros"])
def test_after_any_stops_the_job_gets_to_its_end_within_the_limits_with_each_switch_once(rig, driver):
    rig, rng = rig(driver=driver), np.random.default_rng(0)
    moves = [
        {"safe": True},
        {"joints": [10, 10, -20, 0, 30, 0], "blend": 50, "outputs": {"grip": True}},
        {"joints": A, "blend": 30, "safe": True},
        line(1000, 0, 600, blend=20, switch=[{"at": -40, "outputs": {"grip": False}}]),
        {"pose": down(900, 100, 600), "path": "arc", "through": [[980, 60, 600]], "outputs": {"grip": True}},
    ]
    for _ in range(6):
        rig.joints, rig.switched = np.radians(A), []
        plan = whole = rig.plan(moves=moves)
        for way in (*rng.choice(["back", "resume"], 3).tolist(), "resume"):
            rig.run(rng.uniform(0, plan.trajectory.duration))
            plan = rig.plan(recover=way)
            setpoints = plan.trajectory.sample(plan.trajectory.tick_times())[0]
            assert max(limit_shares(setpoints, rig.cell.robot.limits)) <= 1
        rig.run()
        assert np.allclose(rig.joints, whole.trajectory.end, atol=1e-9)
        assert rig.switched == [("on", GRIP), ("off", GRIP), ("on", GRIP)]


def test_a_job_runs_only_from_where_it_must_start(rig):
    pose = [1000, 0, 600, 180, 0, 0]
    rig = rig(
        points={
            "home": {"joints": A},
            "pick": {"pose": pose},
            "flipped": {"pose": pose, "joints": [0, 0, -30, 170, 170, 170]},
        }
    )
    rig.plan(moves=[{"point": "pick"}], start_at={"point": "home"})
    rig.run()
    rig.plan(moves=[{"joints": A}], start_at={"point": "pick", "tolerance": 0.01})
    for name in ("home", "flipped"):
        error = refusal(rig, moves=[{"joints": A}], start_at={"point": name})
        assert error.code is ErrorCode.WRONG_START and f"must start at point {name!r}" in error.message
    rig.joints = np.radians(np.add(A, [0, 0, 0, 0, 0, 3]))
    assert refusal(rig, moves=[{"joints": A}], start_at={"joints": A}).joint == "T"
    assert refusal(rig, moves=[{"joints": A}], start_at={"joints": A, "tolerance": 5e-324}).joint == "T"
    rig.plan(moves=[{"joints": A}], start_at={"joints": A, "tolerance": [1, 1, 1, 1, 1, 4]})
    assert refusal(rig, moves=[{"joints": A}], start_at={"point": "hom"}).code is ErrorCode.UNKNOWN_NAME


def test_a_program_is_checked_in_full_from_its_start(rig, tmp_path):
    program = {"start_at": {"joints": [0] * 6}, "moves": [{"joints": [90, 0, 0, 0, 0, 0]}]}
    (tmp_path / "p.json").write_text(json.dumps(program))
    wall = {"shape": "box", "center": [650, 650, 1000], "size": [100, 100, 2000]}
    rig = rig(programs={"1": "p.json"}, zones={"wall": wall})
    with pytest.raises(MotionError, match="wall"):
        check_program(rig.cell, rig.planner, load_library(rig.cell), 1)


@pytest.mark.parametrize(
    ("job", "problem"),
    [
        ({"recover": "back", "moves": [to(0)]}, "a recovery takes no moves"),
        ({"recover": "resume", "start": "replace"}, "a recovery takes no start"),
        ({"recover": "forward"}, "recover"),
        ({"moves": [to(0)], "start_at": {"tolerance": 1}}, "a point or joints"),
        ({"moves": [to(0)], "start_at": {"point": "a", "joints": A}}, "a point or joints"),
    ],
)
def test_bad_keys_are_refused(job, problem):
    with pytest.raises(MotionError, match=problem):
        parse_job(job)
