"""A MotoROS server on loopback. It has its own parser and constants, and checks only what the real one checks."""

import contextlib
import gc
from collections.abc import Iterator
from pathlib import Path

from motiond.drivers.yaskawa.emulation.cabinet import PERIOD
from motiond.drivers.yaskawa.emulation.network import LOOPBACK
from motiond.drivers.yaskawa.motoros.emulator.options import Options
from motiond.drivers.yaskawa.motoros.emulator.server import Emulator
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot

__all__ = ["Emulator", "Options", "emulate"]


@contextlib.contextmanager
def emulate(robot: Robot, directory: Path, port: int, options: Options) -> Iterator[Emulator]:
    """Serve motion on `port` and state on the next one; 0 takes any two free ports."""
    if robot.dof > 8 or robot.prismatic.any():
        raise MotionError(
            ErrorCode.UNSUPPORTED, f"the motoros emulator needs up to 8 rotary joints, unlike {robot.name}"
        )
    gc.freeze()  # a full collection over Numba's objects would stall the server for longer than a client's lead
    emulator = Emulator(robot, options)
    with contextlib.closing(emulator.network) as network:
        emulator.driver_table = {
            "kind": "motoros",
            "host": LOOPBACK,
            "port": network.listen(port, emulator.serve_motion),
            "state_port": network.listen(port and port + 1, emulator.serve_state),
            "byte_order": options.byte_order,
            "controller_lag": options.lag,
            "filter_time": round((round(options.lag / PERIOD) + 1) * PERIOD, 6),
        }
        yield emulator
