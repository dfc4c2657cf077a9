"""The records of those events that today's daemon and the reader of old logs both put into words."""

from motiond.daemon.runlog.records import EventRecord
from motiond.daemon.status.events import Kind


def hold_event(time: float, name: str, on: bool, source: str | None, others: list[str]) -> EventRecord:
    """`others` are the holds that stand besides."""
    by = f" by {source}" if source else ""
    if on:
        return EventRecord(time, Kind.HOLD, f"Held: {name} set{by}", source=source, name=name)
    text = f"Still held by {', '.join(others)}" if others else "Resumed"
    return EventRecord(time, Kind.RESUME, f"{text}: {name} released{by}", source=source, name=name)


def override_event(time: float, percent: int, source: str | None) -> EventRecord:
    text = f"Speed override {percent} %" + (f", set by {source}" if source else "")
    return EventRecord(time, Kind.OVERRIDE, text, source=source, percent=percent)


def output_event(time: float, name: str, on: bool, why: str = "") -> EventRecord:
    return EventRecord(time, Kind.OUTPUT, f"Output {name} {'on' if on else 'off'}{why}", name=name, on=on)
