"""Start-up of the streamer process. The service runs it with the descriptors that `Channel` takes."""

import ctypes
import gc
import os
import signal
import socket
import sys
from contextlib import closing
from functools import partial
from typing import Any

from motiond.daemon.system.quick_start import quick_start

_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = 1, 2, 4


def _enter_real_time(priority: int) -> list[str]:
    """Ask for real-time priority and locked memory, and return what was denied."""
    denied = []
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
    except PermissionError:
        denied.append("real-time priority")
    # Locking on first touch keeps out of memory the parts of LLVM that never run.
    if ctypes.CDLL(None).mlockall(_MCL_CURRENT | _MCL_FUTURE | _MCL_ONFAULT):
        denied.append("locked memory")
    return denied


def _log() -> Any:
    """Most streamers never write a line, and so are spared the time and memory of these imports."""
    import structlog

    from motiond.daemon.system.journal import configure_logging

    configure_logging()
    return structlog.get_logger()


def main() -> None:
    # A signal to the whole process group (SIGABRT is systemd's watchdog's) must not cut a ramp short.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGABRT):
        signal.signal(number, signal.SIG_IGN)

    with quick_start():
        from motiond.daemon.streamer.channel import Channel
        from motiond.daemon.streamer.loop import Streamer
        from motiond.daemon.streamer.messages import Failed
        from motiond.daemon.system.compilation import compiled_apart
        from motiond.daemon.system.lock import wait_for_controller
        from motiond.drivers.registry import backend
        from motiond.models.controller import contour_error
        from motiond.models.errors import ErrorCode, MotionError
        from motiond.models.geometry import segment
        from motiond.models.robot.dynamics.newton_euler import torques_address
        from motiond.planners.compensation import filter_fit
        from motiond.planners.timing import speed_override

    compiled_apart(speed_override.warm_up)  # no tick has time to load a kernel
    compiled_apart(segment.warm_up)
    channel = Channel(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]), socket.socket(fileno=int(sys.argv[3])))
    while not (messages := channel.receive(None)):
        if channel.closed:
            return
    cell, directory = messages[0].cell, messages[0].directory
    if cell.file.limits.torque:
        compiled_apart(torques_address)
    if cell.driver.smoothing():
        compiled_apart(filter_fit.warm_up)
    if cell.driver.accuracy(cell.robot):
        compiled_apart(partial(contour_error.warm_up, cell.robot))
    priority = cell.file.streamer.priority
    try:
        with wait_for_controller(directory):
            if priority and (denied := _enter_real_time(priority)):
                _log().warning("the streamer may be late under load", denied=" and ".join(denied))
            gc.freeze()  # collections then pass over the libraries' objects
            with closing(backend(cell.driver, cell.robot).open(directory)) as driver:
                unheard = Streamer(cell, driver, channel).run()
        if unheard:
            _log().error("stopped without the service", outcome=unheard.outcome.value, cause=str(unheard.error))
    except MotionError as error:
        channel.send(Failed(error))
    except OSError as error:
        channel.send(Failed(MotionError(ErrorCode.STREAMER_LOST, f"the streamer failed: {error}")))


if __name__ == "__main__":
    main()
    os._exit(0)  # tearing down LLVM would keep the next streamer waiting
