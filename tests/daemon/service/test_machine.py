"""The state machine alone, with no daemon: a stand-in for the streamer, and plans that are ready at once."""

import asyncio
import dataclasses
import random
import time
from dataclasses import replace
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.process import write_cell
from motiond.daemon.jobs.job import decode_job
from motiond.daemon.jobs.joining import Ending, LeadMove
from motiond.daemon.jobs.planning import Plan
from motiond.daemon.service import machine as machine_module
from motiond.daemon.service.controls import Controls
from motiond.daemon.service.job_handle import JobHandle
from motiond.daemon.service.machine import Machine, StopKind
from motiond.daemon.service.outputs import Outputs
from motiond.daemon.service.transitions import TRANSITIONS, Event, MachineState, mermaid_diagram, next_state
from motiond.daemon.status.outcomes import Outcome
from motiond.daemon.streamer import messages
from motiond.daemon.workers.tasks import EncodedJob, PlanningResult
from motiond.models import ErrorCode, MotionError
from motiond.models.splice import NO_APPROACH, Approach
from motiond.models.trajectory import Event as Switch
from motiond.models.trajectory import JointState
from tests.shared import ROOT

ABORT = MotionError(ErrorCode.ABORTED, "aborted")
ALARM = MotionError(ErrorCode.CONTROLLER_ALARM, "alarm")
LOST = MotionError(ErrorCode.STREAMER_LOST, "lost")
GRIP, GLUE = 1, 2
JOB = EncodedJob.of(decode_job(b'{"moves": [{"dwell": 1}]}'))
REPLACEMENT = EncodedJob.of(decode_job(b'{"moves": [{"dwell": 2}], "start": "replace"}'))
BLENDING = EncodedJob.of(decode_job(b'{"moves": [{"joints": [1, 0, 0, 0, 0, 0], "blend": 5}]}'))
OPEN_END = Ending([LeadMove(None, 1, [], ends_job=True)], [(0.0, 1.5)], sets_off=1.0, best=0.5, braking=0.1)
WITH_STREAMER = {MachineState.MOVING, MachineState.HELD, MachineState.STOPPING}


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    path = tmp_path_factory.mktemp("cell") / "cell.toml"
    write_cell(path, {"outputs": {"grip": {"bit": 0}, "glue": {"bit": 1, "on_stop": "off"}}})
    return load_cell(path)


class Bench:
    """Plays the machine's streamer, planner and recorder. Each job switches grip and glue on at 1 s."""

    responsive, hung, stored_fault = True, False, None
    approach, tools = Approach(np.array([-0.1, 0.0]), np.ones((1, 6, 1))), frozenset()

    def __init__(self, cell, directory):
        self.sent, self.handles, self.running, self.refusal = [], [], None, None
        self.ending, self.first_wait, self.reason_to_stop = OPEN_END, {}, None
        outputs = Outputs(cell, directory)
        outputs.kept.store = lambda names: None
        self.machine = Machine(cell, self, self, self, outputs, Controls(), self)
        self.task = self.question = None

    def __getattr__(self, name):
        return lambda *_, **__: None

    def send(self, message):
        self.sent.append(message)
        if isinstance(message, messages.Run):
            self.running = message.number
        elif isinstance(message, messages.FindSplicePoint | messages.Splice):
            self.question = message

    def answer(self, in_time=True):
        """The splice point is at 0.5 s, before the job's switches."""
        question, self.question = self.question, None
        match question:
            case messages.FindSplicePoint(number):
                point = (0.5, JointState.at_rest(np.ones(6))) if in_time and number == self.running else (None, None)
                self.machine.on_message(messages.SplicePoint(number, *point))
            case messages.Splice(run, replaces) if in_time and replaces == self.running:
                self.running = run.number
                self.machine.on_message(messages.Spliced(run.number, self.approach, None))
            case messages.Splice(run):
                self.machine.on_message(messages.SpliceRefused(run.number, MotionError(ErrorCode.BUSY, "late")))

    def plan(self, job, start, carried, handover):
        trajectory = SimpleNamespace(events=[Switch(1.0, "on", 0), Switch(1.0, "on", 1)], end=np.zeros(6))
        trajectory.duration, trajectory.state_at = 2.0, lambda time: JointState.at_rest(np.full(6, time))
        lead_ends = (0.8,) if handover and handover.lead else ()
        prepared = SimpleNamespace(trajectory=trajectory, correction=None, tool_deviation=None)
        fields = dict.fromkeys(field.name for field in dataclasses.fields(Plan) if field.default is dataclasses.MISSING)
        fields |= {"prepared": prepared, "tools": self.tools, "gates": (), "load_changes": ()}
        fields["first_wait"] = self.first_wait
        plan = Plan(**fields, ending=self.ending if job is BLENDING else None, lead_ends=lead_ends)
        (planning := asyncio.Future()).set_result(PlanningResult(self.refusal or plan, 0.0))
        return planning

    def job_received(self, handle, fault):
        handle.stored = asyncio.Future()
        handle.stored.set_result(None)

    def job_ended(self, handle, outcome, error, *_, **__):
        assert handle.view.outcome is None
        handle.view.outcome, handle.view.error = outcome, error
        handle.ended.set()
        handle.cancel_planning()

    def job_spliced(self, handle, plan, *_):
        if not plan.lead_ends:
            self.job_ended(self.started, Outcome.ABORTED, ABORT)
        self.started = handle

    def last_move_stops(self, handle, reason):
        self.reason_to_stop = reason

    def job_started(self, handle, *_):
        self.started = handle

    async def settle(self):
        for _ in range(8):
            await asyncio.sleep(0)
        if self.task and self.task.done():
            self.task.result()

    def load(self):
        self.task = self.task or asyncio.create_task(self.machine.run())

    def submit(self, job=JOB):
        self.handles.append(handle := JobHandle.from_client(job, "test", time.monotonic()))
        self.machine.submit(handle)
        return handle

    def sample(self, problem=None, **fields):
        tick = SimpleNamespace(s=None) if self.running else None
        self.machine.on_message(messages.Sample([0.0] * 6, 0.0, problem, tick=tick, **fields))

    def end(self, outcome=Outcome.DONE, error=None):
        if number := self.running:
            self.running = None
            self.machine.on_message(messages.Ended(number, outcome, error, None, None))

    def lose_streamer(self):
        self.running = None
        self.machine.on_streamer_lost(LOST)

    def control(self, **changes):
        self.machine.set_controls(replace(self.machine.controls, **changes), "test")

    async def blend(self):
        """Start a job, and have the streamer take the next one, which blends on from it and may be blended from."""
        jobs = await self.move(BLENDING, first=BLENDING)
        while self.question:
            self.answer()
            await self.settle()
        assert self.started is jobs[1]
        return jobs

    async def move(self, behind=JOB, first=JOB):
        """Start a job, with another behind it."""
        self.sample()
        self.load()
        await self.settle()
        jobs = self.submit(first), self.submit(behind)
        await self.settle()
        assert self.machine.state == "moving"
        return jobs

    async def offer(self):
        """Start a job, and have the splice of its replacement on its way to the streamer."""
        jobs = await self.move(REPLACEMENT)
        self.answer()
        await self.settle()
        assert isinstance(self.question, messages.Splice)
        return jobs


def test_the_manual_shows_the_table():
    page = (ROOT / "docs/methods/architecture.md").read_text()
    assert f"<!-- state diagram -->\n{mermaid_diagram()}\n<!-- end" in page


def test_every_state_can_stop_only_a_start_moves_and_only_a_reset_leaves_a_fault():
    for state in MachineState:
        assert {Event.STOP, Event.FAULT} <= TRANSITIONS[state].keys() and state.public
        for event in Event:
            if event not in TRANSITIONS[state]:
                with pytest.raises(RuntimeError, match=f"{event}.*{state}"):
                    next_state(state, event)
                continue
            target = next_state(state, event)
            if target in WITH_STREAMER and state not in WITH_STREAMER:
                assert (state, event) == (MachineState.PLANNING, Event.JOB_STARTED)
            if state is MachineState.FAULT and target is not state:
                assert (event, target) == (Event.RESET, MachineState.IDLE)
            if state is MachineState.STOPPING or event in (Event.STOP, Event.FAULT):
                assert target not in (MachineState.PLANNING, MachineState.MOVING, MachineState.HELD)


def test_random_inputs_take_every_transition_of_the_table_and_no_other(cell, tmp_path, monkeypatch):
    taken, rng = set(), random.Random(0)
    monkeypatch.setattr(machine_module, "next_state", lambda *pair: taken.add(pair) or next_state(*pair))

    async def walk(begin):
        bench = Bench(cell, tmp_path)
        machine = bench.machine
        if begin:
            await begin(bench)
        inputs = [
            *[bench.load, bench.submit, bench.sample, machine.try_reset] * 3,
            lambda: bench.sample(standing=False),
            lambda: bench.sample(ALARM, stopping=True),
            lambda: bench.control(client_hold=not machine.controls.client_hold),
            lambda: machine.stop(StopKind.CLIENT_ABORT, ABORT),
            lambda: setattr(bench, "refusal", rng.choice([None, None, ABORT])),
            lambda: bench.end(*rng.choice([(), (Outcome.FAULTED, ALARM), (Outcome.REFUSED, ABORT)])),
            bench.lose_streamer,
            lambda: bench.submit(REPLACEMENT),
            lambda: bench.submit(BLENDING),
            lambda: bench.sample(reached=0.9),
            *[lambda: bench.answer(in_time=rng.random() < 0.8)] * 3,
        ]
        for _ in range(40):
            rng.choice(inputs)()
            if rng.random() < 0.6:
                await bench.settle()
            assert (machine.state in WITH_STREAMER) == bool(bench.running)
            assert (machine.state in {MachineState.PLANNING, *WITH_STREAMER}) == bool(machine.queue)
            assert (machine.state == "fault") == bool(machine.fault and machine.loaded)
            assert list(machine.queue) == [handle for handle in bench.handles if not handle.view.outcome]

    for begin in [None, Bench.move, Bench.offer, Bench.blend] * 100:
        asyncio.run(walk(begin))
    assert taken == {(state, event) for state, row in TRANSITIONS.items() for event in row}


@pytest.mark.parametrize("kind", [StopKind.ABORT, StopKind.CLIENT_ABORT, StopKind.SHUTDOWN, StopKind.FAULT])
def test_every_stop_brakes_empties_the_queue_and_cuts_the_glue_and_only_a_client_releases_a_hold(cell, tmp_path, kind):
    async def scenario():
        machine = (bench := Bench(cell, tmp_path)).machine
        first, second = await bench.move()
        bench.sample(reached=1.0, standing=False)
        bench.control(client_hold=True)
        assert machine.output_word == GRIP | GLUE
        machine.stop(kind, ABORT)
        assert any(isinstance(message, messages.Stop) for message in bench.sent)
        assert (machine.state, first.view.outcome, second.view.outcome) == ("stopping", None, "aborted")
        assert (machine.output_word, machine.controls.client_hold) == (GRIP, kind is not StopKind.CLIENT_ABORT)
        bench.end(Outcome.FAULTED if kind is StopKind.FAULT else Outcome.ABORTED, ABORT)
        assert (machine.start_blocker() is None) == (kind in (StopKind.ABORT, StopKind.CLIENT_ABORT))

    asyncio.run(scenario())


def test_a_fault_keeps_its_first_cause(cell, tmp_path):
    async def scenario():
        await (bench := Bench(cell, tmp_path)).move()
        bench.end(Outcome.FAULTED, ALARM)
        bench.lose_streamer()
        assert (bench.machine.fault, bench.machine.fault_count) == (ALARM, 1)

    asyncio.run(scenario())


def test_an_abort_that_crosses_the_end_of_a_job_switches_nothing_on(cell, tmp_path):
    async def scenario():
        job, _ = await (bench := Bench(cell, tmp_path)).move()
        bench.machine.stop(StopKind.ABORT, ABORT)
        bench.machine.stop(StopKind.SHUTDOWN, LOST)
        bench.end(Outcome.DONE)
        assert (bench.machine.output_word, job.view.outcome, job.view.error) == (0, Outcome.ABORTED, ABORT)

    asyncio.run(scenario())


@pytest.mark.parametrize("ending", ["spliced", "refused", "ended", "streamer lost"])
def test_an_abort_that_crosses_a_splice_ends_both_jobs_and_switches_nothing_on(cell, tmp_path, ending):
    async def scenario():
        jobs = await (bench := Bench(cell, tmp_path)).offer()
        bench.machine.stop(StopKind.ABORT, ABORT)
        assert [job.view.outcome for job in jobs] == [None, None]  # either may be moving the robot
        if ending == "streamer lost":
            bench.lose_streamer()
        elif ending != "ended":
            bench.answer(in_time=ending == "spliced")
        bench.sample(reached=5.0)
        bench.end(Outcome.DONE)
        await bench.settle()
        assert [job.view.outcome for job in jobs] == ["faulted" if ending == "streamer lost" else "aborted"] * 2
        assert (bench.machine.output_word, bench.running) == (0, None)

    asyncio.run(scenario())


def test_a_replacement_that_keeps_coming_late_goes_on_once_the_robot_has_braked(cell, tmp_path):
    async def scenario():
        running, late = await (bench := Bench(cell, tmp_path)).move(REPLACEMENT)
        follower = bench.submit()
        while bench.question:
            bench.answer(in_time=isinstance(bench.question, messages.FindSplicePoint))
            await bench.settle()
        leads = [message.lead for message in bench.sent if isinstance(message, messages.FindSplicePoint)]
        assert leads[1] >= 2 * leads[0] and leads[2] >= 2 * leads[1]
        stop = bench.sent[-1]
        assert bench.machine.state == "stopping" and isinstance(stop, messages.Stop)
        bench.end(stop.outcome, stop.error)
        await bench.settle()
        assert str(running.view.error) == f"replaced by job {late.view.id}"
        assert (bench.started, follower.view.outcome, bench.machine.state) == (late, None, "moving")

    asyncio.run(scenario())


def test_a_job_that_blends_on_is_done_only_once_the_robot_has_passed_its_blend(cell, tmp_path):
    async def scenario():
        first, second = await (bench := Bench(cell, tmp_path)).blend()
        bench.sample(reached=0.79)
        assert first.view.outcome is None and bench.submit(REPLACEMENT).view.error.code is ErrorCode.BUSY
        bench.sample(reached=0.8)
        assert (first.view.outcome, second.view.outcome, bench.machine.state) == ("done", None, "moving")

    asyncio.run(scenario())


@pytest.mark.parametrize("ending", ["aborted", "faulted"])
def test_a_stop_before_the_blend_ends_both_jobs_even_if_the_robot_brakes_past_it(cell, tmp_path, ending):
    async def scenario():
        jobs = await (bench := Bench(cell, tmp_path)).blend()
        if ending == "faulted":
            bench.lose_streamer()
        else:
            bench.machine.stop(StopKind.ABORT, ABORT)
        bench.sample(reached=5.0)
        bench.end(Outcome.ABORTED, ABORT)
        assert [job.view.outcome for job in jobs] == [ending] * 2 and bench.machine.output_word == 0

    asyncio.run(scenario())


@pytest.mark.parametrize("follower", [False, True])
def test_the_next_replacement_stands_in_for_a_refused_one_but_not_for_a_job_behind_that(cell, tmp_path, follower):
    async def scenario():
        await (bench := Bench(cell, tmp_path)).move(REPLACEMENT)
        if follower:
            bench.submit()
        bench.refusal = ABORT
        bench.answer()
        await bench.settle()
        assert bench.submit(REPLACEMENT).view.outcome == ("aborted" if follower else None)

    asyncio.run(scenario())


def test_replacing_a_job_that_had_not_begun_cuts_the_glue_before_the_robot_moves(cell, tmp_path):
    async def scenario():
        await (bench := Bench(cell, tmp_path)).move()
        bench.end()
        await bench.settle()
        assert bench.machine.output_word == GRIP | GLUE
        bench.control(client_hold=True)
        bench.approach, replacement = NO_APPROACH, bench.submit(REPLACEMENT)
        while bench.started is not replacement:
            await bench.settle()
            bench.answer()
        bench.control(client_hold=False)
        assert bench.machine.output_word == GRIP
        bench.sample(reached=1.0)
        assert bench.machine.output_word == GRIP | GLUE

    asyncio.run(scenario())


@pytest.mark.parametrize(("tools", "outcome"), [({"short"}, "refused"), ({"long"}, None), ({"long", "short"}, None)])
def test_a_replacement_must_be_checked_with_the_running_jobs_tools(cell, tmp_path, tools, outcome):
    async def scenario():
        (bench := Bench(cell, tmp_path)).tools = {"long"}
        running, replacement = await bench.move(REPLACEMENT)
        bench.tools = tools
        bench.answer()
        await bench.settle()
        assert (running.view.outcome, replacement.view.outcome) == (None, outcome)
        assert "'long'" in replacement.view.error.message if outcome else isinstance(bench.question, messages.Splice)

    asyncio.run(scenario())


def test_of_the_replacements_behind_the_next_one_only_the_newest_waits(cell, tmp_path):
    async def scenario():
        running, offered = await (bench := Bench(cell, tmp_path)).offer()
        *between, newest = (bench.submit(REPLACEMENT) for _ in range(3))
        assert list(bench.machine.queue) == [running, offered, newest]
        assert (between[-1].view.outcome, str(between[-1].view.error)) == (
            "aborted",
            f"replaced by job {newest.view.id}",
        )

    asyncio.run(scenario())


def test_a_replacement_starts_from_rest_if_the_running_job_ends_first(cell, tmp_path):
    async def scenario():
        first, second = await (bench := Bench(cell, tmp_path)).offer()
        bench.end()
        await bench.settle()
        bench.answer()
        assert (first.view.outcome, bench.started, second.start.position.tolist()) == ("done", second, [0] * 6)

    asyncio.run(scenario())


@pytest.mark.parametrize("refusal", [None, ABORT])
def test_a_driver_that_cannot_splice_brakes_only_for_a_replacement_that_is_verified(
    cell, tmp_path, monkeypatch, refusal
):
    capabilities = msgspec.structs.replace(cell.driver.capabilities(), splices=False)
    monkeypatch.setattr(type(cell.driver), "capabilities", lambda _: capabilities)

    async def scenario():
        bench = Bench(cell, tmp_path)
        await bench.move()
        bench.end()
        await bench.settle()
        bench.refusal, replacement = refusal, bench.submit(REPLACEMENT)
        await bench.settle()
        expected = ("refused", "moving") if refusal else (None, "stopping")
        assert (replacement.view.outcome, bench.machine.state) == expected

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("braking", "came_at", "first_wait", "reason"),
    [
        (1.8, 0.0, {}, "takes only 2.00 s, too short to hand over"),
        (0.1, 0.0, {}, "came in time, but its planning took too long"),
        (0.1, 1.95, {}, "the next job came too late"),
        (0.1, 0.0, {"go": True}, "an input that the next job waits for came too late"),
    ],
)
def test_a_blend_that_misses_every_splice_point_says_why(cell, tmp_path, braking, came_at, first_wait, reason):
    async def scenario():
        bench, inputs = Bench(cell, tmp_path), {}
        bench.ending, bench.first_wait = replace(OPEN_END, braking=braking), first_wait
        bench.machine._surroundings = bench.machine._surroundings._replace(inputs=lambda: inputs)
        bench.sample()
        bench.load()
        await bench.settle()
        bench.submit(BLENDING)
        await bench.settle()
        bench.sample(time=came_at)
        bench.submit()
        await bench.settle()
        bench.answer()
        await bench.settle()
        inputs.update(first_wait)
        bench.sample(time=1.96)
        await bench.settle()
        while bench.question:
            bench.answer(in_time=False)
            await bench.settle()
        assert reason in bench.reason_to_stop

    asyncio.run(scenario())
