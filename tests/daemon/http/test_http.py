import json
import random
import select
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import jsonschema_rs
import psutil
import pytest

from motiond.daemon.jobs.job import parse_job
from motiond.daemon.runlog.reader import LogReader
from tests.daemon.harness import until
from tests.daemon.random_jobs import UNCLEAR, RandomJobs, palletising

NEAR = [2, 1, -1, 0, 3, 0]
HEAD = b"POST /jobs HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
JOB = {"moves": [{"joints": NEAR}]}


def test_one_id_moves_once_however_often_it_is_posted(daemon):
    job, since = {"id": "pick-17", **JOB}, daemon.plant.received
    with ThreadPoolExecutor(6) as pool:
        codes = sorted(code for code, _ in pool.map(lambda _: daemon.http("POST", "/jobs", job), range(6)))
    assert codes == [200] * 5 + [202]
    done = daemon.wait("pick-17")
    assert daemon.plant.received - since == pytest.approx(done["duration"] / 0.01 + 1.5, abs=0.5)
    daemon.run([0] * 6)
    assert daemon.http("POST", "/jobs", job) == (200, done)
    code, answer = daemon.http("POST", "/jobs", {"id": "pick-17", "moves": [{"joints": [1] * 6}]})
    assert (code, answer["error"]["name"]) == (409, "ID_CONFLICT")
    daemon.assert_still()


@pytest.mark.parametrize(
    ("body", "code", "named"),
    [
        (b'{"moves": [', 400, "not valid JSON"),
        (b"[" * 100_000, 400, "not valid JSON"),
        (b"\xff\xfe\xfd", 400, "not valid JSON"),
        ({"moves": [{"joint": NEAR}]}, 400, "did you mean 'joints'"),
        ({"moves": []}, 400, "moves"),
        ({"moves": [{}]}, 400, "exactly one target"),
        ({"moves": [{"pose": [1, 2, 3]}]}, 400, "move 1: pose"),
        ({"moves": [{"joints": [0, float("nan")]}]}, 400, "move 1: joints, entry 2 is nan"),
        ({"moves": [{"joints": [10**400]}]}, 400, "move 1: joints"),
        ({"id": "../x", **JOB}, 400, "no slash"),
        ({"id": "\ud800", **JOB}, 400, "cannot be used"),
        ({"\ud800": 1, **JOB}, 400, "surrogate"),
        ({"moves": [{"point": "\ud800"}]}, 400, "surrogate"),
        ({"moves": JOB["moves"] * 1001}, 413, "1001 moves"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_job_is_refused_by_name(daemon, body, code, named):
    status, answer = daemon.http("POST", "/jobs", body)
    assert status == code and named in answer["error"]["message"]
    assert daemon.status()["state"] == "idle"


def test_bad_requests_make_no_file_and_the_running_job_goes_on(daemon):
    job, files = daemon.submit([30, 0, 0, 0, 0, 0]), set(daemon.config.parent.iterdir())
    for body in (b"{", {"move": [], **JOB}, {"id": "../x", **JOB}):
        assert daemon.http("POST", "/jobs", body)[0] == 400
    with socket.create_connection(("127.0.0.1", daemon.child.client.port)) as connection:
        connection.sendall(HEAD % 50_000_000)
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    with socket.create_connection(("127.0.0.1", daemon.child.client.port)) as connection:
        connection.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    assert daemon.wait(job)["outcome"] == "done"
    assert set(daemon.config.parent.iterdir()) == files


def test_a_body_that_is_not_in_its_declared_encoding_is_refused(daemon):
    assert daemon.http("POST", "/jobs", JOB, {"Content-Encoding": "gzip"})[0] == 400


def test_other_requests_are_answered_while_a_large_job_is_checked(daemon):
    body, answered = json.dumps({"moves": [{"dwell": 1}] * 50_000}).encode(), 0
    with socket.create_connection(("127.0.0.1", daemon.child.client.port)) as connection:
        connection.sendall(HEAD % len(body) + body)
        while not select.select([connection], [], [], 0)[0]:
            answered += bool(daemon.status())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert answered > 3


def test_an_abort_also_ends_a_job_that_is_still_on_its_way_in(daemon):
    body, since = json.dumps({"id": "overtaken", **JOB}).encode(), daemon.plant.received
    with socket.create_connection(("127.0.0.1", daemon.child.client.port)) as connection:
        connection.sendall(HEAD % len(body))
        daemon.status()
        daemon.post("/abort")
        connection.sendall(body)
        assert connection.recv(100).startswith(b"HTTP/1.1 202")
    assert (daemon.wait("overtaken")["outcome"], daemon.plant.received) == ("aborted", since)


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Origin": "http://example.com"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost", "Origin": "https://localhost"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Host": "example.com", "Origin": "http://example.com"}, 403),
        ({"Host": "127.0.0.1.example.com"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_a_web_page_cannot_command_motion(daemon, headers, code):
    assert daemon.http("POST", "/jobs", JOB, headers)[0] == code
    assert daemon.status()["job"] is None


def test_a_dry_run_says_what_would_happen_and_uses_up_no_id(daemon):
    answer = daemon.post("/jobs", {"id": "trial", "dry_run": True, **JOB})
    assert answer["joints"] == pytest.approx(NEAR)
    assert daemon.http("POST", "/jobs", {"dry_run": True, "moves": [{"joints": [999] * 6}]})[0] == 422
    assert daemon.http("POST", "/jobs?dry_run=true", JOB)[0] == 400
    daemon.assert_still()
    assert daemon.run(NEAR, id="trial")["duration"] == answer["duration"]


def test_a_jobs_duration_is_met_or_refused_with_the_shortest(daemon):
    moves = [{"joints": [40, 0, 0, 0, 0, 0]}, {"joints": NEAR}]
    assert daemon.post("/jobs", {"moves": moves, "duration": 5, "dry_run": True})["duration"] == pytest.approx(5)
    error = daemon.run(*moves, duration=0.5)["error"]
    assert error["name"] == "DURATION_TOO_SHORT"
    daemon.post("/jobs", {"moves": moves, "duration": float(error["message"].split()[-2]), "dry_run": True})


def test_random_jobs_are_planned_or_refused_in_the_users_terms(start):
    daemon = start(**palletising())
    jobs, codes = RandomJobs(daemon, random.Random(1)), Counter()
    tiny = [
        {"moves": [{"point": "pick", "path": "line", "speed": 5e-324}]},
        {"moves": [*JOB["moves"], {"dwell": 1e-160}]},
    ]
    for job in (*tiny, *(jobs() for _ in range(250))):
        code, answer = daemon.http("POST", "/jobs", job | {"dry_run": True})
        assert code == 200 or not UNCLEAR.search(answer["error"]["message"]), (answer, job)
        codes[code] += 1
    assert set(codes) == {200, 400, 422} and codes[200] > 80 and codes[400] < 40
    assert "Warning" not in daemon.child.output.read_text()


@pytest.mark.parametrize("job_id", ["{4F2504E0-4F89}", "a b?c#d%2F&é", "<b>=1+1"])
def test_any_id_that_is_taken_can_be_looked_up(daemon, job_id):
    assert daemon.run([0] * 6, id=job_id)["id"] == job_id


def test_the_queue_is_bounded(daemon):
    daemon.post("/hold")
    assert [daemon.http("POST", "/jobs", JOB)[0] for _ in range(18)] == [202] * 17 + [429]


def test_metrics_count_jobs_and_show_the_state(daemon):
    before = daemon.metric('motiond_jobs_total{outcome="done"}')
    job = daemon.run(NEAR)
    assert daemon.metric('motiond_jobs_total{outcome="done"}') == before + 1
    assert daemon.metric('motiond_state{motiond_state="idle"}') == 1
    assert daemon.metric('motiond_peak_tracking_error{joint="B"}') == job["peak_tracking_error"][4]


def test_openapi_describes_what_is_really_answered(daemon):
    document = daemon.http("GET", "/openapi.json")[1]
    schemas = document["components"]["schemas"]
    assert {"/jobs", "/jobs/{id}", "/status", "/hold", "/resume", "/abort", "/reset"} <= set(document["paths"])
    assert set(schemas["StatusView"]["properties"]) == set(daemon.status())
    assert set(schemas["JobView"]["properties"]) == set(daemon.run([0] * 6))
    assert {text.partition('"')[0] for text in json.dumps(document).split("#/components/schemas/")[1:]} <= set(schemas)
    for example in document["paths"]["/jobs"]["post"]["requestBody"]["content"]["application/json"][
        "examples"
    ].values():
        daemon.post("/jobs", example["value"])
    assert [daemon.http("GET", path)[0] for path in ("/jobs/nothing", "/nothing", "/hold")] == [404, 404, 405]


def test_openapi_admits_each_kind_of_job(daemon):
    components = daemon.http("GET", "/openapi.json")[1]["components"]
    schema = jsonschema_rs.validator_for({"$ref": "#/components/schemas/Job", "components": components})
    moves = [{"joints": NEAR}, {"dwell": 1}, {"carry": False}, {"safe": True}]
    for job in [{"program": 1}, {"recover": "back"}, *({"moves": [move]} for move in moves)]:
        parse_job(job)
        assert schema.is_valid(job), job
    assert not any(map(schema.is_valid, [{}, {"moves": [{}]}, {"recover": "back", "program": 1}]))


def test_a_token_guards_every_route_and_stays_out_of_the_log(start):
    token = "correct-horse-battery"
    daemon = start(http={"token": token, "max_connections": 4})
    for method, path in (("POST", "/jobs"), ("POST", "/resume"), ("GET", "/status"), ("GET", "/metrics")):
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert daemon.http(method, path, None, headers)[0] == 401
    proxied = {"Authorization": f"bearer {token}", "Host": "cell.test", "Origin": "https://cell.test"}
    assert daemon.http("POST", "/resume", None, proxied)[0] == 200
    with ExitStack() as stack:
        address, descriptors = ("127.0.0.1", daemon.child.client.port), psutil.Process(daemon.process.pid).num_fds
        before = descriptors()
        for _ in range(8):
            deaf = stack.enter_context(socket.create_connection(address, 10))
            deaf.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 600)
            deaf.recv(1)
        idle = [stack.enter_context(socket.create_connection(address, 10)) for _ in range(12)]
        until(lambda: daemon.status() and descriptors() <= before + 4, 10)
        assert daemon.http("POST", "/jobs", JOB, {"Authorization": f"Bearer {token}"})[0] == 202
        with suppress(ConnectionResetError):
            assert idle[0].recv(1) == b""
    daemon.stop()
    assert token not in repr(LogReader(daemon.logs()[0]).header) + daemon.child.output.read_text()
