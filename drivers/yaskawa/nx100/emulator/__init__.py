"""An NX100 on loopback. It has its own parsers and constants, and runs the text of a job, never a trajectory."""

import contextlib
import tempfile
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from motiond.drivers.yaskawa.emulation.cabinet import PULSES_PER_DEGREE
from motiond.drivers.yaskawa.emulation.network import LOOPBACK
from motiond.drivers.yaskawa.nx100.emulator.ftp import serve_ftp
from motiond.drivers.yaskawa.nx100.emulator.options import Options
from motiond.drivers.yaskawa.nx100.emulator.server import Emulator
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.model import Robot
from motiond.models.units import joints_to_user

__all__ = ["Emulator", "Options", "emulate"]

_FOREIGN_JOB = (
    "/JOB\n//NAME WELD1\n//POS\n///NPOS 0,0,0,0,0,0\n//INST\n///DATE 2027/01/02 00:00\n///ATTR SC,RW\n///GROUP1 RB1\n"
    "NOP\n*AGAIN\nTIMER T=1.00\nJUMP *AGAIN\nEND\n"
).replace("\n", "\r\n")
_USUAL_SMOOTHING, _SERVO_SHARE = 0.08, 0.02  # s


@contextlib.contextmanager
def emulate(robot: Robot, directory: Path, port: int, options: Options) -> Iterator[Emulator]:
    """Serve the Ethernet Server protocol on `port`, and for the job route FTP too."""
    if robot.dof != 6 or robot.prismatic.any():
        raise MotionError(ErrorCode.UNSUPPORTED, f"the nx100 emulator needs six rotary joints, unlike {robot.name}")
    with tempfile.TemporaryDirectory(prefix="nx100-") as memory:
        folder = Path(memory).resolve() / "JOB"
        folder.mkdir()
        emulator = Emulator(robot, options, folder)
        with contextlib.closing(emulator.network) as network:
            emulator.driver_table = {
                "kind": "nx100",
                "route": options.route,
                "host": LOOPBACK,
                "port": network.listen(port, emulator.serve),
                "pulses_per_degree": list(PULSES_PER_DEGREE),
                "top_speeds": joints_to_user(robot, robot.limits[0]).round(6).tolist(),
                "frame_height": options.frame_height,
            }
            if options.smoothing_time > _USUAL_SMOOTHING:  # as commissioning would find
                emulator.driver_table["corner_time"] = min(round(options.smoothing_time + _SERVO_SHARE, 3), 1.0)
            if options.foreign_job != "none":
                emulator.store("WELD1.JBI", _FOREIGN_JOB.encode())
                emulator.execute(*(("START", "WELD1") if options.foreign_job == "running" else ("JSEQ", "WELD1,1")))
            if options.route == "job":
                emulator.driver_table["ftp_port"] = serve_ftp(emulator, options.ftp_port)
            else:
                emulator.store(
                    "MDRING.JBI", (resources.files("motiond.drivers.yaskawa.nx100") / "MDRING.JBI").read_bytes()
                )
            yield emulator
