"""A what-if over the whole log. Only jobs that run on both sides count, so that like is compared with like."""

from msgspec import Struct, field

from motiond.daemon.replay.analysis.what_if import WhatIf
from motiond.daemon.status.demand import DemandView, added, estimate_lines, joules_text, torques_text


class Totals(Struct):
    """The fields are keys of `replay --config --json`."""

    compared: int = 0
    now_refused: int = 0
    cycle_time: dict[str, float] = field(default_factory=lambda: {"logged": 0.0, "tried": 0.0})
    demand: dict[str, DemandView | None] = field(default_factory=lambda: {"logged": None, "tried": None})
    demand_count: int = 0  # of the compared jobs whose dynamics are known on both sides, which `demand` covers

    def add(self, job: WhatIf) -> None:
        logged, tried = job.logged, job.tried
        self.now_refused += bool(logged.effort and tried.refusal)
        if logged.effort and tried.effort:
            self.compared += 1
            self.cycle_time["logged"] += logged.effort.duration
            self.cycle_time["tried"] += tried.effort.duration
        if logged.demand and tried.demand:
            self.demand_count += 1
            self.demand["logged"] = added(self.demand["logged"], logged.demand)
            self.demand["tried"] = added(self.demand["tried"], tried.demand)

    def lines(self) -> list[str]:
        before, after = self.cycle_time.values()
        times = f"{after:.2f} s in place of {before:.2f} s{_change(before, after)}"
        lines = [f"{self.compared} jobs take {times}; {self.now_refused} are now refused"]
        logged, tried = self.demand.values()
        if not (logged and tried):
            return lines + ["Joules are not compared, since a side's dynamics are unknown."] * bool(self.compared)
        jobs = "" if self.demand_count == self.compared else f", in the {self.demand_count} with known dynamics"
        change = _change(logged.joules, tried.joules)
        return [
            *lines,
            f"{joules_text(tried)} in place of {logged.joules:.1f} J{change}{jobs}",
            f"logged   {torques_text(logged)}",
            f"what if  {torques_text(tried)}",
            *estimate_lines(added(logged, tried)),
        ]


def _change(before: float, after: float) -> str:
    return f" ({100 * (after - before) / abs(before):+z.1f} %)" if before else ""
