"""Registers 10 to 43 as a job."""

import math

from motiond.daemon.job import Job, parse_job
from motiond.daemon.modbus.registers import PREFERENCES, JobKind, Register, to_floats
from motiond.models.errors import ErrorCode, MotionError


def job_from_registers(image: list[int], joints: int, low_first: bool) -> Job:
    kind, prefer = image[Register.JOB_KIND], image[Register.PREFER]
    if kind not in set(JobKind):
        raise MotionError(
            ErrorCode.UNKNOWN_JOB_KIND, f"register 10 is {kind}; job kinds are {Register.JOB_KIND.meaning}"
        )
    if prefer >= len(PREFERENCES):
        raise MotionError(ErrorCode.INVALID_REQUEST, f"register 12 is {prefer}; write {Register.PREFER.meaning}")
    if kind == JobKind.PROGRAM:
        raise MotionError(ErrorCode.UNKNOWN_NAME, f"this cell has no stored program {image[Register.PROGRAM]}")
    for register in (Register.TOOL, Register.FRAME):
        if image[register]:
            name = register.name.lower()
            raise MotionError(ErrorCode.UNKNOWN_NAME, f"this cell has no {name} {image[register]}; {register.meaning}")
    target = to_floats(image[Register.TARGET.span], low_first)
    move: dict[str, object] = {"joints": target[:joints]} if kind == JobKind.JOINTS else {"pose": target[:6]}
    if kind == JobKind.LINE:
        (speed,) = to_floats(image[Register.LINE_SPEED.span], low_first)
        if not math.isfinite(speed):
            raise MotionError(ErrorCode.NOT_FINITE, f"the line speed in registers 16 and 17 is {speed}")
        move |= {"path": "line", "speed": speed}
    return parse_job({"moves": [move], "prefer": PREFERENCES[prefer]}, "registers")
