"""Backing out of a stopped job and resuming it. Each is judged as a job of its own, by the true joints."""

from copy import copy
from dataclasses import replace

import numpy as np

from tests.conformance.geometry import along_polyline
from tests.conformance.judge import Violation, judge, passed_targets
from tests.conformance.scripts import GLUE, Leg
from tests.conformance.signal_rules import REACTION, explains_fault, not_on

MAX_ORDERS = 4  # for one job
REPEATED = 0.02  # m of its path that a recovery may take for not yet run
STRAY = 0.02  # m off its path, by default, from which a robot is taken back there


def mark_safe(rng, flow):
    """Some of its moves, and mostly the place where it starts, which then counts as a leg before the others."""
    moves = flow.whole["moves"]
    for move in moves:
        if rng.random() < 0.25:
            move["safe"] = True
    if rng.random() < 0.8 and flow.kind == "whole":
        moves.insert(0, {"safe": True})


class StoppedJob:
    """What the emulator has shown of a job and its recoveries.

    Attributes:
        legs: the job's, after one that ends where it started.
        next: the index of the first leg whose target the robot has yet to pass.
    """

    def __init__(self, script, span, seen, standard):
        """`span` is the range of the script's moves that are in the job. Those before are of jobs that are done."""
        self.moves, self._tip, self._span = script.job["moves"][: span.stop], standard.tip, span
        shift = self.moves[0] == {"safe": True}
        start = Leg(standard.tip.fk(seen.joints[0]), seen.joints[0], number=int(shift))
        self.legs = [start, *(replace(leg, number=leg.number and leg.number + shift) for leg in script.legs)]
        if cut := len(script.job["moves"]) - span.stop:
            self.legs = self.legs[:-cut]
        self.next, self._switched = 1 + passed_targets(self.legs[1:], seen, standard), set()
        glue = [move["outputs"]["glue"] for move in self.moves if "glue" in move.get("outputs", ())]
        self._glue_at_end = glue[-1] if glue else bool(seen.word_before >> GLUE & 1)
        self._travel, self._has_backed_out = 0.0, False
        self._note(seen)
        self.on_path &= not (cut and self.legs[-1].blend)  # it may be in the blend into the next job

    def judge(self, way, promised, seen, standard):
        """`promised` is the status' `recovery` before the order.

        Among short strokes, the joints cannot tell which of them the robot stands on. It may then take up an earlier
        one, but never a later one.
        """
        before, found = copy(vars(self)), self._judge(way, promised, seen, standard)
        for earlier in self._just_passed(before["next"], seen) if found and seen.started else ():
            trial = copy(self)
            vars(trial).update(before, next=earlier)
            if not trial._judge(way, promised, seen, standard):
                vars(self).update(vars(trial))
                return []
        return found

    def _just_passed(self, ahead, seen):
        """The legs before the one `ahead` whose targets lie a short way back along the job, the latest first."""
        place, way = self._tip.fk(seen.joints[0])[:3, 3], 0.0
        for index in range(min(ahead, len(self.legs)) - 1, 0, -1):
            way += np.linalg.norm(self.legs[index].pose[:3, 3] - place)
            if way > REPEATED:
                return
            place = self.legs[index].pose[:3, 3]
            yield index

    def _judge(self, way, promised, seen, standard):
        if seen.outcome == "refused":
            return [*judge([], seen, standard), *self._refusal(way, seen)]
        if not seen.started:
            return judge([], seen, standard)
        found, glue_changes = [], [change for change in seen.changes if change.bit == GLUE]
        seen = replace(seen, changes=[change for change in seen.changes if change.bit != GLUE])
        here = self._here(seen)
        if way == "resume":
            legs = self._onwards(here)
            self.next = min(self.next + passed_targets(legs[1:], seen, standard), len(self.legs))
            if (
                seen.outcome == "done"
                and not {"abort", "fault"} & set(seen.disturbed)
                and seen.word >> GLUE & 1 != self._glue_at_end
            ):
                found.append(Violation("output misplaced", "the glue is not as the job would have left it"))
        else:
            number = int(seen.notes[0].rpartition(" ")[2]) + self._span.start
            safe = next(index for index, leg in enumerate(self.legs) if leg.number == number)
            found += self._choice_of(safe, promised)
            self._has_backed_out = True
            legs = self._backwards(here, safe, exactly=not any("in the blend" in note for note in seen.notes))
            self.next = min(self.next, len(self.legs) - 1) if safe < len(self.legs) - 1 else self.next
            self.next = max(self.next - passed_targets(legs[1:], seen, standard), min(self.next, safe + 1))
            self.next = safe + 1 if seen.outcome == "done" else self.next
            found += [Violation("output misplaced", "the glue came on while it backed out")] * bool(glue_changes)
        self._note(seen)
        return [*found, *judge(legs, seen, standard)]

    def _note(self, seen):
        self._switched = self._switched | {change.bit for change in seen.changes}
        self._travel += np.linalg.norm(np.diff(self._tip.fk(seen.joints)[:, :3, 3], axis=0), axis=1).sum()
        self.on_path = seen.stops_on_path and not self._tip.tracks

    def _safe_legs(self):
        return [
            index
            for index, leg in enumerate(self.legs)
            if leg.number > self._span.start and self.moves[leg.number - 1].get("safe")
        ]

    def _is_surely_passed(self, index):
        """Strokes may be so short that the robot counts as at all of their targets at once."""
        way = np.linalg.norm(np.diff([leg.pose[:3, 3] for leg in self.legs[: index + 1]], axis=0), axis=1).sum()
        return index < max(self.next - 1, 1) and self._travel >= way / 2

    def _choice_of(self, safe, promised):
        """A target that the robot is only at, or in the blend of, may or may not count as passed."""
        passed = [index for index in self._safe_legs() if index < self.next]
        if safe not in passed or any(safe < index for index in passed if self._is_surely_passed(index)):
            yield Violation("recovery wrong", f"it backs out to leg {safe}; safe and passed are {passed}")
        elif (
            self.legs[safe].blend is None and self.legs[safe].number < (promised["back_to"] or 0) + self._span.start - 1
        ):
            yield Violation("recovery wrong", f"it backs out to leg {safe}, and the status said {promised}")

    def _holds_in_handover(self, seen):
        """Whether it holds the part, at a target where the job takes it or lets go."""
        place = self._tip.fk(seen.joints[0])[:3, 3]
        stops = [leg.pose[:3, 3] for leg in self.legs if leg.carries is not None]
        return seen.carried_before and any(np.linalg.norm(stop - place) < STRAY for stop in stops)

    def _refusal(self, way, seen):
        name = seen.error["name"]
        if name == "NO_SAFE_MOVE":
            is_due = way == "back" and not any(map(self._is_surely_passed, self._safe_legs()))
        elif name == "IN_HANDOVER":
            is_due = way == "back" and self._holds_in_handover(seen)
        elif name == "WAIT_NOT_MET":
            awaited = {leg.waits_for for leg in self.legs if leg.waits_for}
            spans = [span for name in awaited for span in not_on(seen.reports[name], name, np.inf)]
            was_off = any(begin <= seen.ended + REACTION and seen.posted - REACTION <= end for begin, end in spans)
            is_due = way == "resume" and self._has_backed_out and was_off
        else:
            is_due = not self.on_path and name in ("OFF_PATH", "COLLISION")
        is_due |= explains_fault(seen)  # the door shut on the robot before the order came
        # A part may have no room on a way that the robot came without it, or that it was not to take it along.
        is_due |= name == "COLLISION" and seen.carried_before and "part " in seen.error["message"]
        return [] if is_due else [Violation("recovery wrong", f"{way} was refused: {seen.error['message']}")]

    def _here(self, seen):
        """The room in which it may take up its path, or finish a blend, as a leg that it has passed already."""
        pose = self._tip.fk(seen.joints[0])
        around = self.legs[max(self.next - 2, 0) : self.next + 1]
        blends = [
            2 * leg.blend
            for leg in around
            if leg.blend and np.linalg.norm(leg.pose[:3, 3] - pose[:3, 3]) < leg.blend + STRAY
        ]
        return Leg(pose, blend=max(blends, default=0.0) + (1e-6 if self.on_path else STRAY))

    def _onwards(self, here):
        legs = [
            replace(leg, bits=self._unswitched(leg.bits), switches=[s for s in leg.switches if self._unswitched(s[1:])])
            for leg in self.legs
        ]
        here.bits = [bit for leg in legs[: self.next] for bit in [*leg.bits, *(bit for _, bit in leg.switches)]]
        here.carries = next((leg.carries for leg in legs[: self.next][::-1] if leg.carries is not None), None)
        if self.next == len(legs):  # it has yet to be seen at its last target
            return [here, replace(legs[-1], path=None, bits=[], switches=[], dwell=0.0, waits_for=None)]
        first, travel = _rest_of(legs[self.next], here)
        here.bits += [bit for distance, bit in first.switches if distance <= travel]
        first.switches = [(distance - travel, bit) for distance, bit in first.switches if distance > travel]
        if here.bits and legs[self.next - 1].blend is None:  # it may yet have to close in on that target
            left = np.linalg.norm(legs[self.next - 1].pose[:3, 3] - here.pose[:3, 3])
            here.blend += 1e-3 + (left if legs[self.next - 1].bits else 0.0)
        return [here, replace(first, waits_for=None), *legs[self.next + 1 :]]

    def _backwards(self, here, safe, exactly):
        legs = []
        for index in range(min(self.next, len(self.legs) - 1), safe, -1):
            way, target = self.legs[index], self.legs[index - 1]
            path = None if way.path is None else way.path[::-1]
            legs.append(Leg(target.pose, target.joints, path, way.on_tool_path, way.span, target.blend))
        legs = [here, *([_rest_of(legs[0], here)[0], *legs[1:]] if legs else [])]
        target = self.legs[safe]
        return [*legs, Leg(target.pose, target.joints, blend=None if exactly else target.blend)]

    def _unswitched(self, bits):
        return [bit for bit in bits if bit not in self._switched and bit != GLUE]


def _rest_of(leg, here):
    """The leg from its place that is nearest to `here`, and how far along it that is."""
    if leg.path is None:
        return replace(leg), 0.0
    (travel,) = along_polyline(here.pose[None, :3, 3], leg.path)[1]
    stations = np.append(0.0, np.linalg.norm(np.diff(leg.path, axis=0), axis=1).cumsum())
    place = [np.interp(travel, stations, column) for column in leg.path.T]
    return replace(leg, path=np.vstack([place, leg.path[stations > travel], leg.path[-1]])), travel
