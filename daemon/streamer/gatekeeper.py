"""Holds the robot before a closed gate, and finds the faults of waits and of zones that an input lifts.

Where the plan stops anyway, the setpoints wait there. Elsewhere the robot brakes on its path, on the last tick from
which it can: before each tick the ramp that would follow it is rolled out, so the stop is known to end in time.
"""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from motiond.daemon.cell.cell_file import CellFile
from motiond.daemon.cell.signal_tables import names_of
from motiond.daemon.jobs.gates.gate import CREEP_RATE, Gate
from motiond.daemon.streamer.clocks import Clock
from motiond.daemon.streamer.messages import InputLevels
from motiond.daemon.streamer.pending_outputs import PendingOutputs
from motiond.models.errors import ErrorCode, MotionError

_INSTANT = 1e-5  # s


@dataclass(slots=True, eq=False)
class _NearGate:
    gate: Gate
    was_open: bool = False
    stoppable: bool = False  # it is closed, and the robot is known to be able to stop for it
    waited: float = 0.0  # s that the robot has stood before it, holds left out
    announced_at: float = math.inf


class Gatekeeper:
    """Call `update` before each setpoint.

    Attributes:
        closed_at: the time of the first gate that is closed for want of an input.
        limit: the time of a stop that the robot must not leave.
        ceiling: the highest rate that is allowed.
        awaited: the inputs that the robot brakes or stands for, as bits.
        awaited_levels: that those inputs must have, as bits.
        announced: the outputs of the watch zones that the robot is in or about to enter, as bits.
        waiting_move: the number of the move before which the setpoints stand, or 0.
    """

    def __init__(self, gates: Iterable[Gate], file: CellFile, outputs: PendingOutputs) -> None:
        self._file, self._outputs = file, outputs
        self._ahead, self._near = deque(gates), list[_NearGate]()
        self._braking_for: _NearGate | None = None
        self._updated_at = math.inf
        self.closed_at, self.limit, self.ceiling = math.inf, math.inf, 1.0
        self.awaited = self.awaited_levels = self.announced = self.waiting_move = 0

    def refusal(self, now: float, inputs: InputLevels) -> MotionError | None:
        """A jog that waited would move the robot long after its button was let go. A resume might wait for good."""
        for gate in self._ahead:
            if gate.required and (lacking := inputs.lacking(now, gate.inputs, gate.levels)):
                problem = f"{self._states(lacking, now, inputs)}, and a resume repeats no output that would change that"
                advice = "first set the output with a job that has no target, or start another job from here"
                return MotionError(ErrorCode.WAIT_NOT_MET, f"move {gate.move} would wait: {problem}; {advice}")
            if gate.timeout == 0 and (lacking := inputs.lacking(now, gate.inputs, gate.levels)):
                problem = f"the jog would go into zone {gate.zone!r}, and {self._states(lacking, now, inputs)}"
                return MotionError(ErrorCode.COLLISION, f"move {gate.move}: {problem}; jog away from it")
        return None

    @staticmethod
    def first_to_brake_for(gates: Iterable[Gate], now: float, inputs: InputLevels) -> float | None:
        """The time by which a robot that takes over in motion must be able to stop, if any."""
        for gate in gates:
            is_open = gate.time < 0 or (gate.kind == "zone" and not inputs.lacking(now, gate.inputs, gate.levels))
            if not is_open:
                return None if gate.at_rest and gate.kind == "wait" else gate.enter
        return None

    def splice(self, gates: Iterable[Gate], at: float) -> None:
        """Keep the gates on the way to the splice point, and go on with those of the job that takes over there."""
        self._near += map(_NearGate, self._ahead)
        self._near = [near for near in self._near if near.gate.time < at]
        for near in self._near:
            near.gate = near.gate.spliced(at)
        self._ahead = deque(gates)

    def update(self, now: float, time: float, rate: float, clock: Clock, inputs: InputLevels) -> MotionError | None:
        """Judge the gates, with the last setpoint at trajectory `time` and `rate` ordered. Return any fault."""
        while self._ahead and self._ahead[0].near <= time:
            self._near.append(_NearGate(self._ahead.popleft()))
        elapsed, self._updated_at = max(now - self._updated_at, 0.0), now
        self.limit, self.awaited, self.announced, self.waiting_move = math.inf, 0, 0, 0
        self._near = [near for near in self._near if not _is_behind(near.gate, now, time, clock)]

        closed, braking_for, bound = [], None, math.inf  # the robot will not pass `bound`
        lost = None
        for near in self._near.copy():
            gate = near.gate
            if self._is_open(near, now, time, bound, inputs):
                near.was_open, near.stoppable = True, False
                continue
            if gate.at_rest and clock.can_wait_at(gate.time):
                self.limit, bound = min(self.limit, gate.time), min(bound, gate.time)
            elif near.stoppable or clock.can_brake_by(gate.enter):
                near.stoppable, braking_for, bound = True, braking_for or near, min(bound, gate.enter)
            elif gate.kind == "zone" or (gate.kind == "wait" and not near.was_open):
                lost = lost or self._lost(gate, now, inputs)  # it may still slide into a watch zone behind this gate
                continue
            else:  # the wait held for as long as the robot could have stopped, or the watch zone is announced
                if gate.kind == "wait":
                    self._near.remove(near)
                continue
            closed.append(near)
        if lost:
            return lost
        self.closed_at = next((near.gate.time for near in closed if near.gate.kind != "watch"), math.inf)
        self._brake_for(braking_for, time, rate, clock)
        return self._wait(closed[0], now, time, elapsed if rate else 0.0, clock, inputs) if closed else None

    def _is_open(self, near: _NearGate, now: float, time: float, bound: float, inputs: InputLevels) -> bool:
        gate = near.gate
        if gate.kind != "watch":
            return not (self._lacking(gate, now, inputs) or (gate.kind == "wait" and self._outputs_first(gate)))
        if time < gate.announce:
            return True
        if bound <= gate.enter:  # or a machine that waits for the robot to stay out would never open its door
            near.announced_at = math.inf
            return False
        near.announced_at = min(near.announced_at, now)
        self.announced |= gate.output
        return now - near.announced_at >= gate.lead

    def _lacking(self, gate: Gate, now: float, inputs: InputLevels) -> int:
        stale = gate.inputs & inputs.unsettled if gate.kind == "wait" else 0
        return stale | inputs.lacking(now, gate.inputs, gate.levels)

    def _outputs_first(self, gate: Gate) -> bool:
        """Whether an output that comes before the gate has yet to switch."""
        return self._outputs.next_time <= gate.time + _INSTANT

    def _brake_for(self, near: _NearGate | None, time: float, rate: float, clock: Clock) -> None:
        if near is not self._braking_for:
            self._braking_for, self.ceiling = near, 1.0
        if near is None or rate == 0:
            return
        if self.ceiling == 0 and clock.stands(0.0) and time < self._outputs.next_time <= near.gate.time:
            self.ceiling = CREEP_RATE  # that output may be what opens the gate
        if self.ceiling and not clock.can_brake_by(near.gate.time, after=min(rate, self.ceiling), limit=self.limit):
            self.ceiling = 0.0

    def _wait(
        self, near: _NearGate, now: float, time: float, elapsed: float, clock: Clock, inputs: InputLevels
    ) -> MotionError | None:
        gate, braking = near.gate, self.ceiling < 1
        stands = time >= self.limit - _INSTANT or (self.ceiling == 0 and clock.stands(0.0))
        if braking or stands:
            self.awaited, self.awaited_levels = self._lacking(gate, now, inputs), gate.levels
        if not stands:
            return None
        self.waiting_move = gate.move
        near.waited += elapsed if self._outputs.next_time > time + _INSTANT else 0.0  # the outputs that ask come first
        if near.waited <= gate.timeout or not self.awaited:
            return None
        place = f" before zone {gate.zone!r}" if gate.zone else ""
        problem = (
            f"move {gate.move} has waited {gate.timeout:g} s{place}, and {self._states(self.awaited, now, inputs)}"
        )
        return MotionError(ErrorCode.WAIT_TIMEOUT, problem, value=near.waited, bound=gate.timeout)

    def _lost(self, gate: Gate, now: float, inputs: InputLevels) -> MotionError:
        states = self._states(self._lacking(gate, now, inputs) or gate.inputs, now, inputs)
        if gate.zone:  # the gate's move is the one that enters, and the robot may be many moves on
            problem = f"{states}, with the robot in zone {gate.zone!r}, or too near to stop outside"
        else:
            problem = f"move {gate.move}: {states}, with the robot too fast to stop for its wait"
        return MotionError(ErrorCode.INPUT_LOST, problem)

    def _states(self, bits: int, now: float, inputs: InputLevels) -> str:
        def state(name: str) -> str:
            bit = 1 << self._file.inputs[name].bit
            if not inputs.known(now) & bit:
                return "unknown, as its source is silent"
            level = "on" if inputs.levels & bit else "off"
            return f"{level}, but not reported since the outputs changed" if inputs.unsettled & bit else level

        return " and ".join(f"input {name!r} is {state(name)}" for name in names_of(bits, self._file.inputs))


def _is_behind(gate: Gate, now: float, time: float, clock: Clock) -> bool:
    """A zone counts until the real robot has left it."""
    if gate.kind == "wait":
        return time > gate.time and not (gate.at_rest and clock.can_wait_at(gate.time))
    return time > gate.leave and clock.has_passed(now, gate.leave)
