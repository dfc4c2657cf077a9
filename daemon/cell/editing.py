"""Changing one entry of the cell file, leaving all else in it as its author wrote it."""

import fcntl
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

import tomli
import tomlkit
from tomlkit.exceptions import TOMLKitError

from motiond.daemon.cell.cell_file import MAX_CELL_BYTES, decode_toml, read_cell_text
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.files import replace_file

_Result = TypeVar("_Result")


def edit_cell_file(path: Path, edit: Callable[[str], tuple[str, _Result]]) -> _Result:
    """Replace the file in one step with what `edit` makes of its text, and return what else `edit` returns."""
    path = path.resolve()
    with ExitStack() as stack:
        folder = os.open(path.parent, os.O_RDONLY)  # the file itself is replaced, so it cannot hold the lock
        stack.callback(os.close, folder)
        fcntl.flock(folder, fcntl.LOCK_EX)
        edited, result = edit(read_cell_text(path))
        replace_file(path, edited.encode())
    return result


def with_entry(text: str, path: Path, table: str, name: str, keys: Mapping[str, Any], remark: str = "") -> str:
    """The text with these keys in `[table.name]`; one that is None is taken out. Old values go into a comment.

    Args:
        remark: for that comment, to follow the name. It must be one line.
    """
    if not (name.isprintable() and 1 <= len(name) <= 64):
        raise MotionError(ErrorCode.INVALID_REQUEST, f"a {table[:-1]}'s name has 1 to 64 printable characters")
    wanted = decode_toml(text, path, ErrorCode.INVALID_CELL)
    old = wanted.setdefault(table, {}).get(name)
    wanted[table][name] = new = {key: value for key, value in ((old or {}) | dict(keys)).items() if value is not None}
    with suppress(TOMLKitError, tomli.TOMLDecodeError):
        plain = text.replace("\r\n", "\n")
        edited, lost_comments = _changed(plain, table, name, keys) if old else (_added(plain, table, name, new), [])
        was = tomlkit.inline_table()
        was.update({key: old[key] for key in keys if key in (old or {})})
        if said := ", and ".join(filter(None, [f"was {was.as_string()}" if was else "", remark])):
            comment = " ".join([f"# {tomlkit.key(name).as_string()} {said}", *lost_comments])
            edited = f"{edited.rstrip()}\n{comment}\n"
        if tomli.loads(edited) == wanted:
            return _within_size(edited.replace("\n", "\r\n") if "\r\n" in text else edited, path)
    raise MotionError(ErrorCode.INVALID_CELL, f"{path}: write its {table} as [{table}.NAME] tables, to store more")


def _added(text: str, table: str, name: str, keys: dict[str, Any]) -> str:
    document: Any = tomlkit.parse(text)
    if isinstance(document.get(table), tomlkit.items.InlineTable):
        document[table][name] = keys
        return tomlkit.dumps(document)
    return f"{text.rstrip()}\n\n{tomlkit.dumps({table: {name: keys}})}"


def _changed(text: str, table: str, name: str, keys: Mapping[str, Any]) -> tuple[str, list[str]]:
    """Also the comments beside the keys that are taken out, and those among the numbers of a list."""
    document: Any = tomlkit.parse(text)
    entry, comments = document[table][name], []
    for key, value in keys.items():
        if isinstance(item := entry.get(key), tomlkit.items.Array):
            comments += ["".join(line.partition("#")[1:]) for line in item.as_string().split("\n")]
        if value is not None:
            entry[key] = value
        elif item is not None:
            comments.append(item.trivia.comment)
            del entry[key]
    return tomlkit.dumps(document), list(filter(None, comments))


def _within_size(text: str, path: Path) -> str:
    if len(text.encode()) > MAX_CELL_BYTES:
        problem = f"{path} would grow beyond {MAX_CELL_BYTES >> 20} MiB; delete old points or comments"
        raise MotionError(ErrorCode.TOO_LARGE, problem)
    return text
