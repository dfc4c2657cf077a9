"""Schemathesis against the HTTP interface of simulated cells: well-formed requests, then those from the schema."""

import argparse
import json
import random
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from urllib.parse import quote, urlencode

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from benchmarks.results import Results, print_table
from motiond.daemon.http.stamps import STAMP
from tests.daemon.harness import Daemon, until
from tests.daemon.random_jobs import UNCLEAR, RandomOrders, palletising, tending

CELLS = {"palletising": palletising(), "tending": tending(), "tracked10": {"robot": {"model": "tracked10"}}}
CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]
SLOW = 5.0  # s
PAGE_ROUTES = ("scene", "live", "path", "posture", "registers", "jobs")
# The daemon sets the first three itself, and the simulator takes no pose fix.
ALWAYS_REFUSED = {"Move.held_down", "StartAt.pose", "StartAt.tool", "Fix.x", "Fix.y", "Fix.yaw", "Fix.age"}
JOBS_A_ROUND = 50  # dry runs for each round of real motion


class KeyCoverage:
    """The keys of the schema's request bodies, and those of them that were in a successful request."""

    def __init__(self, document):
        self._types, self._paths = document["components"]["schemas"], document["paths"]
        bodies = [self._body(path) for path, methods in self._paths.items() if "post" in methods]
        self.wanted, self.used = set(), set()
        while bodies:
            for name in re.findall(r'schemas/(\w+)"', json.dumps(bodies.pop())):
                properties = self._types[name].get("properties", {})
                self.wanted |= {f"{name}.{key}" for key in properties} - ALWAYS_REFUSED
                bodies.append(properties)

    def note(self, path, body):
        self._note(self._body(path), body)

    def _body(self, path):
        return self._paths[path].get("post", {}).get("requestBody", {}).get("content", {})

    def _note(self, schema, value):
        if isinstance(value, list):
            for item in value:
                self._note(schema, item)
        elif isinstance(value, dict):
            for name in re.findall(r'schemas/(\w+)"', json.dumps(schema)):
                for key, item in value.items():
                    self.used.add(f"{name}.{key}")
                    self._note(self._types[name]["properties"].get(key), item)


class Campaign:
    def __init__(self, daemon, output):
        self.daemon, self._output = daemon, output
        self.schema = schemathesis.openapi.from_url(f"http://127.0.0.1:{daemon.child.client.port}/openapi.json")
        self.statuses, self.findings, self.refusals = Counter(), {}, {}
        self.coverage, self.jobs, self._stamp = KeyCoverage(self.schema.raw_schema), Counter(), None

    def from_schema(self, examples):
        for result in self.schema.get_all_operations():
            for mode in schemathesis.GenerationMode:
                operation = result.ok()
                if mode.is_negative and not (operation.body or operation.path_parameters or operation.query):
                    continue

                @settings(
                    max_examples=examples,
                    deadline=None,
                    database=None,
                    phases=[Phase.generate],
                    suppress_health_check=list(HealthCheck),
                )
                @given(operation.as_strategy(generation_mode=mode))
                def send(case):
                    if case.meta.generation.mode.is_positive and STAMP in (case.headers or ()):
                        case.headers[STAMP] = self._stamp
                    self.send(case)

                send()
                self.come_to_rest()

    def well_formed(self, count, seed):
        rng = random.Random(seed)
        orders = RandomOrders(self.daemon, rng)
        for number in range(count):
            route = "/preview" if number % 10 == 0 else "/jobs"
            answer = self.post(route, orders() | {"dry_run": True})
            code = answer["error"]["code"] if answer.get("error") else None
            self.jobs["planned" if code is None else "invalid" if code < 200 else "refused"] += 1
            if number % JOBS_A_ROUND == 0:
                self.in_motion(orders, rng)
                self.commission(orders, rng)
                orders.follow_robot()

    def in_motion(self, orders, rng):
        """A job sets off, is followed or replaced by random ones, and is stopped and recovered."""
        here = self.daemon.status()["joints"]
        away = [*here[:-1], here[-1] + (-60 if here[-1] > 0 else 60)]
        answer = self.post("/jobs", {"moves": [{"safe": True}, {"joints": away, "blend": 10}], "duration": 2})
        time.sleep(0.1)
        for _ in range(rng.choice([0, 1, 3])):
            answer = self.post("/jobs", orders() | rng.choice([{}, {"start": "replace"}]))
            self.post("/inputs", orders.inputs())
            time.sleep(0.05)
        for route in PAGE_ROUTES:
            self.get_page(f"/page/{route}", orders.page_query())
        self.come_to_rest()
        for dry_run in (True, False):
            self.post("/jobs", {"recover": rng.choice(["back", "resume"]), "dry_run": dry_run})
        time.sleep(0.05)
        self.come_to_rest()
        if "id" in answer:
            self.send(self.schema["/jobs/{id}"]["GET"].Case(path_parameters={"id": quote(answer["id"], safe="")}))
            if rng.random() < 0.1:
                self.get_page("/page/reports/{id}", {}, id=quote(answer["id"], safe=""))

    def commission(self, orders, rng):
        for _ in range(2):
            if "id" in (answer := self.post("/manual", orders.manual(), stamped=True)):
                time.sleep(0.08)
                self.post("/manual/{id}/renew", stamped=True, id=answer["id"])
            self.post("/manual/release")
            self.come_to_rest()
        self.post("/pose-fix", orders.pose_fix())
        self.post("/carry", orders.carry())
        self.post("/teach", orders.teach())
        for _ in range(3):
            self.post("/calibrate", orders.calibrate())
        self.post("/reload")
        self.post("/carry", {"carry": False})

    def come_to_rest(self):
        self.daemon.post("/abort")
        self.daemon.http("POST", "/resume")
        until(lambda: self.daemon.status()["job"] is None and self.daemon.http("POST", "/reset")[0] == 200)

    def post(self, path, body=None, stamped=False, **path_parameters):
        parts = {} if body is None else {"body": body, "media_type": "application/json"}
        if stamped:
            self.send(self.schema["/status"]["GET"].Case())
            parts["headers"] = {STAMP: self._stamp}
        return self.send(self.schema[path]["POST"].Case(path_parameters=path_parameters, **parts))

    def get_page(self, route, query, **path_parameters):
        """The page's own routes are not in the schema, so only their status and the journal are judged."""
        path = f"{route.format(**path_parameters)}?{urlencode(query)}"
        status, answer = self.daemon.http("GET", path)
        self.statuses[f"GET {route}", status] += 1
        for problem in [str(answer)[:400]] * (status >= 500) + self.new_complaints():
            self.note(self.findings, problem, path)

    def new_complaints(self):
        output = self._output.read()
        return [output.decode(errors="replace")] if re.search(rb"Traceback|Warning|compiled after", output) else []

    def send(self, case):
        began = time.monotonic()
        response = case.call(timeout=60)
        self.statuses[case.operation.label, response.status_code] += 1
        self._stamp = response.headers.get(STAMP.lower(), [self._stamp])[0]
        answer = response.json() if "json" in response.headers.get("content-type", [""])[0] else {}
        problems = (
            [f"{seconds:.0f} s, at {self.daemon.status()['joints']}"]
            if (seconds := time.monotonic() - began) > SLOW
            else []
        )
        try:
            case.validate_response(response, checks=CHECKS)
        except BaseExceptionGroup as failures:
            problems += [str(failure)[:400] for failure in failures.exceptions]
        request = f"{case.operation.label} {json.dumps(case.body, default=str)}"
        if error := answer.get("error"):
            self.note(self.refusals, error["message"], request)
            if UNCLEAR.search(error["message"]):
                problems.append(error["message"][:300])
        if response.status_code < 300 and not (error and case.operation.path == "/preview"):
            self.coverage.note(case.operation.path, case.body)
        for problem in problems + self.new_complaints():
            self.note(self.findings, problem, request)
        return answer

    def note(self, kinds, message, request):
        """Keep the shortest example of each kind of message."""
        kind = re.sub(r"'.*'|\[.*\]|joint \w+|-?\d[\d.e+-]*", "#", message)[:100]
        example = f"{message[-3000:]} <- {request}"
        kinds[kind] = min(kinds.get(kind, example), example, key=len)


def report(campaigns):
    results, jobs = Results(), sum((each.jobs for each in campaigns.values()), Counter())
    for name, campaign in campaigns.items():
        results.at_most(f"{name}: kinds of failed check, traceback, warning or slow answer", len(campaign.findings), 0)
    shares = ", ".join(f"{100 * jobs[kind] / jobs.total():.0f} % {kind}" for kind in ("planned", "refused", "invalid"))
    results.add(f"Dry runs and previews of {jobs.total()} well-formed jobs", shares)
    wanted = set().union(*(each.coverage.wanted for each in campaigns.values()))
    unused = wanted.difference(*(each.coverage.used for each in campaigns.values()))
    figure = f"{len(wanted - unused)} of {len(wanted)}" + f"; not {', '.join(sorted(unused))}" * bool(unused)
    results.add("Keys of the request bodies that were in a successful request", figure, "all", not unused)
    statuses = sum((each.statuses for each in campaigns.values()), Counter())
    rows = [
        (route, ", ".join(f"{count} x {code}" for (at, code), count in sorted(statuses.items()) if at == route))
        for route in sorted({route for route, _ in statuses})
    ]
    print_table("", ["Route", "Answers"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=800, help="well-formed ones, for each cell")
    parser.add_argument("--examples", type=int, default=10, help="from the schema, for each route and mode")
    parser.add_argument("--cell", choices=CELLS, action="append")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--refusals", action="store_true", help="print one refusal of each kind")
    args, campaigns = parser.parse_args(), {}
    for name in args.cell or CELLS:
        with tempfile.TemporaryDirectory() as folder:
            daemon = Daemon(Path(folder), **CELLS[name])
            try:
                with daemon.child.output.open("rb") as output:
                    campaigns[name] = campaign = Campaign(daemon, output)
                    campaign.well_formed(args.jobs, args.seed)
                    if args.examples:
                        campaign.from_schema(args.examples)
            finally:
                daemon.stop()
        for example in sorted(campaign.findings.values()) + args.refusals * sorted(campaign.refusals.values()):
            print(f"{name}: {example[:6000]}", file=sys.stderr)
    report(campaigns)


if __name__ == "__main__":
    main()
