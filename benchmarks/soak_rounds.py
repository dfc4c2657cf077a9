"""What the soak does in one round, and how the simulator's true joints judge it. Joints are in degrees."""

import sys
import time
from collections import Counter

import numpy as np

from motiond.daemon.modbus.registers import OUTCOMES, BufferMode, Control, JobKind, Register
from motiond.models import load_robot
from motiond.models.errors import ErrorCode
from motiond.models.units import pose_to_user
from tests.daemon.harness import off_line, until

HOME = np.array([0.0, 10, -20, 0, 20, 0])
SWING = np.array([1.0, 0, 0, 0, 0, 0])  # of the first joint
BEHIND_POST = HOME - 50 * SWING
POST_RADIUS = 0.06  # m
AT_TARGET = 0.0101  # degrees: the driver's settle_tolerance, and the rounding of a Modbus float
AT_POSE = 0.0005  # m, and rad: what that tolerance allows at the flange
BLEND = 0.03  # m
DETOUR = 2  # degrees off the straight joint line


def cell_tables():
    """A post stands where the flange would be halfway to BEHIND_POST."""
    x, y, z = (1000 * load_robot("hp20d").fk(np.radians((HOME + BEHIND_POST) / 2))[:3, 3]).tolist()
    post = {"shape": "cylinder", "start": [x, y, 0], "end": [x, y, z + 1500], "radius": 1000 * POST_RADIUS}
    return {
        "driver": {"kind": "sim", "start": HOME.tolist(), "lag": 0.015},
        "limits": {"acceleration": 2000, "jerk": 50000},
        "inputs": {"go": {"bit": 0}},
        "zones": {"post": post, "floor": {"shape": "plane", "point": [0, 0, 0], "normal": [0, 0, 1]}},
    }


class Rounds:
    """Each round begins and ends at rest, on HOME's side of the post.

    Attributes:
        played, happened: by the name of a round, how often it was tried and how often the true motion showed its point.
        surprises: by kind.
    """

    def __init__(self, daemon, rng):
        self._daemon, self._rng, self._plant, self._plc = daemon, rng, daemon.plant, daemon.plc()
        self._post = daemon.robot.fk(np.radians((HOME + BEHIND_POST) / 2))[:2, 3]
        self._doing, self._number, self.sent = "", 0, 0
        self.outcomes, self.played, self.happened, self.surprises = Counter(), Counter(), Counter(), Counter()

    def play(self):
        shares = {self.short: 0.72, self.route: 0.04, self.replacement: 0.08, self.chain: 0.08, self.wait: 0.08}
        play = self._rng.choice(list(shares), p=list(shares.values()))
        self._doing, before = play.__name__, self.surprises.total()
        self._plant.take_motion()
        try:
            play()
        except Exception as error:
            self.surprise("error", repr(error))
        if self.surprises.total() > before:
            self._start_afresh()

    def surprise(self, kind, details):
        self.surprises[kind] += 1
        print(f"{time.strftime('%X')}, job {self.sent}, {self._doing}: {kind}: {details}", file=sys.stderr, flush=True)

    def short(self):
        self._meddled_job(JobKind.POSE if self._number % 2 else JobKind.JOINTS, self._near(HOME))

    def route(self):
        """There and back."""
        for goal, send in ((BEHIND_POST, self._meddled_job), (HOME, self._plain_job)):
            start, goal = self._plant.joints, self._near(goal)
            outcome = send(self._rng.choice([JobKind.FREE_JOINTS, JobKind.FREE_POSE]), goal)
            _, path = self._plant.take_motion()
            self.played["route"] += 1
            if len(path):
                gap = np.linalg.norm(self._daemon.robot.fk(path)[:, :2, 3] - self._post, axis=1).min() - POST_RADIUS
                if gap < 0:
                    self.surprise("wrong motion", f"the flange was {-1000 * gap:.1f} mm inside the post")
                detour = np.degrees(off_line(path, start, np.radians(goal)))
                self.happened["route"] += outcome == "done" and detour > DETOUR

    def replacement(self):
        """The run log tells whether it took over in motion."""
        far = self._near(HOME + 40 * SWING)
        first = self._start(JobKind.JOINTS, far)
        self._until_moving(first)
        time.sleep(self._rng.uniform(0, 0.15))
        goal = self._near(HOME + self._rng.choice([0, 30]) * SWING)
        second = self._start(self._rng.choice([JobKind.JOINTS, JobKind.POSE]), goal, BufferMode.REPLACE)
        self.played["replacement"] += 1
        outcome = self._plc_outcome(first, "aborted", "done")
        if self._plc_outcome(second, "done") == "done":
            self._require_at(goal, as_pose=True)
        if outcome == "done" and self._nearest(np.degrees(self._plant.take_motion()[1]), far) > AT_TARGET:
            self.surprise("untrue done", "the job that was to be replaced never got to its target")

    def chain(self):
        """Three queued HTTP jobs, of which the first two end in a blend."""
        goals = [self._near(HOME + offset) for offset in ([12, 0, 0, 0, 0, 0], [12, 0, 10, 0, 0, 0], 0)]
        moves = [{"joints": goal.tolist(), "blend": 1000 * BLEND} for goal in goals]
        path = np.empty((0, len(HOME)))
        for job, goal in zip([self._submit(move) for move in moves], goals, strict=True):
            is_done = self._http_outcome(job) == "done"
            path = np.vstack([path, self._plant.take_motion()[1]])
            if is_done and goal is goals[-1]:
                self._require_at(goal)
            elif is_done:
                places = self._daemon.robot.fk(np.vstack([np.radians(goal), path]))[:, :3, 3]
                if (gap := np.linalg.norm(places[1:] - places[0], axis=1).min(initial=np.inf)) > BLEND:
                    self.surprise("untrue done", f"the flange was still {1000 * gap:.1f} mm from the target")
                self.happened["chain"] += self._nearest(np.degrees(path), goal) > AT_TARGET
        self.played["chain"] += len(goals) - 1

    def wait(self):
        """An HTTP job whose second move waits for the PLC's input. One time in four, that comes at any moment."""
        gate, goal = self._near(HOME + 3 * SWING), self._near(HOME - 3 * SWING)
        self._plc.write(Register.INPUTS, [0])
        job = self._submit(gate.tolist(), {"joints": goal.tolist(), "wait": {"go": True}, "timeout": 20})
        self.played["wait"] += 1
        if self._rng.random() < 0.25:
            time.sleep(self._rng.uniform(0, 0.2))
        else:
            until(lambda: self._plc.read(Register.AWAITED, 1)[0] and self._is_at(gate), 10)
            time.sleep(self._rng.uniform(0.1, 0.3))
            if self._is_at(gate):
                self.happened["wait"] += 1
            else:
                self.surprise("wrong motion", "the robot went on without its input")
        self._plc.write(Register.INPUTS, [1])
        if self._http_outcome(job) == "done":
            self._require_at(goal)

    def _plain_job(self, kind, goal):
        return self._arrival(self._start(kind, goal), kind, goal)

    def _meddled_job(self, kind, goal):
        number = self._start(kind, goal)
        meddling = self._rng.choice(["hold", "abort", "drop", "none"], p=[0.05, 0.05, 0.05, 0.85])
        if meddling != "none":
            time.sleep(self._rng.uniform(0, 0.1))
        if meddling == "drop":
            self._reconnect()
        elif meddling != "none":
            self._plc.write(Register.CONTROL, [Control.ENABLE | Control[meddling.upper()]])
            time.sleep(self._rng.uniform(0, 0.1))
            self._plc.write(Register.CONTROL, [Control.ENABLE])
        return self._arrival(number, kind, goal, *["aborted"] * (meddling == "abort"))

    def _arrival(self, number, kind, goal, *other_outcomes):
        if (outcome := self._plc_outcome(number, "done", *other_outcomes)) == "done":
            self._require_at(goal, as_pose=kind in (JobKind.POSE, JobKind.FREE_POSE))
        return outcome

    def _start(self, kind, goal, buffer_mode=BufferMode.TURN_AWAY):
        if kind in (JobKind.POSE, JobKind.FREE_POSE):
            goal = pose_to_user(self._daemon.robot.fk(np.radians(goal)))
        self._number, self.sent = self._number % 32767 + 1, self.sent + 1
        self._plc.start_job(self._number, JobKind(kind), goal, buffer_mode=buffer_mode)
        return self._number

    def _submit(self, *moves):
        self.sent += 1
        return self._daemon.submit(*moves)

    def _until_moving(self, number):
        start = np.degrees(self._plant.joints)
        until(lambda: not self._is_at(start) or self._plc.history()[number].outcome, 10)

    def _plc_outcome(self, number, *expected):
        status = self._plc.wait_for_end(number, timeout=30)
        outcome, code = OUTCOMES[status[Register.OUTCOME]], status[Register.ERROR]
        self.outcomes[outcome] += 1
        if outcome not in expected or (outcome == "aborted" and code != ErrorCode.ABORTED):
            self.surprise("wrong outcome", f"{outcome} with error {code}; {self._daemon.status()['error']}")
        return outcome

    def _http_outcome(self, job):
        record = self._daemon.wait(job)
        self.outcomes[record["outcome"]] += 1
        if record["outcome"] != "done":
            self.surprise("wrong outcome", f"{record['outcome']}: {record['error']}")
        return record["outcome"]

    def _require_at(self, goal, as_pose=False):
        joints, robot = self._plant.joints, self._daemon.robot
        pose_error = np.abs(robot.fk(joints) - robot.fk(np.radians(goal))).max()
        if not (pose_error <= AT_POSE if as_pose else self._is_at(goal)):
            self.surprise("untrue done", f"the robot is at {np.degrees(joints)}, and not at {goal}")

    def _is_at(self, goal):
        return self._nearest(np.degrees([self._plant.joints]), goal) <= AT_TARGET

    @staticmethod
    def _nearest(path, goal):
        return np.abs(path - goal).max(axis=1).min(initial=np.inf)

    def _near(self, joints):
        return joints + self._rng.uniform(-1, 1, len(joints))

    def _reconnect(self):
        self._plc.close()
        self._plc = self._daemon.plc()

    def _start_afresh(self):
        """So that one surprise does not spoil the rounds after it."""
        daemon, self._doing = self._daemon, "going home"
        try:
            self._reconnect()
            daemon.post("/abort")
            until(lambda: daemon.status()["job"] is None and daemon.http("POST", "/reset")[0] == 200)
            self._plc.history()
            self._plc.write(Register.SEQUENCE, [0])
            self._plain_job(JobKind.FREE_JOINTS, HOME)
        except Exception as error:
            self.surprise("error", repr(error))
            time.sleep(1)
