"""Locks in the state directory, which keep two programs off one cell. A lock ends with its process."""

import fcntl
from pathlib import Path
from typing import IO

from motiond.models.errors import ErrorCode, MotionError


def lock_cell(directory: Path) -> IO[bytes]:
    """Claim the cell until the returned file is closed, or refuse with IN_USE."""
    directory.mkdir(parents=True, exist_ok=True)
    file = (directory / "service.lock").open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise MotionError(
            ErrorCode.IN_USE, f"another motiond is using {directory}; stop it, or set another [storage] directory"
        ) from None
    return file


def wait_for_controller(directory: Path) -> IO[bytes]:
    """Claim the controller, once the streamer of a service that died has finished its stop."""
    file = (directory / "streamer.lock").open("ab")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file
