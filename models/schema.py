"""Typed records of what people write, and refusals that name the key at fault."""

import difflib
import re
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
        path = path.strip("`.")
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
            problem = unknown_name("key", unknown[1], _keys_at(inspect.type_info(kind), path))
        raise MotionError(code, ": ".join(filter(None, (source, path, problem)))) from None


def unknown_name(what: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not known, with the nearest known name or else all of them."""
    choices = {choice.lower(): choice for choice in known}
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    advice = f"did you mean {choices[nearest[0]]!r}?" if nearest else f"use one of: {', '.join(choices.values())}"
    return f"unknown {what} {name[:80]!r}; {advice}"


def _keys_at(info: Any, path: str) -> list[str]:
    fields = _fields(info)
    for key in re.findall(r"[A-Za-z_]\w*", path):
        fields = _fields(fields.get(key))
    return list(fields)


def _fields(info: Any) -> dict[str, Any]:
    """The fields of the records in a type, looking through lists, tables and unions."""
    if isinstance(info, inspect.StructType):
        return {field.encode_name: field.type for field in info.fields}
    inner = getattr(info, "types", None) or [getattr(info, name, None) for name in ("type", "item_type", "value_type")]
    return {key: value for part in inner if part is not None for key, value in _fields(part).items()}
