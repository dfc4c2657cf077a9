"""The glue bead example, run and exported, and judged by the emulated NX100's true joints."""

import shutil
import sys
import tomllib

import numpy as np
import pytest

from motiond.daemon.cli import main
from motiond.daemon.modbus.registers import JobKind, Register
from motiond.daemon.replay.replayer import replay
from tests.daemon.cell_work import A, off_polyline
from tests.daemon.dispensing import TrueMotion, poll
from tests.daemon.harness import Daemon
from tests.daemon.jobs.test_programs import PATIENT
from tests.drivers.yaskawa.bench import ROBOT, emulated
from tests.shared import ROOT

EXAMPLE = ROOT / "deploy/glue_bead"
BEAD = np.loadtxt(EXAMPLE / "lid.csv", delimiter=",", skiprows=1)[1:-1, :3] + [1000, 0, 500]
LEADS = np.array([0.12, 0.08])


def assert_is_the_bead(motion, switch_times, lateness):
    """The valve opens and closes its leads after the output."""
    opens, closes = switch_times + LEADS
    for instant in (opens, closes):
        assert abs(instant - motion.passing(BEAD[0], instant)) < lateness
    instants = np.arange(opens + lateness, closes - lateness, 0.01)
    assert off_polyline(motion.at(instants), BEAD).max() < 1
    assert motion.speeds(instants).mean() == pytest.approx(60, rel=0.03)
    return instants


def test_the_plc_lays_the_bead_and_the_log_replays_without_the_file(tmp_path, compiled):
    folder = shutil.copytree(EXAMPLE, tmp_path / "cell")
    tables = tomllib.loads((folder / "cell.toml").read_text())
    with emulated("nx100") as emulator:
        emulator.jog(np.radians(A))
        ports = {key: emulator.driver_table[key] for key in ("port", "ftp_port")}
        assert emulator.driver_table["pulses_per_degree"] == tables["driver"]["pulses_per_degree"]
        daemon = Daemon(folder, **tables | PATIENT | {"driver": tables["driver"] | ports})
        try:
            (folder / "lid.csv").unlink()
            (plc := daemon.plc()).start_job(1, JobKind.PROGRAM, program=1)
            polls = poll(plc, lambda: plc.read(Register.ENDED, 1) == [1], period=0.015)
            assert plc.wait_for_end(1)[Register.ERROR] == 0
            assert daemon.metric("motiond_late_compilations_total") == 0
        finally:
            daemon.stop()
        instants = assert_is_the_bead(TrueMotion.of(emulator, daemon.cell.tip("nozzle")), polls.switch_times, 0.15)
    assert np.median(np.interp(instants, polls.times, polls.speeds)) == pytest.approx(60, rel=0.02)
    assert polls.speeds[-1] == 0
    result = replay(daemon.logs())
    assert result.sound and result.same_plan


def test_the_exported_job_lays_the_same_bead(tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLE)
    words = ["export", "bead.toml", "--start", *map(str, A), "-o", str(tmp_path / "BEAD.JBI")]
    monkeypatch.setattr(sys, "argv", ["motiond", *words])
    assert main() == 0
    with emulated("nx100") as emulator:
        emulator.jog(np.radians(A))
        emulator.store("BEAD.JBI", (tmp_path / "BEAD.JBI").read_bytes())
        emulator.execute("START", "BEAD")
        emulator.run_until(emulator.time + 60)
        nozzle = np.eye(4)
        nozzle[2, 3] = 0.15
        motion, switches = TrueMotion.of(emulator, ROBOT.with_tool(nozzle)), list(emulator.switches)
    assert [(each.output, each.on) for each in switches] == [(17, False), (17, True), (17, False)]
    assert_is_the_bead(motion, np.array([each.time for each in switches[1:]]), 0.1)
