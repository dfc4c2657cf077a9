"""Random CAM lists, with corners, curves, repeats, reversals and turns on the spot."""

import numpy as np
import pytest

from motiond.models.units import pose_from_user
from motiond.planners.cartesian.strokes import Change, ProcessPath, strokes_of

TOLERANCE, LEAD = 5e-5, 0.03


def random_rows(rng):
    """(m, 6) in mm and degrees."""
    rows, heading = [np.array([1000.0, 0, 600, 180, 0, 0])], 0.0
    for _ in range(rng.integers(1, 9)):
        heading += rng.choice([0, 0, 0.1, 0.5, np.pi / 2, np.pi])
        count, bend = rng.choice([1, 1, 2, 5, 40]), rng.choice([0, 0, -1.5, 1.0])
        step, turn = rng.choice([0, 0.01, 0.3, 20, 60, 60]) / count, rng.choice([0, 0, 0, 20]) / count
        for _ in range(count):
            heading += bend / count
            rows.append(rows[-1] + [step * np.cos(heading), step * np.sin(heading), 0, 0, 0, turn])
    return np.round(rows, 3)


def check(seed):
    rng = np.random.default_rng(seed)
    poses = pose_from_user(random_rows(rng))
    states = np.append(np.cumsum(rng.random(len(poses) - 1) < 3 / len(poses)) % 2 == seed % 2, False)
    changes = [Change(row, 0, bool(states[row])) for row in np.flatnonzero(np.diff(states.astype(int), prepend=-1))]
    leads = LEAD * rng.integers(2, size=2)
    path = ProcessPath(poses, np.full(len(poses), 0.1), changes, *leads, TOLERANCE, straight=rng.random() < 0.3)
    strokes, is_on, coated = strokes_of(path), False, 0.0
    assert not strokes or np.concatenate([stroke.rows for stroke in strokes]).tolist() == list(range(len(poses)))
    for before, stroke in zip([None, *strokes], strokes, strict=False):
        curve = stroke.curve
        assert before is None or curve.spline.start == pytest.approx(before.curve.spline.end, abs=3e-6)
        if not stroke.is_moved and len(stroke.rows):
            misses = curve.poses(stroke.stations)[:, :, 3] - poses[stroke.rows, :3, 3]
            assert np.linalg.norm(misses, axis=1).max() <= 2 * TOLERANCE
        edges = [0.0, *(change.at for change in stroke.changes), curve.length]
        assert np.diff(edges).min() > -1e-9
        for begin, end, change in zip(edges, edges[1:], [None, *stroke.changes], strict=False):
            is_on = change.on if change else is_on
            if is_on and end > begin + 1e-9:
                assert not stroke.is_moved and stroke.span[0] - 1e-9 <= begin and end <= stroke.span[1] + 1e-9
                coated += np.linalg.norm(
                    np.diff(curve.poses(np.linspace(begin, end, 200))[:, :, 3], axis=0), axis=1
                ).sum()
    wanted = np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1) @ states[:-1]
    assert not is_on and coated == pytest.approx(wanted, rel=0.03, abs=0.002)


def test_strokes_join_pass_their_rows_and_coat_only_what_was_ordered():
    for seed in range(60):
        check(seed)
