"""The machine-tending example, driven by its own script."""

import runpy
from functools import partial

import numpy as np
import pytest

from motiond.daemon.modbus.registers import JobKind, Register
from motiond.daemon.replay.replayer import replay
from motiond.daemon.runlog.records import EventRecord
from motiond.models import ErrorCode, MotionError
from motiond.models.shapes import Held
from tests.daemon.cell_work import Bench, tool_poses
from tests.daemon.harness import Daemon, until
from tests.daemon.jobs.test_programs import FLEET, PATIENT, example
from tests.daemon.stopping import Rig
from tests.shared import ROOT

CYCLE = ["blank in loader", "blank in loader and finished in unloader", "finished in unloader", "nothing"]


def test_two_slots_are_tended_with_the_door_and_the_parts_in_step(tmp_path, compiled):
    tables = example("machine_tending", tmp_path, 1)
    daemon = Daemon(tmp_path / "cell", **tables | PATIENT | {"limits": FLEET})
    try:
        play = runpy.run_path(ROOT / "deploy/machine_tending/plc.py")["main"]
        assert play(daemon.modbus_address[1], range(5, 7), slowness=0.05) == 0
        assert daemon.metric("motiond_late_compilations_total") == 0
        setpoints = daemon.plant.setpoints(0)[1]
    finally:
        daemon.stop()
    events = daemon.records(EventRecord)
    assert [event.message for event in events if event.kind == "carried"] == 2 * CYCLE
    assert [event.on for event in events if event.name == "in_machine"][-4:] == 2 * [True, False]
    for tool in tables["tools"].values():
        places = tool_poses(setpoints, tool=tool["pose"])[:, :3, 3]
        for target in ([920, -750, 680], [600, -670, 680], [1400, 300, 780]):  # slots 5 and 6, and the chuck
            assert np.linalg.norm(places - target, axis=1).min() < 0.01
    result = replay(daemon.logs())
    assert result.sound and result.same_plan


def test_the_script_pulls_no_part_from_the_chuck_and_finishes_its_cycle(start, tmp_path, capsys):
    daemon = start(**example("machine_tending", tmp_path, 1) | PATIENT | {"limits": FLEET})
    play = partial(runpy.run_path(ROOT / "deploy/machine_tending/plc.py")["main"], daemon.modbus_address[1], slowness=0)
    plc = daemon.plc()
    plc.write(Register.INPUTS, [0b0111])  # the unloader will not answer
    plc.start_job(1, JobKind.PROGRAM, program=1, slot=1)
    until(lambda: plc.write(Register.INPUTS, [0b0111]) or plc.read(Register.MOVE, 2) == [7, 0b1000])
    plc.write(Register.INPUTS, [0b0110])
    assert plc.wait_for_end(1)[Register.ERROR] == ErrorCode.INPUT_LOST
    plc.close()
    assert play(way="back") == 1 and f"error {ErrorCode.IN_HANDOVER.value}" in capsys.readouterr().out
    assert play(way="resume") == 0
    assert [daemon.status()[key] for key in ("state", "carried", "recovery")] == ["idle", [], None]


def test_no_back_out_sets_the_finished_part_on_a_blank_that_was_let_go_by_hand(tmp_path, compiled):
    tables = example("machine_tending", tmp_path, 1)
    bench = Bench(tmp_path, tables["driver"].get("start", [0] * 6), **tables)
    rig = Rig(bench.cell, bench.joints)
    rig.run(next(gate.time for gate in rig.plan(program=1, slot=1).gates if gate.move == 11), braking=1e-3)
    rig.carried -= {Held("blank", "loader")}
    with pytest.raises(MotionError, match="part 'finished'"):
        rig.plan(recover="back")
