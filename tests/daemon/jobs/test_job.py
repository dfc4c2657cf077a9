"""Reading a job as it was written."""

import pytest

from motiond.daemon.jobs.job import decode_job, read_job
from motiond.models import MotionError


def test_two_moves_run_together_in_json_are_refused():
    with pytest.raises(MotionError, match="'pose' more than once"):
        decode_job(b'{"moves": [{"pose": [900, 0, 900, 180, 0, 0], "pose": [900, 0, 100, 180, 0, 0]}]}')


def test_a_character_that_only_looks_right_is_named(tmp_path):
    (tmp_path / "job.toml").write_text("[[moves]]\r\ndwell =\N{NO-BREAK SPACE}1", encoding="utf-8")
    with pytest.raises(MotionError, match=r"line 2, column 8\); retype the no-break space"):
        read_job(tmp_path / "job.toml")


@pytest.mark.parametrize(
    ("job", "advice"),
    [
        (b'{"speed": 50, "moves": [{"point": "a"}]}', "job: speed is a key of a move"),
        (b'{"moves": [{"point": "a"}, {"point": "b", "prefer": "time"}]}', "move 2: prefer is a key of the job"),
        (b'{"moves": [{"wait": "ready"}]}', 'move 1: wait takes inputs and levels, as in {"ready": true}'),
        (b'{"moves": [{"wait": 2}]}', "for seconds, give a dwell"),
        (b'{"start_at": "home", "moves": [{"point": "a"}]}', 'as in {"point": "home"}'),
    ],
)
def test_a_usual_mistake_is_told_what_would_work(job, advice):
    with pytest.raises(MotionError) as refusal:
        decode_job(job)
    assert advice in refusal.value.message
