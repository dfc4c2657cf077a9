"""Reads a run log from front to back, as far as it is whole."""

import fcntl
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import msgspec
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile, McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Message
from mcap.stream_reader import breakup_chunk, get_chunk_data_stream, read_magic
from zstandard import ZstdError

from motiond.daemon.runlog.records import LOG_FORMAT, TOPICS, CellRecord, Entry
from motiond.models.errors import ErrorCode, MotionError

MAX_RECORD_BYTES = 1 << 30  # format 1 has a whole plan as text in one record: 280 MB for 10,000 poses
_DECODERS = {topic: msgspec.json.Decoder(kind).decode for kind, topic in TOPICS.items()}
_OPCODES = {*Opcode, *range(0x80, 0x100)}  # the upper half is left to other programs
_MESSAGE = int(Opcode.MESSAGE)  # looking up an enum member is slow
_RECORD_HEAD = struct.Struct("<BQH")  # opcode, length and, in a message, its channel
_CHUNK_TIMES = struct.Struct("<QQ")  # ns: the earliest and the latest of its messages
_LENGTH_ENDS, _MESSAGE_STARTS = 9, 31  # bytes into a record


class _Origin(msgspec.Struct):
    format: int
    version: str = "unknown"


def log_files(paths: Iterable[Path]) -> list[Path]:
    """The files named, and the logs in each folder or its runs/, oldest first."""
    files = []
    for path in paths:
        folder = path / "runs" if (path / "runs").is_dir() else path
        found = _logs_in(folder) if path.is_dir() else [path]
        if not found:
            raise MotionError(ErrorCode.INVALID_FILE, f"{path} holds no run logs (*.mcap); has a job run yet?")
        files += found
    return list({file.resolve(): file for file in files}.values())


def _logs_in(folder: Path) -> list[Path]:
    """The newest is empty until its first flush. Any other empty file has lost its content, which reading it tells."""
    found = sorted(folder.glob("*.mcap"))
    return found[:-1] if found and not found[-1].stat().st_size else found


def _is_in_use(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        fcntl.flock(file, fcntl.LOCK_UN)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _records(file: BinaryIO, wanted: Callable[[float], bool]) -> Iterator[Chunk | Channel | Message]:
    """The records up to the end of the data. The library's own loop would spend most of its time on the indexes.

    Args:
        wanted: is asked of each chunk, with the Unix time at which that ends.
    """
    read_magic(ReadDataStream(file))
    while True:
        opcode, length = struct.unpack("<BQ", file.read(_LENGTH_ENDS))
        if opcode == Opcode.DATA_END:
            return
        if opcode not in _OPCODES or length > MAX_RECORD_BYTES:
            raise ValueError(f"a record of kind {opcode} and {length} bytes")
        body = file.read(min(length, _CHUNK_TIMES.size))
        if opcode == Opcode.MESSAGE_INDEX or (
            opcode == Opcode.CHUNK and not wanted(_CHUNK_TIMES.unpack(body)[1] / 1e9)
        ):
            file.seek(length - len(body), os.SEEK_CUR)
            continue
        content = ReadDataStream(BytesIO(body := body + file.read(length - len(body))))
        if len(body) < length:
            raise EndOfFile
        if opcode == Opcode.CHUNK:
            yield Chunk.read(content)
        elif opcode == Opcode.CHANNEL:
            yield Channel.read(content)
        elif opcode == Opcode.MESSAGE:
            yield Message.read(content, length)


class LogReader:
    """Iterating gives the records after `header`.

    Attributes:
        in_use: a daemon is writing the file.
        closed: the file has been read to its proper end.
        last_time: the Unix time up to which it has been read.
    """

    def __init__(
        self, path: Path, on_bytes: Callable[[int], object] | None = None, ticks: bool = True, since: float = 0.0
    ) -> None:
        """Args:
        on_bytes: is told how many more bytes of the file have been read.
        ticks: whether to read those, and the parts of plans.
        since: a Unix time. Chunks that end before it are skipped.
        """
        self.path = path
        self.in_use = self.closed = False
        self.last_time = 0.0
        self._on_bytes, self._since = on_bytes, since
        self._topics = _DECODERS.keys() - (() if ticks else ("/tick", "/plan", "/plan_digest"))
        self._version = "unknown"
        self._decoders: dict[int, Callable[[bytes], Entry]] = {}  # by channel
        self._records = chain.from_iterable(self._read())
        header = next(self._records, None)
        if not isinstance(header, CellRecord):
            raise self.invalid("it is empty, or not a motiond run log; logs are in runs/ of the state directory")
        self.header = header

    def __iter__(self) -> Iterator[Entry]:
        return self._records

    def invalid(self, reason: str) -> MotionError:
        return MotionError(ErrorCode.INVALID_FILE, f"cannot read {self.path}: {reason}")

    def _read(self) -> Iterator[list[Entry]]:
        with self.path.open("rb") as file:
            position, self.in_use = 0, _is_in_use(file)
            try:
                for record in _records(file, self._is_wanted):
                    entries = self._decode(record)
                    yield entries[:1] if self.last_time < self._since else entries  # the header is always read
                    if self._on_bytes:
                        self._on_bytes(file.tell() - position)
                        position = file.tell()
                self.closed = True
            except (EndOfFile, struct.error):
                return
            except (McapError, ZstdError, ValueError, OverflowError) as error:
                # A power cut can leave zeros or half a chunk at the end; before the end, that is damage.
                if self._decoders and file.read(1 << 20).strip(b"\0"):
                    raise self.invalid(f"it is damaged before byte {file.tell()}: {error}") from None

    def _is_wanted(self, chunk_ends: float) -> bool:
        self.last_time = max(self.last_time, chunk_ends)
        return self.last_time >= self._since or not self._decoders

    def _decode(self, record: object) -> list[Entry]:
        try:
            return self._entries(record)
        except (msgspec.DecodeError, RecursionError) as error:
            reason = f"a record is not as this motiond writes it ({error}); the log is from version {self._version}"
            raise self.invalid(reason) from None

    def _entries(self, record: object) -> list[Entry]:
        if isinstance(record, Chunk):
            return self._unpack(record)
        if isinstance(record, Channel) and record.topic in self._topics:
            self._decoders[record.id] = self._decode_header if record.topic == "/cell" else _DECODERS[record.topic]
        if isinstance(record, Message) and record.channel_id in self._decoders:
            return [self._decoders[record.channel_id](record.data)]
        return []

    def _unpack(self, chunk: Chunk) -> list[Entry]:
        """A chunk of nothing but messages is cut up here, several times as fast as the library would."""
        if chunk.uncompressed_size > MAX_RECORD_BYTES:
            raise ValueError(f"a chunk claims {chunk.uncompressed_size} bytes")
        stream, size = get_chunk_data_stream(chunk, validate_crc=True)
        content, start, entries = stream.read(size) if size else b"", 0, []
        read_head, decoders = _RECORD_HEAD.unpack_from, self._decoders
        while start < size:
            opcode, length, channel = read_head(content, start)
            if opcode != _MESSAGE:
                return [entry for record in breakup_chunk(chunk) for entry in self._entries(record)]
            end = start + _LENGTH_ENDS + length
            if channel in decoders:
                entries.append(decoders[channel](content[start + _MESSAGE_STARTS : end]))
            start = end
        return entries

    def _decode_header(self, data: bytes) -> Entry:
        origin = msgspec.json.decode(data, type=_Origin)
        self._version = origin.version
        if not 1 <= origin.format <= LOG_FORMAT:
            raise self.invalid(
                f"it has log format {origin.format} and this motiond reads 1 to {LOG_FORMAT}; upgrade it"
            )
        return _DECODERS["/cell"](data)
