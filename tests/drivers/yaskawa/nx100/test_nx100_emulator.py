"""The emulator against the protocol's bytes and an independent client; no driver code takes part."""

import contextlib
import ftplib
import io
import socket
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from yrcom import YaskawaClient
from yrcom.yaskawa_client import VarType

from motiond.drivers.yaskawa.nx100.emulator import Options, emulate
from motiond.drivers.yaskawa.nx100.emulator.inform import RefusedError, read_program
from motiond.models import MotionError
from tests.drivers.yaskawa.bench import ROBOT

JOB = (
    "/JOB\n//NAME MD000001\n//POS\n///NPOS 3,0,0,0,0,0\n///TOOL 0\n///POSTYPE PULSE\n///PULSE\n"
    "C00000=0,0,0,0,0,0\nC00001=6700,1900,-1600,0,980,0\nC00002=13400,5700,-1600,0,2940,450\n"
    "//INST\n///DATE 2027/01/02 12:00\n///ATTR SC,RW\n///GROUP1 RB1\n"
    "NOP\nMOVJ C00000 VJ=5.00 PL=0\nMOVJ C00001 VJ=12.50 PL=2\nMOVJ C00002 VJ=12.50 PL=0\nEND\n"
).replace("\n", "\r\n")
KEEP_ALIVE = b"CONNECT Robot_access Keep-Alive:-1\r\n"


def controller(**options):
    return emulate(ROBOT, None, 0, Options(**{"command_time": 0.0, "servo_time": 0.0} | options))


@pytest.fixture
def emulator():
    with controller() as running:
        yield running


def connect(emulator):
    return socket.create_connection(("127.0.0.1", emulator.driver_table["port"]), 5)


def expect(link, request, reply):
    link.sendall(request)
    received = b""
    while len(received) < len(reply) and (more := link.recv(len(reply) - len(received))):
        received += more
    assert received == reply


def session(emulator):
    expect(link := connect(emulator), KEEP_ALIVE, b"OK: NX Information Server(4.165) Keep-Alive:-1.\r\n")
    return link


def finish(emulator):
    with emulator.present():
        emulator.run_until(emulator.time + 60)


def test_exchanges_are_the_documented_bytes(emulator):
    emulator.store("MD000001.JBI", JOB.replace("VJ=12.50", "VJ=0.50").encode())
    with session(emulator) as link:
        for request, data, answer in [
            (b"RSTATS 0", b"", b"194,64\r"),
            (b"RPOSJ 0", b"", b"0,0,0,0,0,0,0,0,0,0,0,0\r"),
            (b"RPOSC 4", b"0,0\r", b"945.000,0.000,795.000,180.00,0.00,0.00,0,0\r"),
            (b"RALARM 0", b"", b"0,0,0,0,0,0,0,0,0,0\r"),
            (b"RJDIR 2", b"*\r", b"MD000001\r"),
            (b"HOLD 2", b"1\r", b"0000\r\n"),
            (b"RSTATS 0", b"", b"194,72\r"),
            (b"HOLD 2", b"0\r", b"0000\r\n"),
            (b"JSEQ 11", b"MD000001,2\r", b"0000\r\n"),
            (b"RJSEQ 0", b"", b"MD000001,2,2\r"),
            (b"LOADV 34", b"4,7,0,1200,-3400,560,0,-7800,90,0\r", b"0000\r\n"),
            (b"SAVEV 4", b"4,7\r", b"0,1200,-3400,560,0,-7800,90,0\r"),
            (b"IOREAD 8", b"80020,8\r", b"224\r"),
            (b"START 9", b"MD000001\r", b"0000\r\n"),
            (b"RSTATS 0", b"", b"202,64\r"),
            (b"START 9", b"MD000001\r", b"ERROR:START is not successful (2010).\r\n"),
        ]:
            expect(link, b"HOSTCTRL_REQUEST " + request + b"\r\n", b"OK: " + request.split()[0] + b"\r\n")
            expect(link, data, answer)
        assert link.recv(1) == b""
    finish(emulator)  # the move outlives the connection
    assert emulator.actual.tolist() == [13400, 5700, -1600, 0, 2940, 450]


def test_job_names_keep_their_case_and_come_twenty_to_a_line(emulator):
    names = ["WELD", *(f"weld{letter}" for letter in "abcdefghijklmnopqrs"), "weldt"]
    for name in names:
        emulator.store(f"{name}.JBI", JOB.replace("MD000001", name).encode())
    with session(emulator) as link:
        expect(link, b"HOSTCTRL_REQUEST RJDIR 2\r\n", b"OK: RJDIR\r\n")
        expect(link, b"*\r", f"{','.join(names[:20])}\rweldt\r".encode())


def test_a_wrong_request_closes_the_connection(emulator):
    for greeting in (b"GET / HTTP/1.0\r\n", b"CONNECT Robot_access\n", b"CONNECT Robot_access Keep-Alive:1\r\n"):
        with connect(emulator) as link:
            expect(link, greeting, b"NG: HTTP Error Response\r\n")
            assert link.recv(1) == b""
    for request in (b"rstats 0\r\n", b"JWAIT 0\r\n", b"LOADV 257\r\n", b"RSTATS 0\n"):
        with session(emulator) as link:
            expect(link, b"HOSTCTRL_REQUEST " + request, b"NG: Bad request\r\n")
            assert link.recv(1) == b""
    for data in (b"1\r\n", b"10"):
        with session(emulator) as link:
            expect(link, b"HOSTCTRL_REQUEST HOLD 2\r\n", b"OK: HOLD\r\n")
            expect(link, data, b"ERROR:")
    assert not emulator.command_hold


def test_a_second_host_waits_until_the_first_has_used_its_count_or_idled():
    with controller(idle_timeout=0.5) as emulator, connect(emulator) as first, connect(emulator) as second:
        expect(first, b"CONNECT Robot_access Keep-Alive:2.\r\n", b"OK: NX Information Server(4.165) Keep-Alive:2.\r\n")
        second.sendall(KEEP_ALIVE)
        second.settimeout(0.1)
        with pytest.raises(TimeoutError):
            second.recv(1)
        for _ in range(2):
            expect(first, b"HOSTCTRL_REQUEST RSTATS 0\r\n", b"OK: RSTATS\r\n194,64\r")
        assert first.recv(1) == b""
        second.settimeout(5)
        assert second.makefile("rb").read().startswith(b"OK: NX")


def test_rapid_connections_use_the_sockets_up():
    with controller(sockets=2, socket_expiry=60) as emulator:
        session(emulator).close()
        session(emulator).close()
        with connect(emulator) as link:
            assert link.recv(1) == b""


@pytest.mark.parametrize(
    ("switches", "code"),
    [
        ({"remote": False}, 2100),
        ({"play": False}, 2080),
        ({"servo": False}, 2070),
        ({"alarm": 4107}, 2060),
        ({"pendant_hold": True}, 2020),
        ({"external_hold": True}, 2040),
        ({"command_hold": True}, 2050),
    ],
)
def test_every_interlock_refuses_a_start(emulator, switches, code):
    emulator.store("MD000001.JBI", JOB.encode())
    emulator.set(**switches)
    with pytest.raises(RefusedError) as refusal:
        emulator.execute("START", "MD000001")
    assert refusal.value.code == code


def test_a_soft_limit_gives_an_alarm(emulator):
    emulator.store("MD000001.JBI", JOB.replace("=13400,", "=300000,").encode())
    emulator.execute("START", "MD000001")
    finish(emulator)
    assert emulator.alarm
    assert np.degrees(emulator.joints[0]) == pytest.approx(180, abs=0.1)


def test_a_job_runs_with_ramps_and_cuts_its_corner(emulator):
    emulator.store("MD000001.JBI", JOB.encode())
    emulator.execute("START", "MD000001")
    finish(emulator)
    pulses = emulator.take_motion()[1] * emulator.per_rad
    began, ended = emulator.runs[0]
    assert 0.05 < ended - began - 13400 / 1341.38 / 197 / 0.125 < 0.25
    assert 10 < np.linalg.norm(pulses - [6700, 1900, -1600, 0, 980, 0], axis=1).min() < 300
    assert pulses[-1] == pytest.approx([13400, 5700, -1600, 0, 2940, 450])


@pytest.mark.parametrize(
    ("right", "wrong", "code"),
    [
        ("\r\n", "\n", 5130),
        ("END\r\n", "", 5130),
        ("NAME MD000001", "NAME MD0000001", 4190),
        ("NPOS 3", "NPOS 2", 5180),
        ("VJ=5.00", "VJ=0.00", 5200),
        ("VJ=5.00", "VJ=100.01", 5200),
        ("VJ=5.00", "VJ=5.001", 5110),
        ("PL=2", "PL=9", 5200),
        ("NOP\r\n", "NOP\r\nWAIT B000<>B001\r\n", 5110),  # its manual lets WAIT watch signals only
        ("=6700,", "=6700.5,", 5120),
        ("MOVJ C00002", "MOVJ C00003", 4130),
    ],
)
def test_a_faulty_job_is_refused(right, wrong, code):
    with pytest.raises(RefusedError) as refusal:
        read_program(JOB.replace(right, wrong).encode())
    assert refusal.value.code == code


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.integers(0, len(JOB)), st.integers(0, 3), st.binary(max_size=3))
def test_a_damaged_job_is_read_or_refused(place, cut, patch):
    with contextlib.suppress(RefusedError):
        program = read_program(JOB[:place].encode() + patch + JOB[place + cut :].encode())
        assert [len(position) for position in program.positions] == [6, 6, 6]


def test_ftp_refuses_a_duplicate_and_is_absent_without_the_option(emulator):
    with ftplib.FTP() as ftp:
        ftp.connect("127.0.0.1", emulator.driver_table["ftp_port"])
        ftp.login("ftp", "anything")
        ftp.cwd("JOB")
        ftp.storbinary("STOR MD000001.JBI", io.BytesIO(JOB.encode()))
        with pytest.raises(ftplib.error_perm, match="4030"):
            ftp.storbinary("STOR MD000001.JBI", io.BytesIO(JOB.encode()))
    with controller(route="ring") as without:
        assert "ftp_port" not in without.driver_table


def test_an_ftp_port_that_is_taken_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(MotionError, match=f"cannot listen on port {port}"), controller(ftp_port=port):
            pass


class Yrcom(YaskawaClient):
    def _recv_until_ok(self):
        """yrcom's own throws away an answer that has arrived behind its OK, as it has on a busy computer."""
        with self.sock.makefile("rb", buffering=0) as stream:
            return stream.readline().decode("ascii")


def test_yrcom_reads_writes_and_starts_a_job():
    with controller() as emulator:
        emulator.store("MD000001.JBI", JOB.encode())
        client = Yrcom("127.0.0.1", emulator.driver_table["port"])
        assert client.read_position_cartesian()["X"] == 945
        with client:
            assert "Keep-Alive:-1" in client.send_start(keep_alive=-1)
            assert client.list_jobs(persistent=True) == ["MD000001"]
            assert client.write_variable(VarType.INTEGER, 3, -1250, persistent=True)
            assert client.read_variable(VarType.INTEGER, 3, persistent=True) == -1250
            assert client.start_job("MD000001", persistent=True)
            assert client.read_rstats(persistent=True)["servo_on"]
            while emulator.execute("RSTATS", "")[0] & 8:
                time.sleep(0.02)
            assert client.read_position_joint(persistent=True)[:6] == [13400, 5700, -1600, 0, 2940, 450]
