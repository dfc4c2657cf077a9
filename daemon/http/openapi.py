"""The OpenAPI description, made from the routes and the types that they really use."""

from importlib.metadata import version
from typing import Any

import msgspec

from motiond.daemon.http.api import EventsQuery
from motiond.daemon.http.route import Route
from motiond.daemon.http.stamps import STAMP
from motiond.daemon.jobs.job import MAX_MOVES
from motiond.daemon.jobs.pose_file import TARGETS
from motiond.daemon.status.views import ErrorView

_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
_STAMP = {"name": STAMP, "in": "header", "required": True, "schema": {"type": "string"}}
_PARAMETERS = {
    "/jobs/{id}": [_ID, {"name": "wait", "in": "query", "schema": {"type": "number", "minimum": 0}}],
    "/manual": [_STAMP],
    "/manual/{id}/renew": [_ID, _STAMP],
    "/events": [
        {"name": field.name, "in": "query", "schema": msgspec.json.schema(field.type) | {"default": field.default}}
        for field in msgspec.structs.fields(EventsQuery)
    ],
}
_MOVE_PURPOSES = (*sorted(TARGETS), "dwell", "outputs", "wait", "carry", "safe")
# Dry runs, so that trying one out from a viewer moves nothing.
_JOB_EXAMPLES: dict[str, dict[str, Any]] = {
    "joints": {"id": "pick-17", "moves": [{"joints": [0, 10, -20, 0, 45, 0]}]},
    "line": {
        "moves": [
            {"pose": [1100, 200, 600, 180, 0, 0]},
            {"pose": [1100, 0, 600, 180, 0, 0], "path": "line", "speed": 200},
        ]
    },
    "free": {"moves": [{"pose": [1100, -400, 600, 180, 0, 0], "path": "free"}]},
    "jog": {"moves": [{"jog": {"S": 2}, "along": "joints"}]},
}


def describe(routes: list[Route]) -> dict[str, Any]:
    bodies = [kind for route in routes for kind in (route.body, *route.replies.values()) if kind]
    used = [ErrorView, *(choice for kind in bodies for choice in _choices(kind))]
    schemas, components = msgspec.json.schema_components(used, ref_template="#/components/schemas/{name}")

    def content(kind: object) -> dict[str, Any]:
        first, *others = (schemas[used.index(choice)] for choice in _choices(kind))
        schema = {"anyOf": [first, *others]} if others else first
        return {"content": {"text/plain" if kind is str else "application/json": {"schema": schema}}}

    paths: dict[str, Any] = {}
    for route in routes:
        responses = {str(status): {"description": "Success", **content(kind)} for status, kind in route.replies.items()}
        paths.setdefault(route.path, {})[route.method.lower()] = {
            "operationId": route.handler.__name__,
            "summary": route.handler.__doc__,
            "parameters": _PARAMETERS.get(route.path, []),
            "responses": {**responses, "default": {"description": "A refusal", **content(ErrorView)}},
            **({"requestBody": {"required": True, **content(route.body)}} if route.body else {}),
        }
    components["Job"]["oneOf"] = [
        _given("moves", minItems=1, maxItems=MAX_MOVES),
        _given("program", type="integer"),
        _given("recover", type="string"),
    ]
    components["Move"]["anyOf"] = [{"required": [key]} for key in _MOVE_PURPOSES]
    examples = {name: {"value": job | {"dry_run": True}} for name, job in _JOB_EXAMPLES.items()}
    paths["/jobs"]["post"]["requestBody"]["content"]["application/json"]["examples"] = examples
    return {
        "openapi": "3.1.0",
        "info": {"title": "motiond", "version": version("motiond"), "description": "Units: mm, degrees, seconds."},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{}, {"token": []}],
    }


def _given(key: str, **rules: object) -> dict[str, Any]:
    return {"required": [key], "properties": {key: rules}}


def _choices(kind: object) -> tuple[object, ...]:
    return kind if isinstance(kind, tuple) else (kind,)
