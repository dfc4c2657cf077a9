"""Seeded random jobs with holds, overrides, aborts and faults, on one cell. A seed gives the same orders again."""

import pickle
from collections import Counter
from traceback import format_exc
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from tests.conformance.cell import ARM_LIMITS, EmulatedCell
from tests.conformance.controllers import CONTROLLERS
from tests.conformance.flows import FLOWS, Flow, flow_of
from tests.conformance.judge import Violation, judge
from tests.conformance.parts import add_carrying, with_room_for_part
from tests.conformance.recoveries import MAX_ORDERS, StoppedJob, mark_safe
from tests.conformance.scripts import GLUE, Script
from tests.conformance.signals import add_waits, schedules

GAPS = np.geomspace(0.0001, 0.04, 15)  # m
STOP_SHARE = 0.22  # of the jobs, that are aborted or get a fault
KILL_WEIGHT = 0.3  # against each of the emulator's faults; starting a process again takes seconds


class Result(NamedTuple):
    counts: Counter  # outcomes, disturbances, and the jobs that broke each rule
    violations: list[str]


def disturbances(rng, faults, duration, stop_share=STOP_SHARE):
    """(seconds into the motion, action, its arguments), in order. An abort or a fault is the last."""
    orders = []
    for _ in range(rng.choice([0, 1, 1, 2, 3])):
        if rng.random() < 0.6:
            order = "hold", (rng.choice(["http", "plc"]).item(), rng.uniform(0.05, 0.4), rng.choice([0.1, 9, 9]).item())
        else:
            order = "override", (rng.choice([40, 50, 75, 90, 100]).item(),)
        orders.append((rng.uniform(0, duration), *order))
    end, chance = rng.uniform(0, duration), rng.random() / stop_share
    if chance < 0.55:
        last = "abort", (rng.choice(["http", "plc", "enable"]).item(),)
    elif chance < 1 and faults:
        weights = np.array([KILL_WEIGHT if name.startswith("killed") else 1.0 for name in faults])
        last = "fault", (rng.choice(faults, p=weights / weights.sum()).item(),)
    else:
        return sorted(orders)
    return [*sorted(order for order in orders if order[0] < end), (end, *last)]


def closest_script(cell, seed, joints, word, shape):
    """A job and the answer to its dry run. One that hugs an obstacle leaves the least gap that the daemon accepts."""
    least_blend, carried = cell.controller.least_blend, cell.carries

    def with_gap(gap):
        rng = np.random.default_rng(seed)
        script = Script(rng, cell.tip, cell.workplace, cell.obstacles, joints, word, least_blend, gap, shape)
        add_carrying(np.random.default_rng([*seed, 3]), script, cell.obstacles, carried)
        return script

    first = with_gap(GAPS[0]).legs[0].carries
    for gap in with_room_for_part(GAPS, cell.obstacles) if (carried if first is None else first) else GAPS:
        script = with_gap(gap)
        code, answer = cell.daemon.http("POST", "/jobs", script.job | {"dry_run": True})
        assert code in (200, 422), answer
        if code == 200 or not script.hugs or answer["error"]["name"] != "COLLISION":
            break
    return script, answer


def _foretold_tolerance(cell, flow, dry_run):
    """[mm]. The first job of a flow may run though the whole script would be refused."""
    if "error" in dry_run and len(flow.jobs) > 1:
        dry_run = cell.daemon.http("POST", "/jobs", flow.jobs[0] | {"dry_run": True})[1]
    return dry_run.get("path_tolerance", 0.0)


class Recovered(NamedTuple):
    story: str  # the orders so far, and their outcomes
    seen: object
    violations: list


def _recoveries(cell, rng, stopped, seen, counts, with_faults):
    """Back out of a stopped job and resume it, with disturbances, until it is done or cannot be recovered."""
    story, way = [], None
    for _ in range(MAX_ORDERS):
        promised = cell.daemon.status()["recovery"]
        if (promised is None) != (seen.outcome == "unknown"):
            yield Recovered(", ".join(story), seen, [Violation("recovery wrong", f"the status says {promised}")])
        if promised is None:
            return
        is_out = way == "back" and seen.outcome in ("done", "refused")
        way = "resume" if is_out else rng.choice(["back", "resume"]).item()
        dry_run = cell.daemon.http("POST", "/jobs", {"recover": way, "dry_run": True})[1]
        duration = dry_run.get("duration", 0.0)
        orders = disturbances(rng, list(cell.faults) * with_faults, duration + 0.5)
        plan = schedules(rng, duration) if cell.machine else None
        tolerance, notes = dry_run.get("path_tolerance", 0.0), dry_run.get("notes", [])
        seen = cell.run(
            Flow(rng, SimpleNamespace(job={"recover": way}, legs=[])), orders, tolerance, plan, stopped.moves, notes
        )
        story.append(f"{way} ({seen.outcome})")
        yield Recovered(", ".join(story), seen, stopped.judge(way, promised, seen, cell.standard(seen.reading_error)))
        if seen.outcome == "refused":
            counts[f"recovery refused: {seen.error['name']}"] += 1
        else:
            done = "backed out" if way == "back" else "resumed"
            counts[done if seen.outcome == "done" else "recovery stopped"] += 1
            counts["from off the path"] += any("returns to its path" in note for note in seen.notes)
        if way == "resume" and seen.outcome in ("done", "refused"):
            return


def run_cell(
    name,
    seed,
    jobs,
    folder,
    awkward=True,
    with_faults=True,
    evidence=None,
    shape=None,
    flows=FLOWS,
    stop_share=STOP_SHARE,
):
    """Run until `jobs` have been accepted. With `evidence`, each job that breaks a rule is pickled in that folder.

    `shape` names the one method of `Script` that makes all jobs. A cell with an even seed has signals.
    `flows` are the ways in which a script may be sent.
    """
    result = Result(Counter(), [])
    try:
        _run_jobs(result, name, seed, jobs, folder, awkward, with_faults, evidence, shape, flows, stop_share)
    except Exception:  # what was found until then still counts
        result.counts["stuck"] += 1
        result.violations.append(f"{name}, seed {seed}, after {result.counts['ran']} jobs: stuck: {format_exc(-3)}")
    return result


def _run_jobs(result, name, seed, jobs, folder, awkward, with_faults, evidence, shape, flows, stop_share):
    counts, violations = result
    rng = np.random.default_rng(seed)
    with EmulatedCell(CONTROLLERS[name], folder, rng, seed % len(ARM_LIMITS), awkward, seed % 2 == 0) as cell:
        cell.make_ready()
        for number in range(1, 4 * jobs + 1):
            if error := cell.daemon.status()["error"]:  # a slow judge can silence the emulator in this process
                counts[f"between jobs: {error['name']}"] += 1
                cell.make_ready()
            joints, word = cell.starting_point()
            script, dry_run = closest_script(cell, [seed, number], joints, word, shape)
            rng = np.random.default_rng([seed, number, 1])
            orders = disturbances(rng, list(cell.faults) * with_faults, dry_run.get("duration", 0.0) + 0.5, stop_share)
            plan = schedules(rng, dry_run.get("duration", 0.0)) if cell.machine else None
            if plan:
                add_waits(rng, script, plan)
            flow = flow_of(np.random.default_rng([seed, number, 2]), script, cell.tip, flows)
            mark_safe(rng, flow)
            orders = flow.with_posts(orders, dry_run.get("duration", 0.0), with_faults)
            seen = cell.run(flow, orders, _foretold_tolerance(cell, flow, dry_run), plan)
            seen.cuts_glue |= bool((word & ~seen.word_before) >> GLUE & 1)  # the door shut before the job was sent
            standard = cell.standard(seen.reading_error)
            found = judge(flow.legs, seen, standard)
            counts.update([seen.outcome, *seen.disturbed, *{violation.rule for violation in found}])
            if seen.outcome == "refused":
                counts[f"refused: {seen.error['name']}"] += 1
            place = f"{name}, seed {seed}, job {number} ({script.shape}, {flow.kind}, {seen.outcome})"
            violations += [f"{place}: {rule}: {detail}" for rule, detail in found]
            if found and evidence:
                case = {"jobs": flow.jobs, "orders": orders, "options": cell.options, "legs": flow.legs, "plan": plan}
                case |= {"seen": seen, "standard": standard, "cell": cell.daemon.config.read_text()}
                (evidence / f"{name}-{seed}-{number}.pickle").write_bytes(pickle.dumps(case))
            counts["ran"] += seen.outcome != "refused"
            counts.update(flow.counts)
            takes = any(leg.carries for leg in script.legs)
            counts["with a part"] += seen.outcome != "refused" and (seen.carried_before or takes)
            counts["with free moves"] += seen.outcome != "refused" and script.shape == "free_moves"
            if plan and seen.outcome != "refused":
                counts["with waits"] += any(leg.waits_for for leg in script.legs)
                counts["through a door"] += any("'door'" in note for note in dry_run.get("notes", ()))
                counts["faulted by an input"] += bool(seen.error) and seen.error["name"] in (
                    "INPUT_LOST",
                    "WAIT_TIMEOUT",
                )
            is_stopped = seen.outcome in ("aborted", "faulted", "unknown") and seen.started
            if is_stopped and (span := flow.stopped_moves(cell.daemon)):
                stopped = StoppedJob(script, span, seen, standard)
                for order, found in enumerate(_recoveries(cell, rng, stopped, seen, counts, with_faults), 1):
                    counts.update({violation.rule for violation in found.violations})
                    violations += [f"{place}, {found.story}: {rule}: {detail}" for rule, detail in found.violations]
                    if found.violations and evidence:
                        case = {"job": script.job, "stopped": stopped, "seen": found.seen, "first": seen}
                        (evidence / f"{name}-{seed}-{number}-{order}.pickle").write_bytes(pickle.dumps(case))
            if counts["ran"] == jobs:
                break
        assert "Traceback" not in cell.daemon.child.output.read_text()
