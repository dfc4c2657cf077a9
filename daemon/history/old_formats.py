"""What the logs of motiond 0.1.0 can tell, as the records that today's daemon would have written."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from motiond.daemon.history.wording import hold_event, output_event, override_event
from motiond.daemon.runlog.records import CellRecord, Entry, EventRecord, JobRecord, OutcomeRecord
from motiond.daemon.status.events import Kind
from motiond.daemon.status.outcomes import Outcome

_CONTROLS = re.compile(r"(?:(?P<source>.*): )?(?:override (?P<percent>\d{1,3}) %|(?P<holds>.*))", re.DOTALL)


class OldFormat:
    """Such a log has the controls only as they stood after each change, and outputs only as their bits in the plan."""

    def __init__(self, header: CellRecord, earlier: "OldFormat | None") -> None:
        self._outputs = {str(output.bit): (name, output) for name, output in header.cell.outputs.items()}
        self._remark = (
            f"This log is from motiond {header.version}, which recorded neither its own starts and stops, "
            "nor the enable bit, queued jobs or numbers that were turned away"
        )
        self._now: float | None = None
        self._holds: list[str] = []
        self._percent: int = earlier._percent if earlier else 100
        self._to_cut_off: dict[str, None] = earlier._to_cut_off if earlier else {}  # on, with on_stop = "off"
        self._job: JobRecord | None = None  # the running one
        self._move = 0
        self._fault: EventRecord | None = None  # it waits for its job's outcome, which has the error's code

    def translate(self, record: Entry) -> Iterator[Entry]:
        if not isinstance(record, EventRecord | JobRecord | OutcomeRecord):
            return
        if self._now is None:
            yield EventRecord(record.time, Kind.OLD_LOG, self._remark)
        self._now = now = max(record.time, self._now or record.time)
        if isinstance(record, EventRecord):
            job, move = (self._job.id, self._move) if self._job else (None, None)
            yield from (replace(event, job=job, move=move) for event in self._event(record))
        elif isinstance(record, OutcomeRecord):
            yield from self._outcome(record)
        elif record.plan:
            self._job, self._move = record, 1
            yield replace(record, started=now, program=record.as_received.program if record.as_received else None)

    def _outcome(self, record: OutcomeRecord) -> Iterator[Entry]:
        if self._job and self._job.id == record.id:
            if fault := self._fault:
                error = record.error if record.outcome is Outcome.FAULTED else None
                yield replace(fault, error=error, job=record.id, move=self._move)
            self._job = self._fault = None
        yield record

    def _event(self, record: EventRecord) -> Iterator[EventRecord]:
        kind, time, message = record.kind, record.time, record.message
        if kind == "controls":
            yield from self._controls(time, message)
        elif kind == "move":
            moves = len(self._job.job.moves) if self._job and self._job.job else 1
            self._move = min(self._move + 1, moves)
        elif kind in ("on", "off"):
            name, output = self._outputs.get(message, (f"of bit {message}", None))
            self._to_cut_off.pop(name, None)
            if kind == "on" and output and output.on_stop == "off":
                self._to_cut_off[name] = None
            yield output_event(time, name, kind == "on")
        elif kind == Kind.FAULT and self._job:
            self._fault = replace(record, message=f"Fault, logged when braking had ended: {message}")
        elif kind == Kind.RESET:
            yield replace(record, message="The fault was reset")
        else:
            yield record
        if kind in (Kind.FAULT, Kind.ABORT):
            yield from (output_event(time, name, False, ", by the stop") for name in self._to_cut_off)
            self._to_cut_off.clear()

    def _controls(self, time: float, message: str) -> Iterator[EventRecord]:
        found = _CONTROLS.fullmatch(message)
        assert found is not None
        source, before = found["source"], (self._holds, self._percent)
        holds = found["holds"].split(", ") if found["holds"] else []
        percent = int(found["percent"] or 0) or self._percent
        if found["percent"] and not int(found["percent"]):
            holds = ["override 0"]
        yield from (hold_event(time, name, True, source, []) for name in holds if name not in self._holds)
        yield from (hold_event(time, name, False, source, holds) for name in self._holds if name not in holds)
        if percent != self._percent:
            yield override_event(time, percent, source)
        self._holds, self._percent = holds, percent
        if before == (holds, percent):
            text = f"The PLC at {source} took command, or changed its enable or abort bit{' or override' * bool(holds)}"
            yield EventRecord(time, "controls", text, source=source)
