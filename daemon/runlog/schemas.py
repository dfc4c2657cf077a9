"""The JSON of each record, and its schema in the part of JSON Schema that Lichtblick and Foxglove read.

These viewers drop a topic unless each property has one type, written in place: no reference, no alternatives, no null
and no array of arrays. A field that cannot be described so is in the messages, but only named in the schema.
"""

from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from motiond.daemon.runlog.records import Entry, TickRecord

Schema = dict[str, Any]


def encode(record: Entry) -> bytes:
    """A field that is None by default is left out while it is None, so that the schema can give its type."""
    if isinstance(record, TickRecord):  # it does so by itself, and faster
        return msgspec.json.encode(record)
    optional, values = _optional(type(record)), msgspec.structs.asdict(record)
    return msgspec.json.encode({key: value for key, value in values.items() if not (value is None and key in optional)})


@cache
def schema_of(kind: type[Entry]) -> bytes:
    return msgspec.json.encode({"title": kind.__name__, **_object(inspect.type_info(kind), omits_none=True)})


@cache
def _optional(kind: type[Entry]) -> set[str]:
    return {field.name for field in msgspec.structs.fields(kind) if field.default is None}


def _object(info: Any, omits_none: bool) -> Schema:
    properties, others = {}, []
    for field in info.fields:
        if described := _describe(field.type, never_null=omits_none and field.default is None):
            properties[field.encode_name] = described
        else:
            others.append(field.encode_name)
    note = {"description": f"Also holds {', '.join(others)}."} if others else {}
    return {"type": "object", "properties": properties, **note}


def _describe(info: Any, never_null: bool = False) -> Schema | None:
    match info:
        case inspect.Metadata():
            return _describe(info.type, never_null)
        case inspect.UnionType():
            return _common([part for part in info.types if not (never_null and isinstance(part, inspect.NoneType))])
        case inspect.StructType() if not info.array_like:
            return _object(info, info.cls.__struct_config__.omit_defaults)
        case inspect.DataclassType() | inspect.TypedDictType():
            return _object(info, omits_none=False)
        case inspect.DictType():
            return {"type": "object"}
        case inspect.CollectionType():
            return _array(_describe(info.item_type))
        case inspect.TupleType():
            return _array(_common(info.item_types))
        case inspect.LiteralType():
            return _choice(list(info.values))
        case inspect.EnumType():
            return _choice([member.value for member in info.cls])
        case inspect.BytesType():
            return {"type": "string", "contentEncoding": "base64"}
        case inspect.StrType():
            return {"type": "string"}
        case inspect.BoolType():
            return {"type": "boolean"}
        case inspect.IntType():
            return {"type": "integer"}
        case inspect.FloatType():
            return {"type": "number"}
    return None


def _common(parts: Any) -> Schema | None:
    first, *others = map(_describe, parts)
    return first if all(other == first for other in others) else None


def _array(item: Schema | None) -> Schema | None:
    plain = item and item["type"] != "array" and "contentEncoding" not in item
    return {"type": "array", "items": item} if plain else None


def _choice(values: list[Any]) -> Schema | None:
    for kind, name in ((str, "string"), (int, "integer")):
        if all(type(value) is kind for value in values):
            return {"type": name, "enum": values}
    return None
