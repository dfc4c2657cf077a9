"""What `motiond export` asks of a driver whose controller can run a program file with no daemon."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from motiond.drivers.interface import DriverSettings, PreparedMotion
from motiond.models.robot.model import Robot
from motiond.models.trajectory import Event


class Output(NamedTuple):
    """One of the cell's outputs."""

    name: str
    bit: int  # as the trajectory's events name it
    controller_output: int | None  # its number on the controller
    off_on_stop: bool  # and the controller would not see to that


class Program(NamedTuple):
    content: bytes
    summary: str  # one line
    notes: list[str]  # what to know before running it


class ProgramExporter(ABC):
    """A driver's package may have a subclass, as `Exporter(settings, name)` in its `export.py`.

    Making one refuses, before any planning, a cell's settings or a program's name that will not do.
    """

    settings: DriverSettings  # to plan the program with

    @abstractmethod
    def program(
        self,
        robot: Robot,
        prepared: PreparedMotion,
        planned_duration: float,
        outputs: Sequence[Output],
        switches: Sequence[Event],
    ) -> Program:
        """`planned_duration` [s] is that of the plan before it was prepared, which may have slowed it.

        `switches` are the trajectory's own, each brought forward by its output's lead.
        """
