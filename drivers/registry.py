"""The kinds of driver. A new one is a package and a row of `KINDS`, whose modules load only when they are needed."""

from __future__ import annotations

import importlib
from contextlib import AbstractContextManager
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from motiond.drivers.interface import DriverSettings
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.schema import parse, unknown_name

if TYPE_CHECKING:
    from pathlib import Path

    from motiond.drivers.backend import DriverBackend
    from motiond.drivers.export import ProgramExporter
    from motiond.models.robot.model import Robot


class Kind(NamedTuple):
    package: str  # under `motiond.drivers`; it has `settings.Settings` and `backend.Backend`
    emulated_robot: str | None = None  # if it has `emulator.Options` and `emulator.emulate`: their default robot
    program_format: str | None = None  # if it has `export.Exporter`: the ending of its files


KINDS = {
    "sim": Kind("sim"),
    "nx100": Kind("yaskawa.nx100", emulated_robot="hp20d", program_format="jbi"),
    "motoros": Kind("yaskawa.motoros", emulated_robot="hp20d"),
    "tracked": Kind("tracked", emulated_robot="tracked10"),
}
EMULATED_ROBOTS = {name: kind.emulated_robot for name, kind in KINDS.items() if kind.emulated_robot}
PROGRAM_FORMATS = {kind.program_format: name for name, kind in KINDS.items() if kind.program_format}


def driver_settings(table: dict[str, Any], source: str, robot: Robot | None = None) -> DriverSettings:
    """Check a `[driver]` table against the settings of its kind, and fill in the defaults that depend on the robot."""
    kind = str(table.get("kind", ""))
    if kind not in KINDS:
        raise MotionError(ErrorCode.INVALID_CELL, f"{source}: driver: {unknown_name('kind', kind, KINDS)}")
    settings: type[DriverSettings] = _module(kind, "settings").Settings
    parsed = parse(table, settings, ErrorCode.INVALID_CELL, f"{source}: driver")
    defaults = {} if robot is None else parsed.defaults_for(robot)
    return replace(parsed, **{key: value for key, value in defaults.items() if key not in table})


def backend(settings: DriverSettings, robot: Robot) -> DriverBackend[Any]:
    """What prepares motion for, opens and checks the controller that the settings describe."""
    found: DriverBackend[Any] = _module(settings.kind, "backend").Backend(settings, robot)
    return found


def program_exporter(program_format: str, settings: DriverSettings, name: str) -> ProgramExporter:
    """What writes the program called `name` in one of the `PROGRAM_FORMATS`, for a cell with these settings."""
    exporter: ProgramExporter = _module(PROGRAM_FORMATS[program_format], "export").Exporter(settings, name)
    return exporter


def emulated_controller(
    kind: str, robot: Robot, directory: Path, port: int, options: dict[str, object]
) -> AbstractContextManager[Any]:
    """Return a context manager that runs a controller's emulator in threads, as `motiond emulate` does.

    What it yields has the emulated robot's true `joints`, and the `driver_table` for a cell file that connects to it.

    Args:
        kind: "nx100", "motoros" or "tracked".
        directory: a folder for the emulator's files.
        port: the TCP port to listen on, or 0 for a free one. The tracked emulator has serial ports, and ignores it.
        options: the emulator's options, by name.
    """
    module = _module(kind, "emulator")
    parsed = parse(options, module.Options, ErrorCode.INVALID_REQUEST, f"{kind} emulator")
    running: AbstractContextManager[Any] = module.emulate(robot, directory, port, parsed)
    return running


def _module(kind: str, name: str) -> ModuleType:
    return importlib.import_module(f"motiond.drivers.{KINDS[kind].package}.{name}")
