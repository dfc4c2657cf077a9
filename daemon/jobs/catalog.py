"""The little that the service itself needs to know of a library."""

from collections.abc import KeysView
from dataclasses import dataclass
from itertools import islice

import msgspec

from motiond.daemon.jobs.library import Library

EXPLAINED = 20  # refused programs or frames in the status, which must stay short


@dataclass(frozen=True)
class Catalog:
    tools: dict[int, str]  # names by number, of those that have one
    frames: dict[int, str]
    programs: list[int]
    digests: dict[int, bytes]  # of those that can be read
    with_tool: set[int]  # the programs that state one
    with_frame: set[int]
    point_count: int
    frame_names: bytes  # a JSON list
    point_names: bytes
    refused_frames: dict[str, str]  # why, of the first few

    @property
    def readable(self) -> KeysView[int]:
        return self.digests.keys()

    @classmethod
    def of(cls, library: Library) -> "Catalog":
        file = library.file
        stated = {number: msgspec.json.decode(text, type=_Stated) for number, text in library.programs.items()}
        return cls(
            {tool.number: name for name, tool in file.tools.items() if tool.number},
            {frame.number: name for name, frame in file.frames.items() if frame.number},
            list(map(int, file.programs)),
            library.digests,
            {number for number, program in stated.items() if program.tool is not None},
            {number for number, program in stated.items() if program.frame is not None},
            len(file.points),
            msgspec.json.encode(list(file.frames)),
            msgspec.json.encode(list(file.points)),
            dict(islice(library.frames.refused.items(), EXPLAINED)),
        )


class _Stated(msgspec.Struct):
    tool: object = None
    frame: object = None
