import socket

import pytest

from motiond.daemon.client import http
from motiond.models import ErrorCode, MotionError


def test_a_daemon_that_is_slow_to_answer_is_not_taken_for_none(monkeypatch):
    monkeypatch.setattr(http, "TIMEOUT", 0.05)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(MotionError, match="has not answered") as raised,
    ):
        http.Client(*silent.getsockname()).reload()
    assert raised.value.code is not ErrorCode.NO_DAEMON
