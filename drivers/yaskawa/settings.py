"""The keys that both Yaskawa drivers take."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import msgspec

from motiond.drivers.interface import DriverSettings
from motiond.models.schema import PerJoint

if TYPE_CHECKING:
    from motiond.models.robot.model import Robot

ARRIVED_PULSES = 31  # MotoROS counts 30 as arrived, and a target lies between two pulses
MAX_SAG = 0.5  # degrees or mm; four times what a real arm has been seen to sag
_MAIN_AXIS, _WRIST_AXIS = 0.04, 0.1  # degrees that hold those pulses, from 775 and from 310 pulses a degree up

Finite = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
Host = Annotated[str, msgspec.Meta(pattern=r"\A[\w:-]{1,63}(\.[\w-]{1,63})*\Z")]
RemotePort = Annotated[int, msgspec.Meta(ge=1, le=65535)]


class YaskawaSettings(DriverSettings, frozen=True, kw_only=True):
    host: Host
    axes: list[str] | None = None  # the robot's joint names in the controller's order; default: the same order
    zero_offsets: list[Finite] | None = None  # degrees of the model's joint where each axis reads 0
    power_servos: bool = False  # a job may turn the servos on

    def defaults_for(self, robot: Robot) -> dict[str, PerJoint]:
        from motiond.drivers.yaskawa.axes import axis_order

        by_joint = dict(zip(axis_order(robot, self.axes), self.arrival_by_axis(robot.dof), strict=False))
        return {"settle_tolerance": [by_joint.get(joint, _WRIST_AXIS) for joint in range(robot.dof)]}

    def arrival_by_axis(self, count: int) -> list[float]:
        """Degrees within which each axis counts as arrived. A kind that knows its pulse ratios can be exact."""
        return [_MAIN_AXIS if axis < max(3, count - 3) else _WRIST_AXIS for axis in range(count)]
