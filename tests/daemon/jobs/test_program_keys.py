"""What a stored program states, no request can change."""

import json

import pytest

from motiond.daemon.jobs.job import Job, parse_job
from motiond.models import MotionError
from tests.daemon.cell_work import Bench

MOVES = [{"pose": [900, 0, 900, 180, 0, 0]}]
TABLES = {
    "tools": {"short": {"pose": [0, 0, 10, 0, 0, 0]}, "long": {"pose": [0, 0, 200, 0, 0, 0]}},
    "programs": {"1": "states.json", "2": "silent.json"},
}
# The program's value, which is the default where there is one, and the request's.
KEYS = {
    "tool": ("short", "long"),
    "frame": ([0] * 6, [50, 0, 0, 0, 0, 0]),
    "prefer": ("balanced", "time"),
    "duration": (9, 5),
    "path_tolerance": (0.1, 50),
    "method": ("imgjo", "ga-cubic"),
    "seed": (0, 1),
}


@pytest.mark.parametrize("key", KEYS)
def test_a_requests_key_applies_only_where_the_program_states_none(tmp_path, key):
    stated, requested = KEYS[key]
    (tmp_path / "states.json").write_text(json.dumps({"moves": MOVES, key: stated}))
    (tmp_path / "silent.json").write_text(json.dumps({"moves": MOVES}))
    library = Bench(tmp_path, **TABLES).planner.library

    def resolved(**keys):
        job = library.resolve(parse_job(keys))
        return job.moves, getattr(job, key)

    assert resolved(program=1, **{key: requested}) == resolved(moves=MOVES, **{key: stated})
    assert resolved(program=2, **{key: requested}) == resolved(moves=MOVES, **{key: requested})


def test_a_request_cannot_turn_a_programs_targets_past_its_max_offset(tmp_path):
    program = {"moves": [MOVES[0] | {"with_offset": True}], "max_offset": [10, 10, 0, 0, 0, 0]}
    (tmp_path / "silent.json").write_text(json.dumps(program))
    library = Bench(tmp_path, **TABLES).planner.library
    with pytest.raises(MotionError, match="cannot turn the targets of program 2"):
        library.resolve(parse_job({"program": 2, "turns": [90]}))


def test_no_key_has_a_default_that_would_hide_a_programs_value():
    assert {key for key in Job.__struct_fields__ if getattr(Job(), key) is not None} == {"moves", "dry_run"}
