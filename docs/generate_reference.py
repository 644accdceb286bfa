"""Writes reference.md from the code: `python docs/generate_reference.py`."""

import ast
import inspect
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

import attrs

from meshcore import Limits
from meshcore.model.refusals import CATALOGUE
from meshcore.model.settings import ACCOUNT_SETTINGS, AGENT_SETTINGS, Settings
from meshcore.transports.http.limits import HttpLimits

PAGE = Path(__file__).with_name("reference.md")


def table(header: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def meanings(kind: type) -> dict[str, str]:
    """Each field's docstring, which Python does not keep."""
    [definition] = ast.parse(inspect.getsource(kind)).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(docstring.value).split())
        for field, docstring in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(docstring, ast.Expr)
    }


def shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"`{key}`: {shown(item)}" for key, item in value.items())
    if isinstance(value, bool):
        return "on" if value else "off"
    if value is None or value == []:
        return "none"
    return f"`{value}`" if isinstance(value, str) else f"{value:,}"


def fields(kind: Any, names: Iterable[str] | None = None) -> str:
    defaults, meaning = kind(), meanings(kind)
    rows = [
        (f"`{name}`", shown(getattr(defaults, name)), meaning[name])
        for name in names or attrs.fields_dict(kind)
    ]
    return table(("Name", "Default", "Meaning"), rows)


def reference() -> str:
    refusals = [(f"`{code}`", entry.status, entry.meaning) for code, entry in CATALOGUE.items()]
    return f"""# Reference

<!-- Written by generate_reference.py. Change the code, then run that. -->

## Refusals

A refusal has a `code`, a `detail` that says what to do next, and `retry_after`: seconds, if waiting will help. Python
raises `Refusal`, HTTP answers with `application/problem+json`, MCP gives an error result, and a command exits 1.

{table(("Code", "HTTP", "Meaning"), refusals)}

## Settings of an agent or session

{fields(Settings, AGENT_SETTINGS)}

## Settings of an account

`blocked` holds for all the account's agents too. The other shared settings are the owner's, as a participant.

{fields(Settings, ACCOUNT_SETTINGS)}

## Limits

`Limits(...)` in Python, and `[limits]` in the [configuration](operations.md#configuration). `None`, or `"none"` in the
file, lifts any of them but `retry_seconds`. Give every node of one mesh the same values. The
[sizes of a message](concepts.md#messages) are fixed.

{fields(Limits)}

## HTTP limits

`HttpLimits(...)` in Python, and `[http]` in the configuration.

{fields(HttpLimits)}
"""


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
