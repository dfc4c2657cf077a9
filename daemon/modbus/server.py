"""Modbus TCP and RTU. pymodbus frames, decodes and answers the requests.

The connections are ours, because its servers neither pass on a request's source address nor limit their clients.
"""

import asyncio
import ipaddress
import os
import socket
import termios
import time
from contextlib import suppress
from typing import Any, cast

import serial
import structlog
from pymodbus.constants import ExcCodes
from pymodbus.exceptions import ModbusIOException
from pymodbus.framer import FramerBase, FramerRTU, FramerSocket
from pymodbus.pdu import DecodePDU, ExceptionResponse, ModbusPDU
from pymodbus.pdu.register_message import ReadWriteMultipleRegistersRequest

from motiond.daemon.cell.cell_file import ModbusTable, RtuTable
from motiond.daemon.modbus.handshake import Handshake
from motiond.daemon.modbus.registers import FIRST_STATUS, REGISTER_COUNT
from motiond.daemon.system.read_buffer import buffer_reads
from motiond.models.errors import ErrorCode, MotionError

FUNCTIONS = (3, 4, 6, 16, 23)
READS = (b"\x03", b"\x04")
MAX_FRAME = 260  # bytes
# s, s, ms. No probe goes out while a reply is unacknowledged; the user time-out ends the connection in both cases.
KEEPALIVE = {socket.TCP_KEEPIDLE: 1, socket.TCP_KEEPINTVL: 1, socket.TCP_USER_TIMEOUT: 3000}
RTU_ENVELOPE = 3  # bytes: unit and CRC
RTU_SILENCE = 0.2  # s after which half a frame is dropped; USB adapters deliver a frame in pieces
RTU_REOPEN = 1.0  # s

log = structlog.get_logger()


class _Master:
    """The registers as one source address sees them, in the shape of a pymodbus datastore."""

    def __init__(self, handshake: Handshake, address: str) -> None:
        self._handshake, self.address = handshake, address

    async def async_getValues(self, unit: int, function: int, address: int, count: int = 1) -> list[int] | ExcCodes:
        if address + count > REGISTER_COUNT:
            return ExcCodes.ILLEGAL_ADDRESS
        return self._handshake.read(address, count, self.address)

    async def async_setValues(self, unit: int, function: int, address: int, values: list[int]) -> ExcCodes | None:
        if address + len(values) > FIRST_STATUS:
            return ExcCodes.ILLEGAL_ADDRESS
        return None if self._handshake.write(self.address, address, list(values)) else ExcCodes.DEVICE_BUSY

    async def answer(self, framer: FramerBase, unit: int, transaction: int, request: bytes) -> bytes:
        function = request[0]
        response: Any = ExceptionResponse(function & 0x7F, ExcCodes.ILLEGAL_FUNCTION)
        if function in FUNCTIONS:
            response = await self._carry_out(framer.decoder, unit, request)
        response.dev_id, response.transaction_id = unit, transaction
        return framer.buildFrame(response)

    async def _carry_out(self, decoder: DecodePDU, unit: int, request: bytes) -> ModbusPDU:
        try:
            pdu = decoder.decode(request)
        except ModbusIOException:
            return ExceptionResponse(request[0], ExcCodes.ILLEGAL_VALUE)
        # pymodbus would overlook bytes left over, and would apply the write of function 23 before it fails the read.
        if pdu.x_calculateRtuFrameSize(b"\0" + request) != len(request) + RTU_ENVELOPE:
            return ExceptionResponse(request[0], ExcCodes.ILLEGAL_VALUE)
        if isinstance(pdu, ReadWriteMultipleRegistersRequest) and pdu.read_address + pdu.read_count > REGISTER_COUNT:
            pdu.write_address = REGISTER_COUNT  # fails the write, but only after the quantities have been checked
        return await pdu.datastore_update(cast(Any, self), unit)


class TcpServer:
    def __init__(self, table: ModbusTable, handshake: Handshake) -> None:
        self._table, self._handshake = table, handshake
        self._allowed = table.networks()
        self._framer = FramerSocket(DecodePDU(True))
        self._clients: dict[asyncio.StreamWriter, str] = {}  # the longest silent first

    async def listen(self) -> asyncio.Server:
        return await asyncio.start_server(self._serve, self._table.host, self._table.port)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        buffer_reads(writer)
        try:
            with suppress(asyncio.IncompleteReadError, OSError, asyncio.CancelledError):
                if address := self._admit(writer):
                    await self._converse(reader, writer, _Master(self._handshake, address))
        finally:
            self._clients.pop(writer, None)
            writer.close()

    def _admit(self, writer: asyncio.StreamWriter) -> str | None:
        if not (peer := writer.get_extra_info("peername")):
            return None
        address = ipaddress.ip_address(peer[0])
        if self._allowed and not any(address in network for network in self._allowed):
            log.warning("Modbus connection refused: not in [modbus] allow", address=str(address))
            return None
        if len(self._clients) >= self._table.max_connections:
            # The longest silent makes room, but not the master's, so that a PLC always gets in.
            victim = min(self._clients, key=lambda client: self._clients[client] == self._handshake.master)
            del self._clients[victim]
            victim.transport.abort()
        # A connection must not outlive a pulled cable: TCP would deliver its last write long after the PLC gave it up.
        connection = writer.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in KEEPALIVE.items():
            connection.setsockopt(socket.IPPROTO_TCP, option, value)
        self._clients[writer] = str(address)
        return str(address)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, master: _Master) -> None:
        while True:
            header = await reader.readexactly(6)
            length = int.from_bytes(header[2:])  # with the protocol id, which must be 0
            if not 2 <= length <= MAX_FRAME - 6:
                return  # not Modbus: perhaps a web page's request, whose body must never be read as frames
            _, unit, transaction, request = self._framer.decode(header + await reader.readexactly(length))
            if request[:1] in READS:
                await self._handshake.yield_to_job_start()
            if writer not in self._clients:
                return
            self._clients[writer] = self._clients.pop(writer)
            writer.write(await master.answer(self._framer, unit, transaction, request))
            await writer.drain()
            await asyncio.sleep(0)  # a client that sends many requests at once takes turns with the others


class RtuServer:
    def __init__(self, table: RtuTable, handshake: Handshake) -> None:
        self._table = table
        self._master = _Master(handshake, table.device)
        self._framer = FramerRTU(DecodePDU(True))
        try:
            self._port = self._open()
        except (OSError, termios.error, ValueError) as error:
            raise MotionError(ErrorCode.IN_USE, f"modbus.rtu: cannot open {table.device}: {error}") from None

    async def run(self) -> None:
        """Serve until cancelled, opening the device again whenever it comes back."""
        while True:
            with self._port, suppress(OSError):
                await self._converse(self._port.fileno())
            log.error("the Modbus RTU device is gone", device=self._table.device)
            while not self._port.is_open:
                await asyncio.sleep(RTU_REOPEN)
                with suppress(OSError, termios.error):
                    self._port = self._open()

    def _open(self) -> serial.Serial:
        table = self._table
        return serial.Serial(
            table.device, table.baudrate, parity=table.parity, stopbits=table.stopbits, timeout=0, exclusive=True
        )

    async def _converse(self, descriptor: int) -> None:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(descriptor, readable.set)
        heard, heard_at = b"", 0.0
        try:
            while await readable.wait():
                readable.clear()
                if not (data := self._port.read(MAX_FRAME)):
                    continue
                heard = (heard + data if time.monotonic() - heard_at < RTU_SILENCE else data)[-MAX_FRAME:]
                heard_at = time.monotonic()
                if frame := self._request_at_end(heard):
                    heard, reply = b"", await self._master.answer(self._framer, frame[0], 0, frame[1:-2])
                    await asyncio.sleep(max(38.5 / self._table.baudrate, 0.00175))  # 3.5 characters of silence
                    with suppress(BlockingIOError):
                        os.write(descriptor, reply)
        finally:
            loop.remove_reader(descriptor)

    def _request_at_end(self, data: bytes) -> bytes | None:
        """Our request, if `data` ends with one. Noise and other stations' frames may come before it."""
        for start in range(len(data) - 3):
            frame = data[start:]
            if frame[0] != self._table.unit or frame[1] >= 0x80:
                continue
            with suppress(IndexError):
                size = self._framer.decoder.calculateRtuFrameSize(frame)
                whole = size == len(frame) or size == start == 0  # an unknown function has no known length
                if whole and FramerRTU.check_CRC(frame[:-2], int.from_bytes(frame[-2:])):
                    return frame
        return None
