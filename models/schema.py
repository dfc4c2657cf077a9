"""Typed records of what people write, and refusals that name the key at fault."""

import bisect
import difflib
import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import inspect

from motiond.models.errors import ErrorCode, MotionError

_Parsed = TypeVar("_Parsed")

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
Port = Annotated[int, msgspec.Meta(ge=0, le=65535)]
PerJoint = Positive | list[Positive]  # one value for all joints, or one each


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a cell file or a job. A `ValueError` from `__post_init__` becomes part of the refusal."""


def parse(data: object, kind: type[_Parsed], code: ErrorCode, source: str) -> _Parsed:
    """Check decoded TOML or JSON against `kind`; `source` says in the refusal where the data came from."""
    try:
        return msgspec.convert(data, kind)
    except UnicodeEncodeError:
        raise MotionError(code, f"{source}: a key or value holds half of a Unicode surrogate pair") from None
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        path, info = _locate(path.strip("`."), kind, data, str(error))
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
            problem = unknown_name("key", unknown[1], _fields(info))
        elif wrong := re.fullmatch(r"Invalid enum value '(.*)'", problem, re.DOTALL):
            words = [str(word) for part in _parts(info) for word in getattr(part, "values", ())]
            problem = unknown_name("value", wrong[1], words)
        raise MotionError(code, ": ".join(filter(None, (source, path, problem)))) from None


def unknown_name(what: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not known, with the nearest known name or else all of them."""
    choices = {choice.lower(): choice for choice in known}
    for choice in choices.values():
        if choice != name and unicodedata.normalize("NFC", choice) == unicodedata.normalize("NFC", name):
            return f"unknown {what} {name[:80]!r}; its accents are encoded unlike those of {choice!r}, so copy that"
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    advice = f"did you mean {choices[nearest[0]]!r}?" if nearest else f"use one of: {', '.join(choices.values())}"
    return f"unknown {what} {name[:80]!r}; {advice}"


def _locate(path: str, kind: type, root: Any, complaint: str) -> tuple[str, Any]:
    """Return msgspec's path with the names of entries, which it writes as [...], and the type at its end."""
    named, data = "", root
    info: Any = inspect.type_info(kind)
    for step in re.findall(r"\w+|\[\d+\]|\[\.\.\.\]", path):
        if step == "[...]":
            step = _entry_at_fault(data, kind, root, complaint)
        elif step.startswith("["):
            named, data = named + step, data[int(step[1:-1])]
            continue
        else:
            info = _fields(info).get(step)
        named, data = f"{named}.{step[:80]}", data.get(step)
    return named.removeprefix("."), info


def _entry_at_fault(table: dict[str, Any], kind: type, root: Any, complaint: str) -> str:
    """The first entry of a table inside `root` that brings the complaint about, found by bisection."""
    entries = list(table.items())

    def complains_up_to(last: int) -> bool:
        table.clear()
        table.update(entries[: last + 1])
        try:
            msgspec.convert(root, kind)
        except (msgspec.ValidationError, MotionError, UnicodeEncodeError) as error:
            return str(error) == complaint
        finally:
            table.update(entries)
        return False

    return entries[bisect.bisect_left(range(len(entries) - 1), True, key=complains_up_to)][0]


def _fields(info: Any) -> dict[str, Any]:
    return {field.encode_name: field.type for part in _parts(info) for field in getattr(part, "fields", ())}


def _parts(info: Any) -> list[Any]:
    """The types that a type is made of, looking through lists, tables and unions."""
    inner = getattr(info, "types", None) or [getattr(info, name, None) for name in ("type", "item_type", "value_type")]
    return [part for each in inner if each is not None for part in _parts(each)] or [info]
