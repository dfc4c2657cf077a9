"""Where a plan's gates stand. It goes by the motion as the controller will run it, and never by the inputs' state."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.jobs.gates.gate import Gate
from motiond.daemon.jobs.job import Job, Move
from motiond.daemon.jobs.preparing import as_prepared, corridor_of
from motiond.drivers.interface import PreparedMotion
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.events import SWITCHES, EventTable
from motiond.models.robot.dynamics.loaded import Loads
from motiond.models.trajectory import ALLOWED_STEPS, INSTANT, TICK, Event, Trajectory
from motiond.planners.sequence.slowing.interface import PredictedTracking
from motiond.planners.timing.s_curve import braking_time
from motiond.planners.timing.speed_override import RampLimits
from motiond.planners.timing.torque import usable_limits
from motiond.planners.verifier.collision import CollisionChecker
from motiond.planners.verifier.collision.holds import Hold
from motiond.planners.verifier.collision.passes import Corridor, Guest, Pass, corridors_of, find_passes, only_leaves

MAX_GATES = 2000
ROOM = 0.001  # m around a zone, besides what the robot may stray
STAND_OFF = 0.05  # s of the plan before a zone, so that the robot can stop again if the input only flickers
NEAR_STOP = 0.3  # s of the plan; a zone that is this near after a stop is waited for at the stop

_BRAKING_SAMPLES = 200
_MAX_ROUNDS = 4


def place_gates(
    job: Job,
    cell: Cell,
    checker: CollisionChecker,
    holds: Sequence[Hold],
    loads: Loads | None,
    planned: Trajectory,
    tracking: PredictedTracking,
    prepare: Callable[[Trajectory], tuple[PreparedMotion, RampLimits]],
) -> tuple[PreparedMotion, RampLimits, tuple[Gate, ...]]:
    """The prepared motion, the limits of its ramps, and its gates in order of time.

    A controller that owns the clock can wait only where it stops. It gets a "gate" event at each such place, and the
    plan is prepared again.
    """
    for _ in range(_MAX_ROUNDS):
        prepared, ramp_limits = prepare(planned)
        if not (checker.scene.passable or any(move.wait for move in job.moves)):
            return prepared, ramp_limits, ()
        placer = _Placer(job, cell, prepared, ramp_limits._replace(table=_braking_limits(ramp_limits, loads, planned)))
        gates = placer.gates(checker, as_prepared(holds, planned, prepared), tracking)
        if not (missing := placer.missing_stops(gates)):
            return prepared, ramp_limits, gates
        scale = planned.duration / prepared.trajectory.duration
        events = [*planned.events, *(Event(scale * gate.time, "gate", gate.move) for gate in missing)]
        planned = Trajectory(planned.knot_times, planned.coefficients, planned.end, sorted(events, key=_time_of))
    problem = f"it grazes zone {missing[0].zone!r}, and the controller finds no place to wait"
    remedy = "leave more room, or stop at a target before the zone"
    raise MotionError(ErrorCode.COLLISION, f"{problem}; {remedy}").in_move(missing[0].move)


def _time_of(event: Event) -> float:
    return event.time


def _braking_limits(ramp_limits: RampLimits, loads: Loads | None, planned: Trajectory) -> Floats:
    """To estimate braking times with, since torque may allow far less than the acceleration limits do."""
    if loads is None or loads.torque_limits is None:
        return ramp_limits.table
    joints = planned.sample(np.linspace(0.0, planned.duration, _BRAKING_SAMPLES))[0]
    return np.asarray(np.min([usable_limits(robot, ramp_limits.table, joints) for robot in set(loads.robots)], axis=0))


class _Placer:
    def __init__(self, job: Job, cell: Cell, prepared: PreparedMotion, ramp_limits: RampLimits) -> None:
        self._job, self._cell, self._prepared, self._ramp_limits = job, cell, prepared, ramp_limits
        self._capabilities = cell.driver.capabilities()
        self._trajectory = trajectory = prepared.trajectory
        self._events = events = EventTable.of(trajectory.events)
        self._outputs, self._move_ends = events.only(*SWITCHES).times, events.only("move").times
        self._move_numbers = events.only("move").values  # a recovery's begin anywhere, and may count down
        moving = trajectory.coefficients[:, :, 1:].any(axis=(1, 2))
        self._motion_begins = np.append(trajectory.knot_times[:-1][moving], trajectory.duration)
        self._stops = events.only("stop", *(("wait", "gate") if self._capabilities.owns_clock else ())).times

    def gates(self, checker: CollisionChecker, holds: Sequence[Hold], tracking: PredictedTracking) -> tuple[Gate, ...]:
        gates = [*self._waits(), *self._zone_gates(checker, holds, tracking)]
        if len(gates) > MAX_GATES:
            problem = f"the job waits or enters a zone with a signal {len(gates)} times; split it at {MAX_GATES}"
            raise MotionError(ErrorCode.TOO_LARGE, problem)
        # A ramp in a curve may be several times as gentle as the limits allow.
        braking = 4 * braking_time(self._ramp_limits.table[0], self._ramp_limits.table) + 1
        horizon = max([braking, *(gate.time - gate.announce for gate in gates)])
        gates.sort(key=lambda gate: (gate.time, gate.kind == "watch"))
        return tuple(gate._replace(near=gate.time - horizon) for gate in gates)

    def missing_stops(self, gates: tuple[Gate, ...]) -> list[Gate]:
        """The gates at which a clock's owner would not stop. Far from a stop, a watch zone is only announced."""
        if not self._capabilities.owns_clock:
            return []
        begins_at_stop = len(self._stops) and self._stops[0] < INSTANT
        return [
            gate
            for gate in gates
            if (not gate.at_rest and gate.kind != "watch")
            or (gate.at_rest and gate.time < INSTANT and not begins_at_stop)
        ]

    def _waits(self) -> Iterator[Gate]:
        for time, _, number in self._events.only("wait"):
            move, bits = self._job.moves[number - 1], self._cell.file.inputs
            if not self._stands_at(time):  # the outputs of the move before come first, even those within its blend
                before = self._move_ends[self._move_numbers < number].max(initial=0.0)
                time = max(time, self._last_output_before(before) + TICK)
            yield Gate(
                "wait",
                number,
                time,
                at_rest=self._stands_at(time) or self._is_stop(time),
                enter=time,
                leave=time,
                inputs=sum(1 << bits[name].bit for name in move.wait),
                levels=sum(level << bits[name].bit for name, level in move.wait.items()),
                timeout=move.timeout or math.inf,
            )

    def _zone_gates(
        self, checker: CollisionChecker, holds: Sequence[Hold], tracking: PredictedTracking
    ) -> Iterator[Gate]:
        room = ROOM + max(tracking.tolerance, tracking.zone_margin.distance if tracking.zone_margin else 0.0)
        names = [zone.name for zone in checker.scene.passable]
        guests = [Guest(checker), *(Guest(checker.part_alone(hold.held), hold.begin, hold.end) for hold in holds)]
        widened = [[each._replace(zone=each.zone.zone_alone(name).widened(room)) for each in guests] for name in names]
        at_start = checker.carrying(frozenset(hold.held for hold in holds if hold.begin <= self._departure(0.0)))
        for name, passes in zip(names, find_passes(widened, self._corridors()), strict=True):
            zone = at_start.zone_alone(name)
            starts_inside = not zone.is_clear(self._trajectory.start)
            for each in passes:
                if self._cell.file.zones[name].unless is None:
                    yield self._watch_gate(name, each, starts_inside)
                elif not self._is_way_out(each, zone.widened(room), starts_inside):
                    yield self._lifted_gate(name, each)

    def _corridors(self) -> Iterator[Corridor]:
        prepared, smoothing = self._prepared, self._cell.driver.smoothing()
        yield from corridors_of(
            prepared.trajectory, self._events.only("stop").times, smoothing.longest if smoothing else 0
        )
        if corridor := corridor_of(prepared):
            yield from corridor.by_tick()

    def _is_way_out(self, passage: Pass, zone: CollisionChecker, starts_inside: bool) -> bool:
        """As with any zone, the robot may leave from its edge, and a jog even from inside it."""
        if passage.enter > 0:
            return False
        if (sets_off := self._departure(0.0)) >= self._trajectory.duration:
            return True
        is_jog = self._move_at(sets_off)[1].jog is not None
        return (is_jog or not starts_inside) and only_leaves(zone, self._trajectory, passage.leave)

    def _lifted_gate(self, name: str, passage: Pass) -> Gate:
        enter = passage.enter or self._departure(0.0)  # outputs at the start may be what opens the door
        last_output = self._last_output_before(enter + INSTANT)
        time = max(min(max(enter - STAND_OFF, last_output + TICK), enter), 0.0)
        stop = self._last_departure(enter)
        if at_rest := stop >= max(time - NEAR_STOP, last_output - INSTANT):
            time = stop
        number, move = self._move_at(enter)
        bit = 1 << self._cell.file.inputs[str(self._cell.file.zones[name].unless)].bit
        timeout = 0.0 if move.jog is not None else move.timeout or math.inf
        return Gate(
            "zone", number, time, at_rest, enter, passage.leave, inputs=bit, levels=bit, timeout=timeout, zone=name
        )

    def _watch_gate(self, name: str, passage: Pass, starts_inside: bool) -> Gate:
        """Its output comes on `lead` seconds before the robot would have to brake to stay outside."""
        zone, (enter, leave) = self._cell.file.zones[name], passage
        speeds = np.abs(self._ramp_limits.trajectory.sample(enter - np.linspace(0.0, 1.0, 21))[1]).max(axis=0)
        warning = braking_time(speeds, self._ramp_limits.table) + zone.watch_lead + 2 * TICK
        near_stop = NEAR_STOP
        if self._capabilities.owns_clock:  # the arm may be ahead of what was last seen of it
            warning = near_stop = warning + self._capabilities.max_lag
        time, stop = max(enter - STAND_OFF, 0.0), self._last_departure(enter)
        if starts_inside and enter == 0:  # its output is on already
            time, at_rest = -TICK, False
        elif at_rest := stop >= time - near_stop:
            time = stop
        # From a stop, the robot has nothing to brake.
        announce = time - (zone.watch_lead + 2 * TICK if at_rest else warning)
        return Gate(
            "watch",
            self._move_at(enter)[0],
            time,
            at_rest,
            enter,
            leave,
            zone=name,
            output=1 << self._cell.file.outputs[str(zone.output)].bit,
            lead=zone.watch_lead,
            announce=announce,
        )

    def _move_at(self, time: float) -> tuple[int, Move]:
        number = int(self._move_numbers.take(self._move_ends.searchsorted(time + INSTANT), mode="clip"))
        return number, self._job.moves[number - 1]

    def _last_output_before(self, time: float) -> float:
        count = self._outputs.searchsorted(time)
        return float(self._outputs[count - 1]) if count else -math.inf

    def _stands_at(self, time: float) -> bool:
        return bool((np.abs(self._trajectory.state_at(time).velocity) <= ALLOWED_STEPS[1]).all())

    def _is_stop(self, time: float) -> bool:
        return bool((np.abs(self._stops - time) < INSTANT).any())

    def _departure(self, stop: float) -> float:
        """When the plan goes on from a stop, after any dwell."""
        if not self._stands_at(stop):
            return stop
        return float(self._motion_begins[self._motion_begins.searchsorted(stop - INSTANT)])

    def _last_departure(self, time: float) -> float:
        """From the last stop up to `time`. A start at rest is one."""
        if count := self._stops.searchsorted(time + INSTANT):
            return min(self._departure(float(self._stops[count - 1])), time)
        return min(self._departure(0.0), time) if self._stands_at(0.0) else -math.inf
