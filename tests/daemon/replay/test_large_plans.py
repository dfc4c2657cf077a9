"""Plans that are too large to log, and stand in the log as a digest."""

import json

import numpy as np
import pytest

from motiond.daemon.replay.reading.logs import Logs
from motiond.daemon.replay.replayer import replay
from motiond.daemon.runlog import plans
from motiond.daemon.runlog.records import PlanDigest
from tests.daemon.harness import BRISK
from tests.daemon.logs import Recorder, rewrite, ticks

pytestmark = pytest.mark.usefixtures("compiled")


def record(path):
    """Job "b" takes over in motion from "a", and is held."""
    *vias, target = (np.linspace(0, 1, 400)[1:, None] ** [1, 2, 1, 2, 1, 2] * 5).tolist()
    with Recorder(path, limits=BRISK) as cell:
        cell.run({"joints": target, "via": vias}, id="a", until=10)
        cell.run([8, 0, 0, 0, 0, 0], id="b", rates={10: 0.0, 30: 1.0})
    return path


@pytest.fixture(scope="module")
def log(tmp_path_factory, compiled):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plans, "MAX_LOGGED", plans.MAX_INLINE)
        patch.setattr(plans, "DIGEST_KNOTS", 20)
        return record(tmp_path_factory.mktemp("log") / "a.mcap")


def with_digest(log, folder, change):
    def edit(records):
        change(next(record for record in records if isinstance(record, PlanDigest)), records)
        return records

    return rewrite(log, folder / "edited.mcap", edit)


def test_a_digest_gives_the_answers_of_the_whole_plan_in_far_less_room(log, tmp_path, motiond):
    whole = record(tmp_path / "whole.mcap")
    assert log.stat().st_size < whole.stat().st_size - 30_000
    for arguments in (["replay", "--json"], ["runs", "--json"], ["replay", "--prefer", "smooth", "--json"]):
        by_digest, in_full = (motiond(*arguments, path)[1].replace(str(path), "") for path in (log, whole))
        assert by_digest == in_full
    result = replay(log)
    assert result.identical and result.sound and result.plan_count == 2 and not result.not_judged


def test_an_edited_setpoint_is_found(log, tmp_path):
    def shift(_, records):
        ticks(records)[5].cmd[2] += 1e-3

    result = replay(with_digest(log, tmp_path, shift))
    assert "tick 5: joint U is 0.0573 deg off the logged plan" in result.first_flaw and not result.identical


def test_a_plan_that_differs_only_in_its_last_bits_is_the_same_but_judges_no_setpoint(log, tmp_path):
    result = replay(with_digest(log, tmp_path, lambda digest, _: setattr(digest, "sha256", "other")))
    assert result.same_plan and result.sound and result.identical
    assert [text.partition(",")[0] for text in result.not_judged] == [
        "whether the setpoints of job a lie on its plan",
        "the splice onto the plan of job a",
    ]


def test_another_planner_is_told_by_how_much_and_the_report_still_draws_the_motion(log, tmp_path, motiond):
    def slower(digest, _):
        digest.sha256, digest.duration = "other", 9.0
        digest.joints = (np.frombuffer(digest.joints) + np.tile([0, 0, np.radians(2), 0, 0, 0], 20)).tobytes()

    edited = with_digest(log, tmp_path, slower)
    job = json.loads(motiond("replay", edited, "--json", "--report", tmp_path / "a.html")[1])["jobs"][0]
    assert "in place of 9.000 s, and joint U differs by up to 2 deg" in job["plan_change"]
    assert (job["sound"], job["duration"]) == (True, 9.0) and job["tracking"]["samples"] > 5
    assert "The plan was too large to log, and" in (tmp_path / "a.html").read_text()
    assert "a has no plan in the log" in motiond("replay", edited, "--prefer", "smooth")[1]


def test_a_job_that_took_over_is_sound_without_planning_the_one_before(log):
    result = replay(Logs(log, ids=["b"]))
    assert result.sound and result.identical and len(result.not_judged) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda digest, records: records.remove(digest),
        lambda digest, _: setattr(digest, "joints", digest.joints[:-8]),
        lambda digest, _: setattr(digest, "knot_times", b""),
    ],
)
def test_a_lost_or_damaged_digest_is_a_flaw(log, tmp_path, damage):
    result = replay(with_digest(log, tmp_path, damage))
    assert result.first_flaw == "job a: part of its plan is missing from the log, or damaged" and not result.identical
