"""The PLC function block, scanned as a PLC would, against a real daemon over Modbus."""

import json
import math
import struct
import time
from itertools import product

import numpy as np
import pytest

from motiond.daemon.modbus.registers import BufferMode, Control, JobKind, Register
from motiond.models import ErrorCode
from tests.daemon.harness import BRISK
from tests.daemon.jobs.test_programs import PATIENT
from tests.daemon.streamer.test_gates import to
from tests.deploy.structured_text import FunctionBlock
from tests.shared import ROOT

RESULTS = ("Busy", "Done", "Checked", "CommandAborted", "Error")


class Program:
    """A PLC's program of several instances, with its Modbus client."""

    def __init__(self, daemon, instances=1, more_status=False):
        self.more_status = [0] * 46 if more_status else None
        self.link = daemon and daemon.plc(command=False)
        self.inputs = [{"Enable": True, "Execute": False, "Kind": JobKind.JOINTS} for _ in range(instances)]
        for inputs in self.inputs if more_status else ():
            inputs["MoreStatus"] = self.more_status
        self.restart(retained=False)

    def restart(self, retained):
        """The inputs stay as they are, and the two arrays too if they are `retained`."""
        self.blocks = [FunctionBlock(ROOT / "deploy/FB_MotiondJob.st") for _ in self.inputs]
        if not retained:
            self.command, self.status = [0] * 50, [0] * 54

    def scan(self, count=1):
        """With no request in between."""
        for _ in range(count):
            for block, inputs in zip(self.blocks, self.inputs, strict=True):
                block.call(time.monotonic(), Command=self.command, Status=self.status, **inputs)
                assert sum(block[name] for name in RESULTS) <= 1

    def until(self, condition):
        deadline = time.monotonic() + 30
        while True:
            self.scan()
            if self.link:
                self.link.write(0, self.command)
                self.status[:] = self.link.read(100, 54)
                if self.more_status:
                    self.more_status[:] = self.link.read(154, 46)
            if condition():
                return
            assert time.monotonic() < deadline, self.status[:10]
            time.sleep(0.005)

    def until_ready(self):
        self.until(lambda: all(block["Ready"] for block in self.blocks))

    def until_moving(self):
        self.until(lambda: self.status[1] == 3 and self.status[6] > 0)

    def execute(self, angle, instance=0, **inputs):
        self.inputs[instance]["Execute"] = False
        self.scan()
        self.inputs[instance] |= {"Execute": True, "Target": [angle, *[0.0] * 11], **inputs}
        self.scan()

    def result(self, instance=0):
        """The output that ends the job, or the error's code."""
        block = self.blocks[instance]
        self.until(lambda: not block["Busy"])
        (name,) = (name for name in RESULTS if block[name])
        return block["ErrorID"] if name == "Error" else name


def first_joint(daemon):
    return pytest.approx(daemon.status()["joints"][0], abs=0.02)


@pytest.mark.parametrize("low_first", [False, True])
def test_reals_are_sent_bit_for_bit(low_first):
    rng = np.random.default_rng(0)
    plain = [0, 1, -1, 10.1, 2 - 2**-23, 0.5, -180, 2e-38, 3e38, math.nan, math.inf, -math.inf]
    for targets in np.float32([plain, *rng.normal(size=(40, 12)) * 10.0 ** rng.integers(-20, 20, (40, 12))]).tolist():
        program = Program(None)
        program.scan()
        program.status[:10] = [1, 1, *[0] * 7, 1]
        program.execute(0, Target=targets, LineSpeed=targets[3], LowWordFirst=low_first)
        order = "<" if low_first else ">"
        sent = struct.unpack(f"{order}14f", struct.pack(f"{order}28H", *program.command[16:44]))
        expected = [value if math.isfinite(value) else math.nan for value in (targets[3], 0, *targets)]
        assert np.array_equal(sent, expected, equal_nan=True)


def test_a_second_edge_while_busy_never_shows_done(daemon):
    program = Program(daemon)
    program.until_ready()
    program.execute(1.5)
    assert (program.result(), first_joint(daemon)) == ("Done", 1.5)
    program.execute(1)
    program.execute(9)
    assert program.blocks[0]["Busy"]
    assert (program.result(), first_joint(daemon)) == (ErrorCode.BUSY, 1)
    program.execute(999)
    assert program.result() == ErrorCode.JOINT_LIMIT


def test_two_instances_take_turns_and_each_shows_only_its_own_job(daemon):
    program = Program(daemon, instances=2)
    for one, other in ((0, 1), (1, 0)):
        program.until_ready()
        program.execute(1 + one, one)
        program.execute(9, other)
        assert not program.blocks[other]["Ready"]
        assert (program.result(other), program.result(one), first_joint(daemon)) == (ErrorCode.BUSY, "Done", 1 + one)


def test_any_instance_stops_the_job_even_for_one_scan_between_two_requests(daemon):
    program = Program(daemon, instances=3)
    for instance, stop in product(range(3), ({"Enable": False}, {"Abort": True})):
        program.until_ready()
        program.execute(170, 1)
        program.until_moving()
        program.inputs[instance] |= stop
        program.scan()
        program.inputs[instance] |= {"Enable": True, "Abort": False}
        program.scan(5)
        assert program.result(1) == "CommandAborted", (instance, stop)


def test_the_strictest_hold_and_override_count_on_every_scan():
    program = Program(None, instances=3)
    program.scan(3)
    for instance, inputs, settled in (
        (0, {"Hold": True, "SpeedOverride": 30}, [Control.ENABLE | Control.HOLD, 30]),
        (2, {"Hold": True, "SpeedOverride": 50}, [Control.ENABLE | Control.HOLD, 30]),
        (0, {"Hold": False, "SpeedOverride": 100}, [Control.ENABLE | Control.HOLD, 50]),
        (2, {"Hold": False, "SpeedOverride": 100}, [Control.ENABLE, 100]),
    ):
        before = program.command[1:3]
        program.inputs[instance] |= inputs
        program.scan()
        assert program.command[1:3] == [before[0] | settled[0], min(before[1], settled[1])]
        program.scan()
        assert program.command[1:3] == settled


def test_with_enable_off_it_is_not_ready_and_enable_may_rise_with_execute(daemon):
    program = Program(daemon, instances=2)
    program.until_ready()
    program.inputs[1]["Enable"] = False
    program.scan(2)
    assert not any(block["Ready"] for block in program.blocks)
    for instance in (0, 1):
        program.execute(1, instance)
        assert program.result(instance) == ErrorCode.NOT_ENABLED
    program.execute(1, 1, Enable=True)
    assert (program.result(1), first_joint(daemon)) == ("Done", 1)


def test_a_restarted_plc_repeats_no_job_and_runs_its_next(daemon):
    program = Program(daemon)
    program.until_ready()
    for steps, retained in ((1, False), (2, True)):
        program.execute(1, Kind=JobKind.JOG_JOINTS)
        program.until(lambda: program.status[3] == program.command[Register.SEQUENCE])
        program.restart(retained)
        program.until_ready()
        assert (first_joint(daemon), [program.blocks[0][name] for name in RESULTS]) == (steps, [False] * 5)
    program.execute(1)
    assert (program.result(), first_joint(daemon)) == ("Done", 3)


def test_a_daemon_that_dies_gives_an_error_and_repeats_no_job(daemon):
    program, patient = Program(daemon), {"LinkTimeout": 100}
    program.until_ready()
    program.execute(170, **patient)
    program.until_moving()
    daemon.process.kill()
    daemon.stop()
    daemon.start()
    program.link, since = daemon.plc(command=False), daemon.plant.received
    assert program.result() == ErrorCode.INTERRUPTED
    program.inputs[0]["Reset"] = True
    program.until_ready()
    assert daemon.plant.received == since

    program.execute(-170)
    program.until_moving()
    link, program.link = program.link, None
    program.inputs[0]["LinkTimeout"] = 0.05
    assert program.result() == ErrorCode.NO_DAEMON
    assert program.command[Register.CONTROL] & Control.ABORT
    program.link = link
    program.inputs[0] |= patient
    program.until(lambda: program.status[3] == program.status[2])
    assert program.status[4] in (3, 4)  # aborted, unless a slow computer lost the heartbeat first


def test_inputs_of_all_instances_reach_register_3_and_watch_outputs_are_on_until_the_daemon_is_heard():
    program = Program(None, instances=2)
    program.inputs[0] |= {"Inputs": 0b01, "WatchOutputs": 0b100}
    program.inputs[1] |= {"Inputs": 0b10}
    program.status[34:37] = 0b001, 3, 0b10
    program.scan(2)
    assert program.command[Register.INPUTS] == 0b11 and program.blocks[0]["Outputs"] == 0b101
    program.inputs[0]["Inputs"], program.status[0] = 0, 1
    program.scan(2)
    assert program.command[Register.INPUTS] == 0b10
    assert [program.blocks[0][name] for name in ("Outputs", "MoveNumber", "WaitingFor")] == [0b001, 3, 0b10]
    program.inputs[1]["Inputs"] = 0
    program.restart(retained=True)
    program.scan()
    assert program.command[Register.INPUTS] == 0


def test_buffered_jobs_run_in_the_order_of_their_edges_and_each_shows_its_own_outcome(daemon):
    program, active = Program(daemon, instances=4, more_status=True), []
    program.until_ready()
    for instance, angle in ((2, 1), (0, 2), (3, 999), (1, 4)):  # with no request in between
        program.execute(angle, instance, BufferMode=1, LinkTimeout=100)

    def all_have_ended():
        active.extend(number for number, block in enumerate(program.blocks) if block["Active"])
        assert sum(block["Active"] for block in program.blocks) <= 1
        return not any(block["Busy"] for block in program.blocks)

    program.until(all_have_ended)
    results = [program.result(instance) for instance in (2, 0, 3, 1)]
    assert (results, first_joint(daemon)) == (["Done", "Done", ErrorCode.JOINT_LIMIT, "CommandAborted"], 2)
    assert list(dict.fromkeys(active))[:2] == [2, 0] and 1 not in active

    program.execute(999, 0)  # the next is sent only when this one's refusal has been read
    program.execute(5, 1)
    assert [program.result(0), program.result(1), first_joint(daemon)] == [ErrorCode.JOINT_LIMIT, "CommandAborted", 2]


def test_an_aborting_job_takes_over_and_a_stop_of_one_scan_reaches_jobs_that_are_not_yet_sent(daemon):
    program = Program(daemon, instances=3, more_status=True)
    program.until_ready()
    program.execute(170, 0)
    program.until_moving()
    program.execute(3, 1, BufferMode=2)
    assert [program.result(0), program.result(1), first_joint(daemon)] == ["CommandAborted", "Done", 3]

    program.execute(170, 0)
    program.execute(20, 1)
    program.inputs[2]["Abort"] = True
    program.scan()
    program.inputs[2]["Abort"] = False
    assert [program.result(0), program.result(1), first_joint(daemon)] == [ErrorCode.ABORTED, "CommandAborted", 3]


def test_sending_ahead_is_an_error_unless_every_open_job_can_find_its_outcome():
    program = Program(None, instances=3)
    program.scan()
    program.status[:10] = [1, 1, *[0] * 7, 1]
    program.execute(1, 0, BufferMode=1)
    assert program.blocks[0]["ErrorID"] == ErrorCode.INVALID_REQUEST
    program.execute(1, 1, Slot=7)
    program.execute(1, 2, BufferMode=1, MoreStatus=[0] * 5 + [10] + [0] * 40)
    assert program.blocks[2]["ErrorID"] == ErrorCode.BUSY and program.command[Register.SLOT] == 7


def test_a_dry_run_is_checked_and_never_done_and_needs_no_enable(daemon):
    program = Program(daemon, more_status=True)
    program.until_ready()
    for angle in (0.1, 120):
        program.execute(angle, DryRun=True, Enable=False)
        planned = daemon.post("/jobs", {"moves": [{"joints": [angle, *[0] * 5]}], "dry_run": True})["duration"]
        assert (program.result(), program.blocks[0]["Duration"]) == ("Checked", pytest.approx(planned))
    program.execute(999)
    assert (program.result(), program.blocks[0]["Duration"], first_joint(daemon)) == (ErrorCode.JOINT_LIMIT, 0, 0)


def test_a_job_that_faults_is_backed_out_of_and_resumed_after_a_reset(start, tmp_path):
    moves = [to(2, safe=True), to(2, 2, outputs={"grip": True}), to(4, 2, wait={"ready": True}, timeout=0.3)]
    (path := tmp_path / "program.json").write_text(json.dumps({"moves": moves}))
    signals = {"inputs": {"ready": {"bit": 1}}, "outputs": {"grip": {"bit": 0}}}
    daemon = start(programs={"1": str(path)}, limits=BRISK, **signals, **PATIENT)
    program = Program(daemon, instances=2, more_status=True)
    for inputs in program.inputs:
        inputs["LinkTimeout"] = 100
    work, recovery = program.blocks

    def recover(kind, **inputs):
        program.execute(0, 1, Kind=kind, **inputs)
        result = program.result(1)
        program.scan()
        return result, recovery["RecoveryMove"], recovery["SafeMove"], np.round(daemon.status()["joints"][:2]).tolist()

    program.until_ready()
    assert recover(JobKind.BACK_OUT) == (ErrorCode.NOTHING_TO_RECOVER, 0, 0, [0, 0])
    program.execute(0, Kind=JobKind.PROGRAM, ProgramNumber=1)
    assert program.result() == ErrorCode.WAIT_TIMEOUT
    program.until(lambda: program.status[1] == 5 and work["RecoveryMove"])
    assert recover(JobKind.BACK_OUT) == (ErrorCode.WAIT_TIMEOUT, 3, 1, [2, 2])

    program.inputs[1]["Reset"] = True
    program.until_ready()
    assert recover(JobKind.BACK_OUT, DryRun=True) == ("Checked", 3, 1, [2, 2])
    for mode in BufferMode:  # with no job open, each starts it
        assert recover(JobKind.BACK_OUT, DryRun=False, BufferMode=mode) == ("Done", 2, 1, [2, 0]), mode
        program.until_ready()
    program.inputs[0]["Inputs"] = 0b10
    assert recover(JobKind.RESUME) == ("Done", 0, 0, [4, 2])
    assert (work["Error"], work["Done"], recovery["Outputs"]) == (True, False, 1)


@pytest.mark.parametrize("low_first", [False, True])
def test_the_tool_speed_is_read_in_either_word_order_and_is_zero_from_a_silent_daemon(low_first):
    program = Program(None)
    words = list(struct.unpack(">2H", struct.pack(">f", 62.5)))
    program.inputs[0] |= {"SpeedStatus": words[::-1] if low_first else words, "LowWordFirst": low_first}
    program.scan()
    assert program.blocks[0]["ToolSpeed"] == 0
    program.status[0] += 1
    program.scan()
    assert program.blocks[0]["ToolSpeed"] == 62.5
