import numpy as np
import pytest

from motiond.daemon.cli.commands.replay.output import run_replay
from motiond.daemon.replay.analysis.summary import summaries
from motiond.daemon.replay.reading.logs import Logs
from motiond.daemon.replay.replayer import replay
from motiond.daemon.runlog.reader import LogReader
from motiond.daemon.runlog.records import TickRecord
from motiond.models.arrays import arc_lengths
from motiond.models.geometry.polyline import nearest
from tests.daemon.logs import Recorder, rewrite

pytestmark = pytest.mark.usefixtures("compiled")
SWING = [120, 0, 0, 0, 0, 0]
AT_50 = {"velocity": 50}


def analysed(path):
    (job,) = summaries(Logs(path))
    return job.tracking


@pytest.mark.parametrize("lag", [0.015, 0.03, 0.1])
def test_a_known_lag_and_disturbance_are_recovered_within_5_percent(tmp_path, lag):
    driver = {"kind": "sim", "lag": lag, "disturbance": [0, 0.2, 0, 0, 0, 0]}
    with Recorder(tmp_path / "a.mcap", driver=driver) as cell:
        cell.run(SWING)
    tracking, robot = analysed(tmp_path / "a.mcap"), cell.cell.robot
    assert tracking.lag == pytest.approx(lag, rel=0.05)
    for part in (tracking.without_lag, tracking.path):
        assert part.peak[1] == pytest.approx(0.2, rel=0.05)
        assert part.rms[1] == pytest.approx(0.2 / np.sqrt(2), rel=0.05)
    tips = robot.fk([np.zeros(6), np.radians([0, 0.2, 0, 0, 0, 0])])[:, :3, 3]
    assert tracking.path.tool_peak == pytest.approx(1000 * np.linalg.norm(tips[1] - tips[0]), rel=0.05)
    assert tracking.path.peak[0] < 1e-3 < 1 < tracking.total.peak[0]


def test_a_disturbance_of_the_moving_joint_is_told_from_its_lag(tmp_path):
    with Recorder(tmp_path / "a.mcap", driver={"kind": "sim", "disturbance": [1, 0, 0, 0, 0, 0]}) as cell:
        cell.run(SWING)
    tracking = analysed(tmp_path / "a.mcap")
    assert tracking.lag == pytest.approx(0.03, rel=0.05)
    assert tracking.without_lag.peak[0] == pytest.approx(1, rel=0.05)
    assert tracking.without_lag.rms[0] == pytest.approx(1 / np.sqrt(2), rel=0.05)


def test_a_jam_does_not_pass_for_lag(tmp_path):
    with Recorder(tmp_path / "a.mcap") as cell:
        cell.run(SWING, each_tick=lambda tick: cell.plant.jammed.fill(tick > 170))
    tracking = analysed(tmp_path / "a.mcap")
    assert tracking.lag == pytest.approx(0.03, rel=0.05)
    assert tracking.without_lag.peak[0] > 2 and tracking.duration_error is None


@pytest.mark.parametrize(("jammed_from", "keys"), [(45, {"prefer": "time"}), (100, {"duration": 15})])
def test_a_jam_early_in_a_fast_or_a_slow_move_does_not_pass_for_lag(tmp_path, jammed_from, keys):
    with Recorder(tmp_path / "a.mcap") as cell:
        cell.run(SWING, each_tick=lambda tick: cell.plant.jammed.fill(tick > jammed_from), **keys)
    tracking = analysed(tmp_path / "a.mcap")
    assert tracking.lag == pytest.approx(0.03, rel=0.05)
    assert tracking.without_lag.peak[0] == pytest.approx(tracking.total.peak[0], rel=0.01)


def test_30_ms_at_50_degrees_a_second_is_one_and_a_half_degrees_or_none_with_the_lag_stated(tmp_path):
    with Recorder(tmp_path / "a.mcap", limits=AT_50) as cell:
        cell.run(SWING, prefer="time")
    logged = [tick.error[0] for tick in LogReader(tmp_path / "a.mcap") if isinstance(tick, TickRecord)]
    tracking = analysed(tmp_path / "a.mcap")
    assert np.degrees(max(logged)) == pytest.approx(1.5, rel=0.01)
    assert tracking.total.peak[0] == pytest.approx(np.degrees(max(logged)))
    assert tracking.lag == pytest.approx(0.03, rel=0.01)
    assert tracking.without_lag.peak[0] < 0.05 and tracking.path.tool_peak < 0.02
    assert (tracking.gaps, tracking.resampled) == (0, False)


def test_missing_feedback_is_a_gap_and_not_a_copy_of_the_command(tmp_path):
    with Recorder(tmp_path / "a.mcap", limits=AT_50, driver={"kind": "sim", "following_error": 90}) as cell:
        cell.run(SWING, each_tick=lambda tick: cell.plant.silent.fill(100 <= tick < 115))
    tracking = analysed(tmp_path / "a.mcap")
    assert tracking.gaps == 1 and tracking.longest_gap == pytest.approx(0.16)
    assert tracking.samples == replay(tmp_path / "a.mcap").jobs[0].last_tick + 1 - 15
    run_replay(Logs(tmp_path / "a.mcap"), False, tmp_path / "a.csv", None)
    rows = (tmp_path / "a.csv").read_text().splitlines()[1:]
    assert [number for number, row in enumerate(rows) if row.endswith(",,,,,,")] == list(range(100, 115))


def test_a_robot_that_runs_slow_has_a_duration_error_and_no_path_error(tmp_path):
    def slowed(records):
        ticks = [record for record in records if isinstance(record, TickRecord)]
        began = ticks[0].time
        for tick in ticks:
            tick.act_time = began + 1.1 * (tick.act_time - began)
        return records

    with Recorder(tmp_path / "a.mcap", driver={"kind": "sim", "lag": 0.01}) as cell:
        cell.run(SWING)
    swing = np.array([tick.cmd[0] for tick in LogReader(tmp_path / "a.mcap") if getattr(tick, "cmd", None)])
    timed = 0.01 * np.count_nonzero((swing > 0.02 * swing[-1]) & (swing < 0.98 * swing[-1]))
    tracking = analysed(rewrite(tmp_path / "a.mcap", tmp_path / "b.mcap", slowed))
    assert tracking.duration_error == pytest.approx(0.1 * timed, rel=0.02)
    assert tracking.path.peak[0] < 1e-3 < 1 < tracking.without_lag.peak[0]


def test_distance_to_a_circle_is_found_from_a_poor_guess():
    angles, random = np.linspace(0, 5, 2000), np.random.default_rng(0)
    path = np.column_stack([np.cos(angles), np.sin(angles)])
    at, radii = random.uniform(0.5, 4.5, 200), random.uniform(0.95, 1.05, 200)
    points = radii[:, None] * np.column_stack([np.cos(at), np.sin(at)])
    offsets, _ = nearest(path, arc_lengths(path), points, at + random.uniform(-0.4, 0.4, 200))
    np.testing.assert_allclose(np.linalg.norm(offsets, axis=1), np.abs(radii - 1), atol=1e-5)
