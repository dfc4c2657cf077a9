"""The Modbus registers as a PLC programmer wants to read them."""

from collections.abc import Sequence

from msgspec import Struct

from motiond.daemon.modbus.registers import (
    OUTCOMES,
    PREFERENCES,
    STATES,
    BufferMode,
    Control,
    Flag,
    JobKind,
    Register,
    history_rows,
    to_floats,
)
from motiond.models.errors import ErrorCode

_FLOATS = (
    Register.LINE_SPEED,
    Register.TARGET,
    Register.JOINTS,
    Register.TURN,
    Register.POSE,
    Register.DURATION,
    Register.TOOL_SPEED,
)
_BITS = {Register.CONTROL: Control, Register.FLAGS: Flag}
_NAMES: dict[Register, dict[int, str]] = {
    Register.JOB_KIND: {kind.value: kind.name for kind in JobKind},
    Register.BUFFER_MODE: {mode.value: mode.name for mode in BufferMode},
    Register.PREFER: dict(enumerate(PREFERENCES)),
    Register.STATE: dict(enumerate(STATES)),
    Register.OUTCOME: {number: outcome or "none" for number, outcome in enumerate(OUTCOMES)},
    Register.ERROR: {0: "none"} | {code.value: code.name for code in ErrorCode},
}


class RegisterView(Struct):
    address: int
    name: str
    words: list[int]
    value: str
    meaning: str


def register_table(image: Sequence[int], joints: int, low_first: bool) -> list[RegisterView]:
    used = {Register.TARGET: 2 * max(joints, 6), Register.JOINTS: 2 * joints}
    views = []
    for register in Register:
        words = list(image[register.span][: used.get(register)])
        views.append(
            RegisterView(register.value, register.name, words, _value(register, words, low_first), register.meaning)
        )
    return views


def _value(register: Register, words: list[int], low_first: bool) -> str:
    if register in _FLOATS:
        return "  ".join(f"{round(number, 3) + 0.0:.7g}" for number in to_floats(words, low_first))
    if register is Register.HISTORY:
        return ", ".join(f"{row.number} {OUTCOMES[row.outcome] or 'open'}" for row in history_rows(words))
    if len(words) == 2:
        high, low = reversed(words) if low_first else words
        return f"0x{high:04X}{low:04X}"
    if register in _BITS:
        names = [name for name, bit in _BITS[register].__members__.items() if words[0] & bit]
        return f"{words[0]}: {_plain(', '.join(names) or 'none')}"
    if register in _NAMES:
        return f"{words[0]}: {_plain(_NAMES[register].get(words[0], 'not defined'))}"
    return " ".join(map(str, words))


def _plain(name: str) -> str:
    return name.lower().replace("_", " ")
