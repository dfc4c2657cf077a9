"""A gate, as the planner hands it to the streamer. All times are the prepared trajectory's."""

import math
from typing import Literal, NamedTuple

CREEP_RATE = 0.1  # at which a robot that has braked short of an output goes on to it


class Gate(NamedTuple):
    """The robot stands at `time`, or just before it, for as long as the gate is closed.

    A wait opens when its inputs have their levels, and a zone's gate when its input is on. That of a watch zone opens
    when its output has been on for `lead` seconds.
    """

    kind: Literal["wait", "zone", "watch"]
    move: int  # its number
    time: float
    at_rest: bool  # the robot stops at `time` anyway, so that waiting there takes no braking
    enter: float  # a gate that closes late still holds the robot, if it can stop by this time
    leave: float  # once the robot is past this time, the gate no longer matters
    near: float = -math.inf  # before this time it does not matter yet
    inputs: int = 0  # as bits
    levels: int = 0  # that those inputs must have
    timeout: float = math.inf  # s; 0 for a jog, which never waits
    zone: str = ""
    output: int = 0  # of a watch zone, as a bit
    lead: float = 0.0
    announce: float = math.inf  # from this time on, that output is on
    required: bool = False  # a wait that must hold for the job to start, since no output of the job will prompt it

    def spliced(self, at: float) -> "Gate":
        """In the time of a job that takes over at `at`, and answers for its own way from there."""
        times = {key: getattr(self, key) - at for key in ("time", "enter", "near", "announce")}
        return self._replace(**times, leave=min(self.leave - at, 0.0))
