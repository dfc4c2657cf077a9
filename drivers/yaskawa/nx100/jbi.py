"""Steps as the text of a pulse job."""

import re
import time
from collections.abc import Mapping, Sequence

from motiond.drivers.yaskawa.nx100.pulse_path import Step
from motiond.models.errors import ErrorCode, MotionError

MAX_STEPS = 9998  # line numbers end at 9999
RELEASED = 96  # the integer variable in which the host counts the moves that a job may run


def require_fit(steps: int) -> None:
    if steps > MAX_STEPS:
        raise MotionError(
            ErrorCode.TOO_LARGE, f"the job needs {steps} steps; split it at {MAX_STEPS}, the most that an NX100 numbers"
        )


def gates(counts: Sequence[int]) -> dict[int, list[str]]:
    """Lines that keep a job waiting after each count of moves, from none to all, until the host has released more.

    The job ends by clearing the counter, so that a START at the pendant does not run it again.
    """
    counter = f"I{RELEASED:03d}"
    waits = {count: [f"*G{count}", f"JUMP *G{count} IF {counter}<={count}"] for count in counts}
    return waits | {counts[-1]: [*waits[counts[-1]], f"SET {counter} 0"]}


def job_text(
    name: str, steps: list[Step], tool: int, comment: str, after: Mapping[int, Sequence[str]] | None = None
) -> bytes:
    """`after` has further lines, by the count of steps that come before them."""
    if not re.fullmatch(r"[A-Z][A-Z0-9]{0,7}", name):
        raise MotionError(
            ErrorCode.INVALID_REQUEST, f"{name[:40]!r} is no job name; use a letter and up to 7 more letters or digits"
        )
    after = after or {}
    positions: list[str] = []
    instructions = [*after.get(0, ())]
    for count, step in enumerate(steps, 1):
        if step.pulses is None:
            instructions.append(f"TIMER T={step.operand / 100:.2f}")
        else:
            label = f"C{len(positions):05d}"
            positions.append(f"{label}={','.join(map(str, step.pulses))}")
            instructions.append(f"MOVJ {label} VJ={step.operand / 100:.2f} PL={0 if step.exact else 1}")
        instructions += after.get(count, ())
    require_fit(len(instructions))
    lines = [
        "/JOB",
        f"//NAME {name}",
        "//POS",
        f"///NPOS {len(positions)},0,0,0,0,0",
        *([f"///TOOL {tool}", "///POSTYPE PULSE", "///PULSE", *positions] if positions else []),
        "//INST",
        time.strftime("///DATE %Y/%m/%d %H:%M"),
        f"///COMM {comment}",
        "///ATTR SC,RW",
        "///GROUP1 RB1",
        "NOP",
        *instructions,
        "END",
    ]
    return "".join(f"{line}\r\n" for line in lines).encode("ascii")


def step_lines(text: bytes) -> list[int]:
    """The line numbers of a job's moves, and then of its END."""
    lines = text.splitlines()
    return [number for number, line in enumerate(lines[lines.index(b"NOP") :]) if line.startswith((b"MOVJ", b"END"))]


def motion_lines(text: bytes) -> list[bytes]:
    """All of a job that decides how the arm moves, without what a controller may rewrite as it stores it."""
    kept = (line for line in text.splitlines() if not line.startswith(b"/") or line.startswith((b"///TOOL", b"///POS")))
    return [re.sub(rb"\bC0+(?=\d)", b"C", line).strip() for line in kept if line.strip()]
