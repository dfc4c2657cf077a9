"""What is kept of a job that has stopped. The state directory and the run log hold it as JSON, in rad, m and s."""

from bisect import bisect_right

import numpy as np
from msgspec import Raw, Struct, field, json

from motiond.daemon.jobs.job import Job
from motiond.daemon.jobs.joining import Handover, LeadMove
from motiond.daemon.jobs.planning import Plan
from motiond.daemon.jobs.turns import Turn
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.shapes import Held, in_order
from motiond.models.trajectory import INSTANT, JointState

_LANDMARKS = 16
_SAME_PATH = 1e-7  # rad, m or s


class Origin(Struct, frozen=True, omit_defaults=True):
    """All that it takes to plan the job again, and to tell that the plan is the same."""

    id: str
    job: Raw  # resolved, so that no reload changes it
    start: list[list[float]]  # position, velocity and acceleration
    move_ends: list[float]
    landmarks: list[list[float]]  # joints at some of its knots
    safe: dict[int, float] = field(default_factory=dict)  # when each safe move arrives, by its number
    carried: list[Held] = field(default_factory=list)  # at its start
    handover: Handover | None = None
    turn: Turn | None = None

    @classmethod
    def of(cls, job_id: str, job: bytes, start: JointState, plan: Plan) -> "Origin":
        state, ends = [values.tolist() for values in start], plan.move_ends.tolist()
        safe, carried = {number: float(time) for number, time in plan.safe.items()}, in_order(plan.carried)
        return cls(job_id, Raw(job), state, ends, _landmarks(plan).tolist(), safe, carried, plan.handover, plan.turn)

    @property
    def lead(self) -> list[LeadMove]:
        """The last moves of the jobs before, with which its plan begins. Numbers here do not count them."""
        return self.handover.lead if self.handover else []

    def decoded(self) -> Job:
        return json.decode(self.job, type=Job)

    @property
    def start_state(self) -> JointState:
        return JointState(*np.array(self.start))

    def is_planned_as(self, plan: Plan) -> bool:
        """`plan` counts the lead among its moves."""
        pairs = (self.move_ends, plan.move_ends[len(self.lead) :]), (self.landmarks, _landmarks(plan))
        return all(np.shape(old) == new.shape and np.allclose(old, new, 0, _SAME_PATH) for old, new in pairs)

    def safe_move_by(self, time: float) -> int | None:
        """The number of the last one that has arrived by then."""
        return max((number for number, arrival in self.safe.items() if arrival <= time + INSTANT), default=None)


class Stopped(Struct, frozen=True, omit_defaults=True):
    """How far the job and its recoveries have come. Times are those of the job's own prepared trajectory.

    Attributes:
        earliest, latest: between which the robot can be.
        setpoint: the time of the last one.
        switches_left: how many of the job's last switches have yet to happen.
        cut: the outputs with on_stop = "off" that were on when it stopped.
        farthest: where it stood before it was backed out.
        safe_target: joints beside the path, at the target of a safe move that blends, if it was backed out to there.
        unseen: [s] for which the robot was not measured as it stopped, and may have fallen behind unnoticed.
    """

    origin: Origin
    earliest: float
    setpoint: float
    latest: float
    switches_left: int
    cut: list[str] = field(default_factory=list)
    farthest: float = 0.0
    safe_target: list[float] | None = None
    unseen: float = 0.0

    @property
    def move(self) -> int:
        """The number of the one that the robot stands in, or is to begin."""
        return min(bisect_right(self.origin.move_ends, self._surely_passed) + 1, len(self.origin.move_ends))

    @property
    def safe_move(self) -> int | None:
        return self.origin.safe_move_by(self._surely_passed - INSTANT)

    @property
    def _surely_passed(self) -> float:
        """A stop at `latest` has been commanded at most."""
        return max(self.earliest + INSTANT, min(self.setpoint + INSTANT, self.latest - 2 * INSTANT))


def nothing_to_recover(reason: str) -> MotionError:
    return MotionError(ErrorCode.NOTHING_TO_RECOVER, f"there is nothing to recover: {reason}")


def _landmarks(plan: Plan) -> np.ndarray:
    trajectory = plan.prepared.trajectory
    return np.vstack([trajectory.coefficients[:: len(trajectory.coefficients) // _LANDMARKS + 1, :, 0], trajectory.end])
