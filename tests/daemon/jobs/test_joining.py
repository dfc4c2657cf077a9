"""Jobs that are planned to blend on from the one before, and lines that take over in motion."""

import numpy as np
import pytest

from motiond.daemon.jobs.job import parse_job
from motiond.daemon.jobs.joining import Handover
from motiond.models.errors import MotionError
from motiond.models.trajectory import TICK, JointState
from tests.daemon.cell_work import A, Bench, down, line, tool_poses
from tests.daemon.harness import limit_shares

LIMITS = {"acceleration": 300, "jerk": 3000}
MOTOROS = {"kind": "motoros", "host": "127.0.0.1"}
CORNERS = [(1000, -200, 800), (1200, 0, 800), (1000, 200, 700)]
CHAINS = {
    "lines": [line(*corner, speed=400, blend=30) for corner in CORNERS],
    "joint moves": [{"pose": down(*corner), "blend": 30} for corner in CORNERS],
    "free moves": [{"pose": down(*corner), "path": "free", "blend": 30} for corner in CORNERS],
    "short lines": [line(1000 + 10 * step, step**2 / 4, 800, speed=150, blend=4) for step in range(1, 13)],
}


@pytest.fixture(scope="module", params=["sim", "motoros"])
def bench(request, tmp_path_factory):
    tables = {"limits": LIMITS, "outputs": {"a": {"bit": 0}, "b": {"bit": 1}}}
    tables |= {"driver": MOTOROS} if request.param == "motoros" else {}
    bench = Bench(tmp_path_factory.mktemp("cell"), **tables)
    first = bench.planner.plan(parse_job({"moves": [{"pose": down(1000, 0, 800)}]}), JointState.at_rest(np.radians(A)))
    bench.start = JointState.at_rest(first.trajectory.end)
    return bench


def planned(bench, *moves):
    return bench.planner.plan(parse_job({"moves": moves}), bench.start)


def blended_on(bench, plan, move, earliest=0.03):
    """The splice point, and the plan from there."""
    join = plan.ending.join_after(earliest, plan.trajectory)
    handover = Handover(join.lead(bench.cell), plan.history_before(join.at, bench.cell))
    return join.at, bench.planner.plan(parse_job({"moves": [move]}), join.state, handover=handover)


@pytest.mark.parametrize("chain", CHAINS)
def test_a_job_for_each_move_takes_as_long_as_one_job_and_keeps_the_limits(bench, chain):
    first, *others = CHAINS[chain]
    pieces = [(0.0, plan := planned(bench, first))]
    for move in others:
        at, plan = blended_on(bench, plan, move, earliest=max(0.03 - pieces[-1][0], 0.0))
        pieces.append((pieces[-1][0] + at, plan))
    times = np.arange(0.0, pieces[-1][0] + plan.trajectory.duration + TICK, TICK)
    setpoints = np.empty((len(times), 6))
    for begin, each in pieces:
        setpoints[times >= begin] = each.trajectory.sample(times[times >= begin] - begin)[0]
    whole = planned(bench, first, *others).trajectory
    assert times[-1] <= 1.02 * whole.duration + TICK and setpoints[-1] == pytest.approx(whole.end, abs=1e-4)
    assert max(limit_shares(setpoints, bench.cell.robot.limits)) <= 1


def test_the_lead_keeps_its_switches_that_are_still_ahead_at_their_places(bench):
    switches = [{"at": 5, "outputs": {"a": True}}, {"at": 390, "outputs": {"b": True}}]
    plan = planned(bench, line(1400, 0, 800, speed=200, blend=5, switch=switches))
    _, joined = blended_on(bench, plan, line(1400, 100, 800))
    ((time, _, bit),) = [event for event in joined.trajectory.events if event.kind == "on"]
    place = tool_poses([joined.trajectory.state_at(time).position])[0, :3, 3]
    assert bit == 1 and place == pytest.approx([1390, 0, 800], abs=0.1)
    assert joined.lead_ends[0] > time and joined.move_at(joined.trajectory.duration) == 1


def test_a_job_that_comes_within_the_radius_gets_a_smaller_blend(bench):
    plan = planned(bench, line(1200, 0, 800, speed=50, blend=100))
    _, joined = blended_on(bench, plan, line(1200, 300, 800, speed=50), earliest=3.0)
    places = tool_poses(joined.trajectory.sample(joined.trajectory.tick_times())[0])[:, :3, 3]
    assert 1 < np.linalg.norm(places - [1200, 0, 800], axis=1).min() < 50


def test_a_line_takes_over_from_a_line_and_is_on_its_path_after_the_turn(bench):
    plan = planned(bench, line(1400, 0, 800, speed=200))
    state, handover = plan.trajectory.state_at(0.5), Handover(history=plan.history_before(0.5, bench.cell))
    tail = bench.planner.plan(parse_job({"moves": [line(1400, 20, 790, speed=200)]}), state, handover=handover)
    setpoints = np.vstack(
        [plan.trajectory.sample(np.arange(50) * TICK)[0], tail.trajectory.sample(tail.trajectory.tick_times())[0]]
    )
    assert max(limit_shares(setpoints, bench.cell.robot.limits)) <= 1
    offsets = tool_poses(setpoints[50:])[:, :3, 3] - [1400, 20, 790]
    beside = np.linalg.norm(np.cross(offsets, offsets[0] / np.linalg.norm(offsets[0])), axis=1)
    assert 0.01 < beside.max() < 2 and beside[40:].max() < 0.1 and "is on its path after" in tail.notes[0]
    with pytest.raises(MotionError, match="heads too far away"):
        bench.planner.plan(parse_job({"moves": [line(1000, 0, 800)]}), state, handover=handover)


def test_notes_have_the_jobs_own_numbers_and_leave_the_users_names_alone(tmp_path):
    zone = {"shape": "box", "center": [1200, 400, 800], "size": [100, 100, 100], "unless": "open"}
    bench = Bench(tmp_path, zones={"move 1": zone}, inputs={"open": {"bit": 0}}).run({"pose": down(1000, 0, 800)})
    plan = bench.run(line(1200, 0, 800, speed=200, blend=20)).plan
    _, joined = blended_on(bench, plan, line(1200, 400, 800, blend=5))
    assert joined.notes == [
        "move 1 stops instead of blending: it is the last move",
        "move 1 is in zone 'move 1', so it runs only while 'open' is on",
    ]
