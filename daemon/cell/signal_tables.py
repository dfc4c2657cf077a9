"""The cell file's inputs, and the rules that tie zones to inputs and outputs. Light to import."""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta

from motiond.daemon.cell.work_tables import OutputTable
from motiond.models.schema import Record, unknown_name
from motiond.models.shapes import Zone

INPUT_BITS = 16
MAX_SIGNAL_ZONES = 32


class InputTable(Record, frozen=True):
    """Attributes:
    source: "plc" is register 3, for which HTTP may stand in while no PLC reports. "http" ignores register 3.
    response_time: s after a change of the outputs, in which its old level proves nothing to a wait.
    """

    bit: Annotated[int, Meta(ge=0, lt=INPUT_BITS)]
    source: Literal["plc", "http"] = "plc"
    response_time: Annotated[float, Meta(ge=0, le=60)] = 0.1


def names_of(bits: int, table: Mapping[str, InputTable | OutputTable]) -> list[str]:
    return [name for name, entry in table.items() if bits >> entry.bit & 1]


def require_known_signals(
    zones: Mapping[str, Zone], inputs: Mapping[str, InputTable], outputs: Mapping[str, OutputTable]
) -> None:
    if (count := sum(bool(zone.unless or zone.output) for zone in zones.values())) > MAX_SIGNAL_ZONES:
        raise ValueError(f"{count} zones have unless or an output; give {MAX_SIGNAL_ZONES} at most")
    for name, zone in zones.items():
        for key, what, signal, known in (
            ("unless", "input", zone.unless, inputs),
            ("output", "output", zone.output, outputs),
        ):
            if signal is not None and signal not in known:
                problem = unknown_name(what, signal, known) if known else f"list {signal!r} under [{what}s]"
                raise ValueError(f"zones.{name}.{key}: {problem}")
        if zone.output and (outputs[zone.output].lead or outputs[zone.output].lead_off):
            raise ValueError(f"outputs.{zone.output} belongs to watch zone {name!r}; give the lead to the zone")
