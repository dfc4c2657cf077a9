"""Jobs that are planned, stopped at a chosen time and recovered, as the service does it but with no daemon."""

import math
from types import SimpleNamespace

import msgspec
import numpy as np

from motiond.daemon.jobs.job import parse_job
from motiond.daemon.jobs.joining import Handover
from motiond.daemon.jobs.planning import JobPlanner
from motiond.daemon.jobs.recovery.planner import plan_any
from motiond.daemon.service.blending import passing_after
from motiond.daemon.service.recovery import Recovery
from motiond.daemon.service.splicing import Offer
from motiond.daemon.status.outcomes import Outcome
from motiond.daemon.workers.tasks import EncodedJob
from motiond.models.shapes import NOTHING
from motiond.models.trajectory import JointState


def sample(time, reached, age=0.0):
    return SimpleNamespace(tick=SimpleNamespace(time=age), measured_at=0.0, time=time, reached=reached)


class Rig:
    """A robot that is where its setpoints are. `switched` lists each switch that has happened."""

    def __init__(self, cell, joints):
        self.cell, self.planner, self.joints = cell, JobPlanner(cell), joints
        file = SimpleNamespace(stopped=None, reason="", save=lambda stopped: None, clear=lambda: None)
        self.recovery, self.carried, self.word, self.switched = Recovery(cell, file), NOTHING, 0, []

    def plan(self, **job):
        job = self.planner.library.resolve(parse_job(job))
        encoded, start = self.recovery.bound(EncodedJob.of(job), is_busy=False), JointState.at_rest(self.joints)
        if encoded.refusal:
            raise encoded.refusal
        stopped = encoded.stopped and msgspec.json.decode(
            msgspec.json.encode(encoded.stopped), type=type(encoded.stopped)
        )
        self._plan = plan_any(self.planner, job, start, self.carried, None, stopped)
        self._handle = SimpleNamespace(view=SimpleNamespace(id="first"), job=encoded, start=start)
        return self._plan

    def run_joined(self, moves, share):
        """The last plan, with a job of these moves blended on, for that share of the way to the middle of the blend."""
        first, join = self._plan, self._plan.ending.join_after(0.0, self._plan.trajectory)
        job = self.planner.library.resolve(parse_job({"moves": moves}))
        plan = self.planner.plan(job, join.state, handover=Handover(join.lead(self.cell)))
        handle = SimpleNamespace(view=SimpleNamespace(id="second"), job=EncodedJob.of(job), start=join.state)
        passing, time = passing_after([], self._handle, first, Offer(0, plan, join.at)), share * plan.begins
        self.recovery.begin(self._handle, first, self.word)
        self.recovery.splice(handle, plan, join.at, passing)
        self.recovery.note(sample(time, time), self.word)
        self.recovery.end(Outcome.ABORTED, passing)
        self.joints = plan.trajectory.state_at(time).position

    def run(self, until=math.inf, braking=0.0, unseen=0.0):
        """The last plan, up to that time. Outputs are cut `braking` seconds before, and samples end `unseen` before."""
        trajectory = self._plan.prepared.trajectory
        time = min(until, trajectory.duration)
        self.recovery.begin(self._handle, self._plan, self.word)
        for event in trajectory.events:
            if event.kind in ("on", "off") and event.time <= until - braking:
                self.word = self.word | 1 << event.value if event.kind == "on" else self.word & ~(1 << event.value)
                self.switched.append((event.kind, event.value))
        self.carried = self._plan.carried_at(until - braking)
        self.recovery.note(sample(time, until - braking, unseen), self.word)
        self.recovery.note(sample(time, until - unseen, unseen), None)
        self.recovery.end(Outcome.DONE if until == math.inf else Outcome.ABORTED)
        if until < math.inf:
            self.word &= sum(1 << each.bit for each in self.cell.file.outputs.values() if each.on_stop == "keep")
        self.joints = trajectory.state_at(time).position
        return trajectory.sample(np.append(np.arange(0, time, 0.01), time))[0]
