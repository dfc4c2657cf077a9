"""A tracked manipulator on Roboteq motor controllers, one serial port each."""

from motiond.drivers.tracked.settings import Settings

__all__ = ["Settings"]
