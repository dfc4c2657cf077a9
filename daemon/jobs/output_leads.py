"""Outputs that are switched a stated time before their place, as they come in a motion that runs as planned.

A running job does not use these times, since holds and overrides change them: its streamer looks ahead on each tick.
"""

from collections.abc import Iterator, Mapping

from motiond.daemon.cell.work_tables import OutputTable
from motiond.models.splice import SplicedTrajectory
from motiond.models.trajectory import INSTANT, TICK, Event, Trajectory


def led_switches(trajectory: Trajectory, outputs: Mapping[str, OutputTable]) -> list[Event]:
    """In order of time. Those of one output keep their order."""
    latest: dict[int, float] = {}
    switches = []
    for event, lead, sets_off in _with_leads(trajectory, outputs):
        latest[event.value] = max(event.time - lead, sets_off, latest.get(event.value, 0.0))
        switches.append(event._replace(time=latest[event.value]))
    return sorted(switches, key=lambda event: event.time)


def lead_notes(trajectory: Trajectory, outputs: Mapping[str, OutputTable]) -> list[str]:
    """For each output that is to go on along the way, too soon after a stop to get its lead."""
    notes: dict[int, str] = {}
    names = {output.bit: name for name, output in outputs.items() if output.lead}
    for event, lead, sets_off in _with_leads(trajectory, outputs) if names else ():
        if event.kind == "on" and INSTANT < (room := event.time - sets_off) < lead - TICK and event.value not in notes:
            notes[event.value] = (
                f"output {names[event.value]!r} leads by {room:.2f} s and not {lead:g} s at {event.time:.2f} s, "
                "as the robot stands until then; give a longer lead_in"
            )
    return list(notes.values())


def _with_leads(trajectory: Trajectory, outputs: Mapping[str, OutputTable]) -> Iterator[tuple[Event, float, float]]:
    """Each switch, its lead [s], and when the robot last set off. Nobody knows how long a stop will really take."""
    by_bit, motion, sets_off = {output.bit: output for output in outputs.values()}, SplicedTrajectory(trajectory), 0.0
    stops = iter([0.0, *(event.time for event in trajectory.events if event.kind == "stop")])
    stop = next(stops, None)
    for event in trajectory.events:
        if event.kind in ("on", "off"):
            while stop is not None and stop < event.time - INSTANT:
                sets_off, stop = stop + motion.dwell_at(stop + INSTANT), next(stops, None)
            yield event, by_bit[event.value].lead_of(event.kind == "on"), min(sets_off, event.time)
