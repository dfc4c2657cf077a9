"""The cell's signals: tells the streamer the inputs, logs them, and sees which zones the robot is in."""

import time
from collections.abc import Mapping

import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.cell.signal_tables import names_of
from motiond.daemon.service.carried_parts import CarriedParts
from motiond.daemon.service.inputs import Inputs
from motiond.daemon.service.recorder import Recorder
from motiond.daemon.status.events import Kind
from motiond.daemon.streamer.link import StreamerLink
from motiond.daemon.streamer.messages import Sample
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.shapes import Carried

_STATES = {True: "on, from {}", False: "off, from {}", None: "unknown, as {} is silent"}


class CellSignals:
    """Attributes:
    awaited: the inputs that the robot brakes or stands for, as bits.
    """

    def __init__(self, cell: Cell, link: StreamerLink, recorder: Recorder, parts: CarriedParts) -> None:
        self._link, self._recorder, self._parts = link, recorder, parts
        self._inputs = Inputs(cell.file)
        self._logged = self._inputs.states(time.monotonic())
        self._sample: Sample | None = None
        self._dropped: set[str] = set()  # inputs that have ceased to be on since the last sample
        self._job_outputs: int | None = None
        self.awaited = self._awaited_on = 0
        self.take_cell(cell)

    def take_cell(self, cell: Cell) -> None:
        """Its zones and tools may be new, but not its inputs or outputs."""
        self._cell, file = cell, cell.file
        self._lifted = {name: zone.unless for name, zone in file.zones.items() if zone.unless is not None}
        self._watched = {
            name: 1 << file.outputs[zone.output].bit for name, zone in file.zones.items() if zone.output is not None
        }
        self.watch_outputs = sum(set(self._watched.values()))
        self._inside: dict[tuple[str, Carried], bool] = {}  # by zone and parts, for the joints of the last sample

    def states(self) -> dict[str, bool | None]:
        """Of the inputs, by name. None is unknown."""
        return self._inputs.states(time.monotonic())

    def hear_plc(self, master: str, word: int | None, beat: bool) -> None:
        if self._cell.file.inputs:
            self._log_inputs()  # a silence that has just ended is logged too
            self._inputs.hear_plc(time.monotonic(), master, word, beat)
            self.publish()

    def post(self, client: str, levels: Mapping[str, bool]) -> None:
        self._log_inputs()
        self._inputs.post(time.monotonic(), client, levels)
        self.publish()

    def note_outputs_read(self) -> None:
        self._inputs.note_outputs_read(time.monotonic())

    def note_outputs(self, word: int) -> None:
        """Those that jobs switch. Call it before the streamer hears of a switch, so that no stale input lets it on."""
        if self._job_outputs not in (None, word):
            self._inputs.note_outputs_changed(time.monotonic())
            self.publish()
        self._job_outputs = word

    def publish(self) -> None:
        if self._cell.file.inputs:
            self._link.send(self._inputs.levels())
            self._log_inputs()

    def take(self, sample: Sample) -> MotionError | None:
        """Return the fault if a zone has come into force with the robot in it, whether a job is running or not."""
        if self._sample is None or sample.joints != self._sample.joints:
            self._inside = {}
        self._sample = sample
        if (wait := (sample.awaited, sample.awaited & sample.awaited_levels)) != (self.awaited, self._awaited_on):
            self.awaited, self._awaited_on = wait
            self._log_wait()
        self._log_inputs()
        dropped, self._dropped = self._dropped, set()
        for zone, name in self._lifted.items():
            if name in dropped and sample.joints and self._is_inside(zone):
                state = "went off" if self._logged[name] is not None else "is unknown, as its source is silent,"
                return MotionError(ErrorCode.INPUT_LOST, f"input {name!r} {state} with the robot in zone {zone!r}")
        return None

    def watch_word(self, position_is_known: bool) -> int:
        """The outputs of the watch zones that the robot is in, is about to enter, or may be in."""
        sample = self._sample
        if not (self._watched and position_is_known and sample and sample.joints) or sample.problem:
            return self.watch_outputs
        if time.monotonic() - sample.measured_at > self._cell.driver.feedback_timeout:
            return self.watch_outputs
        return sample.announced | sum({bit for zone, bit in self._watched.items() if self._is_inside(zone)})

    def _is_inside(self, zone: str) -> bool:
        assert self._sample
        if (key := (zone, self._parts.now)) not in self._inside:
            checker = self._cell.collisions.carrying(self._parts.now).zone_alone(zone)
            self._inside[key] = not checker.is_clear(np.array(self._sample.joints))
        return self._inside[key]

    def _log_wait(self) -> None:
        names, on = (names_of(bits, self._cell.file.inputs) for bits in (self.awaited, self._awaited_on))
        levels = " and ".join(f"{name} to be {'on' if name in on else 'off'}" for name in names)
        text = f"Waiting for {levels}" if names else "No longer waiting"
        self._recorder.event(Kind.WAITING, text, name=", ".join(names) or None, on=bool(names))

    def _log_inputs(self) -> None:
        states = self.states()
        for name, state in states.items():
            if state is not self._logged[name]:
                source = self._inputs.source_of(name)
                text = f"Input {name} {_STATES[state].format(source)}"
                self._recorder.event(Kind.INPUT, text, source=source, name=name, on=state)
                if self._logged[name]:
                    self._dropped.add(name)
        self._logged = states


def prepare_zones(cell: Cell) -> None:
    """Make the tables and load the kernels with which `CellSignals` will look. Call it off the event loop."""
    for zone in cell.collisions.scene.passable:
        cell.collisions.zone_alone(zone.name).is_clear(cell.robot.home)
