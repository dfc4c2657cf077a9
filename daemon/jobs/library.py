"""What a job can name: the cell's frames, points, grids and stored programs."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from motiond.daemon.cell.cell_file import CellFile
from motiond.daemon.cell.frames import Frames
from motiond.daemon.cell.loading import Cell
from motiond.daemon.cell.work_tables import LISTED_NAMES
from motiond.daemon.jobs.job import Job, read_job
from motiond.daemon.jobs.resolving import resolve_job, resolved_digest
from motiond.daemon.status.text import shortened
from motiond.models.errors import ErrorCode, MotionError, prefixed

MAX_PROGRAM_BYTES = 32 << 20  # of all programs together, as JSON without spaces


@dataclass(frozen=True)
class Library:
    file: CellFile
    frames: Frames
    programs: dict[int, bytes] = field(default_factory=dict)  # as JSON, which takes a fraction of the memory
    unusable: dict[int, MotionError] = field(default_factory=dict)  # the other programs, and why
    digests: dict[int, bytes] = field(default_factory=dict)  # of what `programs` resolve to in their first slot

    def program(self, number: int) -> Job:
        if number in self.unusable:
            raise shortened(self.unusable[number])
        if number not in self.programs:
            numbers = list(self.file.programs)
            more = f" and {len(numbers) - LISTED_NAMES} more" if len(numbers) > LISTED_NAMES else ""
            known = f"it has {', '.join(numbers[:LISTED_NAMES])}{more}" if numbers else "list some under [programs]"
            raise MotionError(ErrorCode.UNKNOWN_NAME, f"this cell has no stored program {number}; {known}")
        return msgspec.json.decode(self.programs[number], type=Job)

    def resolve(self, job: Job) -> Job:
        """The job in numbers, with its program's moves if it names one. Resolving it again changes nothing."""
        if job.recover:
            return job
        if not job.moves:  # what the program states, the request cannot change
            program = self.program(job.program or 0)
            stated = {key: getattr(program, key) for key in msgspec.to_builtins(program)}
            if job.turns is not None and "turns" not in stated:  # `max_offset` does not bound them
                problem = f"a request cannot turn the targets of program {job.program}; state turns in the program"
                raise MotionError(ErrorCode.INVALID_REQUEST, problem)
            if program.locked and job.locked:  # but it can lock more
                stated["locked"] = program.locked + job.locked
            job = replace(job, **stated)
        return resolve_job(job, self.file, self.frames)


def in_first_slot(program: Job) -> Job:
    """A program as it can be checked before a job has named its slot."""
    return program if all(move.grid is None for move in program.moves) else replace(program, slot=1)


def program_refusal(number: int, error: MotionError) -> MotionError:
    return error.reworded(f"program {number}: {error}")


def load_library(cell: Cell) -> Library:
    """Read the programs beside the cell file, and check every name in them.

    A bad program is set aside, so that the rest of the cell can be used to mend it.
    """
    library = Library(cell.file, cell.frames)
    if cell.path is None:
        return library
    bytes_left = MAX_PROGRAM_BYTES
    for number, name in cell.file.programs.items():
        try:
            text, digest = _program_json(library, cell.path.parent, name, bytes_left)
        except MotionError as error:
            library.unusable[int(number)] = shortened(error)
        else:
            library.programs[int(number)], library.digests[int(number)] = text, digest
            bytes_left -= len(text)
    return library


def _program_json(library: Library, folder: Path, name: str, bytes_left: int) -> tuple[bytes, bytes]:
    """Also its digest."""
    program = _read_program(folder / name, library.file)
    with prefixed(name):
        digest = resolved_digest(in_first_slot(program), library.file, library.frames)
    if len(text := msgspec.json.encode(program)) > bytes_left:
        message = f"{name}: all programs together may have {MAX_PROGRAM_BYTES >> 20} MiB; send large ones as jobs"
        raise MotionError(ErrorCode.TOO_LARGE, message)
    return text, digest


def _read_program(path: Path, file: CellFile) -> Job:
    if path.suffix.lower() == ".csv":
        problem = f'a program is a job file; write one with moves = [{{ through = "{path.name}" }}], and list that'
        raise MotionError(ErrorCode.INVALID_FILE, f"{path}: {problem}")
    try:
        program = read_job(path, file.outputs.keys)
    except (OSError, ValueError) as error:
        raise MotionError(ErrorCode.INVALID_FILE, f"{path}: {getattr(error, 'strerror', error)}") from None
    for key in ("id", "program", "offset", "slot", "dry_run", "start"):
        if getattr(program, key) not in (None, False):
            raise MotionError(ErrorCode.INVALID_FILE, f"{path}: {key} belongs to the job that starts a program")
    if program.recover:
        raise MotionError(ErrorCode.INVALID_FILE, f"{path}: a recovery is no program; order it as a job")
    if program.max_offset is None and any(move.with_offset for move in program.moves):
        raise MotionError(
            ErrorCode.INVALID_FILE,
            f"{path}: a program that takes an offset must bound it, as in max_offset = [400, 300, 0, 0, 0, 90]",
        )
    return program
