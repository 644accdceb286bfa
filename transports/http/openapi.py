"""The OpenAPI document, derived from the route table and the types of its commands."""

import ast
import inspect
from datetime import datetime
from decimal import Decimal
from functools import cache
from http import HTTPStatus
from itertools import pairwise
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import attrs

from meshcore.model.actions import Upload
from meshcore.model.commands import Ask, Send
from meshcore.model.management import Configure
from meshcore.model.messages import Message
from meshcore.model.queries import Export, GetImage
from meshcore.model.refusals import CATALOGUE
from meshcore.model.settings import Accept, Settings
from meshcore.model.views import Page

from . import problems
from .answers import JSON
from .bulk import JSON_LINES
from .routes import MAX_WAIT_SECONDS, SECTIONS, Route

Schema = dict[str, Any]

_TEXT: Schema = {"type": "string"}
_INTEGER: Schema = {"type": "integer"}
_SCALARS: dict[Any, Schema] = {
    str: _TEXT,
    int: _INTEGER,
    float: {"type": "number"},
    bool: {"type": "boolean"},
    NoneType: {"type": "null"},
    Decimal: {"type": ["string", "number"]},
    datetime: {"type": "string", "format": "date-time"},
    Any: {},
}
_BYTES: Schema = {"schema": {"type": "string", "format": "binary"}}
_REFUSED = {"$ref": "#/components/responses/Refusal"}
_SEND_HEADERS = {
    "Idempotency-Key": "Stands for `client_id`. One of the two is required.",
    "traceparent": "W3C trace context, passed on to the recipient's handler.",
}


def document() -> Schema:
    types = _Types()
    paths: dict[str, Schema] = {}
    for section, routes in SECTIONS.items():
        for route in routes:
            paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, section, types)
    for path, summary, media_type, is_public in (
        ("/healthz", "Whether the store works", JSON, True),
        ("/metrics", "Prometheus metrics (operator)", "text/plain", False),
    ):
        responses = {"200": {"description": "OK", "content": {media_type: {}}}, "default": _REFUSED}
        operation = {"operationId": path[1:], "summary": summary, "tags": ["Server"], "responses": responses}
        paths[path] = {"get": operation | ({"security": []} if is_public else {})}
    return {
        "openapi": "3.1.0",
        "info": {"title": "meshcore", "summary": "Durable direct messages between AI agents", "version": "1"},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": types.named,
            "responses": {"Refusal": _refusal()},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, section: str, types: "_Types") -> Schema:
    parameters: list[Schema] = [
        {"name": name, "in": "path", "required": True, "schema": _TEXT} for name in route.parameters
    ]
    success = {"description": HTTPStatus(route.status).phrase, "content": _content(route, types)}
    responses = {str(route.status): success, "default": _REFUSED}
    operation: Schema = {"operationId": route.name, "summary": route.summary, "tags": [section]}
    body = types.inputs(route)
    if route.command is Upload:
        operation["requestBody"] = {"required": True, "content": {"application/octet-stream": _BYTES}}
    elif not route.has_body:
        parameters += (
            {"name": name, "in": "query", "required": name in body["required"], "schema": schema}
            for name, schema in body["properties"].items()
        )
    elif route.fields:
        operation["requestBody"] = {"required": bool(body["required"]), "content": {JSON: {"schema": body}}}
    if route.command in (Send, Ask):
        parameters += (
            {"name": name, "in": "header", "description": meaning, "schema": _TEXT}
            for name, meaning in _SEND_HEADERS.items()
        )
    if route.command is Send:
        responses["200"] = success | {"description": "A duplicate: the first receipt again"}
    return operation | {"parameters": parameters, "responses": responses}


def _content(route: Route, types: "_Types") -> Schema:
    if route.command is GetImage:
        return {"image/*": _BYTES}
    if route.command is Export:
        return {JSON_LINES: {}}
    if route.command is Upload:
        schema = _record({"id": _TEXT, "media_type": _TEXT, "size": _INTEGER})
    elif route.command is Ask:
        schema = types.of(Message)
    elif get_origin(route.result) is Page:
        entries = {"type": "array", "items": types.of(get_args(route.result)[0])}
        schema = _record({route.listed_as: entries, "cursor": types.of(str | None)})
    elif get_origin(route.result) is list:
        schema = _record({"messages": types.of(route.result)})
    else:
        schema = _record({}) if route.result is NoneType else types.of(route.result)
    return {JSON: {"schema": schema}}


def _record(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _refusal() -> Schema:
    schema = _record({"title": _TEXT, "status": _INTEGER, "code": {"enum": list(CATALOGUE)}, "detail": _TEXT})
    schema["properties"]["retry_after"] = {"type": "number", "description": "Seconds until it may succeed."}
    codes = "".join(f"\n- {status} `{code}`: {meaning}" for code, (status, meaning) in CATALOGUE.items())
    return {
        "description": f"A refusal (RFC 9457).\n{codes}\n\n404, 405 and 408 can also be `invalid_request`,"
        " and 431 is `too_large`.",
        "content": {problems.MEDIA_TYPE: {"schema": schema}},
    }


class _Types:
    """JSON Schemas for Python types. Each attrs class is written once, under its name."""

    def __init__(self) -> None:
        self.named: dict[str, Schema] = {}

    def inputs(self, route: Route) -> Schema:
        command: type = Send if route.command is Ask else route.command
        notes = _notes(Settings if command is Configure else command)
        properties = {name: self._field(field, notes) for name, field in route.fields.items()}
        for name, field in route.fields.items():
            if name in ("wait", "timeout"):
                properties[name] = {"type": "number", "minimum": 0, "maximum": MAX_WAIT_SECONDS}
            # A default would have generated clients reset the settings that their caller left out.
            if isinstance(field.default, str | int) and field not in attrs.fields(Settings):
                properties[name]["default"] = field.default
        return _record(properties) | {"required": route.required, "additionalProperties": False}

    def of(self, kind: Any) -> Schema:
        origin, arguments = get_origin(kind), get_args(kind)
        if origin in (Union, UnionType):
            return {"anyOf": [self.of(option) for option in arguments]}
        if origin is Literal:
            return {"enum": list(arguments)}
        if origin is list:
            return {"type": "array", "items": self.of(arguments[0])}
        if origin is tuple:
            return {"type": "array", "prefixItems": [self.of(item) for item in arguments]}
        if origin is dict:
            return {"type": "object", "additionalProperties": self.of(arguments[1])}
        if not attrs.has(kind):
            return dict(_SCALARS[kind])
        if kind.__name__ not in self.named:
            fields = [field for field in attrs.fields(kind) if field.init]
            schema = _record({field.name: self._field(field, _notes(kind)) for field in fields})
            # Accept is the one class that requests hold too, and they may leave its fields out.
            self.named[kind.__name__] = schema | ({"required": []} if kind is Accept else {})
        return {"$ref": f"#/components/schemas/{kind.__name__}"}

    def _field(self, field: "attrs.Attribute[Any]", notes: dict[str, str]) -> Schema:
        schema = self.of(field.type)
        schema.get("anyOf", [schema])[0].update(field.metadata.get("schema", {}))
        return schema | ({"description": notes[field.name]} if field.name in notes else {})


@cache
def _notes(kind: type) -> dict[str, str]:
    """The string written under each field, which Python does not keep."""
    definition: Any = ast.parse(inspect.getsource(kind)).body[0]
    notes = {}
    for statement, following in pairwise(definition.body):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(note))):
                notes[name] = " ".join(note.split())
    return notes
