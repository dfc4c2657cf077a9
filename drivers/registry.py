"""Finds a driver's package by its kind."""

import importlib
from typing import Any

from motiond.drivers.interface import DriverSettings
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.schema import parse, unknown_name

KINDS = ("sim", "nx100", "motoros", "tracked")


def driver_settings(table: dict[str, Any], source: str) -> DriverSettings:
    """Check a `[driver]` table against the settings of its kind."""
    kind = str(table.get("kind", ""))
    if kind not in KINDS:
        raise MotionError(ErrorCode.INVALID_CELL, f"{source}: driver: {unknown_name('kind', kind, KINDS)}")
    settings: type[DriverSettings] = importlib.import_module(f"motiond.drivers.{kind}").Settings
    return parse(table, settings, ErrorCode.INVALID_CELL, f"{source}: driver")
