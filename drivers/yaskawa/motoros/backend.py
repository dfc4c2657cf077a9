"""Preparing motion for MotoROS, opening its driver, and checking it."""

from collections.abc import Iterator
from pathlib import Path

from motiond.drivers.backend import DriverBackend
from motiond.drivers.check import Finding, guarded
from motiond.drivers.interface import Driver, PreparedMotion
from motiond.drivers.yaskawa.check import probe_findings
from motiond.drivers.yaskawa.motoros.check import probe, try_init_ros
from motiond.drivers.yaskawa.motoros.driver import MotoRosDriver
from motiond.drivers.yaskawa.motoros.protocol import MotionPort
from motiond.drivers.yaskawa.motoros.settings import Settings
from motiond.drivers.yaskawa.settings import MAX_SAG
from motiond.models.errors import MotionError
from motiond.models.trajectory import Trajectory
from motiond.models.units import joints_from_user


class Backend(DriverBackend[Settings]):
    def prepare(self, trajectory: Trajectory) -> PreparedMotion:
        settled, sag = (joints_from_user(self.robot, value) for value in (self.settings.settle_tolerance, MAX_SAG))
        return PreparedMotion(trajectory, start_tolerance=settled + sag)

    def open(self, directory: Path) -> Driver:
        return MotoRosDriver(self.settings, self.robot, directory)

    def stop_controller(self) -> None:
        MotionPort.stop_once(self.settings)

    def check(self, directory: Path, record: bool = False) -> Iterator[Finding]:
        if not (yield from probe_findings(lambda: probe(self.settings))):
            return
        findings = list(super().check(directory))
        yield from findings
        if not any(isinstance(finding, MotionError) for finding in findings):
            yield from guarded(try_init_ros(self.settings, self.robot))
        yield "comparison", "none: MotoROS gives no Cartesian reading, so compare the pose with the pendant's"
