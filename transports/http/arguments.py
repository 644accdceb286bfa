"""From a request's path, query, body and headers to the fields of a command. The command checks the values."""

import json
from contextlib import suppress
from typing import Any, get_args, get_origin
from urllib.parse import parse_qs, unquote

import msgspec

from meshcore.model.management import Configure
from meshcore.model.refusals import Refusal, invalid
from meshcore.rules.content import MAX_DEPTH

from .asgi import Scope
from .routes import Route

_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def arguments(route: Route, path: dict[str, str], query: bytes, body: bytes) -> dict[str, Any]:
    if route.has_body and query:
        raise Refusal("invalid_request", f"{route.line} takes its fields as a JSON body, not in the query.")
    given = _from_body(body) if route.has_body else _from_query(route, query)
    settled = {name: unquote(value) for name, value in path.items()} | route.fixed
    if "account" in settled:
        settled["handle"] = "/".join(settled.pop(part) for part in route.parameters)
    if route.command is Configure:
        kind = given.pop("kind", None) if "kind" in route.fields else "owner"
        return {"kind": kind, "settings": given, **settled}
    for name in given.keys() - route.fields.keys():
        known = f"they are {', '.join(route.fields)}" if route.fields else "it has none"
        raise invalid(ascii(name[:40])[1:-1], f"is not a field of {route.line}; {known}")
    # Many languages write null for a field that was left out.
    given = {name: value for name, value in given.items() if value is not None}
    for name in route.required:
        if name not in given:
            raise invalid(name, "is required")
    if "q" in given:
        given["query"] = given.pop("q")
    return given | settled


def add_send_headers(fields: dict[str, Any], scope: Scope) -> None:
    """`Idempotency-Key` stands for `client_id`, and `traceparent` travels with the message."""
    for name, value in scope["headers"]:
        if name == b"traceparent":
            fields.setdefault("traceparent", value.decode("latin-1"))
        elif name == b"idempotency-key":
            key = _unquoted(value)
            if fields.get("client_id") not in (None, key):
                raise invalid("client_id", "differs from the Idempotency-Key header; give only one of them")
            fields["client_id"] = key
    if fields.get("client_id") is None:
        raise invalid("client_id", "is required, to make a retry safe: give it, or an Idempotency-Key header")


def _unquoted(key: bytes) -> str:
    try:
        # The escapes of a quoted header are a subset of JSON's.
        return msgspec.json.decode(key, type=str) if key.startswith(b'"') else key.decode()
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise invalid("Idempotency-Key", "must be UTF-8 text, bare or in double quotes") from None


def _from_body(body: bytes) -> dict[str, Any]:
    """This parser lets NaN and lone surrogates through, so the field that holds one refuses it by name."""
    try:
        given = json.loads(body.decode("utf-8-sig").strip() or "{}")
    except RecursionError:
        raise invalid("body", f"is nested more than {MAX_DEPTH} deep") from None
    except ValueError as error:
        raise invalid("body", f"must be a JSON object in UTF-8 ({error})") from None
    if not isinstance(given, dict):
        raise invalid("body", "must be a JSON object")
    return given


def _from_query(route: Route, query: bytes) -> dict[str, Any]:
    """A blank value counts as none."""
    given: dict[str, Any] = {}
    for spelling, values in parse_qs(query.decode(errors="replace")).items():
        name = "q" if spelling == "query" else spelling
        kind = route.fields[name].type if name in route.fields else str
        if get_origin(kind) is list:
            given[name] = values
        elif len(values) > 1:
            raise invalid(ascii(name[:40])[1:-1], "is given more than once")
        else:
            given[name] = _typed(values[0], get_args(kind) or (kind,))
    return given


def _typed(text: str, kinds: tuple[Any, ...]) -> Any:
    """Text that does not convert is passed on, for its field to refuse."""
    if bool in kinds:
        return _FLAGS.get(text.strip().lower(), text)
    for number in (int, float):
        if number in kinds:
            with suppress(ValueError):
                return number(text)
    return text
