"""A tool curve, the joints along it and their timing, on a fixed arm."""

import numpy as np
import pytest

from motiond.models import ErrorCode, MotionError, load_robot
from motiond.models.units import pose_from_user
from motiond.planners import verify
from motiond.planners.cartesian.arm_tracing import ArmTracer
from motiond.planners.cartesian.blending import blend_curves
from motiond.planners.cartesian.chords import verify_curve
from motiond.planners.cartesian.curve import ToolCurve, curves_through
from motiond.planners.cartesian.feed_rate import time_sections
from motiond.planners.cartesian.lines_and_arcs import line_or_arc
from motiond.planners.cartesian.sections import BlendedPath, Section
from motiond.planners.cartesian.tracing import TracingError
from motiond.planners.polynomials.piecewise import columns_of, spline

ARM = load_robot("hp20d")
START = np.radians([0, 10, -20, 0, 45, 0])


def test_a_twist_is_the_derivative_of_the_pose():
    poses = pose_from_user([[10 * k, k * k, 0, 170 + 5 * k, 3 * k, 175 + 2 * k] for k in range(8)])
    (curve,) = curves_through(poses)
    assert curve.poses(curve.knots) == pytest.approx(poses[:, :3], abs=1e-12)
    stations = 0.05 + np.array([-1e-6, 0, 1e-6])
    (before, here, after), twists = curve.poses(stations), curve.twists(stations)
    rate = (after - before) / 2e-6
    spin = rate[:, :3] @ here[:, :3].T
    assert twists[1] == pytest.approx([*rate[:, 3], spin[2, 1], spin[0, 2], spin[1, 0]], abs=1e-6)


def test_corners_repeats_and_uneven_steps_split_a_path():
    places = [(0, 0), (100, 0), (100, 0), (100, 100), (101, 105), (103, 110), (106, 115)]
    curves = curves_through(pose_from_user([[x, y, 0, 0, 0, 0] for x, y in places]))
    assert [len(curve.knots) for curve in curves] == [2, 2, 4]


def traced_line():
    ends = np.array([ARM.fk(START)] * 2)
    ends[1, 1, 3] += 0.8
    (curve,) = curves_through(ends)
    (path,) = ArmTracer(ARM).trace([curve], START, 1e-5)
    return ends, curve, path


def timed(path, **keys):
    whole = Section(1, path.duration, 0.0, path.duration, **keys)
    return time_sections([ARM], BlendedPath(path, [whole]), ARM.limits).motion


def test_a_line_on_a_fixed_arm_keeps_its_path_and_speed():
    ends, _, path = traced_line()
    motion = columns_of(timed(path, speed=0.2), slice(6))
    verify(ARM, motion, start=START, goal=path.end)
    tool = ARM.fk(motion.sample(motion.tick_times())[0])[:, :3, 3]
    assert np.abs(tool - ends[0, :3, 3])[:, ::2].max() < 1e-6
    assert np.diff(tool[70:-70, 1]) * 100 == pytest.approx(0.2, rel=0.005)


def test_stations_too_far_apart_are_noticed():
    _, curve, path = traced_line()
    verify_curve(ARM, curve, timed(path), 1e-4)
    stations = np.linspace(0, curve.length, 3)
    with pytest.raises(MotionError) as refusal:
        verify_curve(ARM, curve, timed(spline(stations, path.sample(stations)[0])), 1e-4)
    assert refusal.value.code == ErrorCode.PATH_TOLERANCE


def test_a_refusal_gives_the_station_and_the_joint_that_reaches_its_limit():
    start, turn = np.radians([170, 10, -20, 0, 45, 0]), np.radians([20, 0, 0, 0, 0, 0])
    (curve,) = curves_through(ARM.fk(np.linspace(start, start + turn, 21)))
    with pytest.raises(TracingError) as refusal:
        ArmTracer(ARM).trace([curve], start, 1e-4)
    error = refusal.value
    assert (error.code, error.joint, error.bound) == (ErrorCode.JOINT_LIMIT, "S", pytest.approx(np.pi))
    assert error.value == pytest.approx(np.pi, abs=2e-3)
    assert error.station == pytest.approx(curve.length / 2, abs=1e-3)


def test_blended_lines_are_traced_and_timed_as_one_path():
    poses = np.array([ARM.fk(START)] * 3)
    poses[1:, 1, 3] += 0.2
    poses[2, 2, 3] -= 0.2
    lines = [line_or_arc(poses[k : k + 2], None, 1e-4).curve.spline for k in (0, 1)]
    parts = [BlendedPath(line, [Section(k + 1, 0.2, 0.0, 0.2, 0.05, speed=0.1)]) for k, line in enumerate(lines)]
    curve, sections = blend_curves(parts, ARM)
    (path,) = ArmTracer(ARM).trace([ToolCurve(curve)], START, 1e-4)
    motion, (first, second), slowdowns = time_sections([ARM] * 2, BlendedPath(path, sections), ARM.limits)

    assert 0 == first.begin == first.joins < first.leaves < first.end == second.begin < second.joins < second.end
    tool = ARM.fk(motion.sample([first.leaves, second.joins])[0][:, :6])[:, :3, 3]
    assert np.linalg.norm(tool - poses[1, :3, 3], axis=1) == pytest.approx(0.0495, abs=1e-5)  # just inside the radius
    assert not slowdowns


def test_only_the_moves_that_cannot_keep_their_own_speeds_slow_down():
    poses, speeds = np.array([ARM.fk(START)] * 6), [0.1, np.inf, 50.0, np.inf, 60.0]
    poses[:, 1, 3] += 0.1 * np.arange(6)
    lines = [line_or_arc(poses[k : k + 2], None, 1e-4).curve.spline for k in range(5)]
    parts = [BlendedPath(line, [Section(k + 1, 0.1, 0.0, 0.1, 0.03, speed=speeds[k])]) for k, line in enumerate(lines)]
    curve, sections = blend_curves(parts, ARM)
    (path,) = ArmTracer(ARM).trace([ToolCurve(curve)], START, 1e-4)
    slowdowns = time_sections([ARM] * 5, BlendedPath(path, sections), ARM.limits).slowdowns
    assert [(each.number, each.speed) for each in slowdowns] == [(3, 50.0), (5, 60.0)]
    assert [(each.pose[1, 3] - poses[0, 1, 3] + 1e-6) // 0.1 for each in slowdowns] == [2, 4]
