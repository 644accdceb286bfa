"""How a fault in a schema or a payload is located and worded."""

import json
import re
from typing import Any

Path = tuple[str | int, ...]
Fault = tuple[Any, ...]  # the path to a value, then what is wrong with it


class BadSchema(Exception):
    """Carries a path into the schema and what is wrong there."""


def clip(text: str, most: int = 60) -> str:
    return text if len(text) <= most else text[:most] + "..."


def shown(value: object) -> str:
    return clip(json.dumps(value))


def sentence(root: str, path: Path, reason: str) -> str:
    parts = [
        f".{part}" if isinstance(part, str) and re.fullmatch(r"[\w$-]{1,60}", part) else f"[{shown(part)}]"
        for part in path
    ]
    if len(parts) > 10:
        parts[3:-6] = ["[...]"]
    return f"{root}{''.join(parts)}: {reason}"


def one_of(options: list[Any]) -> str:
    listed = ", ".join(map(shown, options[:6])) + (", ..." if options[6:] else "")
    return clip(f"must be {listed}" if len(options) == 1 else f"must be one of: {listed}", 160)
