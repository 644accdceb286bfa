"""An edit to somebody else's settings file, which can be looked at before it is made."""

import difflib
import json
import os
import re
import shutil
import tomllib
from collections.abc import Callable, MutableMapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import tomlkit.exceptions

Table: TypeAlias = MutableMapping[str, Any]

_TOML_TABLE = "mcp_servers.meshcore"


class SetupError(Exception):
    """Its text is ready to print."""


@attrs.frozen
class Change:
    path: Path
    edit: Callable[[Table], None]

    def diff(self) -> list[str]:
        """Changed lines alone, since their neighbours may hold the user's keys. Empty if nothing changes."""
        before, after = self._texts()
        lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm="")
        return [line for line in list(lines)[2:] if not line.startswith("@@")]

    def apply(self) -> None:
        """It reads the file afresh, since a running client may have written to it since `diff`."""
        before, after = self._texts()
        if before == after:
            return
        if not after.strip() and not self.path.is_symlink():
            self.path.unlink()
            return
        target = self.path.resolve()  # A link into a folder of dotfiles stays a link.
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f"{target.name}.{os.getpid()}.tmp")
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            # JSON may hold half of a surrogate pair, which must go back as the escape that it was.
            file.write((after or ("{}\n" if self._is_json else "")).encode(errors="backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)

    @property
    def _is_json(self) -> bool:
        return self.path.suffix == ".json"

    def _texts(self) -> tuple[str, str]:
        try:
            text = self.path.read_bytes().decode("utf-8-sig") if self.path.exists() else ""
            plain = text.replace("\r\n", "\n")
            before, after = self._edit_json(plain) if self._is_json else self._edit_toml(plain)
        except (ValueError, SetupError) as error:
            raise SetupError(f"{self.path} cannot be edited: {error}") from None
        return (
            (before.replace("\n", "\r\n"), after.replace("\n", "\r\n")) if text != plain else (before, after)
        )

    def _edit_json(self, text: str) -> tuple[str, str]:
        settings = json.loads(text) if text.strip() else {}
        if not isinstance(settings, dict):
            raise SetupError("it must hold a JSON object")
        indent = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
        ending = "\n" if text.endswith("\n") or not text else ""

        def written() -> str:
            return json.dumps(settings, indent=indent, ensure_ascii=False) + ending if settings else ""

        before = written()
        self.edit(settings)
        return before, written()

    def _edit_toml(self, text: str) -> tuple[str, str]:
        """The result is read back, and taken only if it says exactly what was meant."""
        old, wanted = tomllib.loads(text), tomllib.loads(text)
        self.edit(wanted)
        if wanted == old:
            return text, text
        for rewrite in (partial(_with_table_added, wanted), _with_table_cut, self._with_values_changed):
            with suppress(ValueError, KeyError, tomlkit.exceptions.TOMLKitError):
                if tomllib.loads(after := rewrite(text)) == wanted:
                    return text, after
        raise SetupError(f"its layout is unusual. Give each server a table of its own, like [{_TOML_TABLE}]")

    def _with_values_changed(self, text: str) -> str:
        document = tomlkit.parse(text)
        self.edit(document)
        return tomlkit.dumps(document)


# Our table comes and goes as text. tomlkit takes the comments above the next table for part of this one.


def _with_table_added(wanted: Table, text: str) -> str:
    table = f"[{_TOML_TABLE}]\n{tomlkit.dumps(wanted['mcp_servers']['meshcore'])}"
    return text.removesuffix("\n") + "\n\n" + table if text else table


def _with_table_cut(text: str) -> str:
    kept, is_ours = list[str](), False
    for line in text.splitlines(keepends=True):
        if line.lstrip().startswith("["):
            is_ours = line.lstrip().startswith((f"[{_TOML_TABLE}]", f"[{_TOML_TABLE}."))
            if is_ours and kept[-1:] == ["\n"]:
                kept.pop()
        if not is_ours or line.strip()[:1] in ("", "#"):
            kept.append(line)
    return "".join(kept)


def part(table: Table, key: str, kind: type[Any]) -> Any:
    """The table or list under `key`, made if it is missing."""
    if key not in table:
        table[key] = kind()
    if not isinstance(table[key], kind):
        raise SetupError(f"`{key}` must be {'a list' if kind is list else 'a table of settings'}")
    return table[key]
