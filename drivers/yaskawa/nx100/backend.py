"""Preparing motion for the NX100, opening its driver, and checking it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from motiond.drivers.backend import DriverBackend
from motiond.drivers.check import Finding, guarded
from motiond.drivers.interface import Driver, PreparedMotion
from motiond.drivers.yaskawa.check import probe_findings
from motiond.drivers.yaskawa.nx100.check import compare_poses, probe, try_route
from motiond.drivers.yaskawa.nx100.driver import Nx100Driver
from motiond.drivers.yaskawa.nx100.host import stop_once
from motiond.drivers.yaskawa.nx100.settings import Settings
from motiond.drivers.yaskawa.nx100.thinning import thin
from motiond.drivers.yaskawa.settings import MAX_SAG
from motiond.models.trajectory import Trajectory
from motiond.models.units import joints_from_user


class Backend(DriverBackend[Settings]):
    records_poses = True

    def prepare(self, trajectory: Trajectory) -> PreparedMotion:
        prepared = thin(self.settings, self.robot, trajectory)
        if not self.settings.power_servos:
            return prepared
        return replace(prepared, start_tolerance=joints_from_user(self.robot, MAX_SAG))

    def open(self, directory: Path) -> Driver:
        return Nx100Driver(self.settings, self.robot)

    def stop_controller(self) -> None:
        stop_once(self.settings)

    def check(self, directory: Path, record: bool = False) -> Iterator[Finding]:
        if probed := (yield from probe_findings(lambda: probe(self.settings))):
            yield from super().check(directory)
            yield from guarded(try_route(self.settings))
            yield from guarded(compare_poses(self.settings, self.robot, probed, directory, record))
