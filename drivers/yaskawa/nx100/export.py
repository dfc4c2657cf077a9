"""A planned job as a Yaskawa job file (JBI), with its steps and DOUT lines, which runs with no daemon."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from motiond.drivers.export import Output, Program, ProgramExporter
from motiond.drivers.interface import DriverSettings, PreparedMotion
from motiond.drivers.yaskawa.nx100.host import is_our_name
from motiond.drivers.yaskawa.nx100.jbi import job_text
from motiond.drivers.yaskawa.nx100.pulse_path import MAX_TIMER, SAME_TIME, Step
from motiond.drivers.yaskawa.nx100.settings import Settings
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Event

APPROACH_SPEED = 500  # VJ=5.00, from wherever the arm stands to the job's start


class Exporter(ProgramExporter):
    settings: Settings

    def __init__(self, settings: DriverSettings, name: str) -> None:
        if not isinstance(settings, Settings):
            raise MotionError(
                ErrorCode.UNSUPPORTED,
                "a job file is written in the controller's pulses, which have no default; "
                "give --config a cell with driver kind nx100, pulses_per_degree and top_speeds",
            )
        self._name = name = name.upper()
        if is_our_name(name):
            raise MotionError(
                ErrorCode.INVALID_REQUEST, f"the driver keeps the job name {name} for itself; choose another"
            )
        self.settings = replace(settings, route="job")  # a job from a card is not held to the ring's few points

    def program(
        self,
        robot: Robot,
        prepared: PreparedMotion,
        planned_duration: float,
        outputs: Sequence[Output],
        switches: Sequence[Event],
    ) -> Program:
        settings, duration = self.settings, prepared.trajectory.duration
        job = _Instructions(robot, settings, outputs, prepared, switches)
        text = job_text(self._name, job.steps, settings.tool, "exported by motiond", job.after)
        slowed = f", slowed from {planned_duration:.2f} s" * (duration > planned_duration)
        summary = (
            f"job {self._name}, {len(job.steps)} steps, {sum(map(len, job.after.values()))} switches, "
            f"about {duration:.2f} s{slowed}, within {settings.tolerance:g} mm"
        )
        notes = [f"step 1 goes to the start at VJ={APPROACH_SPEED / 100:.2f}, on a path that is not checked"]
        if job.passing:
            notes.append(
                f"outputs that switch in passing come up to {settings.corner_time:g} s late (driver.corner_time), "
                "and the controller may slow down briefly at their steps"
            )
        return Program(text, summary, notes)


class _Instructions:
    """A job's steps, split so that each output switches at its place on the path.

    Attributes:
        steps: the approach, then the plan's moves and pauses.
        after: the DOUT lines, by the count of steps before them.
        passing: how many of those lines act while the arm moves.
    """

    def __init__(
        self,
        robot: Robot,
        settings: Settings,
        outputs: Sequence[Output],
        prepared: PreparedMotion,
        switches: Sequence[Event],
    ) -> None:
        self._trajectory, self._axes, self._outputs = prepared.trajectory, settings.axis_map(robot), outputs
        self._lag = settings.corner_time
        self._ahead = deque(_steps(prepared))
        self.steps = [Step(0.0, prepared.driver_data.pulses[0].astype(int).tolist(), APPROACH_SPEED, exact=True)]
        self.after: dict[int, list[str]] = {}
        self.passing = 0
        for event in switches:
            self._go_to(event.time)
            self.after.setdefault(len(self.steps), []).append(self._dout(event))
        while self._ahead:
            self._take()

    def _go_to(self, time: float) -> None:
        """Take the steps after which the arm has passed its place at that trajectory time."""
        while self._ahead and self.steps[-1].time < time - SAME_TIME and self._ahead[0].time <= time + SAME_TIME:
            self._take()
        if not self._ahead or (self._rests and self.steps[-1].time >= time - SAME_TIME):
            return
        # The controller switches as its command passes a point, and the arm trails the command.
        time += self._lag
        while self._ahead and self._ahead[0].time <= time:
            self._take()
            if self._rests:
                return
        self._split(time)
        self.passing += not self._rests

    @property
    def _rests(self) -> bool:
        return self.steps[-1].exact or self.steps[-1].pulses is None

    def _take(self) -> None:
        step, last = self._ahead.popleft(), self.steps[-1]
        in_one_pause = step.pulses is None and last.pulses is None and len(self.steps) not in self.after
        if in_one_pause and last.operand + step.operand <= MAX_TIMER:
            self.steps[-1] = step._replace(operand=last.operand + step.operand)
        else:
            self.steps.append(step)

    def _split(self, time: float) -> None:
        """Take the next move as far as that time. The new point lies on its chord, so the path stays as verified."""
        step, here = self._ahead[0], next(step.pulses for step in reversed(self.steps) if step.pulses)
        if step.pulses is None:
            return
        begin, end = self._axes.to_joints(np.array([here, step.pulses], float))
        share = _share_along(self._trajectory.sample([time])[0][0] - begin, end - begin)
        pulses = np.rint(np.add(here, share * np.subtract(step.pulses, here))).astype(int).tolist()
        if pulses == step.pulses:
            self._take()
        elif pulses != here:
            self.steps.append(Step(time, pulses, step.operand))

    def _dout(self, event: Event) -> str:
        output = next(output for output in self._outputs if output.bit == event.value)
        name = output.name
        if output.controller_output is None:
            raise MotionError(
                ErrorCode.INVALID_CELL,
                f"the job switches {name!r}, which a job file must do on the controller; "
                f"give outputs.{name} the n of its OT#(n), as in controller_output = 1",
            )
        if output.off_on_stop:
            raise MotionError(
                ErrorCode.UNSUPPORTED,
                f'outputs.{name} has on_stop = "off", but a job file leaves it on at a hold or an alarm; have the '
                "controller's own ladder switch it off, and then give the output controller_cuts_off = true",
            )
        return f"DOUT OT#({output.controller_output}) {event.kind.upper()}"


def _steps(prepared: PreparedMotion) -> Iterator[Step]:
    """The driver shortens a pause to make up for lost time. A gripper needs all of its dwell."""
    before = 0.0
    for step in prepared.driver_data.steps_from(0.0, 1.0):
        if step.pulses is None:
            step = step._replace(operand=max(step.operand, round(100 * step.time) - round(100 * before)))
        before = step.time
        if step.operand:
            yield step


def _share_along(offset: Floats, chord: Floats) -> float:
    return float(np.clip(offset @ chord / (chord @ chord), 0, 1))
