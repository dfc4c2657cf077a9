"""Thinned jobs, judged by what the emulator makes of their text."""

import pickle

import numpy as np
import pytest
from msgspec.structs import replace

from motiond.drivers.registry import backend, driver_settings
from motiond.drivers.yaskawa.nx100.emulator import Options, emulate
from motiond.drivers.yaskawa.nx100.jbi import job_text, motion_lines
from motiond.drivers.yaskawa.nx100.projection import PathProjector
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.trajectory import Event, Trajectory
from motiond.planners import plan_move
from motiond.planners.verifier import verify_polyline
from tests.drivers.yaskawa.bench import ROBOT, loop, move, path_error, play


def steps(prepared, rate=1.0):
    return [step for step in prepared.driver_data.steps_from(0.0, rate) if step.operand]


@pytest.fixture
def emulator():
    with emulate(ROBOT, None, 0, Options(route="ring")) as running:
        yield running


@pytest.fixture
def prepare(emulator):
    def thin(trajectory, **changes):
        settings = replace(driver_settings(emulator.driver_table, "test"), **{"route": "job"} | changes)
        prepared = backend(settings, ROBOT).prepare(trajectory)
        verify_polyline(ROBOT, prepared.polyline, prepared.polyline_deviation)
        return pickle.loads(pickle.dumps(prepared))

    return thin


@pytest.mark.parametrize("seed", range(6))
def test_random_moves_keep_their_path_and_duration(emulator, prepare, seed):
    waypoints = np.random.default_rng(seed).uniform(ROBOT.lower, ROBOT.upper, (2 + seed % 3, 6)) * 0.5
    prepared = prepare(plan := plan_move(ROBOT, waypoints))
    emulator.jog(plan.start)
    seconds, joints = play(emulator, steps(prepared))
    assert path_error(plan, joints) < 2
    assert seconds == pytest.approx(prepared.trajectory.duration, rel=0.05)
    assert len(prepared.polyline) <= 12 * prepared.trajectory.duration + 2


@pytest.mark.parametrize("rate", [1.0, 0.1])
def test_a_tight_curve_is_slowed_until_it_keeps_the_tolerance_at_any_override(emulator, prepare, rate):
    curve = loop(45, 1.5)
    prepared = prepare(Trajectory(curve.knot_times, curve.coefficients, curve.end, [Event(1.5, "move", 1)]))
    assert 1.5 < prepared.trajectory.duration == prepared.trajectory.events[0].time < 6
    seconds, joints = play(emulator, steps(prepared, rate))
    assert path_error(curve, joints) < 2
    assert seconds == pytest.approx(prepared.trajectory.duration / rate, rel=0.05)


def test_a_tight_curve_is_refused_if_it_may_not_be_slowed(prepare):
    with pytest.raises(MotionError, match=r"would stray .* mm") as refusal:
        prepare(loop(45, 1.5), max_slowdown=1)
    assert refusal.value.code == ErrorCode.PATH_TOLERANCE


def test_the_point_where_a_path_turns_back_is_reached(emulator, prepare):
    coefficients = loop(20, 3).coefficients
    coefficients[0, 1] = 0
    _, joints = play(emulator, steps(prepare(Trajectory([0, 3], coefficients, ROBOT.home))))
    assert np.degrees(joints[:, 0].max()) == pytest.approx(20, abs=0.01)


def test_rounding_of_slow_speeds_does_not_add_up(emulator, prepare):
    seconds, _ = play(emulator, steps(prepare(move([1], duration=12))))
    assert seconds == pytest.approx(12, rel=0.02)


def test_a_target_on_a_joint_limit_is_rounded_inward(emulator, prepare):
    play(emulator, steps(prepare(move([0, 155]))))
    assert 154.999 < np.degrees(emulator.joints[1]) <= 155
    assert not emulator.alarm


@pytest.mark.parametrize("radians", [0, 1e-12, 1e-6, 1e-3])
def test_a_tiny_move_ends_on_the_nearest_pulse(emulator, prepare, radians):
    play(emulator, steps(prepare(move([np.degrees(radians)]))))
    assert emulator.actual[0] == round(np.degrees(radians) * 1341.38)


def test_signs_and_order_reach_the_pulses(prepare):
    prepared = prepare(move([2, 1]), axes=list("LSURBT"), pulses_per_degree=[1000, -500, 100, 100, 100, 100])
    assert steps(prepared)[-1].pulses == [1000, -1000, 0, 0, 0, 0]
    assert np.degrees(prepared.polyline[-1]) == pytest.approx([2, 1, 0, 0, 0, 0])


def test_a_job_that_is_too_long_is_refused(prepare):
    with pytest.raises(MotionError, match="split it at 1800 s"):
        prepare(move([10], duration=2000))


def test_reading_back_forgives_only_what_does_not_move_the_arm(prepare):
    text = job_text("A1", steps(prepare(move([2]))), 0, "note")
    assert motion_lines(text.replace(b"C0000", b"C000").replace(b"///DATE 2", b"///DATE 1")) == motion_lines(text)
    assert motion_lines(text.replace(b"///TOOL 0", b"///TOOL 1")) != motion_lines(text)
    assert motion_lines(text.replace(b"=2683,", b"=2684,")) != motion_lines(text)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"pulses_per_degree": None}, "has no default; copy them"),
        ({"pulses_per_degree": [1000, 0, 1000, 1000, 1000, 1000]}, "pulses_per_degree"),
        ({"pulses_per_degree": [float("nan")] * 6}, "pulses_per_degree"),
        ({"top_speeds": None}, "top_speeds has no default"),
        ({"top_speeds": [170, 170, 170, 340, 340, 520]}, "axis S may be planned at 197 deg/s"),
        ({"ftp_user": "ftp\r\nDELE A.JBI"}, "ftp_user"),
    ],
)
def test_settings_are_refused_by_key(emulator, changes, words):
    with pytest.raises(MotionError, match=words):
        driver_settings(emulator.driver_table | changes, "cell").validate(ROBOT)


@pytest.mark.parametrize(("end", "beyond"), [(0, -1e-17), (-1, 1e-15)])
def test_an_arm_at_an_end_of_its_path_is_found_there_despite_rounding(emulator, prepare, end, beyond):
    prepared = prepare(loop(10, 3))
    path, axes = prepared.driver_data, driver_settings(emulator.driver_table, "test").axis_map(ROBOT)
    time = path.times[end] + beyond
    found = PathProjector(prepared, axes).project(path.pulses[end].tolist(), time, time)
    assert found.path_time == pytest.approx(time) and found.off_path < 1e-9
