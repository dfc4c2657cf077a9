"""Reads a run log from front to back, as far as it is whole."""

import struct
from collections.abc import Iterator
from pathlib import Path

import msgspec
from mcap.exceptions import EndOfFile, McapError
from mcap.records import Channel, Message
from mcap.stream_reader import StreamReader
from zstandard import ZstdError

from motiond.daemon.runlog.records import LOG_FORMAT, TOPICS, CellRecord, Entry
from motiond.models.errors import ErrorCode, MotionError

MAX_RECORD_BYTES = 256 << 20
_DECODERS = {topic: msgspec.json.Decoder(kind) for kind, topic in TOPICS.items()}


class _Format(msgspec.Struct):
    format: int


class LogReader:
    """Iterating gives the records after `header`. Then `closed` says whether the file had its proper end."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.closed = False
        self._records = self._read()
        header = next(self._records, None)
        if not isinstance(header, CellRecord):
            raise self._invalid("it is empty, or not a motiond run log; logs are in runs/ of the state directory")
        self.header = header

    def __iter__(self) -> Iterator[Entry]:
        return self._records

    def _read(self) -> Iterator[Entry]:
        topics: dict[int, str] = {}
        with self.path.open("rb") as file:
            try:
                for record in StreamReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records:
                    if isinstance(record, Message) and (topic := topics.get(record.channel_id)) in _DECODERS:
                        yield self._decode(topic, record.data)
                    elif isinstance(record, Channel):
                        topics[record.id] = record.topic
                self.closed = True
            except (EndOfFile, struct.error):
                return
            except (McapError, ZstdError, ValueError) as error:
                # A power cut can leave zeros or half a chunk at the end; before the end, that is damage.
                if topics and file.read(1 << 20).strip(b"\0"):
                    raise self._invalid(f"it is damaged: {error}") from None

    def _decode(self, topic: str, data: bytes) -> Entry:
        try:
            if topic == TOPICS[CellRecord] and (found := msgspec.json.decode(data, type=_Format).format) != LOG_FORMAT:
                raise self._invalid(f"it has log format {found} and this motiond reads {LOG_FORMAT}; upgrade it")
            return _DECODERS[topic].decode(data)
        except msgspec.DecodeError as error:
            raise self._invalid(f"a record of {topic} is not as motiond writes it: {error}") from None

    def _invalid(self, reason: str) -> MotionError:
        return MotionError(ErrorCode.INVALID_FILE, f"cannot read {self.path}: {reason}")
