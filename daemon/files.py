"""Checks of a command's output file, so that writing it destroys nothing."""

import os
from pathlib import Path

from motiond.models.errors import ErrorCode, MotionError
from motiond.models.files import replace_file as replace_file

_NEVER_WRITTEN = (".toml", ".urdf", ".xacro", ".onnx", ".mcap")  # what a cell is made of, and its logs


def check_output(output: Path | None, source: str | Path | None = None) -> None:
    """Refuse, before any work, an output that has no folder or would destroy a file that the user needs."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise MotionError(ErrorCode.INVALID_FILE, f"cannot write {output}; name a file in a folder that exists")
    if output.exists():
        is_input = source is not None and os.path.exists(source) and output.samefile(source)
        if is_input or output.resolve().suffix.lower() in _NEVER_WRITTEN:
            what = "the input" if is_input else "a file of a cell"
            raise MotionError(ErrorCode.INVALID_FILE, f"writing {output} would overwrite {what}; name another file")
