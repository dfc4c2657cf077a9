"""A change of the controls, as an event for each thing that changed."""

from collections.abc import Iterator
from typing import NamedTuple

from motiond.daemon.history.wording import hold_event, override_event
from motiond.daemon.runlog.records import EventRecord
from motiond.daemon.service.controls import Controls
from motiond.daemon.status.events import Kind


class Change(NamedTuple):
    subject: str
    record: EventRecord
    stands: bool  # it keeps the robot from running at full speed


def control_changes(before: Controls, after: Controls, source: str | None, now: float) -> Iterator[Change]:
    if (after.plc_governs, after.enable) != (before.plc_governs, before.enable):
        text = f"Enable {'on' if after.enable else 'off'}, from the PLC at {source}"
        yield Change("enable", EventRecord(now, Kind.ENABLE, text, source=source, on=after.enable), not after.enable)
    if after.abort != before.abort:
        text = f"Abort bit {'set' if after.abort else 'cleared'} by the PLC at {source}"
        yield Change("abort bit", EventRecord(now, Kind.ABORT_BIT, text, source=source, on=after.abort), after.abort)
    for name in dict.fromkeys([*after.held_by, *before.held_by]):
        if (held := name in after.held_by) != (name in before.held_by):
            yield Change(name, hold_event(now, name, held, source, after.held_by), held)
    if after.override not in (0, before.override):
        yield Change("override", override_event(now, after.override, source), after.override < 100)
