"""The wall-spraying example: its programs as they are planned, and the wall on the emulator's true joints."""

import shutil

import numpy as np
import pytest

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.jobs.job import parse_job
from motiond.daemon.jobs.planning import JobPlanner
from motiond.models.trajectory import TICK, JointState
from tests.shared import ROOT
from tests.tracked import Vehicle

CELL = load_cell(ROOT / "deploy/wall_spraying/cell.toml")


def planned(program, cell=CELL):
    """The plan, and the times between which the gun is on."""
    plan = JobPlanner(cell).plan(parse_job({"program": program}), JointState.at_rest(CELL.robot.home))
    edges = [event.time for event in plan.trajectory.events if event.kind in ("on", "off")]
    return plan, np.reshape(edges, (-1, 2))


def places(joints):
    return 1000 * CELL.tip("gun").fk(joints)[:, :3, 3]


def test_four_rows_get_an_even_coat_past_the_pillar(tmp_path):
    plan, spans = planned(1)
    for (begin, end), height in zip(spans, (860, 780, 700, 620), strict=True):
        row = places(plan.trajectory.sample(np.arange(begin, end, TICK))[0])
        assert np.abs(np.diff(row[:, 0])) / TICK == pytest.approx(100, rel=0.02)
        assert np.abs(row[:, 1:] - [1500, height]).max() < 0.1
        assert sorted(row[[0, -1], 0]) == pytest.approx([0, 2000], abs=1.1)

    begin, end = spans[0]
    with Vehicle(tmp_path, CELL.robot) as vehicle:
        vehicle.truth.clear()
        assert vehicle.feed(vehicle.start(plan.trajectory), end) is None
    assert np.hypot(*(places(np.array(vehicle.truth[round(begin / TICK) :]))[:, 1:] - [1500, 860]).T).max() < 1


@pytest.mark.parametrize("free_spin", ["true", "false"])  # without it, a long pass fails where a shorter one does not
def test_the_pillar_is_sprayed_all_round_with_lifts_between(tmp_path, free_spin):
    job = shutil.copytree(ROOT / "deploy/wall_spraying", tmp_path / "cell") / "spray_pillar.toml"
    job.write_text(job.read_text().replace("free_spin = true", f"free_spin = {free_spin}"))
    plan, spans = planned(2, load_cell(job.with_name("cell.toml")))
    assert len(spans) == 1 + len(plan.notes) > 1 and all("lifts off" in note for note in plan.notes)
    sprayed = places(plan.trajectory.sample(np.concatenate([np.arange(*span, TICK) for span in spans]))[0])
    assert np.hypot(*(sprayed[:, :2] - [1200, 280]).T) == pytest.approx(150, abs=0.1)
    assert np.ptp(sprayed[:, 2]) == pytest.approx(144, abs=0.1)
    assert np.linalg.norm(np.diff(sprayed, axis=0), axis=1).max() < 25 * TICK * 1.02
