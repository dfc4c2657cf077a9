"""Steps as the text of a pulse job."""

import re
import time

from motiond.drivers.nx100.course import Step
from motiond.models.errors import ErrorCode, MotionError

MAX_STEPS = 9998  # line numbers end at 9999


def require_fit(steps: int) -> None:
    if steps > MAX_STEPS:
        raise MotionError(
            ErrorCode.TOO_LARGE, f"the job needs {steps} steps; split it at {MAX_STEPS}, the most that an NX100 numbers"
        )


def job_text(name: str, steps: list[Step], tool: int, comment: str) -> bytes:
    if not re.fullmatch(r"[A-Z][A-Z0-9]{0,7}", name):
        raise MotionError(
            ErrorCode.INVALID_REQUEST, f"{name[:40]!r} is no job name; use a letter and up to 7 more letters or digits"
        )
    require_fit(len(steps))
    positions: list[str] = []
    instructions = []
    for step in steps:
        if step.pulses is None:
            instructions.append(f"TIMER T={step.amount / 100:.2f}")
            continue
        label = f"C{len(positions):05d}"
        positions.append(f"{label}={','.join(map(str, step.pulses))}")
        instructions.append(f"MOVJ {label} VJ={step.amount / 100:.2f} PL={0 if step.exact else 1}")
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


def motion_lines(text: bytes) -> list[bytes]:
    """All of a job that decides how the arm moves, without what a controller may rewrite as it stores it."""
    kept = (line for line in text.splitlines() if not line.startswith(b"/") or line.startswith((b"///TOOL", b"///POS")))
    return [re.sub(rb"\bC0+(?=\d)", b"C", line).strip() for line in kept if line.strip()]
