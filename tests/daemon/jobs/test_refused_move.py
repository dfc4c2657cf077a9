"""A refusal knows the number of the move that it begins with."""

import pickle

import pytest

from motiond.models.errors import MotionError
from tests.daemon.cell_work import Bench, down, line

FIRST = {"pose": down(1000, 0, 800)}
POST = {"shape": "box", "center": [1000, 400, 800], "size": [50, 50, 50]}


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path, zones={"post": POST}, outputs={"a": {"bit": 0}})


@pytest.mark.parametrize(
    ("move", "words"),
    [
        ({"joints": [0, 0]}, "got 2 joints"),
        ({"pose": down(1, 0, 0.8)}, "metres"),
        (line(1000, 700, 800), "a free move"),
        (line(1000, -100, 800, speed=0.001), "looks like m/s"),
        (line(1000, -100, 800, switch=[{"at": 200, "outputs": {"a": True}}]), "a switch is 200 mm along it"),
        (line(1000, -100, 800, locked=["S"]), "the lock on S is the cause"),
    ],
)
def test_the_number_outlasts_hints_and_the_way_to_another_process(bench, move, words):
    with pytest.raises(MotionError, match=f"^move 2: .*{words}") as refusal:
        bench.run(FIRST, move)
    received = pickle.loads(pickle.dumps(refusal.value))
    assert (received.move, received.message) == (2, refusal.value.message)
