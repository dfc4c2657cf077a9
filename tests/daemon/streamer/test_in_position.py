"""What happens while the setpoints wait at a stop, for a controller with a lead whose arm is later than it says."""

import numpy as np
import pytest

from motiond.daemon.status.outcomes import Outcome
from motiond.drivers import sim
from motiond.models.trajectory import TICK
from tests.daemon.harness import limit_shares
from tests.drivers.true_motion import Bench

TABLES = {"limits": {"acceleration": 600, "jerk": 5000}, "outputs": {"glue": {"bit": 0}}}
MOTOROS = {"kind": "motoros", "host": "127.0.0.1", "filter_time": 0.2}  # a lead of 0.2 s, and a lag of 0.4 s


def turn(degrees, **keys):
    return {"joints": [degrees, 0, 0, 0, 0, 0], **keys}


def bench(directory, lag, **driver):
    return Bench(directory, driver=MOTOROS | driver, stand_in=sim.Settings(kind="sim", lag=lag), **TABLES)


@pytest.mark.parametrize("dwell", [0.1, 0.5])
def test_an_output_is_on_for_the_length_of_a_dwell_however_late_the_arm_arrives(tmp_path, dwell):
    with bench(tmp_path, lag=0.6) as cell:
        result = cell.run(turn(5, outputs={"glue": True}, dwell=dwell), {"outputs": {"glue": False}}, turn(0))
    events = [event.time for event in result.plan.trajectory.events if event.kind in ("on", "off")]
    on, off = np.searchsorted(result.ticks[:, 1], events)
    assert result.ended.outcome is Outcome.DONE
    assert dwell - TICK / 2 < (off - on) * TICK < dwell + 1.5 * TICK


def test_an_override_that_is_set_during_a_hold_at_a_stop_applies_from_the_first_step(tmp_path):
    moves = turn(5), turn(15)
    with bench(tmp_path, lag=0.4) as cell:
        plan = cell.plan(*moves)
        stop = next(event.time for event in plan.trajectory.events if event.kind == "stop")
        held = round(stop / TICK) + 10
        result = cell.run(*moves, rates={held: 0.0, held + 60: 0.01, held + 110: 1.0})
    times = result.ticks[:, 0] * plan.trajectory.duration
    assert times[held + 59] == pytest.approx(stop)
    assert np.diff(times[held + 59 : held + 110]) == pytest.approx(0.01 * TICK)
    assert result.ended.outcome is Outcome.DONE
    assert max(limit_shares(plan.trajectory.sample(times)[0], cell.cell.robot.limits)) <= 1


def test_a_settle_timeout_shorter_than_the_lag_faults_no_arm_that_is_on_time(tmp_path):
    with bench(tmp_path, lag=0.4, settle_timeout=0.1) as cell:
        assert cell.run(turn(1), turn(0)).ended.outcome is Outcome.DONE
        cell.robot.jammed[0] = 1
        assert cell.run(turn(1), turn(0)).ended.error.code.name == "NOT_SETTLED"


def test_a_robot_that_is_no_longer_measured_is_not_taken_to_pass_an_output(tmp_path):
    moves = turn(10, blend=20, outputs={"glue": True}), {"joints": [10, 10, 0, 0, 0, 0]}
    with Bench(tmp_path, driver={"kind": "sim", "feedback_timeout": 2}, **TABLES) as cell:
        switches = next(event.time for event in cell.plan(*moves).trajectory.events if event.kind == "on")
        silent_from = round((switches - 0.15) / TICK)
        result = cell.run(*moves, each_tick=lambda tick: cell.robot.silent.fill(tick >= silent_from))
    assert silent_from > 0 and result.ended.outcome is Outcome.FAULTED
    assert result.ticks[:, 1].max() < switches
