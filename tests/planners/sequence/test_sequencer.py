"""Typed moves to a timeline, with nothing of the daemon."""

import numpy as np
import pytest

from motiond.models import load_robot
from motiond.models.trajectory import JointState
from motiond.planners import CollisionChecker, verify
from motiond.planners.sequence.context import JointTiming
from motiond.planners.sequence.moves import Dwell, JointMove, JointTarget, Line, Output, PoseTarget, Tool
from motiond.planners.sequence.notes import worded
from motiond.planners.sequence.sequencer import LoweredJob, Sequencer
from motiond.planners.sequence.slowing.interface import Tolerance
from motiond.planners.sequence.targets import IkSolvers

ROBOT = load_robot("hp20d")
FLANGE = Tool(None, np.eye(4), ROBOT)
START = np.radians([0, 10, -20, 0, 30, 0])
TURNED = np.radians([20, 10, -20, 0, 30, 0])


def sequenced(*moves, duration=None):
    job = LoweredJob(moves, JointTiming("imgjo", "time", 0, duration), Tolerance(None, 1e-4), CollisionChecker(ROBOT))
    result = Sequencer(IkSolvers(ROBOT, "analytic", None), None, None).plan(job, JointState.at_rest(START))
    verify(ROBOT, result.timeline.trajectory, start=START)
    return result


def below(joints, depth):
    pose = ROBOT.fk(joints)
    pose[2, 3] -= depth
    return PoseTarget(pose)


def test_moves_that_blend_share_one_stop():
    result = sequenced(
        JointMove(JointTarget(TURNED), number=1, tool=FLANGE, blend_radius=0.02),
        Line(target=below(TURNED, 0.1), number=2, tool=FLANGE, blend_radius=0.02),
        Dwell(number=3, tool=FLANGE, dwell=0.5, outputs=(Output(4, True),)),
    )
    trajectory = result.timeline.trajectory
    events = [(event.kind, event.value) for event in trajectory.events]
    assert events == [("move", 1), ("move", 2), ("stop", 2), ("on", 4), ("move", 3), ("stop", 3)]
    assert np.abs(trajectory.state_at(trajectory.events[0].time).velocity).max() > 0.01
    assert trajectory.duration == pytest.approx(trajectory.events[-1].time + 0.5)
    assert worded(result.notes) == ["move 2 stops instead of blending: the next move has no target"]


def test_a_duration_slows_each_move_by_the_same_factor_and_no_dwell():
    moves = (
        JointMove(JointTarget(TURNED), number=1, tool=FLANGE, dwell=1.0),
        Line(target=below(TURNED, 0.1), number=2, tool=FLANGE),
    )
    fastest, slower = (
        np.array([times.end - times.begin for times in sequenced(*moves, duration=duration).timeline.times])
        for duration in (None, 7.0)
    )
    assert slower == pytest.approx(fastest * 6.0 / fastest.sum())
