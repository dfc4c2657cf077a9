"""From a job to a verified plan: resolve, lower, sequence, prepare, verify. A pure function of cell, job and start."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.carrying import LoadChange, load_changes, load_notes
from motiond.daemon.jobs.free_moves import (
    MAX_CAUTIOUS_ATTEMPTS,
    caution_may_help,
    more_cautious,
    sparing_tool_paths,
    with_free_move_hint,
)
from motiond.daemon.jobs.gates.effects import gate_notes, move_ends, needless_zones
from motiond.daemon.jobs.gates.gate import Gate
from motiond.daemon.jobs.gates.placing import place_gates
from motiond.daemon.jobs.job import Job
from motiond.daemon.jobs.joining import Ending, Handover, LeadMove, own_numbers, reason_to_stop, with_lead
from motiond.daemon.jobs.library import Library, load_library
from motiond.daemon.jobs.lowering import lower
from motiond.daemon.jobs.output_leads import lead_notes
from motiond.daemon.jobs.preparing import (
    as_prepared,
    loads_as_prepared,
    prepare_motion,
    thinning_notes,
    verified_demand,
    verify_clear,
)
from motiond.daemon.jobs.process_paths import process_notes
from motiond.daemon.jobs.process_places import placed, with_row
from motiond.daemon.jobs.start_check import check_start
from motiond.daemon.jobs.target_check import verify_job_targets
from motiond.daemon.jobs.turns import Turn, refusal_of_all, turned, turns_of
from motiond.daemon.jobs.unit_hints import hinted_by_number, unit_notes
from motiond.daemon.system.malloc_trim import trim_after_freeing
from motiond.drivers.interface import PreparedMotion
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.dynamics.loaded import Demand, Loads
from motiond.models.shapes import NOTHING, Carried
from motiond.models.trajectory import INSTANT, JointState, Trajectory
from motiond.planners.cartesian.feed_rate import KEPT_SPEED_SHARE
from motiond.planners.compensation.history import History
from motiond.planners.sequence.carrying import holds_of
from motiond.planners.sequence.choice.search import choice_may_help
from motiond.planners.sequence.context import Caution
from motiond.planners.sequence.ik_effort import IkEffort
from motiond.planners.sequence.legs import MoveTimes
from motiond.planners.sequence.notes import Note, worded
from motiond.planners.sequence.out_of_range import robot_for_jogging_back
from motiond.planners.sequence.retracing.course import Retracing
from motiond.planners.sequence.sequencer import LoweredJob, SequencedJob, Sequencer
from motiond.planners.sequence.slowing.interface import PredictedTracking, Slowing
from motiond.planners.sequence.takeover import OpenEnd, Takeover
from motiond.planners.sequence.targets import IkSolvers
from motiond.planners.timing.speed_override import RampLimits
from motiond.planners.verifier import verify
from motiond.planners.verifier.collision.holds import Hold

# Of one turn of a job. Finding a plan at all takes at most 3 choices of solutions times 6 degrees of caution, which is
# never cut short. The rest is for better plans, around needless zones and for less energy: each is such a search again.
MAX_PLANNINGS = 4 * (1 + MAX_CAUTIOUS_ATTEMPTS)


@dataclass(frozen=True)
class Plan:
    trajectory: Trajectory  # as planned
    prepared: PreparedMotion  # as the controller will run it
    ramp_limits: RampLimits
    seed: int
    ik: list[IkEffort]
    notes: list[str]  # where it differs from what was asked for
    path_tolerance: float  # m that the real tool keeps to lines, arcs and splines
    tools: frozenset[str]  # those that counted as mounted when it was checked for collisions
    gates: tuple[Gate, ...]  # where it waits for a signal, in order of time
    move_ends: Floats  # for each move, the prepared trajectory's time at which it is over, with its dwell
    carried: Carried  # at its start
    load_changes: tuple[LoadChange, ...]
    turn: Turn | None = None  # the one of the job's `turns` that it takes
    open_end: OpenEnd | None = None  # only until `ending` has been made of it
    ending: Ending | None = None  # where the next job can blend on
    handover: Handover | None = None  # what it was planned from, besides its start
    lead_ends: tuple[float, ...] = ()  # when each earlier job whose last moves it begins with is over
    first_wait: Mapping[str, bool] = field(default_factory=dict)  # of the job's own first move
    times: Sequence[MoveTimes] = ()  # of each move in `trajectory`; they stay with the planner
    safe: dict[int, float] = field(default_factory=dict)  # when each safe move arrives, as prepared, by its number
    is_recoverable: bool = False  # it is more than jogs, dwells and switches
    retracing: Retracing | None = None  # of a recovery
    demand: Demand | None = None  # of the job's own moves, as prepared; None if the dynamics are unknown
    loads: Loads | None = None  # by the prepared trajectory's time; they stay with the planner
    move_tools: Sequence[str | None] = ()  # of each move of the job, or of the one that it recovers

    @property
    def begins(self) -> float:
        """When the job's own moves do."""
        return self.lead_ends[-1] if self.lead_ends else 0.0

    def progress_at(self, time: float) -> float:
        """From 0 to 1."""
        duration = self.prepared.trajectory.duration
        return min((time - self.begins) / (duration - self.begins), 1.0) if duration > self.begins < time else 0.0

    def history_before(self, time: float, cell: Cell) -> list[list[list[list[float]]]] | None:
        """For the `Handover` to a job that takes over then, on a controller with a filter."""
        if (smoothing := cell.driver.smoothing()) is None:
            return None
        earlier, prepared = self.handover.lowered(cell).history if self.handover else None, self.prepared
        return list(
            np.array(History.before(time, prepared.trajectory, prepared.correction, earlier, smoothing)).tolist()
        )

    def move_at(self, time: float) -> int:
        """The number of the move that runs at that time."""
        index = min(int(self.move_ends.searchsorted(time)), len(self.move_ends) - 1)
        return self.retracing.move_numbers[index] if self.retracing else index + 1

    def carried_at(self, time: float) -> Carried:
        """The parts that the robot holds from that time on."""
        passed = (change for change in self.load_changes if change.time <= time)
        return reduce(lambda carried, change: change.applied(carried), passed, self.carried)

    @property
    def speed_share(self) -> float:
        """Of its planned speeds, at which the controller runs it."""
        return self.trajectory.duration / self.prepared.trajectory.duration if self.trajectory.duration else 1.0


class JobPlanner:
    """Plans for one cell, in one thread at a time. Without a `library`, it reads the cell's stored programs itself."""

    def __init__(self, cell: Cell, library: Library | None = None) -> None:
        self._cell, self.library = cell, library or load_library(cell)
        self.solvers = IkSolvers(cell.robot, cell.file.planning.ik, cell.policy)
        driver = cell.driver
        self._sequencer = Sequencer(
            self.solvers, driver.smoothing(), driver.accuracy(cell.robot), driver.thinning_error()
        )
        self._plannings = 0  # of the present turn

    @property
    def cell(self) -> Cell:
        return self._cell

    def slowing(self, job: LoweredJob, start: JointState) -> Slowing:
        """What keeps this cell's real robot to a motion."""
        return self._sequencer.slowing(job, start)

    def plan(self, job: Job, start: JointState, carried: Carried = NOTHING, handover: Handover | None = None) -> Plan:
        """The verified motion from `start`, where those parts are `carried`, to rest, or a `MotionError`.

        If `start` is moving, the job must begin with a joint move, a line or an arc, on a driver that splices.
        With a lead in its `handover`, the plan begins with the last moves of the jobs before.
        """
        if start.moving and not self._cell.driver.capabilities().splices:
            problem = f"the {self._cell.driver.kind} driver cannot start a job in motion; send it once the robot stands"
            raise MotionError(ErrorCode.UNSUPPORTED, problem)
        if job.recover:
            raise MotionError(ErrorCode.NOTHING_TO_RECOVER, "only the daemon that ran a job can recover it")
        job = self.library.resolve(job)
        if job.start_at:
            check_start(job.start_at, self._cell, self.solvers, start.position, handover.lead if handover else ())
        return (self._with_quickest_turn if job.turns else self._plan_resolved)(job, start, carried, handover)

    def _with_quickest_turn(self, job: Job, start: JointState, carried: Carried, handover: Handover | None) -> Plan:
        """Of equally quick ones, the first in the list."""
        best, refusals = None, []
        for turn in turns_of(job):
            try:
                plan = self._plan_resolved(turned(job, turn), start, carried, handover)
            except MotionError as error:
                refusals.append((turn, error.with_traceback(None)))
                continue
            if best is None or plan.prepared.trajectory.duration < best.prepared.trajectory.duration - INSTANT:
                best = replace(plan, turn=turn)
        if best is None:
            raise refusal_of_all(refusals)
        return best

    def _plan_resolved(self, own: Job, start: JointState, carried: Carried, handover: Handover | None) -> Plan:
        cell, lead = self._cell, handover.lead if handover else []
        job = with_lead(own, lead, cell)
        try:
            plan = self.plan_whole(job, start, carried, handover.lowered(cell) if handover else Takeover())
        except MotionError as error:
            raise reason_to_stop(error, lead) if lead else error from None
        if plan.open_end and cell.driver.capabilities().splices:
            plan = replace(plan, ending=Ending.of(job, lead, plan.open_end, plan.gates, cell))
        if handover or plan.open_end:
            plan = replace(plan, open_end=None, handover=handover, first_wait=own.moves[0].wait)
        return _without_lead(plan, lead) if lead else plan

    def plan_whole(self, job: Job, start: JointState, carried: Carried, takeover: Takeover) -> Plan:
        """Of a resolved job that has taken its turn, and has any lead among its moves."""
        self._plannings = 0
        try:
            lowered = lower(job, self._cell, carried)._replace(takeover=takeover)
        except MotionError as error:
            raise hinted_by_number(error, job.moves) from None
        try:
            if widened := robot_for_jogging_back(self._cell.robot, lowered.moves, start.position):
                return JobPlanner(replace(self._cell, robot=widened), self.library)._plan(job, lowered, start)
            return self._no_dearer_than_for_time(job, lowered, start)
        except MotionError as error:
            raise hinted_by_number(placed(error, lowered.moves), job.moves) from None

    def _no_dearer_than_for_time(self, job: Job, lowered: LoweredJob, start: JointState) -> Plan:
        """Each move saves joules on its own, but blends and a controller's slowing may undo that."""
        plan = self._around_needless_zones(job, lowered, start)
        if lowered.timing.prefer == "energy" and plan.demand:
            with suppress(MotionError):
                timely = self._around_needless_zones(
                    job, lowered._replace(timing=lowered.timing._replace(prefer="time")), start
                )
                if timely.demand and timely.demand.joules < plan.demand.joules:
                    return timely
        return plan

    def _around_needless_zones(self, job: Job, lowered: LoweredJob, start: JointState) -> Plan:
        """A free move is not to wait at a door that the job has no need of, if there is a way around."""
        plan, checker = self._with_solutions_that_work(job, lowered, start), lowered.checker
        if needless := needless_zones(lowered.moves, plan.gates, plan.prepared.trajectory, checker):
            in_force = checker.lifting({zone.name for zone in checker.scene.passable} - needless)
            with suppress(MotionError):
                return self._with_solutions_that_work(job, lowered._replace(checker=in_force), start)
        return plan

    def _with_solutions_that_work(self, job: Job, lowered: LoweredJob, start: JointState) -> Plan:
        """The nearest ones if they do. A refusal is that of the solutions which get farthest."""
        try:
            return self._plan(job, lowered, start)
        except MotionError as error:
            if not choice_may_help(error, lowered.moves[: error.move or 0]):
                raise
            refusal = error.with_traceback(None)
        for moves, notes in self._sequencer.choices(lowered, start):
            try:
                plan = self._plan(job, lowered._replace(moves=moves), start)
            except MotionError as error:
                refusal = error.with_traceback(None)
            else:
                return replace(plan, notes=worded(notes, len(lowered.takeover.timings)) + plan.notes)
        raise refusal

    def _plan(self, job: Job, lowered: LoweredJob, start: JointState) -> Plan:
        sequenced = self._sequenced(lowered, start)
        try:
            plan = self._verified(job, lowered, sequenced, start)
        except MotionError as error:
            if caution_may_help(error, lowered.moves):
                return self._with_more_caution(error, job, lowered, start)
            raise with_free_move_hint(error, sequenced.timeline, lowered.checker) from None
        if caution := sparing_tool_paths(lowered.moves, plan.speed_share):
            with suppress(MotionError):
                gentler = self._with(caution, job, lowered, start)
                is_quicker = gentler.prepared.trajectory.duration < plan.prepared.trajectory.duration
                if is_quicker or gentler.speed_share >= KEPT_SPEED_SHARE:
                    return gentler
        return plan

    def _with_more_caution(self, refusal: MotionError, job: Job, lowered: LoweredJob, start: JointState) -> Plan:
        """For a job whose free moves, as the controller would run them, were refused."""
        caution, error = Caution(), refusal
        for attempt in range(MAX_CAUTIOUS_ATTEMPTS):
            try:
                return self._with(caution := more_cautious(caution, error, attempt), job, lowered, start)
            except MotionError as again:
                if not caution_may_help(error := again, lowered.moves):
                    break
        raise refusal

    def _with(self, caution: Caution, job: Job, lowered: LoweredJob, start: JointState) -> Plan:
        lowered = lowered._replace(caution=caution)
        return self._verified(job, lowered, self._sequenced(lowered, start), start)

    def _sequenced(self, lowered: LoweredJob, start: JointState) -> SequencedJob:
        """The budget is a count and not a time, so that a replay or a recovery comes to the same plan."""
        if self._plannings == MAX_PLANNINGS:
            raise MotionError(ErrorCode.TOO_LARGE, f"the job has been planned {MAX_PLANNINGS} times")
        self._plannings += 1
        return self._sequencer.plan(lowered, start)

    def _verified(self, job: Job, lowered: LoweredJob, sequenced: SequencedJob, start: JointState) -> Plan:
        timeline = sequenced.timeline
        planned = timeline.trajectory
        trim_after_freeing(planned.coefficients.nbytes)  # the legs that it was joined from
        verify_job_targets(job, self._cell, timeline, sequenced.plan_tolerance)
        plan = self.prepared(
            job, lowered, planned, holds_of(timeline.times), sequenced.loads, sequenced.tracking, start
        )

        notes = unit_notes(job.moves) + sequenced.notes
        notes += map(Note, thinning_notes(job, planned, plan.prepared))
        notes += gate_notes(job.moves, plan.gates, self._cell) + load_notes(job.moves, lowered.moves)
        notes += map(Note, lead_notes(plan.prepared.trajectory, self._cell.file.outputs))
        notes = [with_row(note, lowered.moves) for note in notes]
        notes += process_notes(job.moves, lowered.moves, self._cell)
        return replace(
            plan,
            ik=sequenced.efforts,
            notes=worded(notes, len(lowered.takeover.timings)),
            move_ends=move_ends(job.moves, timeline, plan.prepared.trajectory),
            open_end=sequenced.open_end,
            times=timeline.times,
            move_tools=[move.tool for move in job.moves],
            safe={n: timeline.times[n - 1].end / plan.speed_share for n, move in enumerate(job.moves, 1) if move.safe},
            is_recoverable=any(move.has_target and move.jog is None for move in job.moves),
        )

    def prepared(
        self,
        job: Job,
        lowered: LoweredJob,
        planned: Trajectory,
        holds: Sequence[Hold],
        loads: Loads | None,
        tracking: PredictedTracking,
        start: JointState,
    ) -> Plan:
        """A motion as the controller will run it, with its gates, verified against the limits and the zones.

        The plan lacks its notes and all that is about single moves.
        """
        cell, carried = self._cell, lowered.moves[0].carried

        def prepare(trajectory: Trajectory) -> tuple[PreparedMotion, RampLimits]:
            prepared = prepare_motion(job, cell, lowered, trajectory, tracking)
            return prepared, self._sequencer.ramp_limits(
                prepared.trajectory, tracking, loads_as_prepared(loads, planned, prepared)
            )

        prepared, ramp_limits, gates = place_gates(job, cell, lowered.checker, holds, loads, planned, tracking, prepare)
        verify(cell.robot, prepared.trajectory, start=start, goal=planned.end)
        loads = loads_as_prepared(loads, planned, prepared)
        demand = loads and verified_demand(loads, prepared.trajectory)
        verify_clear(lowered.checker, as_prepared(holds, planned, prepared), prepared, tracking)

        tolerance = tracking.tolerance + (prepared.path_tolerance or 0.0)
        tools = frozenset(shape.name for shape in lowered.checker.scene.capsules if shape.kind == "tool")
        seed, ends = lowered.timing.seed, prepared.trajectory.knot_times[-1:]
        changes = load_changes(lowered.moves, prepared.trajectory)
        plan = Plan(planned, prepared, ramp_limits, seed, [], [], tolerance, tools, gates, ends, carried, changes)
        return replace(plan, demand=demand, loads=loads) if loads else plan


def _without_lead(plan: Plan, lead: Sequence[LeadMove]) -> Plan:
    """As the job's client knows it: with each move's own number, and no word of the jobs before."""
    own, begins = own_numbers(lead), float(plan.move_ends[len(lead) - 1])
    return replace(
        plan,
        demand=plan.loads and plan.loads.demand(plan.prepared.trajectory, begins),
        gates=tuple(gate._replace(move=own(gate.move)) for gate in plan.gates),
        move_ends=plan.move_ends[len(lead) :],
        move_tools=plan.move_tools[len(lead) :],
        safe={own(number): time for number, time in plan.safe.items() if number > len(lead)},
        lead_ends=tuple(float(end) for each, end in zip(lead, plan.move_ends, strict=False) if each.ends_job),
    )
