"""The joules and torques of a motion, as clients are told them. Importing this loads no NumPy."""

import math
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    from motiond.models.arrays import Floats
    from motiond.models.robot.dynamics.loaded import Demand
    from motiond.models.robot.dynamics.model import Dynamics

_BOUNDS = {"limits": "the cell's torque limits", "description": "the description's top torques"}
_DIGITS = 4  # keeps the stored records short


class DemandView(Struct):
    """What a motion asks of the drives. Torques are by joint name, in N m, or N for a slide."""

    joules: float
    peak_torques: dict[str, float]
    torque_margins: dict[str, float] | None  # % that the peak leaves unused; negative beyond a top torque
    margins_against: Literal["limits", "description"] | None  # the cell's torque limits, or else the top torques
    estimates: list[str]  # a sentence for each that the figures rest on

    @property
    def least_margin(self) -> float | None:
        return min((self.torque_margins or {}).values(), default=None)


def demand_view(demand: "Demand | None", dynamics: "Dynamics", torque_limits: "Floats | None") -> DemandView | None:
    if demand is None:
        return None
    names, peaks = dynamics.joint_names, demand.peak_torques.tolist()
    torques = {name: round(peak, _DIGITS) for name, peak in zip(names, peaks, strict=True)}
    view = DemandView(round(float(demand.joules), _DIGITS), torques, None, None, dynamics.estimates)
    if (bounds := dynamics.top_torques if torque_limits is None else torque_limits) is not None:
        view.margins_against = "description" if torque_limits is None else "limits"
        view.torque_margins = {
            name: round(100 - 100 * peak / bound, _DIGITS) + 0.0
            for name, peak, bound in zip(names, peaks, bounds.tolist(), strict=True)
            if math.isfinite(bound)
        }
    return view


def added(earlier: DemandView | None, later: DemandView | None) -> DemandView | None:
    """Of one motion after the other. If their margins are against different things, those against limits stay."""
    if not (earlier and later):
        return earlier or later
    both = earlier, later
    against = max((each.margins_against for each in both if each.margins_against), key="limits".__eq__, default=None)
    peaks, margins = dict[str, float](), dict[str, float]()
    for each in both:
        peaks |= {name: max(peak, peaks.get(name, peak)) for name, peak in each.peak_torques.items()}
        if each.torque_margins and each.margins_against == against:
            margins |= {name: min(left, margins.get(name, left)) for name, left in each.torque_margins.items()}
    joules, estimates = round(earlier.joules + later.joules, _DIGITS), earlier.estimates + later.estimates
    return DemandView(joules, peaks, margins if against else None, against, list(dict.fromkeys(estimates)))


def demand_lines(demand: DemandView | None, what: str) -> list[str]:
    """`what` follows the joules, as in "as planned"."""
    if demand is None:
        return []
    return [f"{joules_text(demand)} {what}", torques_text(demand), *estimate_lines(demand)]


def torques_text(demand: DemandView) -> str:
    margins = demand.torque_margins or {}
    peaks = "  ".join(
        f"{name} {peak:.1f}" + (f" ({margins[name]:z.1f} %)" if name in margins else "")
        for name, peak in demand.peak_torques.items()
    )
    against = f", and margins to {_BOUNDS[demand.margins_against]}" if demand.margins_against else ""
    return f"Peak torques in N m or N{against}: {peaks}"


def joules_text(demand: DemandView) -> str:
    return f"{'An estimated ' * bool(demand.estimates)}{demand.joules:.1f} J"


def estimate_lines(demand: DemandView | None) -> list[str]:
    return [f"Estimates: {'; '.join(demand.estimates)}."] if demand and demand.estimates else []


def dynamics_line(dynamics: "Dynamics") -> str:
    """What joules and torques rest on, or else how to get them."""
    if dynamics.known:
        return "; ".join(dict.fromkeys([dynamics.reason, *dynamics.estimates]))
    return f"{dynamics.reason}; for joules and torques, state the robot's total mass in kg as `mass` under [dynamics]"
