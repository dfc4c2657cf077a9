"""How a script is sent: as one job, as several that are queued, or as the replacement of a job that is under way.

The judge takes the motion of all of them as that of the one script.
"""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from motiond.models.units import joints_to_user, pose_to_user
from tests.conformance.scripts import Leg

FLOWS = ("whole", "whole", "queued", "replacing")
COUNTED = (
    "queued",
    "blended across jobs",
    "replaced in motion",
    "replaced after braking",
    "refused after braking",
    "killed in a splice",
)
KILL_CHANCE = 0.1  # for each job that is posted in motion
KILL_DELAYS = (0.0005, 0.05)  # s after the post: from before the job is planned until it has taken over


def flow_of(rng, script, tip, flows):
    kind, moves = rng.choice(flows), script.job["moves"]
    if "queued" in flows and any("blend" in move for move in moves) and rng.random() < 0.5:  # few scripts have blends
        kind = "queued"
    if len(moves) == len(script.legs):
        if kind == "queued" and len(moves) > 1:
            return Queued(rng, script)
        first = script.legs[0]
        if kind == "replacing" and not (first.waits_for or first.switches or {"through", "drive"} & set(moves[0])):
            return Replacing(rng, script, tip)
    return Flow(rng, script)


class Flow:
    """Attributes:
    legs: what was ordered, once `outcome` has given one.
    """

    kind = "whole"

    def __init__(self, rng, script):
        self._rng, self.whole, self.legs = rng, script.job, script.legs
        self.jobs, self._at_once, self._ids = [script.job], 1, []
        self.done_legs, self.counts = 0, Counter()

    def with_posts(self, orders, duration, with_kills):
        """The disturbances, and an order to post each later job. Nothing follows an abort or a fault."""
        rng, posts = self._rng, []
        for _ in self.jobs[self._at_once :]:
            kills = with_kills and rng.random() < KILL_CHANCE
            victim = rng.choice(["killed streamer", "killed service"]).item() if kills else None
            posts.append((self._post_time(duration), "post", (victim, np.exp(rng.uniform(*np.log(KILL_DELAYS))))))
        orders = sorted([*orders, *posts], key=lambda order: order[0])
        ends = [place for place, (_, action, given) in enumerate(orders, 1) if _ends_motion(action, given)]
        return orders[: min(ends, default=None)]

    def post_first(self, daemon):
        for _ in range(self._at_once):
            self.post_next(daemon)

    def post_next(self, daemon):
        """As the manual asks, an answer that tells of a failure ends the sequence."""
        if len(self._ids) < len(self.jobs):
            answer = daemon.post("/jobs", self.jobs[len(self._ids)])
            self._ids.append(answer["id"])
            if answer["outcome"] and not self._goes_on_after([answer]):
                self.jobs = self.jobs[: len(self._ids)]

    def outcome(self, daemon, seen):
        """The record that stands for all jobs, once they have ended. Call it while the robot is idle."""
        records = [daemon.child.client.job(job_id) for job_id in self._ids]
        if not all(record["outcome"] for record in records):
            return None
        is_stopped = bool({"abort", "fault"} & set(seen.disturbed))
        if len(records) < len(self.jobs) and not is_stopped and self._goes_on_after(records):
            return self.post_next(daemon)
        seen.cuts_glue = any(record["outcome"] != "done" for record in records)
        tolerances = [record["path_tolerance"] for record in records if record["path_tolerance"]]
        return self._summary(records) | {"path_tolerance": max(tolerances, default=None)}

    def stopped_moves(self, daemon):
        """Those of the script that belong to the job which is to be recovered, if the judge can follow that one."""
        return range(len(self.whole["moves"]))

    def _post_time(self, duration):
        return self._rng.uniform(0, duration)

    def _goes_on_after(self, records):
        return all(record["outcome"] == "done" for record in records)

    def _summary(self, records):
        return records[0]


class Queued(Flow):
    """The moves in several jobs. The first few are posted at once, and the others while the robot moves."""

    kind = "queued"

    def __init__(self, rng, script):
        super().__init__(rng, script)
        moves = script.job["moves"]
        cuts = [place for place in range(1, len(moves)) if "blend" in moves[place - 1] or rng.random() < 0.4]
        self._ends = [*(cuts or [1]), len(moves)]
        self.jobs = [script.job | {"moves": moves[first:last]} for first, last in pairwise([0, *self._ends])]
        self._at_once = rng.choice([1, 2, len(self.jobs), len(self.jobs)])

    def stopped_moves(self, daemon):
        stopped = daemon.status()["recovery"]
        if stopped and stopped["job"] in self._ids:
            return range(*[0, *self._ends][self._ids.index(stopped["job"]) :][:2])
        return None

    def _summary(self, records):
        done = next((place for place, record in enumerate(records) if record["outcome"] != "done"), len(records))
        self.done_legs = self._ends[done - 1] if done else 0
        self.counts["queued"] = records[0]["outcome"] != "refused"
        self.counts["blended across jobs"] = any(
            "blend" in job["moves"][-1] and not any("instead of blending" in note for note in record["notes"])
            for job, record in zip(self.jobs[:done], records[:-1], strict=False)
        )
        if done and (done == len(records) or records[done]["outcome"] == "refused"):
            self.legs = self.legs[: self.done_legs]
            return records[done - 1]
        return records[done]


class Replacing(Flow):
    """A guess at the first target is replaced by other guesses, and in the end by the script."""

    kind = "replacing"

    def __init__(self, rng, script, tip):
        super().__init__(rng, script)
        move, first, start = script.job["moves"][0], script.legs[0], script.start_joints
        keys = {key: move[key] for key in ("path", "speed", "base") if key in move}
        self.jobs, self._guesses = [], []
        for share in rng.uniform(0.6, 0.85, rng.choice([1, 1, 3])):
            if first.joints is not None:
                joints = start + share * (first.joints - start)
                joints[:3] = first.joints[:3] if tip.tracks else joints[:3]
                target, leg = {"joints": joints_to_user(tip, joints).tolist()}, Leg(tip.fk(joints), joints)
            else:
                pose = first.pose.copy()
                pose[:3, 3] += (1 - share) * (tip.fk(start)[:3, 3] - pose[:3, 3])
                target, leg = {"pose": pose_to_user(pose).tolist()}, Leg(pose)
            self.jobs.append(script.job | {"moves": [target | keys], "start": "replace"})
            self._guesses.append(leg)
        self.jobs.append(script.job | {"start": "replace"})
        self.legs = [replace(first, path=None, span=None), *script.legs[1:]]
        self._share = 1 / len(script.legs)

    def outcome(self, daemon, seen):
        """Where an NX100 will stand is not known beforehand, so a job that it has braked for can still be refused."""
        record = super().outcome(daemon, seen)
        message = record["error"]["message"] if record and record["error"] else ""
        has_braked = daemon.cell.driver.kind == "nx100" and message.startswith("replaced by job ")
        successor = daemon.child.client.job(message.split()[-1]) if has_braked else None
        if successor and successor["outcome"] == "refused" and successor["error"]["name"] == "COLLISION":
            seen.disturbed.append("refused after braking")
        return record

    def stopped_moves(self, daemon):
        return None  # its way to the first target is the planner's own

    def _post_time(self, duration):
        return self._rng.uniform(0, 0.7 * self._share * duration)

    def _goes_on_after(self, records):
        return records[-1]["outcome"] in ("done", "refused")

    def _summary(self, records):
        """That of the last job which had the robot."""
        for before, record in pairwise(records):
            if before["error"] and before["error"]["message"] == f"replaced by job {record['id']}":
                brakes = any("brakes before" in note for note in record["notes"])
                self.counts["replaced after braking" if brakes else "replaced in motion"] |= bool(record["duration"])
        ran = [place for place, record in enumerate(records) if _had_its_turn(record)] or [len(records) - 1]
        if ran[-1] < len(self._guesses):
            self.legs = [self._guesses[ran[-1]]]
        faults = [record for record in records if record["outcome"] in ("faulted", "unknown")]
        return faults[0] if faults else records[ran[-1]]


def _had_its_turn(record):
    """A replacement that waits gives way to a newer one unplanned, even if that one is then refused."""
    gave_way = record["error"] and record["error"]["message"].startswith("replaced by") and record["duration"] is None
    return record["outcome"] != "refused" and not gave_way


def _ends_motion(action, arguments):
    return action in ("abort", "fault") or (action == "post" and arguments[0] is not None)
