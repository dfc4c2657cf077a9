"""The Modbus contract, on raw frames where the wire matters."""

import asyncio
import json
import math
import os
import pty
import random
import select
import socket
import struct
import subprocess
import threading
import time
import tty
from contextlib import suppress
from unittest.mock import Mock

import numpy as np
import pytest

from motiond.daemon.cell.cell_file import ModbusTable
from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.process import write_cell
from motiond.daemon.jobs.catalog import Catalog
from motiond.daemon.jobs.library import load_library
from motiond.daemon.modbus.job_block import job_from_registers
from motiond.daemon.modbus.registers import Control, Flag, JobKind, Register, markdown_table, to_floats
from motiond.daemon.modbus.server import TcpServer
from motiond.daemon.runlog.records import JobRecord
from motiond.models import ErrorCode, MotionError
from tests.daemon.harness import BRISK, until
from tests.shared import ROOT

NEAR = [2, 1, -1, 0, 3, 0]
FAR = [170, 30, -20, 60, 40, -100]


def frame(request, transaction=1):
    return struct.pack(">HHHB", transaction, 0, len(request) + 1, 255) + request


def write(address, words):
    return struct.pack(f">BHHB{len(words)}H", 16, address, len(words), 2 * len(words), *words)


def read(address, count, function=3):
    return struct.pack(">BHH", function, address, count)


class Wire:
    def __init__(self, daemon):
        self.socket = socket.create_connection(daemon.modbus_address, timeout=10)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def reply(self):
        transaction, _, length = struct.unpack(">HHH", self.socket.recv(6, socket.MSG_WAITALL))
        return transaction, self.socket.recv(length, socket.MSG_WAITALL)[1:]

    def ask(self, request):
        self.socket.sendall(frame(request))
        return self.reply()[1]

    def words(self, address, count, function=3):
        return list(struct.unpack(f">{count}H", self.ask(read(address, count, function))[2:]))


@pytest.fixture
def plc(daemon):
    return daemon.plc()


@pytest.fixture
def wire(daemon, plc):
    """A second connection from the master's address."""
    wire = Wire(daemon)
    with wire.socket:
        yield wire


def next_number(plc):
    return plc.status()[Register.TAKEN] + 1


def test_the_manual_has_the_register_table_of_the_code():
    assert markdown_table() in (ROOT / "docs/plc.md").read_text()


def test_one_raw_write_takes_the_target_before_the_number(daemon, plc, wire):
    number, block = next_number(plc), [0] * 40
    block[0], block[39] = 1, number
    block[10:22] = [0x4121, 0x999A, 0x3F80, 0, 0xC000, 0, 0x4040, 0, 0x4080, 0, 0xC0A0, 0]
    assert wire.ask(write(10, block)) == b"\x10\x00\x0a\x00\x28"
    until(lambda: wire.words(101, 5) == [1, number, number, 1, 0])
    shown = struct.unpack(">6f", wire.ask(read(110, 12))[2:])
    assert [shown, daemon.status()["joints"]] == [pytest.approx([10.1, 1, -2, 3, 4, -5], abs=0.01)] * 2
    assert wire.words(110, 1) == wire.words(110, 1, function=4) == [0x4121]
    assert wire.words(152, 2) == [0x1234, 0x5678]


def test_a_pose_job_is_solved_under_the_policy(daemon, plc):
    pose, number = [1100, 200, 1200, 180, 0, 0], next_number(plc)
    plc.start_job(number, JobKind.POSE, pose)
    assert plc.wait_for_end(number)[Register.OUTCOME] == 1
    measured = to_floats(plc.read(Register.POSE, 12), low_first=False)
    assert np.abs(measured) == pytest.approx(pose, abs=0.01)
    record = until(lambda: [job for job in daemon.records(JobRecord) if job.id.startswith(f"plc-{number}-")])[0]
    assert record.plan.ik[0].method == "rl-de" and record.plan.ik[0].policy_calls > 0


def test_mbpoll_triggers_a_job(daemon, plc):
    def mbpoll(*arguments):
        command = ["mbpoll", "-m", "tcp", "-p", str(daemon.modbus_address[1]), "-0", "-1", *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    number = next_number(plc)
    mbpoll("-r", 10, "127.0.0.1", 1)
    mbpoll("-r", 20, "-t", "4:float", "-B", "127.0.0.1", "--", *NEAR)
    mbpoll("-r", 49, "127.0.0.1", number)
    until(lambda: mbpoll("-r", 103, "-c", 2, "127.0.0.1").split()[-4:] == ["[103]:", str(number), "[104]:", "1"])
    assert daemon.status()["joints"] == pytest.approx(NEAR, abs=0.01)


def test_requests_may_come_in_pieces_or_together(wire):
    for byte in frame(write(60, [7, 8]), transaction=5):
        wire.socket.sendall(bytes([byte]))
        time.sleep(0.002)
    assert wire.reply() == (5, b"\x10\x00\x3c\x00\x02")
    wire.socket.sendall(frame(write(61, [9]), transaction=6) + frame(read(60, 2), transaction=7))
    assert [wire.reply(), wire.reply()] == [(6, b"\x10\x00\x3d\x00\x01"), (7, b"\x03\x04\x00\x07\x00\x09")]


@pytest.mark.parametrize(
    ("request_", "reply"),
    [
        (b"\x10\x00\x62\x00\x02\x03\x00\x01\x00", b"\x90\x03"),
        (b"\x10\x00\x62\x00\x02\x06\x00\x01\x00\x01\x00\x01", b"\x90\x03"),
        (b"\x10\x00", b"\x90\x03"),
        (write(98, [1, 1, 1]), b"\x90\x02"),
        (b"\x06\x00\x65\x00\x01", b"\x86\x02"),
        (b"\x06\x00\x62\x00\x01\x00", b"\x86\x03"),
        (b"\x17\x00\xc9\x00\x02" + write(98, [1])[1:], b"\x97\x02"),
        (b"\x17\x00\xc7\x00\x7e" + write(98, [1])[1:], b"\x97\x03"),
        (read(201, 2), b"\x83\x02"),
        (read(0, 126), b"\x83\x03"),
        (b"\x05\x00\x62\xff\x00", b"\x85\x01"),
    ],
)
def test_a_bad_request_gets_its_exception_and_changes_nothing(wire, request_, reply):
    assert wire.ask(request_) == reply
    assert wire.words(98, 2) == [0, 0]


def damaged_request(rng):
    """A request for registers from 50 on, which mean nothing, often with bytes changed, cut off or added."""
    address, words = rng.randrange(50, 110), [rng.randrange(65536) for _ in range(rng.choice([0, 1, 2, 9, 60]))]
    reading, writing = read(rng.randrange(210), rng.randrange(130)), write(address, words)
    good = [reading, writing, read(address, 7, function=6), b"\x17" + reading[1:] + writing[1:]]
    request = bytearray(rng.choice(good))
    if rng.random() < 0.3:
        request[rng.randrange(1, len(request))] = rng.randrange(50, 256)
    if rng.random() < 0.2:
        request[0] = rng.choice([0, 1, 4, 8, 15, 20, 21, 22, 24, 43, 0x80, 0x90, rng.randrange(44, 256)])
    if rng.random() < 0.3:
        request = request[: rng.randint(1, len(request))] if rng.random() < 0.5 else request + rng.randbytes(2)
    return bytes(request)


def test_every_damaged_request_is_answered_and_an_exception_means_no_change(wire):
    rng, answers, before = random.Random(0), set(), wire.words(50, 50)
    for _ in range(1000):
        reply = wire.ask(request := damaged_request(rng))
        after = wire.words(50, 50)
        assert reply[0] == request[0] < 0x80 or (reply[0], after) == (request[0] | 0x80, before), request
        answers.add(reply[1] if reply[0] & 0x80 else "taken")
        before = after
    assert answers == {"taken", 1, 2, 3}
    wire.ask(write(50, [0] * 50))


def test_random_job_blocks_end_with_a_cause_that_is_no_defect(daemon, plc):
    rng, outcomes = random.Random(0), set()
    values = [0, 0, 0, 1, -2, 1e-45, 1e-9, 90, 180, 900, 3.4e38, -3.4e38, 1e19, math.nan]
    for _ in range(150):
        number, pool = next_number(plc), values[: rng.randint(4, len(values))]
        plc.write(Register.CONTROL, [Control.ENABLE | Control.HOLD])
        plc.start_job(number, rng.randrange(9), rng.choices(pool, k=6), rng.randrange(5), speed=rng.choice(values))
        until(lambda: plc.status()[Register.STATE] != 2)
        plc.write(Register.CONTROL, [Control.ENABLE | Control.HOLD | Control.ABORT])
        status = plc.wait_for_end(number)
        assert status[Register.ERROR] not in (0, ErrorCode.INTERNAL)
        outcomes.add(status[Register.OUTCOME])
    assert outcomes == {2, 3} and not daemon.plant.position.any()


def test_frames_in_the_body_of_a_web_pages_request_are_not_applied(plc, wire):
    wire.socket.sendall(b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
    with suppress(ConnectionError):
        time.sleep(0.05)
        wire.socket.sendall(frame(write(70, [1])))
        assert wire.socket.recv(100) == b""
    assert plc.read(70, 1) == [0]


@pytest.mark.parametrize(
    ("kind", "target", "register", "code"),
    [
        (JobKind.JOINTS, [math.nan, 0], None, ErrorCode.NOT_FINITE),
        (JobKind.POSE, [math.inf, 0], None, ErrorCode.NOT_FINITE),
        (JobKind.JOINTS, [0, 155.1], None, ErrorCode.JOINT_LIMIT),
        (JobKind.POSE, [5000, 0, 500, 180, 0, 0], None, ErrorCode.UNREACHABLE),
        (99, NEAR, None, ErrorCode.UNKNOWN_JOB_KIND),
        (JobKind.PROGRAM, [], Register.PROGRAM, ErrorCode.UNKNOWN_NAME),
        (JobKind.POSE, [900, 0, 900, 180, 0, 0], Register.TOOL, ErrorCode.UNKNOWN_NAME),
        (JobKind.LINE, [900, 0, 900, 180, 0, 0], None, ErrorCode.INVALID_REQUEST),
    ],
)
def test_a_bad_job_takes_its_number_and_is_refused_with_its_own_code(daemon, plc, kind, target, register, code):
    number, since = next_number(plc), daemon.plant.received
    plc.start_job(0, kind, target)
    plc.write(register or 60, [7])
    plc.write(Register.SEQUENCE, [number])
    status = plc.wait_for_end(number)
    assert [status[Register(address)] for address in (101, 102, 104, 105)] == [1, number, 2, code]
    assert daemon.plant.received == since
    plc.start_job(number + 1, JobKind.JOINTS, [0.01])
    assert [plc.wait_for_end(number + 1)[register] for register in (Register.OUTCOME, Register.ERROR)] == [1, 0]


@pytest.mark.parametrize("register", [Register.TOOL, Register.FRAME])
def test_a_tool_or_frame_left_in_the_registers_never_displaces_a_program(tmp_path, register):
    key, moves = register.name.lower(), [{"pose": [900, 0, 900, 180, 0, 0]}]
    entries = {"own": {"pose": [0] * 6}, "left": {"pose": [0, 0, 80, 0, 0, 0], "number": 2}}
    (tmp_path / "bare.json").write_text(json.dumps({"moves": moves}))
    (tmp_path / "stated.json").write_text(json.dumps({"moves": moves, key: "own"}))
    write_cell(tmp_path / "cell.toml", {f"{key}s": entries, "programs": {"1": "bare.json", "2": "stated.json"}})
    library, image = load_library(load_cell(tmp_path / "cell.toml")), [0] * 50

    def resolved(program, left):
        image[Register.JOB_KIND], image[Register.PROGRAM], image[register] = JobKind.PROGRAM, program, left
        return library.resolve(job_from_registers(image, Catalog.of(library), [], low_first=False))

    assert resolved(1, 0).moves[0].pose == moves[0]["pose"]
    assert resolved(2, 2) == resolved(2, 0)
    with pytest.raises(MotionError, match=f"register {register.value} is 2.*write 0"):
        resolved(1, 2)


def test_numbers_wrap_and_neither_zero_nor_the_old_number_starts_anything(daemon, plc):
    for number, angle in ((65535, 1), (1, 2)):
        plc.start_job(number, JobKind.JOINTS, [angle])
        assert plc.wait_for_end(number)[Register.OUTCOME] == 1
    plc.start_job(0, JobKind.JOINTS, FAR)
    plc.start_job(1, JobKind.JOINTS, FAR)
    daemon.assert_still()


def test_a_heartbeat_that_wraps_to_zero_is_no_timeout(daemon):
    plc = daemon.plc(command=False)
    plc.write(Register.CONTROL, [Control.ENABLE, 1])  # so slow that the job outlasts the wrap
    number = next_number(plc)
    plc.start_job(0, JobKind.JOINTS, [60])
    plc.write(Register.SEQUENCE, [number])
    for beat in range(65533, 65800):
        plc.write(Register.PLC_HEARTBEAT, [beat % 65536, Control.ENABLE, 100 if beat > 65540 else 1])
        time.sleep(0.05)
        if (status := plc.status())[Register.ENDED] == number:
            break
    assert beat > 65540 and status[Register.OUTCOME] == 1


def test_a_number_during_a_job_is_turned_away_and_never_starts_later(daemon, plc):
    number = next_number(plc)
    plc.start_job(number, JobKind.JOINTS, [30])
    plc.start_job(number + 1, JobKind.JOINTS, FAR)
    assert [plc.status()[register] for register in (Register.TAKEN, Register.TURNED_AWAY)] == [number, number + 1]
    plc.wait_for_end(number)
    for again in (number + 1, 0, number + 1):
        plc.start_job(again, JobKind.JOINTS, FAR)
    daemon.assert_still()
    assert daemon.status()["joints"] == pytest.approx([30, 0, 0, 0, 0, 0], abs=0.01)
    plc.start_job(number + 2, JobKind.JOINTS, [31])
    assert plc.wait_for_end(number + 2)[Register.OUTCOME] == 1


def test_a_job_keeps_the_target_that_it_took_and_an_http_job_waits_its_turn(daemon, plc, wire):
    number, since = next_number(plc), daemon.plant.received
    wire.socket.sendall(frame(write(10, [1, *[0] * 9, 0x4120, *[0] * 28, number])) + frame(write(20, [0x42C8])))
    wire.reply()
    assert daemon.run(NEAR)["outcome"] == "done"
    assert plc.wait_for_end(number)[Register.OUTCOME] == 1
    first_joint = np.degrees(daemon.plant.setpoints(since)[1][:, 0])
    assert [first_joint.max(), first_joint[-1]] == pytest.approx([10, 2])


def test_a_connection_is_probed_and_ends_after_3_s_even_with_a_reply_unacknowledged():
    async def options():
        server = TcpServer(ModbusTable(port=0), Mock())
        async with await server.listen() as listener:
            reader, writer = await asyncio.open_connection(*listener.sockets[0].getsockname())
            writer.write(frame(b"\x41"))
            await reader.read(9)
            (connection,) = (client.get_extra_info("socket") for client in server._clients)
            names = (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_USER_TIMEOUT)
            found = [connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)]
            found += [connection.getsockopt(socket.IPPROTO_TCP, name) for name in names]
            writer.close()
        return found

    assert asyncio.run(options()) == [1, 1, 1, 3000]


def test_half_a_write_starts_nothing(daemon, plc, wire):
    number = next_number(plc)
    wire.socket.sendall(frame(write(10, [1, *[0x4121] * 38, number]))[:-1])
    wire.socket.close()
    daemon.assert_still()
    assert next_number(plc) == number


def test_joints_and_pose_read_in_mid_move_come_from_one_sample(daemon, plc):
    daemon.submit(FAR)
    daemon.wait_for_progress(20)
    for _ in range(50):
        words = plc.read(Register.JOINTS, 42)
        joints, pose = to_floats(words[:12], False), to_floats(words[30:], False)
        assert daemon.robot.fk(np.radians(joints))[:3, 3] * 1000 == pytest.approx(pose[:3], abs=0.002)


def test_a_second_master_reads_but_neither_commands_nor_keeps_the_job_alive(daemon, plc):
    other, number, since = daemon.plc("127.0.0.2", command=False), next_number(plc), daemon.plant.received
    plc.start_job(number, JobKind.JOINTS, FAR)
    assert other.write(Register.TARGET, [0x4121]) == 6
    other.start_job(number + 1, JobKind.JOINTS, NEAR)
    assert other.status()[Register.TAKEN] == number
    plc.close()
    beat = 0
    while other.status()[Register.ENDED] != number:
        other.write(Register.PLC_HEARTBEAT, [beat := beat + 1])
    assert other.status()[Register.ERROR] == ErrorCode.HEARTBEAT_LOST
    daemon.assert_ramped(since, FAR)

    daemon.post("/reset")
    assert other.write(Register.CONTROL, [Control.ENABLE]) == 0  # the first one's control has lapsed
    assert not other.status()[Register.FLAGS] & Flag.ARMED


def test_a_number_written_while_another_master_commanded_does_not_start_later(daemon, plc):
    other, number = daemon.plc("127.0.0.2", command=False), next_number(plc)
    other.start_job(number, JobKind.JOINTS, FAR)
    plc.close()
    until(lambda: other.start_job(number, JobKind.JOINTS, FAR) or other.status()[Register.TURNED_AWAY] == number)
    daemon.assert_still()


def test_greedy_clients_and_a_heavy_plan_disturb_neither_the_move_nor_an_abort(daemon, plc):
    stop, since = threading.Event(), daemon.plant.received

    def poll(wire):
        with wire.socket:
            while not stop.is_set():
                wire.words(100, 60)

    deaf = Wire(daemon).socket
    deaf.setblocking(False)
    deaf.send(frame(read(100, 100)) * 200_000)
    pollers = [threading.Thread(target=poll, args=[Wire(daemon)]) for _ in range(10)]
    with deaf:
        for poller in pollers:
            poller.start()
        try:
            job, beat = daemon.submit(FAR, duration=8), plc.status()[Register.HEARTBEAT]
            daemon.submit(*[[step % 2 * 40, step % 7, 0, 0, 0, 0] for step in range(999)])
            daemon.wait_for_progress(8)
            assert plc.status()[Register.HEARTBEAT] != beat
            daemon.post("/abort")
            assert daemon.wait(job)["outcome"] == "aborted"
        finally:
            stop.set()
    daemon.assert_ramped(since, FAR)
    times, _ = daemon.plant.setpoints(since)
    assert np.median(np.diff(times)) == pytest.approx(0.01, rel=0.05)


def crc(data):
    value = 0xFFFF
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ 0xA001 if value & 1 else value >> 1
    return data + struct.pack("<H", value)


def test_rtu_with_the_low_word_first(start):
    line, device = pty.openpty()
    tty.setraw(device)
    modbus = {"word_order": "low-first", "rtu": {"device": os.ttyname(device), "parity": "N", "unit": 3}}
    daemon = start(limits=BRISK, modbus={**modbus, "heartbeat_timeout": 20})

    def ask(*chunks, wait=10):
        for chunk in chunks:
            os.write(line, chunk)
            time.sleep(0.02)
        return os.read(line, 300) if select.select([line], [], [], wait)[0] else None

    arming = crc(b"\x03" + write(0, [1, 1, 100, *[0] * 47]))
    assert ask(arming[:9], arming[9:]) == crc(b"\x03\x10\x00\x00\x00\x32")
    targets = [10.1, 2, -3, 4, 5, -6]
    block = [1, *[0] * 9, *struct.unpack("<12H", struct.pack("<6f", *targets)), *[0] * 17, 1]
    assert block[10:12] == [0x999A, 0x4121]
    good = crc(b"\x03" + write(10, block))
    for bad in (good[:-1] + b"?", *(crc(unit + good[1:-2]) for unit in (b"\4", b"\0")), crc(b"\4\x90\2"), good[:20]):
        assert ask(bad, wait=0.05) is None
    daemon.assert_still()
    assert ask(good) == crc(b"\x03\x10\x00\x0a\x00\x28")
    until(lambda: ask(crc(b"\x03" + read(103, 2))) == crc(b"\x03\x03\x04\x00\x01\x00\x01"))
    words = struct.unpack(">12H", ask(crc(b"\x03" + read(110, 12)))[3:-2])
    assert struct.unpack("<6f", struct.pack("<12H", *words)) == pytest.approx(targets, abs=0.01)
    assert ask(crc(b"\x03" + read(152, 2)))[3:-2] == b"\x56\x78\x12\x34"
    for function in (1, 65):  # one that pymodbus knows, and one that it does not
        assert ask(crc(b"\x03" + read(0, 1, function))) == crc(bytes([3, function | 0x80, 1]))

    rng = random.Random(0)
    for number in range(150):
        os.write(line, crc(b"\x03" + damaged_request(rng)) if number % 3 else rng.randbytes(rng.randrange(400)))
        time.sleep(0.004)
        os.write(line, crc(b"\x03" + write(50, [number])) if number % 2 else crc(b"\x03" + read(50, number, 6)))
        heard, expected = b"", crc(b"\x03\x10\x00\x32\x00\x01" if number % 2 else b"\x03" + read(50, number, 6))
        while not heard.endswith(expected):
            assert select.select([line], [], [], 10)[0]
            heard += os.read(line, 600)


def test_the_python_plc_follows_the_cells_word_order(start):
    daemon = start(limits=BRISK, modbus={"word_order": "low-first", "heartbeat_timeout": 20})
    plc, targets = daemon.plc(), [2, 1, -1, 0, 0, 0]
    plc.start_job(1, JobKind.JOINTS, targets)
    assert plc.wait_for_end(1)[Register.ERROR] == 0
    assert daemon.status()["joints"] == pytest.approx(targets, abs=0.01)


def test_only_listed_masters_connect_and_idle_connections_make_room(start):
    daemon = start(modbus={"allow": ["127.0.0.1"], "max_connections": 3})
    with socket.create_connection(daemon.modbus_address, 10, ("127.0.0.2", 0)) as stranger:
        assert stranger.recv(1) == b""
    wires = []
    for _ in range(4):
        wires.append(Wire(daemon))
        assert wires[-1].words(101, 1) == [1]
    with suppress(ConnectionResetError):
        assert wires[0].socket.recv(1) == b""
    assert wires[1].words(101, 1) == [1]

    plc = daemon.plc(command=False)
    plc.start_job(0, JobKind.JOINTS, NEAR)
    plc.write(Register.SEQUENCE, [1])
    assert plc.wait_for_end(1)[Register.ERROR] == ErrorCode.NOT_ENABLED


def test_our_own_plc_leaves_no_connection_behind_when_closed_in_mid_beat(daemon):
    plc, beating = daemon.plc(command=False), threading.Event()

    def slow_write(address, values, write=plc.write):
        if address == Register.PLC_HEARTBEAT:
            beating.set()
            time.sleep(0.1)
        return write(address, values)

    plc.write = slow_write
    plc.take_command()
    assert beating.wait(10)
    plc.close()
    time.sleep(0.2)
    assert not plc._client.connected
